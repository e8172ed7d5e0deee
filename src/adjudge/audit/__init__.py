"""Decisions and known answers become certificates. Nothing here knows a model."""

from adjudge.audit.acceptance import Acceptance, accept
from adjudge.audit.bounds import certify_losses, labels_needed
from adjudge.audit.certificate import Certificate
from adjudge.audit.classes import ClassBounds, class_bounds
from adjudge.audit.sampling import Randomness, randomness

__all__ = [
    "Acceptance",
    "Certificate",
    "ClassBounds",
    "Randomness",
    "accept",
    "certify_losses",
    "class_bounds",
    "labels_needed",
    "randomness",
]

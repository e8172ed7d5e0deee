"""Decisions and known answers become certificates. Nothing here knows a model."""

from adjudge.audit.bounds import certify_losses, labels_needed
from adjudge.audit.certificate import Certificate
from adjudge.audit.sampling import Randomness, randomness

__all__ = ["Certificate", "Randomness", "certify_losses", "labels_needed", "randomness"]

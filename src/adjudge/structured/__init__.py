"""Structured prediction: from features to sets, rankings, sequences, alignments and trees.

The PyTorch loss is in `adjudge.structured.nn`, which is not imported here.
"""

from adjudge.structured.calibration import regret_bound
from adjudge.structured.kernels import Kernel
from adjudge.structured.partial import AnyOf, Before
from adjudge.structured.predictor import StructuredPredictor

__all__ = ["AnyOf", "Before", "Kernel", "StructuredPredictor", "regret_bound"]

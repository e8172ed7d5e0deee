"""Linear learners, and learning from partly labelled or shifted data."""

from adjudge.learners.bags import (
    BagDissimilarity,
    BagPooling,
    NoisyOrClassifier,
    RelabellingClassifier,
)
from adjudge.learners.linear import LinearClassifier
from adjudge.learners.parzen import ParzenClassifier
from adjudge.learners.pocket import PocketPerceptron
from adjudge.learners.safe import SafeLDA, SafeLeastSquares
from adjudge.learners.shift import CovariateShiftClassifier, LabelShiftClassifier

__all__ = [
    "BagDissimilarity",
    "BagPooling",
    "CovariateShiftClassifier",
    "LabelShiftClassifier",
    "LinearClassifier",
    "NoisyOrClassifier",
    "ParzenClassifier",
    "PocketPerceptron",
    "RelabellingClassifier",
    "SafeLDA",
    "SafeLeastSquares",
]

"""Linear learners, and learning from partly labelled or shifted data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adjudge.learners.bags import BagDissimilarity as BagDissimilarity
    from adjudge.learners.bags import BagPooling as BagPooling
    from adjudge.learners.bags import NoisyOrClassifier as NoisyOrClassifier
    from adjudge.learners.bags import RelabellingClassifier as RelabellingClassifier
    from adjudge.learners.linear import LinearClassifier as LinearClassifier
    from adjudge.learners.pocket import PocketPerceptron as PocketPerceptron
    from adjudge.learners.safe import SafeLDA as SafeLDA
    from adjudge.learners.safe import SafeLeastSquares as SafeLeastSquares
    from adjudge.learners.shift import CovariateShiftClassifier as CovariateShiftClassifier
    from adjudge.learners.shift import LabelShiftClassifier as LabelShiftClassifier

# The estimators load on first use, so that the uncertainty scores come without scikit-learn.
_MODULES = {
    "bags": ("BagDissimilarity", "BagPooling", "NoisyOrClassifier", "RelabellingClassifier"),
    "linear": ("LinearClassifier",),
    "pocket": ("PocketPerceptron",),
    "safe": ("SafeLDA", "SafeLeastSquares"),
    "shift": ("CovariateShiftClassifier", "LabelShiftClassifier"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)

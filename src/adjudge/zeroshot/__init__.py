"""Classes known only by their attributes: classifiers, and the limit of what they can promise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adjudge.zeroshot.limit import Limit, lower_bound
from adjudge.zeroshot.table import AttributeTable, attribute_table

if TYPE_CHECKING:
    from adjudge.zeroshot.estimators import DirectAttributePrediction, MinimaxClassifier

__all__ = [
    "AttributeTable",
    "DirectAttributePrediction",
    "Limit",
    "MinimaxClassifier",
    "attribute_table",
    "lower_bound",
]


def __getattr__(name: str) -> Any:
    # The estimators load on first use, as scikit-learn takes longer than most bounds do.
    if name in __all__:
        return getattr(import_module("adjudge.zeroshot.estimators"), name)
    raise AttributeError(f"module 'adjudge.zeroshot' has no attribute {name!r}")

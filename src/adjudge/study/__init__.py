"""Experiments on any estimator: learning curves, comparisons and active learning."""

from adjudge.study.active import active_learning, query
from adjudge.study.bounds import clean_error, hoeffding_gap, hoeffding_size, noisy_error
from adjudge.study.comparison import (
    Comparison,
    compare,
    compare_datasets,
    compare_losses,
    compare_splits,
)
from adjudge.study.curves import Curves, Finding
from adjudge.study.learning import learning_curves

__all__ = [
    "Comparison",
    "Curves",
    "Finding",
    "active_learning",
    "clean_error",
    "compare",
    "compare_datasets",
    "compare_losses",
    "compare_splits",
    "hoeffding_gap",
    "hoeffding_size",
    "learning_curves",
    "noisy_error",
    "query",
]

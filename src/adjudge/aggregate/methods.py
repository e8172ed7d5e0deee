"""The methods that users can name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.classics import DawidSkeneLearner, MajorityLearner, StackerLearner
from adjudge.aggregate.default import BlendLearner
from adjudge.aggregate.features import FeatureLearner
from adjudge.aggregate.protocol import Evidence, Learner
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.sharpening import Sharpener
from adjudge.aggregate.soft import SoftLearner
from adjudge.aggregate.tally import TallyLearner
from adjudge.aggregate.worst_case.options import NAMED
from adjudge.errors import InputError
from adjudge.votes.wording import listing, quoted

# The full model is always used up to the first pair of limits, and never beyond the second. Cells
# are those of the confusion tables, and for the first limit also those of the sample's beliefs.
_FEW_CLASSES, _FEW_CELLS = 8, 30_000
_MAX_CLASSES, _MAX_CELLS = 300, 2_000_000


def _default(seen: Evidence) -> Learner:
    if sharpener := Sharpener.for_table(seen.table):
        sharp = _by_shares(replace(seen, table=sharpener(seen.table)))
        return SoftLearner(sharpener, sharp, seen.table)
    return _by_shares(seen)


def _by_shares(seen: Evidence) -> Learner:
    by_votes = _by_votes(Sample(seen.table), seen.class_balance)
    return by_votes if seen.features is None else FeatureLearner(by_votes, seen)


def _by_votes(sample: Sample, balance: Floats | None) -> BlendLearner | TallyLearner:
    k, n_cells = sample.n_classes, sample.n_sources * sample.n_classes**2
    is_possible = k <= _MAX_CLASSES and n_cells <= _MAX_CELLS
    is_cheap = max(n_cells, len(sample.counts) * k) <= _FEW_CELLS
    has_soft_votes = sample.squares is not sample.used
    if k <= _FEW_CLASSES or (is_possible and (is_cheap or has_soft_votes)):
        return BlendLearner(sample, balance)
    simple = TallyLearner(sample, balance)
    return BlendLearner(sample, balance) if is_possible and simple.misses_confusions() else simple


_METHODS: dict[str, Callable[[Evidence], Learner]] = {
    "auto": _default,
    "majority": MajorityLearner,
    "dawid-skene": DawidSkeneLearner,
}


def find_method(method: Any) -> Callable[[Evidence], Learner]:
    """What starts the method on a sample of the items."""
    if isinstance(method, str) and method in _METHODS:
        return _METHODS[method]
    if hasattr(method, "fit") and hasattr(method, "predict_proba"):
        return lambda seen: StackerLearner(method)
    raise InputError(
        f"`method` is {quoted(method)}. Use {listing([*_METHODS, *NAMED], last='or')}, or in "
        "Python a scikit-learn classifier with predict_proba."
    )

"""The methods that users can name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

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

# Confusion tables are cheap up to the first pair of limits, and possible up to the second.
_FEW_CLASSES, _FEW_CELLS = 64, 1_000_000
_MAX_CLASSES, _MAX_CELLS = 300, 4_000_000


def _default(seen: Evidence) -> Learner:
    if sharpener := Sharpener.for_table(seen.table):
        sharp = _by_shares(replace(seen, table=sharpener(seen.table)))
        return SoftLearner(sharpener, sharp, seen.table)
    return _by_shares(seen)


def _by_shares(seen: Evidence) -> Learner:
    by_votes = _by_votes(Sample(seen.table))
    return by_votes if seen.features is None else FeatureLearner(by_votes, seen)


def _by_votes(sample: Sample) -> BlendLearner | TallyLearner:
    k, n_cells = sample.n_classes, sample.n_sources * sample.n_classes**2
    if k <= 8 or (k <= _FEW_CLASSES and n_cells <= _FEW_CELLS):
        return BlendLearner(sample)
    simple = TallyLearner(sample)
    is_possible = k <= _MAX_CLASSES and n_cells <= _MAX_CELLS
    return BlendLearner(sample) if is_possible and simple.misses_confusions() else simple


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

"""The methods that users can name."""

from collections.abc import Callable
from typing import Any

from adjudge.aggregate.classics import DawidSkeneLearner, MajorityLearner, StackerLearner
from adjudge.aggregate.default import BlendLearner
from adjudge.aggregate.features import FeatureLearner
from adjudge.aggregate.protocol import Evidence, Learner
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.tally import TallyLearner
from adjudge.aggregate.worst_case.options import NAMED
from adjudge.errors import InputError
from adjudge.votes.wording import listing, quoted

# Beyond these, confusion tables cost more than the votes do and there is little to fill them with.
_MAX_CLASSES, _MAX_TABLE_CELLS = 64, 1_000_000


def _default(seen: Evidence) -> Learner:
    by_votes = _by_votes(seen)
    return by_votes if seen.features is None else FeatureLearner(by_votes, seen)


def _by_votes(seen: Evidence) -> BlendLearner | TallyLearner:
    m, k = seen.table.n_sources, seen.table.n_classes
    if k > _MAX_CLASSES or (k > 8 and m * k * k > _MAX_TABLE_CELLS):
        return TallyLearner(Sample(seen.table))
    return BlendLearner(Sample(seen.table))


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

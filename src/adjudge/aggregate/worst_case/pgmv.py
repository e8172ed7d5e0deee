"""Performance-guaranteed majority vote: the few sources whose majority is safest.

After Mazzetto and others (AISTATS 2021).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.worst_case.adversary import Adversary
from adjudge.aggregate.worst_case.intervals import ErrorIntervals, soft_sources
from adjudge.losses.base import Floats
from adjudge.votes import DenseTable, Table

_PAIRS_TRIED = 60
_MOST_MEMBERS = 15
_GAIN = 1e-7


@dataclass(frozen=True)
class MajoritySet:
    """Some sources, and the worst-case error of their majority given their own intervals."""

    error: float
    members: tuple[int, ...]


def obstacle(table: Table) -> str:
    """What these votes have that PGMV cannot take, or nothing."""
    if table.n_classes != 2:
        return f"{table.n_classes} classes"
    if soft_sources(table).any():
        return "soft votes"
    return "abstentions" if table.n_votes < len(table) * table.n_sources else ""


def choose(adversary: Adversary) -> tuple[Floats, float]:
    """Weights of 1 for the members (-1 for those better read in reverse), and their error."""
    low, high = adversary.intervals.low, adversary.intervals.high
    reverse = low + high > 1
    sense = np.where(reverse, -1.0, 1.0)
    intervals = ErrorIntervals(np.where(reverse, 1 - high, low), np.where(reverse, 1 - low, high))
    signs = (2 * adversary.table.hot[:, 1::2].toarray() - 1) * sense
    best = MajoritySet(float(intervals.high.min()), (int(intervals.high.argmin()),))
    grown = best_triple((1 - signs.T @ signs / len(signs)) / 2, intervals)
    while grown:
        best = grown if grown.error < best.error - _GAIN else best
        grown = grow(signs, intervals, grown)
    return sense * np.isin(range(len(sense)), best.members), best.error


def triple_errors(disagreement: Floats, intervals: ErrorIntervals, first: int) -> Floats:
    """The worst-case error of the majority of `first` with each pair of the later sources.

    It presumes that some labelling fits the three intervals; the adversary checks that later.
    """
    later = slice(first + 1, None)
    low, high = intervals.low, intervals.high
    apart, between = disagreement[first, later], disagreement[later, later]
    # How often each is outvoted by the other two. The third's rates are the second's, transposed.
    own = (apart[:, None] + apart - between) / 2
    second = apart[:, None] - own
    by_second = np.minimum(high[later, None] + second, 2 - low[later, None] - second)
    by_sum = high[first] + high[later, None] + high[later] - own - between
    by_own = np.minimum(high[first] + own, 2 - low[first] - own)
    return np.minimum(np.minimum(by_sum, by_own), np.minimum(by_second, by_second.T)).clip(0, 1)


def best_triple(disagreement: Floats, intervals: ErrorIntervals) -> MajoritySet | None:
    best = None
    for first in range(len(disagreement) - 2):
        errors = triple_errors(disagreement, intervals, first).round(12)
        np.fill_diagonal(errors, np.inf)
        second, third = divmod(int(errors.argmin()), len(errors))
        if best is None or errors[second, third] < best.error:
            members = (first, first + 1 + second, first + 1 + third)
            best = MajoritySet(float(errors[second, third]), members)
    return best


def grow(signs: Floats, intervals: ErrorIntervals, voters: MajoritySet) -> MajoritySet | None:
    """The set with the two further sources that lower its error most, if any do."""
    if len(voters.members) >= _MOST_MEMBERS or voters.error < _GAIN:
        return None
    ones = np.ascontiguousarray(signs.T > 0)
    patterns = 2 ** np.arange(len(voters.members)) @ ones[list(voters.members)]
    best, size = voters, len(voters.members) + 2
    for one, other in sorted(_promising_pairs(signs, intervals, voters.members)):
        members = (*voters.members, one, other)
        counts = np.bincount(patterns + 2 ** (size - 2) * (ones[one] + 2 * ones[other]))
        error = majority_error(counts, intervals.take(members))
        if error < best.error - _GAIN:
            best = MajoritySet(error, members)
    return None if best is voters else best


def majority_error(counts: NDArray[np.intp], intervals: ErrorIntervals) -> float:
    """The worst-case error of a majority, from how often each pattern of votes (as bits) occurs."""
    seen = np.flatnonzero(counts)
    votes = seen[:, None] >> np.arange(len(intervals.low)) & 1
    adversary = Adversary(DenseTable(votes, 2), intervals, counts=counts[seen].astype(float))
    return adversary.worst(1 - np.eye(2)[votes.mean(axis=1).round().astype(int)]).bound


def _promising_pairs(
    signs: Floats, intervals: ErrorIntervals, members: tuple[int, ...]
) -> list[tuple[int, int]]:
    """The pairs that leave the adversary the fewest errors to place freely.

    Where the majority is right, a vote against it uses up one of its source's errors.
    """
    margin = signs[:, list(members)].sum(axis=1)
    against = signs * np.sign(margin)[:, None] < 0
    close = against[np.abs(margin) == 1].astype(float)
    spare = intervals.high - against.mean(axis=0)
    # Where both oppose a margin of one, the majority turns and the minority grows by just one.
    left = spare[:, None] + spare + close.T @ close / len(signs)
    outside = np.setdiff1d(np.arange(len(spare)), members)
    one, other = (outside[part] for part in np.triu_indices(len(outside), 1))
    chosen = np.argsort(left[one, other], kind="stable")[:_PAIRS_TRIED]
    return list(zip(one[chosen].tolist(), other[chosen].tolist(), strict=True))

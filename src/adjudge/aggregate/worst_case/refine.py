"""Solving the programme exactly on many items by solving it on a few groups of them.

An adversary who must treat a group's items alike is weaker than the real one, so the grouped
programme bounds the value from below, and its multipliers, applied item by item, bound it from
above. Each round splits off the items on which the adversary gains most by another reply than their
group's, and merges the groups whose reply is clear, until the two bounds meet. Some hundreds of
groups do for any number of items.

With many sources, few of the intervals are active constraints. So the programme starts with a few
multipliers, and each round adds those of the most violated intervals (constraint generation).
"""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.worst_case.interior import Multipliers, Programme, solve
from adjudge.losses.base import Floats, Ints
from adjudge.losses.games import is_zero_one, play

MANY_ITEMS = 20_000

_GAP = 1e-7
_ROUGH_GAP = 1e-3  # of the value, beyond MANY_ITEMS: the last digits would take half of the time
_EXACT = 1e-10
# Up to this many groups × classes, solving outright is quicker than refining.
_FEW_CELLS, _CELLS_A_SOURCE = 3000, 40
_MANY_SOURCES = 100  # beyond this, averaging sparse votes costs more than it saves
_SPARSE = 0.03
_FEW_MULTIPLIERS, _ADDED_A_ROUND = 80, 10
_MOST_ENTRIES = 10**7  # in all the groups' classes × classes blocks
_SPLITS_A_ROUND = 150
_SETTLED = 0.03
_MERGING_ROUNDS = 60  # after these the groups only split, which cannot cycle
_MOST_ROUNDS = 200  # the bound is valid after any round
_WORK = 3e7  # entries of blocks to invert, which only a minimax over many classes uses up
_CAPS = (4.0, 1e2, 1e4, 1e6)


class UnboundedError(Exception):
    """No labelling fits the intervals. `weights` marks the sources that prove it."""

    def __init__(self, weights: Floats) -> None:
        self.weights = weights


@dataclass(frozen=True, eq=False)
class Solution:
    """`value` is the objective at `x`, worked out item by item, so it is never too low."""

    value: float
    x: Floats
    labelling: Floats
    gap: float  # how far above the optimum it may be


def minimise(
    votes: csr_array,
    weights: Floats,
    multipliers: Multipliers,
    fixed: Floats,
    costs: Floats | None = None,
) -> Solution:
    """Solve `interior`'s programme for costs between 0 and 1."""
    used, source = np.unique(multipliers.source, return_inverse=True)
    n_sources = votes.shape[1]
    if len(used) < n_sources:
        votes, multipliers = votes[:, used], replace(multipliers, source=source)
    cells = _aligned(votes, fixed.shape, costs)
    whole = Programme(
        votes[cells.ravel()], weights, fixed.ravel()[cells], costs, multipliers, _CAPS[0]
    )
    try:
        found = _refine(whole)
    except UnboundedError as proof:
        raise UnboundedError(np.bincount(used, proof.weights, n_sources).astype(float)) from None
    labelling = np.empty(fixed.shape)
    labelling.ravel()[cells] = found.labelling
    return replace(found, labelling=labelling)


def _aligned(votes: csr_array, shape: tuple[int, ...], costs: Floats | None) -> Ints:
    """Each item's cells, the most voted for first, unless a cost matrix tells the classes apart.

    Items that differ only in the names of their classes then look alike, and share a group.
    """
    cells = np.arange(votes.shape[0]).reshape(shape)
    if costs is not None and not is_zero_one(costs):
        return cells
    support = (votes @ (10 + _hash_weights(votes.shape[1]))).reshape(shape)
    return cells[:, :1] + np.argsort(-support, axis=1, kind="stable")


def _refine(whole: Programme) -> Solution:
    weights, multipliers, costs, caps = (
        whole.weights,
        whole.multipliers,
        whole.costs,
        iter(_CAPS[1:]),
    )
    many = len(weights) > MANY_ITEMS
    block = 0 if costs is None else (sum(costs.shape) + 2) ** 2
    work = _WORK / 8 if many else _WORK
    # Sources that vote on different items all bind, and a mixture needs all its weights.
    n_multipliers = len(multipliers.source)
    is_whole = n_multipliers <= _FEW_MULTIPLIERS or multipliers.quadratic.size
    working = np.full(n_multipliers, bool(is_whole or _is_sparse(whole.votes)))
    groups, complete = _first_groups(whole, whole.votes.shape[1] if working.all() else 0)
    grouped = _means(whole, *_sums(whole, groups, np.arange(len(groups)), weights))
    tolerance, best, rounds = _EXACT if complete else 0.1, (np.inf, np.empty(0)), count()
    x = np.zeros(n_multipliers)
    working[_most_violated(grouped, _play(grouped, x)[2], working)] = True
    while True:
        x, labelling, unsolved = _solve_with(grouped, working, tolerance, x)
        working[violated := _most_violated(grouped, labelling, working)] = True
        capped = x.max(initial=0) > 0.9 * whole.cap
        if capped and (proof := _proof_of_conflict(whole, x)) is not None:
            raise UnboundedError(proof)
        scores, values, replies = _play(whole, x)
        _, group_values, group_replies = _play(grouped, x)
        best = min(
            best, (multipliers.own_cost(x) + float(weights @ values), x), key=lambda pair: pair[0]
        )
        gap = best[0] - multipliers.own_cost(x) - float(grouped.weights @ group_values) + unsolved
        wanted = max(_GAP, _ROUGH_GAP * abs(best[0])) if many else _GAP
        work -= block * len(labelling)
        if gap > wanted and not complete and work > 0 and (finished := next(rounds)) < _MOST_ROUNDS:
            # A loose tolerance keeps the solution central, so the multipliers change smoothly.
            tolerance = 0.2 * gap
            given = labelling[groups]
            earned = np.einsum("tc,tc->t", scores, given)
            if costs is not None:
                earned += (labelling @ costs).min(axis=1)[groups]
            settled = np.abs(labelling - group_replies).max(axis=1) < _SETTLED
            settled &= finished < _MERGING_ROUNDS
            merged = np.where(
                settled, len(settled) + _reply_ids(group_replies), range(len(settled))
            )
            to_split = _items_to_split(groups, weights * (values - earned), replies - given)
            groups, grouped = _regrouped(whole, grouped, groups, merged, to_split)
        elif len(violated):
            continue
        elif capped and _breaks_an_interval(grouped, labelling) and (cap := next(caps, None)):
            whole, grouped = replace(whole, cap=cap), replace(grouped, cap=cap)
        else:
            return Solution(*best, labelling[groups], max(gap, 0.0))


def _solve_with(
    grouped: Programme, working: NDArray[np.bool_], tolerance: float, near: Floats
) -> tuple[Floats, Floats, float]:
    """`solve`, with the multipliers outside the working set held at zero."""
    if working.all():
        return solve(grouped, tolerance, near)
    every, x = grouped.multipliers, np.zeros(len(working))
    used, source = np.unique(every.source[working], return_inverse=True)
    some = replace(every, source=source, sign=every.sign[working], linear=every.linear[working])
    smaller = replace(grouped, votes=np.ascontiguousarray(grouped.votes[:, used]), multipliers=some)
    x[working], labelling, gap = solve(smaller, tolerance, near[working])
    return x, labelling, gap


def _most_violated(grouped: Programme, labelling: Floats, working: NDArray[np.bool_]) -> Ints:
    """Multipliers outside the working set whose intervals the labelling breaks, the worst first."""
    spare = np.where(working, 0, _constraint_slack(grouped, labelling))
    worst = np.argsort(spare, kind="stable")[: max(_ADDED_A_ROUND, working.sum() // 4)]
    return worst[spare[worst] < -_EXACT]


def _constraint_slack(grouped: Programme, labelling: Floats) -> Floats:
    """By how much the labelling keeps within the limit that each multiplier stands for."""
    return grouped.multipliers.linear + grouped.gradient(labelling * grouped.weights[:, None])


def _play(programme: Programme, x: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's scores at these multipliers, its value, and the adversary's best reply."""
    scores = programme.fixed + programme.scores(x)
    if programme.costs is not None:
        return scores, *play(scores, programme.costs)
    replies, best = np.zeros_like(scores), (np.arange(len(scores)), scores.argmax(axis=1))
    replies[best] = 1
    return scores, scores[best], replies


def _hash_weights(size: int) -> Floats:
    """Random numbers for hashing rows. A collision can loosen the bound, which stays valid."""
    return np.random.default_rng(size).random(size)


def _reply_ids(replies: Floats) -> Ints:
    return _numbered((replies @ _hash_weights(replies.shape[1])).round(9))


def _numbered(keys: NDArray[Any]) -> Ints:
    return np.unique(keys, return_inverse=True)[1]


def _first_groups(whole: Programme, n_working: int) -> tuple[Ints, bool]:
    """The group of each item, and whether the items in a group are identical.

    Where that would take many groups, items share one if their leading classes are the same.
    """
    (n_items, n_classes), n_sources = whole.fixed.shape, whole.votes.shape[1]
    hashing = _hash_weights(n_sources + n_classes)
    hashed = (whole.votes @ hashing[n_classes:]).reshape(n_items, n_classes)
    alike = _numbered((hashed + whole.fixed) @ hashing[:n_classes])
    cells = alike.max() * n_classes
    few = max(_FEW_CELLS, _CELLS_A_SOURCE * n_working)
    if cells < few or (_is_sparse(whole.votes) and cells * n_classes < _MOST_ENTRIES):
        return alike, True
    return _numbered(hashed.argmax(axis=1) * n_classes + whole.fixed.argmin(axis=1)), False


def _is_sparse(votes: Any) -> bool:
    """Whether there are many sources that each vote seldom, so that sparse products pay."""
    return bool(votes.shape[1] > _MANY_SOURCES and votes.nnz < _SPARSE * np.prod(votes.shape))


def _items_to_split(groups: Ints, regrets: Floats, changes: Floats) -> tuple[Ints, Ints]:
    """The items to split off, and their new groups, by old group and the class that gains most."""
    rows = np.flatnonzero(regrets > 1e-3 * _GAP / len(regrets))
    pieces = groups[rows] * changes.shape[1] + changes[rows].argmax(axis=1)
    # Where that would move a whole group, split it by its members' exact changes of reply.
    whole = np.bincount(pieces)[pieces] == np.bincount(groups)[groups[rows]]
    if whole.any():
        exact = _numbered(_reply_ids(changes[rows[whole]]) * len(groups) + groups[rows[whole]])
        pieces[whole] = pieces.max() + 1 + exact
    worst = np.argsort(-np.bincount(pieces, regrets[rows]))[:_SPLITS_A_ROUND]
    leaving = np.isin(pieces, worst, kind="table")
    return rows[leaving], pieces[leaving]


def _regrouped(
    whole: Programme,
    grouped: Programme,
    groups: Ints,
    merged: Ints,
    to_split: tuple[Ints, Ints],
) -> tuple[Ints, Programme]:
    """The groups after a round, with means updated from only the items that left."""
    rows, pieces = to_split
    names = merged[groups]
    names[rows] = merged.max() + 1 + pieces
    alive = np.bincount(names, minlength=merged.max() + 1) > 0
    numbers = alive.cumsum() - 1
    new = numbers[names]
    old = np.flatnonzero(alive[merged])
    subtracted = rows[alive[merged[groups[rows]]]]
    kept = _sums(grouped, numbers[merged[old]], old, grouped.weights[old], alive.sum())
    change = _sums(
        whole,
        np.concatenate([new[rows], numbers[merged[groups[subtracted]]]]),
        np.concatenate([rows, subtracted]),
        np.concatenate([whole.weights[rows], -whole.weights[subtracted]]),
        alive.sum(),
    )
    return new, _means(whole, *(a + b for a, b in zip(kept, change, strict=True)))


def _sums(
    programme: Programme, groups: Ints, rows: Ints, weights: Floats, n_groups: int = 0
) -> tuple[Any, Floats, Floats]:
    """The votes, weights and fixed costs of the groups, to which each row adds with a weight."""
    n_rows, n_classes = programme.fixed.shape
    totals = np.bincount(groups, weights, n_groups).astype(float)
    cells = [(part[:, None] * n_classes + np.arange(n_classes)).ravel() for part in (groups, rows)]
    shape = (len(totals) * n_classes, n_rows * n_classes)
    adder = csr_array((np.repeat(weights, n_classes), np.array(cells, np.int32)), shape=shape)
    return adder @ programme.votes, totals, (adder @ programme.fixed.ravel()).reshape(-1, n_classes)


def _means(whole: Programme, votes: Any, weights: Floats, fixed: Floats) -> Programme:
    if not isinstance(votes, np.ndarray) and not _is_sparse(whole.votes):
        votes = votes.toarray()
    votes = votes * np.repeat(1 / weights, fixed.shape[1])[:, None]
    votes = votes if isinstance(votes, np.ndarray) else votes.tocsr()
    return replace(whole, votes=votes, weights=weights, fixed=fixed / weights[:, None])


def _breaks_an_interval(grouped: Programme, labelling: Floats) -> bool:
    """Whether a multiplier above the cap would lower the objective."""
    spare = _constraint_slack(grouped, labelling)[: grouped.multipliers.mixture.start]
    return bool(spare.min(initial=0) < -_EXACT)


def _proof_of_conflict(whole: Programme, x: Floats) -> Floats | None:
    """The sources' weights, if the objective falls without limit along these multipliers."""
    ray = x / whole.cap
    ray[whole.multipliers.mixture] = 0
    slope = whole.multipliers.linear @ ray + whole.weights @ whole.scores(ray).max(axis=1)
    return whole.multipliers.weights(ray, whole.votes.shape[1]) if slope < -1e-11 else None

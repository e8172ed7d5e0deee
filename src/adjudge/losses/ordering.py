"""The best permutation for pairwise preferences, or for costs of positions."""

import warnings
from functools import lru_cache

import numpy as np

from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import groups, in_chunks

MOST_EXACT = 16  # labels; the recursion visits every subset of them


def best_assignments(costs: Floats) -> Ints:
    """For each matrix, the column of each row in the cheapest one-to-one assignment."""
    from scipy.optimize import linear_sum_assignment

    solved = np.array(list(map(linear_sum_assignment, costs)), dtype=np.intp)
    return solved.reshape(len(costs), 2, costs.shape[1])[:, 1]


def best_orders(preferences: Floats) -> Ints:
    """The ranks that maximise the sum of `preferences[item, i, j]` over i ranked before j.

    Each matrix is antisymmetric. The problem is NP-hard, but if every label of one group beats
    every label of another, the best order keeps them apart; only the cycles need a search.
    """
    n_items, n_labels, _ = preferences.shape
    earlier = np.triu(np.ones((n_labels, n_labels), dtype=bool), 1)
    wins = ((preferences > 0) | ((preferences == 0) & earlier)).sum(axis=2)
    order = (-wins).argsort(axis=1, kind="stable")
    # The first k labels beat all the rest exactly when their wins are as many as can be.
    most_wins = np.arange(n_labels)[::-1].cumsum()
    ends = np.flatnonzero(np.take_along_axis(wins, order, axis=1).cumsum(axis=1) == most_wins) + 1
    sizes = np.diff(ends, prepend=0)
    order = order.ravel()
    for cycles in groups(sizes):
        size = int(sizes[cycles[0]])
        if size == 1:
            continue
        places = ends[cycles, None] - size + np.arange(size)
        labels = np.sort(order[places], axis=1)
        within = preferences[places[:, :1, None] // n_labels, labels[:, :, None], labels[:, None]]
        order[places] = np.take_along_axis(labels, _search(within), axis=1)
    return order.reshape(n_items, n_labels).argsort(axis=1)


def _search(preferences: Floats) -> Ints:
    n_labels = preferences.shape[1]
    if n_labels <= MOST_EXACT:
        return in_chunks(_over_subsets, preferences, n_labels << n_labels)
    warnings.warn(
        f"Some rankings are approximate: more than {MOST_EXACT} labels form a cycle of "
        "preferences. No move of a single label improves them. Spearman() is exact at any size.",
        stacklevel=1,
    )
    return in_chunks(_by_single_moves, preferences, n_labels**2)


@lru_cache(maxsize=MOST_EXACT)
def _layers(n_labels: int) -> list[tuple[Ints, Ints]]:
    """For each size from 1, the subsets as bit masks, and their members from highest to lowest."""
    subsets = np.arange(1 << n_labels)
    bits = subsets[:, None] >> np.arange(n_labels) & 1
    return [
        (layer, bits[layer].nonzero()[1].reshape(len(layer), -1)[:, ::-1])
        for layer in list(groups(bits.sum(axis=1)))[1:]
    ]


def _over_subsets(preferences: Floats) -> Ints:
    """The best order of a subset ends in some label, after the best order of the others."""
    n_items, n_labels, _ = preferences.shape
    as_last = np.zeros((1 << n_labels, n_labels, n_items))
    for label, row in enumerate(preferences.transpose(1, 2, 0)):
        np.add(as_last[: 1 << label], row, out=as_last[1 << label : 2 << label])
    best = np.zeros((1 << n_labels, n_items))
    for subsets, members in _layers(n_labels):
        others = subsets[:, None] ^ 1 << members
        best[subsets] = (best[others] + as_last[others, members]).max(axis=1)

    order = np.empty((n_items, n_labels), dtype=np.intp)
    items, labels = np.arange(n_items)[:, None], np.arange(n_labels)[::-1]
    left = np.full((n_items, 1), (1 << n_labels) - 1)
    for place in labels:
        others = left ^ 1 << labels
        worth = np.where(
            others < left, best[others, items] + as_last[others, labels, items], -np.inf
        )
        order[:, place] = labels[worth.argmax(axis=1)]
        left ^= 1 << order[:, place, None]
    return order


def _by_single_moves(preferences: Floats) -> Ints:
    """Sort by total preference, then make the best move of one label while any helps."""
    n_items, n_labels, _ = preferences.shape
    order = (-preferences.sum(axis=2)).argsort(axis=1, kind="stable")
    rounding = 1e-12 * np.abs(preferences).sum(axis=(1, 2))
    places, items = np.arange(n_labels), np.arange(n_items)
    while len(items):
        current = order[items]
        ordered = preferences[items[:, None, None], current[:, :, None], current[:, None]]
        passed = ordered.cumsum(axis=2)
        gains = passed[:, places, places, None] - passed + np.tril(ordered)
        gains = gains.reshape(len(items), -1)
        source, target = np.divmod(gains.argmax(axis=1), n_labels)
        keys = np.tile(places.astype(float), (len(items), 1))
        keys[np.arange(len(items)), source] = target + np.sign(target - source) / 2
        helps = gains.max(axis=1) > rounding[items]
        items = items[helps]
        order[items] = np.take_along_axis(current, keys.argsort(axis=1), axis=1)[helps]
    return order

"""The zero-sum game between a decision and a true class, solved for many items at once.

The adversary picks the true class c and is paid `costs[c, d] + scores[c]` when we decide d. Both
sides may randomise. The scores are items × classes: for the worst-case label models they come from
Lagrange multipliers, and for the max-min surrogate from the features.
"""

import numpy as np

from adjudge.losses.base import Floats

_CELLS = 1 << 18  # tableau entries pivoted together, so that they stay in the cache
_TINY = 1e-11


def play(scores: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """Each item's value, and the adversary's best mixture of classes there.

    >>> play(np.array([[0.0, 0.5], [0.0, 2.0]]), costs=1 - np.eye(2))
    (array([0.75, 2.  ]), array([[0.5, 0.5],
           [0. , 1. ]]))
    """
    if is_zero_one(costs):
        return _play_zero_one(scores)
    step = max(1, _CELLS // costs.size)
    parts = [_pivot(scores[at : at + step], costs) for at in range(0, len(scores), step)]
    values, mixtures = zip(*parts, strict=True)
    return np.concatenate(values), np.concatenate(mixtures)


def pure_values(scores: Floats, costs: Floats) -> Floats:
    """Items × decisions: what the adversary gets for each decision, if it knows that decision."""
    if is_zero_one(costs):
        second, first = np.partition(scores, -2, axis=1)[:, -2:].T[:, :, None]
        return np.where(scores == first, np.maximum(first, 1 + second), 1 + first)
    values = scores[:, :1] + costs[0]
    for truth in range(1, len(costs)):
        np.maximum(values, scores[:, truth, None] + costs[truth], out=values)
    return values


def is_zero_one(costs: Floats) -> bool:
    return np.array_equal(costs, 1 - np.eye(len(costs)))


def _play_zero_one(scores: Floats) -> tuple[Floats, Floats]:
    """Under 0-1 loss the adversary spreads evenly over the few classes that score highest."""
    ranked = -np.sort(-scores, axis=1)
    values = 1 + (ranked.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    best = (np.arange(len(scores)), values.argmax(axis=1))
    chosen = scores >= ranked[best][:, None]
    return values[best], chosen / chosen.sum(axis=1, keepdims=True)


def _pivot(scores: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """The simplex method on every item's tableau together, with Bland's rule against cycling.

    With G = top − payoff, which is at least 1, the adversary's programme is to maximise Σu
    subject to Gᵀu ≤ 1. Its mixture is u / Σu and the value is top − 1 / Σu.
    """
    (n_items, n_classes), n_decisions = scores.shape, costs.shape[1]
    top = scores.max(axis=1) + costs.max() + 1
    tableau = np.ones((n_items, n_decisions + 1, n_classes + 1))
    tableau[:, :-1, :-1] = (top[:, None] - scores)[:, None, :] - costs.T
    tableau[:, -1] = [-1] * n_classes + [0]
    # Variables are named by the rank of their score, so that the likeliest class enters first.
    ranks = (-scores).argsort(axis=1).argsort(axis=1)
    outside = ranks.copy()
    inside = np.tile(n_classes + np.arange(n_decisions), (n_items, 1))
    last = n_classes + n_decisions
    solution, live = np.zeros((n_items, last)), np.arange(n_items)
    while len(live):
        gains = tableau[:, -1, :-1] < -_TINY
        going = gains.any(axis=1)
        if not going.all():
            solution[live[~going, None], inside[~going]] = tableau[~going, :-1, -1]
            live, tableau, gains = live[going], tableau[going], gains[going]
            inside, outside = inside[going], outside[going]
        each = np.arange(len(live))
        entering = np.where(gains, outside, last).argmin(axis=1)
        column = tableau[each, :, entering]
        room = np.full((len(live), n_decisions), np.inf)
        np.divide(tableau[:, :-1, -1], column[:, :-1], out=room, where=column[:, :-1] > _TINY)
        tight = room <= room.min(axis=1, keepdims=True) + _TINY**2
        leaving = np.where(tight, inside, last).argmin(axis=1)
        tableau[each, :, entering] = 0
        tableau[each, leaving, entering] = 1
        row = tableau[each, leaving] / column[each, leaving, None]
        tableau -= column[:, :, None] * row[:, None, :]
        tableau[each, leaving] = row
        inside[each, leaving], outside[each, entering] = (
            outside[each, entering],
            inside[each, leaving],
        )
    mass = np.take_along_axis(solution, ranks, axis=1).clip(min=0)
    total = mass.sum(axis=1)
    return top - 1 / total, mass / total[:, None]

"""Finding the sets of classes whose scores can sum highest: quickly, or with proof."""

import time

import numpy as np

from adjudge.losses.base import Floats
from adjudge.zeroshot.interior_point import ClassScores, Sets

_CELLS = 1 << 16  # sets × attributes handled together, so that they stay in the cache
_NODES = 2000
_ASCENT_STARTS = 300
_SLACK = 1e-9


def distinct(sets: Sets) -> Sets:
    """Each non-empty set once, in the order of first appearance."""
    packed = np.packbits(sets, axis=1)
    first = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1]
    sets = sets[np.sort(first)]
    return sets[sets.any(axis=1)]


def nearby(scores: ClassScores, sets: Sets) -> Sets:
    """The high-scoring sets that are one class away from these, and those uphill from the best."""
    totals = _toggled_totals(scores, sets)
    found = [_toggled(sets, *np.nonzero(totals > 0.95))]
    ascending = found[0][np.argsort(-scores.totals(found[0]))[:_ASCENT_STARTS]]
    while len(ascending) and len(found) < 12:
        totals = _toggled_totals(scores, ascending)
        rising = np.flatnonzero(totals.max(axis=1) > scores.totals(ascending) + _SLACK)
        ascending = _toggled(ascending, rising, totals[rising].argmax(axis=1))
        found.append(ascending)
    return np.vstack(found)


def violated_sets(scores: ClassScores, sets: Sets, limit: float) -> Sets:
    """The sets that total more than `limit`, the most promising first.

    Large sets exceed it the most, but in the end small ones carry nearly all the mass.
    """
    excess = scores.totals(sets) - limit
    over = np.flatnonzero(excess > 0)
    return sets[over[np.argsort(-excess[over] / sets[over].sum(axis=1) ** 3)]]


def _toggled(sets: Sets, rows: np.ndarray, classes: np.ndarray) -> Sets:
    return distinct(sets[rows] ^ np.eye(sets.shape[1], dtype=bool)[classes])


def _toggled_totals(scores: ClassScores, sets: Sets) -> Floats:
    """Sets × classes: the total once that class has joined or left."""
    signs, slopes = 1.0 - 2 * sets, sets @ scores.slopes
    totals = (sets @ scores.base)[:, None] + signs * scores.base
    for j, own in enumerate(scores.slopes):
        totals[:, j] += np.maximum(slopes + signs[:, j, None] * own, 0).sum(axis=1)
    return totals


def highest_total(scores: ClassScores, known: float, deadline: float) -> tuple[float, Sets] | None:
    """A proven limit on every set's total, and some sets above `known`; None if time runs out.

    Take the attributes on which the best set reaches its total. Each of its classes scores above
    zero there, or it would be better without. So every part of the best set has a positive total,
    and the search extends only such sets. As classes mostly rule each other out, those are few.
    """
    k, d = scores.slopes.shape
    alone = np.eye(k, dtype=bool)
    # Classes that score high together with few others go first, which keeps the branches short.
    order = np.argsort(_toggled_totals(scores, alone).sum(axis=1))
    base, slopes = scores.base[order], scores.slopes[order]
    singles = scores.totals(alone)[order].clip(min=0)
    lift, against, ones = base + slopes.sum(axis=1), -slopes, np.ones(d)
    later, step = np.triu(~alone), max(1, _CELLS // max(d, 1))
    best, found = known, [alone[:0]]
    stack = [(np.zeros((1, k), bool), np.ones((1, k), bool))]
    while stack:
        if time.monotonic() > deadline:
            return None
        sets, open_to = stack.pop()
        sums, (rows, classes) = sets @ slopes, np.nonzero(open_to)
        totals = (sets @ base)[rows] + lift[classes]
        for at in range(0, len(rows), step):
            part = sums[rows[at : at + step]]
            np.maximum(part, against[classes[at : at + step]], out=part)
            totals[at : at + step] += part @ ones
        if (high := np.flatnonzero(totals > known + _SLACK)).size:
            best, high = max(best, float(totals[high].max())), high[np.argsort(-totals[high])[:20]]
            found.append(sets[rows[high]] | alone[classes[high]])
        open_to = np.zeros_like(open_to)
        open_to[rows, classes] = totals > 0
        rows, classes, totals = rows[totals > 0], classes[totals > 0], totals[totals > 0]
        open_to = open_to[rows] & later[classes]
        going = np.flatnonzero(totals + open_to @ singles > best + _SLACK)
        for at in range(0, len(going), _NODES):
            some = going[at : at + _NODES]
            stack.append((sets[rows[some]] | alone[classes[some]], open_to[some]))
    return best + _SLACK, np.vstack(found)[:, order.argsort()]

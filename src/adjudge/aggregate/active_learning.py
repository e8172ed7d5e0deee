"""Which answers would improve the labels most.

Each item's lead, the log-odds of its best class over the runner-up, is taken to be uncertain, and
leads move together as far as items share their votes, classes and features. An answer is worth
the wrong decisions that it is expected to turn, on its own item and on all others. After each pick
the uncertainty that its answer will remove is taken out, so the next pick is of another kind.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.geometry import Space, kernel
from adjudge.aggregate.protocol import Evidence
from adjudge.losses import ClassLoss
from adjudge.losses.uncertainty import closeness, expected_loss

# Prior standard deviations in log-odds: of a class's bias, a source's weight, a vote's effect on
# each class, and the features' effect.
_BIAS, _SOURCE, _CONFUSION, _FEATURES = 0.5, 1.2, 0.6, 1.5
_CANDIDATES = 800
_MAX_GOLD = 1_500
_MAX_PLANNED = 400  # picks; by then the others can be ranked at once


def most_instructive(
    evidence: Evidence,
    proba: Iterable[Floats],
    loss: ClassLoss,
    n_gold: int,
    n: int,
    n_unknown: int,
) -> NDArray[np.intp]:
    """Up to `n` rows, best first.

    `proba` comes in chunks of rows. The first `n_gold` rows have answers. The others are a sample,
    in random order, of the `n_unknown` items that have none.
    """
    pool, (low, high) = np.arange(n_gold, len(evidence)), loss.span
    if not len(pool):
        return pool
    summaries = zip(*(_summary(chunk, loss) for chunk in proba), strict=True)
    stake, margin, leaders, chances = map(np.concatenate, summaries)
    stake, margin = stake / (high - low or 1), margin / (high - low or 1)
    # Doubtful items are likelier to become candidates, and each stands for those passed over.
    appeal = np.exp(-4 * margin[pool])
    chance = np.minimum(_CANDIDATES * appeal / appeal.sum(), 1)
    chosen = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
    candidates, stands_for = pool[chosen], n_unknown / len(pool) / chance[chosen]

    rows = np.concatenate([np.arange(min(n_gold, _MAX_GOLD)), candidates])
    known, rest = slice(-len(candidates)), slice(-len(candidates), None)
    (first, second), (p, q) = leaders[rows].T, chances[rows].T + 1e-9
    noise = 1 / (0.8 * p * q / (p + q) + 0.02 * (p + q))
    prior = _covariance(evidence.take(rows), first, second)
    explained = np.linalg.solve(prior[known, known] + np.diag(noise[known]), prior[known, rest])
    covariance = prior[rest, rest] - prior[rest, known] @ explained
    # Stretching all the leads alike turns no decision, so there is nothing to learn about that.
    stretch = np.log(p / q)[rest] * stands_for
    along = covariance @ stretch
    covariance -= np.outer(along, along) / (along @ stretch + 1e-9)

    distance = 2 * np.arctanh(np.minimum(margin[candidates] / (p + q)[rest], 0.999))
    spread = 1.2 * np.sqrt(np.maximum(covariance.diagonal(), 0) + 0.04)
    # The loss that is saved on each item's kind by a unit of variance removed from its lead.
    saving = stands_for * (p + q)[rest] * np.exp(-((distance / spread) ** 2) / 2) / spread / 40
    picks = candidates[_greedy(covariance, noise[rest], saving, stake[candidates], n)]
    others = np.setdiff1d(pool, picks)
    return np.concatenate([picks, others[np.argsort(-stake[others], kind="stable")]])[:n]


def _summary(proba: Floats, loss: ClassLoss) -> tuple[Floats, Floats, NDArray[np.intp], Floats]:
    """What is at stake, the margin, the two likeliest classes and their probabilities."""
    each, others = np.arange(len(proba)), proba.copy()
    others[each, first := proba.argmax(axis=1)] = -1
    leaders = np.stack([first, others.argmax(axis=1)], axis=1)
    chances = np.take_along_axis(proba, leaders, axis=1)
    return expected_loss(proba, loss), -closeness(proba, loss), leaders, chances


def _covariance(evidence: Evidence, first: NDArray[np.intp], second: NDArray[np.intp]) -> Floats:
    """Of the leads, before any gold."""
    hot, m, k, n = (
        evidence.table.hot,
        evidence.table.n_sources,
        evidence.table.n_classes,
        len(first),
    )
    votes, unit = hot.tocoo(), max(hot.sum() / n, 1) ** -0.8
    side = (votes.col % k == first[votes.row]) * 1.0 - (votes.col % k == second[votes.row])
    sides = csr_array((votes.data * side, (votes.row, votes.col // k)), shape=(n, m))
    pairs = csr_array((np.repeat([1.0, -1.0], n), (np.tile(np.arange(n), 2), np.r_[first, second])))
    alike = _BIAS**2 + _CONFUSION**2 * unit * (hot @ hot.T).toarray()
    if evidence.features is not None:
        points = Space.of(evidence.features).place(evidence.features)
        alike += _FEATURES**2 * kernel(points, points)
    return (pairs @ pairs.T).toarray() * alike + _SOURCE**2 * unit * (sides @ sides.T).toarray()


def _greedy(
    covariance: Floats, noise: Floats, saving: Floats, stake: Floats, n: int
) -> NDArray[np.intp]:
    covariance, saving = covariance.astype(np.float32), saving.astype(np.float32)
    picks: list[int] = []
    for _ in range(min(n, len(noise), _MAX_PLANNED)):
        total = np.maximum(covariance.diagonal(), 0) + noise
        worth = covariance**2 @ saving / total + stake
        worth[picks] = -np.inf
        picks.append(pick := int(worth.argmax()))
        column = covariance[pick] / np.float32(np.sqrt(total[pick]))
        covariance -= np.outer(column, column)
    return np.array(picks, dtype=np.intp)

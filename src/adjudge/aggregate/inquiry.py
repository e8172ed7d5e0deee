"""Which answers would improve the labels most.

Each item's lead, the log-odds of its best class over the runner-up, is taken to be uncertain, and
leads move together as far as items share their votes, classes and features. An answer is worth
the wrong decisions that it is expected to turn, on its own item and on all others. After each pick
the uncertainty that its answer will remove is taken out, so the next pick is of another kind.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.geometry import Space, kernel
from adjudge.aggregate.protocol import Evidence
from adjudge.learners.uncertainty import closeness, expected_loss
from adjudge.losses import ClassLoss

C = dict(
    cand=1200,
    bias=1.0,
    src=1.5,
    tab=0.8,
    scale=0.4,
    feat=1.5,
    own=0.3,
    direct=1.0,
    wide=1.0,
    tilt=3.0, fl=0.05,
)
_MAX_GOLD = 1_500
_MAX_PLANNED = 400  # picks; by then the others can be ranked at once


def most_instructive(
    evidence: Evidence,
    believe: Callable[[Evidence], Floats],
    loss: ClassLoss,
    n_gold: int,
    n: int,
    n_unknown: int,
) -> NDArray[np.intp]:
    """Up to `n` rows, best first.

    The first `n_gold` rows have answers. The others are a sample, in random order, of the
    `n_unknown` items that have none.
    """
    proba = believe(evidence)
    low, high = loss.span
    stake = expected_loss(proba, loss) / (high - low or 1)
    margin = -closeness(proba, loss) / (high - low or 1)
    pool = np.arange(n_gold, len(evidence))
    if not len(pool):
        return pool
    # Doubtful items are likelier to become candidates, and each stands for those passed over.
    appeal = np.exp(-C["tilt"] * margin[pool])
    chance = np.minimum(C["cand"] * appeal / appeal.sum(), 1)
    chosen = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
    candidates, stands_for = pool[chosen], n_unknown / len(pool) / chance[chosen]

    gold = np.arange(min(n_gold, _MAX_GOLD))
    rows = np.concatenate([gold, candidates])
    second, first = np.argsort(proba[rows], axis=1, kind="stable")[:, -2:].T
    p, q = proba[rows, first] + 1e-9, proba[rows, second] + 1e-9
    covariance = _covariance(evidence.take(rows), first, second, np.log(p / q))
    noise = 1 / (p * q / (p + q) * 0.8 + C["fl"] * (p + q))
    known, rest = slice(len(gold)), slice(len(gold), None)
    seen = covariance[known, known] + np.diag(noise[known])
    covariance = covariance[rest, rest] - covariance[rest, known] @ np.linalg.solve(
        seen, covariance[known, rest]
    )

    distance = 2 * np.arctanh(np.minimum(margin[candidates] / (p + q)[rest], 0.999))
    picks = _greedy(
        covariance, noise[rest], distance, stands_for * (p + q)[rest], stake[candidates], n
    )
    others = np.setdiff1d(pool, candidates[picks])
    return np.concatenate([candidates[picks], others[np.argsort(-stake[others], kind="stable")]])[
        :n
    ]


def _covariance(
    evidence: Evidence, first: NDArray[np.intp], second: NDArray[np.intp], lead: Floats
) -> Floats:
    """Of the leads, before any gold."""
    hot, k = evidence.table.hot, evidence.table.n_classes
    votes, per_item = hot.tocoo(), max(hot.sum() / hot.shape[0], 1)
    side = (votes.col % k == first[votes.row]) * 1.0 - (votes.col % k == second[votes.row])
    sides = csr_array(
        (votes.data * side, (votes.row, votes.col // k)), shape=(len(lead), hot.shape[1] // k)
    )
    alike = C["bias"] ** 2 + C["tab"] ** 2 * (hot @ hot.T).toarray() / per_item**0.8
    if evidence.features is not None:
        points = Space.of(evidence.features).place(evidence.features)
        alike += C["feat"] ** 2 * kernel(points, points)
    same_way = sum(
        sign * (one[:, None] == other)
        for sign, one, other in [
            (1, first, first),
            (1, second, second),
            (-1, first, second),
            (-1, second, first),
        ]
    )
    covariance = same_way * alike + C["src"] ** 2 * (sides @ sides.T).toarray() / per_item**0.8
    return covariance + C["scale"] ** 2 * np.outer(lead, lead)


def _greedy(
    covariance: Floats, noise: Floats, distance: Floats, weight: Floats, stake: Floats, n: int
) -> NDArray[np.intp]:
    """`distance` is how far each lead is from turning its decision."""
    covariance, picks = covariance.astype(np.float32), []
    spread = np.sqrt(np.maximum(covariance.diagonal(), 0) + C["own"] ** 2) * C["wide"]
    # The loss saved on an item by each unit of variance removed from its lead.
    saving = (weight * np.exp(-((distance / spread) ** 2) / 2) / spread / 10).astype(np.float32)
    for _ in range(min(n, len(noise), _MAX_PLANNED)):
        total = np.maximum(covariance.diagonal(), 0) + noise
        worth = (
            np.einsum("ij,ij,j->i", covariance, covariance, saving) / total + C["direct"] * stake
        )
        worth[picks] = -np.inf
        picks.append(pick := int(worth.argmax()))
        column = covariance[pick] / np.float32(np.sqrt(total[pick]))
        covariance -= np.outer(column, column)
    return np.array(picks, dtype=np.intp)

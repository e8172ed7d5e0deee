"""Linear scores fitted to a margin surrogate by block-coordinate Frank–Wolfe.

The dual holds a belief u and its reward for each item; the weights are the sum of
features × (φ(y) - u), over alpha (Lacoste-Julien, Jaggi, Schmidt and Pletscher, 2013). Here a
step takes a block of items, so that the oracle is batched: each moves by the step that would be
best alone, and an exact line search scales their joint move.
"""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import row_norms

from adjudge.losses.base import Floats, Ints
from adjudge.structured.layout import Point, Truth
from adjudge.structured.linear import LinearScores
from adjudge.structured.margin import Margin, StructuredSVM

_GAP = 0.02  # of the objective
_MOST_PASSES = 300


def fit_margin(
    features: Any, truth: Truth, surrogate: Margin, alpha: float | None, seed: int
) -> LinearScores:
    """Minimise the summed surrogate plus `alpha`/2 times the squared weights."""
    centre = np.zeros(features.shape[1])
    if not sparse.issparse(features):
        centre = features.mean(axis=0, dtype=float)
        features = features - centre
    # The intercept and the links act as features as large as a typical row.
    energy = float(row_norms(features, squared=True).mean()) or 1.0
    alpha = alpha or energy / _margin_per_flip(truth, surrogate)
    dual = _Dual(features, truth, surrogate, alpha, energy)
    rng, n_items = np.random.default_rng(seed), len(truth.layout)
    n_blocks = int(np.sqrt(n_items) / 4) + 1
    for _ in range(_MOST_PASSES):
        blocks = np.array_split(rng.permutation(n_items), n_blocks)
        # The gaps met during a pass are free, but only those at fixed weights bound the error.
        if sum(dual.step(block) for block in blocks) <= _GAP * dual.value() and (
            sum(dual.step(block, move=False) for block in blocks) <= _GAP * dual.value()
        ):
            break
    else:
        warnings.warn("Frank–Wolfe stopped early. Raise alpha.", ConvergenceWarning, 2)
    return LinearScores(dual.weights, dual.intercept - centre @ dual.weights, dual.links, alpha)


def _margin_per_flip(truth: Truth, surrogate: Margin) -> float:
    """The loss per unit of squared distance between outputs, so that its units do not matter."""
    zero = Point(np.zeros_like(truth.table), np.zeros((1, surrogate.n_links)))
    worst, rival = StructuredSVM(surrogate.loss)(zero, truth)
    offset, slope = surrogate.space.cost(truth.table, truth.layout)
    regret = (worst - offset - truth.layout.dots(slope, truth.table)).sum()
    distance = ((rival.table - truth.table) ** 2).sum()
    return float(2 * regret / distance) if distance else 1.0


class _Dual:
    def __init__(
        self, features: Any, truth: Truth, surrogate: Margin, alpha: float, energy: float
    ) -> None:
        self.features, self.truth, self.surrogate = features, truth, surrogate
        self.alpha, self.energy = alpha, energy
        self.norms = row_norms(features, squared=True)[:, None] + energy
        self.beliefs = Point(truth.table.copy(), truth.pairs.copy())
        offset, slope = surrogate.space.cost(truth.table, truth.layout)
        self.floor = offset + truth.layout.dots(slope, truth.table)  # the loss of a right answer
        self.rewards = self.floor.copy()
        self.weights = np.zeros((features.shape[1], truth.table.shape[1]))
        self.intercept, self.links = np.zeros(truth.table.shape[1]), np.zeros(surrogate.n_links)

    def value(self) -> float:
        size = self._squared(self.weights, self.intercept, self.links)
        return float((self.rewards - self.floor).sum() - self.alpha * size / 2)

    def step(self, items: Ints, move: bool = True) -> float:
        """Improve the beliefs of some items, and return their duality gap before the move."""
        truth, rows = self.truth.take(items)
        features, layout = self.features[rows], truth.layout
        scores = Point(features @ self.weights + self.intercept, self.links[None])
        values, target = self.surrogate(scores, truth)
        rewards = values + truth.worth(scores) - truth.worth(scores, target) - self.rewards[items]
        table = target.table - self.beliefs.table[rows]
        pairs = target.pairs - self.beliefs.pairs[items]
        gaps = (rewards + truth.worth(scores, Point(table, pairs))).clip(min=0)
        if move and gaps.any():
            bend = layout.dots(table * self.norms[rows], table) + self.energy * (pairs**2).sum(1)
            steps = _best_step(gaps, bend / self.alpha)
            table *= layout.spread(steps)
            pairs *= steps[:, None]
            moves = features.T @ table, self.energy * table.sum(0), self.energy * pairs.sum(0)
            joint = _best_step(steps @ gaps, self._squared(*moves) / self.alpha)
            for part, change in zip((self.weights, self.intercept, self.links), moves, strict=True):
                part -= joint / self.alpha * change
            self.beliefs.table[rows] += joint * table
            self.beliefs.pairs[items] += joint * pairs
            self.rewards[items] += joint * steps * rewards
        return float(gaps.sum())

    def _squared(self, weights: Floats, intercept: Floats, links: Floats) -> float:
        return float(
            np.vdot(weights, weights) + (intercept @ intercept + links @ links) / self.energy
        )


def _best_step(slope: Any, bend: Any) -> Any:
    """The t in [0, 1] that maximises slope × t - bend × t²/2, for a slope of 0 or more."""
    return slope / np.maximum(np.maximum(slope, bend), np.finfo(float).tiny)

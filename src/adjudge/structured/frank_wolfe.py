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
_MIN_JOINT_STEP = 0.1  # below this, the items of a block interfere, and blocks are halved


def fit_margin(
    features: Any, truth: Truth, surrogate: Margin, alpha: float | None, seed: int
) -> LinearScores:
    """Minimise the summed surrogate plus `alpha`/2 times the squared weights."""
    centre = np.zeros(features.shape[1])
    if not sparse.issparse(features):
        centre = np.average(features, axis=0, weights=truth.row_weights)
        features = features - centre
    # The intercept and the links act as features as large as a typical row.
    norms = row_norms(features, squared=True)
    mean_squared_norm = float(np.average(norms, weights=truth.row_weights)) or 1.0
    alpha = alpha or mean_squared_norm / _margin_per_flip(truth, surrogate)
    dual = _Dual(features, truth, surrogate, alpha, mean_squared_norm)
    rng, n_items = np.random.default_rng(seed), len(truth.layout)
    n_blocks = int(np.sqrt(n_items) / 4) + 1
    # The weighted mean of the iterates converges much faster than the last one.
    mean, n_steps = [part.copy() for part in dual.parts], 0
    for n_passes in range(1, _MOST_PASSES + 1):
        blocks = np.array_split(rng.permutation(n_items), n_blocks)
        taken = 0.0
        for block in blocks:
            taken += dual.step(block)
            n_steps += 1
            for average, part in zip(mean, dual.parts, strict=True):
                average += 3 / (n_steps + 2) * (part - average)
        if taken < _MIN_JOINT_STEP * n_blocks:
            n_blocks = min(2 * n_blocks, n_items)
        if n_passes % 4 == 0 and dual.primal(mean, blocks) <= (1 + _GAP) * dual.value() + 1e-12:
            break
    else:
        warnings.warn("Frank–Wolfe stopped early. Raise alpha.", ConvergenceWarning, 2)
    weights, intercept, links = mean
    return LinearScores(weights, intercept - centre @ weights, links, alpha)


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
        self, features: Any, truth: Truth, surrogate: Margin, alpha: float, mean_squared_norm: float
    ) -> None:
        self.features, self.truth, self.surrogate = features, truth, surrogate
        self.alpha, self.mean_squared_norm = alpha, mean_squared_norm
        self.norms = row_norms(features, squared=True)[:, None] + mean_squared_norm
        self.beliefs = Point(truth.table.copy(), truth.pairs.copy())
        offset, slope = surrogate.space.cost(truth.table, truth.layout)
        self.floor = offset + truth.layout.dots(slope, truth.table)  # the loss of a right answer
        self.rewards = self.floor.copy()
        self.weights = np.zeros((features.shape[1], truth.table.shape[1]))
        self.intercept, self.links = np.zeros(truth.table.shape[1]), np.zeros(surrogate.n_links)

    @property
    def parts(self) -> list[Floats]:
        return [self.weights, self.intercept, self.links]

    def value(self) -> float:
        """A lower bound on the objective."""
        return float(
            self.truth.total(self.rewards - self.floor)
            - self.alpha * self._squared(*self.parts) / 2
        )

    def primal(self, parts: list[Floats], blocks: list[Ints]) -> float:
        """The objective at the given weights, intercept and links."""
        total = self.alpha * self._squared(*parts) / 2 - self.truth.total(self.floor)
        scorer = LinearScores(parts[0], parts[1], parts[2], self.alpha)
        for truth, rows in map(self.truth.take, blocks):
            total += truth.total(self.surrogate(scorer(self.features[rows]), truth)[0])
        return float(total)

    def step(self, items: Ints) -> float:
        """Improve the beliefs of some items, and return the share of their steps that was taken."""
        truth, rows = self.truth.take(items)
        features, layout = self.features[rows], truth.layout
        scores = Point(features @ self.weights + self.intercept, self.links[None])
        values, target = self.surrogate(scores, truth)
        rewards = values + truth.score(scores) - truth.score(scores, target) - self.rewards[items]
        table = target.table - self.beliefs.table[rows]
        pairs = target.pairs - self.beliefs.pairs[items]
        gaps = (rewards + truth.score(scores, Point(table, pairs))).clip(min=0)
        joint = 1.0
        if gaps.any():
            curvature = layout.dots(table * self.norms[rows], table) + self.mean_squared_norm * (
                pairs**2
            ).sum(1)
            steps = _best_step(gaps, truth.item_weights * curvature / self.alpha)
            table *= layout.spread(steps)
            pairs *= steps[:, None]
            weighted = table * truth.row_weights[:, None]
            moves = (
                features.T @ weighted,
                self.mean_squared_norm * weighted.sum(0),
                self.mean_squared_norm * truth.total(pairs),
            )
            joint = _best_step(truth.total(steps * gaps), self._squared(*moves) / self.alpha)
            for part, change in zip(self.parts, moves, strict=True):
                part -= joint / self.alpha * change
            self.beliefs.table[rows] += joint * table
            self.beliefs.pairs[items] += joint * pairs
            self.rewards[items] += joint * steps * rewards
        return float(joint)

    def _squared(self, weights: Floats, intercept: Floats, links: Floats) -> float:
        return float(
            np.vdot(weights, weights)
            + (intercept @ intercept + links @ links) / self.mean_squared_norm
        )


def _best_step(slope: Any, curvature: Any) -> Any:
    """The t in [0, 1] that maximises slope × t - curvature × t²/2, for a slope ≥ 0."""
    return slope / np.maximum(np.maximum(slope, curvature), np.finfo(float).tiny)

"""Levels: kernel ridge, blended with models in which one score moves all the thresholds.

Ridge learns the chance of exceeding each level apart from the others, and can fit anything.
Proportional odds (McCullagh, 1980) pools the levels, so it needs fewer rows where it is nearly
true. One such model is fitted to the features, and another to the level that the ridge predicts.
"""

import warnings
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from adjudge.learners.design import DesignMatrix
from adjudge.learners.lbfgs import Free, InverseHessian, minimize_lbfgs
from adjudge.learners.simplex import sigmoid
from adjudge.learners.surrogates import SurrogateValues, binary_entropy
from adjudge.losses.base import Floats, Ints
from adjudge.structured.layout import Point, Truth
from adjudge.structured.ridge import KernelBlend, RidgeFit, blend_weights

_FOLDS, _PRECONDITIONER_STEPS = 5, 5
_THRESHOLD_PENALTY = 0.01  # only so that a level never seen keeps a finite threshold


@dataclass(frozen=True)
class ProportionalOdds:
    coefficients: Floats
    thresholds: Floats

    def __call__(self, features: Any) -> Floats:
        """The chance of exceeding each level."""
        return sigmoid((features @ self.coefficients)[:, None] + self.thresholds)[1]


@dataclass(frozen=True)
class LevelBlend:
    ridge: KernelBlend
    of_features: ProportionalOdds
    of_ridge: ProportionalOdds
    weights: Floats

    def __call__(self, features: Any) -> Point:
        free = self.ridge(features).table
        beliefs = free, self.of_features(features), self.of_ridge(free.sum(axis=1, keepdims=True))
        return Point.of(np.tensordot(self.weights, beliefs, axes=1))


def blend_levels(features: Any, truth: Truth, ridge: RidgeFit, seed: int) -> LevelBlend:
    """Weigh the three by their squared error on rows that they were not fitted to."""
    rows, order = ridge.measured, np.random.default_rng(seed).permutation(len(ridge.measured))
    expected = ridge.left_out.sum(axis=1, keepdims=True)
    exceeds, weights = truth.table, truth.row_weights
    of_features, first = _cross_fit(features, exceeds, weights, rows, order)
    of_ridge, second = _cross_fit(
        expected, exceeds[rows], weights[rows], np.arange(len(rows)), order
    )
    shares = blend_weights([ridge.left_out, first, second], exceeds[rows], weights[rows])
    return LevelBlend(ridge.blend, of_features, of_ridge, shares)


def _cross_fit(
    features: Any, exceeds: Floats, weights: Floats, rows: Ints, order: Ints
) -> tuple[ProportionalOdds, Floats]:
    """The model fitted to all the rows, and its out-of-fold predictions for `rows`."""
    design, held_out = DesignMatrix.of(features, float, 0.0, weights), np.empty_like(exceeds[rows])
    for fold in np.array_split(order, _FOLDS):
        kept = np.delete(np.arange(len(exceeds)), rows[fold])
        held_out[fold] = _fit(design.take(kept), exceeds[kept], weights[kept])(features[rows[fold]])
    return _fit(design, exceeds, weights), held_out


def _fit(design: DesignMatrix, exceeds: Floats, weights: Floats) -> ProportionalOdds:
    """With a standard normal prior on each standardised feature's weight."""
    width, belief = design.matrix.shape[1], np.ascontiguousarray(exceeds.T * weights)
    penalty = np.repeat([1, _THRESHOLD_PENALTY], [width - 1, len(belief) + 1])
    budgets = count(_PRECONDITIONER_STEPS, _PRECONDITIONER_STEPS)
    last: SurrogateValues

    def objective(point: Floats) -> tuple[float, Floats]:
        nonlocal last
        last = binary_entropy(
            design.scores(point[None, :width]) + point[width:, None], belief, weights
        )
        gradient = np.append(design.gradient(last.slopes.sum(axis=0)), last.slopes.sum(axis=1))
        return last.values.sum() + penalty @ point**2 / 2, gradient + penalty * point

    def precondition(free: Free) -> InverseHessian:
        curvature = last.curvature()
        inverse = design.inverse(curvature.sum(axis=0)[None], penalty[:width], next(budgets))
        own = curvature.sum(axis=1) + _THRESHOLD_PENALTY
        return lambda slope: np.append(inverse(slope[None, :width]), slope[width:] / own)

    start = np.zeros(len(penalty))
    found = minimize_lbfgs(
        objective,
        start,
        precondition,
        preconditioner_steps=_PRECONDITIONER_STEPS,
        tolerance=1e-5,
        max_steps=200,
    )
    if not found.converged:
        warnings.warn("The fit of proportional odds ran out of steps.", ConvergenceWarning, 2)
    coefficients, intercept = design.raw(found.point[:width])
    return ProportionalOdds(coefficients, intercept + found.point[width:])

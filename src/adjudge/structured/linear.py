"""Scores that are linear in the features, fitted to a smooth surrogate by L-BFGS."""

import warnings
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from adjudge.learners.design import DesignMatrix
from adjudge.learners.lbfgs import InverseHessian, OptimizeResult, minimize_lbfgs
from adjudge.losses.base import Floats, Ints
from adjudge.structured.layout import Point, Truth
from adjudge.structured.smooth import Projected, Surrogate

_LINK_PENALTY = 1.0  # a standard normal prior on each transition's score
_INTERCEPT_PENALTY = 0.01  # only so that an output never seen keeps a finite score
_PATH_RATIO, _PATH_LENGTH = 4.0, 16
_ENOUGH_HELD_OUT = 2000  # rows
_PRECONDITIONER_STEPS = 5


@dataclass(frozen=True)
class LinearScores:
    weights: Floats
    intercept: Floats
    links: Floats
    alpha: float

    def __call__(self, features: Any) -> Point:
        return Point(features @ self.weights + self.intercept, self.links[None])


def fit_smooth(
    features: Any, truth: Truth, surrogate: Surrogate, alpha: float | None, seed: int
) -> LinearScores:
    """Minimise the summed surrogate plus `alpha`/2 times the squared weights.

    Without `alpha`, lower it step by step for as long as the surrogate of held-out items falls.
    """
    design = DesignMatrix.of(features, np.float32, alpha or 1.0, truth.row_weights)
    whole = _Problem(design, truth, surrogate)
    start = np.zeros(design.matrix.shape[1] * truth.table.shape[1] + surrogate.n_links, np.float32)
    if alpha is None:
        alpha, start = _tune(whole, start, _typical_eigenvalue(features), seed)
    found = whole.solve(start, alpha, tolerance=1e-4, max_steps=1000)
    if not found.converged:
        warnings.warn("The fit ran out of steps. Raise alpha.", ConvergenceWarning, 2)
    weights, links = whole.unpack(found.point)
    coefficients, intercept = design.raw(weights)
    return LinearScores(coefficients.T, intercept, links.astype(float), alpha)


class _Problem:
    """The objective, in single precision: far finer than the noise in any training set."""

    def __init__(self, design: DesignMatrix, truth: Truth, surrogate: Surrogate) -> None:
        self.design, self.surrogate = design, surrogate
        self.truth = replace(truth, table=truth.table.astype(np.float32))
        self._true_pairs = truth.total(truth.pairs)
        self._budgets = count(_PRECONDITIONER_STEPS, _PRECONDITIONER_STEPS)

    def take(self, items: Ints) -> "_Problem":
        truth, rows = self.truth.take(items)
        return _Problem(self.design.take(rows), truth, self.surrogate)

    def unpack(self, parameters: Floats) -> tuple[Floats, Floats]:
        weights, links = np.split(parameters, [len(parameters) - self.surrogate.n_links])
        return weights.reshape(self.truth.table.shape[1], self.design.matrix.shape[1]), links

    def evaluate(self, parameters: Floats) -> tuple[float, Point]:
        """The summed surrogate, and its gradient in the scores."""
        weights, links = self.unpack(parameters)
        scores = Point(self.design.matrix @ weights.T, links[None].astype(float))
        truth, is_weighted = self.truth, self.truth.weights is not None
        values, point = self.surrogate(scores, truth, by_item=is_weighted)
        residuals = np.subtract(point.table, truth.table, dtype=np.float32)
        if is_weighted:
            residuals *= truth.row_weights[:, None]
        return truth.total(values), Point(residuals, truth.total(point.pairs) - self._true_pairs)

    def solve(
        self, start: Floats, alpha: float, tolerance: float, max_steps: int
    ) -> OptimizeResult:
        if not len(start):
            return OptimizeResult(start, 0, converged=True)
        ridge = self.design.per_weight(alpha, 2)
        ridge[-1] = _INTERCEPT_PENALTY
        penalty = np.full_like(start, _LINK_PENALTY)
        self.unpack(penalty)[0][:] = ridge
        last: Point

        def objective(parameters: Floats) -> tuple[float, Floats]:
            nonlocal last
            (value, last), penalty_gradient = self.evaluate(parameters), penalty * parameters
            gradient = _packed(self.design.gradient(last.table.T), last.pairs) + penalty_gradient
            return value + float(penalty_gradient @ parameters) / 2, gradient

        return minimize_lbfgs(
            objective,
            start,
            lambda free: self._inverse(last, ridge),
            preconditioner_steps=_PRECONDITIONER_STEPS,
            tolerance=tolerance,
            max_steps=max_steps,
        )

    def _inverse(self, residuals: Point, ridge: Floats) -> InverseHessian:
        """The preconditioner. For calibrated p, the curvature p(1-p) is half of E|residual|."""
        curvature = np.abs(residuals.table.T) / 2
        curvature_per_row = min(curvature.sum() / max(curvature.shape[1], 1), 1)
        n_pairs = np.maximum(self._true_pairs, self._true_pairs + residuals.pairs)
        of_links = n_pairs * curvature_per_row + _LINK_PENALTY
        if isinstance(self.surrogate, Projected):
            curvature = self.truth.row_weights[None].astype(curvature.dtype)
        of_weights = self.design.inverse(curvature, ridge, next(self._budgets))

        def inverse(gradient: Floats) -> Floats:
            weights, links = self.unpack(gradient)
            return _packed(of_weights(weights), links / of_links)

        return inverse


def _packed(weights: Floats, links: Floats) -> Floats:
    return np.concatenate([weights, links], axis=None, dtype=np.float32)


def _typical_eigenvalue(features: Any) -> float:
    """The mean eigenvalue of the features' scatter matrix, weighted by the eigenvalues."""
    if sparse.issparse(features):
        energies = np.asarray(features.power(2).sum(axis=0)).ravel()
        squares = energies @ energies
    else:
        sample = features[:: -(-len(features) // 500)].astype(float)
        sample -= sample.mean(axis=0)
        gram, each = sample @ sample.T, len(features) / len(sample)
        energies, own = each * (sample**2).sum(axis=0), gram.diagonal() @ gram.diagonal()
        # A sampled row stands for many rows, but a sampled pair for the square of that many pairs.
        squares = each * own + each**2 * (np.vdot(gram, gram) - own)
    if not len(energies := energies[energies > 0]):
        return 0.0
    # A feature in large units must not set the scale for all.
    return float(min(squares / energies.sum(), len(energies) * np.median(energies)))


def _tune(whole: _Problem, start: Floats, eigenvalue: float, seed: int) -> tuple[float, Floats]:
    """The best penalty on held-out fifths of the items, and a solution to start from."""
    n_items, n_rows = len(whole.truth.layout), len(whole.truth.table)
    if n_items < 2 or not eigenvalue:
        return 1.0, start
    fold_of = np.random.default_rng(seed).permutation(n_items) % 5
    n_folds = min(5, n_items, -(-5 * _ENOUGH_HELD_OUT // n_rows))
    folds = [
        (whole.take(np.flatnonzero(fold_of != fold)), whole.take(np.flatnonzero(fold_of == fold)))
        for fold in range(n_folds)
    ]
    # Start with a penalty as large as the curvature along the leading principal axes.
    alpha = eigenvalue / max(whole.truth.table.shape[1], 1)
    solutions, best = [start] * n_folds, (np.inf, alpha, start)
    for _ in range(_PATH_LENGTH):
        solutions = [
            fitting.solve(solution, alpha, tolerance=3e-3, max_steps=100).point
            for (fitting, _), solution in zip(folds, solutions, strict=True)
        ]
        held_out = sum(
            held.evaluate(solution)[0] for (_, held), solution in zip(folds, solutions, strict=True)
        )
        if held_out >= best[0] * (1 - 1e-3):
            break
        best = held_out, alpha, solutions[0]
        alpha /= _PATH_RATIO
    return float(best[1]), best[2]

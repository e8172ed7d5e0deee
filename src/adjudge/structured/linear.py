"""Scores that are linear in the features, fitted to a smooth surrogate by L-BFGS."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from adjudge.losses.base import Floats, Ints
from adjudge.structured.layout import Point, Truth
from adjudge.structured.smooth import Surrogate

_LINK_PENALTY = 1.0  # a standard normal prior on each transition's score
_INTERCEPT_PENALTY = 0.01  # only so that an output never seen keeps a finite score
_MOST_ROTATED = 2500  # features; beyond, finding their principal axes costs more than it saves
_PATH_RATIO, _PATH_LENGTH = 4.0, 16
_ENOUGH_HELD_OUT = 2000  # rows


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
    design, centre, axes = _decorrelate(features)
    whole = _Problem(design, truth, surrogate)
    start = np.zeros(design.shape[1] * truth.table.shape[1] + surrogate.n_links)
    if alpha is None:
        alpha, start = _tune(whole, start, seed)
    solution, converged = whole.solve(start, alpha, tolerance=1e-5, max_steps=1000)
    if not converged:
        warnings.warn(
            "L-BFGS stopped early. Scale the features or raise alpha.", ConvergenceWarning, 2
        )
    coefficients, links = whole.unpack(solution)
    weights = coefficients[:-1] if axes is None else axes @ coefficients[:-1]
    return LinearScores(weights, coefficients[-1] - centre @ weights, links, alpha)


def _decorrelate(features: Any) -> tuple[Any, Floats, Floats | None]:
    """Features on their principal axes, then a column of ones. The penalty is not affected."""
    n_rows, n_features = features.shape
    ones = np.ones((n_rows, 1), dtype=np.float32)
    if sparse.issparse(features):
        design = sparse.hstack([features, ones], format="csr", dtype=np.float32)
        return sparse.csr_array(design), np.zeros(n_features), None
    centre = features.mean(axis=0, dtype=float)
    centred = (features - centre).astype(np.float32)
    if n_features > _MOST_ROTATED:
        return np.hstack([centred, ones]), centre, None
    axes = np.linalg.eigh((centred.T @ centred).astype(float))[1]
    return np.hstack([centred @ axes.astype(np.float32), ones]), centre, axes


class _Problem:
    """The objective, in single precision: far finer than the noise in any training set."""

    def __init__(self, design: Any, truth: Truth, surrogate: Surrogate) -> None:
        self.design, self.surrogate = design, surrogate
        self.truth = Truth(truth.table.astype(np.float32), truth.pairs, truth.layout)
        self._true_pairs = truth.pairs.sum(axis=0)

    def take(self, items: Ints) -> "_Problem":
        truth, rows = self.truth.take(items)
        return _Problem(self.design[rows], truth, self.surrogate)

    def unpack(self, parameters: Floats) -> tuple[Floats, Floats]:
        coefficients, links = np.split(parameters, [len(parameters) - self.surrogate.n_links])
        return coefficients.reshape(self.design.shape[1], self.truth.table.shape[1]), links

    def evaluate(self, parameters: Floats) -> tuple[float, Point]:
        """The summed surrogate, and its gradient in the scores."""
        coefficients, links = self.unpack(parameters)
        scores = Point(self.design @ coefficients.astype(np.float32), links[None])
        values, point = self.surrogate(scores, self.truth, by_item=False)
        residuals = np.subtract(point.table, self.truth.table, dtype=np.float32)
        return float(values.sum()), Point(residuals, point.pairs.sum(axis=0) - self._true_pairs)

    def curvature(self, parameters: Floats) -> Floats:
        """A guess at the Hessian's diagonal: a calibrated p(1-p) is half the mean |residual|."""
        residuals = self.evaluate(parameters)[1]
        doubt = np.abs(residuals.table) / 2
        n_pairs = np.maximum(self._true_pairs, self._true_pairs + residuals.pairs)
        doubt_per_row = min(doubt.sum() / max(len(doubt), 1), 1)
        return np.append((self.design**2).T @ doubt, n_pairs * doubt_per_row)

    def solve(
        self, start: Floats, alpha: float, tolerance: float, max_steps: int
    ) -> tuple[Floats, bool]:
        if not len(start):
            return start, True
        penalty = np.full(len(start), float(alpha))
        coefficient_penalty, link_penalty = self.unpack(penalty)
        coefficient_penalty[-1], link_penalty[:] = _INTERCEPT_PENALTY, _LINK_PENALTY
        scale = (self.curvature(start) + penalty) ** -0.5

        def objective(scaled: Floats) -> tuple[float, Floats]:
            parameters = scaled * scale
            value, residuals = self.evaluate(parameters)
            pull = penalty * parameters
            gradient = np.append(self.design.T @ residuals.table, residuals.pairs) + pull
            return value + pull @ parameters / 2, gradient * scale

        options = {"ftol": tolerance, "maxiter": max_steps}
        found = minimize(objective, start / scale, jac=True, method="L-BFGS-B", options=options)
        return found.x * scale, found.nit < max_steps


def _tune(whole: _Problem, start: Floats, seed: int) -> tuple[float, Floats]:
    """The best penalty on held-out fifths of the items, and a solution to start from."""
    n_items, n_rows = len(whole.truth.layout), whole.design.shape[0]
    energy = np.asarray((whole.design**2).sum(axis=0), dtype=float)[:-1]
    if n_items < 2 or not energy.any():
        return 1.0, start
    fold_of = np.random.default_rng(seed).permutation(n_items) % 5
    n_folds = min(5, n_items, -(-5 * _ENOUGH_HELD_OUT // n_rows))
    folds = [
        (whole.take(np.flatnonzero(fold_of != fold)), whole.take(np.flatnonzero(fold_of == fold)))
        for fold in range(n_folds)
    ]
    # Begin where the penalty rivals the curvature along the features' main directions.
    alpha = (energy @ energy) / energy.sum() / max(whole.truth.table.shape[1], 1)
    solutions, best = [start] * n_folds, (np.inf, alpha, start)
    for _ in range(_PATH_LENGTH):
        solutions = [
            fitting.solve(solution, alpha, tolerance=1e-3, max_steps=100)[0]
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

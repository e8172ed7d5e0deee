"""Decoders that learn how far to trust each classifier, by penalised likelihood.

Fit them on outputs for rows that the classifiers were not trained on. On their own training rows,
the classifiers that overfit most look best.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, minimize
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from adjudge.errors import InputError
from adjudge.losses.base import Floats, Ints
from adjudge.multiclass.codes import check_code
from adjudge.multiclass.discrepancy import log_sides, memberships, zero_scores
from adjudge.multiclass.inputs import check_outputs, check_truth


@dataclass(frozen=True)
class LearnedDecoder:
    """A softmax over the log-outputs. Classifiers whose weight is zero have no say in it."""

    weights: Floats
    coef: Floats
    intercept: Floats
    floor: float

    def predict_proba(self, outputs: ArrayLike) -> Floats:
        logs = log_sides(check_outputs(outputs, len(self.weights)), self.floor)
        return softmax(logs @ self.coef + self.intercept, axis=1)


def park_choi_weights(
    outputs: ArrayLike, y: ArrayLike, code: ArrayLike, *, penalty: float = 1e-3
) -> Floats:
    """The weights w ≥ 0 for `loss_based` that minimise mean log loss + penalty · Σw.

    This is the logarithm of Park and Choi's geometric programme, and is convex.
    """
    outputs, y, code = _checked(outputs, y, code, penalty)
    return _weigh(log_sides(outputs), y, code, penalty, pull=0.0)


def learn_decoder(
    outputs: ArrayLike,
    y: ArrayLike,
    code: ArrayLike,
    *,
    penalty: float = 1e-3,
    shrinkage: float = 30.0,
) -> LearnedDecoder:
    """Park and Choi's weights, drawn toward their mean, then corrected class by class.

    The corrections let a classifier speak about classes that it never saw: a 3-or-5 classifier
    that is sure of 3 says something about 8. `shrinkage` is the precision of a Gaussian prior
    on the corrections, the class biases and each weight's distance from the mean, so that a
    small sample keeps close to the code and a large one may leave it.
    """
    outputs, y, code = _checked(outputs, y, code, penalty)
    if not 0 < shrinkage < np.inf:
        raise InputError(f"shrinkage is {shrinkage}. Give a positive number, such as 30.")
    # No sample can vouch for odds longer than its size (Laplace's rule of succession). This also
    # tames the exact zeros of trees, and linear models that extrapolate to foreign classes.
    floor = 1 / (len(y) + 2)
    logs, pull = log_sides(outputs, floor), shrinkage / len(y)
    weights = _weigh(logs, y, code, penalty, pull)
    coef = memberships(code) * np.tile(weights, 2)[:, None]
    intercept = weights @ zero_scores(code)
    used = np.tile(weights > 0, 2)
    if used.any():
        corrections, biases = _correct(logs[:, used], y, logs @ coef + intercept, pull)
        coef[used] += corrections
        intercept += biases
    return LearnedDecoder(weights, coef, intercept, floor)


def _checked(
    outputs: ArrayLike, y: ArrayLike, code: ArrayLike, penalty: float
) -> tuple[Floats, Ints, Floats]:
    if not 0 < penalty < np.inf:
        raise InputError(f"penalty is {penalty}. Give a positive number, such as 0.001.")
    code = check_code(code)
    outputs = check_outputs(outputs, code.shape[1])
    return outputs, check_truth(y, len(outputs), len(code)), code


def _log_loss(scores: Floats, y: Ints) -> tuple[float, Floats]:
    """Mean log loss and its gradient, for classes × rows scores, which are overwritten."""
    rows = np.arange(len(y))
    scores -= scores.max(axis=0)
    fitted = scores[y, rows].mean()
    proba = np.exp(scores, out=scores)
    totals = proba.sum(axis=0)
    proba /= totals * len(y)
    proba[y, rows] -= 1 / len(y)
    return np.log(totals).mean() - fitted, proba


def _weigh(logs: Floats, y: Ints, code: Floats, penalty: float, pull: float) -> Floats:
    members, zeros = memberships(code).T, zero_scores(code).T

    def objective(weights: Floats) -> tuple[float, Floats]:
        scores = (members * np.tile(weights, 2)) @ logs.T + (zeros @ weights)[:, None]
        value, slope = _log_loss(scores, y)
        by_side = (slope @ logs * members).sum(axis=0)
        gradient = by_side.reshape(2, -1).sum(axis=0) + slope.sum(axis=1) @ zeros
        spread = weights - weights.mean()
        value += penalty * weights.sum() + pull * spread @ spread / 2
        return value, gradient + penalty + pull * spread

    start = np.ones(code.shape[1])
    weights = _minimise(objective, start, Bounds(0, np.inf))
    if not weights.any():
        warnings.warn(
            "Every classifier got weight zero, so all classes are equally likely. "
            "Lower `penalty`, or use classifiers that do better than chance.",
            stacklevel=3,
        )
    return weights


def _correct(logs: Floats, y: Ints, offsets: Floats, pull: float) -> tuple[Floats, Floats]:
    """Ridge multinomial regression on top of fixed scores."""
    centre = logs.mean(axis=0)
    design = np.column_stack([logs - centre, np.ones(len(y))])
    # The logs are nearly collinear. Whitening them under the loss's curvature saves most steps.
    proba = softmax(offsets, axis=1)
    curvature = (proba * (1 - proba)).mean(axis=1)
    variances, axes = np.linalg.eigh(design.T * curvature @ design / len(y))
    scales = 1 / np.sqrt(np.maximum(variances, 0) + pull)
    basis = axes * scales
    design, offsets = design @ basis, np.ascontiguousarray(offsets.T)

    def objective(flat: Floats) -> tuple[float, Floats]:
        coef = flat.reshape(len(offsets), -1)
        value, slope = _log_loss(coef @ design.T + offsets, y)
        ridge = pull * coef * scales**2
        return value + (ridge * coef).sum() / 2, (slope @ design + ridge).ravel()

    flat = _minimise(objective, np.zeros(len(offsets) * len(basis)), None)
    coef = basis @ flat.reshape(len(offsets), -1).T
    return coef[:-1], coef[-1] - centre @ coef[:-1]


def _minimise(objective: object, start: Floats, bounds: Bounds | None) -> Floats:
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds)
    if found.status == 1:
        warnings.warn("The decoder's fit ran out of steps.", ConvergenceWarning, stacklevel=4)
    return found.x

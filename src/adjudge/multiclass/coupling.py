"""Bradley–Terry decoding: the class probabilities that best explain every classifier's output.

This is pairwise coupling (Hastie and Tibshirani, 1998), extended to any code by Huang, Weng and Lin
(2006).
"""

import warnings
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, minimize
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from adjudge.errors import InputError
from adjudge.learners.targets import sample_weights
from adjudge.losses.base import Floats, Ints
from adjudge.multiclass.codes import FLOOR, check_code, check_outputs, check_truth, check_weights
from adjudge.multiclass.discrepancy import memberships
from adjudge.threads import one_thread

_MOST_SWEEPS = 20_000
_SHARPNESS = 20.0  # of the softmax that stands in for accuracy


def bradley_terry(
    outputs: ArrayLike,
    code: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    smoothing: float = 0.01,
) -> Floats:
    """The p whose ratios P(+1 side) / P(either side) diverge least from the outputs.

    Args:
        outputs: Items × classifiers, each entry the probability of that classifier's +1 side.
        code: The classes × classifiers matrix.
        weights: How much each classifier counts; by default, all the same.
        smoothing: The weight of a Dirichlet prior that keeps every class possible.

    Returns:
        Items × classes probabilities.

    Examples:
        >>> pairs = [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
        >>> bradley_terry([[5 / 8, 5 / 7, 3 / 5]], pairs, smoothing=0).round(4)
        array([[0.5, 0.3, 0.2]])
    """
    if not 0 <= smoothing < np.inf:
        raise InputError(f"smoothing is {smoothing}. Give a small number, such as 0.01.")
    code = check_code(code)
    sides = _sides(check_outputs(outputs, code.shape[1]))
    start = np.full((len(sides), len(code)), 1 / len(code))
    return _couple(sides, code, check_weights(weights, code.shape[1]), smoothing, start, 1e-9)


@one_thread()
def wmap_weights(
    outputs: ArrayLike,
    y: ArrayLike,
    code: ArrayLike,
    *,
    max_iter: int = 15,
    sample_weight: ArrayLike | None = None,
) -> Floats:
    """Weights in [0, 1] for `bradley_terry` that raise a smoothed accuracy (Yukinawa's WMAP).

    The problem is not convex and overfits readily; `learn_decoder` is faster and usually better.

    Args:
        outputs: Items × classifiers probabilities of the +1 sides, on held-out items.
        y: Each item's class, as a row number of the code.
        code: The classes × classifiers matrix.
        max_iter: The most L-BFGS steps.
        sample_weight: How much each item counts; by default 1.
    """
    code = check_code(code)
    sides = _sides(check_outputs(outputs, code.shape[1]))
    y = check_truth(y, len(sides), len(code))
    proba = np.full((len(y), len(code)), 1 / len(code))
    found = minimize(
        partial(_smooth_error, counts=sample_weights(sample_weight, len(y))),
        np.full(code.shape[1], 0.5),
        args=(sides, y, code, proba),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, 1),
        options={"maxiter": max_iter, "maxfun": 2 * max_iter},
    )
    # The limit on steps is meant to stop it early; any other failure is reported.
    if found.status not in (0, 1):
        warnings.warn(f"Tuning stopped early: {found.message}", ConvergenceWarning, stacklevel=2)
    return found.x


def _sides(outputs: Floats) -> Floats:
    return np.maximum(np.hstack([outputs, 1 - outputs]), FLOOR)


def _couple(
    sides: Floats, code: Floats, weights: Floats, smoothing: float, proba: Floats, tolerance: float
) -> Floats:
    """The MM algorithm, which updates `proba` in place until each row has converged."""
    members, involved = memberships(code), np.abs(code)
    smoothing = max(smoothing, 1e-100)  # a class with no evidence must not divide by zero
    wins, comparisons = sides * np.tile(weights, 2), (involved * weights).T
    rows, old = np.arange(len(proba)), proba.copy()
    for _ in range(_MOST_SWEEPS):
        new = smoothing + old * (wins / (old @ members.T) @ members)
        new /= smoothing * len(code) + 1 / (old @ involved) @ comparisons
        new /= new.sum(axis=1, keepdims=True)
        moving = np.abs(new - old).max(axis=1) > tolerance
        proba[rows] = old = new
        if not moving.any():
            return proba
        if moving.mean() < 0.8:
            rows, old, wins = rows[moving], old[moving], wins[moving]
    warnings.warn(
        "Bradley–Terry decoding has not settled. Raise `smoothing`.",
        ConvergenceWarning,
        stacklevel=3,
    )
    return proba


def _smooth_error(
    weights: Floats,
    sides: Floats,
    y: Ints,
    code: Floats,
    proba: Floats,
    smoothing: float = 0.01,
    counts: Floats | None = None,
) -> tuple[float, Floats]:
    """Minus the smoothed accuracy, and its gradient through the coupling's optimality condition."""
    proba = _couple(sides, code, weights, smoothing, proba, 1e-7)
    members, involved, rows = memberships(code), np.abs(code).T, np.arange(len(y))
    soft = softmax(_SHARPNESS * proba, axis=1)
    right = soft[rows, y]
    slope = _SHARPNESS * right[:, None] * (np.eye(len(code))[y] - soft)

    # The coupling maximises Σ shares · weights · log(mass), over each side and each column.
    groups = np.vstack([members, involved])
    shares = np.hstack([sides, -np.ones((len(y), len(weights)))])
    mass = proba @ groups.T
    outer = groups[:, :, None] * groups[:, None, :]
    curvature = np.tensordot(shares * np.tile(weights, 3) / mass**2, outer, 1)
    curvature += smoothing * np.eye(len(code)) / proba[:, None] ** 2
    adjoint = np.linalg.solve(curvature, slope[..., None])[..., 0]
    gradient = np.average(adjoint @ groups.T * shares / mass, axis=0, weights=counts)
    return -float(np.average(right, weights=counts)), -gradient.reshape(3, -1).sum(axis=0)

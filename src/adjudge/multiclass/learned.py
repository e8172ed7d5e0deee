"""Decoders that learn how far to trust each classifier, by penalised likelihood.

Fit them on outputs for rows that the classifiers were not trained on. On their own training rows,
the classifiers that overfit most look best.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from adjudge.errors import InputError
from adjudge.learners.design import DesignMatrix, precision
from adjudge.learners.fitting import fit_weights
from adjudge.learners.lbfgs import Free, InverseHessian, OptimizeResult, minimize_lbfgs
from adjudge.learners.simplex import softmax
from adjudge.learners.surrogates import SurrogateValues, cross_entropy
from adjudge.learners.targets import sample_weights
from adjudge.losses.base import Floats, Ints
from adjudge.multiclass.codes import check_code, check_outputs, check_truth
from adjudge.multiclass.discrepancy import log_sides, memberships, zero_scores

_TOLERANCE, _MOST_STEPS = 1e-4, 2000
_MOST_COUPLED = 200  # classifiers; with more, the Hessian of their weights is too costly
_HESSIAN_VALUES = 1 << 16  # rows × classes × classifiers in the sample behind it


@dataclass(frozen=True)
class LearnedDecoder:
    """A softmax over the log-outputs, as `learn_decoder` fits it.

    Attributes:
        weights: One for each classifier. Those with weight zero are not used.
        coef: Sides × classes, for the log-probability of every +1 side, then of every -1 side.
        intercept: One for each class.
        floor: The least probability that an output is taken to give either side.
    """

    weights: Floats
    coef: Floats
    intercept: Floats
    floor: float

    def predict_proba(self, outputs: ArrayLike) -> Floats:
        """Items × classes probabilities, from items × classifiers outputs."""
        logs = log_sides(check_outputs(outputs, len(self.weights)), self.floor)
        return softmax(logs @ self.coef + self.intercept)[1]


def park_choi_weights(
    outputs: ArrayLike,
    y: ArrayLike,
    code: ArrayLike,
    *,
    penalty: float = 1e-3,
    sample_weight: ArrayLike | None = None,
) -> Floats:
    """The weights w ≥ 0 for `loss_based` that minimise mean log loss + penalty · Σw.

    This is the logarithm of Park and Choi's geometric programme, and is convex.

    Args:
        outputs: Items × classifiers probabilities of the +1 sides, on held-out items.
        y: Each item's class, as a row number of the code.
        code: The classes × classifiers matrix.
        penalty: More of it sets more weights to zero.
        sample_weight: How much each item counts; by default 1.
    """
    outputs, y, counts, code = _checked(outputs, y, sample_weight, code, penalty)
    return _fit_column_weights(log_sides(outputs), y, counts, code, penalty, shrinkage=0.0)


def learn_decoder(
    outputs: ArrayLike,
    y: ArrayLike,
    code: ArrayLike,
    *,
    penalty: float = 1e-3,
    shrinkage: float = 30.0,
    sample_weight: ArrayLike | None = None,
) -> LearnedDecoder:
    """Park and Choi's weights, drawn toward their mean, then corrected class by class.

    The corrections let a classifier's output count as evidence about classes that it was not
    trained on. For example, a classifier of 3 against 5 may respond consistently to an 8.

    Args:
        outputs: Items × classifiers probabilities of the +1 sides, on held-out items.
        y: Each item's class, as a row number of the code.
        code: The classes × classifiers matrix.
        penalty: The L1 penalty on the weights. More of it sets more of them to zero.
        shrinkage: The precision of a Gaussian prior on the corrections, the class biases and each
            weight's distance from the mean. A small sample keeps close to the code, and a large
            one may leave it.
        sample_weight: How much each item counts; by default 1.
    """
    outputs, y, counts, code = _checked(outputs, y, sample_weight, code, penalty)
    if not 0 < shrinkage < np.inf:
        raise InputError(f"shrinkage is {shrinkage}. Give a positive number, such as 30.")
    # Probabilities are floored at about one over the sample size (Laplace's rule). This also
    # bounds the exact zeros of trees, and linear models that extrapolate to foreign classes.
    floor = 1 / (float(counts.sum()) + 2)
    logs = log_sides(outputs, floor, precision(outputs.size))
    weights = _fit_column_weights(logs, y, counts, code, penalty, shrinkage)
    coef = memberships(code) * np.tile(weights, 2)[:, None]
    intercept = weights @ zero_scores(code)
    used = np.tile(weights > 0, 2)
    if used.any():
        offsets = coef.T.astype(logs.dtype) @ logs.T + intercept[:, None].astype(logs.dtype)
        corrections, biases = _fit_corrections(
            logs if used.all() else logs[:, used], y, counts, offsets, shrinkage
        )
        coef[used] += corrections
        intercept += biases
    return LearnedDecoder(weights, coef, intercept, floor)


def _checked(
    outputs: ArrayLike, y: ArrayLike, weights: ArrayLike | None, code: ArrayLike, penalty: float
) -> tuple[Floats, Ints, Floats, Floats]:
    if not 0 < penalty < np.inf:
        raise InputError(f"penalty is {penalty}. Give a positive number, such as 0.001.")
    code = check_code(code)
    outputs = check_outputs(outputs, code.shape[1])
    y, counts = check_truth(y, len(outputs), len(code)), sample_weights(weights, len(outputs))
    kept = slice(None) if counts.all() else counts > 0
    return outputs[kept], y[kept], counts[kept], code


def _fit_column_weights(
    logs: Floats, y: Ints, counts: Floats, code: Floats, penalty: float, shrinkage: float
) -> Floats:
    (n_classes, n_columns), dtype = code.shape, logs.dtype
    members, zeros = memberships(code).T.astype(dtype), zero_scores(code).T.astype(dtype)
    total, counts = float(counts.sum()), counts.astype(dtype)
    truth = np.eye(n_classes, dtype=dtype).take(y, axis=1) * counts
    some = slice(None, None, max(1, len(y) // max(_HESSIAN_VALUES // code.size, 300)))
    last_scores: Floats

    def objective(weights: Floats) -> tuple[float, Floats]:
        nonlocal last_scores
        coef = members * np.concatenate([weights, weights])
        last_scores = coef @ logs.T + (zeros @ weights)[:, None]
        values, slopes, _ = cross_entropy(last_scores, truth, counts)
        by_side = np.einsum("ks,ks->s", slopes @ logs, members)
        gradient = by_side[:n_columns] + by_side[n_columns:] + slopes.sum(axis=1) @ zeros
        spread = weights - weights.mean()
        penalty_gradient = float(shrinkage) * spread
        return values.sum(dtype=float) + penalty_gradient @ spread / 2, gradient + penalty_gradient

    def precondition(free: Free) -> InverseHessian:
        if free is None or n_columns > _MOST_COUPLED:
            return lambda gradient: gradient / total
        proba = softmax(last_scores[:, some].T)[1]
        plus, minus = logs[some, None, :n_columns], logs[some, None, n_columns:]
        terms = plus * members[:, :n_columns] + minus * members[:, n_columns:] + zeros
        terms -= proba[:, None] @ terms
        terms *= np.sqrt(proba * (counts[some, None] * (total / counts[some].sum())))[..., None]
        terms = terms.reshape(-1, n_columns)
        # The penalty damps the steps where the likelihood is flat.
        hessian = terms.T @ terms + (shrinkage + penalty * total) * np.eye(n_columns)
        hessian -= shrinkage / n_columns
        hessian *= np.outer(free, free) | np.eye(n_columns, dtype=bool)
        return np.linalg.inv(hessian).astype(dtype).dot

    found = minimize_lbfgs(
        objective,
        np.full(n_columns, 0.5, dtype),
        precondition,
        preconditioner_steps=4,
        tolerance=_TOLERANCE / 100,
        max_steps=_MOST_STEPS,
        l1=float(penalty * total),
        signed=False,
    )
    if not found.point.any():
        warnings.warn(
            "Every classifier got weight zero, so all classes are equally likely. "
            "Lower `penalty`, or use classifiers that do better than chance.",
            stacklevel=3,
        )
    return np.abs(_checked_point(found))


def _fit_corrections(
    logs: Floats, y: Ints, counts: Floats, offsets: Floats, shrinkage: float
) -> tuple[Floats, Floats]:
    """Ridge multinomial regression on top of fixed classes × rows scores."""
    design, counts = DesignMatrix.of(logs, logs.dtype, shrinkage, counts), counts.astype(logs.dtype)
    truth = np.eye(len(offsets), dtype=logs.dtype).take(y, axis=1) * counts
    ridge = design.per_weight(shrinkage, 2)
    ridge[-1] = shrinkage

    def surrogate(scores: Floats) -> SurrogateValues:
        values, slopes, curvature = cross_entropy(scores + offsets, truth, counts)
        return SurrogateValues(values, slopes, lambda: _pooled(curvature(), len(ridge)))

    found = fit_weights(
        design,
        surrogate,
        len(offsets),
        ridge,
        tolerance=_TOLERANCE,
        max_steps=_MOST_STEPS,
    )
    corrections, biases = design.raw(_checked_point(found))
    return corrections.T, biases


def _pooled(curvature: Floats, n_features: int) -> Floats:
    """Shrink the curvature of a class with few uncertain rows toward the mean of all classes."""
    total_curvature = curvature.sum(axis=1, keepdims=True)
    return (total_curvature * curvature + n_features * curvature.mean(axis=0)) / (
        total_curvature + n_features
    )


def _checked_point(found: OptimizeResult) -> Floats:
    if not found.converged:
        warnings.warn("The decoder's fit ran out of steps.", ConvergenceWarning, stacklevel=4)
    return found.point.astype(float)

"""`LogisticRegression`, `LinearSVC` or sigmoids, fitted to all the columns and folds at once.

The fits are small and alike, so one batched descent costs far less than a call for each.
"""

import warnings
from collections.abc import Iterator
from copy import copy
from functools import partial
from itertools import count
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from adjudge.learners.design import DesignMatrix
from adjudge.learners.lbfgs import Free, InverseHessian, minimize_lbfgs
from adjudge.learners.surrogates import SurrogateValues, binary_entropy
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import chunks
from adjudge.multiclass.binary import Splits

_BATCH = 1 << 19  # values of X that are fitted together, so that they stay in the cache
_MOST_ROTATED = 1000  # features
_PRECONDITIONER_STEPS, _TOLERANCE, _MOST_STEPS = 3, 1e-4, 1000


def can_batch(estimator: Any) -> bool:
    """Whether this is one of the two, with only its penalty and `max_iter` changed."""
    if type(estimator) not in (LogisticRegression, LinearSVC):
        return False
    usual, given = type(estimator)().get_params(), estimator.get_params()
    changed = {name for name in usual if repr(given[name]) != repr(usual[name])}
    return changed <= {"C", "alpha", "max_iter", "random_state"} and 0 < _alpha(estimator) < np.inf


def _alpha(estimator: Any) -> float:
    """The penalty, which is 1 / C before scikit-learn 1.10."""
    if isinstance(estimator.C, Real):
        return 1 / float(estimator.C) if estimator.C else np.inf
    return getattr(estimator, "alpha", np.nan)


def fit_batched(
    estimator: Any, X: Any, y: Ints, weights: Floats, code: Floats, splits: Splits
) -> tuple[list[Any], Floats]:
    """A model of all rows for each column, and its responses to each split's test rows."""
    trained = [np.bincount(train, minlength=len(y)) for train, _ in splits]
    # Only the ratio of the weights to alpha matters, and values near 1 suit single precision.
    folds = (np.array([*trained, np.ones(len(y))]) * (weights / weights.mean())).astype(np.float32)
    alpha = _alpha(estimator) / float(weights.mean())
    is_svm = isinstance(estimator, LinearSVC)
    tests = [X[test] for _, test in splits]
    outputs = np.empty((code.shape[1], sum(len(test) for _, test in splits)))
    models, template = [estimator] * code.shape[1], clone(estimator)
    template.classes_, template.n_features_in_ = np.arange(2), X.shape[1]
    for columns, rows, signs, design, basis in _batches(X, y, code, alpha):
        weight = np.ascontiguousarray(folds[:, rows].swapaxes(0, 1)) * (signs != 0)[:, None]
        coef, intercept = _solve(design, signs > 0, weight, alpha, is_svm)
        if basis is not None:
            coef = (coef.reshape(intercept.size, -1) @ basis.T).reshape(*intercept.shape, -1)
        margins = [(test @ coef[:, k].T + intercept[:, k]).T for k, test in enumerate(tests)]
        if margins:
            outputs[columns] = np.hstack(margins) if is_svm else expit(np.hstack(margins))
        for at, column in enumerate(columns):
            models[column] = model = copy(template)
            model.coef_, model.intercept_ = coef[at, -1:].copy(), intercept[at, -1:]
    return models, outputs.T


def fit_sigmoids(margins: Floats, signs: Floats, weights: Floats) -> Floats:
    """2 × columns slopes and intercepts (Platt, 1999), from the rows that have a side in each."""
    sigmoids = np.tile([[1.0], [0.0]], signs.shape[1])
    for columns in chunks(signs.shape[1], 16 * len(signs)):
        rows, sides = _own_rows(signs[:, columns].T.astype(np.int8))
        margin = np.take_along_axis(margins[:, columns].T, rows, axis=1)
        weight, plus = weights[rows] * (sides != 0), sides > 0
        varies = (weight * (margin != margin[:, :1])).any(axis=1)
        if (known := varies & plus.any(axis=1) & (sides < 0).any(axis=1)).any():
            sigmoids[:, columns][:, known] = _platt(margin[known], plus[known], weight[known])
    return sigmoids


def _platt(margin: Floats, plus: Any, weight: Floats) -> Floats:
    """The slope and the intercept for each row of columns × rows margins."""
    n_plus, n_minus = (np.vecdot(weight, side)[:, None] for side in (plus, ~plus))
    # Softened targets keep the slope finite when the margins separate the sides.
    target = np.where(plus, 1 - 1 / (n_plus + 2), 1 / (n_minus + 2))
    centre = np.average(margin, axis=1, weights=weight, keepdims=True)
    scale = np.sqrt(np.average((margin - centre) ** 2, axis=1, weights=weight, keepdims=True))
    matrix = np.stack([(margin - centre) / scale, np.ones_like(margin)], axis=-1)
    design = DesignMatrix(matrix, centre=np.zeros(1), scale=np.ones(1))
    coef, intercept = _solve(design, target, weight[:, None], alpha=1e-4, is_svm=False)
    slope = coef[:, 0] / scale
    return np.hstack([slope, intercept - slope * centre]).T


def _own_rows(signs: Any) -> tuple[Ints, Any]:
    """Each column's rows that have a side, and their signs, padded with rows of sign 0."""
    longest = max(np.count_nonzero(signs, axis=1).max(), 1)
    rows = np.argsort(signs == 0, axis=1, kind="stable")[:, :longest]
    return rows, np.take_along_axis(signs, rows, axis=1)


def _batches(
    X: Any, y: Ints, code: Floats, alpha: float
) -> Iterator[tuple[Ints, Ints, Any, DesignMatrix, Any]]:
    """Some columns, each one's rows and their signs, their features, and those features' basis."""
    if sparse.issparse(X):
        for column, sides in enumerate(code.T):
            rows = np.flatnonzero(sides[y])
            seen = np.flatnonzero(np.bincount((part := X[rows]).indices, minlength=1))
            basis = sparse.eye_array(X.shape[1], format="csc")[:, seen]
            design = DesignMatrix.of(part[:, seen], np.float32, alpha)
            yield np.array([column]), rows[None], sides[y[rows]][None], design, basis
        return
    axes = None
    if X.shape[1] <= min(_MOST_ROTATED, len(X)):  # the penalty is the same along any axes
        axes = np.linalg.eigh(np.atleast_2d(np.cov(X[:: -(-len(X) // 10_000)].T)))[1]
    whole = DesignMatrix.of(X if axes is None else X @ axes, np.float32, alpha)
    sizes = (np.bincount(y) @ np.abs(code)).astype(int)
    waiting = np.argsort(-sizes, kind="stable")
    while len(waiting):
        longest = sizes[waiting[0]]
        columns, waiting = np.split(waiting, [max(1, _BATCH // (longest * (X.shape[1] + 20)))])
        rows, signs = _own_rows(code.T[columns].astype(np.int8)[:, y])
        yield columns, rows, signs, whole.take(rows), axes


def _solve(
    design: DesignMatrix, plus: Any, weight: Floats, alpha: float, is_svm: bool
) -> tuple[Floats, Floats]:
    """Coefficients and intercepts, for columns × folds × rows weights.

    `plus` is each row's probability of the +1 side in each column; for the SVM it is 0 or 1.
    """
    plus = plus.astype(design.dtype)
    n_plus, n_minus = np.vecdot(weight, plus[:, None]), np.vecdot(weight, 1 - plus[:, None])
    one_sided = (n_plus == 0) | (n_minus == 0)
    weight = np.where(one_sided[..., None], weight[:, -1:], weight)
    if flat := sparse.issparse(design.matrix):
        weight, plus = weight[0], plus[0]
    surrogate = partial(binary_entropy, belief=weight * plus[..., None, :], weight=weight)
    ridge = design.per_weight(alpha, 2)
    # `LinearSVC` also penalises the intercept of the raw features, which is `weights @ form`.
    form = np.append(-design.centre / design.scale, 1).astype(design.dtype)
    if is_svm:
        surrogate = partial(_squared_hinge, signs=2 * plus[..., None, :] - 1, weight=weight)
    last: SurrogateValues
    budgets = count(_PRECONDITIONER_STEPS, _PRECONDITIONER_STEPS)

    def objective(weights: Floats) -> tuple[Floats, Floats]:
        nonlocal last
        last, penalty_gradient = surrogate(design.scores(weights)), ridge * weights
        if is_svm:
            penalty_gradient += alpha * (weights @ form)[..., None] * form
        value = last.values.sum(axis=-1) + np.vecdot(penalty_gradient, weights) / 2
        return value, design.gradient(last.slopes) + penalty_gradient

    def precondition(free: Free) -> InverseHessian:
        curvature = last.curvature().mean(axis=-2, keepdims=True)
        inverse = design.inverse(curvature, ridge, next(budgets))
        if not is_svm:
            return inverse
        # That penalty has rank one, so the Sherman–Morrison formula adds it.
        moved = inverse(np.broadcast_to(form, start.shape))
        moved /= np.sqrt(1 / alpha + moved @ form)[..., None]
        return lambda gradient: inverse(gradient) - moved * np.vecdot(moved, gradient)[..., None]

    start = np.zeros((*weight.shape[:-1], len(ridge)), design.dtype)
    found = minimize_lbfgs(
        objective,
        start,
        precondition,
        preconditioner_steps=_PRECONDITIONER_STEPS,
        tolerance=_TOLERANCE,
        max_steps=_MOST_STEPS,
    )
    if not found.converged:
        warnings.warn("A linear fit ran out of steps. Penalise it more.", ConvergenceWarning, 4)
    coef, intercept = design.raw(found.point[None] if flat else found.point)
    # A fold with rows of only one side predicts a constant, by Laplace's rule of succession.
    coef[one_sided], intercept[one_sided] = 0, np.log((n_plus + 1) / (n_minus + 1))[one_sided]
    return coef, intercept


def _squared_hinge(scores: Floats, signs: Floats, weight: Floats) -> SurrogateValues:
    shortfall = np.maximum(1 - signs * scores, 0)
    weighted = weight * shortfall
    # The floor keeps the preconditioner invertible where every row is beyond its margin.
    return SurrogateValues(
        weighted * shortfall,
        -2 * signs * weighted,
        lambda: weight * np.where(shortfall > 0, np.float32(2), np.float32(1e-3)),
    )

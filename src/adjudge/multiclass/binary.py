"""One binary classifier for each column of a code: fitting them, and reading their outputs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.parallel import Parallel, delayed

from adjudge.learners.lbfgs import Free, InverseHessian, minimize_lbfgs
from adjudge.learners.surrogates import SurrogateValues, binary_entropy
from adjudge.learners.targets import rank_within_class, weight_parameter
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import chunks

Splits = Sequence[tuple[Ints, Ints]]


def block_splits(y: Ints, n_folds: int, blocks_each: int = 1) -> Splits:
    """Stratified folds that keep neighbouring rows together, and allow classes of any size.

    Neighbours often share a speaker, a site or a day. Shuffling them apart would flatter the
    classifiers, and so make the decoder overconfident.
    """
    fold = rank_within_class(y) * (n_folds * blocks_each) // np.bincount(y)[y] % n_folds
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


@dataclass(frozen=True)
class ColumnFitter:
    """Fits copies of an estimator to rows with the class codes y, and weights if they differ."""

    estimator: Any
    X: Any
    y: Ints
    weights: Floats | None
    n_jobs: int | None

    def fit(self, code: Floats) -> list[Any]:
        rows = np.arange(len(self.y))
        return Parallel(self.n_jobs)(delayed(self._fit)(column[self.y], rows) for column in code.T)

    def out_of_fold(self, code: Floats, splits: Splits) -> Floats:
        """Every column's response to the test rows of every split."""
        jobs = (delayed(self._held_out)(column[self.y], splits) for column in code.T)
        return np.column_stack(Parallel(self.n_jobs)(jobs))

    def _fit(self, signs: Floats, rows: Ints) -> Any:
        rows, model = rows[signs[rows] != 0], clone(self.estimator)
        options = {} if self.weights is None else {weight_parameter(model): self.weights[rows]}
        return model.fit(_safe_indexing(self.X, rows), (signs[rows] > 0).astype(int), **options)

    def _held_out(self, signs: Floats, splits: Splits) -> Floats:
        parts = []
        for train, test in splits:
            n_plus, n_minus = (signs[train] > 0).sum(), (signs[train] < 0).sum()
            if n_plus and n_minus:
                parts.append(_response(self._fit(signs, train), _safe_indexing(self.X, test)))
            else:
                share = (n_plus + 1) / (n_plus + n_minus + 2)
                constant = share if hasattr(self.estimator, "predict_proba") else 2 * share - 1
                parts.append(np.full(len(test), constant))
        return np.concatenate(parts, dtype=float)


def usable(splits: Splits, y: Ints) -> Splits:
    """The splits, without the test rows whose class is missing from their training fold.

    Those show nothing about the final classifiers, which do see that class.
    """
    splits = [(train, test[np.isin(y[test], y[train])]) for train, test in splits]
    return [(train, test) for train, test in splits if len(test)]


def respond(models: Sequence[Any], X: Any) -> Floats:
    """Rows × models: the probability of +1, or a margin from models that have none."""
    if (kinds := set(map(type, models))) in ({LogisticRegression}, {LinearSVC}):
        # One product, in place of a validated call for each model.
        coef = np.vstack([model.coef_ for model in models], dtype=float)
        margins = check_array(X, accept_sparse="csr", input_name="X") @ coef.T
        margins += np.hstack([model.intercept_ for model in models])
        return margins if LinearSVC in kinds else expit(margins)
    return np.column_stack([_response(model, X) for model in models])


def fit_sigmoids(margins: Floats, signs: Floats, weights: Floats) -> Floats:
    """2 × columns slopes and intercepts (Platt, 1999), from the rows that have a side in each."""
    sigmoids = np.tile([[1.0], [0.0]], signs.shape[1])
    for columns in chunks(signs.shape[1], 16 * len(signs)):
        # Each column's own rows come first, and the padding after them has weight zero.
        sides = signs[:, columns].T.astype(np.int8)
        rows = np.argsort(sides == 0, kind="stable")[:, : max(np.abs(sides).sum(axis=1).max(), 1)]
        sides, margin = (np.take_along_axis(a, rows, 1) for a in (sides, margins[:, columns].T))
        weight, plus = weights[rows] * (sides != 0), sides > 0
        varies = (weight * (margin != margin[:, :1])).any(axis=1)
        if (known := varies & plus.any(axis=1) & (sides < 0).any(axis=1)).any():
            sigmoids[:, columns][:, known] = _platt(margin[known], plus[known], weight[known])
    return sigmoids


def _platt(margin: Floats, plus: NDArray[np.bool_], weight: Floats) -> Floats:
    """Logistic regression on one feature, for each row of columns × rows margins."""
    n_plus, n_minus = (np.vecdot(weight, side)[:, None] for side in (plus, ~plus))
    # Softened targets keep the slope finite when the margins separate the sides.
    target = weight * np.where(plus, 1 - 1 / (n_plus + 2), 1 / (n_minus + 2))
    centre = np.average(margin, axis=1, weights=weight, keepdims=True)
    scale = np.sqrt(np.average((margin - centre) ** 2, axis=1, weights=weight, keepdims=True))
    design = np.stack([(margin - centre) / scale, np.ones_like(margin)], axis=1)
    last: SurrogateValues

    def objective(point: Floats) -> tuple[Floats, Floats]:
        nonlocal last
        last = binary_entropy((point[:, None] @ design)[:, 0], target, weight)
        return last.values.sum(axis=1), np.vecdot(design, last.slopes[:, None])

    def precondition(free: Free) -> InverseHessian:
        inverse = np.linalg.inv(design * last.curvature()[:, None] @ design.mT + 1e-9 * np.eye(2))
        return lambda gradient: np.vecdot(inverse, gradient[:, None])

    start = np.zeros((len(margin), 2))
    found = minimize_lbfgs(
        objective, start, precondition, preconditioner_steps=1, tolerance=1e-5, max_steps=200
    )
    if not found.converged:
        warnings.warn("The fit of a sigmoid ran out of steps.", ConvergenceWarning, 4)
    slope = found.point[:, 0] / scale[:, 0]
    return np.array([slope, found.point[:, 1] - slope * centre[:, 0]])


def _response(model: Any, X: Any) -> Floats:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return 2.0 * model.predict(X) - 1

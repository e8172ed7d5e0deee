"""One binary classifier for each column of a code: fitting them, and reading their outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.parallel import Parallel, delayed

from adjudge.learners.targets import rank_within_class, weight_parameter
from adjudge.losses.base import Floats, Ints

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


def _response(model: Any, X: Any) -> Floats:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return 2.0 * model.predict(X) - 1

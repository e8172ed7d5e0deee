"""What the classifiers share once they are fitted: their score, and linear decision functions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from adjudge.errors import InputError
from adjudge.learners.targets import codes_in, find_unlabelled, loss_over, require_rows
from adjudge.losses.base import Floats


class ScoredByLoss(ClassifierMixin):
    """A classifier that is judged by its `loss`, if it has one."""

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """One minus the mean loss; by default, the accuracy."""
        return self._score(self.predict(X), y, sample_weight)

    def _score(self, decisions: Any, y: Any, weights: Any) -> float:
        if (given := getattr(self, "loss", None)) is None:
            return accuracy_score(y, decisions, sample_weight=weights)
        require_rows(len(decisions), len(y))
        # A fold may hold a class that training lacked.
        loss, seen = self.loss_, {*self.classes_.tolist(), *np.ravel(y).tolist()}
        if len(seen) > len(self.classes_):
            loss = loss_over(given, sorted(seen))
        truth = codes_in(y, np.array(loss.classes, dtype=object))
        paid = loss(codes_in(decisions, np.array(loss.decisions, dtype=object)), truth)
        return 1 - float(np.average(paid, weights=weights))


class ScoredWhereLabelled(ScoredByLoss):
    """A classifier whose y may leave rows unlabelled."""

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """One minus the mean loss on the labelled rows; by default, their accuracy."""
        decisions, (known, unknown) = self.predict(X), find_unlabelled(y)
        require_rows(len(decisions), len(unknown))
        if unknown.all():
            raise InputError("No row to score has a class. Give each fold some labelled rows.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[~unknown]
        return self._score(decisions[~unknown], known, weights)


class LinearEstimator(ScoredByLoss, BaseEstimator):
    """A linear score for each class; with two classes, only the second minus the first."""

    classes_: NDArray[Any]

    def decision_function(self, X: Any) -> Floats:
        """Rows × classes scores; with two classes, the second's lead."""
        scores = self._scores(X)
        return scores[:, 1] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest score."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        sparse = "csr" if get_tags(self).input_tags.sparse else False
        X = validate_data(self, X, reset=False, accept_sparse=sparse)
        scores = X @ self.coef_.T + self.intercept_
        return np.pad(scores, ((0, 0), (1, 0))) if scores.shape[1] == 1 else scores

    def _keep(self, weights: Floats) -> None:
        """Store (features + intercept) × classes weights in scikit-learn's layout."""
        if weights.shape[1] == 2:
            weights = np.diff(weights, axis=1)
        self.coef_, self.intercept_ = weights[:-1].T, weights[-1]


def with_intercept(X: Floats) -> Floats:
    return np.column_stack([X, np.ones(len(X))])

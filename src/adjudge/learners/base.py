"""What the linear classifiers share once they are fitted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from adjudge.learners.scoring import ScoredByLoss
from adjudge.losses.base import Floats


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

"""Multiple-instance learning: X is a list of bags, each an instances × features array.

The transformers turn bags into rows for any classifier. The classifiers assume that a bag has the
second of two classes when any of its instances has. Noisy-or follows Maron and Lozano-Pérez (1998),
and relabelling the mi-SVM of Andrews, Tsochantaridis and Hofmann (2003).
"""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_chunked
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from adjudge.errors import InputError
from adjudge.learners.base import with_intercept
from adjudge.learners.linear import LinearClassifier
from adjudge.learners.targets import (
    encode,
    require_count,
    require_estimator,
    require_non_negative,
    require_rows,
)
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import starts_of
from adjudge.threads import one_thread

Bags = Iterable[ArrayLike]


class _OnBags(BaseEstimator):
    def _stack(self, bags: Bags, *, reset: bool = False) -> tuple[Floats, Ints, Ints]:
        """All the instances, where each bag starts among them, and each bag's size."""
        try:
            arrays = [np.asarray(bag, dtype=float) for bag in bags]
        except (TypeError, ValueError) as error:
            raise InputError(
                "A bag is no table of numbers. Give each as a dense instances × features array."
            ) from error
        if not arrays:
            raise InputError("There are no bags. Give a list of instances × features arrays.")
        if reset:
            self.n_features_in_ = np.atleast_1d(arrays[0]).shape[-1]
        check_is_fitted(self)
        for number, bag in enumerate(arrays):
            if not bag.size:
                raise InputError(f"Bag {number} is empty. Give it an instance, or leave it out.")
            if bag.shape[1:] != (self.n_features_in_,):
                raise InputError(
                    f"Bag {number}, of shape {bag.shape}, must be an instances × features array "
                    f"with {self.n_features_in_} columns."
                )
        sizes = np.array([len(bag) for bag in arrays])
        rows, starts = np.concatenate(arrays), starts_of(sizes)
        if not (finite := np.logical_and.reduceat(np.isfinite(rows).all(axis=1), starts)).all():
            raise InputError(f"Bag {finite.argmin()} has NaN or infinity. Give finite numbers.")
        return rows, starts, sizes


class BagPooling(TransformerMixin, _OnBags):
    """Each feature's mean, minimum and maximum over the bag.

    Examples:
        >>> BagPooling().fit_transform([[[1], [5]], [[2]]])
        array([[3., 1., 5.],
               [2., 2., 2.]])
    """

    def fit(self, X: Bags, y: object = None) -> Self:
        """Note the number of features."""
        self._stack(X, reset=True)
        return self

    def transform(self, X: Bags) -> Floats:
        """A row for each bag: the means, then the minima, then the maxima."""
        rows, starts, sizes = self._stack(X)
        sums, lows, highs = (f.reduceat(rows, starts) for f in (np.add, np.minimum, np.maximum))
        return np.hstack([sums / sizes[:, None], lows, highs])


class BagDissimilarity(TransformerMixin, _OnBags):
    """For each training bag, the mean distance from an instance to its nearest one there.

    Features are standardised over the training instances first.
    """

    def fit(self, X: Bags, y: object = None) -> Self:
        """Keep the training bags."""
        rows, self.starts_, _ = self._stack(X, reset=True)
        self.scaler_ = StandardScaler().fit(rows)
        self.instances_ = self.scaler_.transform(rows)
        return self

    def transform(self, X: Bags) -> Floats:
        """Bags × training bags distances."""
        rows, starts, sizes = self._stack(X)
        chunks = pairwise_distances_chunked(
            self.scaler_.transform(rows),
            self.instances_,
            reduce_func=lambda distances, _: np.minimum.reduceat(distances, self.starts_, axis=1),
            working_memory=64,
        )
        return np.add.reduceat(np.vstack(list(chunks)), starts) / sizes[:, None]


class _AnyInstance(ClassifierMixin, _OnBags):
    def predict(self, X: Bags) -> NDArray[Any]:
        """A class for each bag."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def decision_function(self, X: Bags) -> Floats:
        raise NotImplementedError

    def _positive(self, y: ArrayLike, n_bags: int) -> NDArray[np.bool_]:
        self.classes_, codes = encode(y)
        require_rows(n_bags, len(codes))
        if len(self.classes_) > 2:
            raise InputError(
                f"The bags have {len(self.classes_)} classes, and this classifier takes two. "
                "Use BagPooling or BagDissimilarity before any multiclass classifier."
            )
        return codes == 1


class NoisyOrClassifier(_AnyInstance):
    """P(bag) = 1 - Π(1 - p), where each instance's p is logistic in its standardised features.

    The likelihood is not convex; the search starts from equal instance probabilities that match
    the share of positive bags.

    Args:
        alpha: The penalty on half the squared weights.
    """

    def __init__(self, *, alpha: float = 1.0) -> None:
        self.alpha = alpha

    @one_thread()
    def fit(self, X: Bags, y: ArrayLike) -> Self:
        """Learn from bags, and one of two classes for each."""
        require_non_negative("alpha", self.alpha)
        rows, starts, sizes = self._stack(X, reset=True)
        positive, scaler = self._positive(y, len(sizes)), StandardScaler().fit(rows)
        design = with_intercept(scaler.transform(rows))
        ridge = np.r_[np.full(rows.shape[1], self.alpha), 0]

        def objective(weights: Floats) -> tuple[float, Floats]:
            logits = design @ weights
            hazard = _hazard(logits, starts)
            chance = -np.expm1(-hazard)
            value = np.where(positive, -np.log(chance), hazard).sum()
            slope = np.where(positive, 1 - 1 / chance, 1).repeat(sizes) * expit(logits)
            return value + ridge @ weights**2 / 2, slope @ design + ridge * weights

        start = np.zeros(len(ridge))
        start[-1] = np.log(np.expm1(-np.log1p(-positive.mean()) / sizes.mean()))
        found = minimize(objective, start, jac=True, method="L-BFGS-B")
        if not found.success:
            warnings.warn(f"The fit stopped early: {found.message}", ConvergenceWarning, 2)
        weights = found.x
        self.coef_ = weights[:-1] / scaler.scale_
        self.intercept_ = weights[-1] - scaler.mean_ @ self.coef_
        return self

    def decision_function(self, X: Bags) -> Floats:
        """The log-odds that each bag is positive."""
        rows, starts, _ = self._stack(X)
        hazard = _hazard(rows @ self.coef_ + self.intercept_, starts)
        return hazard + np.log(-np.expm1(-hazard))

    def predict_proba(self, X: Bags) -> Floats:
        """Bags × classes probabilities."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))


class RelabellingClassifier(_AnyInstance):
    """Fit on instances, relabel those in positive bags, and repeat; a bag scores its maximum.

    Args:
        estimator: Any binary classifier; logistic regression by default. It sees the instances
            standardised.
        max_iter: The most rounds of relabelling.
    """

    def __init__(self, estimator: Any = None, *, max_iter: int = 20) -> None:
        self.estimator = estimator
        self.max_iter = max_iter

    def fit(self, X: Bags, y: ArrayLike) -> Self:
        """Learn from bags, and one of two classes for each."""
        require_count("max_iter", self.max_iter)
        rows, starts, sizes = self._stack(X, reset=True)
        labels = eligible = self._positive(y, len(sizes)).repeat(sizes)
        self.scaler_ = StandardScaler().fit(rows)
        base = LinearClassifier() if self.estimator is None else self.estimator
        require_estimator("estimator", base)
        for n_iter in range(self.max_iter):
            self.estimator_ = clone(base).fit(self.scaler_.transform(rows), labels)
            self.n_iter_, scores = n_iter + 1, self._instance_scores(rows)
            is_top = scores == np.maximum.reduceat(scores, starts).repeat(sizes)
            labels, previous = eligible & ((scores > 0) | is_top), labels
            if (labels == previous).all():
                break
        return self

    def decision_function(self, X: Bags) -> Floats:
        """The highest score among each bag's instances; positive for the second class."""
        rows, starts, _ = self._stack(X)
        return np.maximum.reduceat(self._instance_scores(rows), starts)

    def _instance_scores(self, rows: Floats) -> Floats:
        rows = self.scaler_.transform(rows)
        if hasattr(self.estimator_, "decision_function"):
            return self.estimator_.decision_function(rows)
        return self.estimator_.predict_proba(rows)[:, 1] - 0.5


def _hazard(logits: Floats, starts: Ints) -> Floats:
    """Minus the log-probability that no instance of each bag is positive."""
    return np.maximum(np.add.reduceat(np.logaddexp(0, logits), starts), 1e-300)

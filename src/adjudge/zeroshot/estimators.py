"""From detected attributes to classes that have no examples.

Direct attribute prediction is from Lampert, Nickisch and Harmeling (2009), and the minimax
classifier from Mazzetto et al. (NeurIPS 2022).
"""

from dataclasses import replace
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted

from adjudge.errors import InputError
from adjudge.losses.base import Floats
from adjudge.losses.batches import in_chunks
from adjudge.votes.column import typed
from adjudge.votes.wording import listing
from adjudge.zeroshot.limit import lower_bound
from adjudge.zeroshot.table import AttributeTable, attribute_table


class _FromAttributes(ClassifierMixin, BaseEstimator):
    """X has a column for each attribute: 1 or 0, or a detector's probability."""

    attributes: Any
    priors: Any

    def predict_proba(self, X: Any) -> Floats:
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read_table(self) -> AttributeTable:
        """The table with its classes sorted, as scikit-learn's scorers take them to be."""
        table = attribute_table(self.attributes, self.priors)
        keys = [(isinstance(name, str), name) for name in table.classes]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        classes = tuple(table.classes[row] for row in order)
        self.table_ = replace(
            table, chances=table.chances[order], priors=table.priors[order], classes=classes
        )
        self.classes_ = typed(classes)
        self.n_features_in_ = len(self.table_.attributes)
        return self.table_

    def _detections(self, X: Any) -> Floats:
        check_is_fitted(self)
        names = list(self.table_.attributes)
        given = list(getattr(X, "columns", ()))
        if given and all(isinstance(name, str) for name in (*given, *names)):
            if missing := [name for name in names if name not in given]:
                raise InputError(f"X has no column for {listing(missing)}. Give every attribute.")
            X = X[names]
        X = check_array(X, dtype=float, ensure_all_finite=False)
        if X.shape[1] != len(names):
            raise InputError(f"X has {X.shape[1]} columns. Give one for each of {listing(names)}.")
        for row, column in np.argwhere(~((X >= 0) & (X <= 1)))[:1]:
            raise InputError(
                f"X[{row}, {column}] is {X[row, column]}. Give 0, 1 or a detector's probability."
            )
        return X


class MinimaxClassifier(_FromAttributes):
    """The classifier with the best worst-case error, however the attributes are correlated.

    The guarantee, `limit_.high`, is for the expected error of `sample`. That of `predict` is at
    most twice as much. Both hold if the table gives each class's mean of X, so a table of what
    imperfect detectors report on each class will do.

    Args:
        attributes: The table of classes × attributes, as for `lower_bound`.
        priors: Each class's share of the items.
        time_limit: The seconds that `fit` may take.

    Attributes:
        classes_: The table's classes, sorted. `predict_proba` follows them.
        limit_: The result of `lower_bound`.

    Examples:
        >>> MinimaxClassifier([[0.9, 0.5], [0.2, 0.4]]).fit().predict([[1, 0], [0, 0]])
        array([0, 1])
    """

    def __init__(self, attributes: Any, *, priors: Any = None, time_limit: float = 30.0) -> None:
        self.attributes = attributes
        self.priors = priors
        self.time_limit = time_limit

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Solve for the rule. It needs only the table, so X and y are ignored."""
        table = self._read_table()
        self.limit_ = lower_bound(table, time_limit=self.time_limit)
        self.intercept_, self.coef_ = np.zeros_like(table.priors), np.zeros_like(table.chances)
        self.intercept_[table.priors > 0] = self.limit_.solution.scores.base
        self.coef_[table.priors > 0] = self.limit_.solution.scores.slopes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities with which the rule picks each class. They are not a posterior."""
        scores = self._detections(X) @ self.coef_.T + self.intercept_
        # The probability that the scores leave over goes to the class that scores highest.
        proba = scores.clip(min=0)
        best = np.where(self.table_.priors > 0, scores, -np.inf).argmax(axis=1)
        proba[np.arange(len(proba)), best] += (1 - proba.sum(axis=1)).clip(min=0)
        return proba / proba.sum(axis=1, keepdims=True)

    def sample(self, X: Any, seed: Any = None) -> NDArray[Any]:
        """A class drawn from `predict_proba` for each item. Without a seed, each call differs."""
        proba = self.predict_proba(X)
        return self.classes_[np.random.default_rng(seed).multinomial(1, proba).argmax(1)]


class DirectAttributePrediction(_FromAttributes):
    """The classifier that takes attributes to be independent within a class (Lampert et al.).

    Args:
        attributes: The table of classes × attributes, as for `lower_bound`.
        priors: Each class's share of the items.
        attribute_priors: How common each attribute was where its detector was trained, which its
            probabilities already reflect. By default, how common the table makes it.
        smoothing: The table is kept this far from 0 and 1, so no one detection rules out a class.

    Attributes:
        classes_: The table's classes, sorted. `predict_proba` follows them.

    Examples:
        >>> DirectAttributePrediction([[0.9], [0.3]]).fit().predict_proba([[1]])
        array([[0.75, 0.25]])
    """

    def __init__(
        self,
        attributes: Any,
        *,
        priors: Any = None,
        attribute_priors: Any = None,
        smoothing: float = 0.01,
    ) -> None:
        self.attributes = attributes
        self.priors = priors
        self.attribute_priors = attribute_priors
        self.smoothing = smoothing

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Read the table. X and y are ignored."""
        if not 0 < self.smoothing < 0.5:
            raise InputError(f"`smoothing` is {self.smoothing}. Give a small share, such as 0.01.")
        table = self._read_table()
        chances = table.chances.clip(self.smoothing, 1 - self.smoothing)
        given = self.attribute_priors
        usual = table.priors @ chances if given is None else np.asarray(given, dtype=float)
        if usual.shape not in ((), chances.shape[1:]) or not ((usual > 0) & (usual < 1)).all():
            raise InputError("Give `attribute_priors` between 0 and 1: one, or one per attribute.")
        self.present_, self.absent_ = chances / usual, (1 - chances) / (1 - usual)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's posterior."""
        logs = in_chunks(self._log_likelihoods, self._detections(X), 64 * len(self.classes_))
        with np.errstate(divide="ignore"):
            return softmax(logs + np.log(self.table_.priors), axis=1)

    def _log_likelihoods(self, X: Floats) -> Floats:
        """Logarithms are slow, so each is taken of as many factors as cannot overflow."""
        detected, ratios = (
            np.stack([X.T, 1 - X.T], -1),
            np.stack([self.present_.T, self.absent_.T], 1),
        )
        at_once = max(1, int(600 / (1 + np.abs(np.log(ratios)).max())))
        logs = np.zeros((len(X), len(self.classes_)))
        for at in range(0, len(ratios), at_once):
            some = slice(at, at + at_once)
            logs += np.log(reduce(np.multiply, map(np.matmul, detected[some], ratios[some])))
        return logs

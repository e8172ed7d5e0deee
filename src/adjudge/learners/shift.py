"""Adapting a classifier to rows that come from another distribution than its training rows.

Both estimators take the labelled source rows and the unlabelled target rows in one X, so that a
pipeline transforms them alike. The target rows have the class -1, None or NaN.

Covariate shift is corrected by importance weights (Shimodaira, 2000) from a classifier of domains.
Class shares come from EM (Saerens, Latinne and Decaestecker, 2002) or from the confusion matrix
(Lipton, Wang and Smola, 2018).
"""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from adjudge.errors import InputError
from adjudge.learners.base import ScoredWhereLabelled
from adjudge.learners.linear import LinearClassifier
from adjudge.learners.targets import (
    codes_in,
    decision_values,
    loss_over,
    require_choice,
    require_estimator,
    split_unlabelled,
)
from adjudge.losses import ClassLoss
from adjudge.losses.base import Floats

_POOR_OVERLAP = 0.1  # of the source rows effectively used, or of the target reached by them


def effective_size(weights: ArrayLike) -> float:
    """How many equally weighted rows would give the same variance.

    >>> round(effective_size([1, 1, 2]), 2)
    2.67
    """
    return float(np.sum(weights) ** 2 / np.square(weights).sum())


def reweight(proba: ArrayLike, ratios: ArrayLike) -> Floats:
    """Probabilities after each class has become `ratios` times as common.

    >>> reweight([[0.3, 0.7]], [1.8, 0.2]).round(3)
    array([[0.794, 0.206]])
    """
    # A row that rules out every class that remains keeps its own probabilities.
    weighted = np.multiply(proba, np.maximum(ratios, 1e-12))
    return weighted / weighted.sum(axis=1, keepdims=True)


def priors_by_em(proba: Floats, source_priors: Floats) -> Floats:
    """The most likely class shares, given calibrated probabilities for the target rows."""
    priors = source_priors
    for _ in range(10_000):
        priors, previous = reweight(proba, priors / source_priors).mean(axis=0), priors
        if np.abs(priors - previous).max() < 1e-8:
            return priors
    warnings.warn("The class shares have not converged.", ConvergenceWarning, stacklevel=2)
    return priors


def ratios_by_confusion(joint: ArrayLike, predicted_shares: ArrayLike) -> Floats:
    """Target over source class shares, from held-out frequencies indexed [predicted, true].

    >>> ratios_by_confusion([[0.4, 0.1], [0.1, 0.4]], [0.74, 0.26])
    array([1.8, 0.2])
    """
    joint = np.asarray(joint, dtype=float)
    if np.linalg.svd(joint / joint.sum(axis=0), compute_uv=False).min() < 0.1:
        warnings.warn(
            "The classifier barely tells some classes apart, so their shares in the target are "
            "unreliable. Use a better classifier, or merge those classes.",
            stacklevel=2,
        )
    return nnls(joint, predicted_shares)[0]


class _Adapter(ScoredWhereLabelled, BaseEstimator):
    estimator: Any
    estimator_: Any

    def _base(self) -> Any:
        return LinearClassifier() if self.estimator is None else self.estimator

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, accept_sparse="csr")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self._base()).input_tags.sparse
        return tags


class CovariateShiftClassifier(_Adapter):
    """Weight each source row by how typical it is of the target; P(y | x) must be unchanged.

    Args:
        estimator: A classifier that takes `sample_weight`; logistic regression by default.
        domain_estimator: Tells target rows from source rows. The default, logistic regression,
            sees a change of mean; give a flexible, calibrated one for other changes.
        max_weight: A cap, which trades variance for bias. The mean weight is about 1.

    Attributes:
        weights_: One for each labelled row, averaging 1. Use them in validation too.
        effective_size_: The effective sample size of the weighted rows.
    """

    def __init__(
        self, estimator: Any = None, *, domain_estimator: Any = None, max_weight: float = np.inf
    ) -> None:
        self.estimator = estimator
        self.domain_estimator = domain_estimator
        self.max_weight = max_weight

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Labelled rows are the source; those whose class is -1, None or NaN are the target."""
        require_estimator("estimator", self._base())
        if not has_fit_parameter(self._base(), "sample_weight"):
            raise InputError(
                f"{type(self._base()).__name__} takes no sample_weight. Give a classifier that "
                "does; in a pipeline, wrap only the last step."
            )
        if not self.max_weight > 0:
            raise InputError(f"max_weight is {self.max_weight}. Give a positive number.")
        X, codes, target, self.classes_ = split_unlabelled(self, X, y, accept_sparse="csr")
        weights = self._weigh(X, target) if target.shape[0] else np.ones(len(codes))
        weights = np.minimum(weights, self.max_weight)
        self.weights_, self.effective_size_ = weights / weights.mean(), effective_size(weights)
        self.estimator_ = clone(self._base())
        self.estimator_.fit(X, self.classes_[codes], sample_weight=self.weights_)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The weighted estimator's classes."""
        X = self._rows(X)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self._base(), "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """The weighted estimator's probabilities."""
        X = self._rows(X)
        return self.estimator_.predict_proba(X)

    def _weigh(self, X: Any, target: Any) -> Floats:
        n_source, n_target, is_sparse = X.shape[0], target.shape[0], sparse.issparse(X)
        discriminator = self.domain_estimator
        if discriminator is None:
            scaler = StandardScaler(with_mean=not is_sparse)
            discriminator = make_pipeline(scaler, LinearClassifier())
        rows = sparse.vstack([X, target]) if is_sparse else np.vstack([X, target])
        domain = np.repeat([0, 1], [n_source, n_target])
        typical = _held_out(
            discriminator, rows, domain, "predict_proba", "the source and the target"
        )
        typical = typical[:n_source, 1].clip(1e-12, 1 - 1e-12)
        weights = n_source / n_target * typical / (1 - typical)
        # True density ratios average the share of the target that the source can reach.
        if min(effective_size(weights) / n_source, weights.mean()) < _POOR_OVERLAP:
            warnings.warn(
                "The source and the target overlap poorly, so weighting is unreliable. "
                "Label some target rows.",
                stacklevel=3,
            )
        return weights


class LabelShiftClassifier(_Adapter):
    """Correct the probabilities for new class shares; P(x | y) must be unchanged.

    Args:
        estimator: A classifier with calibrated probabilities; logistic regression by default.
        method: "em", or "confusion", whose estimate of the shares needs no calibration.
        loss: What `predict` minimises.

    Attributes:
        priors_: The estimated class shares in the target.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "em",
        loss: ClassLoss | str | ArrayLike | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.loss = loss

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Labelled rows are the source; those whose class is -1, None or NaN are the target."""
        require_estimator("estimator", self._base())
        require_choice("method", self.method, ["em", "confusion"])
        if not hasattr(self._base(), "predict_proba"):
            raise InputError("The estimator has no probabilities. Use CalibratedClassifierCV.")
        X, codes, target, self.classes_ = split_unlabelled(self, X, y, accept_sparse="csr")
        self.loss_ = loss_over(self.loss, self.classes_)
        self.estimator_ = clone(self._base()).fit(X, self.classes_[codes])
        self.priors_ = self.source_priors_ = np.bincount(codes) / len(codes)
        if target.shape[0] and self.method == "em":
            self.priors_ = priors_by_em(self.estimator_.predict_proba(target), self.source_priors_)
        elif target.shape[0]:
            one_hot = np.eye(len(self.classes_))
            guesses = _held_out(self._base(), X, self.classes_[codes], "predict", "each class")
            joint = one_hot[codes_in(guesses, self.classes_)].T @ one_hot[codes] / len(codes)
            shares = one_hot[codes_in(self.estimator_.predict(target), self.classes_)].mean(axis=0)
            priors = self.source_priors_ * np.maximum(ratios_by_confusion(joint, shares), 1e-12)
            self.priors_ = priors / priors.sum()
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Rows × classes probabilities under the target's class shares."""
        X = self._rows(X)
        return reweight(self.estimator_.predict_proba(X), self.priors_ / self.source_priors_)

    def predict(self, X: Any) -> NDArray[Any]:
        """The decision with the least expected loss."""
        proba = self.predict_proba(X)
        return decision_values(self.loss_, self.classes_)[self.loss_.decide(proba)]


def _held_out(estimator: Any, X: Any, y: NDArray[Any], method: str, what: str) -> NDArray[Any]:
    if (fewest := np.unique_counts(y).counts.min()) < 2:
        raise InputError(f"Estimating the shift needs at least two rows of {what}. Add rows.")
    folds = StratifiedKFold(min(5, fewest), shuffle=True, random_state=0)
    return cross_val_predict(estimator, X, y, cv=folds, method=method)

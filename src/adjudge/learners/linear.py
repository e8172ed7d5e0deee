"""A linear classifier composed from a surrogate and a regulariser."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from adjudge.errors import InputError
from adjudge.learners.base import LinearEstimator
from adjudge.learners.design import DesignMatrix, precision
from adjudge.learners.fitting import fit_weights
from adjudge.learners.hinge import fit_hinge, fit_sparse_hinge
from adjudge.learners.simplex import softmax
from adjudge.learners.surrogates import (
    MARGINS,
    PairwiseMargin,
    Smooth,
    SurrogateValues,
    binary_entropy,
    cross_entropy,
)
from adjudge.learners.targets import (
    as_probabilities,
    codes_in,
    decision_values,
    encode,
    loss_over,
    require_choice,
    require_count,
    require_non_negative,
    require_rows,
    sample_weights,
)
from adjudge.losses import ClassLoss, Costs, as_loss
from adjudge.losses.base import Floats
from adjudge.losses.checks import distinct, plain

_L1_SHARES = {"l2": 0.0, "elastic-net": 0.5, "l1": 1.0}


class LinearClassifier(LinearEstimator):
    """Minimise Σ surrogate + alpha · regulariser, from classes or from probabilities.

    Args:
        surrogate: "logistic", "squared", "hinge", "squared-hinge", "exponential", or a function
            from margins to (values, slopes). The logistic surrogate estimates probabilities and
            applies `loss` to them; the others have none, and are trained under `loss` directly.
        regulariser: "l2" (half the squared norm), "l1", "elastic-net" (the mean of those two),
            or a smooth function from features × scores weights to (values, slopes).
        alpha: The regulariser's weight; 1 / C in scikit-learn's terms.
        loss: Costs indexed [true, predicted], a name or a loss.
        classes: The classes, in the order of the columns of soft labels and of the costs. By
            default they are those in y, sorted, or the names of a frame's columns.
        tol: The fit stops when it seems within this share of the least objective.
        max_iter: The most steps.

    Attributes:
        classes_: The classes, sorted as scikit-learn expects. `predict_proba` follows them.
        coef_: A row for each class, or one row for two classes.
        intercept_: A value for each row of `coef_`.

    Examples:
        >>> model = LinearClassifier(classes=["no", "yes"])
        >>> soft = [[0.9, 0.1], [0.6, 0.4], [0.1, 0.9]]
        >>> model.fit([[-2], [-1], [2]], soft).predict([[3]]).tolist()
        ['yes']
    """

    def __init__(
        self,
        surrogate: str | Smooth = "logistic",
        regulariser: str | Smooth = "l2",
        *,
        alpha: float = 1.0,
        loss: ClassLoss | str | ArrayLike | None = None,
        classes: Sequence[Any] | None = None,
        tol: float = 1e-5,
        max_iter: int = 5000,
    ) -> None:
        self.surrogate = surrogate
        self.regulariser = regulariser
        self.alpha = alpha
        self.loss = loss
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`y` is a class for each row, or rows × classes probabilities."""
        if not callable(self.surrogate):
            require_choice("surrogate", self.surrogate, ["logistic", *MARGINS])
        if not callable(self.regulariser):
            require_choice("regulariser", self.regulariser, _L1_SHARES)
        require_non_negative("alpha", self.alpha)
        require_non_negative("tol", self.tol)
        require_count("max_iter", self.max_iter)
        X = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32])
        self._read_classes(y)
        belief = self._belief(y)
        require_rows(X.shape[0], len(belief))
        weight = sample_weights(sample_weight, X.shape[0])
        if not (kept := weight > 0).all():
            X, belief, weight = X[kept], belief[kept], weight[kept]
        self._solve(X, belief, weight)
        return self

    @available_if(lambda self: self.surrogate == "logistic")
    def predict_proba(self, X: Any) -> Floats:
        """Rows × classes probabilities, in the order of `classes_`."""
        return softmax(self._scores(X))[1]

    def predict(self, X: Any) -> NDArray[Any]:
        """The decision with the least expected loss, or the highest score."""
        if self.surrogate == "logistic" and self.loss is not None:
            proba = self.predict_proba(X)
            decisions = self.loss_.decide(proba)
        else:
            decisions = self._scores(X).argmax(axis=1)
        return decision_values(self.loss_, self.classes_)[decisions]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """One minus the mean loss, or that expected under soft labels; by default, accuracy."""
        if not _is_soft(y):
            return super().score(X, y, sample_weight)
        decisions = codes_in(self.predict(X), decision_values(self.loss_, self.classes_))
        risks = self.loss_.cost_matrix()
        require_rows(len(decisions), len(belief := self._belief(y)))
        paid = (belief * risks.T[decisions]).sum(axis=1)
        return 1 - float(np.average(paid, weights=sample_weights(sample_weight, len(paid))))

    def surrogate_loss(self, X: Any, y: ArrayLike) -> Floats:
        """What training minimises, for each row."""
        scores, belief = self.decision_function(X), self._belief(y)
        require_rows(len(scores), len(belief))
        return self._surrogate(belief.T, 1)(np.atleast_2d(scores.T)).values.ravel()

    def _read_classes(self, y: Any) -> None:
        if self.classes is not None:
            listed = plain(self.classes)
        elif _is_soft(y):
            listed = plain(getattr(y, "columns", range(np.shape(y)[1])))
        else:
            listed = plain(encode(y)[0])
        if not 2 <= len(distinct(listed, "classes")) == len(listed):
            raise InputError(f"The classes are {list(listed)}. List two or more, each once.")
        self.classes_, self._order = np.unique(listed, return_index=True)
        loss = (
            loss_over(self.loss, listed)
            if self.classes is None
            else as_loss(self.loss).over(listed)
        )
        self.loss_ = loss
        if (np.diff(self._order) < 0).any():
            costs = Costs(loss.cost_matrix(), classes=listed, actions=loss.actions)
            self.loss_ = costs.over(self.classes_)

    def _belief(self, y: Any) -> Floats:
        """Rows × classes, in the order of `classes_`."""
        if not _is_soft(y):
            return np.eye(len(self.classes_))[codes_in(y, self.classes_)]
        named = set(getattr(y, "columns", ())) == set(self.classes_)
        y = y[self.classes_.tolist()] if named else y.toarray() if sparse.issparse(y) else y
        belief = as_probabilities(y, "The soft labels")
        if belief.shape[1] != len(self.classes_):
            raise InputError(
                f"The soft labels have {belief.shape[1]} columns, but the classes are "
                f"{self.classes_.tolist()}. Give a column for each."
            )
        return belief if named else belief[:, self._order]

    def _surrogate(self, belief: Floats, weight: Any) -> Callable[[Floats], SurrogateValues]:
        """As a function of the scores, for a classes × rows belief."""
        belief = np.multiply(belief, weight, order="C")
        if self.surrogate != "logistic":
            margin = self.surrogate if callable(self.surrogate) else MARGINS[self.surrogate]
            return PairwiseMargin(belief, margin, self.loss_.cost_matrix())
        if len(belief) == 2:
            return partial(binary_entropy, belief=belief[1], weight=weight)
        return partial(cross_entropy, belief=belief, weight=weight)

    def _solve(self, X: Any, belief: Floats, weight: Floats) -> None:
        n_scores = len(self.classes_ if self.surrogate == "logistic" else self.loss_.decisions)
        # Only the ratio of the weights to alpha matters, and values near 1 suit single precision.
        alpha, weight = self.alpha / weight.max(), weight / weight.max()
        is_svm = (self.surrogate, self.regulariser, n_scores) == ("hinge", "l2", 2)
        if is_svm and sparse.issparse(X) and alpha and self.tol:
            ranking = PairwiseMargin(belief.T * weight, MARGINS["hinge"], self.loss_.cost_matrix())
            if (svm := fit_sparse_hinge(X, ranking, alpha, self.tol, self.max_iter)) is not None:
                self.coef_, self.intercept_, self.n_iter_ = svm.coef_, svm.intercept_, svm.n_iter_
                return
        # Once a few heavy rows are fitted, the objective is on the scale of what is left.
        unit = min(max(alpha, weight.min()), 1.0)
        dtype = precision(X.size) if self.tol >= 1e-6 and unit > 1e-3 else np.float64
        design, own = DesignMatrix.of(X, dtype, alpha, weight), self.regulariser
        l1_share = 0.0 if callable(own) else _L1_SHARES[own]

        def penalty(weights: Floats) -> tuple[Floats, Floats]:
            assert callable(own)
            size, penalty_gradient = own(design.raw(weights)[0].T)
            return alpha * size, np.pad(alpha * penalty_gradient.T / design.scale, ((0, 0), (0, 1)))

        surrogate = self._surrogate(belief.T.astype(design.dtype), weight.astype(design.dtype))
        n_scores, found = 1 if n_scores == 2 else n_scores, None
        if isinstance(surrogate, PairwiseMargin) and (self.surrogate, own) == ("hinge", "l1"):
            found = fit_hinge(design, surrogate, n_scores, design.per_weight(alpha, 1))
        found = found or fit_weights(
            design,
            surrogate,
            n_scores,
            design.per_weight(alpha * (1 - l1_share), 2),
            tolerance=self.tol,
            max_steps=self.max_iter,
            l1=design.per_weight(alpha * l1_share, 1) if l1_share else None,
            penalty=penalty if callable(own) else None,
            unit=unit,
        )
        if not found.converged:
            warnings.warn("The fit ran out of steps. Raise max_iter.", ConvergenceWarning, 3)
        self.n_iter_ = found.n_steps
        self.coef_, self.intercept_ = design.raw(found.point)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _is_soft(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1

"""A linear classifier composed from a surrogate and a regulariser."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import Bounds, minimize
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_sample_weight, validate_data

from adjudge.errors import InputError
from adjudge.learners.hyperplanes import Hyperplanes, both_scores
from adjudge.learners.surrogates import MARGINS, Smooth, cross_entropy, ranking
from adjudge.learners.targets import (
    as_probabilities,
    codes_in,
    decision_values,
    encode,
    require_choice,
    require_non_negative,
    require_rows,
)
from adjudge.losses import ClassLoss, as_loss
from adjudge.losses.base import Floats

_L1_SHARES = {"l2": 0.0, "elastic-net": 0.5, "l1": 1.0}


class LinearClassifier(Hyperplanes):
    """Minimise Σ surrogate + alpha · regulariser, from classes or from probabilities.

    Args:
        surrogate: "logistic", "squared", "hinge", "squared-hinge", "exponential", or a function
            from margins to (values, slopes). The logistic surrogate estimates probabilities and
            applies `loss` to them; the others have none, and are trained under `loss` directly.
        regulariser: "l2" (half the squared norm), "l1", "elastic-net" (the mean of those two),
            or a smooth function from features × scores weights to (values, slopes).
        alpha: The regulariser's weight; 1 / C in scikit-learn's terms.
        loss: Costs indexed [true, predicted], a name or a loss.
        classes: The classes, in the order of the columns of soft labels and of the costs.
        max_iter: The most L-BFGS steps.

    >>> model = LinearClassifier(classes=["no", "yes"])
    >>> model.fit([[-2], [-1], [2]], [[0.9, 0.1], [0.6, 0.4], [0.1, 0.9]]).predict([[3]]).tolist()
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
        max_iter: int = 5000,
    ) -> None:
        self.surrogate = surrogate
        self.regulariser = regulariser
        self.alpha = alpha
        self.loss = loss
        self.classes = classes
        self.max_iter = max_iter

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`y` is a class for each row, or rows × classes probabilities."""
        if not callable(self.surrogate):
            require_choice("surrogate", self.surrogate, ["logistic", *MARGINS])
        if not callable(self.regulariser):
            require_choice("regulariser", self.regulariser, _L1_SHARES)
        require_non_negative("alpha", self.alpha)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64)
        if self.classes is not None:
            self.classes_ = np.asarray(self.classes)
        elif _is_soft(y):
            self.classes_ = np.asarray(getattr(y, "columns", range(np.asarray(y).shape[1])))
        else:
            self.classes_, _ = encode(y)
        belief = self._belief(y)
        require_rows(X.shape[0], len(belief))
        self.loss_ = as_loss(self.loss).over(self.classes_)
        weight = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        kept = weight > 0
        self._keep(self._solve(X[kept], belief[kept], weight[kept]))
        return self

    @available_if(lambda self: self.surrogate == "logistic")
    def predict_proba(self, X: Any) -> Floats:
        return softmax(self._scores(X), axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
        if self.surrogate == "logistic":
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
        risks = self.loss_.risks(np.eye(len(self.classes_)))
        require_rows(len(decisions), len(belief := self._belief(y)))
        paid = (belief * risks.T[decisions]).sum(axis=1)
        return 1 - float(np.average(paid, weights=_check_sample_weight(sample_weight, paid)))

    def surrogate_loss(self, X: Any, y: ArrayLike) -> Floats:
        """What training minimises, for each row."""
        return self._surrogate(self._scores(X), self._belief(y))[0]

    def _belief(self, y: Any) -> Floats:
        if not _is_soft(y):
            return np.eye(len(self.classes_))[codes_in(y, self.classes_)]
        if set(getattr(y, "columns", ())) == set(self.classes_):
            y = y[self.classes_.tolist()]
        belief = as_probabilities(y, "The soft labels")
        if belief.shape[1] != len(self.classes_):
            raise InputError(
                f"The soft labels have {belief.shape[1]} columns, but the classes are "
                f"{self.classes_.tolist()}. Give a column for each."
            )
        return belief

    def _surrogate(self, scores: Floats, belief: Floats) -> tuple[Floats, Floats]:
        if self.surrogate == "logistic":
            return cross_entropy(scores, belief)
        margin = self.surrogate if callable(self.surrogate) else MARGINS[self.surrogate]
        return ranking(scores, belief, margin, self.loss_.risks(np.eye(len(self.classes_))))

    def _solve(self, X: Any, belief: Floats, weight: Floats) -> Floats:
        n_scores = len(self.classes_ if self.surrogate == "logistic" else self.loss_.decisions)
        n_free, total = 1 if n_scores == 2 else n_scores, weight.sum()
        l1_share = 0.0 if callable(self.regulariser) else _L1_SHARES[self.regulariser]
        smooth = self.regulariser if callable(self.regulariser) else _ridge(1 - l1_share)
        # The search runs in standardised coordinates; the optimum is that of the raw features.
        spread = StandardScaler(with_mean=False).fit(X, sample_weight=weight)
        scale = np.sqrt(spread.scale_**2 + self.alpha / total)[:, None]

        def unpack(free: Floats) -> tuple[Floats, Floats]:
            coef = free[:-1] / scale
            return coef, free[-1] - spread.mean_ @ coef

        def objective(free: Floats) -> tuple[float, Floats]:
            coef, intercept = unpack(free)
            values, slopes = self._surrogate(both_scores(X @ coef + intercept), belief)
            slopes = weight[:, None] * slopes[:, -n_free:]
            size, pull = smooth(coef)
            gradient = X.T @ slopes - np.outer(spread.mean_, slopes.sum(axis=0)) + self.alpha * pull
            value = weight @ values + self.alpha * np.sum(size)
            return value / total, np.vstack([gradient / scale, slopes.sum(axis=0)]) / total

        l1 = np.vstack([self.alpha * l1_share / total / scale, [0]]).repeat(n_free, axis=1)
        free, self.n_iter_ = _minimise(objective, l1, self.max_iter)
        return np.vstack(unpack(free))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _is_soft(y: ArrayLike) -> bool:
    shape = np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def _ridge(share: float) -> Smooth:
    return lambda coef: (share * coef**2 / 2, share * coef)


def _minimise(
    objective: Callable[[Floats], tuple[float, Floats]], l1: Floats, max_iter: int
) -> tuple[Floats, int]:
    """Minimise objective(w) + Σ l1·|w|. Splitting w into two positive parts makes that smooth."""
    signs = np.array([1.0, -1.0] if l1.any() else [1.0])

    def split(flat: Floats) -> tuple[float, Floats]:
        parts = flat.reshape(-1, *l1.shape)
        value, gradient = objective(np.tensordot(signs, parts, 1))
        return value + (l1 * parts).sum(), (np.multiply.outer(signs, gradient) + l1).ravel()

    found = minimize(
        split,
        np.zeros(len(signs) * l1.size),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, np.inf) if l1.any() else None,
        options={"maxiter": max_iter, "maxls": 50, "ftol": 1e-11, "gtol": 1e-6},
    )
    if found.status == 1:
        warnings.warn("The fit ran out of steps. Raise max_iter.", ConvergenceWarning, stacklevel=4)
    return np.tensordot(signs, found.x.reshape(-1, *l1.shape), 1), found.nit

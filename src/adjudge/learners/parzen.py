"""The Parzen classifier: Bayes's rule on a kernel estimate of each class's density."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.validation import check_is_fitted, validate_data

from adjudge.errors import InputError
from adjudge.learners.base import ScoredByLoss
from adjudge.learners.targets import (
    decision_values,
    encode,
    loss_over,
    require_non_negative,
    require_rows,
)
from adjudge.losses import ClassLoss
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import chunks, in_chunks

_TUNING_ROWS = 1000  # whose leave-one-out error is measured
_N_WIDTHS = 16
_LEAST_EXPONENT = -80  # adds nothing beside 1, and exp is slow where it underflows


class ParzenClassifier(ScoredByLoss, BaseEstimator):
    """P(class | x) ∝ Σ exp(−‖x − row‖² / 2·bandwidth²), over that class's rows (Parzen, 1962).

    All features share one bandwidth, so standardise those that are in different units.

    Args:
        bandwidth: The standard deviation of the Gaussian kernel. By default, the one whose
            leave-one-out probabilities have the least squared error.
        loss: What `predict` minimises: costs indexed [true, predicted], a name or a loss.

    Attributes:
        classes_: The classes, sorted.
        bandwidth_: The bandwidth that is used.

    Examples:
        >>> ParzenClassifier().fit([[0], [1], [5], [6]], [0, 0, 1, 1]).predict([[4]])
        array([1])
    """

    def __init__(
        self, bandwidth: float | None = None, *, loss: ClassLoss | str | ArrayLike | None = None
    ) -> None:
        self.bandwidth = bandwidth
        self.loss = loss

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the rows, and choose the bandwidth if none was given."""
        if self.bandwidth is not None:
            require_non_negative("bandwidth", self.bandwidth)
            if not self.bandwidth:
                raise InputError("bandwidth is 0. Give a positive number, or None.")
        rows = validate_data(self, X, dtype=float)
        self.classes_, codes = encode(y)
        require_rows(len(rows), len(codes))
        self.loss_ = loss_over(self.loss, self.classes_)
        order = codes.argsort(kind="stable")
        self._centre = rows.mean(axis=0)  # far from the origin, the distances would lose digits
        self._rows, codes = rows[order] - self._centre, codes[order]
        self._starts = np.searchsorted(codes, np.arange(len(self.classes_)))
        self.bandwidth_ = self.bandwidth or self._tuned(codes)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Rows × classes probabilities, in the order of `classes_`."""
        check_is_fitted(self)

        def posterior(rows: Floats) -> Floats:
            squares = euclidean_distances(rows, self._rows, squared=True)
            return self._posterior(squares - squares.min(axis=1, keepdims=True), self.bandwidth_)

        rows = validate_data(self, X, dtype=float, reset=False) - self._centre
        return in_chunks(posterior, rows, len(self._rows))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The decision with the least expected loss."""
        proba = self.predict_proba(X)
        return decision_values(self.loss_, self.classes_)[self.loss_.decide(proba)]

    def _posterior(self, excess: Floats, bandwidth: float) -> Floats:
        """From queries × rows squared distances, less each query's smallest."""
        kernel = excess * (-0.5 / bandwidth**2)
        np.exp(np.maximum(kernel, _LEAST_EXPONENT, out=kernel), out=kernel)
        masses = np.add.reduceat(kernel, self._starts, axis=1)
        return masses / masses.sum(axis=1, keepdims=True)

    def _tuned(self, codes: Ints) -> float:
        held = np.arange(len(codes))[:: -(-len(codes) // _TUNING_ROWS)]
        parts = [held[part] for part in chunks(len(held), len(codes))]

        def to_others(part: Ints) -> Floats:
            squares = euclidean_distances(self._rows[part], self._rows, squared=True)
            squares[np.arange(len(part)), part] = np.inf
            return squares

        # A row's copies say nothing about the scale, and rounding may leave them a little apart.
        spread = np.vdot(self._rows, self._rows) / len(codes)
        tiny = 1e-12 * spread
        nearest = np.concatenate(
            [each.min(axis=1, where=each > tiny, initial=np.inf) for each in map(to_others, parts)]
        )
        if not np.isfinite(typical := np.median(nearest)):
            return 1.0  # all the rows are alike, so every bandwidth is as good
        # From well within the nearest row to the spread of all the rows.
        widths = np.geomspace(np.sqrt(typical) / 8, np.sqrt(spread), _N_WIDTHS)
        errors = np.zeros(len(widths))
        for part in parts:
            excess, truth = to_others(part), codes[part, None] == np.arange(len(self.classes_))
            # Single precision is enough to choose by, in units that cannot overflow it.
            excess = ((excess - excess.min(axis=1, keepdims=True)) / spread).astype(np.float32)
            for place, width in enumerate((widths / np.sqrt(spread)).tolist()):
                errors[place] += ((self._posterior(excess, width) - truth) ** 2).sum()
        return float(widths[errors.argmin()])

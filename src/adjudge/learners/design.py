"""The design matrix of a linear model: standardised, with a column of ones, dense or sparse.

Weights are scores × (features + 1) and scores are scores × rows, since NumPy reduces across a few
long rows many times faster than along many short ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from adjudge.learners.lbfgs import InverseHessian
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import chunks

_SAMPLE = 2000  # rows, which are enough to show the features' centre and spread
_ROWS_PER_FEATURE = 10  # in the sample behind a Hessian
_OUTLIER = 1e4  # standard deviations, beyond which a value needs double precision
_MOST_AXES = 400
_LARGE = 100_000  # values


def precision(n_values: int) -> type[np.floating]:
    """Single precision for large inputs. Its error is far below the noise of any training set."""
    return np.float32 if n_values > _LARGE else np.float64


@dataclass(frozen=True)
class DesignMatrix:
    """(X - centre) / scale, then ones. Leading axes of a dense matrix hold separate problems."""

    matrix: Any
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, X: Any, dtype: DTypeLike, alpha: float, weight: Floats | None = None) -> Self:
        """A feature's scale allows for `alpha`, the ridge on its raw coefficient."""
        n_rows, n_features = X.shape
        weight = np.ones(n_rows) if weight is None else weight
        least = np.sqrt(alpha / weight.sum())
        if sparse.issparse(X):
            X, scale = sparse.csr_array(X), np.full(n_features, least)
            np.maximum.at(scale, X.indices, np.abs(X.data))
            scale[scale == 0] = 1
            scaled = sparse.csr_array((X.data / scale[X.indices], X.indices, X.indptr), X.shape)
            ones = sparse.csr_array(np.ones((n_rows, 1)))
            matrix = sparse.hstack([scaled, ones], format="csr", dtype=dtype)
            return cls(matrix, np.zeros(n_features), scale)
        some = slice(None, None, -(-n_rows // _SAMPLE))
        centre, variance = _moments(X[some], weight[some] / weight[some].sum())
        scale = np.sqrt(variance + least**2)
        scale = np.append(np.where(scale > 0, scale, 1), 1).astype(dtype)
        matrix = np.ones((n_rows, n_features + 1), dtype)
        np.subtract(X, centre, out=matrix[:, :-1], casting="same_kind")
        matrix /= scale
        if dtype != np.float64 and not -_OUTLIER < matrix.min() <= matrix.max() < _OUTLIER:
            return cls.of(X, np.float64, alpha, weight)
        return cls(matrix, centre, scale[:-1].astype(float))

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self.matrix.dtype

    def take(self, rows: Ints) -> Self:
        return replace(self, matrix=self.matrix[rows])

    def scores(self, weights: Floats) -> Floats:
        """Scores × rows, for scores × (features + 1) weights."""
        if sparse.issparse(self.matrix):
            return np.ascontiguousarray((self.matrix @ weights.T).T)
        return weights @ self.matrix.mT

    def gradient(self, slopes: Floats) -> Floats:
        """The gradient in the weights, from the scores × rows gradient in the scores."""
        return np.ascontiguousarray(slopes @ self.matrix)

    def per_weight(self, per_coefficient: float, power: int) -> Floats:
        """A penalty on a power of the raw coefficients, as one on the weights."""
        return np.append(per_coefficient / self.scale**power, 0).astype(self.dtype)

    def raw(self, weights: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts that give the same scores on X."""
        coefficients = weights[..., :-1] / self.scale
        return coefficients, weights[..., -1] - coefficients @ self.centre

    def inverse(self, curvature: Floats, ridge: Floats, budget: float) -> InverseHessian:
        """Roughly the inverse Hessian, from each score's curvature at each row.

        It takes each score alone: in full if that costs no more than a step, along the features'
        principal axes if finding them costs at most `budget` steps, or else along the features.
        """
        *batch, n_rows, width = self.matrix.shape
        n_scores, n_sampled = curvature.shape[-2], min(n_rows, self._n_wanted)
        step = 4 * n_rows * (width + 20) * (n_scores + 8) + 4e6 / np.prod(batch)
        n_axes = min(width, _MOST_AXES)
        axes_cost = (3 * n_sampled + 12 * n_axes) * width * n_axes * (1 + (n_axes < width))
        if sparse.issparse(self.matrix) or axes_cost > budget * step:
            return _inverse_diagonal(self.matrix, self._squares, curvature, ridge)
        sample, picked, row_weights = self._sample
        some = curvature[..., picked] * row_weights
        if n_scores * (n_sampled + 12 * width) * width**2 <= step:
            return _inverse_blocks(sample, some, ridge)
        axes, rows, squares, unexplained = self._rotated
        along = _inverse_diagonal(rows, squares, some, (ridge @ axes**2)[..., None, :])
        if n_axes == width:
            return lambda gradient: along(gradient @ axes) @ axes.mT
        across = some @ unexplained[..., None] / (width - n_axes) + ridge + 1e-10

        def inverse(gradient: Floats) -> Floats:
            rotated = gradient @ axes
            rest = (gradient - rotated @ axes.mT) / across
            return rest + (along(rotated) - rest @ axes) @ axes.mT

        return inverse

    @property
    def _n_wanted(self) -> int:
        return max(_ROWS_PER_FEATURE * self.matrix.shape[-1], _SAMPLE)

    @cached_property
    def _sample(self) -> tuple[Floats, Any, Floats]:
        """Some rows, their places, and how many rows each stands for.

        A row that holds much of a feature, which is rare or has an outlier, must be among them.
        """
        *_, n_rows, width = self.matrix.shape
        if n_rows < 2 * self._n_wanted:
            return self.matrix, slice(None), np.ones(n_rows, self.dtype)
        parts = [self.matrix[..., part, :] for part in chunks(n_rows, 32 * width)]
        totals = sum(np.einsum("...rf,...rf->...f", part, part) for part in parts)
        per_unit = 1 / np.maximum(totals, 1e-30)[..., None]
        shares = np.concatenate([part**2 @ per_unit for part in parts], axis=-2)
        importance = shares.reshape(-1, n_rows).max(axis=0) / width + 1 / n_rows
        chance = np.minimum(importance * (self._n_wanted / importance.sum()), 1)
        picked = np.flatnonzero(np.random.default_rng(0).random(n_rows) < chance)
        return self.matrix[..., picked, :], picked, 1 / chance[picked]

    @cached_property
    def _squares(self) -> Any:
        return self.matrix**2

    @cached_property
    def _rotated(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The leading axes, the sample along them, its squares, and each row's energy left over."""
        rows, _, row_weights = self._sample
        leading = _leading_axes(rows[..., :-1] * np.sqrt(row_weights)[:, None], _MOST_AXES - 1)
        axes = np.pad(leading, [(0, 0)] * (leading.ndim - 2) + [(0, 1)] * 2)
        axes[..., -1, -1] = 1
        rotated, energies = rows @ axes, np.vecdot(rows, rows)
        left_over = np.maximum(energies - np.vecdot(rotated, rotated), 1e-5 * energies)
        return axes, rotated, rotated**2, left_over


def _moments(sample: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Each feature's mean and variance, without outliers that would hide its usual values."""

    def measure(rows: Floats) -> tuple[Floats, Floats, Floats]:
        centre = rows[0] + shares @ (rows - rows[0])
        squares = (rows - centre) ** 2
        return centre, shares @ squares, squares.max(axis=0)

    centre, variance, furthest = measure(sample)
    if (suspect := np.flatnonzero(furthest > 40 * variance)).size:
        usual = measure(
            sample[:, suspect].clip(*np.quantile(sample[:, suspect], [0.03, 0.97], axis=0))
        )
        has_outliers = (usual[1] > 0) & (variance[suspect] > 100 * usual[1])
        centre[suspect[has_outliers]], variance[suspect[has_outliers]] = (
            usual[0][has_outliers],
            usual[1][has_outliers],
        )
    return centre, variance


def _leading_axes(rows: Floats, at_most: int) -> Floats:
    """Features × axes. If there are too many, roughly the leading ones, from a random sketch."""
    if rows.shape[-1] <= at_most:
        return np.linalg.eigh(rows.mT @ rows)[1]
    mixtures = np.random.default_rng(0).standard_normal((rows.shape[-2], at_most), rows.dtype)
    span = np.linalg.qr(rows.mT @ mixtures)[0]
    return span @ _leading_axes(rows @ span, at_most)


def _inverse_blocks(rows: Floats, curvature: Floats, ridge: Floats) -> InverseHessian:
    weighted = (rows * root[..., None] for root in np.moveaxis(np.sqrt(curvature), -2, 0))
    hessians = np.stack([each.mT @ each for each in weighted], axis=-3, dtype=float)
    diagonal = np.einsum("...ii->...i", hessians)
    diagonal += ridge + 1e-5 * diagonal + 1e-10
    inverses = np.linalg.inv(hessians).astype(rows.dtype)
    if inverses.shape[-3] == 1:
        return lambda gradient: gradient @ inverses[..., 0, :, :]
    return lambda gradient: (inverses @ gradient[..., None])[..., 0]


def _inverse_diagonal(rows: Any, squares: Any, curvature: Floats, ridge: Floats) -> InverseHessian:
    """The diagonal, once the features are centred where the curvature is."""
    sums = np.ascontiguousarray(curvature @ rows)
    centre = sums / (sums[..., -1:] + 1e-10)
    centre[..., -1] = 0
    diagonal = np.ascontiguousarray(curvature @ squares) * (1 + 1e-4) - sums * centre
    diagonal = np.maximum(diagonal, 0) + ridge + 1e-10

    def inverse(gradient: Floats) -> Floats:
        step = (gradient - gradient[..., -1:] * centre) / diagonal
        step[..., -1] -= np.vecdot(step, centre)
        return step

    return inverse

"""Kernel ridge for one penalty, with a free intercept and exact leave-one-out residuals.

A left-out residual is the ordinary one over one minus the row's leverage. A few Cholesky
factorisations cost far less than the eigendecomposition that would serve every penalty. Each row's
squared error counts by its weight.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.lapack import dtrtri

from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import chunks, in_chunks
from adjudge.structured.kernels import Kernel

_ROUNDING = 1e-5  # more than rounding can take from a kernel matrix's eigenvalues


@dataclass(frozen=True)
class RidgeSolution:
    """Predictions are kernel values @ coefficients + intercept."""

    alpha: float
    coefficients: Floats
    intercept: Floats
    residuals: Callable[[Ints], Floats]  # of some rows, each left out in turn


class ExactRidge:
    """Every row is a landmark."""

    def __init__(self, kernel: Kernel, features: Any, weights: Floats) -> None:
        self.weights, self._shares, self._roots = weights, weights / weights.sum(), weights**0.5
        self.gram = kernel(features, features)
        self.centre = self._shares @ self.gram
        self.gram -= self.centre
        self.gram -= (self.centre - self._shares @ self.centre)[:, None]
        self.gram *= self._roots
        self.gram *= self._roots[:, None]

    def solve(self, targets: Floats, alpha: float) -> RidgeSolution:
        alpha, mean = max(alpha, _ROUNDING * self.weights.mean()), self._shares @ targets
        root = dtrtri(_factor(self.gram.copy(), alpha), lower=True, overwrite_c=True)[0]
        scale = self._roots[:, None]
        coefficients = scale * (root.T @ (root @ (scale * (targets - mean))))
        coefficients -= np.outer(self._shares, coefficients.sum(axis=0))
        slack = alpha * np.einsum("ij,ij->j", root, root) - self._shares
        residuals = alpha * coefficients / (self.weights * slack.clip(min=1e-12))[:, None]
        return RidgeSolution(
            alpha, coefficients, mean - self.centre @ coefficients, residuals.__getitem__
        )


class NystroemRidge:
    """Only some rows are landmarks. The others are read a chunk at a time."""

    def __init__(self, kernel: Kernel, features: Any, weights: Floats, landmarks: Any) -> None:
        self.weights, self._shares = weights, weights / weights.sum()
        self.kernel, self.features, self.landmarks = kernel, features, landmarks
        self.gram = kernel(landmarks, landmarks) + _ROUNDING * np.eye(landmarks.shape[0])
        self._targets: Floats | None = None

    def solve(self, targets: Floats, alpha: float) -> RidgeSolution:
        if targets is not self._targets:
            self._read(targets)
        factor = _factor(self._scatter + alpha * self.gram, self._noise)
        coefficients = cho_solve((factor, True), self._moments, check_finite=False)
        mean = self._shares @ targets

        def residuals(rows: Ints) -> Floats:
            values = self.kernel(self.features[rows], self.landmarks) - self.centre
            white = solve_triangular(factor, values.T, lower=True, check_finite=False)
            slack = (
                1 - self._shares[rows] - self.weights[rows] * np.einsum("ij,ij->j", white, white)
            )
            return (targets[rows] - mean - values @ coefficients) / slack.clip(min=1e-12)[:, None]

        intercept = mean - self.centre @ coefficients
        return RidgeSolution(
            alpha, coefficients, intercept, lambda rows: in_chunks(residuals, rows, len(factor))
        )

    def _read(self, targets: Floats) -> None:
        n_landmarks, mean = len(self.gram), self._shares @ targets
        sums, scatter = np.zeros(n_landmarks), np.zeros_like(self.gram)
        self._targets, self._moments = targets, np.zeros((n_landmarks, targets.shape[1]))
        for part in chunks(len(targets), n_landmarks // 4):
            values = self.kernel(self.features[part], self.landmarks)
            sums += self.weights[part] @ values
            roots = np.sqrt(self.weights[part, None])
            values *= roots
            scatter += values.T @ values
            self._moments += values.T @ (roots * (targets[part] - mean))
        self.centre, self._noise = sums / self.weights.sum(), 1e-14 * scatter.trace()
        self._scatter = scatter - np.outer(sums, self.centre)


def _factor(matrix: Floats, ridge: float) -> Floats:
    """The lower Cholesky factor of a symmetric matrix plus a ridge. The matrix is overwritten."""
    matrix.flat[:: len(matrix) + 1] += ridge
    return cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)

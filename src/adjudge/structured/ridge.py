"""Kernel ridge regression that tunes itself by leave-one-out error.

One eigendecomposition gives that error exactly for every penalty. Each kernel gets its own
penalty, and the kernels are blended by the same error, so the result is still a weighted mean of
the training targets. Large sets are handled through a random subset of landmarks (Nyström).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import chunks, in_chunks
from adjudge.structured.kernels import FAMILIES, Kernel, kernels_for, whitening
from adjudge.structured.layout import Point

_ALPHAS = 10 ** np.arange(-4, 3.1, 0.5)
_TRIAL_ROWS = 1000  # on which kernels compete, when the set is too large to try all in full
_TUNING_ROWS = 4000  # whose leave-one-out error is measured
_ROWS_TIMES_KERNELS = 20_000
_MOST_MANHATTAN = 1e10  # differences; no matrix product speeds them up


@dataclass(frozen=True)
class Member:
    kernel: Kernel
    alpha: float
    coefficients: Floats
    intercept: Floats


@dataclass(frozen=True)
class KernelBlend:
    """A weighted mean of kernel ridge regressions that share their landmarks."""

    landmarks: Any
    members: list[Member]
    weights: Floats

    def __call__(self, features: Any) -> Point:
        predictions = (
            weight * (one.kernel.times(features, self.landmarks, one.coefficients) + one.intercept)
            for weight, one in zip(self.weights, self.members, strict=True)
        )
        return Point.of(sum(predictions, np.zeros(())))


@dataclass(frozen=True)
class RidgeFit:
    blend: KernelBlend
    left_out: Floats  # the prediction for each measured row by the model fitted without it


def fit_ridge(
    features: Any,
    targets: Floats,
    *,
    kernel: str | Kernel = "auto",
    alpha: float | None = None,
    n_landmarks: int = 2000,
    seed: int = 0,
    guide: Floats | None = None,
    measure_all: bool = False,
) -> RidgeFit:
    """Regress the targets on the features.

    Args:
        guide: Other targets on which to tune, and to report left-out predictions.
        measure_all: Whether those predictions must cover every row of a large set.
    """
    guide = targets if guide is None else guide
    n_rows = len(targets)
    shuffled = np.random.default_rng(seed).permutation(n_rows)
    kernels = _candidates(features, shuffled, kernel, n_landmarks)
    if n_rows <= n_landmarks:
        landmarks, measured = features, np.arange(n_rows)
    else:
        kernels = _ranked(features, guide, shuffled, kernels)
        kernels = kernels[: max(1, _ROWS_TIMES_KERNELS // n_rows)]
        landmarks = features[shuffled[:n_landmarks]]
        measured = np.arange(n_rows) if measure_all else shuffled[:_TUNING_ROWS]
    members, left_out = [], []
    for one in kernels:
        basis = (
            _exact(one, features) if landmarks is features else _nystroem(one, features, landmarks)
        )
        moments = basis.moments(targets)
        fit = _Path(basis, guide, moments if guide is targets else basis.moments(guide))
        chosen = alpha or _ALPHAS[fit.errors(shuffled[:_TUNING_ROWS]).argmin()]
        coefficients = basis.rotation @ (moments / (basis.energies + chosen)[:, None])
        intercept = targets.mean(axis=0) - basis.centre @ coefficients
        members.append(Member(one, float(chosen), coefficients, intercept))
        left_out.append(fit.left_out(measured, chosen))
    weights = _blend_weights([prediction - guide[measured] for prediction in left_out])
    used = [member for member, weight in zip(members, weights, strict=True) if weight]
    blend = KernelBlend(landmarks.copy(), used, weights[weights > 0])
    return RidgeFit(blend, np.tensordot(weights, left_out, axes=1))


@dataclass(frozen=True)
class KernelFeatures:
    """Features whose inner products approximate a kernel, for the surrogates fitted by descent."""

    kernel: Kernel
    landmarks: Any
    whitening: Floats

    @classmethod
    def fit(
        cls, features: Any, targets: Floats, kernel: str | Kernel, n_landmarks: int, seed: int
    ) -> "KernelFeatures":
        shuffled = np.random.default_rng(seed).permutation(len(targets))
        kernels = _candidates(features, shuffled, kernel, n_landmarks)
        best = _ranked(features, targets, shuffled, kernels)[0]
        landmarks = features[shuffled[:n_landmarks]]
        return cls(best, landmarks, whitening(best, landmarks).astype(np.float32))

    def __call__(self, features: Any) -> Floats:
        def lift(part: Any) -> Floats:
            return self.kernel(part, self.landmarks).astype(np.float32) @ self.whitening

        return in_chunks(lift, features, len(self.whitening))


def _candidates(
    features: Any, shuffled: Ints, kernel: str | Kernel, n_landmarks: int
) -> list[Kernel]:
    if isinstance(kernel, Kernel):
        return [kernel]
    families = FAMILIES if kernel == "auto" else (kernel,)
    differences = features.size * min(len(shuffled), n_landmarks)
    if kernel == "auto" and (sparse.issparse(features) or differences > _MOST_MANHATTAN):
        families = tuple(family for family in families if family != "laplacian")
    return kernels_for(features[shuffled[:_TRIAL_ROWS]], families)


def _ranked(features: Any, targets: Floats, shuffled: Ints, kernels: list[Kernel]) -> list[Kernel]:
    """The kernels from best to worst, on a sample."""
    trial = shuffled[:_TRIAL_ROWS]
    features, targets = features[trial], targets[trial]

    def error(kernel: Kernel) -> float:
        basis = _exact(kernel, features)
        return _Path(basis, targets, basis.moments(targets)).errors(np.arange(len(trial))).min()

    return sorted(kernels, key=error) if len(kernels) > 1 else kernels


@dataclass(frozen=True)
class _Basis:
    """Centred, orthogonal features of the training rows: (kernel values - centre) @ rotation."""

    centre: Floats
    rotation: Floats
    energies: Floats  # the squared norm of each
    rows: Callable[[Ints], Floats]
    moments: Callable[[Floats], Floats]  # their products with some targets


def _exact(kernel: Kernel, features: Any) -> _Basis:
    gram = kernel(features, features)
    centre = gram.mean(axis=0)
    gram -= centre
    gram -= (centre - centre.mean())[:, None]
    energies, vectors = np.linalg.eigh(gram)
    kept = energies > 1e-10
    energies, vectors = energies[kept], vectors[:, kept] - vectors[:, kept].mean(axis=0)
    rows = vectors * np.sqrt(energies)
    return _Basis(centre, rows / energies, energies, rows.__getitem__, lambda y: rows.T @ y)


def _nystroem(kernel: Kernel, features: Any, landmarks: Any) -> _Basis:
    n_rows, n_landmarks = features.shape[0], landmarks.shape[0]
    sums, scatter = np.zeros(n_landmarks), np.zeros((n_landmarks, n_landmarks))
    for part in chunks(n_rows, n_landmarks // 4):
        values = kernel(features[part], landmarks)
        sums += values.sum(axis=0)
        scatter += values.T @ values
    centre, white = sums / n_rows, whitening(kernel, landmarks)
    energies, vectors = np.linalg.eigh(white.T @ (scatter - np.outer(sums, centre)) @ white)
    rotation = white @ vectors

    def rows(which: Ints) -> Floats:
        return (kernel(features[which], landmarks) - centre) @ rotation

    def moments(targets: Floats) -> Floats:
        mean, parts = targets.mean(axis=0), chunks(n_rows, n_landmarks)
        products = (kernel(features[part], landmarks).T @ (targets[part] - mean) for part in parts)
        return rotation.T @ sum(products)

    return _Basis(centre, rotation, energies.clip(min=0), rows, moments)


@dataclass(frozen=True)
class _Path:
    """Leave-one-out predictions for any penalty: the residual over one minus the leverage."""

    basis: _Basis
    targets: Floats
    moments: Floats

    def errors(self, which: Ints) -> Floats:
        rows, centred = self.basis.rows(which), self.targets[which] - self.targets.mean(axis=0)
        squares = rows**2
        return np.array([(self._residuals(rows, squares, centred, a) ** 2).sum() for a in _ALPHAS])

    def left_out(self, which: Ints, alpha: float) -> Floats:
        mean = self.targets.mean(axis=0)

        def predict(part: Ints) -> Floats:
            rows, targets = self.basis.rows(part), self.targets[part]
            return targets - self._residuals(rows, rows**2, targets - mean, alpha)

        return in_chunks(predict, which, len(self.moments))

    def _residuals(self, rows: Floats, squares: Floats, centred: Floats, alpha: float) -> Floats:
        shrink = 1 / (self.basis.energies + alpha)
        slack = 1 - 1 / len(self.targets) - squares @ shrink
        return (centred - rows @ (self.moments * shrink[:, None])) / slack.clip(min=1e-12)[:, None]


def _blend_weights(residuals: list[Floats]) -> Floats:
    """The weights, at least 0 and summing to 1, whose mean of the residuals is smallest."""
    columns = np.column_stack([residual.ravel() for residual in residuals])
    columns /= np.linalg.norm(columns) or 1
    # Any multiple of the best weights is best for its own sum, so a soft constraint is exact.
    weights = nnls(np.vstack([columns, np.ones(len(residuals))]), np.append(0 * columns[:, 0], 1))[
        0
    ]
    return weights / weights.sum()

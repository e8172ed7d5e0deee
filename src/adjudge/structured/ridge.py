"""Kernel ridge regression that tunes itself by leave-one-out error.

Each kernel gets its own penalty, and the kernels are blended by the same error, so the result is
still a weighted mean of the training targets. Large sets are handled through a random subset of
landmarks (Nyström; Williams and Seeger, 2001). Decoding the regressed embedding is consistent for
the loss (Ciliberto, Rosasco and Rudi, 2016).

scikit-learn's `KernelRidge` has neither an intercept nor leave-one-out residuals, on which the
tuning, the blend and the stacked models all rest.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import in_chunks
from adjudge.structured.kernels import FAMILIES, Kernel, kernels_for, whitening
from adjudge.structured.layout import Point, Truth
from adjudge.structured.ridge_systems import ExactRidge, NystroemRidge, RidgeSolution

_ALPHAS = 10 ** np.arange(-4, 3.1, 0.5)
_TRIAL_ROWS = 1000  # on which kernels compete, when the set is too large to try all in full
_TUNING_ROWS = 2000  # whose leave-one-out error is measured
_ROWS_TIMES_KERNELS, _MOST_KERNELS = 20_000, 3  # of a large set
_UNEVEN = 3  # times the spread of another feature
_MOST_MANHATTAN = 1e10  # differences; no matrix product speeds them up


@dataclass(frozen=True)
class KernelRidgeMember:
    kernel: Kernel
    alpha: float
    coefficients: Floats  # landmarks × targets
    intercept: Floats


@dataclass(frozen=True)
class KernelBlend:
    """A weighted mean of kernel ridge regressions that share their landmarks."""

    units: Floats | None  # by which the features are divided
    landmarks: Any
    members: list[KernelRidgeMember]
    weights: Floats

    def __call__(self, features: Any) -> Point:
        features = features if self.units is None else features / self.units
        features = features.tocsr() if sparse.issparse(features) else features
        predictions = (
            weight * (one.kernel.times(features, self.landmarks, one.coefficients) + one.intercept)
            for weight, one in zip(self.weights, self.members, strict=True)
        )
        return Point.of(sum(predictions, np.zeros(())))


@dataclass(frozen=True)
class RidgeFit:
    blend: KernelBlend
    measured: Ints
    left_out: Floats  # the prediction for each measured row by the model fitted without it


def fit_ridge(
    features: Any,
    targets: Floats,
    weights: Floats | None = None,
    *,
    kernel: str | Kernel = "auto",
    alpha: float | None = None,
    n_landmarks: int = 2000,
    seed: int = 0,
    tuning_targets: Floats | None = None,
    measure_all: bool = False,
) -> RidgeFit:
    """Regress the targets on the features.

    Args:
        features: Rows × features, dense or sparse.
        targets: Rows × dimensions of the embedding.
        weights: A positive number for each row; by default 1.
        tuning_targets: Other targets on which to tune, and to report left-out predictions.
        measure_all: Whether those predictions must cover every row of a large set.
    """
    tuning_targets = targets if tuning_targets is None else tuning_targets
    n_rows = len(targets)
    weights = np.ones(n_rows) if weights is None else weights
    shuffled = np.random.default_rng(seed).permutation(n_rows)
    units = _units(features, tuning_targets, weights, shuffled) if kernel == "auto" else None
    features = features if units is None else features / units
    kernels = _candidates(features, shuffled, kernel, n_landmarks)
    tuning = measured = shuffled[:_TUNING_ROWS]
    if n_rows <= n_landmarks:
        landmarks, measured = features, np.arange(n_rows)
    else:
        n_kernels = np.clip(_ROWS_TIMES_KERNELS // n_rows, 1, _MOST_KERNELS)
        kernels = _ranked(features, tuning_targets, weights, shuffled, kernels)[:n_kernels]
        landmarks = features[shuffled[:n_landmarks]]
        measured = np.arange(n_rows) if measure_all else tuning
    members: list[KernelRidgeMember] = []
    left_out = []
    for one in kernels:
        system = (
            ExactRidge(one, features, weights)
            if landmarks is features
            else NystroemRidge(one, features, weights, landmarks)
        )
        if alpha is None:
            start = members[-1].alpha if members else 1.0
            solved = _tuned(system, tuning_targets, tuning, start)[1]
        else:
            solved = system.solve(tuning_targets, alpha)
        left_out.append(tuning_targets[measured] - solved.residuals(measured))
        if tuning_targets is not targets:
            solved = system.solve(targets, solved.alpha)
        members.append(KernelRidgeMember(one, solved.alpha, solved.coefficients, solved.intercept))
    shares = blend_weights(left_out, tuning_targets[measured], weights[measured])
    used = [member for member, share in zip(members, shares, strict=True) if share]
    blend = KernelBlend(units, landmarks.copy(), used, shares[shares > 0])
    return RidgeFit(blend, measured, np.tensordot(shares, left_out, axes=1))


@dataclass(frozen=True)
class KernelFeatures:
    """Features whose inner products approximate a kernel, for the surrogates fitted by descent."""

    kernel: Kernel
    landmarks: Any
    whitening: Floats

    @classmethod
    def fit(
        cls, features: Any, truth: Truth, kernel: str | Kernel, n_landmarks: int, seed: int
    ) -> "KernelFeatures":
        shuffled = np.random.default_rng(seed).permutation(len(truth.table))
        kernels = _candidates(features, shuffled, kernel, n_landmarks)
        best = _ranked(features, truth.table, truth.row_weights, shuffled, kernels)[0]
        landmarks = features[shuffled[:n_landmarks]]
        return cls(best, landmarks, whitening(best, landmarks).astype(np.float32))

    def __call__(self, features: Any) -> Floats:
        def lift(part: Any) -> Floats:
            return self.kernel(part, self.landmarks).astype(np.float32) @ self.whitening

        return in_chunks(lift, features, len(self.whitening))


def _units(features: Any, targets: Floats, weights: Floats, shuffled: Ints) -> Floats | None:
    """The features' standard deviations, if they differ widely and scaling lowers the error."""
    if sparse.issparse(features):
        return None
    spread, trial = features.std(axis=0), shuffled[: _TRIAL_ROWS // 2]
    varies = np.ptp(features, axis=0) > 0
    if not varies.any() or spread.max() <= _UNEVEN * spread[varies].min():
        return None
    units, sample = np.where(varies, spread, 1), features[trial]
    raw, even = (
        _least_error(kernels_for(rows, ("exponential",))[0], rows, targets[trial], weights[trial])
        for rows in (sample, sample / units)
    )
    return units if even < raw else None


def _least_error(kernel: Kernel, features: Any, targets: Floats, weights: Floats) -> float:
    return _tuned(ExactRidge(kernel, features, weights), targets, np.arange(len(targets)), 1.0)[0]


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


def _ranked(
    features: Any, targets: Floats, weights: Floats, shuffled: Ints, kernels: list[Kernel]
) -> list[Kernel]:
    """The kernels from best to worst, on a sample."""
    trial = shuffled[:_TRIAL_ROWS]
    error = partial(
        _least_error, features=features[trial], targets=targets[trial], weights=weights[trial]
    )
    return sorted(kernels, key=error) if len(kernels) > 1 else kernels


def _tuned(
    system: ExactRidge | NystroemRidge, targets: Floats, rows: Ints, start: float
) -> tuple[float, RidgeSolution]:
    """Step through the grid of penalties for as long as the leave-one-out error falls."""

    def attempt(place: int) -> tuple[float, RidgeSolution]:
        solved = system.solve(targets, float(_ALPHAS[place]))
        return float((system.weights[rows] @ solved.residuals(rows) ** 2).sum()), solved

    # Start away from both ends of the grid, where the error is too flat to follow.
    first = place = int(np.abs(_ALPHAS - np.clip(start, 0.03, 30)).argmin())
    best = attempt(place)
    for step in -1, 1:
        while 0 <= place + step < len(_ALPHAS):
            if (found := attempt(place + step))[0] >= best[0] * (1 - 1e-4):
                break
            best, place = found, place + step
        if place != first:
            break
    return best


def blend_weights(predictions: list[Floats], targets: Floats, row_weights: Floats) -> Floats:
    """The weights, at least 0 and summing to 1, whose blend has the least squared error."""
    roots = np.sqrt(row_weights)[:, None]
    columns = np.column_stack([(roots * (one - targets)).ravel() for one in predictions])
    columns /= np.linalg.norm(columns) or 1
    # The objective is homogeneous, so penalising the sum and then rescaling is exact.
    wanted = np.append(np.zeros(len(columns)), 1)
    weights = nnls(np.vstack([columns, np.ones(len(predictions))]), wanted)[0]
    return weights / weights.sum()

"""Where items lie in the space of their features, and two ways to smooth beliefs over it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats

MAX_REFERENCES = 10_000  # items whose beliefs are smoothed; all others are placed among them
_MAX_DIMENSIONS = 128
_LANDMARKS = 500
N_NEIGHBOURS = 10
_RIDGE = 0.5
_JITTER = 1e-4  # keeps the ridge solvable where landmarks coincide
_SAME_POINT = 1e-5
_CHUNK, _GROUP = 256, 8  # points searched at once, and references in a group
_SPARE = 4  # candidates beyond the neighbours, for the point itself and for rounding


@dataclass(frozen=True, eq=False)
class Space:
    """A linear map of the features to points that are centred, with mean squared norm 1."""

    centre: Floats
    axes: Floats

    @classmethod
    def of(cls, features: Floats) -> "Space":
        centre, spread = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
        varies = spread > 1e-7 * np.abs(centre)
        scale = np.where(varies, 1.0, 0.0)
        # An embedding's columns share a unit, so their sizes matter. Age and income do not.
        if varies.any() and spread.max() > 5 * np.exp(np.log(spread[varies]).mean()):
            scale[varies] = 1 / spread[varies]
        points = ((features - centre) * scale).astype(np.float32)
        axes = np.eye(len(scale)) if len(scale) <= _MAX_DIMENSIONS else _principal_axes(points)
        size = np.sqrt(((points @ axes) ** 2).sum(axis=1).mean())
        return cls(centre, scale[:, None] * axes / (size or 1))

    def place(self, features: Floats) -> Floats:
        return ((features - self.centre) @ self.axes).astype(np.float32)


def _principal_axes(points: Floats) -> Floats:
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(points, min(_MAX_DIMENSIONS, len(points)), n_iter=2, random_state=0)[2].T


def kernel(points: Floats, others: Floats) -> Floats:
    """The Gaussian kernel between two sets of points."""
    exponent = _negated_squared_distances(points, others)
    return np.exp(exponent, out=exponent)


def _negated_squared_distances(points: Floats, others: Floats) -> Floats:
    """The norms join as two more coordinates, so that one matrix product does all the work."""
    own, other = (np.einsum("ij,ij->i", x, x) for x in (points, others))
    left = np.column_stack([2 * points, -own, -np.ones_like(own)])
    return left @ np.column_stack([others, np.ones_like(other), other]).T


def neighbours(
    points: Floats, references: Floats, count: int, *, are_references: bool = False
) -> tuple[csr_array, NDArray[np.intp]]:
    """Points × references weights that average the nearest, and the reference at each point or -1.

    Points that `are_references` are the first of them, and none is its own neighbour.
    """
    count = max(min(count, len(references) - 1), 1)
    nearest, twins = np.empty((len(points), count), np.intp), np.empty(len(points), np.intp)
    for rows, found in _candidates(points, references, count + _SPARE):
        # Differences, unlike matrix products, round the same whichever points come together.
        gaps = points[rows, None] - references[found]
        distances = np.einsum("ijd,ijd->ij", gaps, gaps)
        if are_references:
            distances[found == rows[:, None]] = np.inf
        nearest[rows] = np.take_along_axis(found, np.lexsort((found, distances))[:, :count], 1)
        # Among references at one point, the first stands for all.
        twins[rows] = np.where(distances < _SAME_POINT**2, found, len(references)).min(axis=1)
    parts = np.full(nearest.size, 1 / count), nearest.ravel(), np.arange(len(points) + 1) * count
    averages = csr_array(parts, shape=(len(points), len(references)))
    return averages, np.where(twins < len(references), twins, -1)


def _candidates(
    points: Floats, references: Floats, count: int
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """For each chunk of the points, its rows and their nearest references in no order.

    scikit-learn's search works in double precision and takes twice as long. Here the references
    are dealt into groups, and only the groups with the nearest members are searched in full.
    """
    n, count = len(references), min(count, len(references))
    n_groups = max(-(-n // _GROUP), count)
    # Closeness is 2 p·r - |r|², and the rows that fill up the last groups are far from any point.
    table = np.zeros((n_groups * _GROUP, references.shape[1] + 1), np.float32)
    table[:n, :-1], table[:n, -1], table[n:, -1] = references, (references**2).sum(axis=1), 1e30
    for start in range(0, len(points), _CHUNK):
        chunk = points[start : start + _CHUNK]
        closeness = np.column_stack([2 * chunk, np.full(len(chunk), -1, np.float32)]) @ table.T
        best = closeness.reshape(len(chunk), _GROUP, n_groups).max(axis=1)
        groups = np.argpartition(best, -count)[:, -count:]
        members = (groups[:, :, None] + n_groups * np.arange(_GROUP)).reshape(len(chunk), -1)
        top = np.argpartition(np.take_along_axis(closeness, members, 1), -count)[:, -count:]
        yield np.arange(start, start + len(chunk)), np.take_along_axis(members, top, 1)


class Ridge:
    """Kernel ridge regression over the references, through landmarks (Williams and Seeger, 2001).

    One factorisation gives the leave-one-out predictions of every round, where scikit-learn's
    `RidgeCV` would factorise again for each.
    """

    def __init__(self, references: Floats) -> None:
        self.landmarks = references[:_LANDMARKS]
        similarity = kernel(references, self.landmarks)
        self.usual = similarity.mean(axis=0)
        similarity -= self.usual
        penalty = kernel(*[self.landmarks.astype(float)] * 2) + _JITTER * np.eye(len(self.usual))
        exact = similarity.astype(float)
        root = np.linalg.cholesky(exact.T @ exact + _RIDGE * penalty)
        self._from_similarity = np.linalg.inv(root).T
        self._basis = similarity @ self._from_similarity.astype(np.float32)
        leverage = np.einsum("ij,ij->i", self._basis, self._basis) + 1 / len(references)
        self._leverage = np.minimum(leverage, 0.999)

    def fit(self, targets: Floats) -> tuple[Floats, Floats]:
        """For targets as classes × references, their departures from the mean as predicted.

        Returns the landmarks' coefficients, and each reference's prediction from all the others.
        """
        centred = (targets - targets.mean(axis=1, keepdims=True)).astype(np.float32)
        loadings = centred @ self._basis
        others = (loadings @ self._basis.T - self._leverage * centred) / (1 - self._leverage)
        return loadings @ self._from_similarity.T, others.astype(float)

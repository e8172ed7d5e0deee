"""Where items lie in the space of their features, and two ways to smooth beliefs over it."""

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
_SAME_POINT = 1e-5
_BLOCK_ROWS = 256
_GROUP = 32
_FAR = 1e30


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
    exponent = 2 * points @ others.T
    exponent -= (points**2).sum(axis=1)[:, None]
    exponent -= (others**2).sum(axis=1)
    return np.exp(np.minimum(exponent, 0, out=exponent), out=exponent)


def neighbours(
    points: Floats, references: Floats, count: int, *, are_references: bool = False
) -> tuple[csr_array, NDArray[np.intp]]:
    """Points × references weights that average the nearest, and the reference at each point or -1.

    A reference is not its own neighbour.
    """
    count = max(min(count, len(references) - 1), 1)
    nearest, twins = np.empty((len(points), count), np.intp), np.empty(len(points), np.intp)
    # One product gives each squared distance, less the point's own squared norm.
    width = max(-(-len(references) // _GROUP), count)
    weights = np.zeros((references.shape[1] + 1, _GROUP * width), np.float32)
    weights[-1] = _FAR
    weights[:, : len(references)] = np.vstack([-2 * references.T, (references**2).sum(axis=1)])
    for start in range(0, len(points), _BLOCK_ROWS):
        block = points[start : start + _BLOCK_ROWS]
        rows = start + np.arange(len(block))
        distances = np.hstack([block, np.ones_like(block[:, :1])]) @ weights
        if are_references:
            distances[rows - start, rows] = _FAR / 2
        nearest[rows] = _smallest(distances, count)
        gaps = ((block - references[nearest[rows, 0]]) ** 2).sum(axis=1)
        twins[rows] = np.where(gaps < _SAME_POINT**2, nearest[rows, 0], -1)
    parts = np.full(nearest.size, 1 / count), nearest.ravel(), np.arange(len(points) + 1) * count
    return csr_array(parts, shape=(len(points), len(references))), twins


def _smallest(values: Floats, count: int) -> NDArray[np.intp]:
    """The columns of each row's smallest values, in order.

    They lie in the groups of columns that have the smallest minima, so only those are sorted.
    """
    rows, width = np.arange(len(values))[:, None], values.shape[1] // _GROUP
    minima = values.reshape(len(values), _GROUP, width).min(axis=1)
    groups = np.argpartition(minima, count - 1, axis=1)[:, :count]
    columns = (groups[:, :, None] + width * np.arange(_GROUP)).reshape(len(values), -1)
    columns = columns[rows, np.argpartition(values[rows, columns], count - 1, axis=1)[:, :count]]
    return columns[rows, np.lexsort((columns, values[rows, columns]))]


class Ridge:
    """Kernel ridge regression over the references, through landmarks (Nyström's method)."""

    def __init__(self, references: Floats) -> None:
        self.landmarks = references[:_LANDMARKS]
        sizes, vectors = np.linalg.eigh(kernel(*[self.landmarks.astype(float)] * 2))
        whiten = vectors[:, sizes > 1e-4] / np.sqrt(sizes[sizes > 1e-4])
        similarity = kernel(references, self.landmarks)
        self.usual = similarity.mean(axis=0)
        basis = (similarity - self.usual) @ whiten.astype(np.float32)
        sizes, vectors = np.linalg.eigh((basis.T @ basis).astype(float))
        shrink = vectors / np.sqrt(np.maximum(sizes, 0) + _RIDGE)
        self._basis, self._from_similarity = basis @ shrink.astype(np.float32), whiten @ shrink
        self._leverage = np.minimum((self._basis**2).sum(axis=1) + 1 / len(references), 0.999)

    def fit(self, targets: Floats) -> tuple[Floats, Floats]:
        """For targets as classes × references, their departures from the mean as predicted.

        Returns the landmarks' coefficients, and each reference's prediction from all the others.
        """
        centred = (targets - targets.mean(axis=1, keepdims=True)).astype(np.float32)
        loadings = centred @ self._basis
        others = (loadings @ self._basis.T - self._leverage * centred) / (1 - self._leverage)
        return loadings @ self._from_similarity.T, others.astype(float)

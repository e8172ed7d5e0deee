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
    from sklearn.neighbors import NearestNeighbors  # scikit-learn loads slowly

    count = max(min(count, len(references) - 1), 1)
    nearest = np.zeros((len(points), count), np.intp)
    if len(points) and len(references) > 1:
        index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(references)
        nearest = index.kneighbors(None if are_references else points, return_distance=False)
    # Among references at one point, the first stands for all.
    is_twin = ((points[:, None] - references[nearest]) ** 2).sum(axis=2) < _SAME_POINT**2
    twins = np.where(is_twin, nearest, len(references)).min(axis=1)
    parts = np.full(nearest.size, 1 / count), nearest.ravel(), np.arange(len(points) + 1) * count
    averages = csr_array(parts, shape=(len(points), len(references)))
    return averages, np.where(is_twin.any(axis=1), twins, -1)


class Ridge:
    """Kernel ridge regression over the references, through landmarks (Williams and Seeger, 2001).

    One factorisation gives the leave-one-out predictions of every round, where scikit-learn's
    `RidgeCV` would factorise again for each.
    """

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

"""Kernels, with widths set by the spread of the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances, manhattan_distances

from adjudge.learners.targets import require_choice, require_non_negative
from adjudge.losses.base import Floats
from adjudge.losses.batches import in_chunks

# Values of gamma times the mean distance: smooth and rough, round and along the axes.
_SHARPNESS = {"rbf": (0.5, 2.0), "exponential": (1.0,), "laplacian": (1.0, 4.0)}
FAMILIES = tuple(_SHARPNESS)


@dataclass(frozen=True)
class Kernel:
    """exp(-gamma × distance), where the family names the distance.

    Args:
        family: "rbf" for squared Euclidean distance, "exponential" for Euclidean, or "laplacian"
            for Manhattan.
        gamma: How fast the kernel falls.
    """

    family: str
    gamma: float

    def __post_init__(self) -> None:
        require_choice("kernel", self.family, FAMILIES)
        require_non_negative("gamma", self.gamma)

    def __call__(self, rows: Any, landmarks: Any) -> Floats:
        values = _distances(self.family, rows, landmarks)
        values *= -self.gamma
        return np.exp(values, out=values)

    def times(self, rows: Any, landmarks: Any, matrix: Floats) -> Floats:
        """The kernel matrix times another, without ever holding all of it."""
        return in_chunks(lambda part: self(part, landmarks) @ matrix, rows, len(matrix))


def kernels_for(sample: Any, families: tuple[str, ...]) -> list[Kernel]:
    """A few kernels of each family, scaled to the distances within the sample."""
    kernels = []
    for family in families:
        typical = float(_distances(family, sample[:200], sample).mean()) or 1.0
        kernels += [Kernel(family, sharpness / typical) for sharpness in _SHARPNESS[family]]
    return kernels


def whitening(kernel: Kernel, landmarks: Any) -> Floats:
    """The inverse square root of the landmarks' kernel matrix, without its tiny eigenvalues."""
    values, vectors = np.linalg.eigh(kernel(landmarks, landmarks))
    kept = values > 1e-8 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def _distances(family: str, rows: Any, landmarks: Any) -> Floats:
    if not rows.shape[0]:
        return np.zeros((0, landmarks.shape[0]))
    if sparse.issparse(rows) or sparse.issparse(landmarks):
        if family == "laplacian":
            return manhattan_distances(rows, landmarks)
    elif family == "laplacian":
        return cdist(rows, landmarks, "cityblock")
    else:
        centre = landmarks.mean(axis=0)  # far from the origin, the expanded square would cancel
        rows, landmarks = rows - centre, landmarks - centre
    return euclidean_distances(rows, landmarks, squared=family == "rbf")

"""Small array steps that the label models share.

Inside the models, beliefs are classes × items: NumPy reduces across a few long rows many times
faster than along many short ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[Any]  # in double or single precision


def normalised(weights: Floats, axis: int = 0) -> Floats:
    return weights / weights.sum(axis=axis, keepdims=True)


def softmax(logits: Floats, axis: int = 0) -> Floats:
    """SciPy's softmax, without the call overhead that would dominate on small tables."""
    odds = logits - logits.max(axis=axis, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


def diagonal_tables(weights: Floats, n_classes: int) -> Floats:
    """Sources × votes × classes tables in which a source's vote adds its weight to its class."""
    return weights[:, None, None] * np.eye(n_classes)


def row_of_entry(matrix: csr_array) -> NDArray[np.intp]:
    """The row in which each stored value stands."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def largest(values: Floats, at_most: int) -> NDArray[np.intp]:
    """Where the largest positive values are. A tie at the cut is left out, whatever its order."""
    cut = np.partition(values, -at_most - 1)[-at_most - 1] if len(values) > at_most else 0.0
    return np.flatnonzero(values > max(cut * (1 + 1e-6), 1e-8))

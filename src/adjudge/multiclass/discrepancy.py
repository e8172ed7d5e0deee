"""Decoding by how far the classifiers' outputs are from each class's row of the code.

These are the Hamming and loss-based decoders of Allwein, Schapire and Singer (2000).
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adjudge.learners.simplex import softmax
from adjudge.losses.base import Floats, Ints
from adjudge.multiclass.codes import FLOOR, check_code, check_outputs, check_weights


def loss_based(outputs: ArrayLike, code: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """Class probabilities: the softmax of minus each row's weighted cross-entropy.

    Args:
        outputs: Items × classifiers, each entry the probability of that classifier's +1 side.
        code: The classes × classifiers matrix.
        weights: How much each classifier counts; by default, all the same.

    Examples:
        >>> pairs = [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
        >>> loss_based([[0.9, 0.4, 0.7]], pairs).round(4)
        array([[0.5902, 0.1148, 0.2951]])
    """
    return softmax(_scores(outputs, check_code(code), weights))[1]


def hard_decode(outputs: ArrayLike, code: ArrayLike) -> Ints:
    """The row of the code nearest to the classifiers' votes; the cross-entropy breaks ties.

    `outputs` and `code` are as for `loss_based`.
    """
    code = check_code(code)
    agreement = np.sign(check_outputs(outputs, code.shape[1]) - 0.5) @ code.T
    nearest = agreement == agreement.max(axis=1, keepdims=True)
    return np.where(nearest, _scores(outputs, code, None), -np.inf).argmax(axis=1)


def log_sides(outputs: Floats, floor: float = FLOOR, dtype: Any = float) -> Floats:
    """The log-probability of every +1 side, then of every -1 side."""
    logs = np.hstack([outputs, 1 - outputs], dtype=dtype)
    return np.log(np.maximum(logs, floor, out=logs), out=logs)


def memberships(code: Floats) -> Floats:
    """Which classes are on each side, as sides × classes in the order of `log_sides`."""
    return np.vstack([code.T > 0, code.T < 0]).astype(float)


def zero_scores(code: Floats) -> Floats:
    """Classifiers × classes: a coin toss's score for each zero, if some rows have more zeros."""
    zeros = code.T == 0
    return -np.log(2) * zeros * (np.ptp(zeros.sum(axis=0)) > 0)


def _scores(outputs: ArrayLike, code: Floats, weights: ArrayLike | None) -> Floats:
    weights = check_weights(weights, code.shape[1])
    logs = log_sides(check_outputs(outputs, code.shape[1]))
    return logs @ (memberships(code) * np.tile(weights, 2)[:, None]) + weights @ zero_scores(code)

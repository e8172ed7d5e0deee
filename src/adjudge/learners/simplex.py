"""From scores to probabilities."""

import numpy as np

from adjudge.losses.base import Floats


def softmax(scores: Floats, axis: int = 1) -> tuple[Floats, Floats]:
    """The log of the sum of exponentials, and its gradient: SciPy's two functions in one pass."""
    top = scores.max(axis=axis, keepdims=True)
    proba = scores - top
    total = np.exp(proba, out=proba).sum(axis=axis, keepdims=True)
    proba /= total
    return (top + np.log(total)).squeeze(axis), proba


def sigmoid(scores: Floats) -> tuple[Floats, Floats]:
    """The same for each score against zero, several times faster than `logaddexp` and `expit`."""
    softplus = np.maximum(scores, 0) + np.log(1 + np.exp(-np.abs(scores)))
    return softplus, np.exp(scores - softplus)


def onto_simplex(scores: Floats) -> Floats:
    """The nearest probabilities to each row (sparsemax)."""
    running = np.sort(scores, axis=1)[:, ::-1].cumsum(axis=1)
    threshold = ((running - 1) / np.arange(1, scores.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(scores - threshold, 0)

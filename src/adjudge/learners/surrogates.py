"""Convex surrogate losses, as functions of scores × rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from adjudge.learners.simplex import sigmoid, softmax
from adjudge.losses.base import Floats

Smooth = Callable[[Floats], tuple[Floats, Floats]]
_CORNER = 0.02  # the width over which the hinge is rounded, which lowers it by at most 0.01
_STEEPEST = 30.0  # past e^30 the exponential continues straight, so that no trial step overflows
_DIFFERENCE_STEP = 0.1  # of the differences that measure a margin's curvature


class SurrogateValues(NamedTuple):
    """A surrogate at some scores: each row's value, and its two derivatives in each score."""

    values: Floats
    slopes: Floats
    curvature: Callable[[], Floats]


def squared(margin: Floats) -> tuple[Floats, Floats]:
    return (1 - margin) ** 2, 2 * (margin - 1)


def squared_hinge(margin: Floats) -> tuple[Floats, Floats]:
    return squared(np.minimum(margin, 1))


def hinge(margin: Floats) -> tuple[Floats, Floats]:
    steepness = np.clip((1 - margin) / _CORNER, 0, 1)
    return steepness * (1 - margin - _CORNER * steepness / 2), -steepness


def exponential(margin: Floats) -> tuple[Floats, Floats]:
    height = np.exp(np.minimum(-margin, _STEEPEST))
    return height * (1 + np.maximum(-margin - _STEEPEST, 0)), -height


MARGINS: dict[str, Smooth] = {
    "squared": squared,
    "hinge": hinge,
    "squared-hinge": squared_hinge,
    "exponential": exponential,
}


def cross_entropy(scores: Floats, belief: Floats, weight: Any = 1) -> SurrogateValues:
    """The log loss against soft labels, each of which sums to its row's `weight`."""
    log_total, proba = softmax(scores, axis=0)
    values = weight * log_total - np.einsum("kr,kr->r", belief, scores)
    return SurrogateValues(values, weight * proba - belief, lambda: weight * proba * (1 - proba))


def binary_entropy(scores: Floats, belief: Floats, weight: Any = 1) -> SurrogateValues:
    """The same where a score is the log-odds of the second of two classes."""
    log_total, proba = sigmoid(scores)
    values = weight * log_total - belief * scores
    return SurrogateValues(
        values, weight * proba - belief, lambda: weight * proba * np.abs(1 - proba)
    )


class PairwiseMargin:
    """A margin loss between a class's best decision and each other one, weighted by its regret.

    For 0-1 costs this is the loss of Weston and Watkins (1999). For two decisions it is the
    weighted margin loss, and one score will do: that of the second less that of the first.
    """

    def __init__(self, belief: Floats, margin: Smooth, costs: Floats) -> None:
        self.belief, self.margin = belief, margin
        self.regrets = (costs - costs.min(axis=1, keepdims=True)).astype(belief.dtype)
        self.rows = [slice(None) if each.all() else np.flatnonzero(each) for each in belief]

    def __call__(self, scores: Floats) -> SurrogateValues:
        kept = slice(-len(scores), None)
        if len(scores) == 1:
            scores = np.vstack([np.zeros_like(scores), scores])
        values, slopes = np.zeros_like(scores[0]), np.zeros_like(scores)
        for rows, best, pair_weights in self.groups():
            value, slope = self.margin(scores[best, rows] - scores[:, rows])
            values[rows] += (pair_weights * value).sum(axis=0)
            gradients = pair_weights * slope
            gradients[best] = -gradients.sum(axis=0)
            slopes[:, rows] -= gradients
        return SurrogateValues(values, slopes[kept], lambda: self._curvature(scores)[kept])

    def _curvature(self, scores: Floats) -> Floats:
        curvature = np.zeros_like(scores)
        for rows, best, pair_weights in self.groups():
            margins = scores[best, rows] - scores[:, rows]
            rise = (
                self.margin(margins + _DIFFERENCE_STEP)[1]
                - self.margin(margins - _DIFFERENCE_STEP)[1]
            )
            # The floor keeps the curvature positive where the surrogate is linear.
            second_derivatives = pair_weights * np.maximum(rise / (2 * _DIFFERENCE_STEP), 1e-3)
            second_derivatives[best] = second_derivatives.sum(axis=0)
            curvature[:, rows] += second_derivatives
        return curvature

    def groups(self) -> Iterator[tuple[Any, int, Floats]]:
        """For each class: its rows, its best decision, and decisions × rows weights of pairs."""
        for rows, chances, regrets in zip(self.rows, self.belief, self.regrets, strict=True):
            yield rows, int(regrets.argmin()), regrets[:, None] * chances[rows]

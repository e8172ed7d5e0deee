"""Convex stand-ins for a loss, and smooth regularisers: each returns a value and its slope."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_softmax

from adjudge.losses.base import Floats

Smooth = Callable[[Floats], tuple[Floats, Floats]]
_CORNER = 0.02  # the width over which the hinge is rounded, which lowers it by at most 0.01
_STEEPEST = 30.0  # past e^30 the exponential continues straight, so that no trial step overflows


def squared(margin: Floats) -> tuple[Floats, Floats]:
    return (1 - margin) ** 2, 2 * (margin - 1)


def squared_hinge(margin: Floats) -> tuple[Floats, Floats]:
    return squared(np.minimum(margin, 1))


def hinge(margin: Floats) -> tuple[Floats, Floats]:
    pressure = np.clip((1 - margin) / _CORNER, 0, 1)
    return pressure * (1 - margin - _CORNER * pressure / 2), -pressure


def exponential(margin: Floats) -> tuple[Floats, Floats]:
    height = np.exp(np.minimum(-margin, _STEEPEST))
    return height * (1 + np.maximum(-margin - _STEEPEST, 0)), -height


MARGINS: dict[str, Smooth] = {
    "squared": squared,
    "hinge": hinge,
    "squared-hinge": squared_hinge,
    "exponential": exponential,
}


def cross_entropy(scores: Floats, belief: Floats) -> tuple[Floats, Floats]:
    """Each row's log loss against its soft label, and the slope in each score."""
    logs = log_softmax(scores, axis=1)
    return -(belief * logs).sum(axis=1), np.exp(logs) - belief


def ranking(scores: Floats, belief: Floats, margin: Smooth, costs: Floats) -> tuple[Floats, Floats]:
    """Each true class wants its best decision to outscore the others, by what each would lose.

    For 0-1 costs this is Weston and Watkins's loss; for two decisions, the weighted margin loss.
    """
    values, slopes = np.zeros(len(scores)), np.zeros_like(scores)
    for truth, best in enumerate(costs.argmin(axis=1)):
        rows = np.flatnonzero(belief[:, truth])
        stakes = belief[rows, truth, None] * (costs[truth] - costs[truth, best])
        value, slope = margin(scores[rows, best, None] - scores[rows])
        values[rows] += (stakes * value).sum(axis=1)
        slopes[rows] -= stakes * slope
        slopes[rows, best] += (stakes * slope).sum(axis=1)
    return values, slopes

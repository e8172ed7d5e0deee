"""Bounds on a total of losses in [0, 1], from a sample drawn in order without replacement.

To test "the losses of the whole population sum to `total` or more", a gambler bets, before each
draw, that its loss will fall below the mean of what would then be left. If the claim is true,
wealth is a non-negative supermartingale, and by Ville's inequality it multiplies by 1/risk with a
chance of at most `alpha` (Waudby-Smith and Ramdas). Any stakes are valid that look only at earlier
draws; the choice of stakes decides how tight the bound is.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from adjudge.losses.base import Floats

ROUNDS = 16  # how often the stakes are set afresh
MOST_STAKED = 0.99  # the share of wealth that one draw can take
OVERSHOOT = 1.3  # aiming past the goal makes up for the coarse steps by which wealth moves
CANDIDATES = 128
CEILING_SHARE = 1e-3  # of the risk, spent on the crude bound that ends the list of candidates


@dataclass(frozen=True, eq=False)
class Control:
    """A control variate: what to take off each draw's loss so that it varies less.

    Attributes:
        offsets: Each has mean zero, given the draws before it.
        depths: How far below zero each offset could have been, given the draws before it.
    """

    offsets: Floats
    depths: Floats


def refuted(
    losses: Floats, population: int, totals: Floats, alpha: float, control: Control | None = None
) -> NDArray[np.bool_]:
    """Test at level `alpha`, for each of `totals`, the claim that the population sums to as much.

    Only reaching the goal by the last draw counts, so the stakes are those that hedge an
    all-or-nothing option: bold when wealth lags and draws run out, and shy near the goal.
    """
    n, means, goal = len(losses), totals / population, -math.log(alpha)
    control = control or Control(np.zeros(n), np.zeros(n))
    outcomes, worst, sums = losses - control.offsets, 1 + control.depths, before_each(losses)
    left = population - np.arange(n, dtype=float)
    # Late draws say more about the total when they empty much of the population.
    weight = 1 / np.maximum(left - 1, 1)
    pace = weight / np.sqrt(np.cumsum(weight[::-1] ** 2)[::-1])
    # Rounds are short at the start, to learn the variance, and at the end, to land on the goal.
    edges = np.unique(np.rint(n * np.sin(np.linspace(0, np.pi / 2, ROUNDS + 1)) ** 2).astype(int))

    starts = edges[:-1, None]
    first, second = ((before_each(outcomes**p)[starts] + means) / (starts + 1) for p in (1, 2))
    scales = pace[starts] / np.sqrt(2 * np.pi * _variance_if_true(first, second, means))

    wealth, standing = np.zeros(len(totals)), np.arange(len(totals))
    for (start, stop), scale in zip(pairwise(edges), scales, strict=True):
        price = np.exp(np.maximum(wealth - goal, -600)) / OVERSHOOT
        stake = scale[standing] * np.exp(-(ndtri(price) ** 2) / 2) / price
        draws = np.s_[start:stop, None]
        fair = (totals[standing] - sums[draws]) / left[draws]
        stakes = np.minimum(stake, MOST_STAKED / np.maximum(worst[draws] - fair, 1e-9))
        path = wealth + np.log1p(stakes * (fair - outcomes[draws])).cumsum(0)
        short = path.max(0) < goal
        wealth, standing = path[-1, short], standing[short]
    is_refuted = np.ones(len(totals), dtype=bool)
    is_refuted[standing] = False
    return is_refuted


def betting_upper_bound(
    losses: Floats, unseen: int, alpha: float, control: Control | None = None
) -> float:
    """The most that the `unseen` items' losses can sum to, but for a chance of `alpha`.

    Tailored stakes make the test non-monotone in the total, so candidates stand on a lattice that
    is fixed before the draw, and the bound is the one above the highest that survives.
    """
    n, population = len(losses), len(losses) + unseen
    # On the arcsine scale a mean strays by `reach` with a chance below exp(-n reach²) (Hoeffding).
    reach = math.sqrt(-math.log(CEILING_SHARE * alpha) / n)
    step = reach / CANDIDATES
    middle = math.ceil(math.asin(math.sqrt(losses.mean())) / step)
    rest_of_risk = (1 - CEILING_SHARE) * alpha
    # A control variate can bring the bound below the sample's own mean.
    for lowest in (middle, middle - CANDIDATES) if control else (middle,):
        places = lowest + np.arange(CANDIDATES + 1)
        totals = population * np.sin(np.clip(places * step, 0, np.pi / 2)) ** 2
        standing = np.flatnonzero(~refuted(losses, population, totals[:-1], rest_of_risk, control))
        if len(standing):
            break
    total = totals[standing[-1] + 1 if len(standing) else 0]
    return float(np.clip(total - losses.sum(), 0, unseen))


def anytime_upper_bound(losses: Floats, unseen: int, alpha: float, *, whole: bool) -> float:
    """Like `betting_upper_bound`, but for one chance of `alpha` over all the lengths of the sample.

    Wealth is spread evenly over gamblers who each put a fixed share at stake on every draw. None
    knows when the audit ends. With `whole`, losses are 0 or 1 and so the sum is a whole number.
    """
    roots = (np.arange(16) + 0.5) / 16
    shares, purses = roots[:, None] ** 2, roots / roots.sum()
    steps = unseen if whole else 2**20
    # What the items not yet drawn save on the worst loss, but for the part that is in question.
    left = len(losses) + unseen - np.arange(len(losses))
    savings = np.cumsum(1 - losses[::-1])[::-1]

    def ruled_out(step: int) -> bool:
        fair_saving = (savings + unseen * (steps - step) / steps) / left
        odds = (1 - losses) / np.maximum(fair_saving, 1e-300)
        wealth = np.log1p(shares * (odds - 1)).sum(1)
        return bool(purses @ np.exp(np.minimum(wealth, 600)) >= 1 / alpha)

    first = bisect_left(range(1, steps + 1), True, key=ruled_out) + 1
    return unseen * min(first - whole, steps) / steps


def before_each(values: Floats) -> Floats:
    """For each value, the sum of those before it."""
    return np.concatenate([[0.0], values[:-1].cumsum()])


def _variance_if_true(first: Floats, second: Floats, means: Floats) -> Floats:
    """The variance of losses with these moments, once enough worst losses lift them to `means`."""
    lift = np.maximum(means - first, 0) / np.maximum(1 - first, 1e-12)
    spread = (1 - lift) * (second - 2 * means * first + means**2) + lift * (1 - means) ** 2
    return np.maximum(np.minimum(spread, means * (1 - means)), 1e-12)

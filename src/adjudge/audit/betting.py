"""Bounds on a total of losses in [0, 1], from a sample drawn in order without replacement.

To test "the losses of the whole population sum to `total` or more", a gambler bets, before each
draw, that its loss will fall below the mean of what would then be left. If the claim is true,
wealth is a non-negative supermartingale, and by Ville's inequality it multiplies by 1/alpha with a
chance of at most `alpha`. Any stakes are valid that look only at earlier draws;
the choice of stakes decides how tight the bound is.

References:
    Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting" (2024).
    Voráček and Orabona, "STaR-Bets" (2025), for stakes aimed at the wealth that is still needed.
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
MOST_ROUNDS = 64  # where a control variate makes the outcomes more skewed
MOST_STAKED = 0.99  # the share of wealth that one draw can take
OVERSHOOT = 1.3  # aiming past the goal makes up for the coarse steps by which wealth moves
CANDIDATES = 128
CEILING_SHARE = 1e-3  # of alpha, spent on the crude bound that ends the list of candidates


@dataclass(frozen=True, eq=False)
class Estimates:
    """What each draw says of the mean loss of the items that were left, itself among them.

    A uniform draw's own loss is such an estimate. Others allow for unequal chances, or subtract a
    control variate to vary less. The gambler may choose among several before each draw.

    Attributes:
        values: Choices × draws. Each is unbiased, given the draws before it.
        worst: Choices × draws: the most that each could have been, given the draws before it.
        horizon: How many draws were planned. The sample may end sooner.
    """

    values: Floats
    worst: Floats
    horizon: int

    @classmethod
    def plain(cls, losses: Floats) -> "Estimates":
        return cls(losses[None], np.ones((1, len(losses))), len(losses))


def refuted(
    losses: Floats,
    population: int,
    totals: Floats,
    alpha: float,
    estimates: Estimates | None = None,
) -> NDArray[np.bool_]:
    """Test at level `alpha`, for each of `totals`, the claim that the population sums to as much.

    Only reaching the goal by the last draw counts, so the stakes are those that hedge an
    all-or-nothing option: bold when wealth lags and draws run out, and shy near the goal.
    """
    estimates = estimates or Estimates.plain(losses)
    values, worst, n = estimates.values, estimates.worst, estimates.horizon
    means, goal, sums = totals / population, -math.log(alpha), before_each(losses)
    left = population - np.arange(n, dtype=float)
    # Late draws say more about the total when they empty much of the population.
    weight = 1 / np.maximum(left - 1, 1)
    pace = weight / np.sqrt(np.cumsum(weight[::-1] ** 2)[::-1])
    # Rounds are short at the start, to learn the variance, and at the end, to land on the goal.
    rounds = ROUNDS if len(values) == 1 else np.clip(n // 3, ROUNDS, MOST_ROUNDS)
    edges = np.rint(n * np.sin(np.linspace(0, np.pi / 2, rounds + 1)) ** 2).astype(int)
    edges = np.unique(np.minimum(edges, len(losses)))

    starts = edges[:-1, None]
    first, second = ((before_each(values**p)[:, starts] + means) / (starts + 1) for p in (1, 2))
    scales = pace[starts] / np.sqrt(2 * np.pi * _variance_if_true(first, second, means))

    wealth, standing = np.zeros(len(totals)), np.arange(len(totals))
    for scale, (start, stop) in zip(scales.swapaxes(0, 1), pairwise(edges), strict=True):
        price = np.exp(np.maximum(wealth - goal, -600)) / OVERSHOOT
        wanted = scale[:, standing] * np.exp(-(ndtri(price) ** 2) / 2) / price
        draws = np.s_[start:stop]
        fair = (totals[standing] - sums[draws, None]) / left[draws, None]
        # At equal risk, the estimate that allows the largest stake gains the most.
        choice = np.minimum(wanted, _most_staked(worst[:, start, None], fair[0])).argmax(axis=0)
        stakes = np.minimum(np.choose(choice, wanted), _most_staked(worst[choice, draws].T, fair))
        path = wealth + np.log1p(stakes * (fair - values[choice, draws].T)).cumsum(0)
        short = path.max(0) < goal
        wealth, standing = path[-1, short], standing[short]
        if not len(standing):
            break
    is_refuted = np.ones(len(totals), dtype=bool)
    is_refuted[standing] = False
    return is_refuted


def betting_upper_bound(
    losses: Floats, unseen: int, alpha: float, estimates: Estimates | None = None
) -> float:
    """The most that the `unseen` items' losses can sum to, but for a chance of `alpha`.

    Tailored stakes make the test non-monotone in the total, so candidates stand on a lattice that
    is fixed before the draw, and the bound is the one above the highest that survives.
    """
    population, spent = len(losses) + unseen, CEILING_SHARE * alpha
    # On the arcsine scale a mean strays by `reach` with a chance below exp(-n reach²) (Hoeffding).
    reach = math.sqrt(-math.log(spent) / (estimates.horizon if estimates else len(losses)))
    if estimates is None:
        ceiling = math.asin(math.sqrt(losses.mean())) + reach
    else:
        crude = anytime_upper_bound(losses, unseen, spent, estimates=estimates, steps=2**9)
        ceiling = math.asin(math.sqrt(min((losses.sum() + crude) / population, 1)))
    step = reach / CANDIDATES
    for top in range(math.ceil(min(ceiling, np.pi / 2) / step), 0, -CANDIDATES):
        angles = np.arange(max(top - CANDIDATES, 0), top + 1) * step
        totals = population * np.sin(np.minimum(angles, np.pi / 2)) ** 2
        standing = ~refuted(losses, population, totals[:-1], alpha - spent, estimates)
        if standing.any():
            return float(np.clip(totals[1:][standing][-1] - losses.sum(), 0, unseen))
    return 0.0


def anytime_upper_bound(
    losses: Floats,
    unseen: int,
    alpha: float,
    *,
    whole: bool = False,
    estimates: Estimates | None = None,
    steps: int = 2**20,
) -> float:
    """Like `betting_upper_bound`, but for one chance of `alpha` over all the lengths of the sample.

    Wealth is spread over gamblers who each put a fixed share at stake on every draw, and keep to
    one of the estimates. None knows when the audit ends. With `whole`, losses are 0 or 1 and so
    the sum is a whole number. Otherwise it is found to one part in `steps`.
    """
    estimates = estimates or Estimates.plain(losses)
    roots = (np.arange(16) + 0.5) / 16
    shares, purses = roots[:, None, None] ** 2, roots / roots.sum()
    steps = unseen if whole else steps
    # What the items not yet drawn save on a loss of 1, but for the part that is in question.
    left = len(losses) + unseen - np.arange(len(losses))
    savings = np.cumsum(1 - losses[::-1])[::-1]

    def ruled_out(step: int) -> bool:
        fair_saving = estimates.worst - 1 + (savings + unseen * (steps - step) / steps) / left
        if (fair_saving < -1e-9).any():  # the items that are left cannot sum to as much
            return True
        odds = np.maximum(estimates.worst - estimates.values, 0) / np.maximum(fair_saving, 1e-300)
        wealth = np.log1p(shares * (odds - 1)).sum(axis=-1)
        return bool(purses @ np.exp(np.minimum(wealth, 600)).mean(axis=1) >= 1 / alpha)

    first = bisect_left(range(1, steps + 1), True, key=ruled_out) + 1
    return unseen * min(first - whole, steps) / max(steps, 1)


def before_each(values: Floats) -> Floats:
    """For each value, the sum of those before it along the last axis."""
    sums = np.zeros(values.shape)
    np.cumsum(values[..., :-1], axis=-1, out=sums[..., 1:])
    return sums


def _most_staked(worst: Floats, fair: Floats) -> Floats:
    return MOST_STAKED / np.maximum(worst - fair, 1e-9)


def _variance_if_true(first: Floats, second: Floats, means: Floats) -> Floats:
    """The variance of losses with these moments, once enough worst losses lift them to `means`."""
    lift = np.maximum(means - first, 0) / np.maximum(1 - first, 1e-12)
    spread = (1 - lift) * (second - 2 * means * first + means**2) + lift * (1 - means) ** 2
    return np.maximum(np.minimum(spread, means * (1 - means)), 1e-12)

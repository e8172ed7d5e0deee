"""Exact inference on how many items are marked, from a sample drawn without replacement."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainccinv, gammaln

Counts = NDArray[np.integer]


def chance_of_at_most(found: int, drawn: int, marked: int, population: int) -> float:
    """The hypergeometric probability that a sample holds at most `found` marked items.

    Terms come from the ratios of neighbours, which stay accurate for any population, where
    differences of log-factorials would not.
    """
    mean = drawn * marked / population
    reach = 10 * math.sqrt(mean) + 30  # by Bernstein's inequality, all but 1e-19 of the mass
    first = max(0, drawn + marked - population, math.floor(mean - reach))
    last = min(drawn, marked, math.ceil(mean + reach))
    if found < first:
        return 0.0
    if found >= last:
        return 1.0
    x = np.arange(first, last, dtype=float)
    ratios = (marked - x) * (drawn - x) / ((x + 1) * (x + (population - marked - drawn + 1)))
    logs = np.zeros(len(x) + 1)
    np.cumsum(np.log(ratios), out=logs[1:])
    running = np.exp(logs - logs.max()).cumsum()
    return float(running[found - first] / running[-1])


def hypergeom_upper_bound(found: int, drawn: int, unseen: int, alpha: float) -> int:
    """The most marked items that can be among the `unseen`, but for a chance of `alpha`.

    >>> hypergeom_upper_bound(3, 100, unseen=900, alpha=0.05)
    70
    """
    if found == drawn:
        return unseen
    population, share = drawn + unseen, found / drawn

    def ruled_out(hidden: int) -> bool:
        return chance_of_at_most(found, drawn, found + hidden, population) <= alpha

    # The binomial limit, narrowed for a finite population, is seldom more than a few items off.
    margin = betainccinv(found + 1, drawn - found, alpha) - share
    guess = min(max(int(share * unseen + margin * math.sqrt(unseen * population)), 0), unseen)
    low, high, step = guess, guess + 1, 1
    while low > 0 and ruled_out(low):
        low, high, step = max(low - step, 0), low, 2 * step
    while high <= unseen and not ruled_out(high):
        low, high, step = high, min(high + step, unseen + 1), 2 * step
    return low + bisect_left(range(low + 1, high), True, key=ruled_out)


def hypergeom_lower_bound(found: int, drawn: int, unseen: int, alpha: float) -> int:
    """The fewest marked items that can be among the `unseen`, but for a chance of `alpha`."""
    return unseen - hypergeom_upper_bound(drawn - found, drawn, unseen, alpha)


def log_choose(n: Counts | int, k: Counts | int) -> NDArray[np.float64]:
    """The logarithm of the binomial coefficient."""
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def log_tails(
    found: Counts, drawn: Counts, marked: Counts, population: Counts
) -> NDArray[np.float64]:
    """For many counts at once, a limit on the log-chance of straying as far on the same side.

    The distribution is log-concave, so a geometric series lies above each tail, and close to it
    wherever the tail is small.
    """
    above = found * population > drawn * marked
    found = np.where(above, drawn - found, found)
    marked = np.where(above, population - marked, marked)
    others = population - marked
    term = (
        log_choose(marked, found)
        + log_choose(others, drawn - found)
        - log_choose(population, drawn)
    )
    ratio = found * (others - drawn + found) / ((marked - found + 1) * (drawn - found + 1))
    return np.minimum(term - np.log1p(-ratio), 0)

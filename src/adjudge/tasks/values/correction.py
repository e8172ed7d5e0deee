"""What gold adds to a consensus of numbers: a robust Bayesian regression of its errors.

The terms are a shift, a slope, a pull towards the median, one towards the mean, the spread, a curve
and each source's residual. Each of these groups has a prior variance of its own, which the gold
sets (MacKay, 1992), so a term that the gold does not bear out stays near zero.
"""

from dataclasses import dataclass

import numpy as np

from adjudge.losses.base import Floats, Ints
from adjudge.tasks.values.consensus import Consensus, Pooled
from adjudge.tasks.values.panel import ValuePanel

_ROUNDS, _MOST_SOURCES, _KNOTS = 12, 100, 5
_N_PLAIN = 5  # terms that are a group by themselves
# The share of the squared error that a group is expected to explain, and the weight of that belief.
_PRIOR_SHARE, _PRIOR_WEIGHT = 0.03, 2


@dataclass(frozen=True, eq=False)
class NumberCorrection:
    """What is added to the consensus.

    Attributes:
        coefficients: For the shift, the slope, the median, the mean and the spread.
        middle: The value at which the slope adds nothing.
        knots, curve: Some values in rising order, and what is added at each.
        pulls: The coefficient of each source's residual.
    """

    coefficients: Floats
    middle: float
    knots: Floats
    curve: Floats
    pulls: Floats

    def __call__(self, panel: ValuePanel, pooled: Pooled) -> Floats:
        """The corrected value of each item."""
        plain, residuals = _terms(panel, pooled, self.middle)
        curved = np.interp(pooled.centres, self.knots, self.curve)
        pulled = panel.by_item(self.pulls[panel.voters] * residuals)
        return pooled.centres + plain @ self.coefficients + curved + pulled


def fit_correction(
    consensus: Consensus, known: ValuePanel, truth: Floats, usual: ValuePanel, power: int
) -> tuple[NumberCorrection, Floats]:
    """The correction under the loss |error|^power, and the leave-one-out value of each known item.

    The `usual` items show how large each term can get, which a few known ones do not.
    """
    panel, n = known.joined(usual), len(known)
    pooled = consensus(panel)
    knots = np.unique(np.quantile(pooled.centres, np.linspace(0.02, 0.98, _KNOTS)))
    heights = consensus.usual_spread(knots)
    bends = [np.interp(pooled.centres, knots, row) for row in np.diag(heights)]
    # Items with small errors say more about the terms, but none may decide them alone.
    widths = pooled.errors + np.quantile(pooled.errors, 0.1)
    middle = float(np.average(pooled.centres, weights=(widths.min() / widths) ** 2))
    plain, residuals = _terms(panel, pooled, middle)
    busiest = known.busiest(_MOST_SOURCES)
    column = np.full(panel.n_sources, len(busiest))
    column[busiest] = np.arange(len(busiest))
    by_source = np.zeros((len(panel), len(busiest) + 1))
    by_source[panel.item, column[panel.voters]] = residuals
    groups = np.repeat(np.arange(_N_PLAIN + 2), [1] * _N_PLAIN + [len(knots), len(busiest)])

    design = np.column_stack([plain, *bends, by_source[:, :-1]]) / widths[:, None]
    norms = np.sqrt(np.bincount(groups, (design**2).mean(axis=0)))[groups]
    norms[norms < 1e-9 * norms[_N_PLAIN - 1]] = np.inf
    target = (truth - pooled.centres[:n]) / widths[:n]
    found, left = _regress(design[:n] / norms, target, groups, power)
    coefficients, curve, pulls = np.split(found / norms, [_N_PLAIN, _N_PLAIN + len(knots)])
    correction = NumberCorrection(
        coefficients, middle, knots, curve * heights, np.append(pulls, 0)[column]
    )
    return correction, truth - left * widths[:n]


def _terms(panel: ValuePanel, pooled: Pooled, middle: float) -> tuple[Floats, Floats]:
    """Items × plain terms, and each vote's part in its item's mean residual."""
    centres, limits = pooled.centres, 3 * pooled.spreads[panel.item]
    residuals = np.clip(pooled.residuals, -limits, limits) / panel.sizes[panel.item]
    plain = centres - middle, pooled.medians - centres, panel.by_item(residuals)
    return np.column_stack([np.ones(len(centres)), *plain, pooled.spreads]), residuals


def _regress(design: Floats, target: Floats, groups: Ints, power: int) -> tuple[Floats, Floats]:
    """The coefficients, and each row's residual had it been left out."""
    if not (size := float(np.abs(target).mean())):
        return np.zeros(len(groups)), target
    # Huber's loss, which is nearly absolute or nearly squared according to where it bends.
    bend = 0.7 if power == 1 else 4
    priors, target = np.ones(groups[-1] + 1), target / size
    left = target
    for _ in range(_ROUNDS):
        weights = bend / np.maximum(np.abs(left) / (np.abs(left).mean() + 1e-9), bend)
        # The precision of an M-estimate is E[ψ'] / E[ψ²] (Huber, 1964).
        weights *= max(np.mean(weights == 1), 0.3) / (np.mean((weights * left) ** 2) + 1e-6)
        weighted = design * weights[:, None]
        covariance = np.linalg.inv(design.T @ weighted + np.diag(1 / priors[groups]))
        found = covariance @ (target @ weighted)
        leverage = np.einsum("ij,ij->i", design @ covariance, weighted)
        left = (target - design @ found) / np.maximum(1 - leverage, 1 / (len(target) + 1))
        determined = np.bincount(groups, 1 - np.diag(covariance) / priors[groups])
        priors = np.bincount(groups, found**2) + _PRIOR_WEIGHT * _PRIOR_SHARE
        priors /= determined + _PRIOR_WEIGHT
    return found * size, left * size

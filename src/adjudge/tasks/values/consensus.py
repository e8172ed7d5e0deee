"""What numeric votes say without gold.

Source j's vote on an item with the value t is  a_j + b_j t + s σ_j ε.  The spread s depends on t
and on the item, and ε has Student's t distribution (Lange, Little and Taylor, 1989). The typical
source is taken to be unbiased, and a part of each error to be shared by all the sources.
"""

from dataclasses import dataclass, replace

import numpy as np

from adjudge.losses.base import Floats
from adjudge.tasks.values.panel import ValuePanel
from adjudge.tasks.values.scales import Equating, equate

_ROUNDS = 4
_PRIOR_ITEMS = 10  # what the usual noise counts for beside a source's own
_KNOTS, _ITEMS_PER_KNOT = 12, 12
_COMMON_SHARE = 0.05  # of the items; sources can agree by chance on a value that so many get


@dataclass(frozen=True, eq=False)
class Pooled:
    """The consensus on some items.

    Attributes:
        centres, medians: For each item, the model's value and the median vote.
        spreads: How far a usual source's vote is expected to lie from that value.
        errors: How far that value is expected to lie from the truth.
        residuals, shares: For each vote, its distance from the value and its share in the value.
    """

    centres: Floats
    medians: Floats
    spreads: Floats
    errors: Floats
    residuals: Floats
    shares: Floats


@dataclass(frozen=True, eq=False)
class Consensus:
    """The fitted sources. Its constants are fields, so that a saved model keeps them.

    Attributes:
        equating: Puts all the votes on one scale.
        unbiasing: Does the same, and takes away each source's bias.
        variances: Each source's σ², which is 1 for the usual source.
        levels, spreads: The usual spread of the votes at some values, in rising order.
        common_values: The values that many items get a vote for.
        shared: The variance of the shared part of an error.
        tail: The degrees of freedom of ε.
        prior_votes: What the usual spread counts for beside an item's own.
        crowd: The number of votes at which the value lies halfway to the median.
    """

    equating: Equating
    unbiasing: Equating
    variances: Floats
    levels: Floats
    spreads: Floats
    common_values: Floats
    shared: float = 0.5
    tail: float = 4.0
    prior_votes: float = 4.0
    crowd: float = 35.0

    def __call__(self, panel: ValuePanel) -> Pooled:
        """The consensus on items that all have a vote."""
        item, n, equated = panel.item, panel.sizes, self.equating(panel)
        values = self.unbiasing(panel)
        medians, centres = panel.medians(equated), panel.medians(values)
        distances, usual = np.abs(values - centres[item]), self.usual_spread(medians)
        limits = 3 * np.maximum(usual, 1.5 * panel.medians(distances))
        squares = panel.by_item(np.minimum(distances, limits[item]) ** 2)
        spreads = np.sqrt((squares + self.prior_votes * usual**2) / (n - 1 + self.prior_votes))

        variances = self.variances[panel.voters]
        precisions = 1 / (variances + self.shared)
        widths = self.tail * spreads[item] ** 2 * np.maximum(variances, 1)
        for _ in range(3):
            weights = precisions / (1 + (values - centres[item]) ** 2 / widths)
            shares = weights / panel.by_item(weights)[item]
            centres = panel.by_item(shares * values)
        # A crowd's median has little noise, and only gold can show that another centre is better.
        centres += (medians - centres) * n**2 / (n**2 + self.crowd**2)
        # Several sources do not hit on the very same rare number by chance.
        is_exact = panel.by_item(equated == medians[item]) > np.maximum(n / 4, 1)
        centres = np.where(is_exact & ~np.isin(medians, self.common_values), medians, centres)
        errors = spreads * np.sqrt(panel.by_item(shares**2 * variances) + self.shared)
        return Pooled(centres, medians, spreads, errors, values - centres[item], shares)

    def usual_spread(self, values: Floats) -> Floats:
        return np.interp(values, self.levels, self.spreads)


def fit_consensus(panel: ValuePanel, scale: tuple[float, float] | None = None) -> Consensus:
    """Alternate between the items' values and the sources' lines. Every item must have a vote."""
    equating = equate(panel, scale)
    equated = equating(panel)
    values, codes = np.unique(equated, return_inverse=True)
    n_items = np.bincount(np.unique(codes * len(panel) + panel.item) // len(panel))
    common = values[n_items > max(_COMMON_SHARE * len(panel), 2)]
    ones = np.ones(panel.n_sources)
    model = Consensus(equating, equating, ones, *_usual_spreads(panel, equated), common)
    panel = panel.take(np.flatnonzero(panel.sizes > 1))
    for _ in range(_ROUNDS if len(panel) > 2 else 0):
        model = _refit_sources(model, panel)
    return model


def _usual_spreads(panel: ValuePanel, values: Floats) -> tuple[Floats, Floats]:
    """Some levels, and the spread of the votes on items near each of them."""
    medians = panel.medians(values)
    least = 1e-9 * (float(np.median(np.abs(values))) or float(np.abs(values).max()) or 1)
    # The gap between two votes needs no allowance for the number of votes behind a centre.
    pairs = np.flatnonzero(np.diff(panel.item) == 0)
    if not len(pairs):
        return np.median(medians, keepdims=True), np.array([max(np.std(medians) / 2, least)])
    at, gaps = medians[panel.item[pairs]], np.abs(np.diff(values))[pairs]
    n_knots = np.clip(len(panel) // _ITEMS_PER_KNOT, 1, _KNOTS)
    bins = np.searchsorted(np.unique(np.quantile(at, np.arange(1, n_knots) / n_knots)), at)
    groups = [bins == one for one in np.unique(bins)]
    levels = np.array([np.median(at[group]) for group in groups])
    # 70% of normal gaps are below 1.47 spreads. Where most gaps are 0, a higher quantile is used.
    spreads = np.array([max(np.quantile(gaps[group], [0.7, 0.9]) / [1.47, 6]) for group in groups])
    if 0 < (lowest := medians.min()) < levels[0] and len(levels) > 1:
        # Where the spread grows with the level, it goes on falling below the first level.
        slope = max((spreads[-1] - spreads[0]) / (levels[-1] - levels[0]), 0)
        first = max(spreads[0] - slope * (levels[0] - lowest), spreads[0] * lowest / levels[0])
        levels, spreads = np.append(lowest, levels), np.append(first, spreads)
    return levels, np.maximum(spreads, least)


def _refit_sources(model: Consensus, panel: ValuePanel) -> Consensus:
    """Regress each source's votes on the others' consensus, and shrink towards the usual source."""
    pooled, item, voters = replace(model, crowd=np.inf)(panel), panel.item, panel.voters
    shares, spreads = np.minimum(pooled.shares, 0.99), pooled.spreads[item]
    others = pooled.centres[item] - pooled.residuals * shares / (1 - shares)
    squares = (pooled.residuals / (1 - shares) / spreads) ** 2
    # A gap from the others has the variance of the source plus that of their consensus.
    own = model.variances[voters]
    theirs = (panel.by_item(shares**2 * own)[item] - shares**2 * own) / (1 - shares) ** 2
    robust = (model.tail + 1) / (model.tail + squares / (own + theirs))
    unit = max(np.mean(robust * squares) / np.mean(own + theirs), 1e-9)
    sums = np.maximum(panel.by_source(robust * squares / unit - theirs), 0) / own.mean()
    variances = (sums + _PRIOR_ITEMS) / (np.bincount(voters, minlength=len(sums)) + _PRIOR_ITEMS)
    variances /= np.median(variances[voters])

    weights = robust / (spreads**2 * unit * (variances[voters] + theirs))
    middle = np.average(others, weights=weights)
    levers, excess = others - middle, model.equating(panel) - others
    shifts = _shrunk(panel.by_source(weights * excess), panel.by_source(weights))
    moments = weights * levers * (excess - shifts[voters]), weights * levers**2
    slopes = 1 + _shrunk(*map(panel.by_source, moments))
    # A source that ignores the item has the slope 0, and must come out as noisy, not as exact.
    slopes = np.copysign(np.clip(np.abs(slopes), 0.5, 2), slopes + 0.3)
    offsets = middle + (model.equating.offsets - shifts - middle) / slopes
    unbiasing = Equating(offsets, model.equating.gains / slopes)
    return replace(model, unbiasing=unbiasing, variances=variances)


def _shrunk(scores: Floats, precisions: Floats) -> Floats:
    """The estimates `scores / precisions`, as deviations from those of the typical source.

    Their prior variance is found by the method of moments (DerSimonian and Laird, 1986).
    """
    deviations, is_seen = np.zeros(len(scores)), precisions > 0
    if np.count_nonzero(is_seen) < 2:
        return deviations
    found, precise = scores[is_seen] / precisions[is_seen], precisions[is_seen]
    parts = precise / precise.sum()
    scatter = precise @ (found - parts @ found) ** 2 - (len(found) - 1)
    prior = max(scatter, 0) / (precise.sum() * max(1 - parts @ parts, 1e-9))
    weights, middle = 1 / (prior + 1 / precise), np.median(found)
    limit = 3 * np.median(np.abs(found - middle))
    middle += np.average(np.clip(found - middle, -limit, limit), weights=weights)
    deviations[is_seen] = prior * weights * (found - middle)
    return deviations

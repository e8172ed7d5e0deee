"""Which sources give numbers on another scale, and the line that takes each to the usual one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adjudge.losses.base import Floats
from adjudge.tasks.values.panel import ValuePanel

_FEWEST_VOTES = 8  # from which a source's scale can be told
_OTHER_UNIT = 1.6  # a spread this many times the usual one, or that much smaller
_QUANTILES = np.array([0.1, 0.2, 0.3, 0.7, 0.8, 0.9])


@dataclass(frozen=True, eq=False)
class Equating:
    """For each source, the line `offset + gain × vote`. For most it changes nothing."""

    offsets: Floats
    gains: Floats

    def __call__(self, panel: ValuePanel) -> Floats:
        return self.offsets[panel.voters] + self.gains[panel.voters] * panel.values

    @property
    def moved(self) -> NDArray[np.bool_]:
        """Which sources are on another scale."""
        return (self.gains != 1) | (self.offsets != 0)


def equate(panel: ValuePanel, scale: tuple[float, float] | None = None) -> Equating:
    """Linear equating on the items that sources share (Kolen and Brennan, 2014), with quantiles.

    The usual scale is that of the median source, among those that fill the declared `scale` if any
    do. A source is moved only if its line halves its distance from the sources on that scale.
    """
    offsets, gains = np.zeros(panel.n_sources), np.ones(panel.n_sources)
    centres, spreads, counts = _centres_and_spreads(panel, panel.values)
    typical = np.flatnonzero((counts >= _FEWEST_VOTES) & (spreads > 0))
    if scale is not None:
        is_inside = (panel.values >= scale[0]) & (panel.values <= scale[1])
        inside = typical[panel.by_source(is_inside)[typical] > 0.9 * counts[typical]]
        if len(inside):
            typical = inside[4 * spreads[inside] > spreads[inside].max()]
            fills = typical[2.5 * spreads[typical] > scale[1] - scale[0]]
            typical = fills if len(fills) else typical
    if not len(typical):
        return Equating(offsets, gains)
    spread = np.quantile(spreads[typical], 0.5, method="lower")
    typical = typical[_are_alike(spreads[typical], spread)]
    centre = np.quantile(centres[typical], 0.5, method="lower")
    is_usual = _are_alike(spreads, spread) & (np.abs(centres - centre) < spread)

    usual = panel.where(is_usual[panel.voters])
    reference = usual.medians(usual.values)[panel.item]
    is_compared = ~is_usual[panel.voters] & ~np.isnan(reference)
    others, reference = panel.where(is_compared), reference[is_compared]
    centres, spreads, counts = _centres_and_spreads(others, others.values)
    wanted_centres, wanted_spreads, _ = _centres_and_spreads(others, reference)
    is_known = (counts >= _FEWEST_VOTES) & (spreads > 0) & (wanted_spreads > 0)
    gains[is_known] = wanted_spreads[is_known] / spreads[is_known]
    offsets[is_known] = (wanted_centres - gains * centres)[is_known]

    before, after = (
        _quantiles(others, np.abs(values - reference), np.array([0.5]))[:, 0]
        for values in (others.values, Equating(offsets, gains)(others))
    )
    is_far = ~_are_alike(spreads, wanted_spreads) | (np.abs(centres - wanted_centres) > spread)
    is_moved = is_known & is_far & (before > np.maximum(3 * after, wanted_spreads / 2))
    return Equating(np.where(is_moved, offsets, 0), np.where(is_moved, gains, 1))


def _are_alike(spreads: Floats, usual: Floats | float) -> NDArray[np.bool_]:
    return (spreads < _OTHER_UNIT * usual) & (usual < _OTHER_UNIT * spreads)


def _centres_and_spreads(panel: ValuePanel, terms: Floats) -> tuple[Floats, Floats, Floats]:
    """Robust ones for each source, and how many votes they rest on."""
    low, high = (half.mean(axis=1) for half in np.hsplit(_quantiles(panel, terms, _QUANTILES), 2))
    return (low + high) / 2, high - low, panel.by_source(np.ones(len(terms)))


def _quantiles(panel: ValuePanel, terms: Floats, shares: Floats) -> Floats:
    """Sources × shares. Those of a source without votes mean nothing."""
    counts = np.bincount(panel.voters, minlength=panel.n_sources)[:, None]
    ordered = np.append(terms[np.lexsort((terms, panel.voters))], 0)
    return ordered[counts.cumsum(axis=0) - counts + (shares * counts).astype(np.intp)]

"""The value of a vote for its price."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats, row_of_entry
from adjudge.errors import InputError
from adjudge.losses import ClassLoss
from adjudge.losses.base import Ints
from adjudge.routing.mixture import VoteMixture
from adjudge.votes import Table
from adjudge.votes.column import objects
from adjudge.votes.ids import find_ids
from adjudge.votes.wording import listing, quoted

Mask = NDArray[np.bool_]
CHUNK = 2_048  # items at a time
_RIVALS = 4  # the decisions that are weighed against the best one
SHORTLIST = 32  # the sources that are weighed for an item
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class VoteValue:
    """How much a vote is expected to clear up which decision is best, divided by its price.

    Against the best decision so far, a rival gains G in some components and loses L in the others.
    A vote's value is the expected fall in G·L / (G + L), summed over the closest rivals. That is
    the Gini impurity of decision trees (Breiman et al., 1984), in the units of the loss. Unlike the
    fall in the loss itself, it is positive where it would take several votes to change the label.
    """

    mixture: VoteMixture
    loss: ClassLoss
    prices: Floats  # sources; infinite for one that cannot be asked

    def per_price(self, weights: Floats, askable: Mask, shortlist: int = SHORTLIST) -> Floats:
        """Items × sources, with -1 where a source is not to be asked.

        The `weights` are items × components, or items × outcomes × components with a total of 1.
        """
        askable = askable & np.isfinite(self.prices)
        if len(self.prices) > shortlist:
            askable[:, self.ranking] &= askable[:, self.ranking].cumsum(axis=1) <= shortlist
        ratios = np.full(askable.shape, -1, np.float32)
        weights = weights.reshape(len(weights), -1, weights.shape[-1])
        step = max(CHUNK // weights.shape[1], 1)
        for start in range(0, len(weights), step):
            some = slice(start, start + step)
            stakes = self._stakes(weights[some])
            totals = stakes.sum(axis=-1, keepdims=True)
            share = totals[:, 0] / (totals.sum(axis=1) + _TINY)
            for source in np.flatnonzero(askable[some].any(axis=0)):
                rows = np.flatnonzero(askable[some, source])
                asked = stakes if len(rows) == len(stakes) else stakes[rows]
                joint = asked.reshape(-1, asked.shape[-1]) @ self.mixture.emissions[source].T
                gained, lost = joint.reshape(*asked.shape[:-1], -1).swapaxes(0, 1)
                total = gained + lost + _TINY
                value = (total * (gained / total - share[rows]) ** 2).sum(axis=(1, 2))
                ratios[start + rows, source] = value / self._divisors[source]
        return ratios

    def ceiling(self, weights: Floats) -> Floats:
        """For each item, the value of learning its component, which no vote can exceed."""
        gained, lost = self._stakes(weights[:, None]).sum(axis=-1).swapaxes(0, 1)
        return (gained * lost / (gained + lost + _TINY)).sum(axis=1)

    def _stakes(self, weights: Floats) -> Floats:
        """Items × (G, L) × (outcomes · rivals) × components."""
        order = np.argsort(weights @ self._risks.T, kind="stable")[..., : _RIVALS + 1]
        gains = (self._risks[order[..., :1]] - self._risks[order[..., 1:]]) * weights[:, :, None]
        gains = gains.reshape(len(weights), -1, weights.shape[-1])
        return np.stack([gains, -gains], axis=1).clip(0)

    @cached_property
    def _risks(self) -> Floats:
        """Decisions × components."""
        return np.ascontiguousarray(self.loss.risks(self.mixture.proba).T, np.float32)

    @cached_property
    def _divisors(self) -> Floats:
        """A free source counts as far cheaper than any other."""
        paid = self.prices[(self.prices > 0) & np.isfinite(self.prices)]
        return self.prices.clip(1e-6 * paid.min(initial=1))

    @cached_property
    def ranking(self) -> Ints:
        """The sources, by their value for the price as the first to vote."""
        everyone = np.ones((1, len(self.prices)), dtype=bool)
        first = self.per_price(self.mixture.weights[None], everyone, len(self.prices))
        return np.argsort(-first[0], kind="stable")


def has_voted(table: Table) -> Mask:
    """Items × sources."""
    voted = np.zeros((len(table), table.n_sources), dtype=bool)
    voted[row_of_entry(table.hot), table.hot.indices // table.n_classes] = True
    return voted


def checked_prices(prices: Any, sources: NDArray[Any]) -> Floats:
    """The price of a vote from each source."""
    if prices is None or isinstance(prices, Real):
        prices = dict.fromkeys(sources.tolist(), 1 if prices is None else prices)
    if not isinstance(prices, Mapping):
        raise InputError("Give `prices` as a mapping from each source to its price, or one number.")
    names, amounts = objects(prices), list(prices.values())
    places = find_ids(names, sources)
    if (places < 0).any():
        raise InputError(
            f"`prices` names {listing(names[places < 0])}, but the sources are {listing(sources)}. "
            "Correct the names."
        )
    if len(missing := np.delete(sources, places)):
        raise InputError(
            f"`prices` lacks {listing(missing)}. Give every source a price, and inf to one that "
            "cannot be asked."
        )
    for name, amount in zip(names, amounts, strict=True):
        if not isinstance(amount, Real) or not float(amount) >= 0:
            raise InputError(f"The price of {quoted(name)} is {quoted(amount)}. Give 0 or more.")
    found = np.empty(len(sources))
    found[places] = amounts
    if np.isinf(found).all():
        raise InputError("All the `prices` are infinite, so no source can be asked. Lower some.")
    return found

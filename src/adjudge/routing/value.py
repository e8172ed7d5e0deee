"""The value of a vote for its price, and the batch of votes that is worth most."""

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
_SHORTLIST = 32  # the sources that are weighed for an item
_BRANCHES = 8  # the outcomes of an item's pending votes that a batch keeps track of
_WAVES = 8  # a batch is chosen in at least this many steps
_LEAST_POOL = 5_000  # the items that a batch is chosen from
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

    def per_price(self, weights: Floats, askable: Mask, shortlist: int = _SHORTLIST) -> Floats:
        """Items × sources, with -1 where a source is not to be asked.

        The `weights` are items × components, or items × outcomes × components with a total of 1.
        """
        askable = askable & np.isfinite(self.prices)
        if len(self.prices) > shortlist:
            askable[:, self._ranking] &= askable[:, self._ranking].cumsum(axis=1) <= shortlist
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
    def _ranking(self) -> Ints:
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


def plan_votes(
    value: VoteValue,
    table: Table,
    proba: Floats,
    budget: float,
    per_source: int | None = None,
    askable: Mask | None = None,
) -> tuple[Ints, Ints]:
    """The row and the source of each vote in a batch, the most valuable first.

    The choice is greedy. A further vote on an item is valued over the likeliest outcomes of those
    that are pending, so a source that would only repeat one of them is worth little.
    """
    mixture, prices = value.mixture, value.prices

    def posterior(rows: Ints) -> Floats:
        return mixture.reweighted(mixture.posterior(table.take(rows)), proba[rows])

    def open_sources(rows: Ints) -> Mask:
        return ~has_voted(table.take(rows)) & (True if askable is None else askable[rows])

    chunks = np.array_split(np.arange(len(table)), len(table) // CHUNK + 1)
    ceilings = np.concatenate(
        [value.ceiling(posterior(rows)) * open_sources(rows).any(axis=1) for rows in chunks]
    )
    n_votes = int(min(budget / max(prices.min(), _TINY) + 1, len(table) * len(prices)))
    pool = np.argsort(-ceilings, kind="stable")[: max(3 * n_votes, _LEAST_POOL)]
    shortlist = _SHORTLIST + (0 if per_source is None else n_votes // per_source)
    is_open, start = open_sources(pool), posterior(pool)
    ratios = value.per_price(start, is_open, shortlist)
    room = np.full(len(prices), per_source or len(pool))
    pending: dict[int, list[int]] = {}
    chosen: list[tuple[int, int]] = []
    left = budget * (1 + 1e-9)  # rounding must not cost the last vote

    while True:
        ratios[:, (room == 0) | (prices > left)] = -1
        best, wave, stop_at = ratios.max(axis=1), [], left - budget / _WAVES
        for row in np.argsort(-best, kind="stable")[: np.count_nonzero(best > 0)].tolist():
            offers = ratios[row] * ((room > 0) & (prices <= left))
            if left < stop_at or offers[source := int(offers.argmax())] < best[row]:
                break
            left, room[source], is_open[row, source] = (
                left - prices[source],
                room[source] - 1,
                False,
            )
            pending.setdefault(row, []).append(source)
            chosen.append((row, source))
            wave.append(row)
        if not wave:
            rows, sources = np.array(chosen, np.intp).reshape(-1, 2).T
            return pool[rows], sources
        for some in np.array_split(wave, len(wave) // CHUNK + 1):
            outcomes = _outcomes(mixture, start[some], [pending[row] for row in some])
            ratios[some] = value.per_price(outcomes, is_open[some] & (room > 0), shortlist)


def _outcomes(mixture: VoteMixture, weights: Floats, pending: list[list[int]]) -> Floats:
    """Items × outcomes × components: the joint weights of the likeliest results of some votes."""
    branches, each = weights[:, None], np.arange(len(weights))[:, None]
    k = mixture.emissions.shape[1]
    for turn in range(max(map(len, pending))):
        sources = np.array([some[turn] if turn < len(some) else -1 for some in pending])
        emissions = mixture.emissions[sources]
        emissions[sources < 0] = np.eye(k, 1)  # with no vote left, there is one certain outcome
        chances = (branches @ emissions.swapaxes(1, 2)).reshape(len(weights), -1)
        branch, vote = np.divmod(np.argsort(-chances, axis=1)[:, :_BRANCHES], k)
        branches = branches[each, branch] * emissions[each, vote]
    return branches / branches.sum(axis=(1, 2), keepdims=True)

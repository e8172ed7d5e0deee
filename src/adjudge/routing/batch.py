"""The batch of further votes that is worth most for a budget."""

from dataclasses import replace

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.losses.base import Ints
from adjudge.routing.mixture import VoteMixture
from adjudge.routing.value import CHUNK, SHORTLIST, Mask, VoteValue, has_voted
from adjudge.votes import Table

_BRANCHES = 8  # the outcomes of an item's pending votes that are kept track of
_WAVES = 8  # a batch is chosen in at least this many steps
_LEAST_POOL = 2_000  # the items that a batch is chosen from
_PENDING_DISCOUNT = 0.5  # a vote that waits for the next batch may turn out not to be needed
_LOG_VALUE_ERROR = 4  # over the root of a source's votes: the standard error of its log value
_PRIOR_VOTES = 8  # what is known of a source before it has voted


def plan_votes(
    value: VoteValue,
    table: Table,
    proba: Floats,
    budget: float,
    *,
    per_source: int | None = None,
    askable: Mask | None = None,
    seed: int = 0,
) -> tuple[Ints, Ints]:
    """The row and the source of each vote in a batch, in the order of a greedy choice.

    A further vote on an item is valued over the likeliest outcomes of those that are pending, so a
    source that would only repeat one of them is worth little. Each item's source is chosen as in
    Thompson (1933), from values that are drawn around their estimates. Otherwise a worker who looks
    good on a few votes would get all the work, and nobody else would be tried.
    """
    mixture, cheapest = value.mixture, value.prices.min()
    n_votes = int(budget / cheapest) + 1 if cheapest else len(table)
    per_item = table.hot.sum(axis=1).clip(1)
    n_weighed = SHORTLIST + int(per_item.max()) + (n_votes // per_source if per_source else 0)
    sources = value.ranking[: n_weighed if askable is None else None]
    prices, emissions = value.prices[sources], mixture.emissions[sources]
    value = VoteValue(replace(mixture, emissions=emissions), value.loss, prices)

    def posterior(rows: Ints) -> Floats:
        return mixture.reweighted(mixture.posterior(table.take(rows)), proba[rows])

    def open_sources(rows: Ints) -> Mask:
        is_open = ~has_voted(table.take(rows)) & (True if askable is None else askable[rows])
        return is_open[:, sources] & np.isfinite(prices)

    chunks = _chunks(np.arange(len(table)))
    ceilings = np.concatenate(
        [value.ceiling(posterior(rows)) * open_sources(rows).any(axis=1) for rows in chunks]
    )
    pool = np.argsort(-ceilings, kind="stable")[: max(3 * n_votes, _LEAST_POOL)]
    is_open, start = np.vstack(list(map(open_sources, _chunks(pool)))), posterior(pool)
    ratios = value.per_price(start, is_open, n_weighed)
    # An item's only vote tells nothing of how good its source is.
    checked = ((1 - 1 / per_item) @ table.hot).reshape(table.n_sources, -1).sum(axis=1)[sources]
    noise = np.random.default_rng([seed, table.n_votes]).standard_normal(ratios.shape, np.float32)
    factors = np.exp(
        noise * (_LOG_VALUE_ERROR / np.sqrt(checked + _PRIOR_VOTES)).astype(np.float32)
    )

    room = np.full(len(sources), per_source or len(pool))
    pending: dict[int, list[int]] = {}
    chosen: list[tuple[int, int]] = []
    left = budget * (1 + 1e-9)  # rounding must not cost the last vote
    while True:
        ratios[:, (room == 0) | (prices > left)] = -1
        picks = (ratios * factors).argmax(axis=1)
        best, wave, stop_at = ratios[np.arange(len(pool)), picks], [], left - budget / _WAVES
        for row in np.argsort(-best, kind="stable")[: np.count_nonzero(best > 0)].tolist():
            source = int(picks[row])
            if left < stop_at or not room[source] or prices[source] > left:
                break
            left, room[source] = left - prices[source], room[source] - 1
            is_open[row, source] = False
            pending.setdefault(row, []).append(source)
            chosen.append((row, source))
            wave.append(row)
        if not wave:
            rows, places = np.array(chosen, np.intp).reshape(-1, 2).T
            return pool[rows], sources[places]
        for some in _chunks(np.array(wave)):
            asked = [pending[row] for row in some]
            outcomes = _outcomes(value.mixture, start[some], asked)
            ratios[some] = value.per_price(outcomes, is_open[some] & (room > 0), n_weighed)
            ratios[some] *= _PENDING_DISCOUNT ** np.array(list(map(len, asked)))[:, None]


def _chunks(rows: Ints) -> list[Ints]:
    return np.array_split(rows, len(rows) // CHUNK + 1)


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

"""Rankings. A part is a pair of an item's labels: one comes first, or the other.

An item's labels are those that any source ranks for it, so they may differ from item to item.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import Predictor
from adjudge.losses import Kendall, Matching, transfer
from adjudge.losses.base import Ints
from adjudge.losses.batches import ranks_of, rows_of
from adjudge.tasks.outputs.counts import count_chances
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.space import Decider, Decomposition, part_votes, predict_parts
from adjudge.votes import SparseTable, Table


@dataclass(frozen=True, eq=False)
class Pairs:
    """Items with equally many labels. Class 1 says that the pair i < j is in that order."""

    items: Ints
    entries: Ints  # items × labels: where they stand among the candidates
    table: Table


class Rankings(Decomposition):
    has_binary_parts = True

    @staticmethod
    def work(panel: Panel) -> NDArray[Any]:
        return candidates(panel).lengths ** 2 * (panel.sizes + 1) // 2 + 1

    def costs(self, decisions: Outputs, truth: Outputs) -> Floats:
        """Labels that one side leaves out come last there, in the order of their codes."""
        both = _union(
            np.append(decisions.owner, truth.owner),
            np.append(decisions.codes, truth.codes),
            len(truth),
        )
        decided, true = (_places(side, both) for side in (decisions, truth))
        costs = np.zeros(len(truth))
        for items, entries in _by_size(both):
            costs[items] = self.loss(ranks_of(decided[entries]), ranks_of(true[entries]))
        return np.where((decisions.lengths == 0) & (truth.lengths > 0), self.loss.span[1], costs)

    @cached_property
    def studied(self) -> Table:
        return self._stacked([pairs.table for pairs in _pairs(self.sample)])

    def examples(self, known: Panel, truth: Outputs) -> tuple[Table, Ints]:
        true, found = _places(truth, candidates(known)), list(_pairs(known))
        answers = [(_leads(true[pairs.entries]) > 0).ravel() for pairs in found]
        in_order = np.concatenate([np.empty(0, bool), *answers])
        return self._stacked([p.table for p in found]), (in_order ^ _turned(len(in_order))) * 1

    def decider(self, predictor: Predictor, known: Panel, truth: Outputs) -> Decider:
        return RankingDecider(self.loss, predictor)

    def _stacked(self, tables: list[Table]) -> Table:
        """One table to learn from. Pairs are flipped at random, so their order has no signal."""
        hot = vstack([self._no_pairs, *(table.hot for table in tables)], format="csr")
        return _mirrored(SparseTable(hot, 2), _turned(hot.shape[0]))

    @cached_property
    def _no_pairs(self) -> csr_array:
        return csr_array((0, 4 * self.sample.n_sources), dtype=np.float32)


@dataclass(frozen=True, eq=False)
class RankingDecider:
    loss: Any
    predictor: Predictor

    def decide(self, panel: Panel) -> tuple[Outputs, Floats]:
        labels = candidates(panel)
        ranks, risk = np.zeros(len(labels.codes)), np.zeros(len(panel))
        for pairs in _pairs(panel):
            mirror = _mirrored(pairs.table, np.ones(len(pairs.table), bool))
            signs = (
                predict_parts(self.predictor, pairs.table)[:, 1]
                - predict_parts(self.predictor, mirror)[:, 1]
            )
            belief = self._embedded(signs.reshape(len(pairs.items), -1))
            ranks[pairs.entries] = decisions = self.loss.decode(belief)
            risk[pairs.items] = self.loss.expected(decisions, belief)
        risk[panel.sizes == 0] = self.loss.span[1]
        return Outputs(labels.codes, ranks, labels.lengths), risk

    def _embedded(self, signs: Floats) -> Floats:
        if not isinstance(self.loss, Matching):
            return (
                signs
                if isinstance(self.loss, Kendall)
                else transfer(signs, Kendall(), self.loss)[1]
            )
        # A label's position is the number that beat it, with its pairs taken to be independent.
        beaten = (1 - Kendall.preferences(signs)) / 2
        m = beaten.shape[1]
        beaten[:, np.arange(m), np.arange(m)] = 0
        return count_chances(beaten)[:, :, :m].reshape(len(signs), -1)


def _pairs(panel: Panel) -> Iterator[Pairs]:
    labels, m = candidates(panel), panel.n_sources
    for items, entries in _by_size(labels):
        cast, n_pairs = (
            rows_of(panel.sizes, items),
            entries.shape[1] * (entries.shape[1] - 1) // 2,
        )
        offered = labels.take(panel.item[cast])
        leads = _leads(_places(panel.votes.take(cast), offered).reshape(len(cast), -1))
        item, voters = np.repeat(np.arange(len(items)), panel.sizes[items]), panel.voters[cast]
        # A win over an unlisted label may be less reliable, so it counts as another source's.
        seats = voters[:, None] + m * np.isinf(leads)
        table = part_votes(
            (item[:, None] * n_pairs + np.arange(n_pairs)).ravel(),
            seats.ravel(),
            (leads > 0).ravel(),
            (np.abs(leads) > 0).ravel(),
            (len(items) * n_pairs, 2 * m, 2),
        )
        yield Pairs(items, entries, table)


def candidates(panel: Panel) -> Outputs:
    """The labels that any source ranks for each item, in the order of their codes."""
    return _union(panel.item[panel.votes.owner], panel.votes.codes, len(panel))


def _union(owner: Ints, codes: Ints, n_outputs: int) -> Outputs:
    width = int(codes.max(initial=0)) + 1
    keys = np.sort(owner * width + codes)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return Outputs.plain(keys % width, np.bincount(keys // width, minlength=n_outputs))


def _places(rankings: Outputs, labels: Outputs) -> Floats:
    """Where each ranking puts each of the labels beside it; infinity for those it leaves out."""
    width = int(max(rankings.codes.max(initial=0), labels.codes.max(initial=0))) + 1
    wanted, given = np.append(labels.keys(width), np.iinfo(np.intp).max), rankings.keys(width)
    at, places = wanted.searchsorted(given), np.full(len(labels.codes), np.inf)
    found = wanted[at] == given
    places[at[found]] = rankings.values[found]
    return places


def _by_size(labels: Outputs) -> Iterator[tuple[Ints, Ints]]:
    return (batch for batch in labels.by_length() if batch[1].shape[1] > 1)


def _leads(places: Floats) -> Floats:
    """For each pair i < j, how far i is ahead; NaN where that is unknown."""
    first, second = np.triu_indices(places.shape[1], 1)
    with np.errstate(invalid="ignore"):
        return places[:, second] - places[:, first]


def _turned(n_pairs: int) -> NDArray[np.bool_]:
    return np.random.default_rng(0).random(n_pairs) < 0.5


def _mirrored(table: Table, rows: NDArray[np.bool_]) -> Table:
    """The table with the two labels of some pairs swapped."""
    hot = table.hot
    columns = hot.indices ^ np.repeat(rows, np.diff(hot.indptr))
    return SparseTable(csr_array((hot.data, columns, hot.indptr), shape=hot.shape), 2)

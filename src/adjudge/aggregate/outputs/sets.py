"""Sets of labels. A part is a label that some source names for an item: it belongs, or not.

Cost follows the labels named, never items × labels.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats, largest
from adjudge.aggregate.outputs.counts import other_count_chances
from adjudge.aggregate.outputs.panel import Outputs, Panel
from adjudge.aggregate.outputs.space import Decider, Space, believe, part_votes, pooled
from adjudge.aggregate.protocol import Believer
from adjudge.losses import F1, Hamming, PrecisionAtK
from adjudge.losses.base import Ints
from adjudge.losses.batches import chunks, groups, owners, rows_of, starts_of
from adjudge.losses.checks import check_cutoff
from adjudge.votes import Table

_ABSENT_PER_NAMED = 4  # more rows of labels that nobody named would teach nothing more
_OWN_MODELS, _OWN_ITEMS = 24, 50  # the commonest labels, if named this often, get a model each
_OWN_SHARE = 0.3  # of such a model in its label's belief


@dataclass(frozen=True, eq=False)
class Named:
    """The parts of some items. After theirs, the table has a row per item for any other label."""

    item: Ints
    label: Ints
    sizes: Ints
    table: Table

    def rows_for(self, label: int) -> Ints:
        """For each item, the row with the votes on this label."""
        rows = len(self.item) + np.arange(len(self.sizes))
        parts = np.flatnonzero(self.label == label)
        rows[self.item[parts]] = parts
        return rows


class Sets(Space):
    has_binary_parts = True

    @staticmethod
    def work(panel: Panel) -> NDArray[Any]:
        return np.bincount(panel.item, panel.votes.lengths, len(panel)) + panel.sizes + 1

    def costs(self, decisions: Outputs, truth: Outputs) -> Floats:
        width = int(max(decisions.codes.max(initial=0), truth.codes.max(initial=0))) + 1
        both = np.intersect1d(decisions.keys(width), truth.keys(width), assume_unique=True)
        hits = np.bincount(both // width, minlength=len(truth))
        decided, true = decisions.lengths, truth.lengths
        if isinstance(self.loss, Hamming):
            # Counting the gold's own labels too would let the audit change the loss.
            return np.minimum((decided + true - 2 * hits) / max(len(self.names), 1), 1)
        if isinstance(self.loss, PrecisionAtK):
            return 1 - hits / np.maximum(decided, self.loss.k)
        measure = hits * self.loss.worth(decided, true)
        return np.where(2 * hits == decided + true, 0, 1 - measure).clip(0, 1)

    def vote_costs(self, votes: Outputs, truth: Outputs) -> Floats:
        return self.costs(votes.keeping(votes.values > 0.5), truth)

    @cached_property
    def studied(self) -> Table:
        return self._sample.table.take(self._rows(self._sample))

    def examples(self, known: Panel, truth: Outputs) -> tuple[Table, Ints]:
        named = self._named(known)
        width = int(max(len(self.names), truth.codes.max(initial=0) + 1))
        right = np.isin(named.item * width + named.label, truth.keys(width))
        missed = truth.lengths - np.bincount(named.item, right, len(known))
        absent = self._n_absent(named)
        places = np.arange(absent.sum()) - np.repeat(starts_of(absent), absent)
        answers = np.append(right, places < np.repeat(missed, absent))
        return named.table.take(self._rows(named)), answers.astype(np.intp)

    def decider(self, believer: Believer, known: Panel, truth: Outputs) -> Decider:
        """Sources differ from label to label, which only the common labels can show."""
        own, named = {}, self._named(known)
        common = largest(self._popularity * (self._popularity >= _OWN_ITEMS), _OWN_MODELS)
        for label in common.tolist() if self.is_default else ():
            studied = self._sample.table.take(self._sample.rows_for(label))
            answers = np.bincount(truth.owner[truth.codes == label], minlength=len(known))
            table = named.table.take(named.rows_for(label))
            own[label] = self.taught(
                self.start(studied), studied, table, answers, len(known)
            ).believer
        lengths = np.append(self.sample.votes.lengths, truth.lengths)
        return partial(self._decide, believer, own, bool((lengths == 0).any()))

    def _decide(
        self, believer: Believer, own: dict[int, Believer], can_be_empty: bool, panel: Panel
    ) -> tuple[Outputs, Floats]:
        named = self._named(panel)
        belief = believe(believer, named.table.take(slice(len(named.item))))
        for label, model in own.items():
            parts = np.flatnonzero(named.label == label)
            belief[parts] = pooled(
                belief[parts], believe(model, named.table.take(parts)), _OWN_SHARE
            )
        chance = belief[:, 1]
        candidates = self._with_usual(Outputs(named.label, chance, named.sizes))
        chosen, risk = np.zeros(len(candidates.codes), bool), np.zeros(len(panel))
        starts = starts_of(candidates.lengths)
        for alike in groups(candidates.lengths):
            width = int(candidates.lengths[alike[0]])
            for some in chunks(len(alike), 4 * width**2) if width else ():
                entries = starts[alike[some], None] + np.arange(width)
                chosen[entries], risk[alike[some]] = self._best(
                    candidates.values[entries], can_be_empty
                )
        risk[panel.sizes == 0] = 1
        decided = candidates.keeping(chosen)
        return Outputs.plain(decided.codes, decided.lengths), risk

    def _best(self, chances: Floats, can_be_empty: bool) -> tuple[NDArray[Any], Floats]:
        """The best of each item's candidates, which are taken to be independent."""
        loss = replace(self.loss, labels=())
        empty = (1 - chances).prod(axis=1, keepdims=True)
        if not can_be_empty:
            total, empty = np.maximum(1 - empty, 1e-300), 0 * empty
        belief = chances if can_be_empty else np.minimum(chances / total, 1)
        if isinstance(loss, F1):
            loss, by_size = (
                replace(loss, sizes=()),
                belief[:, :, None] * other_count_chances(chances),
            )
            belief = np.hstack([empty, by_size.reshape(len(chances), -1)])
        decisions = loss.decode(belief)
        share = chances.shape[1] / len(self.names) if isinstance(loss, Hamming) else 1
        return decisions, loss.expected(decisions, belief) * share

    def _with_usual(self, candidates: Outputs) -> Outputs:
        """Where k labels must be chosen, the commonest make up the number."""
        if not isinstance(self.loss, PrecisionAtK):
            return candidates
        n, m = len(candidates), len(self.names)
        check_cutoff(self.loss.k, m)
        usual = np.argsort(-self._popularity, kind="stable")[: self.loss.k]
        keys = np.append(candidates.keys(m), np.arange(n)[:, None] * m + usual)
        chances = np.append(candidates.values, np.tile(1e-15 * (1 + self._popularity[usual]), n))
        keys, first = np.unique(keys, return_index=True)
        return Outputs(keys % m, chances[first], np.bincount(keys // m, minlength=n))

    @cached_property
    def _sample(self) -> Named:
        return self._named(self.sample)

    @cached_property
    def _popularity(self) -> Floats:
        return np.bincount(self._sample.label, minlength=len(self.names)).astype(float)

    def _n_absent(self, named: Named) -> Ints:
        return np.minimum(len(self.names) - named.sizes, _ABSENT_PER_NAMED * (named.sizes + 1))

    def _rows(self, named: Named) -> Ints:
        return np.append(
            np.arange(len(named.item)), len(named.item) + owners(self._n_absent(named))
        )

    def _named(self, panel: Panel) -> Named:
        votes, m, n = panel.votes, max(len(self.names), 1), len(panel)
        keys = panel.item[votes.owner] * m + votes.codes
        found, part = np.unique(keys, return_inverse=True)
        is_named = np.bincount(part, votes.values > 0, len(found)) > 0
        counted, part = is_named[part], (is_named.cumsum() - 1)[part]
        item, label = np.divmod(found[is_named], m)
        # Every vote on an item is a vote on each of its rows, and "no" unless it says otherwise.
        row_item = np.append(item, np.arange(n))
        cast, sizes = rows_of(panel.sizes, row_item), panel.sizes[row_item]
        seat = np.arange(len(votes)) - starts_of(panel.sizes)[panel.item]
        yes = np.zeros(len(cast), np.float32)
        yes[starts_of(sizes)[part[counted]] + seat[votes.owner[counted]]] = votes.values[counted]
        table = part_votes(
            np.repeat(owners(sizes), 2),
            np.repeat(panel.voters[cast], 2),
            np.tile([0, 1], len(yes)),
            np.column_stack([1 - yes, yes]).ravel(),
            (len(sizes), panel.n_sources, 2),
        )
        return Named(item, label, np.bincount(item, minlength=n), table)

"""Sets of labels. A part is a label that some source names for an item: it belongs, or not.

Cost follows the labels named, never items × labels.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats, largest
from adjudge.aggregate.protocol import Predictor
from adjudge.losses import F1, Hamming, PrecisionAtK
from adjudge.losses.base import Ints
from adjudge.losses.batches import numbered, owners, positions, rows_of, starts_of
from adjudge.losses.checks import check_cutoff
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.sizes import Sizes
from adjudge.tasks.outputs.space import Decider, Decomposition, part_votes, pooled, predict_parts
from adjudge.votes import Table

_ABSENT_PER_NAMED = 4  # more rows of labels that nobody named would teach nothing more
_OWN_MODELS, _OWN_ITEMS = 24, 50  # labels that each source meets this often get a model each
_OVER_HALF = 0.5 + 1e-6  # so that rounding breaks no tie


@dataclass(frozen=True, eq=False)
class Named:
    """The parts of some items. After theirs, the table has a row per item for any other label."""

    item: Ints
    label: Ints
    sizes: Ints
    table: Table

    @classmethod
    def of(cls, panel: Panel, n_labels: int) -> "Named":
        votes, m, n = panel.votes, max(n_labels, 1), len(panel)
        keys = panel.item[votes.owner] * m + votes.codes
        found, part = numbered(keys)
        is_named = np.bincount(part, votes.values > 0, len(found)) > 0
        counted, part = is_named[part], (is_named.cumsum() - 1)[part]
        item, label = np.divmod(found[is_named], m)
        # Every vote on an item is a vote on each of its rows, and "no" unless it says otherwise.
        row_item = np.append(item, np.arange(n))
        cast, sizes = rows_of(panel.sizes, row_item), panel.sizes[row_item]
        seat = positions(panel.sizes)
        yes = np.zeros(len(cast), np.float32)
        yes[starts_of(sizes)[part[counted]] + seat[votes.owner[counted]]] = votes.values[counted]
        table = part_votes(
            np.repeat(owners(sizes), 2),
            np.repeat(panel.voters[cast], 2),
            np.tile([0, 1], len(yes)),
            np.column_stack([1 - yes, yes]).ravel(),
            (len(sizes), panel.n_sources, 2),
        )
        return cls(item, label, np.bincount(item, minlength=n), table)

    def rows_for(self, label: int) -> Ints:
        """For each item, the row with the votes on this label."""
        rows = len(self.item) + np.arange(len(self.sizes))
        parts = np.flatnonzero(self.label == label)
        rows[self.item[parts]] = parts
        return rows


def n_common(first: Outputs, second: Outputs) -> Ints:
    """How many labels each pair of sets share."""
    width = int(max(first.codes.max(initial=0), second.codes.max(initial=0))) + 1
    both = np.intersect1d(first.keys(width), second.keys(width), assume_unique=True)
    return np.bincount(both // width, minlength=len(second))


class Sets(Decomposition):
    has_binary_parts = True

    @staticmethod
    def work(panel: Panel) -> NDArray[Any]:
        return np.bincount(panel.item, panel.votes.lengths, len(panel)) + panel.sizes + 1

    def costs(self, decisions: Outputs, truth: Outputs) -> Floats:
        hits = n_common(decisions, truth)
        decided, true = decisions.lengths, truth.lengths
        if isinstance(self.loss, Hamming):
            # Counting the gold's own labels too would let the audit change the loss.
            return np.minimum((decided + true - 2 * hits) / max(len(self.names), 1), 1)
        if isinstance(self.loss, PrecisionAtK):
            return 1 - hits / np.maximum(decided, self.loss.k)
        measure = hits * self.loss.worth(decided, true)
        return np.where(2 * hits == decided + true, 0, 1 - measure).clip(0, 1)

    @cached_property
    def studied(self) -> Table:
        return self._sample.table.take(self._rows(self._sample))

    def examples(self, known: Panel, truth: Outputs) -> tuple[Table, Ints]:
        named = self._named(known)
        right = self._right(named, truth)
        missed = truth.lengths - np.bincount(named.item, right, len(known))
        absent = self._n_absent(named)
        answers = np.append(right, positions(absent) < np.repeat(missed, absent))
        return named.table.take(self._rows(named)), answers.astype(np.intp)

    def decider(self, predictor: Predictor, known: Panel, truth: Outputs) -> Decider:
        """Sources differ from label to label, which only the common labels can show."""
        own, named = [], self._named(known)
        popularity = np.bincount(self._sample.label, minlength=len(self.names)).astype(float)
        coverage = len(self.sample.voters) / (len(self.sample) * self.sample.n_sources)
        is_common = (popularity * coverage >= _OWN_ITEMS) & self.is_default
        common = largest(popularity * is_common, _OWN_MODELS)
        for label in common.tolist():
            studied = self._sample.table.take(self._sample.rows_for(label))
            answers = np.bincount(truth.owner[truth.codes == label], minlength=len(known))
            table = named.table.take(named.rows_for(label))
            fit_result = self.taught(self.start(studied), studied, table, answers, len(known))
            own.append(fit_result.predictor)
        can_be_empty = (self.sample.votes.lengths == 0).any() or (truth.lengths == 0).any()
        by_majority = self.method == "majority" and not isinstance(self.loss, PrecisionAtK)
        sizes = Sizes.even(bool(can_be_empty) or by_majority)
        model = SetDecider(self.loss, predictor, common, tuple(own), popularity, sizes, by_majority)
        if not self.is_default:
            return model
        seen = model.chances(self._sample).take(np.flatnonzero(self.sample.sizes))
        n_right = np.bincount(named.item, self._right(named, truth), len(known)).astype(np.intp)
        voted = np.flatnonzero(known.sizes)
        sizes = sizes.fitted_to_votes(seen).fitted_to_gold(
            model.chances(named).take(voted), n_right[voted], truth.lengths[voted] == 0
        )
        return replace(model, sizes=sizes)

    @cached_property
    def _sample(self) -> Named:
        return self._named(self.sample)

    def _named(self, panel: Panel) -> Named:
        return Named.of(panel, len(self.names))

    def _right(self, named: Named, truth: Outputs) -> NDArray[np.bool_]:
        width = int(max(len(self.names), truth.codes.max(initial=0) + 1))
        return np.isin(named.item * width + named.label, truth.keys(width))

    def _n_absent(self, named: Named) -> Ints:
        return np.minimum(len(self.names) - named.sizes, _ABSENT_PER_NAMED * (named.sizes + 1))

    def _rows(self, named: Named) -> Ints:
        return np.append(
            np.arange(len(named.item)), len(named.item) + owners(self._n_absent(named))
        )


@dataclass(frozen=True, eq=False)
class SetDecider:
    """The model of sets.

    Attributes:
        predictor: Whether any label belongs, from the votes on it.
        own: The same for each of the `common` labels by itself.
        popularity: How many of the items that it was fitted on each label was named for.
        by_majority: Whether a label needs over half the votes, whatever the loss would prefer.
        own_share: The weight of a common label's own model in its belief.
    """

    loss: Any
    predictor: Predictor
    common: Ints
    own: tuple[Predictor, ...]
    popularity: Floats
    sizes: Sizes
    by_majority: bool = False
    own_share: float = 0.3

    def chances(self, named: Named) -> Outputs:
        """The named labels, each with its chance given the votes on it alone."""
        belief = predict_parts(self.predictor, named.table.take(slice(len(named.item))))
        for label, model in zip(self.common, self.own, strict=True):
            parts = np.flatnonzero(named.label == label)
            belief[parts] = pooled(
                belief[parts], predict_parts(model, named.table.take(parts)), self.own_share
            )
        return Outputs(named.label, belief[:, 1].astype(float), named.sizes)

    def proba(self, panel: Panel) -> Floats:
        """Items × labels: the chance that each belongs."""
        named = self.chances(Named.of(panel, len(self.popularity)))
        proba = np.zeros((len(panel), len(self.popularity)))
        for items, entries in named.by_length():
            by_size = self.sizes.joint(named.values[entries])[1]
            proba[items[:, None], named.codes[entries]] = by_size.sum(axis=2).clip(0, 1)
        return proba

    def decide(self, panel: Panel) -> tuple[Outputs, Floats]:
        named = self._with_usual(self.chances(Named.of(panel, len(self.popularity))))
        chosen, risk = np.zeros(len(named.codes), bool), np.zeros(len(panel))
        for items, entries in named.by_length():
            chosen[entries], risk[items] = self._best(named.values[entries])
        risk[panel.sizes == 0] = 1
        decided = named.keeping(chosen)
        return Outputs.plain(decided.codes, decided.lengths), risk

    def _best(self, chances: Floats) -> tuple[NDArray[Any], Floats]:
        loss, (empty, by_size) = replace(self.loss, labels=()), self.sizes.joint(chances)
        if isinstance(loss, F1):
            loss = replace(loss, sizes=())
            belief = np.hstack([empty[:, None], by_size.reshape(len(chances), -1)])
        else:
            belief = by_size.sum(axis=2)
        decisions = (chances > _OVER_HALF) * 1 if self.by_majority else loss.decode(belief)
        share = chances.shape[1] / len(self.popularity) if isinstance(loss, Hamming) else 1
        return decisions, (loss.expected(decisions, belief) * share).clip(0, 1)

    def _with_usual(self, candidates: Outputs) -> Outputs:
        """Where k labels must be chosen, the commonest make up the number."""
        if not isinstance(self.loss, PrecisionAtK):
            return candidates
        n, m = len(candidates), len(self.popularity)
        check_cutoff(self.loss.k, m)
        usual = np.argsort(-self.popularity, kind="stable")[: self.loss.k]
        keys = np.append(candidates.keys(m), np.arange(n)[:, None] * m + usual)
        chances = np.append(candidates.values, np.tile(1e-15 * (1 + self.popularity[usual]), n))
        keys, first = np.unique(keys, return_index=True)
        return Outputs(keys % m, chances[first], np.bincount(keys // m, minlength=n))

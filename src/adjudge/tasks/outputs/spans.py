"""Typed spans of a text or of its tokens. They are tagged piece by piece, as a sequence.

The pieces lie between the places where any vote starts or ends a span. So no tokeniser is needed,
and a stretch that nobody marks costs as little as one token.

In `Outputs`, a span's code is its type, and its value is its start and end, `packed`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import FitResult, Predictor
from adjudge.losses import Chain
from adjudge.losses.base import Ints
from adjudge.losses.batches import owners, positions, starts_of, totals
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.sequences import SequenceDecider, Sequences
from adjudge.tasks.outputs.space import Decider, Decomposition
from adjudge.votes import Table

MAX_OFFSET = 1 << 26  # two of them fit in a float without rounding


def packed(starts: Any, ends: Any) -> Any:
    return starts * MAX_OFFSET + ends


def unpacked(spans: Outputs) -> tuple[Ints, Ints]:
    """Each span's start, and its end, which is no part of it."""
    return np.divmod(spans.values.astype(np.int64), MAX_OFFSET)


def bio_names(types: Sequence[Any]) -> list[str]:
    return ["O", *(f"{letter}-{name}" for name in types for letter in "BI")]


def as_tags(spans: Outputs, starts: Ints, ends: Ints, lengths: Ints) -> Outputs:
    """Sequences of these lengths, in which the spans lie at these places. See `bio_names`."""
    sizes, tags = (ends - starts).clip(min=0), np.zeros(lengths.sum(), np.intp)
    span, within = owners(sizes), positions(sizes)
    first = starts_of(lengths)[spans.owner] + starts
    tags[first[span] + within] = 1 + 2 * spans.codes[span] + (within > 0)
    return Outputs.plain(tags, lengths)


def matched(spans: Outputs, others: Outputs) -> NDArray[np.bool_]:
    """Which spans the other output of their item has too, with the same ends and type."""
    keys = [np.append(getattr(spans, f), getattr(others, f)) for f in ("codes", "values", "owner")]
    order = np.lexsort(keys)
    is_same = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
    return np.bincount(order[:-1][is_same], minlength=len(spans.codes)) > 0


@dataclass(frozen=True, eq=False)
class Pieces:
    """The pieces of some items.

    Attributes:
        cuts: Where each piece starts, `packed` with its item, in rising order.
        lengths: How many pieces each item has; none without a vote.
    """

    cuts: Ints
    lengths: Ints

    @classmethod
    def of(cls, panel: Panel) -> "Pieces":
        starts, ends = (packed(panel.item[panel.votes.owner], at) for at in unpacked(panel.votes))
        # Without a second cut after each span, O would never follow O, and the model would learn
        # that whatever is marked after a gap must be an entity.
        cuts = np.sort(np.hstack([packed(np.flatnonzero(panel.sizes), 0), starts, ends, ends + 1]))
        cuts = cuts[np.diff(cuts, prepend=-1) > 0]
        return cls(cuts, np.bincount(cuts // MAX_OFFSET, minlength=len(panel)))

    def within(self, spans: Outputs, items: Ints) -> tuple[Ints, Ints]:
        """The first piece that lies inside each span, and the one after the last."""
        starts, ends = (packed(items[spans.owner], offsets) for offsets in unpacked(spans))
        return self.cuts.searchsorted(starts), self.cuts.searchsorted(ends, "right") - 1

    def tags(self, spans: Outputs, items: Ints) -> Outputs:
        """A tag for each piece, from an output on each of these items."""
        before = starts_of(self.lengths)[items[spans.owner]]
        first, after = self.within(spans, items)
        return as_tags(spans, first - before, after - before, self.lengths[items])

    def votes(self, panel: Panel) -> Panel:
        return replace(panel, votes=self.tags(panel.votes, panel.item))


class Spans(Decomposition):
    @staticmethod
    def work(panel: Panel) -> NDArray[Any]:
        return Pieces.of(panel).lengths * panel.sizes + 1

    def costs(self, decisions: Outputs, truth: Outputs) -> Floats:
        n_spans = decisions.lengths + truth.lengths
        n_right = totals(matched(decisions, truth), decisions.lengths)
        return (n_spans - 2 * n_right) / n_spans.clip(min=1)

    @property
    def n_classes(self) -> int:
        return self._tagging.n_classes

    @property
    def studied(self) -> Table:
        return self._tagging.studied

    def examples(self, known: Panel, truth: Outputs) -> tuple[Table, Ints]:
        return self._tagging.examples(*_tagged(known, truth))

    def learn(self, known: Panel, truth: Outputs) -> FitResult:
        return self._tagging.learn(*_tagged(known, truth))

    def decider(self, predictor: Predictor, known: Panel, truth: Outputs) -> Decider:
        tagger = self._tagging.decider(predictor, *_tagged(known, truth))
        assert isinstance(tagger, SequenceDecider)
        return SpanDecider(self.loss, tagger)

    @cached_property
    def _tagging(self) -> Sequences:
        tags = bio_names(range(max(len(self.names), 1)))
        return Sequences(
            Chain(tuple(tags)), tags, Pieces.of(self.sample).votes(self.sample), self.method
        )


@dataclass(frozen=True, eq=False)
class SpanDecider:
    """Keeps each voted span that is likelier than the threshold, and than any that it overlaps."""

    loss: Any
    tagger: SequenceDecider
    threshold: float = 0.5

    def decide(self, panel: Panel) -> tuple[Outputs, Floats]:
        pieces, votes, n_types = Pieces.of(panel), panel.votes, len(self.tagger.loss.tags) // 2
        belief = self.tagger.proba(pieces.votes(panel))
        first, after = pieces.within(votes, panel.item)
        distinct = np.unique(
            packed(first, after - first) * n_types + votes.codes, return_index=True
        )[1]
        item, first, after = panel.item[votes.owner[distinct]], first[distinct], after[distinct]
        spans = Outputs(
            votes.codes[distinct], votes.values[distinct], np.bincount(item, minlength=len(panel))
        )
        # The tags of a span stand or fall together, so it is about as likely as its weakest one.
        span, within, inside = owners(after - first), positions(after - first), 2 + 2 * spans.codes
        piece, chance = first[span] + within, 1 - belief[after, inside].astype(float)
        np.minimum.at(chance, span, belief[piece, inside[span] - (within == 0)])

        rank, best = chance.argsort(kind="stable").argsort(), np.zeros(len(belief), np.intp)
        np.maximum.at(best, piece, rank[span])
        is_kept = (chance > self.threshold) & (totals(best[piece] > rank[span], after - first) == 0)
        kept = spans.keeping(is_kept)
        n_right, n_true, none = (
            totals(each, spans.lengths)
            for each in (chance * is_kept, chance, np.log(1 - chance + 1e-12))
        )
        f1 = np.where(kept.lengths, 2 * n_right / (kept.lengths + n_true).clip(min=1), np.exp(none))
        return kept, np.where(panel.sizes, 1 - f1, 1).clip(0, 1)


def _tagged(known: Panel, truth: Outputs) -> tuple[Panel, Outputs]:
    pieces = Pieces.of(known)
    return pieces.votes(known), pieces.tags(truth, np.arange(len(known)))

"""Sequences of tags. A part is a token, and its classes are the tags.

In spans, O is also what a source says of all that it cannot see: a list of cities says O of every
person. So its O counts for the share of all the marked tokens that it marks itself.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.outputs.context import Context, Tokens, fit_context
from adjudge.aggregate.outputs.panel import Outputs, Panel
from adjudge.aggregate.outputs.space import Decider, Space, believe, part_votes, pooled
from adjudge.aggregate.protocol import Believer
from adjudge.losses import Chain, ChainPairs
from adjudge.losses.base import Ints
from adjudge.losses.batches import split, starts_of, totals
from adjudge.votes import Table


class Sequences(Space):
    @staticmethod
    def work(panel: Panel) -> NDArray[Any]:
        return np.bincount(panel.item, panel.votes.lengths, len(panel)) + 1

    def costs(self, decisions: Outputs, truth: Outputs) -> Floats:
        """An item that nobody voted on has no tags, which is as wrong as can be."""
        fits = np.flatnonzero(decisions.lengths == truth.lengths)
        decided, true = decisions.take(fits), truth.take(fits)
        wrong = decided.codes != true.codes
        if isinstance(self.loss, ChainPairs):
            wrong[1:] |= wrong[:-1] & (np.diff(true.owner) == 0)
        costs = np.ones(len(truth))
        costs[fits] = totals(wrong, true.lengths) / true.lengths.clip(min=1)
        return costs

    @cached_property
    def studied(self) -> Table:
        return self._table(self._sample)

    def examples(self, known: Panel, truth: Outputs) -> tuple[Table, Ints]:
        tokens = Tokens.of(known)
        answers = _answers(tokens, truth)
        rows = np.flatnonzero(answers < len(self.names))
        return self._table(tokens).take(rows), answers[rows]

    def decider(self, believer: Believer, known: Panel, truth: Outputs) -> Decider:
        context = None
        if self.is_default:
            tokens, start = Tokens.of(known), believe(believer, self.studied)
            context = fit_context(self._sample, start, tokens, _answers(tokens, truth), self.loss)
        return partial(self._decide, believer, context)

    def _decide(
        self, believer: Believer, context: Context | None, panel: Panel
    ) -> tuple[Outputs, Floats]:
        tokens = Tokens.of(panel)
        belief, lengths = believe(believer, self._table(tokens)), tokens.lengths
        if context is not None:
            belief = pooled(belief, context.believe(tokens), context.trust)
        if isinstance(self.loss, Chain):
            codes = self.loss.best_codes(belief, lengths)
            wrong = 1 - belief[np.arange(len(codes)), codes]
            risk = totals(wrong, lengths) / lengths.clip(min=1)
        else:
            pairs = split(_adjacent(belief, lengths), lengths)
            decisions = self.loss.decode(pairs)
            codes, risk = self.loss.codes(decisions)[0], self.loss.expected(decisions, pairs)
        risk[panel.sizes == 0] = 1
        return Outputs.plain(codes, lengths), risk

    @cached_property
    def _sample(self) -> Tokens:
        return Tokens.of(self.sample)

    @cached_property
    def _weights(self) -> Floats:
        """Sources × tags: how much each vote counts."""
        tokens, m = self._sample, self.sample.n_sources
        weights = np.ones((m, len(self.names)))
        if self.is_default and (outside := {"O", "o"} & set(self.names)):
            blank = list(self.names).index(min(outside))
            marks = tokens.tags != blank
            marked = np.bincount(tokens.token, marks)[tokens.token] > 0
            own, possible = (np.bincount(tokens.voters, seen, m) for seen in (marks, marked))
            weights[:, blank] = (own + (own.sum() + 1) / (possible.sum() + 1)) / (possible + 1)
        return weights

    def _table(self, tokens: Tokens) -> Table:
        weights = self._weights[tokens.voters, tokens.tags]
        m, k = self._weights.shape
        shape = int(tokens.lengths.sum()), m, k
        return part_votes(tokens.token, tokens.voters, tokens.tags, weights, shape)


def with_tags(loss: Any, tags: list[Any], votes: Outputs) -> Any:
    """The loss over these tags. Where most spans open with I-, as in IOB1, that stays allowed."""
    loss = loss.over(tags)
    some = votes.take(np.arange(0, len(votes), len(votes) // 2_000 + 1))
    some = some.keeping(some.codes >= 0)
    seen = loss.for_truth(loss.present(some.codes, some.lengths))
    return replace(loss, bio=seen.bio)


def _answers(tokens: Tokens, truth: Outputs) -> Ints:
    return truth.codes[(tokens.lengths > 0)[truth.owner]]


def _adjacent(belief: Floats, lengths: Ints) -> Floats:
    """Tokens × previous tag × tag, with neighbours taken to be independent."""
    pairs, firsts = np.roll(belief, 1, axis=0)[:, :, None] * belief[:, None], starts_of(lengths)
    firsts = firsts[lengths > 0]
    pairs[firsts] = belief[firsts, None] * np.eye(belief.shape[1])
    return pairs

"""Sequences of tags. A part is a token, and its classes are the tags."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.outputs import bio
from adjudge.aggregate.outputs.context import Tokens, fit_context, kinds_of
from adjudge.aggregate.outputs.panel import Outputs, Panel
from adjudge.aggregate.outputs.reach import Reach
from adjudge.aggregate.outputs.space import (
    Decider,
    Space,
    believe,
    by_confusion,
    gold_share,
    part_votes,
    pooled,
)
from adjudge.aggregate.protocol import Believer, Evidence, Learner, Lesson
from adjudge.losses import Chain, ChainPairs
from adjudge.losses.base import Ints
from adjudge.losses.batches import split, starts_of, totals
from adjudge.votes import Table

_CONTEXT_SHARE = 0.8  # of the belief, where the sources seem independent, as that model presumes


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
        tokens = self._tokens(known)
        answers = _answers(tokens, truth)
        rows = np.flatnonzero(answers < len(self.names))
        return self._table(tokens).take(rows), answers[rows]

    def taught(
        self, learner: Learner, studied: Table, table: Table, answers: Ints, n_items: int
    ) -> Lesson:
        if self._outside is None:
            return super().taught(learner, studied, table, answers, n_items)
        return learner.learn(Evidence(table), answers)  # the shares stand for the untaught model

    def decider(self, believer: Believer, known: Panel, truth: Outputs) -> Decider:
        """Each token's votes alone, then its neighbours, and for spans last what gold taught."""

        def by_parts(tokens: Tokens) -> Floats:
            return believe(believer, self._table(tokens))

        if not self.is_default or not self.studied.hot.nnz:
            return partial(self._decide, by_parts)
        (weights, trust), first, share = self.independence, by_parts, 0.0
        if self._outside is not None:
            first = Reach.of(self._sample, self._outside, kinds_of(self.names), weights).believe
            share = gold_share(len(known))
        start, checked = first(self._sample), self._tokens(known)
        if self._outside is not None:
            free = by_confusion(self.studied, *self.examples(known, truth))
            start = pooled(start, believe(free, self.studied), _CONTEXT_SHARE * trust)
        start = pooled(start, by_parts(self._sample), share) if share else start
        answers = _answers(checked, truth)
        context = fit_context(self._sample, start, weights, checked, answers, self.loss)

        def together(tokens: Tokens) -> Floats:
            belief = first(tokens)
            if context is not None:
                belief = pooled(belief, context.believe(tokens), _CONTEXT_SHARE * trust)
            return pooled(belief, by_parts(tokens), share / 2) if share else belief

        return partial(self._decide, together)

    def _decide(self, model: Callable[[Tokens], Floats], panel: Panel) -> tuple[Outputs, Floats]:
        tokens = self._tokens(panel)
        belief, lengths = model(tokens), tokens.lengths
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

    def _tokens(self, panel: Panel) -> Tokens:
        return bio.opened(Tokens.of(panel), self.loss)

    @cached_property
    def _sample(self) -> Tokens:
        return self._tokens(self.sample)

    @cached_property
    def _outside(self) -> int | None:
        """The code of O, where the tags mark spans."""
        found = [code for code, name in enumerate(self.names) if name in ("O", "o")]
        # Among letters, "o" is just another one.
        marks = any(str(name)[:2].upper() in ("B-", "I-") for name in self.names)
        spans = len(found) == 1 and (marks or 2 * (self._sample.tags == found[0]).mean() > 1)
        return found[0] if self.is_default and spans else None

    def _table(self, tokens: Tokens) -> Table:
        weights = np.ones(len(tokens.tags), np.float32)
        shape = int(tokens.lengths.sum()), tokens.n_sources, len(self.names)
        return part_votes(tokens.token, tokens.voters, tokens.tags, weights, shape)


def _answers(tokens: Tokens, truth: Outputs) -> Ints:
    return truth.codes[(tokens.lengths > 0)[truth.owner]]


def _adjacent(belief: Floats, lengths: Ints) -> Floats:
    """Tokens × previous tag × tag, with neighbours taken to be independent."""
    pairs, firsts = np.roll(belief, 1, axis=0)[:, :, None] * belief[:, None], starts_of(lengths)
    firsts = firsts[lengths > 0]
    pairs[firsts] = belief[firsts, None] * np.eye(belief.shape[1])
    return pairs

"""Sequences of tags. A part is a token, and its classes are the tags."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import Evidence, FitResult, Predictor
from adjudge.aggregate.tally import majority
from adjudge.losses import Chain, ChainPairs
from adjudge.losses.base import Ints
from adjudge.losses.batches import split, starts_of, totals
from adjudge.tasks.outputs import bio
from adjudge.tasks.outputs.context import TagHMM, Tokens, fit_tag_hmm, kinds_of
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.reach import Reach
from adjudge.tasks.outputs.space import Decider, Decomposition, gold_share, pooled, predict_parts
from adjudge.votes import Table

_CONTEXT_SHARE = 0.8  # of the belief, where the sources seem independent, as that model presumes


class Sequences(Decomposition):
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

    @property
    def n_classes(self) -> int:
        return len(self.names)

    @cached_property
    def studied(self) -> Table:
        return self._sample.table(len(self.names))

    def examples(self, known: Panel, truth: Outputs) -> tuple[Table, Ints]:
        tokens = _tokens(known, self.loss)
        answers = _answers(tokens, truth)
        rows = np.flatnonzero(answers < len(self.names))
        return tokens.table(len(self.names)).take(rows), answers[rows]

    def learn(self, known: Panel, truth: Outputs) -> FitResult:
        if self._outside is None:
            return super().learn(known, truth)
        # For spans, the shares stand for the untaught model.
        if not len(known):
            return FitResult(majority(known.n_sources, len(self.names)))
        table, answers = self.examples(known, truth)
        return self.learner.learn(Evidence(table), answers)

    def decider(self, predictor: Predictor, known: Panel, truth: Outputs) -> Decider:
        model, sample = SequenceDecider(self.loss, predictor), self._sample
        if not self.is_default or not len(sample.tags):
            return model
        weights, trust = self.independence
        if self._outside is not None:
            reach = Reach.of(sample, self._outside, kinds_of(self.names), weights)
            model = replace(model, reach=reach, gold_share=gold_share(len(known)))
        start, checked = model.alone(sample), _tokens(known, self.loss)
        if model.gold_share:
            start = pooled(start, predict_parts(predictor, self.studied), model.gold_share)
        context = fit_tag_hmm(sample, start, weights, checked, _answers(checked, truth), self.loss)
        return replace(model, context=context, context_share=_CONTEXT_SHARE * trust)

    @cached_property
    def _sample(self) -> Tokens:
        return _tokens(self.sample, self.loss)

    @cached_property
    def _outside(self) -> int | None:
        """The code of O, where the tags mark spans."""
        found = [code for code, name in enumerate(self.names) if name in ("O", "o")]
        # Among letters, "o" is just another one.
        marks = any(str(name)[:2].upper() in ("B-", "I-") for name in self.names)
        spans = len(found) == 1 and (marks or 2 * (self._sample.tags == found[0]).mean() > 1)
        return found[0] if self.is_default and spans else None


@dataclass(frozen=True, eq=False)
class SequenceDecider:
    """Each token's votes alone, then its neighbours, and for spans last what gold taught."""

    loss: Any
    predictor: Predictor
    reach: Reach | None = None
    gold_share: float = 0.0
    context: TagHMM | None = None
    context_share: float = 0.0

    def alone(self, tokens: Tokens) -> Floats:
        """Tokens × tags probabilities, each from the votes on that token."""
        return self._taught(tokens) if self.reach is None else self.reach.predict_proba(tokens)

    def proba(self, panel: Panel) -> Floats:
        """Tokens × tags probabilities."""
        return self._predict_proba(_tokens(panel, self.loss))

    def decide(self, panel: Panel) -> tuple[Outputs, Floats]:
        tokens = _tokens(panel, self.loss)
        belief, lengths = self._predict_proba(tokens), tokens.lengths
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

    def _predict_proba(self, tokens: Tokens) -> Floats:
        belief = self.alone(tokens)
        if self.context is not None:
            belief = pooled(belief, self.context.predict_proba(tokens), self.context_share)
        if self.gold_share:
            belief = pooled(belief, self._taught(tokens), self.gold_share / 2)
        return belief

    def _taught(self, tokens: Tokens) -> Floats:
        return predict_parts(self.predictor, tokens.table(len(self.loss.tags)))


def _tokens(panel: Panel, loss: Any) -> Tokens:
    return bio.opened(Tokens.of(panel), loss)


def _answers(tokens: Tokens, truth: Outputs) -> Ints:
    return truth.codes[(tokens.lengths > 0)[truth.owner]]


def _adjacent(belief: Floats, lengths: Ints) -> Floats:
    """Tokens × previous tag × tag, with neighbours taken to be independent."""
    pairs, firsts = np.roll(belief, 1, axis=0)[:, :, None] * belief[:, None], starts_of(lengths)
    firsts = firsts[lengths > 0]
    pairs[firsts] = belief[firsts, None] * np.eye(belief.shape[1])
    return pairs

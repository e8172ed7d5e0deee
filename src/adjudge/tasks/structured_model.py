"""The model of sets, rankings, sequences and other whole outputs, and how it is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.protocol import FitResult
from adjudge.losses import Loss, ZeroOne
from adjudge.losses.base import Floats
from adjudge.tasks.base import Decisions, Model, Trainer, method_name, scaled_confidence
from adjudge.tasks.outputs.bio import with_tags
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.rankings import Rankings
from adjudge.tasks.outputs.sequences import SequenceDecider, Sequences
from adjudge.tasks.outputs.sets import SetDecider, Sets
from adjudge.tasks.outputs.space import Decider, Decomposition
from adjudge.tasks.outputs.spans import Spans
from adjudge.tasks.outputs.whole import WholeOutputs
from adjudge.tasks.parsing.inputs import OutputVotes
from adjudge.tasks.parsing.kinds import Kind, kind_of
from adjudge.tasks.sample import FitSample
from adjudge.votes import Gold
from adjudge.votes.column import typed

DECOMPOSITIONS: dict[Kind, type[Decomposition]] = {
    Kind.SET: Sets,
    Kind.RANKING: Rankings,
    Kind.SEQUENCE: Sequences,
    Kind.SPANS: Spans,
    Kind.OTHER: WholeOutputs,
}
# These count the votes on the parts of outputs.
_CHUNK_VOTES, _SAMPLE_VOTES, _VOTES_PER_SOURCE, _DRIFT_VOTES = 500_000, 700_000, 5_000, 100_000
_DRIFT_ITEMS = 1_000


@dataclass(frozen=True, eq=False)
class StructuredModel(Model[Panel, Outputs]):
    """A model of rankings has no `classes`: the ranked things are data, and it learns nothing of
    any one of them.
    """

    sources: NDArray[Any]
    classes: NDArray[Any]
    decider: Decider
    drift_reference: Panel
    method: str

    @property
    def loss(self) -> Loss:  # type: ignore[override]
        return self.decider.loss

    @property
    def seen(self) -> Panel:
        return self.drift_reference

    def decide(self, evidence: Panel) -> Decisions[Outputs]:
        outputs, risks = zip(*map(self.decider.decide, self._chunks(evidence)), strict=True)
        risk = np.concatenate(risks)
        return Decisions(Outputs.joined(outputs), scaled_confidence(risk, self.loss), risk)

    def predict_proba(self, panel: Panel) -> Floats:
        """For sets, items × labels probabilities; for sequences, voted tokens × tags."""
        assert isinstance(self.decider, SetDecider | SequenceDecider)
        return np.concatenate([self.decider.proba(chunk) for chunk in self._chunks(panel)])

    def validate(self) -> None:
        seen, votes = self.seen, self.seen.votes
        sizes = seen.sizes.sum(), len(seen.voters), votes.lengths.sum(), seen.n_sources
        if sizes != (len(votes), len(votes), len(votes.codes), len(self.sources)):
            raise ValueError("The stored votes do not add up.")
        if votes.codes.max(initial=-1) >= (len(self.classes) or len(votes.codes)):
            raise ValueError("A vote names no label.")
        super().validate()

    def _chunks(self, panel: Panel) -> Iterator[Panel]:
        return panel.chunks(DECOMPOSITIONS[kind_of(self.loss)].work(panel), _CHUNK_VOTES)


class StructuredTrainer(Trainer):
    """Fits class models to the parts of outputs, on as many items as a budget of votes allows."""

    def __init__(self, votes: OutputVotes, loss: Loss, sample: FitSample[Panel], method: Any):
        kind, drawn = votes.form.kind, sample.random_rows(sample.n_items)
        self.votes, self.work = votes, DECOMPOSITIONS[kind].work(votes.panel)
        self.budget = max(_SAMPLE_VOTES, _VOTES_PER_SOURCE * min(len(votes.sources), 1_000))
        n_sampled, n_kept = self.work[drawn].cumsum().searchsorted([self.budget, _DRIFT_VOTES]) + 1
        self.drift_reference = votes.panel.take(drawn[: min(n_kept, _DRIFT_ITEMS)])
        seen = votes.panel.take(drawn[:n_sampled])
        if kind is Kind.SEQUENCE:
            loss = with_tags(loss, votes.names, seen.votes)
        self.space = DECOMPOSITIONS[kind](loss, votes.names, seen, method)
        self.uses_gold = method != "majority"
        self.planning_loss = ZeroOne().over(range(self.space.n_classes))

    def learn(self, gold: Gold) -> FitResult:
        # Parts of one item are no random sample of parts, so nothing is said of their balance.
        return replace(self.space.learn(*self._examples(gold)), lift=None)

    def model(self, fit_result: FitResult, gold: Gold) -> StructuredModel:
        names, seen = self.votes.names, self.drift_reference
        if self.votes.form.kind is Kind.RANKING:
            codes = np.unique(seen.votes.codes, return_inverse=True)[1]
            names, seen = [], replace(seen, votes=replace(seen.votes, codes=codes))
        decider = self.space.decider(fit_result.predictor, *self._examples(gold))
        method = method_name(self.space.method)
        return StructuredModel(self.votes.sources, typed(names), decider, seen, method)

    def _examples(self, gold: Gold) -> tuple[Panel, Outputs]:
        gold = gold.take(slice(self.work[gold.rows].cumsum().searchsorted(self.budget) + 1))
        return self.votes.panel.take(gold.rows), self.votes.truth.take(gold.answers)

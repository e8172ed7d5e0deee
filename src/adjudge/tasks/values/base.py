"""What the tasks for numbers and for open answers have in common."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.protocol import FitResult, Predictor
from adjudge.audit import Randomness, randomness
from adjudge.audit.sampling import MOST_ROWS, joint_test, random_traits
from adjudge.errors import InputError
from adjudge.losses.base import Ints
from adjudge.tasks.base import Model, Task, Trainer, method_name
from adjudge.tasks.outputs.space import part_votes
from adjudge.tasks.sample import FitSample
from adjudge.tasks.settings import Settings
from adjudge.tasks.triples import VoteTriples
from adjudge.tasks.values.panel import ValuePanel
from adjudge.tasks.values.reading import ValueVotes
from adjudge.votes import Gold
from adjudge.votes.gold import RawGold

Codes = NDArray[np.void]  # records, whose fields each task chooses
_SAMPLE_VOTES, _VOTES_PER_SOURCE, _MOST_VOTES = 100_000, 100, 300_000
_FEW_ITEMS, _FEW_VOTES = 1_000, 20_000


@dataclass(frozen=True, eq=False)
class ValueTask(Task[ValuePanel, Codes]):
    """Each vote and each answer is one value, from no list."""

    votes: ValueVotes

    def with_answers(self, more: RawGold) -> Self:
        return replace(self, votes=self.votes.with_answers(more))

    @property
    def extras(self) -> frozenset[str]:
        return frozenset({"model", "review"})

    @property
    def evidence(self) -> ValuePanel:
        return self.votes.panel

    @property
    def covered(self) -> NDArray[np.bool_]:
        return self.evidence.sizes > 0

    def as_codes(self, values: NDArray[Any]) -> Codes:
        """Parsed values, in the form that decisions have."""
        return values

    def each_vote(self, evidence: ValuePanel) -> VoteTriples[Codes]:
        votes = self.as_codes(evidence.values)
        return VoteTriples(evidence.item, evidence.voters, votes, evidence.n_sources)

    def without_each_vote(self, evidence: ValuePanel) -> ValuePanel:
        n_votes = len(evidence.voters)
        return evidence.take(np.zeros(n_votes, np.intp)).where(~np.eye(n_votes, dtype=bool).ravel())

    def answers(self, gold: Gold) -> Codes:
        return self.as_codes(self.votes.truth.take(gold.answers))

    @abstractmethod
    def traits(self, panel: ValuePanel) -> tuple[list[str], Ints, dict[str, NDArray[np.bool_]]]:
        """Names for some kinds of vote, the kind of each vote, and traits of the items."""

    def compare(self, first: ValuePanel, second: ValuePanel) -> Randomness:
        n_first = min(len(first), MOST_ROWS)
        n_second = min(len(second), max(1_000, 5 * n_first), MOST_ROWS)
        if not n_first or not n_second:
            return Randomness(1.0)
        panel = first.take(np.arange(n_first)).joined(second.take(np.arange(n_second)))
        names, kinds, traits = self.traits(panel)
        shape = len(panel), panel.n_sources, len(names)
        table = part_votes(panel.item, panel.voters, kinds, None, shape)
        sides = table.take(slice(n_first)), table.take(slice(n_first, None))
        by_votes = randomness(*sides, sources=self.votes.sources, classes=names)
        return joint_test([(by_votes, 0.5), (random_traits(traits, n_first), 0.5)])


class ValueTrainer(Trainer):
    """Holds the items that a model is fitted on.

    Attributes:
        seen: A random sample of the items that have a vote, within a budget of votes.
        few: A small part of it.
        drift_reference: A small random sample of all the items.
    """

    def __init__(self, task: ValueTask, sample: FitSample[ValuePanel], settings: Settings) -> None:
        self.task, self.settings, self.method = task, settings, method_name(settings.method)
        if self.method not in ("auto", "majority"):
            raise InputError(
                f"The labels are {task.kind}, for which `method` can only be 'auto' or 'majority'. "
                "For another method, list the `classes`."
            )
        if not task.n_votes:
            raise InputError("There is no vote on any item. Check `abstain` and the columns read.")
        self.uses_gold, panel = self.method == "auto", sample.evidence
        budget = np.clip(_VOTES_PER_SOURCE * panel.n_sources, _SAMPLE_VOTES, _MOST_VOTES)
        drawn = sample.random_rows(_MOST_VOTES, without=np.flatnonzero(panel.sizes == 0))
        self.seen = _within(panel, drawn, budget if self.uses_gold else _FEW_VOTES)
        self.few = _within(panel, drawn[:_FEW_ITEMS], _FEW_VOTES)
        self.drift_reference = _within(panel, sample.random_rows(_FEW_ITEMS), _FEW_VOTES)

    @abstractmethod
    def fit(self, known: ValuePanel, answers: Codes) -> Model:
        """The model, given the votes on some items and their answers. Each has a vote."""

    def learn(self, gold: Gold) -> FitResult:
        panel = self.task.evidence
        gold = gold.take((panel.sizes[gold.rows] > 0) & self.uses_gold)
        known = _within(panel, gold.rows[: 5 * _FEW_ITEMS], _SAMPLE_VOTES)
        model = self.fit(known, self.task.answers(gold.take(slice(len(known)))))

        def estimate_risk(_: object) -> tuple[float, float]:
            # These models have few free parameters, so what more gold can gain soon falls.
            risk = 1 - float(model.decide(self.few).confidence.mean())
            return risk, risk * 5 / (len(known) + 15)

        return FitResult(cast(Predictor, model), estimate_risk)

    def model(self, fit_result: FitResult, gold: Gold) -> Model:
        return cast(Model, fit_result.predictor)


def _within(panel: ValuePanel, rows: Ints, n_votes: int) -> ValuePanel:
    """The first of the rows, up to the one that passes so many votes."""
    return panel.take(rows[: panel.sizes[rows].cumsum().searchsorted(n_votes) + 1])


def check_stored(panel: ValuePanel, *by_source: NDArray[Any]) -> None:
    """Raise unless a loaded model's votes add up, and its arrays have an entry for each source."""
    sizes = {panel.sizes.sum(), len(panel.voters), len(panel.values)}
    if len(sizes) > 1 or {len(array) for array in by_source} != {panel.n_sources}:
        raise ValueError("The stored votes and sources do not add up.")

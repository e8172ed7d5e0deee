"""What can be said of labels that are whole outputs, computed when it is asked for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.audit import Certificate, class_bounds
from adjudge.errors import InputError
from adjudge.labelling.findings import NO_AUDIT, BaseFindings, Comparison, bound_columns
from adjudge.labelling.outputs.labels import OutputLabels
from adjudge.labelling.outputs.sources import source_columns
from adjudge.labelling.settings import Settings
from adjudge.losses import F1, Chain, Hamming, Kendall
from adjudge.losses.base import Ints
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.outputs.space import Space
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes import Gold
from adjudge.votes.wording import counted, listing

_COMPARED, _SHARES = 3_000, 5
_COSTS: dict[type, str] = {
    F1: "1 − its F-measure",
    Hamming: "the share of all the labels that are wrongly in or out",
    Kendall: "the share of its pairs that are in the wrong order",
    Chain: "the share of its tokens that have the wrong tag",
}


@dataclass(frozen=True, eq=False)
class OutputFindings(BaseFindings):
    """For sets, rankings, sequences and other outputs.

    Attributes:
        drawn: All the rows, in a random order.
        audit: The gold that the model never saw, and `losses` what its decisions there cost.
    """

    labels: OutputLabels
    space: Space
    settings: Settings
    drawn: Ints
    audit: Gold
    losses: Floats
    certificate: Certificate | None
    on_gold: tuple[str, ...]

    def __post_init__(self) -> None:
        labels = self.labels
        vars(self).update(votes=labels.votes, model=labels.fitted, n_items=labels.n_items)

    @cached_property
    def sources(self) -> dict[str, Any]:
        return source_columns(self.votes, self.space, self.labels.outputs, self.drawn)

    @cached_property
    def label_counts(self) -> Ints:
        """For sets, how many of the items without gold get each label."""
        decided = self.labels.outputs.take(np.flatnonzero(~self.labels.is_gold))
        return np.bincount(decided.codes, minlength=len(self.votes.classes))

    @property
    def label_shares(self) -> dict[Any, float]:
        """For sets, the share of the items that each of the commonest labels is on."""
        if self.votes.form.kind is not Kind.SET:
            return {}
        counts = np.bincount(self.labels.outputs.codes)
        order = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _SHARES)]
        return {self.votes.form.names[c]: float(counts[c] / self.votes.n_items) for c in order}

    @cached_property
    def comparison(self) -> Comparison | None:
        """How `method="majority"` would have done."""
        votes, audit, rows = self.votes, self.audit, self.drawn[:_COMPARED]
        if votes.form.kind is Kind.OTHER:
            return None
        nothing = votes.panel.take(rows[:0]), votes.truth.take(rows[:0])
        space = replace(self.space, sample=votes.panel.take(rows), method="majority")
        plain = space.decider(space.learn(*nothing).predictor, *nothing)
        theirs, ours = plain.decide(space.sample)[0], self.labels.decided_outputs.take(rows)
        changed = votes.form.texts(theirs) != votes.form.texts(ours)
        if not len(audit):
            return self._compared(changed, None)
        theirs = plain.decide(votes.panel.take(audit.rows))[0]
        return self._compared(changed, space.costs(theirs, self._answers))

    def class_bounds(self, codes: Iterable[int]) -> dict[str, Any]:
        """For sets: each of these labels as a class of its own, in or out."""
        if not len(self.audit):
            raise InputError(NO_AUDIT)
        codes, n_unchecked = list(codes), self.n_unchecked
        sides = self.labels.decided_outputs.take(self.audit.rows), self._answers

        def bounds(code: int) -> Any:
            said, truth = (np.bincount(s.owner[s.codes == code], minlength=len(s)) for s in sides)
            given = self.label_counts[code]
            return class_bounds(said, truth, [n_unchecked - given, given], self.settings.confidence)

        found = list(map(bounds, codes))
        return bound_columns(
            self.votes.classes[codes], lambda name: np.array([getattr(f, name)[1] for f in found])
        )

    @cached_property
    def _own_notes(self) -> list[str]:
        votes, notes = self.votes, list(self.on_gold)
        if self.certificate and (cost := _COSTS.get(type(self.space.loss))):
            notes.append(f"An item's cost is {cost}.")
        if silent := int(np.count_nonzero(~self.labels.covered & ~self.labels.is_gold)):
            notes.append(f"There is no vote on {counted(silent, 'item')}, and so no real label.")
        if votes.form.kind is not Kind.OTHER and (unseen := votes.form.names[votes.n_voted :]):
            notes.append(f"Only the gold names {listing(unseen)}, so the model never does.")
        return notes

    @property
    def _answers(self) -> Outputs:
        return self.votes.truth.take(self.audit.answers)

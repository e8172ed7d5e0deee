"""Labels that are sets, rankings, sequences or other outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.errors import InputError
from adjudge.labelling.result import Labels
from adjudge.losses.base import Ints
from adjudge.losses.batches import owners, split, starts_of
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes.column import CodedColumn, objects


class NotOffered(InputError, AttributeError):
    """Being an AttributeError too lets `hasattr` answer no."""


@dataclass(frozen=True, eq=False, repr=False)
class OutputLabels(Labels):
    """An output for each item, in input order. An item with gold keeps its gold."""

    votes: Any  # OutputVotes
    evidence: Any  # their Panel
    fitted: Any  # OutputFitted

    @property
    def classes(self) -> NDArray[Any]:
        """The labels or tags, in the order of the columns of `proba`."""
        return self.votes.classes

    @cached_property
    def outputs(self) -> Outputs:
        gold, which = self.votes.gold, np.arange(self.n_items)
        which[gold.rows] = self.n_items + gold.answers
        return Outputs.joined([self.decided_outputs, self.votes.truth]).take(which)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """A matrix where the votes were rows of numbers; else a set or a list for each item."""
        return self.votes.form.labels(self.outputs)

    @cached_property
    def expected_loss(self) -> Floats:
        """An estimate of what each label costs."""
        return np.where(self.is_gold, 0, self.decisions.risk)

    @cached_property
    def confidence(self) -> Floats:
        """The expected loss on a scale from 1, for the least possible, to 0."""
        try:
            low, high = self.fitted.loss.span
        except InputError:
            return np.where(self.is_gold, 1, np.nan)
        return np.where(
            self.is_gold, 1, ((high - self.decisions.risk) / (high - low or 1)).clip(0, 1)
        )

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        """Which items have at least one vote."""
        return self.evidence.sizes > 0

    @cached_property
    def proba(self) -> Any:
        """For sets, items × labels probabilities; for sequences, tokens × tags for each item."""
        return self._proba if self._kind is Kind.SET else split(self._proba, self.outputs.lengths)

    def columns(self, proba: bool = False) -> dict[str, Any]:
        columns = super().columns(proba)
        if self.votes.lengths is None and self.votes.library == "pandas":
            labels = self.labels
            columns["label"] = objects(labels if labels.ndim == 1 else labels.tolist())
        return columns

    def batch(self, proba: bool = False) -> dict[str, Any]:
        table = self._table()
        shares = {"confidence": table["confidence"]} | self._chances(proba)
        return table | {name: cells.round(6) for name, cells in shares.items()}

    @property
    def _kind(self) -> Kind:
        return self.votes.form.kind

    @property
    def decided_outputs(self) -> Outputs:
        decisions: Any = self.decisions
        return decisions.outputs

    @cached_property
    def _proba(self) -> Floats:
        """A row for each item or, of sequences, for each token that has a label."""
        if self._kind not in (Kind.SET, Kind.SEQUENCE):
            raise NotOffered(
                f"`proba` is for classes, sets and sequences, not {self._kind.value}s."
            )
        outputs, believed = self.outputs, self.fitted.predict_proba(self.evidence)
        is_set, known = self._kind is Kind.SET, np.flatnonzero(self.is_gold[outputs.owner])
        item = np.arange(self.n_items) if is_set else outputs.owner
        proba = np.zeros((len(item), len(self.classes)))
        proba[self.covered[item] | is_set, : believed.shape[1]] = believed
        proba[self.is_gold[item]] = 0
        proba[outputs.owner[known] if is_set else known, outputs.codes[known]] = 1
        return proba

    @cached_property
    def _item_of_row(self) -> Ints:
        """The table has a row per token where the votes had, and otherwise a row per item."""
        return np.arange(self.n_items) if self.votes.lengths is None else owners(self.votes.lengths)

    def _table(self) -> dict[str, Any]:
        votes, outputs, rows = self.votes, self.outputs, self._item_of_row
        if votes.lengths is None:
            labels: dict[str, Any] = {"label": votes.form.texts(outputs)}
        else:
            codes = np.full(len(rows), -1)
            codes[(outputs.lengths > 0)[rows]] = outputs.codes
            labels = {"position": np.arange(len(rows)) - starts_of(votes.lengths)[rows]}
            labels |= {name: cells for name, cells in votes.details.items() if name != "origin"}
            labels["label"] = CodedColumn(codes, self.classes)
        return {
            "item": self.items[rows],
            **labels,
            "confidence": self.confidence[rows],
            "origin": CodedColumn(self.is_gold.view(np.int8)[rows], objects(["model", "gold"])),
        }

    def _chances(self, wanted: bool) -> dict[str, Any]:
        if not wanted:
            return {}
        proba = self._proba
        if self._kind is Kind.SEQUENCE:
            if self.votes.lengths is None:
                raise InputError("A column for each tag needs a row per token. Leave out `proba`.")
            proba = np.full((len(self._item_of_row), len(self.classes)), np.nan)
            proba[(self.outputs.lengths > 0)[self._item_of_row]] = self._proba
        return {f"p_{name}": proba[:, c] for c, name in enumerate(self.classes.tolist())}

"""What `label` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import Evidence
from adjudge.audit import Acceptance, Certificate
from adjudge.io import check_table_destination, write_table
from adjudge.io.atomic import PathLike
from adjudge.labelling.findings import Findings
from adjudge.labelling.fitted import Decisions, Fitted
from adjudge.labelling.insight.questions import Questions
from adjudge.votes import Votes
from adjudge.votes.column import CodedColumn, objects

if TYPE_CHECKING:
    from adjudge.labelling.estimator import LabelModel


@dataclass(frozen=True, eq=False)
class Labels:
    """A label for each item, in input order. An item with gold keeps its gold label."""

    votes: Votes
    evidence: Evidence
    fitted: Fitted
    decisions: Decisions

    @classmethod
    def of(cls, votes: Votes, evidence: Evidence, fitted: Fitted) -> "Labels":
        return cls(votes, evidence, fitted, fitted.decide(evidence))

    @property
    def n_items(self) -> int:
        return self.votes.n_items

    @property
    def n_votes(self) -> int:
        return self.votes.n_votes

    @property
    def items(self) -> NDArray[Any]:
        return self.votes.items

    @property
    def codes(self) -> NDArray[np.intp]:
        """Where each label stands in `fitted.names`."""
        codes, gold = self.decisions.codes.copy(), self.votes.gold
        codes[gold.rows] = gold.answers
        return codes

    @cached_property
    def labels(self) -> NDArray[Any]:
        return self.fitted.names.take(self.codes)

    @cached_property
    def confidence(self) -> Floats:
        """The estimated chance that each label is right."""
        confidence = self.decisions.confidence.copy()
        confidence[self.votes.gold.rows] = 1
        return confidence

    @cached_property
    def is_gold(self) -> NDArray[np.bool_]:
        is_gold = np.zeros(len(self.items), dtype=bool)
        is_gold[self.votes.gold.rows] = True
        return is_gold

    @cached_property
    def proba(self) -> Floats:
        """Items × classes probabilities, computed on first use."""
        proba, gold = self.fitted.believe(self.evidence), self.votes.gold
        proba[gold.rows] = 0
        proba[gold.rows, gold.answers] = 1
        return proba

    def columns(self) -> dict[str, NDArray[Any]]:
        """The table of labels, column by column."""
        return {name: getattr(cells, "cells", cells) for name, cells in self._table().items()}

    def batch(self) -> dict[str, Any]:
        """The same as it is written: words stay coded, and confidences keep six places."""
        return self._table() | {"confidence": self.confidence.round(6)}

    def write(self, path: PathLike, *, inputs: Iterable[Any] = ()) -> None:
        """Write the table of labels as .csv, .tsv, .parquet, .jsonl or .xlsx.

        It is written whole or not at all, and never over what the labels were made from, or over
        any other `inputs`.
        """
        inputs = [*inputs, *self.votes.paths]
        check_table_destination(path, inputs, self.n_items)
        write_table(path, self.batch(), inputs=inputs)

    def _table(self) -> dict[str, Any]:
        return {
            "item": self.items,
            "label": CodedColumn(self.codes, self.fitted.names),
            "confidence": self.confidence,
            "origin": CodedColumn(self.is_gold.view(np.int8), objects(["model", "gold"])),
        }

    def decision_counts(self) -> NDArray[np.intp]:
        """How many of the items without gold get each decision."""
        return np.bincount(self.decisions.codes[~self.is_gold], minlength=len(self.fitted.names))


@dataclass(frozen=True, eq=False, repr=False)
class Result(Labels, Questions):
    """The labels, with what is known of how good they are."""

    findings: Findings
    acceptance: Acceptance | None = None

    @property
    def classes(self) -> NDArray[Any]:
        """The classes, in the order of the columns of `proba`."""
        return self.fitted.classes

    @property
    def certificate(self) -> Certificate | None:
        """The bound on the loss of all the labels without gold; `notes` says why there is none."""
        return self.findings.verdict.certificate

    @cached_property
    def accepted(self) -> NDArray[np.bool_]:
        """Which labels can go out unchecked under `max_error`. Gold always can."""
        if self.acceptance is None:
            return np.ones(self.n_items, dtype=bool)
        return self.acceptance.accepted | self.is_gold

    @property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on what matters about these labels."""
        return self.findings.notes(self.acceptance)

    @cached_property
    def sources(self) -> Any:
        """A frame with a row for each source."""
        return self._frame(self.findings.sources)

    @cached_property
    def model(self) -> "LabelModel":
        """The fitted model, which can label new items and be saved."""
        from adjudge.labelling.estimator import LabelModel

        return LabelModel.holding(self.fitted)

    def _table(self) -> dict[str, Any]:
        accepted = {} if self.acceptance is None else {"accepted": self.accepted}
        return super()._table() | accepted

    def to_frame(self) -> Any:
        """The columns item, label, confidence and origin, in the frame library of the votes."""
        return self._frame(self.columns())

    def class_bounds(self) -> Any:
        """A frame of each class's precision and recall, with lower limits from the audit."""
        return self._frame(self.findings.class_bounds(self.decision_counts()))

    def labels_needed(self, bound: float) -> int | None:
        """About how many more audited items would bring the certificate down to `bound`.

        None where checking more will not do, because the labels themselves are not that good.
        """
        return self.findings.labels_needed(bound)

    def __repr__(self) -> str:
        return self.findings.describe(self.acceptance)

"""What `label` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import Evidence
from adjudge.audit import Acceptance, Certificate
from adjudge.diagnostics.accuracy import Columns
from adjudge.diagnostics.questions import Questions
from adjudge.io import check_table_destination, to_frame, write_table
from adjudge.io.atomic import PathLike
from adjudge.labelling.findings import Comparison, Findings
from adjudge.labelling.fitted import Decisions, Fitted
from adjudge.votes import Votes
from adjudge.votes.column import CodedColumn, objects
from adjudge.votes.wording import counted

if TYPE_CHECKING:
    from adjudge.labelling.estimator import LabelModel


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """A label for each item, in input order. An item with gold keeps its gold label."""

    votes: Votes
    evidence: Evidence
    fitted: Fitted
    decided: Decisions | None = field(default=None, kw_only=True)

    @cached_property
    def decisions(self) -> Decisions:
        return self.decided or self.fitted.decide(self.evidence)

    @property
    def n_items(self) -> int:
        """How many items there are."""
        return self.votes.n_items

    @property
    def n_votes(self) -> int:
        """How many votes were cast."""
        return self.votes.n_votes

    @property
    def items(self) -> NDArray[Any]:
        """The ids, as they were spelt; for an array of votes, the positions."""
        return self.votes.items

    @property
    def classes(self) -> NDArray[Any]:
        """The classes, in the order of the columns of `proba`."""
        return self.fitted.classes

    @property
    def codes(self) -> NDArray[np.intp]:
        codes, gold = self.decisions.codes.copy(), self.votes.gold
        codes[gold.rows] = gold.answers
        return codes

    @cached_property
    def labels(self) -> NDArray[Any]:
        """Each item's class, or the extra action where the costs have one that is better."""
        return self.fitted.names.take(self.codes)

    @cached_property
    def confidence(self) -> Floats:
        """The estimated chance that each label is right; for an action, the likeliest class."""
        confidence = self.decisions.confidence.copy()
        confidence[self.votes.gold.rows] = 1
        return confidence

    @cached_property
    def is_gold(self) -> NDArray[np.bool_]:
        """Which labels are known answers."""
        is_gold = np.zeros(len(self.items), dtype=bool)
        is_gold[self.votes.gold.rows] = True
        return is_gold

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        """Which items have at least one vote."""
        return np.diff(self.evidence.table.hot.indptr) > 0

    @cached_property
    def proba(self) -> Floats:
        """Items × classes probabilities, computed on first use."""
        proba, gold = self.fitted.predict_proba(self.evidence), self.votes.gold
        proba[gold.rows] = 0
        proba[gold.rows, gold.answers] = 1
        return proba

    @property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on what was read."""
        return self._outline.notes

    def to_frame(self, *, proba: bool = False) -> Any:
        """The table of labels, in the frame library of the votes or else in pandas.

        Its columns are `item`, `label`, `confidence` and `origin` ("model" or "gold"), and under
        `max_error` also `accepted`.

        Args:
            proba: Add each class's probability, in columns such as `p_spam`.
        """
        return to_frame(self.columns(proba), self._outline.library)

    def write(self, path: PathLike, *, proba: bool = False, overwrite: bool = False) -> None:
        """Write that table whole or not at all, and never over what it was made from.

        Args:
            path: A name that ends in .csv, .tsv, .parquet, .jsonl or .xlsx.
            proba: Add each class's probability.
            overwrite: Replace a file other than labels that adjudge wrote and nobody has changed.
        """
        check_table_destination(
            path, self.votes.paths, self.n_items, kind="labels", overwrite=overwrite
        )
        write_table(
            path, self.batch(proba), inputs=self.votes.paths, kind="labels", overwrite=overwrite
        )

    def columns(self, proba: bool = False) -> Columns:
        table = self._table() | self._chances(proba)
        return {name: getattr(cells, "cells", cells) for name, cells in table.items()}

    def batch(self, proba: bool = False) -> dict[str, Any]:
        # Words stay coded, which the writers prefer.
        shares = {"confidence": self.confidence} | self._chances(proba)
        return self._table() | {name: cells.round(6) for name, cells in shares.items()}

    def decision_counts(self) -> NDArray[np.intp]:
        return np.bincount(self.decisions.codes[~self.is_gold], minlength=len(self.fitted.names))

    @property
    def _outline(self) -> Votes:
        """The names, notes and files of the votes, even where those are in parts."""
        return self.votes

    def _table(self) -> dict[str, Any]:
        return {
            "item": self.items,
            "label": CodedColumn(self.codes, self.fitted.names),
            "confidence": self.confidence,
            "origin": CodedColumn(self.is_gold.view(np.int8), objects(["model", "gold"])),
        }

    def _chances(self, wanted: bool) -> Columns:
        if not wanted:
            return {}
        return {f"p_{name}": self.proba[:, c] for c, name in enumerate(self.classes.tolist())}

    def __repr__(self) -> str:
        return "\n".join([f"Labelled {counted(self.n_items, 'item')}.", *self.notes])


@dataclass(frozen=True, eq=False, repr=False)
class Result(Labels, Questions):
    """The labels, with what is known of how good they are.

    Attributes:
        acceptance: Under `max_error`, its `certificate` for the accepted labels; otherwise None.
    """

    findings: Findings
    acceptance: Acceptance | None = None

    @property
    def n_sources(self) -> int:
        """How many sources there are."""
        return len(self.fitted.sources)

    @property
    def n_gold(self) -> int:
        """How many items have a known answer."""
        return len(self.findings.votes.gold)

    @property
    def certificate(self) -> Certificate | None:
        """The bound on the loss of all the labels without gold; `notes` says why there is none."""
        return self.findings.certificate

    @cached_property
    def accepted(self) -> NDArray[np.bool_]:
        """Which labels can go out unchecked under `max_error`. Gold always can."""
        if self.acceptance is None:
            return np.ones(self.n_items, dtype=bool)
        return self.acceptance.accepted | self.is_gold

    @property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on what was read, and on what matters about these labels."""
        return self.findings.notes(self.acceptance)

    @property
    def read_notes(self) -> tuple[str, ...]:
        return self.findings.votes.notes

    @property
    def label_shares(self) -> dict[Any, float]:
        return self.findings.label_shares

    @property
    def comparison(self) -> Comparison:
        """How majority vote would have done, on the same audit."""
        return self.findings.comparison

    @property
    def source_columns(self) -> Columns:
        return self.findings.sources

    @cached_property
    def sources(self) -> Any:
        """A frame with each source's coverage, and its estimated accuracy with an interval."""
        return self._frame(self.source_columns)

    @cached_property
    def model(self) -> "LabelModel":
        """The fitted model, which can label new items."""
        from adjudge.labelling.estimator import LabelModel

        return LabelModel.holding(self.fitted)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model to a file that `adjudge.load` opens, but never over an input."""
        from adjudge.labelling import storage

        storage.save(self.fitted, path, inputs=self._outline.paths, overwrite=overwrite)

    def class_bounds(self) -> Any:
        """A frame of each class's precision and recall, with lower limits from the audit."""
        return self._frame(self.findings.class_bounds(self.decision_counts()))

    def labels_needed(self, bound: float) -> int | None:
        """About how many more audited items would bring the certificate down to `bound`.

        None where checking more will not do, because the labels themselves are not that good.
        """
        return self.findings.labels_needed(bound)

    def _table(self) -> dict[str, Any]:
        accepted = {} if self.acceptance is None else {"accepted": self.accepted}
        return super()._table() | accepted

    def __repr__(self) -> str:
        lines = [
            f"Labelled {counted(self.n_items, 'item')} from {counted(self.n_sources, 'source')} "
            f"and {counted(self.n_gold, 'known answer')}."
        ]
        if self.certificate is not None:
            lines += [str(self.certificate), self.certificate.assumption]
        if self.acceptance is not None and self.acceptance.certificate is not None:
            lines.append(str(self.acceptance.certificate))
        return "\n".join(fill(line, 88) for line in (*lines, *self.notes))

"""What `label` returns for sets, rankings, sequences and other outputs."""

from dataclasses import dataclass
from functools import cached_property
from textwrap import fill
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.outputs.panel import Outputs
from adjudge.aggregate.outputs.space import Space
from adjudge.audit import Acceptance, Certificate, labels_needed
from adjudge.errors import InputError
from adjudge.io import check_table_destination, to_frame, write_table
from adjudge.io.atomic import PathLike
from adjudge.labelling.acceptance import acceptance_notes
from adjudge.labelling.excerpt import draw_lots
from adjudge.labelling.outputs.door import OutputVotes
from adjudge.labelling.outputs.kinds import Kind
from adjudge.labelling.settings import Settings
from adjudge.losses.batches import owners, starts_of
from adjudge.votes.column import CodedColumn, objects
from adjudge.votes.wording import counted, listing

_SOURCE_ITEMS = 20_000
_FOR_CLASSES = frozenset(
    {"proba", "model", "fitted", "class_bounds", "report", "explain", "suspect_gold"}
    | {"confusions", "look_alikes", "drop_each", "fewest_sources", "trial", "findings"}
)


@dataclass(frozen=True, eq=False, repr=False)
class OutputResult:
    """An output for each item, in input order. An item with gold keeps its gold.

    Attributes:
        risk: The loss that the model expects of each of its decisions.
        audit_losses: What each audited decision cost.
        certificate: The bound on the mean loss of the items without gold, if there is one.
    """

    votes: OutputVotes
    space: Space
    settings: Settings
    decisions: Outputs
    risk: Floats
    audit_losses: Floats
    certificate: Certificate | None
    acceptance: Acceptance | None
    _on_gold: tuple[str, ...]

    @property
    def items(self) -> NDArray[Any]:
        return self.votes.items

    @property
    def n_items(self) -> int:
        return len(self.votes.items)

    @property
    def n_votes(self) -> int:
        return len(self.votes.panel.voters)

    @property
    def classes(self) -> NDArray[Any]:
        """The labels or tags, in the order of the columns where `labels` is a matrix."""
        return self.votes.classes

    @cached_property
    def labels(self) -> NDArray[Any]:
        """A matrix where the votes were rows of numbers; else a set or a list for each item."""
        return self.votes.form.labels(self._outputs)

    @cached_property
    def expected_loss(self) -> Floats:
        """An estimate of what each label costs."""
        return np.where(self.is_gold, 0, self.risk)

    @cached_property
    def confidence(self) -> Floats:
        """The expected loss on a scale from 1, for the least possible, to 0."""
        try:
            low, high = self.space.loss.span
        except InputError:
            return np.where(self.is_gold, 1, np.nan)
        return np.where(self.is_gold, 1, ((high - self.risk) / (high - low or 1)).clip(0, 1))

    @cached_property
    def is_gold(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(self.n_items), self.votes.gold.rows)

    @cached_property
    def accepted(self) -> NDArray[np.bool_]:
        """Which labels can go out unchecked under `max_error`. Gold always can."""
        return self.is_gold | (True if self.acceptance is None else self.acceptance.accepted)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on what matters about these labels."""
        votes, notes = self.votes, []
        if silent := int(np.count_nonzero((votes.panel.sizes == 0) & ~self.is_gold)):
            notes.append(f"{counted(silent, 'item')} had no vote, so nothing is known of them.")
        if votes.form.kind is not Kind.OTHER and (unseen := votes.form.names[votes.n_voted :]):
            notes.append(f"Only the gold names {listing(unseen)}, so the model never does.")
        on_accepted = acceptance_notes(self.acceptance, self.settings.confidence)
        return (*votes.notes, *self._on_gold, *notes, *on_accepted)

    @cached_property
    def source_columns(self) -> dict[str, NDArray[Any]]:
        """For each source: its share of the items, and its mean loss on the labels and the gold."""
        panel, gold = self.votes.panel, self.votes.gold
        drawn = draw_lots(self.items, self.settings.seed).argsort()[:_SOURCE_ITEMS]
        (loss, _), (gold_loss, checked) = self._record(drawn), self._record(gold.rows)
        return {
            "source": self.votes.sources,
            "coverage": np.bincount(panel.voters, minlength=panel.n_sources) / self.n_items,
            "loss": loss,
            "gold_votes": checked,
            "gold_loss": gold_loss,
        }

    @cached_property
    def sources(self) -> Any:
        """A frame with a row for each source."""
        return to_frame(self.source_columns, self.votes.library)

    def labels_needed(self, bound: float) -> int | None:
        """About how many more audited items would bring the certificate down to `bound`."""
        return labels_needed(
            self.audit_losses,
            self.n_items - self.votes.n_gold,
            bound,
            self.space.loss.span,
            self.settings.confidence,
            anytime=self.settings.anytime,
        )

    def to_frame(self) -> Any:
        """The columns item, label, confidence and origin; a row per token if the votes had one."""
        table, form = self._table(), self.votes.form
        columns = {name: getattr(cells, "cells", cells) for name, cells in table.items()}
        if self.votes.lengths is None and self.votes.library == "pandas":
            columns["label"] = objects(self.labels if form.width is None else self.labels.tolist())
        return to_frame(columns, self.votes.library)

    def write(self, path: PathLike, *, proba: bool = False) -> None:
        """Write that table, whole or not at all, with each output as text that reads back."""
        table, inputs = self._table(), self.votes.paths
        if proba:
            raise InputError("`proba` is for plain classes. Leave it out with this `loss`.")
        check_table_destination(path, inputs, len(table["item"]))
        write_table(path, table | {"confidence": table["confidence"].round(6)}, inputs=inputs)

    def __getattr__(self, name: str) -> Any:
        if name not in _FOR_CLASSES:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        raise NotOffered(
            f"That is for plain classes, and under this `loss` the labels are "
            f"{self.votes.form.kind.value}s. For those, labelling gives the labels, their expected "
            "loss, a table of the sources and a certificate."
        )

    def __repr__(self) -> str:
        lines = [
            f"Labelled {counted(self.n_items, 'item')} with {self.votes.form.kind.value}s from "
            f"{counted(len(self.votes.sources), 'source')} and "
            f"{counted(self.votes.n_gold, 'known answer')}."
        ]
        if self.certificate is not None:
            lines += [str(self.certificate), self.certificate.assumption]
        if self.acceptance is not None and self.acceptance.certificate is not None:
            lines.append(str(self.acceptance.certificate))
        return "\n".join(fill(line, 88) for line in (*lines, *self.notes))

    @cached_property
    def _outputs(self) -> Outputs:
        gold, which = self.votes.gold, np.arange(self.n_items)
        which[gold.rows] = self.n_items + gold.answers
        return Outputs.joined([self.decisions, self.votes.truth]).take(which)

    def _record(self, rows: NDArray[np.intp]) -> tuple[Floats, NDArray[np.intp]]:
        panel = self.votes.panel.take(rows)
        costs = self.space.vote_costs(panel.votes, self._outputs.take(rows[panel.item]))
        cast = np.bincount(panel.voters, minlength=panel.n_sources)
        return np.bincount(panel.voters, costs, len(cast)) / np.where(cast, cast, np.nan), cast

    def _table(self) -> dict[str, Any]:
        votes, outputs, rows = self.votes, self._outputs, np.arange(self.n_items)
        if votes.lengths is None:
            labels: dict[str, Any] = {"label": votes.form.texts(outputs)}
        else:
            rows = owners(votes.lengths)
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
            **({} if self.acceptance is None else {"accepted": self.accepted[rows]}),
        }


class NotOffered(InputError, AttributeError):
    """Being an AttributeError too lets `hasattr` answer no."""

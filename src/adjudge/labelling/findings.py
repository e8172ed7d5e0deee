"""What can be said of a labelling from its excerpt alone, computed when it is asked for."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from textwrap import fill
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.tally import majority
from adjudge.audit import Acceptance, Certificate, class_bounds, labels_needed
from adjudge.errors import InputError
from adjudge.labelling.acceptance import acceptance_notes
from adjudge.labelling.costs import cost_notes, is_two_valued
from adjudge.labelling.excerpt import Excerpt
from adjudge.labelling.insight.accuracy import source_columns
from adjudge.labelling.insight.yardstick import answers_at
from adjudge.labelling.outputs.hints import forgotten_loss
from adjudge.labelling.settings import Settings
from adjudge.labelling.verdict import Verdict
from adjudge.votes.wording import counted, listing

_ROWS = 20_000  # enough for any share that is shown in whole percent


@dataclass(frozen=True)
class Comparison:
    """The model beside majority vote. Losses are means over the audit, and None without one."""

    n_audit: int
    model_loss: float | None
    majority_loss: float | None
    share_changed: float


@dataclass(frozen=True, eq=False)
class Findings:
    excerpt: Excerpt
    settings: Settings
    verdict: Verdict

    @cached_property
    def _seen(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """A sample of the rows, and the decisions on them."""
        rows = self.excerpt.sample_rows(_ROWS)
        return rows, self.verdict.model.decide(self.excerpt.evidence.take(rows)).codes

    @cached_property
    def label_shares(self) -> dict[Any, float]:
        """The share of each label that occurs in a sample of the items, the commonest first."""
        (rows, codes), names = self._seen, self.verdict.model.names.tolist()
        answers = answers_at(self.excerpt.votes.gold, rows)
        counts = np.bincount(np.where(answers < 0, codes, answers))
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {names[code]: float(counts[code] / len(rows)) for code in order}

    @cached_property
    def comparison(self) -> Comparison:
        """How majority vote would have done."""
        model, audit, table = self.verdict.model, self.verdict.audit, self.excerpt.evidence.table
        rows, codes = self._seen
        plain = majority(len(model.sources), len(model.classes))
        changed = float(np.mean(plain.likeliest(table.take(rows))[0] != codes))
        if audit is None:
            return Comparison(0, None, None, changed)
        theirs = plain.likeliest(table.take(audit.gold.rows))[0]
        their_loss = float(model.loss(theirs, audit.gold.answers).mean())
        return Comparison(len(audit.gold), float(audit.losses.mean()), their_loss, changed)

    @cached_property
    def sources(self) -> dict[str, NDArray[Any]]:
        """A row for each source, column by column."""
        return source_columns(self.excerpt, self.settings, self.verdict)

    def class_bounds(self, n_unaudited: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        """A row for each class, given how many items without gold got each decision."""
        audit, classes = self.verdict.audit, self.verdict.model.classes
        if audit is None:
            raise InputError(
                "Bounds for each class need an audit. See `notes` for why there is none."
            )
        found = class_bounds(
            audit.decisions.codes, audit.gold.answers, n_unaudited, self.settings.confidence
        )
        names = ("precision", "precision_low", "recall", "recall_low")
        return {"class": classes} | {name: getattr(found, name)[: len(classes)] for name in names}

    def labels_needed(self, bound: float) -> int | None:
        if not isinstance(bound, Real):
            raise InputError(f"`bound` is {bound!r}. Give a number, such as 0.05.")
        audit, loss, settings = self.verdict.audit, self.verdict.model.loss, self.settings
        return labels_needed(
            np.empty(0) if audit is None else audit.losses,
            self.excerpt.n_items - self.excerpt.votes.n_gold,
            bound,
            loss.span,
            settings.confidence,
            two_valued=is_two_valued(loss),
            anytime=settings.anytime,
        )

    def notes(self, acceptance: Acceptance | None = None) -> tuple[str, ...]:
        return (
            *self.excerpt.votes.notes,
            *self.verdict.notes,
            *cost_notes(self.verdict.model.loss),
            *forgotten_loss(self.excerpt.votes.classes.tolist()),
            *self._on_votes,
            *acceptance_notes(acceptance, self.settings.confidence),
        )

    @cached_property
    def _on_votes(self) -> list[str]:
        notes, model, hot = [], self.verdict.model, self.excerpt.sample().table.hot
        if silent := int(np.count_nonzero(np.diff(hot.indptr) == 0)):
            about = f"About {silent / hot.shape[0]:.1%} of the items"
            some = counted(silent, "item") if hot.shape[0] == self.excerpt.n_items else about
            basis = "features" if model.n_features else "what such items tend to be"
            notes.append(f"{some} had no vote; their labels rest on {basis}.")
        if len(model.barred):
            notes.append(
                f"No source names {listing(model.classes[model.barred], last='or')} and only the "
                "audit holds it, so it is never predicted. More gold would let the model learn it."
            )
        return notes


class Described(Protocol):
    """A result, whatever its labels are."""

    @property
    def n_items(self) -> int: ...
    @property
    def n_sources(self) -> int: ...
    @property
    def n_gold(self) -> int: ...
    @property
    def certificate(self) -> Certificate | None: ...
    @property
    def acceptance(self) -> Acceptance | None: ...
    @property
    def notes(self) -> tuple[str, ...]: ...


def describe(result: Described) -> str:
    """A few lines of plain text."""
    lines = [
        f"Labelled {counted(result.n_items, 'item')} from {counted(result.n_sources, 'source')} "
        f"and {counted(result.n_gold, 'known answer')}."
    ]
    if result.certificate is not None:
        lines += [str(result.certificate), result.certificate.assumption]
    if result.acceptance is not None and result.acceptance.certificate is not None:
        lines.append(str(result.acceptance.certificate))
    return "\n".join(fill(line, 88) for line in (*lines, *result.notes))

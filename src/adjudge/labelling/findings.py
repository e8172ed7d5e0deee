"""What can be said of a labelling, computed when it is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.tally import majority
from adjudge.audit import Acceptance, Certificate, class_bounds, labels_needed
from adjudge.diagnostics.accuracy import Columns, source_columns
from adjudge.diagnostics.reference import answers_at
from adjudge.errors import InputError
from adjudge.labelling.acceptance import acceptance_notes
from adjudge.labelling.costs import cost_notes, is_two_valued
from adjudge.labelling.excerpt import FitSample
from adjudge.labelling.settings import Settings
from adjudge.labelling.verdict import AuditedFit
from adjudge.losses import ClassLoss
from adjudge.tasks.parsing.hints import forgotten_loss
from adjudge.votes.wording import counted, listing

_ROWS = 20_000  # enough for any share that is shown in whole percent
NO_AUDIT = "Bounds for each class need an audit. See `notes` for why there is none."


@dataclass(frozen=True)
class Comparison:
    """The model beside majority vote. Losses are means over the audit, and None without one."""

    n_audit: int
    model_loss: float | None
    majority_loss: float | None
    share_changed: float


def bound_columns(classes: NDArray[Any], column: Callable[[str], Any]) -> Columns:
    names = ("precision", "precision_low", "recall", "recall_low")
    return {"class": classes} | {name: column(name) for name in names}


class BaseFindings(ABC):
    """What holds alike whether the labels are classes or whole outputs.

    Attributes:
        votes: The votes or an excerpt of them, with all their gold and notes.
        losses: What each audited decision cost. Without an audit it is empty.
    """

    settings: Settings
    votes: Any
    model: Any
    n_items: int
    losses: Floats
    certificate: Certificate | None

    @property
    @abstractmethod
    def comparison(self) -> Comparison | None: ...

    @property
    @abstractmethod
    def _own_notes(self) -> list[str]: ...

    @property
    def n_unchecked(self) -> int:
        return self.n_items - len(self.votes.gold)

    def labels_needed(self, bound: float) -> int | None:
        if not isinstance(bound, Real):
            raise InputError(f"`bound` is {bound!r}. Give a number, such as 0.05.")
        loss = self.model.loss
        return labels_needed(
            self.losses,
            self.n_unchecked,
            bound,
            loss.span,
            self.settings.confidence,
            two_valued=isinstance(loss, ClassLoss) and is_two_valued(loss),
            anytime=self.settings.anytime,
        )

    def notes(self, acceptance: Acceptance | None = None) -> tuple[str, ...]:
        on_accepted = acceptance_notes(acceptance, self.settings.confidence)
        return (*self.votes.notes, *self._own_notes, *on_accepted)

    def _compared(self, changed: NDArray[np.bool_], theirs: Floats | None) -> Comparison:
        """From the sampled labels that majority vote would change, and its losses on the audit."""
        ours, share = self.losses, float(changed.mean())
        if theirs is None:
            return Comparison(0, None, None, share)
        return Comparison(len(ours), float(ours.mean()), float(theirs.mean()), share)


@dataclass(frozen=True, eq=False)
class Findings(BaseFindings):
    """For classes, from the excerpt alone."""

    excerpt: FitSample
    settings: Settings
    verdict: AuditedFit

    def __post_init__(self) -> None:
        excerpt, verdict = self.excerpt, self.verdict
        vars(self).update(
            votes=excerpt.votes,
            model=verdict.model,
            n_items=excerpt.n_items,
            losses=np.empty(0) if verdict.audit is None else verdict.audit.losses,
            certificate=verdict.certificate,
        )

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
        changed = plain.likeliest(table.take(rows))[0] != codes
        if audit is None:
            return self._compared(changed, None)
        theirs = plain.likeliest(table.take(audit.gold.rows))[0]
        return self._compared(changed, model.loss(theirs, audit.gold.answers))

    @cached_property
    def sources(self) -> dict[str, NDArray[Any]]:
        """A row for each source, column by column."""
        return source_columns(self.excerpt, self.settings, self.verdict)

    def class_bounds(self, n_unaudited: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        """A row for each class, given how many items without gold got each decision."""
        audit, classes = self.verdict.audit, self.verdict.model.classes
        if audit is None:
            raise InputError(NO_AUDIT)
        found = class_bounds(
            audit.decisions.codes, audit.gold.answers, n_unaudited, self.settings.confidence
        )
        return bound_columns(classes, lambda name: getattr(found, name)[: len(classes)])

    @cached_property
    def _own_notes(self) -> list[str]:
        model, hot, classes = self.model, self.excerpt.sample().table.hot, self.votes.classes
        notes = [*self.verdict.notes, *cost_notes(model.loss), *forgotten_loss(classes.tolist())]
        if silent := int(np.count_nonzero(np.diff(hot.indptr) == 0)):
            about = f"About {silent / hot.shape[0]:.1%} of the items"
            some = counted(silent, "item") if hot.shape[0] == self.excerpt.n_items else about
            basis = "features" if model.n_features else "what such items tend to be"
            notes.append(f"{some} had no vote; their labels rest on {basis}.")
        if len(model.excluded_classes):
            notes.append(
                f"No source names {listing(model.classes[model.barred], last='or')} and only the "
                "audit holds it, so it is never predicted. More gold would let the model learn it."
            )
        return notes

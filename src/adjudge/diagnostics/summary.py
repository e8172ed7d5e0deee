"""What can be said of a fit under any task. Each part is computed when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.audit import Acceptance, certify_losses, labels_needed
from adjudge.audit.bounds import LARGEST_PLAN
from adjudge.diagnostics.ablation import SourceAblation
from adjudge.diagnostics.accuracy import accuracy_columns
from adjudge.diagnostics.chance import inverted_notes
from adjudge.diagnostics.fit import AuditedFit
from adjudge.errors import InputError
from adjudge.losses.base import Floats, Ints
from adjudge.tasks.base import Columns
from adjudge.tasks.classes import ClassTask
from adjudge.tasks.sample import gold_among
from adjudge.votes.wording import listing

_ROWS = 20_000  # enough for any share that is shown in whole percent
_COMPARED_OUTPUTS = 3_000  # each takes far longer to decide than a class does


@dataclass(frozen=True)
class MajorityComparison:
    """The model beside majority vote. Losses are means over the audit, and None without one."""

    n_audit: int
    model_loss: float | None
    majority_loss: float | None
    share_changed: float


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """All of it comes from the sample and the gold, so its cost does not grow with the table."""

    fit: AuditedFit

    @property
    def has_classes(self) -> bool:
        """Whether sources are rated by their accuracy, and not by their mean loss."""
        return isinstance(self.fit.task, ClassTask)

    @cached_property
    def ablation(self) -> SourceAblation:
        self.fit.task.require("source analysis")
        return SourceAblation(self.fit)

    @cached_property
    def label_shares(self) -> dict[Any, float]:
        """The share of a sample of the items that has each label, the commonest first."""
        task = self.fit.task
        if (counts := task.count_labels(self._labels)) is None:
            return {}
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        shares = counts[order] / len(self._rows)
        return dict(zip(task.label_names[order].tolist(), shares.tolist(), strict=True))

    @cached_property
    def comparison(self) -> MajorityComparison | None:
        """How majority vote would have done; None for a task that has no such thing."""
        task, audit, evidence = self.fit.task, self.fit.audit, self.fit.sample.evidence
        if (majority := task.majority(self.fit.sample)) is None:
            return None
        some = np.arange(min(len(self._rows), _ROWS if self.has_classes else _COMPARED_OUTPUTS))
        theirs = majority.decide(evidence.take(self._rows[some])).codes
        changed = float(np.mean(task.texts(theirs) != task.texts(self._decided.take(some))))
        if audit is None:
            return MajorityComparison(0, None, None, changed)
        theirs = majority.decide(evidence.take(audit.gold.rows)).codes
        their_loss = task.mean_loss(theirs, task.losses(theirs, task.answers(audit.gold)))
        our_loss = task.mean_loss(audit.decisions.codes, audit.losses)
        return MajorityComparison(len(audit.gold), our_loss, their_loss, changed)

    @cached_property
    def sources(self) -> Columns:
        """A row for each source."""
        return accuracy_columns(self.fit) if self.has_classes else self._loss_columns()

    def class_bounds(self, counts: Ints, which: Ints) -> Columns:
        """A row for some labels, given how many of the items without gold got each label."""
        fit, task = self.fit, self.fit.task
        if fit.audit is None:
            raise InputError(
                "Bounds for each class need an audit. See `notes` for why there is none."
            )
        if len(fit.audit.unanswerable):
            raise InputError(
                "Bounds for each class need the class of every audited item. Answer "
                f"{listing(fit.audit.unanswerable, 3)}, which nobody could tell."
            )
        codes, answers = fit.audit.decisions.codes, task.answers(fit.audit.gold)
        n_later = len(fit.audit.later)
        found = task.class_bounds(
            codes, answers, counts, fit.n_unchecked, which, fit.settings.confidence, n_later
        )
        names = ("precision", "precision_low", "recall", "recall_low")
        return {name: getattr(found, name)[: len(which)] for name in names}

    def labels_needed(self, bound: float, most: int = LARGEST_PLAN) -> int | None:
        if not isinstance(bound, Real):
            raise InputError(f"`bound` is {bound!r}. Give a number, such as 0.05.")
        fit = self.fit
        if fit.task.why_unbounded:
            raise InputError(fit.task.why_unbounded)
        if fit.decisions is not None and (made := fit.certificate) and made.estimate is not None:
            # Where only some items count, the margin shrinks about as it does over all of them.
            level, anytime = made.confidence, fit.settings.anytime
            plain = certify_losses(fit.losses, fit.n_unchecked, confidence=level, anytime=anytime)
            margin = (bound - made.estimate) / (made.bound - made.estimate or 1e-9)
            bound = fit.losses.mean() + margin * (plain.bound - fit.losses.mean())
        return labels_needed(
            fit.drawn_losses,
            fit.n_unchecked,
            bound,
            fit.task.loss.span,
            fit.settings.bound_confidence,
            two_valued=fit.task.is_two_valued,
            anytime=fit.settings.anytime,
            most=most,
        )

    def notes(self, acceptance: Acceptance | None) -> tuple[str, ...]:
        """What matters about these labels, apart from what was read."""
        if acceptance is None:
            return self._notes
        if acceptance.certificate is None:
            return (*self._notes, f"No label without gold is accepted. {acceptance.reason}")
        if self.fit.settings.anytime:  # the two bounds hold together
            return self._notes
        each = 100 * self.fit.settings.confidence
        return (
            *self._notes,
            f"The bound on the accepted labels and that on all labels each hold with {each:.12g}% "
            f"confidence, and together with at least {max(2 * each - 100, 0):.12g}%.",
        )

    @cached_property
    def _notes(self) -> tuple[str, ...]:
        fit = self.fit
        notes = [*fit.notes, *fit.task.notes(fit.model, fit.sample, fit.certificate is not None)]
        if self.has_classes:
            notes += inverted_notes(fit, self._rows, self._labels)
        return tuple(notes)

    @cached_property
    def _rows(self) -> Ints:
        return self.fit.sample.random_rows(_ROWS)

    @cached_property
    def _decided(self) -> Any:
        """The model's codes for `_rows`."""
        return self.fit.model.decide(self.fit.sample.evidence.take(self._rows)).codes

    @cached_property
    def _labels(self) -> Any:
        """The same, with the known answers."""
        return self.fit.task.with_gold(self._decided, gold_among(self.fit.sample.gold, self._rows))

    def _loss_columns(self) -> Columns:
        """Each source's share of the items, and its mean loss against the labels and the gold."""
        task, evidence, gold = self.fit.task, self.fit.sample.evidence, self.fit.sample.gold
        panels = (self.fit.model.on_one_scale(evidence.take(r)) for r in (self._rows, gold.rows))
        seen, known = map(task.each_vote, panels)
        cast = task.each_vote(evidence)
        # A source's samples on one item cover it once.
        is_first = np.diff(cast.row * cast.n_sources + cast.source, prepend=-1) != 0
        labels, answers = self._labels.take(seen.row), task.answers(gold).take(known.row)

        def ratio(above: Floats, below: NDArray[Any]) -> Floats:
            return above / np.where(below > 0, below, np.nan)

        try:
            losses, on_gold = task.losses(seen.vote, labels), task.losses(known.vote, answers)
        except InputError as error:
            raise InputError(
                f"The sources cannot be scored under {task.loss!r}, whose decisions are of another "
                f"kind than its truths. {error}"
            ) from error
        weights, gold_weights = task.weights(seen.vote, losses), task.weights(known.vote, on_gold)
        columns = {
            "source": task.votes.sources,
            "coverage": cast.by_source(is_first) / len(evidence),
            "loss": ratio(seen.by_source(losses), seen.by_source(weights)),
            "gold_votes": known.by_source(),
            "gold_loss": ratio(known.by_source(on_gold), known.by_source(gold_weights)),
        }
        columns["votes"] = cast.by_source()
        further = task.source_ratios(seen.vote, labels)
        return columns | {name: ratio(*map(seen.by_source, pair)) for name, pair in further.items()}

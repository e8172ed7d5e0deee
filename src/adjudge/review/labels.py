"""A review for labels: teach the model, freeze it, and audit it."""

import math
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import cached_property

import numpy as np

from adjudge.diagnostics.fit import AuditedFit
from adjudge.diagnostics.summary import Diagnostics
from adjudge.errors import InputError
from adjudge.labelling import batches, pipeline
from adjudge.labelling.auditing import Draw, accept_unchecked, audited
from adjudge.labelling.result import Result
from adjudge.labelling.review_queue import instructive_rows
from adjudge.labelling.split import Pools
from adjudge.review.job import AUDIT, LEARN, QUEUE, Answer, Destinations, Job, Progress, as_gold
from adjudge.tasks.base import Columns, Request
from adjudge.tasks.sample import sample_keys
from adjudge.tasks.settings import Settings
from adjudge.votes import Purpose, find_ids, hash_ids
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.gold import CANNOT_TELL
from adjudge.votes.wording import counted

_USUAL_LEARN, _USUAL_AUDIT = 30, 100
_AUDIT_ERRORS = 20  # by default, an audit ends when labels at `max_error` would have shown so many
_FEWEST_TO_PLAN = 30


class LabelJob(Job):
    """Its figures are those of `label` with `anytime`, on the same votes and gold.

    Args:
        request: The votes, and the gold so far.
        settings: Those of `label`, with `anytime`.
        outputs: Where the labels and the report go.
        n_learn: How many answers teach the model, with those in the gold so far.
        n_audit: The size at which the audit ends, unless all the labels are accepted sooner.
        passed_over: The ids of items that nobody could teach with.
        fingerprints: Those of the labels that the gold has audited so far.
    """

    teaches = True

    def __init__(
        self,
        request: Request,
        settings: Settings,
        outputs: Destinations,
        n_learn: int | None = None,
        n_audit: int | None = None,
        passed_over: Sequence[str] = (),
        fingerprints: Set[str] = frozenset(),
    ) -> None:
        self.task = task = pipeline.read(replace(request, in_parts=False), settings)
        task.require("review")
        if task.why_unbounded:
            raise InputError(task.why_unbounded)
        self.settings, self.outputs, gold = settings, outputs, task.votes.gold
        self.items, self.notes = task.votes.items, task.votes.notes
        self.choices, self.instructions = task.choices, task.instructions
        self.n_audit = self._usual_audit() if n_audit is None else n_audit
        self._order = batches.next_in_draw(task, len(self.items), settings.seed)[1]
        self._passed = set(find_ids(objects(passed_over), self.items) if passed_over else ())
        n_learn = min(_USUAL_LEARN, len(self.items) // 10) if n_learn is None else n_learn
        n_learn = min(n_learn - len(gold), len(self._order)) - len(self._passed)
        is_frozen = len(gold.unanswerable) or (gold.purposes == Purpose.AUDIT).any()
        self._n_learn = 0 if is_frozen else max(n_learn, 0)
        self._instructive: list[int] = []
        self._taught: tuple[list[Answer], _Frozen] | None = None
        if fingerprints and fingerprints != {self._fitted([]).fingerprint}:
            raise InputError(
                "The labels are no longer those that this audit began with, so it cannot go on. "
                "Restore the votes, the options, the `seed` and the gold that taught the model. "
                "Or, for a new audit, change each purpose 'audit' in the gold to 'learn'."
            )

    def _usual_audit(self) -> int:
        (low, high), wanted = self.task.loss.span, self.settings.max_error
        if wanted is not None and wanted <= low:
            raise InputError(f"No audit can certify a `max_error` of {wanted:g}. Allow more.")
        if wanted is None:
            return _USUAL_AUDIT
        return max(math.ceil(round(_AUDIT_ERRORS * (high - low) / (wanted - low), 6)), _USUAL_AUDIT)

    def shown_cells(self, row: int) -> Columns:
        return self.task.shown_cells(np.array([row]))

    def upcoming(self, answers: Sequence[Answer], held: Sequence[int]) -> tuple[str, list[int]]:
        # No more are handed out than are wanted, so none can arrive after the model is frozen.
        if (n_wanted := self._n_learn - len(answers)) > 0:
            asked = self._passed | {answer.row for answer in answers}
            rows = [row for row in dict.fromkeys([*held, *self._instructive]) if row not in asked]
            return LEARN, rows[:n_wanted]
        return AUDIT, self._undrawn(answers)

    def _undrawn(self, answers: Sequence[Answer]) -> list[int]:
        """An item that nobody could teach with has no gold, so the audit may still draw it."""
        done = {a.row for a in answers if a.purpose == AUDIT or a.text != CANNOT_TELL}
        return [row for row in self._order[: len(done) + QUEUE].tolist() if row not in done]

    def fingerprint(self, answers: Sequence[Answer]) -> str:
        taught, teaching = self._taught, [a for a in answers if a.purpose == LEARN]
        return taught[1].fingerprint if taught and taught[0] == teaching else ""

    def check(self, answer: Answer) -> None:
        found = self.task.with_answers(as_gold([answer]))
        if len(found.votes.gold) == len(self.task.votes.gold):
            raise InputError(f"That would be read as no answer. Give {self.instructions}.")

    def progress(self, answers: Sequence[Answer]) -> Progress:
        teaching, wanted = [a for a in answers if a.purpose == LEARN], self.settings.max_error
        frozen = self._fitted(teaching)
        if (n_wanted := self._n_learn - len(teaching)) > 0:
            n_rows = self._n_learn + len(self._passed)
            self._instructive = instructive_rows(frozen.fit, n_rows).tolist()
            first = (
                f"The model learns from the first {counted(self._n_learn, 'answer')}. Then the "
                "labels are frozen, and a random audit bounds their error."
            )
            return Progress(min(n_wanted + self.n_audit, len(self._order)), (first,), goal=wanted)

        fit = self._audited(frozen.fit, answers)
        n_drawn, n_open = len(fit.drawn_losses), fit.n_unchecked
        n_open -= len(fit.sample.gold.unanswerable)
        n_left = max(min(self.n_audit - n_drawn, n_open), 0)
        if (certificate := fit.certificate) is None:
            first = "The labels are frozen. The bound appears after a few answers."
            return Progress(n_left, (first,), goal=wanted)
        sentences = [str(certificate)]
        if wanted is not None:
            accepted = accept_unchecked(fit, frozen.risk, frozen.keys).certificate
            sentences.append(str(accepted or "No label can be accepted yet."))
            if accepted and accepted.n_covered >= n_open:
                n_left = 0
            elif n_drawn >= _FEWEST_TO_PLAN:
                n_left = Diagnostics(fit).labels_needed(wanted, most=n_left) or n_left
        return Progress(n_left, tuple(sentences), certificate.bound_text, certificate.bound, wanted)

    def _fitted(self, teaching: list[Answer]) -> "_Frozen":
        if self._taught is None or self._taught[0] != teaching:
            task = self.task.with_answers(as_gold(teaching))
            self._taught = teaching, _Frozen(pipeline.fit_and_audit(task, self.settings))
        return self._taught[1]

    def _audited(self, fit: AuditedFit, answers: Sequence[Answer]) -> AuditedFit:
        """What `fit_and_audit` would give with these answers, without fitting again."""
        task, following = self.task.with_answers(as_gold(answers)), self._undrawn(answers)[:1]
        sample = replace(fit.sample, gold=task.votes.gold)
        draw = Draw(task, sample, self.settings, lambda: self.items[following])
        audit = Pools.of(task.votes, self.settings.seed, frozen=True).audit
        return audited(
            AuditedFit(task, sample, self.settings, fit.model, fit.learning), audit, draw
        )

    def write(self, answers: Sequence[Answer]) -> list[str]:
        task, outputs = self.task.with_answers(as_gold(answers)), self.outputs
        result = Result(task, pipeline.fit_and_audit(task, self.settings))
        result.write(outputs.table, overwrite=outputs.overwrite)
        result.report(outputs.report, overwrite=outputs.overwrite)
        accepted = result.acceptance and result.acceptance.certificate
        promises = [str(one) for one in (accepted, result.certificate) if one]
        assumption = [result.certificate.assumption] if result.certificate else []
        notes = result.diagnostics.notes(result.acceptance)
        return [*(promises or ["These labels have no certificate."]), *assumption, *notes]


class _Frozen:
    """A fit, and what an audit needs of every item, which is worked out once.

    Attributes:
        risk: Each label's expected loss.
        fingerprint: A hash of the ids, their labels and the seed, in whatever order the rows are.
    """

    def __init__(self, fit: AuditedFit) -> None:
        decisions, task = fit.model.decide(fit.sample.evidence), fit.task
        self.fit, self.risk = fit, decisions.risk
        labels = task.texts(decisions.codes)
        # Another machine may differ in a number's last digits.
        if labels.dtype.kind == "f":
            labels = np.rint(labels * 1e4 / (np.abs(np.nan_to_num(labels)).max() or 1))
        cells = Column(labels)
        hashes = np.append(hash_ids(list(map(str, as_values(cells.distinct)))), np.uint64(0))
        total = hash_ids(task.votes.items, fit.settings.seed) @ hashes[cells.codes]
        self.fingerprint = f"#{total:016x}"

    @cached_property
    def keys(self) -> np.ndarray:
        return sample_keys(self.fit.task.votes.items, self.fit.settings.seed)

"""Who is asked what, which answers count so far, and when the work ends.

An audit answer can be undone only until it counts. Nothing that anyone sees depends on an answer
that can still be changed, so undoing cannot be guided by the bound.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from adjudge.errors import InputError
from adjudge.review.gold_file import GoldFile
from adjudge.review.job import AUDIT, LEARN, Answer, Job, Progress
from adjudge.votes.gold import CANNOT_TELL
from adjudge.votes.ids import id_text

UNDO_DEPTH = 3  # a tab's latest audit answers, which do not count yet
OVERTAKEN = 15  # answers from other tabs, after which an idle one no longer holds up the bound
FURTHER = 50  # answers, for someone who goes on after the end
_HEAD_START = 0.03  # seconds in which the next item goes out, before a refit competes with it


@dataclass(frozen=True)
class Question:
    """An item that a tab shows, and how many answers there were when it was handed out."""

    row: int
    purpose: str
    since: int


@dataclass(frozen=True)
class View:
    """What one tab shows.

    Attributes:
        question: None while the outputs are written, and after.
        outcome: What the outputs show, once they are written.
        problem: Why the work behind the page has failed, if it has.
        is_busy: Whether the figures are still being worked out.
        history: How many answers counted, and the bound, each time it was worked out.
    """

    question: Question | None
    progress: Progress
    n_answered: int
    n_left: int
    can_undo: bool
    can_go_on: bool
    is_busy: bool
    outcome: list[str]
    problem: str
    history: list[tuple[int, float]]


class Session:
    """One run of a review. Any thread may call it, but only one may `refresh` or `work`."""

    def __init__(
        self, job: Job, file: GoldFile, on_written: Callable[[list[str]], None] = lambda _: None
    ) -> None:
        self.job, self.file, self._on_written = job, file, on_written
        self._lock, self._stale = threading.RLock(), threading.Event()
        self._answers: list[Answer] = []
        self._undoable: list[Answer] = []
        self._asked: dict[str, Question] = {}
        self._history: dict[int, float] = {}
        self.outcome: list[str] = []
        self._is_ending = self._is_working = self._is_closed = False
        self._problem, self._fingerprint, self._at_least = "", "", 0
        self._compute(final=False)
        self._stale.set()  # the work may be done already

    def view(self, tab: str) -> View:
        """The tab keeps its item until it answers, so a key never lands on another one."""
        with self._lock:
            if tab not in self._asked and not self._is_ending:
                self._ask(tab)
            return View(
                None if self._is_ending else self._asked.get(tab),
                self._progress,
                len(self.file.earlier) + len(self._answers),
                max(self._n_left(), 1),
                self._last_undoable(tab) is not None,
                bool(self.job.upcoming(self._answers, [])[1]),
                self._stale.is_set() or self._is_working,
                self.outcome,
                self._problem,
                sorted(self._history.items()),
            )

    def _ask(self, tab: str) -> None:
        held = list(self._asked.values())
        purpose, rows = self.job.upcoming(
            self._answers, [q.row for q in held if q.purpose == LEARN]
        )
        taken = {q.row for q in held if len(self._answers) - q.since < OVERTAKEN}
        # When all that is left is in other tabs, it is asked here too, so that nobody waits.
        if rows := [row for row in rows if row not in taken] or rows:
            self._asked[tab] = Question(rows[0], purpose, len(self._answers))

    def answer(self, tab: str, row: int, text: str, annotator: str = "") -> None:
        """Save an answer to the tab's item. It is on the disk when this returns."""
        with self._lock:
            if (question := self._asked.get(tab)) is None or question.row != row:
                raise InputError("That answer was for an earlier item, so it was not saved.")
            purpose = question.purpose
            if first := [a for a in self._answers if (a.row, a.purpose) == (row, purpose)]:
                del self._asked[tab]
                who = first[0].annotator or "Another tab"
                raise InputError(f"{who} answered that item first, and that answer stands.")
            answer = Answer(row, text.strip(), purpose, annotator.strip(), tab)
            if answer.text != CANNOT_TELL:
                self.job.check(answer)
            self._save([*self._answers, answer])
            del self._asked[tab]
            self.outcome = []  # if it came after the end, the outputs are written again
            if purpose == AUDIT:
                recent = [a for a in (*self._undoable, answer) if a in self._answers[-OVERTAKEN:]]
                older = [a for a in recent if a.tab == tab][:-UNDO_DEPTH]
                self._undoable = [a for a in recent if a not in older]
            self._stale.set()

    def undo(self, tab: str) -> None:
        """Take back the tab's last answer, and ask the same item again."""
        with self._lock:
            if (last := self._last_undoable(tab)) is None:
                raise InputError("There is nothing to undo: earlier answers count already.")
            self._save([answer for answer in self._answers if answer is not last])
            self._undoable = [answer for answer in self._undoable if answer is not last]
            self._asked[tab] = Question(last.row, last.purpose, len(self._answers))
            self._stale.set()

    def _last_undoable(self, tab: str) -> Answer | None:
        is_frozen = any(answer.purpose == AUDIT for answer in self._answers) or any(
            q.purpose == AUDIT for other, q in self._asked.items() if other != tab
        )
        own = [a for a in (self._undoable if is_frozen else self._answers) if a.tab == tab]
        return own[-1] if own and not self._is_ending else None

    def leave(self, tab: str) -> None:
        """A tab was closed: its item is free, and its answers count."""
        with self._lock:
            self._asked.pop(tab, None)
            self._undoable = [answer for answer in self._undoable if answer.tab != tab]
            if not self._is_ending:
                self._stale.set()

    def finish(self) -> None:
        """Write the outputs from the answers so far."""
        with self._lock:
            self._is_ending = True
            self._stale.set()

    def go_on(self) -> None:
        with self._lock:
            self._is_ending, self.outcome = False, []
            self._at_least = len(self._answers) + FURTHER
            self._stale.set()

    def _save(self, answers: list[Answer]) -> None:
        fingerprint = self.job.fingerprint(answers)
        rows = [
            {
                "item": id_text(self.job.items[answer.row]),
                "label": answer.text,
                "purpose": answer.purpose,
                "annotator": answer.annotator,
                "anytime": "yes" if answer.purpose == AUDIT else "",
                "audit_design": self.job.design,
                "frozen_labels": fingerprint if answer.purpose == AUDIT else "",
            }
            for answer in answers
        ]
        self.file.write(rows)
        self._answers, self._fingerprint = answers, fingerprint

    def refresh(self) -> None:
        """Bring the figures up to date, and write the outputs if the work is done."""
        self._stale.clear()
        self._compute(final=False)
        if self._is_ending or self._n_left() <= 0:
            counted = self._compute(final=True)
            if self._is_ending or (self._n_left() <= 0 and counted == self._answers):
                self._is_ending = True
                outcome = self.job.write(counted)
                with self._lock:  # an answer that came meanwhile has them written again
                    if self._is_ending and counted == self._answers:
                        self.outcome = outcome
                        self._on_written(outcome)

    def _compute(self, *, final: bool) -> list[Answer]:
        with self._lock:
            if final:
                self._undoable = []
            counted = [answer for answer in self._answers if answer not in self._undoable]
        progress = self.job.progress(counted)
        with self._lock:
            # Audit answers may come before the last refit ends, but no bound is shown unrecorded.
            if progress.bound is not None and not self._fingerprint and not self._is_closed:
                self._save(self._answers)
            self._progress, self._n_counted = progress, len(counted)
            if progress.bound is not None:
                self._history[len(self.file.earlier) + len(counted)] = progress.bound
        return counted

    def _n_left(self) -> int:
        with self._lock:
            n_wanted = max(self._n_counted + self._progress.n_left, self._at_least)
            return n_wanted - len(self._answers) if self.job.upcoming(self._answers, [])[1] else 0

    def work(self) -> None:
        """Refresh whenever something has changed, until `close`."""
        while self._stale.wait() and not self._is_closed:
            self._is_working, self._problem = True, ""
            time.sleep(_HEAD_START)
            try:
                self.refresh()
            except InputError as error:
                self._problem = error.message
            except Exception as error:  # the answers are safe, and the page must say what happened
                logging.getLogger(__name__).exception("The figures could not be worked out.")
                self._problem = f"The figures could not be worked out: {error!r}"
            self._is_working = False

    def close(self) -> None:
        with self._lock:
            self._is_closed, self._asked = True, {}
            self._stale.set()
            self.file.close()

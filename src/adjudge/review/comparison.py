"""A review for `evaluate`: answer until the best system is certified."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.evaluation.api import evaluate
from adjudge.evaluation.leaderboard import Leaderboard
from adjudge.evaluation.scores import group_text
from adjudge.io import write_table
from adjudge.report.shares import records
from adjudge.review.job import AUDIT, QUEUE, Answer, Destinations, Job, Progress, as_gold
from adjudge.tasks.base import Choices, Columns
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.spelling import SPECIAL, as_number, class_key, in_order
from adjudge.votes.wording import quoted

_USUAL_AUDIT = 1_000
_MOST_STEPS = 10  # of a scale that is offered as choices
_LISTED = 8  # systems on the page


class ComparisonJob(Job):
    """Its figures are those of `evaluate` with `anytime`, on the same votes and gold.

    Args:
        votes: The judges' votes.
        keywords: Those of `evaluate`, and any `classes` to pick the answers from.
        outputs: Where the leaderboard and its report go.
        n_audit: The size at which the audit ends, unless the comparison is settled sooner.
    """

    def __init__(
        self,
        votes: Any,
        keywords: dict[str, Any],
        outputs: Destinations,
        n_audit: int | None = None,
    ) -> None:
        keywords = dict(keywords)
        classes = keywords.pop("classes", None)
        self.board = board = evaluate(votes, anytime=True, **keywords)
        raw, scale = board.graded.raw, board.scale
        if not scale.is_known:
            raise InputError(
                "Give the lowest and the highest answer that a person can give as `scale`."
            )
        if len(board.graded.groups) < 2:
            raise InputError("There is only one system, so there is nothing to compare.")
        self.items, self.notes, self.design = raw.items, raw.notes, board.design
        self.outputs, self.n_audit = outputs, n_audit or _USUAL_AUDIT
        self.choices = Choices(
            tuple(map(str, classes or keywords.get("points") or _choices(board)))
        )
        self.instructions = f"a number from {scale.low:g} to {scale.high:g}"
        self._queue: list[int] = []
        for name in self.choices.names:
            self.check(Answer(0, name, AUDIT))

    def shown_cells(self, row: int) -> Columns:
        raw = self.board.graded.raw
        return {name: raw.details[name][[row]] for name in raw.shown}

    def upcoming(self, answers: Sequence[Answer], held: Sequence[int]) -> tuple[str, list[int]]:
        done = {answer.row for answer in answers}
        return AUDIT, [row for row in self._queue if row not in done]

    def check(self, answer: Answer) -> None:
        scoring, scale = self.board.graded.scoring, self.board.scale
        if self.choices.names or as_number(answer.text) is not None:
            cell = Column(objects([answer.text]))
            if (
                scale.low
                <= scoring.answers(cell, np.array([answer.row]), "the answers")[0]
                <= scale.high
            ):
                return
        raise InputError(f"{quoted(answer.text)} is not {self.instructions}.")

    def progress(self, answers: Sequence[Answer]) -> Progress:
        board = self.board.with_gold(as_gold(answers))
        verdict, scale, sample = board.verdict, board.scale, board.drawn.sample
        # The page may run far ahead of a slow refit, so the queue is long.
        rows = board.next_rows(10 * QUEUE, verdict.contenders or None)
        self._queue = (rows if len(rows) else board.next_rows(10 * QUEUE)).tolist()
        most = max(self.n_audit - int(np.sum(sample.is_drawn & ~sample.chosen)), 0)
        most = min(most, int(np.sum(~sample.is_drawn)))
        n_left = 0 if verdict.settled else min(verdict.more_answers or most, most)
        if not board.n_gold:
            return Progress(n_left, ("The comparison appears after a few answers.",))
        names = board.graded.groups.names
        table = [
            (
                group_text(tuple(row[name] for name in names)),
                scale.text(row["estimate"]),
                scale.interval(row["low"], row["high"]),
            )
            for row in records(board.columns)[:_LISTED]
        ]
        return Progress(n_left, (verdict.statement,), table=[("", "about", "certified"), *table])

    def write(self, answers: Sequence[Answer]) -> list[str]:
        board, outputs = self.board.with_gold(as_gold(answers)), self.outputs
        write_table(outputs.table, board.columns, kind="leaderboard", overwrite=outputs.overwrite)
        board.report(outputs.report, overwrite=outputs.overwrite)
        notes = [note for note in board.notes if note not in self.notes]
        return [board.verdict.statement, board.assumption, *notes]


def _choices(board: Leaderboard) -> Sequence[Any]:
    """The sides of a pair, the judges' own words, or the steps of a short scale."""
    graded, scale = board.graded, board.scale
    if graded.scoring.sides:
        return ("first", "tie", "second") if _names_a_side(board) else ("a", "tie", "b")
    columns = (column for column in graded.raw.columns if column.cells.dtype.kind != "f")
    words = {class_key(value): value for column in columns for value in as_values(column.distinct)}
    known = graded.scoring.points.keys() if graded.scoring.otherwise is None else words
    said = [word for key, word in words.items() if key in known and key not in SPECIAL]
    said = [word for word in said if not isinstance(class_key(word), float)]
    if len(said) > 1:
        return in_order(said)
    if graded.scoring.otherwise is not None:
        raise InputError("The votes do not show all the answers. List them as `classes`.")
    is_short = scale.low % 1 == scale.high % 1 == 0 and scale.span <= _MOST_STEPS
    # Where judges give shares, a person may want to as well.
    is_short = is_short and not (scale.is_share and (graded.panel.values % 1).any())
    return range(int(scale.low), int(scale.high) + 1) if is_short else ()


def _names_a_side(board: Leaderboard) -> bool:
    return any(class_key(name) in ("a", "b") for name in board.graded.groups.keys)

"""What the adapters share: choosing the question, and gathering votes and gold."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.ballots import Ballots, from_sheet
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.gold import Answers
from adjudge.votes.ids import find_ids
from adjudge.votes.layout import Layout
from adjudge.votes.names import is_aside, name_key
from adjudge.votes.options import ReadOptions
from adjudge.votes.roles import vocabulary
from adjudge.votes.sheet import Sheet, from_records
from adjudge.votes.wording import counted, joined, listing, quoted


def choose_question(
    questions: Iterable[Any],
    options: ReadOptions,
    origin: str,
    likely: Collection[Any] | None = None,
) -> Any:
    """The question that the user named, or else the only likely one."""
    questions = list(dict.fromkeys(questions))
    wanted = options.get("question") or options.get("label")
    if wanted is None:
        found = questions if likely is None else list(likely)
    else:
        found = [q for q in questions if name_key(wanted) in _short_names(q)]
        found = [q for q in found if q == wanted] or found
    if len(found) == 1:
        return found[0]
    if not questions:
        raise InputError(f"There are no answers that choose a class in {origin}. Export it again.")
    problem = "no question" if not found else "several questions"
    kind = f"named {quoted(wanted)}" if wanted else "with classes for answers"
    raise InputError(
        f"{origin} has {problem} {kind}. "
        f"Choose {listing(found or questions, 12, 'or')} as `question`."
    )


def _short_names(question: Any) -> set[str]:
    """Such as "sentiment" for "Answer.sentiment.label"."""
    parts = str(question).replace(":", ".").split(".")
    return {name_key("".join(run)) for run in (parts, parts[1:], parts[1:-1])}


def choose_column(sheet: Sheet, columns: list[Any], options: ReadOptions) -> Any:
    """The column of answers, where columns of comments are no questions."""
    words = {name: found for name in columns if (found := vocabulary(sheet[name], {""}))}
    plain = [name for name in words if not is_aside(name)]
    repeating = [name for name in plain if 2 * len(words[name]) <= words[name].total()]
    return choose_question(columns, options, sheet.origin, repeating or plain or list(words))


def prefixed(sheet: Sheet, prefix: str) -> list[Any]:
    return [name for name in sheet.columns if str(name).lower().startswith(prefix)]


def holds(column: Column, *words: str) -> NDArray[np.bool_]:
    """Which cells say one of the words."""
    return column.where(name_key(value) in words for value in as_values(column.distinct))


def long_ballots(sheet: Sheet, layout: Layout, tool: str, *notes: str) -> Ballots:
    if not len(sheet):
        raise InputError(f"There are no finished answers in {sheet.origin}. Export it again later.")
    said = f"Read {tool}, with the votes from {quoted(layout.label)}."
    return from_sheet(sheet, replace(layout, notes=(said, *notes)))[0]


class Gathered:
    """Votes from nested records. An item stays even if no vote on it does."""

    def __init__(self, tool: str, origin: str) -> None:
        self.tool, self.origin = tool, origin
        self.items: dict[Any, Mapping[str, Any]] = {}
        self.votes: list[tuple[Any, Any, Any, Any]] = []
        self.gold: list[tuple[Any, Any, Any]] = []
        self.left_out: Counter[str] = Counter()

    def item(self, item: Any, data: Mapping[str, Any]) -> None:
        if item is None or item != item or item == "":
            raise KeyError("an item has no id")
        self.items.setdefault(
            item, {k: v for k, v in data.items() if isinstance(v, str | int | float)}
        )

    def vote(self, question: Any, item: Any, source: Any, label: Any) -> None:
        self.votes.append((question, item, source, label))

    def ballots(self, options: ReadOptions, likely: Collection[Any] | None = None) -> Ballots:
        question = choose_question((vote[0] for vote in self.votes), options, self.origin, likely)
        cast = [vote[1:] for vote in self.votes if vote[0] == question]
        # A blank vote for each item keeps them all, in order.
        rows = [*((item, None, None) for item in self.items), *cast]
        columns = dict(
            zip(
                ("item", "source", "label"),
                (Column(objects(c)) for c in zip(*rows, strict=True)),
                strict=True,
            )
        )
        for item, source, label in cast:
            if source is None and label is not None:
                raise KeyError(f"a vote on {quoted(item)} has no annotator")
        ballots = from_sheet(
            Sheet(columns, self.origin), Layout(("item",), source="source", label="label")
        )[0]
        assert ballots.rows is not None and ballots.voters is not None
        real = slice(len(self.items), None)
        places = find_ids(ballots.items, objects(self.items))
        data = from_records(list(self.items.values()), self.origin).columns
        notes = [
            f"Read {self.tool}" + (f", with the votes on {quoted(question)}." if question else ".")
        ]
        if self.left_out:
            notes.append(
                f"Left out {joined([counted(n, why) for why, n in self.left_out.items()])}."
            )
        known = [(item, label) for asked, item, label in self.gold if asked == question]
        ids, labels = (Column(objects(pair[side] for pair in known)) for side in (0, 1))
        return replace(
            ballots,
            columns=(ballots.columns[0].take(real),),
            rows=ballots.rows[real],
            voters=ballots.voters[real],
            answers=(Answers(labels, self.origin, ids),) if known else (),
            details={name: column.cells[places] for name, column in data.items()},
            notes=tuple(notes),
        )

"""What the adapters share: choosing the question, and making a table of nested records."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import CodedColumn, Column, as_values, objects
from adjudge.votes.names import is_metadata, name_key
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable, from_records
from adjudge.votes.schema import Schema
from adjudge.votes.sharing import is_free_text
from adjudge.votes.wording import counted, joined, listing, quoted

Export = tuple[RawTable, Schema]
Record = dict[str, Any]
NAMELESS = "annotator"  # the source where an export names none
FAILED = "$ERROR$"  # which the reader counts as a failed answer
# The columns that adapters add, named so that they stay apart from the items' own fields.
SOURCE, VOTE, GOLD, PURPOSE = "vote.source", "vote.label", "gold.label", "gold.purpose"


def only_spans(origin: str) -> InputError:
    return InputError(
        f"The answers in {origin} mark spans or regions, and choose no class for a whole item. For "
        "spans of a text, give 'span-f1' as `loss`.",
        {"If they are spans of a text": {"loss": "span-f1"}},
    )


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
        f"Choose {listing(found or questions, 12, 'or')} as `question`.",
        remedies={f"To read {quoted(q)}": {"question": q} for q in (found or questions)[:12]},
    )


def _short_names(question: Any) -> set[str]:
    """Such as "sentiment" for "Answer.sentiment.label"."""
    parts = str(question).replace(":", ".").split(".")
    return {name_key("".join(run)) for run in (parts, parts[1:], parts[1:-1])}


def closed_questions(answers: Mapping[Any, Column]) -> list[Any]:
    """The questions whose answers may be classes, for tools that do not mark free text."""
    asked = [name for name, cells in answers.items() if len(cells.distinct)]
    closed = [name for name in asked if not is_free_text(answers[name])]
    return [name for name in closed if not is_metadata(name)] or closed


def prefixed(table: RawTable, prefix: str) -> dict[Any, Column]:
    return {name: table[name] for name in table.columns if str(name).lower().startswith(prefix)}


def holds(column: Column, *words: str) -> NDArray[np.bool_]:
    """Which cells say one of the words."""
    return column.where(name_key(value) in words for value in as_values(column.distinct))


def constant(value: Any, length: int) -> Column:
    return CodedColumn(np.zeros(length, np.int8), objects([value]))


def exchange(asked: str | None, reply: str | None) -> str:
    """What a reviewer needs to see of a model's answer, as one text."""
    return f"Input: {asked or ''}\n\nOutput: {reply or ''}"


def read_note(tool: str, question: Any) -> str:
    return f"Read {tool}, with the votes on {quoted(question)}." if question else f"Read {tool}."


class Gathered:
    """Votes and gold from nested records, by question. An item stays even if no vote on it does.

    Attributes:
        ids: The fields that identify an item together.
        left_out: How many answers were left out, by kind.
    """

    def __init__(self, tool: str, origin: str, ids: tuple[str, ...] = ("item",)) -> None:
        self.tool, self.origin, self.ids = tool, origin, ids
        self.left_out: Counter[str] = Counter()
        self._votes: dict[Any, list[tuple[Any, ...]]] = defaultdict(list)
        self._gold: dict[Any, list[tuple[Any, ...]]] = defaultdict(list)
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._fields: list[dict[str, Any]] = []

    def item(self, *ids: Any, fields: Mapping[str, Any]) -> int:
        """The number of an item, by which its votes and gold are given."""
        if ids not in self._numbers:
            if ids[0] in (None, "") or ids[0] != ids[0]:
                raise KeyError("an item has no id")
            self._numbers[ids] = len(self._fields)
            plain = {
                f"data.{key}" if key in self.ids else key: value
                for key, value in fields.items()
                if isinstance(value, str | int | float)
            }
            self._fields.append(plain | dict(zip(self.ids, ids, strict=True)))
        return self._numbers[ids]

    def vote(self, question: Any, item: int, source: Any, label: Any) -> None:
        self._votes[question].append((item, source, label, None, None))

    def gold(self, question: Any, item: int, label: Any, purpose: str | None = None) -> None:
        self._gold[question].append((item, None, None, label, purpose))

    def answers(self) -> dict[Any, Column]:
        return {q: Column(objects(map(itemgetter(2), rows))) for q, rows in self._votes.items()}

    def _keep(self, sources: list[Any]) -> None:
        known = dict.fromkeys(row[1] for rows in self._votes.values() for row in rows)
        if unknown := [source for source in sources if source not in known]:
            raise InputError(
                f"`sources` names {listing(unknown)}, but those of {self.origin} are "
                f"{listing(known, 20)}."
            )
        kept = {q: [row for row in rows if row[1] in sources] for q, rows in self._votes.items()}
        self._votes = {question: rows for question, rows in kept.items() if rows}

    def export(
        self, options: ReadOptions, *notes: str, likely: Collection[Any] | None = None
    ) -> Export:
        """A row for each vote, for each known answer, and for each item that has neither."""
        if wanted := as_list(options.get("sources")):
            self._keep(wanted)
        question = choose_question(self._votes, options, self.origin, likely)
        rows = self._votes[question] + self._gold[question]
        silent = set(range(len(self._fields))).difference(map(itemgetter(0), rows))
        rows += [(item, None, None, None, None) for item in silent]
        rows.sort(key=itemgetter(0))
        items = np.fromiter(map(itemgetter(0), rows), np.intp)
        fields = from_records(list(self._fields), self.origin).columns
        columns = {name: CodedColumn(c.codes[items], c.distinct) for name, c in fields.items()}
        added = {
            name: Column(objects(map(itemgetter(place), rows)))
            for place, name in enumerate((SOURCE, VOTE, GOLD, PURPOSE), 1)
        }
        left_out = [counted(n, why) for why, n in self.left_out.items()]
        table = RawTable(
            {**columns, **added},
            self.origin,
            numbers=items + 1,
            unit="item",
            notes=(f"Left out {joined(left_out)}.",) if left_out else (),
        )
        return table, Schema(
            self.ids,
            source=SOURCE,
            label=VOTE,
            gold=GOLD,
            purpose=PURPOSE,
            details=tuple(name for name in fields if name != "item"),
            notes=(read_note(self.tool, question), *notes),
        )

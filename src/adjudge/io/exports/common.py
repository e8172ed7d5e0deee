"""What the adapters share: choosing the question, and gathering votes and gold."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import Column, as_values, first_rows, objects
from adjudge.votes.gold import RawGold
from adjudge.votes.ids import joint_ids, tidy_ids
from adjudge.votes.model import Purpose
from adjudge.votes.names import is_aside, name_key
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw import RawVotes, raw_votes
from adjudge.votes.raw_table import RawTable, from_records
from adjudge.votes.roles import vocabulary
from adjudge.votes.schema import Schema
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


def choose_column(sheet: RawTable, columns: list[Any], options: ReadOptions) -> Any:
    """The column of answers, where columns of comments are no questions."""
    words = {name: found for name in columns if (found := vocabulary(sheet[name], {""}))}
    plain = [name for name in words if not is_aside(name)]
    repeating = [name for name in plain if 2 * len(words[name]) <= words[name].total()]
    return choose_question(columns, options, sheet.origin, repeating or plain or list(words))


def prefixed(sheet: RawTable, prefix: str) -> list[Any]:
    return [name for name in sheet.columns if str(name).lower().startswith(prefix)]


def holds(column: Column, *words: str) -> NDArray[np.bool_]:
    """Which cells say one of the words."""
    return column.where(name_key(value) in words for value in as_values(column.distinct))


def item_of(sheet: RawTable, options: ReadOptions, *default: Any) -> tuple[Any, ...]:
    """The columns that the user names as the item, or else the tool's own."""
    return tuple(sheet.require(name, "item") for name in as_list(options.get("item"))) or default


def long_ballots(sheet: RawTable, layout: Schema, tool: str, *notes: str) -> RawVotes:
    if not len(sheet):
        raise InputError(f"There are no finished answers in {sheet.origin}. Export it again later.")
    said = f"Read {tool}, with the votes from {quoted(layout.label)}."
    return raw_votes(sheet, replace(layout, notes=(said, *notes)))[0]


class Gathered:
    """Votes and gold from nested records, by question. An item stays even if no vote on it does."""

    def __init__(self, tool: str, origin: str) -> None:
        self.tool, self.origin = tool, origin
        self.votes: dict[Any, list[tuple[int, Any, Any]]] = defaultdict(list)
        self.gold: dict[Any, list[tuple[int, Any, Purpose]]] = defaultdict(list)
        self.left_out: Counter[str] = Counter()
        self._rows: dict[Any, int] = {}
        self._data: list[Mapping[str, Any]] = []

    def item(self, item: Any, data: Mapping[str, Any]) -> int:
        """The number of an item, by which its votes and gold are given."""
        if item is None or item != item or str(item).strip() == "":
            raise KeyError("an item has no id")
        if item not in self._rows:
            self._rows[item] = len(self._data)
            self._data.append({k: v for k, v in data.items() if isinstance(v, str | int | float)})
        return self._rows[item]

    def vote(self, question: Any, row: int, source: Any, label: Any) -> None:
        self.votes[question].append((row, source, label))

    def ballots(
        self, options: ReadOptions, likely: Collection[Any] | None = None, *notes: str
    ) -> RawVotes:
        question = choose_question(self.votes, options, self.origin, likely)
        data = from_records(self._data, self.origin)
        named = [data[name] for name in item_of(data, options)]
        ids = tidy_ids(joint_ids(named or [Column(objects(self._rows))]), trim=False)
        if (ids.codes < 0).any():
            raise InputError(f"Some items of {self.origin} have no value for `item`. Leave it out.")
        rows, sources, labels = map(objects, zip(*self.votes[question], strict=True))
        who, first = tidy_ids(Column(sources), trim=False), first_rows(ids.codes, len(ids.distinct))
        if (who.codes < 0).any():
            raise KeyError("a vote has no annotator")
        said = [
            f"Read {self.tool}" + (f", with the votes on {quoted(question)}." if question else ".")
        ]
        if left_out := [counted(n, why) for why, n in self.left_out.items()]:
            said.append(f"Left out {joined(left_out)}.")
        return RawVotes(
            ids.distinct,
            who.distinct,
            (Column(labels),),
            ids.codes[rows.astype(np.intp)],
            who.codes,
            answers=self._answers(question, ids),
            details={name: column.cells[first] for name, column in data.columns.items()},
            notes=(*said, *notes),
        )

    def _answers(self, question: Any, ids: Column) -> tuple[RawGold, ...]:
        if not self.gold[question]:
            return ()
        rows, labels, purposes = map(objects, zip(*self.gold[question], strict=True))
        places = ids.codes[rows.astype(np.intp)]
        return (
            RawGold(Column(labels), self.origin, rows=places, purposes=purposes.astype(np.int8)),
        )

"""JSON and JSON Lines, as records."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes.limits import MAX_NESTING
from adjudge.votes.sheet import check_width, from_records

_BETWEEN = re.compile(r"(?:[\s,]|//[^\n]*)*")


@dataclass(frozen=True)
class Document:
    """The records of a file. A file that is one list has its members as records."""

    records: list[Any]
    origin: str

    def has(self, *keys: str) -> bool:
        """Whether one of the first records has all these keys."""
        return any(isinstance(r, dict) and r.keys() >= set(keys) for r in self.records[:50])

    def as_table(self) -> Any:
        """A sheet with nested objects spread into columns, or else the matrix that the file is."""
        records = self._unwrapped()
        if not records:
            raise InputError(f"There are no records in {self.origin}. Export it again.")
        if all(isinstance(record, list) for record in records):
            return records
        for number, record in enumerate(records, 1):
            if type(record) is not dict:
                raise InputError(
                    f"Record {number} of {self.origin} is no JSON object. Give an object per "
                    'vote, such as {"item": 1, "source": "a", "label": "yes"}, or per item.'
                )
        sheet = from_records(records, self.origin)
        columns = dict(_spread(sheet.columns, 0, self.origin))
        check_width(len(columns), self.origin)
        return replace(sheet, columns=columns, numbers=np.arange(len(records)) + 1, unit="record")

    def as_labels(self) -> Any:
        """As `as_table`, but a lone object maps items to labels, and a flat list is aligned."""
        if self.records and not any(isinstance(record, dict | list) for record in self.records):
            return self.records
        lone = self.records[0] if len(self.records) == 1 else None
        if isinstance(lone, dict) and "label" not in lone and self._unwrapped() is self.records:
            return lone
        return self.as_table()

    def _unwrapped(self) -> list[Any]:
        """The records inside a lone object: under its one list, or under the items' ids."""
        if len(self.records) != 1 or not isinstance(lone := self.records[0], dict):
            return self.records
        lists = [v for v in lone.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(lists) == 1:
            return lists[0]
        if lone and all(isinstance(value, dict) for value in lone.values()):
            if len(lone) < min(map(len, lone.values())):  # by column, as pandas writes
                ids = dict.fromkeys(key for column in lone.values() for key in column)
                return [
                    {"index": i, **{n: column.get(i) for n, column in lone.items()}} for i in ids
                ]
            return [{"index": key, **record} for key, record in lone.items()]
        return self.records


def parse_json(text: str, origin: str) -> Document:
    """Any number of JSON values, one after the other."""
    if text.startswith("{"):
        # Tidy lines are parsed as one list, which is several times as fast.
        with suppress(ValueError, RecursionError):
            return Document(json.loads("[" + text.replace("\n{", ",\n{") + "]"), origin)
    decoder, values = json.JSONDecoder(strict=False), []
    position = _skip(text, 0)
    try:
        while position < len(text):
            value, position = decoder.raw_decode(text, position)
            values.append(value)
            position = _skip(text, position)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno} of {origin} is not valid JSON at column {error.colno} "
            f"({error.msg}). Correct it, or export the file again."
        ) from error
    except RecursionError as error:
        raise _too_deep(origin) from error
    except ValueError as error:
        raise InputError(f"{origin} holds a number too long to read. Put it in quotes.") from error
    return Document(
        values[0] if len(values) == 1 and isinstance(values[0], list) else values, origin
    )


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position


def _spread(columns: Any, depth: int, origin: str) -> Any:
    """Each key of a column of objects becomes a column, named "outer.inner"."""
    for name, column in columns.items():
        kinds = set(map(type, column.cells))
        if kinds & {dict, list}:
            _check_depth(column.cells.tolist(), depth, origin)
        if kinds - {type(None)} != {dict}:
            yield name, column
            continue
        inner = from_records([cell or {} for cell in column.cells], origin).columns
        for key, nested in _spread(inner, depth + 1, origin):
            yield f"{name}.{key}", nested


def _check_depth(level: list[Any], depth: int, origin: str) -> None:
    while level := [v for v in level if isinstance(v, dict | list)]:
        if (depth := depth + 1) > MAX_NESTING:
            raise _too_deep(origin)
        level = [inner for v in level for inner in (v.values() if isinstance(v, dict) else v)]


def _too_deep(origin: str) -> InputError:
    return InputError(f"{origin} is nested over {MAX_NESTING} levels deep. Give flatter records.")

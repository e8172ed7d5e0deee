"""JSON and JSON Lines, as records."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.io.grid import HEADINGS
from adjudge.votes.column import CodedColumn, Column
from adjudge.votes.names import ITEM, name_key
from adjudge.votes.nested import too_deep
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable, check_missing, from_records
from adjudge.votes.stack import stack_raw_tables
from adjudge.votes.wording import listing

_BETWEEN = re.compile(r"(?:[\s,]|//[^\n]*)*")


_BATCH = 1 << 20  # characters of JSON Lines that are Python objects at one time


@dataclass(frozen=True, eq=False)
class Document:
    """The records of a file. A file that is one list has its members as records.

    Attributes:
        first: The records that have been parsed: all of them, or the first batch.
        rest: The text, and where in it the others begin.
    """

    first: list[Any]
    origin: str
    rest: tuple[str, int] = ("", 0)

    @classmethod
    def parse(cls, text: str, origin: str) -> "Document":
        """Any number of JSON values, one after the other."""
        first, end = _batch(text, 0, origin)
        if end < len(text):
            return cls(first, origin, (text, end))
        return cls(first[0] if len(first) == 1 and isinstance(first[0], list) else first, origin)

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[Any]]:
        yield self.first
        text, start = self.rest
        while start < len(text):
            records, start = _batch(text, start, self.origin)
            yield records

    @cached_property
    def head(self) -> list[dict[Any, Any]]:
        """The objects among the first records."""
        return [record for record in islice(self, 50) if isinstance(record, dict)]

    @property
    def lone(self) -> dict[Any, Any] | None:
        """The object that the whole file is, if it is one."""
        return next(iter(self.head), None) if len(self.first) == 1 and not self.rest[0] else None

    def as_table(self, options: ReadOptions) -> Any:
        """A table of the records, or else the matrix that the file is."""
        if not self.first:
            raise InputError(f"There are no records in {self.origin}. Export it again.")
        if all(isinstance(record, list) for record in self):
            return list(self)
        tables, count, n_cells = [], 0, 0
        keys: set[str] = set()
        for records in [inner] if (inner := self._unwrapped(options)) else self._batches():
            if set(map(type, records)) != {dict}:
                count += [type(record) is dict for record in records].index(False)
                raise InputError(
                    f"Record {count + 1} of {self.origin} is no JSON object. Give an object per "
                    'vote, such as {"item": 1, "source": "a", "label": "yes"}, or per item.'
                )
            cells = from_records(records, self.origin).columns
            columns = {name: _compact(column) for name, column in cells.items()}
            tables.append(
                RawTable(columns, self.origin, np.arange(len(records)) + count + 1, "record")
            )
            count, n_cells = count + len(records), n_cells + sum(map(len, records))
            keys.update(columns)
            check_missing(count * len(keys) - n_cells, self.origin)
        return stack_raw_tables(tables)

    def as_labels(self) -> Any:
        """As `as_table`, but a lone object maps items to labels, and a flat list is aligned."""
        if self.first and not any(isinstance(record, dict | list) for record in self):
            return list(self)
        if self.lone is not None and "label" not in self.lone and not self._unwrapped({}):
            return self.lone
        return self.as_table({})

    def _unwrapped(self, options: ReadOptions) -> list[Any] | None:
        """The records inside a lone object: under its one list, by id, or by column."""
        if not (lone := self.lone):
            return None
        lists = [v for v in lone.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(lists) == 1:
            return lists[0]
        kinds = set(map(type, lone.values()))
        has_ids = any(name_key(key) in ITEM for key in islice(lone, 100) if key)
        if kinds == {list} and has_ids and len(set(map(len, lone.values()))) == 1:
            return [dict(zip(lone, row, strict=True)) for row in zip(*lone.values(), strict=True)]
        if kinds != {dict}:
            return None
        inner = dict.fromkeys(key for member in lone.values() for key in member)
        if not has_ids and self._is_by_item(lone, inner, options):
            return [{"index": key, **record} for key, record in lone.items()]
        return [{"index": i, **{n: column.get(i) for n, column in lone.items()}} for i in inner]

    def _is_by_item(
        self, outer: dict[str, Any], inner: Collection[str], options: ReadOptions
    ) -> bool:
        """Whether an object of objects has a member for each item, and not for each column."""
        if options.get("item") == "index":
            return True
        named = {str(name) for name in as_list(options.get("sources"))}
        if named and (named <= set(inner)) != (named <= set(outer)):
            return named <= set(inner)
        if len(outer) < min(map(len, outer.values())):  # as pandas writes a frame
            return False
        if len(inner) <= len(outer) or not HEADINGS.isdisjoint(map(name_key, inner)):
            return True
        raise InputError(
            f"{self.origin} maps keys such as {listing(outer, 2)} to objects with keys such as "
            f"{listing(inner, 2)}, and either could be the items. Say which, or write a record for "
            "each vote.",
            {
                "If the outer keys are items": {"item": "index"},
                "If they are sources": {"sources": list(outer)},
            },
        )


def _batch(text: str, start: int, origin: str) -> tuple[list[Any], int]:
    """Some values from `start` on, and where they end."""
    end = text.find("\n{", start + _BATCH) + 1 or len(text)
    if text.startswith("{", start):
        # Tidy lines are parsed as one list, which is several times as fast.
        with suppress(ValueError, RecursionError):
            return json.loads("[" + text[start:end].replace("\n{", ",\n{") + "]"), end
    decoder, values = json.JSONDecoder(strict=False), []
    position = _skip(text, start)
    try:
        while position < end:
            value, position = decoder.raw_decode(text, position)
            values.append(value)
            position = _skip(text, position)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno} of {origin} is not valid JSON at column {error.colno} "
            f"({error.msg}). Correct it, or export the file again."
        ) from error
    except RecursionError as error:
        raise too_deep(origin) from error
    except ValueError as error:
        raise InputError(f"{origin} holds a number too long to read. Put it in quotes.") from error
    return values, position


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position


def _compact(column: Column) -> Column:
    """A column of few different words is coded at once, which frees its strings."""
    first = column.cells[:100].tolist()
    with suppress(TypeError):  # lists and objects cannot be hashed
        if 2 * len(set(first)) < len(first) and set(map(type, column.cells)) <= {str, type(None)}:
            return CodedColumn(column.codes, column.distinct)
    return column

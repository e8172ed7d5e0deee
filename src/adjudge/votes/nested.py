"""Nested records as flat columns: objects are spread, and paths such as "runs[].verdict" followed.

In a path, ".key" enters an object, "[2]" picks a member of a list, and "[]" gives each member a
row of its own. A cell of text on the way is read as JSON.
"""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import NESTED, Column, as_values, objects
from adjudge.votes.limits import MAX_NESTING
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable, check_width, from_records
from adjudge.votes.wording import listing, quoted

EACH = "[]"
PLACE = "place in the list"  # the column that tells apart the votes in one list
_STEP = re.compile(r"\[(-?\d*)\]|\.([^.[\]]+)")
_STRING = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(\s+(?=['"]))?""")
_LONGEST_LITERAL = 1_000_000


def flatten(
    table: RawTable,
    options: ReadOptions,
    also: Iterable[Any] = (),
    *,
    may_be_blank: bool = False,
    scores: bool = False,
) -> tuple[RawTable, ReadOptions]:
    """The table with a column for each path that the options or `also` name, and its options.

    A path that leads to nothing in any row is refused, unless it `may_be_blank`, as in a partition.
    With `scores`, an object of numbers may be one answer, such as a ranking, and stays whole.
    """
    table = spread(table, scores=scores)
    if all(options.get(role) is None for role in ("source", "sources", "label")):
        options = {**options, **_list_of_votes(table)}
    roles = ("item", "source", "sources", "label", "show")
    named = [*also, *(name for role in roles for name in as_list(options.get(role)))]
    paths = [n for n in dict.fromkeys(named) if isinstance(n, str) and n not in table.columns]
    label, source = options.get("label"), options.get("source")
    is_anonymous = label in paths and EACH in label and EACH not in str(source)
    has_source = source is not None or table.file_column or table.named(names.SOURCE)
    if is_anonymous and not has_source:
        options = {**options, "source": PLACE}
    with_places = is_anonymous and not (has_source and options.get("repeats") == "average")
    return _followed(table, paths, with_places, may_be_blank), options


def spread(table: RawTable, *, scores: bool = False) -> RawTable:
    """Each key of a column of objects becomes a column, named "outer.inner"."""
    columns = dict(_spread(table.columns, 0, table.origin, scores))
    check_width(len(columns), table.origin)
    return replace(table, columns=columns)


def paths_inside(name: Any, column: Column) -> list[str]:
    """The paths to the plain values in the first cells of a column."""

    def walk(value: Any, path: str, depth: int) -> Iterator[str]:
        if isinstance(value, Mapping) and depth < MAX_NESTING:
            for key, inner in value.items():
                yield from walk(inner, f"{path}.{key}", depth + 1)
        elif isinstance(value, list | np.ndarray) and depth < MAX_NESTING:
            for inner in value[:3]:
                yield from walk(inner, path + EACH, depth + 1)
        elif depth:
            yield path

    cells = map(decoded, as_values(column.take(slice(5)).cells))
    return list(dict.fromkeys(path for cell in cells for path in walk(cell, str(name), 0)))


def last_key(path: Any) -> str:
    """What a path is called at its end, as a key for the lists in `names`."""
    return names.name_key(str(path).removesuffix(EACH).rpartition(".")[2])


def too_deep(origin: str) -> InputError:
    return InputError(f"{origin} is nested over {MAX_NESTING} levels deep. Give flatter records.")


def _spread(
    columns: Mapping[Any, Column], depth: int, origin: str, scores: bool
) -> Iterator[tuple[Any, Column]]:
    for name, column in columns.items():
        kinds = set(map(type, column.cells)) - {type(None)} if column.is_nested else set()
        if kinds != {dict} or (scores and all(map(_holds_numbers, column.cells))):
            _check_depth(column.cells.tolist() if kinds else [], depth, origin)
            yield name, column
            continue
        if depth == MAX_NESTING:
            raise too_deep(origin)
        inner = from_records([cell or {} for cell in column.cells], origin).columns
        for key, nested in _spread(inner, depth + 1, origin, scores):
            yield f"{name}.{key}", nested


def _holds_numbers(cell: dict[Any, Any] | None) -> bool:
    return all(isinstance(value, Real | None) for value in (cell or {}).values())


def _check_depth(level: list[Any], depth: int, origin: str) -> None:
    while level := [v for v in level if isinstance(v, dict | list)]:
        if (depth := depth + 1) > MAX_NESTING:
            raise too_deep(origin)
        level = [inner for v in level for inner in (v.values() if isinstance(v, dict) else v)]


def _list_of_votes(table: RawTable) -> ReadOptions:
    """The paths into a list such as [{"judge": "a", "verdict": "yes"}], if there is just one."""
    found: list[ReadOptions] = []
    for name, column in table.columns.items():
        paths = paths_inside(name, column) if column.is_nested else []
        keys = [path for path in paths if path.rpartition(".")[0] == f"{name}{EACH}"]
        source = [key for key in keys if last_key(key) in (*names.SOURCE, *names.SOURCE_OR_SYSTEM)]
        label = [key for key in keys if last_key(key) in (*names.LABEL, *names.LABEL_OR_TEXT)]
        if len(source) == len(label) == 1 and "start" not in map(last_key, keys):  # or a span
            found.append({"source": source[0], "label": label[0]})
    return found[0] if len(found) == 1 else {}


def _followed(table: RawTable, paths: list[str], with_places: bool, may_be_blank: bool) -> RawTable:
    """Lists that several paths pass through are read side by side, so they must be as long."""
    single: dict[str, Column] = {}
    several: dict[str, list[list[Any]]] = {}
    for path in paths:
        starts = [str(n) for n in table.columns if re.match(rf"{re.escape(str(n))}[.[]", path)]
        if not starts:
            continue  # the schema says which columns there are
        start = max(starts, key=len)
        steps, column = _STEP.findall(path[len(start) :]), table[table.find(start)]
        values = [_values_at(cell, steps) for cell in as_values(column.cells)]
        if not may_be_blank and all(value is None for value in chain.from_iterable(values)):
            raise InputError(
                f"There is nothing at {quoted(path)} in {table.origin}. The paths there are "
                f"{listing(paths_inside(start, column) or [start], 12)}."
            )
        if EACH in path[len(start) :]:
            several[path] = values
        else:
            single[path] = Column(objects(found[0] for found in values))
    table = replace(table, columns={**table.columns, **single})
    if not several:
        return table
    lengths = np.array([list(map(len, values)) for values in several.values()])
    if (uneven := (lengths != lengths[0]).any(axis=0)).any():
        raise InputError(
            f"The lists at {listing(several)} differ in length in "
            f"{table.place(int(uneven.argmax()))}. Give each vote one entry in each."
        )
    rows = np.repeat(np.arange(len(table)), lengths[0])
    added = {path: Column(objects(chain.from_iterable(v))) for path, v in several.items()}
    if with_places:
        added[PLACE] = Column(np.arange(len(rows)) - rows.searchsorted(rows) + 1)
    if not table.named(names.ITEM) and not any(map(names.is_id_name, table.columns)):
        # The rows of one record must stay one item.
        added["row"] = Column(rows if table.index is None else table.index[rows])
    table = table.take(rows)
    return replace(table, columns={**table.columns, **added})


def _values_at(cell: Any, steps: list[tuple[str, str]]) -> list[Any]:
    """What a cell holds at the end of a path. Whatever is missing on the way gives one blank."""
    values = [cell]
    for index, key in steps:
        outer, values = map(decoded, values), []
        for value in outer:
            members = list(value) if isinstance(value, list | tuple | np.ndarray) else []
            if key:
                values.append(value.get(key) if isinstance(value, Mapping) else None)
            elif index:
                is_there = -len(members) <= int(index) < len(members)
                values.append(members[int(index)] if is_there else None)
            else:
                values += members or [None if isinstance(value, NESTED) else value]
    return values


def decoded(cell: Any) -> Any:
    """A collection that was saved as text by JSON, Python or NumPy. Other cells stay as they are.

    >>> decoded("['yes' 'no']"), decoded("(A)")
    (['yes', 'no'], '(A)')
    """
    if not isinstance(cell, str) or cell.lstrip()[:1] not in ("[", "{", "("):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # NumPy prints no commas, and Python would join its strings into one.
        text = _STRING.sub(lambda s: f"{s[1]}," if s[2] else s[1], cell.strip()[:_LONGEST_LITERAL])
        if isinstance(value := ast.literal_eval(text), NESTED):
            return value
    return cell

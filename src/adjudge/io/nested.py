"""Nested JSON as flat records and columns."""

from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes.limits import MAX_NESTING
from adjudge.votes.names import ITEM, LABEL, SOURCE, WEAK_LABEL, name_key
from adjudge.votes.raw_table import RawTable, from_records


def unwrapped(lone: dict[Any, Any] | None) -> list[Any] | None:
    """The records inside a lone object: under its one list, by id, or by column."""
    if not lone:
        return None
    lists = [v for v in lone.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1:
        return lists[0]
    kinds, has_ids = (
        set(map(type, lone.values())),
        any(name_key(key) in ITEM for key in islice(lone, 100) if key),
    )
    if kinds == {list} and has_ids and len(set(map(len, lone.values()))) == 1:
        return [dict(zip(lone, row, strict=True)) for row in zip(*lone.values(), strict=True)]
    if kinds != {dict}:
        return None
    if has_ids or len(lone) < min(map(len, lone.values())):  # by column, as pandas writes
        ids = dict.fromkeys(key for column in lone.values() for key in column)
        return [{"index": i, **{n: column.get(i) for n, column in lone.items()}} for i in ids]
    return [{"index": key, **record} for key, record in lone.items()]


def row_per_vote(sheet: RawTable) -> RawTable:
    """Where each record holds a list of votes, such as [{"judge": "a", "verdict": "yes"}]."""
    for name, column in sheet.columns.items():
        cells = () if column.is_coded else column.cells
        first = next(filter(None, cells), None)
        keys = (
            set(map(name_key, first[0]))
            if type(first) is list and type(first[0]) is dict
            else set()
        )
        is_vote = keys & {*SOURCE} and keys & {*LABEL, *WEAK_LABEL} and "start" not in keys
        if is_vote and set(map(type, cells)) <= {list, type(None)}:
            lists = [cell or [{}] for cell in cells]
            if set(map(type, votes := list(chain.from_iterable(lists)))) == {dict}:
                sheet = sheet.take(np.repeat(np.arange(len(sheet)), list(map(len, lists))))
                outer = {key: sheet[key] for key in sheet.columns if key != name}
                inner = from_records(votes, sheet.origin).columns
                # The item's own "label" or "model" must not pass for the vote's.
                roles = {*SOURCE, *LABEL, *WEAK_LABEL}
                outer = {f"item.{k}" if name_key(k) in roles else k: c for k, c in outer.items()}
                return replace(sheet, columns={**inner, **outer})
    return sheet


def spread(columns: Any, depth: int, origin: str) -> Any:
    """Each key of a column of objects becomes a column, named "outer.inner"."""
    for name, column in columns.items():
        kinds = set() if column.is_coded else set(map(type, column.cells))
        if kinds & {dict, list}:
            _check_depth(column.cells.tolist(), depth, origin)
        if kinds - {type(None)} != {dict}:
            yield name, column
            continue
        inner = from_records([cell or {} for cell in column.cells], origin).columns
        for key, nested in spread(inner, depth + 1, origin):
            yield f"{name}.{key}", nested


def _check_depth(level: list[Any], depth: int, origin: str) -> None:
    while level := [v for v in level if isinstance(v, dict | list)]:
        if (depth := depth + 1) > MAX_NESTING:
            raise too_deep(origin)
        level = [inner for v in level for inner in (v.values() if isinstance(v, dict) else v)]


def too_deep(origin: str) -> InputError:
    return InputError(f"{origin} is nested over {MAX_NESTING} levels deep. Give flatter records.")

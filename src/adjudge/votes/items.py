"""Which column names the items, in a table with a row per item."""

from typing import Any

import numpy as np

from adjudge.votes import names
from adjudge.votes.column import Column, as_values
from adjudge.votes.raw_table import RawTable
from adjudge.votes.roles import vocabulary
from adjudge.votes.spelling import class_key, class_keys


def item_columns(sheet: RawTable, free: list[Any]) -> tuple[Any, ...]:
    """The columns that identify the items of a table that should have a row per item."""
    named = [name for name in sheet.named(names.ITEM) if name in free]
    proper = [name for name in named if names.name_key(name) not in names.ROW_NUMBERS]
    suffixed = [name for name in free if names.is_id_name(name)]
    if sheet.levels and not set(sheet.levels) & set(proper):
        return sheet.levels
    # An id that repeats is still the id; but a "task" may as well be the name of the job.
    ids = [name for name in proper if names.name_key(name) != "task" or _varies(sheet[name])]
    # pandas writes its row numbers before the ids, and they may differ from file to file.
    first = next((name for name in sheet.columns if name not in named), None)
    is_unnamed = named and names.name_key(named[0]) in names.UNNAMED
    behind = [first] if is_unnamed and _is_first_id(sheet, first, free) else []
    for name in ids or (*suffixed, *behind, *named):
        if is_unique(sheet[name]):
            return (name,)
    if ids:
        return sheet.levels if len(sheet.levels) > 1 else (ids[0],)
    first = next(iter(sheet.columns))
    return (first,) if _is_first_id(sheet, first, free) else ()


def _is_first_id(sheet: RawTable, first: Any, free: list[Any]) -> bool:
    positional = sheet.index is None or sheet.index.dtype.kind == "i"
    complete = positional and first in free and len(sheet[first].distinct) == len(sheet)
    return complete and _names_items(sheet, first)


def _names_items(sheet: RawTable, first: Any) -> bool:
    """Whether a first column with no repeats holds short names that no other column shares."""
    sample = as_values(sheet[first].distinct[:50])
    if not all(isinstance(v, int) or (isinstance(v, str) and len(v.split()) < 3) for v in sample):
        return False
    if sheet.index is not None and not sheet.textual and isinstance(sample[0], int):
        return False  # a frame has its index, and these may be any measurement
    if vocabulary(sheet[first]) is None:
        return not names.is_aside(first)
    others = (column.distinct[:200] for name, column in sheet.columns.items() if name != first)
    seen = {class_key(value) for distinct in others for value in as_values(distinct)}
    return (
        len(sheet.columns) > 1 and not names.is_aside(first) and seen.isdisjoint(class_keys(sample))
    )


def is_unique(column: Column) -> bool:
    return len(column.distinct) == int(np.count_nonzero(column.codes >= 0)) > 0


def _varies(column: Column) -> bool:
    return 20 * len(column.distinct) > len(column) and len(column.distinct) > 1

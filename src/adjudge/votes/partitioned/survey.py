"""The one reading of the user's table, and a specimen on which to decide its layout.

The first rows would mislead: a file sorted by worker shows one worker and no repeated item. So the
specimen has rows from every part, every value of the columns that have few, and the other rows of
the first items, wherever they are.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.votes import names
from adjudge.votes.column import CodedColumn, Column, as_values, code_type, objects
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.partitioned.parts import PartitionedTable, Parts
from adjudge.votes.raw_table import RawTable
from adjudge.votes.sharing import is_free_text
from adjudge.votes.stack import blank_column, stack_arrays, stack_raw_tables

HEAD_ROWS = 2_000
_SPECIMEN_ROWS, _SPECIMEN_CELLS = 50_000, 2_000_000
_PROBE_ROWS = 100
FEW_VALUES = 300


@dataclass(frozen=True, eq=False)
class Survey:
    """A table that has been read.

    Attributes:
        sheets: Its parts, without the columns of text and measurements.
        specimen: A small sheet that looks like the whole.
        starts: How many rows come before each part, and last, how many there are.
        scattered: The columns of ids whose first values turn up again in later parts.
    """

    sheets: Parts
    specimen: RawTable
    starts: NDArray[np.intp]
    scattered: frozenset[Any]


@dataclass(frozen=True, eq=False)
class _Glance:
    n_rows: int
    sample: RawTable
    values: dict[Any, list[Any]]
    met: dict[Any, set[Any]]


def survey(table: PartitionedTable, gold: Sequence[Any], options: ReadOptions) -> Survey:
    head = table.head(HEAD_ROWS)
    roles = ("item", "source", "label", "sources", "question")
    asked = [name for role in roles for name in as_list(options.get(role))]
    named = {head.find(name) for name in (*asked, *(g for g in gold if isinstance(g, str)))}
    ids = _possible_ids(head, [head.find(name) for name in as_list(options.get("item"))])
    needed = {
        *named,
        *ids,
        *head.levels,
        *head.named((*names.SOURCE, *names.SOURCE_OR_SYSTEM, *names.LABEL, *names.GOLD)),
    }
    needed |= {*head.named(names.QUESTION)}
    telling = 2 * len(head) >= HEAD_ROWS
    unread = [
        name
        for name, column in head.columns.items()
        if telling and name not in needed and is_free_text(column)
    ]
    sheets = table.sheets([name for name in head.columns if name not in unread])
    probes = {name: head[name].take(slice(_PROBE_ROWS)).distinct for name in ids}
    n_rows = min(_SPECIMEN_ROWS, _SPECIMEN_CELLS // max(len(head.columns), 1))
    glances: list[_Glance] = []
    sheets = sheets.then(_glance, probes, n_rows // len(sheets) + 1).keep("Reading", glances.append)

    sample = stack_raw_tables([glance.sample for glance in glances])
    questions = () if options.get("question") else head.named(names.QUESTION)
    columns = {name: blank_column(len(sample)) for name in head.columns} | dict(sample.columns)
    for name in sample.columns.keys() - {*ids, *questions}:
        if all(name in glance.values for glance in glances):
            values = dict.fromkeys(value for glance in glances for value in glance.values[name])
            columns[name] = _showing(columns[name], values)
    scattered = frozenset(
        name
        for name, probe in probes.items()
        if 2 * len(set().union(*(glance.met[name] for glance in glances[1:]))) > len(probe)
    )
    specimen = replace(
        head, columns=columns, numbers=None, index=sample.index, aside=(*head.aside, *unread)
    )
    return Survey(sheets, specimen, np.cumsum([0, *(g.n_rows for g in glances)]), scattered)


def _possible_ids(head: RawTable, told: list[Any]) -> list[Any]:
    if told:
        return [name for name in told if name is not None]
    ids = [*head.named(names.ITEM), *filter(names.is_id_name, head.columns)]
    proper = [
        n
        for n in ids
        if names.name_key(n) not in (*names.SOURCE, *names.SOURCE_OR_SYSTEM, *names.ROW_NUMBERS)
    ]
    first = [name for name in list(head.columns)[:1] if is_free_text(head[name])]
    content = [] if proper else head.named(names.CONTENT)
    return list(dict.fromkeys([*ids, *first, *content]))


def _glance(
    sheet: RawTable, number: int, probes: dict[Any, NDArray[Any]], quota: int
) -> tuple[RawTable, _Glance]:
    columns = {name: _compact(column, name in probes) for name, column in sheet.columns.items()}
    sheet, met = replace(sheet, columns=columns), {}
    # An uneven stride, since tables often go round their sources or classes.
    spread = (np.arange(min(quota, len(sheet))) * (5**0.5 - 1) / 2 % 1 * len(sheet)).astype(np.intp)
    rows = [spread, np.arange(min(len(sheet), 0 if number else HEAD_ROWS))]
    for name, probe in probes.items():
        rows.append(_rows_holding(sheet[name], probe)[: max(quota, _PROBE_ROWS)])
        met[name] = set(as_values(sheet[name].take(rows[-1]).distinct))
    values = {
        name: [*as_values(column.distinct), *[None][: int(column.codes.min(initial=0) < 0)]]
        for name, column in columns.items()
        if column.is_coded and len(column.distinct) <= FEW_VALUES
    }
    sample = sheet.take(np.unique(np.concatenate(rows)))
    return sheet, _Glance(len(sheet), sample, values, met)


def _compact(column: Column, is_id: bool) -> Column:
    """A column that holds nothing but plain arrays, and those as small as is cheap to make them."""
    if is_id and not column.is_coded and column.cells.dtype.kind in "iu":
        return Column(column.cells)
    codes = column.codes.astype(code_type(len(column.distinct)), copy=False)
    return CodedColumn(codes, column.distinct)


def _rows_holding(column: Column, wanted: NDArray[Any]) -> NDArray[np.intp]:
    values = column.distinct if column.is_coded else column.cells
    if values.dtype.kind in "iu" and wanted.dtype.kind in "iu":
        found = np.isin(values, wanted)
    else:
        found = np.fromiter(map(set(as_values(wanted)).__contains__, as_values(values)), bool)
    return np.flatnonzero(np.append(found, False)[column.codes] if column.is_coded else found)


def _showing(column: Column, values: Collection[Any]) -> Column:
    """The column, with any of these values that it lacks in the place of its commonest one."""
    seen, codes = as_values(column.distinct), column.codes.astype(np.intp)
    unseen = [value for value in values if value is not None and value not in seen]
    added = [*range(len(seen), len(seen) + len(unseen))]
    added += [-1] if None in values and codes.min(initial=0) >= 0 else []
    spare = np.flatnonzero(codes == np.bincount(codes + 1, minlength=1).argmax() - 1)
    if not added or 2 * len(added) > len(spare):
        return column
    codes[spare[-len(added) :]] = added
    return CodedColumn(codes, stack_arrays([column.distinct, objects(unseen)]))

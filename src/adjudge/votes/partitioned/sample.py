"""The first reading of a table in parts, and the sample of its rows that decides the schema.

The first rows alone would mislead: a file sorted by worker shows one worker and no repeated item.
So the sample also has rows from all through every part, a row for each value of the columns that
have few, and the other rows of the first items, wherever they are.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import CodedColumn, Column, as_values, code_type, first_rows, spread_rows
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.partitioned.parts import PartitionedTable, Parts
from adjudge.votes.raw_table import RawTable
from adjudge.votes.stack import stack_raw_tables

_HEAD_ROWS, _FIRST_ITEMS, _FEW_VALUES = 2_000, 100, 300
_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 2_000_000
Seen = defaultdict[Any, set[Any]]  # the values of each column that the sample holds


@dataclass(frozen=True, eq=False)
class StoredTable:
    """A table that has been read.

    Attributes:
        parts: Its parts, whose rows have their numbers in the whole.
        schema_sample: Some of those rows, in order.
        starts: How many rows come before each part, and last, how many there are.
    """

    parts: Parts
    schema_sample: RawTable
    starts: NDArray[np.intp]


def read_and_sample(table: PartitionedTable, options: ReadOptions) -> StoredTable:
    head = table.head(_HEAD_ROWS)
    first_ids = {
        name: head[name].take(slice(_FIRST_ITEMS)).distinct for name in _possible_ids(head, options)
    }
    in_head: Seen = defaultdict(set)
    _rows_with_new_values(_compact(head), in_head)
    seen = defaultdict(set, {name: set(values) for name, values in in_head.items()})
    starts, samples = [0], []

    def absorb(summary: tuple[int, RawTable, NDArray[np.bool_]]) -> None:
        n_rows, sample, is_wanted = summary
        is_wanted[_rows_with_new_values(sample, seen)] = True
        assert sample.numbers is not None
        numbers = sample.numbers + starts[-1] + bool(sample.files)
        samples.append(replace(sample, numbers=numbers).take(is_wanted))
        starts.append(starts[-1] + n_rows)

    parts = table.parts()
    quota = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(head.columns), 1)) // len(parts) + 1
    parts = parts.then(_sampled, quota, first_ids, in_head).keep("Reading", absorb)
    sample = stack_raw_tables([sample for sample in samples if len(sample)] or samples[:1])
    bounds = np.array(starts)
    return StoredTable(parts.then(_numbered, bounds), replace(sample, notes=head.notes), bounds)


def changed() -> InputError:
    return InputError(
        "A partition came back with other rows, or in another order, when it was computed again. "
        "Write the frame to Parquet first, and label that."
    )


def _possible_ids(head: RawTable, options: ReadOptions) -> list[Any]:
    if declared := as_list(options.get("item")):
        found = [name for name in map(head.find, declared) if name is not None]
    else:
        found = [*head.named(names.ITEM), *filter(names.is_id_name, head.columns)]
        found += [*head.levels, *head.named(names.CONTENT)[:1], *list(head.columns)[:1]]
    return [name for name in dict.fromkeys(found) if not head[name].is_nested]


def _sampled(
    table: RawTable, number: int, quota: int, first_ids: Mapping[Any, NDArray[Any]], in_head: Seen
) -> tuple[RawTable, tuple[int, RawTable, NDArray[np.bool_]]]:
    """The part; and its size, its sample, and which sampled rows stay whatever other parts hold.

    The others were taken only to show a value, which an earlier part may have shown already.
    """
    table = _compact(table)
    spread = spread_rows(len(table), min(quota, len(table)))
    wanted = [spread, np.arange(min(len(table), 0 if number else _HEAD_ROWS))]
    for name, ids in first_ids.items():
        wanted.append(_rows_holding(table[name], ids)[: max(quota, _FIRST_ITEMS)])
    seen = defaultdict(set, {name: set(values) for name, values in in_head.items()})
    rows = np.unique(np.concatenate([*wanted, _rows_with_new_values(table, seen)]))
    return table, (len(table), table.take(rows), np.isin(rows, np.concatenate(wanted)))


def _compact(table: RawTable) -> RawTable:
    """The table in plain arrays, with small codes for the columns whose values repeat."""

    def compact(column: Column) -> Column:
        if column.is_nested:
            return Column(column.cells)
        if not column.is_coded:
            # Texts are worth coding even where they repeat only among neighbours, as ids do.
            some = column.take(slice(_HEAD_ROWS))
            some = some if some.cells.dtype == object else column.sample()
            if 2 * len(some.distinct) > len(some):
                return Column(column.cells)
        codes = column.codes.astype(code_type(len(column.distinct)), copy=False)
        return CodedColumn(codes, column.distinct)

    return replace(table, columns={name: compact(c) for name, c in table.columns.items()})


def _rows_with_new_values(table: RawTable, seen: Seen) -> NDArray[np.intp]:
    """The first row of each value, blanks included, that is not among those `seen` yet."""
    rows = []
    for name, column in table.columns.items():
        if (
            not column.is_coded
            or len(column.distinct) > _FEW_VALUES
            or len(seen[name]) > _FEW_VALUES
        ):
            continue
        values = as_values(column.distinct)
        if new := [code for code, value in enumerate(values) if value not in seen[name]]:
            rows += first_rows(column.codes, len(values))[new].tolist()
            seen[name].update(values)
        if None not in seen[name] and column.codes.min(initial=0) < 0:
            rows.append(int(column.codes.argmin()))
            seen[name].add(None)
    return np.array(rows, np.intp)


def _rows_holding(column: Column, wanted: NDArray[Any]) -> NDArray[np.intp]:
    values = column.distinct if column.is_coded else column.cells
    if values.dtype.kind in "iu" and wanted.dtype.kind in "iu":
        found = np.isin(values, wanted)
    else:
        known: Collection[Any] = set(as_values(wanted))
        found = np.fromiter(map(known.__contains__, as_values(values)), bool)
    return np.flatnonzero(np.append(found, False)[column.codes] if column.is_coded else found)


def _numbered(table: RawTable, number: int, starts: NDArray[np.intp]) -> RawTable:
    first, stop = starts[number : number + 2] + bool(table.files)  # the rows of files count from 1
    if stop - first != len(table):
        raise changed()
    return replace(table, numbers=np.arange(first, stop, dtype=code_type(int(starts[-1]) + 1)))

"""Columns and tables end to end."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import vstack

from adjudge.votes.column import CodedColumn, Column, as_values, code_type, objects, typed
from adjudge.votes.raw_table import RawTable, check_width
from adjudge.votes.table import DenseTable, SparseTable, Table


def blank_column(n_rows: int) -> Column:
    return CodedColumn(np.full(n_rows, -1, np.int8), objects([]))


def stack_arrays(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Values keep their types: NumPy alone would round large integers that meet a float."""
    filled = [array for array in arrays if len(array)] or arrays[:1]
    if len({array.dtype.kind for array in filled}) > 1:
        return typed([value for array in filled for value in as_values(array)])
    return np.concatenate(filled)


def stack_columns(columns: Sequence[Column]) -> Column:
    if all(column.is_coded for column in columns):
        return stack_codes(columns)
    return Column(stack_arrays([column.cells for column in columns]))


def stack_codes(columns: Sequence[Column]) -> Column:
    """Each column is coded alone, which is the cheaper way where values repeat."""
    values = Column(stack_arrays([column.distinct for column in columns]))
    ends = np.cumsum([len(column.distinct) for column in columns])
    codes = [
        column.recoded(lookup).astype(code_type(len(values.distinct)), copy=False)
        for column, lookup in zip(columns, np.split(values.codes, ends[:-1]), strict=True)
    ]
    return CodedColumn(np.concatenate(codes), values.distinct)


def stack_raw_tables(tables: Sequence[RawTable]) -> RawTable:
    """Columns are matched by name, and are blank in a table that lacks them."""
    if len(tables) == 1:
        return tables[0]
    names = dict.fromkeys(name for table in tables for name in table.columns)
    check_width(len(names), tables[0].origin)
    columns = {
        name: stack_columns(
            [table[name] if name in table.columns else blank_column(len(table)) for table in tables]
        )
        for name in names
    }

    def stacked(arrays: list[Any]) -> Any:
        return None if arrays[0] is None else stack_arrays(arrays)

    numbers, index = stacked([t.numbers for t in tables]), stacked([t.index for t in tables])
    return replace(tables[0], columns=columns, numbers=numbers, index=index)


def stack_tables(tables: Sequence[Table]) -> Table:
    dense = [table.codes for table in tables if isinstance(table, DenseTable)]
    if len(dense) == len(tables):
        return DenseTable(np.concatenate(dense), tables[0].n_classes)
    return SparseTable(vstack([table.hot for table in tables], format="csr"), tables[0].n_classes)

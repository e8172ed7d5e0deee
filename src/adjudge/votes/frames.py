"""Where frame libraries meet adjudge: frames in as sheets, and columns out as frames."""

import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import (
    Column,
    as_values,
    objects,
)
from adjudge.votes.raw_table import RawTable, check_width, named_columns
from adjudge.votes.series import NarwhalsColumn, PandasColumn


def library_of(value: Any) -> str | None:
    """The frame library that a frame or a series belongs to."""
    homes = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((home for home in homes if home in ("pandas", "polars", "pyarrow")), None)


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") and not isinstance(value, np.ndarray)


def is_dask(value: Any) -> bool:
    return type(value).__module__.startswith("dask.dataframe")


def is_pandas_series(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series)


def series_column(series: Any) -> Column:
    """A series of any library, or the array behind one, as a column."""
    if (library := library_of(series)) == "pandas":
        return PandasColumn(sys.modules["pandas"].Series(series))
    import narwhals as nw

    if library == "pyarrow" and not hasattr(series, "chunks"):
        series = sys.modules["pyarrow"].chunked_array([series])
    return NarwhalsColumn(nw.from_native(series, series_only=True))


def from_frame(frame: Any, origin: str = "the table") -> RawTable:
    """Any frame as a sheet. The named levels of a pandas index become columns."""
    if library_of(frame) == "pandas":
        return _from_pandas(frame, origin)
    import narwhals as nw

    try:
        if type(frame).__name__ == "RecordBatch":
            frame = sys.modules["pyarrow"].Table.from_batches([frame])
        wrapped = nw.from_native(frame)
        eager = wrapped.collect() if isinstance(wrapped, nw.LazyFrame) else wrapped
    except (TypeError, nw.exceptions.NarwhalsError) as error:
        raise InputError(
            f"This {type(frame).__name__} cannot be read ({error}). Give a pandas, Polars or "
            "Arrow frame whose columns have different names."
        ) from error
    check_width(len(eager.columns), origin)
    columns = {name: NarwhalsColumn(eager.get_column(name)) for name in eager.columns}
    return RawTable(columns, origin, library=library_of(eager.to_native()) or "pandas")


def _from_pandas(frame: Any, origin: str) -> RawTable:
    check_width(frame.shape[1], origin)
    index = frame.index
    pairs = [(_plain(name), PandasColumn(series)) for name, series in frame.items()]
    levels = [
        (name, PandasColumn(index.get_level_values(level)))
        for level, name in enumerate(index.names)
        if name is not None and name not in frame.columns
    ]
    columns = named_columns([*levels, *pairs], origin)
    ids = levels[0][1].cells if levels and index.nlevels == 1 else index_ids(index)
    return RawTable(columns, origin, index=ids, levels=tuple(name for name, _ in levels))


def index_ids(index: Any) -> NDArray[Any]:
    return index.to_numpy() if index.nlevels > 1 else PandasColumn(index).cells


def _plain(name: Any) -> Any:
    return name.item() if isinstance(name, np.generic) else name


def to_frame(columns: Mapping[str, NDArray[Any]], library: str = "pandas") -> Any:
    """Columns as a frame of "pandas", "polars" or "pyarrow"."""
    if library == "pandas":
        import pandas as pd

        return pd.DataFrame(dict(columns))
    import narwhals as nw

    plain = {str(name): one_type(np.asarray(cells)) for name, cells in columns.items()}
    lists = {
        name: cells.tolist() if cells.dtype == object else cells for name, cells in plain.items()
    }
    return nw.from_dict(lists, backend=import_module(library)).to_native()


def one_type(cells: NDArray[Any]) -> NDArray[Any]:
    """Cells that a typed column can hold: a mixture, such as classes and actions, becomes text."""
    if cells.dtype != object:
        return cells
    values = as_values(cells)
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int, float}:
        return objects(None if value is None else float(value) for value in values)
    too_big = kinds == {int} and any(abs(value or 0) >= 2**63 for value in values)
    if len(kinds) > 1 or too_big or kinds & {tuple, list, dict}:
        return objects(None if value is None or value != value else str(value) for value in values)
    return cells

"""Where frame libraries meet adjudge: frames in as sheets, and columns out as frames."""

import sys
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import (
    Codes,
    Column,
    all_different_texts,
    as_values,
    code_type,
    factorize,
    numbered,
    objects,
    without,
)
from adjudge.votes.limits import MAX_CLASSES
from adjudge.votes.sheet import Sheet, check_width, named_columns


class PandasColumn(Column):
    """A pandas Series or Index, coded by pandas itself."""

    def __init__(self, series: Any) -> None:
        self._series = series

    def __len__(self) -> int:
        return len(self._series)

    @cached_property
    def cells(self) -> NDArray[Any]:
        series = self._series
        if isinstance(series.dtype, np.dtype) and series.dtype != object:
            return series.to_numpy()
        if series.dtype.kind in "biuf" and not series.hasnans:
            return series.to_numpy(series.dtype.numpy_dtype)
        cells = series.astype(object).to_numpy(copy=True)
        cells[np.asarray(series.isna())] = None
        return cells

    @cached_property
    def _coded(self) -> tuple[Codes, NDArray[Any]]:
        if isinstance(self._series.dtype, np.dtype) and self._series.dtype != object:
            return factorize(self.cells)
        if self._series.dtype == object and all_different_texts(cells := self._series.to_numpy()):
            return numbered(cells.copy())
        try:
            codes, uniques = self._series.factorize()
        except (TypeError, NotImplementedError):  # cells that hold lists
            return factorize(self.cells)
        distinct = PandasColumn(uniques).cells
        return without(codes.astype(code_type(len(distinct))), distinct, distinct == "")

    def take(self, rows: NDArray[Any] | slice) -> Column:
        if self.is_coded:
            return super().take(rows)
        return PandasColumn(getattr(self._series, "iloc", self._series)[rows])


class _NarwhalsColumn(Column):
    """A column of Polars or Arrow, whose text is coded before it becomes Python objects."""

    def __init__(self, series: Any) -> None:
        import narwhals as nw

        categorical = series.dtype in (nw.Categorical, nw.Enum)
        self._series = (
            series.cast(nw.String) if categorical and series.implementation.is_polars() else series
        )
        self._is_text = self._series.dtype == nw.String

    def __len__(self) -> int:
        return len(self._series)

    @cached_property
    def cells(self) -> NDArray[Any]:
        series = self._series
        if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
            return series.to_numpy()
        return objects(series.to_list())

    @cached_property
    def _coded(self) -> tuple[Codes, NDArray[Any]]:
        import narwhals as nw

        if self._is_text or (self._series.dtype.is_integer() and self._series.null_count()):
            values = self._series.drop_nulls().unique(maintain_order=True)
            if 0 < len(values) <= MAX_CLASSES:
                distinct = objects(values.to_list())
                codes = self._series.replace_strict(
                    distinct.tolist(), list(range(len(values))), default=-1, return_dtype=nw.Int16
                )
                return without(codes.fill_null(-1).to_numpy(), distinct, distinct == "")
        return factorize(self.cells)

    def take(self, rows: NDArray[Any] | slice) -> Column:
        return (
            _NarwhalsColumn(self._series[rows]) if isinstance(rows, slice) else super().take(rows)
        )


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
    """A series of any library as a column."""
    if library_of(series) == "pandas":
        return PandasColumn(series)
    return Column(objects(series.to_pylist() if hasattr(series, "to_pylist") else series.to_list()))


def from_frame(frame: Any, origin: str = "the table") -> Sheet:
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
    columns = {name: _NarwhalsColumn(eager.get_column(name)) for name in eager.columns}
    return Sheet(columns, origin, library=library_of(eager.to_native()) or "pandas")


def _from_pandas(frame: Any, origin: str) -> Sheet:
    check_width(frame.shape[1], origin)
    index = frame.index
    pairs = [(_plain(name), PandasColumn(series)) for name, series in frame.items()]
    levels = [
        (name, PandasColumn(index.get_level_values(level)))
        for level, name in enumerate(index.names)
        if name is not None and name not in frame.columns
    ]
    columns = named_columns([*levels, *pairs], origin)
    return Sheet(columns, origin, index=index_ids(index), levels=tuple(name for name, _ in levels))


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

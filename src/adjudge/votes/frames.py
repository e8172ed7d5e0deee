"""Where frame libraries meet adjudge: frames come in as tables, and columns go out as frames.

pandas, Polars and Arrow each code their own columns, which makes no Python strings.
"""

import sys
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import Codes, Column, as_values, code_type, factorize, objects, without
from adjudge.votes.raw_table import RawTable, check_width, named_columns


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
    """Any frame as a table. The named levels of a pandas index become columns."""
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


class PandasColumn(Column):
    """A pandas Series or Index."""

    def __init__(self, series: Any) -> None:
        self._series = series
        self._is_numpy = isinstance(series.dtype, np.dtype) and series.dtype != object

    def __len__(self) -> int:
        return len(self._series)

    @cached_property
    def cells(self) -> NDArray[Any]:
        series = self._series
        if self._is_numpy or (series.dtype.kind in "biuf" and not series.hasnans):
            return series.to_numpy(getattr(series.dtype, "numpy_dtype", None))
        cells = np.array(series.array.astype(object, copy=False))
        cells[np.asarray(series.isna())] = None
        return cells

    @cached_property
    def is_nested(self) -> bool:
        from pandas.api.types import infer_dtype

        is_plain = self._is_numpy or infer_dtype(self._series) in ("string", "categorical")
        return not is_plain and super().is_nested

    @cached_property
    def _coded(self) -> tuple[Codes, NDArray[Any]]:
        if self._is_numpy:
            return factorize(self.cells)
        try:
            codes, uniques = self._series.factorize()
        except (TypeError, NotImplementedError):  # cells that hold lists
            return factorize(self.cells)
        return _without_blank(codes, PandasColumn(uniques).cells)

    def take(self, rows: NDArray[Any] | slice) -> Column:
        if self.is_coded and not self.is_nested:
            return super().take(rows)
        return PandasColumn(getattr(self._series, "iloc", self._series)[rows])


class NarwhalsColumn(Column):
    """A column of Polars or Arrow, as narwhals wraps it."""

    def __init__(self, series: Any) -> None:
        import narwhals as nw

        native, self._is_polars = series.to_native(), series.implementation.is_polars()
        if self._is_polars and series.dtype in (nw.Categorical, nw.Enum):
            series = series.cast(nw.String)
        elif series.dtype == nw.Categorical:  # Arrow's dictionaries hold values of any type
            series = nw.from_native(native.cast(native.type.value_type), series_only=True)
        self._series, self._is_text = series, series.dtype == nw.String

    def __len__(self) -> int:
        return len(self._series)

    @cached_property
    def cells(self) -> NDArray[Any]:
        import narwhals as nw

        series, kind = self._series, self._series.dtype
        if self._is_text or kind.is_float() or (kind.is_integer() and not series.null_count()):
            return series.to_native().to_numpy()  # narwhals would pad text to the longest cell
        if kind.is_nested() and getattr(kind, "inner", None) in (nw.Float32, nw.Float64):
            return objects(series.to_native().to_numpy())  # embeddings stay arrays
        return objects(series.to_list())

    @cached_property
    def is_nested(self) -> bool:
        return bool(self._series.dtype.is_nested())

    @cached_property
    def _coded(self) -> tuple[Codes, NDArray[Any]]:
        series = self._series
        has_gaps = series.dtype.is_integer() and series.null_count()
        is_blank = series.null_count() == len(series)
        if not (self._is_text or has_gaps) or is_blank:
            return factorize(self.cells)
        coded = _polars_codes if self._is_polars else _arrow_codes
        return _without_blank(*coded(series.to_native()))

    def take(self, rows: NDArray[Any] | slice) -> Column:
        if self.is_coded and not self.is_nested:
            return super().take(rows)
        # Arrow has no slices with a step.
        is_plain = isinstance(rows, slice) and rows.step is None
        return NarwhalsColumn(self._series[rows if is_plain else np.arange(len(self))[rows]])


def _polars_codes(series: Any) -> tuple[Codes, NDArray[Any]]:
    import polars as pl

    values = series.drop_nulls().unique(maintain_order=True)
    if series.dtype == pl.String:
        codes = series.cast(pl.Enum(values)).to_physical().cast(pl.Int32)
    else:
        codes = series.replace_strict(values, pl.int_range(len(values), eager=True))
    return codes.fill_null(-1).to_numpy(), objects(values.to_list())


def _arrow_codes(chunks: Any) -> tuple[Codes, NDArray[Any]]:
    coded = chunks.dictionary_encode().combine_chunks()
    return coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_numpy(False).astype(object)


def _without_blank(codes: Codes, distinct: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    return without(codes.astype(code_type(len(distinct))), distinct, distinct == "")

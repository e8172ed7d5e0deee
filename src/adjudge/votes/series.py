"""Columns of pandas, Polars and Arrow. Each library codes its own, and makes no Python strings."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.votes.column import (
    Codes,
    Column,
    code_type,
    factorize,
    objects,
    without,
)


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

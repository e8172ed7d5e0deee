"""A column as its distinct values plus a code per cell, so that Python never loops over cells."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property, lru_cache, partial
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.signedinteger]
_CHUNK = 1 << 18
_WORTH_PANDAS = 200_000
GLIMPSE = 4_000  # cells that are enough to tell a column of ids from one whose values repeat
NESTED = (Mapping, Set, list, tuple, range, np.ndarray)


class Column:
    """Cells of any type. Each view of them is worked out when first asked for.

    >>> column = Column(objects(["b", None, "a", "b"]))
    >>> column.codes.tolist(), column.distinct.tolist()
    ([0, -1, 1, 0], ['b', 'a'])
    """

    def __init__(self, cells: NDArray[Any]) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def cells(self) -> NDArray[Any]:
        return self._cells

    @cached_property
    def _coded(self) -> tuple[Codes, NDArray[Any]]:
        return factorize(self.cells)

    @property
    def is_coded(self) -> bool:
        """Whether the codes are at hand already."""
        return "_coded" in vars(self)

    @property
    def codes(self) -> Codes:
        """Where each cell's value stands in `distinct`, or -1 for a missing value."""
        return self._coded[0]

    @property
    def distinct(self) -> NDArray[Any]:
        return self._coded[1]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """How many cells hold each distinct value."""
        counts = np.zeros(len(self.distinct) + 1, np.intp)
        for chunk in _chunks(self.codes):
            counts += np.bincount(chunk.astype(np.intp) + 1, minlength=len(counts))
        return counts[1:]

    @cached_property
    def is_nested(self) -> bool:
        """Whether any cell holds a list or an object."""
        kinds = set(map(type, self.cells.ravel().tolist())) if self.cells.dtype == object else ()
        return any(issubclass(kind, NESTED) for kind in kinds)

    def sample(self) -> "Column":
        """Cells from all through the column, at the same rows in every column of a table."""
        return self if len(self) <= GLIMPSE else self.take(spread_rows(len(self), GLIMPSE))

    def take(self, rows: NDArray[Any] | slice) -> "Column":
        """Some of the cells."""
        if self.is_coded and not self.is_nested:  # coding flattens lists and objects
            return CodedColumn(*_without_unused(self.codes[rows], self.distinct))
        return Column(self.cells[rows])

    def recoded(self, lookup: Sequence[int] | Codes) -> Codes:
        """A new code for each cell, given one for each distinct value. Missing stays -1."""
        return recode(self.codes, lookup)

    def mapped(self, values: Iterable[Any]) -> "Column":
        """The column with each distinct value replaced by its counterpart in `values`."""
        lookup, distinct = factorize(objects(values))
        return CodedColumn(self.recoded(lookup), distinct)

    def where(self, chosen: Iterable[bool]) -> NDArray[np.bool_]:
        """Which cells hold one of the chosen distinct values."""
        return np.array([*chosen, False], bool)[self.codes]


class CodedColumn(Column):
    """A column that starts from its codes."""

    is_nested = False

    def __init__(self, codes: Codes, distinct: NDArray[Any]) -> None:
        self._coded = codes, distinct

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def cells(self) -> NDArray[Any]:
        if self.codes.min(initial=0) >= 0:
            return self.distinct[self.codes]
        return objects([*as_values(self.distinct), None])[self.codes]


@lru_cache(maxsize=8)
def spread_rows(n_rows: int, size: int) -> NDArray[np.intp]:
    """Rows at steps of the golden ratio, since a fixed step may keep meeting the same source."""
    return np.unique((np.arange(size) * (5**0.5 - 1) / 2 % 1 * n_rows).astype(np.intp))


def objects(values: Iterable[Any]) -> NDArray[np.object_]:
    """A flat array of the values themselves, even where they are tuples or lists."""
    return np.fromiter(values, object)


def as_array(values: Any) -> NDArray[Any]:
    """An array, where masked cells are blank."""
    if hasattr(values, "mask") and isinstance(values, np.ndarray):
        blank: Any = np.nan if values.dtype.kind == "f" else None
        return np.where(np.ma.getmaskarray(values), blank, np.asarray(values))
    return np.asarray(values)


def as_values(array: NDArray[Any]) -> list[Any]:
    """An array's values as Python values, without turning times into bare integers."""
    return list(array) if array.dtype.kind in "mM" else array.tolist()


def typed(values: Sequence[Any]) -> NDArray[Any]:
    """An array of numbers or booleans where all the values are of one such type, else objects."""
    if set(map(type, values)) in ({int}, {float}, {bool}):
        array = np.array(values)
        if array.tolist() == list(values):  # huge integers would turn into floats
            return array
    return objects(values)


def code_type(n_codes: int) -> np.dtype[np.signedinteger]:
    """The smallest signed type that holds so many codes."""
    return np.min_scalar_type(-max(n_codes, 0) - 1)


def recode(codes: Codes, lookup: Sequence[int] | Codes) -> Codes:
    """`lookup[codes]`, where -1 stays -1, and without a copy where nothing changes."""
    table = np.append(np.asarray(lookup, np.intp), -1)
    if np.array_equal(table[:-1], np.arange(len(lookup))):
        return codes
    return table.astype(code_type(int(table.max())))[codes]


def first_rows(codes: Codes, n_codes: int) -> NDArray[np.intp]:
    """The first row that holds each code."""
    first = np.full(n_codes + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first[:-1]


def paired(first: Column, second: Column) -> Column:
    """A number for each row, which is equal where both cells are. Blanks count as a value."""
    return Column(first.codes.astype(np.int64) * (len(second.distinct) + 1) + second.codes + 1)


def is_unique(column: Column) -> bool:
    """Whether it has a value, and none twice."""
    return len(column.distinct) == int(np.count_nonzero(column.codes >= 0)) > 0


def is_constant_within(column: Column, groups: Column) -> bool:
    """Whether the rows of each group agree on the column's value. A blank agrees with anything."""
    # Most columns that vary give themselves away in a few groups, and need not be coded.
    few = np.flatnonzero(groups.codes < 100)[:GLIMPSE] if len(column) > GLIMPSE else None
    if few is not None and not is_constant_within(column.take(few), groups.take(few)):
        return False
    codes = column.codes
    return bool(((codes == codes[filled_rows(column, groups)][groups.codes]) | (codes < 0)).all())


def filled_rows(column: Column, groups: Column) -> NDArray[np.intp]:
    """For each group, and last for the rows in none, a row with a value if it has such a row."""
    rows = np.zeros(len(groups.distinct) + 1, np.intp)
    rows[groups.codes] = np.arange(len(groups))
    filled = np.flatnonzero(column.codes >= 0)
    rows[groups.codes[filled]] = filled
    return rows


def factorize(cells: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    """A code for each cell, and the distinct values. None, NaN and "" get the code -1."""
    if cells.size == 0:
        return np.empty(cells.shape, np.int8), cells.ravel()
    if cells.dtype.kind == "b":
        return _without_unused(cells.view(np.int8), np.array([False, True]))
    if cells.dtype.kind in "iu":
        return factorize_integers(cells)
    if cells.dtype.kind not in "fmM":
        return _factorize_objects(cells)
    filled = cells == cells
    values = cells[filled]
    if values.dtype.kind == "f" and values.size and -(2**15) < values.min() <= values.max() < 2**15:
        whole = values.astype(np.int16)
        values = whole if np.array_equal(whole, values) else values
    inner, distinct = factorize_integers(values) if values.dtype.kind == "i" else _sort(values)
    codes = np.full(cells.shape, -1, code_type(len(distinct)))
    codes[filled] = inner
    return codes, distinct.astype(cells.dtype)


def factorize_integers(
    cells: NDArray[np.integer], *, minus_one_is_missing: bool = False
) -> tuple[Codes, NDArray[Any]]:
    """Integers that are codes already pass without a copy."""
    low, high = int(cells.min()), int(cells.max())
    compact = max(1 << 16, min(cells.size, 1 << 24))
    if low >= -minus_one_is_missing and high < compact and low <= cells.size:
        codes: Any = cells if cells.dtype.kind == "i" else cells.astype(code_type(high))
        return _without_unused(codes, np.arange(high + 1))
    if high - low < compact and high < 2**63:
        narrow = cells.dtype.kind == "i" and high - low <= np.iinfo(cells.dtype).max
        shifted = (cells if narrow else cells.astype(np.int64)) - low
        codes, distinct = _without_unused(shifted, np.arange(low, high + 1))
    else:
        codes, distinct = _sort(cells)
    return without(codes, distinct, distinct == -1) if minus_one_is_missing else (codes, distinct)


def without(
    codes: Codes, distinct: NDArray[Any], dropped: NDArray[np.bool_]
) -> tuple[Codes, NDArray[Any]]:
    """Make some of the distinct values missing."""
    if not dropped.any():
        return codes, distinct
    return recode(codes, np.where(dropped, -1, np.cumsum(~dropped) - 1)), distinct[~dropped]


def _sort(cells: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    distinct, codes = np.unique(cells, return_inverse=True)
    return codes.reshape(cells.shape), distinct


def _chunks(codes: Codes) -> Iterable[Codes]:
    flat = codes.ravel(order="K")
    return (flat[start : start + _CHUNK] for start in range(0, len(flat), _CHUNK))


def _without_unused(codes: Codes, distinct: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    unseen = np.arange(len(distinct) + 1) < len(distinct)
    for chunk in _chunks(codes):
        n_unseen = np.count_nonzero(unseen)
        if n_unseen == 0:
            break
        if n_unseen > 16:
            unseen[chunk] = False
        else:  # a few comparisons cost far less than a scatter
            for code in np.flatnonzero(unseen).tolist():
                unseen[code] = not (chunk == code).any()
    return without(codes, distinct, unseen[:-1])


def _factorize_objects(cells: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    """A dictionary numbers small arrays, for which importing pandas would take longer."""
    if cells.dtype == object and cells.size > _WORTH_PANDAS:
        import pandas as pd

        if pd.api.types.infer_dtype(flat := cells.ravel()) == "string":
            codes, texts = pd.factorize(flat)
            codes = codes.astype(code_type(len(texts))).reshape(cells.shape)
            return without(codes, texts, texts == "")
    try:
        codes, values = _first_seen(cells, iter)
    except TypeError:
        codes, values = _first_seen(cells, partial(map, _hashable))
    if set(map(type, values)) == {str}:
        return without(codes, distinct := objects(values), distinct == "")
    blank = np.array([v == "" if isinstance(v, str) else _missing(v) for v in values], bool)
    plain = (value.item() if isinstance(value, np.generic) else value for value in values)
    return without(codes, objects(plain), blank)


def _first_seen(cells: NDArray[Any], keys: Callable[[Any], Any]) -> tuple[Codes, list[Any]]:
    """Number the cells' keys as they turn up, making Python objects of a chunk at a time."""
    places: dict[Any, int] = defaultdict(count().__next__)
    flat = cells.ravel()
    chunks = (flat[start : start + _CHUNK].tolist() for start in range(0, len(flat), _CHUNK))
    found = map(places.__getitem__, keys(chain.from_iterable(chunks)))
    codes = np.fromiter(found, code_type(len(flat)), len(flat))
    return codes.astype(code_type(len(places)), copy=False).reshape(cells.shape), list(places)


def _missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _hashable(value: Any) -> Any:
    """A list of one choice is that choice; sets stay sets, and other collections become tuples."""
    if isinstance(value, set) and len(value) > 1:
        return frozenset(value)
    if isinstance(value, dict):
        return tuple((key, _hashable(inner)) for key, inner in value.items()) or None
    if isinstance(value, list | set | tuple | np.ndarray):
        inner = tuple(
            map(_hashable, as_values(value.ravel()) if hasattr(value, "ravel") else value)
        )
        return inner if len(inner) > 1 else next(iter(inner), None)
    return value

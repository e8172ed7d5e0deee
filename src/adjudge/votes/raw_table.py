"""Named columns: what every frame and file becomes before anything is decided about it."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import Column, objects
from adjudge.votes.limits import MAX_COLUMNS, MAX_MISSING_KEYS
from adjudge.votes.names import name_key
from adjudge.votes.wording import listing, quoted


@dataclass(frozen=True, eq=False)
class RawTable:
    """Columns of equal length.

    Attributes:
        columns: The columns by name.
        origin: What messages call the table, such as a file's name.
        numbers: The number by which the user knows each row, if not its position.
        unit: What those numbers count.
        index: A pandas frame's index.
        levels: The columns that are named levels of that index.
        textual: The cells come from a file that does not keep the types of numbers.
        aside: Columns that are no source unless named as one, such as those of a folder's names.
        files: Where the rows come from several files, the number of each one's first row, and
            its name.
        file_column: The column that holds the name of each row's file, if there are several.
    """

    columns: Mapping[Any, Column]
    origin: str = "the table"
    numbers: NDArray[np.intp] | None = None
    unit: str = "row"
    index: NDArray[Any] | None = None
    levels: tuple[Any, ...] = ()
    textual: bool = False
    library: str = "pandas"
    notes: tuple[str, ...] = ()
    aside: tuple[Any, ...] = ()
    files: Sequence[tuple[int, str]] = ()
    file_column: str | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, name: Any) -> Column:
        return self.columns[name]

    def place(self, row: int) -> str:
        number, origin = row if self.numbers is None else int(self.numbers[row]), self.origin
        if self.files:
            first, origin = self.files[bisect_right(self.files, number, key=itemgetter(0)) - 1]
            number -= first - 1
        return f"{self.unit} {number} of {origin}"

    def named(self, keys: Iterable[str]) -> list[Any]:
        """The columns that go by one of these names, in the order of the names."""
        rank = {key: place for place, key in enumerate(keys)}
        found = [name for name in self.columns if name_key(name) in rank]
        return sorted(found, key=lambda name: rank[name_key(name)])

    def find(self, name: Any) -> Any | None:
        """The column that a user means by a name, whatever its case and spacing."""
        if name in self.columns:
            return name
        alike = self.named([name_key(name)]) if name_key(name) else []
        return alike[0] if len(alike) == 1 else None

    def require(self, name: Any, option: str) -> Any:
        if (found := self.find(name)) is None:
            raise InputError(
                f"`{option}` names the column {quoted(name)}, which {self.origin} does not have. "
                f"Its columns are {listing(self.columns, 20)}."
            )
        return found

    def take(self, rows: NDArray[Any] | slice, note: str | None = None) -> "RawTable":
        """Some of the rows, which keep their numbers."""
        numbers = np.arange(len(self)) if self.numbers is None else self.numbers
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            numbers=numbers[rows],
            index=None if self.index is None else self.index[rows],
            notes=(*self.notes, note) if note else self.notes,
        )


def check_width(n_columns: int, origin: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"There are {n_columns:,} columns in {origin}, and the limit is {MAX_COLUMNS:,}. "
            "Give a row per vote instead, with the columns item, source and label."
        )


def check_missing(n_missing: int, origin: str) -> None:
    if n_missing > MAX_MISSING_KEYS:
        raise InputError(
            f"The records of {origin} have so many different keys that a table of them has over "
            f"{MAX_MISSING_KEYS:,} blanks. Give a record per vote, with item, source and label."
        )


def named_columns(pairs: Iterable[tuple[Any, Column]], origin: str) -> dict[Any, Column]:
    """Columns by name, where no name may stand twice."""
    columns: dict[Any, Column] = {}
    for name, column in pairs:
        if name in columns:
            raise InputError(f"Two columns of {origin} are named {quoted(name)}. Rename one.")
        columns[name] = column
    return columns


def from_records(records: Sequence[Mapping[str, Any]], origin: str = "the table") -> RawTable:
    """A row per record. A key that a record lacks is a blank."""
    names = dict.fromkeys(chain.from_iterable(records))
    check_width(len(names), origin)
    check_missing(len(records) * len(names) - sum(map(len, records)), origin)
    get: Any = dict.get if set(map(type, records)) == {dict} else Mapping.get
    columns = {name: Column(objects(map(get, records, repeat(name)))) for name in names}
    return RawTable(columns, origin)

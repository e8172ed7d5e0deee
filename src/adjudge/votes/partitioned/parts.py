"""What the work on a large table needs of the place where its parts are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from adjudge.votes.column import Column
from adjudge.votes.ids import Hashes, hash_ids, joint_ids
from adjudge.votes.nested import flatten
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.stack import blank_column

Step = Callable[[Any, int], Any]  # from a part and its number to a new part


@dataclass(frozen=True, eq=False)
class Parts(ABC):
    """Values in a fixed order, each small enough for memory, with the steps still to run on them.

    `doing` is what a progress bar calls the pass.
    """

    handles: Sequence[Any]
    steps: tuple[Step, ...] = field(default=(), kw_only=True)

    def __len__(self) -> int:
        return len(self.handles)

    def then(self, step: Callable[..., Any], *arguments: Any) -> Self:
        """The parts after `step(part, number, *arguments)`, which runs on every later pass."""
        return replace(self, steps=(*self.steps, partial(_call, step, arguments)))

    @abstractmethod
    def each(self, doing: str) -> Iterator[Any]:
        """Bring the parts here, in order, a few at a time."""

    @abstractmethod
    def keep(self, doing: str, absorb: Callable[[Any], None]) -> "Parts":
        """Where each part is a pair, store the firsts and `absorb` the seconds in order."""


def _call(step: Callable[..., Any], arguments: tuple[Any, ...], part: Any, number: int) -> Any:
    return step(part, number, *arguments)


def run_steps(steps: Sequence[Step], part: Any, number: int) -> Any:
    for step in steps:
        part = step(part, number)
    return part


@dataclass(frozen=True)
class ItemKey:
    """What the rows of one item have in common.

    Attributes:
        columns: The columns or nested paths of the id; none for the index.
        asked: A column and its values in the rows that will be read, if not all will. Only those
            rows decide where an item first appears.
    """

    columns: tuple[Any, ...]
    asked: tuple[Any, list[Any]] | None = None

    def of(self, table: RawTable) -> Hashes:
        """A hash of each row's id."""
        if self.columns:
            table = flatten_partition(table, {"sources": self.columns}, self.columns)
            ids = joint_ids([table[name] for name in self.columns])
        else:
            ids = Column(np.asarray(table.index))
        if not ids.is_coded and (
            ids.cells.dtype.kind in "iu" or set(map(type, ids.cells)) == {str}
        ):
            return hash_ids(ids.cells)
        return np.append(hash_ids(ids.distinct), hash_ids([""]))[ids.codes]


def flatten_partition(
    table: RawTable, options: ReadOptions, columns: Iterable[Any], also: Iterable[Any] = ()
) -> RawTable:
    """As `flatten`, where any of the whole table's `columns` that this part lacks is blank."""
    table = flatten(table, options, also, may_be_blank=True)[0]
    blanks = {name: blank_column(len(table)) for name in columns if name not in table.columns}
    return replace(table, columns={**table.columns, **blanks})


class PartitionedTable(Protocol):
    """A table as the user has it, such as a folder of files."""

    @property
    def columns(self) -> Sequence[Any]: ...

    @property
    def paths(self) -> tuple[str, ...]: ...

    @property
    def is_lazy(self) -> bool:
        """Whether it is a computation, whose files are unknown and whose results stay lazy."""

    def head(self, n_rows: int) -> RawTable:
        """Up to so many of the first rows."""

    def parts(self) -> Parts:
        """All the rows in order, as a `RawTable` for each part."""

    def regrouped(
        self, parts: Parts, key: ItemKey, sample: RawTable, n_rows: int
    ) -> AbstractContextManager[Parts]:
        """The rows of the numbered `parts`, in new parts with no item in common.

        The parts follow the order in which the items first appear, and the rows within each part
        keep their order and their numbers. `sample` shows the columns.
        """

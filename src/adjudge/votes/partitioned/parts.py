"""What the work on a large table needs of the place where its parts are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, Self

from adjudge.votes.raw_table import RawTable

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

    @abstractmethod
    def exchange(self, doing: str) -> "Parts":
        """Where each part maps numbers of parts to pieces, deliver them.

        Each new part is the list of the pieces addressed to it, in the order of their senders.
        """


def _call(step: Callable[..., Any], arguments: tuple[Any, ...], part: Any, number: int) -> Any:
    return step(part, number, *arguments)


def run_steps(steps: Sequence[Step], part: Any, number: int) -> Any:
    for step in steps:
        part = step(part, number)
    return part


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

    def sheets(self, columns: Sequence[Any]) -> Parts:
        """The table as sheets of these columns."""

"""Votes and gold after reading: integer codes, with the user's names beside."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.votes.table import Table


class Purpose(IntEnum):
    """What a known answer may be used for."""

    EITHER = 0
    LEARN = 1
    AUDIT = 2
    UNANSWERABLE = 3  # of an audit's row that says `CANNOT_TELL`, while it is being read


@dataclass(frozen=True, eq=False)
class Gold:
    """Known answers, in order of row: where each item stands, its class code and its purpose.

    Attributes:
        unanswerable: The ids of the items that were drawn for an audit, and that nobody could
            answer. They have no gold, and a bound counts them at their worst.
        is_growing: Whether the audit's size may depend on its answers, as in a review.
        is_designed: Whether some answers were drawn by strata, prompts or unequal chances. They are
            no uniform sample, so their purpose is `LEARN`.
    """

    rows: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    answers: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    purposes: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, np.int8))
    unanswerable: NDArray[Any] = field(default_factory=lambda: np.empty(0, object))
    is_growing: bool = False
    is_designed: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: NDArray[np.intp] | NDArray[np.bool_] | slice) -> "Gold":
        """Some of the answers."""
        some = self.rows[which], self.answers[which], self.purposes[which]
        return Gold(*some, self.unanswerable, self.is_growing, self.is_designed)

    def plus(self, more: "Gold") -> "Gold":
        """These answers and those for some other items, in order of row."""
        fields = "rows", "answers", "purposes", "unanswerable"
        rows, answers, purposes, ids = (
            np.append(getattr(self, f), getattr(more, f)) for f in fields
        )
        marks = self.is_growing or more.is_growing, self.is_designed or more.is_designed
        both = Gold(rows, answers, purposes, ids, *marks)
        return both.take(np.argsort(both.rows))


@dataclass(frozen=True, eq=False)
class Votes:
    """A table of votes, with any known answers that came with it.

    `adjudge.read` and `adjudge.collect_votes` make one, and every job takes it as its votes.

    Attributes:
        items: The user's id for each item, in input order.
        id_columns: The columns that those ids came from, if any.
        sources: The name of each source.
        classes: The user's value for each class code.
        table: The votes themselves.
        gold: The known answers.
        details: The input's other columns, such as text, each with a value per item.
        shown: The names of the `details` that a sheet or a page may show.
        notes: Plain sentences on what was read and what was left out.
        library: The frame library that the votes came in, and that results go back in.
        unasked: The places of a model's sources for which a wide table had no column.
        paths: The files that the votes and gold were read from, which no output may replace.
    """

    items: NDArray[Any]
    sources: NDArray[Any]
    classes: NDArray[Any]
    table: Table
    gold: Gold = field(default_factory=Gold)
    details: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    library: str = "pandas"
    unasked: tuple[int, ...] = ()
    paths: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()
    id_columns: tuple[Any, ...] = ()

    @property
    def n_items(self) -> int:
        """How many items there are, with or without votes."""
        return len(self.items)

    @property
    def n_sources(self) -> int:
        """How many sources there are."""
        return len(self.sources)

    @property
    def n_votes(self) -> int:
        """How many votes were cast. A soft vote counts as one."""
        return self.table.n_votes

    @property
    def n_gold(self) -> int:
        """How many items have a known answer."""
        return len(self.gold)

    def __repr__(self) -> str:
        return (
            f"Votes({self.n_items:,} items, {self.n_sources:,} sources, {self.n_votes:,} votes, "
            f"{len(self.classes):,} classes, {self.n_gold:,} gold)"
        )

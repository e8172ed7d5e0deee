"""Votes that are one value each, held item by item."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import owners, rows_of, starts_of


@dataclass(frozen=True, eq=False)
class ValuePanel:
    """Votes in order of item, and then of source.

    Attributes:
        values: What each vote says: a number, or the code of an answer.
        voters: Who cast it.
        sizes: How many votes each item has.
    """

    values: NDArray[Any]
    voters: Ints
    sizes: Ints
    n_sources: int

    @classmethod
    def of(
        cls, values: NDArray[Any], items: Ints, voters: Ints, shape: tuple[int, int]
    ) -> "ValuePanel":
        """From votes in any order, on `shape` items × sources."""
        order = np.argsort(items.astype(np.int64) * shape[1] + voters, kind="stable")
        sizes = np.bincount(items, minlength=shape[0])
        return cls(values.take(order), voters[order].astype(np.intp), sizes, shape[1])

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def item(self) -> Ints:
        """The item of each vote."""
        return owners(self.sizes)

    def take(self, items: Ints) -> "ValuePanel":
        cast = rows_of(self.sizes, items)
        return ValuePanel(self.values[cast], self.voters[cast], self.sizes[items], self.n_sources)

    def where(self, is_kept: NDArray[np.bool_]) -> "ValuePanel":
        """The same items with only some of their votes."""
        sizes = np.bincount(self.item[is_kept], minlength=len(self))
        return replace(self, values=self.values[is_kept], voters=self.voters[is_kept], sizes=sizes)

    def joined(self, later: "ValuePanel") -> "ValuePanel":
        """These items, and then the later ones."""
        pairs = (self.values, later.values), (self.voters, later.voters), (self.sizes, later.sizes)
        values, voters, sizes = map(np.concatenate, pairs)
        return ValuePanel(values, voters, sizes, self.n_sources)

    def by_item(self, terms: NDArray[Any]) -> Floats:
        """For each item, the sum of a term for each of its votes."""
        return np.bincount(self.item, terms, len(self)).astype(float, copy=False)

    def by_source(self, terms: NDArray[Any]) -> Floats:
        """For each source, the sum of a term for each of its votes."""
        return np.bincount(self.voters, terms, self.n_sources).astype(float, copy=False)

    def busiest(self, at_most: int) -> Ints:
        """The sources with the most votes, in rising order."""
        counts = np.bincount(self.voters)
        return np.sort(np.argsort(-counts, kind="stable")[: min(at_most, np.count_nonzero(counts))])

    def medians(self, terms: Floats) -> Floats:
        """For each item, the median of a term for each of its votes; NaN without a vote."""
        medians, starts = np.full(len(self), np.nan), starts_of(self.sizes)
        order = np.argsort(self.sizes, kind="stable")
        # Items with equally many votes form a matrix, whose short rows sort far faster than all do.
        for alike in np.split(order, np.flatnonzero(np.diff(self.sizes[order])) + 1):
            if size := self.sizes[alike].max(initial=0):
                rows = np.sort(terms[starts[alike, None] + np.arange(size)], axis=1)
                medians[alike] = (rows[:, (size - 1) // 2] + rows[:, size // 2]) / 2
        return medians

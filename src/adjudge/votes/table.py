"""The votes as integer codes, in the two layouts that are cheap to compute with.

Both read as a sparse matrix `hot` with a row per item and a column per (source, class) pair, at
`source * n_classes + class`. A hard vote is a 1; a soft vote is a few weights that sum to 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Rows = NDArray[np.intp] | slice
_BLOCK_CELLS = 1 << 18  # work through a table in blocks that stay in the processor's cache


@dataclass(frozen=True, eq=False)
class DenseTable:
    """Hard votes as items × sources class codes, where -1 abstains."""

    codes: NDArray[np.signedinteger]
    n_classes: int

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def n_sources(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def n_votes(self) -> int:
        return sum(int(np.count_nonzero(block >= 0)) for block in self._blocks())

    def take(self, rows: Rows) -> "DenseTable":
        """The table of some of the items."""
        return DenseTable(self.codes[rows], self.n_classes)

    @property
    def repeats(self) -> bool:
        """Whether there are so few possible rows that merging them is bound to pay."""
        return self.n_sources * np.log2(self.n_classes + 1) <= np.log2(
            min(4 * len(self) + 1, 2**22)
        )

    def distinct(self) -> tuple["Table", NDArray[np.intp]]:
        """The distinct rows, and which of them each item has."""
        if not self.repeats:
            return self.sparse().distinct()
        # Each row is a number in base k + 1, small enough for single precision and for a lookup.
        base = self.n_classes + 1
        places = base ** np.arange(self.n_sources)
        digits = places.astype(np.float32)
        keys = np.concatenate(
            [block.astype(np.float32) @ digits for block in self._blocks()],
            dtype=np.intp,
            casting="unsafe",
        )
        keys += places.sum()
        seen = np.zeros(base**self.n_sources, dtype=bool)
        seen[keys] = True
        codes = (np.flatnonzero(seen)[:, None] // places % base - 1).astype(self.codes.dtype)
        return DenseTable(codes, self.n_classes), (np.cumsum(seen) - 1).take(keys)

    @cached_property
    def hot(self) -> csr_array:
        index = np.int32 if self.codes.size * self.n_classes < 2**31 else np.int64
        places, values, start = [], [], 0
        for block in self._blocks():
            cast = np.flatnonzero(block >= 0)
            values.append(block.ravel().take(cast))
            places.append((cast + start).astype(index))
            start += block.size
        columns: NDArray[np.signedinteger] = np.concatenate(places)
        starts = columns.searchsorted(np.arange(len(self) + 1, dtype=index) * self.n_sources)
        # In place: each position in the table becomes its source, then its (source, class) pair.
        columns -= columns // self.n_sources * self.n_sources
        columns *= self.n_classes
        np.add(columns, np.concatenate(values), out=columns, casting="unsafe")
        parts = np.ones(len(columns), np.float32), columns, starts.astype(index)
        return csr_array(parts, shape=(len(self), self.n_sources * self.n_classes))

    def sparse(self) -> "SparseTable":
        return SparseTable(self.hot, self.n_classes)

    def voted_for(self) -> NDArray[np.bool_]:
        """Which classes get any vote."""
        seen = np.zeros(self.n_classes + 1, dtype=bool)
        for block in self._blocks():
            seen[block] = True
            if seen[:-1].all():
                break
        return seen[:-1]

    def votes_by_source(self) -> NDArray[np.intp]:
        return np.sum([np.count_nonzero(block >= 0, axis=0) for block in self._blocks()], axis=0)

    def _blocks(self) -> Iterator[NDArray[np.signedinteger]]:
        step = _BLOCK_CELLS // max(self.n_sources, 1) + 1
        return (self.codes[start : start + step] for start in range(0, max(len(self), 1), step))


@dataclass(frozen=True, eq=False)
class SparseTable:
    """Hard or soft votes held as `hot` itself, with sorted columns and no stored zeros."""

    hot: csr_array
    n_classes: int

    def __len__(self) -> int:
        return self.hot.shape[0]

    @property
    def n_sources(self) -> int:
        return self.hot.shape[1] // self.n_classes

    @cached_property
    def n_votes(self) -> int:
        return round(float(self.hot.data.sum(dtype=float)))

    def take(self, rows: Rows) -> "SparseTable":
        """The table of some of the items."""
        return SparseTable(self.hot[rows], self.n_classes)

    @property
    def repeats(self) -> bool:
        """Whether there are so few possible rows that merging them is bound to pay."""
        return False

    def distinct(self) -> tuple["Table", NDArray[np.intp]]:
        """The distinct rows, and which of them each item has."""
        # Rows with the same random projection are the same, but for a chance of about n² / 2⁵³.
        fingerprints = self.hot @ np.random.default_rng(0).random(self.hot.shape[1])
        keys, row_of_item = np.unique(fingerprints, return_inverse=True)
        if len(keys) == len(self):
            return self, np.arange(len(self))
        examples = np.empty(len(keys), dtype=np.intp)
        examples[row_of_item] = np.arange(len(self))
        return self.take(examples), row_of_item

    def sparse(self) -> "SparseTable":
        return self

    def voted_for(self) -> NDArray[np.bool_]:
        """Which classes get any vote."""
        return np.bincount(self.hot.indices % self.n_classes, minlength=self.n_classes) > 0

    def votes_by_source(self) -> NDArray[np.intp]:
        weights = np.bincount(self.hot.indices // self.n_classes, self.hot.data, self.n_sources)
        return np.rint(weights).astype(np.intp)


Table = DenseTable | SparseTable

"""The votes as integer codes, in the two layouts that are cheap to compute with.

Both read as a sparse matrix `hot` with a row per item and a column per (source, class) pair, at
`source * n_classes + class`. A hard vote is a 1; a soft vote is a few weights that sum to 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Rows = NDArray[np.intp] | slice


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
        return int(np.count_nonzero(self.codes >= 0))

    def take(self, rows: Rows) -> "DenseTable":
        """The table of some of the items."""
        return DenseTable(self.codes[rows], self.n_classes)

    @cached_property
    def hot(self) -> csr_array:
        flat = self.codes.ravel()
        cast = np.flatnonzero(flat >= 0)
        starts = np.searchsorted(cast, np.arange(len(self) + 1) * self.n_sources)
        columns = cast % self.n_sources * self.n_classes + flat[cast]
        shape = (len(self), self.n_sources * self.n_classes)
        return csr_array((np.ones(len(cast)), columns, starts), shape=shape)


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
        return round(float(self.hot.data.sum()))

    def take(self, rows: Rows) -> "SparseTable":
        """The table of some of the items."""
        return SparseTable(self.hot[rows], self.n_classes)


Table = DenseTable | SparseTable

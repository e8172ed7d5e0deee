"""Votes one by one, and tables with some of them left out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, row_of_entry
from adjudge.aggregate.protocol import Evidence
from adjudge.votes import SparseTable, Table

Places = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class VoteTriples:
    """The row, source and class of each vote, in order of row. A soft vote names its likeliest."""

    row: Places
    source: Places
    vote: Places
    n_sources: int

    @classmethod
    def of(cls, table: Table) -> "VoteTriples":
        hot = table.hot
        row = row_of_entry(hot)
        source, vote = np.divmod(hot.indices.astype(np.intp), table.n_classes)
        if hot.nnz and hot.data.min() < 1:
            starts = np.diff(row * table.n_sources + source, prepend=-1) > 0
            tops = np.lexsort((-hot.data, starts.cumsum()))[starts]
            row, source, vote = row[tops], source[tops], vote[tops]
        return cls(row, source, vote, table.n_sources)

    def __len__(self) -> int:
        return len(self.row)

    def by_source(self, values: Floats | None = None) -> Floats:
        """For each source, the sum of a value over its votes; by default, their number."""
        return np.bincount(self.source, values, self.n_sources)

    def take(self, which: Places | NDArray[np.bool_] | slice) -> "VoteTriples":
        return VoteTriples(self.row[which], self.source[which], self.vote[which], self.n_sources)


def only(table: Table, sources: Places) -> SparseTable:
    """The table of some sources, which must be in rising order."""
    hot, k = table.hot, table.n_classes
    place = np.full(table.n_sources, -1, hot.indices.dtype)
    place[sources] = np.arange(len(sources))
    source, vote = np.divmod(hot.indices, k)
    return _kept(hot, place[source] >= 0, place[source] * k + vote, len(sources), k)


def silenced(table: Table, speaking: Places) -> SparseTable:
    """The table as it would be had all but some sources abstained."""
    hot, k = table.hot, table.n_classes
    speaks = np.isin(np.arange(table.n_sources), speaking)
    return _kept(hot, speaks[hot.indices // k], hot.indices, table.n_sources, k)


def without(evidence: Evidence, votes: VoteTriples) -> Evidence:
    """For each of the votes, its item as it would be had that source stayed silent."""
    copies = Evidence(evidence.table.sparse(), evidence.features).take(votes.row)
    hot, k = copies.table.hot, evidence.table.n_classes
    others = hot.indices // k != np.repeat(votes.source, np.diff(hot.indptr))
    return Evidence(_kept(hot, others, hot.indices, votes.n_sources, k), copies.features)


def _kept(
    hot: csr_array, kept: NDArray[np.bool_], columns: Places, n_sources: int, k: int
) -> SparseTable:
    ends = np.append(0, kept.cumsum())[hot.indptr].astype(hot.indptr.dtype)
    parts = hot.data[kept], columns[kept], ends
    return SparseTable(csr_array(parts, shape=(hot.shape[0], n_sources * k)), k)

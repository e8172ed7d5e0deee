"""Votes one by one, and tables with some of them left out."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import row_of_entry
from adjudge.aggregate.protocol import Evidence
from adjudge.losses.base import Ints
from adjudge.tasks.sample import ItemRows
from adjudge.votes import SparseTable, Table

VoteT = TypeVar("VoteT", bound=ItemRows)


@dataclass(frozen=True, eq=False)
class VoteTriples(Generic[VoteT]):
    """The row, the source and the answer of each vote, in order of row."""

    row: Ints
    source: Ints
    vote: VoteT
    n_sources: int

    def __len__(self) -> int:
        return len(self.row)

    def by_source(self, values: NDArray[Any] | None = None) -> NDArray[Any]:
        """For each source, the sum of a value over its votes; by default, their number."""
        return np.bincount(self.source, values, self.n_sources)

    def where(self, is_kept: NDArray[np.bool_]) -> "VoteTriples[VoteT]":
        kept = np.flatnonzero(is_kept)
        return VoteTriples(self.row[kept], self.source[kept], self.vote.take(kept), self.n_sources)


def class_votes(table: Table) -> VoteTriples[Ints]:
    """The votes in a table of classes. A soft vote counts as one for its likeliest class."""
    hot = table.hot
    row = row_of_entry(hot)
    source, vote = np.divmod(hot.indices.astype(np.intp), table.n_classes)
    if hot.nnz and hot.data.min() < 1:
        starts = np.diff(row * table.n_sources + source, prepend=-1) > 0
        tops = np.lexsort((-hot.data, starts.cumsum()))[starts]
        row, source, vote = row[tops], source[tops], vote[tops]
    return VoteTriples(row, source, vote, table.n_sources)


def only(table: Table, sources: Ints) -> SparseTable:
    """The table of some sources, which must be in rising order."""
    hot, k = table.hot, table.n_classes
    place = np.full(table.n_sources, -1, hot.indices.dtype)
    place[sources] = np.arange(len(sources))
    source, vote = np.divmod(hot.indices, k)
    return _kept(hot, place[source] >= 0, place[source] * k + vote, len(sources), k)


def silenced(table: Table, speaking: Ints) -> SparseTable:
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
    hot: csr_array, kept: NDArray[np.bool_], columns: Ints, n_sources: int, k: int
) -> SparseTable:
    ends = np.append(0, kept.cumsum())[hot.indptr].astype(hot.indptr.dtype)
    parts = hot.data[kept], columns[kept], ends
    return SparseTable(csr_array(parts, shape=(hot.shape[0], n_sources * k)), k)

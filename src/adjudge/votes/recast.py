"""A table of codes in other terms, without going back to the users' values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, kron

from adjudge.votes.codebook import UNLISTED, Codebook
from adjudge.votes.column import Codes, code_type, recode
from adjudge.votes.table import DenseTable, SparseTable, Table


def meanings(values: Sequence[Any], codebook: Codebook) -> list[Codes]:
    """The codes that each value stands for: one, several, or none."""
    return [
        codebook.members(value) if code == UNLISTED else np.array([code] * (code >= 0), np.intp)
        for value, code in zip(values, codebook.lookup(values).tolist(), strict=True)
    ]


def with_classes(table: Table, meant: Sequence[Codes], n_classes: int) -> Table:
    """Each vote shared evenly among the new classes that are `meant` by its own."""
    sizes = np.array([len(codes) for codes in meant], np.intp)
    targets = np.concatenate([sizes[:0], *meant])
    if (sizes == 1).all() and np.array_equal(targets, np.arange(n_classes)):
        return table
    if not n_classes:
        return DenseTable(np.full((len(table), table.n_sources), -1, np.int8), 0)
    if isinstance(table, DenseTable) and (sizes <= 1).all():
        codes = recode(table.codes, [codes[0] if len(codes) else -1 for codes in meant])
        return DenseTable(codes.astype(code_type(n_classes), copy=False), n_classes)
    parts = 1 / np.repeat(sizes, sizes), targets, np.append(0, sizes.cumsum())
    shares = csr_array(parts, shape=(len(meant), n_classes))
    hot = mapped(table.hot, kron(eye_array(table.n_sources), shares, format="csr"))
    if not sizes.all():
        rescale(hot, opens_vote(hot, n_classes))
    return SparseTable(hot, n_classes)


def with_sources(table: Table, places: NDArray[np.intp], n_sources: int) -> Table:
    """Each source moved to a new place, or left out where that is -1."""
    if np.array_equal(places, np.arange(n_sources)):
        return table
    kept = np.flatnonzero(places >= 0)
    if isinstance(table, DenseTable):
        codes = np.full((len(table), n_sources), -1, table.codes.dtype)
        codes[:, places[kept]] = table.codes[:, kept]
        return DenseTable(codes, table.n_classes)
    moves = csr_array((np.ones(len(kept)), (kept, places[kept])), shape=(len(places), n_sources))
    hot = mapped(table.hot, kron(moves, eye_array(table.n_classes), format="csr"))
    return SparseTable(hot, table.n_classes)


def mapped(hot: csr_array, mapping: Any) -> csr_array:
    """The votes under a sparse mapping of their (source, class) pairs to new ones."""
    product = csr_array(hot @ mapping)
    product.sort_indices()
    return product


def opens_vote(hot: csr_array, n_classes: int) -> NDArray[np.bool_]:
    """Which entries are the first of a vote. Sorted columns put those of one vote side by side."""
    voters = hot.indices // n_classes
    opens = np.append(True, voters[1:] != voters[:-1])[: hot.nnz]
    opens[hot.indptr[:-1][hot.indptr[:-1] < hot.nnz]] = True
    return opens


def rescale(hot: csr_array, opens: NDArray[np.bool_]) -> None:
    """Make the weights of each vote sum to 1, in place."""
    if hot.nnz:
        hot.data /= np.add.reduceat(hot.data, np.flatnonzero(opens))[np.cumsum(opens) - 1]

"""Votes that come as arrays or nested lists, where items and sources are positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from adjudge.errors import InputError
from adjudge.votes.codebook import check_class_count
from adjudge.votes.column import CodedColumn, Column, as_array, factorize_integers, typed, without
from adjudge.votes.conventions import is_item_and_source
from adjudge.votes.model import Votes
from adjudge.votes.raw import RawVotes, check_source_count
from adjudge.votes.spelling import class_key, class_keys, in_order
from adjudge.votes.table import SparseTable
from adjudge.votes.wording import SETS_HINT

_SHAPES = (
    "Give a matrix of items × sources, probabilities as items × sources × classes, a frame or "
    "a path."
)
_PAIRS = [0, 1], [1, 0]
_ROUNDING = 0.02  # probabilities that were printed to two places still pass


def from_array(
    votes: Any, classes: Sequence[Any] | None, may_be_negative: bool = False
) -> RawVotes:
    """A matrix of items × sources: dense, sparse, or as nested lists."""
    if issparse(votes):
        return _from_sparse(votes, classes)
    cells = as_cells(votes)
    if cells.ndim != 2:
        raise InputError(f"The votes have the shape {cells.shape}. {_SHAPES}")
    column, snorkel = snorkel_column(cells, () if may_be_negative and not classes else classes)
    if may_be_negative and snorkel and _has_negative(column):
        column, snorkel = Column(cells), False
    if cells.shape[1] == 3 and cells.dtype.kind != "f":
        _refuse_triples(column)
    items, sources = map(np.arange, cells.shape)
    return RawVotes(items, sources, (column,), minus_one_abstains=snorkel)


def as_cells(votes: Any) -> NDArray[Any]:
    """An array of votes with two axes, or of probabilities with three."""
    cells = _nested(votes) if isinstance(votes, list | tuple) else as_array(votes)
    if cells.ndim not in (2, 3):
        kind = f"have the shape {cells.shape}" if cells.ndim else f"are a {type(votes).__name__}"
        raise InputError(f"The votes {kind}. {_SHAPES}")
    if cells.size == 0:
        raise InputError(f"The votes have the shape {cells.shape}, so there are none. {_SHAPES}")
    return cells


def _refuse_triples(matrix: Column) -> None:
    """Rows of (item, source, label), as a database gives them, are no matrix of three sources."""
    head = matrix.codes[:200]
    columns = [set(codes) - {-1} for codes in head.T.tolist()]
    sizes = list(map(len, columns))
    are_apart = 1 < min(sizes) < len(head) and len(set.union(*columns)) == sum(sizes)
    if are_apart or any(is_item_and_source(*head.T[pair].tolist()) for pair in _PAIRS):
        raise InputError(
            "The three columns of votes look like an item, a source and a label on each row. If "
            "they are, make a frame of them with those three names. If each is a source, make a "
            "frame and list its `sources`."
        )


def _from_sparse(matrix: Any, classes: Sequence[Any] | None) -> RawVotes:
    """Each stored entry is a vote, even a zero, and every other place is none."""
    if matrix.ndim != 2 or not matrix.nnz:
        raise InputError(f"The sparse matrix of the shape {matrix.shape} has no votes. {_SHAPES}")
    entries = matrix.tocoo()
    column = Column(entries.data)
    values = class_keys(column.distinct.tolist())
    if 0 not in values and (0 in class_keys(classes or ()) or (-1 in values and classes is None)):
        raise InputError(
            "The sparse matrix stores no zero, so votes for the class 0 cannot be told from no "
            "vote. Build it from (votes, (items, sources)), which keeps zeros, or give the dense "
            "matrix. If 0 is no class, list the `classes` without it."
        )
    items, sources = map(np.arange, matrix.shape)
    note = "Read each stored entry of the sparse matrix as a vote, and every other as none."
    return RawVotes(items, sources, (column,), entries.row, entries.col, notes=(note,))


def snorkel_column(cells: NDArray[Any], classes: Sequence[Any] | None) -> tuple[Column, bool]:
    """Cells where the integer -1 abstains, unless it is a listed class; and whether it does."""
    if cells.dtype.kind not in "iubO" or -1 in map(class_key, classes or ()):
        return Column(cells), False
    if cells.dtype.kind == "i" and cells.size:
        column: Column = CodedColumn(*factorize_integers(cells, minus_one_is_missing=True))
    else:
        column = Column(cells)
        marks = np.array([type(v) is int and v == -1 for v in column.distinct.tolist()], bool)
        column = CodedColumn(*without(column.codes, column.distinct, marks))
    if _has_negative(column) and classes is None and (cells == -1).any():
        raise InputError(
            "The votes hold -1 beside other negative numbers, so it could be a class or could "
            "mean no vote. List the `classes`, with or without it.",
            {
                "If it is a class": {"classes": in_order([-1, *column.distinct.tolist()])},
                "If it means no vote": {"classes": in_order(column.distinct.tolist())},
            },
        )
    return column, True


def _has_negative(column: Column) -> bool:
    values = column.distinct if column.distinct.dtype == object else column.distinct[:1]  # sorted
    return any(type(value) in (int, float) and value < 0 for value in values.tolist())


def _nested(rows: Sequence[Any]) -> NDArray[Any]:
    try:
        cells = np.array(rows)
    except ValueError as error:
        raise InputError(
            "The rows of votes differ in length. Give each item one entry per source, with None "
            "where the source has no vote."
        ) from error
    # NumPy would turn the numbers among strings into strings, and integers beside NaN into floats.
    return np.array(rows, object) if cells.ndim == 2 and cells.dtype.kind in "USf" else cells


def from_probabilities(cells: NDArray[Any], classes: Sequence[Any] | None) -> Votes:
    """Soft votes, which are codes already. A vote that is all NaN or all zero abstains."""
    n_items, n_sources, n_classes = cells.shape
    if classes is not None and len(classes) != n_classes:
        raise InputError(
            f"The probabilities are for {n_classes} classes, but `classes` lists {len(classes)}. "
            "List one for each place on the last axis."
        )
    try:
        proba = cells if cells.dtype.kind == "f" else cells.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The votes have three axes, but are not all numbers. {_SHAPES}"
        ) from error
    with np.errstate(invalid="ignore", over="ignore"):
        totals = np.einsum("isc->is", proba, dtype=float, casting="same_kind")
    valid = (np.abs(totals - 1) <= _ROUNDING) | (totals == 0)
    gaps = np.isnan(totals)
    valid[gaps] = np.isnan(proba[gaps]).all(axis=1)
    if np.fmin.reduce(proba, axis=None) < 0:
        valid &= ~(proba < 0).any(axis=2)
    if not valid.all():
        row, source = np.argwhere(~valid)[0]
        hint = f" {SETS_HINT}" if np.isin(proba[row, source], (0, 1)).all() else ""
        raise InputError(
            f"The vote of source {source} on item {row} is {proba[row, source][:10].tolist()}. "
            f"Give probabilities that sum to 1, or all NaN for no vote.{hint}"
        )
    check_source_count(n_sources)
    check_class_count(n_classes)
    totals[totals == 0] = 1
    weights = (proba / totals[..., None]).reshape(n_items, -1)
    cast, index = weights > 0, np.int32 if weights.size < 2**31 else np.int64
    columns = np.broadcast_to(np.arange(weights.shape[1], dtype=index), weights.shape)
    starts = np.append(0, np.count_nonzero(cast, axis=1).cumsum()).astype(index)
    kept = (weights.ravel(), columns.flatten()) if cast.all() else (weights[cast], columns[cast])
    table = SparseTable(csr_array((*kept, starts), shape=weights.shape), n_classes)
    names = typed(list(range(n_classes) if classes is None else classes))
    return Votes(np.arange(n_items), np.arange(n_sources), names, table)

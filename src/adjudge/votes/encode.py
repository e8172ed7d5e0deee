"""Raw votes to a table of class codes, against a given list of classes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, kron

from adjudge.errors import InputError
from adjudge.votes.ballots import Ballots
from adjudge.votes.classes import UNLISTED, Codebook, check_class_count
from adjudge.votes.column import Codes, as_values, code_type
from adjudge.votes.options import ReadOptions
from adjudge.votes.several import choices
from adjudge.votes.spelling import FAILURES, NULLS, class_key
from adjudge.votes.table import DenseTable, SparseTable, Table
from adjudge.votes.wording import counted, joined, listing, quoted


@dataclass
class LeftOut:
    """A count of the cells that held something but no vote. Those of a table's parts add up."""

    values: Counter[Any] = field(default_factory=Counter)
    failures: Counter[int] = field(default_factory=Counter)  # by the number of the source
    n_blanks: int = 0
    n_repeats: int = 0
    averaged: bool = False

    def add(self, other: "LeftOut") -> None:
        self.values.update(other.values)
        self.failures.update(other.failures)
        self.n_blanks += other.n_blanks
        self.n_repeats += other.n_repeats
        self.averaged |= other.averaged

    def notes(self, sources: NDArray[Any]) -> list[str]:
        notes = []
        if self.values:
            cells = counted(self.values.total(), "cell")
            notes.append(f"Read as no vote: {listing(self.values)}, in {cells}.")
        if self.failures:
            worst = sorted(self.failures, key=lambda source: (-self.failures[source], source))
            each = [f"{self.failures[s]:,} from {quoted(sources[s])}" for s in worst[:8]]
            failures = counted(self.failures.total(), "failed answer")
            notes.append(f"Left out {failures}: {joined(each, len(worst))}.")
        if self.n_blanks:
            notes.append(f"Left out {counted(self.n_blanks, 'blank vote')}.")
        if self.n_repeats:
            repeats = counted(self.n_repeats, "repeated vote")
            notes.append(f"Averaged in {repeats}." if self.averaged else f"Left out {repeats}.")
        return notes


def encode(ballots: Ballots, codebook: Codebook, options: ReadOptions) -> tuple[Table, LeftOut]:
    """The table of votes, and what was left out. A vote for several classes is shared evenly."""
    sets: dict[Any, Codes] = {}
    for column in ballots.columns:
        check_class_count(len(column.distinct))
        several = [v for v in as_values(column.distinct) if v not in sets and choices(v)]
        for value, code in zip(several, codebook.lookup(several), strict=True):
            if code == UNLISTED and len(members := codebook.members(value)):
                sets[value] = members
    if not sets:
        return _encode(ballots, codebook, options)
    table, left_out = _encode(ballots, codebook.widened(list(sets)), options)
    k = len(codebook.classes)
    meant = [*np.arange(k)[:, None], *sets.values()]
    sizes = np.array([len(codes) for codes in meant])
    shares = np.repeat(1 / sizes, sizes), np.concatenate(meant), np.append(0, sizes.cumsum())
    hot = csr_array(table.hot @ kron(eye_array(table.n_sources), csr_array(shares), format="csr"))
    hot.sort_indices()
    return SparseTable(hot, k), left_out


def _encode(ballots: Ballots, codebook: Codebook, options: ReadOptions) -> tuple[Table, LeftOut]:
    left_out, coded = LeftOut(), []
    for place, column in enumerate(ballots.columns):
        lookup = codebook.lookup(as_values(column.distinct))
        if (lookup == UNLISTED).any() and options.get("unlisted") != "abstain":
            _refuse_unlisted(ballots, place, lookup == UNLISTED, codebook)
        _count_dropped(ballots, place, lookup < 0, left_out)
        coded.append(column.recoded(np.maximum(lookup, -1)))
    n_classes = len(codebook.classes)
    if ballots.rows is not None and ballots.weights is None:
        left_out.n_blanks = int(np.count_nonzero(ballots.columns[0].codes < 0))
    if ballots.rows is not None and n_classes:
        return _sparse(ballots, coded[0], codebook, options, left_out), left_out
    if ballots.rows is None and coded[0].ndim == 2:
        fits = np.iinfo(coded[0].dtype).max >= n_classes - 1
        return DenseTable(
            coded[0] if fits else coded[0].astype(code_type(n_classes)), n_classes
        ), left_out
    codes = np.full((len(ballots.items), len(ballots.sources)), -1, code_type(n_classes))
    for place, cells in enumerate(coded if ballots.rows is None else ()):
        codes[:, place] = cells
    return DenseTable(codes, n_classes), left_out


def _cast_by(ballots: Ballots, place: int, cells: NDArray[np.bool_]) -> tuple[Codes, Codes]:
    """The item and the source of some cells of a column."""
    if ballots.rows is not None and ballots.voters is not None:
        return ballots.rows[cells], ballots.voters[cells]
    found = np.nonzero(cells)
    return found[0], found[1] if cells.ndim == 2 else np.full(len(found[0]), place)


def _refuse_unlisted(
    ballots: Ballots, place: int, unlisted: NDArray[np.bool_], codebook: Codebook
) -> None:
    column, first = ballots.columns[place], int(unlisted.argmax())
    rows, voters = _cast_by(ballots, place, column.codes == first)
    raise InputError(
        f"The source {quoted(ballots.sources[voters[0]])} says {quoted(column.distinct[first])} "
        f"of the item {quoted(ballots.items[rows[0]])}, but the classes are "
        f"{listing(codebook.classes, 10)}. Add it to `classes`, give it as `abstain`, or set "
        "`unlisted` to 'abstain'."
    )


def _count_dropped(
    ballots: Ballots, place: int, dropped: NDArray[np.bool_], left_out: LeftOut
) -> None:
    column, failed = ballots.columns[place], np.zeros_like(dropped)
    for code in np.flatnonzero(dropped):
        key = class_key(column.distinct[code])
        failed[code] = key in FAILURES
        if key not in NULLS | FAILURES:
            left_out.values[column.distinct[code]] += int(column.counts[code])
    if failed.any():
        voters = _cast_by(ballots, place, column.where(failed))[1]
        sources, counts = np.unique(voters, return_counts=True)
        left_out.failures.update(dict(zip(sources.tolist(), counts.tolist(), strict=True)))


def _sparse(
    ballots: Ballots, codes: Codes, codebook: Codebook, options: ReadOptions, left_out: LeftOut
) -> SparseTable:
    assert ballots.rows is not None and ballots.voters is not None
    n_classes, n_sources, cast = len(codebook.classes), len(ballots.sources), codes >= 0
    columns = ballots.voters[cast].astype(np.int64) * n_classes + codes[cast]
    weights = np.ones(len(columns)) if ballots.weights is None else ballots.weights[cast]
    shape = (len(ballots.items), n_sources * n_classes)
    index = np.int32 if max(*shape, len(columns)) < 2**31 else np.int64
    hot = csr_array(
        (weights, (ballots.rows[cast].astype(index), columns.astype(index))), shape=shape
    )
    hot.sum_duplicates()
    # Sorted columns put the entries of one vote side by side.
    voters = hot.indices // n_classes
    opens = np.append(True, voters[1:] != voters[:-1])[: hot.nnz]
    opens[hot.indptr[:-1][hot.indptr[:-1] < hot.nnz]] = True
    starts = np.flatnonzero(opens)
    if ballots.weights is None and len(starts) < len(columns):
        if options.get("repeats") != "average" and len(starts) < hot.nnz:
            _refuse_conflict(ballots, hot, int(opens.argmin()), codebook)
        left_out.n_repeats, left_out.averaged = len(columns) - len(starts), len(starts) < hot.nnz
    if hot.nnz and (ballots.weights is not None or left_out.n_repeats):
        hot.data /= np.add.reduceat(hot.data, starts)[np.cumsum(opens) - 1]
    return SparseTable(hot, n_classes)


def _refuse_conflict(ballots: Ballots, hot: csr_array, entry: int, codebook: Codebook) -> None:
    row = np.searchsorted(hot.indptr, entry, side="right") - 1
    voters, codes = np.divmod(hot.indices[entry - 1 : entry + 1], len(codebook.classes))
    raise InputError(
        f"The source {quoted(ballots.sources[voters[0]])} says both "
        f"{listing(codebook.classes[codes])} of the item {quoted(ballots.items[row])}. Remove one, "
        "or set `repeats` to 'average' to make them one soft vote. If they are about different "
        "things, name all the columns that identify an item in `item`."
    )

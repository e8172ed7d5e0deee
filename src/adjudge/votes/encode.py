"""Raw votes to a table of class codes, against a given list of classes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.errors import InputError
from adjudge.votes.codebook import ABSTAINS, UNLISTED, Codebook, check_class_count
from adjudge.votes.column import Codes, as_values, code_type
from adjudge.votes.model import Votes
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw import RawVotes
from adjudge.votes.recast import meanings, opens_vote, rescale, with_classes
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


def encode(ballots: RawVotes, codebook: Codebook, options: ReadOptions) -> tuple[Table, LeftOut]:
    """The table of votes, and what was left out. A vote for several classes is shared evenly."""
    several: dict[Any, None] = {}
    for column in ballots.columns:
        check_class_count(len(column.distinct))
        several |= dict.fromkeys(filter(choices, as_values(column.distinct)))
    unlisted = (
        v for v, code in zip(several, codebook.lookup(several), strict=True) if code == UNLISTED
    )
    if not (sets := [value for value in unlisted if len(codebook.members(value))]):
        return _encode(ballots, codebook, options)
    table, left_out = _encode(ballots, wider := codebook.widened(sets), options)
    meant = meanings(as_values(wider.classes), codebook)
    return with_classes(table, meant, len(codebook.classes)), left_out


def encode_again(votes: Votes, codebook: Codebook, options: ReadOptions) -> tuple[Table, LeftOut]:
    """As `encode`, for votes that have codes already."""
    table, values, left_out = votes.table, as_values(votes.classes), LeftOut()
    meant = meanings(values, codebook)
    if lost := [code for code, codes in enumerate(meant) if not len(codes)]:
        cast = table.hot.tocoo()
        voters, said = np.divmod(cast.col, table.n_classes)
        counts = np.bincount(said, minlength=table.n_classes)
        for code in (code for code in lost if counts[code]):
            if (
                codebook.lookup([values[code]])[0] != ABSTAINS
                and options.get("unlisted") != "abstain"
            ):
                at = (said == code).argmax()
                raise _unlisted(
                    votes.sources[voters[at]], values[code], votes.items[cast.row[at]], codebook
                )
            left_out.values[values[code]] = int(counts[code])
    return with_classes(table, meant, len(codebook.classes)), left_out


def _encode(ballots: RawVotes, codebook: Codebook, options: ReadOptions) -> tuple[Table, LeftOut]:
    left_out, coded = LeftOut(), []
    for place, column in enumerate(ballots.columns):
        lookup = codebook.lookup(as_values(column.distinct))
        if (lookup == UNLISTED).any() and options.get("unlisted") != "abstain":
            first = int((lookup == UNLISTED).argmax())
            rows, voters = _cast_by(ballots, place, column.codes == first)
            source, item = ballots.sources[voters[0]], ballots.items[rows[0]]
            raise _unlisted(source, column.distinct[first], item, codebook)
        _count_dropped(ballots, place, lookup < 0, left_out)
        coded.append(column.recoded(np.maximum(lookup, -1)))
    n_classes = len(codebook.classes)
    if ballots.rows is not None:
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


def _cast_by(ballots: RawVotes, place: int, cells: NDArray[np.bool_]) -> tuple[Codes, Codes]:
    """The item and the source of some cells of a column."""
    if ballots.rows is not None and ballots.voters is not None:
        return ballots.rows[cells], ballots.voters[cells]
    found = np.nonzero(cells)
    return found[0], found[1] if cells.ndim == 2 else np.full(len(found[0]), place)


def _unlisted(source: Any, value: Any, item: Any, codebook: Codebook) -> InputError:
    if len(codebook.classes) == 1:
        return InputError(
            f"`classes` holds only {listing(codebook.classes)}, and the source {quoted(source)} "
            f"says {quoted(value)}. List every class, with commas between them."
        )
    return InputError(
        f"The source {quoted(source)} says {quoted(value)} of the item {quoted(item)}, but the "
        f"classes are {listing(codebook.classes, 10)}. Add it to `classes` (a saved model must "
        "then be fitted again), give it as `abstain`, or set `unlisted` to 'abstain'."
    )


def _count_dropped(
    ballots: RawVotes, place: int, dropped: NDArray[np.bool_], left_out: LeftOut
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
    ballots: RawVotes, codes: Codes, codebook: Codebook, options: ReadOptions, left_out: LeftOut
) -> SparseTable:
    assert ballots.rows is not None and ballots.voters is not None
    n_classes, cast = len(codebook.classes), codes >= 0
    shape = (len(ballots.items), len(ballots.sources) * n_classes)
    index = np.int32 if max(*shape, len(codes)) < 2**31 else np.int64
    rows, columns = ballots.rows[cast].astype(index), ballots.voters[cast].astype(index)
    hot = csr_array(
        (np.ones(len(rows)), (rows, columns * n_classes + codes[cast].astype(index))), shape=shape
    )
    hot.sum_duplicates()
    opens = opens_vote(hot, n_classes)
    left_out.n_repeats, left_out.averaged = len(rows) - int(opens.sum()), not opens.all()
    if left_out.averaged and options.get("repeats") != "average":
        _refuse_conflict(ballots, hot, int(opens.argmin()), codebook)
    if left_out.n_repeats:
        rescale(hot, opens)
    return SparseTable(hot, n_classes)


def _refuse_conflict(ballots: RawVotes, hot: csr_array, entry: int, codebook: Codebook) -> None:
    row = np.searchsorted(hot.indptr, entry, side="right") - 1
    voters, codes = np.divmod(hot.indices[entry - 1 : entry + 1], len(codebook.classes))
    raise InputError(
        f"The source {quoted(ballots.sources[voters[0]])} says both "
        f"{listing(codebook.classes[codes])} of the item {quoted(ballots.items[row])}. Remove one, "
        "or set `repeats` to 'average' to make them one soft vote. If they are about different "
        "things, name all the columns that identify an item in `item`."
    )

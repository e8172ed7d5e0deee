"""Raw votes to a table of class codes, against a given list of classes."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.errors import InputError
from adjudge.votes.codebook import ABSTAINS, UNLISTED, Codebook, check_class_count
from adjudge.votes.column import Codes, Column, as_values, code_type
from adjudge.votes.model import Votes
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw import RawVotes
from adjudge.votes.recast import meanings, opens_vote, rescale, with_classes
from adjudge.votes.several import choices
from adjudge.votes.spelling import FAILURES, class_key
from adjudge.votes.table import DenseTable, SparseTable, Table
from adjudge.votes.wording import counted, joined, listing, quoted

_PLAIN_NUMBER = re.compile(r"\s*[+-]?\d+(?:[.,]\d)?\s*")


@dataclass
class LeftOut:
    """A count of the cells that held something but no vote. Those of a table's parts add up."""

    values: Counter[Any] = field(default_factory=Counter)
    failures: Counter[int] = field(default_factory=Counter)  # by the number of the source
    merged: Counter[Any] = field(default_factory=Counter)  # other spellings of a class
    n_blanks: int = 0
    n_repeats: int = 0
    averaged: bool = False

    def add(self, other: "LeftOut") -> None:
        self.values.update(other.values)
        self.failures.update(other.failures)
        self.merged.update(other.merged)
        self.n_blanks += other.n_blanks
        self.n_repeats += other.n_repeats
        self.averaged |= other.averaged

    def notes(self, sources: NDArray[Any]) -> list[str]:
        notes = []
        if self.values:
            cells = counted(self.values.total(), "cell")
            notes.append(f"Read as no vote: {listing(self.values)}, in {cells}.")
        if self.merged:
            cells = counted(self.merged.total(), "cell")
            notes.append(f"Read as other spellings of a class: {listing(self.merged)}, in {cells}.")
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


def encode(raw: RawVotes, codebook: Codebook, options: ReadOptions) -> tuple[Table, LeftOut]:
    """The table of votes, and what was left out. A vote for several classes is shared evenly."""
    several: dict[Any, None] = {}
    for column in raw.columns:
        check_class_count(len(column.distinct))
        several |= dict.fromkeys(filter(choices, as_values(column.distinct)))
    unlisted = (
        v for v, code in zip(several, codebook.lookup(several), strict=True) if code == UNLISTED
    )
    if not (sets := [value for value in unlisted if len(codebook.members(value))]):
        return _encode(raw, codebook, options)
    table, left_out = _encode(raw, wider := codebook.widened(sets), options)
    meant = meanings(as_values(wider.classes), codebook)
    return with_classes(table, meant, len(codebook.classes)), left_out


def encode_again(votes: Votes, codebook: Codebook, options: ReadOptions) -> tuple[Table, LeftOut]:
    """As `encode`, for votes that have codes already."""
    table, values, left_out = votes.table, as_values(votes.classes), LeftOut()
    meant = meanings(values, codebook)
    if lost := [code for code, codes in enumerate(meant) if not len(codes)]:
        cast = table.hot.tocoo()
        voters, codes = np.divmod(cast.col, table.n_classes)
        counts = np.bincount(codes, minlength=table.n_classes)
        for code in (code for code in lost if counts[code]):
            if (
                codebook.lookup([values[code]])[0] != ABSTAINS
                and options.get("unlisted") != "abstain"
            ):
                at = (codes == code).argmax()
                raise _unlisted(
                    votes.sources[voters[at]], values[code], votes.items[cast.row[at]], codebook
                )
            left_out.values[values[code]] = int(counts[code])
    return with_classes(table, meant, len(codebook.classes)), left_out


def _encode(raw: RawVotes, codebook: Codebook, options: ReadOptions) -> tuple[Table, LeftOut]:
    left_out, coded = LeftOut(), []
    for place, column in enumerate(raw.columns):
        lookup = codebook.lookup(as_values(column.distinct))
        if (lookup == UNLISTED).any() and options.get("unlisted") != "abstain":
            first = int((lookup == UNLISTED).argmax())
            rows, voters = raw.cast_by(place, column.codes == first)
            source, item = raw.sources[voters[0]], raw.items[rows[0]]
            raise _unlisted(source, column.distinct[first], item, codebook)
        _count_dropped(raw, place, lookup < 0, left_out)
        _count_merged(column, lookup, codebook, left_out)
        coded.append(column.recoded(np.maximum(lookup, -1)))
    n_classes = len(codebook.classes)
    if raw.rows is not None:
        left_out.n_blanks = int(np.count_nonzero(raw.columns[0].codes < 0))
    if raw.rows is not None and n_classes:
        return _sparse(raw, coded[0], codebook, options, left_out), left_out
    if raw.rows is None and coded[0].ndim == 2:
        fits = np.iinfo(coded[0].dtype).max >= n_classes - 1
        return DenseTable(
            coded[0] if fits else coded[0].astype(code_type(n_classes)), n_classes
        ), left_out
    codes = np.full((len(raw.items), len(raw.sources)), -1, code_type(n_classes))
    for place, cells in enumerate(coded if raw.rows is None else ()):
        codes[:, place] = cells
    return DenseTable(codes, n_classes), left_out


def _unlisted(source: Any, value: Any, item: Any, codebook: Codebook) -> InputError:
    if len(codebook.classes) == 1:
        return InputError(
            f"`classes` holds only {listing(codebook.classes)}, and the source {quoted(source)} "
            f"says {quoted(value)}. List every class, with commas between them."
        )
    return InputError(
        f"The source {quoted(source)} says {quoted(value)} of the item {quoted(item)}, but the "
        f"classes are {listing(codebook.classes, 10)}. Add it to `classes` (a saved model must "
        "then be fitted again), give it as `abstain`, or set `unlisted` to 'abstain'.",
        {"To leave such votes out": {"unlisted": "abstain"}},
    )


def _count_dropped(
    raw: RawVotes, place: int, dropped: NDArray[np.bool_], left_out: LeftOut
) -> None:
    column, failed = raw.columns[place], np.zeros_like(dropped)
    for code in np.flatnonzero(dropped):
        key = class_key(column.distinct[code])
        failed[code] = key in FAILURES
        if key not in FAILURES and key != "":
            left_out.values[column.distinct[code]] += int(column.counts[code])
    if failed.any():
        voters = raw.cast_by(place, column.where(failed))[1]
        sources, counts = np.unique(voters, return_counts=True)
        left_out.failures.update(dict(zip(sources.tolist(), counts.tolist(), strict=True)))


def _count_merged(column: Column, lookup: Codes, codebook: Codebook, left_out: LeftOut) -> None:
    """Texts that differ from their class by more than spacing, or the form of a number."""
    for code, value in enumerate(column.distinct if column.distinct.dtype.kind in "OU" else ()):
        if isinstance(value, str) and lookup[code] >= 0:
            name = codebook.classes[lookup[code]]
            if value.strip() != str(name) and not _PLAIN_NUMBER.fullmatch(value):
                left_out.merged[str(value)] += int(column.counts[code])


def _sparse(
    raw: RawVotes, codes: Codes, codebook: Codebook, options: ReadOptions, left_out: LeftOut
) -> SparseTable:
    assert raw.rows is not None and raw.voters is not None
    n_classes, cast = len(codebook.classes), codes >= 0
    shape = (len(raw.items), len(raw.sources) * n_classes)
    index = np.int32 if max(*shape, len(codes)) < 2**31 else np.int64
    rows, columns = raw.rows[cast].astype(index), raw.voters[cast].astype(index)
    hot = csr_array(
        (np.ones(len(rows)), (rows, columns * n_classes + codes[cast].astype(index))), shape=shape
    )
    hot.sum_duplicates()
    opens = opens_vote(hot, n_classes)
    left_out.n_repeats, left_out.averaged = len(rows) - int(opens.sum()), not opens.all()
    if left_out.averaged and options.get("repeats") != "average":
        _refuse_conflict(raw, hot, int(opens.argmin()), codebook)
    if left_out.n_repeats:
        rescale(hot, opens)
    return SparseTable(hot, n_classes)


def _refuse_conflict(raw: RawVotes, hot: csr_array, entry: int, codebook: Codebook) -> None:
    row = np.searchsorted(hot.indptr, entry, side="right") - 1
    voters, codes = np.divmod(hot.indices[entry - 1 : entry + 1], len(codebook.classes))
    raise InputError(
        f"The source {quoted(raw.sources[voters[0]])} says both "
        f"{listing(codebook.classes[codes])} of the item {quoted(raw.items[row])}. Remove one, "
        "or set `repeats` to 'average' to make them one soft vote. If they are about different "
        "things, name all the columns that identify an item in `item`.",
        {"If they are samples of one judge": {"repeats": "average"}},
    )

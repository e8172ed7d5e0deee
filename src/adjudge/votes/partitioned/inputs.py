"""From a table in parts to integer codes, with everything decided as for the whole."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.align import align
from adjudge.votes.codebook import Codebook
from adjudge.votes.column import (
    CodedColumn,
    objects,
    typed,
)
from adjudge.votes.encode import LeftOut, encode
from adjudge.votes.gold import RawGold
from adjudge.votes.inputs import Request, raw_gold
from adjudge.votes.matching import encode_gold
from adjudge.votes.model import Gold, Votes
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.partitioned.arrange import IMPLICIT, arrange, changed
from adjudge.votes.partitioned.census import Census, check_gold_size, count_part, fingerprint
from adjudge.votes.partitioned.parts import PartitionedTable, Parts
from adjudge.votes.partitioned.roll import Roll
from adjudge.votes.partitioned.survey import survey
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.settle import settle
from adjudge.votes.spelling import class_keys
from adjudge.votes.table import DenseTable
from adjudge.votes.wording import quoted


@dataclass(frozen=True, eq=False)
class PartitionedVotes:
    """Votes in parts, in input order, each item in one of them.

    Attributes:
        parts: `Votes` with the sources and classes of the whole, and their own share of the gold.
        outline: The same for no item at all, with the notes on the whole.
        starts: How many items come before each part, and last, how many there are.
        gold: All the known answers, by row of the whole.
        n_votes: How many votes there are.
        voted_for: Which classes get a vote.
        is_lazy: The table is a Dask frame.
    """

    parts: Parts
    outline: Votes
    starts: NDArray[np.intp]
    gold: Gold
    n_votes: int
    voted_for: NDArray[np.bool_]
    is_lazy: bool

    @property
    def n_items(self) -> int:
        return int(self.starts[-1])

    def like(self, outline: Votes) -> "PartitionedVotes":
        """These votes in the terms of their outline, after `align`. Classes may only be added."""
        same = np.array_equal(outline.sources, self.outline.sources)
        n_added = len(outline.classes) - len(self.outline.classes)
        parts = self.parts if same and not n_added else self.parts.then(_aligned, outline)
        voted_for = np.pad(self.voted_for, (0, n_added))
        return replace(self, parts=parts, outline=outline, voted_for=voted_for)


def _aligned(votes: Votes, number: int, outline: Votes) -> Votes:
    return align(votes, outline.sources, outline.classes)


def admit_parts(
    table: PartitionedTable,
    request: Request,
    *,
    with_gold: bool = True,
) -> PartitionedVotes:
    """As `load_votes`. Without gold, a column of it is still no source, but it is not read."""
    listed, gold, options = request.classes, request.gold, request.options
    found = survey(table, gold, options)
    specimen = found.specimen
    layout, sheets = arrange(found, request)
    del found  # with it goes the room that the first reading takes on disk
    given = [_given(part, specimen, layout, request) for part in gold if not isinstance(part, str)]
    if not with_gold:
        layout = replace(layout, gold=None, purpose=None)

    census = Census()
    unknown = class_keys(["", *as_list(options.get("abstain"))])
    counted = sheets.then(count_part, layout, listed is None, unknown).keep("Counting", census.add)
    del sheets
    roll = Roll(counted, np.cumsum([0, *census.sizes]))
    sources = census.sources() if layout.is_long else typed(layout.sources)
    whole: Any = roll  # stands in for the array of all the ids
    ballots = RawVotes(
        whole,
        sources,
        (),
        answers=census.answers(),
        notes=(*specimen.notes, *layout.notes, *census.notes),
    )
    settled = settle(ballots, given, listed, options, census.votes, roll.locate)
    codebook = settled.codebook
    answers = encode_gold(settled.gold, codebook, whole)
    check_gold_size(len(answers) * census.n_cells // max(len(roll), 1))

    totals = _Totals(np.zeros(len(codebook.classes), bool))
    terms = _Terms(sources, codebook, options, census.is_long, specimen.library)
    parts = counted.then(_encode, terms, census.fingerprints).keep("Encoding", totals.add)
    dense = DenseTable(np.empty((0, len(sources)), np.int8), len(codebook.classes))
    empty = dense.sparse() if census.is_long and dense.n_classes else dense
    remarks = settled.notes_with(totals.left_out, ballots, answers)
    outline = Votes(
        objects([]),
        sources,
        codebook.classes,
        empty,
        notes=remarks,
        library=terms.library,
        paths=table.paths,
    )
    parts = parts.then(_with_gold, answers, roll.starts)
    return PartitionedVotes(
        parts, outline, roll.starts, answers, totals.n_votes, totals.voted_for, table.is_lazy
    )


def _given(gold: Any, specimen: RawTable, layout: Schema, request: Request) -> RawGold:
    """Gold from elsewhere. A series may be cut from the table, and that cannot be checked here."""
    item = () if layout.item == IMPLICIT else layout.item
    answers, index = raw_gold(gold, replace(layout, item=item), request), specimen.index
    if answers.name is not None and answers.name in layout.sources:
        raise InputError(
            f"The gold is a series named {quoted(answers.name)}, and so is a column of votes. If "
            "they are the same, give that name as `gold`; if not, rename the series."
        )
    if answers.by_index and item and index is not None and index.dtype.kind in "iu":
        ids = specimen[item[0]].cells
        if ids.dtype.kind in "iu" and not np.array_equal(ids, index):
            raise InputError(
                f"The gold's index could be the frame's rows or the ids in {quoted(item[0])}. "
                "Give gold.to_dict() for ids, or make the gold a column of the frame."
            )
    return answers


@dataclass(frozen=True, eq=False)
class _Terms:
    """What was settled for the whole."""

    sources: NDArray[Any]
    codebook: Codebook
    options: ReadOptions
    is_long: bool
    library: str


@dataclass(eq=False)
class _Totals:
    voted_for: NDArray[np.bool_]
    n_votes: int = 0
    left_out: LeftOut = field(default_factory=LeftOut)

    def add(self, other: "_Totals") -> None:
        self.voted_for |= other.voted_for
        self.n_votes += other.n_votes
        self.left_out.add(other.left_out)


def _encode(
    ballots: RawVotes | None, number: int, terms: _Terms, fingerprints: list[int | None]
) -> tuple[Votes, _Totals]:
    if fingerprints[number] != (None if ballots is None else fingerprint(ballots.items)):
        raise changed()
    if ballots is None:
        none = np.empty(0, np.int8)
        nothing = CodedColumn(np.empty((0, len(terms.sources)), np.int8), none)
        ballots = RawVotes(none, terms.sources, (nothing,))
    elif ballots.rows is not None:
        ballots = ballots.against(terms.sources)
    elif terms.is_long:  # as the whole would be, since an item elsewhere has several rows
        ballots = ballots.long()
    table, left_out = encode(ballots, terms.codebook, terms.options)
    votes = Votes(
        ballots.items, terms.sources, terms.codebook.classes, table, library=terms.library
    )
    return votes, _Totals(table.voted_for(), table.n_votes, left_out)


def _with_gold(votes: Votes, number: int, gold: Gold, starts: NDArray[np.intp]) -> Votes:
    own = gold.take(slice(*gold.rows.searchsorted(starts[number : number + 2])))
    return replace(votes, gold=replace(own, rows=own.rows - starts[number]))

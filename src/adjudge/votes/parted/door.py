"""From a table in parts to integer codes, with everything decided as for the whole."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes import frames
from adjudge.votes.align import align
from adjudge.votes.ballots import Ballots, as_long, from_sheet, on_question
from adjudge.votes.classes import Codebook, add_tally, check_class_count, tally
from adjudge.votes.column import CodedColumn, Column, as_values, first_rows, objects, typed
from adjudge.votes.door import closing_notes, layout_for, listed_classes, settle, unknown_keys
from adjudge.votes.encode import LeftOut, encode
from adjudge.votes.gold import Answers, as_answers, encode_gold
from adjudge.votes.ids import hash_ids, id_texts
from adjudge.votes.layout import Layout, refuse_mixed_questions
from adjudge.votes.limits import MAX_GOLD_VOTES, MAX_SOURCES
from adjudge.votes.model import Gold, Purpose, Votes
from adjudge.votes.names import QUESTION
from adjudge.votes.options import ReadOptions
from adjudge.votes.parted.parts import PartedTable, Parts
from adjudge.votes.parted.regroup import find_shared, keyed, regroup
from adjudge.votes.parted.roll import Roll
from adjudge.votes.parted.survey import Survey, survey
from adjudge.votes.sheet import Sheet
from adjudge.votes.stack import stack_columns
from adjudge.votes.table import DenseTable
from adjudge.votes.wording import quoted

_IMPLICIT = ("the index or position",)  # a name that no column has


@dataclass(frozen=True, eq=False)
class PartedVotes:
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

    def like(self, outline: Votes) -> "PartedVotes":
        """These votes in the terms of their outline, after `align`. Classes may only be added."""
        same = np.array_equal(outline.sources, self.outline.sources)
        n_added = len(outline.classes) - len(self.outline.classes)
        parts = self.parts if same and not n_added else self.parts.then(_aligned, outline)
        voted_for = np.pad(self.voted_for, (0, n_added))
        return replace(self, parts=parts, outline=outline, voted_for=voted_for)


def _aligned(votes: Votes, number: int, outline: Votes) -> Votes:
    return align(votes, outline.sources, outline.classes)


def admit_parts(
    table: PartedTable,
    gold: Sequence[Any],
    classes: Iterable[Any] | None,
    options: ReadOptions,
    *,
    with_gold: bool = True,
) -> PartedVotes:
    """As `admit`. Without gold, a column of it is still no source, but it is not read."""
    listed = listed_classes(classes)
    found = survey(table, gold, options)
    specimen = found.specimen
    layout, sheets = _grouped(found, gold, listed, options)
    del found  # with it goes the room that the first reading takes on disk
    given = [_given(part, specimen, layout) for part in gold if not isinstance(part, str)]
    if not with_gold:
        layout = replace(layout, gold=None, purpose=None)

    census = _Census()
    unknown = unknown_keys(listed or (), options)
    counted = sheets.then(_count, layout, listed is None, unknown).keep("Counting", census.add)
    del sheets
    roll = Roll(counted, np.cumsum([0, *census.sizes]))
    sources = census.sources() if layout.is_long else typed(layout.sources)
    whole: Any = roll  # stands in for the array of all the ids
    ballots = Ballots(
        whole,
        sources,
        (),
        answers=census.answers(),
        notes=(*specimen.notes, *layout.notes, *census.notes),
    )
    codebook, located, notes = settle(ballots, given, listed, options, census.votes, roll.locate)
    answers = encode_gold(located, codebook, whole)
    _check_gold_size(len(answers) * census.n_cells // max(len(roll), 1))

    totals = _Totals(np.zeros(len(codebook.classes), bool))
    terms = _Terms(sources, codebook, options, census.is_long, specimen.library)
    parts = counted.then(_encode, terms, census.fingerprints).keep("Encoding", totals.add)
    dense = DenseTable(np.empty((0, len(sources)), np.int8), len(codebook.classes))
    empty = dense.sparse() if census.is_long and dense.n_classes else dense
    remarks = closing_notes(notes, totals.left_out, ballots, given, answers)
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
    return PartedVotes(
        parts, outline, roll.starts, answers, totals.n_votes, totals.voted_for, table.is_lazy
    )


def _grouped(
    found: Survey, gold: Sequence[Any], classes: list[Any] | None, options: ReadOptions
) -> tuple[Layout, Parts]:
    """The layout, and sheets that have no item in common."""
    specimen, n_rows = found.specimen, int(found.starts[-1])
    by_index = specimen.index is not None
    while True:
        layout = layout_for(specimen, gold, classes, options)
        questions = specimen.named(QUESTION) if layout.is_long else []
        details = tuple(name for name in layout.details if name in questions)
        used = replace(layout, item=layout.item or _IMPLICIT, details=details)
        sheets = found.sheets.then(_narrowed, used, found.starts, by_index)
        if not layout.item and not by_index:
            return used, sheets
        rows = sheets.then(keyed, used.item)
        if any(specimen[name].distinct.dtype.kind not in "iu" for name in layout.item):
            rows = rows.then(_paired).keep("Hashing ids", lambda _: None)  # text hashes slowly
        scattered = len(layout.item) == 1 and layout.item[0] in found.scattered
        shared = None if scattered else find_shared(rows, n_rows, within_parts=not layout.is_long)
        if not layout.is_long and (shared is None or shared.has_ids):
            if not layout.item:
                _check_index(specimen)
                by_index = False
                continue
            # A column may have been taken for the ids only because the specimen shows no repeat.
            specimen = _with_a_repeat(specimen, layout.item)
            if layout_for(specimen, gold, classes, options) != layout:
                continue
        return used, regroup(rows, n_rows, shared)


def _narrowed(
    sheet: Sheet, number: int, layout: Layout, starts: NDArray[np.intp], by_index: bool
) -> Sheet:
    """The rows and columns that count, with each row's number in the whole."""
    places = np.arange(starts[number], starts[number + 1])
    if len(places) != len(sheet):
        raise _changed()
    columns = {
        **sheet.columns,
        _IMPLICIT[0]: Column(places if sheet.index is None or not by_index else sheet.index),
    }
    roles = (layout.source, layout.label, layout.gold, layout.purpose, *(layout.question or ())[:1])
    wanted = (*layout.item, *layout.sources, *layout.details, *(n for n in roles if n is not None))
    columns = {name: columns[name] for name in wanted}
    numbers = places + 1 if sheet.files else places
    return on_question(
        replace(sheet, columns=columns, numbers=numbers, index=None, notes=()), layout
    )


def _paired(part: Any, number: int) -> tuple[Any, None]:
    return part, None


def _check_index(specimen: Sheet) -> None:
    """Row numbers that start again in each partition are no ids; any other index is meant to be."""
    if specimen.index is not None and specimen.index.dtype.kind not in "iu":
        raise InputError(
            "The frame's index has repeats or gaps, so it cannot identify the items. Call "
            "reset_index(drop=True), or name the column of ids as `item`."
        )


def _with_a_repeat(specimen: Sheet, item: tuple[Any, ...]) -> Sheet:
    rows = np.append(np.arange(len(specimen) - 1), max(len(specimen) - 2, 0))
    repeated = {name: specimen[name].take(rows) for name in item}
    return replace(specimen, columns={**specimen.columns, **repeated})


def _given(gold: Any, specimen: Sheet, layout: Layout) -> Answers:
    """Gold from elsewhere. A series may be cut from the table, and that cannot be checked here."""
    name = getattr(gold, "name", None) if frames.library_of(gold) else None
    if name is not None and name in layout.sources:
        raise InputError(
            f"The gold is a series named {quoted(name)}, and so is a column of votes. If they are "
            "the same, give that name as `gold`; if not, rename the series."
        )
    item = () if layout.item == _IMPLICIT else layout.item
    if frames.is_pandas_series(gold) and gold.index.names == [None] and item:
        ids, index = specimen[item[0]].cells, specimen.index
        numbered = index is not None and ids.dtype.kind in "iu" and index.dtype.kind in "iu"
        if numbered and not np.array_equal(ids, specimen.index):  # type: ignore[arg-type]
            raise InputError(
                f"The gold's index could be the frame's rows or the ids in {quoted(item[0])}. "
                "Give gold.to_dict() for ids, or make the gold a column of the frame."
            )
    return as_answers(gold, item)


def _check_gold_size(n_votes: int) -> None:
    if n_votes > MAX_GOLD_VOTES:
        raise InputError(
            f"The items with known answers have over {MAX_GOLD_VOTES:,} votes, which is the limit "
            "for a table in parts. Keep the answers of a random sample. If a value such as -1 "
            "means that the answer is unknown, give it as `abstain`."
        )


def _changed() -> InputError:
    return InputError(
        "A partition came back with other rows, or in another order, when it was computed again. "
        "Write the frame to Parquet first, and label that."
    )


@dataclass(frozen=True, eq=False)
class _Count:
    """What one part holds. `first_rows` says where in the whole each of its sources first votes."""

    n_items: int
    n_cells: int
    is_long: bool
    fingerprint: int
    votes: Counter[Any]
    sources: NDArray[Any]
    first_rows: NDArray[np.intp]
    answers: tuple[Answers, ...]
    notes: tuple[str, ...]


def _count(
    sheet: Sheet | None, number: int, layout: Layout, tallied: bool, unknown: Collection[Hashable]
) -> tuple[Ballots | None, _Count | None]:
    if sheet is None or not len(sheet):
        return None, None
    if layout.question is None:
        refuse_mixed_questions(sheet, layout.details, layout.item)
    ballots = from_sheet(sheet, replace(layout, question=None, details=(), notes=()))[0]
    firsts = np.empty(0, np.intp)
    if layout.is_long:
        assert sheet.numbers is not None and ballots.voters is not None
        firsts = sheet.numbers[first_rows(ballots.voters, len(ballots.sources))]
    count = _Count(
        len(ballots.items),
        sum(map(len, ballots.columns)),
        ballots.rows is not None,
        _fingerprint(ballots.items),
        tally(ballots.columns) if tallied else Counter(),
        ballots.sources[: len(firsts)],
        firsts,
        tuple(_telling(answers.blanked(unknown)) for answers in ballots.answers),
        ballots.notes,
    )
    return replace(ballots, answers=()), count


def _telling(answers: Answers) -> Answers:
    """The known answers, the audit rows without one, and one blank to show that there are any."""
    kept = answers.labels.codes >= 0
    kept[kept.argmin() if len(kept) else slice(0)] = True
    if answers.purposes is not None:
        kept |= answers.purposes == Purpose.AUDIT
    return answers.take(np.flatnonzero(kept))


def _fingerprint(items: NDArray[Any]) -> int:
    """Changes with the order of the items, on which the places of the gold depend."""
    hashes = hash_ids(items[:: len(items) // 4096 + 1])
    return int(hashes @ np.arange(1, len(hashes) + 1, dtype=np.uint64)) + len(items)


@dataclass(eq=False)
class _Census:
    """The counts of the parts so far, added up."""

    sizes: list[int] = field(default_factory=list)
    fingerprints: list[int | None] = field(default_factory=list)
    votes: Counter[Any] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    n_cells: int = 0
    is_long: bool = False
    _voters: dict[str, tuple[int, Any]] = field(default_factory=dict)
    _answers: list[Answers] = field(default_factory=list)

    def add(self, count: _Count | None) -> None:
        start = sum(self.sizes)
        self.sizes.append(0 if count is None else count.n_items)
        self.fingerprints.append(None if count is None else count.fingerprint)
        if count is None:
            return
        add_tally(self.votes, count.votes.items())
        check_class_count(len(self.votes))
        self.notes += count.notes
        self.n_cells += count.n_cells
        self.is_long |= count.is_long
        firsts = zip(count.first_rows.tolist(), as_values(count.sources), strict=True)
        for text, first in zip(id_texts(count.sources), firsts, strict=True):
            self._voters[text] = min(self._voters.get(text, first), first)
        if len(self._voters) > MAX_SOURCES:
            Ballots(objects([]), self.sources(), ())  # refuses, before memory runs out
        for answers in count.answers:
            assert answers.rows is not None
            self._answers.append(replace(answers, rows=answers.rows.astype(np.intp) + start))
        _check_gold_size(sum(len(answers.labels) for answers in self._answers))

    def sources(self) -> NDArray[Any]:
        """Who voted, in order of first appearance."""
        return typed([name for _, name in sorted(self._voters.values(), key=lambda v: v[0])])

    def answers(self) -> tuple[Answers, ...]:
        """The gold that the table itself holds."""
        if not (parts := self._answers):
            return ()
        rows, purposes = (
            np.concatenate(arrays)
            if (arrays := [getattr(part, name) for part in parts])[0] is not None
            else None
            for name in ("rows", "purposes")
        )
        labels = stack_columns([part.labels for part in parts])
        return (Answers(labels, parts[0].origin, rows=rows, purposes=purposes),)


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
    ballots: Ballots | None, number: int, terms: _Terms, fingerprints: list[int | None]
) -> tuple[Votes, _Totals]:
    if fingerprints[number] != (None if ballots is None else _fingerprint(ballots.items)):
        raise _changed()
    if ballots is None:
        none = np.empty(0, np.int8)
        nothing = CodedColumn(np.empty((0, len(terms.sources)), np.int8), none)
        ballots = Ballots(none, terms.sources, (nothing,))
    elif ballots.rows is not None:
        ballots = ballots.against(terms.sources)
    elif terms.is_long:  # as the whole would be, since an item elsewhere has several rows
        ballots = as_long(ballots, np.arange(len(ballots.items)))
    table, left_out = encode(ballots, terms.codebook, terms.options)
    votes = Votes(
        ballots.items, terms.sources, terms.codebook.classes, table, library=terms.library
    )
    return votes, _Totals(table.voted_for(), table.n_votes, left_out)


def _with_gold(votes: Votes, number: int, gold: Gold, starts: NDArray[np.intp]) -> Votes:
    own = gold.take(slice(*gold.rows.searchsorted(starts[number : number + 2])))
    return replace(votes, gold=replace(own, rows=own.rows - starts[number]))

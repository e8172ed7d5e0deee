"""From a table in parts to integer codes, with everything decided as for the whole."""

from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.align import align
from adjudge.votes.codebook import Codebook
from adjudge.votes.column import objects, typed
from adjudge.votes.encode import LeftOut, encode
from adjudge.votes.gold import RawGold
from adjudge.votes.ids import find_ids
from adjudge.votes.inputs import ReadRequest, raw_gold
from adjudge.votes.items import ItemJoin, shown_columns
from adjudge.votes.matching import encode_gold
from adjudge.votes.model import Gold, Votes
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.partitioned.grouping import Grouped, grouped
from adjudge.votes.partitioned.ids import PartitionedIds
from adjudge.votes.partitioned.parts import PartitionedTable, Parts
from adjudge.votes.partitioned.sample import changed, read_and_sample
from adjudge.votes.partitioned.totals import (
    PartitionReader,
    PartitionTotals,
    check_gold_size,
    fingerprint,
)
from adjudge.votes.raw import RawVotes, blank_rows_notes, varying_notes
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
        by_source: How many votes each source cast.
        voted_for: Which classes get a vote.
        is_lazy: The table is a Dask frame.
    """

    parts: Parts
    outline: Votes
    starts: NDArray[np.intp]
    gold: Gold
    by_source: NDArray[np.intp]
    voted_for: NDArray[np.bool_]
    is_lazy: bool

    @property
    def n_items(self) -> int:
        return int(self.starts[-1])

    @property
    def n_votes(self) -> int:
        return int(self.by_source.sum())

    def like(self, outline: Votes) -> "PartitionedVotes":
        """These votes in the terms of their outline, after `align`. Classes may only be added."""
        same = np.array_equal(outline.sources, self.outline.sources)
        n_added = len(outline.classes) - len(self.outline.classes)
        parts = self.parts if same and not n_added else self.parts.then(_aligned, outline)
        voted_for = np.pad(self.voted_for, (0, n_added))
        return replace(self, parts=parts, outline=outline, voted_for=voted_for)


def _aligned(votes: Votes, number: int, outline: Votes) -> Votes:
    return align(votes, outline.sources, outline.classes)


def read_partitions(
    table: PartitionedTable, request: ReadRequest, *, with_gold: bool = True
) -> PartitionedVotes:
    """As `load_votes`. Without gold, a column of it is still no source, but it is not read."""
    with grouped(table, read_and_sample(table, request.options), request) as groups:
        sample, schema, options = groups.schema_sample, groups.schema, groups.request.options
        given = [_given(part, sample, schema, request) for part in request.given_gold]
        reader, totals = _reader(groups, request, with_gold)
        raw_parts = groups.parts.then(reader).keep("Counting", totals.add)
    del groups  # with it goes the room that the first reading takes on disk
    ids = PartitionedIds(raw_parts, np.cumsum([0, *totals.sizes]))
    whole = _whole(ids, sample, reader, totals)
    settled = settle(whole, given, request.classes, options, totals.values, ids.locate)
    codebook = settled.codebook
    gold = encode_gold(settled.gold, codebook, whole.items)
    check_gold_size(len(gold) * totals.n_cells // max(len(ids), 1))

    dense = DenseTable(np.empty((0, len(whole.sources)), np.int8), len(codebook.classes))
    outline = Votes(
        objects([]),
        whole.sources,
        codebook.classes,
        dense.sparse() if totals.is_long and dense.n_classes else dense,
        details=whole.details,
        library=sample.library,
        shown=whole.shown,
        id_columns=schema.item,
    )
    encoded = _Encoded.nothing(outline)
    encoder = _Encoder(outline, codebook, reader.options, totals.is_long, totals.fingerprints)
    parts = raw_parts.then(encoder).keep("Encoding", encoded.add).then(_with_gold, gold, ids.starts)
    notes = settled.notes_with(encoded.left_out, whole)
    outline = replace(outline, notes=notes, paths=table.paths)
    return PartitionedVotes(
        parts, outline, ids.starts, gold, encoded.by_source, encoded.voted_for, table.is_lazy
    )


def _reader(
    groups: Grouped, request: ReadRequest, with_gold: bool
) -> tuple[PartitionReader, PartitionTotals]:
    schema, options = groups.schema, groups.request.options
    details, items = list(map(str, schema.metadata(groups.schema_sample))), options.get("items")
    join = None if items is None else ItemJoin.of(items, schema.item, details)
    name = request.gold_column
    if name is not None and schema.gold is None and (join is None or name not in join.added):
        raise InputError(f"`gold` is {quoted(name)}, but there is no such file or column.")
    reader = PartitionReader(
        schema,
        tuple(groups.schema_sample.columns),
        {**options, "items": None},
        name,
        join,
        with_gold,
        counts_values=request.classes is None,
        unknown=class_keys(["", *as_list(options.get("abstain"))]),
    )
    return reader, PartitionTotals(details, np.zeros(0 if items is None else len(items), bool))


def _whole(
    ids: PartitionedIds, sample: RawTable, reader: PartitionReader, totals: PartitionTotals
) -> RawVotes:
    """What is known of the whole table: all but its votes, and the values of its details."""
    schema, names = reader.schema, totals.details
    varying = [name for name in map(str, schema.metadata(sample)) if name not in names]
    notes = [*sample.notes, *blank_rows_notes(totals.n_blank_rows), *schema.notes]
    notes += varying_notes(varying)
    if reader.items is not None:
        n_used = int(totals.is_described.sum())
        notes += reader.items.notes(totals.n_undescribed, n_used, totals.first_keys)
        names = [*names, *reader.items.added]
    details = {name: objects([]) for name in names if name != reader.gold_column}
    return RawVotes(
        cast(NDArray[Any], ids),  # it has a length and an id at each place, as the array would
        totals.sources() if schema.is_long else typed(schema.sources),
        (),
        answers=totals.answers(),
        textual=schema.parse is not None,
        details=details,
        shown=shown_columns(details, reader.options),
        notes=tuple(notes),
    )


def _given(gold: Any, sample: RawTable, schema: Schema, request: ReadRequest) -> RawGold:
    """Gold from elsewhere. A series may be cut from the table, and that cannot be checked here."""
    answers, item, index = raw_gold(gold, schema, request), schema.item, sample.index
    if answers.name is not None and answers.name in schema.sources:
        raise InputError(
            f"The gold is a series named {quoted(answers.name)}, and so is a column of votes. If "
            "they are the same, give that name as `gold`; if not, rename the series."
        )
    if answers.by_index and item and index is not None and index.dtype.kind in "iu":
        ids = sample[item[0]].cells
        if ids.dtype.kind in "iu" and not np.array_equal(ids, index):
            raise InputError(
                f"The gold's index could be the frame's rows or the ids in {quoted(item[0])}. "
                "Give gold.to_dict() for ids, or make the gold a column of the frame."
            )
    return answers


@dataclass(eq=False)
class _Encoded:
    """What encoding found, in one part or in all."""

    voted_for: NDArray[np.bool_]
    by_source: NDArray[np.intp]
    left_out: LeftOut = field(default_factory=LeftOut)

    @classmethod
    def nothing(cls, outline: Votes) -> "_Encoded":
        return cls(np.zeros(len(outline.classes), bool), np.zeros(outline.n_sources, np.intp))

    def add(self, other: "_Encoded") -> None:
        self.voted_for |= other.voted_for
        self.by_source += other.by_source
        self.left_out.add(other.left_out)


@dataclass(frozen=True, eq=False)
class _Encoder:
    """Encodes each part with what was settled for the whole."""

    outline: Votes
    codebook: Codebook
    options: ReadOptions
    is_long: bool
    fingerprints: list[int | None]

    def __call__(self, raw: RawVotes | None, number: int) -> tuple[Votes, _Encoded]:
        outline = self.outline
        if self.fingerprints[number] != (None if raw is None else fingerprint(raw.items)):
            raise changed()
        if raw is None or not len(raw.items):
            empty = replace(outline, items=np.empty(0, np.int8))
            return empty, _Encoded.nothing(outline)
        if raw.voters is not None:
            if ((places := find_ids(raw.sources, outline.sources)) < 0).any():
                raise changed()
            raw = replace(raw, sources=outline.sources, voters=places[raw.voters])
        elif self.is_long:  # as the whole would be, since an item elsewhere has several rows
            raw = raw.long()
        table, left_out = encode(raw, self.codebook, self.options)
        details = {name: raw.details[name] for name in outline.details}
        votes = replace(outline, items=raw.items, table=table, details=details)
        return votes, _Encoded(table.voted_for(), table.votes_by_source(), left_out)


def _with_gold(votes: Votes, number: int, gold: Gold, starts: NDArray[np.intp]) -> Votes:
    own = gold.take(slice(*gold.rows.searchsorted(starts[number : number + 2])))
    return replace(votes, gold=replace(own, rows=own.rows - starts[number]))

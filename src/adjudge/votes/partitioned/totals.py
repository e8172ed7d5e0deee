"""Each part's raw votes, and what the parts hold between them: items, sources, values and gold."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.classes import ValueCounts
from adjudge.votes.column import Column, as_values, first_rows, objects, typed
from adjudge.votes.gold import RawGold
from adjudge.votes.ids import hash_ids, id_texts, joint_ids, tidy_ids
from adjudge.votes.items import ItemJoin
from adjudge.votes.limits import MAX_GOLD_VOTES
from adjudge.votes.model import Purpose
from adjudge.votes.options import ReadOptions
from adjudge.votes.partitioned.parts import flatten_partition
from adjudge.votes.raw import RawVotes, check_source_count, on_question, raw_votes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.stack import stack_columns
from adjudge.votes.wording import listing


def check_gold_size(n_votes: int) -> None:
    if n_votes > MAX_GOLD_VOTES:
        raise InputError(
            f"The items with known answers have over {MAX_GOLD_VOTES:,} votes, which is the limit "
            "for a table in parts. Keep the answers of a random sample. If a value such as -1 "
            "means that the answer is unknown, give it as `abstain`."
        )


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """How to read each part, as decided on the sample.

    Attributes:
        schema: The roles of the columns.
        columns: All the columns of the flattened sample.
        options: What the user declared.
        gold_column: The declared column of known answers.
        items: The table of items to join.
        with_gold: Whether to keep the known answers.
        counts_values: Whether the classes have yet to be found.
        unknown: The keys of the values that mean no answer.
    """

    schema: Schema
    columns: tuple[Any, ...]
    options: ReadOptions
    gold_column: str | None
    items: ItemJoin | None
    with_gold: bool
    counts_values: bool
    unknown: Collection[Hashable]

    def __call__(
        self, table: RawTable | None, number: int
    ) -> tuple[RawVotes | None, "_Summary | None"]:
        if table is None or not len(table := self._flattened(table)):
            return None, None
        raw, rows = raw_votes(table, replace(self.schema, question=None, notes=()))
        own_details, item_rows, first_keys = tuple(raw.details), None, raw.items[:3]
        if self.items is not None:
            first_keys = self.items.keys(raw)[:3]
            raw, item_rows = self.items.apply(raw)
        answers, details = list(raw.answers), dict(raw.details)
        if self.gold_column in details:
            labels = Column(details.pop(self.gold_column))
            answers.append(RawGold(labels, rows=np.arange(len(labels))).as_column(self.gold_column))
        summary = _Summary(
            n_items=len(raw.items),
            n_cells=sum(map(len, raw.columns)),
            n_blank_rows=len(table) - len(rows),
            is_long=raw.rows is not None,
            fingerprint=fingerprint(raw.items),
            values=ValueCounts.of(raw) if self.counts_values else ValueCounts(),
            first_votes=self._first_votes(table, raw),
            answers=[_known_answers(a.blanked(self.unknown)) for a in answers if self.with_gold],
            details=own_details,
            item_rows=item_rows,
            first_keys=first_keys,
        )
        return replace(raw, answers=(), details=details), summary

    def _flattened(self, table: RawTable) -> RawTable:
        flat = flatten_partition(table, self.options, self.columns, [self.gold_column])
        unseen = [name for name in flat.columns if name not in self.columns]
        unseen = [name for name in unseen if name not in table.columns]
        if unseen and not self.schema.is_long and self.options.get("sources") is None:
            raise InputError(
                f"{listing(unseen)} turn up in too few rows of {table.origin} to tell whether "
                "they hold votes. List all the `sources`."
            )
        return on_question(flat, self.schema)

    def _first_votes(self, table: RawTable, raw: RawVotes) -> dict[str, tuple[int, int, Any]]:
        """For each source of a long table: the row of its first vote, its rank here, its name."""
        if not self.schema.is_long:
            return {}
        assert table.numbers is not None and raw.voters is not None
        numbers = table.numbers
        if len(raw.voters) < len(table):  # rows without an item were left out
            ids = tidy_ids(joint_ids([table[name] for name in self.schema.item]), trim=False)
            numbers = numbers[ids.codes >= 0]
        rows = numbers[first_rows(raw.voters, len(raw.sources))].tolist()
        firsts = zip(rows, range(len(rows)), as_values(raw.sources), strict=True)
        return dict(zip(id_texts(raw.sources), firsts, strict=True))


@dataclass(frozen=True, eq=False)
class _Summary:
    """What one part adds to the `PartitionTotals`."""

    n_items: int
    n_cells: int
    n_blank_rows: int
    is_long: bool
    fingerprint: int
    values: ValueCounts
    first_votes: dict[str, tuple[int, int, Any]]
    answers: list[RawGold]
    details: tuple[str, ...]
    item_rows: NDArray[np.intp] | None
    first_keys: NDArray[Any]


def _known_answers(answers: RawGold) -> RawGold:
    """The known answers, the audit rows without one, and one blank to show that there are any."""
    kept = answers.labels.codes >= 0
    kept[kept.argmin() if len(kept) else slice(0)] = True
    if answers.purposes is not None:
        kept |= answers.purposes == Purpose.AUDIT
    return answers.take(np.flatnonzero(kept))


def fingerprint(items: NDArray[Any]) -> int:
    """Changes with the order of the items, on which the places of the gold depend."""
    hashes = hash_ids(items[:: len(items) // 4096 + 1])
    return int(hashes @ np.arange(1, len(hashes) + 1, dtype=np.uint64)) + len(items)


@dataclass(eq=False)
class PartitionTotals:
    """The summaries of the parts so far, added up.

    Attributes:
        details: The columns that have one value per item in every part.
        is_described: Which rows of the table of items belong to an item with votes.
        sizes: How many items each part has.
        fingerprints: Of each part's ids.
        n_undescribed: How many items have no row in the table of items.
        first_keys: The first ids that were looked for in that table.
    """

    details: list[str]
    is_described: NDArray[np.bool_]
    sizes: list[int] = field(default_factory=list)
    fingerprints: list[int | None] = field(default_factory=list)
    values: ValueCounts = field(default_factory=ValueCounts)
    n_cells: int = 0
    n_blank_rows: int = 0
    n_undescribed: int = 0
    first_keys: NDArray[Any] = field(default_factory=lambda: objects([]))
    is_long: bool = False
    _first_votes: dict[str, tuple[int, int, Any]] = field(default_factory=dict)
    _answers: list[RawGold] = field(default_factory=list)

    def add(self, part: _Summary | None) -> None:
        start = sum(self.sizes)
        self.sizes.append(0 if part is None else part.n_items)
        self.fingerprints.append(None if part is None else part.fingerprint)
        if part is None:
            return
        self.values.add(part.values)
        self.n_cells += part.n_cells
        self.n_blank_rows += part.n_blank_rows
        self.is_long |= part.is_long
        self.details = [name for name in self.details if name in part.details]
        self.first_keys = self.first_keys if start else part.first_keys
        if part.item_rows is not None:
            self.is_described[part.item_rows[part.item_rows >= 0]] = True
            self.n_undescribed += int(np.count_nonzero(part.item_rows < 0))
        for text, first in part.first_votes.items():
            self._first_votes[text] = min(self._first_votes.get(text, first), first)
        check_source_count(len(self._first_votes))
        for answers in part.answers:
            assert answers.rows is not None
            self._answers.append(replace(answers, rows=answers.rows.astype(np.intp) + start))
        check_gold_size(sum(len(answers.labels) for answers in self._answers))

    def sources(self) -> NDArray[Any]:
        """Who voted in a long table, in order of first appearance."""
        return typed([name for *_, name in sorted(self._first_votes.values())])

    def answers(self) -> tuple[RawGold, ...]:
        """The gold that the table itself holds."""
        origins = dict.fromkeys(part.origin for part in self._answers)
        return tuple(_stacked([p for p in self._answers if p.origin == o]) for o in origins)


def _stacked(parts: list[RawGold]) -> RawGold:
    marks = [part.purposes for part in parts if part.purposes is not None]
    return RawGold(
        stack_columns([part.labels for part in parts]),
        parts[0].origin,
        rows=np.concatenate([part.rows for part in parts if part.rows is not None]),
        purposes=np.concatenate(marks) if marks else None,
        design={n: stack_columns([part.design[n] for part in parts]) for n in parts[0].design},
        is_column=True,
    )

"""What the parts hold between them: items, sources, values and known answers."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.classes import ValueCounts
from adjudge.votes.column import (
    as_values,
    first_rows,
    typed,
)
from adjudge.votes.gold import RawGold
from adjudge.votes.ids import hash_ids, id_texts
from adjudge.votes.limits import MAX_GOLD_VOTES
from adjudge.votes.model import Purpose
from adjudge.votes.raw import RawVotes, check_source_count, raw_votes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.stack import stack_columns


def check_gold_size(n_votes: int) -> None:
    if n_votes > MAX_GOLD_VOTES:
        raise InputError(
            f"The items with known answers have over {MAX_GOLD_VOTES:,} votes, which is the limit "
            "for a table in parts. Keep the answers of a random sample. If a value such as -1 "
            "means that the answer is unknown, give it as `abstain`."
        )


@dataclass(frozen=True, eq=False)
class _Count:
    """What one part holds. `first_rows` says where in the whole each of its sources first votes."""

    n_items: int
    n_cells: int
    is_long: bool
    fingerprint: int
    votes: ValueCounts
    sources: NDArray[Any]
    first_rows: NDArray[np.intp]
    answers: tuple[RawGold, ...]
    notes: tuple[str, ...]


def count_part(
    sheet: RawTable | None,
    number: int,
    layout: Schema,
    tallied: bool,
    unknown: Collection[Hashable],
) -> tuple[RawVotes | None, _Count | None]:
    if sheet is None or not len(sheet):
        return None, None
    ballots = raw_votes(sheet, replace(layout, question=None, notes=()))[0]
    firsts = np.empty(0, np.intp)
    if layout.is_long:
        assert sheet.numbers is not None and ballots.voters is not None
        firsts = sheet.numbers[first_rows(ballots.voters, len(ballots.sources))]
    count = _Count(
        len(ballots.items),
        sum(map(len, ballots.columns)),
        ballots.rows is not None,
        fingerprint(ballots.items),
        ValueCounts.of(ballots) if tallied else ValueCounts(),
        ballots.sources[: len(firsts)],
        firsts,
        tuple(_telling(answers.blanked(unknown)) for answers in ballots.answers),
        ballots.notes,
    )
    return replace(ballots, answers=(), details={}), count


def _telling(answers: RawGold) -> RawGold:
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
class Census:
    """The counts of the parts so far, added up."""

    sizes: list[int] = field(default_factory=list)
    fingerprints: list[int | None] = field(default_factory=list)
    votes: ValueCounts = field(default_factory=ValueCounts)
    notes: list[str] = field(default_factory=list)
    n_cells: int = 0
    is_long: bool = False
    _voters: dict[str, tuple[int, Any]] = field(default_factory=dict)
    _answers: list[RawGold] = field(default_factory=list)

    def add(self, count: _Count | None) -> None:
        start = sum(self.sizes)
        self.sizes.append(0 if count is None else count.n_items)
        self.fingerprints.append(None if count is None else count.fingerprint)
        if count is None:
            return
        self.votes.add(count.votes)
        self.notes += count.notes
        self.n_cells += count.n_cells
        self.is_long |= count.is_long
        firsts = zip(count.first_rows.tolist(), as_values(count.sources), strict=True)
        for text, first in zip(id_texts(count.sources), firsts, strict=True):
            self._voters[text] = min(self._voters.get(text, first), first)
        check_source_count(len(self._voters))
        for answers in count.answers:
            assert answers.rows is not None
            self._answers.append(replace(answers, rows=answers.rows.astype(np.intp) + start))
        check_gold_size(sum(len(answers.labels) for answers in self._answers))

    def sources(self) -> NDArray[Any]:
        """Who voted, in order of first appearance."""
        return typed([name for _, name in sorted(self._voters.values(), key=lambda v: v[0])])

    def answers(self) -> tuple[RawGold, ...]:
        """The gold that the table itself holds."""
        if not (parts := self._answers):
            return ()
        rows = np.concatenate([part.rows for part in parts if part.rows is not None])
        marks = [part.purposes for part in parts if part.purposes is not None]
        purposes = np.concatenate(marks) if marks else None
        labels = stack_columns([part.labels for part in parts])
        return (RawGold(labels, parts[0].origin, rows=rows, purposes=purposes),)

"""What is known of the items beside their votes: a second table, and the columns to show."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.gold import item_columns
from adjudge.votes.ids import find_ids, joint_ids, tidy_ids
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.wording import counted, listing, quoted


def with_items(raw: RawVotes, table: RawTable, item: Sequence[Any]) -> RawVotes:
    """The votes with the columns of `table` among their details, matched by id."""
    join = ItemJoin.of(table, item, raw.details)
    joined, rows = join.apply(raw)
    n_missing, n_used = int(np.count_nonzero(rows < 0)), len(np.unique(rows[rows >= 0]))
    return replace(joined, notes=(*raw.notes, *join.notes(n_missing, n_used, join.keys(raw)[:3])))


@dataclass(frozen=True, eq=False)
class ItemJoin:
    """A table of items, ready to be joined to votes or to each partition of them.

    Attributes:
        table: The items.
        ids: The id in each of its rows.
        by: The votes' details that make up those ids; none where they are the items' own.
        added: The table's column for each new detail.
    """

    table: RawTable
    ids: NDArray[Any]
    by: tuple[str, ...]
    added: dict[str, Any]

    @classmethod
    def of(cls, table: RawTable, item: Sequence[Any], details: Collection[str]) -> "ItemJoin":
        """`item` is what the votes call their ids, and `details` are their other columns.

        A table that has only some of the ids' columns, such as a prompt's id but not the system,
        describes every item that agrees in them.
        """
        partial = [name for name in item if table.find(name) is not None and str(name) in details]
        own = item_columns(table, partial or item)
        if not own and table.index is None:
            raise InputError(
                f"No column of {table.origin} identifies the items: it has "
                f"{listing(table.columns, 12)}. Call it 'item', or as the votes call theirs."
            )
        ids = joint_ids([table[name] for name in own]) if own else Column(np.asarray(table.index))
        refuse_repeated_ids(ids, table.origin)
        added = {
            f"items.{name}" if str(name) in details else str(name): name
            for name in table.columns
            if name not in own
        }
        return cls(
            table, ids.cells, () if table.named(["item"]) else tuple(map(str, partial)), added
        )

    def keys(self, raw: RawVotes) -> NDArray[Any]:
        if not self.by:
            return raw.items
        return joint_ids([Column(raw.details[name]) for name in self.by]).cells

    def apply(self, raw: RawVotes) -> tuple[RawVotes, NDArray[np.intp]]:
        """The votes with the new details, and each item's row in the table, or -1."""
        rows = find_ids(self.keys(raw), self.ids)
        added = {detail: _at(self.table[name], rows) for detail, name in self.added.items()}
        return replace(raw, details={**raw.details, **added}), rows

    def notes(self, n_missing: int, n_used: int, first_keys: NDArray[Any]) -> list[str]:
        """From how many items had no row, and how many rows had an item, which some must have."""
        origin = self.table.origin
        if not n_used:
            raise InputError(
                f"No item in {origin} is among the votes: it has {listing(self.ids[:3])}, and "
                f"the votes have {listing(first_keys)}. Use the same ids in both."
            )
        notes = [f"Read {listing(self.added, 8)} from {origin}."]
        if n_missing:
            notes.append(f"{origin} has no row for {counted(n_missing, 'item')}.")
        if n_unused := len(self.table) - n_used:
            notes.append(f"Left out {counted(n_unused, 'row')} of {origin} with no votes.")
        return notes


def refuse_repeated_ids(ids: Column, origin: str) -> None:
    ids = tidy_ids(ids, trim=True)
    if ids.counts.max(initial=0) > 1:
        twice = ids.distinct[ids.counts.argmax()]
        raise InputError(f"{origin} has two rows for the item {quoted(twice)}. Remove one.")


def _at(column: Column, rows: NDArray[np.intp]) -> NDArray[Any]:
    cells = column.cells if rows.min(initial=0) >= 0 else objects([*as_values(column.cells), None])
    return cells[rows]


def shown_columns(details: Mapping[str, Any], options: ReadOptions) -> tuple[str, ...]:
    """The columns that `show` names; by default, the one that is plainly named as the text."""
    by_key = {names.name_key(name): name for name in reversed(list(details))}
    if options.get("show") is None:
        # Crowd platforms put "Input" before the name of each of the item's columns, and a
        # column of `items` gets that word where the votes have one of the same name.
        keys = (prefix + key for key in names.TEXT for prefix in ("items", "", "input"))
        return tuple([by_key[key] for key in keys if key in by_key][:1])
    wanted = [str(name) for name in as_list(options["show"])]
    found = [name if name in details else by_key.get(names.name_key(name)) for name in wanted]
    if None in found:
        raise InputError(
            f"`show` names {quoted(wanted[found.index(None)])}, but beside their ids, votes and "
            f"gold the items have {listing(details, 20) or 'no column'}. Name one of those, or "
            "give a second table as `items`."
        )
    return tuple(dict.fromkeys(filter(None, found)))

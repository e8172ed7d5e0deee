"""What is known of the items beside their votes: a second table, and the columns to show."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import Column, as_values, is_unique, objects
from adjudge.votes.gold import item_columns
from adjudge.votes.ids import find_ids, joint_ids, tidy_ids
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.wording import counted, listing, quoted


def with_items(raw: RawVotes, table: RawTable, item: Sequence[Any]) -> RawVotes:
    """The votes with the columns of `table` among their details, matched by id.

    `item` is what the votes call their ids. A table that has only some of those columns, such as
    a prompt's id but not the system, describes every item that agrees in them.
    """
    partial = [name for name in item if table.find(name) is not None and str(name) in raw.details]
    own = item_columns(table, partial or item)
    if not own and table.index is None:
        raise InputError(
            f"No column of {table.origin} identifies the items: it has "
            f"{listing(table.columns, 12)}. Call it 'item', or as the votes call theirs."
        )
    ids = joint_ids([table[name] for name in own]) if own else Column(np.asarray(table.index))
    if not is_unique(tidied := tidy_ids(ids, trim=True)):
        twice = tidied.distinct[tidied.counts.argmax()] if len(tidied.distinct) else None
        raise InputError(f"{table.origin} has two rows for the item {quoted(twice)}. Remove one.")
    keys = raw.items
    if partial and not table.named(["item"]):
        keys = joint_ids([Column(raw.details[str(name)]) for name in partial]).cells
    rows = find_ids(keys, ids.cells)
    if (rows < 0).all():
        raise InputError(
            f"No item in {table.origin} is among the votes: it has {listing(ids.cells[:3])}, and "
            f"the votes have {listing(keys[:3])}. Use the same ids in both."
        )
    added = {
        f"items.{name}" if str(name) in raw.details else str(name): _at(column, rows)
        for name, column in table.columns.items()
        if name not in own
    }
    notes = [f"Read {listing(added, 8)} from {table.origin}."]
    if n_missing := int(np.count_nonzero(rows < 0)):
        notes.append(f"{table.origin} has no row for {counted(n_missing, 'item')}.")
    if n_unused := len(table) - len(np.unique(rows[rows >= 0])):
        notes.append(f"Left out {counted(n_unused, 'row')} of {table.origin} with no votes.")
    return replace(raw, details={**raw.details, **added}, notes=(*raw.notes, *notes))


def _at(column: Column, rows: NDArray[np.intp]) -> NDArray[Any]:
    cells = column.cells if rows.min() >= 0 else objects([*as_values(column.cells), None])
    return cells[rows]


def shown_columns(details: Mapping[str, Any], options: ReadOptions) -> tuple[str, ...]:
    """The columns that `show` names; by default, the one that is plainly named as the text."""
    by_key = {names.name_key(name): name for name in reversed(list(details))}
    if options.get("show") is None:
        # Crowd platforms put "Input" before the name of each of the item's columns.
        keys = (prefix + key for key in names.TEXT for prefix in ("", "input"))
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

"""The schema of a table in parts, and its rows grouped so that no item lies in two parts.

Hashes of the ids show whether anything has to move. Usually nothing does, or only the rows of an
item that runs across the end of a part. Otherwise the table's engine regroups all the rows.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes.column import as_values, is_unique
from adjudge.votes.ids import Hashes, hash_ids, joint_ids
from adjudge.votes.inputs import ReadRequest, schema_for
from adjudge.votes.nested import EACH, flatten
from adjudge.votes.partitioned.parts import ItemKey, PartitionedTable, Parts
from adjudge.votes.partitioned.sample import StoredTable
from adjudge.votes.raw import on_question, unfit_index
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.stack import stack_raw_tables
from adjudge.votes.wording import quoted

_BLANK = hash_ids([""])[0]
_KEYS_AT_ONCE = 16_000_000


@dataclass(frozen=True, eq=False)
class Grouped:
    """Parts with no item in common, in the order in which the items first appear.

    Attributes:
        parts: The rows, not yet flattened.
        schema_sample: The flattened sample.
        schema: The roles of its columns.
        request: The request, with the options that any nested paths imply.
    """

    parts: Parts
    schema_sample: RawTable
    schema: Schema
    request: ReadRequest


@contextmanager
def grouped(
    table: PartitionedTable, stored: StoredTable, request: ReadRequest
) -> Iterator[Grouped]:
    """The parts can be read until the block ends."""
    sample, options = flatten(stored.schema_sample, request.options, [request.gold_column])
    request = replace(request, options=options)
    schema, parts = schema_for(sample, request), stored.parts
    while not _goes_by_rows(schema, stored.schema_sample):
        key = _item_key(schema, sample, stored.schema_sample)
        overlap = _Overlap() if _is_scattered(key, stored) else _find_overlap(parts, key)
        if overlap.has_repeats and is_unique(joint_ids([sample[name] for name in schema.item])):
            # A column may have been taken for the ids only because the sample shows no repeat.
            sample, earlier = _with_a_repeat(sample, schema.item), schema
            if (schema := schema_for(sample, request)).item != earlier.item:
                continue
        if overlap.tails is None:
            with table.regrouped(parts, key, stored.schema_sample, int(stored.starts[-1])) as moved:
                yield Grouped(moved, sample, schema, request)
        else:
            yield Grouped(parts.then(_joined, overlap.tails), sample, schema, request)
        return
    if sample.index is None:
        parts = parts.then(_indexed_by_position)
    elif _find_overlap(parts, ItemKey(())).has_repeats:
        # Row numbers may start again in each partition; any other index is meant as ids.
        if sample.index.dtype.kind not in "iu":
            raise unfit_index()
        parts = parts.then(_indexed_by_position)
    yield Grouped(parts, sample, schema, request)


def _goes_by_rows(schema: Schema, unflattened: RawTable) -> bool:
    """Whether the index or the position is the id. Flattening a list makes it a column, "row"."""
    return not schema.item or (schema.item == ("row",) and "row" not in unflattened.columns)


def _item_key(schema: Schema, sample: RawTable, unflattened: RawTable) -> ItemKey:
    for name in schema.item:
        if name not in unflattened.columns and EACH in name:
            raise InputError(
                f"The ids at {quoted(name)} are inside lists, which a table this large cannot be "
                "grouped by. Give each member of those lists a row of its own."
            )
    if schema.question is None or (name := schema.question[0]) not in unflattened.columns:
        return ItemKey(schema.item)
    return ItemKey(schema.item, (name, as_values(on_question(sample, schema)[name].distinct)))


def _is_scattered(key: ItemKey, stored: StoredTable) -> bool:
    """Whether the sample already shows an item in two parts that are not neighbours."""
    sample = stored.schema_sample
    assert sample.numbers is not None
    keys = key.of(sample)
    order = np.argsort(keys, kind="stable")
    parts = stored.starts.searchsorted(sample.numbers[order] - bool(sample.files), "right")
    is_same = (np.diff(keys[order]) == 0) & (keys[order][1:] != _BLANK)
    return bool((is_same & (np.diff(parts) > 1)).any())


@dataclass(frozen=True, eq=False)
class _Overlap:
    """How the items lie in the parts.

    Attributes:
        tails: By number of part, its first rows where they continue the last item of the part
            before. None if other rows are out of place too.
        has_repeats: Some item has several rows.
    """

    tails: dict[int, RawTable] | None = None
    has_repeats: bool = True


@dataclass(frozen=True, eq=False)
class _Ends:
    """A part's first and last key, and the rows of its first item if those all stand together."""

    first: np.uint64
    last: np.uint64
    first_rows: RawTable | None
    n_ids: int
    n_items: int


def _find_overlap(parts: Parts, key: ItemKey) -> _Overlap:
    ends: list[_Ends] = []
    keys = parts.then(_keys_and_ends, key).keep("Hashing ids", ends.append)
    tails = {
        number: part.first_rows
        for number, (before, part) in enumerate(pairwise(ends), start=1)
        if part.first_rows is not None and before.last == part.first != _BLANK
    }
    n_rounds, n_shared = sum(part.n_items for part in ends) // _KEYS_AT_ONCE + 1, 0
    for turn in range(n_rounds):
        some = np.concatenate(list(keys.then(_in_turn, turn, n_rounds).each("Matching ids")))
        some.sort()
        n_shared += int(np.count_nonzero(some[1:] == some[:-1]))
    has_repeats = n_shared > 0 or any(part.n_items < part.n_ids for part in ends)
    return _Overlap(tails if n_shared == len(tails) else None, has_repeats)


def _keys_and_ends(table: RawTable, number: int, key: ItemKey) -> tuple[Hashes, _Ends]:
    """The sorted keys of the part's items."""
    if not len(keys := key.of(table)):
        return keys, _Ends(_BLANK, _BLANK, None, 0, 0)
    runs = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    items = np.sort(keys[runs])
    items = items[np.append(True, items[1:] != items[:-1]) & (items != _BLANK)]
    is_whole = len(runs) > 1 and keys[0] not in keys[runs[1:]]
    first_rows = table.take(np.arange(runs[1])) if is_whole else None
    return items, _Ends(keys[0], keys[-1], first_rows, int((keys != _BLANK).sum()), len(items))


def _in_turn(keys: Hashes, number: int, turn: int, n_turns: int) -> Hashes:
    """The sorted keys that lie in one of so many equal ranges."""
    low, high = (np.uint64((2**64 - 1) * end // n_turns) for end in (turn, turn + 1))
    return keys[keys.searchsorted(low) : keys.searchsorted(high)].copy()


def _joined(table: RawTable, number: int, tails: dict[int, RawTable]) -> RawTable:
    if number in tails:
        table = table.take(slice(len(tails[number]), None))
    return stack_raw_tables([table, tails[number + 1]]) if number + 1 in tails else table


def _indexed_by_position(table: RawTable, number: int) -> RawTable:
    assert table.numbers is not None
    return replace(table, index=table.numbers.astype(np.int64) - bool(table.files))


def _with_a_repeat(sample: RawTable, item: tuple[Any, ...]) -> RawTable:
    rows = np.append(np.arange(len(sample) - 1), max(len(sample) - 2, 0))
    repeated = {name: sample[name].take(rows) for name in item}
    return replace(sample, columns={**sample.columns, **repeated})

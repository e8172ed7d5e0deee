"""Bring all the rows of an item into one part, and keep the items in order of first appearance.

Usually nothing has to move, or only the few items that lie across the end of a file. Otherwise the
rows are exchanged twice: by a hash of the id, which shows where each item first appears, and then
by that place.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.votes.column import Column, code_type, first_rows
from adjudge.votes.ids import Hashes, hash_ids, joint_ids
from adjudge.votes.partitioned.parts import Parts
from adjudge.votes.partitioned.survey import FEW_VALUES
from adjudge.votes.raw_table import RawTable
from adjudge.votes.stack import stack_raw_tables

_SALT = 0x5EED0FA11  # so that where an item goes has no bearing on the sample or the audit
_BLANK = hash_ids([""], _SALT)
_MARKS_PER_PART = 256


@dataclass(frozen=True, eq=False)
class Keyed:
    """Numbered rows, each with a key that all the rows of its item share."""

    sheet: RawTable
    keys: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Shared:
    """The sorted keys of the items that are in several places, and the first part of each."""

    keys: Hashes
    homes: NDArray[np.intp]

    @property
    def has_ids(self) -> bool:
        return bool((self.keys != _BLANK).any())


def keyed(sheet: RawTable, number: int, item: tuple[Any, ...]) -> Keyed:
    ids = joint_ids([sheet[name] for name in item])
    if not ids.is_coded and ids.cells.dtype.kind in "iu":
        return Keyed(sheet, hash_ids(ids.cells, _SALT))
    return Keyed(sheet, np.append(hash_ids(ids.distinct, _SALT), _BLANK)[ids.codes])


def find_shared(rows: Parts, n_rows: int, *, within_parts: bool) -> Shared | None:
    """The items in more than one part, or in more than one row; None where they are many."""
    buckets = rows.then(_send_keys, len(rows), within_parts).exchange("Matching ids")
    found = list(buckets.then(_repeated, _few(n_rows, len(rows))).each("Matching ids"))
    if any(shared is None for shared in found):
        return None
    keys, homes = np.concatenate([s.keys for s in found]), np.concatenate([s.homes for s in found])
    return Shared(keys, homes)


def regroup(rows: Parts, n_rows: int, shared: Shared | None) -> Parts:
    """Sheets with no item in common."""
    if shared is None:
        return _shuffled(rows)
    if not len(shared.keys):
        return rows.then(_sheet)
    leaving = list(rows.then(_leaving, shared, _few(n_rows, len(rows))).each("Joining items"))
    if any(pieces is None for pieces in leaving):
        return _shuffled(rows)
    arriving: dict[int, list[RawTable]] = {}
    for pieces in leaving:
        for home, piece in pieces.items():
            arriving.setdefault(home, []).append(piece.sheet)
    return rows.then(_rejoined, shared, arriving)


def _few(n_rows: int, n_parts: int) -> int:
    """So many rows from every part make no more than one part."""
    return n_rows // n_parts**2 + 1


def _sheet(rows: Keyed, number: int) -> RawTable:
    return rows.sheet


def _bucket(keys: Hashes, n_parts: int) -> NDArray[Any]:
    """Equal ranges of hashes, so that sorted keys are sorted by bucket too."""
    return (keys >> np.uint64(32)) * np.uint64(n_parts) >> np.uint64(32)


def _send_keys(rows: Keyed, number: int, n_parts: int, repeats: bool) -> dict[int, Any]:
    keys = np.sort(rows.keys) if repeats else _squeezed(np.sort(_squeezed(rows.keys)))
    ends = _bucket(keys, n_parts).searchsorted(np.arange(1, n_parts, dtype=np.uint64))
    return {to: (number, some) for to, some in enumerate(np.split(keys, ends)) if len(some)}


def _squeezed(keys: Hashes) -> Hashes:
    """One key of each run."""
    return keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]


def _repeated(pieces: list[tuple[int, Hashes]], number: int, most: int) -> Shared | None:
    keys = np.sort(np.concatenate([_BLANK[:0], *(keys for _, keys in pieces)]))
    keys = _squeezed(keys[1:][keys[1:] == keys[:-1]])
    if len(keys) > most:
        return None
    homes = np.zeros(len(keys), np.intp)
    for sender, sent in reversed(pieces):
        homes[sent[sent.searchsorted(keys) % len(sent)] == keys] = sender
    return Shared(keys, homes)


def _strays(rows: Keyed, number: int, shared: Shared) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows whose item began in an earlier part, and that part."""
    keys, homes = (array[shared.homes < number] for array in (shared.keys, shared.homes))
    marked, short = np.zeros(1 << 16, bool), np.uint16
    marked[keys.astype(short)] = True
    maybe = np.flatnonzero(marked[rows.keys.astype(short)])  # spares a search for most rows
    places = keys.searchsorted(rows.keys[maybe]) % max(len(keys), 1)
    found = keys[places] == rows.keys[maybe]
    return maybe[found], homes[places[found]]


def _leaving(rows: Keyed, number: int, shared: Shared, most: int) -> dict[int, Keyed] | None:
    strays, homes = _strays(rows, number, shared)
    if len(strays) > most:
        return None
    return _split(Keyed(rows.sheet.take(strays), rows.keys[strays]), homes)


def _rejoined(
    rows: Keyed, number: int, shared: Shared, arriving: dict[int, list[RawTable]]
) -> RawTable:
    sheet, strays = rows.sheet, _strays(rows, number, shared)[0]
    if len(strays):
        staying = np.ones(len(sheet), bool)
        staying[strays] = False
        sheet = sheet.take(staying)
    return stack_raw_tables([sheet, *arriving.get(number, ())])


def _shuffled(rows: Parts) -> Parts:
    marks: list[NDArray[np.intp]] = []
    rows = rows.then(_by_hash, len(rows)).exchange("Grouping by item")
    rows = rows.then(_with_first_rows).keep("Grouping by item", marks.append)
    ordered = np.sort(np.concatenate([np.zeros(1, np.intp), *marks]))
    bounds = ordered[np.arange(1, len(rows)) * len(ordered) // len(rows)]
    return rows.then(_by_first_row, bounds).exchange("Restoring the order").then(_in_order)


def _by_hash(rows: Keyed, number: int, n_parts: int) -> dict[int, Keyed]:
    return _split(rows, _bucket(rows.keys, n_parts))


def _with_first_rows(pieces: list[Keyed], number: int) -> tuple[Keyed | None, NDArray[np.intp]]:
    """The rows keyed by where their item first appears, and some of those places."""
    if not pieces:
        return None, np.empty(0, np.intp)
    sheet = stack_raw_tables([piece.sheet for piece in pieces])
    items = Column(np.concatenate([piece.keys for piece in pieces]))
    assert sheet.numbers is not None
    firsts = sheet.numbers[first_rows(items.codes, len(items.distinct))][items.codes]
    return Keyed(sheet, firsts), firsts[:: len(firsts) // _MARKS_PER_PART + 1].copy()


def _by_first_row(rows: Keyed | None, number: int, bounds: NDArray[np.intp]) -> dict[int, RawTable]:
    pieces = {} if rows is None else _split(rows, bounds.searchsorted(rows.keys, "right"))
    return {to: piece.sheet for to, piece in pieces.items()}


def _in_order(pieces: list[RawTable], number: int) -> RawTable | None:
    if not pieces:
        return None
    sheet = stack_raw_tables(pieces)
    assert sheet.numbers is not None
    return sheet.take(np.argsort(sheet.numbers))


def _split(rows: Keyed, targets: NDArray[Any]) -> dict[int, Keyed]:
    """The rows for each target, in their order."""
    targets = targets.astype(code_type(int(targets.max(initial=0))))  # small integers sort fastest
    order, sheet, pieces = np.argsort(targets, kind="stable"), rows.sheet, {}
    assert sheet.numbers is not None
    for to, some in enumerate(np.split(order, np.cumsum(np.bincount(targets))[:-1])):
        if len(some):
            columns = {name: _cut(column, some) for name, column in sheet.columns.items()}
            piece = replace(sheet, columns=columns, numbers=sheet.numbers[some])
            pieces[to] = Keyed(piece, rows.keys[some])
    return pieces


def _cut(column: Column, rows: NDArray[np.intp]) -> Column:
    """Some cells, at a cost that does not grow with the values of the others."""
    if column.is_coded and len(column.distinct) <= max(FEW_VALUES, len(rows) // 8):
        return column.take(rows)
    return Column(column.cells[rows])

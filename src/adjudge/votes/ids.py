"""Ids are text: 7 and "7" are one id, and "007" is another."""

import re
from functools import reduce
from itertools import compress, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.votes.column import CodedColumn, Column, as_values, first_rows, objects, paired, typed

Hashes = NDArray[np.uint64]
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_GOLDEN_RATIO = 0x9E3779B97F4A7C15
_BLOCK = 1 << 15  # ids hashed at a time, which stay in the processor's cache


def id_text(value: Any) -> str:
    """The text by which an id is matched."""
    if isinstance(value, tuple):
        return " | ".join(id_text(part).replace("|", "||") for part in value)
    if isinstance(value, np.datetime64):
        return str(value.astype("M8[us]").item())  # as pandas and Python spell it
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):  # in a binary id, such as a UUID, every byte counts
        text = value.decode(errors="surrogateescape")
        return text.strip() if text.isprintable() else f"0x{value.hex()}"
    return str(value).strip()


def id_texts(ids: NDArray[Any]) -> list[str]:
    values = as_values(ids)
    try:
        return list(map(str.strip, values))
    except TypeError:
        return list(map(str if ids.dtype.kind in "iu" else id_text, values))


def loosely(ids: NDArray[Any]) -> NDArray[Any]:
    """What is left of ids after a spreadsheet's rewriting."""
    return objects(text.lower().removesuffix(".0").lstrip("0") for text in id_texts(ids))


def find_ids(wanted: NDArray[Any], among: NDArray[Any]) -> NDArray[np.intp]:
    """The place of each wanted id among the others, or -1.

    >>> find_ids(objects(["7", "007"]), np.array([5, 7]))
    array([ 1, -1])
    """
    if among.dtype.kind == wanted.dtype.kind == "i":
        return _find_integers(wanted, among)
    texts = id_texts(wanted)
    if _are_short_integers(among):
        places, whole = np.full(len(texts), -1), np.fromiter(map(INTEGER.fullmatch, texts), bool)
        numbers = np.fromiter(map(int, compress(texts, whole)), np.int64)
        places[whole] = _find_integers(numbers, among.astype(np.int64, copy=False))
        return places
    if texts == (others := id_texts(among)):
        return np.arange(len(texts))
    # Gold is small and the items are many, so the table holds the gold.
    slots = dict(zip(texts, range(len(texts)), strict=True))
    places = np.full(len(texts) + 1, -1)
    places[np.fromiter(map(slots.get, others, repeat(-1)), np.intp)] = np.arange(len(among))
    return places[:-1] if len(slots) == len(texts) else places[list(map(slots.__getitem__, texts))]


def _find_integers(wanted: NDArray[Any], among: NDArray[Any]) -> NDArray[np.intp]:
    if np.array_equal(among, np.arange(len(among))):
        return np.where((wanted >= 0) & (wanted < len(among)), wanted, -1).astype(np.intp)
    # A search is several times as fast where both sides are in order.
    order, asked, found = np.argsort(among), np.argsort(wanted), np.empty(len(wanted), np.intp)
    found[asked] = order[np.searchsorted(among[order], wanted[asked]) % len(among)]
    return np.where(among[found] == wanted, found, -1)


def _are_short_integers(ids: NDArray[Any]) -> bool:
    """Whether they are integers whose texts match `INTEGER`."""
    return ids.dtype.kind in "iu" and -(10**18) < ids.min(initial=0) <= ids.max(initial=0) < 10**18


def tidy_ids(column: Column, *, trim: bool) -> Column:
    """The ids in order of first appearance, with the spellings of one id merged.

    With `trim`, as for a file, the spaces around an id are no part of it.
    """
    if column.distinct.dtype.kind in "OU":
        values, texts = column.distinct.tolist(), id_texts(column.distinct)
        if texts != values:
            spelling: dict[str, Any] = {"": None}
            for text, value in zip(texts, values, strict=True):
                spelling.setdefault(text, text if trim and isinstance(value, str) else value)
            column = column.mapped(map(spelling.__getitem__, texts))
            column = CodedColumn(column.codes, typed(column.distinct.tolist()))
    firsts = first_rows(column.codes, len(column.distinct))
    if (firsts[1:] > firsts[:-1]).all():
        return CodedColumn(column.codes, column.distinct)
    order = np.argsort(firsts, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return CodedColumn(column.recoded(ranks), column.distinct[order])


def joint_ids(columns: list[Column]) -> Column:
    """One id from several columns, such as a question and a model."""
    if len(columns) == 1:
        return columns[0]
    joint = reduce(paired, columns)  # so that the text is made once for each item, not each row
    first = first_rows(joint.codes, len(joint.distinct))
    parts = [
        objects([*(text.replace("|", "||") for text in id_texts(c.distinct)), ""])[c.codes[first]]
        for c in columns
    ]
    return joint.mapped(map(" | ".join, zip(*parts, strict=True)))


def hash_ids(items: Any, seed: int = 0) -> Hashes:
    """A well-mixed hash of each id, the same on every machine and in every version.

    >>> bool(hash_ids([7], seed=1) == hash_ids(["7"], seed=1))
    True
    """
    ids = items if isinstance(items, np.ndarray) else objects(items)
    salt = _mix(np.array([(int(seed) + 1) * _GOLDEN_RATIO % 2**64], np.uint64))
    if len(ids) > _BLOCK:
        blocks = (ids[start : start + _BLOCK] for start in range(0, len(ids), _BLOCK))
        return np.concatenate([hash_ids(block, seed) for block in blocks])
    if _are_short_integers(ids):
        state = ids.astype(np.int64).view(np.uint64)
    else:
        state = _digest(id_texts(ids))
    state *= np.uint64(_GOLDEN_RATIO)
    state += salt
    return _mix(state)


def _mix(state: Hashes) -> Hashes:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014), in place."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    state ^= state >> np.uint64(31)
    return state


def _digest(texts: list[str]) -> Hashes:
    """An integer's own value, and for other text a hash of its bytes, taken eight at a time."""
    whole_text = "".join(texts)
    data = whole_text.encode("utf-8", "surrogatepass") + bytes(8)
    each = (text.encode("utf-8", "surrogatepass") for text in texts)
    lengths = np.fromiter(map(len, texts if whole_text.isascii() else each), np.int64, len(texts))
    starts = np.cumsum(lengths) - lengths
    words = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    masks = np.array([(1 << 8 * n_bytes) - 1 for n_bytes in range(9)], np.uint64)
    state, active = _mix(lengths.astype(np.uint64) + np.uint64(1)), np.arange(len(texts))
    for offset in range(0, lengths.max(initial=0), 8):
        active = active[lengths[active] > offset]
        word = words[starts[active] + offset] & masks[np.minimum(lengths[active] - offset, 8)]
        state[active] = _mix(state[active] ^ word)
    leading = np.frombuffer(data, np.uint8)[starts]
    maybe = np.flatnonzero((leading <= ord("9")) & (lengths < 20))
    candidates = objects(map(texts.__getitem__, maybe.tolist()))
    whole = np.fromiter(map(INTEGER.fullmatch, candidates), bool, len(maybe))
    state[maybe[whole]] = candidates[whole].astype(np.int64).view(np.uint64)
    return state

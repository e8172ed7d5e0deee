"""Batches whose items differ in size, held as one array with the items end to end."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Batch, Floats, Ints
from adjudge.losses.checks import require

_CHUNK = 1 << 21  # numbers in a working array: 16 MB


def join(batch: Batch, ndim: int, form: str) -> tuple[Floats, Ints]:
    """All the numbers of a batch in one vector, and the shape of each item."""
    try:
        if isinstance(batch, np.ndarray) and batch.ndim == ndim + 1:
            return batch.astype(float).ravel(), np.tile(batch.shape[1:], (len(batch), 1))
        items = [np.asarray(item, dtype=float) for item in batch]
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected an array of numbers for each item. Give {form}.") from error
    require(np.array([item.ndim == ndim for item in items], bool), f"is not {ndim}-D", form)
    shapes = np.array([item.shape for item in items], dtype=np.intp).reshape(-1, ndim)
    return np.concatenate([np.empty(0), *items], axis=None), shapes


def split(rows: NDArray[Any], lengths: Ints) -> list[NDArray[Any]]:
    """The rows of each item."""
    return [rows[start:stop] for start, stop in pairwise([0, *lengths.cumsum().tolist()])]


def unjoin(values: NDArray[Any], shapes: Ints, like: Batch) -> Batch:
    """The inverse of `join`: an array if `like` is one, else a list."""
    if isinstance(like, np.ndarray) and like.dtype != object:
        return values.reshape(like.shape)
    return list(map(np.reshape, split(values, shapes.prod(axis=1)), shapes.tolist()))


def starts_of(lengths: Ints) -> Ints:
    return lengths.cumsum() - lengths


def owners(lengths: Ints) -> Ints:
    """The item that each row belongs to."""
    return np.repeat(np.arange(len(lengths)), lengths)


def positions(lengths: Ints) -> Ints:
    """The place of each row within its item."""
    return np.arange(lengths.sum()) - np.repeat(starts_of(lengths), lengths)


def rows_of(lengths: Ints, items: Ints) -> Ints:
    """The rows of some of the items, in their order."""
    kept = lengths[items]
    return np.repeat(starts_of(lengths)[items] - starts_of(kept), kept) + np.arange(kept.sum())


def totals(values: NDArray[Any], lengths: Ints) -> Floats:
    """The sum of each item's rows."""
    sums = np.zeros((len(lengths), *values.shape[1:]))
    filled = lengths > 0
    sums[filled] = np.add.reduceat(values, starts_of(lengths)[filled], axis=0, dtype=float)
    return sums


def chunks(n_items: int, numbers_per_item: int) -> Iterator[slice]:
    """Slices of a batch, short enough to bound the working memory. There is always one."""
    step = max(1, _CHUNK // max(numbers_per_item, 1))
    return (slice(start, start + step) for start in range(0, max(n_items, 1), step))


def in_chunks(
    function: Callable[[Any], NDArray[Any]], batch: Any, numbers_per_item: int
) -> NDArray[Any]:
    """Apply a function of a batch to a slice of the items at a time."""
    slices = chunks(batch.shape[0], numbers_per_item)
    return np.concatenate([function(batch[items]) for items in slices])


def groups(keys: Ints) -> Iterator[Ints]:
    """The items that share each distinct key (a number or a row)."""
    _, group, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    return iter(split(group.ravel().argsort(kind="stable"), sizes))


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, which are 0 or more, in order; and where each key stands among them."""
    size = int(keys.max(initial=0)) + 1
    if size > 16 * len(keys):
        return np.unique(keys, return_inverse=True)
    seen = np.zeros(size, bool)  # several times faster than sorting
    seen[keys] = True
    found, place = np.flatnonzero(seen), np.empty(size, np.intp)
    place[found] = np.arange(len(found))
    return found, place[keys]


def ranks_of(keys: NDArray[Any]) -> Ints:
    """The rank of each entry along the last axis, smallest first, then lowest index."""
    order = keys.argsort(axis=-1, kind="stable")
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(keys.shape[-1]), axis=-1)
    return ranks

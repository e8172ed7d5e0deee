"""The items of a task, a batch at a time. A table in memory is a single batch.

No other part of the pipeline knows whether the votes are in parts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from adjudge.losses.base import Ints
from adjudge.tasks.base import Task
from adjudge.tasks.sample import FitSample, gold_among, sample_keys
from adjudge.votes import Gold, Votes, find_ids, hash_ids
from adjudge.votes.partitioned import Parts
from adjudge.votes.stack import stack_arrays, stack_tables

T = TypeVar("T")


def count_items(task: Task) -> int:
    return task.partitions.n_items if task.partitions else len(task.votes.items)


def count_votes(task: Task) -> int:
    return task.partitions.n_votes if task.partitions else task.n_votes


def all_gold(task: Task) -> Gold:
    """The known answers, by row of the whole table."""
    return (task.partitions or task.votes).gold


def batch_starts(task: Task) -> Ints:
    """How many items come before each batch, and last, how many there are."""
    return task.partitions.starts if task.partitions else np.array([0, count_items(task)])


def each_batch(task: Task, doing: str, step: Callable[..., T], *arguments: Any) -> Iterator[T]:
    """`step(batch, number, *arguments)` for each batch in order. It may run in another process."""
    if task.partitions is None:
        return iter([step(task, 0, *arguments)])
    return lazy_batches(task).then(step, *arguments).each(doing)


def lazy_batches(task: Task) -> Parts:
    """The task of each part, for a table in parts."""
    assert task.partitions is not None
    outline = replace(task, partitions=None)
    return task.partitions.parts.then(_as_task, outline, task.partitions.starts)


def select(
    task: Task, doing: str, pick: Callable[..., Ints], *arguments: Any
) -> tuple[Task, Ints, Ints | None]:
    """Gather the rows that `pick(batch, *arguments)` gives, in rising order, for each batch.

    Returns:
        A task in memory that holds them, their rows in it, and the place of each of its rows in
        the whole table. For a table in memory, that is the task itself and the places are None.
    """
    if (parts := task.partitions) is None:
        return task, pick(task, *arguments), None
    rows, found = zip(*each_batch(task, doing, _picked, pick, arguments), strict=True)
    places = np.concatenate([*map(np.add, rows, parts.starts)])
    votes = replace(_stacked(parts.outline, found), gold=gold_among(parts.gold, places))
    return task.on(votes, places), np.arange(len(places)), places


def draw_sample(task: Task, seed: int) -> tuple[Task, FitSample]:
    """The items with the lowest sample keys and all the gold, with the task on those rows."""
    n_items, n_votes = count_items(task), count_votes(task)
    wanted = task.sample_size(n_items, n_votes)
    last_key = np.uint64(min(2**64 * wanted // max(n_items, 1), 2**64 - 1))
    places = None
    if task.partitions:
        task, _, places = select(task, "Sampling", _sampled_or_gold, seed, last_key)
    keys = sample_keys(task.votes.items, seed)
    sampled = np.flatnonzero(keys <= last_key)
    gold = task.votes.gold
    return task, FitSample(task.evidence, gold, sampled, keys[sampled], n_items, n_votes, places)


def next_in_draw(task: Task, n: int, seed: int) -> tuple[Task, Ints]:
    """The next `n` items without gold that an audit draws: a task that holds them, and its rows."""
    task, rows, _ = select(task, "Drawing", _lowest_hashes, n, seed)
    return task, rows[np.argsort(hash_ids(task.votes.items[rows], seed))[:n]]


def find_item(task: Task, item: NDArray[Any]) -> tuple[Task, Ints]:
    """A task that holds the item whose id is in the array, and its row if there is one."""
    return select(task, "Searching", _holding, item)[:2]


def in_memory(task: Task) -> Task:
    """The task with all its votes in memory."""
    return select(task, "Collecting", _every_row)[0]


def _as_task(votes: Votes, number: int, outline: Task, starts: Ints) -> Task:
    return outline.on(votes, np.arange(starts[number], starts[number + 1]))


def _picked(
    task: Task, number: int, pick: Callable[..., Ints], arguments: tuple[Any, ...]
) -> tuple[Ints, Votes]:
    rows, votes = pick(task, *arguments), task.votes
    assert isinstance(votes, Votes)
    details = {name: cells[rows] for name, cells in votes.details.items()}
    table = votes.table.take(rows)
    return rows, replace(votes, items=votes.items[rows], table=table, details=details, gold=Gold())


def _stacked(outline: Votes, parts: Sequence[Votes]) -> Votes:
    parts = [part for part in parts if part.n_items] or parts[:1]
    return replace(
        outline,
        items=stack_arrays([part.items for part in parts]),
        table=stack_tables([part.table for part in parts]),
        details={name: stack_arrays([p.details[name] for p in parts]) for name in parts[0].details},
    )


def _sampled_or_gold(task: Task, seed: int, last_key: np.uint64) -> Ints:
    is_wanted = sample_keys(task.votes.items, seed) <= last_key
    is_wanted[task.votes.gold.rows] = True
    return np.flatnonzero(is_wanted)


def _lowest_hashes(task: Task, n: int, seed: int) -> Ints:
    hashes, gold = hash_ids(task.votes.items, seed), task.votes.gold
    is_open = ~np.isin(hashes, hash_ids(gold.unanswerable, seed))
    is_open[gold.rows] = False
    rows = np.flatnonzero(is_open)
    return rows if len(rows) <= n else np.sort(rows[np.argpartition(hashes[rows], n)[:n]])


def _holding(task: Task, item: NDArray[Any]) -> Ints:
    rows = find_ids(item, task.votes.items) if len(task.votes.items) else np.empty(0, np.intp)
    return rows[rows >= 0]


def _every_row(task: Task) -> Ints:
    return np.arange(len(task.votes.items))

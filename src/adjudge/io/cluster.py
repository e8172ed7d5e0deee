"""Dask frames, and parts on the workers of a `dask.distributed` cluster.

Every part is the result of a task, so the scheduler computes again whatever a lost worker held.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io.local_parts import LocalParts, PartStore, results, working_folder
from adjudge.io.progress import tracked
from adjudge.votes.column import Column, as_values
from adjudge.votes.frames import from_frame
from adjudge.votes.partitioned.parts import ItemKey, Parts, Step, run_steps
from adjudge.votes.raw_table import RawTable

_MARKS_PER_PART = 256


@dataclass(frozen=True, eq=False)
class DaskTable:
    frame: Any
    paths = ()
    is_lazy = True

    def __post_init__(self) -> None:
        if not isinstance(self.frame, dd.DataFrame):
            raise InputError("The votes are a Dask series. Give a Dask DataFrame.")

    @property
    def columns(self) -> Sequence[Any]:
        return list(self.frame.columns)

    def head(self, n_rows: int) -> RawTable:
        first = self.frame.partitions[0].map_partitions(_first_rows, n_rows)
        return from_frame(first.compute())

    def parts(self) -> Parts:
        return _partitions(self.frame).then(_as_table)

    @contextmanager
    def regrouped(
        self, parts: Parts, key: ItemKey, sample: RawTable, n_rows: int
    ) -> Iterator[Parts]:
        """Dask shuffles the rows by item, to find each item's first row, and then by that row."""
        # Unlike Dask's default on a cluster, these methods move Python objects of any type.
        method = "disk" if _client() is None else "tasks"
        meta = _as_rows(sample, 0, key, n_rows, None).iloc[:0]
        with working_folder() as folder, dask.config.set(temporary_directory=str(folder)):
            rows = lazy_frame(parts.then(_as_rows, key, n_rows, meta), meta)
            marks: list[NDArray[np.intp]] = []
            by_item = _partitions(rows.shuffle("key", shuffle_method=method))
            by_item = by_item.then(_with_first_rows).keep("Grouping by item", marks.append)
            ordered = np.sort(np.concatenate(marks))
            inner = ordered[np.arange(1, len(parts)) * len(ordered) // len(parts)].tolist()
            ordered_rows = lazy_frame(by_item, meta).set_index(
                "first", divisions=sorted({-1, *inner, 2 * n_rows}), shuffle_method=method
            )
            yield _partitions(ordered_rows).then(_in_order, sample.take(slice(0)))


def _partitions(frame: dd.DataFrame) -> Parts:
    client, partitions = _client(), frame.to_delayed()
    return _Partitions(partitions) if client is None else ClusterParts(partitions, client)


def _as_rows(
    table: RawTable, number: int, key: ItemKey, n_rows: int, meta: pd.DataFrame | None
) -> pd.DataFrame:
    """The cells in columns c0, c1, ..., with each row's key and number."""
    if meta is not None and not len(table):
        return meta
    first = np.asarray(table.numbers, np.int64)
    if key.asked is not None:  # rows that will not be read count as coming after all others
        column = table[key.asked[0]]
        first = first + n_rows * ~column.where(
            v in key.asked[1] for v in as_values(column.distinct)
        )
    arrays = {f"c{at}": column.cells for at, column in enumerate(table.columns.values())}
    arrays |= {"key": key.of(table), "row": np.asarray(table.numbers), "first": first}
    return pd.DataFrame({name: pd.Series(a, dtype=a.dtype) for name, a in arrays.items()})


def _with_first_rows(rows: pd.DataFrame, number: int) -> tuple[pd.DataFrame, NDArray[np.intp]]:
    """The rows with the place where their item first appears, and a sample of those places."""
    rows = rows.reset_index(drop=True)
    first = rows.groupby("key", sort=False)["first"].transform("min")
    return rows.assign(first=first), np.sort(first)[:: len(first) // _MARKS_PER_PART + 1].copy()


def _in_order(rows: pd.DataFrame, number: int, like: RawTable) -> RawTable:
    rows = rows.sort_values("row")
    columns = {name: Column(rows[f"c{at}"].to_numpy()) for at, name in enumerate(like.columns)}
    return replace(like, columns=columns, numbers=rows["row"].to_numpy(), index=None)


def _first_rows(frame: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    return frame.head(n_rows).copy()


def _as_table(frame: pd.DataFrame, number: int) -> RawTable:
    return from_frame(frame)


def _client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None


@dataclass(frozen=True, eq=False)
class _Partitions(LocalParts):
    """Without a cluster, Dask's threads compute the partitions together, and each goes to disk."""

    def keep(self, doing: str, absorb: Callable[[Any], None]) -> Parts:
        store = PartStore()

        def stored(frame: Any, number: int) -> Any:
            part, summary = run_steps(self.steps, frame, number)
            return store.add(part), summary

        tasks = [dask.delayed(stored)(frame, n) for n, frame in enumerate(self.handles)]
        kept = dask.compute(*tasks, scheduler="threads")
        for _, summary in kept:
            absorb(summary)
        return LocalParts([load for load, _ in kept])


@dataclass(frozen=True, eq=False)
class ClusterParts(Parts):
    """Each handle is a future or a delayed value."""

    client: Any

    def each(self, doing: str) -> Iterator[Any]:
        return tracked(self._in_turn(), len(self), doing)

    def _in_turn(self) -> Iterator[Any]:
        steps = self.client.compute(self._steps())  # sent once, not with every part
        tasks = (dask.delayed(_run)(steps, handle, n) for n, handle in enumerate(self.handles))
        return results(
            map(self.client.compute, tasks), 2 * sum(self.client.nthreads().values()) + 1
        )

    def keep(self, doing: str, absorb: Callable[[Any], None]) -> Parts:
        halves = [dask.delayed(itemgetter(half))(t) for t in self.tasks() for half in (0, 1)]
        futures = self.client.compute(halves)
        for summary in tracked(futures[1::2], len(self), doing):
            absorb(summary.result())
        return ClusterParts(futures[::2], self.client)

    def tasks(self) -> list[Any]:
        steps = self._steps()
        return [dask.delayed(_run)(steps, handle, n) for n, handle in enumerate(self.handles)]

    def _steps(self) -> Any:
        return dask.delayed(_Steps(self.steps), pure=False, traverse=False)


class _Steps:
    """Hides the steps' arguments from Dask, which would search them for tasks."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps


def _run(steps: _Steps, part: Any, number: int) -> Any:
    return run_steps(steps.steps, part, number)


def lazy_frame(frames: Parts, meta: Any) -> Any:
    """A Dask frame of parts that are pandas frames like `meta`."""
    if isinstance(frames, ClusterParts):
        tasks = frames.tasks()
    else:
        assert isinstance(frames, LocalParts)
        tasks = [dask.delayed(partial(frames.get, n), pure=False)() for n in range(len(frames))]
    with dask.config.set({"dataframe.convert-string": False}):  # it would make text of numbers
        return dd.from_delayed(tasks, meta=meta, verify_meta=False)

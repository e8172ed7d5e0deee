"""Dask frames, and parts on the workers of a `dask.distributed` cluster.

Every part is the result of a task, so the scheduler computes again whatever a lost worker held.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import dask
import dask.dataframe as dd

from adjudge.errors import InputError
from adjudge.io.progress import tracked
from adjudge.io.spill import LocalParts, Spill, results
from adjudge.votes.frames import from_frame
from adjudge.votes.partitioned.parts import Parts, Step, run_steps
from adjudge.votes.raw_table import RawTable

_FAN = 32  # the most parts that one part sends to in a round of an exchange
Mail = dict[int, list[tuple[int, Any]]]  # by addressee, the pieces with their senders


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

    def sheets(self, columns: Sequence[Any]) -> Parts:
        wanted = set(columns)
        partitions = self.frame[[name for name in self.columns if name in wanted]].to_delayed()
        if (client := _client()) is None:
            return _Partitions(partitions).then(_as_sheet)
        return ClusterParts(partitions, client).then(_as_sheet)


def _first_rows(frame: Any, n_rows: int) -> Any:
    return frame.head(n_rows).copy()


def _as_sheet(frame: Any, number: int) -> RawTable:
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
        spill = Spill()

        def store(frame: Any, number: int) -> Any:
            part, summary = run_steps(self.steps, frame, number)
            return spill.store(part), summary

        tasks = [dask.delayed(store)(frame, n) for n, frame in enumerate(self.handles)]
        stored = dask.compute(*tasks, scheduler="threads")
        for _, summary in stored:
            absorb(summary)
        return LocalParts([load for load, _ in stored])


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

    def exchange(self, doing: str) -> Parts:
        """In each round, mail moves to a part whose number has one more digit of its address.

        That takes a number of tasks nearly in proportion to the parts, not to their square.
        """
        n_rounds = max(math.ceil(math.log(len(self), _FAN)), 1)
        base = math.ceil(len(self) ** (1 / n_rounds) + 1e-9)
        held = dict(enumerate(self.then(_posted).tasks()))
        for unit in (base**digit for digit in range(n_rounds)):
            bound: dict[int, list[Any]] = {}
            for place, mail in held.items():
                for digit in range(base):
                    to = place + (digit - place // unit % base) * unit
                    if to % (unit * base) < len(self):
                        share = dask.delayed(_share)(mail, unit, base, digit)
                        bound.setdefault(to, []).append(share)
            held = {to: dask.delayed(_pooled)(*shares) for to, shares in bound.items()}
        delivered = self.client.compute([held[number] for number in range(len(self))])
        return ClusterParts(delivered, self.client).then(_opened)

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


def _posted(pieces: dict[int, Any], number: int) -> Mail:
    return {to: [(number, piece)] for to, piece in pieces.items()}


def _share(mail: Mail, unit: int, base: int, digit: int) -> Mail:
    return {to: pieces for to, pieces in mail.items() if to // unit % base == digit}


def _pooled(*shares: Mail) -> Mail:
    mail: Mail = {}
    for share in shares:
        for to, pieces in share.items():
            mail.setdefault(to, []).extend(pieces)
    return mail


def _opened(mail: Mail, number: int) -> list[Any]:
    return [piece for _, piece in sorted(mail.get(number, []), key=itemgetter(0))]


def lazy_frame(frames: Parts, meta: Any) -> Any:
    """A Dask frame of parts that are pandas frames like `meta`."""
    if isinstance(frames, ClusterParts):
        tasks = frames.tasks()
    else:
        assert isinstance(frames, LocalParts)
        tasks = [dask.delayed(partial(frames.get, n), pure=False)() for n in range(len(frames))]
    with dask.config.set({"dataframe.convert-string": False}):  # it would make text of numbers
        return dd.from_delayed(tasks, meta=meta, verify_meta=False)

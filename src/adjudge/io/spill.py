"""Parts on this machine's disk."""

import marshal
import os
import pickle
import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from threading import Lock
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.io.progress import tracked
from adjudge.votes.column import objects
from adjudge.votes.partitioned.parts import Parts, run_steps

Loader = Callable[[], Any]
_THREADS = 2  # each holds a part, and NumPy and DuckDB work outside the interpreter's lock


class Spill:
    """Values in a temporary file that has no name.

    No other program can open it, and the system frees it once nothing refers to a value in it,
    however the process ends.
    """

    def __init__(self) -> None:
        with _needing_space():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = Lock()
        weakref.finalize(self, _discard, self._file)

    def store(self, value: Any) -> Loader:
        with self._lock, _needing_space():
            start = self._file.seek(0, os.SEEK_END)
            _Pickler(self._file, protocol=5).dump(value)
            self._file.flush()
        return partial(self._load, start)

    def _load(self, start: int) -> Any:
        with self._lock:
            self._file.seek(start)
            return pickle.load(self._file)


class _Pickler(pickle.Pickler):
    """Packs an array of texts whole. Pickle would note each one, in case it turned up again."""

    def reducer_override(self, value: Any) -> Any:
        is_objects = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
        if is_objects and set(map(type, value)) == {str}:
            return _unpacked, (marshal.dumps(value.tolist(), 2),)
        return NotImplemented


def _unpacked(texts: bytes) -> Any:
    return objects(marshal.loads(texts))


def _discard(file: Any) -> None:
    with suppress(OSError):  # closing tries once more to write what a full disk refused
        file.close()


@contextmanager
def _needing_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The working files cannot be written in {tempfile.tempdir!r}: "
            f"{error.strerror or error}. Free some space there, or set TMPDIR to another folder."
        ) from error


@dataclass(frozen=True, eq=False)
class LocalParts(Parts):
    """Each handle is a function that loads a part."""

    def get(self, number: int) -> Any:
        return run_steps(self.steps, self.handles[number](), number)

    def each(self, doing: str) -> Iterator[Any]:
        return tracked(self._in_turn(), len(self), doing)

    def _in_turn(self) -> Iterator[Any]:
        with ThreadPoolExecutor(_THREADS) as pool:
            started = (pool.submit(self.get, number) for number in range(len(self)))
            yield from results(started, _THREADS)

    def keep(self, doing: str, absorb: Callable[[Any], None]) -> Parts:
        spill, loaders = Spill(), []
        for part, summary in self.each(doing):
            loaders.append(spill.store(part))
            absorb(summary)
            del part
        return LocalParts(loaders)

    def exchange(self, doing: str) -> Parts:
        spill = Spill()
        inboxes: list[list[Loader]] = [[] for _ in self.handles]
        for pieces in self.each(doing):
            while pieces:
                to, piece = pieces.popitem()
                inboxes[to].append(spill.store(piece))
        return LocalParts([partial(_load_all, inbox) for inbox in inboxes])


def results(futures: Iterator[Any], ahead: int) -> Iterator[Any]:
    """The results in order, of futures that start when they are drawn, only so many ahead."""
    running = deque(islice(futures, ahead))
    while running:
        yield running.popleft().result()
        running.extend(islice(futures, 1))


def _load_all(loaders: list[Loader]) -> list[Any]:
    return [load() for load in loaders]

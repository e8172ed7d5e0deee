"""Parts on this machine's disk, and working folders that do not outlive the process."""

import pickle
import subprocess
import sys
import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import IO, Any

from adjudge.errors import InputError
from adjudge.io.progress import tracked
from adjudge.votes.partitioned.parts import Parts, run_steps

_THREADS = 2  # each holds a part, and NumPy and DuckDB work outside the interpreter's lock
_REMOVE_AT_END_OF_INPUT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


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
        store, loaders = PartStore(), []
        for part, summary in self.each(doing):
            loaders.append(store.add(part))
            absorb(summary)
            del part
        return LocalParts(loaders)


class PartStore:
    """Pickles in a temporary file with no name, which no other program can open or leave behind."""

    def __init__(self) -> None:
        with needing_space():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = Lock()
        weakref.finalize(self, _discard, self._file)

    def add(self, part: object) -> Callable[[], Any]:
        """Returns the function that loads it."""
        with self._lock, needing_space():
            start = self._file.seek(0, 2)
            pickle.dump(part, self._file, protocol=5)
            self._file.flush()
        return partial(self._load, start)

    def _load(self, start: int) -> Any:
        with self._lock:
            self._file.seek(start)
            return pickle.load(self._file)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries once more to write what a full disk refused
        file.close()


@contextmanager
def working_folder() -> Iterator[Path]:
    """A private folder for an engine's files, which is removed even if this process is killed.

    A small second process waits for a pipe from this one to close, and then removes the folder.
    """
    with needing_space(), tempfile.TemporaryDirectory(prefix="adjudge-") as folder:
        command = [sys.executable, "-I", "-S", "-c", _REMOVE_AT_END_OF_INPUT, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            yield Path(folder)


@contextmanager
def needing_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The working files cannot be written in {tempfile.tempdir!r}: "
            f"{error.strerror or error}. Free some space there, or set TMPDIR to another folder."
        ) from error


def results(futures: Iterator[Any], ahead: int) -> Iterator[Any]:
    """The results in order, of futures that start when they are drawn, only so many ahead."""
    running = deque(islice(futures, ahead))
    while running:
        yield running.popleft().result()
        running.extend(islice(futures, 1))

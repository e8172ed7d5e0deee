"""Call the user's sources, several at a time, and keep every reply that was paid for."""

import asyncio
import hashlib
import inspect
import json
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import starmap
from queue import SimpleQueue
from typing import Any, BinaryIO

import joblib
import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io import check_destination
from adjudge.io.atomic import PathLike
from adjudge.io.progress import tracked
from adjudge.losses.base import Ints
from adjudge.votes.ids import id_texts
from adjudge.votes.wording import counted, quoted

Key = tuple[str, str, str]
_KEY_FIELDS = ("item", "source", "fingerprint")
_LINE_START = b'{"item": '
_PATIENCE = 50
_STARTING_LOOP = threading.Lock()


class Replies:
    """What each source said of each item, by the item's id and a fingerprint of its content."""

    def __init__(self) -> None:
        self.known: dict[Key, Any] = {}
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()

    def add(self, key: Key, reply: Any) -> None:
        self.known[key] = reply
        if self._file is not None:
            record = dict(zip(_KEY_FIELDS, key, strict=True)) | {"label": reply}
            with self._lock:
                self._file.write(f"{json.dumps(record, default=str)}\n".encode())
                self._file.flush()

    @contextmanager
    def logged(self, path: PathLike) -> Iterator[None]:
        """Read the replies in a file of JSON lines, and append each new one to it."""
        with check_destination(path, overwrite=True).open("a+b") as file:
            file.seek(0)
            for number, line in enumerate(file, start=1):
                if not line.endswith(b"\n") and _is_cut_short(line):
                    file.truncate(file.seek(-len(line), os.SEEK_END))
                    break
                try:
                    record = json.loads(line)
                    self.known[tuple(record[name] for name in _KEY_FIELDS)] = record["label"]
                except (ValueError, KeyError, TypeError) as error:
                    raise InputError(
                        f"Line {number:,} of {os.fspath(path)!r} is not from a router's log. Name "
                        "a new file as `log`."
                    ) from error
                if not line.endswith(b"\n"):
                    file.write(b"\n")
            self._file = file
            try:
                yield
            finally:
                self._file = None


def _is_cut_short(line: bytes) -> bool:
    return line[: len(_LINE_START)] == _LINE_START[: len(line)] and not line.endswith(b"}")


class Caller:
    """Asks sources about items, and counts what comes of it.

    Attributes:
        calls: For each source, how often it was asked.
        failures: For each source, how often it raised an error or gave an invalid reply.
        read_reply: Gives a reply in the form to keep, or None for no vote. It raises for one that
            is invalid.
    """

    def __init__(
        self,
        ids: NDArray[Any],
        items: Sequence[Any],
        names: NDArray[Any],
        functions: dict[int, Callable[[Any], Any]],
        read_reply: Callable[[Any], Any],
        replies: Replies,
    ) -> None:
        self.ids, self.names = list(id_texts(ids)), list(id_texts(names))
        self.items, self.functions, self.replies = items, functions, replies
        self.fingerprints = list(map(_fingerprint, items))
        self.read_reply = read_reply
        self.calls, self.failures = np.zeros((2, len(names)), np.intp)
        self._first_failures: dict[int, str] = {}
        self._n_reused, self._lock = 0, threading.Lock()

    def ask(self, rows: Ints, sources: Ints, workers: int) -> list[Any]:
        """Each reply, or None. If it is interrupted, running calls finish first."""
        calls = zip(rows.tolist(), sources.tolist(), strict=True)
        if workers == 1:
            return list(tracked(starmap(self._reply, calls), len(rows), "Asking"))
        replies: list[Any] = [None] * len(rows)
        pending = deque(enumerate(calls))
        outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

        def work() -> None:
            """Threads share one queue, since a future for each call costs more than a fast call."""
            while True:
                try:
                    position, call = pending.popleft()
                except IndexError:
                    return
                try:
                    replies[position] = self._reply(*call)
                except BaseException as error:
                    pending.clear()
                    outcomes.put(error)
                else:
                    outcomes.put(None)

        with ThreadPoolExecutor(workers) as pool:
            try:
                for _ in range(min(workers, len(rows))):
                    pool.submit(work)
                for _ in tracked(range(len(rows)), len(rows), "Asking"):
                    if (error := outcomes.get()) is not None:
                        raise error
            finally:
                pending.clear()
        return replies

    def notes(self) -> list[str]:
        """Plain sentences on the failures, and on the replies that were known already."""
        notes = [
            f"The source {quoted(self.names[source])} failed in {self.failures[source]:,} of "
            f"{counted(self.calls[source], 'call')}"
            f"{', and was asked no more' if self._is_broken(source) else ''}. {example}."
            for source, example in sorted(self._first_failures.items())
        ]
        if self._n_reused:
            notes.append(f"Reused the replies to {counted(self._n_reused, 'earlier call')}.")
        return notes

    def _reply(self, row: int, source: int) -> Any:
        """The reply as `read_reply` gives it, or None."""
        key = self.ids[row], self.names[source], self.fingerprints[row]
        is_known, failure = key in self.replies.known, None
        if not is_known:
            with self._lock:
                if self._is_broken(source):
                    return None
            try:
                reply = self._call(row, source)
            except Exception as error:
                failure = (
                    f"On the item {quoted(key[0])}: {type(error).__name__}: {str(error)[:200]}"
                )
            else:
                self.replies.add(key, reply)
        with self._lock:
            self.calls[source] += 1
            self._n_reused += is_known
            if failure is not None:
                self.failures[source] += 1
                self._first_failures.setdefault(source, failure)
        return self.replies.known.get(key)

    def _call(self, row: int, source: int) -> Any:
        reply = self.functions[source](self.items[row])
        if inspect.iscoroutine(reply):
            with _STARTING_LOOP:
                loop = _event_loop()
            reply = asyncio.run_coroutine_threadsafe(reply, loop).result()
        return self.read_reply(reply)

    def _is_broken(self, source: int) -> bool:
        """Replies in a wrong form cost money, so a source that has only ever failed is given up."""
        return bool(self.failures[source] == self.calls[source] >= _PATIENCE)


def _fingerprint(item: Any) -> str:
    try:
        content = json.dumps(item, default=joblib.hash)
    except Exception:  # pickling the user's object can fail in any way
        content = ascii(item)
    return hashlib.blake2b(content.encode(), digest_size=8).hexdigest()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One loop for all asynchronous sources, whose clients are bound to the first they meet."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop

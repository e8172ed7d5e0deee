"""Call the user's sources, several at a time, and keep every reply that was paid for."""

import asyncio
import hashlib
import inspect
import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO

import joblib
import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io import check_destination
from adjudge.io.atomic import PathLike
from adjudge.io.progress import tracked
from adjudge.losses.base import Ints
from adjudge.votes import Codebook
from adjudge.votes.codebook import ABSTAINS, UNLISTED
from adjudge.votes.column import as_values
from adjudge.votes.ids import id_texts
from adjudge.votes.wording import quoted

Key = tuple[str, str, str]
_KEY_FIELDS = ("item", "source", "fingerprint")
_LINE_START = b'{"item": '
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
        failures: For each source, how often it raised an error or gave no class.
        first_failures: For each source that failed, a description of its first failure.
        reused: How many of the replies were known already.
    """

    def __init__(
        self,
        ids: NDArray[Any],
        items: Sequence[Any],
        names: NDArray[Any],
        functions: dict[int, Callable[[Any], Any]],
        codebook: Codebook,
        replies: Replies,
    ) -> None:
        self.ids, self.names = list(id_texts(ids)), list(id_texts(names))
        self.items, self.functions, self.replies = items, functions, replies
        self.fingerprints = list(map(_fingerprint, items))
        self.codebook, self.classes = codebook, as_values(codebook.classes)
        self.calls, self.failures = np.zeros((2, len(names)), np.intp)
        self.first_failures: dict[int, str] = {}
        self.reused = 0

    def ask(self, rows: Ints, sources: Ints, workers: int) -> Ints:
        """The class code of each reply, or -1. If it is interrupted, running calls finish first."""
        pairs = list(zip(rows.tolist(), sources.tolist(), strict=True))
        keys = [(self.ids[row], self.names[s], self.fingerprints[row]) for row, s in pairs]
        new = [at for at, key in enumerate(keys) if key not in self.replies.known]
        errors: dict[int, str] = {}

        def call(at: int) -> None:
            row, source = pairs[at]
            try:
                reply = self.functions[source](self.items[row])
                if inspect.iscoroutine(reply):
                    with _STARTING_LOOP:
                        loop = _event_loop()
                    reply = asyncio.run_coroutine_threadsafe(reply, loop).result()
            except Exception as error:
                errors[at] = f"raised {type(error).__name__}: {str(error)[:200]}"
            else:
                self.replies.add(keys[at], self._plain(reply))

        pool = ThreadPoolExecutor(workers)
        try:
            for _ in tracked((map if workers == 1 else pool.map)(call, new), len(new), "Asking"):
                pass
        finally:
            pool.shutdown(cancel_futures=True)

        replies = [self.replies.known.get(key) for key in keys]
        codes = self.codebook.lookup(replies)
        for at in np.flatnonzero(codes == UNLISTED).tolist():
            errors[at] = f"returned {quoted(replies[at])}, which is no class"
        for at, error in sorted(errors.items()):
            self.failures[sources[at]] += 1
            self.first_failures.setdefault(pairs[at][1], f"on {quoted(keys[at][0])} it {error}")
        self.calls += np.bincount(sources, minlength=len(self.calls))
        self.reused += len(keys) - len(new)
        return codes.clip(ABSTAINS)

    def _plain(self, reply: Any) -> Any:
        """A class in the model's spelling, None to abstain, or else the reply as text."""
        try:
            code = self.codebook.lookup([reply])[0]
        except TypeError:  # a list or another value that cannot be hashed
            code = UNLISTED
        return self.classes[code] if code >= 0 else None if code == ABSTAINS else str(reply)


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

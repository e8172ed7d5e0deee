"""Write a file whole or not at all, never over an input, and never over someone's work.

A file is replaced only if it is empty, or if adjudge wrote the same kind of output there and nobody
has changed it since. A CSV has no room for a signature, so the signature is in the time of
modification: its last five digits, in microseconds, are a checksum of the kind, the size and the
other digits. Saving the file from any program sets another time. Where a copy or a file system
drops those digits, the file counts as someone else's, which is the safe side.
"""

import os
import secrets
import shutil
import signal
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from adjudge.errors import InputError

PathLike = str | os.PathLike[str]
_SIGNATURES = 100_000


def check_destination(
    path: PathLike,
    inputs: Iterable[object] = (),
    *,
    kind: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Refuse, before any long work, a place that cannot or must not be written.

    Args:
        path: The file to write.
        inputs: What was read. Anything among them that is no path is passed over.
        kind: What is written, such as "labels". With None, no earlier output is replaced.
        overwrite: Replace any file but an input.

    Returns:
        The real path.
    """
    shown, target = repr(os.fspath(path)), Path(os.path.realpath(path))
    for source in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        if isinstance(source, str | os.PathLike) and _is_part_of(target, Path(source), kind):
            raise InputError(
                f"Writing {shown} would change the input {os.fspath(source)!r}. "
                "Choose another name."
            )
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{shown} is a folder or a device. Name a file to write.")
        if not target.parent.is_dir():
            raise InputError(f"The folder of {shown} does not exist. Create it first.")
        if not os.access(target.parent, os.W_OK) or (
            target.exists() and not os.access(target, os.W_OK)
        ):
            raise InputError(f"There is no permission to write {shown}. Choose another place.")
        if target.exists() and not overwrite and not _is_replaceable(target, kind):
            cause = (
                "may hold answers or other work"
                if kind is None
                else f"adjudge did not write the {kind} there, or the file was changed since"
            )
            raise InputError(
                f"{shown} exists, and {cause}. Choose another name, or replace it with `overwrite`."
            )
    except OSError as error:
        raise InputError(f"{shown} cannot be written: {error.strerror}.") from error
    return target


def _is_part_of(target: Path, source: Path, kind: str | None) -> bool:
    """Whether the target is the input, by any link, or one of the files of an input folder."""
    with suppress(OSError, ValueError):
        if source.is_dir():
            # A new Parquet file would become part of the table.
            is_read = target.exists() and not _is_replaceable(target, kind)
            is_inside = target.is_relative_to(source.resolve())
            return is_inside and (is_read or target.suffix.lower() == ".parquet")
        return target.samefile(source)
    return False


def _signed_time(nanoseconds: int, kind: str | None, size: int) -> int:
    """The time within a tenth of a second of this one that marks a file as our output."""
    tenths = nanoseconds // 1000 // _SIGNATURES
    checksum = zlib.crc32(f"{kind} {size} {tenths}".encode())
    return (tenths * _SIGNATURES + checksum % _SIGNATURES) * 1000


def _is_replaceable(target: Path, kind: str | None) -> bool:
    status = target.stat()
    is_signed = status.st_mtime_ns == _signed_time(status.st_mtime_ns, kind, status.st_size)
    return status.st_size == 0 or (kind is not None and is_signed)


@contextmanager
def atomic_write(
    path: PathLike,
    *,
    inputs: Iterable[object] = (),
    kind: str | None = None,
    overwrite: bool = False,
) -> Iterator[Path]:
    """Give a temporary path to write, which takes the place of `path` only if all goes well."""
    target = check_destination(path, inputs, kind=kind, overwrite=overwrite)
    draft = target.with_name(f".adjudge-{secrets.token_hex(6)}{target.suffix}")
    with _cleaning_up_on_sigterm():
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            mode = draft.stat().st_mode
            yield draft
            draft.chmod(mode)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            signed = _signed_time(time.time_ns(), kind, draft.stat().st_size)
            with suppress(OSError):  # some network drives do not let times be set
                os.utime(draft, ns=(signed, signed))
            # Someone may have saved the file while the draft was written.
            check_destination(path, kind=kind, overwrite=overwrite)
            draft.replace(target)
        except OSError as error:
            raise InputError(
                f"{os.fspath(path)!r} was not written, and nothing was changed: "
                f"{error.strerror or error}. Check the space and permissions there."
            ) from error
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """Let `finally` blocks run before SIGTERM ends the process. A program's own handler stays."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    received = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_IGN)  # a second signal must not cut the cleaning short
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)

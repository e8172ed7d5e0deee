"""Write a file whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from adjudge.errors import InputError

PathLike = str | os.PathLike[str]


def check_destination(path: PathLike, inputs: Iterable[Any] = ()) -> Path:
    """Refuse, before any long work, a place that cannot or must not be written.

    Anything among the inputs that is no path to a file is passed over. Returns the real path.
    """
    shown, target = repr(os.fspath(path)), Path(os.path.realpath(path))
    for source in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        if isinstance(source, str | os.PathLike) and _is_part_of(target, Path(source)):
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
    except OSError as error:
        raise InputError(f"{shown} cannot be written: {error.strerror}.") from error
    return target


def _is_part_of(target: Path, source: Path) -> bool:
    """Whether the target is the input, by any link, or one of the files of an input folder."""
    with suppress(OSError, ValueError):
        if source.is_dir():
            return target.suffix.lower() == ".parquet" and target.is_relative_to(source.resolve())
        return target.samefile(source)
    return False


@contextmanager
def atomic_write(path: PathLike, *, inputs: Iterable[Any] = ()) -> Iterator[Path]:
    """Give a temporary path to write, which takes the place of `path` only if all goes well."""
    target = check_destination(path, inputs)
    draft = target.with_name(f".adjudge-{secrets.token_hex(6)}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        mode = draft.stat().st_mode
        yield draft
        draft.chmod(mode)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(
            f"{os.fspath(path)!r} was not written, and nothing was changed: "
            f"{error.strerror or error}. Check the space and permissions there."
        ) from error
    finally:
        draft.unlink(missing_ok=True)

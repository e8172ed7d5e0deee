"""Which files of a folder hold the table, in what order, and what their folders' names add."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from adjudge.errors import InputError
from adjudge.votes.ids import INTEGER

_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def is_parquet(path: Path) -> bool:
    """Whether it is a file that starts and ends as Parquet does, or a cut one that is no CSV."""
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        if not (start := file.read(8)).startswith(b"PAR1"):
            return False
        file.seek(-4, os.SEEK_END)
        return file.read() == b"PAR1" or b"," not in start


def parquet_files(folder: Path) -> tuple[list[Path], list[str]]:
    """The Parquet files at any depth, and the names of the other files that are not hidden."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename!r} cannot be read: {error.strerror}.") from error

    def shown(name: str) -> bool:  # writers mark their own bookkeeping, such as _SUCCESS
        return not name.startswith((".", "_")) or (name[0] == "_" and "=" in name)

    found: list[Path] = []
    others: list[Path] = []
    visited = set()
    for place, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        logs = [_LOGS[name] for name in folders if name in _LOGS]
        logs += ["Iceberg" for name in files if name.endswith(".metadata.json")]
        if logs:
            raise InputError(
                f"{str(folder)!r} is a table of {logs[0]}, whose files may hold deleted rows. "
                "Export it as plain Parquet files."
            )
        is_new = (real := os.path.realpath(place)) not in visited
        visited.add(real)
        folders[:] = sorted(filter(shown, folders)) if is_new else []
        for path in (Path(place, name) for name in files if is_new and shown(name)):
            try:
                named = path.suffix.lower() == ".parquet"
                (found if named or is_parquet(path) else others).append(path)
            except OSError as error:
                refuse(error)
    if not found:
        raise InputError(f"{str(folder)!r} is a folder with no Parquet file. Name a file in it.")
    return sorted(found, key=_natural), sorted(str(path.relative_to(folder)) for path in others)


def _natural(path: Path) -> list[list[Any]]:
    """Puts part.2 before part.10."""
    return [
        [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]+)", name))]
        for name in path.parts
    ]


def are_shards(names: Sequence[str]) -> bool:
    """Whether the names differ only in their numbers and random ids, as those of shards do.

    >>> are_shards(["part-0", "part-1-9f86d081"]), are_shards(["gpt", "claude"])
    (True, False)
    """
    return len({re.sub(r"[0-9a-f-]{8,}|[\W\d_]", "", name) for name in names}) == 1


def folder_keys(file: Path, folder: Path) -> dict[str, Any]:
    """The key=value pairs among the names of the folders above a file."""
    keys: dict[str, Any] = {}
    for name in file.relative_to(folder).parts[:-1]:
        key, is_pair, value = map(unquote, name.partition("="))
        if is_pair:
            blank = value == "__HIVE_DEFAULT_PARTITION__"
            keys[key] = None if blank else int(value) if INTEGER.fullmatch(value) else value
    return keys

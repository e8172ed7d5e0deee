"""Open a file of any kind. What it is shows in its first bytes more surely than in its name."""

import gzip
import re
import zlib
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io import exports
from adjudge.io.dataset import Dataset
from adjudge.io.delimited import read_delimited
from adjudge.io.folder import is_parquet
from adjudge.io.grid import Content
from adjudge.io.records import Document
from adjudge.io.text import decode
from adjudge.io.workbook import read_workbook
from adjudge.votes.limits import MAX_UNPACKED_BYTES
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw import RawVotes, raw_votes
from adjudge.votes.raw_table import RawTable

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".npy", ".gz"),
    *_JSON_SUFFIXES,
)
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[\[{])')


def open_votes(path: Path, options: ReadOptions) -> RawTable | RawVotes | NDArray[Any]:
    """A file of votes, through the adapter of the tool that wrote it, if any did."""
    votes: Any = _open(path, options)
    found = exports.recognise(votes, options, path) if isinstance(votes, Document) else None
    if found is None and isinstance(votes, Document):
        votes = votes.as_table()
    if isinstance(votes, RawTable):
        found = exports.recognise(votes, options)
    return votes if found is None else raw_votes(*found)[0]


def open_table(path: Path, options: ReadOptions, content: Content = "labels") -> Any:
    """A file of gold, labels, costs or features: a sheet, or the array or mapping that it holds."""
    table = _open(path, options, content)
    return table.as_labels() if isinstance(table, Document) else table


def _open(
    path: Path, options: ReadOptions, content: Content = "labels"
) -> RawTable | Document | NDArray[Any]:
    try:
        if path.is_dir() or is_parquet(path):
            return Dataset.at(path).whole()
        data = path.read_bytes()
    except FileNotFoundError as error:
        raise InputError(f"There is no file {str(path)!r}. Check the name and folder.") from error
    except OSError as error:
        raise InputError(f"{str(path)!r} cannot be read: {error.strerror}.") from error
    origin = path.name
    if data.startswith(b"\x1f\x8b"):
        data, path = _unzipped(data, origin), path.with_suffix("")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, origin, options.get("sheet"), content)
    if data.startswith(b"\x93NUMPY"):
        return _array(data, origin)
    text = decode(data, origin, options.get("encoding"))
    del data
    if path.suffix.lower() in _JSON_SUFFIXES or _JSON_START.match(text):
        return Document.parse(text, origin)
    return read_delimited(text, origin, content)


def _unzipped(data: bytes, origin: str) -> bytes:
    try:
        with gzip.open(BytesIO(data)) as file:
            unpacked = file.read(min(MAX_UNPACKED_BYTES, 1_100 * len(data)) + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{origin} is damaged ({error}). Compress or copy it again.") from error
    if len(unpacked) > MAX_UNPACKED_BYTES:
        raise InputError(f"{origin} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Use Parquet.")
    return unpacked


def _array(data: bytes, origin: str) -> NDArray[Any]:
    try:
        return np.load(BytesIO(data), allow_pickle=False)
    except Exception as error:  # a damaged header fails in the tokenizer, the parser or malloc
        raise InputError(
            f"{origin} is damaged, or holds Python objects, which could run code when loaded. "
            "Save it again as an array of integers or strings."
        ) from error

"""Open a file of any kind. What it is shows in its first bytes more surely than in its name."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.sparse import load_npz

from adjudge.errors import InputError
from adjudge.io import conll, exports
from adjudge.io.collection import JSON_SUFFIXES, TABLES, refuse_answers, stack_files, table_files
from adjudge.io.dataset import Dataset
from adjudge.io.delimited import read_delimited
from adjudge.io.exports.common import NAMELESS
from adjudge.io.folder import is_parquet
from adjudge.io.grid import HEADINGS, Content
from adjudge.io.records import Document
from adjudge.io.text import decode
from adjudge.io.workbook import read_workbook
from adjudge.votes.column import Column, objects
from adjudge.votes.limits import MAX_UNPACKED_BYTES
from adjudge.votes.names import name_key
from adjudge.votes.nested import spread
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema

Opened = tuple[Any, Schema | None]  # a table or an array, and its roles if it is a tool's export
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[\[{])')
_WORKBOOK_MARKS = {"[Content_Types].xml", "mimetype"}


def open_votes(
    paths: Sequence[Path],
    options: ReadOptions,
    others: Collection[str] = (),
    *,
    is_list: bool = False,
) -> Opened:
    """Files, folders or archives of votes as one table.

    `others` are the absolute paths of the job's other inputs, which a folder may hold too.
    """
    found: dict[str, Opened] = {}
    notes: list[str] = []
    for path in paths:
        members = dict(_members(path, options, others, notes, is_one_of_several=len(paths) > 1))
        if len(members) > 1:
            tables = {name: table for name, (table, _) in members.items()}
            refuse_answers(list(tables), list(map(_require_table, tables.items())), path.name)
        found |= members
    is_plain = all(isinstance(table, RawTable) and not schema for table, schema in found.values())
    # A single file of a folder or a list keeps its name, by which a saved model knows the source.
    is_named = is_plain and (is_list or paths[0].as_posix() not in found)
    if len(found) == 1 and not notes and not is_named:
        return next(iter(found.values()))
    tables = {name: table for name, (table, _) in found.items()}
    schemas = [schema for _, schema in found.values()]
    # An export's first note names its tool and its question.
    if len({schema and schema.notes[:1] for schema in schemas}) > 1:
        raise InputError(
            f"The files in {paths[0].name} are not all exports of one tool, with one question. "
            "Choose the `question`, move the others elsewhere, or list the files of votes."
        )
    origin = paths[0].absolute().name if len(paths) == 1 else "the files"
    table = stack_files(list(tables), list(map(_require_table, tables.items())), origin)
    if (schema := schemas[0]) is not None:
        details = dict.fromkeys(name for one in schemas if one for name in one.details)
        schema = replace(schema, details=tuple(name for name in details if name in table.columns))
        if (
            table.file_column
            and schema.source
            and table[schema.source].distinct.tolist() == [NAMELESS]
        ):
            schema = replace(schema, source=table.file_column)
    return replace(table, notes=(*notes, *table.notes)), schema


def open_table(path: Path, options: ReadOptions, content: Content = "labels") -> Any:
    """A file of gold, labels, costs or features: a table, or the array or mapping that it holds."""
    with _readable(path):
        table = Dataset.at(path).whole() if path.is_dir() or is_parquet(path) else None
        table = _parsed(path.read_bytes(), path.name, options, content) if table is None else table
    if isinstance(table, zipfile.ZipFile):
        raise InputError(f"{path.name} is an archive. Unpack it, and name the table in it.")
    if (
        options.get("spans")
        and isinstance(table, Document | RawTable)
        and (export := exports.recognise(table, options))
    ):
        return exports.as_answers(*export)
    table = table.as_labels() if isinstance(table, Document) else table
    # Objects among labels are spread later, when it is known whether they are answers.
    return spread(table) if isinstance(table, RawTable) and content != "labels" else table


def recognised(content: Any, options: ReadOptions, path: Path | None = None) -> Opened:
    """Records or a table, through the adapter of the tool that wrote them, if any did."""
    if isinstance(content, Document):
        if export := exports.recognise(content, options, path):
            return export
        content = content.as_table(options)
    export = exports.recognise(content, options) if isinstance(content, RawTable) else None
    return export or (content, None)


def _members(
    path: Path,
    options: ReadOptions,
    others: Collection[str],
    notes: list[str],
    *,
    is_one_of_several: bool,
) -> Iterator[tuple[str, Opened]]:
    """The file itself, or the tables in a folder or an archive, each by its path."""
    with _readable(path):
        inside = [f for f in path.rglob("*") if f.is_file() and str(f.absolute()) not in others]
        if is_parquet(path) or _is_dataset(inside):
            dataset = Dataset.at(path).with_file_column(options)
            yield path.as_posix(), recognised(dataset.whole(), options)
            return
        if path.is_dir():
            own = (file.relative_to(path).as_posix() for file in inside)
            chosen, skipped = table_files(own, path.name)
            notes += skipped
            for file in (path / name for name in chosen):
                yield from _members(file, options, others, notes, is_one_of_several=True)
            return
        content = _parsed(path.read_bytes(), path.name, options)
    if not isinstance(content, zipfile.ZipFile):
        yield path.as_posix(), recognised(_by_id(content, is_one_of_several), options, path)
    elif export := exports.recognise_archive(content, path.name, options):
        yield path.as_posix(), export
    else:
        chosen, skipped = table_files((n for n in content.namelist() if n[-1] != "/"), path.name)
        notes += skipped
        for name in chosen:
            with _undamaged(path.name):
                data = content.read(name)
            table = _by_id(_parsed(data, name, options), is_one_of_several=True)
            yield f"{path.as_posix()}/{name}", recognised(table, options)


def _is_dataset(files: Sequence[Path]) -> bool:
    """Whether a folder holds one Parquet table, as it does if most of its tables are Parquet."""
    n_parquet = sum(map(is_parquet, files))
    others = [f for f in files if f.suffix.lower() in TABLES and f.name[0] not in "._"]
    return n_parquet > 0 and n_parquet >= sum(not is_parquet(file) for file in others)


def _by_id(content: Any, is_one_of_several: bool) -> Any:
    """Among several files, one that is a flat object maps each item's id to its source's vote."""
    votes = content.lone if is_one_of_several and isinstance(content, Document) else None
    if not votes or any(isinstance(vote, dict | list) for vote in votes.values()):
        return content
    if not HEADINGS.isdisjoint(map(name_key, votes)):  # a single record
        return content
    columns = {"id": Column(objects(votes)), "label": Column(objects(votes.values()))}
    return RawTable(columns, content.origin, textual=True)  # JSON's keys are always text


def _require_table(member: tuple[str, Any]) -> RawTable:
    if not isinstance(member[1], RawTable):
        raise InputError(
            f"{member[0]} is no table with named columns, so it cannot be joined to other files. "
            "Move it elsewhere, or give it alone."
        )
    return member[1]


def _parsed(data: bytes, origin: str, options: ReadOptions, content: Content = "labels") -> Any:
    """A table, a `Document`, an array or an archive."""
    name = origin.lower().removesuffix(".gz")
    if data.startswith(b"\x1f\x8b"):
        with _undamaged(origin), gzip.open(BytesIO(data)) as file:
            data = file.read(min(MAX_UNPACKED_BYTES, 1_100 * len(data)) + 1)
        _check_unpacked(len(data), origin)
    if data.startswith(b"PK\x03\x04") and zipfile.is_zipfile(BytesIO(data)):
        with _undamaged(origin):
            archive = zipfile.ZipFile(BytesIO(data))
        _check_unpacked(sum(entry.file_size for entry in archive.infolist()), origin)
        if "format.npy" in archive.namelist():
            return _array(load_npz, data, origin)
        if _WORKBOOK_MARKS.isdisjoint(archive.namelist()) and not name.endswith(".xlsx"):
            return archive
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, origin, options, content)
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):  # from an archive; DuckDB needs a file
        with TemporaryDirectory() as folder:
            (copy := Path(folder, Path(origin).name)).write_bytes(data)
            return Dataset.at(copy).whole()
    if data.startswith(b"\x93NUMPY"):
        return _array(np.load, data, origin)
    text = decode(data, origin, options.get("encoding"))
    del data
    if name.endswith(JSON_SUFFIXES) or _JSON_START.match(text):
        return Document.parse(text, origin)
    if options.get("tags") and options.get("header") is None and conll.is_conll(text, name):
        return conll.read_conll(text, origin)
    if name.endswith(conll.SUFFIXES) and options.get("header") is None:
        raise InputError(
            f"{origin} has a tag for each token. Give a `loss` that is about those.",
            {"For entities": {"loss": "span-f1"}, "For single tags": {"loss": "chain"}},
        )
    return read_delimited(text, origin, content, options.get("header"))


def _check_unpacked(n_bytes: int, origin: str) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise InputError(f"{origin} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Use Parquet.")


def _array(load: Any, data: bytes, origin: str) -> Any:
    """Neither NumPy's loader nor SciPy's unpickles anything by default."""
    try:
        return load(BytesIO(data))
    except Exception as error:  # a damaged header fails in the tokenizer, the parser or malloc
        raise InputError(
            f"{origin} is damaged, or holds Python objects, which could run code when loaded. "
            "Save it again as an array of integers or strings."
        ) from error


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file {str(path)!r}. Check the name and folder.") from error
    except OSError as error:
        raise InputError(f"{str(path)!r} cannot be read: {error.strerror}.") from error


@contextmanager
def _undamaged(origin: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(
            f"{origin} is damaged, or has a password ({error}). Compress or copy it again."
        ) from error

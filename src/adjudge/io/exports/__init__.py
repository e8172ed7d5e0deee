"""One adapter for each tool, which makes a plain table of its export and names the columns' roles.

An adapter of tables returns None for a table that is not its tool's. An adapter of records is
chosen by their keys, whether they come as JSON or as the rows of a frame.
"""

import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.io.exports import (
    argilla,
    fastchat,
    inspect_ai,
    label_studio,
    mturk,
    prodigy,
    promptfoo,
    toloka,
    wrench,
)
from adjudge.io.exports.common import Export, Record
from adjudge.io.records import Document
from adjudge.votes.column import Column, as_values
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema

_TABLES = (
    mturk.read,
    toloka.read,
    label_studio.read_table,
    argilla.read_table,
    fastchat.read_table,
)
_Adapter = Callable[[Document, ReadOptions], Export]
# The keys that mark each tool's records, with the types of their values.
_LOGS: list[tuple[dict[str, type], _Adapter]] = [
    ({"eval": dict, "version": int, "status": str}, inspect_ai.read_log),
    ({"id": object, "epoch": int, "scores": dict, "target": object}, inspect_ai.read_samples),
    ({"results": dict, "evalId": object}, promptfoo.read_report),
    ({"results": dict, "shareableUrl": object}, promptfoo.read_report),
    ({"gradingResult": dict, "success": bool}, promptfoo.read_results),
    ({"testCase": dict, "promptIdx": int}, promptfoo.read_results),
]
_RECORDS: list[tuple[dict[str, type], _Adapter]] = [
    *_LOGS,
    ({"data": dict, "annotations": list}, label_studio.read_json),
    ({"data": dict, "completions": list}, label_studio.read_json),
    ({"data": dict, "predictions": list}, label_studio.read_json),
    ({"_input_hash": object, "answer": object}, prodigy.read),
    ({"fields": dict, "responses": dict}, argilla.read_json),
    ({"fields": dict, "suggestions": dict}, argilla.read_json),
    ({"question_id": object, "judge": object, "g1_winner": object}, fastchat.read_json),
    ({"question_id": object, "judge": list, "model": str, "score": object}, fastchat.read_json),
    ({"weak_labels": list, "data": dict}, wrench.read_records),
]


def recognise(
    content: Document | RawTable, options: ReadOptions, path: Path | None = None
) -> Export | None:
    """The table and schema of a known tool's export. `path` is the file that it came from."""
    if options.get("source") is not None:
        return None  # naming the sources' column asks for a plain table
    with _refusing_other_shapes(content.origin):
        found = _adapted(content, options, path)
    if found is not None and isinstance(content, RawTable):
        found = replace(found[0], library=content.library), found[1]
    return found and _with_item(found, options)


def recognise_archive(archive: zipfile.ZipFile, origin: str, options: ReadOptions) -> Export | None:
    """As `recognise`, for a zip that is one export."""
    with _refusing_other_shapes(origin):
        found = inspect_ai.read_archive(archive, origin, options)
    return found and _with_item(found, options)


def as_answers(table: RawTable, schema: Schema) -> RawTable:
    """An export of spans as a table of gold or labels. Its known answers overrule its votes."""
    cells = table[schema.label].cells
    if schema.gold is not None:
        ids, known = table[schema.item[0]].codes, table[schema.gold].codes >= 0
        cells = np.where(np.isin(ids, ids[known]), table[schema.gold].cells, cells)
    columns = {name: table[name] for name in (*schema.item, *table.named(["text", "origin"]))}
    purposes = {} if schema.purpose is None else {"purpose": table[schema.purpose]}
    return replace(table, columns={**columns, "label": Column(cells), **purposes})


def is_export(head: RawTable) -> bool:
    """Whether an adapter takes these first rows for its own, even if only to refuse them."""
    try:
        return recognise(head, {}) is not None
    except InputError:
        return True


def _adapted(
    content: Document | RawTable, options: ReadOptions, path: Path | None
) -> Export | None:
    # `sources` names the columns of a plain table, but in a log it names the graders.
    is_plain = options.get("sources") is not None
    if isinstance(content, RawTable):
        tables = (read(content, options) for read in _TABLES if len(content) and not is_plain)
        if found := next(filter(None, tables), None):
            return found
    elif not is_plain and (found := wrench.read_split(content, path)):
        return found
    document = _as_records(content)
    for keys, read in _LOGS if is_plain else _RECORDS:
        if any(_fits(record, keys) for record in document.head):
            return read(document, options)
    return None


def _fits(record: Record, keys: Mapping[str, type]) -> bool:
    return all(key in record and isinstance(record[key], kind) for key, kind in keys.items())


def _as_records(content: Document | RawTable) -> Document:
    """Columns as records again, if their names are those of some tool's keys."""
    columns: Mapping[Any, Any]
    if isinstance(content, RawTable):
        columns = {} if content.textual else content.columns
    elif content.lone and all(isinstance(cells, list) for cells in content.lone.values()):
        columns = content.lone
    else:
        return content
    names = {str(name).partition(".")[0] for name in columns}
    if not any(names >= keys.keys() for keys, _ in _RECORDS):
        return Document([], content.origin)
    cells = {str(n): c if isinstance(c, list) else as_values(c.cells) for n, c in columns.items()}
    if isinstance(content, RawTable) and content.index is not None:
        cells.setdefault("index", as_values(content.index))
    rows = (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))
    return Document([_nested(_plain(row)) for row in rows], content.origin)


def _plain(value: Any) -> Any:
    """A value as JSON had it. Frames hold lists as arrays, and fill absent keys with blanks."""
    if isinstance(value, dict):
        plain = ((key, _plain(inner)) for key, inner in value.items())
        return {key: inner for key, inner in plain if inner is not None}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_plain, as_list(value)))
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if type(value).__name__ == "NAType" or value != value else value


def _nested(row: Record) -> Record:
    """A record again from a row whose objects were spread into columns such as "data.text"."""
    record: Record = {}
    for name, value in row.items():
        *parents, key = name.split(".")
        inner = record
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[key] = value
    return record


def _with_item(found: Export, options: ReadOptions) -> Export:
    table, schema = found
    if not len(table):
        raise InputError(f"There are no finished answers in {table.origin}. Export it again later.")
    item = tuple(table.require(name, "item") for name in as_list(options.get("item")))
    return table, replace(schema, item=item or schema.item)


@contextmanager
def _refusing_other_shapes(origin: str) -> Iterator[None]:
    """An adapter trusts its tool's structure, so an edited file fails in one of these ways."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{origin} looks like a tool's export, but a part is missing or of another shape "
            f"({type(error).__name__}: {error}). Export it again, or give a table with the "
            "columns item, source and label."
        ) from error

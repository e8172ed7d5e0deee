"""One adapter for each tool, which makes a plain table of its export and names the columns' roles.

An adapter returns None for content that is not its tool's.
"""

from dataclasses import replace
from pathlib import Path

from adjudge.errors import InputError
from adjudge.io.exports import argilla, fastchat, label_studio, mturk, prodigy, toloka, wrench
from adjudge.io.exports.common import Export
from adjudge.io.records import Document
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable

_TABLES = (
    mturk.read,
    toloka.read,
    label_studio.read_table,
    argilla.read_table,
    fastchat.read_table,
)
_RECORDS = (label_studio.read_json, prodigy.read, argilla.read_json, fastchat.read_json)


def recognise(
    content: Document | RawTable, options: ReadOptions, path: Path | None = None
) -> Export | None:
    """The table and schema of a known tool's export. `path` is the file that it came from."""
    if options.get("source") is not None or options.get("sources") is not None:
        return None  # naming the sources' columns asks for a plain table
    try:
        found = _adapted(content, options, path)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        # An adapter trusts its tool's structure, so an edited file fails in one of these ways.
        raise InputError(
            f"{content.origin} looks like a labelling tool's export, but a part is missing or of "
            f"another shape ({type(error).__name__}: {error}). Export it again, or give a table "
            "with the columns item, source and label."
        ) from error
    if found is None:
        return None
    table, schema = found
    if not len(table):
        raise InputError(f"There are no finished answers in {table.origin}. Export it again later.")
    if isinstance(content, RawTable):
        table = replace(table, library=content.library)
    item = tuple(table.require(name, "item") for name in as_list(options.get("item")))
    return table, replace(schema, item=item or schema.item)


def is_export(head: RawTable) -> bool:
    """Whether an adapter takes these first rows for its own, even if only to refuse them."""
    try:
        return recognise(head, {}) is not None
    except InputError:
        return True


def _adapted(
    content: Document | RawTable, options: ReadOptions, path: Path | None
) -> Export | None:
    if isinstance(content, RawTable):
        tables = (read(content, options) for read in _TABLES)
        return next(filter(None, tables), None) if len(content) else None
    records = (read(content, options) for read in _RECORDS)
    return next(filter(None, records), None) or wrench.read(content, path)

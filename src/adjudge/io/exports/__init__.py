"""One adapter for each labelling tool. Each returns None for a file that is not its tool's."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from adjudge.errors import InputError
from adjudge.io.exports import argilla, fastchat, label_studio, mturk, prodigy, toloka, wrench
from adjudge.io.records import Document
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable


def from_table(sheet: RawTable, options: ReadOptions) -> RawVotes | None:
    adapters = (
        mturk.read,
        toloka.read,
        label_studio.read_table,
        argilla.read_table,
        fastchat.read_table,
    )
    found = _first(adapters, sheet, options) if len(sheet) else None
    return found and replace(found, library=sheet.library)


def is_export(head: RawTable) -> bool:
    """Whether an adapter takes these first rows for its own, even if only to refuse them."""
    try:
        return from_table(head, {}) is not None
    except InputError:
        return True


def from_json(
    document: Document, options: ReadOptions, path: Path | None = None
) -> RawVotes | None:
    adapters = (label_studio.read_json, prodigy.read, argilla.read_json, fastchat.read_json)
    return _first((*adapters, partial(wrench.read, path=path)), document, options)


def _first(
    adapters: Iterable[Any], content: RawTable | Document, options: ReadOptions
) -> RawVotes | None:
    if options.get("source") is not None or options.get("sources") is not None:
        return None  # naming the sources' columns asks for a plain table
    try:
        return next(filter(None, (adapter(content, options) for adapter in adapters)), None)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        # An adapter trusts its tool's structure, so an edited file fails in one of these ways.
        raise InputError(
            f"{content.origin} looks like a labelling tool's export, but a part is missing or of "
            f"another shape ({type(error).__name__}: {error}). Export it again, or give a table "
            "with the columns item, source and label."
        ) from error

"""One adapter for each labelling tool. Each returns None for a file that is not its tool's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from adjudge.errors import InputError
from adjudge.io.exports import argilla, fastchat, label_studio, mturk, prodigy, toloka, wrench
from adjudge.io.records import Document
from adjudge.votes.ballots import Ballots
from adjudge.votes.options import ReadOptions
from adjudge.votes.sheet import Sheet


def from_table(sheet: Sheet, options: ReadOptions) -> Ballots | None:
    if _is_spelt_out(options):
        return None
    with _expecting_an_export(sheet.origin):
        adapters = (mturk.read, toloka.read, label_studio.read_table, argilla.read_table)
        return next(filter(None, (adapter(sheet, options) for adapter in adapters)), None)


def is_export(head: Sheet) -> bool:
    """Whether an adapter takes these first rows for its own, even if only to refuse them."""
    try:
        return from_table(head, {}) is not None
    except InputError:
        return True


def from_json(document: Document, path: Path, options: ReadOptions) -> Ballots | None:
    if _is_spelt_out(options):
        return None
    with _expecting_an_export(document.origin):
        adapters = (label_studio.read_json, prodigy.read, argilla.read_json, fastchat.read)
        found = next(filter(None, (adapter(document, options) for adapter in adapters)), None)
        return found or wrench.read(document, path)


def _is_spelt_out(options: ReadOptions) -> bool:
    """Naming the sources' columns asks for a plain table."""
    return options.get("source") is not None or options.get("sources") is not None


@contextmanager
def _expecting_an_export(origin: str) -> Iterator[None]:
    """An adapter trusts its tool's structure, so an edited file fails in one of these ways."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{origin} looks like a labelling tool's export, but part of it is missing or of "
            f"another shape ({type(error).__name__}: {error}). Export it again, or give a table "
            "with the columns item, source and label."
        ) from error

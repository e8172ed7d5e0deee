"""The entries for votes and labels in any form: files are opened, and all else passes through."""

import gc
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from adjudge.errors import InputError
from adjudge.io import exports
from adjudge.io.atomic import PathLike
from adjudge.io.dataset import Dataset
from adjudge.io.files import SUFFIXES, open_table, open_votes
from adjudge.io.records import Document
from adjudge.votes.frames import is_dask, is_frame, is_pandas_series
from adjudge.votes.inputs import admit, admit_labels, as_raw_table
from adjudge.votes.model import Votes
from adjudge.votes.options import ReadOptions, check_options
from adjudge.votes.partitioned import PartitionedTable, PartitionedVotes, admit_parts
from adjudge.votes.raw import raw_votes
from adjudge.votes.spelling import as_number


def load_votes(
    votes: Any,
    gold: Any = None,
    *,
    classes: Iterable[Any] | None = None,
    **options: Unpack[ReadOptions],
) -> Votes:
    """Votes and gold in any form, as integer codes with the user's names beside them.

    Args:
        votes: A matrix of items × sources, probabilities as items × sources × classes, a wide
            or long frame, a path, or `Votes`.
        gold: An array aligned with the items, a mapping or Series by item, a frame, a path, the
            name of a column, or a list of paths and frames. Gold by item adds to any that the
            votes hold; an aligned array takes its place.
        classes: The classes, in order. By default, all that occur, sorted.
        options: See `ReadOptions`.

    >>> load_votes([["cat", "Cat"], ["dog", None]], gold={1: "dog"})
    Votes(2 items, 2 sources, 3 votes, 2 classes, 1 gold)
    """
    check_options(options)
    if is_dask(votes):
        raise InputError(
            "This needs all the votes in memory, and they are a Dask frame. Call .compute() on "
            "it, or on a random sample of its items."
        )
    paths = (*paths_in(votes, gold), *(votes.paths if isinstance(votes, Votes) else ()))
    with _no_collecting():
        votes = open_votes(Path(votes), options) if _is_path(votes) else _recognised(votes, options)
    admitted = admit(votes, open_gold(gold, votes, options), classes, options)
    return admitted if paths == admitted.paths else replace(admitted, paths=paths)


@contextmanager
def _no_collecting() -> Iterator[None]:
    """Records make many objects and no cycles; searching them for garbage doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _recognised(votes: Any, options: ReadOptions) -> Any:
    """A tool's export is still one after the user has loaded it, as records or as a frame."""
    found = None
    if isinstance(votes, list) and votes and isinstance(votes[0], dict):
        found = exports.recognise(Document(votes, "the records"), options)
    if found is None and (sheet := as_raw_table(votes)) is not None:
        votes, found = sheet, exports.recognise(sheet, options)
    return votes if found is None else raw_votes(*found)[0]


def open_parts(votes: Any) -> PartitionedTable | None:
    """A Dask frame, or Parquet that is too large to read at once. None for anything else."""
    if is_dask(votes):
        from adjudge.io.cluster import DaskTable

        return DaskTable(votes)
    large = Dataset.if_large(Path(votes)) if _is_path(votes) else None
    return None if large is None or exports.is_export(large.head(200)) else large


def load_parts(
    table: PartitionedTable,
    gold: Any,
    classes: Iterable[Any] | None,
    options: ReadOptions,
    *,
    with_gold: bool = True,
) -> PartitionedVotes:
    """As `load_votes`, for a table in parts."""
    check_options(options)
    return admit_parts(
        table, open_gold(gold, table, options), classes, options, with_gold=with_gold
    )


def paths_in(*arguments: Any) -> tuple[str, ...]:
    """The files and folders among some arguments, and in any that is a list of paths."""
    lists = (a if isinstance(a, list | tuple) and len(a) < 1_000 else [a] for a in arguments)
    named = [path for values in lists for path in values if _is_path(path)]
    return tuple(os.path.abspath(p) for p in named if os.path.exists(p))  # noqa: PTH100, PTH110


def read(
    path: PathLike,
    *,
    gold: Any = None,
    classes: Iterable[Any] | None = None,
    **options: Unpack[ReadOptions],
) -> Votes:
    """Read the votes in a file, with any gold that it holds.

    The format is recognised from the content. Every job takes a path directly, so this is for
    seeing what was understood, or for reading a file once for several jobs.

    Args:
        path: A table (CSV, TSV, xlsx, Parquet, JSON or JSON Lines), a folder of Parquet files, a
            NumPy array, or an export of MTurk, Toloka, Label Studio, Prodigy, Argilla, FastChat
            or WRENCH.
        gold: The name of the column of known answers, or more gold, such as a path.
        classes: The classes, in order. By default, all that occur, sorted.
        **options: What the file cannot say itself; see `ReadOptions`.

    Returns:
        The votes. Their `notes` say which columns were read, and what was left out.

    Raises:
        InputError: If the file is damaged, or can be read in two ways.
    """
    if not _is_path(path):
        raise InputError(f"A {type(path).__name__} is no path. Give it to adjudge.label as it is.")
    return load_votes(path, gold, classes=classes, **options)


def load_labels(
    labels: Any,
    gold: Any = None,
    *,
    classes: Iterable[Any] | None = None,
    **options: Unpack[ReadOptions],
) -> Votes:
    """Labels made anywhere, as the votes of one source, with their other columns as details."""
    check_options(options)
    if _is_path(labels):
        labels = open_table(Path(labels), options)
    votes = admit_labels(labels, open_gold(gold, labels, options), classes, options)
    confidence = votes.details.get("confidence")
    if confidence is None or confidence.dtype != object:
        return votes
    try:
        numbers = confidence.astype(float)
    except (TypeError, ValueError):
        numbers = np.array([as_number(str(value).replace(",", ".")) for value in confidence], float)
    if np.isnan(numbers).all():
        return votes
    return replace(votes, details={**votes.details, "confidence": numbers})


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_table(value: Any) -> bool:
    return is_frame(value) or is_pandas_series(value)


def _is_file_name(value: Any) -> bool:
    return isinstance(value, os.PathLike) or (
        isinstance(value, str) and Path(value).suffix.lower() in SUFFIXES
    )


def open_gold(gold: Any, votes: Any, options: ReadOptions) -> list[Any]:
    """Each part of the gold, with files opened. A text that is left names a column."""
    if gold is None or (isinstance(gold, list | tuple) and not gold):
        return []
    if is_dask(gold):
        gold = gold.compute()
    several = isinstance(gold, list | tuple) and all(_is_path(p) or _is_table(p) for p in gold)
    several = several and any(_is_file_name(part) or _is_table(part) for part in gold[:100])
    parts = list(gold) if several else [gold]
    columns = [str(name) for name in getattr(votes, "column_names", getattr(votes, "columns", ()))]

    def is_file(part: Any) -> bool:
        if not isinstance(part, str):
            return _is_path(part)
        return part not in columns and (_is_file_name(part) or os.path.exists(part))  # noqa: PTH110

    # The other options describe the votes' file.
    shared: ReadOptions = {"encoding": options.get("encoding")}
    return [open_table(Path(part), shared) if is_file(part) else part for part in parts]

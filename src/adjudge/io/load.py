"""The entries for votes and labels in any form: files are opened, and all else passes through."""

import gc
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
from scipy.sparse import issparse

from adjudge.errors import InputError, prints_remedies
from adjudge.io import exports
from adjudge.io.atomic import PathLike
from adjudge.io.collection import SUFFIXES
from adjudge.io.dataset import Dataset
from adjudge.io.files import open_table, open_votes, recognised
from adjudge.io.grid import HEADINGS
from adjudge.io.records import Document
from adjudge.votes.arrays import as_cells, from_probabilities
from adjudge.votes.codebook import listed_classes
from adjudge.votes.frames import is_dask, is_frame, is_pandas_series
from adjudge.votes.inputs import (
    ReadRequest,
    as_gold,
    as_labels,
    as_raw_table,
    described,
    from_input,
    gold_beside,
)
from adjudge.votes.matching import gold_parts, locate
from adjudge.votes.model import Votes
from adjudge.votes.nested import flatten
from adjudge.votes.options import ReadOptions, as_list, check_options
from adjudge.votes.partitioned import PartitionedTable, PartitionedVotes, read_partitions
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import CLASSES, AnswerFormat, Schema
from adjudge.votes.settle import finish, finish_again
from adjudge.votes.spelling import as_float


def load_votes(
    votes: Any,
    gold: Any = None,
    *,
    classes: Iterable[Any] | None = None,
    model_sources: Collection[Any] = (),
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
        model_sources: The sources of the model that will label these votes, if there is one.
        options: See `ReadOptions`.

    >>> load_votes([["cat", "Cat"], ["dog", None]], gold={1: "dog"})
    Votes(2 items, 2 sources, 3 votes, 2 classes, 1 gold)
    """
    paths = (
        *paths_in(votes, gold, options.get("items")),
        *(votes.paths if isinstance(votes, Votes) else ()),
    )
    content, request = open_input(votes, gold, classes, options, sources=model_sources)
    if not isinstance(content, RawTable | Votes) and not issparse(content):
        content = as_cells(content)
        content = from_probabilities(content, request.classes) if content.ndim == 3 else content
    if isinstance(content, Votes):
        loaded = _with_more(content, request)
    else:
        found = from_input(content, request)
        loaded = finish(found.votes, found.gold, request.classes, found.options)
    return loaded if paths == loaded.paths else replace(loaded, paths=paths)


def _with_more(votes: Votes, request: ReadRequest) -> Votes:
    """Votes that have their codes already, with what the request adds."""
    options = request.options
    if options.get("items") is not None or options.get("show") is not None:
        raw = described(
            RawVotes(votes.items, votes.sources, (), details=votes.details), (), request
        )
        votes = replace(votes, details=raw.details, shown=raw.shown, notes=votes.notes + raw.notes)
    if not request.gold and request.classes is None and options.get("abstain") is None:
        return votes
    return finish_again(votes, gold_beside(votes, Schema(), request), request.classes, options)


def load_raw(
    votes: Any,
    gold: Any,
    options: ReadOptions,
    *,
    form: AnswerFormat = CLASSES,
    classes: Iterable[Any] | None = None,
    of_item: Sequence[Any] = (),
    model_sources: Collection[Any] = (),
    is_labels: bool = False,
) -> RawVotes:
    """Votes in any form with their cells unparsed, for answers that are no classes.

    The result's `answers` hold all the gold by row, with repeated answers kept. Only blanks and
    the values of `abstain` are left out of it. See `ReadRequest` for the keywords.
    """
    content, request = open_input(
        votes,
        gold,
        classes,
        options,
        form=form,
        of_item=of_item,
        sources=model_sources,
        is_labels=is_labels,
    )
    if isinstance(content, Votes):
        raise InputError("This needs the votes as they were given. Give the file, or a frame.")
    found = from_input(content, request)
    parts, notes = gold_parts(found.votes, found.gold)
    unknown = ["", *as_list(options.get("abstain"))]
    located = [locate(part.without_values(unknown), found.votes.items) for part in parts]
    notes += [note for _, remarks in located for note in remarks]
    return replace(found.votes, answers=tuple(part for part, _ in located), notes=tuple(notes))


def load_labels(
    labels: Any,
    gold: Any = None,
    *,
    classes: Iterable[Any] | None = None,
    **options: Unpack[ReadOptions],
) -> Votes:
    """Labels made anywhere, as the votes of one source, with their other columns as details.

    The labels may hold other values than the `classes`, such as the extra actions of some costs.
    """
    content, request = open_input(labels, gold, classes, options, is_labels=True)
    if isinstance(content, Votes):
        return _with_more(content, request)
    found = from_input(content, request)
    votes = finish(found.votes, found.gold, request.classes, found.options, is_open=True)
    confidence = votes.details.get("confidence")
    if confidence is None or confidence.dtype != object:
        return votes
    try:
        numbers = confidence.astype(float)
    except (TypeError, ValueError):
        numbers = np.fromiter(map(as_float, confidence), float)
    if np.isnan(numbers).all():
        return votes
    return replace(votes, details={**votes.details, "confidence": numbers})


def open_parts(votes: Any) -> PartitionedTable | None:
    """A Dask frame, or Parquet that is too large to read at once. None for anything else."""
    if is_dask(votes):
        from adjudge.io.cluster import DaskTable

        return DaskTable(votes)
    large = None
    with suppress(InputError):  # reading it whole will say what is wrong, or find other tables
        large = Dataset.if_large(Path(votes)) if _is_path(votes) else None
    return None if large is None or exports.is_export(large.head(200)) else large


def load_parts(
    table: PartitionedTable,
    gold: Any,
    classes: Iterable[Any] | None,
    options: ReadOptions,
    *,
    with_gold: bool = True,
    model_sources: Collection[Any] = (),
) -> PartitionedVotes:
    """As `load_votes`, for a table in partitions."""
    check_options(options)
    is_plain = options.get("source") is not None or options.get("sources") is not None
    if table.is_lazy and not is_plain and exports.is_export(table.head(200)):
        raise InputError(
            "The Dask frame is the export of a labelling tool, which is read in memory. Call "
            ".compute() on it, or name its `item`, `source` and `label` columns."
        )
    if isinstance(table, Dataset):
        table = table.with_file_column(options)
    request = _request(table, gold, classes, options, sources=model_sources)
    return read_partitions(table, request, with_gold=with_gold)


@prints_remedies
def read(
    path: PathLike | Sequence[PathLike],
    *,
    gold: Any = None,
    classes: Iterable[Any] | None = None,
    **options: Unpack[ReadOptions],
) -> Votes:
    """Read the votes in a file, with any gold that it holds.

    The format is recognised from the content. Every job takes a path directly, so this is for
    seeing what was understood, or for reading a file once for several jobs.

    Args:
        path: A table (CSV, TSV, xlsx, Parquet, JSON or JSON Lines), a NumPy array, a sparse
            matrix, or the export of a known tool. Several files may come as a list, a folder or a
            zip.
        gold: The name of the column of known answers, or more gold, such as a path.
        classes: The classes, in order. By default, all that occur, sorted.
        **options: What the file cannot say itself; see `ReadOptions`.

    Returns:
        The votes. Their `notes` say which columns were read, and what was left out.

    Raises:
        InputError: If the file is damaged, or can be read in two ways.
    """
    if not _as_paths(path):
        raise InputError(f"A {type(path).__name__} is no path. Give it to adjudge.label as it is.")
    return load_votes(path, gold, classes=classes, **options)


def open_input(
    votes: Any, gold: Any, classes: Iterable[Any] | None, options: ReadOptions, **more: Any
) -> tuple[Any, ReadRequest]:
    """The votes as a table or an array, and the request, whose further fields are in `more`."""
    check_options(options)
    if is_dask(votes):
        raise InputError(
            "This needs all the votes in memory, and they are a Dask frame. Call .compute() on "
            "it, or on a random sample of its items."
        )
    schema, opening = None, more.get("form", CLASSES).opening
    options = cast(ReadOptions, {**options, **opening}) if any(opening.values()) else options
    with _no_collecting():
        if more.get("is_labels"):
            votes = open_table(Path(votes), options) if _is_path(votes) else votes
            is_read = isinstance(votes, Votes)
            votes = votes if is_read else as_labels(votes, more.get("form", CLASSES))
        elif paths := _as_paths(votes):
            votes, schema = open_votes(
                paths, options, paths_in(gold, options.get("items")), is_list=not _is_path(votes)
            )
        else:
            votes, schema = _recognised(votes, options)
    return votes, replace(_request(votes, gold, classes, options, **more), schema=schema)


def paths_in(*arguments: Any) -> tuple[str, ...]:
    """The files and folders among some arguments, and in any that is a list of paths."""
    lists = (a if isinstance(a, list | tuple) and len(a) < 1_000 else [a] for a in arguments)
    named = [path for values in lists for path in values if _is_path(path)]
    return tuple(os.path.abspath(p) for p in named if os.path.exists(p))  # noqa: PTH100, PTH110


def _request(
    votes: Any, gold: Any, classes: Iterable[Any] | None, options: ReadOptions, **more: Any
) -> ReadRequest:
    if (items := options.get("items")) is not None:
        opened = _open_beside(items, options) if _is_path(items) else items
        if (table := as_raw_table(opened, "the items")) is None:
            raise InputError("`items` is no table. Give a file or a frame with a column of ids.")
        options = {**options, "items": flatten(table, {"sources": options.get("show")})[0]}
    parts = [as_gold(part, more.get("form", CLASSES)) for part in _open_gold(gold, votes, options)]
    return ReadRequest(options, parts, listed_classes(classes), **more)


def _recognised(votes: Any, options: ReadOptions) -> tuple[Any, Schema | None]:
    """A tool's export is still one after the user has loaded it, as records or as a frame."""
    if isinstance(votes, list) and votes and all(type(record) is dict for record in votes):
        export = exports.recognise(Document(votes, "the records"), options)
        if export is not None:
            return export
    table = None if issparse(votes) else as_raw_table(votes)
    return (votes, None) if table is None else recognised(table, options)


def _open_gold(gold: Any, votes: Any, options: ReadOptions) -> list[Any]:
    """Each part of the gold, with files opened. A text that is left names a column."""
    if gold is None or (isinstance(gold, list | tuple) and not gold):
        return []
    if is_dask(gold):
        gold = gold.compute()
    several = isinstance(gold, list | tuple) and all(_is_path(p) or _is_table(p) for p in gold)
    several = several and any(_is_file_name(part) or _is_table(part) for part in gold[:100])
    columns = [str(name) for name in getattr(votes, "columns", ())]

    def is_file(part: Any) -> bool:
        if not isinstance(part, str):
            return _is_path(part)
        return part not in columns and (_is_file_name(part) or os.path.exists(part))  # noqa: PTH110

    return [_open_beside(p, options) if is_file(p) else p for p in (gold if several else [gold])]


def _open_beside(path: PathLike, options: ReadOptions) -> Any:
    """A file of gold or items. It shares the votes' `header` only if it has none of its own."""
    shared = ("encoding", "tags", "spans", *(("item", "question") if options.get("spans") else ()))
    own: Any = {"by_people": True, **{name: options.get(name) for name in shared}}
    if options.get("header") is None:
        try:
            return open_table(Path(path), own)
        except InputError as error:  # `header` is about the votes, so it is no remedy here
            error.remedies = {k: fix for k, fix in error.remedies.items() if "header" not in fix}
            raise
    with suppress(InputError):
        table = open_table(Path(path), own)
        if not isinstance(table, RawTable) or table.named(HEADINGS):
            return table
    return open_table(Path(path), {**own, "header": options["header"]})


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


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _as_paths(value: Any) -> list[Path]:
    """A path, or a list of files' names, as a list; anything else as an empty one."""
    if _is_path(value):
        return [Path(value)]
    is_listed = isinstance(value, list | tuple) and all(map(_is_file_name, value))
    return list(dict.fromkeys(map(Path, value))) if is_listed else []


def _is_table(value: Any) -> bool:
    return is_frame(value) or is_pandas_series(value)


def _is_file_name(value: Any) -> bool:
    return isinstance(value, os.PathLike) or (
        isinstance(value, str) and Path(value).suffix.lower() in SUFFIXES
    )

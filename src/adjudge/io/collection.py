"""Several files as one table: a list of paths, a folder or a zip, often with a file per source."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from pathlib import Path, PurePosixPath

import numpy as np

from adjudge.errors import InputError
from adjudge.io import conll
from adjudge.votes import names
from adjudge.votes.column import CodedColumn, Column, as_values, objects
from adjudge.votes.gold import is_own_output
from adjudge.votes.raw_table import RawTable
from adjudge.votes.stack import stack_raw_tables
from adjudge.votes.wording import counted, listing

_TEXT = (".csv", ".tsv", ".txt", ".qrels", ".gz", *conll.SUFFIXES)
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLES = (*_TEXT, *JSON_SUFFIXES, ".xlsx", ".xlsm", ".xls", ".ods", ".eval", ".parquet")
SUFFIXES = (*TABLES, ".npy", ".npz", ".zip")


def table_files(paths: Iterable[str], origin: str) -> tuple[list[str], list[str]]:
    """Of the relative paths in a folder or an archive, those of tables, with a note on the rest."""
    visible = sorted(
        path
        for path in paths
        if not any(part.startswith((".", "_", "~$")) for part in PurePosixPath(path).parts)
    )
    found = [path for path in visible if path.lower().endswith(TABLES)]
    if not found:
        raise InputError(f"{origin} is a folder with no table in it. Name a file, such as a CSV.")
    others = [path for path in visible if path not in found]
    return found, [f"Left out what is no table: {listing(others, 3)}."] if others else []


def source_names(paths: Sequence[str]) -> list[str]:
    """A short name for each file: its path without its suffixes and without the folders in common.

    >>> source_names(["runs/gpt-4.1/out.jsonl.gz", "runs/claude/out.jsonl.gz"])
    ['gpt-4.1/out', 'claude/out']
    """
    levels = zip(*(PurePosixPath(path).parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    short = ["/".join(PurePosixPath(path).parts[shared:]) for path in paths]
    bare = [str(PurePosixPath(path.removesuffix(".gz")).with_suffix("")) for path in short]
    return bare if len(set(bare)) == len(bare) else short


def refuse_answers(paths: Sequence[str], tables: Sequence[RawTable], origin: str) -> None:
    """Gold, or labels from an earlier run, must not pass for a source by lying among the votes."""
    stems = [source_names([path])[0] for path in paths]
    are_raters = sum(names.name_key(stem).startswith("human") for stem in stems) > 1
    for path, stem, table in zip(paths, stems, tables, strict=True):
        is_gold = names.mentions_gold(stem) and not are_raters
        is_gold = is_gold or len(table.named(["item", "label", "purpose"])) == 3
        if is_gold or names.name_key(stem) == "items" or is_own_output(table):
            option = "gold" if is_gold else "items"
            can_be_named = Path(path).exists() and not is_own_output(table)
            raise InputError(
                f"{path} in {origin} holds gold, items or earlier labels, by its name or columns. "
                "Give it as `gold` or `items`, move it elsewhere, or list the files of votes.",
                {f"If it holds the {option}": {option: path}} if can_be_named else None,
            )


def stack_files(paths: Sequence[str], tables: Sequence[RawTable], origin: str) -> RawTable:
    """The files' rows end to end, matched by column name, with a column for the file."""
    spellings: dict[str, str] = {}
    numbers = [np.arange(len(t)) + 1 if t.numbers is None else t.numbers for t in tables]
    starts = list(accumulate((int(own.max(initial=0)) for own in numbers), initial=0))
    alike, textual = [], any(table.textual for table in tables)
    for table, own, start in zip(tables, numbers, starts, strict=False):
        columns = {spellings.setdefault(str(n).lower(), n): c for n, c in table.columns.items()}
        columns = columns if len(columns) == len(table.columns) else dict(table.columns)
        if textual and not table.textual:  # so that the ids 7 and "7" are one
            columns = {name: _integers_as_text(column) for name, column in columns.items()}
        alike.append(replace(table, columns=columns, numbers=own + start, index=None))
    whole = stack_raw_tables(alike)
    notes = [*dict.fromkeys(f"In {table.origin}: {n}" for table in tables for n in table.notes)]
    if partial := [name for name in whole.columns if any(name not in t.columns for t in alike)]:
        notes.append(f"Only some of the {counted(len(tables), 'file')} have {listing(partial)}.")
    name = "file" if whole.find("file") is None else "source file"
    codes = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    files = CodedColumn(codes, objects(source_names(paths))).take(slice(None))
    return replace(
        whole,
        columns={**whole.columns, name: files},
        origin=origin,
        textual=textual,
        notes=tuple(notes),
        aside=(name,),
        files=[(start + 1, path) for start, path in zip(starts, paths, strict=False)],
        file_column=name,
    )


def _integers_as_text(column: Column) -> Column:
    if column.is_nested:
        return column
    return column.mapped(str(v) if type(v) is int else v for v in as_values(column.distinct))

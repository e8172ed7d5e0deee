"""Tables out: CSV, TSV, JSON Lines, Parquet and xlsx, chosen by the file's suffix."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.io.atomic import PathLike, atomic_write, check_destination
from adjudge.io.writers.cells import Batch
from adjudge.io.writers.lines import write_delimited, write_jsonl
from adjudge.io.writers.parquet import write_parquet
from adjudge.io.writers.xlsx import check_xlsx_rows, write_xlsx
from adjudge.votes.column import CodedColumn, objects
from adjudge.votes.wording import listing


def write_table(path: PathLike, columns: Batch, *, inputs: Iterable[Any] = ()) -> None:
    """Write columns of equal length, whole or not at all, and never over one of the inputs."""
    write_batches(path, [columns], inputs=inputs)


def write_batches(path: PathLike, batches: Iterable[Batch], *, inputs: Iterable[Any] = ()) -> None:
    """As `write_table`, for a table that comes in parts with the same columns."""
    writer = _writer(path)
    with atomic_write(path, inputs=inputs) as draft:
        writer(draft, _checked(batches))


def check_table_destination(path: PathLike, inputs: Iterable[Any] = (), n_rows: int = 0) -> None:
    """As `check_destination`, and refuse a format that is unknown or too small for the rows."""
    if _writer(path) is write_xlsx:
        check_xlsx_rows(n_rows)
    check_destination(path, inputs)


def _writer(path: PathLike) -> Callable[[Path, Iterator[Batch]], None]:
    writers: dict[str, Callable[[Path, Iterator[Batch]], None]] = {
        ".csv": partial(write_delimited, separator=","),
        ".tsv": partial(write_delimited, separator="\t"),
        ".jsonl": write_jsonl,
        ".parquet": write_parquet,
        ".xlsx": write_xlsx,
    }
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise InputError(
            f"The name {Path(path).name!r} does not say which format to write. End it in "
            f"{listing(writers, last='or')}."
        )
    return writers[suffix]


def _checked(batches: Iterable[Batch]) -> Iterator[Batch]:
    header = None
    for batch in batches:
        columns = {
            str(n): c if isinstance(c, np.ndarray | CodedColumn) else objects(c)
            for n, c in batch.items()
        }
        header = header or list(columns)
        shapes = {(c.codes if isinstance(c, CodedColumn) else c).shape for c in columns.values()}
        if list(columns) != header or len(shapes) != 1:
            raise ValueError("Every batch needs the same columns, all of one length.")
        yield columns
    if header is None:
        raise ValueError("There is no batch to write.")

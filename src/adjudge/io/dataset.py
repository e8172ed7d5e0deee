"""A folder of Parquet files, or one large file, as a single table that can be read in parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io.database import connect, cursor, literal_path, reading
from adjudge.io.folder import folder_keys, is_parquet, parquet_files
from adjudge.io.parquet import UNNAMED_INDEX, fetch_columns, pandas_index
from adjudge.io.spill import LocalParts
from adjudge.votes import names
from adjudge.votes.column import CodedColumn, Column, typed
from adjudge.votes.limits import MAX_FOLDER_CELLS
from adjudge.votes.partitioned import Parts
from adjudge.votes.raw_table import RawTable, check_width
from adjudge.votes.stack import blank_column, stack_arrays, stack_raw_tables
from adjudge.votes.wording import counted, listing, quoted

PART_CELLS = 6_000_000
_PART_ROWS, _PART_BYTES = 1_500_000, 50_000_000
_PARTS_AT_ONCE = 2  # a table of up to so many parts is simply read into memory
_RENAMED = {"__null_dask_index__": UNNAMED_INDEX}


@dataclass(frozen=True, eq=False)
class _File:
    """`keys` are the key=value pairs among the names of the folders above it.

    `index` is that of the pandas frame that it was written from.
    """

    path: Path
    name: str
    n_rows: int
    columns: tuple[str, ...]
    schema: Any
    keys: dict[str, Any]
    index: dict[str, range | None]

    @cached_property
    def ranges(self) -> dict[str, range]:
        """The ids that only its metadata holds."""
        own = {*self.columns, *self.keys}
        return {name: ids for name, ids in self.index.items() if ids and name not in own}

    @cached_property
    def load(self) -> float:
        """How many parts' worth it holds."""
        cells = self.n_rows * (len(self.columns) + len(self.keys))
        return max(
            cells / PART_CELLS, self.n_rows / _PART_ROWS, self.path.stat().st_size / _PART_BYTES
        )


Span = tuple[_File, int, int]  # a file, and the rows from and up to which it is read


@dataclass(frozen=True, eq=False)
class Dataset:
    """Files in natural order, whose columns are matched by name."""

    path: Path
    files: Sequence[_File]
    levels: tuple[str, ...]
    notes: tuple[str, ...]
    database: Any
    is_lazy = False

    @classmethod
    def at(cls, path: Path) -> "Dataset":
        paths, others = parquet_files(path) if path.is_dir() else ([path], [])
        with cursor(shared := connect()) as database:
            files = list(_described(database, paths, path))
        files = _without_positions([file for file in files if file.n_rows] or files[:1])
        held = {*files[0].columns, *files[0].ranges}
        levels = tuple(n for n in files[0].index if n in held and not n.startswith("__"))
        notes = [f"Left out what is no Parquet file: {listing(others, 3)}."] if others else []
        made = cls(path, files, levels, (*notes, *_compare(files)), shared)
        check_width(len(made.columns), made.origin)
        return made

    @classmethod
    def if_large(cls, path: Path) -> "Dataset | None":
        try:
            if not path.is_dir() and not is_parquet(path):
                return None
        except (OSError, ValueError):
            return None  # reading it will say what is wrong
        dataset = cls.at(path)
        return dataset if sum(file.load for file in dataset.files) > _PARTS_AT_ONCE else None

    @property
    def origin(self) -> str:
        return self.path.absolute().name

    @cached_property
    def columns(self) -> list[str]:
        own = (name for file in self.files for name in (*file.columns, *file.ranges))
        return list(dict.fromkeys([*own, *self._partitioned_by]))

    @cached_property
    def _partitioned_by(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for file in self.files for key in file.keys))

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(str(path.absolute()) for path in (self.path, *(f.path for f in self.files)))

    def whole(self) -> RawTable:
        n_rows = sum(file.n_rows for file in self.files)
        if n_rows * len(self.columns) > MAX_FOLDER_CELLS:
            raise InputError(
                f"This needs all of {self.origin} in memory, but it has {n_rows:,} rows, and the "
                f"limit is {MAX_FOLDER_CELLS:,} cells. Give a random sample of the items. "
                "Labelling has no limit, without `features` and the worst-case methods."
            )
        sheet = self._read([(file, 0, file.n_rows) for file in self.files], self.columns)
        return replace(sheet, numbers=np.arange(n_rows) + 1, notes=self.notes)

    def head(self, n_rows: int) -> RawTable:
        starts = (first - 1 for first, _ in self._firsts)
        spans = [
            (file, 0, min(file.n_rows, n_rows - start))
            for file, start in zip(self.files, starts, strict=True)
            if start < n_rows
        ]
        return replace(self._read(spans, self.columns), notes=self.notes)

    def sheets(self, columns: Sequence[Any]) -> Parts:
        return LocalParts([partial(self._read, spans, columns) for spans in self._parts()])

    @cached_property
    def _firsts(self) -> list[tuple[int, str]]:
        firsts = accumulate((file.n_rows for file in self.files), initial=1)
        return [(first, file.name) for first, file in zip(firsts, self.files, strict=False)]

    def _parts(self) -> Iterator[list[Span]]:
        """Large files are cut, and small ones joined."""
        spans: list[Span] = []
        load = 0.0
        for file in self.files:
            n_cuts = min(int(np.ceil(file.load)), file.n_rows)
            for cut in range(n_cuts):
                if spans and load + file.load / n_cuts > 1:
                    yield spans
                    spans, load = [], 0
                spans.append((file, file.n_rows * cut // n_cuts, file.n_rows * (cut + 1) // n_cuts))
                load += file.load / n_cuts
        yield spans

    def _read(self, spans: list[Span], columns: Sequence[str]) -> RawTable:
        def kind(span: Span) -> Any:
            return span[0].schema if span[2] - span[1] == span[0].n_rows else span

        runs = [_read_alike(self.database, list(run), columns) for _, run in groupby(spans, kind)]
        sheet = stack_raw_tables([RawTable(run, self.origin) for run in runs])
        return replace(sheet, levels=self.levels, aside=self._partitioned_by, files=self._firsts)


def _read_alike(shared: Any, spans: list[Span], wanted: Sequence[str]) -> dict[str, Column]:
    """Whole files of one schema, or a part of one file."""
    (first, start, stop), chosen = spans[0], set(wanted)
    sizes = [stop - start for _, start, stop in spans]
    places = {name: at for at, name in enumerate(first.columns) if name in chosen}
    origin = first.name if len(spans) == 1 else f"A file from {first.name} to {spans[-1][0].name}"
    columns: dict[str, Column] = {}
    with reading(origin), cursor(shared) as database:
        paths, is_cut = [literal_path(file.path) for file, *_ in spans], stop - start < first.n_rows
        by_number = is_cut and "file_row_number" not in first.columns
        table = database.read_parquet(paths, hive_partitioning=False, file_row_number=by_number)
        if by_number:  # unlike an offset, this skips what comes before
            table = table.filter(f"file_row_number >= {start} AND file_row_number < {stop}")
        elif is_cut:
            table = table.limit(stop - start, start)
        if places:
            picked = table.project(", ".join(f"#{at + 1} AS c{at}" for at in places.values()))
            columns = dict(zip(places, fetch_columns(picked), strict=True))
    if any(len(column) != sum(sizes) for column in columns.values()):
        raise InputError(f"{origin} changed while it was read. Wait until it is written.")
    for name in (name for name in wanted if name not in columns):
        if any(name in file.ranges for file, *_ in spans):
            columns[name] = Column(stack_arrays([_ids(name, *span) for span in spans]))
            continue
        keys = Column(typed([file.keys.get(name) for file, *_ in spans]))
        filled = len(keys.distinct) > 0
        columns[name] = (
            CodedColumn(np.repeat(keys.codes, sizes), keys.distinct)
            if filled
            else blank_column(sum(sizes))
        )
    return {name: columns[name] for name in wanted}


def _ids(name: str, file: _File, start: int, stop: int) -> NDArray[Any]:
    if name not in file.ranges:
        return np.full(stop - start, None)
    ids = file.ranges[name][start:stop]
    return ids.start + ids.step * np.arange(len(ids))


def _without_positions(files: list[_File]) -> list[_File]:
    """An unnamed index that only counts rows, through the table or in each file, holds no ids."""
    start = 0
    for file in files:
        ids = file.ranges.get(UNNAMED_INDEX)
        counts = ids in (None, range(file.n_rows), range(start, start + file.n_rows))
        if not counts or UNNAMED_INDEX in file.columns:
            return files
        start += file.n_rows
    return [replace(file, index={}) if UNNAMED_INDEX in file.index else file for file in files]


def _described(database: Any, paths: list[Path], root: Path) -> Iterator[_File]:
    """Names of columns that differ only in case are spelt as in the first file that has them."""
    spellings: dict[str, str] = {}
    columns: dict[Any, tuple[str, ...]] = {}
    for path in paths:
        name = str(Path(root.name, path.relative_to(root)))
        with reading(name):
            n_rows, schema, metadata = _footer(database, path)
            if schema not in columns:
                found = database.read_parquet(literal_path(path), hive_partitioning=False).columns
                own = (_RENAMED.get(column, column) for column in found)
                columns[schema] = tuple(spellings.setdefault(c.lower(), c) for c in own)
        keys = {k: v for k, v in folder_keys(path, root).items() if k not in columns[schema]}
        yield _File(
            path, name, n_rows, columns[schema], schema, keys, pandas_index(metadata, n_rows)
        )


def _footer(database: Any, path: Path) -> tuple[int, Any, bytes | None]:
    """A file's rows, something that is equal for files with the same columns, and pandas' notes."""
    query = (
        "SELECT (SELECT num_rows FROM parquet_file_metadata($1)), (SELECT md5(list((name, type, "
        "converted_type, logical_type, num_children))::VARCHAR) FROM parquet_schema($1)), "
        "(SELECT first(value) FROM parquet_kv_metadata($1) WHERE key = 'pandas')"
    )
    return database.execute(query, [literal_path(path)]).fetchall()[0]


def _compare(files: Sequence[_File]) -> list[str]:
    """A note on the columns that some files lack. Gold or labels among the votes are refused."""
    kinds = {frozenset([*file.columns, *file.ranges, *file.keys]): file for file in reversed(files)}
    shared = frozenset.intersection(*kinds)
    partial = sorted(frozenset.union(*kinds) - shared)
    labels = [name for name in partial if names.name_key(name) in names.LABEL]
    if labels and all(map(names.never_votes, shared)):
        one, other = (
            next(f for k, f in kinds.items() if (labels[0] in k) == has) for has in (True, False)
        )
        raise InputError(
            f"{one.name} has a column {quoted(labels[0])} and {other.name} has none, so they are "
            "no parts of one table. Move gold and earlier labels out of the folder."
        )
    return (
        [f"Only some of the {counted(len(files), 'file')} have {listing(partial)}."]
        if partial
        else []
    )

"""A folder of Parquet files, or one large file, as a single table that can be read in parts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io.collection import source_names
from adjudge.io.database import connect, cursor, literal_path, reading, sql_quoted
from adjudge.io.folder import are_shards, folder_keys, is_parquet, parquet_files
from adjudge.io.local_parts import LocalParts, working_folder
from adjudge.io.parquet import (
    UNNAMED_INDEX,
    ParquetField,
    fetch_columns,
    nested_field,
    pandas_index,
    read_fields,
)
from adjudge.io.regroup import Rows, regroup_files
from adjudge.votes import names
from adjudge.votes.column import CodedColumn, Column, as_array, typed
from adjudge.votes.ids import id_text
from adjudge.votes.limits import MAX_FOLDER_CELLS
from adjudge.votes.options import ReadOptions
from adjudge.votes.partitioned import ItemKey, Parts
from adjudge.votes.raw_table import RawTable, check_width
from adjudge.votes.stack import stack_raw_tables
from adjudge.votes.wording import counted, listing, quoted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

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
    columns: dict[str, ParquetField]
    schema: str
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
    database: "DuckDBPyConnection"
    file_column: str | None = None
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

    def with_file_column(self, options: ReadOptions) -> "Dataset":
        """The table with each row's file as a column, unless the files are shards of one table."""
        is_declared = options.get("source") == "file" and "file" not in self.columns
        stems = source_names([file.path.as_posix() for file in self.files])
        if not is_declared and (self._partitioned_by or are_shards(stems)):
            return self
        name = "source file" if "file" in map(names.name_key, self.columns) else "file"
        named = zip(self.files, stems, strict=True)
        files = [replace(file, keys={**file.keys, name: stem}) for file, stem in named]
        return replace(self, files=files, file_column=name)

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
                "Labelling has no limit, without `text` and the worst-case methods."
            )
        table = self._read([(file, 0, file.n_rows) for file in self.files])
        return replace(table, numbers=np.arange(n_rows) + 1, notes=self.notes)

    def head(self, n_rows: int) -> RawTable:
        spans = [
            (file, 0, min(file.n_rows, n_rows - start))
            for file, start in self._starts.items()
            if start < n_rows
        ]
        return replace(self._read(spans), notes=self.notes)

    def parts(self) -> Parts:
        return LocalParts([partial(self._read, spans) for spans in self._parts()])

    @contextmanager
    def regrouped(
        self, parts: Parts, key: ItemKey, sample: RawTable, n_rows: int
    ) -> Iterator[Parts]:
        """DuckDB reads the files again, and writes the rows of each new part to a folder."""
        runs = [list(run) for _, run in groupby(self.files, _kind)]
        with working_folder() as folder:
            queries = [self._rows(run, key) for run in runs]
            written = regroup_files(queries, len(parts), n_rows, folder, self.origin)
            yield LocalParts([partial(self._read_regrouped, runs, files, key) for files in written])

    @cached_property
    def _starts(self) -> dict[_File, int]:
        """How many rows come before each file."""
        starts = accumulate((file.n_rows for file in self.files), initial=0)
        return dict(zip(self.files, starts, strict=False))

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

    def _read(self, spans: list[Span]) -> RawTable:
        def kind(span: Span) -> object:
            return span[0].schema if span[2] - span[1] == span[0].n_rows else span

        runs = []
        for _, group in groupby(spans, kind):
            run = list(group)
            rows = [self._starts[file] + np.arange(start, stop) for file, start, stop in run]
            runs.append(self._completed(_read_alike(self.database, run), np.concatenate(rows)))
        return stack_raw_tables(runs)

    def _read_regrouped(
        self, runs: list[list[_File]], written: list[list[Path]], key: ItemKey
    ) -> RawTable | None:
        import pandas as pd

        tables = []
        for run, paths in zip(runs, written, strict=True):
            if paths:
                with reading(self.origin), cursor(self.database) as database:
                    files = list(map(literal_path, paths))
                    found = database.read_parquet(files, hive_partitioning=False)
                    rows, *columns = fetch_columns(found, len(found))
                table = self._completed(dict(zip(run[0].columns, columns, strict=True)), rows.cells)
                tables.append(replace(table, numbers=rows.cells + 1))
        if not tables:
            return None
        table = stack_raw_tables(tables)
        table = table.take(np.asarray(table.numbers).argsort())
        # Scattered integers are numbered faster by hashing than by sorting.
        ids = {
            name: CodedColumn(*pd.factorize(column.cells))
            for name, column in table.columns.items()
            if name in key.columns and not column.is_coded and column.cells.dtype.kind in "iu"
        }
        return replace(table, columns={**table.columns, **ids})

    def _completed(self, columns: dict[str, Column], rows: NDArray[np.intp]) -> RawTable:
        """Some rows of files of one kind, with the columns that those files do not hold."""
        missing = [name for name in self.columns if name not in columns]
        starts = np.array(list(self._starts.values()))
        places = starts.searchsorted(rows, "right") - 1 if missing else rows
        for name in missing:
            ranges = [file.ranges.get(name) for file in self.files]
            if any(ranges):
                first, step = np.array([(r.start, r.step) if r else (0, 0) for r in ranges])[
                    places
                ].T
                ids = first + step * (rows - starts[places])
                columns[name] = Column(
                    ids if step.all() else as_array(np.ma.masked_where(step == 0, ids))
                )
            else:
                keys = Column(typed([file.keys.get(name) for file in self.files]))
                columns[name] = CodedColumn(keys.codes, keys.distinct).take(places)
        return RawTable(
            {name: columns[name] for name in self.columns},
            self.origin,
            levels=self.levels,
            aside=self._partitioned_by,
            file_column=self.file_column,
            files=[(start + 1, file.name) for file, start in self._starts.items()],
        )

    def _rows(self, run: list[_File], key: ItemKey) -> Rows:
        """The query for the numbered rows of some files of one kind."""
        fields = run[0].columns
        is_plain = _kind(run[0]) == run[0].schema
        in_file = "file_row_number" if is_plain else "(row_number() OVER () - 1)"

        def by_file(values: Iterable[object]) -> str:
            return f"[{', '.join(map(str, values))}][{'file_index::BIGINT + 1' if is_plain else 1}]"

        def field(name: str) -> ParquetField:
            if name in fields:
                return fields[name]
            if any(name in file.ranges for file in run):
                ranges = [file.ranges.get(name, range(0)) for file in run]
                start, step = by_file(r.start for r in ranges), by_file(r.step for r in ranges)
                return ParquetField(f"({start}::BIGINT + {step} * {in_file})", "bigint")
            if name in self.columns:
                texts = (sql_quoted(str(file.keys.get(name, ""))) for file in run)
                return ParquetField(by_file(texts), "varchar")
            return nested_field(name, fields)

        def is_integer(name: str) -> bool:
            return all(name in f.columns and f.columns[name].is_integer for f in self.files)

        asked = None
        if key.asked is not None:
            values = ", ".join(sql_quoted(id_text(value).lower()) for value in key.asked[1])
            asked = f"coalesce(lower({field(key.asked[0]).id_text}) IN ({values}), false)"
        if len(key.columns) == 1 and is_integer(key.columns[0]):
            item = field(key.columns[0]).sql
        else:
            item = f"hash({', '.join(field(name).id_text for name in key.columns)})"
        return Rows(
            paths=[file.path for file in run],
            columns=[one.sql for one in fields.values()],
            number=f"{by_file(self._starts[file] for file in run)}::BIGINT + {in_file}",
            key=item,
            asked=asked,
        )


def _kind(file: _File) -> object:
    """Equal for files that one query can number. A column may hide DuckDB's own row numbers."""
    hides = not {"file_index", "file_row_number"}.isdisjoint(map(str.lower, file.columns))
    return file if hides else file.schema


def _read_alike(shared: "DuckDBPyConnection", spans: list[Span]) -> dict[str, Column]:
    """Whole files of one schema, or a part of one file."""
    first, start, stop = spans[0]
    origin = first.name if len(spans) == 1 else f"A file from {first.name} to {spans[-1][0].name}"
    with reading(origin), cursor(shared) as database:
        paths, is_cut = [literal_path(file.path) for file, *_ in spans], stop - start < first.n_rows
        by_number = is_cut and _kind(first) == first.schema
        table = database.read_parquet(paths, hive_partitioning=False, file_row_number=by_number)
        if by_number:  # unlike an offset, this skips what comes before
            table = table.filter(f"file_row_number >= {start} AND file_row_number < {stop}")
        elif is_cut:
            table = table.limit(stop - start, start)
        picks = (f"{field.sql} AS c{at}" for at, field in enumerate(first.columns.values()))
        n_rows = sum(stop - start for _, start, stop in spans)
        columns = fetch_columns(table.project(", ".join(picks)), n_rows)
    if any(len(column) != n_rows for column in columns):
        raise InputError(f"{origin} changed while it was read. Wait until it is written.")
    return dict(zip(first.columns, columns, strict=True))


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


def _described(database: "DuckDBPyConnection", paths: list[Path], root: Path) -> Iterator[_File]:
    """A name is spelt as in the first file that has it, unless some file tells the cases apart."""
    fields: dict[str, dict[str, ParquetField]] = {}
    footers = {}
    for path in paths:
        name = str(Path(root.name, path.relative_to(root)))
        with reading(name):
            footers[path] = name, *(footer := _footer(database, path))
            if footer[1] not in fields:
                fields[footer[1]] = read_fields(database, path, name)
    counts = (Counter(map(str.lower, own)) for own in fields.values())
    exact = {name for count in counts for name in count if count[name] > 1}
    spellings = dict(_RENAMED)

    def spelt(name: str) -> str:
        return name if name.lower() in exact else spellings.setdefault(name.lower(), name)

    columns = {schema: {spelt(n): f for n, f in own.items()} for schema, own in fields.items()}
    for path, (name, n_rows, schema, metadata) in footers.items():
        keys = {k: v for k, v in folder_keys(path, root).items() if k not in columns[schema]}
        yield _File(
            path, name, n_rows, columns[schema], schema, keys, pandas_index(metadata, n_rows)
        )


def _footer(database: "DuckDBPyConnection", path: Path) -> tuple[int, str, bytes | None]:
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

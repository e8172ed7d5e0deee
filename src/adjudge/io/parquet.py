"""Parquet, through DuckDB, which is kept from loading extensions and from expanding patterns."""

import glob
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import CodedColumn, Column, as_array, code_type, objects
from adjudge.votes.frames import one_type
from adjudge.votes.sheet import Sheet, check_width

_PLAIN = ("tinyint", "smallint", "integer", "bigint", "float", "double", "boolean", "varchar")
_NESTED = ("list", "struct", "map", "array")
_FEW_WORDS, _MANY_ROWS, _MANY_COLUMNS = 30, 2_000, 100


def connect() -> Any:
    """A private in-memory database that stays off the network and prints nothing."""
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={**offline, "temp_directory": ""})
    with suppress(duckdb.CatalogException):  # older versions have no such cache
        database.execute("SET enable_external_file_cache = false")  # it would keep all that is read
    return _quiet(database)


def cursor(database: Any) -> Any:
    """A connection of its own, for one thread."""
    return _quiet(database.cursor())


def _quiet(database: Any) -> Any:
    database.execute("SET enable_progress_bar = false")
    return database


def is_parquet(start: bytes) -> bool:
    """Whether a file's first eight bytes are Parquet's, and no CSV header."""
    return start.startswith(b"PAR1") and b"," not in start


def literal_path(path: Path) -> str:
    """A path in which DuckDB sees neither a pattern nor an address."""
    return glob.escape(str(path.absolute()))


@contextmanager
def reading(origin: str) -> Iterator[None]:
    """Name the file in DuckDB's failures."""
    import duckdb

    try:
        with _interruptible():
            yield
    except (duckdb.Error, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{origin} is damaged ({cause}). Export or copy it again.") from error


@contextmanager
def _interruptible() -> Iterator[None]:
    """DuckDB turns Ctrl-C into errors of its own."""
    import duckdb

    try:
        yield
    except (duckdb.InterruptException, RuntimeError) as error:
        if "interrupt" in str(error).lower():
            raise KeyboardInterrupt from error
        raise


def read_parquet(path: Path) -> Sheet:
    with reading(path.name), connect() as database:
        table = database.read_parquet(literal_path(path), hive_partitioning=False)
        check_width(len(table.columns), path.name)
        columns, levels = fetch_columns(table), index_levels(database, path, table.columns)
    numbers = np.arange(len(next(iter(columns.values())))) + 1
    return Sheet(columns, path.name, numbers, levels=levels)


def fetch_columns(table: Any) -> dict[str, Column]:
    """The columns of a DuckDB relation, with their types kept and nulls blank."""
    picks, vocabularies = {}, {}
    narrow = len(table.columns) <= _MANY_COLUMNS  # each query reads the metadata of them all
    for at, kind in enumerate(kind.id.removeprefix("u") for kind in table.types):
        column = f"#{at + 1}"
        if kind == "varchar" and narrow and (words := _few_words(table, column)) is not None:
            vocabularies[at] = words
            cases = "".join(f"WHEN {_quote(word)} THEN {code} " for code, word in enumerate(words))
            picks[at] = f"(CASE {column} {cases}ELSE -1 END)::TINYINT"
        elif kind not in _NESTED:
            cast = "" if kind in _PLAIN else "::DOUBLE" if kind == "decimal" else "::VARCHAR"
            picks[at] = column + cast
    query = ", ".join(f"{pick} AS c{at}" for at, pick in picks.items())
    arrays = table.project(query).fetchnumpy() if picks else {}
    columns: dict[str, Column] = {}
    for at, name in enumerate(table.columns):
        if at in vocabularies:
            columns[name] = CodedColumn(arrays[f"c{at}"], objects(vocabularies[at]))
        elif at in picks:
            columns[name] = _column(arrays[f"c{at}"])
        else:
            rows = table.project(f"#{at + 1}").fetchall()
            columns[name] = Column(objects(row[0] for row in rows))
    return columns


def _few_words(table: Any, column: str) -> list[str] | None:
    """The values of a long column that has few, so that DuckDB can code it and make no strings."""
    cells = table.project(f"{column} AS cell")
    if len(cells.limit(_MANY_ROWS).distinct().fetchall()) > _FEW_WORDS:
        return None
    words = sorted(row[0] for row in cells.distinct().fetchall() if row[0])
    return words if 0 < len(words) <= _FEW_WORDS and "\0" not in "".join(words) else None


def _column(cells: Any) -> Column:
    if not hasattr(cells, "mask") or cells.dtype.kind not in "biu":
        return Column(as_array(cells))
    filled = Column(cells.compressed())
    codes = np.full(len(cells), -1, code_type(len(filled.distinct)))
    codes[~np.ma.getmaskarray(cells)] = filled.codes
    return CodedColumn(codes, filled.distinct)


def index_levels(database: Any, path: Path, columns: list[str]) -> tuple[str, ...]:
    """The columns that were the named index of a pandas frame."""
    query = (
        f"SELECT value FROM parquet_kv_metadata({_quote(literal_path(path))}) WHERE key = 'pandas'"
    )
    try:
        levels = [
            n for (v,) in database.sql(query).fetchall() for n in json.loads(v)["index_columns"]
        ]
    except (ValueError, KeyError, TypeError):
        return ()
    return tuple(name for name in levels if name in columns and not name.startswith("__"))


def write_parquet(path: Path, batches: Iterable[Mapping[str, Any]]) -> None:
    """Each batch goes to a file of its own; those are then joined, without being held in memory."""
    import duckdb

    try:
        with (
            _interruptible(),
            connect() as database,
            TemporaryDirectory(dir=path.parent, prefix=".") as folder,
        ):
            parts = []
            for number, batch in enumerate(batches):
                parts.append(Path(folder, f"{number}.parquet"))
                _write_part(database, batch, parts[-1])
            if len(parts) == 1:
                parts[0].replace(path)
                return
            files = ", ".join(_quote(literal_path(part)) for part in parts)
            whole = f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"
            database.execute(f"COPY (FROM {whole}) TO {_target(path)}")
    except duckdb.Error as error:
        raise OSError(0, str(error).partition("\n")[0]) from error


def _write_part(database: Any, batch: Mapping[str, Any], path: Path) -> None:
    import pandas as pd

    columns, picks = {}, []
    for at, (name, cells) in enumerate(batch.items()):
        is_coded = isinstance(cells, CodedColumn)
        values = cells.distinct if is_coded else cells
        values = one_type(values.astype(object) if values.dtype.kind in "UT" else values)
        cast = _cast(values)
        if is_coded and cast == "::VARCHAR" and len(set(values)) == len(values):
            columns[f"c{at}"] = pd.Categorical.from_codes(cells.codes, pd.Index(values, object))
        else:
            values = CodedColumn(cells.codes, values).cells if is_coded else values
            columns[f"c{at}"] = pd.Series(values, dtype=values.dtype, copy=False)
        picks.append(f"c{at}{cast} AS {_quote(name, chr(34))}")
    database.register("batch", pd.DataFrame(columns, copy=False))
    database.execute(f"COPY (SELECT {', '.join(picks)} FROM batch) TO {_target(path)}")
    database.unregister("batch")


def _cast(cells: NDArray[Any]) -> str:
    """DuckDB guesses the type of objects from a sample, which may hold only small or no values."""
    filled = (cell for cell in cells if cell is not None) if cells.dtype == object else ()
    kind = type(next(iter(filled), None))
    return "::VARCHAR" if issubclass(kind, str) else "::BIGINT" if kind is int else ""


def _target(path: Path) -> str:
    return f"{_quote(os.fspath(path.absolute()))} (FORMAT parquet, USE_TMP_FILE false)"


def _quote(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, mark * 2) + mark

"""Tables as Parquet, through DuckDB."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from numpy.typing import NDArray

from adjudge.io.database import connect, interruptible, literal_path, sql_quoted
from adjudge.votes.column import CodedColumn
from adjudge.votes.frames import one_type


def write_parquet(path: Path, batches: Iterable[Mapping[str, Any]]) -> None:
    """Each batch goes to a file of its own; those are then joined, without being held in memory."""
    import duckdb

    try:
        with (
            interruptible(),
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
            files = ", ".join(sql_quoted(literal_path(part)) for part in parts)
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
        picks.append(f"c{at}{cast} AS {sql_quoted(name, chr(34))}")
    database.register("batch", pd.DataFrame(columns, copy=False))
    database.execute(f"COPY (SELECT {', '.join(picks)} FROM batch) TO {_target(path)}")
    database.unregister("batch")


def _cast(cells: NDArray[Any]) -> str:
    """DuckDB guesses the type of objects from a sample, which may hold only small or no values."""
    filled = (cell for cell in cells if cell is not None) if cells.dtype == object else ()
    kind = type(next(iter(filled), None))
    return "::VARCHAR" if issubclass(kind, str) else "::BIGINT" if kind is int else ""


def _target(path: Path) -> str:
    return f"{sql_quoted(os.fspath(path.absolute()))} (FORMAT parquet, USE_TMP_FILE false)"

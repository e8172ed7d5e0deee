"""DuckDB regroups the rows of Parquet files by item, within a limit on its memory.

It first splits the rows into buckets by a hash of the id. Each bucket is small enough to find its
items' first rows in memory, and by those it is split again, into parts that keep the items' order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from shutil import rmtree
from typing import TYPE_CHECKING

from adjudge.errors import InputError
from adjudge.io.database import connect, interruptible, literal_path, sql_quoted
from adjudge.io.progress import tracked

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOST_BUCKETS = 64  # each writes a file for every part
_MEGABYTES_PER_THREAD, _MOST_THREADS = 200, 4
# These files are read once, so compressing or indexing them would only cost time.
_FORMAT = "FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE 32768"


@dataclass(frozen=True)
class Rows:
    """Files with the same columns, and SQL expressions over their rows.

    Attributes:
        paths: The files.
        columns: The columns to keep.
        number: The row's place in the whole table.
        key: An integer that identifies its item.
        asked: Whether it counts for where the item first appears; None if every row does.
    """

    paths: list[Path]
    columns: list[str]
    number: str
    key: str
    asked: str | None

    def stored(self) -> tuple[dict[str, str], str, str]:
        """What a bucket stores beside the number, and the key and `asked` in terms of that."""
        columns = {f"c{at}": sql for at, sql in enumerate(self.columns)}
        key = next((name for name, sql in columns.items() if sql == self.key), "key")
        if self.asked is None:
            return columns | {key: self.key}, key, "true"
        return columns | {key: self.key, "asked": self.asked}, key, "asked"


def regroup_files(
    runs: Sequence[Rows], n_parts: int, n_rows: int, folder: Path, origin: str
) -> list[list[list[Path]]]:
    """For each new part and each run, the files in `folder` that hold its rows, in no order.

    Their first column is the row's number, and the others are the run's `columns`.
    """
    import duckdb

    try:
        with interruptible(), connect() as database:
            cores = database.execute("SELECT current_setting('threads')").fetchall()[0][0]
            database.execute(
                f"SET threads = {(threads := min(cores, _MOST_THREADS))};"
                f"SET memory_limit = '{_MEGABYTES_PER_THREAD * max(threads, 2)}MB';"
                f"SET temp_directory = {sql_quoted(str(folder / 'spill'))};"
                "SET preserve_insertion_order = false;"
                "SET partitioned_write_flush_threshold = 262144"
            )
            _regroup(database, runs, n_parts, n_rows, folder)
    except duckdb.IOException as error:
        raise OSError(0, str(error).partition("\n")[0]) from error
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"The rows of {origin} could not be grouped by item ({cause}). Sort them by item, "
            "or leave out the largest columns."
        ) from error
    return [
        [sorted(folder.glob(f"parts-{run}/part={part}/*")) for run in range(len(runs))]
        for part in range(n_parts)
    ]


def _regroup(
    database: "DuckDBPyConnection", runs: Sequence[Rows], n_parts: int, n_rows: int, folder: Path
) -> None:
    def split(query: str, name: str) -> None:
        target = sql_quoted(str(folder / name))
        database.execute(f"COPY ({query}) TO {target} ({_FORMAT}, PARTITION_BY part, APPEND)")

    n_buckets = min(n_parts, _MOST_BUCKETS)
    number_type = "INTEGER" if n_rows < 2**30 else "BIGINT"
    stored, keys, asked = zip(*(run.stored() for run in runs), strict=True)
    for at, run in tracked(enumerate(runs), len(runs), "Grouping by item"):
        columns = ", ".join(f"{sql} AS {name}" for name, sql in stored[at].items())
        rows = f"SELECT ({run.number})::{number_type} AS number, {columns} FROM {_scan(run.paths)}"
        bucket_of = f"(hash({keys[at]}::HUGEINT) % {n_buckets})::TINYINT"
        split(f"SELECT *, {bucket_of} AS part FROM ({rows})", f"buckets-{at}")

    part = ""
    for bucket in tracked(range(n_buckets), n_buckets, "Restoring the order"):
        folders = (folder / f"buckets-{at}" / f"part={bucket}" for at in range(len(runs)))
        found = {at: one for at, one in enumerate(folders) if one.exists()}
        scans = {at: _scan(sorted(one.iterdir())) for at, one in found.items()}
        if not scans:
            continue
        rows = " UNION ALL ".join(
            f"SELECT {keys[at]} AS key, number, {asked[at]} AS asked FROM {scan}"
            for at, scan in scans.items()
        )
        database.execute(
            "CREATE OR REPLACE TABLE items AS SELECT key, count(*) AS n_rows, "
            f"min(if(asked, number, number + {n_rows})) AS first FROM ({rows}) GROUP BY key"
        )
        part = part or _part_by_first_row(database, n_parts)
        for at, scan in scans.items():
            columns = ", ".join(f"c{place}" for place in range(len(runs[at].columns)))
            homes = f"(SELECT key AS item, {part} AS part FROM items)"
            joined = f"{scan} JOIN {homes} ON {keys[at]} IS NOT DISTINCT FROM item"
            split(f"SELECT number, {columns}, part FROM {joined}", f"parts-{at}")
            rmtree(found[at])


def _part_by_first_row(database: "DuckDBPyConnection", n_parts: int) -> str:
    """SQL that gives parts of about equal size. A bucket is a random sample of the items."""
    starts = database.execute(
        "SELECT min(first) FROM (SELECT first, (sum(n_rows) OVER (ORDER BY first) - n_rows) "
        f"* {n_parts} // sum(n_rows) OVER () AS part FROM items) GROUP BY part ORDER BY part"
    ).fetchall()
    cases = (f"WHEN first < {start} THEN {part}" for part, (start,) in enumerate(starts[1:]))
    return f"CASE WHEN false THEN 0 {' '.join(cases)} ELSE {len(starts) - 1} END"


def _scan(paths: Sequence[Path]) -> str:
    files = ", ".join(sql_quoted(literal_path(path)) for path in paths)
    return f"read_parquet([{files}], hive_partitioning = false)"

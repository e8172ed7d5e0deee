"""DuckDB, kept from loading extensions, from expanding patterns and from printing."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from adjudge.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect() -> "DuckDBPyConnection":
    """A private in-memory database that stays off the network and prints nothing.

    None is kept between calls, since a process forked beside its threads would hang on exit.
    """
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={**offline, "temp_directory": ""})
    database.execute("SET enable_external_file_cache = false")  # it would keep all that is read
    return _quiet(database)


def cursor(database: "DuckDBPyConnection") -> "DuckDBPyConnection":
    """A connection of its own, for one thread."""
    return _quiet(database.cursor())


def _quiet(database: "DuckDBPyConnection") -> "DuckDBPyConnection":
    database.execute("SET enable_progress_bar = false")
    return database


def literal_path(path: Path) -> str:
    """A path in which DuckDB sees neither a pattern nor an address."""
    return glob.escape(str(path.absolute()))


@contextmanager
def reading(origin: str) -> Iterator[None]:
    """Name the file in DuckDB's failures."""
    import duckdb

    try:
        with interruptible():
            yield
    except (duckdb.Error, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{origin} is damaged ({cause}). Export or copy it again.") from error


@contextmanager
def interruptible() -> Iterator[None]:
    """DuckDB turns Ctrl-C into errors of its own."""
    import duckdb

    try:
        yield
    except (duckdb.InterruptException, RuntimeError) as error:
        if "interrupt" in str(error).lower():
            raise KeyboardInterrupt from error
        raise


def sql_quoted(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, mark * 2) + mark

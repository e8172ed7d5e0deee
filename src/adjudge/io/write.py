"""Tables out: CSV, TSV, JSON Lines and Parquet through DuckDB, and xlsx through XlsxWriter."""

import json
import math
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io.atomic import PathLike, atomic_write, check_destination
from adjudge.io.database import connect, interruptible, literal_path, sql_quoted
from adjudge.io.span_files import SPAN_SUFFIXES
from adjudge.io.text import csv_line, guarded, needs_quotes
from adjudge.votes.column import CodedColumn, as_values, objects
from adjudge.votes.frames import one_type
from adjudge.votes.ids import id_text
from adjudge.votes.wording import listing, quoted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from xlsxwriter import Workbook
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet

Batch = Mapping[str, Any]  # columns of equal length: arrays, lists or `CodedColumn`s
_Cells = NDArray[Any] | CodedColumn
_Plain = str | int | float | None
_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
_WIDEST = 80  # characters, in a column that people read
_XLSX_ROWS, _XLSX_CELL = 1_048_575, 32_767
_MAY_BE_FORMULA = re.compile(r"\0[\s'=+@-]")  # in texts that each follow a NUL


def write_table(
    path: PathLike,
    columns: Batch,
    *,
    inputs: Iterable[object] = (),
    kind: str | None = None,
    overwrite: bool = False,
    choices: Sequence[str] | None = None,
) -> None:
    """Write columns in the format that the suffix names.

    With `choices`, a workbook is laid out for a person to fill in, and offers any that there are in
    its column 'label'. The other options are `check_destination`'s.
    """
    write_batches(path, [columns], inputs=inputs, kind=kind, overwrite=overwrite, choices=choices)


def write_batches(
    path: PathLike,
    batches: Iterable[Batch],
    *,
    inputs: Iterable[object] = (),
    kind: str | None = None,
    overwrite: bool = False,
    choices: Sequence[str] | None = None,
) -> None:
    """As `write_table`, for a table that comes in batches with the same columns."""
    suffix = _suffix(path)
    with (
        atomic_write(path, inputs=inputs, kind=kind, overwrite=overwrite) as draft,
        TemporaryDirectory(dir=draft.parent, prefix=".adjudge-") as folder,
    ):
        if suffix == ".xlsx":
            _write_xlsx(draft, _checked(batches), Path(folder), choices)
        else:
            _write_by_duckdb(draft, _checked(batches), Path(folder), suffix)


def check_table_destination(
    path: PathLike,
    inputs: Iterable[object] = (),
    n_rows: int = 0,
    *,
    kind: str | None = None,
    overwrite: bool = False,
) -> None:
    """As `check_destination`, and refuse a format that is unknown or too small for the rows."""
    may_be_spans = kind == "labels" and Path(path).suffix.lower() in SPAN_SUFFIXES and not n_rows
    if not may_be_spans and _suffix(path) == ".xlsx":
        _check_xlsx_rows(n_rows)
    check_destination(path, inputs, kind=kind, overwrite=overwrite)


def _suffix(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise InputError(
            f"The name {Path(path).name!r} does not say which format to write. End it in "
            f"{listing(_SUFFIXES, last='or')}."
        )
    return suffix


def _checked(batches: Iterable[Batch]) -> Iterator[dict[str, _Cells]]:
    header = None
    for batch in batches:
        columns = {
            _encodable(str(n)): c if isinstance(c, np.ndarray | CodedColumn) else objects(c)
            for n, c in batch.items()
        }
        header = header or list(columns)
        shapes = {(c.codes if isinstance(c, CodedColumn) else c).shape for c in columns.values()}
        if list(columns) != header or len(shapes) != 1:
            raise ValueError("Every batch needs the same columns, all of one length.")
        yield columns
    if header is None:
        raise ValueError("There is no batch to write.")


def _encodable(text: str) -> str:
    """The text with any lone surrogate, which JSON can hold and UTF-8 cannot, spelt out."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _plain(value: object) -> _Plain:
    """A cell as one of the few types that every format knows."""
    if isinstance(value, np.floating):
        value = float(str(value))  # a single-precision 0.1 stays 0.1
    elif isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return _encodable(value if isinstance(value, str) else id_text(value))


def _write_by_duckdb(
    path: Path, batches: Iterator[dict[str, _Cells]], folder: Path, suffix: str
) -> None:
    """Each batch goes to a file of its own; those are then joined, without being held in memory."""
    import duckdb

    copy = {".parquet": _copy_parquet, ".jsonl": _copy_jsonl}.get(suffix, _copy_delimited)
    try:
        with interruptible(), connect() as database:
            parts = []
            for number, batch in enumerate(batches):
                parts.append(folder / f"{number}{suffix}")
                copy(database, batch, parts[-1])
                if suffix in (".csv", ".tsv") and number == 0:
                    _write_header(path, list(batch), suffix)
                if suffix != ".parquet":
                    with parts[-1].open("rb") as part, path.open("ab") as whole:
                        shutil.copyfileobj(part, whole)
                    parts.pop().unlink()
            if len(parts) == 1:
                parts[0].replace(path)
            elif parts:
                files = [literal_path(part) for part in parts]
                joined = database.read_parquet(files, union_by_name=True, hive_partitioning=False)
                joined.to_parquet(str(path), use_tmp_file=False)
    except duckdb.Error as error:
        raise OSError(0, str(error).partition("\n")[0]) from error


def _register(
    database: "DuckDBPyConnection",
    batch: Mapping[str, _Cells],
    convert: Callable[[NDArray[Any]], NDArray[Any]],
) -> list[NDArray[Any]]:
    """Make the converted columns the view `batch`, as c0, c1, ...; returns each one's values."""
    arrays, picks, converted = {}, [], []
    for at, cells in enumerate(batch.values()):
        values = cells.distinct if isinstance(cells, CodedColumn) else cells
        values = values.astype(np.float32) if values.dtype == np.float16 else values
        values = convert(values.astype(object) if values.dtype.kind in "SUT" else values)
        converted.append(values)
        pick = f"c{at}"
        if isinstance(cells, CodedColumn) and _are_few_words(values):
            # DuckDB looks up a code much faster than it reads a Python string.
            pick = f"[{', '.join(map(sql_quoted, values))}][c{at}::BIGINT + 1]"
            values = cells.codes
        elif isinstance(cells, CodedColumn):
            values = CodedColumn(cells.codes, values).cells
        arrays[f"c{at}"] = np.ascontiguousarray(values)
        picks.append(f"{pick} AS c{at}")
    # By default, DuckDB would guess the type of objects from a sample of them.
    database.execute(f"SET pandas_analyze_sample = {2**62}")
    database.register("arrays", arrays)  # a frame would cost the import of pandas
    database.execute(f"CREATE OR REPLACE TEMP VIEW batch AS SELECT {', '.join(picks)} FROM arrays")
    return converted


def _are_texts(values: NDArray[Any]) -> bool:
    return values.dtype == object and set(map(type, values)) == {str}


def _are_encodable_texts(values: NDArray[Any]) -> bool:
    return _are_texts(values) and _encodable(whole := "".join(values)) == whole


def _are_few_words(values: NDArray[Any]) -> bool:
    return len(values) <= 1_000 and _are_texts(values) and "\0" not in "".join(values)


def _copy(database: "DuckDBPyConnection", picks: Iterable[str], path: Path, options: str) -> None:
    query = f"SELECT {', '.join(picks)} FROM batch"
    database.execute(f"COPY ({query}) TO {sql_quoted(str(path))} ({options})")
    database.unregister("arrays")


def _write_header(path: Path, names: list[str], suffix: str) -> None:
    """DuckDB would rename columns whose names differ only in case."""
    mark = "\ufeff" if names[0].startswith("\ufeff") else ""  # it must stand before any quote
    names = [guarded(name) for name in (names[0].removeprefix(mark), *names[1:])]
    line = csv_line(names, "\t" if suffix == ".tsv" else ",")
    path.write_text(mark + line, encoding="utf-8", newline="")


def _copy_delimited(
    database: "DuckDBPyConnection", batch: Mapping[str, _Cells], path: Path
) -> None:
    def cell(value: object) -> str | None:
        value = _plain(value)
        if isinstance(value, str):
            return guarded(value.replace("\0", ""))
        return None if value is None else str(value)

    def convert(values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype.kind in "iuf":
            return values
        if _are_texts(values):  # one scan of the whole column spares a look at each cell
            whole = "\0".join(["", *values])
            is_plain = whole.count("\0") == len(values) and not _MAY_BE_FORMULA.search(whole)
            if is_plain and _encodable(whole) == whole:
                return values
        if values.dtype.kind == "b":
            return objects(["False", "True"])[values.astype(np.intp)]
        return objects(map(cell, as_values(values)))

    separator = "\t" if path.suffix == ".tsv" else ","
    risky = [
        f"c{at}"
        for at, values in enumerate(_register(database, batch, convert))
        if values.dtype == object and needs_quotes("\0".join(["", *filter(None, values)]))
    ]
    forced = f", FORCE_QUOTE ({', '.join(risky)})" if risky else ""
    _copy(database, ["*"], path, f"FORMAT csv, HEADER false, DELIMITER '{separator}'{forced}")


def _copy_jsonl(database: "DuckDBPyConnection", batch: Mapping[str, _Cells], path: Path) -> None:
    is_json = []

    def convert(values: NDArray[Any]) -> NDArray[Any]:
        is_finite = values.dtype == float and not np.isinf(values).any()
        is_plain = values.dtype.kind in "biu" or is_finite or _are_encodable_texts(values)
        is_json.append(not is_plain)  # each cell of a mixed column keeps its own type
        return values if is_plain else objects(json.dumps(_plain(value)) for value in values)

    _register(database, batch, convert)
    pairs = (
        f"{sql_quoted(name)}, c{at}{'::VARCHAR::JSON' if is_json[at] else ''}"
        for at, name in enumerate(batch)
    )
    # A struct, which FORMAT json would write, cannot hold names that differ only in case.
    lines = "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''"
    _copy(database, [f"json_object({', '.join(pairs)})"], path, lines)


def _copy_parquet(database: "DuckDBPyConnection", batch: Mapping[str, _Cells], path: Path) -> None:
    def convert(values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype.kind in "mM":
            return (
                values if "[ns]" in values.dtype.str else values.astype(f"{values.dtype.kind}8[us]")
            )
        values = one_type(values)
        if values.dtype != object or _are_encodable_texts(values):
            return values
        is_known = set(map(type, values)) <= {bool, int, float, date, datetime, type(None)}
        return values if is_known else objects(map(_plain, values))

    first_spellings: dict[str, str] = {}
    for name in batch:
        if (other := first_spellings.setdefault(name.lower(), name)) != name:
            raise InputError(
                f"The columns {quoted(other)} and {quoted(name)} differ only in case, and cannot "
                "both be written as Parquet. Write CSV or JSON Lines."
            )
    picks = []
    for at, (name, values) in enumerate(
        zip(batch, _register(database, batch, convert), strict=True)
    ):
        filled = (value for value in values if value is not None) if values.dtype == object else ()
        # Every batch gets the same type, however small its numbers or few its words.
        cast = {str: "::VARCHAR", int: "::BIGINT"}.get(type(next(iter(filled), None)), "")
        picks.append(f"c{at}{cast} AS {sql_quoted(name, chr(34))}")
    _copy(database, picks, path, "FORMAT parquet")


def _check_xlsx_rows(n_rows: int) -> None:
    if n_rows > _XLSX_ROWS:
        raise InputError(f"A worksheet holds at most {_XLSX_ROWS:,} rows. Write CSV or Parquet.")


def _write_xlsx(
    path: Path, batches: Iterator[dict[str, _Cells]], folder: Path, choices: Sequence[str] | None
) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    try:
        with Workbook(path, {"constant_memory": True, "tmpdir": folder}) as book:
            sheet, n_rows = book.add_worksheet(), 0
            sheet.freeze_panes(1, 0)
            # Cells formatted as text stay text when someone edits them.
            as_text, bold = book.add_format({"num_format": "@"}), book.add_format({"bold": True})
            for number, batch in enumerate(batches):
                if choices is not None and number == 0:
                    _lay_out(book, sheet, batch, choices, as_text)
                for place, name in enumerate(batch if number == 0 else ()):
                    _write_cell(sheet, 0, place, name, bold)
                _check_xlsx_rows(n_rows + len(next(iter(batch.values()))))
                columns = (c.cells if isinstance(c, CodedColumn) else c for c in batch.values())
                for row in zip(*columns, strict=True):
                    n_rows += 1
                    for place, value in enumerate(row):
                        _write_cell(sheet, n_rows, place, _plain(value), as_text)
    except FileCreateError as error:
        raise error.args[0] from error


def _lay_out(
    book: "Workbook", sheet: "Worksheet", batch: Batch, choices: Sequence[str], style: "Format"
) -> None:
    style.set_text_wrap()
    style.set_align("top")
    for place, (name, cells) in enumerate(batch.items()):
        longest = max(len(str(cell)) for cell in (name, *(choices if name == "label" else cells)))
        sheet.set_column(place, place, min(max(longest + 3, 12), _WIDEST), style)
    if choices:
        # A list in the rule itself could hold only 255 characters, and no comma.
        (listed := book.add_worksheet("choices")).hide()
        for row, choice in enumerate(choices):
            _write_cell(listed, row, 0, choice, style)
        place, source = list(batch).index("label"), f"=choices!$A$1:$A${len(choices)}"
        rule = {"validate": "list", "source": source, "error_type": "warning"}
        sheet.data_validation(1, place, len(batch["label"]), place, rule)


def _write_cell(sheet: "Worksheet", row: int, place: int, value: _Plain, style: "Format") -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    elif isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
        sheet.write_number(row, place, value)
    elif value is not None:
        if len(text := str(value)) > _XLSX_CELL:
            raise InputError(
                f"The text {quoted(text)} is longer than the {_XLSX_CELL:,} characters that a "
                "worksheet's cell holds. Write CSV or Parquet."
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
            sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:], style)
        else:
            sheet.write_string(row, place, text, style)

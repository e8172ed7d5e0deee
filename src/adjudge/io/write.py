"""Tables out: CSV, TSV, JSON Lines, Parquet and xlsx, chosen by the file's suffix."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io.atomic import PathLike, atomic_write, check_destination
from adjudge.io.parquet import write_parquet
from adjudge.io.text import guarded
from adjudge.votes.column import CodedColumn, as_values, factorize, objects
from adjudge.votes.ids import id_text
from adjudge.votes.wording import listing, quoted

Batch = Mapping[str, Any]  # arrays, lists or columns that are coded
_ROWS_AT_ONCE = 1 << 17
_XLSX_ROWS, _XLSX_CELL = 1_048_575, 32_767
# Every separator is quoted, since a spreadsheet may split on another than ours.
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^ ')
_SEPARATING, _ODD_START = '",;|\t\r\n', re.compile(r"\0[\s'=+@-]")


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
    if _writer(path) is _write_xlsx:
        _check_xlsx_rows(n_rows)
    check_destination(path, inputs)


def _writer(path: PathLike) -> Callable[[Path, Iterator[Batch]], None]:
    writers: dict[str, Callable[[Path, Iterator[Batch]], None]] = {
        ".csv": partial(_write_delimited, separator=","),
        ".tsv": partial(_write_delimited, separator="\t"),
        ".jsonl": _write_jsonl,
        ".parquet": write_parquet,
        ".xlsx": _write_xlsx,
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


def _slices(batch: Batch) -> Iterator[list[Any]]:
    for start in range(0, len(next(iter(batch.values()))), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield [
            cells.take(rows) if isinstance(cells, CodedColumn) else cells[rows]
            for cells in batch.values()
        ]


def _rendered(cells: NDArray[Any] | CodedColumn, render: Callable[[Any], str]) -> list[str]:
    """Each cell as text. Numbers repeat, so each distinct one is rendered once."""
    if isinstance(cells, CodedColumn):
        return objects([*_rendered(cells.distinct, render), render(None)])[cells.codes].tolist()
    if cells.dtype.kind not in "biuf":
        return list(map(render, as_values(cells)))
    codes, distinct = factorize(cells)
    plain = cells.dtype.kind in "iu" or (cells.dtype.kind == "f" and np.isfinite(distinct).all())
    texts = map(repr if plain else render, _numbers(distinct))
    return objects(chain(texts, [render(None)]))[codes].tolist()


def _numbers(cells: NDArray[Any]) -> list[Any]:
    """Values as Python's, where a single-precision 0.1 stays 0.1."""
    narrow = cells.dtype.kind == "f" and cells.itemsize < 8
    return as_values(cells.astype(str).astype(float) if narrow else cells)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if value is None or isinstance(value, str | int | float) else id_text(value)


def _csv_cell(value: Any) -> str:
    value = _plain(value)
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = guarded(value.replace("\0", ""))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _csv_cells(cells: NDArray[Any] | CodedColumn) -> list[str]:
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "OUT":
        values = cells.tolist()
        kinds = set(map(type, values))
        if kinds == {str}:
            # One scan of the whole column spares a look at each cell.
            whole = "\0" + "\0".join(values)
            is_plain = not any(sign in whole for sign in _SEPARATING)
            if is_plain and whole.count("\0") == len(values) and not _ODD_START.search(whole):
                return values
        if kinds <= {str, int, type(None)}:
            texts = {value: _csv_cell(value) for value in set(values)}
            return list(map(texts.__getitem__, values))
    return _rendered(cells, _csv_cell)


def _write_delimited(path: Path, batches: Iterator[Batch], separator: str) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for number, batch in enumerate(batches):
            if number == 0:
                file.write(separator.join(map(_csv_cell, batch)) + "\n")
            for columns in _slices(batch):
                row = ["", separator] * (len(columns) - 1) + ["", "\n"]
                pieces = row * len(columns[0])  # one join costs half as much as one for each row
                for place, cells in enumerate(columns):
                    pieces[2 * place :: len(row)] = _csv_cells(cells)
                file.write("".join(pieces))


def _json_cell(value: Any) -> str:
    if type(value) is not str and not isinstance(value := _plain(value), str):
        return json.dumps(value)
    return json.encoder.encode_basestring(value)


def _write_jsonl(path: Path, batches: Iterator[Batch]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for batch in batches:
            keys = (_json_cell(name).replace("%", "%%") for name in batch)
            line = "{" + ", ".join(f"{key}: %s" for key in keys) + "}\n"
            for columns in _slices(batch):
                rows = zip(*(_rendered(cells, _json_cell) for cells in columns), strict=True)
                file.write("".join(map(line.__mod__, rows)))


def _check_xlsx_rows(n_rows: int) -> None:
    if n_rows > _XLSX_ROWS:
        raise InputError(f"A worksheet holds at most {_XLSX_ROWS:,} rows. Write CSV or Parquet.")


def _write_xlsx(path: Path, batches: Iterator[Batch]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        book = Workbook(path, {"constant_memory": True, "tmpdir": folder})
        sheet, n_rows = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        # Cells formatted as text stay text when someone edits them.
        as_text, bold = book.add_format({"num_format": "@"}), book.add_format({"bold": True})
        try:
            for number, batch in enumerate(batches):
                for place, name in enumerate(batch if number == 0 else ()):
                    sheet.write_string(0, place, name, bold)
                _check_xlsx_rows(n_rows + len(next(iter(batch.values()))))
                for row in zip(
                    *(
                        _numbers(c.cells if isinstance(c, CodedColumn) else c)
                        for c in batch.values()
                    ),
                    strict=True,
                ):
                    n_rows += 1
                    for place, value in enumerate(row):
                        _write_cell(sheet, n_rows, place, _plain(value), as_text)
            book.close()
        except FileCreateError as error:
            raise error.args[0] from error
        finally:
            sheet.row_data_fh.close()


def _write_cell(sheet: Any, row: int, place: int, value: Any, as_text: Any) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    elif isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
        sheet.write_number(row, place, value)
    elif value is not None:
        text = str(value).encode(errors="backslashreplace").decode()
        if len(text) > _XLSX_CELL:
            raise InputError(
                f"The text {quoted(text)} is longer than the {_XLSX_CELL:,} characters that a "
                "worksheet's cell holds. Write CSV or Parquet."
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
            sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:], as_text)
        else:
            sheet.write_string(row, place, text, as_text)

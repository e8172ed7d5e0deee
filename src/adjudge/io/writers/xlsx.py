"""Tables as a worksheet, in which text stays text."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from adjudge.errors import InputError
from adjudge.io.writers.cells import Batch, plain_value, python_values
from adjudge.votes.column import CodedColumn
from adjudge.votes.wording import quoted

_XLSX_ROWS, _XLSX_CELL = 1_048_575, 32_767


def check_xlsx_rows(n_rows: int) -> None:
    if n_rows > _XLSX_ROWS:
        raise InputError(f"A worksheet holds at most {_XLSX_ROWS:,} rows. Write CSV or Parquet.")


def write_xlsx(path: Path, batches: Iterator[Batch]) -> None:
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
                check_xlsx_rows(n_rows + len(next(iter(batch.values()))))
                columns = (c.cells if isinstance(c, CodedColumn) else c for c in batch.values())
                for row in zip(*map(python_values, columns), strict=True):
                    n_rows += 1
                    for place, value in enumerate(row):
                        _write_cell(sheet, n_rows, place, plain_value(value), as_text)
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

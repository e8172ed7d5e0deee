"""Spreadsheets: find the one sheet that holds a table."""

import re
import zipfile
from dataclasses import replace
from io import BytesIO
from typing import Any

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from adjudge.errors import InputError
from adjudge.io.grid import HEAD, Content, find_header, with_header, without_header
from adjudge.votes.column import Column, objects
from adjudge.votes.limits import MAX_WORKSHEET_CELLS
from adjudge.votes.names import name_key
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.spelling import FAILURES
from adjudge.votes.wording import counted, listing, quoted

Rows = list[list[Any]]
Merge = tuple[tuple[int, int], tuple[int, int]]  # the row and column of two corners
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})([0-9]{1,9})"')


def read_workbook(data: bytes, origin: str, options: ReadOptions, content: Content) -> RawTable:
    wanted, header = options.get("sheet"), options.get("header")
    grids, merges = _grids(data, origin, with_hidden=wanted is not None)
    if wanted is not None:
        chosen = [n for n in grids if n == wanted] or [
            n for n in grids if name_key(n) == name_key(wanted)
        ]
        if not chosen:
            raise InputError(
                f"{origin} has no `sheet` {quoted(wanted)}, only {listing(grids, 12)}."
            )
    else:
        chosen = [name for name, rows in grids.items() if _holds_table(rows)]
        chosen = chosen or [name for name, rows in grids.items() if rows][:1]
    if len(chosen) > 1:
        raise InputError(
            f"Several sheets of {origin} hold tables: {listing(chosen, 12)}. Choose the votes' "
            "with `sheet`; gold and costs need a file with one table."
        )
    rows = grids[chosen[0]] if chosen else []
    if header is not None and rows:
        return without_header(header, list(map(_column, zip(*rows, strict=True))), origin)
    at = find_header(rows[:HEAD])
    if at is None:
        raise InputError(f"{origin} is empty. Export it again.")
    n_filled = _fill_down(rows, [merge for merge in merges[chosen[0]] if merge[0][0] > at])
    below = list(zip(*rows[at + 1 :], strict=True)) or [()] * len(rows[at])
    table = with_header(rows[at], list(map(_column, below)), at + 2, origin, content)
    note = f"Filled {counted(n_filled, 'merged cell')} from the row above."
    return replace(table, notes=(*table.notes, note)) if n_filled else table


def _grids(
    data: bytes, origin: str, *, with_hidden: bool
) -> tuple[dict[str, Rows], dict[str, list[Merge]]]:
    try:
        if zipfile.is_zipfile(BytesIO(data)):
            with zipfile.ZipFile(BytesIO(data)) as archive:
                _check_size(archive, origin)
        with CalamineWorkbook.from_filelike(BytesIO(data)) as book:
            titles = [
                s.name
                for s in book.sheets_metadata
                if s.typ == SheetTypeEnum.WorkSheet
                and (with_hidden or s.visible == SheetVisibleEnum.Visible)
            ]
            grids, merges = {}, {}
            for title in titles:
                sheet = book.get_sheet_by_name(title, load_merged_cells=True)
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                grids[title] = [
                    list(map(_shown, row)) if CellError in map(type, row) else row for row in rows
                ]
                merges[title] = _merges(sheet)
            return grids, merges
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in the Rust reader is no Exception
        raise InputError(
            f"{origin} is no workbook that can be read ({error}). If it is an archive, unpack "
            "it; if it has a password or is damaged, save it again as xlsx or CSV."
        ) from error


def _merges(sheet: CalamineSheet) -> list[Merge]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in ODS
        return []


def _fill_down(rows: Rows, merges: list[Merge]) -> int:
    """A cell merged over several rows keeps its value in the first. Returns the cells filled."""
    n_filled = 0
    for (top, left), (bottom, _) in merges:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if left >= len(rows[row]) or rows[row][left] != "" or rows[top][left] == "":
                break
            rows[row][left] = rows[top][left]
            n_filled += 1
    return n_filled


def _check_size(archive: zipfile.ZipFile, origin: str) -> None:
    """The reader fills in the whole rectangle around a sheet's cells, however few they are."""
    for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
        with archive.open(name) as file:
            extent = _EXTENT.search(file.read(4096))
        if extent:
            width = sum((letter - 64) * 26**at for at, letter in enumerate(extent[1][::-1]))
            if width * int(extent[2]) > MAX_WORKSHEET_CELLS:
                raise InputError(
                    f"A sheet of {origin} reaches {(extent[1] + extent[2]).decode()}, past the "
                    f"limit of {MAX_WORKSHEET_CELLS:,} cells. Delete the stray cells there."
                )


def _holds_table(rows: Rows) -> bool:
    return sum(sum(cell != "" for cell in row) > 1 for row in rows[:HEAD]) > 1


def _shown(cell: Any) -> Any:
    """An error becomes a text that counts as a failed answer, as it does in a CSV."""
    if not isinstance(cell, CellError):
        return cell
    return cell.value if cell.value.lower() in FAILURES else "#ERROR!"


def _column(cells: tuple[Any, ...]) -> Column:
    """Workbooks keep every number as a float."""
    column = Column(objects(cells))
    if float not in map(type, column.distinct):
        return column
    return column.mapped(
        int(value) if isinstance(value, float) and value.is_integer() else value
        for value in column.distinct
    )

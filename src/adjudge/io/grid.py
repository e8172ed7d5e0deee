"""From the cells of a text file or a worksheet to named columns: find the header, drop the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import Column, as_values
from adjudge.votes.ids import id_text, id_texts
from adjudge.votes.raw_table import RawTable, named_columns
from adjudge.votes.spelling import as_number
from adjudge.votes.wording import counted, listing

Content = Literal["labels", "costs", "features"]  # what a table is expected to hold
Header = Sequence[str] | Literal[False] | None  # see `ReadOptions`
HEAD = 200  # rows that are enough to tell a header from a title
_COMPARED = 20
HEADINGS = {*names.ITEM, *names.LABEL, *names.SOURCE, *names.SOURCE_OR_SYSTEM, *names.GOLD} - {""}


def find_header(head: Sequence[Sequence[Any]]) -> int | None:
    """The first row with two filled cells, unless that is a preamble to a fuller row of names."""
    rows = [[_text(cell) for cell in row[:HEAD]] for row in head]
    filled = [sum(map(bool, row)) for row in rows]
    header = next((at for at, count in enumerate(filled) if count > 1), None)
    if header is None:
        return next((at for at, count in enumerate(filled) if count), None)
    for at in range(header + 1, min(header + 20, len(rows) - 1)):
        n_roles = _n_roles(rows[at]) - _n_roles(rows[header])
        fuller = filled[at] > max(filled[header:at]) and n_roles >= 0 and len(rows) > at + 3
        after_gap = filled[at] >= filled[header] and not filled[at - 1] and n_roles > 0
        named = filled[at] >= filled[header] and n_roles > 0 and not _n_roles(rows[header])
        if (fuller or after_gap or named) and _only_names(rows[at], rows[at + 1 :]):
            header = at
    return header


def _text(cell: Any) -> str:
    return "" if cell is None else id_text(cell)


def _n_roles(row: list[str]) -> int:
    return sum(names.name_key(cell) in HEADINGS for cell in row if len(cell) < 30)


def _only_names(row: list[str], below: list[list[str]]) -> bool:
    """Votes recur down their column, and names do not."""
    cells = [cell for cell in row if cell]
    if len(set(cells)) < len(cells) or any(as_number(cell) is not None for cell in cells):
        return False
    return not any(a and a == b for other in below for a, b in zip(row, other, strict=False))


def without_header(header: Header, columns: list[Column], origin: str) -> RawTable:
    """All the rows under the names that the user gave, or under the numbers of their columns."""
    while len(columns) > len(header or ()) and not _any(columns[-1]):
        columns = columns[:-1]
    titles = list(header or map(str, range(1, len(columns) + 1)))
    if len(titles) != len(columns) or not columns:
        raise InputError(
            f"`header` names {counted(len(titles), 'column')}, but {origin} has {len(columns)}. "
            "Give a name for each."
        )
    first = [_text(next(iter(column.take(slice(1)).cells), None)) for column in columns]
    if _n_roles(first):
        raise InputError(
            f"The first row of {origin} names its columns: {listing(first)}. Leave out `header`."
        )
    pairs = list(zip(titles, columns, strict=True))
    table = RawTable(named_columns(pairs, origin), origin, np.arange(len(columns[0])) + 1)
    # Items may go by their place, so only the empty rows at the end can be left out.
    filled = np.delete(np.arange(len(table)), _rows_like(pairs, blank=True))
    return replace(table.take(np.arange(filled.max(initial=-1) + 1)), textual=True)


def with_header(
    header: Sequence[Any], columns: list[Column], first_row: int, origin: str, content: Content
) -> RawTable:
    """Name the columns below a header, without empty rows, repeated headers and a row of totals."""
    titles = [_text(cell) for cell in header]
    titles += [""] * (len(columns) - len(titles))
    kept = [
        (t, c, at) for at, (t, c) in enumerate(zip(titles, columns, strict=True)) if t or _any(c)
    ]
    # Only the first column may go without a name: that is how pandas and R write their index.
    pairs = [(t or ("" if c is kept[0][1] else f"column {at + 1}"), c) for t, c, at in kept]
    if not pairs:
        raise InputError(f"{origin} is empty. Export it again.")
    count = len(pairs[0][1])
    # Starting from the column with the fewest values leaves next to nothing to check in the rest.
    ordered = sorted(pairs[:_COMPARED], key=lambda pair: _variety(pair[1])) + pairs[_COMPARED:]
    empty, again = _rows_like(ordered, blank=True), _rows_like(ordered, blank=False)
    if content == "labels":
        _refuse_headless(pairs, len(again), origin)
    numbers = np.arange(count) + first_row
    table = RawTable(named_columns(pairs, origin), origin, numbers, textual=True)
    dropped = [*empty, *([] if content == "costs" else again)]
    note = f"Left out {counted(len(again), 'repeat')} of the header." if len(again) else None
    if dropped:
        table = table.take(np.delete(np.arange(count), dropped), note)
    if _ends_in_totals(table):
        table = table.take(np.arange(len(table) - 1), "Left out the last row, which holds totals.")
    return table


def _any(column: Column) -> bool:
    return any(map(_text, as_values(column.distinct)))


def _variety(column: Column) -> int:
    return len(column.take(slice(HEAD)).distinct)


def _rows_like(pairs: list[tuple[str, Column]], *, blank: bool) -> list[int]:
    """The rows that are blank, or that repeat the header, in every column."""
    rows = np.arange(len(pairs[0][1]))
    for title, column in pairs:
        part = column if len(rows) == len(column) else column.take(rows)
        wanted = "" if blank else title
        match = part.where(map(wanted.__eq__, id_texts(part.distinct)))
        rows = rows[match | (part.codes < 0) if wanted == "" else match]
        if not len(rows):
            break
    return rows.tolist()


def _refuse_headless(pairs: list[tuple[str, Column]], n_repeats: int, origin: str) -> None:
    titles = [title for title, _ in pairs]
    counting = [[str(n + start) for n in range(len(titles) - (not titles[0]))] for start in (0, 1)]
    if _n_roles(titles) or [title for title in titles if title] in counting:
        return
    samples = [(t, list(map(_text, as_values(c.take(slice(0, HEAD)).cells)))) for t, c in pairs]
    n_recurring = sum(bool(t) and cells.count(t) > n_repeats for t, cells in samples)
    are_numbers = all(
        as_number(title) is not None
        for title in titles
        if title and not title.startswith("column ")
    )
    if 2 * n_recurring >= len(pairs) or (are_numbers and len(set(titles)) < len(titles)):
        raise InputError(
            f"The first row of {origin} holds labels, not names: {listing(titles)}. Add a row "
            "above it that names each column. For votes, you can give the names as `header`.",
            {"To number the columns from 1": {"header": False}},
        )


def _ends_in_totals(table: RawTable) -> bool:
    if len(table) < 3:
        return False
    last = ((c, _text(c.take(slice(-1, None)).cells[0])) for c in table.columns.values())
    filled = ((column, cell) for column, cell in last if cell)
    if names.name_key(next(filled, (None, ""))[1]) not in ("total", "totals", "grandtotal", "sum"):
        return False
    # An item may be called "total" too; its votes are then like the others'.
    sums = list(filled)
    return all(as_number(cell) is not None for _, cell in sums) and not all(
        cell in map(_text, as_values(column.take(slice(0, -1)).distinct)) for column, cell in sums
    )

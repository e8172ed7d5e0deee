"""CSV and its relatives. pandas splits the text; every cell stays text."""

import csv
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO, StringIO
from itertools import islice
from typing import Any, NoReturn

from adjudge.errors import InputError
from adjudge.io.grid import HEAD, find_header, to_sheet
from adjudge.io.text import unguarded
from adjudge.votes.column import CodedColumn, Column
from adjudge.votes.frames import PandasColumn
from adjudge.votes.limits import MAX_CELL_LENGTH
from adjudge.votes.sheet import Sheet, check_width

_SEPARATORS = "\t,;|"
_DECLARED = re.compile(r'\s*"?sep=([\t,;|])"?[^\r\n]*', re.IGNORECASE)
_GUARD = re.compile(r"'[\s=+@-]")
_TYPED = re.compile("true|false|inf|nan", re.IGNORECASE)
_SNIFFED, _WORTH_SPLITTING = 1 << 20, 1 << 22


def read_delimited(text: str, origin: str, *, is_matrix: bool = False) -> Sheet:
    import pandas as pd

    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    text = text.replace("\0", "")
    if "\r" in text and text.count("\r") != text.count("\r\n"):
        text = re.sub(r'("[^"]*")|\r(?!\n)', lambda found: found[1] or "\n", text)
    declared = _DECLARED.match(text)
    text = text[declared.end() :] if declared else text
    separator = declared[1] if declared else _sniff(text[:_SNIFFED])
    head, ends = _head(text, separator, origin)
    at = find_header(head)
    if at is None:
        raise InputError(f"{origin} has no header in its first {HEAD} rows. Export it again.")
    header, sample = head[at], head[at + 1 :]
    width = max(map(len, head[at:]))
    check_width(width, origin)
    kinds = {p: _kind([row[p] for row in sample if p < len(row)]) for p in range(width)}
    data, start = text.encode(errors="replace"), len(text[: ends[at]].encode(errors="replace"))
    try:
        parsed = _parsed(data, start, separator, kinds)
    except pd.errors.ParserError:
        _refuse_broken(text, separator, at, len(header), origin)
    has_guards = "'" in text and _GUARD.search(text) is not None
    columns = [_column(series, has_guards=has_guards) for series in parsed]
    too_long = any(value.strip() for column in columns[len(header) :] for value in column.distinct)
    if too_long:
        _refuse_broken(text, separator, at, len(header), origin)
    if data.find(b'"', start) >= 0 and len(parsed[0]) < data.count(b"\n", start) + (
        not data.endswith(b"\n")
    ):
        # A cell spans lines, and so would a quote that was left open.
        _check_rows(text, separator, at, len(header), origin)
    return to_sheet(list(map(unguarded, header)), columns, at + 2, origin, is_matrix=is_matrix)


def _parsed(data: bytes, start: int, separator: str, kinds: dict[int, Any]) -> list[Any]:
    """A Series for each column. A large text without quotes is split, and read in two threads."""
    import pandas as pd

    def parse(first: int, last: int) -> Any:
        body = BytesIO(data if last == len(data) else data[:last])
        body.seek(first)
        return pd.read_csv(
            body,
            sep=separator,
            header=None,
            names=list(kinds),
            dtype=kinds,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )

    middle = data.find(b"\n", (start + len(data)) // 2) + 1
    # pandas takes the shape of a table from its first row, so that of the second half must be full.
    row = data[middle : data.find(b"\n", middle)]
    is_full = middle > start and row.count(separator.encode()) == len(kinds) - 1 > 0
    if len(data) >= _WORTH_SPLITTING and is_full and data.find(b'"', start) < 0:
        with ThreadPoolExecutor(2) as pool:
            halves = list(pool.map(parse, (start, middle), (middle, len(data))))
        with suppress(TypeError):  # a half without a word has made numbers of its categories
            return [
                pd.Series(pd.api.types.union_categoricals([half[place] for half in halves]))
                if kind == "category"
                else pd.concat([half[place] for half in halves], ignore_index=True)
                for place, kind in kinds.items()
            ]
    return [series for _, series in parse(start, len(data)).items()]


def _kind(sample: list[str]) -> Any:
    """Words that repeat are coded as they are read, and never become a million Python strings.

    It takes a word to keep pandas from making numbers of the categories, and 7 of "007".
    """
    distinct = set(sample)
    has_word = any(cell[:1].isalpha() and not _TYPED.match(cell) for cell in distinct)
    return "category" if has_word and 10 * len(distinct) < len(sample) else object


def _column(series: Any, *, has_guards: bool) -> Column:
    column: Column = PandasColumn(series)
    if series.dtype == "category":
        column = CodedColumn(column.codes, column.distinct)
    return column.mapped(map(unguarded, column.distinct)) if has_guards else column


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _head(text: str, separator: str, origin: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and where in the text each ends."""
    position = 0

    def lines() -> Iterator[str]:
        nonlocal position
        for line in _lines(text):
            position += len(line)
            yield line

    rows, ends = [], []
    try:
        for row in islice(csv.reader(lines(), delimiter=separator, skipinitialspace=True), HEAD):
            rows.append(row)
            ends.append(position)
    except csv.Error as error:
        raise _bad_row(error, f"row {len(rows) + 1} of {origin}") from error
    return rows, ends


def _sniff(text: str) -> str:
    """The separator under which most rows fit the header; then, the one that splits most."""

    def merit(separator: str) -> tuple[float, int, int]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(
                islice(csv.reader(_lines(text), delimiter=separator, skipinitialspace=True), HEAD)
            )
        at = find_header(rows)
        if at is None or len(rows[at]) < 2:
            return 0, 0, HEAD
        width, widths = len(rows[at]), [len(row) for row in rows if "".join(row).strip()]
        # A short row is allowed; one that is left whole, or is too long, speaks against.
        return round(sum(1 < cells <= width for cells in widths) / len(widths), 1), width, at

    merits = {s: merit(s) for s in [s for s in _SEPARATORS if s in text] or [","]}
    best = max(merits, key=lambda s: merits[s][:2])
    # Decimal commas split the rows evenly too, but not the header above them.
    fit, _, header = merits.get(";", (0, 0, HEAD))
    return ";" if best == "," and fit >= merits[best][0] and header < merits[best][2] else best


def _check_rows(text: str, separator: str, header: int, width: int, origin: str) -> None:
    """Walk the rows strictly, to name the line of the first fault."""
    lines = StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for at, row in enumerate(reader):
            if at > header and len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    f"Line {line} of {origin} has {len(row)} cells, but the header has {width}. "
                    f"Put quotes around any cell that holds {separator!r}, or name every column."
                )
            line = reader.line_num + 1
    except csv.Error as error:
        raise _bad_row(error, f"line {line} of {origin}") from error


def _refuse_broken(text: str, separator: str, header: int, width: int, origin: str) -> NoReturn:
    _check_rows(text, separator, header, width, origin)
    raise InputError(
        f"Some rows of {origin} end in more {separator!r} than the header has. Remove them."
    )


def _bad_row(error: csv.Error, place: str) -> InputError:
    if "field limit" in str(error):
        return InputError(
            f"A cell in {place} is longer than the limit of {MAX_CELL_LENGTH:,} characters. "
            "Shorten it, or close its quote."
        )
    return InputError(
        f"A quote in {place} is not closed. Close it, and double any quote inside a quoted cell."
    )

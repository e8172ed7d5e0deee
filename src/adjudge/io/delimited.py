"""CSV and its relatives: find the separator and the header, and name the line of any fault.

pandas parses a long text, by blocks in two threads.
"""

import csv
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO, StringIO
from itertools import islice, pairwise, zip_longest
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io.grid import HEAD, Content, Header, find_header, with_header, without_header
from adjudge.io.text import unguarded
from adjudge.votes.column import CodedColumn, Column, objects
from adjudge.votes.frames import PandasColumn
from adjudge.votes.limits import MAX_CELL_LENGTH
from adjudge.votes.names import never_votes
from adjudge.votes.raw_table import RawTable, check_width
from adjudge.votes.stack import stack_codes

_SEPARATORS = "\t,;|"
_DECLARED = re.compile(r'\s*"?sep=([\t,;|])"?[^\r\n]*', re.IGNORECASE)
_GUARD = re.compile(r"'[\s=+@-]")
_RULE = re.compile(r"^[ |]*(?::?---++:?[ |]*)+(?=\r?$)", re.MULTILINE)  # under a Markdown header
_SNIFFED = 1 << 20
_BLOCK_BYTES, _BYTES_PER_COLUMN = 1 << 23, 1 << 12
_WORTH_PANDAS = 3 << 20  # bytes; a shorter text is parsed before pandas would be imported


def read_delimited(
    text: str, origin: str, content: Content = "labels", names: Header = None
) -> RawTable:
    """`names` take the place of a header that the text lacks."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    if "\0" in text:  # far faster than a replacement that finds nothing
        text = text.replace("\0", "")
    if "\r" in text and re.search(r"\r(?!\n)", text):
        text = re.sub(r'("[^"]*")|\r(?!\n)', lambda found: found[1] or "\n", text)
    declared = _DECLARED.match(text)
    text = text[declared.end() :] if declared else text
    separator = declared[1] if declared else _sniff(text[:_SNIFFED])
    if separator == "|":
        text = _RULE.sub("", text[:_SNIFFED], count=1) + text[_SNIFFED:]
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?=\r?$)", "", text)
    if names is not None:  # a row above the others, of which only the width is used
        width = max(map(len, _head(text, separator, origin)[0]))
        text = f"{separator.join('x' * max(width, 1))}\n{text}"
    head, ends = _head(text, separator, origin)
    at = find_header(head) if names is None else 0
    if at is None:
        raise InputError(f"{origin} has no header in its first {HEAD} rows. Export it again.")
    header, sample = head[at], head[at + 1 :]
    width = max(map(len, head[at:]))
    check_width(width, origin)
    start = len(text[: ends[at]].encode(errors="replace"))
    body = Body(text.encode(errors="replace"), start, separator)
    try:
        columns = body.columns(width, sample, _features(header) if content == "features" else ())
    except (ValueError, csv.Error):
        _refuse_broken(text, separator, at, len(header), origin)
    if any(value.strip() for column in columns[len(header) :] for value in column.distinct):
        _refuse_broken(text, separator, at, len(header), origin)
    if not body.is_well_quoted and len(columns[0]) < body.n_lines:
        # A cell spans lines, and so would a quote that was left open.
        _check_rows(text, separator, at, len(header), origin)
    if "'" in text and _GUARD.search(text):
        columns = [
            c.mapped(map(unguarded, c.distinct)) if c.distinct.dtype == object else c
            for c in columns
        ]
    if names is not None:
        return without_header(names, columns, origin)
    return with_header(list(map(unguarded, header)), columns, at + 2, origin, content)


def _features(header: list[str]) -> list[int]:
    """The places of the columns that cannot be ids."""
    return [at for at, name in enumerate(header) if at and not never_votes(name)]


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
    """The separator that splits all rows alike, or fits most to the header; then, the busiest."""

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
        if set(widths) == {width} and len(widths) > 1:
            return 2, width, at
        # A short row is allowed; one that is left whole, or is too long, speaks against.
        return round(sum(1 < cells <= width for cells in widths) / len(widths), 1), width, at

    if not (present := [separator for separator in _SEPARATORS if separator in text]):
        # Spaces separate only where they cut every line into the same number of cells.
        widths = {len(line.split()) for line in islice(_lines(text), HEAD)} - {0}
        return " " if len(widths) == 1 and widths != {1} else ","
    merits = {separator: merit(separator) for separator in present}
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


@dataclass(frozen=True, eq=False)
class Body:
    """All that stands below the header: `data` in UTF-8 from `start` on, which spares a copy."""

    data: bytes
    start: int
    separator: str

    @property
    def n_lines(self) -> int:
        return self.data.count(b"\n", self.start) + (not self.data.endswith(b"\n"))

    @cached_property
    def _quotes(self) -> NDArray[np.intp]:
        if (first := self.data.find(b'"', self.start)) < 0:
            return np.empty(0, np.intp)
        return first + np.flatnonzero(np.frombuffer(self.data, np.uint8)[first:] == ord('"'))

    @cached_property
    def is_well_quoted(self) -> bool:
        """Whether each quote opens a cell, closes one or is doubled, so that they come in pairs."""
        opening, closing = self._quotes[::2], self._quotes[1::2]
        signs, edges = np.frombuffer(self.data, np.uint8), [*f'"\r\n{self.separator}'.encode()]
        beside = signs.take(np.append(opening - 1, closing + 1), mode="clip")
        return len(opening) == len(closing) and bool(np.isin(beside, edges).all())

    def columns(
        self, width: int, sample: Sequence[list[str]], numbers: Collection[int] = ()
    ) -> list[Column]:
        """Every cell as text, though the columns of `numbers` may come as floats.

        A row of more than `width` cells, or a quote that is never closed, is a ValueError.
        """
        worth_pandas = _WORTH_PANDAS // 16 if "pandas" in sys.modules else _WORTH_PANDAS
        if len(self.data) < worth_pandas and self.is_well_quoted:
            return self._few_rows(width)
        # Values that repeat are coded as they are read, and never become a million strings.
        kinds = {
            at: "category"
            for at in range(width)
            if 10 * len({row[at] for row in sample if at < len(row)}) < len(sample)
        }
        with suppress(ValueError):
            if numbers:
                return self._columns(width, kinds | dict.fromkeys(numbers, "float64"))
        return self._columns(width, kinds)

    def _few_rows(self, width: int) -> list[Column]:
        lines = StringIO(self.data[self.start :].decode(), newline="")
        rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        columns = list(zip_longest([""] * width, *rows, fillvalue=""))
        if len(columns) > width:
            raise ValueError("A row is too long.")
        return [Column(objects(cells[1:])) for cells in columns]

    def _columns(self, width: int, kinds: dict[int, str]) -> list[Column]:
        # pandas takes the shape of a table from its first row, and makes 7 of "007" unless the
        # column holds a word. So each block gets a full row of words on top.
        words = ("0" if kinds.get(at) == "float64" else "x" for at in range(width))
        top = f"{self.separator.join(words)}\n".encode()
        cuts = self._cuts(max(_BLOCK_BYTES, _BYTES_PER_COLUMN * width))
        with ThreadPoolExecutor(2) as pool:
            blocks = list(pool.map(partial(self._parse, top, kinds), pairwise(cuts)))
        return [_joined([block[at] for block in blocks], kinds.get(at)) for at in range(width)]

    def _cuts(self, size: int) -> list[int]:
        """Where each block starts, and the last one ends. No cut falls inside quotes."""
        cuts = [self.start]
        end = self.data.find(b"\n", self.start + size) if self.is_well_quoted else -1
        while end >= 0:
            if is_outside := self._quotes.searchsorted(end) % 2 == 0:
                cuts.append(end + 1)
            end = self.data.find(b"\n", end + 1 + size * bool(is_outside))
        return [*cuts, len(self.data)]

    def _parse(self, top: bytes, kinds: dict[int, str], span: tuple[int, int]) -> Any:
        import pandas as pd

        return pd.read_csv(
            BytesIO(top + memoryview(self.data)[slice(*span)]),
            sep=self.separator,
            header=None,
            dtype=kinds,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,  # or the types would be guessed anew for each part of the block
        )


def _joined(pieces: list[Any], kind: str | None) -> Column:
    """A column from its Series in each block, without the rows on top."""
    import pandas as pd

    if kind == "float64":
        return Column(np.concatenate([piece.to_numpy()[1:] for piece in pieces]))
    if kind == "category":
        return stack_codes([_coded(piece.array) for piece in pieces])
    return PandasColumn(pd.concat([piece.iloc[1:] for piece in pieces], ignore_index=True))


def _coded(cells: Any) -> Column:
    codes, words = cells.codes[1:], objects(cells.categories.tolist())
    if not (codes == cells.codes[0]).any():
        words[cells.codes[0]] = ""  # which stacking makes missing
    return CodedColumn(codes, words)

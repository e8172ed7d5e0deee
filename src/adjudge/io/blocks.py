"""The rows of a delimited text as columns. pandas parses a long one, by blocks in two threads."""

import csv
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO, StringIO
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.votes.column import CodedColumn, Column, objects
from adjudge.votes.series import PandasColumn
from adjudge.votes.stack import stack_codes

_BLOCK_BYTES, _BYTES_PER_COLUMN = 1 << 23, 1 << 12
_WORTH_PANDAS = 1 << 20  # a shorter text is parsed in a tenth of the time that importing it takes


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
        if len(self.data) < _WORTH_PANDAS and self.is_well_quoted:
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

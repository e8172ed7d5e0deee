"""Tables with a line per row: CSV, TSV and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.io.text import guarded
from adjudge.io.writers.cells import Batch, plain_value, python_values
from adjudge.votes.column import CodedColumn, as_values, factorize, objects

_ROWS_AT_ONCE = 1 << 17
# Every separator is quoted, since a spreadsheet may split on another than ours.
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^ ')
_SEPARATING, _ODD_START = '",;|\t\r\n', re.compile(r"\0[\s'=+@-]")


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
    texts = map(repr if plain else render, python_values(distinct))
    return objects(chain(texts, [render(None)]))[codes].tolist()


def _csv_cell(value: Any) -> str:
    value = plain_value(value)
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


def write_delimited(path: Path, batches: Iterator[Batch], separator: str) -> None:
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
    if type(value) is not str and not isinstance(value := plain_value(value), str):
        return json.dumps(value)
    return json.encoder.encode_basestring(value)


def write_jsonl(path: Path, batches: Iterator[Batch]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for batch in batches:
            keys = (_json_cell(name).replace("%", "%%") for name in batch)
            line = "{" + ", ".join(f"{key}: %s" for key in keys) + "}\n"
            for columns in _slices(batch):
                rows = zip(*(_rendered(cells, _json_cell) for cells in columns), strict=True)
                file.write("".join(map(line.__mod__, rows)))

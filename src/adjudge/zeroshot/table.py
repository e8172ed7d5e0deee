"""The table of classes × attributes, from an array, a frame or a file."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.io.files import open_table
from adjudge.losses.base import Floats
from adjudge.votes import RawTable
from adjudge.votes.column import Column, as_values
from adjudge.votes.inputs import as_raw_table
from adjudge.votes.names import is_metadata
from adjudge.votes.spelling import as_share, class_key
from adjudge.votes.wording import listing, quoted

MAX_CLASSES, MAX_ATTRIBUTES, MAX_CELLS = 2_000, 10_000, 1_000_000

_CLASS_COLUMNS = ("class", "classname", "classes", "label", "name", "category", "classid", "id", "")
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_SHAPE = "Give a row for each class and a column for each attribute."


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """A checked table of classes × attributes.

    Attributes:
        chances: The share of each class that has each attribute.
        priors: Each class's share of the items.
        classes: The names of the rows.
        attributes: The names of the columns.
        notes: What was left out or assumed in reading.
    """

    chances: Floats
    priors: Floats
    classes: tuple[Any, ...]
    attributes: tuple[Any, ...]
    notes: tuple[str, ...] = ()


def attribute_table(
    attributes: Any,
    priors: Any = None,
    *,
    percent: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
) -> AttributeTable:
    """Read and check a table. Nothing is rescaled unless `percent` or a % sign says so.

    Args:
        attributes: An array, a frame or a path. Classes are named by a first column of text, a
            column named `class`, or a pandas index. A column named `prior` holds the priors.
        priors: Each class's share of the items, in order or by name. Equal by default.
        percent: The attributes' numbers run from 0 to 100.
        sheet: The sheet of a workbook.
        encoding: That of a text file.

    Examples:
        >>> attribute_table({"class": ["horse", "zebra"], "stripes": ["2%", "0,98"]}).chances
        array([[0.02],
               [0.98]])
    """
    if isinstance(attributes, str | os.PathLike):
        attributes = open_table(Path(attributes), {"sheet": sheet, "encoding": encoding})
    if isinstance(attributes, AttributeTable):
        shares = attributes.priors if priors is None else _priors(priors, attributes.classes)
        return replace(attributes, priors=shares)
    table, classes, names = _with_classes(attributes)
    _check_size(len(classes), len(names))
    for name in table.named(["prior", "priors"]):
        names.remove(name)
        priors = _shares(table, name, False) if priors is None else priors
    remarks = [name for name in names if _is_remark(name, table[name])]
    names = [name for name in names if name not in remarks]
    chances = np.array([_shares(table, name, percent) for name in names]).T
    left_out = [f"Left out {listing(remarks)}, which holds no numbers."] if remarks else []
    return AttributeTable(
        np.ascontiguousarray(chances.reshape(len(classes), len(names))),
        _priors(priors, classes),
        classes,
        tuple(names),
        (*table.notes, *left_out),
    )


def _with_classes(given: Any) -> tuple[RawTable, tuple[Any, ...], list[Any]]:
    """The table, its classes, and the names of its other columns."""
    if (table := as_raw_table(given)) is None:
        cells = np.asarray(given, dtype=object)
        if cells.ndim != 2:
            raise InputError(f"The attributes have the shape {cells.shape}. {_SHAPE}")
        _check_size(*cells.shape)
        table = RawTable({at: Column(column) for at, column in enumerate(cells.T)})
        return table, tuple(range(len(cells))), list(table.columns)
    names = list(table.columns)
    _check_size(len(table), 0)
    if table.textual and any(0 < _number(name) < 1 for name in names):
        raise InputError(f"The first row of {table.origin} holds numbers. Add a row of names.")
    named = [name for name in table.named(_CLASS_COLUMNS) if isinstance(name, str)]
    wordy = [name for name in names if _is_text(table[name]) and not is_metadata(name)]
    naming = next(iter([name for name in named if _is_text(table[name])] or wordy or named), None)
    if naming is None:
        index = range(len(table)) if table.index is None else as_values(table.index)
        return table, _distinct(list(index), table), names
    rows = [v.strip() if isinstance(v, str) else v for v in as_values(table[naming].cells)]
    return table, _distinct(rows, table), [name for name in names if name not in (naming, *named)]


def _distinct(classes: list[Any], table: RawTable) -> tuple[Any, ...]:
    counts = Counter(map(class_key, classes))
    for row, name in enumerate(classes):
        if name is None or name == "" or name != name:
            raise InputError(
                f"No class is named in {table.place(row)}. Name it, or remove the row."
            )
        if counts[class_key(name)] > 1:
            raise InputError(f"The class {quoted(name)} of {table.place(row)} recurs. {_SHAPE}")
    return tuple(classes)


def _check_size(n_classes: int, n_attributes: int) -> None:
    if not n_classes:
        raise InputError(f"The table of attributes has no rows. {_SHAPE}")
    if (
        n_classes > MAX_CLASSES
        or n_attributes > MAX_ATTRIBUTES
        or n_classes * n_attributes > MAX_CELLS
    ):
        raise InputError(
            f"The table has {n_classes:,} rows, and the limits are {MAX_CLASSES:,} classes, "
            f"{MAX_ATTRIBUTES:,} attributes and {MAX_CELLS:,} cells. Give a row for each class, "
            "not for each item, and only the classes to be told apart."
        )


def _is_text(column: Column) -> bool:
    cells = [cell for cell in as_values(column.distinct) if str(cell).strip()]
    return bool(cells) and all(math.isnan(_number(cell)) for cell in cells)


def _is_remark(name: Any, column: Column) -> bool:
    return is_metadata(name) and all(
        math.isnan(_number(cell)) for cell in as_values(column.distinct)
    )


def _number(cell: Any, percent: bool = False) -> float:
    """What a cell spells, or NaN. No share reaches a thousand, so a comma is a decimal point."""
    word = cell.strip().casefold() if isinstance(cell, str) else None
    return _WORDS[word] if word in _WORDS else as_share(cell, percent)


def _shares(table: RawTable, name: Any, percent: bool) -> Floats:
    cells = as_values(table[name].cells)
    shares = np.array([_number(cell, percent) for cell in cells])
    for row in np.flatnonzero(~((shares >= 0) & (shares <= 1)))[:1]:
        shown = "blank" if cells[row] is None or cells[row] == "" else quoted(cells[row])
        may_be_percent = 1 < shares[row] <= 100 and not percent
        hint = " For percentages, use --percent or percent=True." if may_be_percent else ""
        raise InputError(
            f"The value under {quoted(name)} in {table.place(row)} is {shown}. Give a share "
            f"between 0 and 1.{hint}"
        )
    return shares


def _priors(given: Any, classes: tuple[Any, ...]) -> Floats:
    if given is None:
        return np.full(len(classes), 1 / len(classes))
    if isinstance(given, Mapping) or hasattr(given, "loc"):
        by_key = {class_key(name): share for name, share in given.items()}
        if set(by_key) != set(map(class_key, classes)):
            raise InputError(f"The priors must name each class and no other: {listing(classes)}.")
        given = [by_key[class_key(name)] for name in classes]
    shares = np.array([_number(share) for share in np.ravel(np.asarray(given, dtype=object))])
    # Typed shares such as 0.333 fall a little short.
    if len(shares) != len(classes) or not ((shares >= 0).all() and abs(shares.sum() - 1) < 0.0101):
        raise InputError(
            f"The priors are {listing(shares)}. Give each of the {len(classes)} classes a share, "
            "so that they sum to 1."
        )
    return shares / shares.sum()

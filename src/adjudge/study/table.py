"""A file with a row for each example, as features, and classes or numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io import ReadOptions
from adjudge.io.files import open_table
from adjudge.losses.base import Floats
from adjudge.votes import names
from adjudge.votes.column import as_values
from adjudge.votes.raw_table import RawTable
from adjudge.votes.spelling import SPECIAL, as_float, class_key
from adjudge.votes.wording import counted, listing, quoted

_MOST_LEVELS = 100  # of the classes, or of a column of categories
_LABELS = ("label", "class", "target", "y", *names.GOLD)
_BLANKS = SPECIAL - {-1, "none", "error", "abstain"}
_FIGURES = re.compile(r"[^\w]*\d[\d.,' ]*[^\w]*")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Examples:
    """Numbers, NaN where blank, with a 0/1 column for each category; and the classes."""

    X: Floats
    y: NDArray[Any]
    classes: NDArray[Any]
    label: Any
    features: list[Any]
    notes: list[str]


def read_examples(
    path: Path,
    options: ReadOptions,
    *,
    label: str | None = None,
    ignore: Sequence[str] = (),
    numeric: bool = False,
) -> Examples:
    """Every column but the classes, ids, free text and those to ignore is a feature."""
    table = open_table(path, options)
    if not isinstance(table, RawTable) or not len(table):
        raise InputError(f"{path.name} is no table of examples. Give a header, then a row each.")
    label = _find_label(table) if label is None else table.require(label, "label")
    ignored = [label, *(table.require(name, "ignore") for name in ignore)]
    classes, codes = (_numbers if numeric else _classes)(table, label)
    notes = list(table.notes)
    if n_blank := int((codes < 0).sum()):
        notes.append(
            f"Left out {counted(n_blank, 'row')} without a {'number' if numeric else 'class'}."
        )
    table = table.take(np.flatnonzero(codes >= 0))
    columns = {name: _feature(table, name) for name in table.columns if name not in ignored}
    features = {name: column for name, column in columns.items() if column is not None}
    if unused := [name for name in columns if name not in features and name != ""]:
        notes.append(f"Left out {listing(unused)} as ids, free text or blank.")
    if not features:
        raise InputError(f"{table.origin} has no features. Add columns of numbers or categories.")
    y = classes[codes[codes >= 0]]
    return Examples(
        np.column_stack(list(features.values())), y, np.unique(y), label, list(features), notes
    )


def _find_label(table: RawTable) -> Any:
    found = table.named(_LABELS)
    found = [name for name in found if names.name_key(name) != "y" or not table.named(["x"])]
    if len(found) != 1:
        raise InputError(
            f"Name the column of classes with `label`. The columns of {table.origin} are "
            f"{listing(table.columns, 20)}."
        )
    return found[0]


def _classes(table: RawTable, label: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The classes, as whole numbers or else words, and each row's code; -1 where it has none."""
    keys = [class_key(value) for value in as_values(table[label].distinct)]
    blanks = _BLANKS - {"-"} if "+" in keys else _BLANKS
    if not (found := sorted(set(keys) - blanks, key=str)):
        raise InputError(f"The column {quoted(label)} is blank. Name the classes with `label`.")
    too_many = len(found) > min(_MOST_LEVELS, max(len(table) // 2, 10))
    if too_many or any(isinstance(key, float) for key in found):
        raise InputError(
            f"The column {quoted(label)} holds {listing(found, 3)}, which are no classes. "
            f"Name a column of up to {_MOST_LEVELS} words or whole numbers with `label`, or "
            "predict numbers by giving 'squared' as `loss`."
        )
    classes = np.array(found if all(isinstance(key, int) for key in found) else [*map(str, found)])
    return classes, table[label].recoded([found.index(k) if k in found else -1 for k in keys])


def _numbers(table: RawTable, label: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The same for numbers, each of which has the code of its row."""
    numbers = _parsed(table, label)
    if numbers is None or numbers.ndim > 1:
        raise InputError(
            f"The column {quoted(label)} holds no numbers, which the squared error needs. Name "
            "another with `label`, or leave out `loss`."
        )
    return numbers, np.where(np.isfinite(numbers), np.arange(len(numbers)), -1)


def _feature(table: RawTable, name: Any) -> Floats | None:
    is_id = names.name_key(name) in names.ITEM or names.is_id_name(name)
    return None if is_id else _parsed(table, name)


def _parsed(table: RawTable, name: Any) -> Floats | None:
    """A number for each row, or rows × categories; None for free text."""
    column = table[name]
    if column.distinct.dtype.kind in "biuf" and len(column.distinct):
        return np.where(np.isfinite(cells := column.cells.astype(float)), cells, np.nan)
    values = as_values(column.distinct)
    numbers = np.array([as_float(str(value)) for value in values], dtype=float)
    words = {at: class_key(values[at]) for at in np.flatnonzero(np.isnan(numbers)).tolist()}
    words = {at: key for at, key in words.items() if key not in SPECIAL}
    n_figures = np.isfinite(numbers).sum() + sum(
        bool(_FIGURES.fullmatch(str(w))) for w in words.values()
    )
    if words and n_figures > 0.8 * (np.isfinite(numbers).sum() + len(words)):
        raise _unclear(table, name, min(words), "no plain number")
    if not words:
        commas = [at for at, value in enumerate(values) if "," in str(value)]
        if commas and all(_THOUSANDS.fullmatch(values[at].strip()) for at in commas):
            raise _unclear(table, name, commas[0], "either thousands or a fraction")
        return np.append(numbers, np.nan)[column.codes] if np.isfinite(numbers).any() else None
    keys = [class_key(value) for value in values]
    levels = sorted({key for key in keys if key not in _BLANKS}, key=str)
    if len(levels) > min(_MOST_LEVELS, len(table) // 2):
        return None
    return np.array([column.where(key == level for key in keys) for level in levels], float).T


def _unclear(table: RawTable, name: Any, code: int, why: str) -> InputError:
    row = int(np.argmax(table[name].codes == code))
    return InputError(
        f"The column {quoted(name)} is {quoted(table[name].cells[row])} in {table.place(row)}, "
        f"which is {why}. Write it like 1250 or 1.25, or leave the column out with --ignore."
    )

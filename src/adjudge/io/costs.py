"""A table of costs: a row per true class and a column per decision, or the other way round."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from adjudge.errors import InputError
from adjudge.io.atomic import PathLike
from adjudge.io.files import open_table
from adjudge.losses import Costs
from adjudge.votes.classes import ValueCounts, resolve_classes
from adjudge.votes.codebook import Codebook
from adjudge.votes.column import as_values
from adjudge.votes.names import name_key
from adjudge.votes.options import as_list
from adjudge.votes.raw_table import RawTable
from adjudge.votes.spelling import as_float, as_number, class_key
from adjudge.votes.wording import listing, quoted

_TRUTH = ("true", "truth", "gold", "actual", "real")
_DECISION = ("pred", "predicted", "prediction", "decided", "decision", "action", "output", "guess")
_REMARKS = ("note", "notes", "comment", "comments", "description")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3}|\.[0-9]{2}0)")
_THREE_PLACES = re.compile(r"[+-]?0[.,][0-9]{2}0")


def read_costs(
    path: PathLike, classes: Iterable[Any] | None = None, *, encoding: str | None = None
) -> Costs:
    """The costs in a file. A column that is no class is an extra action.

    The result's classes are the given ones, in their order and spelling, and then any others
    that the file has a row for.
    """
    table, corner, rows = _open(path, encoding)
    columns = [name for name in table.columns if name != corner and not _is_remark(table, name)]
    costs = [[_cost(table, row, name) for name in columns] for row in range(len(rows))]
    axes, truths, decisions = ("row", "column"), rows, columns
    if _rows_are_decisions(corner, table):
        axes, truths, decisions = ("column", "row"), columns, rows
        costs = [list(column) for column in zip(*costs, strict=True)]
    given = as_list(classes)
    codes = Codebook(given).lookup(truths)
    if missing := [name for code, name in enumerate(given) if code not in codes]:
        raise InputError(
            f"{table.origin} has no {axes[0]} for {listing(missing)}; its {axes[0]}s are "
            f"{listing(truths, 10)}. Give each class one row and one column."
        )
    extra = [name for name, code in zip(truths, codes, strict=True) if code < 0]
    if extra:
        textual = not any(isinstance(name, str) for name in given)
        keys = [class_key(name) for name in extra]
        found = resolve_classes(ValueCounts(Counter(2 * extra)), vouched=keys, textual=textual)[0]
        extra = as_values(found.classes)
    book = Codebook([*given, *extra])
    true_places = _places(book, truths, axes[0], table)
    decided_places = _places(book, decisions, axes[1], table)
    actions = sorted(set(range(len(decisions))) - set(decided_places))
    matrix = [[costs[true][at] for at in (*decided_places, *actions)] for true in true_places]
    return Costs(matrix, classes=as_values(book.classes), actions=[decisions[at] for at in actions])


def _open(path: PathLike, encoding: str | None) -> tuple[RawTable, Any, list[Any]]:
    table = open_table(Path(path), {"encoding": encoding}, "costs")
    if not isinstance(table, RawTable) or not len(table) or len(table.columns) < 2:
        raise InputError(
            f"{Path(path).name} is no table of costs. Give it a row per true class, named in the "
            "first column, and a column per decision, named in the header."
        )
    # Records have no first column, and pandas writes an index to Parquet as the last one.
    marked = table.named((*_TRUTH, "trueclass", "truelabel", *_DECISION, "class"))
    named = [name for name in marked if not _has_numbers(table, name)]
    corner = [*table.levels, *named, *table.named(["indexlevel0"]), *table.columns][0]
    rows = [v.strip() if isinstance(v, str) else v for v in as_values(table[corner].cells)]
    for row, name in enumerate(rows):
        if not isinstance(name, str | int | float) or class_key(name) == "":
            raise InputError(
                f"No class is named in {table.place(row)}. Name it, or remove the row."
            )
    return table, corner, rows


def _rows_are_decisions(corner: Any, table: RawTable) -> bool:
    """Rows are true classes, unless the corner of the table says that they are decisions."""
    words = map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(corner)))
    sides = [word in _DECISION for word in words if word in (*_TRUTH, *_DECISION)]
    if sides[:1] == [True] and not all(sides):
        raise InputError(
            f"The corner of {table.origin} says {quoted(corner)}, which leaves open what the rows "
            "are. Write 'true' there for true classes, or 'predicted' for decisions."
        )
    return sides[:1] == [True]


def _places(book: Codebook, names: list[Any], kind: str, table: RawTable) -> list[int]:
    """Which row, or column, belongs to each class."""
    codes, places = book.lookup(names).tolist(), []
    for code, name in enumerate(book.classes):
        if codes.count(code) != 1:
            raise InputError(
                f"{table.origin} has {codes.count(code)} {kind}s for the class {quoted(name)}; its "
                f"{kind}s are {listing(names, 10)}. Give each class one row and one column."
            )
        places.append(codes.index(code))
    return places


def _has_three_places(table: RawTable) -> bool:
    """A cost such as 0.000 shows that 2.500 is a fraction too."""
    cells = (cell for column in table.columns.values() for cell in column.distinct)
    return any(_THREE_PLACES.fullmatch(str(cell).strip()) for cell in cells)


def _is_remark(table: RawTable, name: Any) -> bool:
    return name_key(name) in _REMARKS and not _has_numbers(table, name)


def _has_numbers(table: RawTable, name: Any) -> bool:
    return any(as_number(cell) is not None for cell in table[name].distinct)


def _cost(table: RawTable, row: int, decision: Any) -> float:
    cell = table[decision].cells[row]
    text = unicodedata.normalize("NFKC", str(cell)).strip().replace("−", "-")
    text = re.sub(r"(?<=[0-9]) (?=[0-9]{3}\b)", "", text)
    place = f"The cost under {quoted(decision)} in {table.place(row)}"
    if _THOUSANDS.fullmatch(text) and not _has_three_places(table):
        raise InputError(
            f"{place} is {quoted(cell)}, which could be thousands or a fraction. "
            "Write it like 2500 or 2.5."
        )
    if math.isnan(cost := as_float(text)):
        shown = "blank" if cell is None or text == "" else quoted(cell)
        raise InputError(f"{place} is {shown}. Give a plain number, such as 0, 2.5 or 1000.")
    return cost

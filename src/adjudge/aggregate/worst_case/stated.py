"""A file of the sources' error intervals, as the user knows them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from adjudge.aggregate.worst_case.options import NAMED, WorstCase, as_worst_case
from adjudge.errors import InputError
from adjudge.io.files import open_table
from adjudge.votes import RawTable
from adjudge.votes.column import as_values
from adjudge.votes.names import SOURCE
from adjudge.votes.spelling import as_share, class_key
from adjudge.votes.wording import listing, quoted

_COLUMNS = (SOURCE, ("low", "lower", "min"), ("high", "upper", "max"))


def with_intervals(method: str, path: Path, encoding: str | None = None) -> WorstCase:
    """The named method, given the intervals in a table of source, low and high."""
    if (options := as_worst_case("minimax" if method == "auto" else method)) is None:
        raise InputError(
            f"Error intervals are of no use to {quoted(method)}. Set `method` to "
            f"{listing(NAMED, last='or')}."
        )
    table = open_table(path, {"encoding": encoding})
    found = [table.named(names) for names in _COLUMNS] if isinstance(table, RawTable) else [[]]
    if not all(found) or not len(table):
        raise InputError(
            f"{path.name} is no table of error intervals. Give it a row for each source, and the "
            "columns source, low and high."
        )
    source, *ends = (names[0] for names in found)
    intervals: dict[str, tuple[float, float]] = {}
    for row, cell in enumerate(as_values(table[source].cells)):
        name = "" if cell is None else str(cell).strip()
        if not name or name in intervals:
            fault = f"{quoted(name)} recurs" if name else "No source is named"
            raise InputError(f"{fault} in {table.place(row)}. Give each source one row.")
        low, high = (_rate(table, end, row) for end in ends)
        if low > high:
            raise InputError(f"In {table.place(row)}, low is above high. Swap them.")
        intervals[name] = low, high
    return replace(options, intervals=intervals)


def _rate(table: RawTable, column: Any, row: int) -> float:
    cell = table[column].cells[row]
    if not 0 <= (rate := as_share(str(cell))) <= 1:
        shown = "blank" if class_key(cell) == "" else quoted(cell)
        raise InputError(
            f"The value under {quoted(column)} in {table.place(row)} is {shown}. Give an error "
            "rate, such as 0.05 or 5%."
        )
    return rate

"""Votes whose items and sources are settled, but whose values are not yet classes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import CodedColumn, Codes, Column, as_values, first_rows, typed
from adjudge.votes.gold import RawGold, purposes_of
from adjudge.votes.ids import find_ids, joint_ids, tidy_ids
from adjudge.votes.limits import MAX_SOURCES
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.spelling import NULLS, class_key
from adjudge.votes.stack import stack_codes
from adjudge.votes.wording import counted, listing, quoted


@dataclass(frozen=True, eq=False)
class RawVotes:
    """Raw votes, in one of three shapes.

    Wide: a column per source. Matrix: one column whose codes are items × sources. Long: one
    column, with each cell's item in `rows` and source in `voters`.

    Attributes:
        answers: Gold that came with the votes.
        known: Classes that the input itself declares.
        minus_one_abstains: The input follows Snorkel, so -1 is no class in its gold either.
        textual: The values come from a file that does not keep the types of numbers.
    """

    items: NDArray[Any]
    sources: NDArray[Any]
    columns: tuple[Column, ...]
    rows: Codes | None = None
    voters: Codes | None = None
    answers: tuple[RawGold, ...] = ()
    known: tuple[Any, ...] = ()
    minus_one_abstains: bool = False
    textual: bool = False
    details: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    library: str = "pandas"

    def __post_init__(self) -> None:
        check_source_count(len(self.sources))

    def against(self, sources: NDArray[Any]) -> "RawVotes":
        """The long ballots of part of a table, numbered by the sources of the whole."""
        assert self.voters is not None, "wide ballots have the sources of their layout"
        places = find_ids(self.sources, sources)
        if (places < 0).any():
            raise InputError(f"{listing(self.sources[places < 0])} is not among the sources.")
        return replace(self, sources=sources, voters=places[self.voters])


def check_source_count(count: int) -> None:
    if count > MAX_SOURCES:
        raise InputError(
            f"There are {count:,} sources, and the limit is {MAX_SOURCES:,}. "
            "Check that the rows are the items, and that `source` names who voted."
        )


def raw_votes(sheet: RawTable, layout: Schema) -> tuple[RawVotes, Codes]:
    """The votes of a table, or of part of one, and the item of each row that was read."""
    sheet, ids = _identified(on_question(sheet, layout), layout)
    items, rows = ids.distinct, ids.codes
    notes = [*sheet.notes, *layout.notes]
    answers = []
    if layout.gold is not None:
        purposes = None if layout.purpose is None else purposes_of(sheet, layout.purpose)
        origin = f"the column {quoted(layout.gold)}"
        answers.append(RawGold(sheet[layout.gold], origin, rows=rows, purposes=purposes))
    ballots = RawVotes(
        items,
        typed(layout.sources),
        tuple(sheet[name] for name in layout.sources),
        answers=tuple(answers),
        known=layout.classes,
        textual=sheet.textual,
        details=_details(sheet, layout, ids),
        notes=tuple(notes),
        library=sheet.library,
    )
    if layout.is_long:
        who = tidy_ids(sheet[layout.source], trim=sheet.textual)
        if (nameless := who.codes < 0).any():
            _refuse_unsigned(
                sheet, nameless & _filled(sheet[layout.label]), "source", layout.source
            )
        ballots = replace(ballots, sources=who.distinct, columns=(sheet[layout.label],))
        return replace(ballots, rows=rows, voters=who.codes), rows
    one_row_each = len(items) == len(sheet) or not layout.sources
    return ballots if one_row_each else as_long(ballots, rows), rows


def on_question(sheet: RawTable, layout: Schema) -> RawTable:
    """The rows that answer the chosen question."""
    if layout.question is None:
        return sheet
    name, wanted = layout.question
    asked = (class_key(value) == class_key(wanted) for value in as_values(sheet[name].distinct))
    return sheet.take(sheet[name].where(asked))


def _identified(sheet: RawTable, layout: Schema) -> tuple[RawTable, Column]:
    """The rows that belong to an item, and their ids."""
    if not layout.item:
        items = np.arange(len(sheet)) if sheet.index is None else sheet.index
        if sheet.index is not None and len(Column(items).distinct) < len(items):
            raise unfit_index()
        return sheet, CodedColumn(np.arange(len(sheet)), items)
    ids = tidy_ids(joint_ids([sheet[name] for name in layout.item]), trim=sheet.textual)
    blank = ids.codes < 0
    if not blank.any():
        return sheet, ids
    for name in (layout.label,) if layout.is_long else layout.sources:
        _refuse_unsigned(sheet, blank & _filled(sheet[name]), "item", layout.item[0])
    note = f"Left out {counted(int(blank.sum()), 'row')} with neither an item nor a vote."
    return sheet.take(~blank, note), ids.take(~blank)


def unfit_index() -> InputError:
    return InputError(
        "The frame's index has repeats or gaps, so it cannot identify the items. Call "
        "reset_index(drop=True), or name the column of ids as `item`."
    )


def _filled(column: Column) -> NDArray[np.bool_]:
    return column.where(class_key(value) not in NULLS for value in as_values(column.distinct))


def _refuse_unsigned(sheet: RawTable, unsigned: NDArray[np.bool_], role: str, name: Any) -> None:
    if unsigned.any():
        raise InputError(
            f"There is a vote in {sheet.place(int(unsigned.argmax()))}, but no {role} under "
            f"{quoted(name)}. Fill it in, remove the row, or name another column as `{role}`."
        )


def _details(sheet: RawTable, layout: Schema, ids: Column) -> dict[str, NDArray[Any]]:
    """The other columns that have one value per item."""
    if len(ids.distinct) == len(sheet):
        return {str(name): sheet[name].cells for name in layout.details}
    first, details = first_rows(ids.codes, len(ids.distinct)), {}
    probe = slice(0, 1_000)
    for name in layout.details:
        # Most columns that belong to the vote give themselves away in the first rows.
        if _per_item(sheet[name].take(probe), first, ids.codes[probe]) and _per_item(
            sheet[name], first, ids.codes
        ):
            details[str(name)] = sheet[name].cells[first]
    return details


def _per_item(column: Column, first: NDArray[np.intp], rows: Codes) -> bool:
    return bool(((column.codes == column.codes[first[rows]]) | (column.codes < 0)).all())


def as_long(wide: RawVotes, rows: Codes) -> RawVotes:
    """Wide ballots as long ones, since some item has several rows."""
    voters = np.repeat(np.arange(len(wide.columns)), len(rows))
    column = stack_codes(wide.columns)
    return replace(wide, columns=(column,), rows=np.tile(rows, len(wide.columns)), voters=voters)

"""Votes whose items and sources are settled, but whose cells are not yet parsed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import (
    CodedColumn,
    Codes,
    Column,
    as_values,
    filled_rows,
    first_rows,
    is_constant_within,
    is_unique,
    paired,
    typed,
)
from adjudge.votes.gold import RawGold, in_column
from adjudge.votes.ids import joint_ids, loosely, tidy_ids
from adjudge.votes.limits import MAX_SOURCES
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.sharing import is_free_text
from adjudge.votes.spelling import class_key, is_prose
from adjudge.votes.stack import stack_codes
from adjudge.votes.wording import counted, listing, quoted


@dataclass(frozen=True, eq=False)
class RawVotes:
    """Raw votes, in one of three shapes.

    Wide: a column per source. Matrix: one column whose codes are items × sources. Long: one
    column, with each cell's item in `rows` and source in `voters`. `long()` makes any of them long.

    Attributes:
        answers: Gold that came with the votes.
        known: Classes that the input itself declares.
        minus_one_abstains: The input follows Snorkel, so -1 is no vote.
        textual: The values come from a file that does not keep the types of numbers.
        details: The other columns, each with a value per item.
        shown: The names of the `details` that a sheet or a page may show.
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
    shown: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    library: str = "pandas"
    id_columns: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        check_source_count(len(self.sources))

    def long(self, rows: Codes | None = None) -> "RawVotes":
        """These votes in the long shape. `rows` gives the item of each row of wide columns."""
        if self.rows is not None:
            return self
        n_sources, first = len(self.sources), self.columns[0]
        rows = np.arange(len(self.items)) if rows is None else rows
        if first.codes.ndim == 2:
            column: Column = CodedColumn(first.codes.T.ravel(), first.distinct)
        else:
            column = stack_codes(self.columns)
        voters = np.repeat(np.arange(n_sources), len(rows))
        return replace(self, columns=(column,), rows=np.tile(rows, n_sources), voters=voters)

    def cast_by(self, place: int, cells: NDArray[np.bool_]) -> tuple[Codes, Codes]:
        """The item and the source of some cells of one of the columns."""
        if self.rows is not None and self.voters is not None:
            return self.rows[cells], self.voters[cells]
        found = np.nonzero(cells)
        return found[0], found[1] if cells.ndim == 2 else np.full(len(found[0]), place)


def check_source_count(count: int) -> None:
    if count > MAX_SOURCES:
        raise InputError(
            f"There are {count:,} sources, and the limit is {MAX_SOURCES:,}. "
            "Check that the rows are the items, and that `source` names who voted."
        )


def raw_votes(table: RawTable, schema: Schema) -> tuple[RawVotes, Codes]:
    """The votes of a table, or of a partition, and the item of each row that was read."""
    table, ids = _identified(on_question(table, schema), schema)
    answers = []
    if schema.gold is not None:
        own = in_column(table, schema, schema.gold).as_column(schema.gold)
        answers.append(replace(own, rows=ids.codes))
    columns = [table[name] for name in schema.voting]
    who = _voters(table, schema) if schema.is_long else None
    details, notes = _details(table, schema, ids, who)
    raw = RawVotes(
        ids.distinct,
        typed(schema.sources) if who is None else who.distinct,
        tuple(map(schema.parse.column, columns) if schema.parse else columns),
        answers=tuple(answers),
        known=schema.classes,
        textual=table.textual or schema.parse is not None,
        details=details,
        notes=(*table.notes, *schema.notes, *notes),
        library=table.library,
        id_columns=schema.item,
    )
    if who is not None:
        return replace(raw, rows=ids.codes, voters=who.codes), ids.codes
    one_row_each = len(ids.distinct) == len(table) or not columns
    return raw if one_row_each else raw.long(ids.codes), ids.codes


def on_question(table: RawTable, schema: Schema) -> RawTable:
    """The rows that answer the chosen question."""
    if schema.question is None:
        return table
    name, wanted = schema.question
    asked = (class_key(value) == class_key(wanted) for value in as_values(table[name].distinct))
    return table.take(table[name].where(asked))


def unfit_index() -> InputError:
    return InputError(
        "The frame's index has repeats or gaps, so it cannot identify the items. Call "
        "reset_index(drop=True), or name the column of ids as `item`."
    )


def _identified(table: RawTable, schema: Schema) -> tuple[RawTable, Column]:
    """The rows that belong to an item, and their ids."""
    if not schema.item:
        items = np.arange(len(table)) if table.index is None else table.index
        if table.index is not None and len(Column(items).distinct) < len(items):
            raise unfit_index()
        return table, CodedColumn(np.arange(len(table)), items)
    ids = tidy_ids(joint_ids([table[name] for name in schema.item]), trim=table.textual)
    if table.file_column is not None:
        _refuse_respelt_ids(table, ids)
    blank = ids.codes < 0
    if not blank.any():
        return table, ids
    for name in schema.voting:
        _refuse_unsigned(table, blank, table[name], "item", schema.item[0])
    return table.take(~blank, *blank_rows_notes(int(blank.sum()))), ids.take(~blank)


def blank_rows_notes(n_rows: int) -> list[str]:
    return [f"Left out {counted(n_rows, 'row')} with neither an item nor a vote."] if n_rows else []


def _refuse_respelt_ids(table: RawTable, ids: Column) -> None:
    """Files that write the same ids in different ways, as 7 and 007, would share no item."""
    loose = Column(loosely(ids.distinct))
    if 10 * (loose.counts - 1).sum() <= len(ids.distinct):
        return
    alike = CodedColumn(ids.recoded(loose.codes), loose.distinct)
    if is_constant_within(ids, paired(alike, table[table.file_column])):
        twins = ids.distinct[loose.codes == loose.counts.argmax()]
        raise InputError(
            f"The files of {table.origin} have the ids {listing(twins)}. Ids are matched as text, "
            "so write them the same way in every file."
        )


def _voters(table: RawTable, schema: Schema) -> Column:
    who = tidy_ids(table[schema.source], trim=table.textual)
    if (nameless := who.codes < 0).any():
        _refuse_unsigned(table, nameless, table[schema.label], "source", schema.source)
    if schema.place is None:
        return who
    pairs = paired(who, table[schema.place])
    first = first_rows(pairs.codes, len(pairs.distinct))
    named = zip(who.take(first).cells, table[schema.place].cells[first], strict=True)
    return tidy_ids(
        pairs.mapped(n if at == 1 or n is None else f"{n} #{at}" for n, at in named), trim=False
    )


def _refuse_unsigned(
    table: RawTable, blank: NDArray[np.bool_], votes: Column, role: str, name: Any
) -> None:
    filled = votes.where(class_key(value) != "" for value in as_values(votes.distinct))
    if (unsigned := blank & filled).any():
        raise InputError(
            f"There is a vote in {table.place(int(unsigned.argmax()))}, but no {role} under "
            f"{quoted(name)}. Fill it in, remove the row, or name another column as `{role}`."
        )


def _details(
    table: RawTable, schema: Schema, ids: Column, who: Column | None
) -> tuple[dict[str, NDArray[Any]], list[str]]:
    """The other columns that have one value per item, and a note on those that have not."""
    wanted = schema.metadata(table)
    if len(ids.distinct) == len(table):
        return {str(name): table[name].cells for name in wanted}, []
    varying = [name for name in wanted if not is_constant_within(table[name], ids)]
    _refuse_several_questions(table, varying)
    if schema.item_is_inferred:
        _refuse_merged_items(table, schema, [n for n in varying if n not in table.aside], ids, who)
    details = {
        str(name): table[name].take(filled_rows(table[name], ids)[:-1]).cells
        for name in wanted
        if name not in varying
    }
    return details, varying_notes(varying)


def varying_notes(varying: list[Any]) -> list[str]:
    dropped = [name for name in varying if names.name_key(name) not in names.UNNAMED]
    note = f"Left out {listing(dropped, 8)}, where the rows of one item differ."
    return [note] if dropped else []


def _refuse_several_questions(table: RawTable, varying: list[Any]) -> None:
    for name in (name for name in table.named(names.QUESTION) if name in varying):
        questions = as_values(table[name].distinct)
        raise InputError(
            f"The column {quoted(name)} of {table.origin} holds several questions. "
            f"Choose {listing(questions, 12, 'or')} as `question`.",
            {f"For {quoted(question)}": {"question": question} for question in questions[:3]},
        )


def _refuse_merged_items(
    table: RawTable, schema: Schema, varying: list[Any], ids: Column, who: Column | None
) -> None:
    """Rows with one id are different items if their text differs, or if a column sorts them."""

    def is_moved_text(column: Column) -> bool:
        """Whether the sources saw the same texts, each once, but under different ids."""
        sample = column.sample()
        if who is None or not is_prose(next(iter(sample.distinct), None)):
            return False
        is_shared = 2 * len(column.distinct) > len(ids.distinct) and not is_unique(column)
        return (
            is_shared
            and 4 * len(column.distinct) < 3 * len(column)
            and is_unique(paired(column, who))
        )

    def tells_apart(name: Any) -> bool:
        column, key = table[name], names.name_key(name)
        if key == "text":
            return True
        if key in ("system", "model") and who is not None:
            return not is_constant_within(column, who)
        if names.describes_one_call(name) or column.is_nested:
            return False
        if is_moved_text(column) or (who is None and is_free_text(column, prose_only=True)):
            return True
        if schema.spans_rows:
            return False
        if key not in names.TEXT and (is_free_text(column) or is_unique(column)):
            return False
        return who is None or not is_constant_within(column, paired(ids, who))

    if not (found := list(filter(tells_apart, varying))):
        return
    item = list(schema.item)
    if who is None:  # scores differ between the rows too, but the first columns may be enough
        sizes = range(1, len(found) + 1)
        enough = (n for n in sizes if is_unique(reduce(paired, (table[c] for c in found[:n]), ids)))
        found = found[: next(enough, None)]
    remedies: dict[str, dict[str, Any]] = {"If they are different items": {"item": item + found}}
    if len(schema.sources) == 1:
        long = {"item": item, "source": found[0], "label": schema.sources[0]}
        remedies[f"If {quoted(found[0])} says who voted"] = long
    raise InputError(
        f"Rows of {table.origin} with the same {listing(item)} differ in {listing(found)}. Name "
        "all the columns that identify an item in `item`.",
        remedies | {"If they are one item": {"item": item, "repeats": "average"}},
    )

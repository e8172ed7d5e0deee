"""Known answers, and finished labels, in any form: one answer for each of some items."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes import frames, names, roles
from adjudge.votes.column import (
    CodedColumn,
    Codes,
    Column,
    as_array,
    as_values,
    is_unique,
    objects,
    typed,
    without,
)
from adjudge.votes.ids import joint_ids
from adjudge.votes.model import Purpose
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import CLASSES, AnswerFormat, Schema
from adjudge.votes.sharing import TableLabels
from adjudge.votes.spelling import DOUBTFUL, class_key, class_keys
from adjudge.votes.wording import listing, quoted

CANNOT_TELL = "<cannot tell>"  # the answer of a person who looked at the item and has none
_PURPOSES: dict[Hashable, Purpose] = {
    purpose.name.lower(): purpose for purpose in (Purpose.EITHER, Purpose.LEARN, Purpose.AUDIT)
}


@dataclass(frozen=True, eq=False)
class RawGold:
    """Gold as it was given: by item id, by row of the votes, or else aligned with the items.

    Attributes:
        is_column: It is a column of the votes' own table.
        annotators: Who gave each answer, where the table says so.
        design: The columns that say how the answers were drawn, such as "stratum", by name key.
        heading: What stands above the ids. If that is an id itself, the file has no header.
        name: The name of a series, which may be a column of the votes' own frame.
        by_index: The ids are a pandas index with no name, so they may number the frame's rows.
        unanswerable: Once the answers are located, the rows of the audit that say `CANNOT_TELL`.
    """

    labels: Column
    origin: str = "the gold"
    ids: Column | None = None
    rows: Codes | None = None
    purposes: NDArray[np.int8] | None = None
    annotators: Column | None = None
    design: Mapping[str, Column] = field(default_factory=dict)
    heading: Any = None
    name: Any = None
    by_index: bool = False
    is_column: bool = False
    unanswerable: Codes = field(default_factory=lambda: np.empty(0, np.intp))

    @property
    def is_aligned(self) -> bool:
        return self.ids is None and self.rows is None

    def take(self, which: NDArray[Any]) -> "RawGold":
        return RawGold(
            self.labels.take(which),
            self.origin,
            None if self.ids is None else self.ids.take(which),
            None if self.rows is None else self.rows[which],
            None if self.purposes is None else self.purposes[which],
            None if self.annotators is None else self.annotators.take(which),
            {name: column.take(which) for name, column in self.design.items()},
            is_column=self.is_column,
            unanswerable=self.unanswerable,
        )

    def as_column(self, name: Any) -> "RawGold":
        """These answers as a column of the votes' own table."""
        return replace(self, origin=f"the column {quoted(name)}", is_column=True)

    def without_cannot_tell(self) -> "RawGold":
        """The same with `CANNOT_TELL` as a blank, which in an audit its purpose records."""
        labels = self.labels
        if not labels.is_coded and labels.cells.dtype.kind not in "OU":
            return self
        values = labels.cells if labels.is_nested else labels.distinct
        found = list(map(_cannot_tell, values))
        said = np.array(found, bool) if labels.is_nested else labels.where(found)
        if not said.any():
            return self
        given = np.zeros(len(said), np.int8) if self.purposes is None else self.purposes
        purposes = np.where(said & (given != Purpose.LEARN), np.int8(Purpose.UNANSWERABLE), given)
        return replace(
            self, labels=Column(np.where(said, objects([None]), labels.cells)), purposes=purposes
        )

    def without_design(self) -> "RawGold":
        """The same, where the items that a design drew have the purpose `LEARN`."""
        if (column := self.design.get("auditdesign")) is None:
            return self
        given = np.zeros(len(self.labels), np.int8) if self.purposes is None else self.purposes
        is_designed = column.where(text != "" for text in as_values(column.distinct))
        if not (is_designed := is_designed & (given != Purpose.LEARN)).any():
            return self
        purposes = np.where(is_designed, np.int8(Purpose.LEARN), given)
        stuck = self.unanswerable if (purposes != Purpose.LEARN).any() else self.unanswerable[:0]
        return replace(self, purposes=purposes, unanswerable=stuck)

    @property
    def is_growing(self) -> bool:
        """Whether the column 'anytime' says that the audit could stop after any answer."""
        if (column := self.design.get("anytime")) is None:
            return False
        audited = column if self.purposes is None else column.take(self.purposes != Purpose.LEARN)
        return bool(class_keys(as_values(audited.distinct)) - {"", "no", 0})

    @property
    def is_unanswerable(self) -> NDArray[np.bool_]:
        marks = np.zeros(len(self.labels)) if self.purposes is None else self.purposes
        return np.asarray(marks == Purpose.UNANSWERABLE)

    def blanked(self, keys: Iterable[Hashable]) -> "RawGold":
        """These answers, where some values mean "unknown"."""
        unknown, labels = set(keys), self.labels
        dropped = np.array([class_key(v) in unknown for v in as_values(labels.distinct)], bool)
        return replace(self, labels=CodedColumn(*without(labels.codes, labels.distinct, dropped)))

    def without_values(self, values: Iterable[Any]) -> "RawGold":
        """As `blanked`, given the values themselves. Cells that hold collections are kept."""
        return self if self.labels.is_nested else self.blanked(class_keys(values))

    def answer_keys(self) -> set[Hashable]:
        return class_keys(as_values(self.labels.distinct))


def _cannot_tell(value: Any) -> bool:
    """An answer that was gathered from several rows, such as tokens, may say so in any of them."""
    parts = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(part, str) and part.strip() == CANNOT_TELL for part in parts)


def from_values(gold: Any, origin: str = "the gold") -> RawGold:
    """Answers in a mapping, a series, an array or a list."""
    if isinstance(gold, Mapping):
        return RawGold(Column(objects(gold.values())), origin, Column(typed(list(gold))))
    if frames.library_of(gold):
        answers = RawGold(frames.series_column(gold), origin, name=getattr(gold, "name", None))
        if not frames.is_pandas_series(gold):
            return answers
        ids = Column(frames.index_ids(gold.index))
        return replace(answers, ids=ids, by_index=gold.index.names == [None])
    cells = objects(gold) if isinstance(gold, list | tuple | range) else as_array(gold)
    cells = cells[:, 0] if cells.shape[1:] == (1,) else cells
    if cells.ndim != 1:
        raise InputError(
            f"The shape of {origin} is {cells.shape}, and its type is {type(gold).__name__}. "
            "Give one label per item, a mapping from item to label, or a table of the two."
        )
    return RawGold(Column(cells), origin)


def item_columns(
    table: RawTable, like: Sequence[Any], form: AnswerFormat = CLASSES
) -> tuple[Any, ...]:
    """The columns of ids in a table that goes with votes whose own are named `like`.

    There are none where no column is named as an id.
    """
    own, named, suffixed = roles.id_columns(table, table.columns)
    same = [table.find(name) for name in like]
    if own or (same and None not in same and names.name_key(like[0]) not in names.UNNAMED):
        return tuple(own[:1] or same)
    if whole := roles.id_of_parts(table, table.columns, form):
        return whole
    ids = list(dict.fromkeys([*named, *suffixed]))
    if table.levels and (not ids or ids[0] in table.levels):
        return table.levels
    ids = [name for name in ids if is_unique(table[name])] or ids
    ids = ids or roles.first_column_of_ids(table, table.columns, TableLabels(table, form))
    return tuple((ids or table.named(names.ROW_NUMBERS))[:1])


def answer_schema(
    table: RawTable,
    item: tuple[Any, ...],
    label: Any,
    form: AnswerFormat,
    *,
    option: str,
    others: Collection[Any] = (),
) -> Schema:
    """The roles in a table with one answer for each item, which is its one source.

    Args:
        table: A table of gold, or of finished labels.
        item: Its columns of ids, if it names any.
        label: Its column of answers, if that was declared.
        form: The kind of answer.
        option: The option that declares that column.
        others: Columns that are known not to be it.
    """
    purpose = next(iter(table.named(["purpose"])), None)
    annotator = next(iter(table.named(names.SOURCE)), None)
    design = tuple(table.named(names.DESIGN))
    free = [n for n in table.columns if n not in (*item, label, purpose, *design, *table.aside)]
    qualifier, parts = form.qualifier(table, free), ()
    free = [name for name in free if name != qualifier]
    if not item and len(free) + (label is not None) == 2 and table.index is None:
        # Of two columns, the one that is not named as the labels and has more values holds the ids.
        named = [*table.named((*names.LABEL, *names.GOLD)), *filter(names.may_be_gold, free)]
        ids = sorted((n for n in free if n not in named), key=lambda n: -len(table[n].distinct))
        item = tuple(ids[:1])
        free = [name for name in free if name not in item]
    if label is None and is_own_output(table):
        label = table.find("label")
    if label is None:
        rest = [name for name in free if name not in others] or free
        if parts := roles.label_parts(table, rest, form):
            label = roles.GATHERED
        else:
            labels = TableLabels(table, form)
            found = roles.label_columns(table, rest, labels, is_gold=option == "gold_label")
            # Who answered is no answer, unless that column holds the words of another.
            words = {
                k
                for n in set(found) & set(rest) - {annotator}
                for k in labels.of(n) or ()
                if type(k) is str
            }
            if len(found) > 1 and annotator in found and not labels.shares_with(annotator, words):
                found.remove(annotator)
            only = rest if len(rest) == 1 else []
            label = roles.one_of(found or only, option, "the labels", table)
    if label is None:
        raise InputError(
            f"It is unclear which column of {table.origin} holds the labels: it has "
            f"{listing(table.columns, 12)}. Call it 'label', or name it as `{option}`."
        )
    return Schema(
        item,
        (label,),
        parts=parts,
        qualifier=qualifier,
        purpose=purpose,
        annotator=None if annotator == label else annotator,
        design=design,
        details=tuple(name for name in free if name not in (label, *parts)),
        spans_rows=form.spans_rows,
    )


def is_own_output(table: RawTable) -> bool:
    """Whether it is a table of labels as adjudge writes them."""
    if len(table.named(["label", "confidence", "origin"])) != 3:
        return False
    return "model" in as_values(table[table.find("origin")].distinct[:10])


def from_table(table: RawTable, schema: Schema) -> RawGold:
    """The answers in a table of gold."""
    if not schema.item and table.index is None:
        raise InputError(
            f"It is unclear which column of {table.origin} holds the items: it has "
            f"{listing(table.columns, 12)}. Call it 'item', or as the votes call theirs."
        )
    columns = [table[name] for name in schema.item]
    ids = joint_ids(columns) if columns else Column(np.asarray(table.index))
    answers = in_column(table, schema, schema.sources[0], table.origin)
    if (unsigned := (ids.codes < 0) & (answers.labels.codes >= 0)).any():
        place = table.place(int(unsigned.argmax()))
        raise InputError(f"There is a label in {place}, but no item. Fill it in or remove the row.")
    heading = schema.item[0] if table.textual and len(schema.item) == 1 else None
    is_named = heading is not None and names.name_key(heading) in names.ITEM
    return replace(answers, ids=ids, heading=None if is_named else heading)


def in_column(table: RawTable, schema: Schema, name: Any, origin: str = "the gold") -> RawGold:
    """The answers in one column, with what the table says of each."""
    return RawGold(
        table[name],
        origin,
        purposes=None if schema.purpose is None else _purposes(table, schema.purpose),
        annotators=None if schema.annotator is None else table[schema.annotator],
        design={names.name_key(column): table[column] for column in schema.design},
    )


def _purposes(table: RawTable, name: Any) -> NDArray[np.int8]:
    column = table[name]
    keys = [class_key(value) for value in as_values(column.distinct)]
    for code, key in enumerate(keys):
        if key not in _PURPOSES and key not in DOUBTFUL and key != "":
            raise InputError(
                f"The purpose in {table.place(int((column.codes == code).argmax()))} is "
                f"{quoted(column.distinct[code])}. Use 'learn' or 'audit', or leave it blank."
            )
    lookup = [*(_PURPOSES.get(key, Purpose.EITHER) for key in keys), Purpose.EITHER]
    return np.array(lookup, np.int8)[column.codes]

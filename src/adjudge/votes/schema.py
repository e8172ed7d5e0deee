"""The role of each column of a table, whatever kind of answer its cells hold."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.options import OpenOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.replies import ReplyParser
from adjudge.votes.several import choices
from adjudge.votes.spelling import class_key, has_decimal_comma, is_prose

A_NUMBER = "a number"  # among scores, the one label that every number counts as


@dataclass(frozen=True)
class Tool:
    """What exported some spans, and Label Studio's names for them, their text and its field."""

    name: str = ""
    question: str = "label"
    target: str = "text"
    field: str = "text"


@dataclass(frozen=True)
class Schema:
    """The role of each column. It can be decided on a sample of a table and applied to all of it.

    Attributes:
        item: The columns that identify an item; none where the index or the position does.
        sources: In a wide table, the columns of votes. A table of gold or labels has just one.
        source: In a long table, the column that says who voted.
        label: In a long table, the column of votes.
        place: Where a source gave a list of votes, each vote's place in it, which counts as a
            source of its own.
        parts: Where an answer is spread over a column for each label, those columns. The name in
            `label` or `sources` then stands for them together.
        qualifier: Where an answer is spread over rows, the column that gives each row's rank,
            value or position.
        question: In a long table, a column and the value in it whose rows are read.
        gold: The column of known answers.
        purpose: The column that says what each known answer is for.
        annotator: In a table of gold, the column that says who gave each answer.
        design: The columns that say how the gold was drawn.
        details: The other columns.
        classes: Classes that the input itself declares.
        parse: What takes the verdict from each cell of votes.
        item_is_inferred: Nobody named the item's columns, so the rows must bear them out.
        spans_rows: One answer may take several rows.
    """

    item: tuple[Any, ...] = ()
    sources: tuple[Any, ...] = ()
    source: Any = None
    label: Any = None
    place: Any = None
    parts: tuple[Any, ...] = ()
    qualifier: Any = None
    question: tuple[Any, Any] | None = None
    gold: Any = None
    purpose: Any = None
    annotator: Any = None
    design: tuple[Any, ...] = ()
    details: tuple[Any, ...] = ()
    classes: tuple[Any, ...] = ()
    parse: ReplyParser | None = None
    item_is_inferred: bool = False
    spans_rows: bool = False
    notes: tuple[str, ...] = ()
    tool: Tool = Tool()

    @property
    def is_long(self) -> bool:
        return self.source is not None

    @property
    def voting(self) -> tuple[Any, ...]:
        """The columns that hold votes."""
        return (self.label,) if self.is_long else self.sources

    def metadata(self, table: RawTable) -> list[Any]:
        """The columns that may describe the items: the parts of a joint id, and the details."""
        joint = self.item if len(self.item) > 1 else ()
        return [n for n in dict.fromkeys((*joint, *self.details)) if n != table.file_column]


class AnswerFormat:
    """What the reader must know of a kind of answer to find its columns. This one is for classes.

    Attributes:
        item_names, label_names, gold_names, text_names: Names that only this kind has.
        spans_rows: Whether one answer may take several rows.
        has_votes: Whether a wide table must have columns of votes.
        opening: What it adds to the options by which files are opened.
        may_be_negative: Whether, beside other negative numbers in an array, -1 is a value too.
    """

    item_names: tuple[str, ...] = ()
    label_names: tuple[str, ...] = ()
    gold_names: tuple[str, ...] = ()
    text_names: tuple[str, ...] = ()
    spans_rows = False
    has_votes = True
    opening: ClassVar[OpenOptions] = {}
    may_be_negative = False

    def labels_in(self, cell: Any) -> Iterable[Hashable]:
        """The keys of the labels that a cell names. Columns of votes have these in common."""
        several = None if is_prose(cell) else choices(cell)
        return map(class_key, several[0] if several else [cell])

    def keys_in(self, cell: Any) -> Iterable[Hashable]:
        """As `labels_in`, but none where the cell is malformed, which reading it will report."""
        try:
            return list(self.labels_in(cell))
        except InputError:
            return ()

    def vote_alike(self, first: NDArray[Any], second: NDArray[Any]) -> bool:
        """Where answers need never repeat, whether two columns' cells are of sources, not ids."""
        return False

    def answers_in(self, gold: Any) -> Any:
        """Gold that is no table, with one answer in each place."""
        return gold

    def qualifier(self, table: RawTable, free: list[Any]) -> Any:
        """The column that is `Schema.qualifier`, if there is one."""
        return None

    def parts(self, table: RawTable, free: list[Any]) -> list[Any]:
        """The columns that could be `Schema.parts`."""
        return []

    def fold(self, table: RawTable, schema: Schema) -> tuple[RawTable, Schema]:
        """The table with each answer in one cell, where `parts` or a `qualifier` spread it."""
        return table, schema


class ScoreFormat(AnswerFormat):
    """Classes, or numbers on any scale. All columns of numbers then have something in common."""

    may_be_negative = True

    def labels_in(self, cell: Any) -> Iterable[Hashable]:
        keys = [A_NUMBER] if has_decimal_comma(cell) else super().labels_in(cell)
        return (A_NUMBER if isinstance(key, int | float) else key for key in keys)


class ItemsFormat(ScoreFormat):
    """For a job that needs the items but no votes, such as drawing an audit."""

    has_votes = False


CLASSES, SCORES, ITEMS = AnswerFormat(), ScoreFormat(), ItemsFormat()

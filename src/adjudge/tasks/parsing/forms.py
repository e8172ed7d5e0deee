"""How sets, rankings and sequences stand in a table or an array, as the reader needs to know it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from adjudge.errors import InputError
from adjudge.tasks.parsing.cells import CellParser
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.text import Scores
from adjudge.tasks.parsing.tokens import POSITION, SENTENCE, WORD, fold_tokens, numbers_in
from adjudge.votes import names
from adjudge.votes.column import Column, as_array, as_values, objects
from adjudge.votes.options import OpenOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import AnswerFormat, Schema
from adjudge.votes.spelling import as_number, class_key, class_keys

_LABEL = (
    *("labels", "tag", "tags", "nertag", "nertags", "ner", "ranking", "order", "classes"),
    *("topics", "predictions", "pred", "predicted", "candidate"),
    *("spans", "entities"),
)
_GOLD = ("goldtags", "goldtag", "goldranking", "truetags", "truetag", "truelabels", "goldspans")
_RANK = ("rank", "place", "position")
_VALUE = ("value", "present", "ispresent", "applies", "selected", "checked", "probability", "prob")
_VALUED = (*names.LABEL, *_LABEL, "topic", "aspect", "attribute", "labelname", "tagname")
_MARKS = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}


@dataclass(frozen=True)
class OutputFormat(AnswerFormat):
    """An output may fill one cell, a column for each label, or a row for each label or token."""

    parser: CellParser
    label_names = _LABEL
    gold_names = _GOLD
    text_names = WORD
    spans_rows = True

    @property
    def item_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return SENTENCE if self.parser.kind is Kind.SEQUENCE else ()

    @property
    def opening(self) -> OpenOptions:  # type: ignore[override]
        kind = self.parser.kind
        return {"tags": kind in (Kind.SEQUENCE, Kind.SPANS), "spans": kind is Kind.SPANS}

    def labels_in(self, cell: Any) -> Iterable[Hashable]:
        parser = self.parser
        words = [cell] if parser.kind is Kind.OTHER else parser.parsed([parser.freeze(cell)])[0]
        words = [pair[0] for pair in words] if isinstance(words, Scores) else words
        return (class_key(word) for word in words if isinstance(word, Hashable))

    def answers_in(self, gold: Any) -> Any:
        """A matrix has a row for each item. One of numbers comes back as rows of numbers."""
        gold = gold.toarray() if issparse(gold) else gold
        return objects(as_array(gold)) if isinstance(gold, np.ndarray) and gold.ndim > 1 else gold

    def qualifier(self, table: RawTable, free: list[Any]) -> Any:
        kind = self.parser.kind
        if kind is Kind.SET:
            named = table.named((*_VALUE, *names.LABEL))
            values = [name for name in named if name in free and _are_marks(table[name])]
            labels = [name for name in table.named(_VALUED) if name not in values]
            return values[0] if values and labels and self._is_single(table[labels[0]]) else None
        named = table.named({Kind.RANKING: _RANK, Kind.SEQUENCE: POSITION}.get(kind, ()))
        return next((n for n in named if n in free and numbers_in(table[n]) is not None), None)

    def parts(self, table: RawTable, free: list[Any]) -> list[Any]:
        """The columns that each stand for a label, and hold its mark or its rank."""
        if self.parser.kind not in (Kind.SET, Kind.RANKING):
            return []
        if listed := class_keys(self.parser.listed or ()):
            return [name for name in free if class_key(name) in listed]
        most = 1 if self.parser.kind is Kind.SET else len(free)

        def is_numeric(name: Any) -> bool:
            keys = class_keys(as_values(table[name].sample().distinct))
            return all(isinstance(key, int | float) and -1 <= key <= most for key in keys)

        return [name for name in free if not names.never_votes(name) and is_numeric(name)]

    def fold(self, table: RawTable, schema: Schema) -> tuple[RawTable, Schema]:
        columns, label = dict(table.columns), schema.voting[0]
        if schema.parts:
            columns[label] = _gathered(table, schema.parts)
        for name in (*schema.voting, *([] if schema.gold is None else [schema.gold])):
            columns[name] = self.parser.frozen(columns[name])
        table = replace(table, columns=columns)
        if self.parser.kind is Kind.SPANS and "text" in schema.item:
            schema = replace(schema, details=(*schema.details, "text"))
        if self.parser.kind is Kind.SEQUENCE:
            is_tokens = len(table) and all(self._is_single(table[name]) for name in schema.voting)
            # Without a column of ids, each row is an item of its own, unless it has a position.
            if is_tokens and (schema.item or schema.qualifier is not None or table.textual):
                return fold_tokens(table, schema)
        elif schema.qualifier is not None:
            if len(schema.voting) > 1:
                raise InputError(
                    f"{table.origin} has a row per label, and several columns of votes. Give a "
                    "row per label and source, and name the `source` and `label` columns."
                )
            columns[label] = _with_values(table[label], table[schema.qualifier])
        return replace(table, columns=columns), schema

    def _is_single(self, column: Column) -> bool:
        """Whether each cell holds one label."""
        cells = as_values(self.parser.frozen(column.sample()).distinct)
        return not any(
            isinstance(cell, tuple | frozenset)
            or (isinstance(cell, str) and len(self.parser.parsed([cell])[0]) > 1)
            for cell in cells
        )


def stacked_matrices(votes: Any) -> tuple[Any, list[Any] | None]:
    """A mapping from each source to its matrix of items × labels as one array, and the sources."""
    if not isinstance(votes, Mapping) or {getattr(one, "ndim", 0) for one in votes.values()} != {2}:
        return votes, None
    matrices = [one.toarray() if issparse(one) else as_array(one) for one in votes.values()]
    if len({one.shape for one in matrices}) > 1 or any(
        hasattr(v, "columns") for v in votes.values()
    ):
        raise InputError(
            "Give each source an array of the same items × labels, or give one table with a row "
            "per vote and a column per label."
        )
    return np.stack(matrices, axis=1), list(votes)


def _gathered(table: RawTable, labels: tuple[Any, ...]) -> Column:
    """The columns that each stand for a label, as one column of outputs."""
    numbers = [table[n].mapped(map(class_key, as_values(table[n].distinct))).cells for n in labels]
    rows, blank = zip(*map(as_values, numbers), strict=True), (None,) * len(labels)
    outputs = (None if row == blank else Scores(zip(labels, row, strict=True)) for row in rows)
    return Column(objects(outputs))


def _with_values(labels: Column, values: Column) -> Column:
    """Each row's label together with its rank, or with how surely it belongs."""
    numbers = values.mapped(map(_value, as_values(values.distinct)))
    pairs = zip(labels.cells.tolist(), as_values(numbers.cells), strict=True)
    return Column(objects(None if pair[0] is None else Scores([pair]) for pair in pairs))


def _value(cell: Any) -> Any:
    return _MARKS.get(str(cell).strip().lower(), as_number(cell))


def _are_marks(column: Column) -> bool:
    values = list(map(_value, as_values(column.sample().distinct)))
    return bool(values) and all(value is not None and 0 <= value <= 1 for value in values)

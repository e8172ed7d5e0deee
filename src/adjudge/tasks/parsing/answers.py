"""The forms that known outputs come in: by item id or in order, in arrays or in tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adjudge.tasks.parsing import columns, tokens
from adjudge.tasks.parsing.cells import Reader, Said
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes import RawTable, frames, names
from adjudge.votes.column import Column, as_array, first_rows, objects
from adjudge.votes.gold import RawGold, as_answers, purposes_of

TRUTH = ("goldtags", "goldtag", "goldranking", "truetags", "truetag", "truelabels")


@dataclass(frozen=True, eq=False)
class Known:
    """Gold as it was given. Each of `answers` is the number of a cell of `said`."""

    answers: RawGold
    said: Said

    @classmethod
    def of(cls, answers: RawGold, said: Said) -> "Known":
        return cls(replace(answers, labels=Column(np.arange(len(said.which)))), said)


def read_answers(gold: Any, reader: Reader, item: Sequence[Any], origin: str = "the gold") -> Known:
    """One output for each of some items, by id or in the order of the items."""
    if frames.is_frame(gold) and not isinstance(gold, RawTable):
        gold = frames.from_frame(gold, origin)
    if isinstance(gold, RawTable):
        return _answers_in_sheet(gold, reader, item)
    if hasattr(gold, "toarray"):
        gold = gold.toarray()
    if isinstance(gold, np.ndarray) and gold.ndim > 1:
        cells = as_array(gold)
        if cells.ndim == 2 and reader.is_matrix(cells):
            return Known.of(RawGold(Column(cells[:, 0]), origin), reader.matrix(cells))
        gold = list(cells)
    answers = as_answers(gold, origin=origin)
    return Known.of(answers, reader.column(reader.frozen(answers.labels)))


def reader_for_gold(reader: Reader, votes: Said) -> Reader:
    """Where the votes name their labels by numbers, so does the gold."""
    numbered = not votes.by_column and any(isinstance(word, int) for word in votes.words)
    return replace(reader, by_column=not numbered)


def token_answers(table: tokens.TokenTable, column: Any, origin: str) -> Known:
    sheet, purposes = table.sheet, None
    for name in sheet.named(["purpose"])[:1]:
        purposes = purposes_of(sheet, name)[first_rows(table.sentence, len(table.items))]
    ids = Column(table.items)
    return Known.of(RawGold(ids, origin, ids, purposes=purposes), table.said(sheet[column]))


def _answers_in_sheet(sheet: RawTable, reader: Reader, item: Sequence[Any]) -> Known:
    if not len(sheet):
        nothing = Column(objects([]))
        return Known.of(RawGold(nothing, sheet.origin, nothing), reader.column(nothing))
    found = [name for name in map(sheet.find, item) if name is not None]
    ids, position = tokens.id_columns(sheet, {"item": found if len(found) == len(item) else None})
    degree = columns.degree_column(sheet, reader)
    free = [name for name in sheet.columns if name not in (*ids, position, degree, *sheet.levels)]
    label = next((n for n in sheet.named((*names.GOLD, *TRUTH, *columns.LABEL)) if n in free), None)
    if label is None and len(labels := columns.label_columns(sheet, free, reader)) > 1:
        sheet, label = columns.with_gathered(sheet, labels), "label"
    if label is None and ids and len(voting := columns.voting_columns(sheet, free, reader)) == 1:
        label = voting[0]
    if label is not None:
        column = reader.frozen(sheet[label])
        if degree is not None:
            column = columns.with_degrees(column, sheet[degree])
        rest = {name: cells for name, cells in sheet.columns.items() if name not in (label, degree)}
        sheet = replace(sheet, columns={"gold": column, **rest})
    answers = as_answers(sheet, ids)  # which also refuses the labels of a model
    if (
        label is not None
        and reader.kind is Kind.SEQUENCE
        and columns.holds_single_labels(column, reader)
    ):
        voters = next((sheet[name].codes.astype(np.intp) for name in sheet.named(["source"])), None)
        return token_answers(
            tokens.TokenTable.of(sheet, ids, position, voters), "gold", sheet.origin
        )
    return Known.of(answers, reader.column(reader.frozen(answers.labels), textual=sheet.textual))

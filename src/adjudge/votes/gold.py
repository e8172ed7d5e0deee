"""Known answers in any form, as columns of labels and ids."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes import frames, names
from adjudge.votes.codebook import check_class_count
from adjudge.votes.column import (
    CodedColumn,
    Codes,
    Column,
    as_array,
    as_values,
    objects,
    typed,
    without,
)
from adjudge.votes.ids import id_texts, joint_ids
from adjudge.votes.model import Purpose
from adjudge.votes.raw_table import RawTable, from_records
from adjudge.votes.spelling import DOUBTFUL, NULLS, class_key, class_keys
from adjudge.votes.wording import listing, quoted

_PURPOSES: dict[Hashable, Purpose] = {purpose.name.lower(): purpose for purpose in Purpose}


@dataclass(frozen=True, eq=False)
class RawGold:
    """Gold as it was given: by item id, by row of the votes, or else aligned with the items."""

    labels: Column
    origin: str = "the gold"
    ids: Column | None = None
    rows: Codes | None = None
    purposes: NDArray[np.int8] | None = None
    heading: Any = None  # above the ids; if it is an id itself, the file has no header
    name: Any = None  # of a series, which may be a column of the votes' own frame
    by_index: bool = False  # the ids are a pandas index with no name, so they may number rows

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
        )

    def blanked(self, keys: Iterable[Hashable]) -> "RawGold":
        """These answers, where some values mean "unknown"."""
        unknown, labels = set(keys), self.labels
        check_class_count(len(labels.distinct))
        dropped = np.array([class_key(v) in unknown for v in as_values(labels.distinct)], bool)
        return replace(self, labels=CodedColumn(*without(labels.codes, labels.distinct, dropped)))

    def answer_keys(self) -> set[Hashable]:
        return class_keys(as_values(self.labels.distinct))


def as_gold(gold: Any) -> str | RawTable | RawGold:
    """Gold as far as it can be read before it is known what the votes call their id columns."""
    if isinstance(gold, str | RawTable):
        return gold
    if isinstance(gold, list) and gold and all(isinstance(row, Mapping) for row in gold):
        return replace(from_records(gold), origin="the gold")
    return frames.from_frame(gold, "the gold") if frames.is_frame(gold) else as_answers(gold)


def as_answers(gold: Any, item: Sequence[Any] = (), origin: str = "the gold") -> RawGold:
    """Any form of gold that is in memory. `item` is what the votes call their id columns."""
    if isinstance(gold, RawGold):
        return gold
    if frames.is_frame(gold) and not isinstance(gold, RawTable):
        gold = frames.from_frame(gold, origin)
    if isinstance(gold, RawTable):
        return _from_sheet(gold, item)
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


def answer_columns(
    sheet: RawTable,
    item: Sequence[Any],
    labels: Sequence[str],
    remedy: str = "Call them 'item' and 'label'.",
) -> tuple[list[Any], Any]:
    """The id columns and the label column of a table with one label per item.

    There is no id column where a frame's index serves.
    """
    ids = [sheet.find(name) for name in item]
    if not ids or None in ids or sheet.named(["item"]):
        ids = sheet.named(names.ITEM)[:1]
        if sheet.levels and (not ids or ids[0] in sheet.levels):
            ids = list(sheet.levels)
        elif item and ids and _only_counts_rows(sheet, ids[0]):
            columns = {name: cells for name, cells in sheet.columns.items() if name != ids[0]}
            with suppress(InputError):
                return answer_columns(replace(sheet, columns=columns, index=None), item, labels)
    rest = [name for name in sheet.columns if name not in ids and names.name_key(name) != "purpose"]
    label = next((name for name in sheet.named(labels) if name in rest), None)
    others = [name for name in rest if name != label]
    if not ids and others:
        suffixed = [name for name in others if names.is_id_name(name)]
        if len(suffixed) == 1 or len(rest) == 2:
            ids = [max(suffixed or others, key=lambda name: len(sheet[name].distinct))]
            others.remove(ids[0])
    others = [name for name in others if not names.is_aside(name)] or others
    if label is None and len(others) == 1:
        label = others[0]
    if label is None or (not ids and sheet.index is None):
        raise InputError(
            f"It is unclear which columns of {sheet.origin} hold the items and their labels: it "
            f"has {listing(sheet.columns, 12)}. {remedy}"
        )
    return ids, label


def _only_counts_rows(sheet: RawTable, name: Any) -> bool:
    """Whether a column is the 0, 1, 2 and so on that pandas writes unless told not to."""
    first = id_texts(sheet[name].take(slice(1_000)).cells)
    return names.name_key(name) in names.UNNAMED and first == [*map(str, range(len(first)))]


def _from_sheet(sheet: RawTable, item: Sequence[Any]) -> RawGold:
    purpose = next(iter(sheet.named(["purpose"])), None)
    # A to-do sheet repeats the items' other columns, and one of those may be called "truth".
    preferred = ("label",) if purpose is not None else ()
    wanted = dict.fromkeys((*preferred, *names.GOLD, *names.LABEL, "answer", "class"))
    ids, label = answer_columns(sheet, item, list(wanted))
    for name in sheet.named(["origin"]):
        if "model" in as_values(sheet[name].distinct[:10]) and sheet.named(["confidence"]):
            raise InputError(
                f"{sheet.origin} holds labels whose origin is 'model', and those are no known "
                "answers. Keep only the rows that a person has checked, without that column."
            )
    assert ids or sheet.index is not None
    column = joint_ids([sheet[name] for name in ids]) if ids else Column(np.asarray(sheet.index))
    unsigned = (column.codes < 0) & (sheet[label].codes >= 0)
    if unsigned.any():
        place = sheet.place(int(unsigned.argmax()))
        raise InputError(f"There is a label in {place}, but no item. Fill it in or remove the row.")
    purposes = None if purpose is None else purposes_of(sheet, purpose)
    unnamed = sheet.textual and len(ids) == 1 and names.name_key(ids[0]) not in names.ITEM
    heading = ids[0] if unnamed else None
    return RawGold(sheet[label], sheet.origin, column, purposes=purposes, heading=heading)


def purposes_of(sheet: RawTable, name: Any) -> NDArray[np.int8]:
    column = sheet[name]
    keys = [class_key(value) for value in as_values(column.distinct)]
    for code, key in enumerate(keys):
        if key not in _PURPOSES and key not in NULLS | DOUBTFUL:
            raise InputError(
                f"The purpose in {sheet.place(int((column.codes == code).argmax()))} is "
                f"{quoted(column.distinct[code])}. Use 'learn' or 'audit', or leave it blank."
            )
    lookup = [*(_PURPOSES.get(key, Purpose.EITHER) for key in keys), Purpose.EITHER]
    return np.array(lookup, np.int8)[column.codes]

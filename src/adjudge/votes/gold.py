"""Known answers in any form, matched to the items."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes import frames, names
from adjudge.votes.classes import UNLISTED, Codebook, check_class_count
from adjudge.votes.column import CodedColumn, Codes, Column, as_array, as_values, objects, without
from adjudge.votes.ids import find_ids, id_texts, joint_ids
from adjudge.votes.model import Gold, Purpose
from adjudge.votes.sheet import Sheet
from adjudge.votes.spelling import DOUBTFUL, NULLS, class_key
from adjudge.votes.wording import counted, listing, quoted

_PURPOSES: dict[Hashable, Purpose] = {purpose.name.lower(): purpose for purpose in Purpose}


@dataclass(frozen=True, eq=False)
class Answers:
    """Gold as it was given: by item id, by row of the votes, or else aligned with the items."""

    labels: Column
    origin: str = "the gold"
    ids: Column | None = None
    rows: Codes | None = None
    purposes: NDArray[np.int8] | None = None
    heading: Any = None  # above the ids; if it is an id itself, the file has no header

    @property
    def is_aligned(self) -> bool:
        return self.ids is None and self.rows is None

    def take(self, which: NDArray[Any]) -> "Answers":
        return Answers(
            self.labels.take(which),
            self.origin,
            None if self.ids is None else self.ids.take(which),
            None if self.rows is None else self.rows[which],
            None if self.purposes is None else self.purposes[which],
        )

    def blanked(self, keys: Iterable[Hashable]) -> "Answers":
        """These answers, where some values mean "unknown"."""
        unknown, labels = set(keys), self.labels
        check_class_count(len(labels.distinct))
        dropped = np.array([class_key(v) in unknown for v in as_values(labels.distinct)], bool)
        return replace(self, labels=CodedColumn(*without(labels.codes, labels.distinct, dropped)))

    def class_keys(self) -> set[Hashable]:
        return {class_key(value) for value in as_values(self.labels.distinct)}


def as_answers(gold: Any, item: Sequence[Any] = (), origin: str = "the gold") -> Answers:
    """Any form of gold that is in memory. `item` is what the votes call their id columns."""
    if isinstance(gold, Answers):
        return gold
    if frames.is_frame(gold) and not isinstance(gold, Sheet):
        gold = frames.from_frame(gold, origin)
    if isinstance(gold, Sheet):
        return _from_sheet(gold, item)
    if isinstance(gold, Mapping):
        return Answers(Column(objects(gold.values())), origin, Column(objects(gold)))
    if frames.is_pandas_series(gold):
        return Answers(frames.PandasColumn(gold), origin, Column(frames.index_ids(gold.index)))
    if frames.library_of(gold):
        return Answers(frames.series_column(gold), origin)
    cells = objects(gold) if isinstance(gold, list | tuple | range) else as_array(gold)
    cells = cells[:, 0] if cells.shape[1:] == (1,) else cells
    if cells.ndim != 1:
        raise InputError(
            f"The shape of {origin} is {cells.shape}, and its type is {type(gold).__name__}. "
            "Give one label per item, a mapping from item to label, or a table of the two."
        )
    return Answers(Column(cells), origin)


def answer_columns(
    sheet: Sheet, item: Sequence[Any], labels: Sequence[str]
) -> tuple[list[Any], Any]:
    """The id columns and the label column of a table with one label per item.

    There is no id column where a frame's index serves.
    """
    ids = [sheet.find(name) for name in item]
    if not ids or None in ids or sheet.named(["item"]):
        ids = sheet.named(names.ITEM)[:1]
        if sheet.levels and (not ids or ids[0] in sheet.levels):
            ids = list(sheet.levels)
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
            f"has {listing(sheet.columns, 12)}. Call them 'item' and 'label'."
        )
    return ids, label


def _from_sheet(sheet: Sheet, item: Sequence[Any]) -> Answers:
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
    return Answers(sheet[label], sheet.origin, column, purposes=purposes, heading=heading)


def purposes_of(sheet: Sheet, name: Any) -> NDArray[np.int8]:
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


def locate(answers: Answers, items: NDArray[Any]) -> tuple[Answers, list[str]]:
    """The answers that are filled in and belong to an item, by row, with notes on the others."""
    if answers.is_aligned and len(answers.labels) != len(items):
        raise InputError(
            f"There are {len(items):,} items, but {len(answers.labels):,} entries in "
            f"{answers.origin}. Give one per item, with None where it is unknown, or a mapping "
            "from item to label."
        )
    if answers.heading is not None and find_ids(objects([answers.heading]), items)[0] >= 0:
        raise InputError(
            f"The first row of {answers.origin} names an item, {quoted(answers.heading)}. Add a "
            "header above it, such as item,label."
        )
    notes, filled = [], answers.labels.codes >= 0
    if answers.purposes is not None and (
        skipped := np.count_nonzero(~filled & (answers.purposes == Purpose.AUDIT))
    ):
        notes.append(
            f"No label was given for {counted(int(skipped), 'audit row')} of {answers.origin}. "
            "The audit stays a random sample only if they were not skipped for being hard."
        )
    given = np.flatnonzero(filled)
    if answers.ids is not None and not len(given):
        notes.append(f"There are no known answers in {answers.origin}.")
    kept = answers.take(given)
    if kept.ids is None:
        return (replace(kept, rows=given) if answers.is_aligned else kept), notes
    ids = kept.ids.cells
    rows = find_ids(ids, items)
    if (rows < 0).any():
        _refuse_mismatch(ids[rows < 0], items, answers.origin, none_match=bool((rows < 0).all()))
        notes.append(
            f"Left out {counted(int((rows < 0).sum()), 'answer')} in {answers.origin} for items "
            f"that are not among the votes: {listing(ids[rows < 0], 3)}."
        )
    return replace(kept, ids=None, rows=rows).take(np.flatnonzero(rows >= 0)), notes


def loosely(ids: NDArray[Any]) -> NDArray[Any]:
    """What is left of ids after a spreadsheet's rewriting."""
    return objects(text.lower().removesuffix(".0").lstrip("0") for text in id_texts(ids))


def _refuse_mismatch(
    lost: NDArray[Any], items: NDArray[Any], origin: str, *, none_match: bool
) -> None:
    """Ids that a spreadsheet has rewritten match in part, and the part is no random sample."""

    near = find_ids(loosely(lost), loosely(items))
    if (near >= 0).any():
        first = int((near >= 0).argmax())
        raise InputError(
            f"The item {quoted(lost[first])} in {origin} is not among the votes, which have "
            f"{quoted(items[near[first]])}. Ids are matched as text, so write them the same way "
            "in both; spreadsheets drop leading zeros unless the column is text."
        )
    if none_match:
        raise InputError(
            f"No item in {origin} is among the votes: it has {listing(lost[:3])}, and the votes "
            f"have {listing(items[:3])}. Use the same ids, or name the votes' id column as `item`."
        )


def encode_gold(parts: Sequence[Answers], codebook: Codebook, items: NDArray[Any]) -> Gold:
    """Located answers as one `Gold`. An answer may be repeated, but not contradicted."""
    if not parts:
        return Gold()
    rows, answers, purposes = map(
        np.concatenate, zip(*(_coded(p, codebook) for p in parts), strict=True)
    )
    # An item that was picked for learning is no random draw, whatever else is said of it.
    rank = np.select([purposes == Purpose.LEARN, purposes == Purpose.AUDIT], [0, 1], 2)
    order = np.lexsort((rank, rows))
    gold = Gold(rows.astype(np.intp), answers.astype(np.intp), purposes).take(
        order[answers[order] >= 0]
    )
    again = np.diff(gold.rows, prepend=-1) == 0
    if (clash := again & (np.diff(gold.answers, prepend=-1) != 0)).any():
        at = int(clash.argmax())
        origins = " and ".join(dict.fromkeys(part.origin for part in parts))
        raise InputError(
            f"The item {quoted(items[gold.rows[at]])} has two known answers in {origins}: "
            f"{listing(codebook.classes[gold.answers[at - 1 : at + 1]])}. Keep one."
        )
    return gold.take(~again)


def _coded(part: Answers, codebook: Codebook) -> tuple[Codes, Codes, NDArray[np.int8]]:
    assert part.rows is not None
    lookup = codebook.lookup(as_values(part.labels.distinct))
    if (lookup == UNLISTED).any():
        raise InputError(
            f"There is the answer {listing(part.labels.distinct[lookup == UNLISTED], 3)} in "
            f"{part.origin}, but the classes are {listing(codebook.classes, 10)}. Correct it, or "
            "add it to `classes`."
        )
    purposes = np.zeros(len(part.rows), np.int8) if part.purposes is None else part.purposes
    return part.rows, part.labels.recoded(lookup), purposes

"""Known answers matched to the items, and coded as one `Gold`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.codebook import Codebook
from adjudge.votes.column import CodedColumn, Codes, as_values, objects
from adjudge.votes.gold import CANNOT_TELL, RawGold
from adjudge.votes.ids import find_ids, id_texts, loosely
from adjudge.votes.model import Gold, Purpose
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.wording import counted, listing, quoted

# What a spreadsheet makes of an id that looks like a long number or a date.
_REWRITTEN = re.compile(r"\d(?:[.,]\d+)?E\+\d+|\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d")


class UnequalChances(InputError):
    """The gold says that it is no plain random sample."""


def gold_parts(raw: RawVotes, given: Sequence[RawGold]) -> tuple[list[RawGold], list[str]]:
    """All the gold, and the notes so far. An aligned array takes the place of the votes' own."""
    own, notes = raw.answers, list(raw.notes)
    if own and any(part.is_aligned for part in given):
        notes.append(f"The given gold takes the place of {own[0].origin}.")
        own = ()
    return [part.without_cannot_tell() for part in (*own, *given)], notes


def column_notes(parts: Iterable[RawGold]) -> list[str]:
    """Gold in the votes' own table is found without being asked for, so the user is told."""
    filled = (part for part in parts if part.is_column and (part.labels.codes >= 0).any())
    return [f"Read known answers from {part.origin}." for part in filled]


def locate(answers: RawGold, items: NDArray[Any]) -> tuple[RawGold, list[str]]:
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
            "The audit stays a random sample only if they were not skipped for being hard. If "
            f"they were, write {CANNOT_TELL} as their label."
        )
    if len(stuck := np.flatnonzero(answers.is_unanswerable)):
        if answers.ids is not None:
            stuck = find_ids(answers.ids.take(stuck).cells, items)
        elif answers.rows is not None:
            stuck = answers.rows[stuck]
        answers = replace(answers, unanswerable=stuck[stuck >= 0])
    given = np.flatnonzero(filled)
    if answers.ids is not None and not len(given):
        notes.append(f"There are no known answers in {answers.origin}.")
    kept = answers if len(given) == len(filled) else answers.take(given)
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
    return replace(kept, ids=None, rows=rows).take(rows >= 0), notes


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
    rewritten = next(filter(_REWRITTEN.fullmatch, id_texts(lost)), None)
    if rewritten and not any(map(_REWRITTEN.fullmatch, id_texts(items))):
        raise InputError(
            f"The item {quoted(rewritten)} in {origin} is not among the votes, and looks like an "
            "id that a spreadsheet took for a number or a date. Paste the ids back as text. A "
            "table that is written as .xlsx keeps them."
        )
    if none_match:
        raise InputError(
            f"No item in {origin} is among the votes: it has {listing(lost[:3])}, and the votes "
            f"have {listing(items[:3])}. Use the same ids, or name the votes' id column as `item`."
        )


def refuse_moved_rows(
    table: RawTable, answers: RawGold, items: NDArray[Any], details: Mapping[str, NDArray[Any]]
) -> None:
    """Where rows go by number, a column that the gold repeats shows if they are still the same."""
    shared = [name for name in table.columns if name in details]
    if answers.ids is None or not shared:
        return
    rows = find_ids(answers.ids.cells, items)
    known = np.flatnonzero(rows >= 0)
    for name in shared:
        theirs = table[name].take(known)
        if 2 * len(theirs.distinct) <= len(theirs):
            continue
        cells, ours = theirs.cells, details[name]
        differs = objects(id_texts(cells)) != objects(id_texts(ours[rows[known]]))
        differs &= theirs.codes >= 0
        if not differs.any():
            continue
        moved = known[differs][find_ids(cells[differs], ours) >= 0]
        if 10 * len(moved) > len(known):
            raise InputError(
                f"The votes have no ids, so gold is matched by row number; but the {quoted(name)} "
                f"in {table.place(int(moved[0]))} stands in another row of the votes. Put the "
                f"rows back as they were, or name {quoted(name)} as `item` and remove the row "
                "numbers from the gold."
            )


def encode_gold(parts: Sequence[RawGold], codebook: Codebook, items: NDArray[Any]) -> Gold:
    """Located answers as one `Gold`. An answer may be repeated, but not contradicted."""
    if not parts:
        return Gold()
    given, parts = parts, [part.without_design() for part in parts]
    is_designed = any(part is not other for part, other in zip(parts, given, strict=True))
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
            f"{listing(codebook.classes[gold.answers[at - 1 : at + 1]])}. Keep one. If they are "
            "classes from different people, say who gave each in a column 'annotator'."
        )
    stuck = np.setdiff1d(np.concatenate([part.unanswerable for part in parts]), gold.rows)
    ids = objects(as_values(items.take(stuck)) if len(stuck) else [])
    is_growing = any(part.is_growing for part in parts)
    return replace(
        gold.take(~again), unanswerable=ids, is_growing=is_growing, is_designed=is_designed
    )


def _coded(part: RawGold, codebook: Codebook) -> tuple[Codes, Codes, NDArray[np.int8]]:
    assert part.rows is not None
    audits = np.arange(len(part.rows))
    if part.purposes is not None:
        audits = audits[part.purposes != Purpose.LEARN]
    if uneven := [name for name, c in part.design.items() if len(c.take(audits).distinct) > 1]:
        raise UnequalChances(
            f"The column {quoted(uneven[0])} of {part.origin} says that its items were drawn with "
            "unequal weights or by strata, and this job needs a plain random sample. If the "
            "column is about something else, remove it. If not, put 'learn' in a column "
            "'purpose', and check a random sample for the audit."
        )
    lookup = codebook.lookup(as_values(part.labels.distinct))
    if len(strangers := part.labels.distinct[lookup < 0].tolist()):
        raise InputError(
            f"There is the answer {listing(strangers, 3)} in {part.origin}, but the classes are "
            f"{listing(codebook.classes, 10)}. Correct it, add it to `classes`, or give it as "
            "`abstain` if it means that the answer is unknown.",
            {
                "If it is a class": {"classes": [*as_values(codebook.classes), *strangers]},
                "If it means unknown": {"abstain": [*codebook.abstain, *strangers]},
            },
        )
    purposes = np.zeros(len(part.rows), np.int8) if part.purposes is None else part.purposes
    return part.rows, part.labels.recoded(lookup), purposes


def is_cut_from(answers: RawGold, table: RawTable) -> bool:
    """Whether the answers are a series with the name and the values of one of the columns."""
    if answers.name is None or answers.name not in table.columns:
        return False
    given, own = answers.labels, table[answers.name]
    if answers.ids is not None and table.index is not None:
        rows = find_ids(answers.ids.cells, table.index)
        own = CodedColumn(own.codes[rows[rows >= 0]], own.distinct)
    if len(own) != len(given):
        return False
    ours, theirs = (objects([*id_texts(c.distinct), None])[c.codes] for c in (given, own))
    return bool(((ours == theirs) | (given.codes < 0)).all())


def following_rows(
    answers: RawGold, table: RawTable, column: Any, items: NDArray[Any], rows: Codes
) -> RawGold:
    """A pandas index may stand for the frame's rows, and not for the ids in its `column`."""
    if (
        not answers.by_index
        or answers.ids is None
        or table.index is None
        or len(rows) != len(table)
    ):
        return answers
    ids = answers.ids.cells
    same_index = np.array_equal(ids, table.index)
    if not same_index and (find_ids(ids[:1], table.index) < 0).any():
        return answers
    places = np.arange(len(table)) if same_index else find_ids(ids, table.index)
    if (places < 0).any():
        return answers
    by_row = replace(answers, ids=None, rows=rows[places])
    if is_cut_from(answers, table):
        return by_row
    by_id = find_ids(ids, items)
    if (by_id < 0).all() or (same_index and (by_id < 0).any()):
        return by_row
    if same_index and not np.array_equal(rows, by_id):
        raise InputError(
            f"The gold's index could be the frame's rows or the ids in {quoted(column)}. "
            "Give gold.to_numpy() for rows, or gold.to_dict() for ids."
        )
    return answers

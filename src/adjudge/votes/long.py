"""Tables with a row per vote: the columns of the item, source, label and question."""

from collections.abc import Collection, Iterable
from itertools import product
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import as_values, first_rows
from adjudge.votes.items import is_unique
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.roles import vocabulary
from adjudge.votes.spelling import class_key, class_keys
from adjudge.votes.wording import listing, quoted

NAME_THEM = (
    "With a column per source, name those columns in `sources`. With a row per vote, name the "
    "`item`, `source` and `label` columns."
)


def long_roles(
    sheet: RawTable,
    free: list[Any],
    item: tuple[Any, ...],
    source: Any,
    label: Any,
    options: ReadOptions,
) -> tuple[tuple[Any, ...], Any, Any] | None:
    """The item, source and label columns, if the table has a row per vote."""
    told = source is not None
    if not told:
        source = next((name for name in sheet.named(names.SOURCE) if name in free), None)
    if source is None:
        return None
    free = [name for name in free if name != source]
    if not told and label is None and _is_wide_after_all(sheet, source, free):
        return None
    item = item or _long_item(sheet, free)
    free = [name for name in free if name not in item]
    has_label = label is not None or any(name in free for name in sheet.named(names.LABEL))
    if not item:
        if told or has_label:
            raise InputError(
                f"There seems to be a row per vote in {sheet.origin}, but no column says which "
                f"item each is for. Its columns are {listing(sheet.columns, 12)}. {NAME_THEM}"
            )
        return None
    if label is None and options.get("question") is not None:
        label = sheet.find(options["question"])
    if label is not None:
        return item, source, label
    usable = [name for name in free if not names.is_bookkeeping(name)]
    voting = [name for name in usable if not names.is_aside(name) and vocabulary(sheet[name])]
    one_row_each = len(item) == 1 and is_unique(sheet[item[0]])
    if not told and one_row_each and not has_label:
        return None
    voting = [name for name in voting if names.name_key(name) not in names.QUESTION]
    strong = [name for name in sheet.named(names.LABEL) if name in usable]
    weak = [name for name in sheet.named(names.WEAK_LABEL) if name in voting]
    labels = strong or weak or voting
    if len(labels) != 1:
        raise InputError(
            f"It is unclear which column of {sheet.origin} holds the votes. Name one of "
            f"{listing(labels or free or sheet.columns, 12, 'or')} as `label`. "
            "If each is a source, list them in `sources`, and the ids in `item`."
        )
    return item, source, labels[0]


def _is_wide_after_all(sheet: RawTable, source: Any, free: list[Any]) -> bool:
    """Whether a column called "model" or "label" is just one of several that vote alike."""
    ids = [name for name in sheet.named(names.ITEM) if name in free]
    if ids and not is_unique(sheet[ids[0]]):
        return False
    found = {
        name: words.keys()
        for name in (source, *free)
        if not names.is_bookkeeping(name) and (words := vocabulary(sheet[name]))
    }
    return any(
        other != name and 2 * len(found[name] - keys) < len(found[name])
        for name in (source, *sheet.named(names.LABEL))
        if name in found
        for other, keys in found.items()
    )


def _long_item(sheet: RawTable, free: list[Any]) -> tuple[Any, ...]:
    named = [name for name in sheet.named(names.ITEM) if name in free]
    counters = [name for name in named if names.name_key(name) in names.ROW_NUMBERS]
    ids = [name for name in named if name not in counters]
    ids += [n for n in free if names.is_id_name(n) and names.name_key(n) not in names.SOURCE]
    content = [name for name in sheet.named(names.ITEM_CONTENT) if name in free]
    # An id that never repeats numbers the votes; one that never changes names the job.
    for name in (*ids, *([] if ids else content), *counters):
        if len(sheet[name].distinct) > 1 and not is_unique(sheet[name]):
            return (name,)
    return tuple((ids or content)[:1])


def question_rows(
    sheet: RawTable, free: Collection[Any], item: tuple[Any, ...], label: Any, options: ReadOptions
) -> tuple[Any, Any] | None:
    """The column and value that pick one question, where an item has rows for several."""
    wanted = options.get("question")
    for name in (name for name in sheet.named(names.QUESTION) if name in free):
        if wanted is not None and class_key(wanted) in class_keys(as_values(sheet[name].distinct)):
            return name, wanted
        refuse_mixed_questions(sheet, [name], item)
    if wanted is not None and sheet.find(wanted) != label:
        raise InputError(
            f"`question` is {quoted(wanted)}, but {sheet.origin} has no such question or column."
        )
    return None


def refuse_mixed_questions(
    sheet: RawTable, questions: Iterable[Any], item: tuple[Any, ...]
) -> None:
    for name in questions:
        column, items = sheet[name], sheet[item[0]]
        first = np.append(first_rows(items.codes, len(items.distinct)), 0)
        if (column.codes != column.codes[first[items.codes]]).any():
            raise InputError(
                f"The column {quoted(name)} of {sheet.origin} holds several questions. "
                f"Choose {listing(as_values(column.distinct), 12, 'or')} as `question`."
            )


def refuse_disguised_long(
    sheet: RawTable, sources: tuple[Any, ...], others: tuple[Any, ...]
) -> None:
    """Numbered workers look like votes; but they never repeat within an item, and votes do."""
    if len(sources) > 3 or len(sheet) < 12:
        return
    head = slice(0, 2_000)
    for item, source in product(others[:20], sources):
        items, voters = sheet[item].take(head).codes, sheet[source].take(head).codes
        repeating = min(items.min(), voters.min()) >= 0 and 3 * len(set(items)) <= 2 * len(items)
        if repeating and len(set(zip(items, voters, strict=True))) == len(items):
            raise InputError(
                f"It looks as if {sheet.origin} has a row per vote, with {quoted(item)} for the "
                f"item and {quoted(source)} for who voted. {NAME_THEM}"
            )

"""Whether a table has a column per source or a row per vote, and what each column is for."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import Column, as_values, first_rows
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.roles import choose_sources, vocabulary
from adjudge.votes.sheet import Sheet
from adjudge.votes.spelling import class_key
from adjudge.votes.wording import counted, listing, quoted

_NAME_THEM = (
    "With a column per source, name those columns in `sources`. With a row per vote, name the "
    "`item`, `source` and `label` columns."
)


@dataclass(frozen=True)
class Layout:
    """The role of each column. It can be decided on one part of a table and applied to all.

    Attributes:
        item: The columns that identify an item; none where the index or the position does.
        sources: In a wide table, the columns of votes.
        source: In a long table, the column that says who voted.
        label: In a long table, the column of votes.
        question: In a long table, a column and the value in it whose rows are read.
        gold: The column of known answers.
        purpose: The column that says what each known answer is for.
        details: The other columns.
    """

    item: tuple[Any, ...] = ()
    sources: tuple[Any, ...] = ()
    source: Any = None
    label: Any = None
    question: tuple[Any, Any] | None = None
    gold: Any = None
    purpose: Any = None
    details: tuple[Any, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_long(self) -> bool:
        return self.source is not None


def decide_layout(
    sheet: Sheet,
    options: ReadOptions,
    *,
    gold: Any = None,
    classes: Iterable[Any] | None = None,
    answers: Iterable[Any] = (),
    withheld: Collection[Any] = (),
) -> Layout:
    """Decide what each column is for.

    Args:
        sheet: The table, or a good part of it.
        options: What the user has said.
        gold: The name of the column of known answers, if it is not called "gold" or the like.
        classes: The classes, if given.
        answers: The values of any gold from elsewhere, which show what votes look like.
        withheld: Columns that are no source, whatever they hold.
    """
    if not len(sheet):
        raise InputError(f"There are no rows in {sheet.origin}. Give at least one item.")
    item = tuple(sheet.require(name, "item") for name in as_list(options.get("item")))
    sources = tuple(
        dict.fromkeys(sheet.require(n, "sources") for n in as_list(options.get("sources")))
    )
    source, label = (
        None if options.get(role) is None else sheet.require(options.get(role), role)
        for role in ("source", "label")
    )
    if sources and (source is not None or label is not None):
        raise InputError(f"`sources` cannot be given with `source` or `label`. {_NAME_THEM}")
    gold = gold_column(sheet, gold, taken=(*item, *sources, source, label))
    purpose = next(iter(sheet.named(["purpose"])), None) if gold is not None else None
    if purpose is not None and not _holds_purposes(sheet[purpose]):
        purpose = None
    free = [n for n in sheet.columns if n not in {*item, *sources, source, label, gold, purpose}]

    def rest(*used: Any) -> tuple[Any, ...]:
        taken = set(used)
        return tuple(name for name in free if name not in taken)

    if not sources and (long := _long_roles(sheet, free, item, source, label, options)):
        item, source, label = long
        question = _question(sheet, rest(*long[0], source, label), item, label, options)
        note = (
            f"Read a row per vote: the item from {listing(item)}, the source from "
            f"{quoted(source)} and the vote from {quoted(label)}."
        )
        details = rest(*item, source, label)
        return Layout(item, (), source, label, question, gold, purpose, details, (note,))

    item = item or item_columns(sheet, free)
    sources = sources or (() if label is None else (label,))
    if not sources:
        known = [] if gold is None else as_values(sheet[gold].distinct)
        sources = tuple(
            choose_sources(
                sheet,
                rest(*item, *sheet.levels, *sheet.aside, *withheld),
                classes=_keys(as_list(classes)),
                answers=_keys([*answers, *known]),
                abstain=_keys(as_list(options.get("abstain"))),
            )
        )
    if not sources:
        raise InputError(
            f"No column of {sheet.origin} holds votes: {listing(sheet.columns, 10)} look like ids, "
            f"text or measurements. {_NAME_THEM}"
        )
    details = rest(*item, *sources)
    if options.get("sources") is None and label is None:
        _refuse_disguised_long(sheet, sources, item or (*details, *sources))
    notes = _wide_notes(sheet, sources, details, gold, guessed=options.get("sources") is None)
    return Layout(item, sources, gold=gold, purpose=purpose, details=details, notes=notes)


def _refuse_disguised_long(sheet: Sheet, sources: tuple[Any, ...], others: tuple[Any, ...]) -> None:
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
                f"item and {quoted(source)} for who voted. {_NAME_THEM}"
            )


def gold_column(sheet: Sheet, named: Any, taken: Collection[Any] = ()) -> Any:
    """The column of known answers, if there is one."""
    if named is not None:
        if (name := sheet.require(named, "gold")) in taken:
            raise InputError(f"{quoted(name)} cannot be the gold and have another role too.")
        return name
    found = [name for name in sheet.named(names.GOLD) if name not in taken]
    if len(found) > 1:
        raise InputError(f"{listing(found)} all look like known answers. Name one as `gold`.")
    return found[0] if found else None


def item_columns(sheet: Sheet, free: list[Any]) -> tuple[Any, ...]:
    """The columns that identify the items of a table that should have a row per item."""
    named = [name for name in sheet.named(names.ITEM) if name in free]
    proper = [name for name in named if names.name_key(name) not in names.ROW_NUMBERS]
    suffixed = [name for name in free if names.is_id_name(name)]
    if sheet.levels and not set(sheet.levels) & set(proper):
        return sheet.levels
    # An id that repeats is still the id; but a "task" may as well be the name of the job.
    ids = [name for name in proper if names.name_key(name) != "task" or _varies(sheet[name])]
    for name in ids or (*suffixed, *named):
        if _is_unique(sheet[name]):
            return (name,)
    if ids:
        return sheet.levels if len(sheet.levels) > 1 else (ids[0],)
    first = next(iter(sheet.columns))
    positional = sheet.index is None or sheet.index.dtype.kind == "i"
    complete = positional and first in free and len(sheet[first].distinct) == len(sheet)
    if complete and _names_items(sheet, first):
        return (first,)
    return ()


def _names_items(sheet: Sheet, first: Any) -> bool:
    """Whether a first column with no repeats holds short names that no other column shares."""
    sample = as_values(sheet[first].distinct[:50])
    if not all(isinstance(v, int) or (isinstance(v, str) and len(v.split()) < 3) for v in sample):
        return False
    if sheet.index is not None and not sheet.textual and isinstance(sample[0], int):
        return False  # a frame has its index, and these may be any measurement
    if vocabulary(sheet[first]) is None:
        return not names.is_aside(first)
    others = (column.distinct[:200] for name, column in sheet.columns.items() if name != first)
    seen = {class_key(value) for distinct in others for value in as_values(distinct)}
    return len(sheet.columns) > 1 and not names.is_aside(first) and seen.isdisjoint(_keys(sample))


def _is_unique(column: Column) -> bool:
    return len(column.distinct) == int(np.count_nonzero(column.codes >= 0)) > 0


def _varies(column: Column) -> bool:
    return 20 * len(column.distinct) > len(column) and len(column.distinct) > 1


def _keys(values: Iterable[Any]) -> set[Hashable]:
    return {class_key(value) for value in values}


def _holds_purposes(column: Column) -> bool:
    return bool(_keys(as_values(column.distinct[:100])) & {"learn", "audit"})


def _long_roles(
    sheet: Sheet,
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
                f"item each is for. Its columns are {listing(sheet.columns, 12)}. {_NAME_THEM}"
            )
        return None
    if label is None and options.get("question") is not None:
        label = sheet.find(options["question"])
    if label is not None:
        return item, source, label
    usable = [name for name in free if not names.is_bookkeeping(name)]
    voting = [name for name in usable if not names.is_aside(name) and vocabulary(sheet[name])]
    one_row_each = len(item) == 1 and _is_unique(sheet[item[0]])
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


def _is_wide_after_all(sheet: Sheet, source: Any, free: list[Any]) -> bool:
    """Whether a column called "model" or "label" is just one of several that vote alike."""
    ids = [name for name in sheet.named(names.ITEM) if name in free]
    if ids and not _is_unique(sheet[ids[0]]):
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


def _long_item(sheet: Sheet, free: list[Any]) -> tuple[Any, ...]:
    named = [name for name in sheet.named(names.ITEM) if name in free]
    counters = [name for name in named if names.name_key(name) in names.ROW_NUMBERS]
    ids = [name for name in named if name not in counters]
    ids += [n for n in free if names.is_id_name(n) and names.name_key(n) not in names.SOURCE]
    content = [name for name in sheet.named(names.ITEM_CONTENT) if name in free]
    # An id that never repeats numbers the votes; one that never changes names the job.
    for name in (*ids, *([] if ids else content), *counters):
        if len(sheet[name].distinct) > 1 and not _is_unique(sheet[name]):
            return (name,)
    return tuple((ids or content)[:1])


def _question(
    sheet: Sheet, free: Collection[Any], item: tuple[Any, ...], label: Any, options: ReadOptions
) -> tuple[Any, Any] | None:
    """The column and value that pick one question, where an item has rows for several."""
    wanted = options.get("question")
    for name in (name for name in sheet.named(names.QUESTION) if name in free):
        if wanted is not None and class_key(wanted) in _keys(as_values(sheet[name].distinct)):
            return name, wanted
        refuse_mixed_questions(sheet, [name], item)
    if wanted is not None and sheet.find(wanted) != label:
        raise InputError(
            f"`question` is {quoted(wanted)}, but {sheet.origin} has no such question or column."
        )
    return None


def refuse_mixed_questions(sheet: Sheet, questions: Iterable[Any], item: tuple[Any, ...]) -> None:
    for name in questions:
        column, items = sheet[name], sheet[item[0]]
        first = np.append(first_rows(items.codes, len(items.distinct)), 0)
        if (column.codes != column.codes[first[items.codes]]).any():
            raise InputError(
                f"The column {quoted(name)} of {sheet.origin} holds several questions. "
                f"Choose {listing(as_values(column.distinct), 12, 'or')} as `question`."
            )


def _wide_notes(
    sheet: Sheet, sources: tuple[Any, ...], details: tuple[Any, ...], gold: Any, *, guessed: bool
) -> tuple[str, ...]:
    notes = [f"Read {counted(len(sources), 'column')} of votes: {listing(sources, 8)}."]
    if details and guessed:
        notes.append(
            f"Not read as votes: {listing(details, 8)}. To change that, list the `sources`."
        )
    spoken = Counter(
        key for name in sources for key in _keys(as_values(sheet[name].distinct[:100]))
    )
    lone = [
        name
        for name in sources
        if len(values := as_values(sheet[name].distinct)) == 1 and spoken[class_key(values[0])] == 1
    ]
    if lone and guessed and len(sources) > 1:
        notes.append(
            f"Read as rules, though each holds one value that no other source gives: "
            f"{listing(lone)}. If that is wrong, list the `sources`."
        )
    suspects = [name for name in sheet.named(["label", "target", "y"]) if name in sources]
    if suspects and gold is None and guessed and len(sources) > 1:
        notes.append(f"If {quoted(suspects[0])} holds known answers, name it as `gold`.")
    return tuple(notes)

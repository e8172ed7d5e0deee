"""Whether a table has a column per source or a row per vote, and what each column is for."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import Column, as_values
from adjudge.votes.items import item_columns
from adjudge.votes.long import NAME_THEM, long_roles, question_rows, refuse_disguised_long
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable
from adjudge.votes.roles import choose_sources
from adjudge.votes.spelling import class_key, class_keys
from adjudge.votes.wording import SETS_HINT, counted, listing, quoted


@dataclass(frozen=True)
class Schema:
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
        classes: Classes that the input itself declares.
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
    classes: tuple[Any, ...] = ()

    @property
    def is_long(self) -> bool:
        return self.source is not None


def resolve_schema(
    sheet: RawTable,
    options: ReadOptions,
    *,
    gold: Any = None,
    classes: Iterable[Any] | None = None,
    answers: Iterable[Any] = (),
    withheld: Collection[Any] = (),
) -> Schema:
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
        raise InputError(f"`sources` cannot be given with `source` or `label`. {NAME_THEM}")
    gold = gold_column(sheet, gold, taken=(*item, *sources, source, label))
    purpose = next(iter(sheet.named(["purpose"])), None) if gold is not None else None
    if purpose is not None and not _holds_purposes(sheet[purpose]):
        purpose = None
    free = [n for n in sheet.columns if n not in {*item, *sources, source, label, gold, purpose}]

    def rest(*used: Any) -> tuple[Any, ...]:
        taken = set(used)
        return tuple(name for name in free if name not in taken)

    if not sources and (long := long_roles(sheet, free, item, source, label, options)):
        item, source, label = long
        question = question_rows(sheet, rest(*long[0], source, label), item, label, options)
        note = (
            f"Read a row per vote: the item from {listing(item)}, the source from "
            f"{quoted(source)} and the vote from {quoted(label)}."
        )
        details = rest(*item, source, label)
        return Schema(item, (), source, label, question, gold, purpose, details, (note,))

    item = item or item_columns(sheet, free)
    sources = sources or (() if label is None else (label,))
    if not sources:
        known = [] if gold is None else as_values(sheet[gold].distinct)
        sources = tuple(
            choose_sources(
                sheet,
                rest(*item, *sheet.levels, *sheet.aside, *withheld),
                classes=class_keys(as_list(classes)),
                answers=class_keys([*answers, *known]),
                abstain=class_keys(as_list(options.get("abstain"))),
            )
        )
    if not sources:
        heads = (cell for name in free for cell in sheet[name].take(slice(20)).distinct)
        has_sets = any(isinstance(cell, tuple) or ";" in str(cell) for cell in heads)
        raise InputError(
            f"No column of {sheet.origin} holds votes: {listing(sheet.columns, 10)} look like ids, "
            f"text or measurements. {NAME_THEM}" + f" {SETS_HINT}" * has_sets
        )
    details = rest(*item, *sources)
    if options.get("sources") is None and label is None:
        refuse_disguised_long(sheet, sources, item or (*details, *sources))
    notes = _wide_notes(sheet, sources, details, gold, guessed=options.get("sources") is None)
    return Schema(item, sources, gold=gold, purpose=purpose, details=details, notes=notes)


def gold_column(sheet: RawTable, named: Any, taken: Collection[Any] = ()) -> Any:
    """The column of known answers, if there is one."""
    if named is not None:
        if (name := sheet.require(named, "gold")) in taken:
            raise InputError(f"{quoted(name)} cannot be the gold and have another role too.")
        return name
    found = [name for name in sheet.named(names.GOLD) if name not in taken]
    if len(found) > 1:
        raise InputError(f"{listing(found)} all look like known answers. Name one as `gold`.")
    return found[0] if found else None


def _holds_purposes(column: Column) -> bool:
    return bool(class_keys(as_values(column.distinct[:100])) & {"learn", "audit"})


def _wide_notes(
    sheet: RawTable, sources: tuple[Any, ...], details: tuple[Any, ...], gold: Any, *, guessed: bool
) -> tuple[str, ...]:
    notes = [f"Read {counted(len(sources), 'column')} of votes: {listing(sources, 8)}."]
    if guessed and (unread := [name for name in details if name not in ("", "__index_level_0__")]):
        notes.append(
            f"Not read as votes: {listing(unread, 8)}. To change that, list the `sources`."
        )
    spoken = Counter(
        key for name in sources for key in class_keys(as_values(sheet[name].distinct[:100]))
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
    suspects = [name for name in sheet.named(names.MAYBE_GOLD) if name in sources]
    if suspects and gold is None and guessed and len(sources) > 1:
        notes.append(f"If {quoted(suspects[0])} holds known answers, name it as `gold`.")
    return tuple(notes)

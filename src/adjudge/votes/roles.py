"""The columns that could fill a role, in a table of votes, gold, labels or items alike."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import Column, as_values, is_unique
from adjudge.votes.nested import last_key, paths_inside
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import AnswerFormat
from adjudge.votes.sharing import TableLabels, is_free_text
from adjudge.votes.spelling import class_keys
from adjudge.votes.wording import counted, listing, quoted

GATHERED = "label"  # the name of the answers that `Schema.parts` hold together
MOST_REMEDIES = 4
_YES_AND_NO = (0, 1, "yes", "no", "y", "n", "ok", "right", "wrong", "correct", "incorrect")


def declared(table: RawTable, options: ReadOptions, role: str) -> list[Any]:
    """The columns that an option names."""
    found = list(dict.fromkeys(table.require(name, role) for name in as_list(options.get(role))))
    if len(found) > 1 and role in ("source", "label", "gold_label"):
        raise InputError(f"`{role}` names {counted(len(found), 'column')}. Name one.")
    return found


def one_of(found: Sequence[Any], option: str, role: str, table: RawTable) -> Any:
    """The one column that can have a role, or None. A nested path is only ever offered."""
    if len(found) > 1 or (found and found[0] not in table.columns):
        raise InputError(
            f"It is unclear which column of {table.origin} holds {role}. Name "
            f"{listing(found, 8, 'or')} as `{option}`.",
            {f"If it is {quoted(name)}": {option: name} for name in found[:MOST_REMEDIES]},
        )
    return found[0] if found else None


def gold_column(table: RawTable, named: Any, taken: Collection[Any], form: AnswerFormat) -> Any:
    """The column of known answers among votes or labels, if there is one."""
    if named is not None:
        if (name := table.require(named, "gold")) in taken:
            raise InputError(f"{quoted(name)} cannot be the gold and have another role too.")
        return name
    found = [name for name in table.named((*names.GOLD, *form.gold_names)) if name not in taken]
    return one_of(found, "gold", "the known answers", table)


def id_columns(table: RawTable, free: Collection[Any]) -> list[list[Any]]:
    """The columns that are named as ids: "item", those in the list, and those that end in "id"."""
    named = [n for n in table.named(names.ITEM) if names.name_key(n) not in names.ROW_NUMBERS]
    voters = (*names.SOURCE, *names.SOURCE_OR_SYSTEM)
    suffixed = [n for n in table.columns if names.is_id_name(n) and names.name_key(n) not in voters]
    tiers = table.named(["item"]), named, suffixed
    return [[name for name in tier if name in free] for tier in tiers]


def id_of_parts(table: RawTable, free: Collection[Any], form: AnswerFormat) -> tuple[Any, ...]:
    """Where the rows are parts of items, such as tokens, the column that names the whole."""
    named = [name for name in table.named(form.item_names) if name in free][:1]
    is_part = named and len(table[named[0]].distinct) < len(table)
    return tuple(named) if is_part else ()


def first_column_of_ids(table: RawTable, free: Collection[Any], labels: TableLabels) -> list[Any]:
    """The first column after any row numbers, if it gives each row a short name of its own."""
    first, *others = [n for n in table.columns if names.name_key(n) not in names.UNNAMED] or [None]
    has_index = table.index is not None and table.index.dtype.kind != "i"
    if first not in free or not others or has_index or names.is_metadata(first):
        return []
    head = as_values(table[first].take(slice(50)).distinct)
    # A frame has its index, so numbers in its first column may be any measurement.
    kinds = str if table.index is not None and not table.textual else str | int
    if not all(isinstance(value, kinds) and len(str(value).split()) < 3 for value in head):
        return []
    if not is_unique(table[first]) or len(table[first].distinct) < len(table):
        return []
    cells, *beside = (table[name].take(slice(50)).cells for name in (first, *others[:20]))
    if any(labels.form.vote_alike(cells, other) for other in beside):
        return []
    own = labels.of(first) if labels.form.spans_rows else class_keys(head)
    is_vote = (labels.form.spans_rows or not is_free_text(table[first])) and any(
        not set(own or ()).isdisjoint(labels.of(name) or ()) for name in others
    )
    return [] if is_vote else [first]


def label_paths(table: RawTable, columns: Iterable[Any], named: Collection[str]) -> list[str]:
    """The paths into nested cells that end in one of these names."""
    inside = ((name, path) for name in columns for path in paths_inside(name, table[name]))
    return [
        path for name, path in inside if "." in path[len(str(name)) :] and last_key(path) in named
    ]


def label_parts(table: RawTable, free: list[Any], form: AnswerFormat) -> tuple[Any, ...]:
    """The columns that each stand for a label, unless one column is named as the whole answer."""
    named = table.named((*names.LABEL, *names.GOLD, *form.label_names, *form.gold_names))
    parts = [] if set(named) & set(free) else form.parts(table, free)
    return tuple(parts) if len(parts) > 1 else ()


def label_columns(
    table: RawTable, free: Iterable[Any], labels: TableLabels, *, is_gold: bool = False
) -> list[Any]:
    """The columns and nested paths that could hold the one answer of each row.

    They are those with the name of a label, and those that share labels with the first of them.
    Where no column has such a name, they are all that hold labels. In gold, a column that is still
    blank counts too, and so does one of yes and no, which may say whether the first is right.
    """
    form, free = labels.form, list(free)
    plain = (*names.GOLD, *form.gold_names, *names.LABEL, *form.label_names)
    usable = [name for name in free if last_key(name) in plain or not names.is_metadata(name)]
    # The labels inside a list of spans are parts of one answer.
    nested = (*plain, *(names.LABEL_OR_TEXT if is_gold else ["score"]))
    paths = [] if form.opening.get("spans") else label_paths(table, usable, nested)
    usable = [name for name in usable if not any(path.startswith(f"{name}[") for path in paths)]
    named = [name for name in usable if last_key(name) in plain]
    may_vary = form.spans_rows or labels.parse  # sets and replies seldom repeat
    filled = [
        name
        for name in usable
        if labels.of(name) and (may_vary or name in named or not is_free_text(table[name]))
    ]
    found = [name for name in filled if name in named or names.may_be_gold(name)]
    found = found or [name for name in filled if last_key(name) in names.LABEL_OR_TEXT]
    if not found and not paths:
        # A sheet may not be filled in yet, and reading a column of replies says what is wrong.
        return named[:1] or filled
    in_use = (found and labels.of(found[0])) or ()
    # Small numbers and flags pass for numbered classes by chance, but not for the classes' words.
    words = {key for key in in_use if isinstance(key, str)}
    is_plainly_gold = bool(found) and names.name_key(found[0]) not in names.LABEL

    def is_rival(name: Any) -> bool:
        if names.is_id_name(name) or names.name_key(name) in names.TEXT:
            return False
        if labels.shares_with(name, words):
            return is_gold or not (names.never_votes(name) or _is_constant(table[name]))
        if not is_gold or name not in usable or is_plainly_gold:
            return False
        if not len(table[name].distinct):
            return name in named or names.may_be_gold(name)
        return not _is_constant(table[name]) and labels.shares_with(name, {*in_use, *_YES_AND_NO})

    return [*paths, *found, *(name for name in free if name not in found and is_rival(name))]


def _is_constant(column: Column) -> bool:
    return len(column.distinct) == 1 and column.codes.min() >= 0

"""Which columns of a table hold outputs."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.tasks.parsing.cells import Reader
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.text import Scores
from adjudge.votes import names
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable
from adjudge.votes.spelling import as_number, class_key, is_prose
from adjudge.votes.wording import listing

LABEL = (
    *names.LABEL,
    *("labels", "tag", "tags", "nertag", "nertags", "ner", "ranking", "order", "classes", "topics"),
    *("predictions", "pred", "predicted", "candidate"),
)
_RANK = ("rank", "place", "position")
_MARK = (
    *("value", "present", "ispresent", "applies", "selected", "checked", "probability", "prob"),
    *names.LABEL,
)
_MARKED = (*LABEL, "topic", "aspect", "attribute", "labelname", "tagname")
_MARKS = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}
WORD = ("token", "word", "form", "tokens", "words", "text", "lemma")
_SAMPLE = 2_000


@dataclass(frozen=True)
class Roles:
    """A column per source, or one for who voted and one for the vote."""

    sources: tuple[Any, ...] = ()
    source: Any = None
    label: Any = None

    @property
    def voting(self) -> tuple[Any, ...]:
        return self.sources or (() if self.label is None else (self.label,))


def find_roles(
    sheet: RawTable, taken: Collection[Any], options: ReadOptions, reader: Reader, *, single: bool
) -> Roles:
    """With `single`, the table holds finished labels. No `label` means a column for each label."""
    if sources := [sheet.require(name, "sources") for name in as_list(options.get("sources"))]:
        return Roles(tuple(dict.fromkeys(sources)))
    source, label = (
        None if options.get(role) is None else sheet.require(options.get(role), role)
        for role in ("source", "label")
    )
    free = [
        n for n in sheet.columns if n not in {*taken, source, label, *sheet.levels, *sheet.aside}
    ]
    if source is None and not single:
        named = [n for n in sheet.named(names.SOURCE) if n not in {*taken, label}]
        voting = voting_columns(sheet, free, reader, shared_only=True) if named else []
        source = next((name for name in named if name not in voting), None)
        free = [name for name in free if name != source]
    if label is None and (source is not None or single):
        label = next((name for name in sheet.named(LABEL) if name in free), None)
    if label is not None:
        return Roles((label,)) if source is None else Roles((), source, label)
    if (source is not None or single) and len(label_columns(sheet, free, reader)) > 1:
        return Roles((), source)
    voting = voting_columns(sheet, free, reader)
    if source is None and voting and not (single and len(voting) > 1):
        return Roles(tuple(voting))
    if len(voting) == 1:
        return Roles((), source, voting[0])
    raise InputError(
        f"It is unclear which columns of {sheet.origin} hold the {reader.kind.value}s: it has "
        f"{listing(sheet.columns, 12)}. Name them in `sources`, or with a row per vote name the "
        "`item`, `source` and `label` columns."
    )


def label_columns(sheet: RawTable, free: Sequence[Any], reader: Reader) -> list[Any]:
    """The columns that each stand for a label, and hold its mark or its rank."""
    if reader.kind not in (Kind.SET, Kind.RANKING):
        return []
    most = 1 if reader.kind is Kind.SET else len(free)

    def is_numeric(name: Any) -> bool:
        keys = map(class_key, as_values(sheet[name].distinct[:_SAMPLE]))
        return all(isinstance(key, int | float) and -1 <= key <= most for key in keys)

    if reader.listed:
        return [name for name in free if class_key(name) in map(class_key, reader.listed)]
    return [name for name in free if not names.is_bookkeeping(name) and is_numeric(name)]


def holds_single_labels(column: Column, reader: Reader) -> bool:
    cells = as_values(reader.frozen(column.take(slice(_SAMPLE))).distinct)
    several = (
        isinstance(c, tuple | frozenset) or (isinstance(c, str) and len(reader.parsed([c])[0]) > 1)
        for c in cells
    )
    return not any(several)


def degree_column(sheet: RawTable, reader: Reader) -> Any:
    """With a row per label, the column of its rank, or of whether it belongs to the set."""
    if reader.kind is Kind.RANKING:
        return next((n for n in sheet.named(_RANK) if numeric(sheet[n]) is not None), None)
    marks = [name for name in sheet.named(_MARK) if _are_marks(sheet[name])]
    labels = [name for name in sheet.named(_MARKED) if name not in marks]
    is_long = reader.kind is Kind.SET and labels and holds_single_labels(sheet[labels[0]], reader)
    return marks[0] if marks and is_long else None


def with_degrees(labels: Column, degrees: Column) -> Column:
    """Each row's label together with its degree."""
    numbers = degrees.mapped(map(_degree, as_values(degrees.distinct)))
    pairs = zip(labels.cells.tolist(), as_values(numbers.cells), strict=True)
    return Column(objects(None if pair[0] is None else Scores([pair]) for pair in pairs))


def _degree(value: Any) -> Any:
    return _MARKS.get(str(value).strip().lower(), as_number(value))


def _are_marks(column: Column) -> bool:
    degrees = list(map(_degree, as_values(column.distinct[:_SAMPLE])))
    return bool(degrees) and all(degree is not None and 0 <= degree <= 1 for degree in degrees)


def with_gathered(sheet: RawTable, labels: Sequence[Any]) -> RawTable:
    """The sheet with those columns as one, of outputs."""
    numbers = [sheet[n].mapped(map(class_key, as_values(sheet[n].distinct))).cells for n in labels]
    rows, blank = zip(*(as_values(cells) for cells in numbers), strict=True), (None,) * len(labels)
    said = objects(None if row == blank else Scores(zip(labels, row, strict=True)) for row in rows)
    rest = {name: column for name, column in sheet.columns.items() if name not in labels}
    note = f"Read a column per label, together called 'label': {listing(labels, 8)}."
    return replace(sheet, columns={**rest, "label": Column(said)}, notes=(*sheet.notes, note))


@dataclass(frozen=True)
class _Glimpse:
    labels: Counter[Hashable]
    is_prose: bool
    is_plain: bool  # one value in every row, as a column that describes the items has

    @property
    def is_varied(self) -> bool:
        return len(self.labels) > max(20, self.labels.total() / 4)


def voting_columns(
    sheet: RawTable, free: Sequence[Any], reader: Reader, *, shared_only: bool = False
) -> list[Any]:
    """The columns whose labels other columns use too, and any that can only be a rule's."""
    aside = {*sheet.named(WORD), *(n for n in free if names.is_bookkeeping(n))}
    seen = {name: _glimpse(sheet[name], reader) for name in free if name not in aside}
    seen = {name: one for name, one in seen.items() if not one.is_prose}
    usual = {name: one for name, one in seen.items() if not names.is_aside(name)}
    users = Counter(key for one in usual.values() for key in one.labels)
    users.update(2 * [class_key(name) for name in reader.listed or ()])

    def is_shared(name: Any) -> bool:
        labels, others = seen[name].labels, name in usual
        shared = sum(count for key, count in labels.items() if users[key] > others)
        return shared > (0.3 if name in usual else 0.99) * labels.total()

    shared = [name for name in seen if is_shared(name)]
    if shared_only:
        return shared
    lone = [name for name, one in usual.items() if not (one.is_varied and one.is_plain)]
    if shared:
        spans = reader.kind is Kind.SEQUENCE
        lone = [n for n in lone if not usual[n].labels or not (spans or usual[n].is_plain)]
        lone = [name for name in lone if not usual[name].is_varied]
    return [name for name in seen if name in shared or name in lone]


def _glimpse(column: Column, reader: Reader) -> _Glimpse:
    column = reader.frozen(column.take(slice(None, None, len(column) // _SAMPLE + 1)))
    cells, counts = as_values(column.distinct), column.counts.tolist()
    labels: Counter[Hashable] = Counter()
    key, prose = cache(class_key), cache(is_prose)
    n_prose, is_plain = 0, sum(counts) == len(column)
    for cell, count in zip(cells, counts, strict=True):
        if reader.is_silent(cell):
            is_plain = False
            continue
        try:
            words = [cell] if reader.kind is Kind.OTHER else reader.parsed([cell])[0]
        except InputError:
            words = [cell]
        words = [pair[0] for pair in words] if isinstance(words, Scores) else words
        words = [word if isinstance(word, Hashable) else None for word in words]
        n_prose += count * any(map(prose, words))
        is_plain &= len(words) == 1 and not isinstance(cell, tuple | frozenset)
        for word in words:
            labels[key(word)] += count
    return _Glimpse(labels, 2 * n_prose > sum(counts), is_plain)


def numeric(column: Column) -> np.ndarray[Any, Any] | None:
    """The column as numbers, where every cell is one."""
    if column.distinct.dtype.kind in "iuf":
        values = column.distinct.astype(float)
    else:
        values = np.array([as_number(value) for value in as_values(column.distinct)], float)
    cells = np.append(values, np.nan)[column.codes]
    return None if np.isnan(cells).any() else cells

"""Run rules and classifiers over items, and gather what they say."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import hstack

from adjudge.errors import InputError
from adjudge.votes import arrays, frames
from adjudge.votes.codebook import Codebook, listed_classes
from adjudge.votes.column import CodedColumn, Column, as_values, objects, typed
from adjudge.votes.encode import encode_again
from adjudge.votes.gold import item_columns
from adjudge.votes.ids import joint_ids
from adjudge.votes.items import shown_columns
from adjudge.votes.model import Votes
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw import RawVotes, raw_votes
from adjudge.votes.schema import Schema
from adjudge.votes.settle import finish
from adjudge.votes.spelling import class_key
from adjudge.votes.stack import blank_column
from adjudge.votes.table import SparseTable
from adjudge.votes.wording import quoted


class Row(dict[Any, Any]):
    """A row of a frame, as a rule sees it: both row["text"] and row.text work."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"the row has no column {name!r}") from None


@dataclass(frozen=True, eq=False)
class _SourceVotes:
    """The votes of one source: hard ones in `column`, or else `soft` ones."""

    column: Column
    classes: Sequence[Any] = ()
    abstained_with_minus_one: bool = False
    soft: Votes | None = None


def collect_votes(
    items: Any,
    sources: Mapping[Any, Any] | Iterable[Any],
    *,
    classes: Iterable[Any] | None = None,
    abstain: Any = None,
) -> Any:
    """Ask each source about each item.

    Args:
        items: A list, an array or a frame. Ids are positions, or a frame's id column or index.
        sources: Functions and fitted classifiers, in a list or by name. A function gets one item
            at a time, and returns a class, or None or -1 to abstain. A classifier gets all the
            items, and casts soft votes if it has `predict_proba`.
        classes: The classes in order, or "open". By default, all that occur, sorted.
        abstain: Other values that mean no vote.

    Returns:
        The votes, for `adjudge.label` or any other job. For open answers, they are a pandas frame
        with an `item`, a `source` and a `label` in each row.

    Examples:
        >>> rules = {"link": lambda text: "spam" if "http" in text else None}
        >>> collect_votes(["see http://example.org", "hello"], rules | {"all": lambda _: "ham"})
        Votes(2 items, 2 sources, 3 votes, 2 classes, 0 gold)
    """
    is_open = isinstance(classes, str) and classes == "open"
    named, listed = named_sources(sources), None if is_open else listed_classes(classes)
    if isinstance(items, str | Mapping) or not (
        isinstance(items, Iterable) or frames.is_frame(items)
    ):
        raise InputError(f"The items are a {type(items).__name__}. Give a list, array or frame.")
    items = items if hasattr(items, "shape") else list(items)
    outline, each = described_items(items)
    if is_open:
        return _open_answers(named, each(), outline, as_list(abstain))
    rules = [name for name, source in named.items() if not _is_classifier(source)]
    inputs = each() if rules else []
    parts = [
        _apply(name, source, inputs, outline, listed)
        if name in rules
        else _predict(name, source, items, outline)
        for name, source in named.items()
    ]
    known = {class_key(value): value for part in reversed(parts) for value in part.classes}
    if listed is None and -1 in known and any(part.abstained_with_minus_one for part in parts):
        raise InputError(
            "-1 is a class of a classifier, and a rule returns it too, perhaps to abstain. Return "
            "None to abstain, and list the `classes`."
        )
    raw = replace(
        outline,
        sources=typed(list(named)),
        columns=tuple(part.column for part in parts),
        shown=shown_columns(outline.details, {}),
        known=tuple(sorted(known.values(), key=lambda value: (isinstance(value, str), value))),
    )
    options: ReadOptions = {"abstain": abstain}
    votes = finish(raw, (), listed, options)
    return _with_soft(votes, parts, options) if any(part.soft for part in parts) else votes


def _open_answers(
    named: dict[Any, Any], inputs: Sequence[Any], outline: RawVotes, abstain: list[Any]
) -> Any:
    import pandas as pd

    rows = [
        (item, name, None if answer in abstain else answer)
        for name, source in named.items()
        for item, answer in zip(outline.items, _call(name, source, inputs, outline), strict=True)
    ]
    return pd.DataFrame(rows, columns=["item", "source", "label"], dtype=object)


def _with_soft(votes: Votes, parts: list[_SourceVotes], options: ReadOptions) -> Votes:
    codebook, k = Codebook(votes.classes, options["abstain"]), len(votes.classes)
    hard, blocks = votes.table.hot.tocsc(), []
    for place, part in enumerate(parts):
        if part.soft is None:
            blocks.append(hard[:, place * k : (place + 1) * k].tocsr())
        else:
            soft = replace(part.soft, items=votes.items, sources=votes.sources[place:][:1])
            blocks.append(encode_again(soft, codebook, options)[0].hot)
    return replace(votes, table=SparseTable(hstack(blocks, format="csr"), k))


def _is_classifier(source: Any) -> bool:
    return hasattr(source, "predict_proba") or hasattr(source, "predict")


def named_sources(sources: Any) -> dict[Any, Any]:
    if not isinstance(sources, Mapping):
        several = isinstance(sources, Iterable) and not _is_classifier(sources)
        listed, sources = list(sources) if several else [sources], {}
        for place, source in enumerate(listed):
            name = getattr(source, "__name__", None) or getattr(
                source, "name", type(source).__name__
            )
            name = f"rule {place}" if name == "<lambda>" else str(name)
            sources[f"{name} {place}" if name in sources else name] = source
    if not sources:
        raise InputError("There are no sources. Give at least one function or classifier.")
    for name, source in sources.items():
        if not callable(source) and not _is_classifier(source):
            raise InputError(
                f"The source {quoted(name)} is a {type(source).__name__}. Give a function or a "
                "fitted classifier."
            )
    return dict(sources)


def described_items(items: Any) -> tuple[RawVotes, Callable[[], Sequence[Any]]]:
    """The items' ids and details, and a way to list them one by one."""
    count = items.shape[0] if hasattr(items, "shape") else len(items)
    if not count:
        raise InputError("There are no items. Give at least one.")
    if frames.is_frame(items):
        table = frames.from_frame(items)
        item = item_columns(table, ())
        item = item if item and len(joint_ids([table[n] for n in item]).distinct) > 1 else ()
        details = tuple(name for name in table.columns if name not in item)
        outline = raw_votes(table, Schema(item, details=details))[0]
        if len(outline.items) != count:
            raise InputError(
                f"The ids under {quoted(item[0])} repeat or are blank. Give each row its own."
            )
        cells = (as_values(column.cells) for column in table.columns.values())
        return outline, lambda: [
            Row(zip(table.columns, row, strict=True)) for row in zip(*cells, strict=True)
        ]
    ids = frames.index_ids(items.index) if frames.is_pandas_series(items) else np.arange(count)
    if frames.library_of(items):
        items = frames.series_column(items).cells
    textual = isinstance(next(iter(items)), str)
    texts = {"text": objects(items)} if textual else {}
    return RawVotes(ids, objects([]), (), details=texts), lambda: list(items)


def _call(name: Any, rule: Any, inputs: Sequence[Any], outline: RawVotes) -> list[Any]:
    answers: list[Any] = []
    try:
        answers.extend(map(rule, inputs))
    except Exception as error:
        raise InputError(
            f"The source {quoted(name)} failed on the item {quoted(outline.items[len(answers)])} "
            f"({type(error).__name__}: {error}). Make it return None where it cannot tell."
        ) from error
    return answers


def _apply(
    name: Any, rule: Any, inputs: Sequence[Any], outline: RawVotes, classes: list[Any] | None
) -> _SourceVotes:
    raw = Column(objects(_call(name, rule, inputs, outline)))
    marks = arrays.snorkel_column(raw.distinct, classes)[0]
    column = CodedColumn(raw.recoded(marks.codes), marks.distinct)
    return _SourceVotes(column, abstained_with_minus_one=-1 in raw.distinct.tolist())


def _predict(name: Any, classifier: Any, items: Any, outline: RawVotes) -> _SourceVotes:
    soft = hasattr(classifier, "predict_proba")
    method = classifier.predict_proba if soft else classifier.predict
    try:
        answers = np.asarray(method(items))
    except Exception as error:
        row = _first_failure(method, items, len(outline.items))
        where = "these items" if row is None else f"the item {quoted(outline.items[row])}"
        raise InputError(
            f"The source {quoted(name)} failed on {where} ({type(error).__name__}: {error}). "
            "Check that it is fitted, and on items of this kind."
        ) from error
    known = as_list(getattr(classifier, "classes_", None))
    if answers.ndim != 1 + soft or len(answers) != len(outline.items):
        raise InputError(
            f"The source {quoted(name)} gave answers of the shape {answers.shape} for "
            f"{len(outline.items):,} items. It must choose among one set of classes for each."
        )
    if not soft:
        return _SourceVotes(arrays.snorkel_column(answers, known or None)[0], known)
    try:
        votes = arrays.from_probabilities(answers[:, None], known or None)
    except InputError as error:
        raise InputError(f"The source {quoted(name)} gave no probabilities. {error}") from error
    return _SourceVotes(blank_column(len(answers)), as_values(votes.classes), soft=votes)


def _first_failure(method: Any, items: Any, count: int) -> int | None:
    """By bisection, the first item that a classifier fails on, unless it fails on the last too."""

    def fails(start: int, stop: int) -> bool:
        try:
            method(getattr(items, "iloc", items)[start:stop])
        except Exception:
            return True
        return False

    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if fails(low, middle) else (middle, high)
    return None if not fails(low, high) or (low == 0 and fails(count - 1, count)) else low

"""Label Studio's JSON export, and its flat ones: CSV, TSV and JSON-MIN."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.io.exports.common import (
    NAMELESS,
    Export,
    Gathered,
    Record,
    choose_question,
    closed_questions,
    only_spans,
    read_note,
)
from adjudge.io.records import Document
from adjudge.votes.column import Column, as_values, objects, paired
from adjudge.votes.nested import decoded
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema, Tool
from adjudge.votes.wording import counted, listing, quoted

_IDS, _TIMES = ("id", "annotator", "annotationid"), ("createdat", "updatedat", "leadtime")
_KINDS = ("choices", "rating", "taxonomy", "number", "selected")
_REGION = {"start", "x", "points", "rle", "sequence"}  # the answer is about a part of the item
_NO_CLASS = "$NO CLASS$"  # stands for a cell of spans, regions or other structure
_WORK = ("annotations", "completions", "predictions")
_Answers = Iterator[tuple[str, Any]]  # each question, with its answer
_AFTER_REVIEW = ("updated", "accepted", "fixed_and_accepted")


def read_json(document: Document, options: ReadOptions) -> Export:
    found = Gathered("a Label Studio export", document.origin)
    tool, moved = _span_names(document, options) if options.get("spans") else None, Counter[str]()
    for place, task in enumerate(document):
        data = task.get("data") or {}
        answers: Callable[[Record], _Answers] = _answers
        if tool is not None:
            data = {**data, "text": data.get(tool.field)}
            answers = partial(_spans, question=tool.question, text=data["text"], moved=moved)
        row = found.item(task.get("id", place), fields=data)
        for annotation in task.get("annotations") or task.get("completions") or ():
            _annotate(found, row, annotation, answers)
        found.left_out.update("draft" for _ in task.get("drafts") or ())
        for prediction in () if options.get("by_people") else task.get("predictions") or ():
            if not isinstance(prediction, dict):  # only its number was exported
                found.left_out["unexported prediction"] += 1
                continue
            model = str(prediction.get("model_version") or "model")
            for question, label in answers(prediction):  # annotators go by numbers too
                found.vote(question, row, f"model {model}" if model.isdigit() else model, label)
    if tool is None and not found.answers() and any(_marks(document)):
        raise only_spans(document.origin)
    table, schema = found.export(options, *_on_moved(moved))
    return table, replace(schema, tool=tool or Tool())


def _marks(document: Document) -> Iterator[tuple[Record, Record]]:
    """Each result that marks a span, with its task's data."""
    for task in document:
        for work in chain(*(task.get(key) or () for key in _WORK)):
            results = work.get("result") or () if isinstance(work, dict) else ()
            yield from ((task.get("data") or {}, r) for r in results if _is_span(r.get("value")))


def _span_names(document: Document, options: ReadOptions) -> Tool:
    marks = list(_marks(document))
    if not marks:
        raise InputError(f"Nobody marks a span of a text in {document.origin}. Leave out `loss`.")
    question = choose_question((mark["from_name"] for _, mark in marks), options, document.origin)
    marks = [(data, mark) for data, mark in marks if mark["from_name"] == question][:200]
    target = marks[0][1].get("to_name", "text")
    usual = target if isinstance(marks[0][0].get(target), str) else "text"
    field = _text_field(((data, mark["value"]) for data, mark in marks), usual)
    return Tool("label-studio", question, target, field)


def _spans(work: Record, question: str, text: Any, moved: Counter[str]) -> _Answers:
    values = (r.get("value") for r in work.get("result") or () if r.get("from_name") == question)
    yield question, _spans_in(text, filter(_is_span, values), moved)


def _on_moved(moved: Counter[str]) -> list[str]:
    return [f"Moved {counted(n, 'span')} onto the words quoted." for n in moved.values() if n]


def _annotate(
    found: Gathered, row: int, annotation: Record, answers: Callable[[Record], _Answers]
) -> None:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        found.left_out["cancelled annotation"] += 1
    elif _is_rejected(annotation):
        found.left_out["rejected annotation"] += 1
    elif not annotation.get("result") and answers is _answers:  # to mark no span is an answer
        found.left_out["empty annotation"] += 1
    else:
        who = annotation.get("completed_by", NAMELESS)
        who = who.get("email") or who.get("id") if isinstance(who, dict) else who
        for question, label in answers(annotation):
            if annotation.get("ground_truth"):
                found.gold(question, row, label)
            else:
                found.vote(question, row, NAMELESS if who is None else who, label)


def _is_rejected(annotation: dict[str, Any]) -> bool:
    """Whether the latest review rejected it, and nobody has corrected it since."""
    reviews = [review for review in annotation.get("reviews") or () if isinstance(review, dict)]
    latest = max(reversed(reviews), key=lambda review: review.get("id", 0), default={})
    action = annotation.get("last_action")
    return action == "rejected" or (latest.get("accepted") is False and action not in _AFTER_REVIEW)


def _answers(annotation: Record) -> _Answers:
    for entry in annotation.get("result") or ():
        if (label := _label(entry.get("value") or {})) is not None:
            yield entry["from_name"], label


def _label(value: dict[str, Any]) -> Any:
    kind = next((kind for kind in _KINDS if kind in value), None)
    if kind is None or not _REGION.isdisjoint(value):
        return None
    if not isinstance(chosen := value[kind], list):
        return chosen
    # A taxonomy gives each choice as a path, and so do nested choices.
    return [" > ".join(path) if isinstance(path, list) else path for path in chosen]


def read_table(table: RawTable, options: ReadOptions) -> Export | None:
    if len(ids := table.named(_IDS)) != len(_IDS) or not table.named(_TIMES):
        return None
    own = table.named((*_IDS, *_TIMES, "agreement", "history", "reviews"))
    if options.get("spans"):
        return _span_table(table, ids, [n for n in table.columns if n not in own], options)
    rest = {name: _unpacked(column) for name, column in table.columns.items() if name not in own}
    tasks = table[ids[0]]
    # The data columns stand beside the questions; only answers differ between annotators.
    varying = [n for n in rest if len(paired(tasks, table[n]).distinct) > len(tasks.distinct)]
    asked = {name: rest[name] for name in rest if _NO_CLASS not in rest[name].distinct.tolist()}
    likely = closed_questions({name: asked[name] for name in varying or rest if name in asked})
    if not likely and len(asked) < len(rest) and not options.get("question"):
        raise only_spans(table.origin)
    label = choose_question(asked, options, table.origin, likely)
    details = tuple(name for name in asked if name != label)
    note = "This export drops predictions and ground truth; the JSON export keeps them."
    notes = (read_note("a Label Studio table", label), note)
    table = replace(table, columns={**table.columns, **rest})
    return table, Schema((ids[0],), source=ids[1], label=label, details=details, notes=notes)


def _span_table(table: RawTable, ids: list[Any], rest: list[Any], options: ReadOptions) -> Export:
    """Through the form of the JSON export. A blank is an annotation without a span."""
    tasks = []
    for item, who, *cells in zip(
        *(as_values(table[n].cells) for n in (*ids[:2], *rest)), strict=True
    ):
        data = dict(zip(rest, cells, strict=True))
        lists = {name: one for name, cell in data.items() if isinstance(one := decoded(cell), list)}
        result = [{"from_name": name, "value": one} for name in lists for one in lists[name]]
        work = [] if who in (None, "") or who != who else [{"completed_by": who, "result": result}]
        data = {name: cell for name, cell in data.items() if name not in lists}
        tasks.append({"id": item, "data": data, "annotations": work})
    return read_json(Document(tasks, table.origin), options)


def _unpacked(column: Column) -> Column:
    """All but a single choice keeps the form of the JSON export, in a CSV as its text."""

    def label(cell: Any) -> Any:
        is_json = isinstance(cell, str) and cell.startswith(('{"', '[{"'))
        value = decoded(cell) if is_json else cell
        entries = value if isinstance(value, list | tuple | np.ndarray) else [value]
        if not any(isinstance(entry, dict) for entry in entries):
            return cell
        found = _label(entries[0]) if len(entries) == 1 else None
        return _NO_CLASS if found is None else found

    return Column(objects(map(label, column.cells))) if column.cells.dtype == object else column


def _is_span(value: Any) -> bool:
    """Marks in audio, HTML and dialogues have other units, and say so with further keys."""
    return (
        isinstance(value, dict)
        and "labels" in value
        and all(type(value.get(end)) is int for end in ("start", "end"))
        and {"channel", "startOffset"}.isdisjoint(value)
    )


def _text_field(marks: Iterable[tuple[Mapping[str, Any], Record]], usual: str) -> str:
    """The field that most marks quote, given each with its task's data. An export does not say."""
    quoting = Counter(
        name
        for data, mark in marks
        for name, text in data.items()
        if mark.get("text") and isinstance(text, str)
        if text[mark["start"] : mark["end"]] == mark["text"]
    )
    return max([usual, *quoting], key=quoting.__getitem__)


def _spans_in(text: Any, marks: Iterable[Record], moved: Counter[str]) -> tuple[Any, ...]:
    """The marks as (start, end, type). One that misses the words it quotes moves to the nearest.

    Some versions count an emoji as two characters, or a Windows line break as one.
    """
    spans = []
    for mark in marks:
        start, end, words = mark["start"], mark["end"], mark.get("text")
        if isinstance(text, str) and words and words.strip() and text[start:end] != words:
            pattern = r"(?:\s|\\n)+".join(map(re.escape, words.replace("\\n", " ").split()))
            places = [match.span() for match in re.finditer(pattern, text)]
            if not places:
                raise InputError(
                    f"A span of the type {listing(mark['labels'])} quotes {quoted(words)}, which "
                    f"is not in the text {quoted(text)}. Export the tasks again, unedited."
                )
            start, end = min(places, key=lambda place: abs(place[0] - mark["start"]))
            moved["span"] += not mark["start"] <= start < end <= mark["end"]
        spans += [(start, end, name) for name in mark["labels"]]
    return tuple(spans)

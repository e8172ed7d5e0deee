"""Label Studio's JSON export, and its flat ones: CSV, TSV and JSON-MIN."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.io.exports.common import (
    Export,
    Gathered,
    choose_question,
    closed_questions,
    read_note,
)
from adjudge.io.records import Document
from adjudge.votes.column import Column, objects
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema

_IDS, _TIMES = ("id", "annotator", "annotationid"), ("createdat", "updatedat", "leadtime")
_KINDS = ("choices", "rating", "taxonomy", "number", "selected")
_REGION = {"start", "x", "points", "rle", "sequence"}  # the answer is about a part of the item
_NO_CLASS = "$NO CLASS$"  # stands for a cell of spans, regions or other structure
_AFTER_REVIEW = ("updated", "accepted", "fixed_and_accepted")


def read_json(document: Document, options: ReadOptions) -> Export:
    found = Gathered("a Label Studio export", document.origin)
    for place, task in enumerate(document):
        row = found.item(task.get("id", place), fields=task.get("data") or {})
        for annotation in task.get("annotations") or task.get("completions") or ():
            _annotate(found, row, annotation)
        found.left_out.update("draft" for _ in task.get("drafts") or ())
        for prediction in task.get("predictions") or ():
            if not isinstance(prediction, dict):  # only its number was exported
                found.left_out["unexported prediction"] += 1
                continue
            model = str(prediction.get("model_version") or "model")
            for question, label in _answers(prediction):  # annotators go by numbers too
                found.vote(question, row, f"model {model}" if model.isdigit() else model, label)
    return found.export(options)


def _annotate(found: Gathered, row: int, annotation: dict[str, Any]) -> None:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        found.left_out["cancelled annotation"] += 1
    elif _is_rejected(annotation):
        found.left_out["rejected annotation"] += 1
    elif not annotation.get("result"):
        found.left_out["empty annotation"] += 1
    else:
        who = annotation.get("completed_by", "annotator")
        who = who.get("email") or who.get("id") if isinstance(who, dict) else who
        for question, label in _answers(annotation):
            if annotation.get("ground_truth"):
                found.gold(question, row, label)
            else:
                found.vote(question, row, "annotator" if who is None else who, label)


def _is_rejected(annotation: dict[str, Any]) -> bool:
    """Whether the latest review rejected it, and nobody has corrected it since."""
    reviews = [review for review in annotation.get("reviews") or () if isinstance(review, dict)]
    latest = max(reversed(reviews), key=lambda review: review.get("id", 0), default={})
    action = annotation.get("last_action")
    return action == "rejected" or (latest.get("accepted") is False and action not in _AFTER_REVIEW)


def _answers(annotation: dict[str, Any]) -> Iterator[tuple[str, Any]]:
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
    rest = {name: _unpacked(column) for name, column in table.columns.items() if name not in own}
    tasks = table[ids[0]]
    # The data columns stand beside the questions; only answers differ between annotators.
    varying = [
        name
        for name in rest
        if len(np.unique(tasks.codes + (table[name].codes.astype(np.int64) << 32)))
        > len(tasks.distinct)
    ]
    asked = {name: rest[name] for name in rest if _NO_CLASS not in rest[name].distinct.tolist()}
    likely = closed_questions({name: asked[name] for name in varying or rest if name in asked})
    if not likely and len(asked) < len(rest) and not options.get("question"):
        raise InputError(
            f"The answers in {table.origin} mark spans or regions, and choose no class for a whole "
            "task. Give a table with a row per token and a column of tags per source."
        )
    label = choose_question(asked, options, table.origin, likely)
    details = tuple(name for name in asked if name != label)
    note = "This export drops predictions and ground truth; the JSON export keeps them."
    notes = (read_note("a Label Studio table", label), note)
    table = replace(table, columns={**table.columns, **rest})
    return table, Schema((ids[0],), source=ids[1], label=label, details=details, notes=notes)


def _unpacked(column: Column) -> Column:
    """All but a single choice keeps the form of the JSON export, in a CSV as its text."""

    def label(cell: Any) -> Any:
        value = cell
        if isinstance(cell, str) and cell.startswith(('{"', '[{"')):
            with suppress(ValueError):
                value = json.loads(cell)
        entries = value if isinstance(value, list | tuple | np.ndarray) else [value]
        if not any(isinstance(entry, dict) for entry in entries):
            return cell
        found = _label(entries[0]) if len(entries) == 1 else None
        return _NO_CLASS if found is None else found

    return Column(objects(map(label, column.cells))) if column.cells.dtype == object else column

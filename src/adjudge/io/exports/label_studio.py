"""Label Studio's JSON export, and its flat ones: CSV, TSV and JSON-MIN."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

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
_PACKED = tuple(f'{start}{{"{kind}"' for kind in _KINDS for start in ("", "["))


def read_json(document: Document, options: ReadOptions) -> Export | None:
    if not any(document.has("data", key) for key in ("annotations", "completions", "predictions")):
        return None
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
    elif annotation.get("last_action") == "rejected":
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


def _answers(annotation: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for entry in annotation.get("result") or ():
        if (label := _label(entry.get("value") or {})) is not None:
            yield entry["from_name"], label


def _label(value: dict[str, Any]) -> Any:
    kind = next((kind for kind in _KINDS if kind in value), None)
    if kind is None or not _REGION.isdisjoint(value):
        return None
    return [" > ".join(path) for path in value[kind]] if kind == "taxonomy" else value[kind]


def read_table(table: RawTable, options: ReadOptions) -> Export | None:
    if len(ids := table.named(_IDS)) != len(_IDS) or not table.named(_TIMES):
        return None
    own = table.named((*_IDS, *_TIMES, "agreement", "history"))
    rest = {name: _unpacked(column) for name, column in table.columns.items() if name not in own}
    table, tasks = replace(table, columns={**table.columns, **rest}), table[ids[0]]
    # The data columns stand beside the questions; only answers differ between annotators.
    varying = [
        name
        for name, column in rest.items()
        if len(np.unique(tasks.codes + (column.codes.astype(np.int64) << 32))) > len(tasks.distinct)
    ]
    likely = closed_questions({name: rest[name] for name in varying or rest})
    label = choose_question(rest, options, table.origin, likely)
    details = tuple(name for name in rest if name != label)
    note = "This export drops predictions and ground truth; the JSON export keeps them."
    notes = (read_note("a Label Studio table", label), note)
    return table, Schema((ids[0],), source=ids[1], label=label, details=details, notes=notes)


def _unpacked(column: Column) -> Column:
    """All but a single choice keeps the form of the JSON export, in a CSV as its text."""

    def label(cell: Any) -> Any:
        value = json.loads(cell) if isinstance(cell, str) and cell.startswith(_PACKED) else cell
        value = value[0] if isinstance(value, list | np.ndarray) and len(value) == 1 else value
        found = _label(value) if isinstance(value, dict) else None
        return cell if found is None else found

    return Column(objects(map(label, column.cells))) if column.cells.dtype == object else column

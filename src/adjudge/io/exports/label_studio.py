"""Label Studio's JSON and CSV exports."""

import json
from dataclasses import replace
from typing import Any

from adjudge.io.exports.common import Gathered, choose_column, long_ballots
from adjudge.io.records import Document
from adjudge.votes.ballots import Ballots
from adjudge.votes.layout import Layout
from adjudge.votes.options import ReadOptions
from adjudge.votes.sheet import Sheet

_OWN_COLUMNS = [
    "id",
    "annotator",
    "annotationid",
    "createdat",
    "updatedat",
    "leadtime",
    "agreement",
]


def read_json(document: Document, options: ReadOptions) -> Ballots | None:
    if not any(document.has("data", key) for key in ("annotations", "completions", "predictions")):
        return None
    found = Gathered("a Label Studio export", document.origin)
    for place, task in enumerate(document.records):
        item = task.get("id", place)
        found.item(item, task.get("data") or {})
        for annotation in task.get("annotations") or task.get("completions") or ():
            if annotation.get("was_cancelled") or annotation.get("skipped"):
                found.left_out["cancelled annotation"] += 1
                continue
            if not annotation.get("result"):
                found.left_out["empty annotation"] += 1
            who = annotation.get("completed_by")
            who = who.get("email") or who.get("id") if isinstance(who, dict) else who
            for question, label in _choices(annotation):
                if annotation.get("ground_truth"):
                    found.gold.append((question, item, label))
                else:
                    found.vote(question, item, who, label)
        found.left_out.update("draft" for _ in task.get("drafts") or ())
        for prediction in task.get("predictions") or ():
            for question, label in _choices(prediction) if isinstance(prediction, dict) else ():
                found.vote(question, item, prediction.get("model_version") or "model", label)
    return found.ballots(options)


def _choices(annotation: dict[str, Any]) -> list[tuple[str, Any]]:
    return [
        (entry["from_name"], entry["value"][kind])
        for entry in annotation.get("result") or ()
        for kind in ("choices", "rating")
        if kind in entry.get("value", ())
    ]


def read_table(sheet: Sheet, options: ReadOptions) -> Ballots | None:
    own = sheet.named(_OWN_COLUMNS)
    if len(sheet.named(_OWN_COLUMNS[:3])) < 3 or not sheet.named(_OWN_COLUMNS[3:6]):
        return None
    rest = [name for name in sheet.columns if name not in own]
    item, annotator = own[:2]
    # The data columns stand beside the questions; only answers differ between annotators.
    pairs = {
        n: set(zip(sheet[item].codes.tolist(), sheet[n].codes.tolist(), strict=True)) for n in rest
    }
    varying = [name for name in rest if len(pairs[name]) > len(sheet[item].distinct)]
    named = options.get("question") or options.get("label")
    label = choose_column(sheet, rest if named else varying or rest, options)
    answers = sheet[label].mapped(map(_unpacked, sheet[label].distinct))
    sheet = replace(sheet, columns={**sheet.columns, label: answers})
    details = tuple(name for name in rest if name != label)
    note = "This export drops predictions and ground truth; the JSON export keeps them."
    layout = Layout((item,), source=annotator, label=label, details=details)
    return long_ballots(sheet, layout, "a Label Studio table", note)


def _unpacked(cell: Any) -> Any:
    """Several choices, and ratings, are written as JSON."""
    if isinstance(cell, str) and cell.startswith('{"choices"'):
        return json.loads(cell)["choices"]
    if isinstance(cell, str) and cell.startswith('[{"rating"'):
        return [entry["rating"] for entry in json.loads(cell)]
    return cell

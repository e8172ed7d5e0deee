"""Prodigy's annotations as JSON Lines."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

from adjudge.errors import InputError
from adjudge.io.exports.common import NAMELESS, Export, Gathered, only_spans
from adjudge.io.records import Document
from adjudge.votes.options import ReadOptions
from adjudge.votes.schema import Tool

_DRAWN = ("ner_manual", "spans_manual", "pos_manual", "relations", "image_manual", "audio_manual")


def read(document: Document, options: ReadOptions) -> Export:
    found = Gathered("a Prodigy export", document.origin)
    spans, answer = options.get("spans"), _spans if options.get("spans") else _label
    ids = (line["_input_hash"] for line in document) if spans else _ids(document)
    for line, name in zip(document, ids, strict=True):
        view = line.get("view_id", line.get("_view_id"))
        if not spans and "options" not in line and view in _DRAWN:
            raise only_spans(document.origin)
        if spans and view not in (None, "blocks", "review", *_DRAWN[:4]):
            raise InputError(
                f"{document.origin} comes from the interface {view!r}, in which nobody marks all "
                "the spans of a text. Leave out `loss`, or export a set made with ner.manual."
            )
        data = {key: line[key] for key in ("id", "text", "image", "html") if key in line}
        meta = line["meta"] if isinstance(line.get("meta"), dict) else {}
        row = found.item(name, fields=meta | data)
        question = "" if spans else line.get("label", "")
        for version in line.get("versions") or [line]:
            label, own = (
                answer(version, found),
                version.get("_annotator_id") or version.get("_session_id"),
            )
            sessions = version.get("sessions") if version is not line else None
            for who in (sessions or [own or NAMELESS]) if label is not None else ():
                found.vote(question, row, who, label)
        if line.get("versions"):  # a review, which mostly settles disputes: no random sample
            found.gold(question, row, answer(line, found), "learn")
    table, schema = found.export(options)
    return table, replace(schema, tool=Tool("prodigy"))


def _ids(document: Document) -> list[Any]:
    """Each line's item: its input, or its task where one input has several for one question.

    Tasks are the same if their hashes are, or if they show the same spans and options in any order.
    """
    subjects: dict[Any, Any] = {}
    tasks: dict[Any, dict[Any, Any]] = defaultdict(dict)
    lines = []
    for line in document:
        text, task = line["_input_hash"], line.get("_task_hash", line["_input_hash"])
        spans = [(s.get("start"), s.get("end"), s.get("label")) for s in line.get("spans") or ()]
        if (text, task) not in subjects:
            choices = (json.dumps(option, sort_keys=True) for option in line.get("options") or ())
            subjects[text, task] = (*spans, *sorted(choices))
        asked = tasks[text, line.get("label")]
        is_span = bool(spans) and "options" not in line and "label" not in line
        first = asked.setdefault(subjects[text, task], task)
        lines.append((task, task, asked) if is_span else (text, first, asked))
    return [shared if len(asked) == 1 else own for shared, own, asked in lines]


def _label(line: dict[str, Any], found: Gathered) -> Any:
    answer = line["answer"].strip().lower()
    if answer not in ("accept", "reject", "ignore"):
        raise ValueError(f"the answer {answer!r} is not accept, reject or ignore")
    if answer == "ignore" or (answer == "reject" and "options" in line):
        found.left_out["ignored line" if answer == "ignore" else "rejected line"] += 1
        return None
    return line.get("accept", []) if "options" in line else answer


def _spans(line: dict[str, Any], found: Gathered) -> Any:
    if (answer := line["answer"].strip().lower()) != "accept":
        found.left_out[{"ignore": "ignored line", "reject": "rejected line"}[answer]] += 1
        return None
    return tuple((span["start"], span["end"], span["label"]) for span in line.get("spans") or ())

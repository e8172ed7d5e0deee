"""Prodigy's annotations as JSON Lines."""

import json
from collections import defaultdict
from typing import Any

from adjudge.errors import InputError
from adjudge.io.exports.common import (
    Export,
    Gathered,
)
from adjudge.io.records import Document
from adjudge.votes.options import ReadOptions

_DRAWN = ("ner_manual", "spans_manual", "pos_manual", "image_manual", "audio_manual", "relations")


def read(document: Document, options: ReadOptions) -> Export:
    found = Gathered("a Prodigy export", document.origin)
    for line, name in zip(document, _ids(document), strict=True):
        if "options" not in line and line.get("view_id", line.get("_view_id")) in _DRAWN:
            raise InputError(
                f"{document.origin} holds spans that the annotators marked, and no choice of a "
                "class. Give a table with a row per token and a column of tags per source."
            )
        data = {key: line[key] for key in ("id", "text", "image", "html") if key in line}
        meta = line["meta"] if isinstance(line.get("meta"), dict) else {}
        row = found.item(name, fields=meta | data)
        question = line.get("label", "")
        for version in line.get("versions") or [line]:
            label, own = (
                _label(version, found),
                version.get("_annotator_id") or version.get("_session_id"),
            )
            sessions = version.get("sessions") if version is not line else None
            for who in (sessions or [own or "annotator"]) if label is not None else ():
                found.vote(question, row, who, label)
        if line.get("versions"):  # a review, which mostly settles disputes: no random sample
            found.gold(question, row, _label(line, found), "learn")
    return found.export(options)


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

"""Argilla's records, nested or flattened."""

from typing import Any

from adjudge.io.exports.common import Gathered
from adjudge.io.records import Document
from adjudge.votes.ballots import Ballots
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.names import is_aside
from adjudge.votes.options import ReadOptions
from adjudge.votes.roles import vocabulary
from adjudge.votes.sheet import Sheet

_USERS = ".responses.users"


def read_json(document: Document, options: ReadOptions) -> Ballots | None:
    if not (document.has("fields", "responses") or document.has("fields", "suggestions")):
        flat = any(
            isinstance(r, dict) and any(k.endswith(_USERS) for k in r)
            for r in document.records[:50]
        )
        return read_table(document.as_table(), options) if flat else None
    found = Gathered("an Argilla export", document.origin)
    for record in document.records:
        item = record["id"]
        found.item(item, record.get("fields") or {})
        for question, responses in (record.get("responses") or {}).items():
            for response in responses:
                _respond(
                    found,
                    question,
                    item,
                    response["user_id"],
                    response["value"],
                    response.get("status"),
                )
        for question, guess in (record.get("suggestions") or {}).items():
            found.vote(question, item, guess.get("agent") or "suggestion", guess["value"])
    return _finish(found, options)


def read_table(sheet: Sheet, options: ReadOptions) -> Ballots | None:
    questions = [n.removesuffix(_USERS) for n in map(str, sheet.columns) if n.endswith(_USERS)]
    if not questions:
        return None
    found = Gathered("an Argilla export", sheet.origin)
    cells = (as_values(column.cells) for column in sheet.columns.values())
    fields = [n for n in sheet.columns if "." not in n and n not in ("id", "status", "_server_id")]
    for values in zip(*cells, strict=True):
        row = dict(zip(sheet.columns, values, strict=True))
        found.item(item := row["id"], {name: row[name] for name in fields})
        for question in questions:
            users, labels = row[question + _USERS] or [], row[f"{question}.responses"] or []
            if isinstance(users, str):
                raise TypeError("its lists were saved as text")
            states = row.get(f"{question}.responses.status") or [None] * len(users)
            for user, label, status in zip(users, labels, states, strict=True):
                _respond(found, question, item, user, label, status)
            if (guess := row.get(f"{question}.suggestion")) is not None:
                found.vote(
                    question, item, row.get(f"{question}.suggestion.agent") or "suggestion", guess
                )
    return _finish(found, options)


def _respond(found: Gathered, question: str, item: Any, user: Any, label: Any, status: Any) -> None:
    if status in ("draft", "discarded"):
        found.left_out[f"{status} response"] += 1
    else:
        found.vote(question, item, user, label)


def _finish(found: Gathered, options: ReadOptions) -> Ballots:
    """Records do not say which questions ask for free text, but their answers do."""
    likely = [
        question
        for question in dict.fromkeys(vote[0] for vote in found.votes)
        if not is_aside(question)
        and vocabulary(Column(objects(v[3] for v in found.votes if v[0] == question)), {""})
    ]
    return found.ballots(options, likely or None)

"""Argilla's records, nested or flattened."""

from typing import Any

from adjudge.io.exports.common import Export, Gathered, closed_questions
from adjudge.io.records import Document
from adjudge.votes.column import as_values
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable

_USERS = ".responses.users"


def read_json(document: Document, options: ReadOptions) -> Export:
    found = Gathered("an Argilla export", document.origin)
    for record in document:
        row = found.item(
            record["id"], fields=(record.get("metadata") or {}) | (record.get("fields") or {})
        )
        for question, responses in (record.get("responses") or {}).items():
            for response in responses or ():
                label, status = response.get("value"), response.get("status")
                _respond(found, question, row, response["user_id"], label, status)
        for question, guess in (record.get("suggestions") or {}).items():
            if guess:
                found.vote(question, row, guess.get("agent") or "suggestion", guess["value"])
    note = "This export does not mark drafts and discarded responses; the flattened one does."
    return found.export(options, note, likely=closed_questions(found.answers()))


def read_table(table: RawTable, options: ReadOptions) -> Export | None:
    questions = [n.removesuffix(_USERS) for n in map(str, table.columns) if n.endswith(_USERS)]
    if not questions:
        return None
    found = Gathered("an Argilla export", table.origin)
    cells = (as_values(column.cells) for column in table.columns.values())
    fields = [n for n in table.columns if "." not in n and n not in ("id", "status", "_server_id")]
    for values in zip(*cells, strict=True):
        record = dict(zip(table.columns, values, strict=True))
        row = found.item(record["id"], fields={name: record[name] for name in fields})
        for question in questions:
            users, labels, states = (
                _listed(record.get(f"{question}.responses{end}"))
                for end in (".users", "", ".status")
            )
            for user, label, status in zip(
                users, labels, states or [None] * len(users), strict=True
            ):
                _respond(found, question, row, user, label, status)
            if (guess := record.get(f"{question}.suggestion")) is not None and guess == guess:
                agent = record.get(f"{question}.suggestion.agent")
                found.vote(
                    question, row, agent if agent and agent == agent else "suggestion", guess
                )
    return found.export(options, likely=closed_questions(found.answers()))


def _listed(cell: Any) -> list[Any]:
    if isinstance(cell, str):
        raise TypeError("its lists were saved as text")
    return [] if cell is None or isinstance(cell, float) else as_list(cell)


def _respond(found: Gathered, question: str, row: int, user: Any, label: Any, status: Any) -> None:
    if status in ("draft", "discarded"):
        found.left_out[f"{status} response"] += 1
    else:
        found.vote(question, row, user, label)

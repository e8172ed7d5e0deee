"""Argilla's records, nested or flattened."""

from typing import Any

from adjudge.io.exports.common import Gathered
from adjudge.io.records import Document
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.names import is_aside
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.roles import vocabulary

_USERS = ".responses.users"


def read_json(document: Document, options: ReadOptions) -> RawVotes | None:
    if not (document.has("fields", "responses") or document.has("fields", "suggestions")):
        return None
    found = Gathered("an Argilla export", document.origin)
    for record in document:
        row = found.item(
            record["id"], (record.get("metadata") or {}) | (record.get("fields") or {})
        )
        for question, responses in (record.get("responses") or {}).items():
            for said in responses or ():
                _respond(found, question, row, said["user_id"], said["value"], said.get("status"))
        for question, guess in (record.get("suggestions") or {}).items():
            if guess:
                found.vote(question, row, guess.get("agent") or "suggestion", guess["value"])
    note = "This export does not mark drafts and discarded responses; the flattened one does."
    return found.ballots(options, _likely(found), note)


def read_table(sheet: RawTable, options: ReadOptions) -> RawVotes | None:
    questions = [n.removesuffix(_USERS) for n in map(str, sheet.columns) if n.endswith(_USERS)]
    if not questions:
        return None
    found = Gathered("an Argilla export", sheet.origin)
    cells = (as_values(column.cells) for column in sheet.columns.values())
    fields = [n for n in sheet.columns if "." not in n and n not in ("id", "status", "_server_id")]
    for values in zip(*cells, strict=True):
        record = dict(zip(sheet.columns, values, strict=True))
        row = found.item(record["id"], {name: record[name] for name in fields})
        for question in questions:
            users, labels, states = (
                _listed(record.get(f"{question}.responses{end}"))
                for end in (".users", "", ".status")
            )
            for user, label, status in zip(
                users, labels, states or [None] * len(users), strict=True
            ):
                _respond(found, question, row, user, label, status)
            if (guess := record.get(f"{question}.suggestion")) is not None:
                agent = record.get(f"{question}.suggestion.agent")
                found.vote(
                    question, row, agent if agent and agent == agent else "suggestion", guess
                )
    return found.ballots(options, _likely(found))


def _listed(cell: Any) -> list[Any]:
    if isinstance(cell, str):
        raise TypeError("its lists were saved as text")
    return [] if cell is None or isinstance(cell, float) else as_list(cell)


def _respond(found: Gathered, question: str, row: int, user: Any, label: Any, status: Any) -> None:
    if status in ("draft", "discarded"):
        found.left_out[f"{status} response"] += 1
    else:
        found.vote(question, row, user, label)


def _likely(found: Gathered) -> list[Any] | None:
    """Records do not say which questions ask for free text, but their answers do."""
    return [
        question
        for question, votes in found.votes.items()
        if not is_aside(question) and vocabulary(Column(objects(vote[2] for vote in votes)), {""})
    ] or None

"""Amazon Mechanical Turk's batch results."""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.io.exports.common import (
    Export,
    choose_question,
    closed_questions,
    holds,
    prefixed,
    read_note,
)
from adjudge.votes.column import CodedColumn, Column, as_values, objects
from adjudge.votes.nested import spread
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable, from_records
from adjudge.votes.schema import Schema
from adjudge.votes.wording import counted


def read(table: RawTable, options: ReadOptions) -> Export | None:
    hit, worker = table.find("HITId"), table.find("WorkerId")
    if hit is None or worker is None or not prefixed(table, "answer"):
        return None
    rejected = np.zeros(len(table), bool)
    for status in table.named(["assignmentstatus"]):
        rejected |= holds(table[status], "rejected")
    for reason in table.named(["reject"]):
        rejected |= table[reason].where(str(text).strip() != "" for text in table[reason].distinct)
    if rejected.any():
        table = table.take(~rejected, f"Left out {counted(int(rejected.sum()), 'rejected row')}.")
    answers = _with_groups_joined(_answers(table))
    table = replace(table, columns={**table.columns, **answers})
    label = choose_question(answers, options, table.origin, closed_questions(answers))
    inputs, note = tuple(prefixed(table, "input")), read_note("MTurk results", label)
    return table, Schema((hit,), source=worker, label=label, details=inputs, notes=(note,))


def _answers(table: RawTable) -> dict[str, Column]:
    """A column for each field of the form, also where they come as one JSON text."""
    answers = prefixed(table, "answer")
    packed = answers.get("Answer.taskAnswers")
    if (
        packed is None
        or not len(table)
        or not all(str(cell).startswith("[") for cell in packed.distinct)
    ):
        return answers
    forms = [{"Answer": json.loads(cell)[0] if cell else None} for cell in packed.cells]
    del answers["Answer.taskAnswers"]
    return answers | dict(spread(from_records(forms, table.origin)).columns)


def _with_groups_joined(answers: dict[str, Column]) -> dict[str, Column]:
    """Radio buttons come as a column of true and false for each option, and are one question."""
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    flags = [
        name
        for name, column in answers.items()
        if {str(value).lower() for value in as_values(column.distinct)} <= {"true", "false"}
    ]
    n_values = Counter(name.rpartition(".")[0] for name in flags)
    for name in flags:
        # A column is Answer.<name>.<value>. The buttons share a name, or each has its own.
        field, _, value = name.rpartition(".")
        outer, _, button = field.rpartition(".")
        if outer:
            question = field if n_values[field] > 1 else outer
            groups[question][name] = button if value == "on" else value
    for question, options in groups.items():
        on = np.array([holds(answers[name], "true") for name in options])
        if 1 < len(options) == len(set(options.values())) and on.sum(axis=0).max(initial=0) == 1:
            chosen = CodedColumn(
                np.where(on.any(axis=0), on.argmax(axis=0), -1), objects(options.values())
            )
            answers = {name: column for name, column in answers.items() if name not in options}
            answers[question] = chosen.take(slice(None))
    return answers

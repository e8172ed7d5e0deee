"""Amazon Mechanical Turk's batch results."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.io.exports.common import choose_column, holds, item_of, long_ballots, prefixed
from adjudge.io.records import Document
from adjudge.votes.column import CodedColumn, Column, as_values, objects
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.wording import counted


def read(sheet: RawTable, options: ReadOptions) -> RawVotes | None:
    hit, worker = sheet.find("HITId"), sheet.find("WorkerId")
    if hit is None or worker is None or not prefixed(sheet, "answer"):
        return None
    rejected = np.zeros(len(sheet), bool)
    for status in sheet.named(["assignmentstatus"]):
        rejected |= holds(sheet[status], "rejected")
    for reason in sheet.named(["reject"]):
        rejected |= sheet[reason].where(str(text).strip() != "" for text in sheet[reason].distinct)
    if rejected.any():
        sheet = sheet.take(~rejected, f"Left out {counted(int(rejected.sum()), 'rejected row')}.")
    answers = _with_groups_joined(_answers(sheet))
    sheet = replace(sheet, columns={**sheet.columns, **answers})
    label, inputs = choose_column(sheet, list(answers), options), tuple(prefixed(sheet, "input"))
    layout = Schema(item_of(sheet, options, hit), source=worker, label=label, details=inputs)
    return long_ballots(sheet, layout, "MTurk results")


def _answers(sheet: RawTable) -> dict[str, Column]:
    """A column for each field of the form, also where they come as one JSON text."""
    answers = {name: sheet[name] for name in prefixed(sheet, "answer")}
    packed = answers.get("Answer.taskAnswers")
    if (
        packed is None
        or not len(sheet)
        or not all(str(cell).startswith("[") for cell in packed.distinct)
    ):
        return answers
    forms = [{"Answer": json.loads(cell)[0] if cell else None} for cell in packed.cells]
    del answers["Answer.taskAnswers"]
    return answers | dict(Document(forms, sheet.origin).as_table().columns)


def _with_groups_joined(answers: dict[str, Column]) -> dict[str, Column]:
    """Radio buttons come as a column of true and false for each option, and are one question."""
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, column in answers.items():
        if {str(value).lower() for value in as_values(column.distinct)} <= {"true", "false"}:
            question, _, option = name.removesuffix(".on").rpartition(".")
            groups[question][name] = option
    for question, options in groups.items():
        on = np.array([holds(answers[name], "true") for name in options])
        has_buttons = question != "Answer" or all(name.endswith(".on") for name in options)
        if len(options) > 1 and has_buttons and on.sum(axis=0).max(initial=0) == 1:
            chosen = CodedColumn(
                np.where(on.any(axis=0), on.argmax(axis=0), -1), objects(options.values())
            )
            answers = {name: column for name, column in answers.items() if name not in options}
            answers[question] = chosen.take(slice(None))
    return answers

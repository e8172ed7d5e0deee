"""Toloka's results as TSV."""

from dataclasses import replace

import numpy as np

from adjudge.io.exports.common import (
    PURPOSE,
    Export,
    choose_question,
    closed_questions,
    constant,
    holds,
    prefixed,
    read_note,
)
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.wording import counted


def read(table: RawTable, options: ReadOptions) -> Export | None:
    worker, outputs = table.find("ASSIGNMENT:worker_id"), prefixed(table, "output")
    if worker is None or not outputs:
        return None
    dropped = np.zeros(len(table), bool)
    for status in table.named(["assignmentstatus"]):
        dropped |= holds(table[status], "rejected", "skipped", "expired", "active")
    for verdict in table.named(["acceptverdict"]):  # a review that is yet to be uploaded
        dropped |= table[verdict].where(str(v).strip() == "-" for v in table[verdict].distinct)
    if dropped.any():
        rows = counted(int(dropped.sum()), "row")
        table = table.take(~dropped, f"Left out {rows} of rejected or unfinished work.")
    label = choose_question(outputs, options, table.origin, closed_questions(outputs))
    inputs = tuple(prefixed(table, "input"))
    item = tuple(table.named(["assignmenttaskid"])) or inputs or (table.require("INPUT", "item"),)
    notes: tuple[str, ...] = (read_note("Toloka results", label),)
    gold = table.find("GOLDEN" + label[len("OUTPUT") :])
    if gold is not None and len(table[gold].distinct):
        notes += ("Control tasks are picked by hand, so they serve for learning, not the audit.",)
    table = replace(table, columns={**table.columns, PURPOSE: constant("learn", len(table))})
    return table, Schema(
        item, source=worker, label=label, gold=gold, purpose=PURPOSE, details=inputs, notes=notes
    )

"""Toloka's results as TSV."""

from dataclasses import replace

import numpy as np

from adjudge.io.exports.common import choose_column, holds, item_of, long_ballots, prefixed
from adjudge.votes.model import Purpose
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.wording import counted


def read(sheet: RawTable, options: ReadOptions) -> RawVotes | None:
    worker, outputs = sheet.find("ASSIGNMENT:worker_id"), prefixed(sheet, "output")
    if worker is None or not outputs:
        return None
    dropped = np.zeros(len(sheet), bool)
    for status in sheet.named(["assignmentstatus"]):
        dropped |= holds(sheet[status], "rejected", "skipped", "expired", "active")
    for verdict in sheet.named(["acceptverdict"]):  # a review that is yet to be uploaded
        dropped |= sheet[verdict].where(str(v).strip() == "-" for v in sheet[verdict].distinct)
    if dropped.any():
        rows = counted(int(dropped.sum()), "row")
        sheet = sheet.take(~dropped, f"Left out {rows} of rejected or unfinished work.")
    inputs, label = prefixed(sheet, "input"), choose_column(sheet, outputs, options)
    item = item_of(sheet, options, *(sheet.named(["assignmenttaskid"]) or inputs))
    item = item or (sheet.require("INPUT", "item"),)
    gold = sheet.find("GOLDEN" + label[len("OUTPUT") :])
    layout = Schema(item, source=worker, label=label, gold=gold, details=tuple(inputs))
    ballots = long_ballots(sheet, layout, "Toloka results")
    if gold is None or not len(sheet[gold].distinct):
        return ballots
    control = replace(
        ballots.answers[0], purposes=np.full(len(ballots.answers[0].labels), Purpose.LEARN, np.int8)
    )
    note = "Control tasks are picked by hand, so they serve for learning and not for the audit."
    return replace(ballots, answers=(control,), notes=(*ballots.notes, note))

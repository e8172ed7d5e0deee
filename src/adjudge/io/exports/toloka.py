"""Toloka's results as TSV."""

from dataclasses import replace

import numpy as np

from adjudge.io.exports.common import choose_column, holds, long_ballots, prefixed
from adjudge.votes.ballots import Ballots
from adjudge.votes.layout import Layout
from adjudge.votes.model import Purpose
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.sheet import Sheet
from adjudge.votes.wording import counted


def read(sheet: Sheet, options: ReadOptions) -> Ballots | None:
    worker, outputs = sheet.find("ASSIGNMENT:worker_id"), prefixed(sheet, "output")
    if worker is None or not outputs:
        return None
    for status in sheet.named(["assignmentstatus"]):
        dropped = holds(sheet[status], "rejected", "skipped", "expired", "active")
        if dropped.any():
            rows = counted(int(dropped.sum()), "row")
            sheet = sheet.take(~dropped, f"Left out {rows} of rejected or unfinished work.")
    inputs, label = prefixed(sheet, "input"), choose_column(sheet, outputs, options)
    item = [sheet.require(name, "item") for name in as_list(options.get("item"))]
    item = item or sheet.named(["assignmenttaskid"]) or inputs or [sheet.require("INPUT", "item")]
    gold = sheet.find("GOLDEN" + label[len("OUTPUT") :])
    layout = Layout(tuple(item), source=worker, label=label, gold=gold, details=tuple(inputs))
    ballots = long_ballots(sheet, layout, "Toloka results")
    if gold is None or not len(sheet[gold].distinct):
        return ballots
    control = replace(
        ballots.answers[0], purposes=np.full(len(ballots.answers[0].labels), Purpose.LEARN, np.int8)
    )
    note = "Control tasks are picked by hand, so they serve for learning and not for the audit."
    return replace(ballots, answers=(control,), notes=(*ballots.notes, note))

"""Amazon Mechanical Turk's batch results."""

import numpy as np

from adjudge.io.exports.common import choose_column, holds, long_ballots, prefixed
from adjudge.votes.ballots import Ballots
from adjudge.votes.layout import Layout
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.sheet import Sheet
from adjudge.votes.wording import counted


def read(sheet: Sheet, options: ReadOptions) -> Ballots | None:
    hit, worker, answers = sheet.find("HITId"), sheet.find("WorkerId"), prefixed(sheet, "answer")
    if hit is None or worker is None or not answers:
        return None
    rejected = np.zeros(len(sheet), bool)
    for status in sheet.named(["assignmentstatus"]):
        rejected |= holds(sheet[status], "rejected")
    for reason in sheet.named(["reject"]):
        rejected |= sheet[reason].where(str(text).strip() != "" for text in sheet[reason].distinct)
    if rejected.any():
        sheet = sheet.take(~rejected, f"Left out {counted(int(rejected.sum()), 'rejected row')}.")
    item = tuple(sheet.require(name, "item") for name in as_list(options.get("item"))) or (hit,)
    label = choose_column(sheet, answers, options)
    layout = Layout(item, source=worker, label=label, details=tuple(prefixed(sheet, "input")))
    return long_ballots(sheet, layout, "MTurk results")

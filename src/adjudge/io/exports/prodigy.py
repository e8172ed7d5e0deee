"""Prodigy's annotations as JSON Lines."""

from adjudge.io.exports.common import Gathered
from adjudge.io.records import Document
from adjudge.votes.ballots import Ballots
from adjudge.votes.options import ReadOptions


def read(document: Document, options: ReadOptions) -> Ballots | None:
    if not document.has("_input_hash", "answer"):
        return None
    found = Gathered("a Prodigy export", document.origin)
    for line in document.records:
        item, answer = line["_input_hash"], line["answer"].strip().lower()
        who = line.get("_annotator_id") or line.get("_session_id") or "annotator"
        found.item(item, {key: line[key] for key in ("text", "image", "html") if key in line})
        if answer not in ("accept", "reject", "ignore"):
            raise ValueError(f"the answer {answer!r} is not accept, reject or ignore")
        if answer == "ignore" or (answer == "reject" and "options" in line):
            found.left_out["ignored line" if answer == "ignore" else "rejected line"] += 1
        elif "options" in line:
            found.vote(line.get("label", ""), item, who, line.get("accept"))
        else:
            found.vote(line.get("label", ""), item, who, answer)
    return found.ballots(options)

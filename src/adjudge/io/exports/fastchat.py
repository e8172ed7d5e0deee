"""FastChat's judgments, of single answers and of pairs, and its arena's battles."""

from typing import Any

from adjudge.io.exports.common import Gathered, item_of, long_ballots
from adjudge.io.records import Document
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema

_FAILED = "$ERROR$"


def read_json(document: Document, options: ReadOptions) -> RawVotes | None:
    if not document.has("question_id", "judge", "g1_winner") and not (
        document.has("question_id", "judge", "model", "score", "turn")
    ):
        return None
    found = Gathered("FastChat judgments", document.origin)
    for line in document:
        judge = " | ".join(line["judge"]) if isinstance(line["judge"], list) else line["judge"]
        # Pairs that were decided by two scores show their turn only in the name of the prompt.
        about = {
            "question_id": line["question_id"],
            "turn": line.get("turn", 1 + judge.endswith("multi-turn")),
        }
        about |= {key: line[key] for key in ("model", "model_1", "model_2") if key in line}
        row = found.item(" | ".join(map(str, about.values())), about)
        for question, source, label in _judgments(line, judge):
            found.vote(question, row, source, _FAILED if label in (-1, "error") else label)
    return found.ballots(options)


def _judgments(line: dict[str, Any], judge: str) -> list[tuple[str, str, Any]]:
    if "g1_winner" not in line:
        return [("score", judge, line["score"])]
    if "m1_score" in line:  # one judgment stands for both games, and names a winner if it fails
        failed = -1 in (line["m1_score"], line["m2_score"])
        return [("winner", judge, _FAILED if failed else line["g1_winner"])]
    # Each pair is judged in both orders, which makes two sources of one judge.
    return [
        ("winner", judge, line["g1_winner"]),
        ("winner", f"{judge} | swapped", line["g2_winner"]),
    ]


def read_table(sheet: RawTable, options: ReadOptions) -> RawVotes | None:
    if not sheet.columns.keys() >= {"question_id", "model_a", "model_b", "judge", "winner"}:
        return None
    about = [
        name for name in ("question_id", "turn", "model_a", "model_b") if name in sheet.columns
    ]
    layout = Schema(
        item_of(sheet, options, *about), source="judge", label="winner", details=tuple(about)
    )
    return long_ballots(sheet, layout, "FastChat battles")

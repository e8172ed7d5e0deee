"""FastChat's judgments, of single answers and of pairs, and its arena's battles."""

from typing import Any

from adjudge.io.exports.common import FAILED, Export, Gathered
from adjudge.io.records import Document
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema


def read_json(document: Document, options: ReadOptions) -> Export:
    are_pairs = any("g1_winner" in line for line in document.head)
    systems = ("model_1", "model_2") if are_pairs else ("model",)
    found = Gathered("FastChat judgments", document.origin, ("question_id", "turn", *systems))
    for line in document:
        judge = " | ".join(line["judge"]) if isinstance(line["judge"], list) else line["judge"]
        # Pairs that were decided by two scores show their turn only in the name of the prompt.
        turn = line.get("turn", 2 if judge.endswith("multi-turn") else 1)
        row = found.item(line["question_id"], turn, *(line[key] for key in systems), fields={})
        for question, source, label in _judgments(line, judge):
            found.vote(question, row, source, FAILED if label in (-1, "error") else label)
    return found.export(options)


def _judgments(line: dict[str, Any], judge: str) -> list[tuple[str, str, Any]]:
    if "g1_winner" not in line:
        return [("score", judge, line["score"])]
    if "m1_score" in line:  # one judgment stands for both games, and names a winner if it fails
        failed = -1 in (line["m1_score"], line["m2_score"])
        return [("winner", judge, FAILED if failed else line["g1_winner"])]
    # Each pair is judged in both orders, which makes two sources of one judge.
    return [
        ("winner", judge, line["g1_winner"]),
        ("winner", f"{judge} | swapped", line["g2_winner"]),
    ]


def read_table(table: RawTable, options: ReadOptions) -> Export | None:
    if not table.columns.keys() >= {"question_id", "model_a", "model_b", "judge", "winner"}:
        return None
    ids = tuple(n for n in ("question_id", "turn", "model_a", "model_b") if n in table.columns)
    note = "Read FastChat battles."
    return table, Schema(ids, source="judge", label="winner", details=ids, notes=(note,))

"""FastChat's judgments, of single answers and of pairs."""

from adjudge.io.exports.common import Gathered
from adjudge.io.records import Document
from adjudge.votes.ballots import Ballots
from adjudge.votes.options import ReadOptions

_FAILED = "$ERROR$"


def read(document: Document, options: ReadOptions) -> Ballots | None:
    if not document.has("question_id", "judge", "g1_winner") and not (
        document.has("question_id", "judge", "model", "score", "turn")
    ):
        return None
    found = Gathered("FastChat judgments", document.origin)
    for line in document.records:
        about = {
            k: line[k] for k in ("question_id", "turn", "model", "model_1", "model_2") if k in line
        }
        item, judge = " | ".join(map(str, about.values())), line["judge"]
        judge = " | ".join(judge) if isinstance(judge, list) else judge
        found.item(item, about)
        if "g1_winner" in line:
            # Each pair is judged in both orders, which makes two sources of one judge.
            for game, source in ("g1_winner", judge), ("g2_winner", f"{judge} | swapped"):
                found.vote("winner", item, source, _FAILED if line[game] == "error" else line[game])
        else:
            found.vote("score", item, judge, _FAILED if line["score"] == -1 else line["score"])
    return found.ballots(options)

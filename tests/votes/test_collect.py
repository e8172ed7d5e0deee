import numpy as np
import pandas as pd
import pytest

from adjudge import InputError, collect_votes


class Hard:
    classes_ = np.array(["spam", "ham"])

    def predict(self, items):
        return [self.classes_[int(len(item) > 2)] for item in items]


class Soft(Hard):
    def predict_proba(self, items):
        return np.tile([0.75, 0.25], (len(items), 1))


def short(text):
    return "spam" if len(text) < 3 else None


def test_rules_abstain_with_none_or_minus_one():
    votes = collect_votes(["hi", "hello"], [short, lambda text: -1 if text == "hi" else "ham"])
    assert votes.sources.tolist() == ["short", "rule 1"]
    assert votes.table.codes.tolist() == [[1, -1], [-1, 0]]
    assert votes.details["text"].tolist() == ["hi", "hello"]


def test_classifiers_vote_by_their_classes():
    votes = collect_votes(["hi", "hello"], {"rule": short, "hard": Hard(), "soft": Soft()})
    assert votes.classes.tolist() == ["ham", "spam"]
    assert votes.table.hot.toarray().tolist() == [
        [0, 1, 0, 1, 0.25, 0.75],
        [0, 0, 1, 0, 0.25, 0.75],
    ]


def test_rules_see_the_rows_of_a_frame():
    frame = pd.DataFrame({"id": ["x", "y"], "size": [1, 9]})
    votes = collect_votes(frame, [lambda row: row.size > 5, lambda row: row["size"] > 0])
    assert (votes.items.tolist(), votes.table.codes.tolist()) == (["x", "y"], [[0, 1], [1, 1]])


@pytest.mark.parametrize("source", [short, Hard()])
def test_a_failure_names_the_source_and_the_item(source):
    with pytest.raises(InputError, match=r"'mine' failed on the item 2 \(TypeError"):
        collect_votes(["a", "b", 3, "d"], {"mine": source})

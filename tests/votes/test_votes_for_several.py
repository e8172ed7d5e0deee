import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge.io import load_votes

CLASSES = ["cat", "dog", "owl"]


def shares(votes):
    return votes.table.hot.toarray().reshape(votes.n_items, votes.n_sources, -1).tolist()


@pytest.mark.parametrize(
    "vote", [{"cat", "dog"}, frozenset(["cat", "dog"]), "cat|dog", "Cat or dog", "{cat, dog}"]
)
@pytest.mark.parametrize("classes", [None, CLASSES])
def test_a_vote_for_several_is_shared_evenly(vote, classes):
    rows = [[vote, "cat"], ["owl", "dog"]] * 2
    for given in rows, pd.DataFrame(rows, columns=["a", "b"]):
        votes = load_votes(given, classes=classes)
        assert votes.classes.tolist() == CLASSES
        assert shares(votes) == [[[0.5, 0.5, 0], [1, 0, 0]], [[0, 0, 1], [0, 1, 0]]] * 2


def test_votes_against_classes_rule_them_out(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text("item,a,b\nx,not cat,not dog\ny,Not owl,not cat\nz,not dog or owl,not owl\n")
    assert adjudge.label(path, classes=CLASSES).labels.tolist() == ["owl", "dog", "cat"]


def test_a_denial_stays_a_class_unless_the_classes_leave_it_out():
    rows = [["relevant", "partly relevant"], ["not relevant", "not relevant"]]
    votes = load_votes(rows)
    assert "not relevant" in votes.classes
    assert any("list the `classes`" in note for note in votes.notes)
    assert load_votes([["spam", "not spam"]]).notes == ()


def test_a_class_that_the_gold_uses_is_no_set():
    votes = load_votes([["cat", "dog"], ["cat or dog", "cat"]], {1: "cat or dog"})
    assert "cat or dog" in votes.classes


def test_lists_in_a_long_table_need_the_classes():
    frame = pd.DataFrame({"item": [1, 1], "source": ["a", "b"], "label": [["cat", "dog"], ["dog"]]})
    assert adjudge.label(frame, classes=CLASSES).labels.tolist() == ["dog"]
    with pytest.raises(adjudge.InputError, match="several choices"):
        adjudge.label(frame)


def test_a_set_with_an_unlisted_class_is_refused():
    with pytest.raises(adjudge.InputError, match="not eel"):
        load_votes([["not eel", "cat"]], classes=CLASSES)


def test_denials_improve_the_labels():
    rng = np.random.default_rng(0)
    truth, names = rng.integers(3, size=600), np.array(CLASSES, object)
    plain = names[
        np.where(rng.random((600, 2)) < 0.5, truth[:, None], rng.integers(3, size=(600, 2)))
    ]
    denials = "not " + names[(truth[:, None] + rng.integers(1, 3, size=(600, 3))) % 3]
    without, both = (
        adjudge.label(v, classes=CLASSES) for v in (plain, np.hstack([plain, denials]))
    )
    assert np.mean(both.labels == names[truth]) > np.mean(without.labels == names[truth]) + 0.15

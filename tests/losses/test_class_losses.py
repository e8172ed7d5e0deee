import numpy as np
import pandas as pd
import pytest

from adjudge import InputError
from adjudge.losses import Absolute, Costs, ZeroOne, as_loss


def test_costs_follow_their_classes_into_another_order():
    costs = Costs([[0, 1, 7], [10, 0, 8]], classes=["ok", "bad"]).over(["bad", "ok"])
    assert costs.matrix.tolist() == [[0, 10, 8], [1, 0, 7]]
    assert costs.decisions == ("bad", "ok", "action 1")


def test_a_frame_of_costs_is_matched_by_name():
    frame = pd.DataFrame({"ask": [3, 3], "bad": [1, 0], "ok": [0, 10]}, index=["ok", "bad"])
    costs = Costs(frame).over(["ok", "bad"])
    assert costs.matrix.tolist() == [[0, 1, 3], [10, 0, 3]]
    assert costs.actions == ("ask",)


def test_among_equals_the_first_class_wins():
    loss, proba = ZeroOne().over("abc"), np.array([[0.1 + 0.2, 0.3, 0.3], [0.2, 0.2, 0.6]])
    assert loss.decide(proba).tolist() == [0, 2]


def test_absolute_measures_numbers_by_value_and_names_by_order():
    first, last = np.array([0]), np.array([2])
    assert Absolute().over([1, 2, 10])(first, last) == [9]
    assert Absolute().over(["low", "mid", "high"])(first, last) == [2]


def test_absolute_does_not_just_count_beliefs_above_a_half():
    assert Absolute().over(range(4)).decode(np.array([[0.4, 0.9, 0.2]])) == [2]


def test_what_users_may_give_as_a_loss():
    assert as_loss(None) == as_loss("zero-one") == ZeroOne()
    assert as_loss("absolute") == Absolute()
    assert as_loss([[0, 1], [2, 0]]).span == (0, 2)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: as_loss("hinge"), "No loss is named"),
        (lambda: Costs([[0, "x"], [1, 0]]), "no matrix of numbers"),
        (lambda: Costs([[0], [1]]), r"shape \(2, 1\)"),
        (lambda: Costs([[0, np.inf], [1, 0]]), r"\[0, 1\]"),
        (lambda: Costs(np.eye(2), classes="abc"), "3 classes"),
        (lambda: Costs(np.eye(2, 3), classes="ab", actions="a"), "twice"),
        (lambda: Costs(np.eye(2), classes="ab").over("ac"), "classes here"),
        (lambda: Costs(np.eye(2)).over("abc"), "2 rows"),
        (lambda: Costs(pd.DataFrame({"a": [0, 1], "c": [1, 0]}, index=["a", "b"])), "no such"),
    ],
)
def test_bad_costs_are_explained(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()

"""Pairwise preferences: win rates, strengths and the judges' lean to a position."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import adjudge

VERSUS = ("left_system", "right_system")


def battles(n=1_500, lean=0.8):
    """The strongest system, 'w', mostly meets the next strongest."""
    rng = np.random.default_rng(0)
    first = rng.choice(4, n, p=[0.2, 0.3, 0.3, 0.2])
    second = np.where(first == 0, 1, 1 + (first + rng.integers(0, 2, n)) % 3)
    first, second = np.where(rng.random(n) < 0.5, [first, second], [second, first])
    strength, names = np.array([1.3, 1.0, -0.5, -1.5]), np.array(list("wxyz"))
    lead = strength[first] - strength[second] + rng.logistic(size=n)
    table = pd.DataFrame({"left_system": names[first], "right_system": names[second]})
    table["usual"] = np.where(lead + lean + rng.normal(size=n) > 0, "a", "b")
    table["reversed"] = np.where(-lead + lean + rng.normal(size=n) > 0, "a", "b")
    return table, pd.Series(np.where(lead > 0, "a", "b"))


def test_strengths_are_those_of_a_logistic_regression_and_allow_for_the_rivals():
    votes, truth = battles()
    board = adjudge.evaluate(votes, truth, versus=VERSUS, sources=["usual"])
    table = board.to_frame().set_index("system").sort_index()
    sides = pd.get_dummies(votes[VERSUS[0]]) * 1 - pd.get_dummies(votes[VERSUS[1]])
    fit = LogisticRegression(C=10, fit_intercept=False, tol=1e-8).fit(sides, truth == "a")
    np.testing.assert_allclose(table["strength"], fit.coef_[0], atol=1e-3)
    assert (table["estimate"].idxmax(), table["strength"].idxmax()) == ("x", "w")
    assert "'w' is likely the best" in " ".join(board.notes)
    assert board.head_to_head("w", "x")["estimate"] == pytest.approx(expit(0.3), abs=0.06)


def test_swapped_verdicts_are_flipped_back_and_show_the_lean():
    votes, truth = battles()
    gold = truth.sample(200, random_state=0)
    options = {"versus": VERSUS, "sources": ["usual", "reversed"]}
    board = adjudge.evaluate(votes, gold, swapped={"reversed": "usual"}, **options)
    judges, first = board.judges(), (votes[["usual", "reversed"]] == "a").to_numpy()
    np.testing.assert_allclose(judges["position_bias"], first.mean() - 0.5)
    np.testing.assert_allclose(judges["consistency"], np.mean(first[:, 0] != first[:, 1]))
    assert (judges["correlation"] > 0.5).all()
    alone = adjudge.evaluate(votes, gold, swapped="reversed", **options).judges()
    np.testing.assert_allclose(alone["position_bias"], first.mean() - 0.5, atol=0.06)
    table = board.to_frame().set_index("system")
    true = adjudge.evaluate(votes, truth, **options).to_frame().set_index("system")["estimate"]
    assert true.between(table["low"][true.index], table["high"][true.index]).all()


def test_a_winner_may_be_named_and_leagues_that_never_meet_get_no_strengths():
    votes = {"left_system": list("ppq" * 4 + "rs" * 4), "right_system": list("qqp" * 4 + "sr" * 4)}
    votes["judge"] = ["a"] * 20
    gold = ["p", "tie", "p"] * 4 + ["s", "s"] * 4
    board = adjudge.evaluate(votes, gold, versus=VERSUS, sources=["judge"])
    rates = board.to_frame().set_index("system")["estimate"]
    assert rates.to_dict() == pytest.approx({"s": 1, "p": 5 / 6, "q": 1 / 6, "r": 0})
    assert "strength" not in board.columns and "never meet" in " ".join(board.notes)


def test_bare_numbers_do_not_say_who_won():
    votes, truth = battles(50)
    with pytest.raises(adjudge.InputError, match="Write a, b or tie"):
        adjudge.evaluate(votes, 1 * (truth == "b"), versus=VERSUS, sources=["usual"])


def test_fastchat_judgments_bring_both_orders(tmp_path):
    votes, _ = battles(200)
    winner = {"a": "model_1", "b": "model_2"}
    lines = [
        {
            "question_id": row.Index,
            "model_1": row.left_system,
            "model_2": row.right_system,
            "g1_winner": winner[row.usual],
            "g2_winner": winner["b" if row.reversed == "a" else "a"],
            "judge": ["gpt-4", "pair-v2"],
            "turn": 1,
        }
        for row in votes.itertuples()
    ]
    (path := tmp_path / "pair.jsonl").write_text("\n".join(map(json.dumps, lines)))
    board = adjudge.evaluate(path, versus=("model_1", "model_2"))
    first = (votes[["usual", "reversed"]] == "a").to_numpy().mean()
    np.testing.assert_allclose(board.judges()["position_bias"], first - 0.5)
    assert board.to_frame()["system"].iloc[-1] == "z"

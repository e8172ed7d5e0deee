import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from typer.testing import CliRunner

import adjudge
from adjudge.cli import app


@pytest.fixture
def search(sim):
    """Two rules for a rare class and one against it, which are too few to show how rare it is."""
    truth = sim.truth(5000, (96, 4))
    rates = np.where(truth[:, None] == 1, [0.7, 0.6, 0.1], [0.1, 0.08, 0.3])
    return np.where(sim.rng.random(rates.shape) < rates, [1, 1, 0], -1), truth


@pytest.mark.parametrize("method", ["auto", "dawid-skene"])
def test_a_rough_balance_sets_how_common_a_rare_class_is(search, method):
    votes, truth = search
    result = adjudge.label(votes, class_balance={1: 0.05}, method=method)
    assert result.proba[:, 1].mean() == pytest.approx(truth.mean(), abs=0.03)
    assert np.mean(result.labels != truth) < 0.045


def test_a_balance_settles_what_the_votes_cannot(sim):
    votes = sim.votes(sim.truth(3000), [0.75] * 2)
    tied = votes[:, 0] != votes[:, 1]
    for common in 0, 1:
        labels = adjudge.label(votes, class_balance={common: 0.75}).labels
        assert (labels[tied] == common).all()


def test_a_balance_counts_among_very_many_classes(sim):
    votes = sim.votes(sim.truth(600, [1] * 400), [0.8] * 3, 400)
    votes[0] = -1
    shares = np.where(np.arange(400) == 7, 5.0, 1.0)
    assert adjudge.label(votes, classes=range(400), class_balance=shares).labels[0] == 7


@pytest.mark.parametrize("n_gold", [0, 40])
def test_a_true_balance_does_not_hurt_where_the_votes_show_it(sim, n_gold):
    truth = sim.truth(4000, (6, 3, 1))
    votes, gold = sim.votes(truth, [0.8, 0.75, 0.7, 0.7], 3), sim.gold(truth, n_gold)
    plain, told = (
        np.mean(adjudge.label(votes, gold, class_balance=balance).labels != truth)
        for balance in (None, [0.55, 0.33, 0.12])
    )
    assert told < plain + 0.005


def test_every_interface_and_form_gives_the_same(search, tmp_path):
    votes = search[0]
    expected = adjudge.label(votes, class_balance={0: 0.95, 1: 0.05}).proba
    for form in {1: 0.05}, {"1": 5, "0": 95}, [19, 1], pd.Series({1: 0.05, 0: 0.95}):
        np.testing.assert_allclose(adjudge.label(votes, class_balance=form).proba, expected)
    model = clone(adjudge.LabelModel(class_balance={1: 0.05}))
    np.testing.assert_allclose(adjudge.label(votes, method=model).proba, expected)
    np.testing.assert_allclose(model.fit(votes).predict_proba(votes), expected)

    path, out = tmp_path / "votes.csv", tmp_path / "labels.csv"
    pd.DataFrame(np.array(["ham", "spam", ""])[votes], columns=[*"abc"]).to_csv(
        path, index_label="id"
    )
    line = ["label", str(path), "--class-balance", "spam=0.05", "--out", str(out)]
    assert CliRunner().invoke(app, line).exit_code == 0
    np.testing.assert_allclose(pd.read_csv(out)["confidence"], expected.max(axis=1), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"class_balance": {"x": 0.5, "w": 0.5}}, "names 'w'"),
        ({"class_balance": {"x": 0.5}}, "no share for 'y' and 'z'"),
        ({"class_balance": {"x": 20, "y": 30}}, "no share for 'z'"),
        ({"class_balance": {"x": -0.1, "y": 0.3}}, "share -0.1"),
        ({"class_balance": {"x": np.nan, "y": 0.3}}, "share nan"),
        ({"class_balance": {"x": "half", "y": 0.3}}, "share 'half'"),
        ({"class_balance": [1, 0, 0]}, "two classes"),
        ({"class_balance": [0.5, 0.5]}, "list 3 shares"),
        ({"class_balance": 0.5}, "must map"),
        ({"class_balance": [1, 1, 1], "method": "majority"}, "Only the methods"),
        ({"class_balance": [1, 1, 1], "loss": "f1"}, "no `class_balance`"),
    ],
)
def test_a_bad_balance_names_its_cause(options, cause):
    with pytest.raises(adjudge.InputError, match=cause):
        adjudge.label([["x", "x"], ["y", "z"], ["z", "z"], ["y", "y"]], **options)

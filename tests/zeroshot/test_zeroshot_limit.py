"""The zero-shot limit and its classifiers, against enumeration and the textbook programme."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.base import clone
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer

from adjudge import InputError
from adjudge.zeroshot import DirectAttributePrediction, MinimaxClassifier, lower_bound, solver
from adjudge.zeroshot.interior_point import ClassScores
from adjudge.zeroshot.search import highest_total

ROOT = Path(__file__).parents[2]
textbook = runpy.run_path(ROOT / "benchmarks" / "zeroshot.py")["textbook"]


def random_table(seed, k=None, d=None):
    rng = np.random.default_rng(seed)
    k, d = k or rng.integers(2, 8), d or rng.integers(1, 6)
    table = rng.uniform(-0.3, 1.2, (k, d)).clip(0, 1).round(1 if seed % 2 else 9)
    return table, rng.dirichlet(np.ones(k)) if seed % 3 else np.full(k, 1 / k)


def worst_error(choose, table, priors):
    """The worst case of a rule, class by class over the distributions with the table's means."""
    corners = np.array(list(product([0, 1], repeat=table.shape[1])))
    proba, moments = choose(corners), np.vstack([np.ones(len(corners)), corners.T])
    right = [linprog(proba[:, j], A_eq=moments, b_eq=[1, *row]).fun for j, row in enumerate(table)]
    return 1 - priors @ right


@pytest.mark.parametrize(
    ("table", "priors", "error", "matching"),
    [
        ([[0.8, 0.5], [0.3, 0.4]], None, 0.25, 0.25),
        ([[0.8, 0.5], [0.3, 0.4]], [0.75, 0.25], 0.225, 0.225),
        ([[0.9], [0.5], [0.1]], None, 0.4, 0.2),
        (0.2 + 0.6 * np.eye(3), None, 1 / 3, 2 / 15),
        ([[0.3, 0.6]], None, 0, 0),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], None, 0, 0),
        (np.empty((3, 0)), [0.5, 0.3, 0.2], 0.5, 0.3),
        (np.full((50, 4), 0.3), None, 0.98, 0.5),
        ([[0.8], [0.5], [0.3]], [0.5, 0, 0.5], 0.25, 0.25),
    ],
)
def test_worked_values(table, priors, error, matching):
    limit = lower_bound(table, priors)
    assert (limit.low, limit.high, limit.matching) == pytest.approx(
        (error, error, matching), abs=2e-7
    )
    assert limit.exact


@pytest.mark.parametrize("seed", range(16))
def test_the_limit_is_the_textbook_one_and_the_classifier_attains_it(seed):
    table, priors = random_table(seed)
    model = MinimaxClassifier(table, priors=priors).fit()
    limit = model.limit_
    assert limit.exact
    assert limit.low == pytest.approx(textbook(table, priors), abs=2e-7)
    assert limit.matching <= limit.low + 2e-7
    assert worst_error(model.predict_proba, table, priors) == pytest.approx(limit.high, abs=2e-7)
    fixed = worst_error(lambda X: np.eye(len(table))[model.predict(X)], table, priors)
    assert fixed <= 2 * limit.high + 2e-7
    pair = limit.confusable[0]
    two = [pair.first, pair.second]
    assert pair.error == pytest.approx(textbook(table[two], priors[two] / priors[two].sum()))


def test_many_classes_are_surveyed_and_still_exact():
    table, priors = random_table(0, k=15, d=6)
    limit = lower_bound(table, priors)
    assert limit.exact
    assert limit.low == pytest.approx(textbook(table, priors), abs=2e-7)


def test_idle_columns_change_nothing_and_new_ones_never_hurt():
    table, priors = random_table(4, k=5, d=4)
    before = lower_bound(table[:, :3], priors).low
    idle = np.column_stack([table[:, :3], table[:, 0], 1 - table[:, 1], np.full(5, 0.4)])
    assert lower_bound(idle, priors).low == pytest.approx(before, abs=2e-7)
    assert lower_bound(table, priors).low < before


@pytest.mark.parametrize("ticks", [1, 10, 40, 100, None])
def test_a_bracket_holds_wherever_the_work_stops(ticks, monkeypatch):
    table, priors = random_table(2, k=9, d=5)
    if ticks is None:
        monkeypatch.setattr(solver, "_MOST_TOGETHER", 5)
        monkeypatch.setattr(solver, "_GROUP_SIZE", 5)
    clock = iter(range(10**9))
    with monkeypatch.context() as patch:
        patch.setattr(solver.time, "monotonic", lambda: next(clock))
        model = MinimaxClassifier(table, priors=priors, time_limit=ticks or 10**6).fit()
    limit = model.limit_
    assert 0 < limit.low <= textbook(table, priors) + 1e-7
    assert worst_error(model.predict_proba, table, priors) <= limit.high + 1e-7
    assert limit.exact != ("between" in str(limit))
    assert not limit.exact or ticks > 10


@pytest.mark.parametrize("seed", range(6))
def test_the_search_finds_the_highest_total(seed):
    rng = np.random.default_rng(seed)
    slopes = rng.normal(size=(11, 8))
    scores = ClassScores(rng.uniform(0, 1 + seed, 11) - slopes.clip(min=0).sum(axis=1), slopes)
    highest = scores.totals(np.array(list(product([False, True], repeat=11)))).max()
    top, sets = highest_total(scores, 0.0, np.inf)
    assert top == pytest.approx(highest)
    assert scores.totals(sets).max() == pytest.approx(highest)


def test_an_attribute_is_worth_what_dropping_it_costs():
    table, priors = random_table(8, k=5, d=4)
    limit = lower_bound(table, priors)
    rises = [textbook(np.delete(table, i, 1), priors) - limit.low for i in range(4)]
    worth = limit.attribute_worth()
    assert worth[0].attribute == np.argmax(rises)
    for row in worth:
        assert row.low == row.high == pytest.approx(rises[row.attribute], abs=1e-6)
    for row in limit.attribute_worth(time_limit=1e-9):
        assert row.low == 0 <= rises[row.attribute] + 1e-6 <= row.high + 2e-6


def test_a_new_attribute_should_separate_the_twins():
    table = pd.DataFrame(
        [[0.9, 0.1], [0.1, 0.9], [0.12, 0.85], [0.1, 0.1]], index=["cat", "horse", "zebra", "eel"]
    )
    limit = lower_bound(table)
    best = limit.pairs_to_separate(3)[0]
    after = textbook(np.column_stack([table, [0.5, 1, 0, 0.5]]), np.full(4, 0.25))
    assert (best.first, best.second) == ("horse", "zebra")
    assert best.low == best.high == pytest.approx(limit.low - after, abs=1e-6)


def test_direct_prediction_is_naive_bayes_on_hard_detections():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 300, p=[0.5, 0.3, 0.2])
    X = rng.random((300, 4)) < rng.uniform(0.2, 0.8, (3, 4))[y]
    bayes = BernoulliNB().fit(X, y)
    model = DirectAttributePrediction(np.exp(bayes.feature_log_prob_), priors=np.bincount(y) / 300)
    assert model.fit().predict_proba(X) == pytest.approx(bayes.predict_proba(X))
    unsure = model.table_.priors @ model.table_.chances
    assert model.predict_proba([unsure])[0] == pytest.approx(model.table_.priors)


@pytest.mark.parametrize("estimator", [MinimaxClassifier, DirectAttributePrediction])
def test_estimators_follow_names_and_work_in_pipelines(estimator):
    table = pd.DataFrame(
        {"wings": [0.9, 0.0, 0.5], "fins": [0.1, 1, 0.5]}, ["bird", "fish", "yeti"]
    )
    model = estimator(table, priors={"Fish": 0.5, "bird": 0.5, "yeti": 0})
    X = pd.DataFrame({"fins": [0.0, 0.9], "wings": [0.8, 0.1]})
    assert model.fit().predict(X).tolist() == ["bird", "fish"]
    assert not model.predict_proba(X)[:, 2].any()
    pipeline = clone(make_pipeline(Binarizer(threshold=0.5), model)).fit(X[table.columns])
    assert pipeline.score(X[table.columns], ["bird", "fish"]) == 1
    for bad, message in [(X[["fins"]], "'wings'"), ([[1]], "1 columns"), ([[0, -2]], "is -2")]:
        with pytest.raises(InputError, match=message):
            model.predict(bad)


def test_the_pairs_flagged_are_those_that_real_detectors_confuse():
    example = runpy.run_path(ROOT / "examples" / "zero_shot_digits.py")
    limit, errors, pairs = example["experiment"]([0, 1, 2, 3, 4])
    assert pairs.error.corr(pairs.confused, method="spearman") > 0.6
    assert errors["minimax, sampled"] < limit.high + 0.05


def test_classifiers_sort_their_classes_as_scorers_assume():
    table = {"class": ["zebra", "bat", "koala"], "u": [0.1, 0.9, 0.1], "v": [0.1, 0.1, 0.9]}
    model = DirectAttributePrediction(table, priors=[0.5, 0.3, 0.2]).fit()
    assert model.classes_.tolist() == ["bat", "koala", "zebra"]
    assert model.table_.priors.tolist() == [0.3, 0.2, 0.5]
    assert model.predict_proba([[1, 0], [0, 1], [0, 0]]).argmax(axis=1).tolist() == [0, 1, 2]

"""The estimator, and its file."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import adjudge
from adjudge.labelling.storage import _PARTS
from adjudge.losses import Costs

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def named(sim):
    votes, gold, _ = sim.panel()
    names = np.array(["ant", "bee", "cat", None], dtype=object)
    return pd.DataFrame(names[votes], columns=list("wxyz")), names[gold]


def test_the_estimator_follows_scikit_learn(sim):
    votes, gold, truth = sim.panel(n_gold=600, accuracies=(0.95, 0.5, 0.5))
    with pytest.raises(NotFittedError):
        adjudge.LabelModel().predict(votes)
    search = GridSearchCV(adjudge.LabelModel(), {"method": ["majority", "auto"]}, cv=2).fit(
        votes, gold
    )
    assert search.best_params_ == {"method": "auto"}
    model = pickle.loads(pickle.dumps(search.best_estimator_))
    assert model.score(votes, truth) == np.mean(model.predict(votes) == truth)
    assert np.array_equal(clone(model).fit(votes, gold).predict(votes), model.predict(votes))
    expected = adjudge.label(votes, gold, certify=False).labels
    assert np.array_equal(model.predict(votes)[gold < 0], expected[gold < 0])


@pytest.mark.parametrize("method", ["auto", "majority", "dawid-skene"])
@pytest.mark.parametrize(
    "loss", [None, "absolute", Costs(np.c_[1 - np.eye(3), [0.2] * 3], actions=["ask"])]
)
def test_a_loaded_model_predicts_exactly_as_before(named, method, loss, tmp_path):
    votes, gold = named
    model = adjudge.label(
        votes, gold, method=method, loss=loss, classes=["bee", "ant", "cat"]
    ).model
    model.save(tmp_path / "model.adjudge")
    loaded = adjudge.load(tmp_path / "model.adjudge")
    assert np.array_equal(loaded.predict_proba(votes), model.predict_proba(votes))
    assert loaded.predict(votes).tolist() == model.predict(votes).tolist()


def test_sources_are_matched_by_name(named):
    votes, gold = named
    model = adjudge.LabelModel().fit(votes, gold)
    expected = model.predict_proba(votes)
    assert np.array_equal(model.predict_proba(votes[list("zyxw")].assign(new="ant")), expected)
    assert np.array_equal(model.predict_proba(votes.to_numpy()), expected)
    assert np.array_equal(model.predict_proba(votes.iloc[[7]]), expected[[7]])
    without = model.predict_proba(votes.assign(w=None))
    assert np.array_equal(model.predict_proba(votes.drop(columns="w")), without)
    with pytest.raises(adjudge.InputError, match="3 unnamed columns"):
        model.predict(votes.to_numpy()[:, :3])
    with pytest.raises(adjudge.InputError, match="dog"):
        model.predict(votes.replace("cat", "dog"))


def test_a_missing_rule_is_not_taken_for_a_silent_one(sim):
    truth = sim.truth(4000)
    fires = sim.rng.random((4000, 2)) < np.where(truth == 1, 0.9, 0.02)[:, None]
    votes = pd.DataFrame(
        np.c_[np.where(fires, 1, np.nan), sim.votes(truth, [0.85])], columns=list("abc")
    )
    model = adjudge.LabelModel().fit(votes, sim.gold(truth, 200))
    assert np.mean(model.predict(votes[["c"]]) != truth) < 0.2


def test_drift_is_told_from_new_items_of_the_same_kind(sim):
    accuracies = [0.85, 0.8, 0.7]
    model = adjudge.LabelModel().fit(sim.votes(sim.truth(2000), accuracies))
    assert model.drift(sim.votes(sim.truth(500), accuracies)) is None
    found = model.drift(sim.votes(sim.truth(500, (4, 1)), accuracies))
    assert "drifted" in found and "gold" not in found


@pytest.mark.parametrize("path", sorted(STORED.glob("*.adjudge")), ids=lambda path: path.stem)
def test_files_of_every_released_format_open(path):
    case = json.loads(path.with_suffix(".json").read_text())
    votes = case["votes"]
    votes = pd.DataFrame(votes) if isinstance(votes, dict) else np.array(votes)
    model = adjudge.load(path)
    assert model.predict(votes, features=case["features"]).tolist() == case["labels"]
    proba = model.predict_proba(votes, features=case["features"])
    np.testing.assert_allclose(proba, case["proba"], atol=1e-3)


def test_every_part_of_the_format_is_in_some_stored_file():
    paths = Path(__file__).parents[1].glob("**/stored/**/*.adjudge")
    headers = "".join(np.load(path)["header"].tobytes().decode() for path in paths)
    assert [part for part in _PARTS if f'"part": "{part}"' not in headers] == []


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("values/*.adjudge")), ids=lambda path: path.stem
)
def test_files_of_numbers_and_open_answers_open(path):
    case = json.loads(path.with_suffix(".json").read_text())
    found = adjudge.load(path).apply(pd.DataFrame(case["votes"])).to_frame()
    pd.testing.assert_frame_equal(found, pd.DataFrame(case["labels"]), check_dtype=False, atol=1e-4)


def rewritten(path, **changes):
    with np.load(path) as arrays:
        content = dict(arrays) | changes
    with path.open("wb") as file:
        np.savez(file, **content)
    return path


def test_files_that_are_no_model_are_refused(named, tmp_path):
    path = tmp_path / "model"
    adjudge.LabelModel().fit(*named).save(path)
    whole = path.read_bytes()

    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for content in b"", b"item,label\n", whole[: len(whole) // 2], pickle.dumps(Trap()):
        path.write_bytes(content)
        with pytest.raises(adjudge.InputError, match="no adjudge model"):
            adjudge.load(path)
    for array in np.array([Trap()]), np.zeros(7):
        path.write_bytes(whole)
        with pytest.raises(adjudge.InputError, match="damaged"):
            adjudge.load(rewritten(path, **{"array 2": array}))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(adjudge.InputError, match="Upgrade"):
        adjudge.load(rewritten(path, header=np.frombuffer(b'{"format": 9}', np.uint8)))
    with pytest.raises(adjudge.InputError, match="cannot be read"):
        adjudge.load(tmp_path / "absent")


def test_applying_a_model_keeps_the_ids_and_names_missing_sources(sim, tmp_path):
    votes = pd.DataFrame(sim.votes(sim.truth(50), [0.9] * 3), columns=["a", "b", "c"])
    votes.index = [f"item {row}" for row in range(50)]
    adjudge.label(votes).save(tmp_path / "model")
    model = adjudge.load(tmp_path / "model")
    found = model.apply(votes[["a", "b"]])
    assert found.to_frame()["item"].tolist() == votes.index.tolist() and "'c'" in repr(found)
    assert (found.labels == model.predict(votes[["a", "b"]])).all()
    with pytest.raises(adjudge.InputError, match="no known answer"):
        model.score(votes, [None] * 50)


def test_fit_predict_and_transform_are_the_models_own(named):
    votes, gold = named
    model = adjudge.LabelModel().fit(votes, gold)
    table, options = votes.assign(truth=gold), {"sources": list(votes)}
    assert np.array_equal(clone(model).fit_predict(table, "truth", **options), model.predict(votes))
    assert np.array_equal(clone(model).fit_transform(votes, gold), model.predict_proba(votes))
    answers = model.predict(votes)
    pipeline = make_pipeline(adjudge.LabelModel(), LogisticRegression()).fit(votes, answers)
    assert pipeline.score(votes, answers) > 0.95
    numbers = np.random.default_rng(0).normal(size=(50, 3)) + np.arange(50)[:, None]
    model = adjudge.LabelModel(loss="squared")
    assert np.array_equal(model.fit_transform(numbers), model.predict(numbers)[:, None])


@pytest.mark.parametrize("form", ["array", "pandas", "polars", "ids"])
def test_cross_validation_gives_each_fold_its_features(sim, form):
    truth = sim.truth(200)
    votes = sim.votes(truth, [0.65] * 3)
    features = sim.rng.normal(size=(200, 2)) + 3 * truth[:, None]
    X, given = np.c_[votes, features], [3, 4]
    if form != "array":
        X = pd.DataFrame(votes, columns=list("abc")).assign(u=features[:, 0], v=features[:, 1])
        X, given = X.assign(id=[f"item {row}" for row in range(200)]), ["u", "v"]
    if form == "polars":
        X = pl.from_pandas(X)
    if form == "ids":
        X, given = X[["id", *"abc"]], X[["id", "u", "v"]][::-1]
    train, test = np.arange(0, 200, 2), np.arange(1, 200, 2)
    found = cross_val_score(adjudge.LabelModel(features=given), X, truth, cv=[(train, test)])
    by_hand = adjudge.LabelModel().fit(votes[train], truth[train], features=features[train])
    assert found[0] == by_hand.score(votes[test], truth[test], features=features[test]) > 0.9


def test_columns_of_features_must_be_there(named):
    with pytest.raises(adjudge.InputError, match="'length', which X lacks"):
        adjudge.LabelModel(features=["length"]).fit(*named)

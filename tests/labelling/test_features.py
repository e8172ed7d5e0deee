import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import adjudge


def clusters(sim, truth, width=8):
    centres = np.random.default_rng(1).normal(size=(truth.max() + 1, width))
    return centres[truth] + sim.rng.normal(0, 0.9, (len(truth), width))


def test_features_label_the_items_without_votes(sim):
    truth = sim.truth(1200, [1] * 3)
    votes = sim.votes(truth, [0.8] * 2, 3, coverage=0.3)
    silent = votes.max(axis=1) < 0
    result = adjudge.label(votes, features=clusters(sim, truth))
    assert np.mean((result.labels != truth)[silent]) < 0.15


def test_gold_and_features_correct_sources_that_are_wrong_together(sim):
    topic = sim.truth(1500, [1] * 4)
    truth, gold = topic % 2, sim.gold(topic % 2, 150)
    votes = sim.votes(np.where(topic == 3, 0, truth), [0.95] * 3)
    plain, helped = (
        np.mean(adjudge.label(votes, gold, features=features, certify=False).labels != truth)
        for features in (None, clusters(sim, topic, 16))
    )
    assert plain > 0.2 and helped < 0.06


@pytest.mark.parametrize("n_gold", [0, 200])
def test_useless_features_change_nothing(sim, n_gold):
    votes, gold, _ = sim.panel(n_gold=n_gold)
    noisy = adjudge.label(votes, gold, features=sim.rng.normal(size=(1500, 10)), certify=False)
    assert np.array_equal(noisy.labels, adjudge.label(votes, gold, certify=False).labels)


def test_known_members_of_one_class_change_nothing(sim):
    truth = sim.truth(1200, (7, 3))
    votes, features = sim.votes(truth, [0.8, 0.75, 0.7]), clusters(sim, truth)
    gold = sim.gold(truth, 50, among=truth == 1)
    plain, told = (adjudge.label(votes, g, features=features, certify=False) for g in (None, gold))
    assert np.array_equal(plain.proba[gold < 0], told.proba[gold < 0])


def test_a_column_in_large_units_does_not_drown_the_others(sim):
    truth = sim.truth(1000)
    features = np.column_stack([truth + sim.rng.normal(0, 0.2, 1000), sim.rng.normal(0, 1e5, 1000)])
    result = adjudge.label(sim.votes(truth, [0.7] * 3), sim.gold(truth, 60), features=features)
    assert np.mean(result.labels != truth) < 0.1


def test_a_saved_model_uses_the_features_of_new_items(sim, tmp_path):
    votes, gold, truth = sim.panel(1600, accuracies=(0.6, 0.6))
    features = clusters(sim, truth, 150)
    result = adjudge.label(votes[:800], gold[:800], features=features[:800])
    result.model.save(tmp_path / "model")
    model = adjudge.load(tmp_path / "model")
    labels = model.predict(votes, features=features)
    assert np.array_equal(labels[:800][gold[:800] < 0], result.labels[gold[:800] < 0])
    assert np.mean(labels[800:] != truth[800:]) < 0.05
    with pytest.raises(adjudge.InputError, match="150 features"):
        model.predict(votes)


def test_every_form_of_features_is_matched_to_the_items(sim, tmp_path):
    votes, _, truth = sim.panel(200)
    features = clusters(sim, truth, 3)
    frame = pd.DataFrame(features, columns=list("abc")).sample(frac=1, random_state=0)
    np.save(tmp_path / "f.npy", features)
    frame.to_csv(tmp_path / "f.csv", index_label="id", sep=";", decimal=",")
    pd.DataFrame({"item": frame.index, "vector": frame.to_numpy().tolist()}).to_parquet(
        tmp_path / "f.parquet"
    )
    expected = adjudge.label(votes, features=features).proba
    for form in frame, csr_array(features), *sorted(tmp_path.iterdir()):
        np.testing.assert_allclose(adjudge.label(votes, features=form).proba, expected, atol=0.01)


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (np.zeros((2, 4)), "2 rows"),
        ([[1], [np.nan], [2]], "item 1"),
        (["some", "free", "text"], "no matrix of numbers"),
        (pd.DataFrame({"id": ["00", "01", "02"], "x": 1.0}), "no row for"),
        (pd.DataFrame({"id": [0, 1, 2, 2], "x": 1.0}), "two rows"),
        (adjudge.Text("body"), "'body'"),
    ],
)
def test_bad_features_name_their_cause(features, cause):
    with pytest.raises(adjudge.InputError, match=cause):
        adjudge.label([[0], [1], [0]], features=features)


def test_text_is_embedded_by_a_real_model(sim, tmp_path):
    pytest.importorskip("sentence_transformers")
    topics = {
        "food": ["soup", "bread", "cheese", "pasta", "rice", "cake", "salad", "stew"],
        "sport": ["football", "tennis", "rugby", "hockey", "golf", "cricket", "boxing", "rowing"],
    }
    openings = ["I like {}", "We talked about {}", "News on {}", "All about {}", "Some {} today"]
    rows = [
        (o.format(word), topic)
        for topic, words in topics.items()
        for word in words
        for o in openings
    ]
    table = pd.DataFrame(rows, columns=["text", "rule"])
    truth, table["rule"] = table["rule"], table["rule"].where(np.arange(80) % 5 < 3)
    result = adjudge.label(table, features=adjudge.Text("text"))
    assert np.mean(result.labels == truth) > 0.95
    result.model.save(tmp_path / "model")
    new = pd.DataFrame({"text": ["A bowl of noodles", "The basketball final"], "rule": None})
    assert adjudge.load(tmp_path / "model").predict(new, sources=["rule"]).tolist() == [
        "food",
        "sport",
    ]


@pytest.mark.parametrize(("coverage", "needs_neighbours"), [(1, False), (0.1, True)])
def test_neighbours_are_searched_only_where_they_add(sim, tmp_path, coverage, needs_neighbours):
    truth = sim.truth(3500)
    votes = sim.votes(truth, [0.8] * 3, coverage=coverage)
    features = 0.5 * truth[:, None] + sim.rng.normal(size=(3500, 40))
    result = adjudge.label(votes, features=features)
    assert bool(result.fitted.predictor.smoother.n_neighbours) == needs_neighbours
    assert np.mean(result.labels != truth) < np.mean(adjudge.label(votes).labels != truth) / 2
    result.model.save(tmp_path / "model")
    again = adjudge.load(tmp_path / "model").predict(votes, features=features)
    assert np.array_equal(again, result.labels)

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.linear_model import LogisticRegression

import adjudge
from adjudge.losses import Costs

NAMES = np.array(["ant", "bee", "cat", None], dtype=object)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.data(), st.integers(1, 40), st.integers(1, 6), st.sampled_from([2, 3, 70]))
def test_any_small_table_gets_sound_beliefs(data, n, m, k):
    codes = st.integers(-1, min(k, 4) - 1)
    votes, gold = (data.draw(arrays(np.int8, shape, elements=codes)) for shape in [(n, m), n])
    method = data.draw(st.sampled_from(["auto", "auto", "majority", "dawid-skene"]))
    features = data.draw(st.none() | arrays(float, (n, 2), elements=st.integers(-2, 2)))
    result = adjudge.label(votes, gold, classes=range(k), method=method, features=features)
    np.testing.assert_allclose(result.proba.sum(axis=1), 1)
    np.testing.assert_allclose(result.proba.max(axis=1), result.confidence, atol=1e-4)
    assert np.array_equal(result.labels[gold >= 0], gold[gold >= 0])
    assert len(result.sources) == m and repr(result)


def test_every_form_of_one_table_gives_the_same_result(sim, tmp_path):
    votes, gold, _ = sim.panel()
    votes[:, 0] = np.abs(votes[:, 0])  # a long table cannot hold an item without votes
    expected = adjudge.label(votes, gold)
    wide = pd.DataFrame(NAMES[votes], columns=list("wxyz")).rename_axis("item")
    long = wide.reset_index().melt("item", var_name="worker", value_name="label").dropna()
    wide.to_csv(tmp_path / "votes.csv")
    known = {row: NAMES[code] for row, code in enumerate(gold) if code >= 0}
    for form in wide, long, pl.from_pandas(wide), tmp_path / "votes.csv":
        result = adjudge.label(form, known)
        assert result.labels.tolist() == NAMES[expected.labels].tolist()
        assert result.certificate == expected.certificate


def test_results_come_back_in_the_users_terms(sim):
    frame = pl.DataFrame(
        {"id": ["007", "7", "x"], "a": ["yes", "no", None], "b": ["yes", "no", "no"]}
    )
    result = adjudge.label(frame, {"x": "yes"})
    assert result.to_frame().drop("confidence").rows() == [
        ("007", "yes", "model"),
        ("7", "no", "model"),
        ("x", "yes", "gold"),
    ]
    assert isinstance(result.sources, pl.DataFrame) and result.accepted.all()


def test_shuffling_items_sources_and_classes_changes_nothing(sim):
    votes, gold, _ = sim.panel(k=4)
    rows, columns, codes = (sim.rng.permutation(n) for n in (len(votes), 4, 4))
    recode = np.append(codes, -1)
    first = adjudge.label(votes, gold, certify=False).proba
    second = adjudge.label(recode[votes[rows][:, columns]], recode[gold[rows]], certify=False).proba
    np.testing.assert_allclose(second[:, codes], first[rows], atol=1e-3)


def test_an_empty_source_changes_nothing(sim):
    votes, gold, _ = sim.panel()
    padded = np.pad(votes, ((0, 0), (0, 1)), constant_values=-1)
    first, second = (adjudge.label(table, gold, certify=False).proba for table in (votes, padded))
    np.testing.assert_allclose(first, second, atol=1e-3)


@pytest.mark.parametrize("method", ["auto", "majority", "dawid-skene"])
def test_one_source_is_followed_and_ties_go_to_the_first_class(method):
    assert adjudge.label([[2], [0], [1]], method=method).labels.tolist() == [2, 0, 1]
    assert adjudge.label([[0, 1], [1, 0]], method=method).labels.tolist() == [0, 0]
    assert adjudge.label([[0, 1], [1, 0]], classes=[1, 0], method=method).labels.tolist() == [1, 1]


def test_decisions_have_the_least_expected_cost(sim):
    votes, gold, _ = sim.panel()
    matrix = np.array([[0, 1, 1, 0.3], [8, 0, 2, 0.3], [1, 1, 0, 0.3]])
    result = adjudge.label(votes, gold, loss=Costs(matrix, actions=["ask"]))
    best = np.array([0, 1, 2, "ask"], dtype=object)[(result.proba @ matrix).argmin(axis=1)]
    assert result.labels[gold < 0].tolist() == best[gold < 0].tolist()
    assert "ask" in result.labels[gold < 0].tolist()
    assert result.labels[gold >= 0].tolist() == gold[gold >= 0].tolist()


def test_absolute_loss_takes_a_median(sim):
    level = sim.truth(2000, [1] * 5)
    votes = np.clip(np.rint(level[:, None] + sim.rng.normal(0, 1, (2000, 3))), 0, 4).astype(int)
    result = adjudge.label(votes + 1, loss="absolute")
    assert np.array_equal(result.labels, 1 + (result.proba.cumsum(axis=1) < 0.5).sum(axis=1))


def test_a_classifier_can_be_the_method(sim):
    votes, gold, truth = sim.panel(n_gold=400)
    result = adjudge.label(votes, gold, method=LogisticRegression())
    assert np.mean(result.labels != truth) < result.certificate.bound < 0.25


@pytest.mark.parametrize("method", ["pgmv", "minimax", "amcl"])
def test_worst_case_methods_certify_the_labels_as_written(sim, method, tmp_path):
    truth = sim.truth(1500)
    votes, gold = sim.votes(truth, [0.9, 0.85, 0.8]), sim.gold(truth, 300)
    result = adjudge.label(votes, gold, method=method)
    assert np.mean((result.labels != truth)[gold < 0]) <= result.certificate.bound < 0.35
    result.model.save(tmp_path / "model")
    again = adjudge.load(tmp_path / "model").predict(votes)
    assert np.array_equal(again[gold < 0], result.labels[gold < 0])


@pytest.mark.parametrize(
    ("votes", "options", "cause"),
    [
        ([[1, 1], [1, -1]], {}, "at least two classes"),
        (np.empty((0, 3), int), {"classes": [0, 1]}, "there are none"),
        ([[0, 1]], {"method": "snorkel"}, "'dawid-skene'"),
        ([[0, 1]], {"confidence": 95}, "confidence"),
        ([[0, 1]], {"seed": None}, "`seed`"),
        ([[0, 1]], {"loss": np.ones((3, 3))}, "3 rows"),
        ([["low", "medium", "high"]], {"loss": "absolute"}, "lowest to highest"),
        ([[0, 1]], {"max_error": 5}, "fraction"),
        ([[0, 1]], {"max_error": 0.1, "certify": False}, "needs a certificate"),
        ([[0, 1]], {"method": LogisticRegression()}, "more gold"),
    ],
)
def test_bad_input_names_its_cause(votes, options, cause):
    with pytest.raises(adjudge.InputError, match=cause):
        adjudge.label(votes, **options)


def test_a_table_without_any_vote_still_gets_labels():
    result = adjudge.label(np.full((9, 3), -1), {0: 0, 1: 1})
    assert result.labels.tolist() == [0, 1] + [0] * 7


def test_the_cost_of_missing_a_class_is_its_row_of_a_matrix(sim):
    votes, gold, _ = sim.panel()
    votes, gold, matrix = NAMES[votes], NAMES[gold], [[0, 1, 1], [10, 0, 10], [1, 1, 0]]
    by_name, in_full = (adjudge.label(votes, gold, loss=loss) for loss in ({"Bee": 10}, matrix))
    assert (by_name.labels == in_full.labels).all() and by_name.certificate == in_full.certificate
    assert "where the answer is 'bee'" in repr(by_name).replace("\n", " ")
    assert adjudge.certify(votes[:, 0], gold, loss={"bee": 10}) == adjudge.certify(
        votes[:, 0], gold, loss=matrix
    )
    assert adjudge.label(votes, gold, loss=pd.Series({"bee": 10})).notes == by_name.notes
    with pytest.raises(adjudge.InputError, match="two costs"):
        adjudge.label(votes, loss={"bee": 10, "Bee": 2})
    for loss, cause in ({"wasp": 10}, "'wasp'"), ({"bee": -1}, "-1"), ({"bee": "a lot"}, "a lot"):
        with pytest.raises(adjudge.InputError, match=cause):
            adjudge.label(votes, loss=loss)


def test_the_table_can_hold_probabilities_and_items_without_votes_show(sim, tmp_path):
    votes, gold, _ = sim.panel(300)
    votes[:5] = -1
    result = adjudge.label(NAMES[votes], NAMES[gold])
    assert (result.covered == (votes >= 0).any(axis=1)).all()
    result.write(tmp_path / "soft.csv", proba=True)
    for table in result.to_frame(proba=True), pd.read_csv(tmp_path / "soft.csv"):
        np.testing.assert_allclose(table[["p_ant", "p_bee", "p_cat"]], result.proba, atol=1e-6)

"""Decisions from sparse probabilities are those from the whole matrix."""

import tracemalloc

import numpy as np
import pytest

import adjudge
from adjudge.aggregate.tally import Tally, majority
from adjudge.losses import Absolute, Costs, ZeroOne
from adjudge.losses.classes import MissCosts
from adjudge.votes.table import DenseTable


def losses(k, rng):
    yield ZeroOne().over(range(k))
    yield MissCosts(tuple(range(k)), tuple(rng.integers(4, size=k) * 1.0))
    yield Costs(rng.integers(5, size=(k, k + 1))).over(range(k))
    yield Absolute().over(range(k))
    yield Absolute().over(np.sort(rng.normal(size=k)).tolist())
    yield Absolute().over(rng.permutation(k).tolist())


@pytest.mark.parametrize("k", [3, 12, 400])
@pytest.mark.parametrize("is_majority", [False, True])
def test_every_loss_decides_as_it_does_on_the_whole_matrix(k, is_majority):
    rng = np.random.default_rng(k)
    votes = np.where(rng.random((500, 4)) < 0.6, rng.integers(k, size=(500, 4)), -1)
    fitted = Tally(rng.uniform(0.1, 9, (4, k)), rng.dirichlet(np.ones(k)), log_odds=True)
    sparse = (majority(4, k) if is_majority else fitted).sparse_proba(DenseTable(votes, k))
    whole = sparse.toarray()
    np.testing.assert_allclose(whole.sum(axis=1), 1)
    for loss in losses(k, rng):
        codes, risk = loss.least_risk_sparse(sparse)
        expected = loss.least_risk(whole)
        np.testing.assert_allclose(risk, expected[1], atol=1e-7)
        # A risk that lies just on the tolerance for ties may be rounded either way.
        assert np.mean(codes != expected[0]) < 0.01, loss
        np.testing.assert_allclose(loss.risks(whole)[np.arange(500), codes], risk, atol=1e-9)
        np.testing.assert_array_equal(loss.least_costs(), loss.cost_matrix().min(axis=1))
    some = rng.integers(k, size=500)
    np.testing.assert_allclose(sparse.at(some), whole[np.arange(500), some])


def test_a_class_that_only_the_audit_holds_gets_no_probability():
    votes = [["a", "a", "b"], ["b", "b", None], [None, None, None], ["a", "b", "b"]] * 30
    gold = adjudge.label(votes, method="majority").to_frame().iloc[:40][["item", "label"]]
    gold = gold.assign(purpose="audit")
    gold.loc[0, "label"] = "only audited"
    result = adjudge.label(votes, gold, method="majority", shuffled=True)
    proba = np.asarray(result.proba)[40:]
    assert not proba[:, 2].any()
    np.testing.assert_allclose(np.asarray(result.confidence)[40:], proba.max(axis=1))


@pytest.mark.parametrize("loss", [None, "absolute", {0: 10}])
def test_memory_does_not_follow_items_times_classes(loss):
    rng, k = np.random.default_rng(0), 3_000
    truth = rng.integers(k, size=8_000)
    votes = np.where(rng.random((8_000, 4)) < 0.7, truth[:, None], rng.integers(k, size=(8_000, 4)))
    gold = np.where(rng.random(8_000) < 0.02, truth, -1)
    tracemalloc.start()
    result = adjudge.label(votes, gold, classes=range(k), loss=loss)
    adjudge.next_items(votes, gold, classes=range(k), loss=loss, n=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.mean(result.labels == truth) > 0.85
    assert peak < 8 * k * k  # less than one matrix of classes × classes

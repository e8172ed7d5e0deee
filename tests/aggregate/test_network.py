"""The learned EM: its symmetries, its two array libraries, its training and a sweep for losses."""

import importlib
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from adjudge.aggregate import network, statistics
from adjudge.aggregate.default import BlendLearner
from adjudge.aggregate.protocol import Evidence
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.unrolled import Problem
from adjudge.votes import DenseTable

ROOT = Path(__file__).parents[2]


@pytest.fixture
def script(monkeypatch):
    def load(folder, name):
        monkeypatch.syspath_prepend(ROOT / folder)
        return importlib.import_module(name)

    return load


def probabilities(votes, gold, k, balance=None):
    table, known = DenseTable(votes, k), np.flatnonzero(gold >= 0)
    learner = BlendLearner(Sample(table), balance)
    return learner.learn(Evidence(table.take(known)), gold[known]).predictor.predict_proba(table)


@pytest.mark.parametrize("n_gold", [0, 60])
@pytest.mark.parametrize("k", [2, 5])
def test_the_order_of_items_sources_and_classes_changes_nothing(sim, k, n_gold):
    votes, gold, truth = sim.panel(800, n_gold, k)
    votes = np.c_[votes, np.where((truth == 1) & (sim.rng.random(800) < 0.5), 1, -1)]
    items, sources, classes = (sim.rng.permutation(size) for size in (800, 5, k))
    renamed = np.append(classes, -1)
    moved = probabilities(renamed[votes][items][:, sources], renamed[gold][items], k)
    np.testing.assert_allclose(moved[:, classes], probabilities(votes, gold, k)[items], atol=1e-3)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    arrays(np.int8, st.tuples(st.integers(1, 30), st.integers(2, 6)), elements=st.integers(-1, 2)),
    st.sampled_from([None, (1 / 3, 1 / 3, 1 / 3), (0.999, 0.001, 0.0)]),
)
def test_any_small_table_gets_probabilities(cells, balance):
    balance = None if balance is None else np.array(balance)
    proba = probabilities(cells[:, 1:], cells[:, 0].astype(np.intp), 3, balance)
    assert (proba >= 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_the_saved_model_believes_what_the_network_did(sim):
    sample = Sample(DenseTable(sim.panel()[0], 3))
    learner = BlendLearner(sample)
    proba = learner.prior.predict_proba(sample.table)
    np.testing.assert_allclose(proba.T, learner.fitted.belief, atol=1e-4)


def test_a_batch_in_pytorch_equals_each_table_in_numpy(script):
    torch = pytest.importorskip("torch")
    train, simulator = script("training", "train"), script("training", "simulator")
    rng, weights = np.random.default_rng(0), network.trained_weights()
    drawn = [simulator.simulate(rng, 300, 6, 3) for _ in range(6)]
    batch = train.Batch.of(drawn)
    answers = np.eye(3, dtype=np.float32)[np.array([one.truth[:25] for one in drawn])].mT
    hot = np.array([one.table.hot[:25].toarray() for one in drawn], np.float32)

    def beliefs(problem, gold, answers):
        *_, alone = problem.start().without_gold()
        *_, taught = alone.with_gold(gold, answers)
        return np.stack([alone.belief, taught.belief], axis=-3)

    tensors = {name: torch.from_numpy(x) for name, x in weights.items()}
    problem = Problem(batch.rows(), batch.summary, np.zeros((6, 3)), tensors, torch)
    together = beliefs(problem, train.Stacked(hot, np.ones((6, 25)), 3), answers)
    for one, found, known in zip(drawn, together, answers, strict=True):
        sample, gold = Sample(one.table), Sample(one.table.take(slice(25)), np.ones(25))
        problem = Problem(sample, statistics.summarise(sample), np.zeros(3), weights)
        expected = beliefs(problem, gold, known)
        np.testing.assert_allclose(found[..., : len(sample.counts)], expected, atol=2e-3)


def test_training_makes_weights_like_the_shipped_ones(script, tmp_path):
    pytest.importorskip("torch")
    train = script("training", "train")
    first = train.first_weights(np.random.default_rng(0))
    train.train(tmp_path / "weights.npz", n_steps=3, seed=0)
    with np.load(tmp_path / "weights.npz") as trained:
        shapes = {name: x.shape for name, x in trained.items()}
        assert np.abs(trained["summary"] - first["summary"].astype(np.float16)).max() > 0
    assert shapes == {name: x.shape for name, x in network.trained_weights().items()}
    assert len(files("adjudge.aggregate").joinpath("network.npz").read_bytes()) < 300_000


def test_a_sweep_finds_hardly_any_clear_loss_to_majority_vote(script):
    sweep = script("benchmarks", "sweep")
    runs = [sweep.compare(1, number, stated=False) for number in range(50)]
    assert sum(run["loses"] for run in runs) <= 2
    assert sum(run["ours"] for run in runs) < 0.9 * sum(run["theirs"] for run in runs)

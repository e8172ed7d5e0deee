"""The fast steps of the label models against plain formulations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import Ridge as PlainRidge
from sklearn.neighbors import NearestNeighbors

import adjudge
from adjudge.aggregate import geometry, laplace
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.tally import Tally
from adjudge.votes import DenseTable

quick = settings(max_examples=60, deadline=None, derandomize=True)
tables = arrays(
    np.int8, st.tuples(st.integers(1, 80), st.integers(1, 5)), elements=st.integers(-1, 2)
)


@quick
@given(tables)
def test_distinct_rows_rebuild_the_table(codes):
    table = DenseTable(codes, 3)
    one_hot = (codes[:, :, None] == np.arange(3)).reshape(len(codes), -1)
    assert np.array_equal(table.hot.toarray(), one_hot)
    for layout in table, table.sparse():
        rows, row_of_item = layout.distinct()
        assert len(rows) == len(np.unique(codes, axis=0))
        assert np.array_equal(rows.hot.toarray()[row_of_item], one_hot)


@quick
@given(tables, st.booleans(), st.integers(0, 99))
def test_a_tally_equals_its_dense_form(codes, log_odds, seed):
    rng, table = np.random.default_rng(seed), DenseTable(codes, 3)
    tally = Tally(rng.uniform(0.01, 3, (codes.shape[1], 3)), rng.dirichlet([1] * 3), log_odds)
    scores = ((codes[:, :, None] == np.arange(3)) * tally.weights).sum(axis=1)
    mass = tally.base * np.exp(scores) if log_odds else tally.base + scores
    proba = mass / mass.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(tally.predict_proba(table), proba, atol=1e-12)
    best, confidence = tally.sparse_proba(table).argmax()
    assert np.array_equal(best, proba.argmax(axis=1))
    np.testing.assert_allclose(confidence, proba.max(axis=1))


def test_the_regression_finds_the_mode_and_the_evidence():
    rng = np.random.default_rng(0)
    design, offset = rng.normal(size=(3, 40, 2)), rng.normal(size=(3, 40))
    answers, spread = rng.poisson(1, (3, 40)).astype(float), np.array([0.5, 2.0])

    def log_likelihood(x):
        return (answers * log_softmax(offset + design @ x, axis=0)).sum()

    fit = laplace.regress(design, offset, answers, spread, np.zeros(2))
    best = minimize(lambda x: ((x / spread) ** 2).sum() / 2 - log_likelihood(x), np.zeros(2))
    np.testing.assert_allclose(fit.mode, best.x, atol=1e-3)
    steps = np.linspace(-0.6, 0.6, 41)
    grid = fit.mode + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    heights = [log_likelihood(x) - ((x / spread) ** 2).sum() / 2 for x in grid]
    evidence = np.logaddexp.reduce(heights) + np.log(0.03**2 / (2 * np.pi * spread.prod()))
    assert fit.log_evidence == pytest.approx(evidence, abs=0.05)


def test_dawid_skene_equals_the_textbook_loop(sim):
    votes = sim.panel(600)[0]
    hot = (votes[:, :, None] == np.arange(3)).astype(float)
    belief = (hot.sum(axis=1) + 1e-9) / (hot.sum(axis=(1, 2))[:, None] + 3e-9)
    for _ in range(200):
        counts = np.einsum("ijv,ic->jvc", hot, belief)
        evidence = np.einsum("ijv,jvc->ic", hot, np.log(counts / counts.sum(1, keepdims=True)))
        belief = softmax(evidence + np.log(belief.mean(axis=0)), axis=1)
    np.testing.assert_allclose(adjudge.label(votes, method="dawid-skene").proba, belief, atol=0.01)


def test_the_order_of_ratings_is_read_from_the_votes(sim):
    level, codes = sim.truth(2000, [1] * 5), np.array([3, 0, 4, 1, 2])
    ratings = np.clip(np.rint(level[:, None] + sim.rng.normal(0, 0.7, (2000, 4))), 0, 4).astype(int)
    steps = np.diff(Sample(DenseTable(codes[ratings], 5)).class_scale[codes])
    assert (steps > 0).all() or (steps < 0).all()


def test_the_ridge_leaves_each_reference_out():
    rng = np.random.default_rng(0)
    points, targets = rng.normal(0, 0.4, (40, 6)).astype(np.float32), rng.random((1, 40))
    sizes, vectors = np.linalg.eigh(geometry.kernel(points, points).astype(float))
    basis = vectors * np.sqrt(sizes)
    plain = [
        PlainRidge(0.5).fit(np.delete(basis, i, 0), np.delete(targets, i)).predict(basis[[i]])[0]
        for i in range(40)
    ]
    from_others = geometry.Ridge(points).fit(targets)[1][0]
    np.testing.assert_allclose(from_others + targets.mean(), plain, atol=1e-4)


@pytest.mark.parametrize("n", [11, 300, 1000])
def test_neighbours_equal_scikit_learns(n):
    points = np.random.default_rng(0).normal(size=(n, 5)).astype(np.float32)
    averages = geometry.neighbours(points, points, 10, are_references=True)[0]
    plain = NearestNeighbors(n_neighbors=10).fit(points).kneighbors_graph()
    np.testing.assert_allclose(10 * averages.toarray(), plain.toarray())
    assert np.array_equal(geometry.neighbours(points, points, 10)[1], np.arange(n))

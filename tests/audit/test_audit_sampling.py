import numpy as np
import pytest
from scipy.sparse import csr_array

from adjudge.audit import randomness
from adjudge.votes import DenseTable, SparseTable

N = 2_000


def judges(rng, n=N, rare=0.3):
    truth = (rng.random(n) < rare).astype(int)
    votes = np.where(rng.random((n, 5)) < 0.8, truth[:, None], 1 - truth[:, None])
    votes[rng.random(n) < 0.6, 4] = -1
    return DenseTable(votes, 2), truth


def crowd(rng, who):
    columns = np.sort(who * 3 + rng.integers(3, size=who.shape)).ravel()
    starts = np.arange(len(who) + 1) * who.shape[1]
    return SparseTable(csr_array((np.ones(who.size), columns, starts), (len(who), 9_000)), 3)


def sparse(rng):
    return crowd(rng, rng.integers(1_000, size=(600, 3)) * 3 + np.arange(3))


def soft(rng):
    return SparseTable(csr_array(rng.dirichlet([1, 1, 2], (600, 4)).reshape(600, -1)), 3)


def rare_patterns(rng):
    return DenseTable(np.where(rng.random((600, 40)) < 0.005, 1, -1), 2)


def compare(table, rows, **names):
    rest = np.setdiff1d(np.arange(len(table)), rows)
    return randomness(table.take(rows), table.take(rest), **names)


@pytest.mark.parametrize("make", [lambda rng: judges(rng, 600)[0], sparse, soft, rare_patterns])
def test_random_gold_passes(make):
    rng = np.random.default_rng(0)
    table = make(rng)
    sizes = [1, 10, 20, 30, 150] * 50
    p = np.array([compare(table, rng.choice(600, n, replace=False)).p_value for n in sizes])
    assert (p <= 0.01).sum() <= 5
    assert (p <= 0.2).mean() <= 0.2


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        (lambda v: ((v == v[:, :1]) | (v < 0)).all(1), "unanimous on 100% of the gold"),
        (lambda v: v[:, :4].sum(1) == 2, "votes agree on 0% of the gold"),
        (lambda v: v[:, :4].sum(1) > 2, "class "),
        (lambda v: v[:, 4] >= 0, "vote"),
        (lambda v: v[:, 1] == 1, "source b says"),
    ],
)
def test_gold_chosen_by_its_votes_is_caught_and_described(chosen, words):
    table, _ = judges(np.random.default_rng(1))
    rows = np.flatnonzero(chosen(table.codes))[:40]
    outcome = compare(table, rows, sources="abcde", classes=["ham", "spam"])
    assert not outcome.passed
    assert words in outcome.difference


def test_so_many_of_each_class_is_caught():
    table, truth = judges(np.random.default_rng(2), rare=0.1)
    rows = np.concatenate([np.flatnonzero(truth == c)[:25] for c in (0, 1)])
    assert not compare(table, rows).passed


def test_the_first_rows_are_caught_when_no_single_source_shows_it():
    rng = np.random.default_rng(3)
    shift = np.arange(N)[:, None] * 650 // N
    table = crowd(rng, (shift + rng.integers(350, size=(N, 3))) * 3 + np.arange(3))
    outcome = compare(table, np.arange(300))
    assert not outcome.passed
    assert "mix of sources" in outcome.difference


def test_confident_soft_votes_are_caught():
    table = soft(np.random.default_rng(4))
    sureness = table.hot.toarray().reshape(600, 4, 3).mean(1).max(1)
    assert not compare(table, np.argsort(-sureness)[:30]).passed


def test_layout_changes_nothing():
    table, _ = judges(np.random.default_rng(5))
    rows = np.flatnonzero(table.codes[:, 0] == 1)[:12]
    assert compare(table, rows) == compare(SparseTable(table.hot, 2), rows)


def test_large_tables_are_sampled():
    table, truth = judges(np.random.default_rng(6), 30_000)
    assert compare(table, np.arange(12_000)).passed
    assert not compare(table, np.flatnonzero(truth)).passed


@pytest.mark.parametrize("code", [-1, 0])
@pytest.mark.parametrize(("n_gold", "n_all"), [(0, 9), (4, 9), (9, 9), (1, 2)])
def test_nothing_to_compare_passes(code, n_gold, n_all):
    table = DenseTable(np.full((n_all, 2), code), 2)
    assert compare(table, np.arange(n_gold)).p_value == 1

"""Each surrogate against enumeration, finite differences and a linear programme."""

from functools import cache

import numpy as np
import pytest
from scipy.optimize import isotonic_regression, linprog
from scipy.special import logsumexp, softmax

from adjudge import InputError, losses
from adjudge.learners.simplex import onto_simplex
from adjudge.structured.layout import Layout, Point
from adjudge.structured.margin import MaxMin
from adjudge.structured.projections import onto_decreasing, onto_mean_ranks, sinkhorn
from adjudge.structured.surrogates import surrogate_for

from ..losses.enumeration import CASES as ALL_CASES
from ..losses.enumeration import COSTS, rankings, same

CASES = ALL_CASES | {
    "square-costs": same(
        losses.Costs(COSTS[:, :3]).over(range(3)), np.arange(3), lambda z, y: COSTS[y, z]
    )
}
SMOOTH = ["zero-one", "absolute", "hamming", "f2", "ndcg-at-2", "kendall", "spearman", "matching"]
SMOOTH += ["chain", "chain-pairs", "alignment-wide", "tree", "one-rank", "one-rank-spearman"]
EXACT = ["zero-one", "square-costs", "absolute", "hamming"]
ITERATIVE = ["f2", "kendall", "spearman", "matching", "chain", "alignment-wide", "tree"]


class Problem:
    """One item for each possible truth, all with the same scores."""

    def __init__(self, name, surrogate):
        self.loss, _, truths, _ = CASES[name]
        self.surrogate = surrogate_for(self.loss, surrogate)
        embedded = np.array(self.loss.embed(truths))
        layout = Layout.by_item(len(truths), embedded.shape[1:])
        self.truth = self.surrogate.truth(embedded.reshape(len(truths), -1), layout)
        self.vertices = np.hstack([self.truth.table, self.truth.pairs])

    def scores(self, seed, scale=1.0):
        return scale * np.random.default_rng(seed).normal(size=self.vertices.shape[1])

    def __call__(self, scores, n_truths=None):
        """The surrogate for each truth, and its gradient."""
        truth = self.truth.take(np.arange(len(self.vertices))[:n_truths])[0]
        own, links = np.split(scores, [truth.table.shape[1]])
        values, point = self.surrogate(
            Point(np.tile(own, (len(truth.table), 1)), links[None]), truth
        )
        return values, np.hstack([point.table - truth.table, point.pairs - truth.pairs])


@cache
def table(name):
    return CASES[name].table()


@pytest.mark.parametrize(
    ("name", "surrogate"),
    [(name, surrogate) for name in SMOOTH for surrogate in ("projection", "logistic")]
    + [(name, "crf") for name in ("chain", "alignment-wide", "tree")]
    + [(name, "svm") for name in EXACT + ITERATIVE]
    + [(name, "max-min") for name in EXACT]
    + [("custom", "quadratic")],
)
def test_gradients_match_finite_differences_and_huge_scores_are_safe(name, surrogate):
    problem = Problem(name, surrogate)
    scores, direction = problem.scores(0), problem.scores(1, 1e-5)
    values, gradients = problem(scores)
    change = (problem(scores + direction)[0] - problem(scores - direction)[0]) / 2
    np.testing.assert_allclose(gradients @ direction, change, atol=1e-9)
    huge_values, huge_gradients = problem(problem.scores(2, 1000))
    assert np.isfinite(huge_values).all() and np.isfinite(huge_gradients).all()
    assert min(values.min(), huge_values.min()) >= -1e-6


@pytest.mark.parametrize("name", ["chain", "alignment", "tree"])
def test_a_random_field_is_the_negative_log_likelihood(name):
    problem = Problem(name, "crf")
    score = problem.vertices @ problem.scores(3)
    values, gradients = problem(problem.scores(3))
    np.testing.assert_allclose(values, logsumexp(score) - score)
    np.testing.assert_allclose(
        gradients, softmax(score) @ problem.vertices - problem.vertices, atol=1e-12
    )


@pytest.mark.parametrize("name", EXACT + ITERATIVE)
@pytest.mark.parametrize("scale", [0.05, 1])
def test_the_svm_finds_the_loss_augmented_maximum(name, scale):
    problem = Problem(name, "svm")
    score = problem.vertices @ problem.scores(4, scale)
    expected = (table(name) + score[:, None]).max(axis=0) - score
    np.testing.assert_allclose(problem(problem.scores(4, scale))[0], expected, atol=1e-12)


@pytest.mark.parametrize("name", EXACT + ITERATIVE)
@pytest.mark.parametrize("scale", [0.03, 0.3])
def test_max_min_matches_the_linear_programme(name, scale):
    problem, costs = Problem(name, "max-min"), table(name)
    problem.surrogate = MaxMin(problem.loss, n_steps=100)
    scores = problem.scores(5, scale * costs.max())
    score, n = problem.vertices @ scores, len(costs)
    solved = linprog(
        -np.append(score, 1),
        A_ub=np.column_stack([-costs, np.ones(n)]),
        b_ub=np.zeros(n),
        A_eq=[[1] * n + [0]],
        b_eq=[1],
    )
    shortfall = -solved.fun - score[0] - problem(scores, n_truths=1)[0][0]
    assert -1e-9 <= shortfall <= (1e-9 if name in EXACT else 0.02 * costs.max())


@pytest.mark.parametrize(
    ("scores", "svm", "max_min"),
    [([0, 0, 0], 1, 2 / 3), ([0.5, 0, 0], 1.1, 19 / 30), ([1, 0, 0], 1.2, 0.6)],
)
def test_the_distribution_that_separates_the_margins(scores, svm, max_min):
    loss, chances = losses.ZeroOne().over(range(3)), np.array([0.4, 0.35, 0.25])
    for name, expected in [("svm", svm), ("max-min", max_min)]:
        surrogate = surrogate_for(loss, name)
        truth = surrogate.truth(np.eye(3), Layout.by_item(3, (3,)))
        values = surrogate(Point.of(np.tile(scores, (3, 1)).astype(float)), truth)[0]
        assert chances @ values == pytest.approx(expected)


@pytest.mark.parametrize("name", ["costs", "precision", "ndcg", "chain-pairs", "custom"])
def test_a_margin_is_refused_where_it_means_nothing(name):
    with pytest.raises(InputError, match="margin needs"):
        surrogate_for(CASES[name].loss, "svm")


@pytest.mark.parametrize(
    ("project", "vertices"), [(onto_simplex, np.eye(4)), (onto_mean_ranks, rankings(4))]
)
def test_projections_are_the_nearest_mixture(project, vertices):
    scores = 3 * np.random.default_rng(6).normal(size=(20, 4))
    for row, nearest in zip(scores, project(scores), strict=True):
        assert ((vertices - nearest) @ (row - nearest)).max() <= 1e-9
        mixes = np.vstack([vertices.T, np.ones(len(vertices))])
        assert linprog(np.zeros(len(vertices)), A_eq=mixes, b_eq=[*nearest, 1]).success


def test_isotonic_regression_matches_scipy():
    scores = np.random.default_rng(7).normal(size=(30, 6))
    expected = [isotonic_regression(row, increasing=False).x for row in scores]
    np.testing.assert_allclose(onto_decreasing(scores), expected)


@pytest.mark.parametrize("scale", [1, 10, 1000])
def test_sinkhorn_is_doubly_stochastic(scale):
    chances = sinkhorn(scale * np.random.default_rng(8).normal(size=(50, 5, 5)))[1]
    np.testing.assert_allclose([chances.sum(axis=1), chances.sum(axis=2)], 1, atol=1e-8)


def test_max_min_takes_costs_of_very_different_sizes():
    costs = np.array([[0, 1, 1e9], [1, 0, 2], [3, 1, 0]])
    scores = np.array([[1e21, 0, -1e21], [0, 0, 1e10]])
    surrogate = surrogate_for(losses.Costs(costs).over(range(3)), "max-min")
    belief = surrogate(Point.of(scores), surrogate.truth(np.eye(3)[:2], Layout.by_item(2, (3,))))[1]
    np.testing.assert_allclose(belief.table, np.eye(3)[[0, 2]], atol=1e-9)

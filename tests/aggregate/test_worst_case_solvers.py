"""The fast worst-case solvers against the textbook programmes."""

import runpy
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linprog

from adjudge.aggregate.worst_case import amcl, pgmv, refine
from adjudge.aggregate.worst_case.adversary import Adversary, EmptyFeasibleSetError
from adjudge.aggregate.worst_case.intervals import ErrorIntervals
from adjudge.aggregate.worst_case.rules import Softmax
from adjudge.aggregate.worst_case.smooth import max_entropy_weights
from adjudge.losses import games
from adjudge.votes import DenseTable

cp = pytest.importorskip("cvxpy")
ref = SimpleNamespace(
    **runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "worst_case_reference.py")
)
FIVE = DenseTable(np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]), 2)


def around_truth(table, truth, width, shift=0.0):
    errors = ref.error_rows(table)[0] @ np.eye(table.n_classes)[truth].ravel() + shift
    return ErrorIntervals((errors - width).clip(0, 1), (errors + width).clip(0, 1))


def up_to(high, n_sources):
    return ErrorIntervals(np.zeros(n_sources), np.broadcast_to(high, n_sources))


def problem(seed):
    rng = np.random.default_rng(seed)
    n, m, k = rng.integers(1, 50), rng.integers(1, 7), rng.integers(2, 5)
    soft, silent = seed % 3 == 0, 0.4 * (seed % 5 == 0)
    table, truth = ref.correlated_votes(n, m, k, seed, soft=soft, silent=silent)
    shift = rng.choice([0, 0, 0.1]) * rng.normal(size=m)
    return table, around_truth(table, truth, rng.choice([0, 0.02, 0.2]), shift), rng


@pytest.mark.parametrize("seed", range(24))
def test_adversary_and_minimax_equal_their_linear_programmes(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(refine, "_FEW_CELLS", 0)
    elif seed % 4:
        monkeypatch.setattr(refine, "_MANY_SOURCES", 0)
    if seed % 8 < 4:
        monkeypatch.setattr(refine, "_FEW_MULTIPLIERS", 0)
        monkeypatch.setattr(refine, "_ADDED_A_ROUND", 1)
    table, intervals, rng = problem(seed)
    adversary, k = Adversary(table, intervals), table.n_classes
    costs = 3 * rng.normal(size=adversary.shape)
    matrix = 1 - np.eye(k) if seed % 7 < 3 else rng.integers(-1, 5, (k, k + seed % 3)).astype(float)
    expected = ref.worst(table, intervals, costs)
    if expected is None:
        for ask in (lambda: adversary.worst(costs), lambda: adversary.minimax(matrix)):
            with pytest.raises(EmptyFeasibleSetError):
                ask()
        return
    reply = adversary.worst(costs)
    assert reply.bound == pytest.approx(expected[0], abs=1e-6)
    assert (reply.labelling * costs).sum() / len(table) == pytest.approx(reply.bound, abs=1e-5)
    rows, limits, _ = ref.feasible_set(table, intervals)
    assert (rows @ reply.labelling.ravel() <= limits + 1e-6).all()
    value = ref.minimax(table, intervals, matrix)
    assert adversary.minimax(matrix).bound == pytest.approx(value, abs=1e-6)


def test_many_sources_are_taken_in_as_they_bind():
    table, truth = ref.correlated_votes(300, 120, 3, 0)
    intervals, costs = around_truth(table, truth, 0.05), np.random.default_rng(0).random((300, 3))
    reply = Adversary(table, intervals).worst(costs)
    assert reply.bound == pytest.approx(ref.worst(table, intervals, costs)[0], abs=1e-6)
    rows, limits, _ = ref.feasible_set(table, intervals)
    assert (rows @ reply.labelling.ravel() <= limits + 1e-6).all()


def test_a_barely_empty_set_is_reported_with_its_sources():
    table = DenseTable(np.array([[0, 0, 1]] * 3 + [[0, 1, 1]]), 2)
    intervals = ErrorIntervals(np.zeros(3), np.array([0.125, 0.1249, 1]))
    with pytest.raises(EmptyFeasibleSetError, match="of 'a' and 'b' together"):
        Adversary(table, intervals, sources="abc").worst(np.zeros((4, 2)))


def test_sources_of_which_nothing_is_known_leave_the_adversary_free():
    assert Adversary(FIVE, up_to(1.0, 3)).worst(np.tile([0, 2], (5, 1))).bound == 2


def test_games_equal_their_linear_programmes():
    rng = np.random.default_rng(0)
    for costs in (1 - np.eye(4), rng.integers(3, size=(4, 6)), rng.random((4, 4))):
        scores = np.vstack([rng.integers(2, size=(8, 4)), rng.normal(size=(8, 4))])
        values, replies = games.play(scores, costs)
        assert (replies @ costs).min(axis=1) + (replies * scores).sum(1) == pytest.approx(values)
        pure = (scores[:, :, None] + costs).max(axis=1)
        assert games.pure_values(scores, costs) == pytest.approx(pure)
        rows = np.column_stack([-costs.T, np.ones(costs.shape[1])])
        for row, value in zip(scores, values, strict=True):
            found = linprog(-np.append(row, 1), rows, 0 * rows[:, 0], [[1, 1, 1, 1, 0]], [1])
            assert value == pytest.approx(-found.fun)


@pytest.mark.parametrize(
    ("high", "value", "error"), [(0.2, 0, 0), (0.3, 0.3, 0.3), (0.6, 0.5, 0.8)]
)
def test_worked_values_on_five_items(high, value, error):
    adversary = Adversary(FIVE, up_to(high, 3))
    assert adversary.minimax(1 - np.eye(2)).bound == pytest.approx(value, abs=1e-7)
    assert adversary.worst(np.tile([0, 1], (5, 1))).bound == pytest.approx(error, abs=1e-7)


@pytest.mark.parametrize(
    ("low", "high", "apart", "error"),
    [(0.2, 0.2, 0.32, 0.12), (0.2, 0.2, 0, 0.2), (0.15, 0.25, 0.32, 0.27)],
)
def test_worked_triples(low, high, apart, error):
    intervals = ErrorIntervals(np.full(3, low), np.full(3, high))
    assert pgmv.best_triple(apart * (1 - np.eye(3)), intervals).error == pytest.approx(error)


def test_five_independent_sources():
    wrong = np.array(list(product([0, 1], repeat=5))).sum(axis=1)
    intervals = ErrorIntervals(np.full(5, 0.2), np.full(5, 0.2))
    assert ref.majority(0.32 * (1 - np.eye(5)), intervals.low, intervals.high) == pytest.approx(
        2 / 15
    )
    assert 0.0579 < pgmv.majority_error(4 ** (5 - wrong), intervals) <= 2 / 15 + 1e-7


def test_triples_equal_their_linear_programmes():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        votes, truth = rng.random((12, 5)) < rng.random(5), np.zeros(12, int)
        intervals = around_truth(DenseTable(votes * 1, 2), truth, rng.random(5) * 0.05 * seed)
        apart = (votes[:, :, None] != votes[:, None]).mean(axis=0)
        for triple in map(list, combinations(range(5), 3)):
            first, second, third = triple
            errors = pgmv.triple_errors(apart, intervals, first)
            own = intervals.take(triple)
            expected = ref.majority(apart[np.ix_(triple, triple)], own.low, own.high)
            assert errors[second - first - 1, third - first - 1] == pytest.approx(expected)


def test_growth_takes_the_best_pair_and_stops_when_none_helps():
    # The sources err on different items, except that the last copies the first.
    rng = np.random.default_rng(3)
    wrong = rng.permuted(np.tile([1, 1, 0, 0, 0, 0, 0], (200, 1)), axis=1)
    table = DenseTable(np.column_stack([wrong, wrong[:, 0]]), 2)
    intervals = around_truth(table, np.zeros(200, int), 0.002)
    signs = 2.0 * table.codes - 1

    def textbook(members):
        part = DenseTable(table.codes[:, members], 2)
        costs = 1 - np.eye(2)[part.codes.mean(axis=1).round().astype(int)]
        return ref.worst(part, intervals.take(members), costs)[0]

    triple = pgmv.best_triple((1 - signs.T @ signs / 200) / 2, intervals)
    five = pgmv.grow(signs, intervals, triple)
    others = combinations(set(range(8)) - set(triple.members), 2)
    assert five.error == pytest.approx(
        min(textbook([*triple.members, *p]) for p in others), abs=1e-6
    )
    weights, error = pgmv.choose(Adversary(table, intervals))
    assert error <= five.error < triple.error
    assert error == pytest.approx(textbook(np.flatnonzero(weights)), abs=1e-6)
    assert pgmv.grow(signs, intervals, pgmv.MajoritySet(error, five.members)) is None


def least_worst_case(table, intervals, costs, constraints=(), penalty=0):
    """min over the model of max over labellings, through the dual of the textbook programme."""
    rows, limits, _ = ref.feasible_set(table, intervals)
    multipliers = cp.Variable(len(limits), nonneg=True)
    charged = cp.reshape(rows.T @ multipliers, (len(table), table.n_classes), order="C")
    value = limits @ multipliers + cp.sum(cp.max(costs / len(table) - charged, axis=1)) + penalty
    return cp.Problem(cp.Minimize(value), list(constraints)).solve(solver="CLARABEL")


@pytest.mark.parametrize("seed", range(6))
def test_brier_mixture_equals_its_quadratic_programme(seed, monkeypatch):
    monkeypatch.setattr(refine, "_FEW_CELLS", 3000 * (seed % 2))
    table, truth = ref.correlated_votes(30, 4, 3, seed, soft=seed > 3, silent=0.1 * (seed % 3))
    intervals = around_truth(table, truth, 0.04 * seed)
    rule, bound = amcl.brier_mixture(Adversary(table, intervals))
    votes = ref.spread_out(table)
    votes = (votes + (1 - votes.sum(axis=2, keepdims=True)) / 3).transpose(0, 2, 1).reshape(90, 4)
    weights = cp.Variable(4, nonneg=True)
    proba = cp.reshape(votes @ weights, (30, 3), order="C")
    squares = cp.sum_squares(proba) / 60
    expected = least_worst_case(table, intervals, 0.5 - proba, [cp.sum(weights) == 1], squares)
    assert bound == pytest.approx(expected, abs=1e-6)
    costs = ref.brier(rule.predict_proba(table))
    assert ref.worst(table, intervals, costs)[0] == pytest.approx(bound, abs=1e-6)


def test_worked_mixtures():
    rule, bound = amcl.brier_mixture(Adversary(FIVE, up_to(0.2, 3)))
    assert (*rule.weights, bound) == pytest.approx((1 / 3, 1 / 3, 1 / 3, 1 / 15), abs=1e-5)
    assert amcl.brier_mixture(Adversary(FIVE, up_to(1.0, 3)))[1] == pytest.approx(2 / 3)
    two = DenseTable(np.array([[0, 0]] * 3 + [[0, 1]]), 2)
    rule, bound = amcl.brier_mixture(Adversary(two, up_to([0.25, 0.3], 2)))
    assert (*rule.weights, bound) == pytest.approx((0.6, 0.4, 0.21), abs=1e-5)
    with pytest.raises(EmptyFeasibleSetError):
        amcl.brier_mixture(Adversary(two, up_to(0.1, 2)))


def test_softmax_nears_its_convex_optimum_and_beats_subgradients():
    table, truth = ref.correlated_votes(40, 3, 3)
    intervals = around_truth(table, truth, 0.03)
    features = np.eye(3)[truth] + 0.4 * np.random.default_rng(0).normal(size=(40, 3))
    adversary = Adversary(table, intervals)
    rule, bound = amcl.softmax_model(adversary, features, "cross-entropy", 0.01, None)
    costs = -np.log(rule.predict_proba(table, features))
    assert bound == pytest.approx(ref.worst(table, intervals, costs)[0], abs=1e-6)

    design, weights = rule.design(features), cp.Variable((4, 3))
    smooth = cp.sum(cp.log_sum_exp(design @ weights, axis=1)) / 40 + cp.sum_squares(weights) / 200
    best = least_worst_case(table, intervals, -design @ weights, penalty=smooth)
    ours = bound + (rule.coefficients**2).sum() / 200
    assert best - 1e-6 <= ours <= best + 1e-4
    assert ours < ref.descend(table, intervals, *ref.softmax_problem(design, 3), 20, penalty=0.01)


def test_cross_entropy_mixture_nears_its_convex_optimum():
    table, truth = ref.correlated_votes(30, 3, 3, silent=0.2)
    intervals = around_truth(table, truth, 0.05)
    options = amcl.AMCL(score="cross-entropy")
    _, score = amcl.fit(Adversary(table, intervals), options, None, 1.0, 0.05)
    votes = ref.spread_out(table)
    lean = (votes - votes.mean(axis=2, keepdims=True)).transpose(0, 2, 1).reshape(90, 3)
    weights = cp.Variable(3, nonneg=True)
    costs = -cp.log(cp.reshape(lean @ weights + 1 / 3, (30, 3), order="C"))
    best = least_worst_case(table, intervals, costs, [cp.sum(weights) <= 1])
    assert best - 1e-6 <= score.bound <= best + 1e-4


def test_any_model_trains_by_subgradients():
    table, truth = ref.correlated_votes(40, 4, 2)
    adversary = Adversary(table, around_truth(table, truth, 0.05))
    start, costs, gradient = ref.mixture_problem(table)
    found = adversary.train(start, costs, gradient, steps=30, project=ref.onto_simplex)
    best = amcl.brier_mixture(adversary)[1]
    assert best - 1e-7 <= found.bound < best + 1e-3 < adversary.worst(costs(start)).bound
    assert found.bound == pytest.approx(adversary.worst(costs(found.parameters)).bound)


def test_the_vaguest_labelling_sits_on_the_upper_limit():
    table = DenseTable(np.arange(30)[:, None] % 3, 3)
    entropy_weights = max_entropy_weights(Adversary(table, up_to(0.2, 1)))
    assert entropy_weights == pytest.approx([np.log(0.8 / 0.1)], abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_diameter_lies_in_its_bracket(seed):
    table, truth = ref.correlated_votes(4, 3, 2, seed)
    intervals = around_truth(table, truth, 0.05 + 0.1 * seed)

    def reach(signs):
        return sum(
            ref.worst(table, intervals, way * np.outer(signs, [1, -1]))[0] for way in (1, -1)
        )

    exact = max(reach((1, *signs)) for signs in product([1, -1], repeat=3))
    bracket = Adversary(table, intervals).diameter()
    assert 0.7 * exact <= bracket.low <= exact + 1e-6 <= bracket.high + 2e-6


def test_rademacher_limits_lie_above_sampled_complexities():
    rng, (table, truth) = np.random.default_rng(0), ref.correlated_votes(400, 6, 3)
    signs, each = rng.choice([-1, 1], size=(200, 400)), np.arange(400)

    def sampled(losses):
        return (signs @ np.transpose(losses) / 400).max(axis=1).mean()

    costs = ref.mixture_problem(table)[1]
    mixtures = [*np.eye(6), *rng.dirichlet(np.full(6, 0.3), 300)]
    found = sampled([costs(weights)[each, truth] for weights in mixtures])
    assert 0.1 < found / amcl.mixture_complexity(400, 6) < 1

    limit, worst_score = amcl.softmax_complexity((400, 3), "cross-entropy", 1.0, radius=2)
    design = Softmax(None, np.zeros(2), np.ones(2), 2).design(5 * rng.normal(size=(400, 2)))
    costs, models = ref.softmax_problem(design, 3)[1], rng.normal(size=(500, 3, 3))
    models *= np.sqrt(2 * np.log(3)) / np.linalg.norm(models, axis=(1, 2), keepdims=True)
    losses = np.array([costs(model)[each, truth] for model in models])
    assert 0.1 < sampled(losses) / limit < 1
    assert 0.5 < losses.max() / worst_score < 1


@pytest.mark.parametrize(("limit", "value"), [("MANY_ITEMS", 10), ("_WORK", 2000)])
def test_a_search_that_is_cut_short_errs_on_the_safe_side(limit, value, monkeypatch):
    table, truth = ref.correlated_votes(300, 6, 3, soft=True)
    adversary = Adversary(table, around_truth(table, truth, 0.01))
    exact = adversary.minimax(1 - np.eye(3)).bound
    monkeypatch.setattr(refine, "_FEW_CELLS", 0)
    monkeypatch.setattr(refine, limit, value)
    rough = adversary.minimax(1 - np.eye(3))
    assert rough.bound - rough.slack - 1e-9 <= exact <= rough.bound + 1e-9
    assert rough.slack > 1e-7


def test_a_group_whose_members_all_lean_one_way_is_still_split():
    wishes = np.array([[0.7, -0.7], [0.2, -0.2], [0.7, -0.7]])
    rows, pieces = refine._items_to_split(np.zeros(3, int), np.ones(3), wishes)
    assert rows.tolist() == [0, 1, 2]
    assert pieces[0] == pieces[2] != pieces[1]

from functools import cache

import numpy as np
import pytest

from adjudge import InputError, losses

from .enumeration import CASES, rankings

every_case = pytest.mark.parametrize("name", CASES)


@cache
def table(name):
    return CASES[name].table()


def risks_of_all(loss, decisions, beliefs):
    """The expected loss of every decision (column) under every belief (row)."""
    tiled = np.concatenate([decisions] * len(beliefs))
    return loss.expected(tiled, beliefs.repeat(len(decisions), axis=0)).reshape(len(beliefs), -1)


@every_case
def test_the_loss_and_its_factorisation_equal_the_definition(name):
    loss, decisions, truths, _ = CASES[name]
    factored = risks_of_all(loss, decisions, np.array(loss.embed(truths)))
    np.testing.assert_allclose(factored.T, table(name), atol=1e-12)
    costs = loss(decisions.repeat(len(truths), axis=0), np.concatenate([truths] * len(decisions)))
    np.testing.assert_allclose(costs, table(name).ravel(), atol=1e-12)
    low, high = loss.span
    assert low <= costs.min() and costs.max() <= high


@pytest.mark.parametrize("name", ["costs", "absolute", "matching", "alignment", "alignment-wide"])
def test_the_span_is_attained(name):
    assert CASES[name].loss.span == pytest.approx((table(name).min(), table(name).max()))


@every_case
@pytest.mark.parametrize("tied", [False, True])
def test_the_decoder_attains_the_minimum_for_any_belief(name, tied):
    loss, decisions, truths, _ = CASES[name]
    beliefs = np.random.default_rng(1).normal(size=(40, *np.shape(loss.embed(truths))[1:]))
    beliefs = (2 * beliefs).round() / 2 if tied else beliefs
    decided = loss.decode(beliefs)
    least = risks_of_all(loss, decisions, beliefs).min(axis=1)
    np.testing.assert_allclose(loss.expected(decided, beliefs), least, atol=1e-12)
    assert all(any(np.array_equal(z, allowed) for allowed in decisions) for z in decided)


@every_case
def test_the_decoder_attains_the_bayes_risk(name):
    loss, _, truths, _ = CASES[name]
    chances = np.random.default_rng(2).dirichlet(np.full(len(truths), 0.2), size=30)
    beliefs = np.tensordot(chances, np.array(loss.embed(truths)), axes=1)
    risks = loss.expected(loss.decode(beliefs), beliefs)
    np.testing.assert_allclose(risks, (chances @ table(name).T).min(axis=1), atol=1e-12)


@every_case
def test_an_empty_batch_gives_empty_results(name):
    loss, decisions, truths, _ = CASES[name]
    belief = np.array(loss.embed(truths))[:0]
    assert len(loss.decode(belief)) == len(loss(decisions[:0], truths[:0])) == 0
    if not isinstance(loss, losses.ClassLoss):
        assert len(loss([], [])) == len(loss.decode([])) == 0


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("one-")])
def test_nan_in_a_belief_is_refused_with_its_place(name):
    loss, _, truths, _ = CASES[name]
    belief = np.array(loss.embed(truths))
    belief[1].flat[0] = np.nan
    with pytest.raises(InputError, match=r"(row|Item) 1"):
        loss.decode(belief)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("zero-one", losses.Absolute()),
        ("zero-one", losses.Costs(np.arange(20).reshape(4, 5))),
        ("absolute", losses.ZeroOne()),
        ("hamming", losses.PrecisionAtK(2)),
        ("f1", losses.Hamming()),
        ("f1-some-sizes", losses.F1(beta=0.5)),
        ("kendall", losses.Spearman()),
        ("matching", losses.Spearman()),
        ("matching", losses.Matching.footrule(4)),
        ("ndcg-at-2", losses.NDCG(2)),
        ("chain-pairs", losses.Chain()),
        ("chain", losses.Chain(forbidden=[(0, 1)])),
        ("tree", losses.SpanningTree()),
    ],
)
def test_a_transferred_belief_is_the_one_the_target_would_have_formed(source, target):
    loss, _, truths, _ = CASES[source]
    chances = np.random.default_rng(3).dirichlet(np.ones(len(truths)), size=5)
    target, belief = losses.transfer(np.tensordot(chances, loss.embed(truths), 1), loss, target)
    np.testing.assert_allclose(belief, np.tensordot(chances, target.embed(truths), 1), atol=1e-12)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (losses.Hamming(), losses.F1()),
        (losses.Spearman(), losses.Kendall()),
        (losses.NDCG(2), losses.NDCG(3)),
        (losses.Chain(), losses.ChainPairs()),
        (losses.Custom(max, [1]), losses.Custom(min, [1])),
    ],
)
def test_a_belief_that_says_too_little_is_not_transferred(source, target):
    with pytest.raises(InputError, match="does not determine"):
        losses.transfer(np.zeros((1, 3)), source, target)


def test_kendall_is_exact_on_seven_labels():
    beliefs = np.random.default_rng(4).normal(size=(200, 21))
    loss = losses.Kendall()
    best = (beliefs @ loss.embed(rankings(7)).T).argmax(axis=1)
    np.testing.assert_array_equal(loss.decode(beliefs), rankings(7)[best])


def test_kendall_is_exact_and_silent_on_many_labels_with_short_cycles(recwarn):
    rng, loss = np.random.default_rng(5), losses.Kendall()
    small = rng.normal(size=(10, 6))
    preferences = np.triu(np.ones((40, 40)))
    for block, matrix in enumerate(loss.preferences(small)):
        preferences[4 * block : 4 * block + 4, 4 * block : 4 * block + 4] = matrix
    ranks = loss.decode(preferences[np.triu_indices(40, 1)][None])
    np.testing.assert_array_equal(ranks.reshape(10, 4) % 4, loss.decode(small))
    assert not recwarn


def test_kendall_beyond_its_limit_warns_and_no_single_move_helps():
    loss, belief = losses.Kendall(), np.random.default_rng(6).normal(size=(3, 190))
    with pytest.warns(UserWarning, match="approximate"):
        ranks = loss.decode(belief)
    for row, found in zip(belief, ranks, strict=True):
        order = found.argsort()
        moved = [np.insert(np.delete(order, a), b, order[a]) for a in range(20) for b in range(20)]
        worth = loss.embed(np.argsort(moved)) @ row
        assert worth.max() == pytest.approx(loss.embed([found])[0] @ row)


def test_ties_go_to_the_lowest_index_and_the_smallest_set():
    assert losses.Kendall().decode(np.zeros((1, 6))).tolist() == [[0, 1, 2, 3]]
    assert losses.Kendall().decode([[1, -1, 1]]).tolist() == [[0, 1, 2]]
    assert losses.Spearman().decode(np.zeros((1, 3))).tolist() == [[0, 1, 2]]
    assert losses.PrecisionAtK(2).decode(np.zeros((1, 3))).tolist() == [[1, 1, 0]]
    assert losses.Hamming().decode([[0.5]]).tolist() == [[0]]
    assert losses.F1().decode(np.zeros((1, 5))).tolist() == [[0, 0]]
    assert losses.SpanningTree().decode(np.zeros((1, 3))).tolist() == [[1, 1, 0]]

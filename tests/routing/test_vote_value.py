"""The mixture and the value of a vote against enumeration, and batches of votes."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge.losses import Costs, ZeroOne
from adjudge.routing.batch import _outcomes
from adjudge.routing.mixture import VoteMixture, fit_mixture
from adjudge.routing.value import VoteValue
from adjudge.votes import DenseTable


@pytest.fixture
def mixture():
    rng = np.random.default_rng(0)
    emissions = rng.dirichlet(np.ones(3), (4, 7)).swapaxes(1, 2)
    parts = rng.dirichlet(np.ones(7)), rng.dirichlet(np.full(3, 0.3), 7), emissions
    return VoteMixture(*(part.astype(np.float32) for part in parts))


def joint(mixture, votes):
    return mixture.weights * np.prod([mixture.emissions[s, v] for s, v in votes.items()], axis=0)


def test_the_posterior_sums_over_the_votes_that_were_not_asked(mixture):
    whole = sum(joint(mixture, {0: 2, 1: a, 2: 0, 3: b}) for a, b in product(range(3), repeat=2))
    found = mixture.posterior(DenseTable(np.array([[2, -1, 0, -1]]), 3))[0]
    assert found == pytest.approx(whole / whole.sum(), rel=1e-4)


@pytest.mark.parametrize(
    "loss", [ZeroOne(), Costs([[0, 1, 2, 0.4], [5, 0, 1, 0.4], [1, 1, 0, 0.4]], actions=["ask"])]
)
def test_a_vote_is_worth_the_fall_in_impurity(mixture, loss):
    loss, prices = loss.over(range(3)), np.array([1, 2, 0.5, np.inf])
    risks = loss.risks(mixture.proba)

    def fall(seen, source):
        best = (joint(mixture, seen) @ risks).argmin()
        gains = np.delete(risks[:, [best]] - risks, best, axis=1)

        def impurity(weights):
            gained, lost = weights @ gains.clip(0), weights @ (-gains).clip(0)
            return (gained * lost / (gained + lost)).sum()

        after = sum(impurity(joint(mixture, seen | {source: vote})) for vote in range(3))
        return (impurity(joint(mixture, seen)) - after) / prices[source]

    value, askable = VoteValue(mixture, loss, prices), np.array([[False, True, True, True]])
    weights = joint(mixture, {0: 1})
    expected = [-1, fall({0: 1}, 1), fall({0: 1}, 2), -1]
    assert value.per_price(weights[None], askable)[0] == pytest.approx(expected, rel=1e-3)
    assert value.ceiling(weights[None])[0] >= 2 * expected[1]
    pending = _outcomes(mixture, np.tile(mixture.weights, (2, 1)), [[0], [0, 3]])
    expected = sum(fall({0: vote}, 2) for vote in range(3))
    assert value.per_price(pending[:1], askable)[0, 2] == pytest.approx(expected, rel=1e-3)


def test_the_mixture_keeps_the_agreement_of_sources_that_err_together(sim):
    truth = sim.truth(2000)
    votes = sim.votes(truth, [0.75, 0.75, 0.75])[:, [0, 0, 1, 2]]
    mixture = fit_mixture(DenseTable(votes, 2), np.eye(2)[truth], seed=0)
    for a, b in combinations(range(4), 2):
        agreement = sum(joint(mixture, {a: vote, b: vote}).sum() for vote in range(2))
        assert agreement == pytest.approx(np.mean(votes[:, a] == votes[:, b]), abs=0.08)


@pytest.fixture
def crowd(sim):
    """Every worker's vote, the two on each item that are known, and the truth."""
    truth = sim.truth(1200)
    votes = sim.votes(truth, np.linspace(0.7, 0.9, 12))
    return votes, np.where(sim.rng.random(votes.shape).argsort(axis=1) < 2, votes, -1), truth


def test_chosen_votes_beat_twice_as_many_spread_evenly(crowd, sim):
    votes, shown, truth = crowd
    even, each = shown.copy(), np.arange(len(votes))
    extra = (sim.rng.random(votes.shape) * (shown < 0)).argmax(axis=1)
    even[each, extra] = votes[each, extra]
    rows, sources = adjudge.next_votes(shown, budget=600).to_numpy().T
    assert len(set(zip(rows, sources, strict=True))) == 600
    assert (shown[rows, sources] < 0).all()
    shown[rows, sources] = votes[rows, sources]
    errors = [np.mean(adjudge.label(table).labels != truth) for table in (shown, even)]
    assert errors[0] < errors[1]


def test_workers_that_nothing_has_checked_share_the_work(crowd, sim):
    votes = crowd[0]
    single = np.where(sim.rng.integers(12, size=(len(votes), 1)) == np.arange(12), votes, -1)
    shares = adjudge.next_votes(single, budget=600)["source"].value_counts(normalize=True)
    assert len(shares) == 12
    assert shares.max() < 0.25


def test_a_batch_keeps_to_its_budget_and_its_limits(crowd):
    prices = dict(enumerate([0.1] * 6 + [0.3] * 5 + [np.inf]))
    batch = adjudge.next_votes(crowd[1], budget=40, prices=prices, per_source=30)
    assert 39.7 < batch["source"].map(prices).sum() < 40.0001
    assert batch["source"].value_counts().max() == 30


def test_a_batch_does_not_buy_a_vote_and_its_copy(sim):
    votes = sim.votes(sim.truth(500), [0.85, 0.8, 0.8, 0.8])[:, [0, 0, 0, 1, 2, 3]]
    votes[400:] = -1
    batch = adjudge.next_votes(votes, budget=200)
    assert (batch["item"] >= 400).all()
    assert not batch[batch["source"] < 3].duplicated("item").any()


def test_gold_that_may_audit_has_no_say_in_the_votes(crowd):
    _, shown, truth = crowd
    gold = pd.DataFrame({"item": range(0, 1200, 4), "label": truth[::4]})
    without = adjudge.next_votes(shown, budget=200)
    assert adjudge.next_votes(shown, gold, budget=200).equals(without)
    learned = adjudge.next_votes(shown, gold.assign(purpose="learn"), budget=200)
    assert (without["item"] % 4 == 0).any()
    assert (learned["item"] % 4 > 0).all()


def test_with_every_vote_cast_there_is_none_to_ask_for(crowd):
    with pytest.raises(adjudge.InputError, match="No vote is left"):
        adjudge.next_votes(crowd[0], budget=10)

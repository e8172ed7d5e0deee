"""Decisions on sets, rankings and sequences, and the certificates for them."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge import losses
from adjudge.audit import certify_losses
from adjudge.losses import F1, Chain, Custom, Hamming
from adjudge.tasks import structured_model
from adjudge.tasks.outputs.counts import count_chances, other_count_chances
from adjudge.tasks.outputs.sizes import Sizes

from .output_votes import ALL, MAIN, sequences, sets


def test_counts_match_enumeration():
    chances = np.array([0.5, 1.0, 0.0, 0.3, 0.5])
    events = np.array(list(product([0, 1], repeat=5)))
    odds = np.where(events, chances, 1 - chances).prod(axis=1)
    assert np.allclose(count_chances(chances), np.bincount(events.sum(axis=1), odds))
    others = [np.bincount(events.sum(axis=1) - events[:, j], odds) for j in range(5)]
    assert np.allclose(other_count_chances(chances), others)


@pytest.mark.parametrize("loss", [F1(), F1(0.5), Hamming()])
def test_sets_are_the_best_for_their_belief(loss):
    chances = np.random.default_rng(0).random((30, 1, 4)) ** 2
    chances[0] = 0
    plain = adjudge.label(chances, loss=loss, method="majority")  # it believes its one source
    decided, risk = replace(plain.fitted.decider, by_majority=False).decide(plain.task.evidence)
    every = np.array(list(product([0, 1], repeat=4)))
    odds = np.where(every, chances, 1 - chances).prod(axis=2)
    risks = odds @ np.array([loss(np.tile(z, (16, 1)), every) for z in every]).T
    assert np.allclose(risk, risks.min(axis=1), atol=1e-5)
    places = plain.votes.form.labels(decided) @ [8, 4, 2, 1]
    assert np.allclose(risks[np.arange(30), places], risks.min(axis=1))


@pytest.mark.parametrize("loss", [F1(), Hamming()])
@pytest.mark.parametrize("n_sources", [4, 5])
def test_the_majority_of_sets_is_the_labels_with_over_half_the_votes(loss, n_sources):
    votes, truth = sets(200)
    votes = votes[:, :n_sources]
    counted = (votes.mean(axis=1) > 0.5) * 1
    assert (adjudge.label(votes, loss=loss, method="majority").labels == counted).all()
    result = adjudge.label(votes, dict(enumerate(truth[:100])), loss=loss, shuffled=True)
    audited = result.fit.audit.gold.rows
    assert result.comparison.majority_loss == pytest.approx(loss(counted, truth)[audited].mean())


@pytest.mark.parametrize(("make", "loss"), ALL)
def test_labels_beat_majority_and_are_audited_under_the_loss(make, loss):
    votes, truth = make(400)
    ours, plain = (adjudge.label(votes, loss=loss, method=m).labels for m in ("auto", "majority"))
    costs = loss(list(ours), list(truth))
    assert costs.mean() < loss(list(plain), list(truth)).mean()
    found = adjudge.certify(ours, dict(enumerate(truth[:100])), loss=loss, shuffled=True)
    assert (found.estimate, found.n_covered) == (pytest.approx(costs[:100].mean()), 300)


def test_tags_are_valid_bio_though_the_votes_are_not():
    for tags in adjudge.label(sequences(200)[0], loss=Chain()).labels:
        assert all(b[0] != "I" or a[2:] == b[2:] for a, b in pairwise(["O", *tags]))


def test_a_stray_inside_tag_opens_a_span_unless_that_is_the_scheme():
    said = ["B-PER", "O", "I-LOC", "O", "I-PER", "I-PER"]
    result = adjudge.label([[said] * 3], loss=Chain())
    assert result.labels[0] == ["B-PER", "O", "B-LOC", "O", "B-PER", "I-PER"]
    said = ["I-PER", "B-PER", "O", "I-LOC"]
    assert adjudge.label([[said] * 3] * 20, loss=Chain()).labels[0] == said


def test_rules_that_each_know_one_type_are_not_outvoted():
    truth = sequences(200)[1]
    rules = [np.where(np.char.endswith(truth, kind), truth, "O") for kind in "AB"]
    votes = np.stack([*rules, np.full_like(truth, "O"), np.full_like(truth, "O")], axis=1)
    assert Chain()(adjudge.label(votes, loss=Chain()).labels, truth).mean() < 0.01


@pytest.mark.parametrize(("make", "loss"), MAIN)
def test_the_audit_changes_no_other_label(make, loss):
    votes, truth = make(200)
    purposes = ["learn"] * 20 + ["audit"] * 40
    results = [
        adjudge.label(
            votes,
            pd.DataFrame({"item": range(60), "label": answers.tolist(), "purpose": purposes}),
            loss=loss,
            shuffled=True,
        )
        for answers in (truth[:60], truth[np.r_[:20, 160:200]])
    ]
    assert results[0].labels[60:].tolist() == results[1].labels[60:].tolist()
    assert results[0].certificate.n_audit == 40
    assert results[0].certificate.bound < results[1].certificate.bound


@pytest.mark.parametrize(("make", "loss"), MAIN)
def test_certificates_cover(make, loss):
    votes, truth = make(250)
    misses, slack = 0, []
    for seed in range(20):
        known = np.random.default_rng(seed).choice(250, 100, replace=False)
        gold = {item: truth[item] for item in known}
        result = adjudge.label(votes, gold, loss=loss, confidence=0.8, seed=seed)
        if result.certificate is not None:
            cost = loss(list(result.labels), list(truth))[~result.is_gold].mean()
            misses += cost > result.certificate.bound
            slack.append(result.certificate.bound - cost)
    assert len(slack) >= 18 and misses <= 7 and np.mean(slack) < 0.1


def test_accepted_labels_keep_their_promise():
    votes, truth = sets(4_000)
    result = adjudge.label(
        votes, dict(enumerate(truth[:2_000])), loss=F1(), shuffled=True, max_error=0.07
    )
    costs, accepted = F1()(result.labels, truth), result.accepted & ~result.is_gold
    assert accepted.sum() > 100 and costs[accepted].mean() <= 0.07 < costs[2_000:].mean()
    assert result.to_frame()["accepted"].tolist() == result.accepted.tolist()


def test_gold_chosen_by_its_votes_gets_no_certificate():
    votes, truth = sets(600)
    chosen = np.flatnonzero(votes[:, :, 0].sum(axis=1) == 0)[:60]
    result = adjudge.label(votes, {item: truth[item] for item in chosen}, loss=F1())
    assert result.certificate is None
    assert any("a vote has 0 on 0% of the gold" in note for note in result.notes)


@pytest.mark.parametrize(("make", "loss"), MAIN)
def test_chunks_change_nothing(make, loss, monkeypatch):
    votes = make(100)[0]
    whole = adjudge.label(votes, loss=loss).labels.tolist()
    monkeypatch.setattr(structured_model, "_CHUNK_VOTES", 500)
    assert adjudge.label(votes, loss=loss).labels.tolist() == whole


def test_a_users_own_loss_decides_and_is_certified():
    rng = np.random.default_rng(0)
    truth = rng.integers(6, size=400)
    votes = np.where(rng.random((400, 3)) < 0.6, truth[:, None], rng.integers(6, size=(400, 3)))
    stock = Custom(lambda made, sold: max(made - sold, 9 * (sold - made)), range(6), span=(0, 45))
    result = adjudge.label(votes, dict(enumerate(truth[:100].tolist())), loss=stock, shuffled=True)
    ours, plain = (
        stock(z, truth)[100:].mean() for z in (result.labels, adjudge.label(votes).labels)
    )
    assert ours < plain and ours < result.certificate.bound < 10
    gold = np.where(np.arange(400) < 100, truth, -1)
    found = adjudge.certify(votes[:, 0], gold, loss=stock, shuffled=True)
    assert found.estimate == pytest.approx(stock(votes[:100, 0], truth[:100]).mean())


def test_trees_pass_through_their_own_embedding():
    loss, rng = losses.SpanningTree(), np.random.default_rng(0)
    weights = rng.normal(size=(150, 10))
    truth = loss.decode(weights)
    votes = np.stack([loss.decode(weights + rng.normal(size=(150, 10))) for _ in range(5)], axis=1)
    result = adjudge.label(votes, dict(enumerate(truth[:50])), loss=loss, shuffled=True)
    costs = loss(list(result.labels), truth)[50:]
    assert costs.mean() < loss(votes[50:, 0], truth[50:]).mean() - 0.05
    assert costs.mean() < result.certificate.bound


def test_labels_copied_from_gold_cannot_be_certified():
    votes, truth = sequences(50)
    gold = dict(enumerate(truth[:10]))
    with pytest.raises(adjudge.InputError, match="for free"):
        adjudge.certify(adjudge.label(votes, gold, loss=Chain()).to_frame(), gold, loss=Chain())


def test_sizes_reweigh_sets_as_enumeration_does():
    chances, sizes = np.array([[0.3, 0.6, 0.1]]), Sizes(np.array([0.2, 3, 0.5]), missed=0.1)
    every = np.array(list(product([0, 1], repeat=3)))
    plain = np.where(every, chances, 1 - chances).prod(axis=1)
    odds = plain * np.array([0.2, 3, 0.5, 0.5])[every.sum(axis=1)]
    belief = odds / (odds.sum() + 0.1 * plain[0]) @ F1().embed(every)
    assert np.allclose(np.append(*sizes.joint(chances)), belief)


@pytest.mark.parametrize("n_gold", [0, 40])
def test_items_that_always_have_one_label_seldom_get_none(n_gold):
    rng = np.random.default_rng(0)
    truth = np.eye(6, dtype=int)[rng.integers(6, size=1000)]
    luck = rng.random((1000, 3, 6))
    votes = np.where(truth[:, None], luck > 0.35, luck < 0.06) * 1
    labels = adjudge.label(votes, dict(enumerate(truth[:n_gold])), loss=F1(), certify=False).labels
    assert F1()(labels, truth).mean() < 0.6 * F1()(votes.mean(axis=1) > 0.5, truth).mean()


def test_the_bound_allows_for_items_chosen_after_an_unmarked_audit():
    votes, truth = sets(400)
    gold = pd.DataFrame({"item": range(200), "label": truth[:200].tolist()})

    def bound(purpose):
        marked = gold.assign(purpose=[purpose] * 100 + ["learn"] * 100)
        made = adjudge.certify(votes[:, 0], marked, loss=F1(), shuffled=True)
        result = adjudge.label(votes, marked, loss=F1(), shuffled=True)
        losses = result.fit.losses
        return made.bound, result.certificate.bound / certify_losses(losses, 200, (0, 1)).bound

    (marked, same), (unmarked, wider) = bound("audit"), bound(None)
    assert same == pytest.approx(1) and wider > 1.4 and unmarked > 1.4 * marked

"""The promises of the whole job. Coverage tests allow what chance exceeds once in a thousand."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, hypergeom

import adjudge
from adjudge.losses import Absolute, Costs

COSTS = np.array([[0, 1], [6, 0]])


def allowed(n_runs, confidence):
    return binom.ppf(0.999, n_runs, 1 - confidence)


def shared_mistakes(sim, n):
    truth = sim.truth(n, (3, 1))
    return sim.votes(sim.votes(truth, [0.92])[:, 0], [0.9, 0.8, 0.8, 0.7]), truth


def gold_frame(truth, rows, purpose):
    return pd.DataFrame({"item": rows, "label": truth[rows], "purpose": purpose})


@pytest.mark.parametrize("loss", [None, COSTS])
def test_the_bound_covers_the_labels_as_written(sim, loss):
    votes, truth = shared_mistakes(sim, 600)
    costs, failures, slack = 1 - np.eye(2) if loss is None else loss, 0, []
    for seed in range(120):
        gold = sim.gold(truth, 120)
        result = adjudge.label(votes, gold, loss=loss, confidence=0.8, seed=seed)
        if result.certificate:
            slack.append(result.certificate.bound - costs[truth, result.labels][gold < 0].mean())
            failures += slack[-1] < 0
    assert len(slack) > 114 and failures <= allowed(120, 0.8)
    assert np.median(slack) < 0.08 * costs.max()


def test_the_bound_is_the_exact_hypergeometric_one(sim):
    votes, gold, _ = sim.panel()
    found = adjudge.label(votes, gold).certificate
    wrong, hidden = round(found.estimate * found.n_audit), round(found.bound * 1400)
    tails = hypergeom.cdf(wrong, 1400 + found.n_audit, wrong + hidden + np.arange(2), found.n_audit)
    assert tails[0] > 0.05 >= tails[1]


@pytest.mark.parametrize("with_features", [False, True])
def test_scrambling_the_audit_changes_no_other_label(sim, with_features):
    votes, gold, truth = sim.panel(800, n_gold=150)
    features = np.eye(3)[truth] + sim.rng.normal(size=(800, 3)) if with_features else None
    first = adjudge.label(votes, gold, features=features)
    audited, scrambled = first.fit.audit.gold.rows, gold.copy()
    scrambled[audited] = sim.rng.integers(3, size=len(audited))
    second = adjudge.label(votes, scrambled, features=features)
    assert np.array_equal(first.proba[gold < 0], second.proba[gold < 0])
    assert second.certificate.bound > first.certificate.bound + 0.3


def test_a_class_that_only_the_audit_holds_is_never_predicted(sim):
    truth = sim.truth(300) + 1
    votes = sim.votes(truth - 1, [0.8] * 2, coverage=0.5)
    gold = gold_frame(truth, np.arange(0, 300, 10), "audit")
    gold.loc[0, "label"] = 0
    result = adjudge.label(np.where(votes < 0, -1, votes + 1), gold, method="majority")
    assert result.classes.tolist() == [0, 1, 2]
    assert not result.proba[1:, 0].any() and (result.labels[1:] > 0).all()


def test_gold_on_hard_items_gives_no_certificate_but_teaches(sim):
    votes, truth = shared_mistakes(sim, 3000)
    gold = sim.gold(truth, 100, among=votes.sum(axis=1) == 2)
    result = adjudge.label(votes, gold)
    assert result.certificate is None and "not a random sample" in result.notes[0]
    np.testing.assert_allclose(result.proba, adjudge.label(votes, gold, certify=False).proba)


def test_without_gold_nothing_is_promised(sim):
    result = adjudge.label(sim.panel()[0], np.full(1500, -1), max_error=0.5)
    assert result.certificate is None and not result.accepted.any()
    assert "confidence" not in repr(result)


def test_gold_for_learning_never_audits(sim):
    votes, truth = shared_mistakes(sim, 3000)
    learning = gold_frame(truth, adjudge.next_items(votes, n=40), "learn")
    assert adjudge.label(votes, learning).certificate is None
    audit = gold_frame(truth, adjudge.next_items(votes, learning, n=90, purpose="audit"), "audit")
    assert adjudge.label(votes, pd.concat([learning, audit])).certificate.n_audit == 90


def test_a_growing_audit_may_be_looked_at_again_and_again(sim):
    """So many looks make the ordinary bound fail too often, which shows that the test can tell."""
    truth = sim.truth(400)
    votes, runs, failures = sim.votes(truth, [0.7]), 60, {True: 0, False: 0}
    for seed in range(runs):
        order = adjudge.next_items(votes, n=300, purpose="audit", seed=seed)
        for anytime in failures:
            options = {"method": "majority", "confidence": 0.7, "anytime": anytime, "seed": seed}
            for n in 6, 15, 35, 75, 150, 300:
                result = adjudge.label(votes, gold_frame(truth, order[:n], "audit"), **options)
                if np.delete(result.labels != truth, order[:n]).mean() > result.certificate.bound:
                    failures[anytime] += 1
                    break
    assert failures[True] <= 0.3 * runs < 0.45 * runs < failures[False]


def test_a_growing_audit_leaves_the_labels_as_they_were(sim):
    votes, truth = shared_mistakes(sim, 1000)
    order = adjudge.next_items(votes, n=240, purpose="audit")
    early, late = (
        adjudge.label(votes, gold_frame(truth, order[:n], "audit"), anytime=True) for n in (30, 240)
    )
    assert np.array_equal(np.delete(early.proba, order, 0), np.delete(late.proba, order, 0))


def test_a_growing_audit_must_follow_the_draw(sim):
    votes, truth = shared_mistakes(sim, 1000)
    order = adjudge.next_items(votes, n=100, purpose="audit")
    result = adjudge.label(votes, gold_frame(truth, np.delete(order, 40), "audit"), anytime=True)
    assert result.certificate.n_audit == 40 and str(order[40]) in result.notes[-1]
    with pytest.raises(adjudge.InputError, match="comes next"):
        adjudge.certify(votes[:, 0], gold_frame(truth, order[1:], "audit"), anytime=True)
    whole = adjudge.certify(votes[:, 0], gold_frame(truth, order, "audit"), anytime=True)
    assert whole.method == "confidence sequence"


def test_accepted_labels_keep_to_the_wanted_error(sim):
    truth = sim.truth(2000)
    votes, failures, shares = sim.votes(truth, [0.8, 0.75, 0.7, 0.7, 0.65]), 0, []
    for seed in range(80):
        gold = sim.gold(truth, 300)
        result = adjudge.label(votes, gold, max_error=0.08, confidence=0.8, seed=seed)
        chosen = result.accepted & (gold < 0)
        failures += (result.labels != truth)[chosen].sum() > 0.08 * chosen.sum()
        shares.append(chosen.mean())
        assert result.accepted[gold >= 0].all()
    assert failures <= allowed(80, 0.8) and 0.3 < np.mean(shares) < 0.8


def test_too_little_gold_accepts_nothing_and_says_why(sim):
    votes, gold, _ = sim.panel(n_gold=15)
    result = adjudge.label(votes, gold, max_error=0.02)
    assert not result.accepted[gold < 0].any() and "too small" in result.notes[-1]


def test_class_bounds_lie_below_the_true_precision_and_recall(sim):
    votes, gold, truth = sim.panel(4000, n_gold=600)
    result = adjudge.label(votes, gold, confidence=0.99)
    said, truth = result.labels[gold < 0], truth[gold < 0]
    for code, row in result.class_bounds().iterrows():
        assert 0.6 < row.precision_low < np.mean(truth[said == code] == code)
        assert 0.6 < row.recall_low < np.mean(said[truth == code] == code)


def test_the_labels_needed_bring_the_bound_near_the_goal(sim):
    votes, truth = shared_mistakes(sim, 20_000)
    order = adjudge.next_items(votes, n=5000, purpose="audit")
    first = adjudge.label(votes, gold_frame(truth, order[:400], "audit"))
    goal = (first.certificate.bound + first.certificate.estimate) / 2
    more = first.labels_needed(goal)
    later = adjudge.label(votes, gold_frame(truth, order[: 400 + more], "audit")).certificate
    assert later.bound - later.estimate == pytest.approx(goal - first.certificate.estimate, rel=0.2)
    assert first.labels_needed(0.01) is None


@pytest.mark.parametrize("shares", [(99, 1), (3, 2)])
def test_prevalence_covers_despite_biased_sources(sim, shares):
    truth = sim.truth(3000, shares)
    votes = np.maximum(sim.votes(truth, [0.97] * 4), sim.rng.random((3000, 1)) < 0.04)
    failures, widths = 0, []
    for seed in range(60):
        try:
            found = adjudge.prevalence(votes, sim.gold(truth, 100), confidence=0.8, seed=seed)
        except adjudge.InputError:  # one random sample in a hundred is refused
            continue
        failures += not found.low[1] <= truth.mean() <= found.high[1]
        widths.append((found.high - found.low) / (found.gold_only.high - found.gold_only.low))
    assert len(widths) > 56 and failures <= allowed(60, 0.8)
    assert np.mean(widths) < (1.3 if shares[1] == 1 else 0.75)


def test_labels_from_elsewhere_are_certified(sim):
    truth = sim.truth(2000)
    labels, gold = sim.votes(truth, [0.9])[:, 0], sim.gold(truth, 200)
    found = adjudge.certify(labels, gold)
    assert found == adjudge.label(labels[:, None], gold, method="majority").certificate
    assert adjudge.certify(labels, gold, loss=COSTS).estimate == pytest.approx(
        COSTS[truth, labels][gold >= 0].mean()
    )
    asks = Costs([[0, 1, 0.2], [1, 0, 0.2]], actions=["ask"])
    assert adjudge.certify(["ask"] * 2000, gold, loss=asks).estimate == pytest.approx(0.2)


def test_certify_refuses_gold_that_the_labels_have_seen(sim):
    votes, gold, truth = sim.panel()
    labels = adjudge.label(votes, gold).to_frame()
    with pytest.raises(adjudge.InputError, match="origin"):
        adjudge.certify(adjudge.label(votes, gold), gold)
    assert adjudge.certify(labels, sim.gold(truth, 100, among=gold < 0)).n_covered == 1300
    with pytest.raises(adjudge.InputError, match="not a random sample"):
        adjudge.certify(labels, sim.gold(truth, 100, among=(gold < 0) & (truth == 0)))


def test_an_earlier_random_sample_still_audits_after_items_are_chosen(sim):
    votes, gold, truth = sim.panel(700, n_gold=200)
    first = gold_frame(truth, np.flatnonzero(gold >= 0), None)
    chosen = gold_frame(truth, adjudge.next_items(votes, first, n=120), "learn")
    found = adjudge.label(votes, pd.concat([first, chosen])).certificate
    assert found.n_covered == 380
    # The bound is the one on the errors among the chosen and the unchecked together.
    wrong, hidden = round(found.estimate * found.n_audit), round(found.bound * 380)
    assert hypergeom.cdf(wrong, 500 + found.n_audit, wrong + hidden + 1, found.n_audit) <= 0.05


@pytest.mark.parametrize("method", ["auto", "minimax"])
def test_the_absolute_loss_is_certified_only_on_a_declared_scale(sim, method):
    truth = sim.truth(500)
    votes, gold = sim.votes(truth, [0.9] * 3) + 4, sim.gold(truth + 4, 100)
    read = adjudge.label(votes, gold, loss="absolute", method=method)
    assert read.certificate is None and "List the whole scale" in " ".join(read.notes)
    with pytest.raises(adjudge.InputError, match="List the whole scale"):
        adjudge.certify(votes[:, 0], gold, loss="absolute")
    bounds = [
        adjudge.label(votes, gold, method=method, **scale).certificate.bound
        for scale in (
            {"loss": "absolute", "classes": range(1, 6)},
            {"loss": Absolute((1, 2, 3, 4, 5))},
        )
    ]
    assert bounds[0] == bounds[1] < 1


def test_acceptance_under_a_graded_loss(sim):
    truth = sim.truth(4000, [1] * 5)
    spread = np.where(sim.rng.random((4000, 1)) < 0.4, 2, 0.3)
    votes = np.clip(np.rint(truth[:, None] + spread * sim.rng.normal(size=(4000, 5))), 0, 4)
    gold = sim.gold(truth, 800)
    result = adjudge.label(
        votes.astype(int), gold, loss="absolute", classes=range(5), max_error=0.2
    )
    chosen = result.accepted & (gold < 0)
    assert chosen.mean() > 0.4 and np.abs(result.labels - truth)[chosen].mean() < 0.2


def test_guarantees_allow_for_easy_items_taken_out_after_an_unmarked_audit(sim):
    """Half the items go, all of them right and of one class, which no audit before could see."""
    failures = np.zeros(3)
    for _ in range(8):
        truth = sim.truth(2000, (4, 1))
        said = np.where(sim.rng.random(2000) < 0.08, 1 - truth, truth)
        first = sim.rng.choice(2000, 450, replace=False)
        easy = np.setdiff1d(np.flatnonzero((said == 0) & (truth == 0)), first)[:900]
        gold = pd.concat([gold_frame(truth, first, None), gold_frame(truth, easy, "learn")])
        result = adjudge.label(said[:, None], gold, method="majority", max_error=0.16)
        wrong, unchecked = said != truth, ~result.is_gold
        shares = adjudge.prevalence(said[:, None], gold)
        failures += (
            adjudge.certify(said, gold).bound < wrong[unchecked].mean(),
            wrong[result.accepted & unchecked].sum() > 0.16 * (result.accepted & unchecked).sum(),
            not shares.low[1] <= truth.mean() <= shares.high[1],
        )
    assert (failures <= allowed(8, 0.95)).all()


def test_acceptance_beside_chosen_items_counts_only_the_unchecked(sim):
    votes, gold, truth = sim.panel(3000, n_gold=600)
    first = gold_frame(truth, np.flatnonzero(gold >= 0), None)
    chosen = gold_frame(truth, adjudge.next_items(votes, first), "learn")
    for max_error in 0.08, 0.5:
        result = adjudge.label(votes, pd.concat([first, chosen]), max_error=max_error)
        found, accepted = result.acceptance.certificate, result.accepted & ~result.is_gold
        assert (found.bound, found.n_covered) == (max_error, accepted.sum())
        assert np.mean((result.labels != truth)[accepted]) <= max_error
    assert result.accepted.all()

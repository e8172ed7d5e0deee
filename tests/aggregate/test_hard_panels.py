"""Tables on which models that assume independent, two-sided sources go wrong."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import adjudge


def error(votes, truth, gold=None, **options):
    result = adjudge.label(votes, gold, certify=False, **options)
    return np.mean(result.labels != truth)


def majority_error(votes, truth):
    return error(votes, truth, method="majority")


def least_error(votes, truth, accuracies, shares):
    """The error of one who knows the independent sources' accuracies and the class shares."""
    k = len(shares)
    weights = np.log(np.divide(accuracies, np.subtract(1, accuracies)) * (k - 1))
    scores = np.stack([(votes == c) @ weights for c in range(k)], axis=1) + np.log(shares)
    return np.mean(scores.argmax(axis=1) != truth)


@pytest.mark.parametrize(("k", "n_copies"), [(2, 6), (4, 12), (80, 6)])
def test_copies_count_as_one_source(sim, k, n_copies):
    truth = sim.truth(6000, [1] * k)
    good, poor = sim.votes(truth, [0.85, 0.8, 0.8, 0.75], k), sim.votes(truth, [0.58], k)
    copies = sim.votes(poor[:, 0], [0.98] * n_copies, k)
    assert error(np.hstack([good, copies]), truth) < error(np.hstack([good, poor]), truth) + 0.02


def test_copies_count_once_among_hundreds_of_busier_rules(sim):
    truth, sides = sim.truth(3000, [1, 1]), np.arange(301) % 2
    rates = np.where(truth[:, None] == sides, 0.02, 0.005)
    rates[:, 0] = 0.008  # the copied rule is rare and useless
    rules = np.where(sim.rng.random(rates.shape) < rates, sides, -1)
    copied = np.hstack([rules, rules[:, [0] * 100]])
    assert error(copied, truth) < error(rules, truth) + 0.01


@pytest.mark.parametrize("seed", range(3))
def test_hard_items_that_set_off_every_rule_are_not_taken_for_a_class(seed):
    rng, sides = np.random.default_rng(seed), np.arange(40) % 5
    truth = rng.choice(5, 3000, p=[0.84, 0.04, 0.04, 0.04, 0.04])
    noise = 0.6 * rng.normal(size=(3000, 1)) + 0.8 * rng.normal(size=(3000, 40))
    votes = np.where(noise < np.where(truth[:, None] == sides, -0.75, -2.4), sides, -1)
    fired = votes.max(axis=1) >= 0
    assert np.mean((adjudge.label(votes).labels != truth)[fired]) < 0.08


def test_excellent_sources_are_not_taken_for_copies(sim):
    accuracies, truth = [0.98] * 3 + [0.6] * 6, sim.truth(8000)
    votes = sim.votes(truth, accuracies)
    assert error(votes, truth) < least_error(votes, truth, accuracies, [1, 1]) + 0.001


@pytest.mark.parametrize("shares", [(98, 2), (90, 8, 2), (1, 1, 1)])
def test_independent_sources_reach_the_least_error_without_gold(sim, shares):
    accuracies, truth = [0.9, 0.85, 0.8, 0.8, 0.7], sim.truth(30_000, shares)
    votes = sim.votes(truth, accuracies, len(shares))
    assert error(votes, truth) < 1.1 * least_error(votes, truth, accuracies, shares)


def test_a_broad_rule_yields_to_a_narrow_one(sim):
    truth = sim.truth(5000, [1] * 4)
    narrow = [np.where((truth == c) & (sim.rng.random(5000) < 0.5), c, -1) for c in (1, 2, 3)]
    broad = np.where((truth == 0) | (sim.rng.random(5000) < 0.6), 0, -1)
    votes = np.column_stack([broad, *narrow])
    fired = votes[:, 1:].max(axis=1) > 0
    assert (adjudge.label(votes).labels == truth)[fired].all()


def test_silence_of_one_sided_rules_is_evidence(sim):
    truth = sim.truth(6000, (7, 3))
    fires = sim.rng.random((6000, 5)) < np.where(truth == 1, 0.5, 0.01)[:, None]
    assert error(np.where(fires, 1, -1), truth, sim.gold(truth, 50)) < 0.06


def test_gold_undoes_a_bias_that_all_judges_share(sim):
    truth = sim.truth(4000, [1] * 5)
    votes = np.clip(np.rint(truth[:, None] - 1 + sim.rng.normal(0, 0.4, (4000, 5))), 0, 4)
    votes = votes.astype(int)
    assert majority_error(votes, truth) > 0.7
    assert error(votes, truth, sim.gold(truth, 120)) < 0.25


def test_gold_turns_a_contrary_source_round(sim):
    truth = sim.truth(4000)
    assert error(sim.votes(truth, [0.7, 0.65, 0.7, 0.04]), truth, sim.gold(truth, 60)) < 0.06


def test_gold_teaches_a_class_that_no_source_names(sim):
    truth = sim.truth(4000, [1] * 3)
    votes = sim.votes(truth % 2, [0.95] * 4)
    votes[(truth == 2)[:, None] & (sim.rng.random(votes.shape) < 0.92)] = -1
    assert error(votes, truth, sim.gold(truth, 150)) < 0.05


def test_probabilities_mean_what_they_say_when_judges_err_together(sim):
    truth = sim.truth(20_000, (3, 1))
    seen = 2 * truth - 1 + sim.rng.normal(0, 0.9, 20_000)
    votes = (seen[:, None] + sim.rng.normal(0, 0.5, (20_000, 6)) > 0).astype(int)
    result = adjudge.label(votes, sim.gold(truth, 600), certify=False)
    for low, high in (0, 0.1), (0.1, 0.5), (0.5, 1):
        band = (result.proba[:, 1] > low) & (result.proba[:, 1] < high)
        assert result.proba[band, 1].mean() == pytest.approx(truth[band].mean(), abs=0.05)


def test_gold_chosen_by_class_leaves_the_balance_alone(sim):
    accuracies, truth = [0.8] * 5, sim.truth(15_000, (94, 6))
    votes = sim.votes(truth, accuracies)
    gold = np.maximum(*(sim.gold(truth, 80, among=truth == c) for c in (0, 1)))
    result = adjudge.label(votes, gold)
    assert np.mean(result.labels != truth) < 1.4 * least_error(votes, truth, accuracies, (94, 6))
    assert any("chosen by class" in note for note in result.notes)


@pytest.mark.parametrize("choice", ["hard", "easy", "by majority"])
def test_gold_chosen_by_votes_needs_no_correction(sim, choice):
    accuracies, truth = [0.8] * 5, sim.truth(15_000, (85, 15))
    votes = sim.votes(truth, accuracies)
    yes = votes.sum(axis=1)
    groups = {
        "hard": [np.isin(yes, (2, 3))],
        "easy": [yes % 5 == 0],
        "by majority": [yes < 3, yes > 2],
    }
    gold = np.max([sim.gold(truth, 100, among) for among in groups[choice]], axis=0)
    assert error(votes, truth, gold) < 1.3 * least_error(votes, truth, accuracies, (85, 15))


def test_soft_votes_beat_their_own_rounding(sim):
    truth = sim.truth(4000, [1] * 3)
    soft = softmax(1.2 * np.eye(3)[truth][:, None] + sim.rng.normal(size=(4000, 3, 3)), axis=2)
    gold = sim.gold(truth, 100)
    assert error(soft, truth, gold) < error(soft.argmax(axis=2), truth, gold) - 0.02


def test_a_sparse_crowd_with_many_classes(sim):
    truth, skill = sim.truth(8000, [1] * 90), sim.rng.uniform(0.1, 0.95, 300)
    votes = np.full((8000, 300), -1, np.int8)
    for who in sim.rng.integers(300, size=(4, 8000)):
        knows = sim.rng.random(8000) < skill[who]
        votes[np.arange(8000), who] = np.where(knows, truth, sim.rng.integers(90, size=8000))
    assert error(votes, truth) < 0.8 * majority_error(votes, truth)
    result = adjudge.label(votes, sim.gold(truth, 300), certify=False)
    assert result.confidence.mean() == pytest.approx(np.mean(result.labels == truth), abs=0.03)


def test_a_great_deal_of_gold_is_put_to_use(sim):
    truth, shift = sim.truth(12_000, [1] * 8), sim.rng.integers(8, size=40)
    votes = sim.votes(truth, [0.8] * 40, 8, coverage=0.12)
    votes = np.where(votes < 0, -1, (votes + shift) % 8)
    gold = sim.gold(truth, 6000)
    result = adjudge.label(votes, gold, certify=False)
    assert np.mean((result.labels != truth)[gold < 0]) < 0.1


@pytest.mark.parametrize("shares", [(1, 1), (9, 1), (1, 1, 1, 1)])
def test_known_members_of_some_classes_do_not_take_over(sim, shares):
    truth = sim.truth(4000, shares)
    votes = sim.votes(truth, [0.8, 0.75, 0.7], len(shares))
    gold = np.max([sim.gold(truth, 50, truth == c) for c in range(1, min(len(shares), 3))], axis=0)
    assert error(votes, truth, gold) < error(votes, truth) + 0.02


def test_items_that_no_rule_fires_on_do_not_get_the_rare_class(sim):
    truth = sim.truth(8000, (97, 3))
    rates = np.where(truth[:, None] == 1, [0.25] * 6 + [0.01] * 3, [0.002] * 6 + [0.12] * 3)
    votes = np.where(sim.rng.random(rates.shape) < rates, [1] * 6 + [0] * 3, -1)
    assert error(votes, truth) < 0.02


def test_sources_that_always_say_the_same_are_no_rules(sim):
    truth = sim.truth(3000)
    good = sim.votes(truth, [0.8] * 3)
    stuck = np.where(sim.rng.random((3000, 2)) < 0.97, 1, -1)
    assert error(np.hstack([good, stuck]), truth) < majority_error(good, truth) + 0.01


@pytest.mark.parametrize("n_gold", [0, 5, 100])
@pytest.mark.parametrize("timidity", [1, 10])
def test_soft_votes_do_as_well_as_their_mean_however_timid(sim, timidity, n_gold, tmp_path):
    truth, skill = sim.truth(3000, [1] * 3), np.array([2, 1.5, 1, 0.7])[:, None]
    logits = skill * (skill * np.eye(3)[truth][:, None] + sim.rng.normal(size=(3000, 4, 3)))
    soft = softmax(logits / timidity, axis=2)
    result = adjudge.label(soft, sim.gold(truth, n_gold), certify=False)
    assert np.mean(result.labels != truth) < majority_error(soft, truth) + 0.015
    result.model.save(tmp_path / "model")
    loaded = adjudge.load(tmp_path / "model").predict_proba(soft)
    assert np.array_equal(loaded[~result.is_gold], result.proba[~result.is_gold])


def test_shared_confusions_are_learned_among_many_classes(sim):
    truth = sim.truth(4000, [1] * 70)
    votes = sim.votes(truth, [0.75] * 5, 70)
    confused = (truth % 3 == 0)[:, None] & (sim.rng.random(votes.shape) < [0.8, 0.8, 0.8, 0, 0])
    votes = np.where(confused, (truth[:, None] + 1) % 70, votes)
    assert error(votes, truth) < 0.3 * majority_error(votes, truth)


def test_many_judges_who_are_nearly_always_right_together_say_so(sim):
    truth, decoy = sim.truth(5000), sim.truth(5000)
    votes = np.where(sim.rng.random((5000, 20)) < 0.3, decoy[:, None], truth[:, None])
    result = adjudge.label(votes)
    assert np.mean(result.labels != truth) < 0.03
    # On real tables such judges are often wrong together, so it takes gold to be sure.
    assert result.confidence.mean() > 0.75
    assert adjudge.label(votes, sim.gold(truth, 100), certify=False).confidence.mean() > 0.9


@pytest.mark.parametrize(("k", "accuracies"), [(10, [0.6] * 3), (10, [0.8]), (2, [0.8])])
def test_features_that_part_the_classes_undo_random_mistakes(sim, k, accuracies):
    truth = sim.truth(1500, [1] * k)
    features = 4 * np.eye(10)[truth] + sim.rng.normal(size=(1500, 10))
    assert error(sim.votes(truth, accuracies, k), truth, features=features) < 0.05


def test_features_in_which_the_classes_overlap_leave_right_labels_alone(sim):
    truth = sim.truth(1500)
    features = 0.5 * truth[:, None] + sim.rng.normal(size=(1500, 8))
    assert error(truth[:, None], truth, features=features) < 0.02


def test_gold_weighs_how_sure_each_soft_source_was(sim):
    truth, skill = sim.truth(4000, [1] * 3), np.array([2, 1.5, 1, 1, 0.7])[:, None]
    logits = skill * (skill * np.eye(3)[truth][:, None] + sim.rng.normal(size=(4000, 5, 3)))
    least = np.mean(logits.sum(axis=1).argmax(axis=1) != truth)
    soft = softmax(logits * np.array([0.1, 0.1, 5, 5, 10])[:, None], axis=2)
    assert majority_error(soft, truth) > 4 * least
    assert error(soft, truth, sim.gold(truth, 100)) < 1.6 * least


def test_a_confident_classifier_overrules_a_careless_label(sim):
    truth = sim.truth(3000, [1] * 6)
    labels = np.eye(6)[sim.votes(truth, [0.8], 6)[:, 0]]
    classifier = softmax(3 * (3 * np.eye(6)[truth] + sim.rng.normal(size=(3000, 6))), axis=1)
    assert error(np.stack([labels, classifier], axis=1), truth) < 0.1


def test_weak_features_do_not_overrule_many_good_sources(sim):
    truth = sim.truth(1500)
    votes = sim.votes(truth, [0.75] * 40)
    features = 0.6 * truth[:, None] + sim.rng.normal(size=(1500, 16))
    assert error(votes, truth, features=features) < 0.01


def fired(sim, truth, sides, hits, misses):
    """Independent rules, each of which names its side."""
    rates = np.where(truth[:, None] == sides, hits, misses)
    return np.where(sim.rng.random(rates.shape) < rates, sides, -1).astype(np.int8)


def errors_where_voted(votes, truth):
    """Of the default model, and of majority vote."""
    has_votes = votes.max(axis=1) >= 0
    results = (adjudge.label(votes, method=method) for method in ("auto", "majority"))
    return [np.mean((result.labels != truth)[has_votes]) for result in results]


@pytest.mark.parametrize("shares", [(85, 15), (15, 85), (97, 3), (70, 20, 10)])
def test_rules_on_uneven_classes_do_not_lose_to_majority(sim, shares):
    truth, sides = sim.truth(4000, shares), np.arange(9) % len(shares)
    hits = sim.rng.uniform(0.4, 0.8, 9)
    votes = fired(sim, truth, sides, hits, hits / sim.rng.uniform(3, 8, 9))
    ours, majority = errors_where_voted(votes, truth)
    assert ours < majority + 0.01


def test_thousands_of_rules_do_not_lose_to_majority(sim):
    truth, sides = sim.truth(3000, (4, 1)), (np.arange(2000) % 5 == 0).astype(int)
    size = np.where(sides == 1, 0.2, 0.8)
    votes = fired(sim, truth, sides, 0.0018 / size, 0.0002 / (1 - size))
    ours, majority = errors_where_voted(votes, truth)
    assert ours < majority + 0.01


def test_rules_for_the_common_class_do_not_inflate_the_rare_one(sim):
    truth = sim.truth(15_000, (97, 3))
    hits, misses = [0.45, 0.35, 0.3, 0.25, 0.4, 0.25, 0.15], [0.005] * 4 + [0.02] * 3
    result = adjudge.label(fired(sim, truth, np.array([1] * 5 + [0] * 2), hits, misses))
    assert truth[result.labels == 1].mean() > 0.65
    assert result.proba[:, 1].mean() < 0.1


def test_a_little_gold_seldom_unsettles_equal_sources(sim):
    excesses = []
    for _ in range(25):
        truth = sim.truth(600)
        votes, gold = sim.votes(truth, [0.8] * 3), sim.gold(truth, 15)
        excesses.append(error(votes, truth, gold) - error(votes, truth, gold, method="majority"))
    assert np.sum(np.array(excesses) > 0.04) <= 2


@pytest.mark.parametrize("n_gold", [0, 60])
@pytest.mark.parametrize("form", ["not", "either"])
def test_votes_for_several_classes_help(sim, form, n_gold):
    names, truth = np.array([*"abcde"]), sim.truth(2500, (5, 4, 3, 2, 2))
    gold = {row: names[code] for row, code in enumerate(sim.gold(truth, n_gold)) if code >= 0}
    plain = pd.DataFrame(names[sim.votes(truth, [0.6] * 3, 5)], columns=[*"xyz"])
    if form == "not":
        speaks = (truth[:, None] != np.arange(4)) & (sim.rng.random((2500, 4)) < 0.7)
        more = {f"no {c}": np.where(speaks[:, i], f"not {c}", None) for i, c in enumerate("abcd")}
    else:
        more = {"group": np.where(truth < 2, "a|b", "c|d|e")}
    without, given = (
        error(votes, names[truth], gold or None, classes=names, sources=list(votes))
        for votes in (plain, plain.assign(**more))
    )
    assert given < 0.75 * without


def test_dawid_skene_hears_the_silence_of_rules(sim):
    truth = sim.truth(3000, (9, 1))
    votes = fired(sim, truth, np.ones(4, int), 0.6, 0.01)
    assert error(votes, truth, classes=[0, 1], method="dawid-skene") < 0.03


def test_memory_follows_the_votes(sim):
    truth = sim.truth(8000, [1] * 2000)
    votes = sim.votes(truth, [0.8] * 12, 2000, coverage=0.3)
    tracemalloc.start()
    wrong = error(votes, truth, sim.gold(truth, 100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert wrong < 0.2 and peak < 8000 * 2000 * 2  # a quarter of items × classes doubles

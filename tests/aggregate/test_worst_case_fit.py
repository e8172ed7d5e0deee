"""The worst-case methods from votes and gold to labels and a certificate."""

import runpy
from dataclasses import fields
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge import AMCL, PGMV, InputError, Minimax
from adjudge.aggregate.worst_case.adversary import EmptyFeasibleSetError
from adjudge.aggregate.worst_case.fit import fit_worst_case
from adjudge.aggregate.worst_case.intervals import measure
from adjudge.losses import Absolute, Costs, ZeroOne
from adjudge.votes import DenseTable, Gold, Purpose

ref = SimpleNamespace(
    **runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "worst_case_reference.py")
)


def gold_on(rows, truth, purpose=Purpose.EITHER):
    rows = np.sort(rows)
    return Gold(rows, truth[rows], np.full(len(rows), purpose, np.int8))


def test_worked_interval():
    wrong = DenseTable((np.arange(100) < 10)[:, None] * 1, 2)
    found = measure(wrong, np.zeros(100, int), DenseTable(np.zeros((1000, 1), int), 2), 0.05)
    assert (*found.low, *found.high) == pytest.approx((0.047, 0.18))


def test_soft_votes_get_the_serfling_radius():
    table, truth = ref.correlated_votes(1100, 1, 2, soft=True)
    found = measure(table.take(slice(100)), truth[:100], table.take(slice(100, None)), 0.05)
    mean = ref.brier(ref.spread_out(table))[np.arange(100), 0, truth[:100]].mean()
    assert found.high - mean == pytest.approx([0.14251], abs=1e-5)


@pytest.mark.parametrize(("soft", "silent"), [(False, 0), (False, 0.6), (True, 0), (True, 0.5)])
def test_intervals_cover_together(soft, silent):
    table, truth = ref.correlated_votes(150, 2, 3, soft=soft, silent=silent)
    rng, misses = np.random.default_rng(0), 0
    for _ in range(150):
        audit, rows = np.split(rng.permutation(150), [100])
        rest = table.take(rows)
        found = measure(table.take(audit), truth[audit], rest, alpha=0.3)
        errors = ref.error_rows(rest)[0] @ np.eye(3)[truth[rows]].ravel()
        assert (found.high - found.low < 0.7).all()
        misses += ((errors < found.low - 1e-12) | (errors > found.high + 1e-12)).any()
    assert misses <= 0.3 * 150


ASK = Costs([[0, 1, 1, 0.3], [4, 0, 1, 0.3], [2, 1, 0, 0.3]], actions=["ask"])
CASES = [
    ("pgmv", ZeroOne(), 2, {}),
    ("pgmv", Costs([[0, 1], [5, 0]]), 2, {}),
    ("minimax", ZeroOne(), 3, {"silent": 0.3}),
    ("minimax", ASK, 3, {}),
    ("minimax", Absolute(), 4, {"soft": True}),
    ("amcl", ZeroOne(), 3, {"silent": 0.3}),
    ("amcl", ASK, 3, {"soft": True}),
    (AMCL(score="cross-entropy"), ZeroOne(), 2, {}),
    (AMCL(model="softmax"), ZeroOne(), 3, {}),
    (AMCL(model="softmax", score="brier", radius=3), Absolute(), 3, {}),
]


@pytest.mark.parametrize(("method", "loss", "k", "kind"), CASES)
def test_the_bound_is_the_worst_case_of_the_labels_as_written(method, loss, k, kind):
    table, truth = ref.correlated_votes(500, 4, k, **kind)
    features = np.eye(k)[truth] + 0.2 * np.random.default_rng(0).normal(size=(500, k))
    features = features if getattr(method, "model", None) else None
    loss, gold = loss.over(range(k)), gold_on(np.arange(350), truth)
    fit = fit_worst_case(method, table, gold, loss, features=features)
    written, rest = fit.decisions[350:], table.take(slice(350, None))
    costs = loss.risks(np.eye(k)).T[written]
    certificate = fit.certificate
    expected = ref.worst(rest, fit.adversary.intervals, costs)[0]
    assert certificate.bound == pytest.approx(expected, abs=1e-6)
    assert loss(written, truth[350:]).mean() <= certificate.bound < costs.max(axis=1).mean() + 1e-9
    assert (certificate.n_audit, certificate.n_covered) == (350, 150)
    assert certificate.counts_errors == isinstance(loss, ZeroOne)

    proba = fit.rule.predict_proba(table, features)
    assert proba.min() >= 0
    assert proba.sum(axis=1) == pytest.approx(1)
    alone = fit.rule.predict_proba(
        table.take(slice(7, 8)), None if features is None else features[7:8]
    )
    assert alone[0] == pytest.approx(proba[7])
    for part in fields(fit.rule):
        assert np.asarray(getattr(fit.rule, part.name)).dtype == float
    if fit.score is None:
        assert (loss.decide(proba) == fit.decisions).all()
    else:
        scores = ref.brier(proba) if fit.score.score == "brier" else -np.log(proba)
        expected = ref.worst(rest, fit.adversary.intervals, scores[350:])[0]
        assert fit.score.bound == pytest.approx(expected, abs=1e-6)


def test_certificates_cover_when_every_source_makes_the_same_mistakes():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=120)
    table = DenseTable(np.tile((truth ^ (np.arange(120) < 30))[:, None], 2), 2)
    loss, misses, slack = ZeroOne().over(range(2)), 0, []
    for method in ("pgmv", "minimax", "amcl") * 20:
        gold = gold_on(rng.permutation(120)[:70], truth)
        fit = fit_worst_case(method, table, gold, loss, confidence=0.7)
        if fit.certificate:
            slack.append(
                fit.certificate.bound - np.delete(fit.decisions != truth, gold.rows).mean()
            )
            misses += slack[-1] < 0
    assert len(slack) > 55
    assert misses <= 0.3 * len(slack)
    assert np.mean(slack) < 0.2


@pytest.mark.parametrize("seed", range(4))
def test_minimax_lies_between_the_random_rule_and_the_simple_ones(seed):
    table, truth = ref.correlated_votes(200, 5, 2, seed)
    errors = (table.codes != truth[:, None]).mean(axis=0)
    stated = {i: (error - 0.01 * seed, error + 0.01 * seed) for i, error in enumerate(errors)}
    fit = adjudge.worst_case(table.codes, method=Minimax(intervals=stated))
    simple = adjudge.worst_case(table.codes, method=PGMV(intervals=stated)).certificate.bound
    assert fit.randomised - 1e-6 <= fit.certificate.bound <= simple + 1e-6
    assert simple <= errors.min() + 0.01 * seed + 1e-6
    scores = fit.adversary.scores(fit.adversary.minimax(1 - np.eye(2)).weights)
    assert fit.adversary.worst(1 - np.eye(2)[scores.argmax(1)]).bound <= 2 * fit.randomised + 1e-6
    assert (fit.certificate.confidence, fit.certificate.estimate) == (1, None)
    assert "stated" in fit.certificate.assumption


def test_minimax_finds_the_best_fixed_labels_of_a_small_table():
    votes = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0], [1, 1, 0]])
    stated = {0: (0, 0.3), 1: (0, 0.35), 2: (0.2, 0.5)}
    fit = adjudge.worst_case(votes, method=Minimax(intervals=stated))
    table, intervals = DenseTable(votes, 2), fit.adversary.intervals
    each = [ref.worst(table, intervals, np.eye(2)[list(z)])[0] for z in product([0, 1], repeat=5)]
    assert fit.certificate.bound == pytest.approx(min(each), abs=1e-6)


@pytest.mark.parametrize("method", [PGMV, Minimax])
def test_a_source_that_is_mostly_wrong_is_read_in_reverse(method):
    votes = pd.DataFrame({"liar": ["no", "yes"] * 5, "coin": ["no"] * 5 + ["yes"] * 5})
    fit = adjudge.worst_case(votes, method=method(intervals={"liar": (0.9, 1)}))
    assert fit.decisions.tolist() == [1, 0] * 5
    assert str(fit.certificate).endswith("at most 10% of the 10 unchecked labels are wrong.")
    assert "'liar' counts against" in str(fit)


def test_an_extra_action_is_taken_where_it_is_safest():
    votes = np.array([[0, 0]] * 40 + [[1, 1]] * 40 + [[0, 1]] * 20)
    method = Minimax(intervals={0: (0, 0.11), 1: (0, 0.11)})
    fit = adjudge.worst_case(votes, method=method, loss=Costs([[0, 1, 0.2], [1, 0, 0.2]]))
    assert fit.decisions.tolist() == [0] * 40 + [1] * 40 + [2] * 20
    assert fit.certificate.bound == pytest.approx(0.05, abs=1e-6)


def test_intervals_that_say_nothing_give_the_majority_and_say_so():
    votes = np.array([[0, 1, 1], [0, 0, 1], [2, 2, -1]])
    fit = adjudge.worst_case(votes, method=Minimax(intervals={0: (0, 1)}))
    assert fit.decisions.tolist() == [1, 0, 2]
    assert fit.certificate.bound == 1
    assert "more than a guess" in str(fit)


@pytest.mark.parametrize("method", [PGMV, Minimax, AMCL])
def test_an_empty_feasible_set_is_an_error(method):
    votes = pd.DataFrame({"a": [0, 0, 1, 1], "b": [1, 1, 1, 1], "c": [0, 1, 1, 1]})
    with pytest.raises(EmptyFeasibleSetError, match=r"'a' and 'b'.*no bound"):
        adjudge.worst_case(votes, method=method(intervals={"a": (0, 0.2), "b": (0, 0.2)}))


def test_gold_that_was_picked_gives_no_certificate():
    table, truth = ref.correlated_votes(1000, 3, 2)
    disputed = np.flatnonzero(table.codes.std(axis=1) > 0)[:60]
    fit = adjudge.worst_case(table.codes, {row: truth[row] for row in disputed}, method="amcl")
    assert (fit.certificate, fit.score) == (None, None)
    assert "not a random sample" in str(fit)


def test_gold_to_learn_from_sets_no_interval():
    table, truth = ref.correlated_votes(400, 3, 2)
    loss, purposes = ZeroOne().over(range(2)), np.repeat([Purpose.LEARN, Purpose.AUDIT], 100)
    fits = [
        fit_worst_case("pgmv", table, Gold(np.arange(200), answers, purposes), loss)
        for answers in (truth[:200], truth[:200] ^ (purposes == Purpose.LEARN))
    ]
    assert fits[0].certificate == fits[1].certificate
    assert (fits[0].certificate.n_audit, fits[0].certificate.n_covered) == (100, 200)


@pytest.mark.parametrize("method", [AMCL(), AMCL(model="softmax", radius=1, penalty=0.5)])
def test_the_bound_for_new_items_covers_them(method):
    table, truth = ref.correlated_votes(12_000, 3, 2)
    features = np.eye(2)[truth] if method.model else None
    seen, loss = slice(6000), ZeroOne().over(range(2))
    gold = gold_on(np.arange(1000), truth)
    given = None if features is None else features[seen]
    fit = fit_worst_case(method, table.take(seen), gold, loss, features=given)
    proba = fit.rule.predict_proba(table, features)
    scores = -np.log(proba) if method.model else ref.brier(proba)
    assert scores[np.arange(6000, 12_000), truth[6000:]].mean() < fit.score.bound
    assert fit.score.bound < fit.score.new_items < fit.score.bound + 0.5
    assert fit.score.new_items_confidence == 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Minimax(intervals={"a": (5, 20)}), "as fractions"),
        (lambda: Minimax(intervals={"a": (0.3, 0.1)}), "lowest and highest"),
        (lambda: Minimax(intervals={"a": 0.2}), "lowest and highest"),
        (lambda: Minimax(intervals=[(0, 1)]), "maps sources"),
        (lambda: AMCL(score="log"), "'brier' or 'cross-entropy'"),
        (lambda: AMCL(penalty=0), "above 0"),
        (lambda: adjudge.worst_case([[0], [1]]), "how often the sources err"),
        (lambda: adjudge.worst_case([[0], [1]], [0, 1]), "Every item has gold"),
        (lambda: adjudge.worst_case([[0], [1]], [0, -1], method="best"), "'pgmv'"),
        (lambda: adjudge.worst_case([[0], [1]], method=PGMV(intervals={7: (0, 1)})), "named 7"),
        (lambda: adjudge.worst_case([[0], [1], [2]], {0: 0}, method="pgmv"), "3 classes.*minimax"),
        (lambda: adjudge.worst_case([[0], [1], [-1]], {0: 0}, method="pgmv"), "abstentions"),
        (lambda: adjudge.worst_case(np.full((3, 1, 2), 0.5), {0: 0}, method="pgmv"), "soft"),
        (lambda: adjudge.worst_case([[0], [1]], {0: 0}, method=AMCL(model="softmax")), "features"),
        (lambda: adjudge.worst_case([[0], [1]], {0: 0}, features=[[1], [np.nan]]), "missing or"),
        (lambda: adjudge.worst_case(np.arange(101)[:, None], {0: 0}), "100 classes"),
    ],
)
def test_bad_input_names_its_remedy(call, message):
    with pytest.raises(InputError, match=message):
        call()


BOTH = {"sources": ["coat", "judge"]}


def animals():
    rng = np.random.default_rng(0)
    zebra = rng.random(600) < 0.5
    votes = pd.DataFrame(
        {
            "coat": np.where(zebra ^ (rng.random(600) < 0.05), "stripes", "plain"),
            "judge": np.where(zebra ^ (rng.random(600) < 0.3), "zebra", "horse"),
        }
    )
    return votes, np.where(zebra, "zebra", "horse")


@pytest.mark.parametrize("way", ["learn", "learn-soft"])
def test_a_learned_map_never_sees_the_gold_that_sets_the_intervals(way):
    votes, truth = animals()
    gold, options = dict(enumerate(truth[:200])), {"classes": ["horse", "zebra"], **BOTH}
    found = adjudge.translate(votes, gold, maps={"coat": way}, **options)
    assert found.maps["coat"]["stripes"]["zebra"] > 0.8
    certificate = adjudge.worst_case(found.votes, shuffled=True).certificate
    assert (certificate.n_audit, certificate.n_covered) == (140, 400)
    assert certificate.bound < 0.3

    audit = found.votes.gold.rows[found.votes.gold.purposes != Purpose.LEARN]
    scrambled = gold | dict.fromkeys(audit.tolist(), "horse")
    assert adjudge.translate(votes, scrambled, maps={"coat": way}, **options).maps == found.maps
    again = adjudge.translate(votes, maps=found.maps, **options)
    assert again.votes.table.hot.toarray() == pytest.approx(found.votes.table.hot.toarray())


def test_a_given_map_can_abstain_and_leaves_all_the_gold():
    votes, truth = animals()
    maps = {"coat": {"Stripes": "zebra", "plain": None}}
    found = adjudge.translate(
        votes, {0: truth[0]}, classes=["zebra", "horse"], maps=maps, **BOTH
    ).votes
    hot = found.table.hot.toarray()
    assert (hot[:, 0] == (votes.coat == "stripes")).all()
    assert not hot[:, 1].any()
    assert (hot[:, 2] == (votes.judge == "zebra")).all()
    assert found.classes[found.gold.answers[0]] == truth[0]
    assert found.gold.purposes.tolist() == [Purpose.EITHER]


@pytest.mark.parametrize(
    ("maps", "message"),
    [
        ({}, "'coat' gives 'plain', which is no class"),
        ({"coat": {"plain": "mule", "stripes": None}}, "'mule'. Add that"),
        ({"coat": {"plain": {"horse": 0.7}, "stripes": None}}, "sum to 1"),
        ({"coat": "learn"}, "learned from gold"),
        ({"mane": {}}, "No source is named 'mane'"),
    ],
)
def test_bad_maps_are_refused(maps, message):
    with pytest.raises(InputError, match=message):
        adjudge.translate(animals()[0], classes=["horse", "zebra"], maps=maps, **BOTH)


def test_a_mapped_column_that_was_not_read_as_votes_is_named():
    votes, truth = animals()
    with pytest.raises(InputError, match="`sources`"):
        adjudge.translate(votes, truth, classes=["horse", "zebra"], maps={"coat": "learn"})


def test_intervals_allow_for_items_chosen_after_the_audit():
    truth = np.zeros(400, int)
    table = DenseTable((np.arange(400) % 2)[:, None], 2)
    audit, right = np.arange(200), np.arange(200, 380, 2)
    marks = np.repeat([Purpose.EITHER, Purpose.LEARN], [200, 90]).astype(np.int8)
    gold = Gold(np.append(audit, right), truth[:290], marks)
    fit = fit_worst_case("minimax", table, gold, ZeroOne().over(range(2)))
    assert fit.adversary.intervals.high[0] >= 100 / 110  # the error on the items that are left


def test_the_raw_majority_breaks_a_mixtures_ties():
    votes = [[0, 1, 1], [1, 0, 0], [0, 0, 1], [1, 1, 0]] * 5 + [[-1, -1, 1]]
    method = AMCL(intervals={0: (0, 0.3), 1: (0, 0.3)})
    assert adjudge.label(votes, method=method).labels[-1] == 1

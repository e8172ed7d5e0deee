"""Every design keeps its level, with rare outcomes and with a system that fools the judges."""

import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from adjudge.audit.design import AuditDesign, AuditSample, Control

N_PROMPTS, N_SYSTEMS = 200, 3
N = N_PROMPTS * N_SYSTEMS
SYSTEM, PROMPT = np.arange(N) % N_SYSTEMS, np.arange(N) // N_SYSTEMS
NONE = np.zeros(N, dtype=bool)


def population(kind):
    """The humans' answers, and the judges' guesses."""
    rng = np.random.default_rng(0)
    hard = rng.random(N_PROMPTS)[PROMPT]
    if kind == "rare":
        truth = rng.random(N) < 0.1 * hard**3
        return 1.0 * truth, 0.9 * (truth & (rng.random(N) < 0.5))
    truth = np.rint(4 * np.clip(hard + rng.normal(0, 0.2, N), 0, 1)) / 4
    return truth, np.where(SYSTEM == 0, 1.0, np.clip(truth + rng.normal(0, 0.1, N), 0, 1))


def design(name, guess, seed):
    lots = np.random.default_rng(seed).random(N)
    return {
        "uniform": AuditDesign(lots, seed=seed),
        "by system": AuditDesign(lots, strata=SYSTEM, seed=seed),
        "by difficulty": AuditDesign(lots, strata=np.digitize(guess, [0.1, 0.8]), seed=seed),
        "paired": AuditDesign(lots[:N_PROMPTS], units=PROMPT, seed=seed),
        "unequal": AuditDesign(lots, weights=0.3 + guess, seed=seed),
    }[name]


def audited(truth, drawn_by, n, **options):
    answers, rows = np.full(N, np.nan), drawn_by.upcoming(n, NONE)
    answers[rows] = truth[rows]
    return AuditSample(drawn_by, answers, NONE, **options)


def difference(guess):
    rows = np.flatnonzero(SYSTEM < 2)
    weights = np.where(SYSTEM[rows] == 0, 1, -1) / N_PROMPTS
    return rows, weights, Control(guess[rows], np.c_[np.sign(weights), guess[rows]])


DESIGNS = ["uniform", "by system", "by difficulty", "paired", "unequal"]


@pytest.mark.parametrize("kind", ["rare", "fooled"])
@pytest.mark.parametrize("name", DESIGNS)
def test_bounds_on_a_difference_keep_their_level(name, kind):
    truth, guess = population(kind)
    rows, weights, control = difference(guess)
    true, runs, alpha, misses, widths = weights @ truth[rows], 50, 0.2, np.zeros(2), []
    for seed in range(runs):
        sample = audited(truth, design(name, guess, seed), 75)
        low, high = sample.interval(rows, weights, 2 * alpha, control)
        misses += true < low - 1e-9, true > high + 1e-9
        widths.append(high - low)
    assert misses.max() <= binom.ppf(0.995, runs, alpha)
    assert np.mean(widths) < 0.3  # the scale alone allows nearly 2


@pytest.mark.parametrize("name", DESIGNS)
def test_anytime_bounds_keep_their_level_over_all_looks(name):
    truth, guess = population("fooled")
    rows, weights, control = difference(guess)
    true, misses = weights @ truth[rows], 0
    for seed in range(25):
        samples = (
            audited(truth, design(name, guess, seed), n, anytime=True) for n in (20, 70, 200)
        )
        lows = [sample.lower_bound(rows, weights, 0.2, control) for sample in samples]
        misses += max(lows) > true
        assert lows[-1] > true - 0.35
    assert misses <= binom.ppf(0.995, 25, 0.2)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_later_look_continues_the_bets_of_an_earlier_one(name, monkeypatch):
    truth, guess = population("fooled")
    bets = []

    def record(losses, unseen, alpha, whole, estimates):
        bets.append(np.vstack([losses, estimates.values, estimates.worst]))
        return 0.0

    monkeypatch.setattr("adjudge.audit.design.anytime_upper_bound", record)
    for n in 50, 140:
        rows, weights, control = difference(guess)
        sample = audited(truth, design(name, guess, 0), n, anytime=True)
        sample.upper_bound(rows, weights, 0.05, control)
    assert 10 < bets[0].shape[1] < bets[1].shape[1]
    np.testing.assert_allclose(bets[0], bets[1][:, : bets[0].shape[1]])
    assert (bets[1][1:5] <= bets[1][5:] + 1e-12).all()


def test_classes_from_a_uniform_sample_get_the_hypergeometric_interval():
    answers = np.where(np.arange(N) < 40, np.arange(N) < 9, np.nan)
    sample = AuditSample(design("uniform", np.zeros(N), 0), answers, NONE, two_valued=True)
    totals = np.arange(N + 1)
    kept = totals[
        (hypergeom.cdf(9, N, totals, 40) > 0.025) & (hypergeom.sf(8, N, totals, 40) > 0.025)
    ]
    assert sample.interval(np.arange(N), np.ones(N), 0.05) == (kept.min(), kept.max())


@pytest.mark.parametrize("rate", [0, 0.02, 0.4])
@pytest.mark.parametrize("quality", ["perfect", "backwards"])
def test_a_guarded_interval_is_never_much_wider_than_the_exact_one(rate, quality):
    n, rng = 3_000, np.random.default_rng(1)
    truth = 1.0 * (rng.random(n) < rate)
    guess = truth if quality == "perfect" else 1 - truth
    rows, control = np.arange(n), Control(guess, np.zeros((n, 1)))
    for n_audit in 10, 130, 400:
        lots = rng.random(n)
        answers = np.where(lots <= np.sort(lots)[n_audit - 1], truth, np.nan)
        sample = AuditSample(AuditDesign(lots), answers, np.zeros(n, dtype=bool), two_valued=True)
        ours = np.ptp(sample.guarded_interval(rows, np.ones(n), 0.05, control))
        exact = np.ptp(sample.interval(rows, np.ones(n), 0.05))
        assert ours <= 1.05 * exact
    assert (ours < 0.5 * exact) == (quality == "perfect" and rate == 0.4)


def test_a_stratum_without_answers_counts_at_its_worst():
    truth, guess = population("fooled")
    answers = np.where(SYSTEM == 0, np.nan, truth)
    sample = AuditSample(design("by system", guess, 0), answers, NONE)
    known = np.nansum(answers)
    found = sample.interval(np.arange(N), np.ones(N), 0.05)
    assert found == pytest.approx((known, known + N_PROMPTS))


@pytest.mark.parametrize("size", [600, 720, 900])
def test_one_more_item_does_not_push_a_narrow_interval_past_five_percent(size):
    rng, rows = np.random.default_rng(0), np.arange(size)
    control = Control(rng.random(size), np.ones((size, 1)))
    for found in range(3):
        answers = np.where(rows < 120, rows < found, np.nan)
        sample = AuditSample(AuditDesign(rng.random(size)), answers, rows < 0, two_valued=True)
        ours = sample.guarded_interval(rows, np.ones(size), 0.05, control)
        assert np.ptp(ours) <= 1.05 * np.ptp(sample.interval(rows, np.ones(size), 0.05))

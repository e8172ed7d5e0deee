import numpy as np
import pytest
from scipy.stats import binom, binomtest

from adjudge import InputError
from adjudge.audit import class_bounds, gold_prevalence, prevalence


def test_precision_and_recall_limits_cover():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 600, p=[0.6, 0.3, 0.1])
    said = np.where(rng.random(600) < 0.8, truth, rng.integers(3, size=600))
    gaps = []
    for _ in range(150):
        audit, rest = np.split(rng.permutation(600), [150])
        given = np.bincount(said[rest])
        right = np.bincount(said[rest], said[rest] == truth[rest])
        limits = class_bounds(said[audit], truth[audit], given)
        recall = right / np.bincount(truth[rest])
        gaps.append([right / given - limits.precision_low, recall - limits.recall_low])
    assert (np.array(gaps) < 0).sum(0).max() <= binom.ppf(0.995, 150, 0.05)
    assert np.median(gaps, axis=0)[:, 0].max() < 0.11


def test_a_class_that_the_audit_misses_gets_no_promise():
    limits = class_bounds([0, 0, 0, 1], [0, 0, 1, 1], [50, 0, 50])
    np.testing.assert_allclose(limits.precision, [2 / 3, 1, np.nan])
    np.testing.assert_allclose(limits.recall, [1, 0.5, np.nan])
    assert limits.precision_low[2] == limits.recall_low[2] == limits.recall_low[1] == 0


def test_gold_alone_gives_clopper_pearson_in_a_huge_population():
    result = gold_prevalence(np.arange(100) < 7, 10**9, 2)
    expected = binomtest(7, 100).proportion_ci()
    assert (result.low[1], result.high[1]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("rate", "flips", "most_width"),
    [(0.01, 0.002, 1.0), (0.01, 0.1, 1.15), (0.3, 0.05, 0.8), (0.3, 0.9, 1.15)],
)
def test_prevalence_covers_however_good_the_predictions(rate, flips, most_width):
    rng = np.random.default_rng(1)
    truth = (np.arange(3_000) < rate * 3_000).astype(int)
    proba = np.eye(2)[truth ^ (rng.random(3_000) < flips)]
    misses, widths = 0, []
    for _ in range(80):
        rows = rng.choice(3_000, 100, replace=False)
        ours = prevalence(truth[rows], proba[rows], proba.sum(0) - proba[rows].sum(0), 2_900)
        plain = gold_prevalence(truth[rows], 2_900, 2)
        assert ours.estimate.sum() == pytest.approx(1)
        misses += not ours.low[1] <= rate <= ours.high[1]
        widths.append([r.high[1] - r.low[1] for r in (ours, plain)])
    assert misses <= binom.ppf(0.99, 80, 0.05)
    assert np.divide(*np.mean(widths, axis=0)) < most_width


def test_with_every_answer_known_prevalence_is_a_count():
    result = prevalence([0, 1, 1], np.full((3, 3), 1 / 3), [0, 0, 0], 0, known=[1, 0, 1])
    for shares in (result.low, result.estimate, result.high):
        np.testing.assert_allclose(shares, [0.4, 0.4, 0.2])


@pytest.mark.parametrize(
    "call",
    [
        lambda: prevalence([], np.empty((0, 2)), [1, 1], 2),
        lambda: prevalence([2], [[0.5, 0.5]], [1, 1], 2),
        lambda: prevalence([0], [[1.5, -0.5]], [1, 1], 2),
        lambda: prevalence([0], [[0.5, 0.5]], [9, 1], 2),
        lambda: class_bounds([0, 1], [0], [5, 5]),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(InputError):
        call()

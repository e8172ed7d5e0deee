import numpy as np
import pytest
from scipy.stats import binom

from adjudge import InputError
from adjudge.audit import class_bounds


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


def test_limits_cover_where_right_labels_were_taken_out_after_the_draw():
    rng, wrong = np.random.default_rng(0), np.arange(400) < 100
    misses = {0: 0, 120: 0}
    for _ in range(100):
        audit, rest = np.split(rng.permutation(400), [100])
        left = np.sort(rest)[:-120]  # those that are taken out are all right
        for n_later in misses:
            limits = class_bounds([0] * 100, 1 * wrong[audit], [180, 0], n_later=n_later)
            misses[n_later] += limits.precision_low[0] > 1 - wrong[left].mean()
    assert misses[120] <= binom.ppf(0.995, 100, 0.05) < misses[0]


def test_a_class_that_the_audit_misses_gets_no_promise():
    limits = class_bounds([0, 0, 0, 1], [0, 0, 1, 1], [50, 0, 50])
    np.testing.assert_allclose(limits.precision, [2 / 3, 1, np.nan])
    np.testing.assert_allclose(limits.recall, [1, 0.5, np.nan])
    assert limits.precision_low[2] == limits.recall_low[2] == limits.recall_low[1] == 0


def test_decisions_and_answers_must_pair_up():
    with pytest.raises(InputError):
        class_bounds([0, 1], [0], [5, 5])

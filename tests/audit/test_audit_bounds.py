import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta, binom, hypergeom

from adjudge import InputError
from adjudge.audit import Certificate, certify_losses, labels_needed
from adjudge.audit.betting import Estimates, refuted
from adjudge.audit.exact import chance_of_at_most, log_tails


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 3000), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1))
def test_tails_agree_with_scipy(population, a, b, c):
    drawn, marked = round(a * population), round(b * population)
    law = hypergeom(population, marked, drawn)
    first, last = law.support()
    found = round(first + c * (last - first))
    assert chance_of_at_most(found, drawn, marked, population) == pytest.approx(law.cdf(found))
    limit = np.exp(log_tails(*np.array([[found], [drawn], [marked], [population]])))[0]
    tail = law.sf(found - 1) if found * population > drawn * marked else law.cdf(found)
    assert limit >= tail * (1 - 1e-8)
    assert tail > 0.01 or limit <= 1.2 * tail + 1e-300


@pytest.mark.parametrize(("n", "unseen"), [(1, 6), (20, 1), (30, 70), (60, 15)])
def test_the_exact_bound_covers_whatever_the_number_of_errors(n, unseen):
    found = np.arange(n + 1)
    hidden = np.rint([unseen * certify_losses(np.arange(n) < e, unseen).bound for e in found])
    errors = np.arange(n + unseen + 1)[:, None]
    chances = hypergeom.pmf(found, n + unseen, errors, n)
    assert (chances * (errors - found > hidden)).sum(1).max() <= 0.05
    # One error fewer would not do.
    assert (hypergeom.cdf(found, n + unseen, found + hidden, n) > 0.05).all()


@pytest.mark.parametrize(("n", "wrong"), [(100, 0), (300, 31), (100_000, 9_000)])
def test_a_huge_population_gives_clopper_pearson(n, wrong):
    bound = certify_losses(np.arange(n) < wrong, 10**11).bound
    assert bound == pytest.approx(beta.ppf(0.95, wrong + 1, n - wrong), rel=1e-5)


@pytest.mark.parametrize("strength", [0, 1])
def test_betting_holds_its_level_over_every_order_of_a_small_population(strength):
    losses, guesses = np.array([0, 0, 0.1, 0.4, 1, 1]), np.array([0.9, 0, 0, 0.5, 1, 0.2])
    rejections = []
    for order in map(list, itertools.permutations(range(6), 5)):
        means = np.array([np.delete(guesses, order[:t]).mean() for t in range(5)])
        slopes = np.array([[0], [strength]])
        values = losses[order] - slopes * (guesses[order] - means)
        control = Estimates(values, 1 + slopes * means, 5)
        rejections.append(refuted(losses[order], 6, np.array([losses.sum()]), 0.6, control)[0])
    assert 0 < np.mean(rejections) <= 0.6  # a test that never rejects would prove nothing


@pytest.mark.parametrize(
    ("values", "counts", "n", "slack"),
    [
        ([0, 1, 10], [17_160, 2_600, 240], 250, 0.24),
        ([0, 2.5, 5, 10], [80, 50, 15, 5], 100, 1.0),
        ([9, 10], [500, 500], 30, 0.5),
    ],
)
def test_the_betting_bound_covers_and_is_tight(values, counts, n, slack):
    rng, population = np.random.default_rng(0), np.repeat(values, counts)
    gaps = []
    for _ in range(300):
        audit, unseen = rng.choice(population, n, replace=False), len(population) - n
        bound = certify_losses(audit, unseen, (0, 10)).bound
        gaps.append(bound - (population.sum() - audit.sum()) / unseen)
    assert np.sum(np.array(gaps) < 0) <= binom.ppf(0.99, 300, 0.05)
    assert np.median(gaps) < slack


@pytest.mark.parametrize("values", [[False, True], [0.1, 0.9]])
def test_the_confidence_sequence_survives_repeated_looks(values):
    rng, population = np.random.default_rng(1), np.repeat(values, [400, 100])
    missed = {True: 0, False: 0}
    for _, anytime in itertools.product(range(50), missed):
        order = rng.permutation(population)
        missed[anytime] += any(
            certify_losses(order[:n], 500 - n, confidence=0.8, anytime=anytime).bound
            < order[n:].mean()
            for n in (10, 25, 50, 100, 200, 300, 450)
        )
    assert missed[True] <= 10
    assert missed[False] > missed[True]
    assert certify_losses(order[:200], 300, anytime=True).bound < order.mean() + 0.15


def test_the_confidence_sequence_covers_exactly_over_all_looks():
    size, risk = 24, 0.2
    hidden = {
        (n, e): certify_losses(np.arange(n) < e, size - n, confidence=1 - risk, anytime=True).bound
        * (size - n)
        for n in range(1, size)
        for e in range(n + 1)
    }
    worst = 0
    for errors in range(size + 1):
        alive, found = np.eye(size + 1)[0], np.arange(size + 1)
        for n in range(1, size):
            hit = np.clip((errors - found) / (size - n + 1), 0, 1)
            alive = alive * (1 - hit) + np.roll(alive * hit, 1)
            alive *= [errors - e <= hidden.get((n, e), size) + 1e-9 for e in found]
        worst = max(worst, 1 - alive.sum())
    assert risk / 3 < worst <= risk


@pytest.mark.parametrize("anytime", [False, True])
@pytest.mark.parametrize("values", [[False, True], [0.02, 0.7]])
def test_the_planned_labels_reach_about_the_wanted_bound(values, anytime):
    rng = np.random.default_rng(2)
    seen = rng.permutation(np.repeat(values, [95, 5]))
    more = labels_needed(seen, 50_000, 0.07, anytime=anytime)
    grown = np.concatenate([seen, np.resize(seen, more)])
    bound = certify_losses(grown, 50_000 - more, anytime=anytime).bound
    assert bound == pytest.approx(0.07, abs=0.007)
    assert labels_needed(seen, 50_000, 0.5, anytime=anytime) == 0
    assert labels_needed(seen, 50_000, 0.04, anytime=anytime) is None


def test_a_first_audit_is_planned_as_a_clean_one():
    assert labels_needed([], 10**6, 0.05, two_valued=True) == 59


@pytest.mark.parametrize("anytime", [False, True])
def test_edge_cases(anytime):
    empty = certify_losses([], 10, (2, 5), anytime=anytime)
    assert (empty.bound, empty.estimate) == (5, None)
    assert str(certify_losses([0.5], 0, anytime=anytime)) == "No label is left unchecked."
    assert certify_losses([3, 3], 10, (3, 3), anytime=anytime).bound == 3
    assert certify_losses([5] * 40, 10, (2, 5), anytime=anytime).bound == 5
    assert 3 < certify_losses([3] * 200, 1000, (2, 5), anytime=anytime).bound < 3.1
    assert 0.5 < certify_losses([0.5], 1000, anytime=anytime).bound <= 1


def test_only_a_declared_two_valued_loss_gets_the_exact_bound():
    losses = 4.0 * (np.arange(50) < 2)
    assert certify_losses(losses, 500, (0, 4)).method == "betting"
    exact = certify_losses(losses, 500, (0, 4), two_valued=True)
    assert exact.bound == pytest.approx(4 * certify_losses(losses > 0, 500).bound)
    assert "mean cost" in str(exact)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        *(({"confidence": c}, "confidence") for c in (0, 1, 95, np.nan, "high")),
        ({"losses": [0, 2]}, "item 1"),
        ({"losses": [np.nan]}, "item 0"),
        ({"losses": [[0.5]]}, "shape"),
        ({"two_valued": True}, "0 or 1"),
        ({"span": (0, np.inf)}, "finite"),
        ({"n_unaudited": -1}, "n_unaudited"),
    ],
)
def test_bad_input_is_named(change, words):
    with pytest.raises(InputError, match=words):
        certify_losses(**{"losses": [0.5], "n_unaudited": 5, **change})


@pytest.mark.parametrize(
    ("bound", "errors", "text"),
    [(0.0801, True, "8.1%"), (1, True, "100%"), (0, True, "0%"), (-0.12345, False, "-0.123")],
)
def test_the_sentence_rounds_up(bound, errors, text):
    assert f"at most {text}" in str(Certificate(bound, 0, 0.95, 10, "any", 5, errors))


def test_the_certificate_goes_into_json():
    certificate = certify_losses(np.arange(50) < 2, np.int64(100), confidence=np.float32(0.5))
    loaded = json.loads(json.dumps(certificate.to_dict()))
    assert (loaded["bound"], loaded["statement"]) == (certificate.bound, str(certificate))

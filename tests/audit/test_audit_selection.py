import numpy as np
import pytest
from scipy.stats import binom

from adjudge import InputError
from adjudge.audit import accept


def runs(scores, losses, n, repeats, max_error=0.1, **options):
    """The share accepted and the mean loss among the accepted, for many audits."""
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(repeats):
        rows = rng.choice(len(scores), n, replace=False)
        accepted = accept(scores, rows, losses[rows], max_error, **options).accepted
        assert not accepted[rows].any()
        outcomes.append((accepted.mean(), losses[accepted].sum() / max(accepted.sum(), 1)))
    return np.array(outcomes).T


@pytest.mark.parametrize("size", [400, 5_000])
@pytest.mark.parametrize("scale", [True, 0.9])
def test_a_model_that_is_a_little_too_wrong_everywhere_is_seldom_accepted(size, scale):
    losses = (np.diff(np.floor(np.arange(size + 1) * 0.21 / scale)) > 0) * scale
    scores = np.linspace(0, 0.6, size)
    _, means = runs(scores, losses, 60, 100, max_error=0.2, confidence=0.8)
    assert (means > 0.2).sum() <= binom.ppf(0.95, 100, 0.2)


@pytest.mark.parametrize("costs", [False, True])
def test_a_calibrated_model_gets_much_of_what_could_be_accepted(costs):
    rng = np.random.default_rng(1)
    chance = np.round(rng.random(5_000) ** 3 * 0.8, 1)  # heavy ties; 79% could be accepted
    wrong = rng.random(5_000) < chance
    losses = wrong * rng.uniform(0.8, 1, 5_000) if costs else wrong
    shares, means = runs(chance, losses, 200, 40)
    assert shares.mean() > 0.45
    assert (means > 0.1).sum() <= 4


def test_a_flawless_part_beside_a_hopeless_one_is_found():
    wrong = np.arange(2_000) >= 800
    shares, means = runs(wrong * 0.9, wrong, 200, 30)
    assert shares.min() > 0.2
    assert means.max() <= 0.1


def test_good_labels_are_all_accepted_with_a_certificate():
    rows = np.arange(0, 1_000, 10)
    result = accept(np.full(1_000, 0.01), rows, rows == 0, 0.1)
    assert str(result.certificate) == (
        "With 95% confidence, at most 10% of the 900 accepted labels are wrong."
    )
    assert (result.accepted.sum(), result.reason) == (900, "")


def test_the_order_of_rows_changes_nothing():
    rng = np.random.default_rng(2)
    scores = rng.choice([0.01, 0.5], 3_000, p=[0.6, 0.4])
    wrong, hashes = rng.random(3_000) < scores, rng.integers(2**64, size=3_000, dtype=np.uint64)
    rows, order = np.arange(300), rng.permutation(3_000)
    first = accept(scores, rows, wrong[rows], 0.1, tiebreak=hashes)
    second = accept(scores[order], order.argsort()[rows], wrong[rows], 0.1, tiebreak=hashes[order])
    assert 0 < first.accepted[scores == 0.5].mean() < 0.5
    assert (first.accepted[order] == second.accepted).all()


@pytest.mark.parametrize(
    ("n", "wrong", "max_error", "words"),
    [
        (0, False, 0.1, "at least 29 more"),
        (10, False, 0.1, "at least 19 more"),
        (200, True, 0.1, "Improve the labels"),
        (200, False, 0, "flawless"),
        (10_000, False, 0.1, "No label is left"),
    ],
)
def test_a_refusal_says_why(n, wrong, max_error, words):
    result = accept(np.zeros(10_000), np.arange(n), np.full(n, wrong), max_error)
    assert result.certificate is None
    assert not result.accepted.any()
    assert words in result.reason


def test_a_limit_above_the_worst_cost_needs_no_audit():
    assert accept(np.ones(5), [], [], 3, (0, 3)).accepted.all()


@pytest.mark.parametrize(
    "change",
    [
        {"audited": [0, 0]},
        {"audited": [0, 9]},
        {"audited": [0]},
        {"scores": [0, np.nan, 0]},
        {"max_error": np.nan},
        {"tiebreak": np.arange(2)},
    ],
)
def test_bad_input_is_refused(change):
    good = {"scores": [0, 0, 0], "audited": [0, 1], "losses": [0, 0], "max_error": 0.1}
    with pytest.raises(InputError):
        accept(**{**good, **change})


@pytest.mark.parametrize("scale", [True, 0.9])
def test_a_growing_audit_may_stop_at_any_look(scale):
    """One look's test fails far more often when it is repeated, which shows that this can tell."""
    losses = (np.diff(np.floor(np.arange(601) * 0.21 / scale)) > 0) * scale
    scores, rng, failures = np.linspace(0, 0.3, 600), np.random.default_rng(3), [0, 0]
    for _ in range(24):
        order = rng.permutation(600)
        for anytime in (False, True):
            for rows in (order[:n] for n in (10, 20, 40, 80, 160, 320)):
                found = accept(scores, rows, losses[rows], 0.2, confidence=0.5, anytime=anytime)
                if losses[found.accepted].sum() > 0.2 * found.accepted.sum():
                    failures[anytime] += 1
                    break
    assert failures[True] <= 0.5 * 24 and 2 * failures[True] < failures[False]


def test_a_growing_audit_accepts_more_as_it_grows():
    rng = np.random.default_rng(4)
    chance = rng.random(20_000) ** 3 * 0.8  # 79% could be accepted
    wrong, order = rng.random(20_000) < chance, rng.permutation(20_000)
    shares = []
    for rows in (order[:20], order[:300], order[:3_000]):
        found = accept(chance, rows, wrong[rows], 0.1, anytime=True, excluded=order[-50:])
        assert not found.accepted[rows].any() and not found.accepted[order[-50:]].any()
        assert wrong[found.accepted].sum() <= 0.1 * found.accepted.sum()
        shares.append(found.accepted.sum() / (20_000 - len(rows)))
    assert shares[0] == 0 and 0.45 < shares[1] < shares[2] and shares[2] > 0.7

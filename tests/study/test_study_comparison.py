import numpy as np
import pandas as pd
import pytest
from scipy import stats

from adjudge import InputError, study
from adjudge.losses import Costs


def test_worked_examples():
    assert study.compare_losses([0, 1], [0, 1]).p_value == 1
    assert study.compare_losses([1, 2, 3, 4, 5], [0] * 5).p_value == pytest.approx(0.0625)
    found = study.compare(["a"] * 20, ["a"] * 18 + ["b"] * 2, ["b"] * 10 + ["a"] * 10)
    assert found.difference == pytest.approx(-0.4)
    assert found.p_value == pytest.approx(0.0386, abs=1e-4)
    assert str(found).startswith("Better")


def test_costs_can_reverse_the_verdict():
    y, bold, shy = [0] * 90 + [1] * 10, [0] * 100, [1] * 30 + [0] * 60 + [1] * 10
    assert study.compare(y, bold, shy).high < 0
    assert study.compare(y, bold, shy, loss=[[0, 1], [20, 0]]).low > 0
    asking = Costs([[0, 1, 0.3], [1, 0, 0.3]], actions=["ask"])
    assert study.compare(y, ["ask"] * 100, bold, loss=asking).difference == pytest.approx(0.2)


def test_agreement_on_a_few_rows_leaves_the_interval_open():
    assert study.compare_losses([0] * 20, [0] * 20).high > 0.1


def test_overlapping_splits_widen_the_plain_t_test():
    losses = np.array([0.1, 0.3, 0.2, 0.25, 0.15])
    t = stats.ttest_1samp(losses, 0).statistic / np.sqrt(1 + 5 * 20 / 80)
    found = study.compare_splits(losses, 0 * losses, n_train=80, n_test=20)
    assert found.p_value == pytest.approx(2 * stats.t.sf(t, 4))


def test_holm_steps_down():
    wins = -np.arange(1.0, 9)
    found = study.compare_datasets({"a": wins, "b": np.r_[1, wins[1:]], "c": 0 * wins}, 0 * wins)
    assert [each.p_value for each in found.values()] == pytest.approx([6 / 256, 8 / 256, 1])


def grouped(rng, **options):
    losses = rng.normal(size=(2, 7)).repeat(40, axis=1) + rng.normal(size=(2, 280))
    return study.compare_losses(*losses, **options)


@pytest.mark.parametrize(
    "test",
    [
        lambda rng: study.compare_losses(*rng.random((2, 200)) < 0.2),
        lambda rng: study.compare_losses(*rng.lognormal(size=(2, 300))),
        lambda rng: grouped(rng, groups=np.arange(280) // 40),
        lambda rng: study.compare_datasets({"a": rng.random(15)}, rng.random(15))["a"],
    ],
)
def test_false_positives_are_rare_and_intervals_cover(test):
    rng = np.random.default_rng(0)
    runs = [test(rng) for _ in range(200)]
    allowed = stats.binom.ppf(0.99, 200, 0.05)
    assert sum(run.significant for run in runs) <= allowed
    assert sum(not run.low <= 0 <= run.high for run in runs) <= allowed


def test_ignoring_groups_would_find_false_differences():
    rng = np.random.default_rng(0)
    assert np.mean([grouped(rng).significant for _ in range(50)]) > 0.3


def test_hoeffding_covers_the_worst_of_many_hypotheses():
    errors = np.random.default_rng(0).binomial(200, 0.5, (2000, 100)) / 200
    worst = np.abs(errors - 0.5).max(axis=1)
    assert (worst > study.hoeffding_gap(200, hypotheses=100)).mean() <= 0.05
    assert (worst > study.hoeffding_gap(200)).mean() > 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: study.compare([0, 1], ["0", "1"], [0, 1]), "share no class"),
        (lambda: study.compare([0, 1], [0], [0, 1]), "one value each"),
        (lambda: study.compare_losses([0, np.nan], [0, 1]), "position 1"),
        (lambda: study.compare_losses([0, 1], [0, 1], groups=[1, 1]), "two groups"),
        (lambda: study.hoeffding_gap(10, confidence=95), "fraction"),
        (lambda: study.clean_error(0.3, 0.5), "below a half"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_sets_are_compared_under_their_loss():
    truth, half = [{"a", "b"}] * 12, [{"a"}] * 12
    found = study.compare(truth, truth, half, loss="f1")
    assert found.difference == pytest.approx(-1 / 3)
    assert found.significant


def test_reordered_series_are_not_paired_by_position():
    truth = pd.Series(list("aabb"), index=[7, 8, 9, 10])
    with pytest.raises(InputError, match="different orders"):
        study.compare(truth, truth, truth[::-1])
    assert study.compare(truth, truth, truth.reset_index(drop=True)).difference == 0


@pytest.mark.parametrize(("sign", "usual"), [(1, "better"), (-1, "worse")])
def test_ranks_do_not_vouch_for_a_mean_of_the_other_sign(sign, usual):
    differences = sign * np.r_[-np.arange(1, 15) / 1000, 0.4]
    found = study.compare_datasets({"ours": 0.5 + differences}, np.full(15, 0.5))["ours"]
    assert found.p_value < 0.05
    assert not found.significant
    assert str(found).startswith("No clear difference")
    assert f"By rank it is {usual}" in str(found)

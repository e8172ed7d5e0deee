"""Means of systems, their differences and the verdict."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import binom

import adjudge
from adjudge import InputError
from adjudge.audit.design import AuditDesign, AuditSample
from adjudge.evaluation import model

ROLES = {"by": "system", "paired_on": "prompt"}


def rates(votes, truth):
    return (truth == "pass").groupby(votes["system"]).mean()


def test_the_leaderboard_holds_the_humans_rates_and_names_the_best(graded):
    votes, truth = graded(spread=1.5)
    board = adjudge.evaluate(votes, truth.sample(400, random_state=0), **ROLES)
    table, true = board.to_frame().set_index("system"), rates(votes, truth)
    assert list(table.index) == ["s3", "s2", "s1", "s0"]
    assert true.between(*(table[end][true.index] for end in ("low", "high"))).all()
    assert (table["estimate"] - true).abs().max() < 0.05
    assert table["best_rank"].tolist() == [1, 2, 3, 4]
    said = (votes.filter(like="judge") == "pass").mean(axis=1).groupby(votes["system"]).mean()
    pd.testing.assert_series_equal(table["judges"].sort_index(), said, check_names=False)
    assert str(board.verdict) == "With 95% confidence, 's3' is the best of the 4."
    gap = board.difference("s1", "s2")
    assert gap.low < true["s1"] - true["s2"] < gap.high < 0
    assert board.no_worse("s2", "s1").settled
    assert not board.no_worse("s1", "s2", margin=0.1).settled
    assert board.no_worse("s1", "s2", margin=0.6).settled


def test_lower_is_better_turns_the_ranks_and_the_gate(graded):
    votes, truth = graded(k=2)
    gold = truth.sample(150, random_state=0)
    board = adjudge.evaluate(votes, gold, positive="fail", lower_is_better=True, **ROLES)
    assert board.verdict.settled and board.verdict.leader == "s1"
    assert board.no_worse("s1", "s0").settled and not board.no_worse("s0", "s1").settled


def test_likely_intervals_cover_and_beat_the_humans_alone(graded):
    covered, ours, theirs = [], [], []
    for seed in range(12):
        votes, truth = graded(k=10, n_prompts=100, spread=0.5, seed=seed)
        gold, true = truth.sample(150, random_state=seed), rates(votes, truth)
        table = adjudge.evaluate(votes, gold, **ROLES).to_frame().set_index("system").sort_index()
        covered += true.between(table["likely_low"], table["likely_high"]).tolist()
        ours.append((table["estimate"] - true) ** 2)
        theirs.append((rates(votes.loc[gold.index], gold) - true) ** 2)
    assert np.mean(covered) > 0.9
    assert np.mean(ours) < np.mean(theirs) / 4


def test_a_system_that_fools_the_judges_is_found_out_by_its_own_answers(graded):
    votes, truth = graded(k=12, spread=0.1, fooled=2.0)
    true, errors = rates(votes, truth)["s0"], []
    for n in 60, 600:
        board = adjudge.evaluate(votes, truth.sample(n, random_state=1), **ROLES)
        row = board.to_frame().set_index("system").loc["s0"]
        errors.append(row["estimate"] - true)
        assert row["low"] <= true <= row["high"] and row["likely_low"] < true < row["likely_high"]
    assert row["judges"] > true + 0.4 and abs(errors[1]) < min(abs(errors[0]), 0.1)
    assert [note[:37] for note in board.partings] == ["Judges and humans disagree about 's0'"]


def test_the_chain_agrees_with_a_dense_gaussian_process():
    rng = np.random.default_rng(0)
    design, prompts = rng.normal(size=(30, 3)), model.one_hot(np.arange(30) % 10)
    values, medians = rng.normal(size=30), np.array([2.0, 0.5, 0.7])
    chain = model._Chain(
        np.c_[values, design], np.ones(30), prompts, np.array([0, 1, 1]), medians, 0
    )
    found, expected = [], []
    for logs in rng.normal(size=(2, 3)):
        scales = (medians * np.exp(model.SCALE_SPREAD * logs)) ** 2
        kernel = (design * scales[[0, 1, 1]]) @ design.T + np.eye(30)
        kernel += scales[2] * sparse.csr_array(prompts @ prompts.T).toarray()
        squares = values @ np.linalg.solve(kernel, values)
        expected.append(-(np.linalg.slogdet(kernel)[1] + 32 * np.log(squares)) / 2)
        found.append(chain._posterior(logs, np.ones(3))[0])
    np.testing.assert_allclose(found, expected)


def test_with_every_answer_known_each_figure_is_the_mean(graded):
    votes, truth = graded(n_prompts=20)
    board = adjudge.evaluate(votes, truth, slices="topic", **ROLES)
    true = (truth == "pass").groupby([votes["system"], votes["topic"]]).mean()
    table = board.slices().set_index(["system", "topic"]).sort_index()
    for name in "estimate", "likely_low", "likely_high", "low", "high":
        np.testing.assert_allclose(table[name], true)
    wider = adjudge.evaluate(votes, truth, new_prompts=True, by="system").to_frame()
    error = np.sqrt(wider["estimate"] * (1 - wider["estimate"]) / 20)
    np.testing.assert_allclose(wider["likely_high"] - wider["likely_low"], 3.92 * error, rtol=0.25)


def test_judges_may_use_any_scale_and_either_direction():
    rng = np.random.default_rng(0)
    system = np.arange(900) % 3
    truth = np.clip(np.rint(2 + system + rng.normal(size=900)), 1, 5)
    votes = pd.DataFrame({"system": system, "loss": -40 * truth + rng.normal(0, 5, 900)})
    votes["noise"] = np.where(rng.random(900) < 0.3, np.nan, rng.random(900))
    gold = pd.Series(truth).sample(60, random_state=0)
    board = adjudge.evaluate(votes, gold, by="system", sources=["loss", "noise"], scale=(1, 5))
    true = pd.Series(truth).groupby(system).mean()
    np.testing.assert_allclose(board.to_frame()["estimate"], true[::-1], atol=0.06)
    unbounded = adjudge.evaluate(votes, gold, by="system", sources=["loss", "noise"])
    assert unbounded.to_frame()["low"].isna().all() and not unbounded.verdict.settled
    assert "`scale`" in unbounded.notes[-1]


def test_a_long_table_gives_the_same_board(graded):
    votes, truth = graded(k=2, n_prompts=100)
    long = votes.reset_index().melt(["item", "system", "prompt", "topic"], var_name="judge")
    gold = truth.sample(50, random_state=0)
    wide = adjudge.evaluate(votes, gold, **ROLES).to_frame()
    found = adjudge.evaluate(long.rename(columns={"value": "verdict"}), gold, **ROLES).to_frame()
    pd.testing.assert_frame_equal(found, wide)


def test_without_gold_nothing_reads_like_a_promise(graded):
    board = adjudge.evaluate(graded()[0], **ROLES)
    table = board.to_frame()
    assert table[["estimate", "low", "high"]].isna().all(axis=None)
    assert table["system"][0] == "s3" and table["judges"].is_monotonic_decreasing
    assert not board.verdict.settled and "uncorrected" in str(board)


@pytest.mark.parametrize("picked", ["first rows", "split votes"])
def test_gold_that_was_picked_certifies_nothing(graded, picked):
    votes, truth = graded()
    split = votes.filter(like="judge").nunique(axis=1) > 1
    gold = truth[:150] if picked == "first rows" else truth[split].sample(150, random_state=0)
    board = adjudge.evaluate(votes, gold, by="system")
    assert board.to_frame()["low"].isna().all() and "Nothing is certified" in str(board)
    stated = adjudge.evaluate(votes, gold, by="system", shuffled=True)
    assert stated.is_certified == (picked == "first rows")


def test_an_audit_can_grow_until_the_verdict_is_settled(graded):
    votes, truth = graded(k=3, spread=0.8)
    board = adjudge.evaluate(votes, anytime=True, **ROLES)
    while not board.verdict.settled:
        items = board.next_items(60, board.verdict.contenders)
        board = board.with_answers(truth[items].to_dict())
    assert board.verdict.leader == "s2" and board.n_gold < 500
    sheet = truth[~np.isnan(board.drawn.sample.answers)].to_frame("label")
    again = adjudge.evaluate(votes, sheet.assign(audit_design=board.design), anytime=True, **ROLES)
    pd.testing.assert_frame_equal(again.to_frame(), board.to_frame())


def test_several_humans_give_a_mean_a_ceiling_and_a_test_of_each_judge():
    rng = np.random.default_rng(0)
    quality = rng.uniform(1, 5, 600)

    def rating(noise):
        return np.clip(np.rint(quality + rng.normal(0, noise, 600)), 1, 5)

    votes = pd.DataFrame({"sharp": rating(0.2), "sloppy": rating(3)})
    humans = pd.DataFrame({name: rating(0.9) for name in "xyz"}).rename_axis("item")
    gold = humans.reset_index().melt("item", var_name="annotator", value_name="label")
    board = adjudge.evaluate(votes, gold, scale=(1, 5))
    assert board.to_frame()["estimate"][0] == pytest.approx(humans.to_numpy().mean())
    others = (humans.sum(axis=1).to_numpy()[:, None] - humans) / 2
    expected = np.corrcoef(humans.to_numpy().ravel(), others.to_numpy().ravel())[0, 1]
    assert board.human_agreement == pytest.approx(expected)
    judges = board.judges().set_index("judge")
    assert judges["stands_in"].to_dict() == {"sharp": 1, "sloppy": 0}
    assert judges["against_others"]["sloppy"] < expected < judges["against_others"]["sharp"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "nobody"}, "nobody"),
        ({"by": "system", "scale": (5, 1)}, "`scale` is"),
        ({"by": "system", "scale": (2, 5)}, "outside 2 to 5"),
        ({"by": "system", "versus": ("system", "topic")}, "takes the place of `by`"),
        ({"by": "system", "points": {"pass": "much"}}, "a number for each"),
        ({"by": "system", "positive": "Passed"}, "no answer is 'Passed'"),
        ({"by": "system", "swapped": "judge0"}, "for pairs"),
        ({"by": "system", "confidence": 95}, "fraction"),
    ],
)
def test_bad_requests_are_refused(graded, options, words):
    votes, truth = graded(n_prompts=10)
    with pytest.raises(InputError, match=words):
        adjudge.evaluate(votes, truth, **options)


def test_classes_without_a_known_worth_are_refused(graded):
    votes, truth = (part.replace({"pass": "safe", "fail": "rude"}) for part in graded(n_prompts=9))
    with pytest.raises(InputError, match=r"how to score .* `positive`"):
        adjudge.evaluate(votes, truth, by="system")
    table = adjudge.evaluate(votes, truth, points={"safe": 3, "rude": -1}).to_frame()
    assert table["low"][0] == pytest.approx(4 * (truth == "safe").mean() - 1)


def test_what_may_mean_no_answer_is_never_scored_as_one(graded):
    votes, truth = graded(k=2, n_prompts=100)
    votes, gold = votes.drop(columns="topic"), truth.sample(60, random_state=0)
    expected = adjudge.evaluate(votes, gold, **ROLES).to_frame()
    aligned = np.where(truth.index.isin(gold.index), truth == "pass", -1)
    pd.testing.assert_frame_equal(adjudge.evaluate(votes, aligned, **ROLES).to_frame(), expected)
    assert len(adjudge.next_items(votes, aligned, n=500, by="system")) == 140
    assert adjudge.evaluate(votes, aligned, scale=(-1, 1), **ROLES).n_gold == 200
    with pytest.raises(InputError, match="'n/a'"):
        adjudge.evaluate(votes, gold.replace("fail", "n/a"), positive="pass", **ROLES)


def test_a_judges_ratings_stay_ratings_beside_a_positive_class(graded):
    votes, truth = graded(k=2)
    votes = votes[["system"]].assign(stars=np.where(truth == "pass", 5, 2))
    gold = truth.sample(60, random_state=0)
    board = adjudge.evaluate(votes, gold, by="system", positive="pass", sources=["stars"])
    assert board.judges()["correlation"][0] == pytest.approx(1)


def test_answers_that_are_all_alike_leave_room_for_doubt(graded):
    votes, truth = graded(k=2)
    board = adjudge.evaluate(votes, pd.Series(1, truth.sample(40, random_state=0).index), **ROLES)
    assert (board.to_frame()["likely_low"] < 0.98).all() and not board.partings


@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_rare_answers_between_pass_and_fail_do_not_break_the_intervals(rate):
    """About half of the audits see none of them, and take the mean for a pass rate."""
    rng, n, n_runs = np.random.default_rng(0), 600, 150
    truth = pd.Series(1.0 * (np.arange(n) < rate * n))
    truth[-7:] = 0.9
    misses, n_exact = 0, 0
    for _ in range(n_runs):
        answers = truth.where(rng.permutation(n) < 60).to_numpy()
        is_exact = not (answers == 0.9).any()
        design = AuditDesign(rng.random(n))
        sample = AuditSample(design, answers, np.zeros(n, bool), two_valued=is_exact)
        misses += sample.upper_bound(np.arange(n), np.ones(n), 0.1) < truth.sum()
        n_exact += is_exact
    assert misses <= binom.ppf(0.95, n_runs, 0.1) and 0.3 < n_exact / n_runs < 0.7


def test_a_difference_allows_for_answers_between_pass_and_fail():
    """Its bound is not rounded to a whole number of passes."""
    votes = {"system": ["new"] * 10 + ["old"] * 10}
    gold = {item: int(item < 10) for item in range(20) if item % 5}
    board = adjudge.evaluate(votes, gold, by="system", sources=[], scale=(0, 1), confidence=0.5)
    assert round(10 * board.difference("new", "old").low, 6) % 1


def test_answers_that_are_added_later_are_tested_for_chance_too(graded):
    votes, truth = graded()
    board = adjudge.evaluate(votes, by="system")
    picked = board.with_answers(
        truth[votes["judge0"] == "pass"].sample(200, random_state=0).to_dict()
    )
    assert not picked.is_certified and "is not a random sample" in " ".join(picked.notes)
    assert board.with_answers(truth[board.next_items(200)].to_dict()).is_certified


def test_counts_that_happen_to_be_0_or_1_are_no_pass_rate():
    errors = np.random.default_rng(0).poisson(0.3, 600)
    gold = pd.Series(errors).sample(12, random_state=0)
    assert set(gold) == {0, 1} and errors.max() > 1
    assert not adjudge.evaluate({"judge": errors}, gold).is_certified
    assert adjudge.evaluate({"judge": errors}, gold, scale=(0, 10)).is_certified
    assert adjudge.evaluate({"judge": 3 + errors}, gold).is_certified


def test_a_misspelt_answer_beside_the_positive_class_is_named(graded):
    votes, truth = graded()
    gold = truth.sample(50, random_state=0).mask(np.arange(50) == 0, "psas")
    notes = adjudge.evaluate(votes, gold, by="system", positive="pass").notes
    assert "The human answers 'psas' and 'fail' all count as 0." in notes


def test_a_spreadsheets_decimal_commas_and_capitals_change_nothing(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.random(80)
    judges = {"fine": truth + rng.normal(0, 0.1, 80), "stars": np.rint(1 + 4 * truth).astype(int)}
    gold = np.where(rng.random(80) < 0.4, truth, np.nan)
    table = pd.DataFrame({"system": ["a", "b"] * 40, **judges, "gold": gold}).round(2)
    path, options = tmp_path / "votes.csv", {"by": "system", "scale": (0, 1)}
    table.rename(columns=str.upper).to_csv(path, sep=";", decimal=",", index=False)
    board = adjudge.evaluate(path, **options)
    pd.testing.assert_frame_equal(board.to_frame(), adjudge.evaluate(table, **options).to_frame())
    assert "system" in board.disagreements()
    labels = (adjudge.label(one, loss="absolute", scale=(0, 1)).labels for one in (path, table))
    assert np.allclose(*labels)

"""Audits of every design, from `next_items` through the sheet to the bounds."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import adjudge
from adjudge import InputError
from adjudge.evaluation.drawing import Plan

JUDGES = {"sources": ["judge0", "judge1", "judge2"]}


def filled(votes, truth, path, gold=None, **options):
    adjudge.next_items(votes, gold, out=path, **options)
    sheet = pd.read_csv(path)
    return sheet.assign(label=truth[sheet["item"]].to_numpy())


@pytest.mark.parametrize(
    ("options", "plan"),
    [
        ({"purpose": "audit"}, Plan(by=("system",))),
        ({"by": "topic", "seed": 3}, Plan(by=("topic",), seed=3)),
        ({"paired_on": "prompt"}, Plan(paired_on="prompt")),
        ({"chances": "unsure", **JUDGES}, Plan(chances="unsure")),
        ({"chances": "interest"}, Plan(chances="interest")),
    ],
)
def test_a_sheet_records_its_design_and_the_next_one_continues_it(graded, tmp_path, options, plan):
    votes, truth = graded()
    votes["interest"] = np.where(truth == "pass", 4, 1)  # the sample's own mean is far off
    first = filled(votes, truth, tmp_path / "1.csv", n=100, **options)
    second = filled(votes, truth, tmp_path / "2.csv", first, n=100, **options)
    at_once = adjudge.next_items(votes, n=200, **options)
    assert sorted([*first["item"], *second["item"]]) == sorted(at_once)
    board = adjudge.evaluate(votes, [first, second], by="system", **JUDGES)
    assert board.drawn.plan == plan and not board.drawn.notes
    table = board.to_frame().set_index("system").sort_index()
    true = (truth == "pass").groupby(votes["system"]).mean()
    assert true.between(table["low"], table["high"]).all()
    assert (table["high"] - table["low"]).mean() < 0.5
    shares = adjudge.prevalence(votes, [first, second], **JUDGES)
    assert shares.low[1] < true.mean() < shares.high[1] < shares.low[1] + 0.3
    assert shares.estimate[1] == pytest.approx(true.mean(), abs=0.07)
    if "purpose" not in options:
        result = adjudge.label(votes, first, **JUDGES)
        assert result.certificate is None and result.n_gold == len(first)
        assert any("not a uniform sample" in note for note in result.notes)
        with pytest.raises(InputError, match="not a uniform sample"):
            adjudge.certify(truth, first)
        audit = filled(votes, truth, tmp_path / "3.csv", first, purpose="audit", **JUDGES)
        assert adjudge.label(votes, [first, audit], **JUDGES).certificate.n_audit == len(audit)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"by": "system"}, {"purpose": "audit"}),
        ({"chances": "interest"}, {"purpose": "audit"}),
        ({"by": "system"}, {"by": "half"}),
    ],
)
def test_one_draw_does_not_bias_the_next(first, second):
    is_small = np.arange(10_000) % 10 == 0
    votes = pd.DataFrame({"system": np.where(is_small, "small", "big"), "a": 0, "b": 1})
    votes = votes.assign(interest=2 + 18 * is_small, half=np.where(votes.index < 5_000, "x", "y"))
    taken = adjudge.next_items(votes, n=200, sources=["a", "b"], **first)
    gold = pd.DataFrame({"item": taken, "label": 1, "purpose": "learn"})
    audit = adjudge.next_items(votes, gold, n=400, sources=["a", "b"], **second)
    assert is_small[audit].mean() == pytest.approx(0.09, abs=0.04)


def test_a_growing_audit_by_system_continues_a_uniform_one(graded, tmp_path):
    votes, truth = graded()
    first = filled(votes, truth, tmp_path / "1.csv", n=100, purpose="audit", **JUDGES)
    second = filled(votes, truth, tmp_path / "2.csv", first, n=100, by="system")
    board = adjudge.evaluate(votes, [first, second], by="system", anytime=True, **JUDGES)
    assert board.drawn.sample.gap() is None and board.n_gold == 200


def test_the_systems_are_part_of_the_ids_as_in_evaluate():
    votes = pd.DataFrame({"system": ["x", "y"] * 50, "seg_id": np.arange(100) // 2})
    votes["comet"] = np.arange(100) % 7 / 7
    drawn = adjudge.next_items(votes, n=20, by="system", paired_on="seg_id")
    gold = dict.fromkeys(drawn, 1)
    assert adjudge.evaluate(votes, gold, by="system", paired_on="seg_id").n_gold == 20
    with pytest.raises(InputError, match="differ in 'system'\\. Name"):
        adjudge.next_items(votes, paired_on="seg_id")


def test_each_design_draws_what_it_says(graded):
    votes, _ = graded()
    assert set(votes["system"][adjudge.next_items(votes, n=40, by="system")].value_counts()) == {10}
    paired = votes["prompt"][adjudge.next_items(votes, n=38, paired_on="prompt")]
    assert len(paired) == 40 and set(paired.value_counts()) == {4}
    is_split = votes.filter(like="judge").nunique(axis=1) > 1
    unsure = is_split[adjudge.next_items(votes, n=200, chances="unsure", **JUDGES)]
    assert 1.5 * is_split.mean() < unsure.mean() < 0.9


def test_an_audit_needs_no_votes_and_takes_the_same_items_once_they_come(graded):
    votes, _ = graded()
    texts = pd.DataFrame({"item": votes.index, "text": [f"This is text {i}." for i in votes.index]})
    drawn = adjudge.next_items(texts, purpose="audit")
    assert drawn.tolist() == adjudge.next_items(votes, purpose="audit", **JUDGES).tolist()


def test_a_skipped_item_cuts_an_audit_with_unequal_chances_short(graded, tmp_path):
    votes, truth = graded()
    sheet = filled(votes, truth, tmp_path / "1.csv", n=100, chances="unsure", **JUDGES)
    board = adjudge.evaluate(votes, sheet.drop(index=2), **JUDGES)
    assert f"Item {sheet['item'][2]} was drawn but has no answer" in str(board)
    assert np.ptp(board.to_frame()[["low", "high"]].to_numpy()) > 0.8


def test_whole_prompts_are_known_for_a_paired_sample(graded):
    votes, truth = graded()
    gold = truth[votes["prompt"].isin(np.random.default_rng(0).choice(300, 30))]
    board = adjudge.evaluate(votes, gold, by="system", paired_on="prompt")
    assert board.drawn.plan == Plan(paired_on="prompt") and board.is_certified


def test_items_checked_with_their_own_chances_keep_the_level(graded):
    votes, truth = graded(k=2)
    votes["chance"] = np.where(truth == "pass", 0.3, 0.05) * np.linspace(1, 2, len(truth))
    rng, true, misses = np.random.default_rng(0), (truth == "pass").mean(), 0
    for seed in range(12):
        gold = truth[rng.random(len(truth)) < votes["chance"]]
        board = adjudge.evaluate(votes, gold, chances="chance", confidence=0.8, seed=seed, **JUDGES)
        low, high = board.to_frame().loc[0, ["low", "high"]]
        misses += not low <= true <= high
        assert high < (gold == "pass").mean() - 0.05
    assert misses <= binom.ppf(0.99, 12, 0.2)


def test_weights_that_cannot_be_honoured_are_refused(graded):
    votes, truth = graded()
    gold = truth.sample(80, random_state=0).to_frame("label")
    by_topic = gold.assign(weight=1 + votes["topic"][gold.index])
    with pytest.raises(InputError, match="name it as `strata`"):
        adjudge.evaluate(votes, by_topic, by="system")
    assert adjudge.evaluate(votes, by_topic, by="system", strata="topic").is_certified
    with pytest.raises(InputError, match="did not write"):
        adjudge.evaluate(votes, gold.assign(audit_design="by hand"), by="system")
    mixed = np.where(gold.index % 2, Plan(by=("system",)).text, Plan(paired_on="prompt").text)
    with pytest.raises(InputError, match="different ways"):
        adjudge.evaluate(votes, gold.assign(audit_design=mixed), by="system")


def test_prevalence_by_group_is_never_much_wider_than_the_gold_alone(sim):
    truth = np.concatenate([sim.truth(1_000, (8, 1, 1)), sim.truth(1_000, (1, 3, 6))])
    votes = pd.DataFrame(sim.votes(truth, [0.95, 0.9, 0.9], k=3), columns=list("abc"))
    votes["site"] = np.repeat(["north", "south"], 1_000)
    gold = pd.Series(truth).groupby(votes["site"]).sample(150, random_state=0)
    shares = adjudge.prevalence(votes, gold, by="site", confidence=0.99)
    true = pd.crosstab(votes["site"], truth, normalize="index").to_numpy()
    assert ((shares.low <= true) & (true <= shares.high)).all()
    np.testing.assert_allclose(shares.estimate, true, atol=0.03)
    ratios = (shares.high - shares.low) / (shares.gold_only.high - shares.gold_only.low)
    assert ratios.max() <= 1.05 and ratios.mean() < 0.9
    assert shares.to_frame()["site"].tolist() == ["north"] * 3 + ["south"] * 3


def test_label_takes_the_commonest_of_several_peoples_answers():
    votes = pd.DataFrame({"a": ["x", "y"] * 5, "b": ["x", "y"] * 5})
    gold = pd.DataFrame(
        {"item": [0, 0, 0, 1, 1, 2], "annotator": list("pqrpqp"), "label": list("xyyxyx")}
    )
    result = adjudge.label(votes, gold, certify=False)
    assert result.labels[:3].tolist() == ["y", "x", "x"]
    assert "answered 2 items" in (note := " ".join(result.notes))
    assert "1 tie" in note and "agree on 17%" in note
    for contradicted in gold.drop(columns="annotator"), gold.assign(annotator="p"):
        with pytest.raises(InputError, match="two known answers"):
            adjudge.label(votes, contradicted)

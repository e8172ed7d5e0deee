"""Files as judges' harnesses, pandas and spreadsheets leave them."""

import json

import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge import InputError
from adjudge.io import load_labels, load_votes, read
from adjudge.io.features import open_features

N = 60


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def panel(classes=("pass", "fail")):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.choice(classes, N) for name in ("gpt", "claude", "llama")})


def saved(frame, name="votes.csv", index=False):
    frame.to_csv(name, index=index)
    return name


@pytest.mark.parametrize(
    ("classes", "form"),
    [
        *(
            (["fail", "pass"], form)
            for form in ("{}!", "*{}*", "[[{}]]", "({})", "<v>{}</v>", "**Final verdict:** {}.")
        ),
        (["失败", "通过"], "{}。"),
        ([1, 2, 3, 4, 5], "{}/5"),
        ([1, 7, 10], "Rating: [[{}]]"),
    ],
)
def test_a_wrapped_verdict_is_the_verdict(classes, form):
    clean = panel(classes)
    votes = read(saved(clean.assign(llama=clean["llama"].map(form.format))))
    assert votes.classes.tolist() == classes
    assert np.array_equal(votes.table.codes, read(saved(clean)).table.codes)


def test_values_that_only_look_alike_are_not_merged():
    apart = ["A", "A+", "A-", "1/4", "[1,5]", "1.5", "1"]
    assert len(read(saved(panel(apart))).classes) == len(apart)
    with pytest.raises(InputError, match="out of 5, and others out of 10"):
        read(saved(panel(["4/5", "4/10"])))
    codes = ["1.1", "1.10", "1.2"]
    with pytest.raises(InputError, match="one number or two codes"):
        read(saved(panel(codes)))
    assert read("votes.csv", classes=codes).classes.tolist() == codes


@pytest.mark.parametrize(
    "excuse", ["I'm sorry, but I can't help.", "RateLimitError: 429", "Timed out"]
)
def test_refusals_and_errors_never_become_labels(excuse):
    votes = panel()
    votes.iloc[:3] = excuse
    with pytest.raises(InputError, match="refusals or errors"):
        load_votes(votes)
    kept = load_votes(votes, classes=["pass", "fail"], unlisted="abstain")
    assert kept.table.n_votes == 3 * (N - 3)
    assert excuse in load_votes(votes, {0: excuse, 5: "pass"}).classes


def test_facts_about_the_run_and_sums_of_the_votes_are_no_sources():
    votes = panel([0, 1])
    more = {"n_retries": np.arange(N) % 3, "mean": votes.mean(axis=1), "majority": votes["gpt"]}
    assert read(saved(votes.assign(**more))).sources.tolist() == list(votes)
    truths = votes.assign(gpt=False, claude=False)
    assert read(saved(truths)).classes.tolist() == [0, 1]


@pytest.mark.parametrize("gold_name", ["qid", "prompt_id"])
def test_the_row_numbers_that_pandas_writes_give_way_to_ids(gold_name):
    votes = panel()
    votes.insert(0, "qid", np.arange(N)[::-1])
    gold = pd.DataFrame({gold_name: [7, 50], "label": ["pass", "fail"]})
    found = read(saved(votes, index=True), gold=saved(gold, "gold.csv", index=True))
    assert sorted(votes["qid"][found.gold.rows]) == [7, 50]


def test_a_sheet_is_refused_once_votes_without_ids_have_moved():
    votes = panel().assign(text=[f"The text of the item number {n}" for n in range(N)])
    adjudge.next_items(saved(votes), n=20, purpose="audit", out="sheet.csv")
    saved(pd.read_csv("sheet.csv").assign(label="pass"), "sheet.csv")
    assert read("votes.csv", gold="sheet.csv").n_gold == 20
    with pytest.raises(InputError, match="another row of the votes"):
        read(saved(votes.drop(10)), gold="sheet.csv")
    saved(pd.read_csv("sheet.csv").drop(columns="item"), "sheet.csv")
    assert read("votes.csv", gold="sheet.csv", item="text").n_gold >= 19


@pytest.mark.parametrize("rewritten", ["03-May", "1.23457E+18"])
def test_ids_that_a_spreadsheet_rewrote_are_refused(rewritten):
    votes = panel().assign(id=[f"{n}-3" for n in range(N)])
    with pytest.raises(InputError, match="took for a number or a date"):
        load_votes(votes, {"20-3": "pass", rewritten: "fail"})


def test_gold_as_several_frames_or_as_records():
    gold = pd.DataFrame({"item": [3, 4, 5], "label": ["pass", "fail", "pass"]})
    for form in [gold[:1], gold[1:]], [saved(gold[:2]), gold[2:]], gold.to_dict("records"):
        assert load_votes(panel(), form).gold.rows.tolist() == [3, 4, 5]


def test_a_sheet_hides_reasons_and_is_never_empty():
    prose = [f"It passes, for the reason number {n}" for n in range(N)]
    votes = panel().assign(text=prose, reason=prose, judge_output=prose)
    adjudge.next_items(votes, n=2, purpose="audit", out="sheet.csv")
    assert list(pd.read_csv("sheet.csv")) == ["item", "text", "label", "purpose"]
    with pytest.raises(InputError, match="none to check"):
        adjudge.next_items(votes, ["pass"] * N, purpose="audit", out="other.csv")


def test_finished_labels_do_not_ignore_sources():
    with pytest.raises(InputError, match="Name their column as `label`"):
        load_labels(panel().assign(label="pass"), sources=["gpt"])


def test_wrench_token_tags_are_refused_by_name(tmp_path):
    sentence = {"data": {"text": ["Oslo"]}, "label": ["B-LOC"], "weak_labels": [["B-LOC", "O"]]}
    (tmp_path / "train.json").write_text(json.dumps({"0": sentence}))
    with pytest.raises(InputError, match="split of token tags"):
        read("train.json")


def test_features_follow_their_ids_and_not_the_row_numbers_before_them():
    features = pd.DataFrame({"qid": np.arange(N)[::-1], "size": np.arange(N)[::-1] / 2})
    votes = load_votes(panel())
    matrix = open_features(saved(features, "features.csv", index=True), votes).of(votes)
    assert matrix.tolist() == [[n / 2] for n in range(N)]


def test_a_sheet_tells_excel_that_it_is_unicode(tmp_path):
    votes = panel().assign(id=[f"вопрос-{n}" for n in range(N)])
    items = adjudge.next_items(votes, n=2, purpose="audit", out="sheet.csv")
    text = (tmp_path / "sheet.csv").read_text("utf-8")
    assert text.startswith("\ufeffitem,")
    (tmp_path / "sheet.csv").write_text(text.replace(",,", ",pass,"), "utf-8")
    assert set(votes["id"][load_votes(votes, "sheet.csv").gold.rows]) == set(items)


@pytest.mark.parametrize("judges", [["gpt"], ["gpt", "claude"]])
def test_judges_of_many_classes_stay_beside_rules_of_few(judges):
    truth = pd.Series(np.arange(300) % 30)
    rules = {f"rule_{c}": truth.where(truth.isin([0, c])) for c in (1, 2, 3)}
    words = np.random.default_rng(0).integers(60, size=300)
    frame = pd.DataFrame(dict.fromkeys(judges, truth) | rules | {"words": words})
    assert read(saved(frame), classes=range(30)).sources.tolist() == [*judges, *rules]
    if len(judges) > 1:
        assert read("votes.csv").sources.tolist() == [*judges, *rules]
    else:  # one column of larger numbers may as well be a count
        with pytest.raises(InputError, match="'gpt' has values that no other column has"):
            read("votes.csv")


def test_a_fraction_among_fractions_is_no_rating():
    answers = ["1", "1/2", "1/5"]
    with pytest.raises(InputError, match="a rating or a fraction"):
        read(saved(panel(answers)))
    votes = read("votes.csv", classes=answers)
    assert votes.classes[votes.table.codes].tolist() == panel(answers).to_numpy().tolist()


def test_a_judge_that_is_named_like_a_count_still_votes():
    verdicts = ["pass", "fail"] * 20
    votes = pd.DataFrame({"gpt": verdicts, "gpt_with_retries": verdicts, "gpt_cached": verdicts})
    assert adjudge.label(votes).n_sources == 3


def test_lists_as_numpy_prints_them_keep_their_members():
    cells = [str(np.array(votes)) for votes in (["yes", "no"], ["no", "can't say"])]
    votes = load_votes(pd.DataFrame({"id": [1, 2], "verdicts": cells}), label="verdicts[]")
    assert votes.classes.tolist() == ["can't say", "no", "yes"]
    assert votes.table.hot.toarray().tolist() == [[0, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, 0]]

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import adjudge
from adjudge import InputError
from adjudge.review.gold_file import GoldFile
from adjudge.review.session import OVERTAKEN, UNDO_DEPTH
from adjudge.votes.gold import CANNOT_TELL


def answer(session, truth, n=1, tab="a", who=""):
    """Gives the true answer to the next `n` items, and returns their rows."""
    rows = []
    while len(rows) < n and (question := session.view(tab).question):
        session.answer(tab, question.row, str(truth[question.row]), who)
        rows.append(question.row)
    return rows


def to_the_end(session, truth, step=20):
    while not session.outcome:
        answer(session, truth, min(step, session.view("a").n_left))
        session.refresh()


def gold():
    return pd.read_csv("gold.csv", dtype=str, keep_default_na=False)


def test_a_review_teaches_audits_and_ends_with_what_label_gives(mail, start):
    truth = mail(1500)
    session = start(max_error=0.15)
    first = adjudge.next_items("votes.csv", n=1)
    to_the_end(session, truth)
    assert gold()["item"][0] == first[0]
    assert gold()["purpose"].tolist() == ["learn"] * 30 + ["audit"] * (len(gold()) - 30)
    assert len(gold()) < 30 + session.job.n_audit

    result = adjudge.label("votes.csv", "gold.csv", max_error=0.15)
    sentences = [str(result.certificate), str(result.acceptance.certificate)]
    assert list(session.view("a").progress.sentences) == sentences == session.outcome[1::-1]
    assert result.accepted.all() and result.certificate.bound <= 0.15
    assert pd.read_csv("out.csv")["label"].tolist() == result.labels.tolist()
    assert sentences[0] in Path("report.html").read_text(encoding="utf-8")


def test_every_job_knows_that_the_audit_could_have_stopped_anywhere(mail, start):
    truth = mail()
    answer(start(learn=5), truth, 80)
    labels = pd.read_csv("votes.csv", index_col="item")["judge0"]
    again = adjudge.label(adjudge.read("votes.csv", gold="gold.csv"), classes=sorted(set(truth)))
    assert again.certificate.method == "confidence sequence"
    assert adjudge.certify(labels, "gold.csv").method == "confidence sequence"
    assert "however often" in adjudge.evaluate("votes.csv", "gold.csv", positive="ham").assumption
    growing, fixed = (
        adjudge.prevalence("votes.csv", given).gold_only
        for given in ("gold.csv", gold().drop(columns="anytime"))
    )
    assert (growing.high - growing.low > fixed.high - fixed.low).all()
    with pytest.raises(InputError, match="fixed beforehand"):
        adjudge.label("votes.csv", "gold.csv", method="minimax")


@pytest.mark.parametrize("change", ["votes", "costs", "seed", "teaching"])
def test_an_audit_goes_on_only_with_the_labels_that_it_began_with(mail, start, change):
    truth, flags = mail(), {}
    session = start(learn=8)
    answer(session, truth, 20)  # all before the refit
    session.refresh()
    votes = pd.read_csv("votes.csv")
    votes[::-1].to_csv("votes.csv", index=False)
    answer(start(max_error=0.1), truth[::-1], 5)
    assert gold()["frozen_labels"][8:].nunique() == 1 and len(gold()) == 25

    if change == "votes":
        votes.drop(columns="judge0").to_csv("votes.csv", index=False)
    elif change == "teaching":
        more = votes[~votes["item"].isin(gold()["item"])][:200]  # enough to overrule the votes
        more = more[["item"]].assign(purpose="learn", label="virus")
        pd.concat([more, gold()])[gold().columns].to_csv("gold.csv", index=False)
    else:
        flags = {"seed": 1} if change == "seed" else {"loss": {"virus": 10}}
    with pytest.raises(InputError, match="no longer those"):
        start(**flags)
    gold().assign(purpose="learn").to_csv("gold.csv", index=False)
    session = start(learn=0, **flags)
    answer(session, ["ham"] * 600, 5)
    assert start(**flags).view("a").progress.bound is not None


def test_answers_change_what_is_asked_next(mail, start):
    truth = mail()
    session = start(learn=20)
    planned = session.job.upcoming([], [])[1]
    asked = answer(session, truth, 8)
    session.refresh()
    asked += answer(session, truth, 12)
    assert asked[:8] == planned[:8] and asked != planned
    assert session.view("a").question.purpose == "audit"


def test_poor_labels_end_at_the_size_of_the_audit_and_can_go_on(mail, start):
    truth = mail(accuracies=(0.6, 0.6, 0.5))
    session = start(learn=0, audit=40, max_error=0.02)
    to_the_end(session, truth)
    assert len(gold()) == 40 and "No label without gold is accepted" in " ".join(session.outcome)
    session.go_on()
    to_the_end(session, truth)
    assert len(gold()) == 90 == (pd.read_csv("out.csv")["origin"] == "gold").sum()


def test_an_answer_that_comes_during_the_writing_reaches_the_labels(mail, start, monkeypatch):
    truth = mail()
    session = start(learn=0)
    row, write = session.view("late").question.row, session.job.write
    with monkeypatch.context() as patch:
        patch.setattr(
            session.job, "write", lambda a: session.answer("late", row, truth[row]) or write(a)
        )
        session.finish()
        session.refresh()
    assert not session.outcome
    session.refresh()
    assert session.outcome and pd.read_csv("out.csv")["origin"][row] == "gold"


def test_a_table_can_be_answered_to_its_last_item(mail, start):
    truth = mail(12)
    session = start()
    to_the_end(session, truth)
    assert pd.read_csv("out.csv")["label"].tolist() == truth
    assert not session.view("a").can_go_on


def test_cannot_tell_counts_as_wrong_on_the_page_and_after_a_restart(mail, start):
    truth = mail()
    session = start(learn=2)
    passed = answer(session, [CANNOT_TELL] * 600)
    session = start(learn=2)
    assert answer(session, truth) != passed and session.view("a").question.purpose == "audit"
    answer(session, truth, 30)
    stuck = answer(session, [CANNOT_TELL] * 600, 3)
    session = start(learn=2)
    assert not set(stuck) & set(answer(session, truth, 10))
    session.leave("a")
    session.refresh()
    result = adjudge.label("votes.csv", "gold.csv", anytime=True)
    assert result.certificate.n_audit == 43 and result.fit.drawn_losses[30:33].all()
    assert session.view("a").progress.bound == result.certificate.bound


def test_no_figure_depends_on_an_answer_that_can_be_undone(mail, start):
    truth, seen = mail(), []
    for last in (truth, ["virus"] * 600, [CANNOT_TELL] * 600):
        Path("gold.csv").unlink(missing_ok=True)
        session = start(learn=0, max_error=0.05)
        rows = answer(session, truth, 40) + answer(session, last, UNDO_DEPTH)
        session.refresh()
        seen.append(session.view("a"))
    assert seen[0] == seen[1] == seen[2] and seen[0].progress.bound < 1

    for row in reversed(rows[-UNDO_DEPTH:]):
        session.undo("a")
        assert session.view("a").question.row == row
    assert len(gold()) == 40
    with pytest.raises(InputError, match="nothing to undo"):
        session.undo("a")
    assert answer(session, truth, UNDO_DEPTH) == rows[-UNDO_DEPTH:]
    assert not start(learn=0).view("a").can_undo  # a restart counts every answer


def test_teaching_can_be_undone_only_until_the_audit_begins(mail, start):
    truth = mail()
    session = start(learn=5)
    rows = answer(session, truth, 5)
    assert session.view("a").question.purpose == "audit"
    for _ in range(5):
        session.undo("a")
    assert gold().empty and answer(session, truth, 5)[0] == rows[0]
    session.view("b")
    assert not session.view("a").can_undo


def test_two_people_get_different_items_and_keep_their_own_answers(mail, start):
    truth = mail()
    session = start(learn=0)
    for _ in range(4):
        assert session.view("a").question.row != session.view("b").question.row
        answer(session, truth, tab="a", who="first")
        answer(session, truth, tab="b", who="=second")
    session.undo("a")
    assert gold()["annotator"].tolist() == ["first", "'=second"] * 3 + ["'=second"]
    assert gold()["item"].is_unique


def test_an_idle_tab_holds_up_the_bound_only_for_a_while(mail, start):
    truth = mail()
    session = start(learn=0)
    held = session.view("idle").question.row
    assert held not in answer(session, truth, OVERTAKEN, who="busy")
    session.refresh()
    assert session.view("a").progress.bound is None
    assert answer(session, truth, who="busy") == [held] == [session.view("idle").question.row]
    with pytest.raises(InputError, match="busy answered that item first"):
        session.answer("idle", held, "virus")
    with pytest.raises(InputError, match="earlier item"):
        session.answer("a", held, "virus")
    answer(session, truth, UNDO_DEPTH)
    session.refresh()
    assert session.view("a").progress.bound < 1 and gold()["item"].is_unique


def test_no_answer_can_teach_once_another_person_audits(mail, start):
    truth = mail()
    session = start(learn=3)
    held = session.view("slow").question
    assert answer(session, truth, 4)[2] == held.row
    with pytest.raises(InputError, match="answered that item first"):
        session.answer("slow", held.row, "ham")
    assert gold()["purpose"].tolist() == ["learn"] * 3 + ["audit"]


def test_earlier_gold_stays_and_teaches(mail, start):
    truth = mail()
    Path("gold.csv").write_bytes(f"\ufeffid,Label\r\nm1,{truth[1]}\r\nm2,{truth[2]}".encode())
    session = start(learn=3)
    answer(session, truth, 2)
    lines = Path("gold.csv").read_text(encoding="utf-8").splitlines()
    assert lines[:3] == ["\ufeffid,Label,purpose,anytime", f"m1,{truth[1]},,", f"m2,{truth[2]},,"]
    assert [line.split(",")[2] for line in lines[3:]] == ["learn", "audit"]

    with pytest.raises(InputError, match="Another review"):
        GoldFile(Path("gold.csv"))
    Path("gold.csv").write_text("item,label\nm9,ham\n")
    with pytest.raises(InputError, match="not saved"):
        answer(session, truth)
    assert Path("gold.csv").read_text() == "item,label\nm9,ham\n"


@pytest.mark.parametrize("content", [b"item;label\nm1;ham\n", b"item,label\ncaf\xe9,ham\n"])
def test_a_file_that_cannot_be_added_to_is_left_alone(content):
    Path("gold.csv").write_bytes(content)
    with pytest.raises(InputError, match="one more `gold`"):
        GoldFile(Path("gold.csv"))
    assert Path("gold.csv").read_bytes() == content


def test_a_careless_reviewer_cannot_break_the_bounds(sim, start):
    """The votes share their mistakes, and the reviewer cannot tell most of those items.

    Two tabs answer, slip, undo and restart. A run fails if any bound that it showed was false.
    """
    n, n_runs, failures, n_accepted = 300, 12, 0, 0
    truth = sim.truth(n)
    lure = sim.votes(truth, [0.85])[:, 0]
    pd.DataFrame(sim.votes(lure, [0.9, 0.85, 0.8])).add_prefix("v").to_csv("votes.csv", index=False)
    said = np.where((lure != truth) & (sim.rng.random(n) < 0.8), CANNOT_TELL, truth)
    for seed in range(n_runs):
        Path("gold.csv").unlink(missing_ok=True)
        options = {"confidence": 0.8, "max_error": 0.35, "seed": seed}
        session, failed = start(learn=4, **options), False
        for look in range(3):
            answer(session, said, 12, "a")
            answer(session, 1 - truth, 1, "b")
            session.undo("b")
            answer(session, said, 12, "b")
            session = start(learn=4, **options) if look == 1 else session
            result = adjudge.label("votes.csv", "gold.csv", anytime=True, **options)
            session.leave("a"), session.leave("b")
            assert session.job.progress(session._answers).bound == result.certificate.bound
            wrong, accepted = (result.labels != truth), result.acceptance.accepted
            failed |= wrong[~result.is_gold].mean() > result.certificate.bound
            failed |= wrong[accepted].sum() > 0.35 * accepted.sum()
        failures, n_accepted = failures + failed, n_accepted + accepted.any()
    assert failures <= binom.ppf(0.95, n_runs, 0.2) and n_accepted > n_runs / 2


def systems(sim, rates, n=400):
    passed = np.concatenate([sim.rng.random(n) < rate for rate in rates]) * 1
    prompts = np.arange(len(passed)) % n
    words = np.array(["fail", "pass"])
    table = {"item": range(len(passed)), "system": np.repeat(list("xyz")[: len(rates)], n)}
    table |= {f"judge{j}": words[v] for j, v in enumerate(sim.votes(passed, [0.85, 0.8]).T)}
    pd.DataFrame(table | {"prompt": prompts}).to_csv("votes.csv", index=False)
    return words[passed].astype(object)


@pytest.mark.parametrize("paired", [{}, {"paired_on": "prompt"}])
def test_a_comparison_goes_on_until_it_is_settled(sim, start, paired):
    truth = systems(sim, [0.85, 0.55, 0.1])
    truth[::40] = CANNOT_TELL
    session = start(by=["system"], **paired)
    assert session.job.choices.names == ("fail", "pass")
    answer(session, truth, 20)
    session = start(by=["system"], **paired)
    to_the_end(session, truth)
    board = adjudge.evaluate("votes.csv", "gold.csv", by="system", **paired)
    assert (
        session.outcome[0] == str(board.verdict) == "With 95% confidence, 'x' is the best of the 3."
    )
    written, asked = pd.read_csv("out.csv"), board.to_frame()["n_gold"]
    assert np.allclose(written[["low", "high"]], board.to_frame()[["low", "high"]])
    assert asked[2] < asked[1] < 200 and (gold()["label"] == CANNOT_TELL).any()


def test_a_comparison_that_is_watched_keeps_its_level(sim, start, monkeypatch):
    """Two systems tie and the judges favour one, so any verdict is false.

    The items follow the contenders, the review restarts, and every interval shown is checked.
    """
    monkeypatch.setattr("adjudge.evaluation.model.SWEEPS", 25)
    n, n_runs, n_settled, n_missed = 150, 10, 0, np.zeros(3)
    rates = {"x": 0.6, "y": 0.6, "z": 0.1}
    truth = np.concatenate([sim.rng.permutation(n) < rate * n for rate in rates.values()]) * 1
    judged = np.maximum(sim.votes(truth, [0.9])[:, 0], np.arange(3 * n) < n)
    table = {"system": np.repeat([*rates], n), "prompt": np.arange(3 * n) % n, "judge": judged}
    pd.DataFrame(table).to_csv("votes.csv", index_label="item")
    for seed in range(n_runs):
        Path("gold.csv").unlink(missing_ok=True)
        paired = {"paired_on": "prompt"} if seed % 2 else {}
        flags = {"by": ["system"], "confidence": 0.8, "seed": seed, **paired}
        session, settled, missed = start(**flags), False, np.zeros(3, bool)
        for look in range(3):
            session = start(**flags) if look == 1 else session
            answer(session, truth, 40)
            session.leave("a")
            session.refresh()
            shown = session.view("a").progress
            settled |= shown.sentences[0].startswith("With")
            for name, _, interval in shown.table[1:]:
                low, high = (float(end.strip("%")) / 100 for end in interval.split(" to "))
                missed["xyz".index(name)] |= not low <= rates[name] <= high
                assert high - low < 0.5 or look < 2 or name == "z"
        n_settled, n_missed = n_settled + settled, n_missed + missed
    assert max(n_settled, *n_missed) <= binom.ppf(0.95, n_runs, 0.2)


@pytest.mark.parametrize(
    ("votes", "flags", "names", "good", "bad"),
    [
        ([1, 3, 5], {"by": "x", "scale": (1, 5)}, tuple("12345"), "4", "6"),
        ([10, 55.5, 90], {"by": "x", "scale": (0, 100)}, (), "72.5", "good"),
        ([0, 0.4, 1], {"by": "x", "scale": (0, 1)}, (), "0.5", "2"),
        (["a", "b", "tie"], {"versus": ("x", "y")}, ("a", "tie", "b"), "tie", "c"),
        ([1, 2, 3], {"loss": "absolute", "classes": list("1234")}, tuple("1234"), "4", "5"),
        ([10, 55.5, 90], {"loss": "absolute", "scale": (0, 100)}, (), "72.5", "101"),
        (["Paris", "paris.", "Lyon"], {"classes": "open"}, (), "Paris, France", "$ERROR$"),
        (["a; b", "b", "c"], {"loss": "f1"}, tuple("abc"), "[]", "a; d"),
        (["a > b > c", "b > a > c", "c > b > a"], {"loss": "kendall"}, (), "c > a > b", "a > d"),
        (["O O", "B-X O", "B-X I-X"], {"loss": "chain"}, (), "O B-X", "O"),
        (["O O", "B-X O", "B-X I-X"], {"loss": "span-f1"}, (), "O B-X", "O"),
        (['[[0, 2, "X"]]', '[[0, 1, "X"]]', "[]"], {"loss": "span-f1"}, (), "none", "Y: a"),
    ],
)
def test_each_kind_of_answer_is_checked_and_read_back(sim, start, votes, flags, names, good, bad):
    table = {"item": range(60), "x": ["p", "q"] * 30, "y": ["q", "p"] * 30}
    table |= {judge: sim.rng.choice(votes, 60) for judge in ("j1", "j2", "j3")}
    pd.DataFrame(table).to_csv("votes.csv", index=False)
    flags = {**flags, "sources": ["j1", "j2", "j3"]}
    session = start(**flags)
    assert session.job.choices.names == names
    for wrong in (bad, " "):
        with pytest.raises(InputError):
            answer(session, [wrong] * 60)
    answer(session, [good] * 60, 9)
    answer(session, [CANNOT_TELL] * 60)
    session.finish()
    session.refresh()
    assert session.view("a").progress.sentences[0] == session.outcome[0]
    before, session = session.outcome, start(**flags)
    session.finish()
    session.refresh()
    assert session.outcome == before and "Nobody could tell" in " ".join(before)
    assert gold()["label"].tolist() == [good] * 9 + [CANNOT_TELL]

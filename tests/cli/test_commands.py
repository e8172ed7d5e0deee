import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a command in an empty folder, and gives what it printed on one line."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        monkeypatch.setattr(sys, "argv", ["adjudge", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == code, printed.err
        return " ".join((printed.err if code else printed.out).split())

    return run


@pytest.fixture
def files(sim, tmp_path):
    votes, gold, _ = sim.panel(600, n_gold=150, k=2)
    names = np.array(["ham", "spam", ""])
    ids = pd.Index([f"{row:04}" for row in range(600)], name="id")
    pd.DataFrame(names[votes], ids, ["a", "[red]b", "c\x1b[2J", "d"]).to_csv(tmp_path / "votes.csv")
    pd.Series(names[gold], ids, name="label")[gold >= 0].to_csv(tmp_path / "gold.csv")
    (tmp_path / "costs.csv").write_text("truth,spam,ham,ask\nspam,0,1,0.2\nham,9,0,0.2\n")
    return tmp_path


def test_label_writes_what_the_library_returns(run, files):
    printed = run("label votes.csv --gold gold.csv --out labels.csv")
    result = adjudge.label("votes.csv", "gold.csv")
    written = pd.read_csv("labels.csv", dtype={"item": str})
    assert list(written) == ["item", "label", "confidence", "origin"]
    pd.testing.assert_frame_equal(written, result.to_frame(), check_dtype=False, atol=1e-5)
    assert str(result.certificate) in printed and "Majority vote" in printed
    assert "[red]b" in printed and "\x1b" not in printed


def test_json_holds_the_certificate_under_costs(run, files):
    data = json.loads(run("label votes.csv --gold gold.csv --costs costs.csv --out l.csv --json"))
    expected = adjudge.label("votes.csv", "gold.csv", loss="costs.csv").certificate
    assert data["certificate"]["bound"] == expected.bound and data["n_items"] == 600
    assert set(pd.read_csv("l.csv")["label"]) == {"ham", "spam", "ask"}


def test_the_cost_of_a_miss_needs_no_file(run, files):
    printed = run("label votes.csv --costs spam=10 --out l.csv --proba")
    written, expected = pd.read_csv("l.csv"), adjudge.label("votes.csv", loss={"spam": 10})
    assert (written["label"] == expected.labels).all() and list(written)[-2:] == ["p_ham", "p_spam"]
    assert f"Labels 'spam' ({np.mean(expected.labels == 'spam'):.0%}" in printed


def test_the_version_is_the_packages(run):
    assert run("--version") == f"adjudge {adjudge.__version__}"


def test_without_gold_nothing_reads_like_a_promise(run, files):
    printed = run("label votes.csv")
    assert "Certificate None" in printed and "confidence" not in printed


def test_the_loop_from_sheet_to_accepted_labels(run, files):
    run("next votes.csv --gold gold.csv --purpose audit -n 30")
    pd.read_csv("todo.csv", dtype=str).assign(label="ham").to_csv("todo.csv", index=False)
    assert "may hold answers" in run("next votes.csv", code=2)
    line = "label votes.csv --gold gold.csv --gold todo.csv --max-error 0.6 --out l.csv --json"
    data = json.loads(run(line))
    assert data["n_gold"] == 180
    assert pd.read_csv("l.csv")["accepted"].sum() == 180 + data["accepted"]["n_covered"]


def test_a_saved_model_labels_new_votes_which_can_then_be_certified(run, files):
    run("label votes.csv --save model.adjudge --out first.csv")
    assert "No certificate covers" in run("apply model.adjudge votes.csv --out second.csv")
    assert (files / "first.csv").read_text() == (files / "second.csv").read_text()
    assert "of the 450 unchecked labels" in run("certify second.csv --gold gold.csv")


def test_prevalence_shows_both_intervals(run, files):
    spam = json.loads(run("prevalence votes.csv --gold gold.csv --json"))["classes"][1]
    assert spam["class"] == "spam" and spam["low"] < 0.5 < spam["high"]
    assert "from the gold alone" in run("prevalence votes.csv --gold gold.csv")


def test_the_demo_beats_majority_vote_and_its_files_work(run):
    printed = run("demo --files demo")
    ours, theirs = (float(word[:-1]) for word in printed.split("Truth")[1].split() if "%" in word)
    assert ours < theirs
    assert "1,197 unchecked" in run("label demo/votes.csv --gold demo/gold.csv")


def test_the_judges_demo_corrects_the_order_and_its_files_give_the_same_figures(run):
    printed = run("demo judges --files judges --report judges/report.html")
    assert "All this data is simulated" in printed
    rows = re.findall(r"\w+((?: +[\d.]+%){4})", printed.split("Truth")[1])
    truth, ours, judges, _ = np.array([row.replace("%", "").split() for row in rows], float).T
    assert ours.argsort().tolist() == truth.argsort().tolist() == [2, 1, 0]
    assert judges.argmax() == truth.argmin()
    again = run(printed.split("Next")[1].replace("adjudge", ""))
    assert all(f"{rate}%" in again for rate in ours)
    assert "simulated" in Path("judges/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("label absent.csv", "absent.csv"),
        ("label votes.csv --out votes.csv", "would change the input"),
        ("label votes.csv --gold gold.csv --save gold.csv", "would change the input"),
        ("label votes.csv --out a.csv --save a.csv", "same name"),
        ("label votes.csv --out nowhere/a.csv", "does not exist"),
        ("label votes.csv --method best", "--method"),
        ("label votes.csv --costs costs.csv --loss absolute", "--costs and --loss"),
        ("label votes.csv --proba", "--out"),
        ("label votes.csv --costs 10", "harmful=10"),
        ("label votes.csv --costs spam=much", "harmful=10"),
        ("sources votes.csv --gold gold.csv --out gold.csv", "would change the input"),
        ("label votes.csv --classes ham,eggs", "spam"),
        ("apply gold.csv votes.csv", "no adjudge model"),
        ("prevalence votes.csv", "random audit"),
        ("next votes.csv --purpose fun", "--purpose"),
    ],
)
def test_bad_input_exits_with_a_message_and_changes_no_file(run, files, line, cause):
    before = {path: path.read_bytes() for path in files.iterdir()}
    assert cause in run(line, code=2)
    assert {path: path.read_bytes() for path in files.iterdir()} == before


@pytest.mark.parametrize(
    ("line", "heavy"),
    [
        ("--help", "numpy pandas"),
        ("label votes.csv --gold gold.csv", "sklearn scipy.stats matplotlib"),
    ],
)
def test_commands_load_only_what_they_need(files, line, heavy):
    command = [sys.executable, "-X", "importtime", "-m", "adjudge", *line.split()]
    done = subprocess.run(command, cwd=files, capture_output=True, text=True, check=True)
    loaded = {row.rsplit("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & set(heavy.split())


def test_gates_fail_a_build_after_the_outputs_are_written(run, files):
    label = "label votes.csv --gold gold.csv --json --fail-above"
    assert json.loads(run(f"{label} 0.5"))["gate"]["passed"]
    run(f"{label} 0.001 --out labels.csv --save m.adjudge", code=3)
    run("label votes.csv --fail-above 0.5", code=3)  # no gold, so no certificate
    assert "Give a share" in run(f"{label} 5", code=2)
    votes = pd.read_csv("votes.csv", dtype=str)
    votes[["id", "a"]].dropna().to_csv("theirs.csv", index=False)
    assert "within the limit of 60%" in run("certify theirs.csv --gold gold.csv --fail-above 0.6")
    run("certify theirs.csv --gold gold.csv --fail-above 0.01 --json", code=3)
    found = json.loads(run("apply m.adjudge votes.csv --fail-on-drift --json"))
    assert found["gate"]["passed"] and found["drift"] is None
    votes.assign(a="spam").to_csv("drifted.csv", index=False)
    run("apply m.adjudge drifted.csv --fail-on-drift", code=3)
    assert (files / "labels.csv").exists()


def test_an_audit_goes_from_next_to_evaluate_and_its_gate(run, tmp_path):
    rng = np.random.default_rng(0)
    is_new = np.arange(1_000) % 2
    truth = np.clip(np.rint(2.5 + is_new + rng.normal(size=1_000)), 1, 5)
    table = pd.DataFrame({"model": np.where(is_new, "<b>new", "old"), "q": np.arange(1_000) // 2})
    table = table.assign(topic=table["q"] % 2, text="An answer, in some words, to be graded.")
    table.rename_axis("item").to_csv("outputs.csv")
    run("next outputs.csv --by model --paired-on q -n 120")
    sheet = pd.read_csv("todo.csv")
    assert list(sheet) == ["item", "text", "label", "purpose", "audit_design"]
    sheet.assign(label=truth[sheet["item"]]).to_csv("todo.csv", index=False)
    table.assign(judge=truth / 7 + rng.normal(0, 0.1, 1_000)).rename_axis("item").to_csv("v.csv")
    line = "evaluate v.csv --gold todo.csv --by model --sources judge --scale 1 5 --slices topic"
    printed = run(f"{line} --paired-on q --compare <b>new old --report r.html --out board.csv")
    assert "'<b>new' is better than 'old'" in printed and "minus 'old' is about 1." in printed
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;new" in page and "<b>new" not in page and 'id="slices"' in page
    found = json.loads(run(f"{line} --no-worse <b>new old --json"))
    assert found["gate"]["passed"] and "values of 'q'" in found["assumption"]
    assert [row["model"] for row in found["groups"]] == pd.read_csv("board.csv")["model"].tolist()
    run(f"{line} --no-worse old <b>new --margin 0.2", code=3)
    assert "no group 'newer'" in run(f"{line} --no-worse old newer", code=2)

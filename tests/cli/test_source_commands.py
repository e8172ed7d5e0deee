import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import adjudge
from adjudge.cli import app


@pytest.fixture
def command(sim, tmp_path, monkeypatch):
    """Runs a command beside votes.csv, in which two sources are twins, and gold.csv."""
    monkeypatch.chdir(tmp_path)
    votes, gold, _ = sim.panel(500, 150, k=2)
    votes[:, 3], names = votes[:, 2], np.array(["ham", "spam", ""])
    ids = pd.Index([f"{row:04}" for row in range(500)], name="id")
    frame = pd.DataFrame(names[votes], ids, ["=a", "b", "[red]c", "d\x1b[2J"])
    frame.assign(text=[f"the text of mail {row}" for row in range(500)]).to_csv("votes.csv")
    pd.Series(names[gold], ids, name="label")[gold >= 0].to_csv("gold.csv")
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


def test_sources_prints_writes_and_gives_json(command):
    printed = " ".join(command("sources votes.csv --gold gold.csv --out sources.csv").split())
    assert "[red]c" in printed and "\x1b" not in printed and "new audit" in printed
    written, result = pd.read_csv("sources.csv"), adjudge.label("votes.csv", "gold.csv")
    assert np.allclose(written.accuracy, result.sources.accuracy)
    assert written.looks_like[3] == "[red]c" and not written.source[0].startswith("=")
    found = json.loads(command("sources votes.csv --gold gold.csv --json"))
    assert found["fewest"]["sources"] == list(result.fewest_sources().sources)
    assert [row["among_fewest"] for row in found["sources"]] == written.among_fewest.tolist()


def test_sources_without_gold_claims_nothing_exact(command):
    printed = command("sources votes.csv")
    assert "~" in printed and "exact" not in printed


def test_explain_gives_the_label_as_written(command):
    assert "the text of mail 7" in command("explain votes.csv 0007 --gold gold.csv")
    found = json.loads(command("explain votes.csv 0007 --gold gold.csv --json"))
    assert found["label"] == adjudge.label("votes.csv", "gold.csv").labels[7]
    with pytest.raises(adjudge.InputError, match="no item '7'"):
        command("explain votes.csv 7")


def test_a_bad_report_name_is_refused_before_anything_is_written(command, tmp_path):
    with pytest.raises(adjudge.InputError, match="web page"):
        command("label votes.csv --out labels.csv --report report.pdf")
    assert not (tmp_path / "labels.csv").exists()
    assert "report.html" in command("label votes.csv --gold gold.csv --report report.html")
    assert "the text of mail" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_demo_writes_a_report_into_its_new_folder(command, tmp_path):
    command("demo --files demo --report demo/report.html")
    assert "bottom half" in (tmp_path / "demo" / "report.html").read_text(encoding="utf-8")

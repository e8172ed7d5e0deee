"""Error intervals from the user's own knowledge, in Python and from a file."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from typer.testing import CliRunner

import adjudge
from adjudge import InputError, Minimax
from adjudge.cli import app
from adjudge.losses import Costs

CLEAN = "source,low,high\na,0.05,0.15\nb,0,0.25\n"


@pytest.fixture
def panel(sim):
    truth = sim.truth(600)
    votes = pd.DataFrame(sim.votes(truth, [0.9, 0.85, 0.8, 0.2]), columns=list("abcd"))
    return votes, sim.gold(truth, 150)


@pytest.fixture
def run(panel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel[0].rename_axis("item").to_csv("votes.csv")

    def run(text, *flags):
        (tmp_path / "rates.csv").write_text(text)
        line = ["label", "votes.csv", "--intervals", "rates.csv", "--json", *flags]
        done = CliRunner().invoke(app, line, catch_exceptions=False)
        return json.loads(done.stdout)["certificate"]

    return run


@pytest.mark.parametrize(
    "text", [CLEAN, "Our rates\n\nHigh;Judge;Low\n15%;A ;0,05\n\n0,25;b;0\n;;\n"]
)
def test_a_file_states_what_python_does(text, run, panel):
    method = Minimax(intervals={"a": (0.05, 0.15), "b": (0, 0.25)})
    expected, found = adjudge.label(panel[0], method=method).certificate, run(text)
    assert (found["bound"], found["method"]) == (expected.bound, "minimax")
    assert run(text, "--method", "pgmv")["method"] == "pgmv"


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("source,error\na,0.1\n", [], "source, low and high"),
        ("source,low,high\na,5,15\n", [], "0.05 or 5%"),
        ("source,low,high\na,0,\nb,0,1\n", [], "is blank"),
        ("source,low,high\na,0.2,0.1\n", [], "Swap"),
        (CLEAN + "a,0,1\n", [], "recurs"),
        (CLEAN + "A,0,1\n", [], "two intervals"),
        (CLEAN + "z,0,1\n", [], "No source is named 'z'"),
        (CLEAN, ["--method", "majority"], "of no use"),
        (CLEAN, ["--out", "rates.csv"], "rates.csv"),
    ],
)
def test_bad_files_are_refused(text, flags, message, run):
    with pytest.raises(InputError, match=message):
        run(text, *flags)


def test_gold_can_refute_an_interval(panel):
    panel = panel[0][["b"]], panel[1]  # alone, so that some labelling fits any interval
    refuted = adjudge.label(*panel, method=Minimax(intervals={"b": (0, 0.01)}))
    assert refuted.certificate is None
    assert "'b' is stated as 0.0% to 1.0%" in " ".join(refuted.notes)
    assert adjudge.label(*panel, method=Minimax(intervals={"b": (0, 0.2)})).certificate


@pytest.mark.parametrize("price", [0.1, 0.15, 0.2, 0.25, 0.3])
def test_minimax_is_no_worse_than_always_asking(price, panel):
    loss = Costs([[0, 1, price], [5, 0, price]], actions=["ask"])
    assert adjudge.worst_case(*panel, loss=loss).certificate.bound <= price + 1e-5


def test_the_workings_take_features_as_label_does(panel):
    options = {"method": "amcl", "features": csr_array(np.eye(2)[panel[0]["a"]])}
    fit, result = adjudge.worst_case(*panel, **options), adjudge.label(*panel, **options)
    assert fit.certificate.bound == result.certificate.bound

"""Sets, rankings and sequences have a saved model, probabilities and a report, as classes do."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import adjudge
from adjudge.cli import app
from adjudge.losses import F1, Chain, Custom

from .output_votes import ALL, MAIN, sequences, sets

STORED = Path(__file__).parent / "stored" / "outputs"
NAMES = np.array(["ant", "bee", "<b>cat", "dog", "eel"])


def named_sets(n, seed=0):
    votes, truth = sets(n, seed)
    cells = [["; ".join(NAMES[vote == 1]) or "none" for vote in row] for row in votes]
    return pd.DataFrame(cells, columns=list("vwxyz")), [set(NAMES[row == 1]) for row in truth]


@pytest.mark.parametrize(("make", "loss"), ALL)
def test_a_loaded_model_labels_as_the_result_did(make, loss, tmp_path):
    votes, truth = make(120)
    result = adjudge.label(votes, dict(enumerate(truth[:30])), loss=loss)
    result.save(tmp_path / "model")
    model = adjudge.load(tmp_path / "model")
    assert model.predict(votes[30:]).tolist() == result.labels[30:].tolist()
    assert model.predict(votes[40:41]).tolist() == result.labels[40:41].tolist()
    costs = loss(list(result.labels[30:]), truth[30:])
    assert model.score(votes[30:], truth[30:]) == pytest.approx(1 - costs.mean())


@pytest.mark.parametrize("path", sorted(STORED.glob("*.adjudge")), ids=lambda path: path.stem)
def test_models_of_every_released_format_open(path):
    case = json.loads(path.with_suffix(".json").read_text())
    labels = adjudge.load(path).apply(case["votes"])
    assert labels.labels.tolist() == case["labels"]
    np.testing.assert_allclose(labels.confidence, case["confidence"], atol=1e-3)


def test_new_votes_are_matched_by_name_and_watched_for_drift():
    votes, truth = named_sets(300)
    model = adjudge.LabelModel(loss="f1").fit(votes, dict(enumerate(truth[:40])))
    new = named_sets(300, seed=1)[0]
    expected = model.predict(new.drop(columns="z")).tolist()
    shuffled = new[list("yxwv")].assign(other=new["z"], gold="owl")
    labels = model.apply(shuffled)
    assert labels.labels.tolist() == expected
    assert "'other'" in "".join(labels.notes) and "'z'" in "".join(labels.notes)
    assert model.drift(new) is None
    assert "drifted" in model.drift(new.assign(v="ant"))
    with pytest.raises(adjudge.InputError, match="'owl'"):
        model.predict(new.assign(v="owl; ant"))
    with pytest.raises(adjudge.InputError, match="5 sources"):
        model.predict([["ant", "bee"]])


def test_a_damaged_model_is_refused(tmp_path):
    adjudge.label(sets(50)[0], loss=F1()).save(path := tmp_path / "model")
    with np.load(path) as arrays:
        content = {k: v * 10**9 if v.dtype == np.intp else v for k, v in arrays.items()}
    with path.open("wb") as file:
        np.savez(file, **content)
    with pytest.raises(adjudge.InputError, match="damaged"):
        adjudge.load(path)


def test_a_users_own_loss_has_no_saved_model(tmp_path):
    result = adjudge.label([[1, 2], [2, 2]], loss=Custom(lambda z, y: abs(z - y), [1, 2]))
    with pytest.raises(adjudge.InputError, match="no model for new items"):
        result.save(tmp_path / "model")


def test_probabilities_of_labels_and_tags():
    votes, truth = sets(600)
    result = adjudge.label(votes, {0: truth[0]}, loss=F1())
    assert (result.proba[0] == truth[0]).all()
    assert (
        abs(np.abs(result.proba - truth).mean() - (2 * result.proba * (1 - result.proba)).mean())
        < 0.03
    )
    assert result.to_frame(proba=True)["p_3"].tolist() == result.proba[:, 3].tolist()
    votes, truth = sequences(40)
    result = adjudge.label([[None] * 5, *votes], {1: truth[0]}, loss=Chain())
    assert [len(rows) for rows in result.proba[:3]] == [0, 8, 8]
    assert result.classes[result.proba[1].argmax(axis=1)].tolist() == truth[0].tolist()
    assert np.allclose(result.proba[2].sum(axis=1), 1)


def test_each_labels_bounds_hold():
    votes, truth = sets(1000)
    result = adjudge.label(votes, dict(enumerate(truth[:300])), loss=F1(), shuffled=True)
    bounds, said, true = result.class_bounds(), result.labels[300:], truth[300:]
    for name, counts in ("precision", said), ("recall", true):
        real = (said * true).sum(axis=0) / counts.sum(axis=0)
        assert ((real - 0.2 < bounds[f"{name}_low"]) & (bounds[f"{name}_low"] < real)).all()


@pytest.mark.parametrize(("make", "loss"), MAIN)
@pytest.mark.parametrize("n_gold", [0, 60, 100])
def test_the_report_states_the_certificate(make, loss, n_gold, tmp_path):
    votes, truth = make(100)
    result = adjudge.label(votes, dict(enumerate(truth[:n_gold])), loss=loss, shuffled=True)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (result.certificate is None) == (n_gold == 0)
    assert (str(result.certificate) if n_gold else "No certificate") in page
    assert "est. cost" in page and "errs together" not in page


def test_the_command_line_does_the_whole_job(tmp_path, monkeypatch):
    def run(line):
        outcome = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome.output

    monkeypatch.chdir(tmp_path)
    named_sets(100)[0].rename_axis("id").to_csv("votes.csv")
    run("label votes.csv --loss f1 --out first.csv --proba --save tags.adjudge --report tags.html")
    run("apply tags.adjudge votes.csv --out again.csv --proba")
    assert Path("again.csv").read_bytes() == Path("first.csv").read_bytes()
    page = Path("tags.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;cat" in page and "<b>cat" not in page
    assert "recall" in run("sources votes.csv --loss f1")
    assert "'none'" in run("next votes.csv --loss f1")


def test_a_model_of_rankings_takes_labels_that_it_never_saw():
    model = adjudge.label([["a > b", "a > b", "b > a"]] * 5, loss="kendall").model
    new = [["y > x > a", "y > x > a", "x > y > a"]]
    assert model.predict(new).tolist() == [["y", "x", "a"]]
    assert model.score(new, ["y > x > a"]) == 1 and model.drift(new) is None


def test_the_bound_to_plan_for_must_be_a_number():
    votes, truth = named_sets(200)
    result = adjudge.label(votes, dict(enumerate(truth[:100])), loss="f1")
    with pytest.raises(adjudge.InputError, match="Give a number"):
        result.labels_needed("10%")

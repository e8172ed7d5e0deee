"""What the pipeline promises holds alike for classes, sets, rankings and sequences."""

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from scipy.stats import binom
from typer.testing import CliRunner

import adjudge
from adjudge.audit.sampling import random_places
from adjudge.cli import app
from adjudge.losses import Absolute, Costs, Custom
from adjudge.losses.classes import MissCosts

ANSWERS = {
    None: ["spam", "ham"],
    "f1": ["bug; login", "refund"],
    "kendall": ["a > b > c", "c > a > b"],
    "chain": ["B-PER O", "O B-LOC"],
}
each_task = pytest.mark.parametrize("loss", ANSWERS)


def table(sim, loss, n=400):
    truth, names = sim.truth(n), np.array(ANSWERS[loss], object)
    frame = pd.DataFrame(names[sim.votes(truth, [0.9, 0.8, 0.8])], columns=list("xyz"))
    frame.insert(0, "id", range(n))
    frame["text"] = [f"The words of message number {row}." for row in range(n)]
    frame["email"] = [f"person{row}@example.org" for row in range(n)]
    return frame, names[truth]


def answers(truth, rows):
    return pd.DataFrame({"item": rows, "label": truth[rows]})


@each_task
def test_gold_on_the_first_rows_needs_the_users_word(sim, loss):
    votes, truth = table(sim, loss)
    gold, labels = answers(truth, np.arange(80)), votes[["id", "x"]].rename(columns={"x": "label"})
    result = adjudge.label(votes, gold, loss=loss)
    assert result.certificate is None and "`shuffled`" in " ".join(result.notes)
    empty = adjudge.certify(labels, gold, loss=loss)
    assert empty.bound == 1
    assert re.search(r"first 20% of the table.*`shuffled`", empty.assumption)
    assert adjudge.label(votes, gold, loss=loss, shuffled=True).certificate.n_covered == 320
    assert adjudge.certify(labels, gold, loss=loss, shuffled=True).n_audit == 80


@pytest.mark.parametrize("job", [adjudge.worst_case, adjudge.prevalence])
def test_the_other_bounds_look_at_places_too(sim, job):
    truth = sim.truth(500)
    votes, gold = sim.votes(truth, [0.9] * 3), dict(enumerate(truth[:100]))
    try:
        said = repr(job(votes, gold))
    except adjudge.InputError as error:
        said = str(error)
    assert "`shuffled`" in said and "random sample:" not in repr(job(votes, gold, shuffled=True))


def test_an_audit_does_not_cover_items_added_after_it(sim):
    truth = sim.truth(2000)
    votes = sim.votes(truth, [0.9] * 3)
    gold = answers(truth, adjudge.next_items(votes[:1700], n=150, purpose="audit"))
    assert adjudge.label(votes[:1700], gold.assign(purpose="audit")).certificate is not None
    assert adjudge.label(votes, gold.assign(purpose="audit")).certificate is None


def test_the_start_of_the_seeded_order_passes_wherever_it_lies(sim):
    """The table is sorted by the draw, and the votes on its first rows are unlike all others."""
    truth = sim.truth(1000)
    ids = adjudge.next_items(sim.votes(truth, [0.9]), n=1000, purpose="audit")
    votes = pd.DataFrame(sim.votes(truth, [0.9] * 3), pd.Index(ids, name="item"), list("abc"))
    votes.iloc[:100] = 1
    gold = pd.Series(truth[:100], ids[:100])
    assert adjudge.label(votes, gold).certificate is not None
    assert adjudge.certify(votes["a"], gold).n_audit == 100
    assert adjudge.label(votes, gold, seed=1).certificate is None


@pytest.mark.parametrize("n_gold", [3, 40, 900])
def test_random_places_seldom_fail(sim, n_gold):
    tests = (random_places(sim.rng.choice(1000, n_gold, False), 1000) for _ in range(500))
    assert sum(test.p_value <= 0.1 for test in tests) <= binom.ppf(0.999, 500, 0.1)


@each_task
def test_only_the_shown_columns_are_shown(sim, loss, tmp_path):
    votes, _ = table(sim, loss, 60)
    for show, there, absent in (None, "message", "@example"), (["email"], "@example", "message"):
        options = {"loss": loss, "sources": list("xyz"), "show": show}
        adjudge.next_items(votes, out=tmp_path / "sheet.csv", overwrite=True, **options)
        result = adjudge.label(votes, **options)
        result.report(tmp_path / "report.html")
        files = [(tmp_path / name).read_text("utf-8") for name in ("sheet.csv", "report.html")]
        for text in *files, str(result.explain(3).details):
            assert there in text and absent not in text


@each_task
def test_the_table_of_labels_keeps_other_columns_and_marks_missing_votes(sim, loss, tmp_path):
    votes, _ = table(sim, loss, 30)
    votes["Origin"] = "web"
    standard, others = ["item", "label", "confidence", "origin"], ["text", "email", "input_Origin"]
    assert (
        list(adjudge.label(votes, loss=loss, sources=list("xyz")).to_frame()) == standard + others
    )
    votes.loc[4, list("xyz")] = None
    adjudge.label(votes, loss=loss, sources=list("xyz"), abstain="").write(tmp_path / "labels.csv")
    written = pd.read_csv(tmp_path / "labels.csv")
    assert list(written) == [*standard, "covered", *others]
    assert written["email"].tolist() == votes["email"].tolist()
    assert np.flatnonzero(~written["covered"]).tolist() == [4]


def test_the_parts_of_a_joint_id_come_out_again():
    votes = pd.DataFrame({"prompt": [1, 1, 2], "system": [*"ABA"], "j": [*"xyx"], "k": [*"xyy"]})
    frame = adjudge.label(votes, item=["prompt", "system"]).to_frame()
    assert frame[["prompt", "system"]].equals(votes[["prompt", "system"]])


@pytest.mark.parametrize("loss", [name for name in ANSWERS if name])
def test_a_whole_output_is_explained_by_its_votes(loss):
    first, second = ANSWERS[loss]
    rows = [[first, first, second], [second] * 3, [first, None, None], [None] * 3]
    result = adjudge.label(rows, {1: first}, loss=loss, method="majority", abstain="")
    why = result.explain(0)
    assert (why.label, why.confidence) == (first, result.confidence[0])
    assert {(one.source, one.vote, one.pull > 0) for one in why.votes} == {
        (0, first, True),
        (1, first, True),
        (2, second, False),
    }
    known = result.explain(1)
    assert (known.label, known.decision, known.origin) == (first, second, "gold")
    assert result.explain(2).votes[0].without != first and not result.explain(3).votes


def test_a_users_own_loss_is_explained_and_reported(tmp_path):
    result = adjudge.label([[1, 2, 2], [2, 2, 2]], loss=Custom(lambda z, y: abs(z - y), [1, 2]))
    assert [one.vote for one in result.explain(0).votes].count(2) == 2
    result.report(tmp_path / "report.html")
    assert "No certificate" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("loss", [None, "f1"])
@pytest.mark.parametrize(
    "line",
    [
        "label votes.csv",
        "sources votes.csv",
        "explain votes.csv 3",
        "next votes.csv",
        "certify x.csv",
    ],
)
def test_every_command_says_what_was_left_out(sim, loss, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    votes, truth = table(sim, loss, 200)
    votes.drop(columns="email").to_csv("votes.csv", index=False)
    votes[["id", "x"]].rename(columns={"x": "label"}).to_csv("x.csv", index=False)
    gold = answers(truth, sim.rng.choice(200, 60, False)).assign(purpose="audit")
    gold.loc[:6, "label"] = None
    gold.to_csv("gold.csv", index=False)
    lines = [f"{line} --gold gold.csv" + (f" --loss {loss}" if loss else "")]
    if line.startswith("label") and loss is None:
        lines.append("prevalence votes.csv --gold gold.csv")
    for one in lines:
        assert "7 audit rows" in " ".join(CliRunner().invoke(app, one.split()).output.split())
        (tmp_path / "todo.csv").unlink(missing_ok=True)
        data = json.loads(CliRunner().invoke(app, [*one.split(), "--json"]).output)
        assert "7 audit rows" in " ".join(data["notes"])


def test_no_route_saves_a_model_over_its_inputs(sim, tmp_path):
    votes, truth = table(sim, None, 50)
    votes.to_csv(first := tmp_path / "votes.csv", index=False)
    answers(truth, np.arange(10)).to_csv(second := tmp_path / "gold.csv", index=False)
    before, result = first.read_bytes(), adjudge.label(first, second)
    for saver in result, result.model, adjudge.LabelModel().fit(first, second):
        for path in first, second:
            with pytest.raises(adjudge.InputError, match="would change the input"):
                saver.save(path, overwrite=True)
    assert first.read_bytes() == before


def test_a_saved_model_of_rankings_holds_no_ranked_thing(tmp_path):
    votes = [[[f"secret{i}", f"hidden{i}"]] * 3 for i in range(20)]
    result = adjudge.label(votes, loss="kendall")
    result.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert not any(b"secret" in archive.read(name) for name in archive.namelist())
    assert adjudge.load(tmp_path / "model").predict(votes).tolist() == result.labels.tolist()


@pytest.mark.parametrize("ids", [("1.1", "1.10"), ("7", "007"), ("1000", "1e3"), ("3-4", "03/04")])
@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_ids_that_a_spreadsheet_would_merge_need_a_workbook(ids, tmp_path):
    votes = pd.DataFrame({"id": [*ids, "x"], "a": [*"xyx"], "b": [*"xyy"]})
    with pytest.raises(adjudge.InputError, match=r"would not keep the ids .*\.xlsx"):
        adjudge.next_items(votes, purpose="audit", out=tmp_path / "sheet.csv")
    assert not list(tmp_path.iterdir())
    items = adjudge.next_items(votes, purpose="audit", out=tmp_path / "sheet.xlsx")
    sheet = CalamineWorkbook.from_path(tmp_path / "sheet.xlsx").get_sheet_by_index(0)
    assert [row[0] for row in sheet.to_python()[1:]] == items.tolist()
    adjudge.next_items(votes[1:], purpose="audit", out=tmp_path / "sheet.csv")


@pytest.mark.parametrize("k", [2, 4])
def test_a_note_names_an_inverted_source_and_no_other(sim, k):
    truth = sim.truth(2000, range(1, k + 1))
    votes = pd.DataFrame(sim.votes(truth, [0.85, 0.8, 0.8, 0.8, 1 / k], k), columns=list("abcde"))
    votes = votes.assign(stuck=0, rule=np.where(truth == 0, 0, np.nan))
    assert not any("chance" in note for note in adjudge.label(votes, sources=list(votes)).notes)
    votes["swapped"] = (sim.votes(truth, [0.9], k)[:, 0] + 1) % k
    (note,) = (n for n in adjudge.label(votes, sources=list(votes)).notes if "chance" in n)
    assert "of 'swapped' agree" in note


def test_sources_that_ignore_the_item_are_not_among_the_fewest(sim):
    for _ in range(4):
        votes = pd.DataFrame(sim.votes(sim.truth(1000), [0.9, 0.85, 0.8]), columns=list("abc"))
        found = adjudge.label(votes.assign(stuck=1), sources=[*"abc", "stuck"]).fewest_sources()
        assert "stuck" not in found.sources


@pytest.mark.parametrize("k", [3, 400])
def test_losses_without_a_matrix_agree_with_their_matrix(sim, k):
    proba, classes = sim.rng.dirichlet(np.full(k, 0.3), 50), tuple(sim.rng.permutation(2 * k)[:k])
    costs = sim.rng.uniform(0, 9, k)
    for loss, matrix in (
        (MissCosts(classes, tuple(costs)), costs[:, None] * (1 - np.eye(k))),
        (Absolute(classes), np.abs(np.subtract.outer(classes, classes))),
    ):
        plain, decided, true = Costs(matrix), *sim.rng.integers(k, size=(2, 50))
        np.testing.assert_allclose(loss.risks(proba), plain.risks(proba))
        np.testing.assert_allclose(loss.least_risk(proba), plain.least_risk(proba))
        np.testing.assert_allclose(loss(decided, true), plain(decided, true))
        assert loss.span == plain.span and not loss.is_two_valued

"""Answers that each item has to itself."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from scipy.stats import binom
from typer.testing import CliRunner

import adjudge
from adjudge import InputError
from adjudge.cli import app
from adjudge.tasks.values.open_answers import plain_form
from adjudge.votes.column import Column
from adjudge.votes.gold import RawGold

pytestmark = pytest.mark.filterwarnings("error")


def panel(rng, abilities, models=None, n=600):
    """Each question has six lures. Sources of one model fall for the same ones."""
    models = np.arange(len(abilities)) if models is None else np.asarray(models)
    appeal = rng.normal(0, 1.5, (n, 1, 7)) + rng.normal(0, 2.5, (n, models.max() + 1, 7))[:, models]
    appeal[:, :, 0] += np.asarray(abilities) + 2 - rng.normal(0, 1.5, (n, 1))
    truth = 10 * np.arange(n) + 100
    return truth[:, None] + (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=2), truth


def some(rng, truth, n):
    return pd.Series(truth).sample(n, random_state=rng)


def against_commonest(votes, truth, gold=None):
    ours = adjudge.label(votes, gold, classes="open", certify=False)
    plain, rest = adjudge.label(votes, classes="open", method="majority"), ~ours.is_gold
    return np.mean((ours.labels != truth)[rest]) / np.mean((plain.labels != truth)[rest])


def test_the_baseline_is_the_commonest_answer_and_the_first_among_equals(sim):
    votes = sim.rng.integers(4, size=(200, 6))
    labels = adjudge.label(votes, classes="open", method="majority").labels
    assert labels.tolist() == [max(row, key=row.count) for row in votes.tolist()]


def test_able_sources_are_found_without_gold_and_better_with_it(sim):
    votes, truth = panel(sim.rng, [0] * 8 + [2, 3, 8])
    without, with_gold = (
        against_commonest(votes, truth, g) for g in (None, some(sim.rng, truth, 50))
    )
    assert with_gold < 0.5 and with_gold < without < 0.9


def test_samples_of_one_model_do_not_outvote_other_models(sim):
    votes, truth = panel(sim.rng, [1] * 12 + [2] * 4, [0] * 12 + [1, 2, 3, 4])
    assert against_commonest(votes, truth) < 0.8
    assert "agree: 0, 1, 2 and 9 more" in adjudge.label(votes, classes="open").notes[-1]
    assert "agree" not in str(adjudge.label(panel(sim.rng, range(8))[0], classes="open").notes)


def test_declared_samples_are_one_source():
    rows = [(q, who, a) for q in "xy" for who, a in zip("aaabc", "77788", strict=True)]
    votes = pd.DataFrame(rows, columns=["item", "model", "answer"])
    result = adjudge.label(votes, classes="open", repeats="average")
    assert result.labels.tolist() == ["8", "8"] and result.sources["coverage"].max() == 1
    votes.loc[0, "answer"] = "9"
    with pytest.raises(InputError, match="repeats='average'"):
        adjudge.label(votes, classes="open")


def test_confidence_allows_for_no_right_candidate(sim):
    votes, truth = panel(sim.rng, [2] * 6, n=1500)
    truth[sim.rng.random(1500) < 0.3] += 9
    result = adjudge.label(votes, some(sim.rng, truth, 500), classes="open", certify=False)
    confidence, is_right = (
        result.confidence[~result.is_gold],
        (result.labels == truth)[~result.is_gold],
    )
    assert confidence.mean() == pytest.approx(is_right.mean(), abs=0.05)
    assert is_right[confidence > np.median(confidence)].mean() > is_right.mean() + 0.1


def test_the_gradient_is_that_of_the_cost(sim, monkeypatch):
    minimize, errors = scipy.optimize.minimize, []

    def checked(cost, start, **options):
        point = sim.rng.normal(size=len(start))
        errors.append(scipy.optimize.check_grad(lambda x: cost(x)[0], lambda x: cost(x)[1], point))
        return minimize(cost, start, **options)

    monkeypatch.setattr(scipy.optimize, "minimize", checked)
    votes, truth = panel(sim.rng, [0, 0, 0, 1, 2], [0, 0, 0, 1, 2], n=300)
    votes[sim.rng.random(votes.shape) < 0.2] = -1
    adjudge.label(votes, some(sim.rng, truth, 40), classes="open", certify=False)
    assert errors and max(errors) < 1e-3


def test_the_accepted_answers_keep_their_promise(sim):
    votes, truth = panel(sim.rng, [3] * 6, n=1000)
    failed, shares = 0, []
    for _ in range(20):
        gold = some(sim.rng, truth, 300)
        result = adjudge.label(votes, gold, classes="open", max_error=0.1, confidence=0.9)
        trusted = result.accepted & ~result.is_gold
        failed += np.sum((result.labels != truth)[trusted]) > 0.1 * trusted.sum()
        shares.append(trusted.sum() / 700)
    assert failed <= binom.ppf(0.99, 20, 0.1) and np.mean(shares) > 0.3


def test_the_audit_changes_no_label_and_must_be_random(sim):
    votes, truth = panel(sim.rng, [0, 1, 2, 3])
    gold = some(sim.rng, truth, 100)
    first = adjudge.label(votes, gold, classes="open")
    gold[~gold.index.isin(first.fit.learning.rows)] = 5
    second = adjudge.label(votes, gold, classes="open")
    np.testing.assert_array_equal(first.confidence, second.confidence)
    assert second.certificate.estimate == 1 and second.certificate.method == "hypergeometric"
    disputed = pd.Series(truth)[first.confidence < 0.5]
    assert adjudge.label(votes, disputed, classes="open").certificate is None


@pytest.mark.parametrize(
    ("same", "other"),
    [
        (["1000", "1,000", "$1,000.00", "1e3", " 1000. ", "**1000**", "+1000", "01000"], "1,00"),
        (["0.5", ".5", "0.50", "5e-1"], "5"),
        (["-3", "−3", "-3.0"], "3"),
        (["New York", "new  york.", '"NEW YORK"'], "newyork"),
        (["[1, 2]", "[1,2]", "[ 1 , 2 ]"], "[12]"),
        (["12345678901234567890123456789012.0"], "12345678901234567890123456789013"),
        (["10²"], "102"),
        (["4/5", "4 / 5"], "4"),
        (["f'"], "f"),
        (["'.'", "."], ""),
        (["' '"], ""),
        (["Error", "'error'"], "$ERROR$"),
    ],
)
def test_plain_forms(same, other):
    assert len({*map(plain_form, same)}) == 1 and plain_form(other) != plain_form(same[0])


def test_answers_keep_the_spelling_that_they_have_on_their_item():
    votes = [["Apple", "apple.", "Pear", None], ["APPLE", "$ERROR$", 7, None], [None] * 4]
    result = adjudge.label([*votes, [7, 7.0, "8", "None"]], {3: "7.0"}, classes="open")
    assert result.labels.tolist() == ["Apple", "APPLE", None, "7.0"]
    assert result.confidence[2] == 0 and result.sources["gold_loss"].tolist() == [0, 0, 1, 1]
    assert "1 failed answer" in str(result.notes) and "Read as answers: 'None'" in str(result.notes)
    assert adjudge.label([["n/a", "n/a", "x"]], classes="open", abstain="N/A").labels == ["x"]


def test_agreement_counts_equivalent_answers_as_one():
    votes = [["Oslo", "oslo."], ["12", 12.0], ["Rome", "ROME"]]
    assert adjudge.label(votes, classes="open").agreement().alpha.estimate == 1


@pytest.mark.parametrize(
    ("options", "typed", "costs"),
    [({"classes": "open"}, ["1,200", "x"], [0, 1]), ({"loss": "squared"}, ["1203", "-1"], [9, 4])],
)
def test_answers_can_be_added_without_reading_the_votes_again(options, typed, costs):
    result = adjudge.label(
        [[1200, 1200], [-3, -3], [5, 5], [6, 6]], {3: 7}, method="majority", **options
    )
    more = RawGold(Column(np.array([*typed, "<cannot tell>"], object)), rows=np.arange(3))
    task = result.task.with_answers(more)
    gold = task.votes.gold
    found = task.losses(result.fitted.decide(task.evidence).codes[gold.rows], task.answers(gold))
    assert found.tolist() == [*costs, 1] and gold.unanswerable.tolist() == [2]
    assert list(map(str, task.texts(task.answers(gold))))[1].startswith(typed[1])


@pytest.mark.parametrize("options", [{"classes": "open"}, {"loss": "absolute"}])
def test_a_first_source_that_never_repeats_itself_is_no_id(sim, options, tmp_path):
    truth = 100 * sim.rng.permutation(60)
    votes = pd.DataFrame(truth[:, None] + sim.rng.integers(2, size=(60, 4)), columns=list("abcd"))
    votes.to_csv(tmp_path / "plain.csv", index=False)
    votes.set_axis(sim.rng.permutation(60) + 7).to_csv(tmp_path / "ids.csv", index_label="code")
    for name, first in ("plain.csv", 0), ("ids.csv", 7):
        result = adjudge.label(tmp_path / name, **options)
        assert result.n_sources == 4 and min(map(int, result.items)) == first
    assert not result.model.apply(votes.where(votes < 0)).to_frame()["covered"].any()


def test_the_users_own_equivalence(tmp_path):
    def surname(text):
        return text.split()[-1] if " " in text else None

    votes = [["Mr Watt", "Ada Lovelace", "A. Lovelace", "unsure"]] * 3
    result = adjudge.label(votes, classes="open", equivalent=surname)
    assert result.model.predict(votes)[0] == "Ada Lovelace" and "3 failed" in str(result.notes)
    result.save(tmp_path / "model")
    with pytest.raises(InputError, match="set_params"):
        adjudge.load(tmp_path / "model").predict(votes)
    model = adjudge.load(tmp_path / "model").set_params(equivalent=surname)
    assert model.score(votes, ["Lady Lovelace"] * 3) == 1
    assert adjudge.label([["a", "A", "b", "b"]], classes="open", equivalent="exact").labels == ["b"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"equivalent": int}, "failed on 'a'"),
        ({"equivalent": str.split}, "failed on 'a'"),
        ({"equivalent": "loose"}, "'exact' or a function"),
        ({"equivalent": str.lower, "classes": None}, "classes='open'"),
        ({"loss": "f1"}, "Leave out `loss`"),
        ({"method": "minimax"}, "no worst-case"),
        ({"gold": [pd.Series(["a"]), pd.Series(["b"])]}, "two known answers"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(InputError, match=words):
        adjudge.label([["a", "b"]], **{"classes": "open", **options})


def test_undeclared_open_answers_are_refused_but_many_classes_are_not(sim):
    with pytest.raises(InputError, match="classes='open'"):
        adjudge.label(panel(sim.rng, [0] * 5)[0])
    assert len(adjudge.label(sim.votes(sim.truth(400, [1] * 300), [0.7] * 5, 300)).classes) > 250


def test_the_commands_and_a_model_that_holds_no_answer(sim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    votes, truth = panel(sim.rng, [2, 3, 4, 4])
    frame = pd.DataFrame(votes, columns=list("abcd")).map("secret {}".format)
    frame.assign(topic="sums", question="What is it?").to_csv("votes.csv", index_label="id")

    def run(line):
        found = CliRunner().invoke(app, line.split())
        assert found.exit_code == 0, found.output
        return " ".join(found.output.split())

    run("next votes.csv --classes open --purpose audit")
    sheet = pd.read_csv("todo.csv")
    sheet["label"] = [f"Secret {answer}." for answer in truth[sheet["item"]]]
    sheet.to_csv("todo.csv", index=False)
    flags = "--classes open --gold todo.csv"
    said = run(f"label votes.csv {flags} --out out.csv --save m --report r.html")
    assert "from 4 sources" in said and "unchecked labels are wrong" in said
    assert "secret" in run(f"explain votes.csv 3 {flags}")
    with zipfile.ZipFile("m") as archive:
        assert not any(b"secret" in archive.read(name) for name in archive.namelist())
    assert "drifted" not in run("apply m votes.csv --out new.csv")
    old, new = pd.read_csv("out.csv"), pd.read_csv("new.csv")
    assert old["label"].equals(new["label"].where(old["origin"] == "model", old["label"]))
    assert "100.0% wrong" in run(f"certify new.csv {flags} --equivalent exact")

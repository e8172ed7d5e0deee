"""Numbers under the absolute and the squared loss."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn.base import clone
from typer.testing import CliRunner

import adjudge
from adjudge import InputError
from adjudge.cli import app
from adjudge.tasks.values.panel import ValuePanel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def panel(rng, n=600, noises=(2, 4, 8, 8, 16), shift=0):
    truth = rng.uniform(20, 80, n)
    return truth[:, None] + shift + rng.normal(0, noises, (n, len(noises))), truth


def some(rng, truth, n):
    return pd.Series(truth).sample(n, random_state=rng)


def against_median(result, votes, truth):
    errors = np.abs([result.labels, np.nanmedian(votes, axis=1)] - truth)[:, ~result.is_gold]
    return errors[0].mean() / errors[1].mean()


def test_medians_match_numpy(sim):
    cells = np.where(sim.rng.random((200, 9)) < 0.5, sim.rng.normal(size=(200, 9)), np.nan)
    cells[:, 0] = sim.rng.normal(size=200)
    rows, voters = (at[::-1] for at in np.nonzero(~np.isnan(cells)))
    found = ValuePanel.of(cells[rows, voters], rows, voters, (201, 9))
    np.testing.assert_array_equal(found.medians(found.values), [*np.nanmedian(cells, 1), np.nan])
    labels = adjudge.label(cells, loss="absolute", method="majority").labels
    np.testing.assert_array_equal(labels, np.nanmedian(cells, axis=1))


@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_precise_sources_count_for_more_and_rank_first(sim, loss):
    votes, truth = panel(sim.rng)
    result = adjudge.label(votes, loss=loss)
    assert against_median(result, votes, truth) < 0.75
    assert np.argsort(result.sources["loss"].to_numpy())[[0, 1, -1]].tolist() == [0, 1, 4]


def test_wild_votes_do_little_harm(sim):
    votes, truth = panel(sim.rng, noises=[5] * 7)
    votes[sim.rng.random(votes.shape) < 0.03] *= 1000
    assert against_median(adjudge.label(votes, loss="absolute"), votes, truth) < 1


def test_a_crowd_with_spammers_and_biases(sim):
    votes, truth = panel(sim.rng, noises=[5] * 40)
    votes += sim.rng.normal(0, 5, 40)
    votes[:, :8], votes[:, 8] = sim.rng.uniform(0, 100, (600, 8)), 50
    votes[sim.rng.random(votes.shape).argsort(axis=1) >= 6] = np.nan
    assert against_median(adjudge.label(votes, loss="absolute"), votes, truth) < 0.7


def test_values_of_very_different_sizes(sim):
    truth = np.exp(sim.rng.normal(5, 2, 600))
    votes = truth[:, None] * np.exp(sim.rng.normal(0, 0.2, (600, 7)))
    labels = adjudge.label(votes, some(sim.rng, truth, 50), loss="absolute", certify=False).labels
    assert np.quantile(np.abs(labels / truth - 1), 0.95) < 0.25


def test_an_exact_agreement_is_kept(sim):
    truth = sim.rng.uniform(0, 1000, 300).round(2)
    votes = np.column_stack([truth, truth, truth + sim.rng.normal(0, 50, 300)])
    np.testing.assert_array_equal(adjudge.label(votes, loss="absolute").labels, truth)


@pytest.mark.parametrize(("gain", "shift"), [(1, 15), (0.05, 1)])
def test_gold_corrects_what_all_the_sources_share(sim, gain, shift):
    votes, truth = panel(sim.rng, noises=[4] * 4)
    result = adjudge.label(gain * votes + shift, some(sim.rng, truth, 30), loss="absolute")
    assert np.abs(result.labels - truth).mean() < 2


@pytest.mark.parametrize(("scale", "top"), [(None, 5), ((0, 100), 100)])
def test_sources_on_other_scales(sim, scale, top):
    votes, truth = panel(sim.rng, noises=[6, 6, 3])
    frame = pd.DataFrame({"a": votes[:, 0] / 20, "b": votes[:, 1] / 20, "wide": votes[:, 2]})
    result = adjudge.label(frame, loss="absolute", scale=scale)
    assert np.abs(result.labels * 100 / top - truth).mean() < 2.5
    assert "is on another scale" in " ".join(result.notes)
    assert result.sources.set_index("source")["loss"].idxmin() == "wide"


def test_sources_with_items_of_their_own_are_on_no_other_scale(sim):
    votes, truth = panel(sim.rng, noises=[3] * 6)
    votes[:300, :3], votes[300:, 3:] = np.nan, np.nan
    votes[300:], truth[300:] = 100 * votes[300:], 100 * truth[300:]
    result = adjudge.label(votes, loss="absolute")
    assert np.abs(result.labels / truth - 1).mean() < 0.05 and "scale" not in str(result.notes)


def test_short_scales_stay_classes_unless_they_differ(sim):
    truth = sim.truth(300, [1] * 5)
    votes = pd.DataFrame(sim.votes(truth, [0.8] * 3, 5) + 1, columns=list("abc"))
    lenient = votes.assign(c=np.minimum(votes["c"] + 2, 5))
    for ratings in votes, lenient, votes / 2, 25 * votes, adjudge.label(votes).votes:
        assert adjudge.label(ratings, loss="absolute").proba.shape == (300, 5)
    assert hasattr(adjudge.label(votes.assign(w=sim.rng.random(300)), loss="absolute"), "proba")
    fine = votes.assign(d=20 * truth + sim.rng.normal(10, 5, 300))
    assert adjudge.label(fine, loss="absolute").n_sources == 4
    halves = 2.0 * votes - 0.5 * (np.arange(300) % 50 == 0)[:, None]
    assert hasattr(adjudge.label(halves, loss="absolute"), "proba")
    mixed = adjudge.label(votes.assign(c=2 * truth + 2 - np.arange(300) % 2), loss="absolute")
    assert "'c' is on another scale" in " ".join(mixed.notes) and mixed.labels.max() <= 5
    means = adjudge.label(votes, some(sim.rng, truth + 1.2, 30), loss="absolute")
    assert not hasattr(means, "proba") and np.median(means.labels % 1) == pytest.approx(0.2, 0.3)
    declared = adjudge.label(votes, some(sim.rng, truth + 1, 90), loss="absolute", scale=(1, 5))
    assert set(declared.labels) == {1, 2, 3, 4, 5} and declared.certificate


def test_intervals_and_certificates_cover(sim):
    """The votes share a bias and an error with heavy tails, which the model does not expect."""
    votes, truth = panel(sim.rng, 400, [3] * 3)
    votes += 5 + 3 * sim.rng.standard_t(2, (400, 1))
    covered, failed = [], 0
    for _ in range(30):
        result = adjudge.label(
            votes, some(sim.rng, truth, 70), loss="absolute", scale=(0, 100), confidence=0.8
        )
        rest, true = result.to_frame()[~result.is_gold], truth[~result.is_gold]
        covered.append(np.mean((rest["low"] <= true) & (true <= rest["high"])))
        if result.certificate:
            failed += np.abs(rest["label"] - true).mean() > result.certificate.bound
    assert 0.78 < np.mean(covered) < 0.85 and failed <= binom.ppf(0.99, 30, 0.2)


def test_without_a_scale_there_are_intervals_but_no_certificate(sim):
    votes, truth = panel(sim.rng, shift=5)
    gold = some(sim.rng, truth, 100)
    result = adjudge.label(votes, gold, loss="absolute")
    assert result.certificate is None and "`scale`" in result.notes[-2]
    assert "conformal" in result.notes[-1]
    for other in (
        adjudge.label(votes, gold[:30], loss="absolute"),
        adjudge.label(votes, gold, loss="absolute", certify=False),
    ):
        frame = other.to_frame()
        assert len(other.fit.learning) == other.n_gold and "estimates" in other.notes[-1]
        assert np.mean((frame["low"] <= truth) & (truth <= frame["high"])) > 0.85
    with pytest.raises(InputError, match="`scale`"):
        adjudge.label(votes, gold, loss="absolute", max_error=0.5)
    with pytest.raises(InputError, match="`scale`"):
        adjudge.certify(votes[:, 0], gold, loss="absolute")
    found = adjudge.certify(truth + 2, gold, loss="squared", scale=(0, 100))
    assert found.estimate == pytest.approx(4)


@pytest.mark.parametrize("scale", [None, (0, 100)])
def test_the_audit_changes_no_label(sim, scale):
    votes, truth = panel(sim.rng)
    gold = some(sim.rng, truth, 100)
    first = adjudge.label(votes, gold, loss="absolute", scale=scale)
    audited = ~gold.index.isin(first.fit.learning.rows)
    gold[audited] = sim.rng.uniform(0, 100, audited.sum())
    second = adjudge.label(votes, gold, loss="absolute", scale=scale)
    np.testing.assert_array_equal(first.labels[~first.is_gold], second.labels[~first.is_gold])


def test_gold_that_was_chosen_by_its_votes_certifies_nothing(sim):
    votes, truth = panel(sim.rng)
    for key in votes.std(axis=1), truth:
        gold = pd.Series(truth)[key > np.quantile(key, 0.8)]
        assert adjudge.label(votes, gold, loss="absolute", scale=(0, 100)).certificate is None


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    cells=st.lists(
        st.lists(st.sampled_from([None, 0.0, 0.5, -7.25, 1e-9, 3e12]), min_size=4, max_size=4),
        min_size=1,
        max_size=12,
    ).filter(lambda rows: any(cell is not None for row in rows for cell in row)),
    gold=st.lists(st.sampled_from([None, 0.0, 2.5]), min_size=12, max_size=12),
)
def test_any_table_gets_finite_labels_inside_their_intervals(cells, gold):
    frame = adjudge.label(np.array(cells, float), gold[: len(cells)], loss="squared").to_frame()
    assert np.isfinite(frame[["low", "high", "confidence"]]).all().all()
    assert frame["label"].between(frame["low"], frame["high"]).all()


@pytest.mark.parametrize("gain", [1e-6, 3e5])
def test_the_unit_does_not_matter(sim, gain):
    votes, truth = panel(sim.rng, 200, shift=-50)
    gold = some(sim.rng, truth - 45, 30)
    first, second = (adjudge.label(g * votes, g * gold, loss="absolute") for g in (1, gain))
    np.testing.assert_allclose(second.labels / gain, first.labels, atol=0.05)


def test_cells_that_are_no_numbers():
    votes = pd.DataFrame({"a": ["12,5", "**30.5**", "$ERROR$"], "b": ["13.5", "n/a", "77.25"]})
    options = {"loss": "absolute", "sources": ["a", "b"], "method": "majority"}
    with pytest.raises(InputError, match=r"'n/a'(?s:.*)abstain=\['n/a'\]"):
        adjudge.label(votes, **options)
    for remedy in {"abstain": "n/a"}, {"unlisted": "abstain"}:
        result = adjudge.label(votes, **options, **remedy)
        assert result.labels.tolist() == [13, 30.5, 77.25] and "1 from 'a'" in str(result.notes)


@pytest.mark.parametrize(
    ("votes", "options", "words"),
    [
        ([[1.5, np.inf], [2.25, 40]], {}, "inf"),
        ([["1,250", "1300"], ["40", "47"]], {}, "'1,250'"),
        ([[1.5, -1.0], [2.25, 40]], {}, "only negative number"),
        ([[1.5, 7.1]], {"scale": (5, 1)}, "lowest and the highest"),
        ([[1.5, 7.1]], {"scale": (0, 10), "gold": [11]}, "11 in the gold"),
        ([[1.5, 7.1]], {"gold": ["$ERROR$"]}, "no answer"),
        ([[1.5, 7.1]], {"scale": (0, 10), "classes": [1, 2]}, "no `classes`"),
        ([[1.5, 7.1]], {"scale": (0, 10), "loss": None}, "is for numbers"),
        ([[1.5, 7.1]], {"method": "dawid-skene"}, "'auto' or 'majority'"),
        ([[1.5, 7.1]], {"features": [[1.0]]}, "no `features`"),
        ([[np.nan, np.nan]], {}, "no vote"),
    ],
)
def test_refusals(votes, options, words):
    with pytest.raises(InputError, match=words):
        adjudge.label(votes, **{"loss": "squared", **options})


def test_minus_one_in_arrays():
    votes, options = np.array([[40, -1], [7, 9], [-1, -1]]), {"method": "majority"}
    result = adjudge.label(votes, [-1, -1, 3], loss="squared", **options)
    assert result.labels.tolist() == [40, 8, 3] and result.n_gold == 1
    assert adjudge.label(votes, loss="squared", scale=(-5, 50), **options).labels[2] == -1
    votes[1, 0] = -7
    assert adjudge.label(votes, loss="absolute", **options).labels.tolist() == [19.5, 1, -1]


def test_three_columns_of_numbers_are_no_item_source_and_label(sim):
    votes, _ = panel(sim.rng, noises=[3] * 3)
    frame = pd.DataFrame(votes, columns=list("abc")).assign(c=(votes[:, 2] / 20).round())
    for table in frame, [[120, 130, 125], [300, 310, 280]]:
        assert adjudge.label(table, loss="absolute").n_sources == 3


def test_repeated_votes():
    votes = pd.DataFrame({"item": [1, 1, 1, 2], "judge": [*"aaba"], "score": [1.5, 2.5, 9.0, 4.1]})
    with pytest.raises(InputError, match=r"1.5 and 2.5(?s:.*)repeats='average'"):
        adjudge.label(votes, loss="squared")
    result = adjudge.label(votes, loss="squared", repeats="average", method="majority")
    assert result.labels.tolist() == [5.5, 4.1]


def test_a_model_labels_new_items_one_by_one(sim, tmp_path):
    votes, truth = panel(sim.rng, shift=5)
    votes = pd.DataFrame(votes, columns=list("abcde"))
    result = adjudge.label(votes, some(sim.rng, truth, 100), loss="absolute", scale=(0, 100))
    result.save(tmp_path / "model")
    model, rest = adjudge.load(tmp_path / "model"), ~result.is_gold
    assert model.apply(votes[list("edcba")]).to_frame()[rest].equals(result.to_frame()[rest])
    assert model.predict(votes[3:4]) == pytest.approx(model.predict(votes)[3])
    assert "new to the model" in str(model.apply(votes.rename(columns={"a": "z"})).notes)
    assert model.drift(votes) is None and "median vote" in model.drift(votes + 15)
    assert -3 < clone(model).fit(votes, truth).score(votes, truth) < -1


def test_the_commands(sim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    votes, truth = panel(sim.rng)
    pd.DataFrame(votes.round(2), columns=list("abcde")).to_csv("votes.csv", index_label="id")

    def run(line):
        found = CliRunner().invoke(app, line.split())
        assert found.exit_code == 0, found.output
        return " ".join(found.output.split())

    assert "loss='absolute'" in str(CliRunner().invoke(app, ["label", "votes.csv"]).exception)
    flags = "--loss absolute --scale 0 100"
    assert "a number from 0 to 100" in run(f"next votes.csv {flags} --purpose audit -n 300")
    sheet = pd.read_csv("todo.csv")
    sheet.assign(label=truth[sheet["item"]]).to_csv("todo.csv", index=False)
    flags += " --gold todo.csv"
    said = run(f"label votes.csv {flags} --max-error 5 --out out.csv --save m --report r.html")
    assert "accepted labels is at most 5" in said
    assert list(pd.read_csv("out.csv"))[:4] == ["item", "label", "low", "high"]
    assert len(json.loads(run(f"explain votes.csv 3 {flags} --json"))["votes"]) == 5
    assert "est. cost" in run(f"sources votes.csv {flags}")
    run("label votes.csv --loss absolute --report r.html")
    run("apply m votes.csv --out new.csv")
    assert "mean cost" in run(f"certify new.csv {flags}")


@pytest.mark.parametrize("n_with_gaps", [0, 1, 2])
@pytest.mark.parametrize("n_gold", [0, 30])
def test_every_column_of_numbers_votes_whatever_its_gaps_and_neighbours(n_with_gaps, n_gold):
    rng = np.random.default_rng(0)
    votes, truth = panel(rng, 100)
    votes[3, :n_with_gaps] = np.nan
    table = pd.DataFrame(votes, columns=list("abcde")).assign(topic=rng.choice(list("xyz"), 100))
    table["latency"] = np.where(np.arange(100) % 9, rng.random(100), np.nan)
    gold = some(rng, truth, n_gold) if n_gold else None
    assert adjudge.label(table, gold, loss="absolute").sources["source"].tolist() == list("abcde")
    assert adjudge.evaluate(table, gold).judges()["judge"].tolist() == list("abcde")

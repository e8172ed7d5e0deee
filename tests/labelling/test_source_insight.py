import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

import adjudge
from adjudge.aggregate.protocol import Evidence
from adjudge.diagnostics import dropping
from adjudge.diagnostics.accuracy import clopper_pearson
from adjudge.tasks.triples import class_votes, only, without
from adjudge.votes import DenseTable


def true_accuracy(votes, truth):
    return (votes == truth[:, None]).sum(axis=0) / (votes >= 0).sum(axis=0)


def with_purposes(gold, purpose):
    rows = np.flatnonzero(gold >= 0)
    return pd.DataFrame({"item": rows, "label": gold[rows], "purpose": purpose})


def test_tables_without_some_votes_match_the_matrix(sim):
    votes = sim.panel(40, 0)[0]
    table = DenseTable(votes, 3)
    assert (only(table, np.array([1, 3])).hot != DenseTable(votes[:, [1, 3]], 3).hot).nnz == 0
    cast = class_votes(table)
    silenced = votes[cast.row]
    silenced[np.arange(len(cast)), cast.source] = -1
    assert (without(Evidence(table), cast).table.hot != DenseTable(silenced, 3).hot).nnz == 0


@pytest.mark.parametrize("method", ["auto", "majority", "dawid-skene", "minimax"])
def test_accuracy_is_near_the_truth_whatever_the_method(sim, method):
    votes, gold, truth = sim.panel(1500, 200)
    found = adjudge.label(votes, gold, method=method).sources
    assert np.abs(found.accuracy - true_accuracy(votes, truth)).max() < 0.04
    assert np.allclose(found.coverage, (votes >= 0).mean(axis=0))
    assert (found.interval == "exact").all()
    assert ((found.low <= found.accuracy) & (found.accuracy <= found.high)).all()


@pytest.mark.parametrize("n_gold", [80, 400])
def test_gold_exposes_a_mistake_that_all_sources_share(sim, n_gold):
    truth = sim.truth(3000)
    votes = sim.votes(sim.votes(truth, [0.7])[:, 0], [0.95] * 5)
    blind = adjudge.label(votes).sources
    found = adjudge.label(votes, sim.gold(truth, n_gold)).sources
    true = true_accuracy(votes, truth)
    assert (blind.accuracy - true).min() > 0.15 and np.abs(found.accuracy - true).max() < 0.1


@pytest.mark.parametrize(("population", "drawn"), [(40, 30), (100, 30), (600, 80)])
def test_exact_limits_cover_every_finite_population(population, drawn):
    hits, marked = np.arange(drawn + 1), np.arange(population + 1)[:, None]
    low, high = clopper_pearson(hits, np.full(drawn + 1, drawn), 0.95)
    covers = (low <= marked / population) & (marked / population <= high)
    assert (hypergeom.pmf(hits, population, marked, drawn) * covers).sum(axis=1).min() >= 0.95


def test_exact_intervals_cover_over_draws_of_gold(sim):
    truth = sim.truth(500)
    votes = sim.votes(sim.votes(truth, [0.8])[:, 0], [0.95, 0.8, 0.6], coverage=0.8)
    true, covered = true_accuracy(votes, truth), []
    for _ in range(60):
        found = adjudge.label(votes, sim.gold(truth, 60), confidence=0.8).diagnostics.sources
        covered += list(
            ((found["low"] <= true) & (true <= found["high"]))[found["interval"] == "exact"]
        )
    assert len(covered) > 150 and 0.78 <= np.mean(covered) < 0.97


def test_only_random_gold_makes_an_interval_exact(sim):
    votes, gold, truth = sim.panel(1500, 200)
    hard = sim.gold(truth, 200, among=votes[:, 0] != votes[:, 1])
    for given in (None, hard, with_purposes(gold, "learn"), sim.gold(truth, 20)):
        assert (adjudge.label(votes, given).sources.interval == "estimate").all()
    audit = np.where(hard < 0, gold, -1)
    both = pd.concat([with_purposes(hard, "learn"), with_purposes(audit, "audit")])
    found, cast = adjudge.label(votes, both).sources, votes[audit >= 0]
    hits = (cast == audit[audit >= 0, None]).sum(axis=0)
    assert np.allclose(
        [found.low, found.high], clopper_pearson(hits, (cast >= 0).sum(axis=0), 0.95)
    )


def test_a_soft_vote_counts_for_its_likeliest_class(sim):
    votes, _, truth = sim.panel(400, 0)
    votes = np.abs(votes)
    found = adjudge.label(0.2 + 0.4 * np.eye(3)[votes], truth).sources
    assert np.allclose(found.accuracy, true_accuracy(votes, truth))
    assert (found.gold_votes == 400).all()


@pytest.mark.parametrize("k", [4, 100])
def test_a_planted_confusion_and_twin_are_found(sim, k):
    truth = np.where(sim.rng.random(3000) < 0.2, 1, sim.truth(3000, [1] * k))
    votes = sim.votes(truth, [0.9, 0.85, 0.8, 0.8, 0.7, 0.7], k)
    votes[truth == 1, 2] = 3
    votes[:, 5] = np.where(sim.rng.random(3000) < 0.8, votes[:, 4], votes[:, 5])
    result = adjudge.label(votes, sim.gold(truth, 100))
    first = result.confusions(1).set_index("source").loc[2]
    assert (first["true"], first["vote"]) == (1, 3) and first["rate"] > 0.85
    assert first["share"] == pytest.approx(np.mean(truth == 1), abs=0.04)
    alike = result.look_alikes()
    assert alike[["source", "other"]].to_numpy().tolist() == [[4, 5]]
    assert alike.agreement[0] == pytest.approx(np.mean(votes[:, 4] == votes[:, 5]))


def test_good_sources_that_agree_are_no_look_alikes(sim):
    assert adjudge.label(sim.panel(3000, 0, accuracies=(0.9, 0.85, 0.8))[0]).look_alikes().empty


@pytest.mark.parametrize("n_sources", [5, 15])
def test_dropping_matches_labelling_again(sim, n_sources):
    votes = sim.panel(600, 0, accuracies=np.linspace(0.4, 0.8, n_sources))[0]
    result = adjudge.label(votes, method="majority")
    again = [adjudge.label(np.delete(votes, j, 1), method="majority") for j in range(n_sources)]
    changed = [np.mean(one.labels != result.labels) for one in again]
    assert np.allclose(result.drop_each().labels_changed, changed)


def test_a_sample_of_the_votes_tells_what_dropping_changes(sim, monkeypatch):
    result = adjudge.label(sim.panel(3000, 0, accuracies=[0.5] * 14)[0], method="majority")
    exact = result.drop_each().labels_changed
    monkeypatch.setattr(dropping, "_MAX_WORK", 200_000)
    sampled = result.drop_each().labels_changed
    assert not np.allclose(sampled, exact)
    assert sampled.sum() == pytest.approx(exact.sum(), rel=0.1)


def test_the_fewest_sources_skip_copies_and_noise(sim):
    truth = sim.truth(2000, [1, 1, 1])
    good = sim.votes(truth, [0.85] * 3, 3)
    votes = np.column_stack([sim.votes(truth, [0.34] * 12, 3), good, good])
    gold = sim.gold(truth, 150)
    result = adjudge.label(votes, gold)
    found = result.fewest_sources()
    assert sorted((source - 12) % 3 for source in found.sources) == [0, 1, 2]
    assert min(found.sources) >= 12 and found.loss_change <= found.tolerance
    again = adjudge.label(votes[:, list(found.sources)], gold)
    assert np.mean(again.labels != truth) < np.mean(result.labels != truth) + 0.01
    assert "new audit" in repr(found)
    assert len(result.fewest_sources(tolerance=0.2).sources) == 1
    with pytest.raises(adjudge.InputError, match="tolerance"):
        result.fewest_sources(-1)


def test_explanations_match_the_labels_and_the_model(sim):
    votes, gold, _ = sim.panel(300, 80)
    costs = adjudge.losses.Costs(np.column_stack([1 - np.eye(3), [0.2] * 3]), actions=["ask"])
    result = adjudge.label(votes, gold, loss=costs)
    found = [result.explain(str(item)) for item in range(60)]
    assert [one.label for one in found] == result.labels[:60].tolist()
    assert {one.origin for one in found} == {"gold", "model"}
    one = next(one for one in found if one.label == "ask" and len(one.votes) > 1)
    assert "least expected cost" in repr(one)
    voice, (top, chance) = one.votes[0], one.chances[0]
    silenced = votes[[one.item]]
    assert silenced[0, voice.source] == voice.vote
    silenced[0, voice.source] = -1
    left = result.fitted.predict_proba(Evidence(DenseTable(silenced, 3)))[0, top]
    assert voice.pull == pytest.approx(chance - left, abs=1e-4)
    with pytest.raises(adjudge.InputError, match="no item 'x'"):
        result.explain("x")


@pytest.fixture
def spoiled(sim):
    """Votes, and gold of which a tenth is wrong."""
    votes, gold, truth = sim.panel(1000, 300, accuracies=[0.9] * 5)
    wrong = (gold >= 0) & (sim.rng.random(1000) < 0.1)
    return votes, np.where(wrong, (truth + 1) % 3, gold), wrong


def test_wrong_learning_gold_is_listed(spoiled):
    votes, gold, wrong = spoiled
    listed = adjudge.label(votes, gold, certify=False).suspect_gold()["item"]
    assert wrong[listed].mean() > 0.9 and wrong[listed].sum() > 0.7 * wrong.sum()


def test_audit_gold_is_neither_listed_nor_consulted(spoiled):
    votes, gold, _ = spoiled
    result = adjudge.label(votes, gold)
    listed, audited = result.suspect_gold(), result.fit.audit.gold.rows
    assert len(listed) and not np.isin(listed["item"], audited).any()
    scrambled = gold.copy()
    scrambled[audited] = (gold[audited] + 1) % 3
    pd.testing.assert_frame_equal(adjudge.label(votes, scrambled).suspect_gold(), listed)
    assert adjudge.label(votes, gold, method="minimax").suspect_gold().empty
    assert adjudge.label(votes, with_purposes(gold, "audit"), certify=False).suspect_gold().empty


def test_a_table_in_parts_answers_from_its_excerpt(sim, tmp_path, monkeypatch):
    monkeypatch.setattr("adjudge.tasks.classes.rows_needed", lambda *shape: 1000)
    monkeypatch.setattr("adjudge.io.dataset.PART_CELLS", 5_000)
    votes, gold, truth = sim.panel(4000, 150)
    frame = pd.DataFrame(votes, columns=list("abcd")).rename_axis("item").reset_index()
    (folder := tmp_path / "votes").mkdir()
    for part in range(2):
        frame[2000 * part :][:2000].to_parquet(folder / f"{part}.parquet", index=False)
    result = adjudge.label(folder, pd.Series(gold)[gold >= 0], abstain=[-1])
    held = result.fit.task.votes.items
    assert len(held) < 2000
    assert np.abs(result.sources.accuracy - true_accuracy(votes, truth)).max() < 0.06
    beyond = np.setdiff1d(np.arange(4000), held)[-1]
    assert result.explain(beyond).label == result.labels[beyond]
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "in a sample of" in page and '<th style="width:31%">precision' in page


def test_the_fewest_sources_among_many_classes_are_confirmed_by_a_refit(sim):
    truth = sim.truth(1500, [1] * 70)
    votes = np.column_stack([sim.votes(truth, [0.05] * 6, 70), sim.votes(truth, [0.85] * 5, 70)])
    result = adjudge.label(votes)
    found = result.fewest_sources()
    assert min(found.sources) >= 6 and found.loss_change <= found.tolerance
    again = adjudge.label(votes[:, list(found.sources)])
    assert np.mean(again.labels != truth) < np.mean(result.labels != truth) + 0.02


def test_stated_intervals_show_as_stated(sim, tmp_path):
    votes = sim.votes(sim.truth(400), [0.9, 0.8, 0.8])
    result = adjudge.label(votes, method=adjudge.Minimax(intervals={0: (0.05, 0.12)}))
    first = result.sources.iloc[0]
    assert (first.low, first.high) == (0.88, 0.95) and 0.88 <= first.accuracy <= 0.95
    assert result.sources["interval"].tolist() == ["stated", "estimate", "estimate"]
    result.report(tmp_path / "page.html")
    assert "that you stated" in (tmp_path / "page.html").read_text()


def crowd_with_spammers(seed):
    """Five of 60 workers on each item. Worker 2 guesses, and worker 3 always says the same."""
    rng, n, m = np.random.default_rng(seed), 2000, 60
    truth, skill = rng.integers(3, size=(n, 1)), rng.uniform(0.65, 0.95, m)
    skill[2] = 1 / 3
    said = (truth + rng.integers(1, 3, (n, m)) * (rng.random((n, m)) > skill)) % 3
    said[:, 3], skill[3] = 0, 1 / 3
    busy = np.log(np.r_[np.full(6, 40.0), np.full(24, 10), np.ones(30)])
    is_asked = (busy + rng.gumbel(size=(n, m))).argsort().argsort() >= m - 5
    return np.where(is_asked, said, -1), skill


def test_without_gold_more_votes_give_a_narrower_interval_that_still_covers():
    votes, skill = crowd_with_spammers(0)
    found = adjudge.label(votes).sources
    assert found["votes"].tolist() == (votes >= 0).sum(axis=0).tolist()
    width = found["high"] - found["low"]
    assert width[found["votes"] > 600].mean() < 0.55 * width[found["votes"] < 30].mean()
    assert np.mean((found["low"] <= skill) & (skill <= found["high"])) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_only_the_sources_that_ignore_the_item_are_flagged(seed):
    found = adjudge.label(crowd_with_spammers(seed)[0]).sources
    assert found["source"][found["ignores_item"]].tolist() == [2, 3]

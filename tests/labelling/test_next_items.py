import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import adjudge


def test_chosen_items_teach_more_than_random_ones(sim):
    chosen, random = [], []
    for _ in range(4):
        truth = sim.truth(3000)
        crowd = sim.votes(sim.votes(truth, [0.94])[:, 0], [0.97] * 4)
        votes, gold = np.c_[crowd, sim.votes(truth, [0.99])], np.full(3000, -1)
        for _ in range(3):
            items = adjudge.next_items(votes, gold, n=10)
            assert (gold[items] < 0).all() and len(set(items)) == 10
            gold[items] = truth[items]
        for errors, known in (chosen, gold), (random, sim.gold(truth, 30)):
            errors.append(np.mean(adjudge.label(votes, known, certify=False).labels != truth))
    assert np.mean(chosen) < 0.7 * np.mean(random)


def test_a_batch_is_diverse(sim):
    votes = sim.votes(sim.truth(5000, [1] * 3), [0.7] * 4, 3)
    assert len(np.unique(votes[adjudge.next_items(votes, n=20)], axis=0)) >= 15


def test_features_spread_a_batch_over_items_with_the_same_votes(sim):
    topic = sim.truth(900, [6, 1, 1, 1, 1])
    features = np.eye(5)[topic] + sim.rng.normal(0, 0.02, (900, 5))
    items = adjudge.next_items(np.tile([0, 1], (900, 1)), n=30, features=features)
    assert len(set(topic[items])) == 5


@pytest.mark.parametrize("purpose", ["learn", "audit"])
def test_no_more_items_come_than_lack_gold(sim, purpose):
    votes, gold, _ = sim.panel(60, n_gold=50)
    items = adjudge.next_items(votes, gold, n=25, purpose=purpose)
    assert sorted(items) == np.flatnonzero(gold < 0).tolist()


def test_the_choice_ignores_the_answers_that_will_audit(sim):
    votes, gold, truth = sim.panel(n_gold=150)
    items = adjudge.next_items(votes, gold, n=20)
    rows = np.flatnonzero(gold >= 0)
    sheet = pd.DataFrame({"item": [*rows, *items], "purpose": [None] * 150 + ["learn"] * 20})
    audited = adjudge.label(votes, sheet.assign(label=truth[sheet["item"]])).fit.audit
    assert len(audited.gold) > 80
    gold[audited.gold.rows] = 0
    assert np.array_equal(adjudge.next_items(votes, gold, n=20), items)


def test_an_audit_is_uniform_and_continues_itself(sim):
    votes, _, truth = sim.panel(50, n_gold=0)
    draws = [adjudge.next_items(votes, n=10, purpose="audit", seed=seed) for seed in range(300)]
    assert 35 < np.bincount(np.ravel(draws)).min() <= np.bincount(np.ravel(draws)).max() < 85
    first = {item: truth[item] for item in draws[0][:4]}
    assert np.array_equal(adjudge.next_items(votes, first, n=6, purpose="audit"), draws[0][4:])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_the_sheet_shows_text_hides_guesses_and_reads_back(sim, tmp_path, suffix):
    table = pd.DataFrame(
        np.array(["no", "yes"])[sim.votes(sim.truth(200), [0.8] * 3)], columns=list("abc")
    )
    table["id"] = [f"{row:03}" for row in range(200)]
    table["text"] = [f"This is the text of item number {row}." for row in range(200)]
    table["judge_reasoning"] = [f"I think that item {row} deserves a yes." for row in range(200)]
    path = tmp_path / f"todo{suffix}"
    items = adjudge.next_items(table, n=8, out=path, sources=["a", "b"])
    assert adjudge.label(table, path).votes.n_gold == 0
    if suffix == ".csv":
        sheet = pd.read_csv(path, dtype=str)
        assert list(sheet) == ["item", "text", "label", "purpose"]
        assert sheet["text"].tolist() == table.set_index("id")["text"][items].tolist()
        sheet.assign(label=["Yes"] * 5 + [None] * 3).to_csv(path, index=False)
        labels = adjudge.label(table, path).to_frame().query("origin == 'gold'")
        assert set(labels["item"]) == set(items[:5]) and set(labels["label"]) == {"yes"}
    with pytest.raises(adjudge.InputError, match="may hold answers"):
        adjudge.next_items(table, n=8, out=path)


def test_a_workbook_wraps_its_text_and_lists_the_classes(sim, tmp_path):
    names = np.array(["=bad, very", "good"])
    votes = pd.DataFrame(names[sim.votes(sim.truth(50), [0.9] * 3)]).add_prefix("judge")
    votes = votes.assign(item=range(50), text="word " * 600)
    adjudge.next_items(votes, n=9, purpose="audit", out=(path := tmp_path / "sheet.xlsx"))
    with ZipFile(path) as book:
        parts = ("worksheets/sheet1", "worksheets/sheet2", "styles")
        sheet, listed, styles = (book.read(f"xl/{part}.xml").decode() for part in parts)
    assert 'wrapText="1"' in styles and '<col min="2" max="2" width="80.' in sheet
    assert 'sqref="C2:C10"><formula1>choices!$A$1:$A$3<' in sheet
    assert re.findall("<t>(.*?)</t>", listed) == [*names, "&lt;cannot tell&gt;"]
    assert "There are no known answers in sheet.xlsx." in adjudge.label(votes, path).notes

"""The router: what it buys, how it calls, and what survives."""

import asyncio
import json
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge.cli import app

STORED = Path(__file__).parent / "stored"
NAMES = np.array(["ham", "spam"], dtype=object)


class Judges:
    """Two copies of a good judge and three others, who note what they are asked."""

    def __init__(self, n, seed=1):
        rng = np.random.default_rng(seed)
        self.truth = rng.integers(2, size=n)
        slips = rng.random((n, 4)) > [0.88, 0.85, 0.8, 0.6]
        codes = self.truth[:, None] ^ slips[:, [0, 0, 1, 2, 3]]
        self.votes = pd.DataFrame(NAMES[codes], columns=["a", "copy", "b", "c", "poor"])
        self.asked = []
        self.sources = {name: self._source(name) for name in self.votes}

    def _source(self, name):
        def judge(row, said=self.votes[name].tolist()):  # noqa: B008
            self.asked.append((row, name))
            return said[row]

        return judge


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    pilot, path = Judges(600, seed=0), tmp_path_factory.mktemp("router") / "router.adjudge"
    adjudge.route(pilot.votes, NAMES[pilot.truth]).save(path)
    return path


@pytest.fixture
def router(saved):
    return adjudge.load(saved)


def test_it_buys_few_votes_and_no_copies(router):
    new = Judges(3000)
    result = router.label(range(3000), new.sources, workers=1)
    assert result.n_calls == len(new.asked) == len(set(new.asked)) == result.n_votes
    assert result.spent / 3000 == pytest.approx(router.price, rel=0.15)
    assert result.n_calls < 2.6 * 3000
    assert max(Counter(row for row, name in new.asked if name in ("a", "copy")).values()) == 1
    wrong = result.labels != NAMES[new.truth]
    three = (new.votes[["a", "b", "c"]] == "spam").sum(axis=1) > 1
    assert wrong.mean() < np.mean(three != new.truth) + 0.003
    assert wrong.mean() == pytest.approx(1 - result.confidence.mean(), abs=0.025)
    assert result.drift() is None


def test_prices_and_the_budget_steer_it():
    pilot, new = Judges(600, seed=0), Judges(1000)
    prices = {"a": 20, "copy": np.inf, "b": 1, "c": 1, "poor": 0}
    result = adjudge.route(pilot.votes, prices=prices, budget=9).label(range(1000), new.sources)
    calls = result.sources.set_index("source")["calls"]
    assert calls["copy"] == 0 < calls["a"] < 400 < calls["b"]
    assert result.spent == sum(prices[name] for _, name in new.asked) < 10 * 1000


def test_costly_mistakes_make_it_look_harder_at_ham():
    pilot, new = Judges(600, seed=0), Judges(600)
    router = adjudge.route(pilot.votes, NAMES[pilot.truth], loss={"spam": 10})
    router.label(range(600), new.sources, workers=1)
    calls = np.bincount([row for row, _ in new.asked])
    assert calls[new.truth == 0].mean() > calls[new.truth == 1].mean() + 0.5


def test_calls_overlap_and_may_be_asynchronous(router):
    meeting, loops = threading.Barrier(4, timeout=10), set()

    async def waits(item):
        loops.add(asyncio.get_running_loop())
        return "ham"

    def meets(item):
        meeting.wait()
        return "SPAM"

    assert router.label(range(8), {"a": meets}, workers=4).labels.tolist() == ["spam"] * 8
    assert router.label(range(8), {"a": waits}).labels.tolist() == ["ham"] * 8
    assert len(loops) == 1


def test_failures_are_counted_and_others_are_asked(router):
    new = Judges(200)
    broken = {"a": lambda row: 1 / 0, "copy": lambda row: ["eggs"], "poor": lambda row: None}
    flaky = {"b": lambda row: new.sources["b"](row) if row % 2 else "eggs"}
    result = router.label(range(200), new.sources | broken | flaky, workers=1)
    assert result.sources["failures"].tolist() == [50, 50, 100, 0, 0]
    assert result.sources["calls"].tolist()[:3] == [50, 50, 200]
    assert result.covered.all()
    assert "asked no more. On the item '0': ZeroDivisionError" in result.notes[0]
    assert "eggs" in result.notes[1]
    with pytest.raises(adjudge.InputError, match=r"No source gave a vote.*ZeroDivisionError"):
        router.label(range(5), broken)


def test_only_available_sources_are_asked(router):
    new = Judges(90)
    result = router.label(range(90), new.sources, available=lambda row: ["c", "poor"][: row % 3])
    assert {(row % 3, name) for row, name in new.asked} <= {(1, "c"), (2, "c"), (2, "poor")}
    assert result.covered.tolist() == [row % 3 > 0 for row in range(90)]


@pytest.mark.parametrize("workers", [1, 4])
def test_nothing_is_paid_twice_after_an_interruption(router, workers):
    new = Judges(200)
    expected = router.label(range(200), new.sources)
    new.asked.clear()

    def interrupted(row):
        if len(new.asked) > 230:
            raise KeyboardInterrupt
        return new.sources["b"](row)

    with pytest.raises(KeyboardInterrupt):
        router.label(range(200), new.sources | {"b": interrupted}, workers=workers)
    assert router.label(range(200), new.sources).to_frame().equals(expected.to_frame())
    assert len(new.asked) == expected.n_calls


def test_the_log_survives_the_end_of_the_process(saved, router, tmp_path):
    log = tmp_path / "votes.jsonl"
    script = (
        "import adjudge, os, sys; judge = lambda row: os._exit(9) if row == 30 else 'ham'\n"
        "adjudge.load(sys.argv[1]).label(range(50), {'a': judge}, log=sys.argv[2], workers=1)"
    )
    assert subprocess.run([sys.executable, "-c", script, saved, log]).returncode == 9
    log.write_bytes(log.read_bytes() + b'{"item": "30", "sou')
    result = router.label(range(50), {"a": lambda row: "spam"}, log=log)
    assert result.labels.tolist() == ["ham"] * 30 + ["spam"] * 20
    assert adjudge.read(log).n_votes == 50


def test_a_log_serves_only_the_same_items_and_replaces_no_other_file(router, tmp_path):
    log, items = tmp_path / "votes.jsonl", pd.DataFrame({"id": ["x", "y"], "text": ["1", "2"]})
    router.label(items, {"a": lambda row: "ham"}, log=log)
    result = router.label(items.assign(text=["1", "3"]), {"a": lambda row: "spam"}, log=log)
    assert result.to_frame()[["item", "label", "text"]].to_numpy().tolist() == [
        ["x", "ham", "1"],
        ["y", "spam", "3"],
    ]
    log.write_text("my notes")
    with pytest.raises(adjudge.InputError, match="not from a router's log"):
        router.label(items, {"a": lambda row: "ham"}, log=log)
    assert log.read_text() == "my notes"


def test_its_labels_are_certified_like_any_others(router, sim):
    new = Judges(1500)
    result, held = router.label(range(1500), new.sources, workers=1), []
    for _ in range(40):
        gold = np.append(NAMES, None)[sim.gold(new.truth, 150)]
        wrong = (result.labels != NAMES[new.truth])[pd.isna(gold)].mean()
        held.append(wrong <= adjudge.certify(result, gold).bound < 0.2)
    assert sum(held) >= 36


def test_a_stored_router_makes_the_recorded_calls():
    recorded = json.loads((STORED / "format-2-judges.json").read_text())
    sources = {source: said.__getitem__ for source, said in recorded["votes"].items()}
    result = adjudge.load(STORED / "format-2-judges.adjudge").label(range(40), sources)
    assert result.sources["calls"].tolist() == recorded["calls"]
    assert result.proba[:, 0] == pytest.approx(recorded["proba"], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"prices": {"a": 1}}, "lacks 'copy'"),
        ({"prices": {"z": 1}}, "names 'z'"),
        ({"prices": -1}, "0 or more"),
        ({"prices": [1, 2]}, "mapping"),
        ({"prices": np.inf}, "infinite"),
        ({"budget": 0.5}, "first vote on an item costs 1"),
        ({"budget": 2, "tolerance": 0.1}, "cannot go together"),
        ({"tolerance": np.nan}, "Give a number"),
        ({"votes": [[0, 1]] * 5}, "at least 20 items"),
        ({"votes": [[{"x"}, {"y"}]] * 30, "loss": "f1"}, "have no router"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(adjudge.InputError, match=words):
        adjudge.route(**{"votes": Judges(60).votes} | options)


def test_the_commands_route_and_plan(tmp_path, monkeypatch, capsys):
    def run(line):
        app([*line.split(), "--json"], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    votes = Judges(300).votes.rename_axis("item")
    votes.to_csv("pilot.csv")
    routed = run("route pilot.csv --prices a=2,copy=3,b=1,c=1,poor=1 --budget 3 --save r.adjudge")
    assert routed["price"] == adjudge.load("r.adjudge").price <= 3 < routed["full_price"] == 8
    assert run("apply r.adjudge pilot.csv")["n_items"] == 300

    Path("votes").mkdir()
    long = votes.reset_index().melt("item", var_name="source", value_name="label")
    long.sample(600, random_state=0).to_csv("votes/first.csv", index=False)
    run("next votes --purpose vote --budget 50")
    sheet = pd.read_csv("todo.csv")
    assert list(sheet) == ["item", "source", "label"]
    sheet.drop(columns="label").merge(long).to_csv("votes/second.csv", index=False)
    assert adjudge.read("votes").n_votes == 650

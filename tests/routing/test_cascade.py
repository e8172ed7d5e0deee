"""Routing for open answers."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adjudge

N, N_PILOT = 1_200, 300
ERROR_RATES = {"a": 0.15, "b": 0.2, "c": 0.2, "d": 0.25, "e": 0.3, "f": 0.3, "g": 0.4}


@pytest.fixture(scope="module")
def quiz():
    rng = np.random.default_rng(0)
    truth = rng.integers(10, 10**5, N)
    said = {
        name: truth + (rng.random(N) < rate) * rng.integers(1, 4, N)
        for name, rate in ERROR_RATES.items()
    }
    models = {name: (lambda row, own=own: f"{own[row]:,}") for name, own in said.items()}
    return truth, models, adjudge.collect_votes(range(N_PILOT), models, classes="open")


def error(labels, truth):
    return np.mean([text != f"{answer:,}" for text, answer in zip(labels, truth, strict=True)])


def test_it_calls_less_for_about_the_same_error(quiz):
    truth, models, pilot = quiz
    router = adjudge.route(pilot, classes="open")
    result = router.label(range(N_PILOT, N), models, workers=2)
    every_vote = adjudge.collect_votes(range(N_PILOT, N), models, classes="open")
    full = adjudge.label(every_vote, classes="open")
    routed = error(result.labels, truth[N_PILOT:])
    assert result.n_calls < 0.65 * len(models) * (N - N_PILOT)
    assert result.n_calls / (N - N_PILOT) == pytest.approx(router.price, rel=0.1)
    assert routed <= error(full.labels, truth[N_PILOT:]) + 0.01
    assert result.confidence.mean() == pytest.approx(full.confidence.mean(), abs=0.03)


def test_the_certificate_uses_the_equivalence_of_the_router(quiz):
    truth, models, pilot = quiz
    result = adjudge.route(pilot, classes="open").label(range(N), models, workers=1)
    rows = np.random.default_rng(1).choice(N, 200, replace=False)
    certificate = adjudge.certify(result, {int(row): f"{truth[row]}.0" for row in rows})
    assert certificate.estimate == pytest.approx(error(result.labels[rows], truth[rows]))


def test_budget_and_prices(quiz):
    _, models, pilot = quiz
    prices = dict.fromkeys(models, 1) | {"a": np.inf, "b": 50}
    router = adjudge.route(pilot, classes="open", prices=prices, budget=3)
    result = router.label(range(N), models, workers=1)
    assert result.spent <= 3.3 * N
    assert result.sources.set_index("source")["calls"]["a"] == 0
    with pytest.raises(adjudge.InputError, match="first vote on an item costs 1"):
        adjudge.route(pilot, classes="open", prices=prices, budget=0.5)


def test_a_saved_router_makes_the_same_calls_and_reuses_its_log(quiz, tmp_path):
    _, models, pilot = quiz
    router = adjudge.route(pilot, classes="open")
    router.save(tmp_path / "router")
    first = router.label(range(50), models, log=tmp_path / "log")
    broken = dict.fromkeys(models, lambda row: 1 / 0)
    again = adjudge.load(tmp_path / "router").label(range(50), broken, log=tmp_path / "log")
    pd.testing.assert_frame_equal(first.to_frame(), again.to_frame())
    assert again.n_failures == 0


def test_a_stored_router_makes_the_recorded_calls():
    path = Path(__file__).parent / "stored" / "format-2-open.adjudge"
    recorded = json.loads(path.with_suffix(".json").read_text())
    models = {name: said.__getitem__ for name, said in recorded["votes"].items()}
    result = adjudge.load(path).label(range(40), models)
    assert result.sources["calls"].tolist() == recorded["calls"]
    assert result.labels.tolist() == recorded["labels"]
    assert result.confidence == pytest.approx(recorded["confidence"], abs=1e-4)


def test_replies_that_the_equivalence_cannot_read_are_failures(tmp_path):
    pilot = pd.DataFrame({name: [f"{n}/2" for n in range(40)] for name in "abc"})
    adjudge.route(pilot, classes="open", equivalent=Fraction).save(tmp_path / "router")
    router = adjudge.load(tmp_path / "router")
    models = {"a": lambda _: "no idea", "b": lambda _: ["1/2"], "c": lambda _: 0.5}
    with pytest.raises(adjudge.InputError, match="`equivalent`"):
        router.label([0], models)
    result = router.label([0], models, equivalent=Fraction)
    assert (result.labels.tolist(), result.n_failures) == (["0.5"], 2)
    with pytest.raises(adjudge.InputError, match="No source gave a vote"):
        router.label([0], dict.fromkeys("abc", lambda _: None), equivalent=Fraction)

"""Numbers and open answers, from five sources."""

from functools import partial

import numpy as np
import pandas as pd
from case import Command, case

import adjudge

SOURCES, N_GOLD = [f"judge {j}" for j in range(5)], 150


def numbers(n):
    rng = np.random.default_rng(0)
    truth = rng.uniform(20, 80, n)
    return truth[:, None] + rng.normal(0, [2, 4, 6, 8, 10], (n, 5)), truth


def answers(n):
    """Each item has about three different answers, which no other item has."""
    rng, truth = np.random.default_rng(0), 10 * np.arange(n)
    slips = rng.integers(1, 6, (n, 5)) * (rng.random((n, 5)) < np.linspace(0.2, 0.6, 5))
    return truth[:, None] + slips, truth


def worded(n):
    return (np.char.add("Room ", side.astype(str)).astype(object) for side in answers(n))


def with_gold(make, n):
    votes, truth = make(n)
    return votes, pd.Series(truth).sample(N_GOLD, random_state=0)


def on_an_array(make, n, **options):
    votes, gold = with_gold(make, n)
    return lambda: adjudge.label(votes, gold, **options).labels


def on_a_frame(make, n, **options):
    votes, gold = with_gold(make, n)
    votes = pd.DataFrame(votes, columns=SOURCES)
    return lambda: adjudge.label(votes, gold, **options).to_frame()


def from_a_crowd(n):
    votes, gold = with_gold(numbers, n)
    workers = (np.random.default_rng(0).integers(n // 40, size=(n, 1)) + np.arange(5)) % (n // 40)
    columns = {"item": np.arange(n).repeat(5), "worker": workers.ravel(), "score": votes.ravel()}
    table = pd.DataFrame(columns)
    return lambda: adjudge.label(table, gold, loss="absolute").to_frame()


def on_a_file(make, n, *flags):
    votes, gold = with_gold(make, n)
    pd.DataFrame(votes, columns=SOURCES).assign(gold=gold).to_csv("votes.csv", index_label="item")
    return Command("label", "votes.csv", "--out", "labels.csv", *flags)


case("numbers, array", "label", 2_000)(
    partial(on_an_array, numbers, loss="absolute", scale=(0, 100))
)
case("numbers, wide frame", "label", 2_000)(partial(on_a_frame, numbers, loss="squared"))
case("numbers, long frame from a crowd", "label", 2_000)(from_a_crowd)
case("open answers, array", "label", 2_000)(partial(on_an_array, answers, classes="open"))
case("open answers as text, wide frame", "label", 2_000)(
    partial(on_a_frame, worded, classes="open")
)
case("`adjudge label --loss absolute`", "adjudge label", 2_000)(
    lambda n: on_a_file(numbers, n, "--loss", "absolute")
)
case("`adjudge label --classes open`", "adjudge label", 2_000)(
    lambda n: on_a_file(worded, n, "--classes", "open")
)

"""Means of graded systems: 50 systems, five judges and up to 2,000 human answers."""

from functools import partial

import numpy as np
import pandas as pd
from case import Command, case

import adjudge

K, ROLES = 50, {"by": "system", "paired_on": "prompt", "scale": (1, 5)}


def graded(n):
    rng = np.random.default_rng(0)
    system, prompt = np.arange(n) % K, np.arange(n) // K
    quality = rng.normal(3, 0.4, K)[system] + rng.normal(size=n)
    table = {"system": np.array([f"model-{j}" for j in range(K)], object)[system], "prompt": prompt}
    for judge in range(5):
        table[f"judge-{judge}"] = np.clip(np.rint(quality + rng.normal(size=n)), 1, 5)
    gold = pd.Series(np.clip(np.rint(quality), 1, 5), name="label").rename_axis("item")
    return pd.DataFrame(table).rename_axis("item"), gold.sample(min(n // 10, 2_000), random_state=0)


def pairs(n):
    rng = np.random.default_rng(0)
    first = rng.integers(K, size=n)
    second, strength = (first + rng.integers(1, K, n)) % K, rng.normal(size=K)
    lead = strength[first] - strength[second] + rng.logistic(size=n)
    judged = np.where(lead + rng.normal(size=n) > 0, "a", "b")
    gold = pd.Series(np.where(lead > 0, "a", "b")).sample(min(n // 10, 2_000), random_state=0)
    return pd.DataFrame({"one": first, "other": second, "judge": judged}), gold


def with_verdict(votes, gold, **roles):
    board = adjudge.evaluate(votes, gold, **roles)
    return board.to_frame(), board.verdict


def ppi(n):
    from ppi_py import ppi_mean_ci

    votes, gold = graded(n)

    def job():
        table = votes.assign(guess=votes.filter(like="judge").mean(axis=1), gold=gold)
        return [
            ppi_mean_ci(
                known["gold"].to_numpy(), known["guess"].to_numpy(), part["guess"].to_numpy()
            )
            for _, part in table.groupby("system")
            if len(known := part.dropna())
        ]

    return job


@case("`evaluate`, 50 systems", ("evaluate", "Leaderboard"), 10_000, peers={"ppi-python": ppi})
def systems(n):
    return partial(with_verdict, *graded(n), **ROLES)


@case("`evaluate`, pairs of 50 systems", "evaluate", 10_000)
def preferences(n):
    return partial(with_verdict, *pairs(n), versus=("one", "other"), sources=["judge"])


@case("`next_items` of a leaderboard", "Leaderboard", 10_000)
def upcoming(n):
    return adjudge.evaluate(*graded(n), **ROLES).next_items


@case("`adjudge evaluate --report`", "adjudge evaluate", 10_000)
def command(n):
    votes, gold = graded(n)
    votes.to_csv("votes.csv")
    gold.to_csv("gold.csv")
    roles = "--by", "system", "--paired-on", "prompt", "--scale", 1, 5
    return Command("evaluate", "votes.csv", "--gold", "gold.csv", *roles, "--report", "report.html")

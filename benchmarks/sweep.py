"""A seeded search for tables on which the default model loses clearly to majority vote.

Run: python benchmarks/sweep.py [--tables 1000] [--seed 0] [--stated]

Each table takes one level of every factor below at random. They come from a simpler generator than
the one that the model was trained on. With `--stated` the model is also told a rough class balance,
and is compared with itself. A loss is clear if it is over two points, a fifth of the other's error
and four standard errors. Only items with a vote and without gold count.
"""

import argparse

import numpy as np
import pandas as pd
from panels import geometric_mean, print_table
from scipy.special import ndtri

import adjudge

FACTORS = {
    "kind": ["voters", "biased voters", "rules", "rules and voters"],
    "classes": [2, 2, 3, 5, 10, 30],
    "sources": [3, 5, 10, 40, 300],
    "balance": ["even", "uneven", "one rare", "one dominant"],
    "coverage": [1.0, 0.5, 0.15],
    "dependence": ["none", "hard items", "a clique", "copies"],
    "gold": [0, 0, 10, 30, 100],
    "items": [400, 3_000],
}


def shares_of(balance, k):
    weights = {
        "even": np.ones(k),
        "uneven": 4.0 ** -np.linspace(0, 1, k),
        "one rare": np.r_[np.ones(k - 1), 0.03],
        "one dominant": np.r_[6.0 * (k - 1), np.ones(k - 1)],
    }[balance]
    return weights / weights.sum()


def make_table(rng, kind, classes, sources, balance, coverage, dependence, items, **_):
    """Votes and the truth. Dependent sources share the noise that decides their mistakes."""
    k, m, n = classes, sources, items
    truth = rng.choice(k, (n, 1), p=shares_of(balance, k))
    shared = np.full(m, 0.6 * (dependence == "hard items"))
    if dependence in ("a clique", "copies"):
        shared[: max(m // 3, 2)] = 0.8 if dependence == "a clique" else 1.0
    noise = shared * rng.normal(size=(n, 1)) + np.sqrt(1 - shared**2) * rng.normal(size=(n, m))
    like = np.where(shared == 1, 0, np.arange(m))  # a copy has its original's traits

    guess = np.where(rng.random((n, m)) < shared, *(rng.integers(k, size=(n, w)) for w in (1, m)))
    if kind == "biased voters":
        guess = np.where(rng.random((n, m)) < 0.6, rng.integers(k, size=m), guess)[:, like]
    votes = np.where(noise < ndtri(rng.uniform(0.25, 0.85, m))[like], truth, guess)
    coverage = min(coverage, 8 * coverage / m + (m <= 40))
    votes[(rng.random((n, m)) > max(coverage, 1.5 / m))[:, like]] = -1

    side = (rng.permutation(max(m, k)) % k)[like]
    hit = rng.uniform(0.3, 0.9, m) * min(1, max(coverage, 0.3) * 3 * k / m)
    miss = hit / (rng.uniform(2, 12, m) * (k - 1))
    fired = np.where(noise < ndtri(np.where(truth == side, hit[like], miss[like])), side, -1)
    is_rule = np.arange(m) < {"rules": m, "rules and voters": m // 2}.get(kind, 0)
    return np.where(is_rule, fired, votes), truth[:, 0]


def compare(seed, number, stated):
    rng = np.random.default_rng([seed, number])
    case = {name: levels[rng.integers(len(levels))] for name, levels in FACTORS.items()}
    votes, truth = make_table(rng, **case)
    gold = np.where(rng.permutation(len(truth)) < case["gold"], truth, -1)
    options = {"classes": range(case["classes"]), "certify": False}
    ours = adjudge.label(votes, gold, **options).labels != truth
    if stated:
        shares = shares_of(case["balance"], case["classes"])
        rough = shares * np.exp(rng.normal(0, 0.2, len(shares)))
        options["class_balance"] = dict(enumerate(rough / rough.sum()))
        ours, theirs = adjudge.label(votes, gold, **options).labels != truth, ours
    else:
        tallies = (votes[:, :, None] == np.arange(case["classes"])).sum(axis=1)
        theirs = (tallies + rng.random(tallies.shape) / 2).argmax(axis=1) != truth
    scored = (votes >= 0).any(axis=1) & (gold < 0)
    ours, theirs = ours[scored] * 1.0, theirs[scored] * 1.0
    margin = max(0.02, theirs.mean() / 5, 4 * (ours - theirs).std() / np.sqrt(len(ours)))
    found = {"ours": ours.mean(), "theirs": theirs.mean()}
    return {"table": number, **case, **found, "loses": ours.mean() - theirs.mean() > margin}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stated", action="store_true")
    options = parser.parse_args()
    runs = pd.DataFrame(compare(options.seed, i, options.stated) for i in range(options.tables))
    runs["ratio"] = (runs["ours"] + 0.002) / (runs["theirs"] + 0.002)
    groups = [("all", runs)] + [
        (f"{factor}: {level}", part)
        for factor in ("kind", "balance", "gold")
        for level, part in runs.groupby(factor)
    ]
    print_table(
        ["tables", "count", "error ratio", "clear losses"],
        [[name, len(x), geometric_mean(x["ratio"]), x["loses"].sum()] for name, x in groups],
    )
    lost = runs[runs["loses"]].drop(columns="loses").sort_values("ratio", ascending=False)
    print_table(lost.columns, lost.itertuples(index=False))


if __name__ == "__main__":
    main()

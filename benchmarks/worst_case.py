"""The worst-case methods: speed against the textbook forms, scale, and bounds on real panels.

    python benchmarks/worst_case.py speed | scale | panels FOLDER [DRAWS]

FOLDER holds .npz panels with the arrays item, source, vote and gold (-1 where unknown) and the
numbers n_sources and n_classes. Times are CPU seconds; set OMP_NUM_THREADS=1.
"""

import sys
import time
from itertools import combinations, islice

import numpy as np
import pandas as pd
import worst_case_reference as ref
from panels import read_panels

import adjudge
from adjudge.aggregate.worst_case import amcl, pgmv
from adjudge.aggregate.worst_case.adversary import Adversary
from adjudge.aggregate.worst_case.fit import fit_worst_case
from adjudge.aggregate.worst_case.intervals import measure
from adjudge.losses import ZeroOne
from adjudge.votes import Gold

METHODS = ("auto", "pgmv", "minimax", "amcl")


def timed(job):
    """The result, and the mean time of as many runs as fill half a second."""
    start, runs = time.process_time(), 0
    while not runs or time.process_time() - start < 0.5:
        value, runs = job(), runs + 1
    return value, (time.process_time() - start) / runs


def problem(n_items, n_sources, n_classes, n_gold=1000, **kind):
    table, truth = ref.correlated_votes(n_items + n_gold, n_sources, n_classes, **kind)
    rest = table.take(slice(n_gold, None))
    return rest, measure(table.take(slice(n_gold)), truth[:n_gold], rest, 0.05), truth[n_gold:]


def compare(name, textbook, fast, scale=1.0):
    (expected, slow), (found, quick) = timed(textbook), timed(fast)
    print(
        f"{name}: {slow * scale:.2f} s against {quick:.4f} s, {slow * scale / quick:.0f}×; "
        f"ours − textbook = {np.max(found - expected):+.1e}",
        flush=True,
    )


def speed():
    table, intervals, _ = problem(10_000, 10, 5, soft=True)
    costs = ref.brier(ref.spread_out(table).mean(axis=1))
    compare(
        "Adversary, 10,000 items, 10 soft sources, 5 classes",
        lambda: ref.worst(table, intervals, costs)[0],
        lambda: Adversary(table, intervals).worst(costs).bound,
    )

    table, intervals, _ = problem(2000, 36, 2)
    apart = (table.codes[:, :, None] != table.codes[:, None]).mean(axis=0)
    some = [list(triple) for triple in islice(combinations(range(36), 3), 595)]
    compare(
        "All 7,140 triples of 36 sources (the textbook's time from 595 of them)",
        lambda: [ref.majority(apart[t][:, t], intervals.low[t], intervals.high[t]) for t in some],
        lambda: [pgmv.triple_errors(apart, intervals, i) for i in range(34)][0][  # noqa: RUF015
            np.triu_indices(35, 1)
        ],
        scale=12,
    )

    table, intervals, _ = problem(500, 5, 5, soft=True)
    compare(
        "Brier mixture, 500 items, 5 sources, 5 classes, 500 steps",
        lambda: ref.descend(table, intervals, *ref.mixture_problem(table), 500, ref.onto_simplex),
        lambda: amcl.brier_mixture(Adversary(table, intervals))[1],
    )

    table, intervals, truth = problem(200, 5, 5, soft=True)
    features = np.eye(5)[truth] + 0.5 * np.random.default_rng(0).normal(size=(200, 5))
    design = np.column_stack([(features - features.mean(0)) / features.std(0), np.ones(200)])

    def softmax():
        adversary = Adversary(table, intervals)
        rule, bound = amcl.softmax_model(adversary, features, "cross-entropy", 0.01, None)
        return bound + 0.005 * (rule.coefficients**2).sum()

    compare(
        "Softmax, 200 items, 400 steps",
        lambda: ref.descend(table, intervals, *ref.softmax_problem(design, 5), 400, penalty=0.01),
        softmax,
    )


def scale(class_counts=(2, 5, 10)):
    for k in class_counts:
        table, truth = ref.correlated_votes(100_000, 30, k)
        gold = Gold(np.arange(1000), truth[:1000], np.zeros(1000, np.int8))
        rng = np.random.default_rng(0)
        features = rng.normal(size=(k, 32))[truth] + 2 * rng.normal(size=(100_000, 32))
        jobs = [("pgmv", None)] * (k == 2) + [("minimax", None), ("amcl", None), ("amcl", features)]
        for method, given in jobs:
            start = time.process_time()
            fit = fit_worst_case(method, table, gold, ZeroOne().over(range(k)), features=given)
            print(
                f"100,000 × 30, {k} classes, {method}{'' if given is None else ' on 32 features'}:",
                f"{time.process_time() - start:.1f} s, bound {fit.certificate.bound:.3f}",
                flush=True,
            )


def one_run(method, votes, shown, n_classes):
    """The labels and the certificate, or None where the method does not take these votes."""
    if method == "pgmv" and (n_classes > 2 or (votes < 0).any()):
        return None
    result = adjudge.label(votes, shown, method=method, classes=range(n_classes))
    return np.asarray(result.labels), result.certificate


def panels(folder, draws=3):
    """Each panel keeps at most 3,000 of its items with answers, so that every label is scored."""
    rows = []
    for panel in read_panels(folder):
        rng = np.random.default_rng(0)
        kept = rng.permutation(np.flatnonzero(panel.truth >= 0))[:3000]
        votes, truth = panel.votes[kept], panel.truth[kept]
        votes = votes[:, (votes >= 0).any(axis=0)]
        for budget in [b for b in (100, 300) if 2 * b <= len(truth)] * int(draws):
            shown = np.where(rng.permutation(len(truth)) < budget, truth, -1)
            for method in METHODS:
                try:
                    run = one_run(method, votes, shown, len(panel.classes))
                except adjudge.InputError as error:
                    print(panel.name, method, error)
                    run = truth, None
                if run is not None:
                    error = (run[0] != truth)[shown < 0].mean() if run[1] else np.nan
                    bound = run[1].bound if run[1] else np.nan
                    rows.append((panel.name, budget, method, error, bound))
    runs = pd.DataFrame(rows, columns=["panel", "gold", "method", "error", "bound"])
    runs["missed"], runs["none"] = runs.error > runs.bound, runs.bound.isna()
    runs["kind"] = runs.panel.str.split("-").str[0]
    runs.loc[runs.panel.isin(runs.panel[runs.method == "pgmv"]), "full"] = "binary, complete"
    for by in ("panel", "kind", "full"):
        means = runs.pivot_table(["error", "bound"], [by, "gold"], "method")
        print(means.round(3).to_string())
    print(runs.groupby("method").agg({"panel": "size", "missed": "sum", "none": "sum"}))


if __name__ == "__main__":
    {"speed": speed, "scale": scale, "panels": panels}[sys.argv[1]](*sys.argv[2:])

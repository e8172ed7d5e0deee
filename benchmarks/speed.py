"""The whole job, gold and certificate included, beside Snorkel and crowd-kit in the same run.

Run: python benchmarks/speed.py [--peers PYTHON] [--limit SECONDS] [TABLE ...]

PYTHON is the interpreter of an environment with snorkel and crowd-kit. Each tool runs in its own
process, after a warm-up, on input that is already in the form that it wants. Times are CPU
time: the best of three, or of one where that takes over five seconds.
"""

import argparse
import json
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
from panels import print_table

# items, sources, classes, votes on each item
TABLES = {
    "small": (2_000, 10, 2, 10),
    "judges": (1_000_000, 8, 2, 8),
    "rules": (500_000, 60, 4, 6),
    "classes": (200_000, 10, 100, 10),
    "forty classes": (100_000, 6, 40, 6),
    "crowd": (50_000, 3_000, 5, 8),
}


def simulate(n_items, n_sources, n_classes, per_item):
    """Votes, 200 gold labels and the truth. Half of all mistakes go to one lure for each item."""
    rng = np.random.default_rng(0)
    truth, lure = rng.integers(n_classes, size=(2, n_items, 1))
    step = rng.integers(1, n_sources // per_item + 1, (n_items, 1))
    voters = (rng.integers(n_sources, size=(n_items, 1)) + step * np.arange(per_item)) % n_sources
    knows = rng.random(voters.shape) < rng.uniform(0.5, 0.9, n_sources)[voters]
    guess = np.where(
        rng.random(voters.shape) < 0.5, lure, rng.integers(n_classes, size=voters.shape)
    )
    votes = np.full((n_items, n_sources), -1, np.int8)
    np.put_along_axis(votes, voters, np.where(knows, truth, guess), axis=1)
    return votes, np.where(rng.permutation(n_items) < 200, truth[:, 0], -1), truth[:, 0]


def as_long(votes):
    task, worker = np.nonzero(votes >= 0)
    return pd.DataFrame({"task": task, "worker": worker, "label": votes[task, worker]})


def prepare(tool, votes, gold, n_classes):
    """The job, as a function that returns the labels."""
    if tool == "adjudge":
        import adjudge

        return lambda: adjudge.label(votes, gold).labels
    if tool == "Snorkel":
        from snorkel.labeling.model import LabelModel

        def snorkel():
            model = LabelModel(n_classes, verbose=False)
            model.fit(votes, progress_bar=False, seed=0)
            return model.predict_proba(votes).argmax(axis=1)  # many times faster than predict

        return snorkel
    from crowdkit.aggregation import DawidSkene

    long, known = as_long(votes), pd.Series(gold)[gold >= 0]
    return lambda: DawidSkene().fit_predict(long, known).sort_index().to_numpy()


def timed(job):
    times = []
    while len(times) < 3 and sum(times) < 5:
        start = time.process_time()
        outcome = job()
        times.append(time.process_time() - start)
    return min(times), outcome


def measure(tool, table):
    prepare(tool, *simulate(*TABLES["small"])[:2], 2)()
    votes, gold, truth = simulate(*TABLES[table])
    job = prepare(tool, votes, gold, TABLES[table][2])
    seconds, labels = timed(job)
    found = {"seconds": seconds, "error": float(np.mean((labels != truth)[gold < 0]))}
    if tool == "adjudge":
        tracemalloc.start()
        job()
        found["memory"] = (
            f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} ({votes.nbytes / 1e6:.0f})"
        )
    return found


def in_a_process(python, tool, table, limit):
    try:
        command = [python, __file__, "--tool", tool, table]
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit, check=True)
    except subprocess.TimeoutExpired:
        return {"failure": f"over {limit} s"}
    except subprocess.CalledProcessError:
        return {"failure": "fails"}
    return json.loads(done.stdout.splitlines()[-1])


def compare(tables, peers, limit):
    tools = {"adjudge": sys.executable} | ({"Snorkel": peers, "crowd-kit": peers} if peers else {})

    def row(table):
        ours, *theirs = runs = [in_a_process(tools[tool], tool, table, limit) for tool in tools]
        cells = [
            run.get("failure") or f"{run['seconds']:.3g} s, {run['error']:.2%}" for run in runs
        ]
        best = min((run["seconds"] for run in theirs if "seconds" in run), default=None)
        return [table, *cells, f"{best / ours['seconds']:.1f}" if best else "–", ours["memory"]]

    print_table(["time, error", *tools, "times as fast", "peak MB (input)"], map(row, tables))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--peers")
    parser.add_argument("--limit", type=int, default=120)
    parser.add_argument("--tool", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.tool:
        print(json.dumps(measure(options.tool, *options.tables)))
    else:
        compare(options.tables, options.peers, options.limit)

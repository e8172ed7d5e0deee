"""The zero-shot limit: speed against the textbook programme, real tables, and real detectors.

    python benchmarks/zeroshot.py tables FOLDER [SECONDS] | digits

FOLDER holds awa2_unseen.csv, awa2_all.csv, apy_unseen.csv and cub_unseen.csv, each with a row per
class. Times, and the time limit, are in CPU seconds; set OMP_NUM_THREADS=1.
"""

import runpy
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from adjudge.zeroshot import attribute_table, lower_bound


def textbook(table, priors):
    """The highest Bayes error, over the joint distributions of the class and all the attributes."""
    k, d = table.shape
    corners = np.array(list(product([0, 1], repeat=d))).reshape(2**d, d)
    moments = sparse.kron(np.vstack([np.ones(2**d), corners.T]), sparse.eye(k))
    found = linprog(
        np.repeat([0, 1], [k * 2**d, 2**d]),
        sparse.hstack([sparse.eye(k * 2**d), -sparse.kron(sparse.eye(2**d), np.ones((k, 1)))]),
        np.zeros(k * 2**d),
        sparse.hstack([moments, sparse.csr_array((moments.shape[0], 2**d))]),
        np.append(priors, table.T * priors),
    )
    return 1 - found.fun


def report(name, table, seconds=30.0):
    start = time.process_time()
    limit = lower_bound(table, time_limit=seconds)
    took = time.process_time() - start
    print(f"{name}: {limit.low:.7f} to {limit.high:.7f} in {took:.2f} s", flush=True)
    return took


def tables(folder, seconds=30):
    time.monotonic = time.process_time  # so that other work on the machine does not use it up

    def read(name):
        return attribute_table(Path(folder) / f"{name}.csv").chances

    report("AwA2 unseen, 10 × 85", read("awa2_unseen"))
    report("aPY unseen, 12 × 64", read("apy_unseen"))
    report("CUB unseen, first 12 × 312", read("cub_unseen")[:12])
    report("AwA2, first 24 × 85", read("awa2_all")[:24])
    fast = report("AwA2 unseen, first 15 attributes", read("awa2_unseen")[:, :15])
    start = time.process_time()
    value = textbook(read("awa2_unseen")[:, :15], np.full(10, 0.1))
    slow = time.process_time() - start
    print(f"  the textbook programme: {value:.7f} in {slow:.1f} s, {slow / fast:.0f}×")
    report("AwA2, 50 × 85", read("awa2_all"), float(seconds))
    report("CUB unseen, 50 × 312", read("cub_unseen"), float(seconds))


def digits():
    """The example, on twenty random choices of the five digits that the detectors see."""
    example = runpy.run_path(Path(__file__).parents[1] / "examples" / "zero_shot_digits.py")
    rng, rows = np.random.default_rng(0), []
    for _ in range(20):
        limit, errors, pairs = example["experiment"](rng.permutation(10)[:5])
        correlation = pairs.error.corr(pairs.confused, method="spearman")
        rows.append([limit.low, *errors.values(), correlation, pairs.confused.argmax() < 3])
    names = ["limit", *errors, "rank correlation", "the most confused pair is in the top 3"]
    for name, column in zip(names, np.transpose(rows), strict=True):
        print(f"{name}: mean {column.mean():.3f}, from {column.min():.3f} to {column.max():.3f}")


if __name__ == "__main__":
    {"tables": tables, "digits": digits}[sys.argv[1]](*sys.argv[2:])

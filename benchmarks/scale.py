"""Time and memory of `adjudge label`, from a cold start to the written labels, on large tables.

Run: python benchmarks/scale.py [--votes N ...] [--shapes NAME ...] [--keep FOLDER]

The tables are simulated, with three classes and 1,000 known answers. They need PyArrow, and up to
a gigabyte of temporary disk for 100 million votes.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

SHAPES = ("wide", "wide-text", "long", "long-shuffled", "csv")
VOTES_PER_FILE, WORKERS = 5_000_000, 1_000
WORDS = ["negative", "neutral", "positive"]


def simulate(shape, n_votes, folder):
    """Wide tables have 10 sources (the CSV has 8); long ones have 5 votes an item."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)
    is_long, is_text = shape.startswith("long"), shape in ("wide-text", "csv")
    width = 5 if is_long else 8 if shape == "csv" else 10
    n_items, skill = n_votes // width, rng.uniform(0.3, 0.8, WORKERS)
    truth = rng.integers(3, size=n_items, dtype=np.int8)

    def ids(items):
        return pa.array([f"doc-{item:08d}" for item in items.tolist()] if is_text else items)

    def named(codes):
        return pa.array(WORDS).take(codes) if is_text else pa.array(codes)

    def said(items, sources):
        guesses = rng.integers(3, size=len(items), dtype=np.int8)
        return named(np.where(rng.random(len(items)) < skill[sources], truth[items], guesses))

    (folder / "votes").mkdir(parents=True)
    plain = pa.csv.WriteOptions(quoting_style="none")
    known = rng.choice(n_items, 1_000, replace=False)
    gold = pa.table({"item": ids(known), "label": named(truth[known])})
    pa.csv.write_csv(gold, folder / "gold.csv", plain)
    rows = rng.permutation(n_items * width) if shape == "long-shuffled" else None
    n_files = 1 if shape == "csv" else -(-n_votes // VOTES_PER_FILE)
    # Files end where they will, so in a long table some items lie across two.
    ends = np.linspace(0, n_items * width if is_long else n_items, n_files + 1).astype(int)
    ends[1:-1] += 2
    for number in range(n_files):
        some = np.arange(ends[number], ends[number + 1])
        if is_long:
            items, turns = np.divmod(some if rows is None else rows[some], width)
            workers = (items * 7 + turns * (1 + items % 199)) % WORKERS
            columns = {"item": items, "worker": workers, "label": said(items, workers)}
        else:
            columns = {"id": ids(some)} | {f"judge {j}": said(some, j) for j in range(width)}
        if shape == "csv":
            pa.csv.write_csv(pa.table(columns), folder / "votes.csv", plain)
        else:
            pq.write_table(pa.table(columns), folder / "votes" / f"part-{number}.parquet")


def measure(shape, folder):
    """Seconds on the clock, CPU seconds and the peak of resident memory in megabytes."""
    votes, out = ("votes.csv", "labels.csv") if shape == "csv" else ("votes", "labels.parquet")
    command = [sys.executable, "-m", "adjudge", "label", votes, "--gold", "gold.csv", "--out", out]
    start = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{shape} failed")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--votes", type=int, nargs="+", default=[25_000_000, 100_000_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the tables")
    arguments = parser.parse_args()
    print("| table | votes | seconds | CPU seconds | peak MB |\n|---|---|---|---|---|")
    for shape in arguments.shapes:
        for n_votes in [8_000_000] if shape == "csv" else arguments.votes:
            with TemporaryDirectory() as scratch:
                folder = (arguments.keep or Path(scratch)) / f"{shape}-{n_votes}"
                # A child's peak starts at its parent's, so the parent must stay small.
                with ProcessPoolExecutor(1) as pool:
                    if not folder.exists():
                        pool.submit(simulate, shape, n_votes, folder).result()
                wall, cpu, peak = measure(shape, folder)
            print(f"| {shape} | {n_votes:,} | {wall:.1f} | {cpu:.1f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()

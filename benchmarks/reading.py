"""How long the way in and the way out take, beside pandas doing only the file's part of the job.

Run: python benchmarks/reading.py [ROWS]. Times are CPU seconds, the best of three, without imports.
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from adjudge.io import load_votes, read, write_table
from adjudge.votes import hash_ids

CLASSES = np.array(["negative", "neutral", "positive", None], object)


def seconds(job):
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def report(name, ours, theirs=None):
    peer = f"{seconds(theirs):.3f}" if theirs else ""
    print(f"| {name} | {seconds(ours):.3f} | {peer} |", flush=True)


def main(n_rows, folder):
    rng = np.random.default_rng(0)
    ids = np.array([f"doc-{number:07d}" for number in range(n_rows)], object)
    matrix = rng.integers(-1, 3, (n_rows, 8), np.int8)
    crowd = rng.integers(-1, 5, (n_rows // 20, 3_000), np.int8)
    gold = np.where(rng.random(n_rows) < 200 / n_rows, 1, -1)
    wide = {"id": ids} | {f"judge {j}": CLASSES[matrix[:, j]] for j in range(8)}
    row = np.arange(n_rows)
    workers = np.array([f"worker-{number}" for number in range(900)], object)
    long = {
        "item": ids[row // 5],
        "worker": workers[(row // 5 * 7 + row % 5 * 13) % 900],
        "label": CLASSES[rng.integers(3, size=n_rows)],
    }
    labels = {"item": ids, "label": long["label"], "confidence": rng.random(n_rows).round(4)}

    print("| job | adjudge | pandas |\n|---|---|---|")
    report(f"int8 array, {n_rows:,} × 8, with gold", partial(load_votes, matrix, gold))
    report(f"int8 array, {len(crowd):,} × 3,000", partial(load_votes, crowd))
    report("hash the text ids", partial(hash_ids, ids, 0))
    for name, columns in ("wide", wide), ("long", long):
        report(f"{name} pandas frame", partial(load_votes, pd.DataFrame(columns)))
        for suffix, peer in ("csv", pd.read_csv), ("parquet", None):
            write_table(path := folder / f"{name}.{suffix}", columns)
            report(f"read {name} {suffix}", partial(read, path), peer and partial(peer, path))
    write_table(path := folder / "long.jsonl", long)
    report("read long jsonl", partial(read, path), partial(pd.read_json, path, lines=True))
    frame = pd.DataFrame(labels)
    peers = {
        "csv": partial(frame.to_csv, index=False),
        "jsonl": partial(frame.to_json, orient="records", lines=True),
        "parquet": None,
    }
    for suffix, peer in peers.items():
        path = folder / f"labels.{suffix}"
        report(f"write {suffix}", partial(write_table, path, labels), peer and partial(peer, path))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Path(scratch))

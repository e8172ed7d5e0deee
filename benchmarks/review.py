"""Measure `adjudge review` with a simulated reviewer who knows every answer.

python benchmarks/review.py wait        how long each next item takes, on a million items
python benchmarks/review.py wait-by     the same, while two systems are compared
python benchmarks/review.py coverage    how often any bound that was shown is false
"""

import json
import subprocess
import sys
import time
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd

import adjudge
from adjudge.cli.review import job_for
from adjudge.review.gold_file import GoldFile
from adjudge.review.job import Destinations
from adjudge.review.session import Session
from adjudge.votes.gold import CANNOT_TELL

NAMES = np.array(["ham", "spam", "virus"], object)


def write_votes(n, shared_error):
    """Five judges who are all misled on some items. Gives the truth, and which those are."""
    rng = np.random.default_rng(0)
    truth, misleads = rng.integers(3, size=n), rng.random(n) < shared_error
    slips = rng.integers(1, 3, (n, 5)) * (rng.random((n, 5)) < [0.1, 0.15, 0.2, 0.25, 0.3])
    votes = pd.DataFrame(NAMES[((truth + misleads)[:, None] + slips) % 3]).add_prefix("judge")
    ids = [f"mail-{row}" for row in range(n)]
    votes["system"] = np.resize(["old", "new"], n)
    votes.assign(item=ids, text=[f"The text of {i}" for i in ids]).to_csv("votes.csv", index=False)
    return NAMES[truth], misleads


def wait(flags, n=1_000_000, n_answers=130, pause=0.1):
    """From sending an answer to having the next item, with the real command behind it."""
    truth = write_votes(n, 0.02)[0]
    line = f"-m adjudge review votes.csv --gold gold.csv --no-browser {flags}"
    began, opener = time.perf_counter(), build_opener(ProxyHandler({}))
    with subprocess.Popen(
        [sys.executable, *line.split()], stdout=subprocess.PIPE, text=True
    ) as run:
        try:
            address = next(text for text in run.stdout if text.startswith("Open")).split()[1]
            print(f"The page opens after {time.perf_counter() - began:.1f} s.")
            origin = f"http://{urlsplit(address).netloc}"

            def post(action, **body):
                data = json.dumps({"tab": "one", **body}).encode()
                headers = {"Origin": origin, "Content-Type": "application/json"}
                with opener.open(Request(address + action, data, headers)) as reply:
                    return json.load(reply)

            view, waits = post("view"), []
            for _ in range(n_answers):
                question, began = view["question"], time.perf_counter()
                view = post(
                    "answer", row=question["row"], answer=truth[question["row"]], annotator=""
                )
                waits.append((question["purpose"], 1000 * (time.perf_counter() - began)))
                time.sleep(pause)
        finally:
            run.terminate()
    table = pd.DataFrame(waits, columns=["purpose", "ms"]).groupby("purpose")["ms"]
    print(table.describe([0.5, 0.95]).round(1), *view["progress"]["sentences"], sep="\n")


def coverage(n=1_000, n_runs=60, confidence=0.8, max_error=0.15):
    """The reviewer cannot tell one misleading item in five. Each tenth answer is a look."""
    truth, misleads = write_votes(n, 0.08)
    said = np.where(misleads & (np.arange(n) % 5 == 0), CANNOT_TELL, truth)
    failures, accepted = np.zeros(2, int), []
    for seed in range(n_runs):
        options = {"confidence": confidence, "max_error": max_error, "seed": seed}
        Path("gold.csv").unlink(missing_ok=True)
        outputs = Destinations(Path("labels.csv"), Path("report.html"))
        with closing(GoldFile(Path("gold.csv"))) as file:
            session = Session(job_for(Path("votes.csv"), dict(options), outputs, None, file), file)
            while not session.outcome:
                for _ in range(min(10, session.view("one").n_left)):
                    row = session.view("one").question.row
                    session.answer("one", row, said[row])
                session.refresh()
            looks = session.view("one").history
        result = adjudge.label("votes.csv", "gold.csv", anytime=True, **options)
        rows = pd.read_csv("gold.csv").query("label != @CANNOT_TELL")["item"].str[5:].astype(int)
        wrong = NAMES[result.fitted.decide(result.task.evidence).codes] != truth
        is_false = (np.delete(wrong, rows[rows.index < k]).mean() > bound for k, bound in looks)
        taken = result.acceptance.accepted
        failures += any(is_false), wrong[taken].sum() > max_error * taken.sum()
        accepted.append(taken.sum() / (~result.is_gold).sum())
    print(f"{n_runs} reviews at {confidence:.0%} confidence, of labels {wrong.mean():.1%} wrong.")
    print(f"Some bound was false in {failures[0]}, and the accepted labels in {failures[1]}.")
    print(f"On average {np.mean(accepted):.0%} of the labels were accepted.")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        flags = {"wait": "--max-error 0.05", "wait-by": "--by system --positive ham"}
        coverage() if sys.argv[1] == "coverage" else wait(flags[sys.argv[1]])

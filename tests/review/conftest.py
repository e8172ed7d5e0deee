from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adjudge.cli.review import job_for
from adjudge.review.gold_file import GoldFile
from adjudge.review.job import Destinations
from adjudge.review.session import Session

CLASSES = np.array(["ham", "spam", "virus"])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def mail(sim):
    """Writes votes.csv, and gives the true label in each row."""

    def write(n=600, accuracies=(0.9, 0.85, 0.8, 0.7), **columns):
        truth = sim.truth(n, (3, 2, 1))
        votes = CLASSES[sim.votes(truth, accuracies, 3)]
        table = {
            "item": [f"m{row}" for row in range(n)],
            "text": [f"Mail {row}" for row in range(n)],
        }
        table |= {f"judge{j}": column for j, column in enumerate(votes.T)} | columns
        pd.DataFrame(table).to_csv("votes.csv", index=False)
        return CLASSES[truth].tolist()

    return write


@pytest.fixture
def start():
    """Opens a review of votes.csv and gold.csv, after closing the one before."""
    with ExitStack() as stack:

        def open_review(audit=None, **flags):
            stack.close()
            file = stack.enter_context(closing(GoldFile(Path("gold.csv"))))
            outputs = Destinations(Path("out.csv"), Path("report.html"))
            flags["gold"] = "gold.csv" if file.earlier else None
            return Session(job_for(Path("votes.csv"), flags, outputs, audit, file), file)

        yield open_review

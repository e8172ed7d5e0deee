"""A real panel to try things on: classifiers for related tasks vote on handwritten digits.

The images are the UCI optical digits by Alpaydin and Kaynak, which scikit-learn ships.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from adjudge.errors import InputError
from adjudge.io import write_table
from adjudge.labelling.result import Result

DESCRIPTION = (
    "Seven classifiers vote on handwritten digits. Each was trained for a related task: only some "
    "of the digits, or only half of each image."
)
_N_TRAINING, _N_GOLD = 400, 200
_PIXELS = np.arange(64).reshape(8, 8)
# For each source, the digits that it was trained on and the pixels that it sees.
_TASKS = {
    "digits 0-4": (range(5), _PIXELS),
    "digits 5-9": (range(5, 10), _PIXELS),
    "even digits": (range(0, 10, 2), _PIXELS),
    "round digits": ((0, 3, 6, 8, 9), _PIXELS),
    "top half": (range(10), _PIXELS[:4]),
    "bottom half": (range(10), _PIXELS[4:]),
    "left half": (range(10), _PIXELS[:, :4]),
}


@dataclass(frozen=True, eq=False)
class DigitsPanel:
    """Votes by item, a random sample of the answers, and all the answers to score with."""

    votes: pd.DataFrame
    gold: pd.Series
    truth: pd.Series

    def error(self, result: Result) -> float:
        """The share of wrong labels among the items without gold."""
        wrong = self.truth != result.labels
        return float(wrong.drop(self.gold.index).mean())

    def write(self, folder: Path, *, overwrite: bool = False) -> None:
        """Write votes.csv, gold.csv and truth.csv, unless one is there already."""
        tables = {
            folder / f"{name}.csv": getattr(self, name) for name in ("votes", "gold", "truth")
        }
        if not overwrite and (taken := [path for path in tables if path.exists()]):
            raise InputError(f"{str(taken[0])!r} exists. Name another folder, or give `overwrite`.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{str(folder)!r} cannot be made: {error.strerror}.") from error
        for path, table in tables.items():
            write_table(
                path,
                {name: c.to_numpy() for name, c in table.reset_index().items()},
                overwrite=overwrite,
            )


def digits_panel() -> DigitsPanel:
    """Train the sources on some of the images, and let them vote on the others."""
    images, digits = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    training, items = np.split(rng.permutation(len(digits)), [_N_TRAINING])
    items, votes = np.sort(items), {}
    for name, (known, pixels) in _TASKS.items():
        view, rows = images[:, pixels.ravel()] / 16, training[np.isin(digits[training], known)]
        classifier = LogisticRegression(max_iter=500).fit(view[rows], digits[rows])
        votes[name] = classifier.predict(view[items])
    ids = pd.Index([f"image-{item}" for item in items], name="item")
    truth = pd.Series(digits[items], ids, name="label")
    gold = truth.iloc[np.sort(rng.choice(len(items), _N_GOLD, replace=False))]
    return DigitsPanel(pd.DataFrame(votes, ids), gold, truth)

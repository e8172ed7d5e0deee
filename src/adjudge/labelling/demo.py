"""The data of the two demos: real classifiers on handwritten digits, and simulated judges.

The images are the UCI optical digits by Alpaydin and Kaynak, which scikit-learn ships.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from adjudge.errors import InputError
from adjudge.io import write_table
from adjudge.labelling.result import Result

_N_TRAINING, _N_GOLD, _N_PROMPTS = 400, 200, 500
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
# For each system, the mean quality and the mean length of its outputs.
_SYSTEMS = {"concise": (0.9, -0.5), "baseline": (0.4, 0.0), "verbose": (0.0, 1.0)}
# For each judge, how lenient it is, how much it rewards length, and the size of its own noise.
_JUDGES = {
    "strict (simulated)": (-0.2, 0.7, 0.3),
    "lenient (simulated)": (0.4, 0.9, 0.4),
    "noisy (simulated)": (0.1, 0.8, 0.8),
}


@dataclass(frozen=True, eq=False)
class Panel:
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


def digits_panel() -> Panel:
    """Train the sources on some of the images, and let them vote on the others."""
    from sklearn.datasets import load_digits  # scikit-learn loads slowly
    from sklearn.linear_model import LogisticRegression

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
    return Panel(pd.DataFrame(votes, ids), gold, truth)


def judges_panel(seed: int = 0) -> Panel:
    """Simulate three systems that answer the same prompts, and judges that favour long outputs.

    An output truly passes if its quality is positive. Each judge sees that quality, plus a reward
    for length, a mistake that all the judges share, and noise of its own.
    """
    rng, n_items = np.random.default_rng(seed), _N_PROMPTS * len(_SYSTEMS)
    prompt, system = np.divmod(np.arange(n_items), len(_SYSTEMS))
    mean_quality, mean_length = np.array(list(_SYSTEMS.values()))[system].T
    difficulty = rng.normal(0, 0.7, _N_PROMPTS)[prompt]
    quality, length = rng.normal(mean_quality - difficulty, 0.7), rng.normal(mean_length, 0.4)
    seen = rng.normal(quality, 0.3)
    ids = pd.Index([f"output-{item}" for item in range(n_items)], name="item")
    votes = pd.DataFrame({"system": np.array(list(_SYSTEMS))[system], "prompt": prompt}, ids)
    for name, (leniency, length_bias, noise) in _JUDGES.items():
        score = rng.normal(seen + leniency + length_bias * length, noise)
        votes[name] = np.where(score > 0, "pass", "fail")
    truth = pd.Series(np.where(quality > 0, "pass", "fail"), ids, name="label")
    return Panel(votes, truth.iloc[np.sort(rng.choice(n_items, _N_GOLD, replace=False))], truth)

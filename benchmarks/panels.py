"""Real panels of votes, and the tables that the benchmarks print.

A panel is an .npz file with the arrays item, source, vote and gold (-1 where unknown), the numbers
n_sources and n_classes, and perhaps a matrix of features. Its name starts with its family.
In place of a folder, give a text file in it that lists the names of the panels to use.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Panel:
    name: str
    votes: np.ndarray
    truth: np.ndarray
    classes: range
    features: np.ndarray | None

    @property
    def n_known(self):
        return int((self.truth >= 0).sum())

    def known(self):
        """Only the items with known answers, so that a sample of those is one of all the items."""
        kept = self.truth >= 0
        features = None if self.features is None else self.features[kept]
        return replace(self, votes=self.votes[kept], truth=self.truth[kept], features=features)

    def gold(self, n, draw):
        """A uniform sample of the answers: the one on which the peers' errors were recorded."""
        order = np.random.RandomState(1000 * n + draw).permutation(self.n_known)
        rows = np.flatnonzero(self.truth >= 0)[order[:n]]
        gold = np.full_like(self.truth, -1)
        gold[rows] = self.truth[rows]
        return gold

    def unchecked(self, gold):
        return (self.truth >= 0) & (gold < 0)


def read_panels(folder, least_known=0):
    folder = Path(folder)
    if folder.is_file():
        paths = [folder.with_name(f"{name}.npz") for name in folder.read_text().split()]
    else:
        paths = sorted(folder.glob("*.npz"))
    if not paths:
        raise SystemExit(f"{folder} holds no .npz panels.")
    for path in paths:
        data = np.load(path)
        votes = np.full((len(data["gold"]), int(data["n_sources"])), -1, np.int16)
        votes[data["item"], data["source"]] = data["vote"]
        features = data["features"].astype(float) if "features" in data else None
        panel = Panel(
            path.stem, votes, data["gold"].astype(int), range(int(data["n_classes"])), features
        )
        if panel.n_known >= least_known:
            yield panel


def geometric_mean(values):
    return float(np.exp(np.log(list(values)).mean()))


def print_table(header, rows):
    """As Markdown, with three decimals for any float."""
    print(f"\n| {' | '.join(map(str, header))} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)

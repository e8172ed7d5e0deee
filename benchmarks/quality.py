"""Error as a ratio to majority vote's on real panels, beside the peers' recorded errors.

Run: python benchmarks/quality.py FOLDER [--features given|shuffled|none] [--draws 5]

FOLDER holds panels (see panels.py) and peers.tsv, with the columns panel, peer, budget and error.
A ratio is a geometric mean over the panels. Both errors get 0.002 added, so that a panel with
hardly any errors cannot dominate. Where a peer failed, it gets majority vote's error.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from panels import geometric_mean, print_table, read_panels

import adjudge

BUDGETS = (0, 30, 100, 300)


def measure(panel, budget, features, draws):
    """The mean error, and the mean gap between claimed and actual accuracy."""
    runs = []
    for draw in range(draws if budget else 1):
        gold = panel.gold(budget, draw)
        result = adjudge.label(
            panel.votes, gold, classes=panel.classes, features=features, certify=False
        )
        scored = panel.unchecked(gold)
        error = np.mean((result.labels != panel.truth)[scored])
        runs.append((error, abs(1 - result.confidence[scored].mean() - error)))
    return np.mean(runs, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", choices=["given", "shuffled", "none"], default="given")
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()

    ours = {}
    for panel in read_panels(options.folder):
        features = None if options.features == "none" else panel.features
        if options.features == "shuffled":
            features = np.random.default_rng(0).permutation(features)
        for budget in (budget for budget in BUDGETS if 2 * budget <= panel.n_known):
            ours[panel.name, budget] = measure(panel, budget, features, options.draws)
    ours = pd.DataFrame(ours, index=["error", "gap"]).T.rename_axis(["panel", "budget"])
    peers = pd.read_csv(options.folder / "peers.tsv", sep="\t")
    peers = peers.pivot(index=["panel", "budget"], columns="peer", values="error").loc[ours.index]
    majority = peers.pop("majority")

    def ratios(errors):
        ratio = (errors.fillna(majority) + 0.002) / (majority[errors.index] + 0.002)
        return ratio.groupby("budget").agg(geometric_mean).tolist()

    family = ours.index.get_level_values("panel").str.split("-").str[0]
    print_table(
        ["gold labels", *BUDGETS],
        [
            *([name, *ratios(errors)] for name, errors in peers.items()),
            ["best peer in hindsight", *ratios(np.fmin(peers.min(axis=1), majority))],
            ["adjudge", *ratios(ours["error"])],
            *(
                [f"adjudge on {name}", *ratios(part)]
                for name, part in ours["error"].groupby(family)
            ),
            ["gap between claimed and actual accuracy", *ours["gap"].groupby("budget").mean()],
        ],
    )


if __name__ == "__main__":
    main()

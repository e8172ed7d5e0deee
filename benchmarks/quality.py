"""Error as a ratio to majority vote's on real panels, beside the peers' recorded errors.

Run: python benchmarks/quality.py FOLDER [--features given|shuffled|none] [--draws 5]
                                  [--certify] [--stated] [--budgets 0 30 100 300]

FOLDER holds panels (see panels.py) and peers.tsv, with the columns panel, peer, budget and error.
If it has a file later.txt, the panels named there are also reported apart, as held out.
With `--stated` the model is told the class shares, each off by a random factor of about 20%.
A ratio is a geometric mean over the panels. Both errors get 0.002 added, so that a panel with
hardly any errors cannot dominate. Where a peer failed, it gets majority vote's error.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from panels import geometric_mean, print_table, read_panels

import adjudge


def rough_balance(panel, draw):
    sizes = np.bincount(panel.truth[panel.truth >= 0], minlength=len(panel.classes)) + 0.5
    return sizes * np.exp(np.random.default_rng(draw).normal(0, 0.2, len(sizes)))


def measure(panel, budget, features, options):
    """The mean error, and the mean gap between claimed and actual accuracy."""
    runs = []
    for draw in range(options.draws if budget or options.stated else 1):
        gold = panel.gold(budget, draw)
        result = adjudge.label(
            panel.votes,
            gold,
            classes=panel.classes,
            class_balance=rough_balance(panel, draw) if options.stated else None,
            features=features,
            certify=options.certify,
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
    parser.add_argument("--certify", action="store_true")
    parser.add_argument("--stated", action="store_true")
    parser.add_argument("--budgets", type=int, nargs="+", default=[0, 30, 100, 300])
    options = parser.parse_args()

    ours = {}
    for panel in read_panels(options.folder):
        features = None if options.features == "none" else panel.features
        if options.features == "shuffled":
            features = np.random.default_rng(0).permutation(features)
        for budget in (budget for budget in options.budgets if 2 * budget <= panel.n_known):
            ours[panel.name, budget] = measure(panel, budget, features, options)
    ours = pd.DataFrame(ours, index=["error", "gap"]).T.rename_axis(["panel", "budget"])
    peers = pd.read_csv(options.folder / "peers.tsv", sep="\t")
    peers = peers.pivot(index=["panel", "budget"], columns="peer", values="error").loc[ours.index]
    majority = peers.pop("majority")

    def ratios(errors):
        ratio = (errors.fillna(majority) + 0.002) / (majority[errors.index] + 0.002)
        return ratio.groupby("budget").agg(geometric_mean).tolist()

    names, listed = ours.index.get_level_values("panel"), options.folder / "later.txt"
    groups = {"all panels": np.full(len(ours), True)}
    if listed.exists():
        is_later = names.isin(listed.read_text().split())
        groups |= {"held out": is_later, "development": ~is_later}
    best = np.fmin(peers.min(axis=1), majority)
    for title, rows in groups.items():
        errors, family = ours["error"][rows], names[rows].str.split("-").str[0]
        print_table(
            [f"gold labels; {title}", *options.budgets],
            [
                *([name, *ratios(theirs[rows])] for name, theirs in peers.items()),
                ["best peer in hindsight", *ratios(best[rows])],
                ["adjudge", *ratios(errors)],
                *([f"adjudge on {name}", *ratios(part)] for name, part in errors.groupby(family)),
                ["gap in claimed accuracy", *ours["gap"][rows].groupby("budget").mean()],
            ],
        )


if __name__ == "__main__":
    main()

"""Draw the README's picture of `adjudge demo judges`.

`python examples/judges.py 100` also counts how the simulation ends with the seeds from 0 to 99.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import adjudge
from adjudge.labelling.demo import judges_panel


def simulate(seed):
    """The leaderboard with each system's true pass rate, and whether the winner is certified."""
    panel = judges_panel(seed)
    board = adjudge.evaluate(panel.votes, panel.gold, by="system", paired_on="prompt")
    table = board.to_frame()
    for name, grades in ("truth", panel.truth), ("gold", panel.gold):
        table[name] = table["system"].map((grades == "pass").groupby(panel.votes["system"]).mean())
    return table, board.verdict.settled


n_seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 1
runs = [simulate(seed) for seed in range(n_seeds)]
counts = {
    "the judges pick the best": [t["judges"].idxmax() == t["truth"].idxmax() for t, _ in runs],
    "the grades alone put all three in order": [
        t.sort_values("gold")["truth"].is_monotonic_increasing for t, _ in runs
    ],
    "adjudge puts all three in order": [t["truth"].is_monotonic_decreasing for t, _ in runs],
    "adjudge certifies the best": [sure and t["truth"].idxmax() == 0 for t, sure in runs],
    "adjudge certifies another": [sure and t["truth"].idxmax() != 0 for t, sure in runs],
}
for claim, happened in counts.items():
    print(f"{sum(happened)} of {len(runs)}: {claim}")
for column in "judges", "gold", "estimate":
    error = np.sqrt(np.mean([(t[column] - t["truth"]) ** 2 for t, _ in runs]))
    print(f"{column}: a root mean square error of {100 * error:.1f} points")

table, rows = runs[0][0], np.arange(3)
figure = Figure(figsize=(9.4, 2.9), dpi=120, layout="constrained")
left, right = figure.subplots(1, 2, sharex=True, sharey=True, gridspec_kw={"wspace": 0.06})
right.hlines(rows, table["low"], table["high"], color="#9db8ee", lw=5, label="certified interval")
panels = [
    (left, "judges", "#b4530a", "The judges alone rank 'verbose' first"),
    (right, "estimate", "#2257c7", "With 200 human grades, adjudge ranks it last"),
]
for axes, column, colour, title in panels:
    axes.plot(table[column], rows, "o", color=colour, ms=9)
    (truth,) = axes.plot(table["truth"], rows, "k|", ms=15, mew=2)
    for row, rate in enumerate(table[column]):
        axes.text(rate, row - 0.26, f"{rate:.0%}", color=colour, ha="center")
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.set(xlim=(0.35, 0.97), ylim=(2.45, -0.55), yticks=rows, yticklabels=table["system"])
    axes.set_xlabel("pass rate (simulated data)")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.tick_params(axis="y", length=0, labelsize=11)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.grid(axis="y", color="#e8e8e8")
    axes.set_axisbelow(True)
truth.set_label("true pass rate")
figure.legend(loc="outside lower center", ncols=2, frameon=False)
figure.savefig("judges.png")

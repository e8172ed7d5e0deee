"""Mean cost on real panels where mistakes differ in price, as a ratio to majority vote's.

Run: python benchmarks/costs.py FOLDER [--draws 5] [--certify]

FOLDER holds panels (see panels.py). On those with two classes, one mistake costs ten times the
other, each way round in turn. A ratio is a geometric mean over the panels and the two ways, with
0.01 added to both costs.
"""

import argparse
from collections import defaultdict
from itertools import product

import numpy as np
from panels import geometric_mean, print_table, read_panels

import adjudge

BUDGETS = (0, 30, 100)
COSTS = np.array([[0, 1], [10, 0]]), np.array([[0, 10], [1, 0]])
# Each row's method, and whether it is told the costs. The first is the yardstick.
ROWS = {
    "majority vote": ("majority", False),
    "vote shares, decided by cost": ("majority", True),
    "Dawid–Skene, decided by cost": ("dawid-skene", True),
    "adjudge, not told the costs": ("auto", False),
    "adjudge": ("auto", True),
}


def mean_cost(panel, gold, costs, certify, method, is_told):
    options = {"loss": costs if is_told else None, "method": method, "certify": certify}
    labels = adjudge.label(panel.votes, gold, classes=panel.classes, **options).labels
    return costs[panel.truth, labels][panel.unchecked(gold)].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--certify", action="store_true")
    options = parser.parse_args()

    panels = [panel for panel in read_panels(options.folder, 200) if len(panel.classes) == 2]
    ratios = defaultdict(list)
    for panel, costs, budget in product(panels, COSTS, BUDGETS):
        golds = [panel.gold(budget, draw) for draw in range(options.draws if budget else 1)]
        found = [
            np.mean([mean_cost(panel, gold, costs, options.certify, *row) for gold in golds]) + 0.01
            for row in ROWS.values()
        ]
        for name, cost in zip(ROWS, found, strict=True):
            ratios[name, budget].append(cost / found[0])
    rows = [[name, *(geometric_mean(ratios[name, b]) for b in BUDGETS)] for name in ROWS]
    print_table([f"gold labels; {len(panels)} panels", *BUDGETS], rows[1:])


if __name__ == "__main__":
    main()

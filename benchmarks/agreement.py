"""Alpha and kappa against published implementations, and how often their intervals cover.

Run, with krippendorff and statsmodels installed: python benchmarks/agreement.py
"""

from itertools import product

import krippendorff
import numpy as np
from panels import print_table
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

import adjudge
from adjudge.audit.agreement import Ratings

LEVELS = "nominal", "ordinal", "interval"
DRAWS = 400
RNG = np.random.default_rng(0)


def simulated(n_items, n_raters, missing, skew):
    """Five classes, each `skew` times as common as the one before."""
    shares = skew ** np.arange(5.0)
    truth, shape = RNG.choice(5, (n_items, 1), p=shares / shares.sum()), (n_items, n_raters)
    votes = (truth + RNG.integers(-2, 3, shape) * (RNG.random(shape) < 0.35)).clip(0, 4)
    return np.where(RNG.random(shape) < missing, -1, votes)


def differences():
    for level in LEVELS:
        votes, full = simulated(300, 4, 0.3, 0.7), simulated(300, 4, 0, 0.7)
        ours, complete = (adjudge.label(each).agreement(level) for each in (votes, full))
        blanked, weights = np.where(votes < 0, np.nan, votes).T, level != "nominal"
        gaps = [
            ours.alpha.estimate - krippendorff.alpha(blanked, level_of_measurement=level),
            complete.by_pair["kappa"][0]
            - cohen_kappa_score(*full.T[:2], weights="quadratic" if weights else None),
            np.nan
            if weights
            else complete.kappa.estimate - fleiss_kappa(aggregate_raters(full)[0]),
        ]
        yield [level, *(f"{abs(gap):.0e}".replace("nan", "–") for gap in gaps)]


def alpha(votes, level):
    items, raters = np.nonzero(votes >= 0)
    return Ratings(items, votes[items, raters], level).alpha()


def coverage():
    for n_items, design in product((20, 300), [(2, 0, 1), (5, 0.4, 0.4)]):
        row = [n_items, *design]
        for level in LEVELS:
            true = alpha(simulated(100_000, *design), level).estimate
            found = (alpha(simulated(n_items, *design), level) for _ in range(DRAWS))
            row.append(np.mean([one.low <= true <= one.high for one in found]))
        yield row


if __name__ == "__main__":
    print_table(["level", "alpha differs by", "Cohen's kappa", "Fleiss's kappa"], differences())
    print_table(["items", "raters", "missing", "skew", *LEVELS], coverage())

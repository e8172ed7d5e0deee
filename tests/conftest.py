import os

# Tests run side by side on small problems, where more threads only get in each other's way.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")

import numpy as np  # noqa: E402
import pytest  # noqa: E402


class Simulator:
    """Seeded panels of votes."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    def truth(self, n, shares=(0.5, 0.5)):
        return self.rng.choice(len(shares), n, p=np.divide(shares, sum(shares)))

    def votes(self, truth, accuracies, k=2, coverage=1.0):
        """Independent sources, each of which errs evenly over the other classes."""
        columns = []
        for accuracy in accuracies:
            slip = self.rng.integers(1, k, len(truth)) * (self.rng.random(len(truth)) > accuracy)
            columns.append(np.where(self.rng.random(len(truth)) < coverage, (truth + slip) % k, -1))
        return np.column_stack(columns)

    def gold(self, truth, n, among=None):
        gold = np.full(len(truth), -1)
        rows = self.rng.choice(len(truth) if among is None else np.flatnonzero(among), n, False)
        gold[rows] = truth[rows]
        return gold

    def panel(self, n=1500, n_gold=100, k=3, accuracies=(0.85, 0.75, 0.7, 0.6)):
        truth = self.truth(n, [1] * k)
        return self.votes(truth, accuracies, k, coverage=0.9), self.gold(truth, n_gold), truth


@pytest.fixture
def sim():
    return Simulator()

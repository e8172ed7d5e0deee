"""How often each of the lab's tests, at the 5% level, finds a difference where there is none.

python benchmarks/false_positives.py [SIMULATIONS]
"""

import sys

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from adjudge import study


class NearestMean(ClassifierMixin, BaseEstimator):
    """On one feature, and quick enough to fit a million times."""

    def __init__(self, feature=0):
        self.feature = feature

    def fit(self, X, y):
        self.means_ = np.bincount(y, X[:, self.feature]) / np.bincount(y)
        return self

    def predict(self, X):
        return np.abs(X[:, [self.feature]] - self.means_).argmin(axis=1)


class NearestNeighbour(NearestMean):
    def fit(self, X, y):
        self.means_, self.y_ = X[:, self.feature], y
        return self

    def predict(self, X):
        return self.y_[super().predict(X)]


def twins(rng, signal, n=200):
    """Two features that are equally informative."""
    y = rng.integers(2, size=n)
    return rng.normal(size=(n, 2)) + signal * y[:, None], y


def mcnemar(rng):
    return study.compare_losses(*rng.random((2, 300)) < 0.2).significant


def sign_flips(rng, n):
    return study.compare_losses(*rng.lognormal(size=(2, n))).significant


def grouped(rng):
    losses = rng.normal(size=(2, 12)).repeat(20, axis=1) + rng.normal(size=(2, 240))
    return study.compare_losses(*losses, groups=np.arange(240) // 20).significant


def splits(rng):
    X, y = twins(rng, 1)
    folds = [np.arange(200) % 10 == k for k in range(10)]
    errors = [
        [(NearestMean(j).fit(X[~f], y[~f]).predict(X[f]) != y[f]).mean() for f in folds]
        for j in (0, 1)
    ]
    return study.compare_splits(*errors, n_train=180, n_test=20).significant


def datasets(rng):
    losses = rng.random(15) + 0.05 * rng.normal(size=(5, 15))
    results = study.compare_datasets(dict(enumerate(losses[1:])), losses[0])
    return any(result.significant for result in results.values())


def curves(rng, model, signal):
    models = {"a": model(0), "b": model(1)}
    found = study.learning_curves(models, *twins(rng, signal), sizes=[20, 80, 160], repeats=10)
    tests = {"two models at the largest size": found.compare("a", "b", 160).significant}
    tests["two models over the curve"] = found.compare("a", "b").significant
    if not signal:  # the curve is flat, which is the hardest case without a rise
        tests["gain"] = found.gain("a").significant
        tests["peaking or dipping"] = any(each.model == "a" for each in found.findings)
    return tests


if __name__ == "__main__":
    n_simulations = int(sys.argv[1]) if sys.argv[1:] else 300
    rng = np.random.default_rng(0)
    for name, test in {
        "McNemar": mcnemar,
        "sign flips, 12 skewed rows": lambda rng: sign_flips(rng, 12),
        "sign flips, 300 skewed rows": lambda rng: sign_flips(rng, 300),
        "sign flips, 12 groups": grouped,
        "ten-fold splits": splits,
        "15 data sets, 4 methods": datasets,
    }.items():
        print(f"{np.mean([test(rng) for _ in range(5 * n_simulations)]):.1%}\t{name}", flush=True)
    for model in (NearestMean, NearestNeighbour):
        for signal in (0, 1):
            runs = [curves(rng, model, signal) for _ in range(n_simulations)]
            for name in runs[0]:
                rate = np.mean([run[name] for run in runs])
                print(f"{rate:.1%}\t{model.__name__}, signal {signal}: {name}", flush=True)

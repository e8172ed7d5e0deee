"""Error on the probabilities of real classifiers, as a ratio to that of their plain mean.

Run: python benchmarks/soft_votes.py FOLDER [--draws 3]

FOLDER holds multiclass_*.npz files with the arrays X and y. Seven classifiers each learn from part
of the columns and rows of a third of the data, and vote on up to 1,500 other rows. A ratio is a
geometric mean over the data sets and draws, with 0.005 added to both errors.
"""

import argparse
import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from panels import geometric_mean, print_table
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

import adjudge

BUDGETS = (0, 30, 100)
CLASSIFIERS = [
    *(LogisticRegression(C=strength) for strength in (0.02, 1, 30)),
    GaussianNB(var_smoothing=0.01),
    RandomForestClassifier(30, random_state=0),
    KNeighborsClassifier(7),
    LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2),
]


def soft_votes(features, truth, rng):
    """Items × classifiers × classes probabilities, and the items' answers."""
    n_taught, width = min(len(truth) // 3, 600), features.shape[1]
    taught, items = np.split(rng.permutation(len(truth))[: n_taught + 1500], [n_taught])
    votes = np.zeros((len(items), len(CLASSIFIERS), truth.max() + 1))
    for place, classifier in enumerate(CLASSIFIERS):
        seen = features[:, rng.permutation(width)[: max(int(width * rng.uniform(0.3, 0.8)), 4)]]
        rows = rng.permutation(taught)[: int(n_taught * rng.uniform(0.3, 1))]
        classifier.fit(seen[rows], truth[rows])
        votes[:, place, classifier.classes_] = classifier.predict_proba(seen[items])
    return votes, truth[items]


def contenders(votes, gold):
    def label(given):
        return adjudge.label(given, gold, classes=range(votes.shape[2]), certify=False).labels

    known, logs = gold >= 0, np.log(votes + 1e-3)
    stacked, flat = votes.mean(axis=1).argmax(axis=1), votes.reshape(len(votes), -1)
    if known.any():
        stacked = LogisticRegression().fit(flat[known], gold[known]).predict(flat)
    return {
        "the product of the probabilities": logs.sum(axis=1).argmax(axis=1),
        "a logistic stacker, or without gold the mean": stacked,
        "adjudge on the likeliest classes": label(votes.argmax(axis=2)),
        "adjudge on the probabilities": label(votes),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")

    ratios = defaultdict(lambda: defaultdict(list))
    for path, draw in product(
        sorted(options.folder.glob("multiclass_*.npz")), range(options.draws)
    ):
        data, rng = np.load(path), np.random.default_rng([1, draw])
        if len(data["y"]) < 500:
            continue
        codes = np.unique(data["y"], return_inverse=True)[1]
        votes, truth = soft_votes(scale(data["X"].astype(float)), codes, rng)
        for budget in BUDGETS:
            gold = np.where(np.arange(len(truth)) < budget, truth, -1)
            plain = np.mean((votes.mean(axis=1).argmax(axis=1) != truth)[budget:]) + 0.005
            for name, labels in contenders(votes, gold).items():
                ratios[name][budget].append((np.mean((labels != truth)[budget:]) + 0.005) / plain)
    rows = [[name, *map(geometric_mean, found.values())] for name, found in ratios.items()]
    print_table(["gold labels", *BUDGETS], rows)


if __name__ == "__main__":
    main()

"""Finding wrong labels, beside cleanlab, on planted and on real noise.

Run, with cleanlab installed: python benchmarks/label_issues.py DATA_FOLDER

DATA_FOLDER holds supervised/multiclass_*.npz, whose labels get planted noise, and features/*.npz,
panels of real votes with features, of which one random vote on each item is the given label.
cleanlab gets five-fold probabilities from a logistic regression and from a random forest, and the
better of its two results counts, for each figure. adjudge gets the features.
"""

import sys
from pathlib import Path

import numpy as np
from panels import print_table, read_panels
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import scale

import adjudge

MOST_ITEMS = 2_000


def planted(folder, seed):
    """Labels drawn at random, or swapped for the next class."""
    for path in sorted(folder.glob("supervised/multiclass_*.npz")):
        data, rng = np.load(path), np.random.default_rng(seed)
        rows = rng.permutation(len(data["y"]))[:MOST_ITEMS]
        truth, k = data["y"][rows].astype(int), len(data["classes"])
        features = scale(data["X"][rows].astype(float))
        for kind, share, shift in [
            ("planted: 10% at random", 0.1, rng.integers(1, k, len(rows))),
            ("planted: 20% the next class", 0.2, 1),
        ]:
            given = (truth + shift * (rng.random(len(rows)) < share)) % k
            yield kind, path.stem.removeprefix("multiclass_"), features, given, truth


def real(folder, seed):
    for panel in read_panels(folder / "features"):
        rng, has_voted = np.random.default_rng(seed), panel.votes >= 0
        rows = rng.permutation(np.flatnonzero(has_voted.any(axis=1) & (panel.truth >= 0)))
        rows = rows[:MOST_ITEMS]
        chosen = (rng.random(has_voted[rows].shape) * has_voted[rows]).argmax(axis=1)
        given = panel.votes[rows, chosen].astype(int)
        yield "real", panel.name, panel.features[rows], given, panel.truth[rows]


def figures(wrong, score, flagged):
    """Average precision, F1 at the default cut, and the share that is flagged."""
    return average_precision_score(wrong, score), f1_score(wrong, flagged), flagged.mean()


def by_cleanlab(features, given, wrong):
    from cleanlab.count import num_label_issues
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    labels, found = np.unique(given, return_inverse=True)[1], []
    folds = KFold(5, shuffle=True, random_state=0)
    for model in LogisticRegression(max_iter=300), RandomForestClassifier(50, random_state=0):
        proba = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
        score = -get_label_quality_scores(labels, proba)
        precision, f1, _ = figures(wrong, score, find_label_issues(labels, proba, n_jobs=1))
        found.append([precision, f1, num_label_issues(labels, proba) / len(labels)])
    precisions, f1s, shares = np.transpose(found)
    return precisions.max(), f1s.max(), shares[np.abs(shares - wrong.mean()).argmin()]


def by_adjudge(features, given, wrong):
    issues = adjudge.label(given[:, None], features=features).label_issues()
    table = issues.to_frame().sort_values("item")
    precision, f1, _ = figures(wrong, table["chance_wrong"], table["is_issue"])
    return precision, f1, issues.n_wrong / len(given)


def main(folder, seed=0):
    rows = []
    for kind, name, features, given, truth in (*planted(folder, seed), *real(folder, seed)):
        wrong = given != truth
        both = (find(features, given, wrong) for find in (by_adjudge, by_cleanlab))
        rows.append([kind, name, *np.column_stack([*both]).ravel(), wrong.mean()])
    compared = ["AP", "cleanlab's", "F1", "cleanlab's"]
    print_table(["noise", "data", *compared, "share wrong", "cleanlab's", "truly"], rows)
    means = []
    for kind in dict.fromkeys(row[0] for row in rows):
        found = np.array([row[2:] for row in rows if row[0] == kind])
        wins = [f"{np.sum(found[:, c] > found[:, c + 1])} of {len(found)}" for c in (0, 2)]
        off = np.abs(found[:, 4:6] - found[:, 6:]).mean(axis=0)
        means.append([kind, *found[:, :4].mean(axis=0), *wins, *off])
    print_table(["noise", *compared, "AP won", "F1 won", "share is off by", "cleanlab's"], means)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))

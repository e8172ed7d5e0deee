"""Votes for sequences, sets and rankings: accuracy on real tables.

    python benchmarks/structured_votes.py sequences VOTES_FOLDER [--crowd-kit PYTHON]
    python benchmarks/structured_votes.py classifiers SUPERVISED_FOLDER

Every score leaves out the items whose gold was given.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import adjudge
from adjudge.losses import F1, Kendall

N_GOLD, DRAWS = 50, 10

CROWD_KIT = """
import sys, time, pandas as pd
from crowdkit.aggregation import DawidSkene
votes = pd.read_csv(sys.argv[1], keep_default_na=False)
start = time.process_time()
tags = DawidSkene(n_iter=100).fit_predict(votes)
print(time.process_time() - start)
tags.sort_index().to_csv(sys.argv[1], index=False, header=False)
"""


def entities(sentences, tags):
    """Spans as conlleval reads them: a stray I- opens one."""
    spans, before = [], ("O", None)
    for place, (sentence, tag) in enumerate(zip(sentences, tags, strict=True)):
        if tag[0] == "I" and before == (tag[2:], sentence):
            spans[-1][1] = place
        elif tag != "O":
            spans.append([place, place, tag[2:]])
        before = tag[2:], sentence
    return set(map(tuple, spans))


def entity_f1(tokens, tags, skipped=()):
    kept = ~tokens["sentence"].isin(skipped).to_numpy()
    sentences = tokens["sentence"].to_numpy()[kept].tolist()
    found, true = (entities(sentences, np.asarray(t)[kept]) for t in (tags, tokens["gold"]))
    return 200 * len(found & true) / (len(found) + len(true))


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def crowd_kit(python, votes, token):
    table = pd.DataFrame({"task": token, "worker": votes["source"], "label": votes["tag"]})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "votes.csv"
        table.to_csv(path, index=False)
        seconds = float(subprocess.check_output([python, "-c", CROWD_KIT, path]))
        return path.read_text().split(), seconds


def sequences(folder, python):
    for path in sorted(folder.glob("sequence-*.parquet")):
        table = pd.read_parquet(path).sort_values(["sentence", "position"], kind="stable")
        votes, tokens = table.drop(columns="gold"), table.drop_duplicates(["sentence", "position"])
        token = table.groupby(["sentence", "position"]).ngroup().to_numpy()
        counts = pd.crosstab(token, table["tag"].to_numpy())
        print(path.stem)
        for ties, order in ("O", counts.columns[::-1]), ("an entity", counts.columns):
            majority = counts[order].idxmax(axis=1)
            print(f"  token majority, ties to {ties}: {entity_f1(tokens, majority):.1f}")
        if python:
            tags, seconds = crowd_kit(python, votes, token)
            print(f"  crowd-kit's Dawid-Skene: {entity_f1(tokens, tags):.1f} in {seconds:.2f} s")
        adjudge.label(votes.head(500), loss="chain")  # imports are no part of the timing
        for loss in "chain", "span-f1":
            result, seconds = timed(adjudge.label, votes, loss=loss)
            blind = result.to_frame()["label"]
            print(f"  adjudge, {loss}: {entity_f1(tokens, blind):.1f} in {seconds:.2f} s")
        for certify in True, False:
            scores = []
            for draw in range(DRAWS):
                known = np.random.default_rng(draw).choice(result.items, N_GOLD, replace=False)
                gold = tokens.loc[tokens["sentence"].isin(known), ["sentence", "position", "gold"]]
                tags = adjudge.label(votes, gold, loss=loss, certify=certify).to_frame()["label"]
                scores.append([entity_f1(tokens, t, known) for t in (tags, blind)])
            gains = np.subtract(*np.transpose(scores))
            print(
                f"  {N_GOLD} gold, certify={certify}: {np.mean(scores, axis=0)[0]:.1f}, a gain of "
                f"{gains.mean():.1f} ± {gains.std(ddof=1) / DRAWS**0.5:.1f}"
            )


def classifier_votes(path):
    """Five models, each fitted on its own 150 training rows, vote on the test rows."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.linear_model import Ridge
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.preprocessing import scale
    from sklearn.tree import DecisionTreeRegressor

    data, rng = np.load(path), np.random.default_rng(0)
    features, truth, train = (
        scale(data["X"].astype(float)),
        data["y"].astype(int),
        data["train"].astype(bool),
    )
    models = [
        *(Ridge(30), KNeighborsRegressor(1), KNeighborsRegressor(7)),
        *(DecisionTreeRegressor(random_state=0), ExtraTreesRegressor(30, random_state=0)),
    ]
    scores = []
    for model in models:
        rows = rng.choice(np.flatnonzero(train), 150, replace=False)
        scores.append(model.fit(features[rows], truth[rows]).predict(features[~train]))
    scores = np.stack(scores, axis=1)
    if path.stem.startswith("multilabel"):
        return (scores > 0.5).astype(int), truth[~train], F1()
    return scores.argsort().argsort(), truth[~train].argsort().argsort(), Kendall()


def classifiers(folder):
    print(f"mean loss: best source, majority, dawid-skene, adjudge, adjudge with {N_GOLD} gold")
    for path in sorted([*folder.glob("multilabel_*.npz"), *folder.glob("ranking_*.npz")]):
        votes, truth, loss = classifier_votes(path)
        losses = [min(loss(votes[:, j], truth).mean() for j in range(votes.shape[1]))]
        for method in "majority", "dawid-skene", "auto":
            losses.append(loss(adjudge.label(votes, loss=loss, method=method).labels, truth).mean())
        taught = []
        for draw in range(3):
            known = np.random.default_rng(draw).choice(len(truth), N_GOLD, replace=False)
            result = adjudge.label(votes, {i: truth[i] for i in known}, loss=loss, certify=False)
            taught.append(loss(result.labels, truth)[~result.is_gold].mean())
        print(f"  {path.stem:22}", *(f"{value:.3f}" for value in (*losses, np.mean(taught))))


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["sequences", "classifiers"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--crowd-kit", metavar="PYTHON", help="an interpreter that has crowd-kit")
    given = parser.parse_args()
    if given.part == "sequences":
        sequences(given.folder, given.crowd_kit)
    else:
        classifiers(given.folder)

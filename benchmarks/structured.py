"""Structured prediction against its peers, and the cost of its learners and decoders.

    python benchmarks/structured.py DATA [PART ...]

DATA holds KIND_NAME.npz files (multilabel, ordinal, ranking, chain) with features X, outputs y, a
boolean mask `train` and, for chains, `lengths`. The part `chain` needs python-crfsuite. Times are
CPU seconds.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes, make_friedman1, make_friedman2, make_friedman3
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler

from adjudge import losses
from adjudge.structured import StructuredPredictor
from adjudge.structured.ridge import fit_ridge
from adjudge.study import compare_splits

LOSSES = {"multilabel": losses.F1(), "ordinal": losses.Absolute(), "ranking": losses.Kendall()}
MEASURES = {"multilabel": "F1", "ordinal": "absolute error", "ranking": "Kendall's tau"}


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def tables(folder, kind):
    paths = sorted(folder.glob(f"{kind}_*.npz"))
    if not paths:
        raise SystemExit(f"{folder} holds no {kind}_NAME.npz files.")
    for path in paths:
        data = np.load(path)
        X, y, train = data["X"].astype(float), data["y"], data["train"]
        X = StandardScaler().fit(X[train]).transform(X)
        yield path.stem, X[train], y[train], X[~train], y[~train]


def as_measure(kind, loss):
    return {"multilabel": 1 - loss, "ordinal": loss, "ranking": 1 - 2 * loss}[kind]


def usual_way(kind, X, y, new, truth):
    """The same self-tuned kernels on the raw outputs, then a threshold, rounding or a sort."""
    fit = fit_ridge(X, y.reshape(len(y), -1).astype(float))
    predicted, loss = fit.blend(new).table, LOSSES[kind]
    if kind == "ordinal":
        return {"rounded": np.abs(predicted[:, 0].round().clip(y.min(), y.max()) - truth).mean()}
    if kind == "ranking":
        return {"sorted": loss(predicted.argsort().argsort(), truth).mean()}
    best = min(np.arange(0.05, 1, 0.05), key=lambda cut: loss(fit.left_out > cut, y).mean())
    cuts = {"cut at 1/2": 0.5, "tuned cut": best}
    return {name: loss(predicted > cut, truth).mean() for name, cut in cuts.items()}


def accuracy(folder):
    for kind, loss in LOSSES.items():
        print(f"\n{MEASURES[kind]}")
        rows = []
        for name, X, y, new, truth in tables(folder, kind):
            model, seconds = timed(StructuredPredictor(loss).fit, X, y)
            linear = StructuredPredictor(loss, kernel="linear").fit(X, y)
            found = {"default": -model.score(new, truth), "linear": -linear.score(new, truth)}
            found |= usual_way(kind, X, y, new, truth)
            rows.append([as_measure(kind, value) for value in found.values()])
            show(name, found, rows[-1], f"fit {seconds:.1f} s")
        show("mean", found, np.mean(rows, axis=0))


def show(name, columns, values, note=""):
    cells = "  ".join(f"{key} {value:.4f}" for key, value in zip(columns, values, strict=True))
    print(f"  {name:20} {cells}  {note}", flush=True)


def sequences(folder):
    for path in sorted(folder.glob("chain_*.npz")):
        data = np.load(path)
        X, y = (np.split(data[key], data["lengths"].cumsum()[:-1]) for key in "Xy")
        sides = np.flatnonzero(data["train"]), np.flatnonzero(~data["train"])
        yield path.stem, *([items[i] for i in side] for side in sides for items in (X, y))


def tag_error(decided, truth):
    return (np.concatenate(decided).astype(str) != np.concatenate(truth).astype(str)).mean()


def crfsuite(X, y, new):
    """Its decisions, and the time of training alone, without the conversion of the features."""
    import pycrfsuite

    def features(rows):
        return [{"bias": 1.0} | {str(j): float(row[j]) for j in row.nonzero()[0]} for row in rows]

    trainer = pycrfsuite.Trainer(params={"c2": 1, "max_iterations": 100}, verbose=False)
    for rows, tags in zip(X, y, strict=True):
        trainer.append(features(rows), list(map(str, tags)))
    with tempfile.TemporaryDirectory() as scratch:
        _, seconds = timed(trainer.train, f"{scratch}/model")
        tagger = pycrfsuite.Tagger()
        tagger.open(f"{scratch}/model")
        return [tagger.tag(features(rows)) for rows in new], seconds


def chain(folder):
    for name, X, y, new, truth in sequences(folder):
        decided, theirs = crfsuite(X, y, new)
        print(f"{name}: CRFsuite, error {tag_error(decided, truth):.2%}, fit {theirs:.1f} s")
        # CRFsuite's c2 multiplies the squared weights, and alpha half of them.
        for label, alpha in [("tuning its penalty", None), ("with CRFsuite's penalty", 2)]:
            model, ours = timed(StructuredPredictor(losses.Chain(), "crf", alpha=alpha).fit, X, y)
            error = tag_error(model.predict(new), truth)
            print(f"  linear, {label}: {error:.2%}, {ours:.1f} s, {theirs / ours:.1f}× as fast")


def best_chain(folder):
    for name, X, y, new, truth in sequences(folder):
        model, seconds = timed(StructuredPredictor(losses.Chain()).fit, X, y)
        print(f"{name}: default, {tag_error(model.predict(new), truth):.2%}, fit {seconds:.1f} s")
        alone = np.array(model.loss_.tags)[model.scorer_.first(np.vstack(new)).table.argmax(axis=1)]
        print(f"  its kernel, a position at a time: {tag_error([alone], truth):.2%}")


def surrogates(folder):
    """Linear scores under each surrogate, cross-validated on the smallest training sets."""
    for kind, loss in LOSSES.items():
        name, X, y, _, _ = min(tables(folder, kind), key=lambda table: table[2].size)
        print(f"\n{name}, {MEASURES[kind]}")
        for surrogate in ["quadratic", "projection", "logistic", "svm", "max-min"]:
            model = StructuredPredictor(loss, surrogate, kernel="linear")
            folds = KFold(3, shuffle=True, random_state=0)
            start = time.process_time()
            measure = as_measure(kind, -cross_val_score(model, X, y, cv=folds).mean())
            print(
                f"  {surrogate:12} {measure:.3f}  {(time.process_time() - start) / 3:.2f} s a fit"
            )


def levels(folder):
    """What proportional odds adds, by 25 splits of the training rows of real and binned sets."""
    sets = {name: (X, y) for name, X, y, _, _ in tables(folder, "ordinal")}
    binned = {"diabetes": load_diabetes(return_X_y=True)}
    for number, make, noise in [
        (1, make_friedman1, 1),
        (2, make_friedman2, 125),
        (3, make_friedman3, 0.1),
    ]:
        binned[f"friedman {number}"] = make(600, noise=noise, random_state=0)
    for name, (X, y) in binned.items():
        fifths = np.digitize(y, np.quantile(y, [0.2, 0.4, 0.6, 0.8]))
        sets[name] = StandardScaler().fit_transform(X), fifths
    folds = RepeatedKFold(n_splits=5, n_repeats=5, random_state=1)
    for name, (X, y) in sets.items():
        models = [StructuredPredictor("absolute", surrogate) for surrogate in ("auto", "quadratic")]
        errors = [-cross_val_score(model, X, y, cv=folds) for model in models]
        verdict = compare_splits(*errors, n_train=4, n_test=1)
        show(name, ["default", "kernels alone"], np.mean(errors, axis=1), verdict)


def large(folder):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(110_000, 50))
    hidden = np.tanh(X @ rng.normal(size=(50, 8)) / 5)
    y = hidden @ rng.normal(size=(8, 10)) + rng.normal(size=(len(X), 10)) > 1
    model, seconds = timed(StructuredPredictor(losses.F1()).fit, X[:100_000], y[:100_000])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    f1 = 1 + model.score(X[100_000:], y[100_000:])
    print(f"100,000 × 50, 10 labels: fit {seconds:.1f} s, peak {peak:.2f} GB, F1 {f1:.3f}")


def decoders(folder):
    rng = np.random.default_rng(0)
    tags = ["O", *(f"{part}-{kind}" for kind in "WXYZ" for part in "BI")]
    for name, loss, shape in [
        ("F1, 20 labels", losses.F1(), (401,)),
        ("Kendall, 8 labels", losses.Kendall(), (28,)),
        ("Kendall, 12 labels", losses.Kendall(), (66,)),
        ("Matching, 10 labels", losses.Matching.footrule(10), (100,)),
        ("Chain, 20 positions, 9 BIO tags", losses.Chain(tags), (20, 9)),
        ("Alignment, 20 × 20", losses.Alignment(), (20, 20)),
        ("SpanningTree, 20 vertices", losses.SpanningTree(), (190,)),
    ]:
        seconds = [timed(loss.decode, rng.normal(size=(n, *shape)))[1] / n for n in (2000, 20_000)]
        few, many = 1e6 * np.array(seconds)
        print(f"{name:34} {few:6.1f} µs an item of 2,000, {many:6.1f} of 20,000")


if __name__ == "__main__":
    parts = [
        large,
        accuracy,
        levels,
        chain,
        best_chain,
        surrogates,
        decoders,
    ]  # peak memory is read first
    by_name = {part.__name__.replace("_", "-"): part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(by_name)}; all by default")
    options = parser.parse_args()
    for name in options.parts or by_name:
        by_name[name](options.data)

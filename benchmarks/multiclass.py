"""Codes and decoders against scikit-learn, and the learned weights against cvxpy.

    python benchmarks/multiclass.py DATA [peers] [table] [speed] [constants] [learners]

DATA holds multiclass_NAME.npz files with features X, classes y and a boolean mask `train`.
"""

import argparse
import time
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from adjudge import multiclass as mc
from adjudge.multiclass.batched import fit_batched
from adjudge.multiclass.binary import block_splits, usable
from adjudge.multiclass.codes import CODES

LOGISTIC = LogisticRegression(max_iter=1000)


def load(folder):
    sets = {}
    for path in sorted(folder.glob("multiclass_*.npz")):
        data = np.load(path)
        X, y, train = data["X"].astype(float), data["y"], data["train"]
        X = StandardScaler().fit(X[train]).transform(X)
        sets[path.stem.removeprefix("multiclass_")] = X[train], y[train], X[~train], y[~train]
    if not sets:
        raise SystemExit(f"{folder} holds no multiclass_NAME.npz files.")
    return sets


def score(answer, y):
    """Accuracy and log loss of probabilities; of bare predictions, accuracy alone."""
    if answer.ndim == 1:
        return (answer == y).mean(), np.nan
    right = answer[np.arange(len(y)), y]
    return (answer.argmax(axis=1) == y).mean(), -np.log(np.maximum(right, 1e-15)).mean()


def score_model(model, X, y, X_test, y_test):
    model = clone(model).fit(X, y)
    return score(getattr(model, "predict_proba", model.predict)(X_test), y_test)


def cell(scores):
    accuracy, log_loss = np.mean(np.reshape(scores, (-1, 2)), axis=0)
    return f"{accuracy:.3f}" + ("" if np.isnan(log_loss) else f" / {log_loss:.3f}")


def show(header, rows):
    print("", "| " + " | ".join(header) + " |", "|" + "---|" * len(header), sep="\n")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def seconds(call, repeats=5):
    """The least CPU time of several calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return min(times), result


def held_out(X, y, code):
    splits = usable(block_splits(y, 5), y)
    truth = np.concatenate([y[test] for _, test in splits])
    return fit_batched(LOGISTIC, X, y, np.ones(len(y)), code, splits)[1], truth


def peers(sets):
    models = {
        "`CodeClassifier`": mc.CodeClassifier(LOGISTIC),
        "multinomial": LOGISTIC,
        "one-vs-one": OneVsOneClassifier(LOGISTIC),
        "one-vs-rest": OneVsRestClassifier(LOGISTIC),
        "output code": OutputCodeClassifier(LOGISTIC, code_size=4, random_state=0),
    }
    scores = np.array([[score_model(m, *data) for m in models.values()] for data in sets.values()])
    rows = [[name, *map(cell, row)] for name, row in zip(sets, scores, strict=True)]
    show(["set", *models], [*rows, ["mean", *map(cell, scores.mean(axis=0))]])


def table(sets):
    """Every decoder reads the same classifiers."""
    rows = []
    for name in CODES:
        scores = defaultdict(list)
        for X, y, X_test, y_test in sets.values():
            if name == "complete" and y.max() >= 7:
                continue
            model = mc.CodeClassifier(LOGISTIC, name, "loss-based").fit(X, y)
            code, outputs = model.code_, model.binary_outputs(X_test)
            seen = (*held_out(X, y, code), code)
            answers = {
                "hard": mc.hard_decode(outputs, code),
                "loss-based": mc.loss_based(outputs, code),
                "bradley-terry": mc.bradley_terry(outputs, code),
                "wmap": mc.bradley_terry(outputs, code, mc.wmap_weights(*seen)),
                "park-choi": mc.loss_based(outputs, code, mc.park_choi_weights(*seen)),
                "learned": mc.learn_decoder(*seen).predict_proba(outputs),
                "multinomial": clone(LOGISTIC).fit(X, y).predict_proba(X_test),
            }
            for decoder, answer in answers.items():
                scores[decoder].append(score(answer, y_test))
        rows.append([name, str(len(scores["hard"])), *map(cell, scores.values())])
    show(["code", "sets", *scores], rows)


def exponents(outputs, y, code):
    outputs = np.clip(outputs, 1e-12, 1 - 1e-12)[:, None]
    gaps = -np.log(outputs) * (code > 0) - np.log1p(-outputs) * (code < 0)
    return gaps[np.arange(len(y)), y][:, None] - gaps


def geometric_programme(outputs, y, code, penalty=1e-3):
    u, t = cp.Variable(code.shape[1], pos=True), cp.Variable(len(y), pos=True)
    rows = [cp.sum(cp.gmatmul(a, u)) <= t[i] for i, a in enumerate(exponents(outputs, y, code))]
    objective = cp.prod(t) ** (1 / len(y)) * cp.prod(u) ** penalty
    cp.Problem(cp.Minimize(objective), [*rows, u >= 1]).solve(gp=True)
    return np.log(u.value)


def log_programme(outputs, y, code, penalty=1e-3):
    """The same after taking logs, which cvxpy solves much faster: the optimum, and J(w)."""
    gaps = exponents(outputs, y, code)
    weights = cp.Variable(code.shape[1], nonneg=True)
    scores = cp.reshape(gaps.reshape(-1, code.shape[1]) @ weights, gaps.shape[:2], order="C")
    objective = cp.mean(cp.log_sum_exp(scores, axis=1)) + penalty * cp.sum(weights)

    def value(at):
        weights.value = at
        return objective.value

    problem = cp.Problem(cp.Minimize(objective))
    try:
        problem.solve(solver="CLARABEL")
    except cp.SolverError:
        return np.nan, value
    return value(np.maximum(weights.value, 0)), value


def speed(sets):
    rows = []
    for name, (X, y, X_test, _) in sets.items():
        ours, theirs = mc.CodeClassifier(LOGISTIC), OneVsOneClassifier(LOGISTIC)
        fits = [seconds(partial(model.fit, X, y), 3)[0] for model in (theirs, ours)]
        predicts = [seconds(partial(model.predict, X_test))[0] for model in (theirs, ours)]
        svms = OneVsOneClassifier(LinearSVC()), mc.CodeClassifier(LinearSVC())
        svm_fits = [seconds(partial(model.fit, X, y), 3)[0] for model in svms]
        seen = (*held_out(X, y, ours.code_), ours.code_)
        fast, weights = seconds(partial(mc.park_choi_weights, *seen))
        slow, (optimum, value) = seconds(partial(log_programme, *seen), 1)
        solved = [f"{slow / fast:.0f}×", f"{value(weights) - optimum:.0e}"]
        solved = ["cvxpy failed", ""] if np.isnan(optimum) else solved
        against = [f"{peer / own:.1f}×" for peer, own in (fits, svm_fits, predicts)]
        rows.append([name, *against, f"{1000 * fast:.0f} ms", *solved])
    header = ["fit", "fit, `LinearSVC`", "predict", "weights", "against cvxpy", "excess objective"]
    show(["set", *header], rows)

    name = min(sets, key=lambda name: len(sets[name][1]))
    code = mc.make_code("all-pairs", sets[name][1].max() + 1)
    seen = (*held_out(*sets[name][:2], code), code)
    fast, weights = seconds(partial(mc.park_choi_weights, *seen))
    slow, solved = seconds(partial(geometric_programme, *seen), 1)
    gap = np.abs(weights - solved).max()
    print(f"\nOn {name}, against gp=True: {slow / fast:.0f}×, with weights within {gap:.0e}.")


def constants(sets):
    """Validate within the training rows, then choose for each set from the other sets alone."""
    grid = [(penalty, shrinkage) for penalty in (1e-4, 1e-3) for shrinkage in (10, 30, 100)]

    def scores(X, y, X_test, y_test):
        model = mc.CodeClassifier(LOGISTIC, decoder="loss-based").fit(X, y)
        seen, outputs = (*held_out(X, y, model.code_), model.code_), model.binary_outputs(X_test)
        decoders = (mc.learn_decoder(*seen, penalty=p, shrinkage=s) for p, s in grid)
        return [score(decoder.predict_proba(outputs), y_test) for decoder in decoders]

    def validated(X, y, *_):
        return np.mean([scores(X[a], y[a], X[b], y[b]) for a, b in block_splits(y, 4)], axis=0)

    inner = np.array([validated(*data) for data in sets.values()])
    outer = np.array([scores(*data) for data in sets.values()])
    rows = [[f"{p:g}, {s}", cell(inner[:, i]), cell(outer[:, i])] for i, (p, s) in enumerate(grid)]
    others, each = inner.sum(axis=0) - inner, np.arange(len(sets))
    picks = {"accuracy": others[..., 0].argmax(axis=1), "log loss": others[..., 1].argmin(axis=1)}
    for goal, pick in picks.items():
        name = f"best {goal} on the other sets"
        rows.append([name, cell(inner[each, pick]), cell(outer[each, pick])])
    show(["penalty, shrinkage", "validation", "test"], rows)


def learners(sets):
    """Other binary learners, with the same defaults."""
    rows = []
    for base in (
        LinearSVC(),
        SVC(),
        GaussianNB(),
        DecisionTreeClassifier(random_state=0),
        RandomForestClassifier(20, random_state=0),
    ):
        models = base, OneVsOneClassifier(base), mc.CodeClassifier(base)
        scores = [[score_model(model, *data) for data in sets.values()] for model in models]
        rows.append([f"`{type(base).__name__}`", *map(cell, scores)])
    show(["learner", "alone", "one-vs-one", "`CodeClassifier`"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, table, speed, constants, learners)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {list(parts)}; all by default")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    for part in arguments.parts or parts:
        parts[part](load(arguments.data))

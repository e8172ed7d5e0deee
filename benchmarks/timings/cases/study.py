"""Experiments on estimators."""

import numpy as np
import pandas as pd
from case import Command, case
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit, learning_curve
from sklearn.naive_bayes import GaussianNB

from adjudge import study
from examples import clouds


def named(*names):
    return [f"study.{name}" for name in names]


def sklearn_curves(n):
    """Error and log loss take it two runs."""
    X, y = clouds(n, features=20)
    options = {"train_sizes": [0.1, 0.5, 1.0], "cv": ShuffleSplit(5, test_size=0.2)}
    scorings = "accuracy", "neg_log_loss"
    return lambda: [learning_curve(GaussianNB(), X, y, scoring=s, **options) for s in scorings]


@case(
    "`learning_curves`",
    named("learning_curves", "Curves", "Finding"),
    1000,
    peers={"scikit-learn": sklearn_curves},
)
def curves(n):
    X, y = clouds(n, features=20)
    sizes = [8 * n // 100, 4 * n // 10, 8 * n // 10]
    return lambda: str(study.learning_curves(GaussianNB(), X, y, sizes=sizes, repeats=5))


@case("`learning_curves`, squared error", named("learning_curves"), 1000)
def regression_curves(n):
    X, y = clouds(n, features=20)
    return lambda: str(study.learning_curves(Ridge(), X, y + X[:, 0], repeats=5))


@case("`active_learning`", named("active_learning", "query"), 1000)
def active(n):
    X, y = clouds(n, features=20)
    return lambda: study.active_learning(
        GaussianNB(), X, y, start=30, budget=60, batch=15, repeats=5
    )


@case("`compare`, classes as words", named("compare", "compare_losses", "Comparison"), 10_000)
def predictions(n):
    rng = np.random.default_rng(0)
    truth = rng.integers(20, size=n)
    names = np.array([f"topic {code}" for code in range(20)], object)
    columns = [names[np.where(rng.random(n) < wrong, 0, truth)] for wrong in (0, 0.1, 0.12)]
    return lambda: study.compare(*columns, groups=np.arange(n) // 5)


@case("`compare_splits` and `compare_datasets`", named("compare_splits", "compare_datasets"), 10)
def summaries(n):
    ours, theirs = np.random.default_rng(0).random((2, n)).round(2)
    return lambda: (
        study.compare_splits(ours, theirs, n_train=900, n_test=100),
        study.compare_datasets({"ours": ours}, theirs),
    )


@case("calculators", named("hoeffding_gap", "hoeffding_size", "noisy_error", "clean_error"), None)
def calculators(n):
    return lambda: (
        study.hoeffding_gap(study.hoeffding_size(0.01)),
        study.clean_error(study.noisy_error(0.2, 0.1), 0.1),
    )


@case("`adjudge curve`, least squares", "adjudge curve", 500)
def command(n):
    X, y = clouds(n, features=10)
    table = pd.DataFrame(X.round(3)).add_prefix("x").assign(kind=np.array([*"abc"])[y % 3], label=y)
    table.to_csv("data.csv", index=False)
    sizes = f"{n // 4},{n // 2}"
    return Command(
        "curve", "data.csv", "--models", "least-squares", "--sizes", sizes, "--repeats", 5
    )

"""Class probabilities from binary classifiers."""

from functools import partial

import numpy as np
from case import case
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import LinearSVC

from adjudge import multiclass
from examples import clouds, words

LOGISTIC = LogisticRegression(max_iter=1000)


def fitting(model, data, n):
    X, y = data(n)
    return lambda: model.fit(X, y).predict(X)


for name, base, data, size, scaling in [
    ("8 classes", LOGISTIC, partial(clouds, features=30, classes=8), 400, {}),
    ("sparse words", LOGISTIC, words, 100, {}),
    ("LinearSVC", LinearSVC(), partial(clouds, features=20, classes=3), 200, {}),
    # The pairs grow as the square of the classes, and so the classes as the root of n.
    (
        "up to 30 classes",
        LOGISTIC,
        lambda n: clouds(n, features=20, classes=round((0.3 * n) ** 0.5), apart=5),
        30,
        {"power": 2},
    ),
]:
    peers = {"scikit-learn": partial(fitting, OneVsOneClassifier(base), data)}
    case(f"`CodeClassifier`, {name}", "multiclass.CodeClassifier", size, peers=peers, **scaling)(
        partial(fitting, multiclass.CodeClassifier(base), data)
    )


@case("`CodeClassifier`, sample weights", "multiclass.CodeClassifier", 400)
def weighted(n):
    X, y = clouds(n, features=30, classes=8)
    return partial(multiclass.CodeClassifier().fit, X, y, sample_weight=1 + np.arange(n) % 4)


def outputs(n):
    """From the 28 pairs of 8 classes, of mixed quality."""
    rng, code = np.random.default_rng(0), multiclass.make_code("all-pairs", 8)
    y = rng.integers(8, size=n)
    return expit(code[y] * rng.uniform(0.5, 3, 28) + 1.5 * rng.normal(size=(n, 28))), y, code


def named(*names):
    return [f"multiclass.{name}" for name in names]


@case("`hard_decode` and `loss_based`", named("hard_decode", "loss_based"), 2000)
def fixed(n):
    said, _, code = outputs(n)
    return lambda: (multiclass.hard_decode(said, code), multiclass.loss_based(said, code))


@case("`bradley_terry`", named("bradley_terry"), 300)
def coupled(n):
    said, _, code = outputs(n)
    return lambda: multiclass.bradley_terry(said, code)


@case("`wmap_weights`", named("wmap_weights"), 20)
def wmap(n):
    return partial(multiclass.wmap_weights, *outputs(n))


@case(
    "`park_choi_weights` and `learn_decoder`",
    named("park_choi_weights", "learn_decoder", "LearnedDecoder"),
    1000,
)
def learned(n):
    seen = outputs(n)
    return lambda: (
        multiclass.park_choi_weights(*seen),
        multiclass.learn_decoder(*seen).predict_proba(seen[0]),
    )


@case("`make_code`, sparse", named("make_code", "least_distance"), 3, unit="classes", power=2)
def codes(n):
    return lambda: multiclass.least_distance(multiclass.make_code("sparse", n))

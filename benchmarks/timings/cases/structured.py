"""Structured prediction from features."""

from functools import partial

import numpy as np
from case import case
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier

from adjudge import losses
from adjudge.structured import AnyOf, Before, Kernel, StructuredPredictor, regret_bound
from examples import clouds, words

COVERS = "structured.StructuredPredictor"


def scores(n, width=8):
    """Features, and noisy scores that are not linear in them."""
    rng, X = np.random.default_rng(0), clouds(n, features=20)[0]
    hidden = np.tanh(X @ rng.normal(size=(20, 6)) / 4)
    return X, hidden @ rng.normal(size=(6, width)) + rng.normal(size=(n, width))


def label_sets(n):
    X, values = scores(n)
    return X, (values > 1).astype(int)


def tagged_words(n):
    X, y = words(n, classes=16)
    return X, y[:, None] >> np.arange(4) & 1


def rankings(n):
    X, values = scores(n, 5)
    return X, values.argsort().argsort()


def levels(n):
    X, values = scores(n, 1)
    return X, np.digitize(values[:, 0], [-2, -0.7, 0.7, 2])


def sentences(n):
    """Twelve positions each, with 30 binary features and one of six tags, which tend to repeat."""
    rng = np.random.default_rng(0)
    tags = (rng.integers(6, size=(n, 12)) * (rng.random((n, 12)) < 0.5)).cumsum(axis=1) % 6
    return list(1.0 * (rng.random((n, 12, 30)) < rng.beta(2, 6, (6, 30))[tags])), list(tags)


def vague_rankings(n):
    X, ranks = rankings(n)
    known = [
        AnyOf([row, row[::-1]]) if i % 2 else row for i, row in enumerate(ranks[:, :3].argsort())
    ]
    return X, known


def top_two(n):
    X, ranks = rankings(n)
    return X, [Before([order[:2]], 5) for order in ranks.argsort()]


def fitting(model, data, n):
    X, y = data(n)
    return lambda: model.fit(X, y).predict(X)


def crfsuite(n):
    import pycrfsuite

    X, y = sentences(n)
    X = [pycrfsuite.ItemSequence([[*map(str, row.nonzero()[0])] for row in rows]) for rows in X]

    def job():
        trainer = pycrfsuite.Trainer(params={"c2": 1}, verbose=False)
        for rows, tags in zip(X, y, strict=True):
            trainer.append(rows, list(map(str, tags)))
        trainer.train("model")
        tagger = pycrfsuite.Tagger()
        tagger.open("model")
        return [tagger.tag(rows) for rows in X]

    return job


# A far smaller search than ours: one family of kernels, and three folds.
RIDGE = GridSearchCV(
    KernelRidge(kernel="rbf"), {"alpha": [0.1, 1, 10], "gamma": [0.01, 0.05]}, cv=3
)
EACH_LABEL = OneVsRestClassifier(LogisticRegression())

for name, model, data, size, options in [
    (
        "F1, tuned kernels",
        StructuredPredictor(losses.F1()),
        label_sets,
        40,
        {"power": 3, "peers": {"scikit-learn": partial(fitting, RIDGE, label_sets)}},
    ),
    (
        "Hamming, logistic, sparse words",
        StructuredPredictor(losses.Hamming(), "logistic", alpha=1),
        tagged_words,
        200,
        {"peers": {"scikit-learn": partial(fitting, EACH_LABEL, tagged_words)}},
    ),
    (
        "chains, random field",
        StructuredPredictor(losses.Chain(), "crf", alpha=2),
        sentences,
        50,
        {"peers": {"CRFsuite": crfsuite}, "unit": "sentences"},
    ),
    ("levels, SVM", StructuredPredictor(losses.Absolute(), "svm"), levels, 100, {}),
    ("levels, max-min", StructuredPredictor(losses.Absolute(), "max-min"), levels, 100, {}),
]:
    case(f"`StructuredPredictor`, {name}", COVERS, size, **options)(partial(fitting, model, data))


@case(
    "`StructuredPredictor`, partial rankings, 100 landmarks",
    [COVERS, "structured.AnyOf", "structured.Before", "structured.Kernel"],
    200,
)
def partial_rankings(n):
    model = StructuredPredictor(losses.Kendall(), kernel=Kernel("rbf", 0.02), n_landmarks=100)
    jobs = [fitting(model, data, n) for data in (vague_rankings, top_two)]
    return lambda: [job() for job in jobs]


@case("`StructuredPredictor`, chains with sample weights", COVERS, 50, unit="sentences")
def weighted(n):
    model = StructuredPredictor(losses.Chain(), "crf", alpha=2)
    return partial(model.fit, *sentences(n), sample_weight=1 + np.arange(n) % 4)


@case("`regret_bound`, F1", "structured.regret_bound", 10, unit="labels", power=2)
def regret(n):
    return partial(regret_bound, 0.01, losses.F1(), size=n)

"""Linear learners, and learning from partly labelled or shifted data."""

from functools import partial

import numpy as np
from case import case
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KernelDensity
from sklearn.svm import LinearSVC

from adjudge import learners
from examples import clouds, words


def fitting(model, data, n):
    X, y = data(n)
    return lambda: model.fit(X, y).predict(X)


for name, data, size, surrogate, peer in [
    ("50 features, 5 classes", clouds, 1000, "logistic", LogisticRegression(max_iter=1000)),
    (
        "50 classes",
        partial(clouds, classes=50, apart=5),
        500,
        "logistic",
        LogisticRegression(max_iter=1000),
    ),
    ("sparse words", words, 300, "logistic", LogisticRegression(max_iter=1000)),
    ("hinge, sparse words", partial(words, classes=2), 200, "hinge", LinearSVC(loss="hinge")),
]:
    peers = {"scikit-learn": partial(fitting, peer, data)}
    case(f"`LinearClassifier`, {name}", "learners.LinearClassifier", size, peers=peers)(
        partial(fitting, learners.LinearClassifier(surrogate), data)
    )


def soft_labels(n):
    X, y = clouds(n, features=384, classes=4)
    return X.astype(np.float32), 0.8 * np.eye(4)[y] + 0.05


def weighted_copies(n):
    X, soft = soft_labels(n)
    model = LogisticRegression(max_iter=1000)
    return lambda: model.fit(X.repeat(4, axis=0), np.tile(range(4), n), soft.ravel())


@case(
    "`LinearClassifier`, soft labels, 384 features",
    "learners.LinearClassifier",
    100,
    peers={"scikit-learn": weighted_copies},
)
def soft(n):
    X, soft = soft_labels(n)
    return lambda: learners.LinearClassifier().fit(X, soft)


def kernel_densities(n):
    """With a bandwidth that is given, where ours is also tuned."""
    X, y = clouds(n, features=10)
    return lambda: [KernelDensity().fit(X[y == k]).score_samples(X) for k in np.unique(y)]


case(
    "`ParzenClassifier`",
    "learners.ParzenClassifier",
    100,
    power=2,
    peers={"scikit-learn": kernel_densities},
)(partial(fitting, learners.ParzenClassifier(), partial(clouds, features=10)))


def mostly_unlabelled(n):
    X, y = clouds(n, features=10, classes=3)
    return X, np.where(np.arange(n) % 4, -1, y)


case("`PocketPerceptron`", "learners.PocketPerceptron", 300)(
    partial(fitting, learners.PocketPerceptron(), partial(clouds, features=20, classes=3))
)
for name in "SafeLeastSquares", "SafeLDA", "CovariateShiftClassifier", "LabelShiftClassifier":
    case(f"`{name}`", f"learners.{name}", 400)(
        partial(fitting, getattr(learners, name)(), mostly_unlabelled)
    )


def bags(n):
    X, y = clouds(8 * n, features=20, classes=12, apart=4)
    return list(X.reshape(n, 8, -1)), (y.reshape(n, 8) == 0).any(axis=1)


for name in "NoisyOrClassifier", "RelabellingClassifier":
    case(f"`{name}`", f"learners.{name}", 100, unit="bags")(
        partial(fitting, getattr(learners, name)(), bags)
    )


def transforming(model, n):
    return partial(model.fit_transform, bags(n)[0])


case("`BagPooling`", "learners.BagPooling", 1000, unit="bags")(
    partial(transforming, learners.BagPooling())
)
case("`BagDissimilarity`", "learners.BagDissimilarity", 15, unit="bags", power=2)(
    partial(transforming, learners.BagDissimilarity())
)

"""A row of weight k is k copies of it."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from adjudge import InputError, multiclass
from adjudge.multiclass import CodeClassifier

RNG = np.random.default_rng(0)
Y = np.arange(150) % 3
X = RNG.normal(size=(150, 3)) + np.eye(3)[Y]
COUNTS = RNG.integers(3, size=150) + 3 * (Y == 2)
CODE = multiclass.make_code("all-pairs", 3)


@pytest.mark.parametrize("base", [LogisticRegression(C=0.1), LogisticRegression(C=0.1, tol=1e-6)])
def test_each_classifier_is_scikit_learns_weighted_fit(base):
    model = CodeClassifier(base, decoder="loss-based").fit(X, Y, sample_weight=COUNTS)
    for found, signs in zip(model.estimators_, model.code_[Y].T, strict=True):
        rows = signs != 0
        exact = base.fit(X[rows], signs[rows], COUNTS[rows])
        np.testing.assert_allclose(found.coef_, exact.coef_, atol=0.01)


@pytest.mark.parametrize("name", ["park_choi_weights", "wmap_weights", "learn_decoder"])
def test_decoders_take_weights_for_copies(name):
    def fitted(rows, **options):
        found = getattr(multiclass, name)(outputs[rows], Y[rows], CODE, **options)
        return found.predict_proba(outputs) if name == "learn_decoder" else found

    outputs, rows = 1 / (1 + np.exp(-X @ CODE)), np.arange(150)
    weighted = fitted(rows, sample_weight=COUNTS)
    np.testing.assert_allclose(weighted, fitted(rows.repeat(COUNTS)), atol=0.01)
    assert np.abs(weighted - fitted(rows)).max() > 0.05


@pytest.mark.parametrize("base", [None, LinearSVC(), make_pipeline(StandardScaler(), LinearSVC())])
def test_the_probabilities_follow_the_weights(base):
    proba = CodeClassifier(base).fit(X, Y, sample_weight=COUNTS).predict_proba(X)
    shares = np.bincount(Y, COUNTS) / COUNTS.sum()
    np.testing.assert_allclose(np.average(proba, axis=0, weights=COUNTS), shares, atol=0.03)


@pytest.mark.parametrize("base", [None, LinearSVC(), LinearSVC(tol=1e-8), GaussianNB()])
def test_the_whole_classifier_takes_weights_for_copies(base):
    folds, copies = np.arange(150) // 3 % 3, np.arange(150).repeat(COUNTS)
    splits = list(PredefinedSplit(folds).split())
    weighted = CodeClassifier(base, cv=splits).fit(X, Y, sample_weight=COUNTS)
    copied = CodeClassifier(base, cv=PredefinedSplit(folds[copies])).fit(X[copies], Y[copies])
    np.testing.assert_allclose(weighted.predict_proba(X), copied.predict_proba(X), atol=0.005)


def test_weights_that_sum_to_one_do_not_flatten_the_decoder():
    shares = CodeClassifier(GaussianNB()).fit(X, Y, sample_weight=1 / 150).predict_proba(X)
    plain = CodeClassifier(GaussianNB()).fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(shares, plain, atol=1e-4)


def test_rows_of_no_weight_are_left_out():
    kept, rows = COUNTS > 0, np.arange(150)
    halves = [(rows[:75], rows[75:]), (rows[75:], rows[:75])]
    weighted = CodeClassifier(cv=halves).fit(X, Y, sample_weight=kept)
    first, second = np.split(np.arange(kept.sum()), [kept[:75].sum()])
    without = CodeClassifier(cv=[(first, second), (second, first)]).fit(X[kept], Y[kept])
    np.testing.assert_allclose(weighted.predict_proba(X), without.predict_proba(X))
    assert CodeClassifier().fit(X, Y, rows // 9, Y > 0).classes_.tolist() == [1, 2]
    with pytest.raises(InputError, match="takes no sample_weight"):
        CodeClassifier(KNeighborsClassifier()).fit(X, Y, sample_weight=COUNTS)

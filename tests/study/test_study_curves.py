import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier

from adjudge import InputError, study
from adjudge.learners import LinearClassifier


class LeastSquares(ClassifierMixin, BaseEstimator):
    def __init__(self, alpha=0):
        self.alpha = alpha

    def fit(self, X, y):
        self.coef_ = X.T @ np.linalg.lstsq(X @ X.T + self.alpha * np.eye(len(y)), y)[0]
        return self

    def predict(self, X):
        return np.where(X @ self.coef_ > 0, 1, -1)


class NearestMean(ClassifierMixin, BaseEstimator):
    def __init__(self, feature=0):
        self.feature = feature

    def fit(self, X, y):
        self.means_ = np.bincount(y, X[:, self.feature]) / np.bincount(y)
        return self

    def predict(self, X):
        return np.abs(X[:, [self.feature]] - self.means_).argmin(axis=1)


def test_least_squares_peaks_at_the_dimension_and_ridge_does_not():
    y = np.tile([-1, 1], 2500)
    X = np.random.default_rng(0).normal(size=(5000, 20)) + 0.3 * y[:, None]
    models = {"plain": LeastSquares(), "ridge": LeastSquares(10)}
    curves = study.learning_curves(models, X, y, sizes=[4, 10, 20, 40, 200], repeats=60)
    np.testing.assert_allclose(curves.loss("plain").mean, [0.27, 0.25, 0.43, 0.2, 0.11], atol=0.03)
    np.testing.assert_allclose(curves.loss("ridge").mean, [0.26, 0.2, 0.17, 0.15, 0.11], atol=0.03)
    assert curves.findings == [study.Finding("plain", "peaking", 20)]
    assert curves.compare("ridge", "plain", 20).high < 0
    assert curves.gain("plain").high < 0


def test_nearest_mean_dips():
    rng = np.random.default_rng(0)
    y = np.tile([0, 1], 10_000)
    X = (rng.normal(0, 0.1, len(y)) + y * rng.choice([-1, 1], len(y)))[:, None]
    curves = study.learning_curves(NearestMean(), X, y, sizes=[2, 20, 200, 2000], repeats=60)
    np.testing.assert_allclose(curves.loss("NearestMean").mean, [0.25, 0.35, 0.43, 0.48], atol=0.03)
    assert curves.findings == [study.Finding("NearestMean", "dipping", 2)]


def test_noise_raises_few_alarms_and_bands_cover_the_truth():
    rng, alarms, covered = np.random.default_rng(0), [], []
    y = np.tile([0, 1], 60)
    for _ in range(30):
        X = rng.normal(size=(120, 2)) + y[:, None] * [0, 2]
        models = {"flat": NearestMean(0), "useful": NearestMean(1)}
        curves = study.learning_curves(models, X, y, sizes=[12, 48, 96], repeats=5)
        band = curves.loss("useful")
        alarms.append(bool(curves.findings) or curves.gain("flat").significant)
        covered.append(abs(band.mean[-1] - norm.sf(1)) < 2 * band.error[-1] < 0.2)
    assert sum(alarms) <= 3
    assert sum(covered) >= 25


def test_each_model_gets_its_surrogate_and_results_repeat(tmp_path):
    X, y = make_blobs(90, centers=3, random_state=0)
    models = {
        "$tree$": ExtraTreeClassifier(),
        "_ridge": RidgeClassifier(),
        "svm": make_pipeline(StandardScaler(), LinearClassifier("squared-hinge")),
    }
    curves, again = (study.learning_curves(models, X, y, sizes=[3, 30], repeats=5) for _ in "12")
    assert curves.to_frame().equals(again.to_frame())
    assert "the best at 30 rows" in str(curves)
    figure = curves.plot(tmp_path / "curves.svg")
    quantities = ["error", "log loss", "squared loss", "surrogate loss"]
    assert [axes.get_ylabel() for axes in figure.axes] == quantities
    assert [text.get_text() for text in figure.legends[0].texts] == list(models)


def test_models_decide_under_the_costs():
    X, y = make_blobs(300, centers=[[0], [0.5]], random_state=0)
    curves = study.learning_curves(GaussianNB(), X, y, repeats=5, loss=[[0, 1], [100, 0]])
    assert curves.loss("GaussianNB").mean[-1] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("strategy", ["expected-loss", "margin", "entropy"])
def test_queries_lie_on_the_boundary(strategy):
    model = LinearClassifier().fit([[-1], [1]], [0, 1])
    assert study.query(model, [[-3], [1], [0.1], [4]], 2, strategy=strategy).tolist() == [2, 1]


def test_active_learning_beats_random_near_a_sharp_boundary():
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 1))
    model = LinearClassifier("logistic", alpha=1e-6)
    curves = study.active_learning(model, X, X[:, 0] > 0, start=2, budget=12, batch=2, repeats=12)
    assert curves.compare("margin", "random", 2).difference == 0
    assert curves.compare("margin", "random", 12).high < 0
    assert "Against random" in str(curves)


@pytest.mark.parametrize("strategy", ["margin", "committee"])
def test_no_row_is_asked_twice_or_taken_from_the_test(strategy):
    X, y = make_blobs(30, centers=2, cluster_std=5, random_state=0)
    curves = study.active_learning(
        LinearClassifier(), X, y, strategies=strategy, start=4, budget=24, batch=10, repeats=5
    )
    # Having asked for the whole pool, every strategy has trained on the same rows.
    np.testing.assert_array_equal(curves.losses[strategy][-1], curves.losses["random"][-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [10, 1000]}, "to 40"),
        ({"sizes": [0.1, 0.5]}, "whole numbers"),
        ({"repeats": 1}, "at least 5"),
        ({"sizes": [2, 20]}, "KNeighborsClassifier failed with 2 training rows"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        study.learning_curves(KNeighborsClassifier(), *make_blobs(50, centers=2), **options)

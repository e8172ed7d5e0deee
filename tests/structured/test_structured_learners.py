"""The solvers against textbook ones."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from adjudge.losses import Hamming, ZeroOne
from adjudge.structured import Kernel, StructuredPredictor
from adjudge.structured.ridge import fit_ridge

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(60, 3)), RNG.normal(size=(9, 3))
Y = np.sin(X[:, :2]) + 0.3 * RNG.normal(size=(60, 2)) + 5
CLASSES = (X + RNG.normal(size=X.shape)).argmax(axis=1)


def kernel_ridge(kernel, X, Y, new, alpha):
    """With a free intercept, by the bordered system."""
    system = np.block(
        [[kernel(X, X) + alpha * np.eye(len(X)), np.ones((len(X), 1))], [np.ones(len(X)), 0]]
    )
    solution = np.linalg.solve(system, np.vstack([Y, np.zeros(Y.shape[1])]))
    return kernel(new, X) @ solution[:-1] + solution[-1]


@pytest.mark.parametrize("family", ["rbf", "exponential", "laplacian"])
def test_kernel_ridge_and_its_left_out_predictions(family):
    kernel = Kernel(family, 0.4)
    fit = fit_ridge(X, Y, kernel=kernel, alpha=0.3)
    np.testing.assert_allclose(fit.blend(NEW).table, kernel_ridge(kernel, X, Y, NEW, 0.3))
    np.testing.assert_allclose(fit.blend(csr_array(NEW)).table, fit.blend(NEW).table)
    np.testing.assert_allclose(fit.left_out[:1], kernel_ridge(kernel, X[1:], Y[1:], X[:1], 0.3))


def test_landmarks_that_span_the_rows_give_kernel_ridge():
    kernel, twice = Kernel("exponential", 0.4), np.tile(np.arange(60), 2)
    rows, targets = X[twice], Y[twice] + RNG.normal(size=(120, 2))
    exact = fit_ridge(rows, targets, kernel=kernel, alpha=0.3)
    approximate = fit_ridge(
        rows, targets, kernel=kernel, alpha=0.3, n_landmarks=119, measure_all=True
    )
    np.testing.assert_allclose(approximate.blend(NEW).table, exact.blend(NEW).table, atol=1e-4)
    np.testing.assert_allclose(approximate.left_out, exact.left_out, atol=1e-4)


def test_the_blend_beats_each_family_on_left_out_rows():
    def error(kernel):
        return ((fit_ridge(X, Y, kernel=kernel).left_out - Y) ** 2).sum()

    assert error("auto") <= min(map(error, ["rbf", "exponential", "laplacian"])) + 1e-9


def test_shifting_and_rescaling_all_features_changes_nothing():
    moved = fit_ridge(1e3 * X + 1e10, Y).blend(1e3 * NEW + 1e10).table
    np.testing.assert_allclose(moved, fit_ridge(X, Y).blend(NEW).table, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_softmax_is_logistic_regression(form):
    ours = StructuredPredictor(ZeroOne(), "logistic", alpha=2).fit(form(X), CLASSES)
    theirs = LogisticRegression(C=0.5, tol=1e-8).fit(X, CLASSES)
    np.testing.assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=5e-3)


def test_the_linear_quadratic_is_ridge():
    ours = StructuredPredictor(ZeroOne(), kernel="linear", alpha=2).fit(X, CLASSES)
    theirs = Ridge(alpha=2).fit(X, np.eye(3)[CLASSES])
    np.testing.assert_allclose(ours.predict_belief(NEW), theirs.predict(NEW), atol=5e-3)


def test_frank_wolfe_comes_within_its_gap_of_liblinear():
    centred, signs, alpha = X - X.mean(axis=0), np.where(CLASSES == 0, 1, -1), 2
    size = np.sqrt((centred**2).sum(axis=1).mean())

    def objective(weights, intercept):
        hinge = np.maximum(0, 1 - signs * (centred @ weights + intercept)).sum()
        return hinge + alpha / 2 * (weights @ weights + (intercept / size) ** 2)

    ours = StructuredPredictor(Hamming(), "svm", alpha=alpha).fit(centred, (signs > 0)[:, None])
    theirs = LinearSVC(C=1 / alpha, loss="hinge", intercept_scaling=size, max_iter=10**5, tol=1e-6)
    theirs.fit(centred, signs)
    linear = ours.scorer_.last
    ratio = objective(linear.weights[:, 0], linear.intercept[0]) / objective(
        theirs.coef_[0], theirs.intercept_[0]
    )
    assert 0.999 <= ratio <= 1.02


@pytest.mark.parametrize("shift", range(3))
def test_only_max_min_learns_the_likeliest_class_when_none_has_a_majority(shift):
    y, constant = (np.repeat([0, 1, 2], [40, 35, 25]) + shift) % 3, np.ones((100, 1))

    def lead(surrogate):
        model = StructuredPredictor(ZeroOne(), surrogate, alpha=1).fit(constant, y)
        scores = np.roll(model.decision_function(constant[:1])[0], -shift)
        return scores[0] - scores[1:].max()

    assert abs(lead("svm")) < 0.15
    assert lead("max-min") > 0.6


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_levels_from_one_score_are_learned_better_by_pooling_them(form):
    rng = np.random.default_rng(0)
    points, cuts = rng.normal(size=(1150, 6)), np.array([-3, -1, 0, 1, 3])
    score = points @ [2, -2, 1, 0, 0, 0]
    levels = np.digitize(score + rng.logistic(size=len(score)), cuts)

    def error(surrogate):
        model = StructuredPredictor("absolute", surrogate).fit(form(points[:150]), levels[:150])
        belief = model.predict_belief(form(points[150:]))
        return ((belief - expit(score[150:, None] - cuts)) ** 2).mean()

    assert error("auto") < error("quadratic") / 2


@pytest.mark.parametrize("surrogate", ["auto", "logistic"])
def test_a_useless_feature_in_large_units_does_not_drown_the_others(surrogate):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 4)) * [1, 1, 1, 1e5]
    classes = points[:, :3].argmax(axis=1)
    model = StructuredPredictor(None, surrogate).fit(points[:200], classes[:200])
    assert model.score(points[200:], classes[200:]) > -0.15
    assert (model.predict(csr_array(points)) == model.predict(points)).mean() > 0.99

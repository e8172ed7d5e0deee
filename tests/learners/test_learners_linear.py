import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, linprog
from scipy.sparse import csr_array
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression, RidgeClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from adjudge import InputError, learners
from adjudge.learners import LinearClassifier, PocketPerceptron, hinge
from adjudge.learners.surrogates import MARGINS, PairwiseMargin
from adjudge.losses import Costs, uncertainty

X, y = load_iris(return_X_y=True)
X2, y2 = X[50:], y[50:] - 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        LinearClassifier(),
        PocketPerceptron(max_updates=20),
        learners.SafeLeastSquares(),
        learners.SafeLDA(),
        learners.CovariateShiftClassifier(RidgeClassifier()),
        learners.LabelShiftClassifier(learners.SafeLDA()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_follows_scikit_learn(estimator):
    takes_unlabelled = not isinstance(estimator, LinearClassifier | PocketPerceptron)
    excused = {"check_classifiers_classes": "-1 means unlabelled"} if takes_unlabelled else {}
    check_estimator(estimator, expected_failed_checks=excused)


def test_a_cost_that_no_answer_can_avoid_is_no_uncertainty():
    costs = Costs([[5, 6], [10, 0]]).over([0, 1])
    proba = np.array([[1, 0], [0.9, 0.1], [0.5, 0.5]])
    np.testing.assert_allclose(uncertainty.expected_loss(proba, costs), [0, 0.9, 0.5])
    assert uncertainty.closeness(proba, costs).argmax() == 1


@pytest.mark.parametrize(
    ("ours", "theirs", "data", "tolerance"),
    [
        (LinearClassifier(), LogisticRegression(solver="newton-cg", tol=1e-8), (X, y), 2e-3),
        (LinearClassifier(alpha=4), LogisticRegression(C=0.25, tol=1e-8), (X2, y2), 1e-3),
        (LinearClassifier("squared", alpha=2), RidgeClassifier(alpha=1), (X2, y2), 1e-3),
        (LinearClassifier("hinge"), SVC(kernel="linear", tol=1e-6), (X2, y2), 0.05),
    ],
)
def test_matches_scikit_learn(ours, theirs, data, tolerance):
    wanted, ours = theirs.fit(*data).coef_.ravel(), ours.set_params(tol=1e-8)
    np.testing.assert_allclose(ours.fit(*data).coef_.ravel(), wanted, atol=tolerance)
    sparse = ours.fit(csr_array(data[0]), data[1])
    np.testing.assert_allclose(sparse.coef_.ravel(), wanted, atol=tolerance)


def test_l1_matches_the_lasso_and_its_zeros():
    wanted = Lasso(alpha=20 / 200, tol=1e-10).fit(X2, 2 * y2 - 1).coef_
    found = LinearClassifier("squared", "l1", alpha=20).fit(X2, y2).coef_[0]
    np.testing.assert_allclose(found, wanted, atol=1e-3)
    assert (found == 0).sum() == (wanted == 0).sum() > 0


def test_own_surrogate_and_regulariser():
    def logistic(margin):
        return np.logaddexp(0, -margin), -np.exp(-np.logaddexp(0, margin))

    own = LinearClassifier(logistic, lambda w: (w**2, 2 * w)).fit(X2, y2)
    np.testing.assert_allclose(own.coef_, LinearClassifier(alpha=2).fit(X2, y2).coef_, atol=1e-3)


@pytest.mark.parametrize("margin", MARGINS.values())
def test_slopes_match_finite_differences(margin):
    rng = np.random.default_rng(0)
    scores, belief, costs = rng.normal(size=12), rng.dirichlet([1] * 3, 3), rng.random((3, 4))
    ranking = PairwiseMargin(belief.T, margin, costs)
    total = lambda flat: ranking(flat.reshape(4, 3)).values.sum()  # noqa: E731
    slopes = ranking(scores.reshape(4, 3)).slopes
    np.testing.assert_allclose(slopes.ravel(), approx_fprime(scores, total), atol=1e-5)


@pytest.mark.parametrize("surrogate", ["logistic", "squared-hinge"])
def test_soft_labels_equal_weighted_copies(surrogate):
    soft = 0.7 * np.eye(3)[y] + 0.3 * np.random.default_rng(0).dirichlet([1] * 3, len(y))
    copies = LinearClassifier(surrogate).fit(X.repeat(3, axis=0), [0, 1, 2] * 150, soft.ravel())
    model = LinearClassifier(surrogate).fit(X, soft)
    np.testing.assert_allclose(model.coef_, copies.coef_, atol=1e-3)


@pytest.mark.parametrize("surrogate", ["logistic", "squared-hinge"])
def test_listed_classes_order_the_input_and_never_the_output(surrogate):
    listed, costs = ["c", "a", "b"], np.array([[0, 1, 1], [1, 0, 1], [9, 9, 0]])
    soft = 0.85 * np.eye(3)[y] + 0.05
    model = LinearClassifier(surrogate, loss=costs, classes=listed).fit(X, soft)
    plain = LinearClassifier(surrogate, loss=costs).fit(X, soft)
    assert model.classes_.tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(model.coef_, plain.coef_[[1, 2, 0]], atol=1e-4)
    assert model.predict(X).tolist() == [listed[code] for code in plain.predict(X)]
    assert model.score(X, soft) == pytest.approx(plain.score(X, soft))


@pytest.mark.parametrize("n_features", [30, 450])
def test_single_precision_and_principal_axes_reach_the_optimum(n_features):
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=110_000 // n_features)
    points = rng.normal(size=(len(classes), 20)) + np.eye(20)[classes]
    points = points @ rng.normal(size=(20, n_features)) + 1000
    quick, exact = (LinearClassifier(tol=tol).fit(points, classes) for tol in (1e-5, 1e-10))
    residuals = np.eye(4)[classes] - exact.predict_proba(points)
    np.testing.assert_allclose(residuals.T @ (points - 1000), exact.coef_, atol=0.02)
    np.testing.assert_allclose(quick.predict_proba(points), exact.predict_proba(points), atol=0.01)
    assert quick.n_iter_ < 60


@pytest.mark.parametrize("oddity", ["outlier", "rare feature"])
def test_rows_that_a_sample_would_miss_do_not_stall_the_fit(oddity):
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=12_000)
    points = rng.normal(size=(len(classes), 10)) + 2 * np.eye(10)[classes]
    clean = LinearClassifier().fit(points, classes).score(points, classes)
    if oddity == "outlier":
        points[3, classes[3]] = 1e8
    else:
        points[:, -1] = 0
        points[[1, 7, 13, 19], -1] = 1e3
    assert LinearClassifier().fit(points, classes).score(points, classes) > clean - 0.002


def test_soft_labels_in_a_frame_are_matched_by_name():
    soft = pd.DataFrame(np.eye(2)[y2], columns=["b", "a"])
    for classes in (None, ["a", "b"]):
        model = LinearClassifier(classes=classes).fit(X2, soft)
        assert model.score(X2, np.array(["b", "a"])[y2]) > 0.9


@pytest.mark.parametrize("surrogate", ["logistic", "hinge", "exponential"])
def test_costs_put_the_threshold_where_theory_does(surrogate):
    # With P(1 | x) = expit(x), accepting pays once P > 1/11, that is x > -log 10.
    x = np.linspace(-6, 6, 601)
    soft = np.column_stack([1 / (1 + np.exp(x)), 1 / (1 + np.exp(-x))])
    model = LinearClassifier(surrogate, alpha=0.01, loss=[[0, 1], [10, 0]]).fit(x[:, None], soft)
    assert x[model.predict(x[:, None]).argmax()] == pytest.approx(-np.log(10), abs=0.25)


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"surrogate": "ramp"}, y, "No surrogate"),
        ({"classes": [0, 1, 1]}, y, "each once"),
        ({"alpha": -1}, y, "alpha"),
        ({"classes": [0, 1]}, y, "Row 100"),
        ({"classes": [0, 1]}, np.eye(3)[y], "3 columns"),
        ({}, np.ones((150, 2)), "sum to 1"),
    ],
)
def test_bad_input_is_named(options, labels, message):
    with pytest.raises(InputError, match=message):
        LinearClassifier(**options).fit(X, labels)


def test_pocket_reaches_the_best_error_on_xor():
    corners, parity = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = PocketPerceptron(start="zero", max_updates=200).fit(corners, parity)
    assert model.training_error_ == 1 - model.score(corners, parity) == 0.25


def test_pocket_keeps_the_perceptron_mistake_bound():
    points = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    points = points[np.abs(points[:, 0]) > 0.2]
    model = PocketPerceptron(start="zero").fit(points, points[:, 0] > 0)
    assert model.training_error_ == 0
    assert model.n_updates_ <= ((points**2).sum(axis=1).max() + 1) / 0.2**2


def test_pocket_improves_on_its_regression_start():
    errors = [PocketPerceptron(max_updates=n).fit(X, y).training_error_ for n in (0, 1000)]
    assert errors[1] < errors[0] / 2


def test_soft_labels_can_be_scored():
    soft = 0.7 * np.eye(3)[y] + 0.1
    model = LinearClassifier().fit(X, soft)
    assert model.score(X, soft) == pytest.approx(0.7 * model.score(X, y) + 0.1)


def uneven_problem(seed, spread, shape=(30, 40)):
    rng = np.random.default_rng(seed)
    points, signs = rng.normal(size=shape), rng.choice([-1, 1], shape[0])
    return points, signs, np.exp(spread * rng.normal(size=shape[0]))


@pytest.mark.parametrize(
    ("alpha", "unit", "is_soft", "by_liblinear"),
    [(1, 1, False, True), (0.5, 1, True, True), (1e4, 1, False, False), (1, 40, False, False)],
)
def test_the_sparse_hinge_reaches_libsvms_objective(
    alpha, unit, is_soft, by_liblinear, monkeypatch
):
    rng = np.random.default_rng(0)
    points = (rng.random((200, 60)) < 0.1) * np.r_[unit, np.ones(59)]
    plus = (points[:, 1:9].sum(axis=1) + rng.normal(size=200) > 0.8) * (0.8 if is_soft else 1)
    weight = rng.uniform(0.5, 2, 200)
    copies, signs = np.vstack([points, points]), np.repeat([-1, 1], 200)
    stakes = np.r_[weight * (1 - plus), 1.5 * weight * plus]

    def objective(model):
        margins = signs * model.decision_function(copies)
        return stakes @ np.maximum(1 - margins, 0) + alpha * np.sum(model.coef_**2) / 2

    kept = stakes > 0
    exact = SVC(kernel="linear", C=1 / alpha).fit(copies[kept], signs[kept], stakes[kept])
    if by_liblinear:
        monkeypatch.delattr("adjudge.learners.linear.fit_weights")
    model = LinearClassifier("hinge", alpha=alpha, loss=[[0, 1], [1.5, 0]])
    model.fit(csr_array(points), np.c_[1 - plus, plus], weight)
    assert objective(model) < 1.01 * objective(exact)


def share_of_least_hinge(model, points, signs, weight):
    n, d = points.shape
    rows = signs[:, None] * np.c_[points, -points, np.ones(n), -np.ones(n)]
    least = linprog(np.r_[np.ones(2 * d), 0, 0, weight], -np.c_[rows, np.eye(n)], -np.ones(n)).fun
    return (weight @ model.surrogate_loss(points, signs) + np.abs(model.coef_).sum()) / least


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_hinge_with_l1_reaches_the_optimum_under_uneven_weights(seed):
    problem = uneven_problem(seed, spread=seed + 1)
    model = LinearClassifier("hinge", "l1").fit(*problem)
    assert share_of_least_hinge(model, *problem) == pytest.approx(1, rel=0.01)


def test_the_programme_and_the_descent_agree_on_soft_labels_and_costs(monkeypatch):
    soft, costs = 0.85 * np.eye(3)[y[::2]] + 0.05, [[0, 1, 2], [1, 0, 1], [3, 2, 0]]

    def objective():
        model = LinearClassifier("hinge", "l1", loss=costs).fit(X[::2], soft)
        return model.surrogate_loss(X[::2], soft).sum() + np.abs(model.coef_).sum()

    exact = objective()
    monkeypatch.setattr(hinge, "_MOST_MARGINS", 0)
    assert exact != objective() == pytest.approx(exact, rel=0.01)


def test_a_failed_line_search_is_not_taken_for_the_optimum(monkeypatch):
    monkeypatch.setattr(hinge, "_MOST_MARGINS", 0)
    problem = uneven_problem(4, spread=4)
    model = LinearClassifier("hinge", "l1").fit(*problem)
    assert share_of_least_hinge(model, *problem) == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("seed", [9, 14, 17, 26])
def test_a_descent_that_stops_short_says_so(seed, monkeypatch, recwarn):
    monkeypatch.setattr(hinge, "_MOST_MARGINS", 0)
    problem = uneven_problem(seed, spread=8, shape=(15, 60))
    model = LinearClassifier("hinge", "l1", max_iter=200).fit(*problem)
    warned = any(each.category is ConvergenceWarning for each in recwarn)
    assert warned or share_of_least_hinge(model, *problem) < 1.02

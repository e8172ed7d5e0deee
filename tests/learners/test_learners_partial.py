from itertools import product

import numpy as np
import pytest
from scipy.optimize import lsq_linear, minimize
from scipy.special import logit
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from adjudge import InputError
from adjudge.learners import (
    BagDissimilarity,
    BagPooling,
    CovariateShiftClassifier,
    LabelShiftClassifier,
    NoisyOrClassifier,
    RelabellingClassifier,
    SafeLDA,
    SafeLeastSquares,
)
from adjudge.learners.shift import ratios_by_confusion


def partly_labelled(n_classes, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(6) % n_classes
    return np.vstack([rng.normal(size=(6, 2)) + y[:, None], 4 * rng.normal(size=(5, 2))]), y


def test_safe_least_squares_worked_example():
    model = SafeLeastSquares(alpha=0).fit([[0], [1], [4]], [0, 1, -1])
    # The decision function is on the ±1 scale.
    assert (model.intercept_[0] + 1) / 2 == pytest.approx(9 / 26)
    assert model.coef_[0, 0] / 2 == pytest.approx(5 / 26)
    for label, loss in ((1, 0.346), (0, 1.577)):
        total = model.surrogate_loss([[0], [1], [4]], [0, 1, label]).sum() / 2
        assert total == pytest.approx(loss, abs=1e-3)


def test_safe_least_squares_is_the_projection():
    X, y = partly_labelled(2, seed=1)
    design = np.column_stack([X, np.ones(11)])
    supervised = np.linalg.lstsq(design[:6], y)[0]
    hat = design @ np.linalg.pinv(design)
    q = lsq_linear(hat[:, 6:], design @ supervised - hat[:, :6] @ y, (0, 1), method="bvls").x
    model = SafeLeastSquares(alpha=0).fit(X, [*y, *[-1] * 5])
    assert model.improvement_ > 0
    np.testing.assert_allclose(model.decision_function(X), 2 * hat @ np.r_[y, q] - 1, atol=1e-2)


@pytest.mark.parametrize(("n_classes", "max_iter"), [(2, 1000), (3, 1000), (2, 8)])
def test_safe_least_squares_gains_under_every_labelling(n_classes, max_iter):
    X, y = partly_labelled(n_classes, seed=1)
    before = SafeLeastSquares().fit(X[:6], y)
    after = SafeLeastSquares(max_iter=max_iter).fit(X, [*y, *[None] * 5])

    def worth(model):
        losses = np.column_stack([model.surrogate_loss(X, [k] * 11) for k in range(n_classes)])
        ridge = (model.coef_**2).sum() / (2 if n_classes == 2 else 1)
        every = [[*y, *rest] for rest in product(range(n_classes), repeat=5)]
        return losses[np.arange(11), every].sum(axis=1) + ridge

    assert after.improvement_ > 0
    assert (worth(before) - worth(after)).min() == pytest.approx(after.improvement_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_safe_lda_reaches_the_pessimistic_optimum(n_classes):
    """By the minimax theorem its certain gain is the least gain of any soft labelling."""
    X, y = partly_labelled(n_classes, seed=3)
    truth = np.eye(n_classes)[y]

    def log_joint(rows, labels):
        means = labels.T @ rows / labels.sum(axis=0)[:, None]
        scatter = sum((rows - m).T * w @ (rows - m) for m, w in zip(means, labels.T, strict=True))
        densities = [multivariate_normal.logpdf(X, m, scatter / len(rows)) for m in means]
        return np.column_stack(densities) + np.log(labels.mean(axis=0))

    supervised = log_joint(X[:6], truth)

    def gain(flat):
        labels = np.vstack([truth, flat.reshape(5, -1)])
        gains = log_joint(X, labels) - supervised
        return (labels * gains).sum(), gains[6:].ravel()

    on_simplex = {"type": "eq", "fun": lambda flat: flat.reshape(5, -1).sum(axis=1) - 1}
    start = np.full(5 * n_classes, 1 / n_classes)
    least = minimize(gain, start, jac=True, bounds=[(0, 1)] * len(start), constraints=on_simplex)
    model = SafeLDA(alpha=0).fit(X, [*y, *[np.nan] * 5])
    assert model.improvement_ == pytest.approx(least.fun, rel=1e-4)


def test_without_informative_unlabelled_rows_they_are_the_supervised_classifiers():
    X, y = partly_labelled(2, seed=4)
    wanted = RidgeClassifier().fit(X[:6], y).decision_function(X)
    inside = np.vstack([X[:6], X[:6].mean(axis=0)])
    for model in (SafeLeastSquares().fit(X[:6], y), SafeLeastSquares().fit(inside, [*y, -1])):
        np.testing.assert_allclose(model.decision_function(X), wanted, atol=1e-4)
    wanted = LinearDiscriminantAnalysis(solver="lsqr").fit(X[:6], y).predict_proba(X)
    np.testing.assert_allclose(SafeLDA(alpha=0).fit(X[:6], y).predict_proba(X), wanted, atol=1e-9)


@pytest.mark.parametrize("blank", [None, -1, float("nan")])
def test_named_classes_may_be_partly_blank(blank):
    model = SafeLDA().fit([[0], [1], [5], [6], [3]], ["a", "a", "b", "b", blank])
    assert model.classes_.tolist() == ["a", "b"]


def test_signs_as_classes_are_refused_with_the_reason():
    with pytest.raises(InputError, match="-1 means unlabelled"):
        SafeLDA().fit([[0], [1]], [-1, 1])


def test_covariate_weights_follow_the_density_ratio_and_help_a_wrong_model():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(2000, 2)), rng.normal([1, 0], size=(1000, 2))
    answer = lambda rows: (rows[:, 1] > rows[:, 0] ** 2 - 1).astype(int)  # noqa: E731
    rows, y = np.vstack([source, target]), np.r_[answer(source), [-1] * 1000]
    model = CovariateShiftClassifier().fit(rows, y)
    assert np.abs(np.log(model.weights_) - (source[:, 0] - 0.5)).mean() < 0.1
    plain = LogisticRegression().fit(source, answer(source))
    assert model.score(target, answer(target)) > plain.score(target, answer(target)) + 0.05
    capped = CovariateShiftClassifier(max_weight=2).fit(rows, y)
    assert capped.effective_size_ > model.effective_size_


def test_shift_warns_when_it_cannot_be_estimated():
    rows = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([0, 30], 200)[:, None]
    y = np.r_[rows[:200, 0] > 0, [-1] * 200]
    with pytest.warns(UserWarning, match="overlap"):
        CovariateShiftClassifier().fit(rows, y)
    with pytest.warns(UserWarning, match="barely"):
        ratios_by_confusion([[0.26, 0.25], [0.24, 0.25]], [0.5, 0.5])
    with pytest.raises(InputError, match="sample_weight"):
        CovariateShiftClassifier(KNeighborsClassifier()).fit(rows, y)


@pytest.mark.parametrize("method", ["em", "confusion"])
def test_label_shift_recovers_the_shares(method):
    truth = np.repeat([0, 1, 2, 0, 1, 2], [1000, 1000, 1000, 2100, 600, 300])
    rows = np.random.default_rng(0).normal(size=(6000, 3)) + 2 * np.eye(3)[truth]
    model = LabelShiftClassifier(method=method).fit(rows, np.r_[truth[:3000], [-1] * 3000])
    np.testing.assert_allclose(model.priors_, [0.7, 0.2, 0.1], atol=0.04)
    target = rows[3000:], truth[3000:]
    assert model.score(*target) > model.estimator_.score(*target) + 0.015


def witnessed_bags():
    rng = np.random.default_rng(0)
    bags, y = [rng.normal(size=(size, 3)) for size in rng.integers(2, 8, 90)], np.arange(90) % 2
    for bag in bags[1::2]:
        bag[0, 0] += 5
    return bags, y


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(BagPooling(), LogisticRegression()),
        make_pipeline(BagDissimilarity(), LogisticRegression()),
        NoisyOrClassifier(),
        RelabellingClassifier(),
    ],
)
def test_bag_learners_find_the_witness_in_any_order(model):
    bags, y = witnessed_bags()
    assert cross_val_score(model, bags, y, cv=2).mean() > 0.8
    scores = model.fit(bags, y).decision_function(bags)
    flipped = [bag[::-1] for bag in bags]
    np.testing.assert_allclose(model.fit(flipped, y).decision_function(bags), scores, atol=0.01)
    with pytest.raises(InputError, match="Bag 1 is empty"):
        model.predict([bags[0], np.empty((0, 3))])


def test_noisy_or_worked_example_and_single_instances():
    bags, y = witnessed_bags()
    rows = np.array([bag[0] for bag in bags])
    model = NoisyOrClassifier().fit(rows[:, None], y)
    plain = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)).fit(rows, y)
    wanted = plain.predict_proba(rows)
    np.testing.assert_allclose(model.predict_proba(rows[:, None]), wanted, atol=1e-4)
    model.coef_, model.intercept_ = np.ones(3), 0
    assert model.predict_proba([np.diag(logit([0.1, 0.5, 0.2]))])[0, 1] == pytest.approx(0.64)


@pytest.mark.parametrize("kind", [SafeLDA, SafeLeastSquares, LabelShiftClassifier])
@pytest.mark.parametrize("blank", [-1, np.nan])
def test_unlabelled_rows_are_not_scored(kind, blank):
    truth = np.tile([0, 1], 20)
    X, y = 5.0 * truth[:, None], np.where(np.arange(40) < 10, truth, blank)
    model = kind().fit(X, y)
    assert model.score(X, y) == 1
    with pytest.raises(InputError, match="No row to score"):
        model.score(X[10:], y[10:])

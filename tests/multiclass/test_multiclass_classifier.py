import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.datasets import load_iris, make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from adjudge import InputError
from adjudge.losses import Absolute, Costs
from adjudge.multiclass import CodeClassifier, binary, classifier, make_code
from adjudge.multiclass.batched import can_batch, fit_batched, fit_sigmoids
from adjudge.multiclass.classifier import DECODERS

X, y = load_iris(return_X_y=True)
HALF = {"alpha": 2} if "alpha" in LogisticRegression().get_params() else {"C": 0.5}


@pytest.mark.filterwarnings("ignore")
def test_follows_scikit_learn():
    why = "the solver works in single precision, and these checks want seven digits"
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    check_estimator(CodeClassifier(cv=2), expected_failed_checks=dict.fromkeys(checks, why))


@pytest.mark.parametrize("decoder", DECODERS)
def test_every_decoder_classifies_named_classes(decoder):
    names = np.array(["c", "a", "b"])[y]
    model = CodeClassifier(GaussianNB(), "sparse", decoder, cv=2).fit(X[::2], names[::2])
    assert model.score(X[1::2], names[1::2]) > 0.9
    assert hasattr(model, "predict_proba") == (decoder != "hard")


@pytest.mark.parametrize("base", [RidgeClassifier(), DecisionTreeClassifier(random_state=0)])
def test_margins_and_certainties_become_calibrated_probabilities(base):
    points, classes = make_blobs(4000, centers=[[0, 0], [2, 0], [0, 2]], random_state=0)
    model = CodeClassifier(base).fit(points[:1000], classes[:1000])
    proba = model.predict_proba(points[1000:])
    right = proba.argmax(axis=1) == classes[1000:]
    assert proba.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.03)
    assert log_loss(classes[1000:], proba) < 0.85


def test_the_single_product_equals_asking_each_model():
    model = CodeClassifier(decoder="loss-based").fit(X, y)
    asked = np.column_stack([each.predict_proba(X)[:, 1] for each in model.estimators_])
    for rows in (X, csr_array(X), X.tolist()):
        np.testing.assert_allclose(model.binary_outputs(rows), asked)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("code", ["all-pairs", "one-vs-all"])
def test_logistic_columns_fitted_together_equal_separate_fits(form, code):
    rows, code = np.r_[:40, 50:70, 100:150], make_code(code, 3)
    points, classes = form(X[rows] * [1, 100, 1, 0.01]), y[rows]
    # The last split trains on one class alone.
    splits = [*binary.block_splits(classes, 3), (np.arange(30), np.arange(30, 40))]
    exact = LogisticRegression(**HALF, solver="newton-cholesky", tol=1e-9)
    fitter, ones = binary.ColumnFitter(exact, points, classes, None, None), np.ones(len(classes))
    models, outputs = fit_batched(LogisticRegression(**HALF), points, classes, ones, code, splits)
    wanted = fitter.out_of_fold(code, splits)
    np.testing.assert_allclose(outputs, wanted, atol=0.01)
    separate = fitter.fit(code)
    np.testing.assert_allclose(
        binary.respond(models, points), binary.respond(separate, points), atol=0.01
    )


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_svm_columns_fitted_together_equal_liblinears_fits(form):
    points, code = form(X * [1, 10, 1, 0.01]), make_code("all-pairs", 3)
    splits, weights = binary.block_splits(y, 3), 1.0 + np.arange(150) % 4
    fitter = binary.ColumnFitter(LinearSVC(C=0.5, tol=1e-10), points, y, weights, None)
    models, outputs = fit_batched(LinearSVC(C=0.5), points, y, weights, code, splits)
    np.testing.assert_allclose(outputs, fitter.out_of_fold(code, splits), atol=0.05)
    wanted = np.column_stack([model.decision_function(points) for model in fitter.fit(code)])
    np.testing.assert_allclose(binary.respond(models, points), wanted, atol=0.05)


def test_each_sigmoid_is_platts_fit_to_its_own_rows():
    rng = np.random.default_rng(0)
    signs, weights = rng.integers(-1, 2, (60, 5)), rng.uniform(0.5, 3, 60)
    margins = (signs + rng.normal(size=(60, 5)) * [1, 0.01, 1, 1, 1]) * [1, 1e4, 0, 1, 1] + 3
    signs[:, 3], signs[:, 4] = np.abs(signs[:, 3]), 0
    found = fit_sigmoids(margins, signs, weights)
    assert found[:, 2:].tolist() == [[1, 1, 1], [0, 0, 0]]  # constant, one-sided and empty
    for column in 0, 1:
        plus, minus = (weights * (signs[:, column] == side) for side in (1, -1))
        target = plus * (plus.sum() + 1) / (plus.sum() + 2) + minus / (minus.sum() + 2)
        residuals = (plus + minus) * expit(margins[:, column] * found[0, column] + found[1, column])
        gradient = (residuals - target) @ np.c_[scale(margins[:, column]), np.ones(60)]
        np.testing.assert_allclose(gradient / (plus + minus).sum(), 0, atol=0.003)


@pytest.mark.parametrize("kind", [LogisticRegression, LinearSVC])
def test_only_plain_linear_models_are_fitted_together(kind):
    assert can_batch(kind(max_iter=500))
    for change in {"class_weight": "balanced"}, {"fit_intercept": False}, {"C": np.inf}:
        assert not can_batch(kind(**change))


def test_many_outputs_are_sampled_in_fitting_and_taken_in_parts_in_predicting(monkeypatch):
    whole = CodeClassifier().fit(X, y)
    wanted = whole.predict_proba(X)
    monkeypatch.setattr(classifier, "_MOST_OUTPUTS", 100)
    np.testing.assert_allclose(whole.predict_proba(X.tolist()), wanted)
    sampled = CodeClassifier().fit(X, y)
    assert sampled.decoder_.floor > whole.decoder_.floor
    assert sampled.score(X, y) > 0.9


def test_costs_move_decisions_and_may_add_an_action():
    cautious = CodeClassifier(GaussianNB(), loss=[[0, 1, 1], [1, 0, 1], [99, 99, 0]]).fit(X, y)
    assert (cautious.predict(X)[y == 2] == 2).all()
    assert (cautious.predict(X) == 2).sum() > 55
    asking = Costs(np.column_stack([1 - np.eye(3), [0.1] * 3]), actions=["ask"])
    model = CodeClassifier(GaussianNB(), loss=asking).fit(X, y)
    assert ((model.predict(X) == "ask") == (model.predict_proba(X).max(axis=1) < 0.9)).all()


@pytest.mark.parametrize("decoder", ["learned", "park-choi"])
def test_classifiers_without_weight_are_not_fitted(decoder):
    model = CodeClassifier(GaussianNB(), "sparse", decoder, penalty=0.1, shrinkage=1).fit(X, y)
    assert 0 < len(model.estimators_) == np.count_nonzero(model.weights_) < 6
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("counts", [(1, 1, 1), (2, 2, 2), (50, 3, 1)])
def test_classes_may_be_smaller_than_the_folds(counts):
    rows = np.concatenate([50 * k + np.arange(count) for k, count in enumerate(counts)])
    model = CodeClassifier().fit(X[rows], y[rows])
    assert model.score(X[rows], y[rows]) > 0.9


@pytest.mark.filterwarnings("ignore:Every classifier")
def test_groups_stay_in_one_fold():
    # Each row appears twice. A tree remembers its twin, though the classes are pure noise.
    rng = np.random.default_rng(0)
    points, classes = np.tile(rng.normal(size=(150, 2)), (2, 1)), np.tile(y, 2)
    model = CodeClassifier(DecisionTreeClassifier(random_state=0))
    assert model.fit(points, classes).predict_proba(points).max(axis=1).mean() > 0.9
    model.fit(points, classes, groups=np.tile(np.arange(150), 2))
    assert model.predict_proba(points).max(axis=1).mean() < 0.5


def test_texts_and_frames_reach_the_estimator_unchanged():
    texts, topics = ["goal match", "vote law", "rain wind"] * 5, ["sport", "state", "sky"] * 5
    reader = make_pipeline(CountVectorizer(), MultinomialNB())
    for rows in (texts, pd.Series(texts), np.array(texts)):
        assert CodeClassifier(reader).fit(rows, topics).predict(rows[:3]).tolist() == topics[:3]
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = CodeClassifier(LogisticRegression(), decoder="loss-based").fit(frame, y)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])


def test_parallel_fit_gives_the_same_model():
    from joblib import parallel_config

    with parallel_config(backend="threading"):
        parallel = CodeClassifier(GaussianNB(), n_jobs=2).fit(X, y)
    serial = CodeClassifier(GaussianNB()).fit(X, y)
    np.testing.assert_allclose(parallel.predict_proba(X), serial.predict_proba(X))


@pytest.mark.parametrize(
    ("options", "classes", "message"),
    [
        ({}, 0 * y, "one class"),
        ({"decoder": "best"}, y, "No decoder"),
        ({"decoder": "hard", "loss": "absolute"}, y, "no probabilities"),
        ({"cv": 1}, y, "at least 2"),
        ({"estimator": LogisticRegression}, y, "Give an estimator"),
        ({}, y[1:], "150 rows"),
        ({}, np.array([1, "a", 2], object)[y], "mix text"),
    ],
)
def test_bad_input_is_named(options, classes, message):
    with pytest.raises(InputError, match=message):
        CodeClassifier(**options).fit(X, classes)


def test_levels_that_are_words_keep_their_order():
    words = ["low", "medium", "high"]
    with pytest.raises(InputError, match="order of the levels"):
        CodeClassifier(loss="absolute").fit(X, np.array(words)[y])
    model = CodeClassifier(loss=Absolute(words)).fit(X, np.array(words)[y])
    assert model.score(X[:1], ["high"]) == -1  # two steps from "low"


def test_polars_frames():
    frame = pl.DataFrame(X)
    assert CodeClassifier(cv=2).fit(frame, y).score(frame, y) > 0.9


def test_the_score_follows_the_loss():
    costs = np.array([[0, 1, 1, 0.05], [1, 0, 1, 0.05], [9, 9, 0, 0.05]])
    model = CodeClassifier(loss=Costs(costs, actions=["ask"]), cv=2).fit(X, y)
    decisions = [3 if decision == "ask" else decision for decision in model.predict(X)]
    assert 3 in decisions
    assert model.score(X, y) == pytest.approx(1 - costs[y, decisions].mean())
    levels = CodeClassifier(loss="absolute", cv=2).fit(X, y)
    assert levels.score(X[:1], [7]) == -6  # a level that training lacked


@pytest.mark.parametrize(("n", "cv", "n_fits"), [(299, None, 6), (300, None, 4), (300, 5, 6)])
def test_ample_classes_get_three_folds_by_default(n, cv, n_fits, monkeypatch):
    points, classes = make_blobs([n, 400], random_state=0)
    sizes, fit = [], GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda m, X, y: sizes.append(len(y)) or fit(m, X, y))
    CodeClassifier(GaussianNB(), cv=cv).fit(points, classes)
    assert len(sizes) == n_fits
    assert sum(sizes) == (n_fits - 1) * len(classes)  # every row was held out once


@pytest.mark.filterwarnings("error")
def test_classes_that_are_far_apart_end_the_fit():
    classes, points = np.arange(3000) // 1000, np.random.default_rng(0).normal(size=(3000, 14))
    points[:, 0] += 1e5 * classes
    assert CodeClassifier().fit(points, classes).score(points, classes) == 1

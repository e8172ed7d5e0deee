"""An item of weight k is k copies of it."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from adjudge import InputError
from adjudge.losses import F1, Absolute, Chain, Hamming, Kendall
from adjudge.structured import Before, Kernel, StructuredPredictor
from adjudge.structured.ridge import fit_ridge

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 3))
SETS = (X + RNG.normal(size=X.shape) > 0).astype(int)
COUNTS = np.where(SETS[:, 0], RNG.integers(2, 6, size=80), RNG.integers(2, size=80))
RBF = Kernel("rbf", 0.3)


@pytest.mark.parametrize(
    ("loss", "options", "tolerance"),
    [
        (F1(sizes=(1, 2, 3)), {"kernel": RBF}, 1e-8),
        (Hamming(), {"regressor": make_pipeline(Ridge())}, 1e-8),
        (Hamming(), {"kernel": "linear"}, 0.02),
        (Hamming(), {"surrogate": "logistic"}, 0.05),
        (Hamming(), {"surrogate": "svm"}, 0.15),
        (Hamming(), {"surrogate": "max-min"}, 0.15),
        (Chain(), {"surrogate": "crf"}, 0.05),
        (Chain(), {"surrogate": "svm"}, 0.15),
    ],
)
def test_weights_are_copies(loss, options, tolerance):
    features = X[:, :, None] if isinstance(loss, Chain) else X
    model, copies = StructuredPredictor(loss, alpha=10, **options), np.arange(80).repeat(COUNTS)
    weighted = np.array(model.fit(features, SETS, COUNTS).decision_function(features))
    copied = model.fit(features[copies], SETS[copies]).decision_function(features)
    assert model.score(features, SETS, COUNTS) == pytest.approx(
        model.score(features[copies], SETS[copies])
    )
    plain = model.fit(features, SETS).decision_function(features)
    gap, effect = np.linalg.norm(weighted - copied), np.linalg.norm(weighted - plain)
    assert gap < tolerance * effect


@pytest.mark.parametrize("n_landmarks", [80, 15])
def test_left_out_predictions_are_those_of_a_weighted_refit(n_landmarks):
    weights, targets = COUNTS + 0.5, SETS * 1.0
    fit = fit_ridge(X, targets, weights, kernel=RBF, alpha=2, n_landmarks=n_landmarks)
    landmarks = fit.blend.landmarks
    root = np.linalg.cholesky(RBF(landmarks, landmarks) + 1e-10 * np.eye(n_landmarks))
    lifted = np.linalg.solve(root, RBF(landmarks, X)).T
    for row, found in zip(fit.measured[:5], fit.left_out, strict=False):
        ridge = Ridge(2).fit(lifted, targets, weights * (np.arange(80) != row))
        np.testing.assert_allclose(found, ridge.predict(lifted[[row]])[0], atol=1e-3)


@pytest.mark.parametrize("surrogate", ["auto", "logistic"])
def test_tuned_models_follow_the_weights_in_any_unit(surrogate):
    noise, levels = X[:, :1], np.arange(80) % 3
    model, weights = StructuredPredictor(Absolute(), surrogate), np.array([1, 1, 6])[levels]
    proba = model.fit(noise, levels, weights).predict_proba(noise)
    np.testing.assert_allclose(proba.mean(axis=0), [1 / 8, 1 / 8, 6 / 8], atol=0.03)
    scaled = model.fit(noise, levels, weights * 1e-6).predict_proba(noise)
    np.testing.assert_allclose(scaled, proba, atol=1e-3)


def test_partial_labels_take_weights():
    y = [Before([(0, 1)], 2)] * 60 + [Before([(1, 0)], 2)] * 20
    model = StructuredPredictor(Kendall()).fit(X * 0, y, np.arange(80) >= 50)
    assert model.predict([[0, 0, 0]]).tolist() == [[1, 0]]


def test_weights_that_cannot_be_used_are_refused():
    with pytest.raises(InputError, match="takes no sample_weight"):
        StructuredPredictor(Hamming(), regressor=KNeighborsRegressor()).fit(X, SETS, COUNTS)
    with pytest.raises(InputError, match="Give 80 numbers"):
        StructuredPredictor(Hamming()).fit(X, SETS, COUNTS[1:])

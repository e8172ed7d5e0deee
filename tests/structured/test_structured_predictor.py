import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from adjudge import InputError
from adjudge.losses import (
    F1,
    NDCG,
    Absolute,
    Alignment,
    Chain,
    ChainPairs,
    Costs,
    Custom,
    Factored,
    Hamming,
    Kendall,
    Matching,
    PrecisionAtK,
    SpanningTree,
    Spearman,
    ZeroOne,
)
from adjudge.structured import StructuredPredictor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
NOISY = X + 0.2 * RNG.normal(size=X.shape)
CLASSES, SETS = np.array(list("abc"))[NOISY.argmax(axis=1)], (NOISY > 0.3).astype(int)
LEVELS, RANKS = 10 * np.digitize(NOISY[:, 0], [-1, 0, 1]), NOISY.argsort().argsort()
BIO = np.array(["O", "B-X", "I-X"])
POSITIONS = [RNG.normal(size=(length, 3)) for length in RNG.integers(0, 6, size=120)]
TAGS = Chain(BIO).decode(POSITIONS)
CELLS = [RNG.normal(size=(*shape, 2)) for shape in RNG.integers(3, 5, size=(120, 2))]
EDGES = [RNG.normal(size=(size, 2)) for size in RNG.choice([3, 6], size=120)]

TASKS = {
    "classes": (ZeroOne(), X, CLASSES),
    "costs": (Costs([[0, 1, 4], [2, 0, 1], [1, 1, 0]]), X, CLASSES),
    "levels": (Absolute(), X, LEVELS),
    "hamming": (Hamming(), X, SETS),
    "f1": (F1(), X, SETS),
    "kendall": (Kendall(), X, RANKS),
    "spearman": (Spearman(), X, RANKS),
    "footrule": (Matching.footrule(3), X, RANKS),
    "chain": (Chain(), POSITIONS, TAGS),
    "alignment": (Alignment(), CELLS, Alignment().decode([cells[..., 0] for cells in CELLS])),
    "tree": (SpanningTree(), EDGES, SpanningTree().decode([edges[:, 0] for edges in EDGES])),
    "tree-from-one-row": (SpanningTree(), X, SpanningTree().decode(NOISY)),
    "chain-from-one-row": (Chain(), X, SETS),
}
NO_MARGIN = {
    "ndcg": (NDCG(2), X, 3 * (RANKS == 0)),
    "precision": (PrecisionAtK(1), X, RANKS == 0),
    "pairs": (ChainPairs(), POSITIONS, TAGS),
}


def blind(features):
    return 0 * features if isinstance(features, np.ndarray) else [0 * item for item in features]


@pytest.mark.parametrize(
    ("task", "surrogate"),
    [(task, surrogate) for task in TASKS | NO_MARGIN for surrogate in ("auto", "projection", "crf")]
    + [(task, surrogate) for task in TASKS for surrogate in ("svm", "max-min") if "row" not in task]
    + [(task, "quadratic") for task in ("chain", "alignment", "tree", "pairs")],
)
def test_every_surrogate_learns_every_loss(task, surrogate):
    loss, features, y = (TASKS | NO_MARGIN)[task]
    # Tuning, and margins at a small penalty, take most of the time; "auto" and "svm" cover them.
    alpha = {"auto": None, "svm": None, "max-min": 30 if isinstance(features, list) else None}.get(
        surrogate, 1
    )
    model = StructuredPredictor(loss, surrogate, alpha=alpha).fit(features[:70], y[:70])
    model = pickle.loads(pickle.dumps(model))
    assert -model.score(features[70:], y[70:]) < -0.6 * model.score(blind(features[70:]), y[70:])
    assert len(model.predict(features[:0])) == 0


@pytest.mark.parametrize("task", ["classes", "levels", "f1", "kendall", "chain", "alignment"])
def test_expected_loss_is_near_the_real_one(task):
    loss, features, y = TASKS[task]
    model = StructuredPredictor(loss).fit(features[:70], y[:70])
    spread = -model.score(blind(features[70:]), y[70:])
    surprise = model.expected_loss(features[70:]).mean() + model.score(features[70:], y[70:])
    assert abs(surprise) < 0.25 * spread


@pytest.mark.parametrize("surrogate", ["auto", "logistic", "svm"])
@pytest.mark.parametrize("n_landmarks", [40, 2000])
def test_a_kernel_learns_what_no_line_can(surrogate, n_landmarks):
    inside = np.hypot(X[:, 0], X[:, 1]) < 1.2
    model = StructuredPredictor(None, surrogate, kernel="rbf", n_landmarks=n_landmarks)
    assert model.fit(X[:80, :2], inside[:80]).score(X[80:, :2], inside[80:]) > -0.2


def test_it_works_inside_scikit_learn():
    pipeline = make_pipeline(StandardScaler(), StructuredPredictor(F1()))
    assert cross_val_score(pipeline, pd.DataFrame(X), pd.DataFrame(SETS), cv=3).mean() > -0.25
    assert StructuredPredictor(F1()).fit(X, csr_array(SETS)).score(X, csr_array(SETS)) > -0.25
    search = GridSearchCV(StructuredPredictor(Chain(), "crf"), {"alpha": [1e4, 1]}, cv=2)
    assert search.fit(POSITIONS, TAGS).best_params_ == {"alpha": 1}


@pytest.mark.parametrize("regressor", [ExtraTreesRegressor(20, random_state=0), BayesianRidge()])
def test_any_regressor_can_estimate_the_belief(regressor):
    model = StructuredPredictor(Kendall(), regressor=regressor).fit(X[:80], RANKS[:80])
    assert model.score(X[80:], RANKS[80:]) > -0.15


@pytest.mark.parametrize("surrogate", ["auto", "svm"])
def test_chains_take_sparse_features_and_return_valid_lists(surrogate):
    model = StructuredPredictor(Chain(), surrogate).fit([csr_array(x) for x in POSITIONS], TAGS)
    decided = model.predict([csr_array([[0, 0, 50.0]] * 2)])
    assert isinstance(decided, list)
    assert decided[0].tolist() == ["B-X", "I-X"]


def test_a_field_learns_transitions_that_the_features_do_not_show():
    starts = np.arange(40) % 2
    features = [np.array([[2.0 * start - 1], [0], [0], [0]]) for start in starts]
    y = [(start + np.arange(4)) % 2 for start in starts]
    assert StructuredPredictor(Chain(), "crf").fit(features, y).score(features, y) == 0


def test_one_belief_serves_several_losses():
    model = StructuredPredictor(F1(), kernel="linear", alpha=1).fit(X, SETS)
    hamming = StructuredPredictor(Hamming(), kernel="linear", alpha=1).fit(X, SETS)
    assert (model.predict(X, Hamming()) == hamming.predict(X)).mean() > 0.99
    assert model.predict(X, F1(beta=3)).sum() > model.predict(X).sum()

    model, ask = StructuredPredictor().fit(X, CLASSES), np.c_[1 - np.eye(3), [0.3] * 3]
    asked = model.predict(X, Costs(ask, actions=["ask"])) == "ask"
    np.testing.assert_array_equal(asked, model.expected_loss(X) > 0.3)

    field = StructuredPredictor(ChainPairs(), "crf", alpha=5).fit(POSITIONS, TAGS)
    from_pairs = np.concatenate(field.predict_belief(POSITIONS)).sum(axis=1)
    np.testing.assert_allclose(
        from_pairs, np.concatenate(field.predict_proba(POSITIONS)), atol=1e-12
    )


@pytest.mark.parametrize("task", ["classes", "levels"])
def test_probabilities_are_valid_and_the_lead_is_not_negative(task):
    loss, features, y = TASKS[task]
    model = StructuredPredictor(loss).fit(features, y)
    proba = model.predict_proba(3 * features)
    assert proba.min() >= 0 and np.allclose(proba.sum(axis=1), 1)
    assert (model.classes_[model.predict_proba(features).argmax(axis=1)] == y).mean() > 0.8
    assert model.lead(features).min() >= 0


def test_the_lead_is_the_gap_to_the_second_class():
    model = StructuredPredictor().fit(X, CLASSES)
    ordered = np.sort(model.predict_belief(X))
    np.testing.assert_allclose(model.lead(X), ordered[:, 2] - ordered[:, 1])


def test_margins_offer_no_beliefs():
    model = StructuredPredictor(surrogate="svm").fit(X, CLASSES)
    assert not any(hasattr(model, name) for name in ["predict_proba", "expected_loss", "lead"])
    with pytest.raises(InputError, match="only their own loss"):
        model.predict(X, ZeroOne())


def test_a_function_with_candidates_decides_like_the_built_in_loss():
    ours = StructuredPredictor(
        Custom(lambda z, y: abs(z - y), [0, 10, 20, 30]), alpha=1, kernel="linear"
    )
    built_in = clone(ours).set_params(loss=Absolute())
    assert (ours.fit(X, LEVELS).predict(X) == built_in.fit(X, LEVELS).predict(X)).mean() > 0.98


def test_a_small_class_is_a_loss():
    class Angle(Factored):
        span = (0.0, 2.0)

        def embed(self, truth):
            return np.column_stack([np.cos(truth), np.sin(truth)])

        def factor(self, decisions):
            return 1.0, -self.embed(decisions)

        def decode(self, belief):
            return np.arctan2(belief[:, 1], belief[:, 0])

    angles = np.arctan2(X[:, 1], X[:, 0])
    assert StructuredPredictor(Angle()).fit(X[:80], angles[:80]).score(X[80:], angles[80:]) > -0.1


def test_classes_labels_and_sizes_that_training_lacked_can_be_scored():
    model = StructuredPredictor(Absolute()).fit(X, np.full(120, 3))
    assert model.score(X[:2], [1, 7]) == -3
    model = StructuredPredictor(F1()).fit(X, [{"a"}] * 120)
    assert model.score(X[:1], [{"a", "b", "c"}]) == -0.5


def test_ordered_categories_give_the_scale():
    names = np.array(["low", "mid", "high", "top"])
    y = pd.Series(pd.Categorical(names[LEVELS // 10], categories=names, ordered=True))
    by_name, by_number = (StructuredPredictor(Absolute()).fit(X, v) for v in (y, LEVELS // 10))
    np.testing.assert_array_equal(by_name.predict(X), names[by_number.predict(X)])


@pytest.mark.parametrize("surrogate", ["auto", "logistic", "svm", "max-min"])
@pytest.mark.parametrize("loss, y", [(Absolute(), [4]), (Kendall(), [[0]]), (F1(), [[0, 0]])])
def test_one_row_with_one_possible_answer(surrogate, loss, y):
    assert StructuredPredictor(loss, surrogate).fit(X[:1], y).predict(X[:1]).tolist() == y


@pytest.mark.parametrize(
    ("model", "features", "y", "message"),
    [
        (StructuredPredictor(F1), X, SETS, r"F1\(\)"),
        (StructuredPredictor(), X, SETS, r"F1\(\) or Hamming"),
        (StructuredPredictor(), X, CLASSES[:5], "120 items and y has 5"),
        (StructuredPredictor(), X, NOISY[:, 0], "look continuous"),
        (StructuredPredictor(), X * np.nan, CLASSES, "NaN"),
        (StructuredPredictor(), X[:2], ["a", None], "missing"),
        (StructuredPredictor(Absolute()), X, CLASSES, "order of the levels"),
        (StructuredPredictor(surrogate="hinge"), X, CLASSES, "No surrogate"),
        (StructuredPredictor(kernel="poly"), X, CLASSES, "No kernel"),
        (StructuredPredictor(alpha=0), X, CLASSES, "positive"),
        (StructuredPredictor(regressor=LogisticRegression()), X, CLASSES, "not a regressor"),
        (
            StructuredPredictor(regressor=HistGradientBoostingRegressor(loss="absolute_error")),
            X,
            CLASSES,
            "quantile",
        ),
        (StructuredPredictor(Chain()), [[{"word": "a"}]], [["O"]], "DictVectorizer"),
        (StructuredPredictor(Chain()), [X[:2], X[:3]], [[0, 1], [0, 1]], "Item 1 has features"),
        (StructuredPredictor(Chain()), [X[:2], X[:2, :1]], [[0, 1], [0, 1]], "Item 1 has fewer"),
        (StructuredPredictor(Kendall(), "max-min"), X[:1], [range(7)], "list the outputs"),
    ],
)
def test_bad_input_is_explained(model, features, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(features, y)


def test_torch_is_not_imported():
    code = "import sys, adjudge; adjudge.structured; sys.exit('torch' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0


def test_named_losses_and_labels_that_training_lacked():
    X, y = [[0], [1], [5], [6]], [{"cat"}, {"cat"}, {"dog"}, {"dog"}]
    assert StructuredPredictor("f1").fit(X, y).predict([[0]], loss="hamming") == [{"cat"}]
    model = StructuredPredictor("hamming").fit(X, y)
    assert model.score([[0]], [{"cat", "owl"}]) == pytest.approx(-1 / 3)


def test_frames_of_labels_are_read_by_name():
    X, y = [[0], [1], [5], [6]], pd.DataFrame({"dog": [0, 0, 1, 1], "cat": [1, 1, 0, 0]})
    turned, named = y[["cat", "dog"]], F1(labels=["cat", "dog"])
    assert not F1()(y, turned).any()
    assert not named([{"cat"}] * 2 + [{"dog"}] * 2, y).any()
    assert StructuredPredictor(F1()).fit(X, y).score(X, turned) == 0
    assert StructuredPredictor(Kendall()).fit(X, y).score(X, turned) == 0
    gapped = y.astype("Int64").mask(np.eye(4, 2, dtype=bool))
    for given in y, gapped:
        assert StructuredPredictor(named).fit(X, given).predict([[5.5]]) == [{"dog"}]


def test_probabilities_of_levels_follow_the_sorted_classes():
    levels = ["low", "medium", "high"]
    model = StructuredPredictor(Absolute(levels)).fit([[0], [5], [9]] * 5, levels * 5)
    assert model.classes_.tolist() == sorted(levels)
    assert model.classes_[model.predict_proba([[0], [5], [9]]).argmax(axis=1)].tolist() == levels

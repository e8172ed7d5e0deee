import pickle

import numpy as np
import pytest

from adjudge import InputError
from adjudge.losses import F1, Absolute, Chain, Custom, Hamming, Kendall, Spearman, ZeroOne
from adjudge.structured import AnyOf, Before, Kernel, StructuredPredictor
from adjudge.structured.partial import read_partial

from ..losses.enumeration import rankings, sets

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
CLASSES, SETS, RANKS = X.argmax(axis=1), (X > 0).astype(int), X.argsort().argsort()
HIDDEN = RNG.random(X.shape) < 0.3
CONSTANT = np.zeros((20, 1))


def test_the_answer_common_to_all_sets_wins_where_averaging_would_not():
    y = [{0, 1, 2}, {0, 3, 4}] * 10
    model = StructuredPredictor(Absolute()).fit(CONSTANT, y)
    np.testing.assert_allclose(model.decision_function(CONSTANT[:1]), [[0, 0.5, 0.5, 0.5, 1]])
    assert model.predict(CONSTANT[:1]) == [0]
    assert model.score(CONSTANT[:2], [range(2, 5), {0}]) == -1


def test_orders_that_no_item_gives_in_full_are_pieced_together():
    y = [Before([(2, 0)], 4), Before([(0, 3)], 4), Before([(3, 1)], 4), Before([], 4)] * 5
    assert StructuredPredictor(Kendall()).fit(CONSTANT, y).predict([[0]]).tolist() == [[1, 3, 0, 2]]


@pytest.mark.parametrize(
    ("loss", "y"),
    [
        (ZeroOne(), CLASSES),
        (Absolute(), CLASSES),
        (F1(), SETS),
        (Kendall(), RANKS),
        (Custom(lambda z, y: z != y, range(3)), CLASSES),
    ],
)
def test_singletons_reproduce_supervised_learning(loss, y):
    whole = StructuredPredictor(loss).fit(X[:80], y[:80])
    partial = StructuredPredictor(loss).fit(X[:80], [AnyOf([output]) for output in y[:80]])
    np.testing.assert_array_equal(partial.predict(X[80:]), whole.predict(X[80:]))


@pytest.mark.parametrize(
    ("loss", "partial", "y"),
    [
        (ZeroOne(), [{true, RNG.integers(3)} for true in CLASSES], CLASSES),
        (Hamming(), np.where(HIDDEN, np.nan, SETS), SETS),
        (F1(), np.where(HIDDEN, None, SETS), SETS),
        (Kendall(), np.where(HIDDEN, np.nan, RANKS), RANKS),
        (Spearman(), [AnyOf([true, RNG.permutation(3)]) for true in RANKS], RANKS),
    ],
)
def test_the_truth_is_recovered_from_vague_labels(loss, partial, y):
    model = StructuredPredictor(loss, kernel=Kernel("rbf", 0.1)).fit(X[:140], partial[:140])
    model = pickle.loads(pickle.dumps(model))
    assert -0.15 < model.score(X[140:], y[140:]) <= model.score(X[140:], partial[140:]) + 1e-12


@pytest.mark.parametrize("surrogate", ["auto", "crf", "quadratic"])
def test_chains_with_unknown_and_ambiguous_tags(surrogate):
    features, tags = list(X.reshape(50, 4, 3)), np.array(list("abc"), object)[CLASSES]
    vague = np.where(HIDDEN[:, 0], None, tags)
    vague[HIDDEN[:, 1]] = [{tag, RNG.choice(list("abc"))} for tag in tags[HIDDEN[:, 1]]]
    model = StructuredPredictor(Chain(), surrogate).fit(features[:35], vague.reshape(50, 4)[:35])
    assert model.score(features[35:], tags.reshape(50, 4)[35:]) > -0.25


@pytest.mark.parametrize(
    ("loss", "outputs", "marks", "agree"),
    [
        (F1(), sets(4), [1, np.nan, 0, np.nan], lambda y: y[0] > y[2]),
        (Hamming(), sets(4), [1, np.nan, 0, np.nan], lambda y: y[0] > y[2]),
        (Kendall(), rankings(4), [1, np.nan, 0, 2], lambda y: y[2] < y[0] < y[3]),
    ],
)
def test_the_infimum_loss_matches_enumeration(loss, outputs, marks, agree):
    possible = [y for y in outputs if agree(y)]
    least = [loss([z] * len(possible), possible).min() for z in outputs]
    np.testing.assert_allclose(
        read_partial(loss, [marks] * len(outputs)).costs(outputs), least, atol=1e-12
    )


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (StructuredPredictor(), [{0}, set()], "Item 1 allows no output"),
        (StructuredPredictor(Kendall()), [Before([(0, 1), (1, 2), (2, 0)], 3)] * 2, "contradict"),
        (StructuredPredictor(Kendall()), [Before([(0, 5)], 3)] * 2, "unknown label"),
        (StructuredPredictor(surrogate="svm"), [{0}, {0, 1}], "cannot train"),
    ],
)
def test_bad_partial_labels_are_explained(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(X[:2], y)


def test_infimum_risks_are_not_passed_off_as_probabilities():
    with pytest.raises(InputError, match="not the probabilities"):
        StructuredPredictor().fit(X[:2], [{0}, {0, 1}]).predict_proba(X)

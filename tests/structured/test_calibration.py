"""A small excess of the surrogate implies a small regret, for any distribution and scores."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.special import entr, softmax
from sklearn.metrics import log_loss

from adjudge import InputError
from adjudge.losses import Chain, ChainPairs, Hamming, Kendall, ZeroOne
from adjudge.structured import StructuredPredictor, regret_bound
from adjudge.structured.layout import Layout, Point
from adjudge.structured.surrogates import surrogate_for

from ..losses.enumeration import CASES, sets

N = 400


def measure(loss, truths, name, chances, scores):
    """The regret of each decision, and the expected surrogate of each row of scores."""
    embedded, surrogate = np.array(loss.embed(truths)), surrogate_for(loss, name)
    shape, vertices = embedded.shape[1:], embedded.reshape(len(truths), -1)
    mean = np.tensordot(chances, embedded, axes=1)
    belief = surrogate.belief(Point.of(scores), Layout.by_item(N, shape)).reshape(mean.shape)
    regret = loss.expected(loss.decode(belief), mean) - loss.expected(loss.decode(mean), mean)
    truth = surrogate.truth(np.tile(vertices, (N, 1)), Layout.by_item(N * len(truths), shape))
    values = surrogate(Point.of(scores.repeat(len(truths), axis=0)), truth)[0]
    return regret, (values.reshape(N, -1) * chances).sum(axis=1)


def draw(n_truths, width):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(N, width)) * 10 ** rng.uniform(-2, 0.5, size=(N, 1))
    return rng.dirichlet(np.full(n_truths, 0.7), size=N), noise


def assert_bounded(regret, bound, near=20):
    assert (regret <= bound + 1e-9).all()
    assert (regret > bound / near).any(), "the draws never came near the bound"


SIZES = {
    "zero-one": 4,
    "costs": 3,
    "absolute": 4,
    "hamming": 4,
    "f2": 4,
    "f1-some-sizes": 4,
    "precision": 5,
    "ndcg": 4,
    "ndcg-at-2": 4,
    "kendall": 4,
    "spearman": 4,
    "footrule": 4,
    "matching": 4,
    "chain": 3,
    "chain-barred": 3,
    "chain-pairs": 3,
    "alignment-wide": None,
    "tree": 5,
}
LOOSE = ("f2", "f1-some-sizes", "matching", "footrule", "alignment-wide")


def bounds(excess, loss, name, size):
    return regret_bound(1, loss, name, size=size) * np.sqrt(excess.clip(min=0))


@pytest.mark.parametrize("case", SIZES)
def test_the_constant_is_the_diameter_of_the_listed_decisions(case):
    loss, decisions, truths, _ = CASES[case]
    shape = np.shape(loss.embed(truths))[1:]
    # The expected loss is affine in the belief, so the unit vectors reveal ψ.
    probes = np.eye(np.prod(shape) + 1)[:, 1:].reshape(-1, *shape)
    affine = np.array([loss.expected(np.stack([z] * len(probes)), probes) for z in decisions])
    ratio = regret_bound(0.5, loss, size=SIZES[case]) / pdist(affine[:, 1:] - affine[:, :1]).max()
    assert 1 - 1e-9 < ratio < (1.3 if case in LOOSE else 1 + 1e-9)


@pytest.mark.parametrize("name", ["quadratic", "projection"])
@pytest.mark.parametrize("case", SIZES)
def test_squared_distance_bounds_regret(case, name):
    loss, _, truths, _ = CASES[case]
    vertices = np.reshape(loss.embed(truths), (len(truths), -1))
    chances, noise = draw(*vertices.shape)
    mean = chances @ vertices
    regret, risk = measure(loss, truths, name, chances, mean + noise)
    excess = risk - measure(loss, truths, name, chances, mean)[1]
    if name == "quadratic":
        np.testing.assert_allclose(excess, (noise**2).sum(axis=1) / 2, atol=1e-9)
    assert_bounded(regret, bounds(excess, loss, name, SIZES[case]))


@pytest.mark.parametrize(
    ("case", "name"),
    [(case, "logistic") for case in SIZES] + [("alignment-wide", "crf"), ("tree", "crf")],
)
def test_entropies_bound_regret(case, name):
    """The excess of scores v is the Bregman divergence from scores u whose belief is the truth."""
    loss, _, truths, _ = CASES[case]
    embedded, surrogate = np.array(loss.embed(truths)), surrogate_for(loss, name)
    shape, layout = embedded.shape[1:], Layout.by_item(N, embedded.shape[1:])
    noise = draw(2, embedded[0].size)[1]
    best = np.random.default_rng(1).normal(size=noise.shape) * np.abs(noise).mean(axis=1)[:, None]
    mean, belief = (surrogate.belief(Point.of(v), layout) for v in (best, best + noise))
    truth = surrogate.truth(mean, layout)
    excess = surrogate(Point.of(best + noise), truth)[0] - surrogate(Point.of(best), truth)[0]
    mean, belief = mean.reshape(N, *shape), belief.reshape(N, *shape)
    regret = loss.expected(loss.decode(belief), mean) - loss.expected(loss.decode(mean), mean)
    assert_bounded(regret, bounds(excess, loss, name, SIZES[case]), 100 if case == "f2" else 20)


@pytest.mark.parametrize("case", ["chain", "chain-barred"])
def test_a_chains_field_bounds_regret(case):
    """The truth is a field over the allowed sequences, so its entropy is the least risk."""
    loss, allowed, _, _ = CASES[case]
    surrogate, rng = surrogate_for(loss, "crf"), np.random.default_rng(0)
    embedded = np.array(loss.embed(allowed))
    each, one = (Layout.by_item(n, embedded.shape[1:]) for n in (len(allowed), 1))
    truth, found = surrogate.truth(embedded.reshape(len(allowed), -1), each), []
    barred = np.where(truth.pairs.any(axis=0), 0, -20), np.where(truth.table.any(axis=0), 0, -20)
    for best, noise in zip(rng.normal(size=(100, 2, 9)), draw(2, 18)[1], strict=False):
        chances = softmax(truth.table @ best[0] + truth.pairs @ best[1])
        table, links = best + noise.reshape(2, 9) + barred[::-1]
        risks = surrogate(Point(np.tile(table, (len(allowed), 1)), links[None]), truth)[0]
        belief = surrogate.belief(Point(table[None], links[None]), one).reshape(1, 3, 3)
        mean = np.tensordot(chances, embedded, axes=1)[None]
        regret = loss.expected(loss.decode(belief), mean) - loss.expected(loss.decode(mean), mean)
        found.append((regret[0], chances @ risks - entr(chances).sum()))
    regret, excess = np.transpose(found)
    assert_bounded(regret, bounds(excess, loss, "crf", 3), 100)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_softmax(n_classes):
    loss, (chances, noise) = ZeroOne().over(range(n_classes)), draw(n_classes, n_classes)
    regret, risk = measure(loss, np.arange(n_classes), "logistic", chances, np.log(chances) + noise)
    assert_bounded(regret, bounds(risk - entr(chances).sum(axis=1), loss, "logistic", None))


@pytest.mark.parametrize(("name", "least_risks"), [("svm", 2), ("max-min", 1)])
@pytest.mark.parametrize("n_labels", [1, 3])
def test_margins_on_each_label(n_labels, name, least_risks):
    chances, noise = draw(2**n_labels, n_labels)
    regret, risk = measure(Hamming(), sets(n_labels), name, chances, noise)
    bayes = (0.5 - np.abs(chances @ sets(n_labels) - 0.5)).mean(axis=1)
    factor = regret_bound(1, Hamming(), name, size=n_labels)
    assert_bounded(regret, factor * (risk - least_risks * bayes))


@pytest.mark.parametrize(
    ("name", "n_classes"), [("svm", 2), ("max-min", 2), ("max-min", 3), ("max-min", 6)]
)
def test_margins_on_classes(name, n_classes):
    loss, (chances, noise) = ZeroOne().over(range(n_classes)), draw(n_classes, n_classes)
    regret, risk = measure(loss, np.arange(n_classes), name, chances, noise)
    least = (1 - chances.max(axis=1)) * (2 if name == "svm" else 1)
    assert_bounded(regret, regret_bound(1, loss, name) * (risk - least))


@pytest.mark.parametrize(
    ("arguments", "size", "cause"),
    [
        ((0.1, None, "svm"), 3, "not even consistent"),
        ((0.1, Kendall()), 17, "exact"),
        ((0.1, ChainPairs(), "crf"), 4, "every position"),
        ((0.1, Hamming()), None, "Give `size`"),
        ((-0.1,), 2, "zero or more"),
        ((0.1, None, "auto"), 2, "No surrogate"),
    ],
)
def test_there_is_no_bound_without_a_theorem(arguments, size, cause):
    with pytest.raises(InputError, match=cause):
        regret_bound(*arguments, size=size)


def test_a_model_reports_its_surrogate_loss():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.integers(3, size=60)
    model = StructuredPredictor(surrogate="logistic").fit(X, y)
    assert model.surrogate_loss(X, y).mean() == pytest.approx(log_loss(y, model.predict_proba(X)))
    # A field's chances of all the sequences of two tags sum to 1.
    tagger = StructuredPredictor(Chain(), "crf").fit(X.reshape(30, 2, 2), y.reshape(30, 2) % 2)
    assert np.exp(-tagger.surrogate_loss([X[:2]] * 4, sets(2))).sum() == pytest.approx(1)

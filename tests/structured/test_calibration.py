"""A small excess of the surrogate implies a small regret, for any distribution and scores."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.special import entr

from adjudge.losses import Hamming, ZeroOne
from adjudge.structured.layout import Layout, Point
from adjudge.structured.surrogates import surrogate_for

from ..losses.enumeration import CASES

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


def assert_bounded(regret, bound):
    assert (regret <= bound + 1e-9).all()
    assert (regret > bound / 20).any(), "the draws never came near the bound"


@pytest.mark.parametrize("name", ["quadratic", "projection"])
@pytest.mark.parametrize(
    "case",
    [
        "zero-one",
        "costs",
        "absolute",
        "hamming",
        "f2",
        "precision",
        "ndcg",
        "kendall",
        "spearman",
        "footrule",
        "chain",
        "alignment-wide",
        "tree",
    ],
)
def test_squared_distance_bounds_regret(case, name):
    loss, decisions, truths, _ = CASES[case]
    embedded = np.array(loss.embed(truths))
    vertices = embedded.reshape(len(truths), -1)
    chances, noise = draw(*vertices.shape)
    mean = chances @ vertices
    regret, risk = measure(loss, truths, name, chances, mean + noise)
    excess = risk - measure(loss, truths, name, chances, mean)[1]
    if name == "quadratic":
        np.testing.assert_allclose(excess, (noise**2).sum(axis=1) / 2, atol=1e-9)
    # The expected loss is affine in the belief, so the unit vectors reveal ψ.
    probes = np.eye(vertices.shape[1] + 1)[:, 1:].reshape(-1, *embedded.shape[1:])
    affine = np.array([loss.expected(np.stack([z] * len(probes)), probes) for z in decisions])
    diameter = pdist(affine[:, 1:] - affine[:, :1]).max()
    assert_bounded(regret, diameter * np.sqrt(2 * excess.clip(min=0)))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_softmax(n_classes):
    loss, (chances, noise) = ZeroOne().over(range(n_classes)), draw(n_classes, n_classes)
    regret, risk = measure(loss, np.arange(n_classes), "logistic", chances, np.log(chances) + noise)
    assert_bounded(regret, np.sqrt(2 * (risk - entr(chances).sum(axis=1))))


def test_binary_square():
    chances, noise = draw(2, 1)
    regret, risk = measure(Hamming(), np.array([[0], [1]]), "quadratic", chances, 0.5 + noise)
    # On a scale of ±1, (y - v)² is eight times this surrogate.
    assert_bounded(regret, np.sqrt(8 * risk - 4 * chances.prod(axis=1)))


def test_binary_hinge():
    chances, noise = draw(2, 1)
    regret, risk = measure(Hamming(), np.array([[0], [1]]), "svm", chances, noise)
    assert_bounded(regret, risk - 2 * chances.min(axis=1))


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_max_min(n_classes):
    loss, (chances, noise) = ZeroOne().over(range(n_classes)), draw(n_classes, n_classes)
    regret, risk = measure(loss, np.arange(n_classes), "max-min", chances, noise)
    assert_bounded(regret, n_classes * (risk - (1 - chances.max(axis=1))))

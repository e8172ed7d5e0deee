import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from adjudge import InputError
from adjudge.losses.alignments import best_paths, path_marginals
from adjudge.losses.batches import split
from adjudge.losses.lattice import Lattice
from adjudge.losses.trees import best_trees, tree_marginals

from .enumeration import paths, sequences, trees

scales = pytest.mark.parametrize("scale", [0, 1, 30, 1000])


@scales
@pytest.mark.parametrize("barred", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_chains_of_mixed_lengths(scale, barred, dtype):
    rng, lengths = np.random.default_rng(0), np.array([2, 4, 0, 1, 3, 4])
    scores = (scale * rng.normal(size=(lengths.sum(), 3))).astype(dtype)
    links = scale * rng.normal(size=(3, 3))
    if barred:
        links[0, 2] = links[1, 1] = scores[0, 2] = -np.inf
    lattice, close = Lattice(lengths), {"atol": 1e-5 if dtype is np.float32 else 1e-9}
    found = lattice.marginals(scores, links, by_position=True)
    parts = [scores, found.tags, found.pairs, lattice.viterbi(scores, links)]
    for log_partition, own, tags, pairs, best in zip(
        found.log_partition, *(split(part, lengths) for part in parts), strict=True
    ):
        if not len(own):
            assert log_partition == 0
            continue
        every = sequences(len(own), 3)
        hot = np.eye(3)[every]
        worth = own[range(len(own)), every].sum(1, float) + links[every[:, :-1], every[:, 1:]].sum(
            1
        )
        np.testing.assert_allclose(log_partition, logsumexp(worth), **close)
        np.testing.assert_allclose(tags, np.tensordot(softmax(worth), hot, 1), **close)
        joint = np.einsum("s,stj,stk->tjk", softmax(worth), hot[:, :-1], hot[:, 1:])
        np.testing.assert_allclose(pairs[1:], joint, **close)
        assert worth[(every == best).all(axis=1)] == pytest.approx(worth.max())
    np.testing.assert_allclose(lattice.marginals(scores, links).pairs, found.pairs.sum(0), **close)


def test_a_path_that_underflows_on_the_way_still_counts():
    # Tags cannot change. The first leads by 2,000 half way, and loses in the end.
    scores = np.repeat([[0, -10.0], [-11.0, 0]], 200, axis=0)
    found = Lattice(np.array([400])).marginals(scores, np.where(np.eye(2), 0, -np.inf))
    assert found.log_partition[0] == pytest.approx(-2000)
    np.testing.assert_allclose(found.tags[:, 1], 1)


@pytest.mark.parametrize("method", ["viterbi", "marginals"])
def test_a_length_with_no_allowed_sequence_is_refused(method):
    with pytest.raises(InputError, match="No sequence"):
        getattr(Lattice(np.array([2])), method)(np.zeros((2, 2)), np.full((2, 2), -np.inf))


def check_parts(outputs, scale, marginals, best):
    sizes = np.array([every[0].size for every in outputs])
    scores = scale * np.random.default_rng(1).normal(size=sizes.sum())
    log_partitions, shares = marginals(scores)
    pieces = (split(values, sizes) for values in (scores, shares, best(scores)))
    for every, log_partition, own, share, top in zip(outputs, log_partitions, *pieces, strict=True):
        flat = every.reshape(len(every), -1)
        assert log_partition == pytest.approx(logsumexp(flat @ own))
        np.testing.assert_allclose(share, softmax(flat @ own) @ flat, atol=1e-9)
        assert (flat == top).all(axis=1).any()
        assert top @ own == pytest.approx((flat @ own).max())


@scales
def test_alignments_of_mixed_shapes(scale):
    shapes = np.array([[3, 3], [1, 4], [4, 3], [4, 4], [1, 1], [3, 4], [5, 2]])
    outputs = [paths(*shape) for shape in shapes]
    assert len(outputs[0]) == 13
    check_parts(
        outputs, scale, lambda v: path_marginals(v, shapes), lambda v: best_paths(v, shapes)
    )


@scales
def test_trees_of_mixed_sizes(scale):
    outputs, sizes = [trees(n) for n in (4, 2, 5, 4, 3)], np.array([6, 1, 10, 6, 3])
    assert len(outputs[0]) == 16
    check_parts(outputs, scale, lambda v: tree_marginals(v, sizes), lambda v: best_trees(v, sizes))

"""Every output of small spaces, and each loss written straight from its definition."""

from itertools import combinations, pairwise, permutations, product
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from scipy.stats import kendalltau, spearmanr

from adjudge import losses


def sets(n_labels):
    return np.array(list(product([0, 1], repeat=n_labels)))


def rankings(n_labels):
    return np.array(list(permutations(range(n_labels))))


def sequences(length, n_tags):
    return np.array(list(product(range(n_tags), repeat=length)))


def paths(n_rows, n_columns):
    def onward(row, column):
        if (row, column) == (n_rows - 1, n_columns - 1):
            yield [(row, column)]
        elif row < n_rows and column < n_columns:
            for down, right in [(1, 0), (0, 1), (1, 1)]:
                yield from ([(row, column), *rest] for rest in onward(row + down, column + right))

    found = list(onward(0, 0))
    grids = np.zeros((len(found), n_rows, n_columns), dtype=int)
    for grid, cells in zip(grids, found, strict=True):
        grid[*zip(*cells, strict=True)] = 1
    return grids


def trees(n_vertices):
    n_pairs = n_vertices * (n_vertices - 1) // 2
    graphs = [np.isin(range(n_pairs), c) for c in combinations(range(n_pairs), n_vertices - 1)]
    return np.array([g for g in graphs if connected_components(squareform(g))[0] == 1], dtype=int)


def f_loss(beta):
    return lambda z, y: (
        1 - (1 + beta**2) * (z @ y) / (beta**2 * y.sum() + z.sum()) if (z + y).any() else 0
    )


def ndcg_loss(k):
    def dcg(relevances):
        return sum((2.0**r - 1) / np.log2(place + 2) for place, r in enumerate(relevances[:k]))

    return lambda z, y: 1 - dcg(y[z.argsort()]) / dcg(sorted(y)[::-1]) if y.any() else 1


def pair_loss(z, y):
    return np.mean([z[0] != y[0], *(a != b for a, b in zip(pairwise(z), pairwise(y), strict=True))])


class Case(NamedTuple):
    loss: losses.Loss
    decisions: Any
    truths: Any
    direct: Any

    def table(self):
        """The loss of every decision (row) for every truth (column)."""
        return np.array([[self.direct(z, y) for y in self.truths] for z in self.decisions], float)


def same(loss, outputs, direct):
    return Case(loss, outputs, outputs, direct)


COSTS = np.array([[0, 2, 5, 0.7], [1, 0, 3, 0.7], [4, 0.5, 0, 0.7]])
DISTANCES = np.random.default_rng(0).uniform(1, 3, size=(4, 4)) * (1 - np.eye(4))
LEVELS = np.array([3, 0, 10, 4])
GRADES = sequences(4, 3)
CHAINS = sequences(3, 3)
VALID = np.array([z for z in CHAINS if z[0] != 2 and (0, 2) not in pairwise(z)])
BARRED = [(None, 2), (0, 2)]

CASES = {
    "zero-one": same(losses.ZeroOne().over(range(4)), np.arange(4), lambda z, y: z != y),
    "costs": Case(
        losses.Costs(COSTS).over(range(3)), np.arange(4), np.arange(3), lambda z, y: COSTS[y, z]
    ),
    "absolute": same(
        losses.Absolute().over(LEVELS), np.arange(4), lambda z, y: abs(LEVELS[z] - LEVELS[y])
    ),
    "hamming": same(losses.Hamming(), sets(4), lambda z, y: (z != y).mean()),
    "f1": same(losses.F1(), sets(5), f_loss(1)),
    "f2": same(losses.F1(beta=2), sets(4), f_loss(2)),
    "f1-some-sizes": Case(
        losses.F1(sizes=(1, 3)), sets(4), sets(4)[np.isin(sets(4).sum(1), [0, 1, 3])], f_loss(1)
    ),
    "precision": Case(
        losses.PrecisionAtK(2), sets(5)[sets(5).sum(1) == 2], sets(5), lambda z, y: 1 - z @ y / 2
    ),
    "ndcg": Case(losses.NDCG(), rankings(4), GRADES, ndcg_loss(4)),
    "ndcg-at-2": Case(losses.NDCG(2), rankings(4), GRADES, ndcg_loss(2)),
    "kendall": same(losses.Kendall(), rankings(4), lambda z, y: (1 - kendalltau(z, y)[0]) / 2),
    "spearman": same(losses.Spearman(), rankings(4), lambda z, y: (1 - spearmanr(z, y)[0]) / 2),
    "matching": same(losses.Matching(DISTANCES), rankings(4), lambda z, y: DISTANCES[y, z].sum()),
    "footrule": same(losses.Matching.footrule(4), rankings(4), lambda z, y: abs(z - y).sum()),
    "positions": same(losses.Matching.positions(3), rankings(3), lambda z, y: (z != y).sum()),
    "chain": same(losses.Chain(range(3)), CHAINS, lambda z, y: (z != y).mean()),
    "chain-barred": Case(
        losses.Chain(range(3), forbidden=BARRED), VALID, CHAINS, lambda z, y: (z != y).mean()
    ),
    "chain-pairs": Case(losses.ChainPairs(range(3), forbidden=BARRED), VALID, CHAINS, pair_loss),
    "alignment": same(losses.Alignment((4, 4)), paths(4, 4), lambda z, y: (z != y).sum()),
    "alignment-wide": same(losses.Alignment((2, 5)), paths(2, 5), lambda z, y: (z != y).sum()),
    "tree": same(losses.SpanningTree(), trees(5), lambda z, y: 1 - z @ y / 4),
    "custom": Case(
        losses.Custom(lambda z, y: (z - y) ** 2, [0, 1.5, 4], span=(0, 16)),
        np.array([0, 1.5, 4]),
        np.arange(5),
        lambda z, y: (z - y) ** 2,
    ),
    "one-class": same(losses.Absolute().over([7]), np.arange(1), lambda z, y: 0),
    "one-label": same(losses.F1(), sets(1), f_loss(1)),
    "one-rank": same(losses.Kendall(), rankings(1), lambda z, y: 0),
    "one-rank-spearman": same(losses.Spearman(), rankings(1), lambda z, y: 0),
    "one-position": same(losses.ChainPairs(range(2)), sequences(1, 2), pair_loss),
    "one-cell": same(losses.Alignment((1, 1)), paths(1, 1), lambda z, y: 0),
    "one-edge": same(losses.SpanningTree(), trees(2), lambda z, y: 0),
}

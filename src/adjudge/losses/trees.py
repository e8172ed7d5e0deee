"""The loss on spanning trees, the best tree, and the marginals of a random one.

A graph has a number for each pair of vertices i < j, in the order of `numpy.triu_indices` and
SciPy's `squareform`. A tree is such a vector of 0 and 1. Inside, the graphs lie end to end.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adjudge.losses.base import Batch, Floats, Ints, Share
from adjudge.losses.batches import chunks, groups, join, ranks_of, rows_of, totals, unjoin
from adjudge.losses.checks import require, same_sizes, side_of_pairs

_FORM = "a 0 or 1 for each pair of vertices (scipy's `squareform` of the adjacency matrix)"


@dataclass(frozen=True)
class SpanningTree(Share):
    """The share of the true tree's edges that are missed.

    The belief is the chance of each edge; -inf marks a pair that may not be joined.

    Examples:
        >>> SpanningTree().decode(np.array([[0.9, 0.6, 0.5]]))
        array([[1, 1, 0]])
    """

    def embed(self, truth: Batch) -> Batch:
        edges, sizes = _trees(truth)
        return unjoin(edges, sizes[:, None], like=truth)

    def decode(self, belief: Batch) -> Batch:
        chances, sizes = _graphs(belief)
        edges = best_trees(chances, sizes)
        connected = totals(np.isneginf(chances) & (edges == 1), sizes) == 0
        require(connected, "is a disconnected graph", "finite beliefs that join every vertex")
        return unjoin(edges.astype(np.intp), sizes[:, None], like=belief)

    def expected(self, decisions: Batch, belief: Batch) -> Floats:
        (edges, decided_sizes), (chances, sizes) = _trees(decisions), _graphs(belief)
        same_sizes(decided_sizes, sizes)
        missed = totals(np.where(edges == 1, 1 - chances, 0), sizes)
        return missed / totals(edges, sizes).clip(min=1)


def best_trees(scores: Floats, sizes: Ints) -> Floats:
    """The edges of each graph's maximum spanning tree, by Prim's algorithm."""
    edges = np.zeros(len(scores))
    for _, places, n_vertices in _equal_graphs(sizes, power=2):
        n_graphs, n_edges = places.shape
        graphs = np.arange(n_graphs)
        # Ranks make the tree unique: among equal scores the lower index wins.
        by_rank = np.take_along_axis(places, (-scores[places]).argsort(1, kind="stable"), axis=1)
        ranks = _square(ranks_of(-scores[places]), n_vertices, n_edges)
        nearest, joined = ranks[:, 0].copy(), np.tile(np.arange(n_vertices) == 0, (n_graphs, 1))
        for _ in range(n_vertices - 1):
            vertex = np.where(joined, n_edges, nearest).argmin(axis=1)
            edges[by_rank[graphs, nearest[graphs, vertex]]] = 1
            joined[graphs, vertex] = True
            np.minimum(nearest, ranks[graphs, vertex], out=nearest)
    return edges


def tree_marginals(scores: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """The log of the sum of exp(score) over each graph's trees, and each edge's share of it.

    The sum is a minor of the Laplacian. Eliminating one vertex at a time computes it with no
    subtraction, so it can be done in logs, and stays accurate where the determinant would not.
    The marginals are its gradient, found by undoing the eliminations.
    """
    log_partition, marginals = np.zeros(len(sizes)), np.empty(len(scores))
    for items, places, n_vertices in _equal_graphs(sizes, power=3):
        weights = _square(scores[places], n_vertices, 0.0)
        eliminated = []
        for vertex in range(n_vertices - 1, 0, -1):
            spokes = weights[:, vertex, :vertex]
            degree = np.logaddexp.reduce(spokes, axis=1, keepdims=True)
            log_partition[items] += degree[:, 0]
            detours = spokes[:, :, None] + (spokes - degree)[:, None]
            weights = np.logaddexp(weights[:, :vertex, :vertex], detours)
            eliminated.append((np.exp(spokes - degree), np.exp(detours - weights)))
        shares = np.zeros((len(items), n_vertices, n_vertices))
        for vertex, (spoke_share, detour_share) in enumerate(reversed(eliminated), start=1):
            detoured = shares[:, :vertex, :vertex] * detour_share
            shares[:, :vertex, :vertex] -= detoured
            leaf = 1 - detoured.sum(axis=(1, 2))[:, None] / 2
            shares[:, vertex, :vertex] = detoured.sum(axis=2) + leaf * spoke_share
            shares[:, :vertex, vertex] = shares[:, vertex, :vertex]
        marginals[places] = shares[:, *np.triu_indices(n_vertices, 1)]
    return log_partition, marginals


def _equal_graphs(sizes: Ints, power: int) -> Iterator[tuple[Ints, Ints, int]]:
    """Items with equally many vertices, the places of their edges, and that number."""
    for alike in groups(sizes):
        n_edges = int(sizes[alike[0]])
        n_vertices = side_of_pairs(n_edges)
        for part in chunks(len(alike), n_vertices**power):
            items = alike[part]
            yield items, rows_of(sizes, items).reshape(len(items), n_edges), n_vertices


def _square(edges: Batch, n_vertices: int, diagonal: float) -> Batch:
    matrix = np.full((len(edges), n_vertices, n_vertices), diagonal)
    first, second = np.triu_indices(n_vertices, 1)
    matrix[:, first, second] = matrix[:, second, first] = edges
    return matrix


def _graphs(belief: Batch) -> tuple[Floats, Ints]:
    form = "a number for each pair of vertices"
    chances, shapes = join(belief, 1, form)
    require(totals(~(chances < np.inf), shapes[:, 0]) == 0, "has NaN or infinity", form)
    return chances, shapes[:, 0]


def _trees(batch: Batch) -> tuple[Floats, Ints]:
    edges, shapes = join(batch, 1, _FORM)
    sizes = shapes[:, 0]
    # Only a tree is its own maximum spanning tree.
    require(totals(best_trees(edges, sizes) != edges, sizes) == 0, "is not a spanning tree", _FORM)
    return edges, sizes

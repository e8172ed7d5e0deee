"""The worst-case problems in their textbook form: the tests' oracle and the timings' baseline."""

from itertools import combinations, product

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import ndtri, softmax

from adjudge.votes import DenseTable, SparseTable


def correlated_votes(n_items, n_sources, n_classes, seed=0, *, soft=False, silent=0.0):
    """A table and its truth. Sources err on 10% to 35% of the items, mostly on the same ones."""
    rng, shape = np.random.default_rng(seed), (n_items, n_sources)
    truth = rng.integers(n_classes, size=n_items)
    ease = 0.6 * rng.normal(size=(n_items, 1)) + 0.8 * rng.normal(size=shape)
    wrong = ease < ndtri(rng.uniform(0.1, 0.35, n_sources))
    codes = (truth[:, None] + wrong * rng.integers(1, n_classes, size=shape)) % n_classes
    cast = rng.random(shape) >= silent
    if not soft:
        return DenseTable(np.where(cast, codes, -1), n_classes), truth
    proba = softmax(3 * np.eye(n_classes)[codes] + rng.normal(size=(*shape, n_classes)), axis=2)
    hot = sparse.csr_array((proba * cast[:, :, None]).reshape(n_items, -1))
    return SparseTable(hot, n_classes), truth


def spread_out(table):
    """Items × sources × classes."""
    return table.hot.toarray().reshape(len(table), table.n_sources, table.n_classes)


def brier(proba):
    """Half the squared distance to each class's corner, along the last axis."""
    return ((proba[..., None, :] - np.eye(proba.shape[-1])) ** 2).sum(axis=-1) / 2


def error_rows(table):
    """For each source, the row that takes a flat labelling to the mean error of its votes."""
    votes = spread_out(table)
    cast = votes.sum(axis=2, keepdims=True).round()
    losses = brier(votes) * cast / np.maximum(cast.sum(axis=0), 1)
    return losses.transpose(1, 0, 2).reshape(table.n_sources, -1), cast.any(axis=(0, 2))


def feasible_set(table, intervals):
    """(A, b, E) of the labellings y with A y ≤ b and E y = 1."""
    rows, votes = error_rows(table)
    limits = np.concatenate([intervals.high[votes], -intervals.low[votes]])
    sums = sparse.kron(sparse.eye(len(table)), np.ones((1, table.n_classes)))
    return sparse.csr_array(np.vstack([rows[votes], -rows[votes]])), limits, sums


def worst(table, intervals, costs):
    """The highest mean cost and its labelling, or None where there is no labelling."""
    found = linprog(-costs.ravel(), *feasible_set(table, intervals), np.ones(len(table)))
    return (-found.fun / len(table), found.x.reshape(costs.shape)) if found.success else None


def minimax(table, intervals, matrix):
    """The highest Bayes risk of a feasible labelling."""
    n, (k, d) = len(table), matrix.shape
    rows, limits, sums = feasible_set(table, intervals)
    risks = [-sparse.kron(sparse.eye(n), matrix.T), sparse.kron(sparse.eye(n), np.ones((d, 1)))]
    found = linprog(
        np.repeat([0, -1], [n * k, n]),
        sparse.block_array([[rows, None], risks]),
        np.append(limits, np.zeros(n * d)),
        sparse.hstack([sums, sparse.csr_array((n, n))]),
        np.ones(n),
        bounds=[(0, None)] * (n * k) + [(None, None)] * n,
    )
    return -found.fun / n if found.success else None


def majority(disagreement, low, high):
    """The highest error of a majority, over the joint distributions of who is wrong."""
    wrong = np.array(list(product([0, 1], repeat=len(low)))).T
    pairs = list(combinations(range(len(low)), 2))
    found = linprog(
        -1.0 * (2 * wrong.sum(axis=0) > len(low)),
        np.vstack([wrong, -wrong]),
        np.concatenate([high, -low]),
        [np.ones(wrong.shape[1]), *(wrong[i] != wrong[j] for i, j in pairs)],
        [1, *(disagreement[pair] for pair in pairs)],
    )
    return -found.fun if found.success else None


def descend(table, intervals, start, costs, gradient, steps, project=np.array, penalty=0.0):
    """The least penalised worst case met by projected subgradient descent."""
    parameters, best = start, np.inf
    for step in range(1, steps + 1):
        value, labelling = worst(table, intervals, costs(parameters))
        best = min(best, value + penalty / 2 * (parameters**2).sum())
        slope = gradient(parameters, labelling) + penalty * parameters
        parameters = project(parameters - slope / np.sqrt(step))
    return best


def mixture_problem(table):
    """The start, costs and gradient of the Brier mixture, in which an abstention votes evenly."""
    votes = spread_out(table)
    votes = (votes + (1 - votes.sum(axis=2, keepdims=True)) / table.n_classes).transpose(0, 2, 1)
    return (
        np.full(table.n_sources, 1 / table.n_sources),
        lambda weights: brier(votes @ weights),
        lambda weights, y: np.einsum("tc,tci->i", votes @ weights - y, votes) / len(y),
    )


def softmax_problem(design, n_classes):
    """The same for the softmax under cross-entropy."""
    return (
        np.zeros((design.shape[1], n_classes)),
        lambda weights: -np.log(softmax(design @ weights, axis=1)),
        lambda weights, y: design.T @ (softmax(design @ weights, axis=1) - y) / len(y),
    )


def onto_simplex(point):
    levels = (np.sort(point)[::-1].cumsum() - 1) / np.arange(1, len(point) + 1)
    return (point - levels.max()).clip(min=0)

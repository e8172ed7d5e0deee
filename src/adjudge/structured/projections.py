"""Maps from scores onto sets of beliefs, a row at a time."""

import numpy as np
from scipy.special import logsumexp

from adjudge.losses.base import Floats


def onto_decreasing(scores: Floats) -> Floats:
    """The nearest non-increasing rows (isotonic regression).

    Each entry is the least, over starts at or before it, of the greatest mean of a run from that
    start to an end at or after it.
    """
    fitted = np.full(scores.shape, np.inf)
    for start in range(scores.shape[1]):
        means = scores[:, start:].cumsum(axis=1) / np.arange(1, scores.shape[1] - start + 1)
        greatest = np.maximum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
        np.minimum(fitted[:, start:], greatest, out=fitted[:, start:])
    return fitted


def onto_mean_ranks(scores: Floats) -> Floats:
    """The nearest mixture of permutations of 0, 1, … (the permutahedron)."""
    order = (-scores).argsort(axis=1)
    descending = np.take_along_axis(scores, order, axis=1)
    nearest = descending - onto_decreasing(descending - np.arange(scores.shape[1])[::-1])
    return np.take_along_axis(nearest, order.argsort(axis=1), axis=1)


def sinkhorn(scores: Floats) -> tuple[Floats, Floats]:
    """The greatest ⟨scores, u⟩ + entropy over doubly stochastic matrices u, and that u.

    Scaling rows and columns in turn slows to a crawl as u nears a permutation, so each round adds
    a damped Newton step on the column potentials wherever that lowers the dual.
    """
    n_items, side, _ = scores.shape
    columns, active = np.zeros((n_items, 1, side)), np.arange(n_items)

    def solve_rows(shifted: Floats, columns: Floats) -> tuple[Floats, Floats]:
        rows = logsumexp(shifted - columns, axis=2, keepdims=True)
        return rows.sum(axis=(1, 2)) + columns.sum(axis=(1, 2)), shifted - columns - rows

    damping = np.ones((n_items, 1, 1))
    for _ in range(500):
        own = scores[active]
        scaled = columns[active]
        scaled += logsumexp(solve_rows(own, scaled)[1], axis=1, keepdims=True)
        dual, logs = solve_rows(own, scaled)
        chances = np.exp(logs)
        sums = chances.sum(axis=1, keepdims=True)
        error = np.abs(sums - 1).max(axis=2, keepdims=True)
        ridge = damping[active] * error + 1e-12
        hessian = np.eye(side) * (sums + ridge) - chances.transpose(0, 2, 1) @ chances
        stepped = scaled + np.linalg.solve(hessian, sums.transpose(0, 2, 1) - 1).transpose(0, 2, 1)
        helps = (solve_rows(own, stepped)[0] <= dual + 1e-13 * np.abs(dual))[:, None, None]
        columns[active] = np.where(helps, stepped, scaled)
        damping[active] *= np.where(helps, 0.5, 4)
        active = active[error[:, 0, 0] > 1e-9]
        if not len(active):
            break
    dual, logs = solve_rows(scores, columns)
    return dual, np.exp(logs)

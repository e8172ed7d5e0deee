"""A quick, rough solution, which shows which sets of classes matter. It proves nothing itself.

L-BFGS maximises the scores under a quadratic penalty on sets that total more than 1. In each stage
the smoothing falls and the penalty rises, and the sets that are close to 1 join the pool.
"""

import time

import numpy as np
from scipy.optimize import minimize

from adjudge.losses.base import Floats
from adjudge.zeroshot.interior_point import ClassScores, Sets
from adjudge.zeroshot.search import distinct, nearby, violated_sets

_STAGES = (0.1, 0.1, 0.1, 0.05, 0.02, 0.02, 0.01, 0.01, 0.004, 0.004, 0.002, 0.001)


def warm_start(table: Floats, priors: Floats, deadline: float) -> tuple[ClassScores, Sets]:
    """Nearly the best scores, and a pool of sets with the highest totals first."""
    k, d = table.shape
    spread = np.sqrt(table * (1 - table))
    step_scale = (spread > 0) * 0.3 / np.maximum(spread, 0.1)
    certain = (spread == 0) * (2 * table - 1)

    def as_scores(point: Floats) -> ClassScores:
        """A point holds each class's mean score, then its slopes in units that even out steps."""
        slopes = point[k:].reshape(k, d) * step_scale + certain
        return ClassScores(point[:k] - (slopes * table).sum(axis=1), slopes)

    def objective(point: Floats, members: Floats, smoothing: float) -> tuple[float, Floats]:
        scores, penalty = as_scores(point), 0.1 / smoothing
        sums = members @ scores.slopes.astype(np.float32)
        shown = np.clip(sums / smoothing + 0.5, 0, 1)
        totals = members @ scores.base.astype(np.float32)
        totals += np.einsum("si,si->s", shown, sums + smoothing / 2 * (1 - shown))
        over = np.flatnonzero(totals > 1)
        excess = totals[over] - 1
        masses = members[over].T * (penalty * excess)
        by_mean = masses.sum(axis=1, dtype=float)
        by_slope = (masses @ shown[over] - by_mean[:, None] * table) * step_scale
        value = penalty / 2 * (excess.astype(float) @ excess) - k * priors @ point[:k]
        return value, np.append(by_mean - k * priors, by_slope)

    alone, point = np.eye(k, dtype=bool), np.zeros(k + k * d)
    pool = distinct((alone[:, None] | alone).reshape(-1, k))
    scores, options = as_scores(point), {"maxfun": 40 + 2 * k, "maxcor": 8, "ftol": 0}
    for smoothing in _STAGES:
        if time.monotonic() > deadline:
            break
        given = (pool.astype(np.float32), smoothing)
        found = minimize(objective, point, given, "L-BFGS-B", True, options=options)
        if not np.isfinite(found.fun):  # any other stop leaves a point that is good enough
            break
        point = found.x
        scores = as_scores(point)
        pool = pool[np.argsort(-scores.totals(pool))[: 80 * k]]
        near = distinct(np.vstack([pool, nearby(scores, pool[: 20 * k])]))[len(pool) :]
        pool = distinct(np.vstack([alone, pool, violated_sets(scores, near, 0.9)[: 30 * k]]))
    return scores, pool[np.argsort(-scores.totals(pool))]

"""A quick, rough solution, which shows which sets of classes matter. It proves nothing itself.

The scores climb by L-BFGS while sets that total more than 1 are fined. The kinks sharpen and the
fines rise in stages, and between stages the pool takes in the sets that have come near.
"""

import time

import numpy as np
from scipy.optimize import minimize

from adjudge.losses.base import Floats
from adjudge.zeroshot.search import distinct, nearby, overshooting
from adjudge.zeroshot.sharing import Scores, Sets

_STAGES = (0.1, 0.1, 0.1, 0.05, 0.02, 0.02, 0.01, 0.01, 0.004, 0.004, 0.002, 0.001)


def survey(table: Floats, priors: Floats, deadline: float) -> tuple[Scores, Sets]:
    """Nearly the best scores, and a pool of sets with the highest totals first."""
    k, d = table.shape
    spread = np.sqrt(table * (1 - table))
    stride = (spread > 0) * 0.3 / np.maximum(spread, 0.1)
    certain = (spread == 0) * (2 * table - 1)

    def as_scores(point: Floats) -> Scores:
        """A point holds each class's mean score, then its slopes in units that even out steps."""
        slopes = point[k:].reshape(k, d) * stride + certain
        return Scores(point[:k] - (slopes * table).sum(axis=1), slopes)

    def objective(point: Floats, members: Floats, blur: float) -> tuple[float, Floats]:
        scores, fine = as_scores(point), 0.1 / blur
        sums = members @ scores.slopes.astype(np.float32)
        shown = np.clip(sums / blur + 0.5, 0, 1)
        totals = members @ scores.base.astype(np.float32)
        totals += np.einsum("si,si->s", shown, sums + blur / 2 * (1 - shown))
        over = np.flatnonzero(totals > 1)
        excess = totals[over] - 1
        masses = members[over].T * (fine * excess)
        by_mean = masses.sum(axis=1, dtype=float)
        by_slope = (masses @ shown[over] - by_mean[:, None] * table) * stride
        value = fine / 2 * (excess.astype(float) @ excess) - k * priors @ point[:k]
        return value, np.append(by_mean - k * priors, by_slope)

    alone, point = np.eye(k, dtype=bool), np.zeros(k + k * d)
    pool = distinct((alone[:, None] | alone).reshape(-1, k))
    scores, options = as_scores(point), {"maxfun": 40 + 2 * k, "maxcor": 8, "ftol": 0}
    for blur in _STAGES:
        if time.monotonic() > deadline:
            break
        given = (pool.astype(np.float32), blur)
        point = minimize(objective, point, given, "L-BFGS-B", True, options=options).x
        scores = as_scores(point)
        pool = pool[np.argsort(-scores.totals(pool))[: 80 * k]]
        near = distinct(np.vstack([pool, nearby(scores, pool[: 20 * k])]))[len(pool) :]
        pool = distinct(np.vstack([alone, pool, overshooting(scores, near, 0.9)[: 30 * k]]))
    return scores, pool[np.argsort(-scores.totals(pool))]

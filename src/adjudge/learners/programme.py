"""The hinge under an L1 penalty, which is a linear programme.

With few rows it has next to no curvature, so a descent can crawl. With many, HiGHS is the slower.
"""

import numpy as np
from scipy import sparse

from adjudge.learners.design import DesignMatrix
from adjudge.learners.lbfgs import OptimizeResult
from adjudge.learners.surrogates import PairwiseMargin
from adjudge.losses.base import Floats

_MOST_MARGINS, _MOST_ENTRIES = 1000, 100_000


def fit_hinge(
    design: DesignMatrix, ranking: PairwiseMargin, n_scores: int, l1: Floats
) -> OptimizeResult | None:
    """The weights that `fit_weights` seeks, or None if the programme is too large or fails.

    The hinge's corner is not rounded here, which costs at most 1% of the rounded objective.
    """
    n_rows, n_decisions = design.matrix.shape[0], ranking.regrets.shape[1]
    n_margins = np.count_nonzero(ranking.belief, axis=1) @ np.count_nonzero(ranking.regrets, axis=1)
    entries = n_margins * design.matrix.size / n_rows * min(n_scores, 2)
    if not (0 < n_margins <= _MOST_MARGINS and entries <= _MOST_ENTRIES and l1.any()):
        return None
    from scipy.optimize import linprog

    matrix, scored = sparse.csr_array(design.matrix), np.eye(n_decisions)[:, -n_scores:]
    blocks, slack_costs = [], []
    for rows, best, pair_weights in ranking.groups():
        for rival, pair_weight in enumerate(pair_weights):
            blocks.append(
                sparse.kron(scored[[best]] - scored[rival], matrix[rows][pair_weight > 0])
            )
            slack_costs.append(pair_weight[pair_weight > 0])
    margins, penalty = sparse.vstack(blocks), np.tile(l1, n_scores)
    costs = np.concatenate([penalty, penalty, *slack_costs])
    found = linprog(
        costs / min(l1.max(), costs[2 * len(penalty) :].max()),  # HiGHS's tolerances are absolute
        A_ub=sparse.hstack([-margins, margins, -sparse.eye_array(margins.shape[0])]),
        b_ub=-np.ones(margins.shape[0]),
    )
    if not found.success:
        return None
    above, below = found.x[: 2 * len(penalty)].reshape(2, n_scores, -1)
    return OptimizeResult(above - below, found.nit, True)

"""The hinge loss, in the two cases where a library's solver is faster than L-BFGS.

Under an L1 penalty the problem is a linear programme. HiGHS solves the small ones, on which L-BFGS
is slow because there is almost no curvature. Under an L2 penalty, with two decisions and sparse
rows, liblinear's dual coordinate descent is the fastest.
"""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from adjudge.learners.design import DesignMatrix
from adjudge.learners.lbfgs import OptimizeResult
from adjudge.learners.surrogates import PairwiseMargin
from adjudge.losses.base import Floats

_MOST_MARGINS, _MOST_ENTRIES = 1000, 100_000
_MOST_PASSES = 1000  # as in scikit-learn; more are needed only for badly scaled features
_INTERCEPT_GAP = 0.01  # of the objective; rounding the hinge's corner for L-BFGS costs as much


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


def fit_sparse_hinge(
    X: Any, ranking: PairwiseMargin, alpha: float, tolerance: float, max_steps: int
) -> LinearSVC | None:
    """liblinear's solution for two decisions, or None where it does not solve this problem.

    It also penalises the intercept, so its answer is kept only where that makes next to no
    difference.
    """
    costs = ranking.belief.T @ ranking.regrets  # rows × decisions
    rows, wrong = np.nonzero(costs)
    if len(np.unique(wrong)) < 2 or max(2 * X.nnz, X.shape[1]) >= 2**31:
        return None
    if not np.array_equal(rows, np.arange(X.shape[0])):
        X = X[rows]  # a soft label makes a copy of its row for each side
    X = sparse.csr_array((X.data, *sparse.safely_cast_index_arrays(X)), X.shape)
    signs, weights = 1 - 2 * wrong, costs[rows, wrong]
    scaling = max(float(np.sqrt(X.data @ X.data / len(rows))), 1.0)
    model = LinearSVC(
        loss="hinge",
        C=1 / alpha,
        tol=tolerance**0.5,  # liblinear's tolerance is on the gradient, not the objective
        intercept_scaling=scaling,
        max_iter=min(max_steps, _MOST_PASSES),
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, signs, weights)
    coefficients, intercept = model.coef_[0], model.intercept_[0]
    shortfall = np.maximum(1 - signs * (X @ coefficients + intercept), 0)
    objective = weights @ shortfall + alpha * coefficients @ coefficients / 2
    # Estimate what an unpenalised intercept would gain: the slope times a plausible move.
    gain = alpha * abs(intercept) / scaling**2 * max(abs(intercept), 1)
    return model if model.n_iter_ < model.max_iter and gain <= _INTERCEPT_GAP * objective else None

"""The weights of linear scores that minimise a surrogate and a penalty."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count, repeat

import numpy as np

from adjudge.learners.design import DesignMatrix
from adjudge.learners.lbfgs import Free, InverseHessian, OptimizeResult, minimize_lbfgs
from adjudge.learners.surrogates import Smooth, SurrogateValues
from adjudge.losses.base import Floats

_PRECONDITIONER_STEPS = 5


def fit_weights(
    design: DesignMatrix,
    surrogate: Callable[[Floats], SurrogateValues],
    n_scores: int,
    ridge: Floats,
    *,
    tolerance: float,
    max_steps: int,
    l1: Floats | None = None,
    penalty: Smooth | None = None,
    unit: float = 1.0,
) -> OptimizeResult:
    """Minimise the surrogate plus Σ ridge·w²/2 + Σ l1·|w|, over scores × (features + 1) weights.

    The surrogate must depend only on the differences between several scores. A `penalty` takes the
    place of the ridge, which then only guesses its curvature.
    """
    last: SurrogateValues

    def objective(flat: Floats) -> tuple[float, Floats]:
        nonlocal last
        weights = flat.reshape(n_scores, -1)
        last = surrogate(design.scores(weights))
        size, penalty_gradient = (
            penalty(weights) if penalty else (ridge * weights**2 / 2, ridge * weights)
        )
        gradient = design.gradient(last.slopes)
        gradient += penalty_gradient
        return last.values.sum(dtype=float) + np.sum(size, dtype=float), gradient.ravel()

    # Under a ridge alone the best weights sum to zero over the scores, so steps may keep to that.
    balanced = n_scores > 1 and l1 is None and penalty is None
    damping = ridge if l1 is None else ridge + l1  # bounds the step for a rare feature

    # Compute the principal axes once the steps have cost as much as that would. An L1 penalty
    # acts along the features, so it keeps those axes.
    budgets = count(_PRECONDITIONER_STEPS, _PRECONDITIONER_STEPS) if l1 is None else repeat(0)

    def precondition(free: Free) -> InverseHessian:
        inverse = design.inverse(last.curvature(), damping, next(budgets))

        def apply(flat: Floats) -> Floats:
            step = inverse(flat.reshape(n_scores, -1))
            return (step - step.mean(axis=0) if balanced else step).ravel()

        return apply

    found = minimize_lbfgs(
        objective,
        np.zeros(n_scores * len(ridge), design.dtype),
        precondition,
        preconditioner_steps=_PRECONDITIONER_STEPS,
        tolerance=tolerance,
        max_steps=max_steps,
        l1=None if l1 is None else np.tile(l1, n_scores),
        unit=unit,
    )
    return replace(found, point=found.point.reshape(n_scores, -1))

"""The weights of linear scores that minimise a surrogate and a penalty."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count, repeat
from typing import Any

import numpy as np

from adjudge.learners.descent import Descent, Inverse, descend
from adjudge.learners.design import Design
from adjudge.learners.surrogates import Measure, Smooth
from adjudge.losses.base import Floats

_PATIENCE = 5


def fit_weights(
    design: Design,
    surrogate: Callable[[Floats], Measure],
    n_scores: int,
    ridge: Floats,
    *,
    tolerance: float,
    max_steps: int,
    l1: Floats | None = None,
    penalty: Smooth | None = None,
    unit: float = 1.0,
) -> Descent:
    """Minimise the surrogate plus Σ ridge·w²/2 + Σ l1·|w|, over scores × (features + 1) weights.

    The surrogate must depend only on the differences between several scores. A `penalty` takes the
    place of the ridge, which then only guesses its curvature.
    """
    last: Measure

    def objective(flat: Floats) -> tuple[float, Floats]:
        nonlocal last
        weights = flat.reshape(n_scores, -1)
        last = surrogate(design.scores(weights))
        size, pull = penalty(weights) if penalty else (ridge * weights**2 / 2, ridge * weights)
        gradient = design.gradient(last.slopes)
        gradient += pull
        return last.values.sum(dtype=float) + np.sum(size, dtype=float), gradient.ravel()

    # Under a ridge alone the best weights sum to zero over the scores, so steps may keep to that.
    balanced = n_scores > 1 and l1 is None and penalty is None
    damping = ridge if l1 is None else ridge + l1  # else a rarely seen feature would leap

    # Axes are bought once as long has been spent without them. An L1 penalty has its own.
    budgets = count(_PATIENCE, _PATIENCE) if l1 is None else repeat(0)

    def precondition(free: Any) -> Inverse:
        inverse = design.inverse(last.curvature(), damping, next(budgets))

        def apply(flat: Floats) -> Floats:
            step = inverse(flat.reshape(n_scores, -1))
            return (step - step.mean(axis=0) if balanced else step).ravel()

        return apply

    found = descend(
        objective,
        np.zeros(n_scores * len(ridge), design.dtype),
        precondition,
        patience=_PATIENCE,
        tolerance=tolerance,
        max_steps=max_steps,
        l1=None if l1 is None else np.tile(l1, n_scores),
        unit=unit,
    )
    return replace(found, point=found.point.reshape(n_scores, -1))

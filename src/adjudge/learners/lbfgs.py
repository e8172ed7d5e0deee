"""Preconditioned L-BFGS, for many convex problems at once.

SciPy's takes neither a preconditioner nor a batch, and those are where the speed is: a rough
Hessian saves most of the steps, and a batch shares each step's overhead. The method is that of Liu
and Nocedal (1989), and under an L1 penalty the orthant-wise one of Andrew and Gao (2007).
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.losses.base import Floats

Objective = Callable[[Floats], tuple[Any, Floats]]
InverseHessian = Callable[[Floats], Floats]
Free = NDArray[np.bool_] | None  # which coordinates an L1 penalty lets move

_MEMORY = 10
_MOST_HALVINGS = 40


@dataclass(frozen=True)
class OptimizeResult:
    point: Floats
    n_steps: int
    converged: bool


def minimize_lbfgs(
    objective: Objective,
    start: Floats,
    precondition: Callable[[Free], InverseHessian],
    *,
    preconditioner_steps: int,
    tolerance: float,
    max_steps: int,
    l1: Floats | float | None = None,
    signed: bool = True,
    unit: float = 1.0,
) -> OptimizeResult:
    """Minimise objective(w) + Σ l1·|w| along the last axis. Other axes hold separate problems.

    The coordinates should be on the scale of 1, as weights on standardised features are.

    Args:
        start: Problems × coordinates, or just coordinates.
        objective: Gives each problem's value, which is positive, and its gradient.
        precondition: Gives roughly the inverse Hessian, where the objective was last evaluated.
            With `l1`, it is told which coordinates are free to move.
        preconditioner_steps: How many steps to take before computing a new preconditioner.
        tolerance: Stop once the gain that remains seems less than this share of the value.
        signed: Whether, with `l1`, a coordinate may be negative.
        unit: The size of the smallest terms that matter, such as the weight of a light row.
    """

    def evaluate(point: Floats) -> tuple[Any, Floats]:
        value, gradient = objective(point)
        return value if l1 is None else value + (l1 * np.abs(point)).sum(axis=-1), gradient

    point, (value, gradient) = start, evaluate(start)
    history: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=_MEMORY)
    values, stalled = [np.inf, value], np.zeros(np.shape(value), bool)
    eps = np.finfo(point.dtype).eps
    for n_steps in range(max_steps + 1):
        slope, free = gradient, None
        if l1 is not None:
            slope = _pseudo_gradient(point, gradient, l1, signed)
            free = (point != 0) | (slope != 0)
        if n_steps % preconditioner_steps == 0:
            inverse = precondition(free)
        step = -_two_loop_recursion(slope, history, inverse, free)
        if l1 is not None:
            step *= (point != 0) | (step * slope < 0)
            orthant = np.sign(np.where(point != 0, point, step))
        expected_gain = -np.vecdot(step, slope)
        # A poor Hessian can underestimate the gain, so recent steps must have gained little too.
        threshold, gained = tolerance * value + 1e-12 * unit, values[-2 - n_steps // 12] - value
        is_converged = (expected_gain <= threshold) & (gained <= 10 * threshold)
        if is_converged.any():
            # An outlier's curvature can make both tests pass early, so the gradient must be small
            # as well, both by itself and in proportion to the coordinates.
            slope_size = np.maximum(np.abs(slope).max(axis=-1), np.abs(slope * point).sum(axis=-1))
            is_converged &= slope_size <= 10 * np.sqrt(tolerance) * value + 1e-6 * unit
        # The last test ends a fit to separable classes, whose value rounding has all but erased.
        done = stalled | is_converged | (expected_gain <= 0) | (value <= eps * values[1])
        if done.all() or n_steps == max_steps:
            break
        length = np.where(done, 0, 1).astype(point.dtype)
        for halvings in range(_MOST_HALVINGS + 1):
            trial = point + length[..., None] * step
            if l1 is not None:
                trial *= trial * orthant > 0
            trial_value, new_gradient = evaluate(trial)
            too_long = ~(trial_value <= value - 1e-4 * length * expected_gain) & (length > 0)
            if not too_long.any():
                break
            # A gain this small is lost in rounding.
            below_rounding = length * expected_gain <= 8 * eps * value
            stalled |= too_long & (below_rounding | (halvings == _MOST_HALVINGS - 1))
            length = np.where(too_long, length * 0.3 * ~stalled, length)
        if (bad_history := stalled & ~done & (expected_gain > 100 * threshold)).any():
            # Steps where the objective is linear spoil the estimate of curvature, so discard it.
            for *_, weight in history:
                stalled &= ~(bad_history & (weight[..., 0] > 0))
                weight[bad_history] = 0
        point_change, gradient_change = trial - point, new_gradient - gradient
        curvature = np.vecdot(point_change, gradient_change)[..., None]
        history.append(
            (point_change, gradient_change, (curvature > 1e-30) / np.maximum(curvature, 1e-30))
        )
        point, gradient, value = trial, new_gradient, trial_value
        values.append(value)
    return OptimizeResult(point, n_steps, bool(done.all()))


def _pseudo_gradient(point: Floats, gradient: Floats, l1: Floats | float, signed: bool) -> Floats:
    """The smallest subgradient. Steps then keep within one orthant."""
    at_zero = np.minimum(gradient + l1, 0) + signed * np.maximum(gradient - l1, 0)
    return np.where(point != 0, gradient + l1 * np.sign(point), at_zero)


def _two_loop_recursion(
    slope: Floats,
    history: deque[tuple[Floats, Floats, Floats]],
    inverse: InverseHessian,
    free: Free,
) -> Floats:
    """The slope times the inverse Hessian, as the recent steps have corrected it."""
    rest, coefficients = slope.copy(), []
    for point_change, gradient_change, weight in reversed(history):
        coefficients.append(weight * np.vecdot(point_change, rest)[..., None])
        rest -= coefficients[-1] * gradient_change
        if free is not None:
            rest *= free
    step = inverse(rest)
    if history:
        _, gradient_change, weight = history[-1]
        gradient_change = gradient_change if free is None else gradient_change * free
        scaling = weight * np.vecdot(gradient_change, inverse(gradient_change))[..., None]
        step /= np.where(scaling > 0, scaling, 1)
    for point_change, gradient_change, weight in history:
        if free is not None:
            step *= free
        step += (
            coefficients.pop() - weight * np.vecdot(gradient_change, step)[..., None]
        ) * point_change
    return step if free is None else step * free

"""Preconditioned L-BFGS, for many convex problems at once.

SciPy's takes neither a preconditioner nor a batch, and those are where the speed is: a rough
Hessian saves most of the steps, and a batch shares each step's overhead.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adjudge.losses.base import Floats

Objective = Callable[[Floats], tuple[Any, Floats]]
Inverse = Callable[[Floats], Floats]

_MEMORY = 10
_MOST_HALVINGS = 40


@dataclass(frozen=True)
class Descent:
    point: Floats
    n_steps: int
    converged: bool


def descend(
    objective: Objective,
    start: Floats,
    precondition: Callable[[Any], Inverse],
    *,
    patience: int,
    tolerance: float,
    max_steps: int,
    l1: Floats | float | None = None,
    signed: bool = True,
    unit: float = 1.0,
) -> Descent:
    """Minimise objective(w) + Σ l1·|w| along the last axis. Other axes hold separate problems.

    The coordinates should be on the scale of 1, as weights on standardised features are.

    Args:
        objective: Gives each problem's value, which is positive, and its gradient.
        precondition: Gives roughly the inverse Hessian, where the objective was last evaluated.
            With `l1`, it is told which coordinates are free to move.
        patience: How many steps to take before asking for a new one.
        tolerance: Stop once the gain that remains seems less than this share of the value.
        signed: Whether, with `l1`, a coordinate may be negative.
        unit: The size of the smallest terms that matter, such as the weight of a light row.
    """

    def evaluate(point: Floats) -> tuple[Any, Floats]:
        value, gradient = objective(point)
        return value if l1 is None else value + (l1 * np.abs(point)).sum(axis=-1), gradient

    point, (value, gradient) = start, evaluate(start)
    history: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=_MEMORY)
    values, stuck = [np.inf, value], np.zeros(np.shape(value), bool)
    eps = np.finfo(point.dtype).eps
    for n_steps in range(max_steps + 1):
        slope, free = gradient, None
        if l1 is not None:
            slope = _steepest(point, gradient, l1, signed)
            free = (point != 0) | (slope != 0)
        if n_steps % patience == 0:
            inverse = precondition(free)
        step = -_two_loops(slope, history, inverse, free)
        if l1 is not None:
            step *= (point != 0) | (step * slope < 0)
            orthant = np.sign(np.where(point != 0, point, step))
        promise = -np.vecdot(step, slope)
        # A poor Hessian can promise too little, so the last steps must have gained little too.
        enough, gained = tolerance * value + 1e-12 * unit, values[-2 - n_steps // 12] - value
        settled = (promise <= enough) & (gained <= 10 * enough)
        if settled.any():  # an outlier's curvature can hide a steep slope from both
            # After a leap to large coordinates, even a gentle slope has a long way to fall.
            fall = np.maximum(np.abs(slope).max(axis=-1), np.abs(slope * point).sum(axis=-1))
            settled &= fall <= 10 * np.sqrt(tolerance) * value + 1e-6 * unit
        # The last test ends a fit to separable classes, whose value rounding has all but erased.
        done = stuck | settled | (promise <= 0) | (value <= eps * values[1])
        if done.all() or n_steps == max_steps:
            break
        length = np.where(done, 0, 1).astype(point.dtype)
        for halvings in range(_MOST_HALVINGS + 1):
            trial = point + length[..., None] * step
            if l1 is not None:
                trial *= trial * orthant > 0
            reached, new_gradient = evaluate(trial)
            short = ~(reached <= value - 1e-4 * length * promise) & (length > 0)
            if not short.any():
                break
            # Rounding hides a gain this small.
            hidden = length * promise <= 8 * eps * value
            stuck |= short & (hidden | (halvings == _MOST_HALVINGS - 1))
            length = np.where(short, length * 0.3 * ~stuck, length)
        if (misled := stuck & ~done & (promise > 100 * enough)).any():
            # Steps along a straight stretch can ruin the estimate of curvature. Try without it.
            for *_, weight in history:
                stuck &= ~(misled & (weight[..., 0] > 0))
                weight[misled] = 0
        moved, bent = trial - point, new_gradient - gradient
        bend = np.vecdot(moved, bent)[..., None]
        history.append((moved, bent, (bend > 1e-30) / np.maximum(bend, 1e-30)))
        point, gradient, value = trial, new_gradient, reached
        values.append(value)
    return Descent(point, n_steps, bool(done.all()))


def _steepest(point: Floats, gradient: Floats, l1: Any, signed: bool) -> Floats:
    """The smallest subgradient. Steps then keep within one orthant (Andrew and Gao)."""
    at_zero = np.minimum(gradient + l1, 0) + signed * np.maximum(gradient - l1, 0)
    return np.where(point != 0, gradient + l1 * np.sign(point), at_zero)


def _two_loops(slope: Floats, history: Any, inverse: Inverse, free: Any) -> Floats:
    """The slope times the inverse Hessian, as the recent steps have corrected it."""
    rest, shares = slope.copy(), []
    for moved, bent, weight in reversed(history):
        shares.append(weight * np.vecdot(moved, rest)[..., None])
        rest -= shares[-1] * bent
        if free is not None:
            rest *= free
    step = inverse(rest)
    if history:
        _, bent, weight = history[-1]
        bent = bent if free is None else bent * free
        stiffness = weight * np.vecdot(bent, inverse(bent))[..., None]
        step /= np.where(stiffness > 0, stiffness, 1)
    for moved, bent, weight in history:
        if free is not None:
            step *= free
        step += (shares.pop() - weight * np.vecdot(bent, step)[..., None]) * moved
    return step if free is None else step * free

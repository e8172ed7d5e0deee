"""Training our own models against a smoothed adversary, by gradients."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csc_array

from adjudge.aggregate.worst_case.adversary import Adversary
from adjudge.losses.base import Floats

# Parameters give items × classes costs, and the gradient of Σ mass × costs for any mass.
DifferentiableModel = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]

_TEMPERATURES = (1e-1, 1e-2, 1e-3, 1e-4)
_MAX_MULTIPLIER = 1000.0
_MAX_LOG_ODDS = 20.0  # intervals that leave no doubt would ask for infinity


def anneal(
    adversary: Adversary,
    model: DifferentiableModel,
    start: Floats,
    *,
    steps: int,
    penalty: float = 0.0,
    lowest: Floats | float = -np.inf,
) -> Floats:
    """The model's best parameters, found with the multipliers as the temperature is lowered."""
    return _descend(
        adversary, model, start, lowest, penalty, _TEMPERATURES, _MAX_MULTIPLIER, steps
    )[0]


def max_entropy_weights(adversary: Adversary) -> Floats:
    """The weights for which softmax(weighted vote) is the feasible labelling of most entropy."""
    free = np.zeros(adversary.shape, order="F")

    def nothing(parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        return free, lambda mass: parameters

    if not len(adversary.multipliers.source):
        return np.zeros(adversary.table.n_sources)
    return _descend(adversary, nothing, np.empty(0), 0.0, 0.0, [1.0], _MAX_LOG_ODDS, steps=40)[1]


def _descend(
    adversary: Adversary,
    model: DifferentiableModel,
    start: Floats,
    lowest: Floats | float,
    penalty: float,
    temperatures: Sequence[float],
    max_multiplier: float,
    steps: int,
) -> tuple[Floats, Floats]:
    """The parameters and the sources' weights that minimise the smoothed bound."""
    multipliers, shares, cut = adversary.multipliers, adversary.shares, len(start)
    # Rescale the multipliers, since that of a source that seldom votes has little curvature.
    scale = 1 / np.sqrt(adversary.cast[multipliers.source])

    @cache
    def by_class(dtype: np.dtype[np.floating]) -> csc_array:
        """The votes with a row per (class, item), as NumPy is slow along short rows."""
        rows = np.arange(adversary.votes.shape[0]).reshape(adversary.shape).T.ravel()
        return adversary.votes[rows].tocsc().astype(dtype)

    def objective(point: Floats, temperature: float) -> tuple[float, Floats]:
        parameters, x = point[:cut], point[cut:] * scale
        costs, backward = model(parameters)
        votes, weights = by_class(costs.dtype), multipliers.weights(x, adversary.table.n_sources)
        odds = (votes @ weights.astype(costs.dtype)).reshape(-1, len(shares))
        odds += costs.T
        top = odds.max(axis=0)
        odds -= top
        odds /= temperature
        np.exp(np.maximum(odds, -50, out=odds), out=odds)
        total = odds.sum(axis=0)
        value = shares @ (top + temperature * np.log(total)) + multipliers.linear @ x
        odds *= (shares / total).astype(costs.dtype)
        mass, gradient = (
            odds.T,
            multipliers.linear + multipliers.sign * (odds.ravel() @ votes)[multipliers.source],
        )
        slope = np.concatenate([backward(mass) + penalty * parameters, gradient * scale])
        return value + penalty / 2 * parameters @ parameters, slope

    point = np.concatenate([start, np.zeros(len(scale))])
    bounds = Bounds(
        np.concatenate([np.broadcast_to(lowest, cut), np.zeros(len(scale))]),
        np.concatenate([np.full(cut, np.inf), max_multiplier / scale]),
    )
    options = {"maxfun": steps, "maxls": min(20, steps // 4), "ftol": 1e-10, "gtol": 1e-6}
    for temperature in temperatures:
        found = minimize(
            objective, point, (temperature,), "L-BFGS-B", True, bounds=bounds, options=options
        )
        # The limit on steps (status 1) is expected, and so is a line search that rounding ends (2)
        # once some progress has been made. The bound is computed afterwards, for any parameters.
        is_stuck = found.status == 2 and not found.nit and temperature == temperatures[0]
        if is_stuck or not np.isfinite(found.fun):
            from sklearn.exceptions import ConvergenceWarning

            warnings.warn(f"Training stopped early: {found.message}", ConvergenceWarning, 2)
        else:
            point = found.x
    return point[:cut], multipliers.weights(point[cut:] * scale, adversary.table.n_sources)

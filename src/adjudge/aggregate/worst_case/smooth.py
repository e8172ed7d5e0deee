"""Training our own models against a smoothed adversary, by gradients."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csc_array

from adjudge.aggregate.worst_case.adversary import Adversary
from adjudge.losses.base import Floats

# Parameters give items × classes costs, and the gradient of Σ mass × costs for any mass.
Model = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]

_TEMPERATURES = (1e-1, 1e-2, 1e-3, 1e-4)
_MOST_PRICE = 1000.0
_SUREST = 20.0  # in log-odds; intervals that leave no doubt would ask for infinity


def anneal(
    adversary: Adversary,
    model: Model,
    start: Floats,
    *,
    steps: int,
    penalty: float = 0.0,
    lowest: Floats | float = -np.inf,
) -> Floats:
    """The model's best parameters, found together with the prices as a soft maximum hardens."""
    return _descend(adversary, model, start, lowest, penalty, _TEMPERATURES, _MOST_PRICE, steps)[0]


def vaguest_trust(adversary: Adversary) -> Floats:
    """The weights for which softmax(weighted vote) is the feasible labelling of most entropy."""
    free = np.zeros(adversary.shape, order="F")

    def nothing(parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        return free, lambda mass: parameters

    if not len(adversary.prices.source):
        return np.zeros(adversary.table.n_sources)
    return _descend(adversary, nothing, np.empty(0), 0.0, 0.0, [1.0], _SUREST, steps=40)[1]


def _descend(
    adversary: Adversary,
    model: Model,
    start: Floats,
    lowest: Floats | float,
    penalty: float,
    temperatures: Sequence[float],
    most_price: float,
    steps: int,
) -> tuple[Floats, Floats]:
    """The parameters and the sources' weights that minimise the smoothed bound."""
    prices, shares, cut = adversary.prices, adversary.shares, len(start)
    # The price of a source that seldom votes has little curvature, so it takes longer strides.
    stride = 1 / np.sqrt(adversary.cast[prices.source])

    @cache
    def by_class(dtype: Any) -> csc_array:
        """The votes with a row per (class, item), as NumPy is slow along short rows."""
        rows = np.arange(adversary.votes.shape[0]).reshape(adversary.shape).T.ravel()
        return adversary.votes[rows].tocsc().astype(dtype)

    def objective(point: Floats, temperature: float) -> tuple[float, Floats]:
        parameters, x = point[:cut], point[cut:] * stride
        costs, pull_back = model(parameters)
        votes, weights = by_class(costs.dtype), prices.weights(x, adversary.table.n_sources)
        odds = (votes @ weights.astype(costs.dtype)).reshape(-1, len(shares))
        odds += costs.T
        top = odds.max(axis=0)
        odds -= top
        odds /= temperature
        np.exp(np.maximum(odds, -50, out=odds), out=odds)
        total = odds.sum(axis=0)
        value = shares @ (top + temperature * np.log(total)) + prices.linear @ x
        odds *= (shares / total).astype(costs.dtype)
        mass, pull = odds.T, prices.linear + prices.sign * (odds.ravel() @ votes)[prices.source]
        slope = np.concatenate([pull_back(mass) + penalty * parameters, pull * stride])
        return value + penalty / 2 * parameters @ parameters, slope

    point = np.concatenate([start, np.zeros(len(stride))])
    bounds = Bounds(
        np.concatenate([np.broadcast_to(lowest, cut), np.zeros(len(stride))]),
        np.concatenate([np.full(cut, np.inf), most_price / stride]),
    )
    options = {"maxfun": steps, "maxls": min(20, steps // 4), "ftol": 1e-10, "gtol": 1e-6}
    for temperature in temperatures:
        point = minimize(
            objective, point, (temperature,), "L-BFGS-B", True, bounds=bounds, options=options
        ).x
    return point[:cut], prices.weights(point[cut:] * stride, adversary.table.n_sources)

"""Strengths from pairwise preferences, which allow for whom each system met."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from adjudge.evaluation.scores import Groups
from adjudge.losses.base import Floats

PENALTY = 0.1  # keeps the strength of a system that never lost finite


def meetings(systems: Groups) -> Floats:
    """Systems × systems: how many pairs each two are in together."""
    return np.maximum(-(systems.members @ systems.members.T).toarray(), 0)


def n_leagues(systems: Groups) -> int:
    """How many sets the systems fall into that never meet each other."""
    return int(connected_components(meetings(systems), directed=False)[0])


def strengths(systems: Groups, win_rates: Floats) -> Floats:
    """Bradley and Terry's (1952) strengths, for each of draws × systems of win rates.

    A system beats another with odds exp(its strength - the other's), and a tie is half a win.
    The fit depends on the outcomes only through each system's number of wins, so the draws are
    carried over by the derivative at their mean.
    """
    met, wins = meetings(systems), win_rates * systems.sizes
    mean = wins.mean(axis=0)

    def loss(strength: Floats) -> tuple[float, Floats]:
        value = np.sum(met * np.logaddexp(strength[:, None], strength)) / 2 - mean @ strength
        expected = (met * expit(strength[:, None] - strength)).sum(axis=1)
        return value + PENALTY * strength @ strength / 2, expected - mean + PENALTY * strength

    def hessian(strength: Floats) -> Floats:
        chance = expit(strength[:, None] - strength)
        information = met * chance * chance.T
        return np.diag(information.sum(axis=1) + PENALTY) - information

    tolerance = 1e-7 * systems.sizes.max()
    start, options = np.zeros(len(met)), {"gtol": tolerance}
    found = minimize(loss, start, jac=True, hess=hessian, method="trust-exact", options=options)
    if not found.success:
        raise ArithmeticError(f"The strengths did not converge: {found.message}")
    draws = found.x + np.linalg.solve(hessian(found.x), (wins - mean).T).T
    return draws - draws.mean(axis=1, keepdims=True)

"""An interior-point method for the adversary's programme and the two minimax problems over it.

All three minimise, over a few prices x and for items (or groups of items) t of weight w,

    linear·x + ½ xᵀ quadratic x + Σ_t w_t min_h max_c (fixed_tc + (costs h)_c + (F λ(x))_tc),

where F holds the votes and h is a random decision. Items interact only through x, so a Newton
step eliminates each item's own block and solves one system as small as x. A general solver does
not see that, and none that SciPy offers takes the quadratic term.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgetrf, dgetrs
from scipy.sparse import bsr_array, csr_array

from adjudge.losses.base import Floats

_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Prices:
    """The variables x. Each lies between 0 and a cap, and adds `sign * x` to λ of its `source`.

    The last `len(quadratic)` of them are the weights of a mixture, and sum to 1.
    """

    source: NDArray[np.intp]
    sign: Floats
    linear: Floats
    quadratic: Floats

    @property
    def mixture(self) -> slice:
        return slice(len(self.source) - len(self.quadratic), None)

    def weights(self, x: Floats, n_sources: int) -> Floats:
        """λ(x)."""
        return np.bincount(self.source, self.sign * x, n_sources).astype(float)

    def charge(self, x: Floats) -> float:
        """The part of the objective that does not depend on the items."""
        return float(self.linear @ x + x[self.mixture] @ self.quadratic @ x[self.mixture] / 2)


@dataclass(frozen=True, eq=False)
class Programme:
    """`votes` has a row for each (group, class). `costs` is None where the decisions are made."""

    votes: Floats | csr_array
    weights: Floats
    fixed: Floats
    costs: Floats | None
    prices: Prices
    cap: float

    def scores(self, x: Floats) -> Floats:
        """F λ(x), as groups × classes."""
        return (self.votes @ self.prices.weights(x, self.votes.shape[1])).reshape(self.fixed.shape)

    def pull(self, mass: Floats) -> Floats:
        """The derivative of the items' part of the objective in each price."""
        return self.prices.sign * (mass.ravel() @ self.votes)[self.prices.source]


def solve(
    programme: Programme, tolerance: float, near: Floats | float = 0.0
) -> tuple[Floats, Floats, float]:
    """The best prices, the adversary's class probabilities in each group, and the gap left.

    Mehrotra's predictor and corrector, from a feasible start `near` any earlier prices. The
    variables are kept as two vectors that end up complementary: ours (slacks, decisions, prices)
    and the adversary's.
    """
    ours, theirs = _start(programme, near)
    for _ in range(_MOST_STEPS):
        products = ours * theirs
        gap = products.sum()
        if gap < tolerance:
            break
        newton = _Newton(programme, ours, theirs)
        d_ours, d_theirs = newton.step(-products)
        a, b = _reach(ours, d_ours), _reach(theirs, d_theirs)
        shrink = (ours + a * d_ours) @ (theirs + b * d_theirs) / gap
        centre = max(shrink**3, 1e-3) * gap / len(ours)
        d_ours, d_theirs = newton.step(centre - products - d_ours * d_theirs)
        a, b = _reach(ours, d_ours), _reach(theirs, d_theirs)
        if len(programme.prices.quadratic):
            a = b = min(a, b)
        if not np.isfinite(d_ours @ d_theirs) or max(a, b) < 1e-8:
            break  # rounding has the last word; any prices still give a valid bound
        ours, theirs = ours + 0.99 * a * d_ours, theirs + 0.99 * b * d_theirs
    mass = _parts(programme, theirs)[0]
    return _parts(programme, ours)[2], mass / mass.sum(axis=1, keepdims=True), float(ours @ theirs)


def _parts(programme: Programme, joined: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The entries by group × class, by group × decision, by price and by price's cap."""
    n_groups, n_prices = len(programme.weights), len(programme.prices.source)
    first, second = programme.fixed.size, len(joined) - 2 * n_prices
    return (
        joined[:first].reshape(n_groups, -1),
        joined[first:second].reshape(n_groups, -1),
        joined[second : second + n_prices],
        joined[second + n_prices :],
    )


def _gradient(programme: Programme, x: Floats, mass: Floats) -> Floats:
    prices = programme.prices
    gradient = prices.linear + programme.pull(mass)
    gradient[prices.mixture] += prices.quadratic @ x[prices.mixture]
    return gradient


def _start(programme: Programme, near: Floats | float) -> tuple[Floats, Floats]:
    prices, costs, weights = programme.prices, programme.costs, programme.weights[:, None]
    n_groups, n_classes = programme.fixed.shape
    x = np.full(len(prices.source), 1 / max(len(prices.source), 2))
    x += np.minimum(near, programme.cap / 2)
    x[prices.mixture] = 1 / max(len(prices.quadratic), 1)
    mass = np.repeat(weights / n_classes, n_classes, axis=1)
    payoff = programme.fixed + programme.scores(x)
    decisions = regrets = np.empty((n_groups, 0))
    if costs is not None:
        payoff += costs.mean(axis=1)
        decisions = np.full((n_groups, costs.shape[1]), 1 / costs.shape[1])
        regrets = mass @ (costs - costs.min()) + 1 / n_groups
    slack = payoff.max(axis=1, keepdims=True) - payoff + 1 / (n_groups * weights)
    gradient = _gradient(programme, x, mass)
    ours = (slack, decisions, x, programme.cap - x)
    theirs = (mass, regrets, gradient.clip(min=0) + 0.1, (-gradient).clip(min=0) + 0.1)
    return np.concatenate(ours, axis=None), np.concatenate(theirs, axis=None)


def _reach(values: Floats, change: Floats) -> float:
    """The longest step, up to 1, that keeps the values positive."""
    return 1 / max(1.0, -float((change / values).min()))


class _Newton:
    """The factorised optimality conditions at one point."""

    def __init__(self, programme: Programme, ours: Floats, theirs: Floats) -> None:
        self.programme, self.ours, self.theirs = programme, ours, theirs
        slack, decisions, x, room = _parts(programme, ours)
        mass, regrets, below, above = _parts(programme, theirs)
        prices, n_classes, n_prices = programme.prices, slack.shape[1], len(x)
        if programme.costs is None:
            self.inverse = _invert_made(mass / slack)
        else:
            self.inverse = _invert_open(slack / mass, regrets / decisions, programme.costs)
        curvature = _curvature(programme.votes, self.inverse[:, :n_classes, :n_classes])
        system = np.zeros((n_prices + 1, n_prices + 1))
        inner = system[:-1, :-1]
        inner += (curvature[prices.source] * prices.sign[:, None]).take(
            prices.source, 1
        ) * prices.sign
        inner[prices.mixture, prices.mixture] += prices.quadratic
        inner.flat[:: n_prices + 1] = inner.diagonal() * (1 + 1e-14) + below / x + above / room
        system[-1, :-1][prices.mixture] = system[:-1, -1][prices.mixture] = 1
        system[-1, -1] = not len(prices.quadratic)
        self.factors = dgetrf(system)[:2]
        self.residual = _gradient(programme, x, mass) - below + above

    def step(self, target: Floats) -> tuple[Floats, Floats]:
        """The changes to both vectors that change their products by `target`."""
        programme = self.programme
        n_classes = programme.fixed.shape[1]
        by_class = _parts(programme, target / self.theirs)[0]
        _, by_decision, by_price, by_cap = _parts(programme, target / self.ours)
        local = np.einsum("tij,tj->ti", self.inverse, np.hstack([by_class, by_decision]))
        right = by_price - by_cap - self.residual - programme.pull(local[:, :n_classes])
        d_x = dgetrs(*self.factors, np.append(right, 0))[0][:-1]
        local += np.einsum("tij,tj->ti", self.inverse[:, :, :n_classes], programme.scores(d_x))
        # Each pair has one change solved for above; the other follows from their product.
        known = np.concatenate([local[:, :n_classes], local[:, n_classes:], d_x, -d_x], axis=None)
        cut = programme.fixed.size
        d_slack = (target[:cut] - self.ours[:cut] * known[:cut]) / self.theirs[:cut]
        d_rest = (target[cut:] - self.theirs[cut:] * known[cut:]) / self.ours[cut:]
        return np.concatenate([d_slack, known[cut:]]), np.concatenate([known[:cut], d_rest])


def _invert_made(give: Floats) -> Floats:
    """How each group's mass moves between classes with their scores: diag(g) − ggᵀ/Σg."""
    blocks = -give[:, :, None] * (give / give.sum(axis=1, keepdims=True))[:, None, :]
    diagonal = np.einsum("tii->ti", blocks)
    diagonal[:] = 0
    diagonal -= np.einsum("tij->ti", blocks)  # as rows sum to 0; subtracting would cancel
    return blocks


def _invert_open(by_class: Floats, by_decision: Floats, costs: Floats) -> Floats:
    """The same where our decision moves too. Eliminating either side first loses all accuracy."""
    n_classes, size = len(costs), sum(costs.shape)
    block = np.zeros((size + 2, size + 2))
    block[:n_classes, n_classes:size], block[n_classes:size, :n_classes] = -costs, costs.T
    block[:n_classes, -2] = block[-2, :n_classes] = 1
    block[n_classes:size, -1] = block[-1, n_classes:size] = 1
    blocks = np.repeat(block[None], len(by_class), axis=0)
    np.einsum("tii->ti", blocks)[:, :size] = np.hstack([by_class, by_decision])
    return np.asarray(np.linalg.inv(blocks), dtype=float)[:, :size, :size]


def _curvature(votes: Any, blocks: Floats) -> Floats:
    """Fᵀ · blockdiag(blocks) · F."""
    n_groups, n_classes, _ = blocks.shape
    if isinstance(votes, np.ndarray):
        moved = blocks @ votes.reshape(n_groups, n_classes, votes.shape[1])
        return votes.T @ moved.reshape(votes.shape)
    diagonal = bsr_array((blocks, np.arange(n_groups), np.arange(n_groups + 1))).tocsr()
    return (votes.T @ (diagonal @ votes)).toarray()

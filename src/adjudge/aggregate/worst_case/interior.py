"""An interior-point method for the adversary's programme and the two minimax problems over it.

All three minimise, over a few Lagrange multipliers x and for items (or groups) t of weight w,

    linear·x + ½ xᵀ quadratic x + Σ_t w_t min_h max_c (fixed_tc + (costs h)_c + (F λ(x))_tc),

where F holds the votes and h is a random decision. Items interact only through x, so a Newton
step eliminates each item's own block and solves one system as small as x. A general solver does
not see that, and none that SciPy offers takes the quadratic term.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgetrf, dgetrs
from scipy.sparse import bsr_array, csr_array

from adjudge.losses.base import Floats

_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Multipliers:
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

    def own_cost(self, x: Floats) -> float:
        """The part of the objective that does not depend on the items."""
        return float(self.linear @ x + x[self.mixture] @ self.quadratic @ x[self.mixture] / 2)


@dataclass(frozen=True, eq=False)
class Programme:
    """`votes` has a row for each (group, class). `costs` is None where the decisions are made."""

    votes: Floats | csr_array
    weights: Floats
    fixed: Floats
    costs: Floats | None
    multipliers: Multipliers
    cap: float

    def scores(self, x: Floats) -> Floats:
        """F λ(x), as groups × classes."""
        return (self.votes @ self.multipliers.weights(x, self.votes.shape[1])).reshape(
            self.fixed.shape
        )

    def gradient(self, mass: Floats) -> Floats:
        """The derivative of the items' part of the objective in each multiplier."""
        return self.multipliers.sign * (mass.ravel() @ self.votes)[self.multipliers.source]


def solve(
    programme: Programme, tolerance: float, near: Floats | float = 0.0
) -> tuple[Floats, Floats, float]:
    """The best multipliers, the adversary's groups × classes probabilities, and the duality gap.

    Mehrotra's predictor–corrector method, from a feasible start `near` any earlier multipliers.
    The primal variables (slacks, decisions and multipliers) are kept in one vector, and the dual
    ones, which are the adversary's, in another.
    """
    primal, dual = _start(programme, near)
    for _ in range(_MOST_STEPS):
        products = primal * dual
        gap = products.sum()
        if gap < tolerance:
            break
        newton = _Newton(programme, primal, dual)
        d_primal, d_dual = newton.step(-products)
        a, b = _max_step(primal, d_primal), _max_step(dual, d_dual)
        shrink = (primal + a * d_primal) @ (dual + b * d_dual) / gap
        centre = max(shrink**3, 1e-3) * gap / len(primal)
        d_primal, d_dual = newton.step(centre - products - d_primal * d_dual)
        a, b = _max_step(primal, d_primal), _max_step(dual, d_dual)
        if len(programme.multipliers.quadratic):
            a = b = min(a, b)
        if not np.isfinite(d_primal @ d_dual) or max(a, b) < 1e-8:
            break  # rounding errors stop progress, but any multipliers give a valid bound
        primal, dual = primal + 0.99 * a * d_primal, dual + 0.99 * b * d_dual
    mass = _parts(programme, dual)[0]
    return (
        _parts(programme, primal)[2],
        mass / mass.sum(axis=1, keepdims=True),
        float(primal @ dual),
    )


def _parts(programme: Programme, joined: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The entries by group × class, by group × decision, by multiplier and by its cap."""
    n_groups, n_multipliers = len(programme.weights), len(programme.multipliers.source)
    first, second = programme.fixed.size, len(joined) - 2 * n_multipliers
    return (
        joined[:first].reshape(n_groups, -1),
        joined[first:second].reshape(n_groups, -1),
        joined[second : second + n_multipliers],
        joined[second + n_multipliers :],
    )


def _gradient(programme: Programme, x: Floats, mass: Floats) -> Floats:
    multipliers = programme.multipliers
    gradient = multipliers.linear + programme.gradient(mass)
    gradient[multipliers.mixture] += multipliers.quadratic @ x[multipliers.mixture]
    return gradient


def _start(programme: Programme, near: Floats | float) -> tuple[Floats, Floats]:
    multipliers, costs, weights = programme.multipliers, programme.costs, programme.weights[:, None]
    n_groups, n_classes = programme.fixed.shape
    x = np.full(len(multipliers.source), 1 / max(len(multipliers.source), 2))
    x += np.minimum(near, programme.cap / 2)
    x[multipliers.mixture] = 1 / max(len(multipliers.quadratic), 1)
    mass = np.repeat(weights / n_classes, n_classes, axis=1)
    payoff = programme.fixed + programme.scores(x)
    decisions = regrets = np.empty((n_groups, 0))
    if costs is not None:
        payoff += costs.mean(axis=1)
        decisions = np.full((n_groups, costs.shape[1]), 1 / costs.shape[1])
        regrets = mass @ (costs - costs.min()) + 1 / n_groups
    slack = payoff.max(axis=1, keepdims=True) - payoff + 1 / (n_groups * weights)
    gradient = _gradient(programme, x, mass)
    primal = (slack, decisions, x, programme.cap - x)
    dual = (mass, regrets, gradient.clip(min=0) + 0.1, (-gradient).clip(min=0) + 0.1)
    return np.concatenate(primal, axis=None), np.concatenate(dual, axis=None)


def _max_step(values: Floats, change: Floats) -> float:
    """The longest step, up to 1, that keeps the values positive."""
    return 1 / max(1.0, -float((change / values).min()))


class _Newton:
    """The factorised optimality conditions at one point."""

    def __init__(self, programme: Programme, primal: Floats, dual: Floats) -> None:
        self.programme, self.primal, self.dual = programme, primal, dual
        slack, decisions, x, room = _parts(programme, primal)
        mass, regrets, below, above = _parts(programme, dual)
        multipliers, n_classes, n_multipliers = programme.multipliers, slack.shape[1], len(x)
        if programme.costs is None:
            self.inverse = _invert_fixed_decision(mass / slack)
        else:
            self.inverse = _invert_free_decision(slack / mass, regrets / decisions, programme.costs)
        curvature = _curvature(programme.votes, self.inverse[:, :n_classes, :n_classes])
        system = np.zeros((n_multipliers + 1, n_multipliers + 1))
        inner = system[:-1, :-1]
        signed = curvature[multipliers.source] * multipliers.sign[:, None]
        inner += signed.take(multipliers.source, axis=1) * multipliers.sign
        inner[multipliers.mixture, multipliers.mixture] += multipliers.quadratic
        inner.flat[:: n_multipliers + 1] = inner.diagonal() * (1 + 1e-14) + below / x + above / room
        system[-1, :-1][multipliers.mixture] = system[:-1, -1][multipliers.mixture] = 1
        system[-1, -1] = not len(multipliers.quadratic)
        self.factors = dgetrf(system)[:2]
        self.residual = _gradient(programme, x, mass) - below + above

    def step(self, target: Floats) -> tuple[Floats, Floats]:
        """The changes to both vectors that change their products by `target`."""
        programme = self.programme
        n_classes = programme.fixed.shape[1]
        by_class = _parts(programme, target / self.dual)[0]
        _, by_decision, by_multiplier, by_cap = _parts(programme, target / self.primal)
        local = np.einsum("tij,tj->ti", self.inverse, np.hstack([by_class, by_decision]))
        right = by_multiplier - by_cap - self.residual - programme.gradient(local[:, :n_classes])
        d_x = dgetrs(*self.factors, np.append(right, 0))[0][:-1]
        local += np.einsum("tij,tj->ti", self.inverse[:, :, :n_classes], programme.scores(d_x))
        # Each pair has one change solved for above; the other follows from their product.
        known = np.concatenate([local[:, :n_classes], local[:, n_classes:], d_x, -d_x], axis=None)
        cut = programme.fixed.size
        d_slack = (target[:cut] - self.primal[:cut] * known[:cut]) / self.dual[:cut]
        d_rest = (target[cut:] - self.dual[cut:] * known[cut:]) / self.primal[cut:]
        return np.concatenate([d_slack, known[cut:]]), np.concatenate([known[:cut], d_rest])


def _invert_fixed_decision(ratios: Floats) -> Floats:
    """How each group's mass moves between classes with their scores: diag(g) − ggᵀ/Σg."""
    blocks = -ratios[:, :, None] * (ratios / ratios.sum(axis=1, keepdims=True))[:, None, :]
    diagonal = np.einsum("tii->ti", blocks)
    diagonal[:] = 0
    diagonal -= np.einsum("tij->ti", blocks)  # as rows sum to 0; subtracting would cancel
    return blocks


def _invert_free_decision(by_class: Floats, by_decision: Floats, costs: Floats) -> Floats:
    """The same where the decision is a variable too.

    The block is inverted whole, since eliminating either side first loses all accuracy.
    """
    n_classes, size = len(costs), sum(costs.shape)
    block = np.zeros((size + 2, size + 2))
    block[:n_classes, n_classes:size], block[n_classes:size, :n_classes] = -costs, costs.T
    block[:n_classes, -2] = block[-2, :n_classes] = 1
    block[n_classes:size, -1] = block[-1, n_classes:size] = 1
    blocks = np.repeat(block[None], len(by_class), axis=0)
    np.einsum("tii->ti", blocks)[:, :size] = np.hstack([by_class, by_decision])
    return np.asarray(np.linalg.inv(blocks), dtype=float)[:, :size, :size]


def _curvature(votes: Floats | csr_array, blocks: Floats) -> Floats:
    """Fᵀ · blockdiag(blocks) · F."""
    n_groups, n_classes, _ = blocks.shape
    if isinstance(votes, np.ndarray):
        moved = blocks @ votes.reshape(n_groups, n_classes, votes.shape[1])
        return votes.T @ moved.reshape(votes.shape)
    diagonal = bsr_array((blocks, np.arange(n_groups), np.arange(n_groups + 1))).tocsr()
    return (votes.T @ (diagonal @ votes)).toarray()

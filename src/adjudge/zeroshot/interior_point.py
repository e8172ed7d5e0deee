"""The restricted master problem: the worst-case error when only the given sets can be confused.

Each set S shares a mass w_S of items on which its classes look the same, x_Si of it with attribute
i. A classifier is right on w_S of it in all, so the programme is

    min Σ_S w_S + ‖Σ_{S∋j} x_Si − π_j A_ji‖₁   with   Σ_{S∋j} w_S = π_j,  0 ≤ x_Si ≤ w_S.

Its dual is a linear score for each class. No score needs a slope above 1, so charging 1 for missing
the table changes no optimum, and it leaves room inside even where the table has exact zeros.
Attributes meet only through w: each one's block is eliminated, which a general solver cannot do.
"""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgetrf, dgetrs
from scipy.sparse import csr_array

from adjudge.losses.base import Floats

Sets = NDArray[np.bool_]  # sets × classes
Step = tuple[Floats, Floats, Floats]

_MOST_STEPS = 100
_MANY_SETS = 200  # with more sets than this, a factorisation is worth using several times


@dataclass(frozen=True, eq=False)
class ClassScores:
    """Class j scores `base[j] + slopes[j] @ attributes`."""

    base: Floats
    slopes: Floats

    def totals(self, sets: Sets) -> Floats:
        """The most that each set's scores can sum to, on any attributes."""
        return sets @ self.base + (sets @ self.slopes).clip(min=0).sum(axis=1)

    def mean(self, table: Floats, priors: Floats) -> float:
        """The expected score of the true class, whatever the attributes' correlations."""
        return float(priors @ (self.base + (self.slopes * table).sum(axis=1)))


@dataclass(frozen=True, eq=False)
class RestrictedSolution:
    """Some distribution that fits the table forces `error` on every classifier."""

    error: float
    masses: Floats
    scores: ClassScores


def solve_restricted(
    table: Floats, priors: Floats, sets: Sets, tolerance: float, deadline: float
) -> RestrictedSolution:
    """Solve to within `tolerance`, or until `deadline`. The sets begin with each class alone."""
    members, wanted = sets.astype(float), (priors[:, None] * table).T
    (d, k), n = wanted.shape, len(sets)
    masses = np.where(sets, priors / (2 * sets.sum(axis=0)), np.inf).min(axis=1)
    masses[:k] += priors - masses @ members
    have = masses * (0.1 + 0.8 * (members @ table).T / sets.sum(axis=1))
    missed = wanted - have @ members
    slack = priors / 20
    # One row for each attribute: x, w − x, and the two signs of the miss; then their duals.
    primal = np.hstack(
        [have, masses - have, missed.clip(min=0) + slack, slack - missed.clip(max=0)]
    )
    dual = np.hstack([np.full((d, 2 * n), 1 / d), np.ones((d, 2 * k))])
    base, space = np.zeros(k), np.empty((d * k, n))
    pair_members = csr_array((sets[:, :, None] & sets[:, None, :]).reshape(n, -1).T, dtype=float)
    for _ in range(_MOST_STEPS):
        products = primal * dual
        if (gap := products.sum()) < tolerance or time.monotonic() > deadline:
            break
        newton = _NewtonSystem(members, pair_members, space, primal, dual)
        d_primal, d_dual, _ = newton.step(-products)
        a, b = _max_step(primal, d_primal), _max_step(dual, d_dual)
        shrink = np.vdot(primal + a * d_primal, dual + b * d_dual) / gap
        centre = max(shrink**2, 1e-3) * gap / primal.size
        step = newton.recentred(newton.step(centre - products - d_primal * d_dual), centre)
        d_primal, d_dual, d_base = step
        if not np.isfinite(np.vdot(d_primal, d_dual)):
            break
        a, b = 0.98 * _max_step(primal, d_primal), 0.98 * _max_step(dual, d_dual)
        primal, dual, base = primal + a * d_primal, dual + b * d_dual, base + b * d_base
    have, masses = primal[:, :n], (primal[:, :n] + primal[:, n : 2 * n]).mean(axis=0)
    # Where the table has 0 or 1, an extreme slope costs nothing and prunes most of the search.
    slopes = np.select([table == 0, table == 1], [-1, 1], dual[:, -k:].T - 1)
    base += ((dual[:, -k:].T - 1 - slopes) * table).sum(axis=1)
    error = _forced_error(members, masses, have, wanted, priors)
    return RestrictedSolution(error, masses, ClassScores(base, np.ascontiguousarray(slopes)))


def _forced_error(
    members: Floats, masses: Floats, have: Floats, wanted: Floats, priors: Floats
) -> float:
    """The objective at a point that is made feasible here, so nothing rests on the solver."""
    k = len(priors)
    members, masses, have = members[k:], masses[k:], np.minimum(have, masses)[:, k:]
    fit = 1 / max(1.0, float((masses @ members / priors).max()))
    alone, left = priors - fit * masses @ members, wanted - fit * have @ members
    missed = np.abs(left - left.clip(0, alone.clip(min=0))).sum()
    return float(1 - fit * masses.sum() - alone.sum() - missed)


def _max_step(values: Floats, change: Floats) -> float:
    return 1 / max(1.0, -float((change / values).min()))


class _NewtonSystem:
    """The factorised optimality conditions at one point.

    `pair_members` says which sets hold each two classes, and `space` is memory to be used again.
    """

    def __init__(
        self, members: Floats, pair_members: csr_array, space: Floats, primal: Floats, dual: Floats
    ) -> None:
        self.members, self.primal, self.dual = members, primal, dual
        n, k = members.shape
        below, above, short, over = np.split(dual / primal, [n, 2 * n, 2 * n + k], axis=1)
        self.inverse_diagonal = 1 / (below + above)
        self.dx_dw = above * self.inverse_diagonal
        blocks = (pair_members @ self.inverse_diagonal.T).T.reshape(-1, k, k)
        diagonal = np.einsum("ijj->ij", blocks)
        diagonal += 1e-13 * diagonal + 1 / short + 1 / over
        self.whiten = np.linalg.inv(np.linalg.cholesky(blocks))
        self.coupling = np.matmul(self.whiten.reshape(-1, k), members.T, out=space)
        space.reshape(-1, k, n)[:] *= self.dx_dw[:, None, :]
        system = np.zeros((n + k, n + k))
        system[:n, :n] = self.coupling.T @ self.coupling
        system[range(n), range(n)] += (below * self.dx_dw).sum(axis=0)
        system[:n, n:], system[n:, :n] = -members, members.T
        self.factors = dgetrf(system)[:2]

    def step(self, target: Floats) -> Step:
        """The changes to the primal, the dual and the base that change the products by `target`."""
        members, (n, k) = self.members, self.members.shape
        below, above = np.split(target[:, : 2 * n] / self.primal[:, : 2 * n], 2, axis=1)
        short, over = np.split(target[:, 2 * n :] / self.dual[:, 2 * n :], 2, axis=1)
        gradient = below - above
        moved = np.einsum(
            "ijl,il->ij", self.whiten, self.inverse_diagonal * gradient @ members + short - over
        )
        right = (self.dx_dw * gradient + above).sum(axis=0) - moved.ravel() @ self.coupling
        d_masses, d_base = np.split(dgetrs(*self.factors, np.append(right, np.zeros(k)))[0], [n])
        moved += (self.coupling @ d_masses).reshape(-1, k)
        d_slopes = -np.einsum("ilj,il->ij", self.whiten, moved)
        d_have = self.inverse_diagonal * (d_slopes @ members.T + gradient) + self.dx_dw * d_masses
        # Each pair has one change solved for above; the other follows from their product.
        d_held, d_limits = np.hstack([d_have, d_masses - d_have]), np.hstack([-d_slopes, d_slopes])
        held, miss = np.s_[:, : 2 * n], np.s_[:, 2 * n :]
        d_miss = (target[miss] - self.primal[miss] * d_limits) / self.dual[miss]
        d_multipliers = (target[held] - self.dual[held] * d_held) / self.primal[held]
        return np.hstack([d_held, d_miss]), np.hstack([d_multipliers, d_limits]), d_base

    def recentred(self, step: Step, centre: float) -> Step:
        """A step that goes further, by the centrality corrections of Gondzio (1996)."""
        for _ in range(2 * (len(self.members) > _MANY_SETS)):
            a, b = _max_step(self.primal, step[0]), _max_step(self.dual, step[1])
            products = self.primal + min(1, 1.5 * a + 0.15) * step[0]
            products *= self.dual + min(1, 1.5 * b + 0.15) * step[1]
            target = products.clip(centre / 10, 10 * centre) - products
            more = self.step(target.clip(min=-10 * centre))
            longer = (step[0] + more[0], step[1] + more[1], step[2] + more[2])
            if _max_step(self.primal, longer[0]) + _max_step(self.dual, longer[1]) < 1.01 * (a + b):
                break
            step = longer
        return step

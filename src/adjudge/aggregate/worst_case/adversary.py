"""The adversary, who may choose any true labels that keep every source within its interval."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adjudge.aggregate.worst_case.interior import Multipliers
from adjudge.aggregate.worst_case.intervals import ErrorIntervals, vote_sums
from adjudge.aggregate.worst_case.refine import Solution, UnboundedError, minimise
from adjudge.errors import InputError
from adjudge.losses.base import Floats
from adjudge.votes import Table
from adjudge.votes.wording import listing


class EmptyFeasibleSetError(InputError):
    """No labelling gives every source an error within its interval, so there is no bound."""


@dataclass(frozen=True, eq=False)
class Reply:
    """The adversary's best play.

    Attributes:
        bound: The highest mean cost that any feasible labelling gives.
        labelling: Items × classes probabilities that give it. Divided by the number of items,
            they are a subgradient of the bound in the costs.
        weights: The Lagrange multiplier of each source: positive where the bound relies on its
            upper limit, negative on its lower limit, and zero where it needs neither.
        slack: The most by which the bound may exceed the exact value.
    """

    bound: float
    labelling: Floats
    weights: Floats
    slack: float


@dataclass(frozen=True)
class Bracket:
    """A quantity is certain to lie between `low` and `high`."""

    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Trained:
    """The best parameters that were met, and the worst-case mean cost of the model there."""

    parameters: Floats
    bound: float


class Adversary:
    """The labellings that fit the sources' intervals, and the worst of them for any costs.

    Each row of the table may stand for `counts` items.

    Examples:
        >>> from adjudge.votes import DenseTable
        >>> table = DenseTable(np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]), 2)
        >>> adversary = Adversary(table, ErrorIntervals(np.zeros(3), np.full(3, 0.3)))
        >>> round(adversary.worst(np.tile([0, 1], (5, 1))).bound, 6)  # always saying class 0
        0.3
    """

    def __init__(
        self,
        table: Table,
        intervals: ErrorIntervals,
        *,
        sources: Sequence[Any] | None = None,
        counts: Floats | None = None,
    ) -> None:
        self.table, self.intervals = table, intervals
        self.sources = list(range(table.n_sources) if sources is None else sources)
        counts = np.ones(len(table)) if counts is None else counts
        self.shares = counts / counts.sum()
        self.shape = (len(table), table.n_classes)
        self.votes = _by_item_and_class(table)
        # A source's error falls one for one with the weight that it puts on the truth, so each
        # interval is a floor and a ceiling on that agreement.
        self.cast, missed = vote_sums(table, self.shares)
        self.floor = missed - self.cast * intervals.high
        self.ceiling = missed - self.cast * intervals.low
        floors = np.flatnonzero((intervals.high < 1) & (self.cast > 0))
        ceilings = np.flatnonzero((intervals.low > 0) & (self.cast > 0))
        self.multipliers = Multipliers(
            source=np.concatenate([floors, ceilings]),
            sign=np.repeat([1.0, -1.0], [len(floors), len(ceilings)]),
            linear=np.concatenate([-self.floor[floors], self.ceiling[ceilings]]),
            quadratic=np.empty((0, 0)),
        )

    def worst(self, costs: ArrayLike) -> Reply:
        """The highest mean cost, where `costs[item, c]` is paid if the item's class is c."""
        costs = np.asarray(costs, dtype=float)
        if costs.shape != self.shape or not np.isfinite(costs).all():
            raise InputError(
                f"The costs have the shape {costs.shape} or are not all finite. Give a finite "
                f"cost for each of the {self.shape[0]:,} items and {self.shape[1]} classes."
            )
        least = costs.min(axis=1)
        excess = costs - least[:, None]
        scale = float(excess.max()) or 1.0
        solution = self.solve(self.multipliers, excess / scale)
        return self._reply(solution, float(self.shares @ least), scale, float(excess.max()))

    def minimax(self, costs: Floats) -> Reply:
        """The worst case of the best randomised rule, under a classes × decisions cost matrix."""
        least, span = float(costs.min()), float(np.ptp(costs))
        scale = span or 1.0
        solution = self.solve(self.multipliers, np.zeros(self.shape), (costs - least) / scale)
        return self._reply(solution, least, scale, span)

    def train(
        self,
        start: ArrayLike,
        costs: Callable[[Floats], Floats],
        gradient: Callable[[Floats, Floats], Floats],
        *,
        steps: int = 100,
        rate: float = 1.0,
        project: Callable[[Floats], Floats] | None = None,
    ) -> Trained:
        """Train any differentiable model against this adversary, by projected subgradients.

        The bound holds for any model. It nears the best possible where the costs are convex.

        Args:
            start: The first parameters, in an array of any shape.
            costs: From parameters to items × classes losses: what is paid if that is the truth.
            gradient: From parameters and soft labels to the gradient of the mean loss on them.
            steps: How many times the adversary replies.
            rate: Step t moves by the gradient times `rate / √t`.
            project: Brings parameters back to those that are allowed.

        Returns:
            The best parameters that were met, and their bound.
        """
        if steps < 1:
            raise InputError(f"`steps` is {steps}. Give 1 or more.")
        parameters = np.array(start, dtype=float)
        best = Trained(parameters, math.inf)
        for step in range(1, steps + 1):
            parameters = project(parameters) if project else parameters
            reply = self.worst(costs(parameters))
            if reply.bound < best.bound:
                best = Trained(parameters, reply.bound)
            parameters = parameters - rate / math.sqrt(step) * gradient(parameters, reply.labelling)
        return best

    def diameter(self) -> Bracket:
        """How far apart two feasible labellings can be, in mean L1 distance: between 0 and 2.

        Finding the farthest pair is not a convex problem. The low end is the distance of a pair
        found by alternately maximising the distance of each from the other. The high end follows
        from the triangle inequality, since both lie near the minimax rule.
        """
        game = self.minimax(1 - np.eye(self.shape[1]))
        start = np.random.default_rng(0).random(self.shape)
        low, here = 0.0, self.worst(start).labelling
        for _ in range(4):
            there = self.worst(1 - here).labelling
            low, here = max(low, float(self.shares @ np.abs(here - there).sum(axis=1))), there
        high = min(2.0, 4 * game.bound)
        return Bracket(min(low, high), high)

    def scores(self, weights: Floats) -> Floats:
        """Items × classes: the weighted vote."""
        return (self.votes @ weights).reshape(self.shape)

    def solve(
        self, multipliers: Multipliers, fixed: Floats, costs: Floats | None = None
    ) -> Solution:
        """The optimum of `interior`'s programme on these items."""
        try:
            return minimise(self.votes, self.shares, multipliers, fixed, costs)
        except UnboundedError as proof:
            size = np.abs(proof.weights)
            culprits = [self.sources[i] for i in np.flatnonzero(size > 1e-4 * size.max())]
            raise EmptyFeasibleSetError(
                f"No labelling fits the error intervals of {listing(culprits)} together with "
                "the votes, so there is no bound. Widen any intervals that you stated, and check "
                "that the gold is correct and was drawn at random."
            ) from None

    def _reply(self, solution: Solution, least: float, scale: float, span: float) -> Reply:
        bound = least + min(max(scale * solution.value, 0.0), span)
        weights = scale * self.multipliers.weights(solution.x, self.table.n_sources)
        return Reply(bound, solution.labelling, weights, scale * solution.gap)


def _by_item_and_class(table: Table) -> csr_array:
    """The votes with a row for each (item, class) and a column for each source."""
    votes, n_classes = table.hot.tocoo(), table.n_classes
    sources, classes = np.divmod(votes.col, n_classes)
    shape = (len(table) * n_classes, table.n_sources)
    # In the types that products use: SciPy would otherwise convert all the votes for each one.
    cells = (votes.row * n_classes + classes).astype(np.int32), sources.astype(np.int32)
    return csr_array((votes.data.astype(float), cells), shape=shape)

"""The error that no classifier on the attributes can be guaranteed to beat, and its causes."""

import math
import time
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from adjudge.audit.certificate import limit_text
from adjudge.errors import InputError
from adjudge.io.atomic import PathLike, atomic_write
from adjudge.losses.base import Floats
from adjudge.zeroshot import pairs
from adjudge.zeroshot.solver import EXACT, ErrorBracket, solve
from adjudge.zeroshot.table import AttributeTable, attribute_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class ConfusablePair:
    """Two classes, their worst-case error against each other, and their most telling attribute."""

    first: Any
    second: Any
    error: float
    attribute: Any


@dataclass(frozen=True)
class AttributeWorth:
    """Without this attribute, the limit would rise by between `low` and `high`."""

    attribute: Any
    low: float
    high: float


@dataclass(frozen=True)
class Separation:
    """With an attribute that told these two apart, the limit would fall by `low` to `high`."""

    first: Any
    second: Any
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Limit:
    """The worst-case error of the best classifier. It is no forecast: real errors can be lower.

    Attributes:
        low: Some distribution that fits the table gives every classifier at least this error.
        high: The randomised minimax classifier has at most this error under all of them.
        table: The table, as it was read.
        solution: The proof of both ends, from which the further questions start.
    """

    low: float
    high: float
    table: AttributeTable
    solution: ErrorBracket = field(repr=False)

    @property
    def exact(self) -> bool:
        """Whether both ends agree, which they are taken to do within 1e-7."""
        return self.low == self.high

    @cached_property
    def pair_errors(self) -> Floats:
        """Classes × classes: the same limit for each two classes by themselves."""
        return pairs.pair_errors(self._overlaps[0], self.table.priors)

    @cached_property
    def confusable(self) -> list[ConfusablePair]:
        """The pairs of classes, the hardest to tell apart first."""
        classes, names, errors = self.table.classes, self.table.attributes, self.pair_errors
        return [
            ConfusablePair(
                classes[j], classes[h], float(errors[j, h]), (*names, None)[self._overlaps[1][j, h]]
            )
            for j, h in _ranked_pairs(errors)
        ]

    @cached_property
    def matching(self) -> float:
        """A weaker lower bound, in which each class is confused with just one other."""
        return pairs.matching_bound(self._overlaps[0])

    def attribute_worth(self, *, time_limit: float = 30.0) -> list[AttributeWorth]:
        """What each attribute is worth given all the others, the most valuable first.

        Two attributes that stand in for each other are each worth nothing. Those that there was
        no time to solve for keep a wide bracket.
        """
        deadline, (table, priors) = time.monotonic() + _seconds(time_limit), _present(self.table)
        slopes = self.solution.scores.slopes
        # The same classifier, with a missing attribute set to its worst value, bounds the rise.
        rises = priors @ (slopes * table - slopes.clip(max=0)) + self.high - self.low
        limits = np.column_stack([0 * rises, rises.clip(max=1 - priors.max() - self.low)])
        for i in np.argsort(-rises):
            if limits[i, 1] > EXACT and (left := deadline - time.monotonic()) > 0:
                found = solve(np.delete(table, i, axis=1), priors, left, self.solution.sets)
                limits[i] = found.low - self.high, min(found.high - self.low, limits[i, 1])
        rows = [
            AttributeWorth(n, *_bracket(*row))
            for n, row in zip(self.table.attributes, limits, strict=True)
        ]
        return sorted(rows, key=lambda row: (-row.low, -row.high))

    def pairs_to_separate(self, n: int = 10, *, time_limit: float = 30.0) -> list[Separation]:
        """What one new attribute would gain, for the `n` pairs that the worst case confuses most.

        The attribute is always on one of the two, never on the other, and a coin toss elsewhere.
        """
        deadline, (table, priors) = time.monotonic() + _seconds(time_limit), _present(self.table)
        classes = [c for c, p in zip(self.table.classes, self.table.priors, strict=True) if p > 0]
        sets, rows = self.solution.sets, []
        candidates = _ranked_pairs(sets.T * self.solution.masses @ sets)[: max(n, 0)]
        for done, (j, h) in enumerate(candidates):
            new = np.full(len(priors), 0.5)
            new[[j, h]] = 1, 0
            seconds = (deadline - time.monotonic()) / (len(candidates) - done)
            found = solve(np.column_stack([table, new]), priors, seconds, sets)
            gain = _bracket(self.low - found.high, self.high - found.low)
            rows.append(Separation(classes[j], classes[h], *gain))
        return sorted(rows, key=lambda row: (-row.low, -row.high))

    def plot(self, path: PathLike | None = None, *, overwrite: bool = False) -> "Figure":
        """A heat map of `pair_errors`, with alike classes together. It is saved to any `path`."""
        from adjudge.report.zeroshot_plot import plot_pair_errors

        order = pairs.likeness_order(self.pair_errors)
        names = [str(self.table.classes[j]) for j in order]
        figure = plot_pair_errors(self.pair_errors[np.ix_(order, order)], names)
        if path is not None:
            with atomic_write(path, kind="plot of pairs", overwrite=overwrite) as draft:
                figure.savefig(draft, dpi=130, format=draft.suffix[1:] or "png")
        return figure

    @cached_property
    def _overlaps(self) -> tuple[Floats, Any]:
        # A constant column changes nothing, and is what tells a pair apart where nothing does.
        return pairs.overlaps(np.pad(self.table.chances, ((0, 0), (0, 1))), self.table.priors)

    def __repr__(self) -> str:
        low = f"{math.floor(1000 * self.low + 1e-4) / 10:g}%"
        high = limit_text(round(self.high, 6), True)
        if self.exact:
            return (
                f"No classifier on these attributes can guarantee an error below {low}. "
                f"A randomised one guarantees {high}."
            )
        return (
            f"The lowest error that a classifier on these attributes can guarantee is between "
            f"{low} and {high}."
        )


def lower_bound(attributes: Any, priors: Any = None, *, time_limit: float = 30.0) -> Limit:
    """The lowest error that any classifier on these attributes can guarantee.

    It supposes that attributes are yes or no, that they are detected without fault, and that the
    table is exact; nothing on how they are correlated (Mazzetto et al., NeurIPS 2022).

    Args:
        attributes: The share of each class (row) that has each attribute (column): an array, a
            frame, a path, or the result of `attribute_table`.
        priors: Each class's share of the items, in order or by name. Equal by default.
        time_limit: After about this many seconds, settle for a proven bracket.

    Examples:
        >>> lower_bound([[0.9], [0.5], [0.1]]).low
        0.4
    """
    table = attribute_table(attributes, priors)
    chances, shares = _present(table)
    found = solve(chances, shares, _seconds(time_limit))
    low, high = found.low, found.high
    if high - low > EXACT:
        low = max(low, pairs.matching_bound(pairs.overlaps(chances, shares)[0], time_limit / 10))
    return Limit(*_bracket(low, high, EXACT), table, found)


def _present(table: AttributeTable) -> tuple[Floats, Floats]:
    return table.chances[table.priors > 0], table.priors[table.priors > 0]


def _seconds(time_limit: Any) -> float:
    if not isinstance(time_limit, Real) or not float(time_limit) > 0:
        raise InputError(f"The time limit is {time_limit!r}. Give a number of seconds above 0.")
    return float(time_limit)


def _bracket(low: float, high: float, close: float = 2 * EXACT) -> tuple[float, float]:
    low, high = max(float(low), 0.0), max(float(high), 0.0)
    return (low, high) if high - low > close else (round((low + high) / 2, 7),) * 2


def _ranked_pairs(values: Floats) -> list[tuple[int, int]]:
    one, other = np.triu_indices(len(values), 1)
    order = np.argsort(-values[one, other].round(12), kind="stable")
    return list(zip(one[order].tolist(), other[order].tolist(), strict=True))

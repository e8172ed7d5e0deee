"""How wrong each source can be on the items without gold: all that the worst-case methods assume.

A vote's error is half its Brier score, ½‖vote − truth‖², which for a hard vote is 0 or 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.worst_case.options import Stated
from adjudge.audit.exact import hypergeom_lower_bound, hypergeom_upper_bound
from adjudge.errors import InputError
from adjudge.losses.base import Floats
from adjudge.votes import Table
from adjudge.votes.spelling import class_key
from adjudge.votes.wording import listing, quoted


@dataclass(frozen=True, eq=False)
class ErrorIntervals:
    """For each source, limits on the mean error of the votes that it casts."""

    low: Floats
    high: Floats

    def take(self, sources: Sequence[int]) -> "ErrorIntervals":
        return ErrorIntervals(self.low[list(sources)], self.high[list(sources)])


def vote_sums(table: Table, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """For each source, its number of votes, and their summed error if every one missed."""
    weights = np.ones(len(table)) if weights is None else weights
    cast, squares = (
        (weights @ part).reshape(-1, table.n_classes).sum(axis=1)
        for part in (table.hot, table.hot.power(2))
    )
    return cast, (cast + squares) / 2


def soft_sources(table: Table) -> NDArray[np.bool_]:
    """Which sources ever spread a vote over several classes."""
    spread = table.hot.indices[table.hot.data != 1] // table.n_classes
    return np.bincount(spread, minlength=table.n_sources) > 0


def measure(
    audit: Table,
    answers: NDArray[np.intp],
    rest: Table,
    alpha: float,
    *,
    chosen_later: Table | None = None,
) -> ErrorIntervals:
    """Intervals on `rest` that all hold but for a chance of `alpha`, if `audit` is a random sample.

    Hard votes get the exact hypergeometric interval, and soft ones Hoeffding and Serfling's. The
    audit may also have been drawn before some items were `chosen_later` and taken out of `rest`,
    so the intervals allow for the votes on those being all right, or all wrong.
    """
    (drawn, ceiling), unseen = vote_sums(audit), vote_sums(rest)[0]
    votes = audit.hot.tocoo()
    hits = votes.data * (votes.col % audit.n_classes == answers[votes.row])
    errors = ceiling - np.bincount(votes.col // audit.n_classes, hits, audit.n_sources)
    taken = rest.take(slice(0)) if chosen_later is None else chosen_later
    soft = soft_sources(audit) | soft_sources(rest) | soft_sources(taken)
    n_taken = vote_sums(taken)[0]
    tail = alpha / (2 * max(1, int(np.count_nonzero(drawn + unseen))))

    @cache
    def exact(found: int, g: int, n: int) -> tuple[float, float]:
        fewest = hypergeom_lower_bound(found, g, n, tail)
        return fewest / n, hypergeom_upper_bound(found, g, n, tail) / n

    limits = np.tile([0.0, 1.0], (rest.n_sources, 1))
    for source in np.flatnonzero((drawn > 0) & (unseen > 0)):
        g, n, c = round(drawn[source]), round(unseen[source]), round(n_taken[source])
        if soft[source]:
            half_width = math.sqrt((1 / g + 1 / n) * (1 + 1 / n) * math.log(1 / tail) / 2)
            low, high = errors[source] / g - half_width, errors[source] / g + half_width
        else:
            low, high = exact(round(errors[source]), g, n + c)
        limits[source] = low - (1 - low) * c / n, high + high * c / n
    return ErrorIntervals(*limits.clip(0, 1).T)


def with_stated(measured: ErrorIntervals, stated: Stated, names: Sequence[Any]) -> ErrorIntervals:
    """The intervals, with the user's own in place of those of the sources that they name."""
    low, high = measured.low.copy(), measured.high.copy()
    sources = [find_source(name, names) for name in stated]
    for source, limits in zip(sources, stated.values(), strict=True):
        if sources.count(source) > 1:
            raise InputError(f"{quoted(names[source])} has two intervals. Give it one.")
        low[source], high[source] = limits
    return ErrorIntervals(low, high)


def refutation(measured: ErrorIntervals, used: ErrorIntervals, names: Sequence[Any]) -> str | None:
    """A sentence on the first source whose stated interval lies wholly outside the measured one."""
    for source in np.flatnonzero((used.high < measured.low) | (used.low > measured.high))[:1]:
        stated, shown = (f"{i.low[source]:.1%} to {i.high[source]:.1%}" for i in (used, measured))
        name = quoted(names[source])
        return f"the error of {name} is stated as {stated}, and the gold shows {shown}"
    return None


def find_source(name: Any, names: Sequence[Any]) -> int:
    """Where a source stands. A number and its text are one name, as they are in a file."""
    for source, known in enumerate(names):
        if str(known) == str(name):
            return source
    alike = [source for source, known in enumerate(names) if class_key(known) == class_key(name)]
    if len(alike) == 1:
        return alike[0]
    raise InputError(f"No source is named {quoted(name)}. Use {listing(names, last='or')}.")

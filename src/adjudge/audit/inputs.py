"""The checks that every audit makes on its arguments."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Floats

Span = tuple[float, float]


def alpha_of(confidence: float) -> float:
    """The chance of failure that a confidence level allows."""
    if not isinstance(confidence, Real) or not 0 < confidence < 1 or 1 - confidence == 1:
        raise InputError(
            f"`confidence` is {confidence!r}; give a fraction between 0 and 1, such as 0.95."
        )
    return 1 - float(confidence)


def unaudited_count(n_unaudited: int) -> int:
    """The number of unaudited items as a Python integer, which cannot overflow."""
    if not isinstance(n_unaudited, int | np.integer) or n_unaudited < 0:
        raise InputError(f"n_unaudited is {n_unaudited!r}; give a whole number, 0 or more.")
    return int(n_unaudited)


def class_codes(codes: ArrayLike, n_codes: int, name: str) -> NDArray[np.intp]:
    """One code for each audited item, each below `n_codes`."""
    given = np.asarray(codes)
    if given.ndim != 1 or not np.isin(given, np.arange(n_codes)).all():
        raise InputError(f"The {name} must be a list of codes from 0 to {n_codes - 1}.")
    return given.astype(np.intp)


@dataclass(frozen=True, eq=False)
class ScaledLosses:
    """An audit's losses, rescaled so that the least possible is 0 and the most possible is 1."""

    losses: Floats
    low: float
    high: float
    two_valued: bool

    @classmethod
    def of(cls, losses: ArrayLike, span: Span, two_valued: bool) -> "ScaledLosses":
        low, high = map(float, span)
        if not (math.isfinite(high - low) and low <= high):
            raise InputError(
                f"The loss runs from {low:g} to {high:g}; a certificate needs finite limits, "
                "the lower one first."
            )
        given = np.asarray(losses)
        if given.ndim != 1:
            raise InputError(f"The losses have shape {given.shape}; give one per audited item.")
        two_valued = two_valued or (given.dtype == bool and (low, high) == (0, 1))
        scaled = (given.astype(float) - low) / (high - low or 1)
        possible = np.clip(np.rint(scaled) if two_valued else scaled, 0, float(high > low))
        strays = np.flatnonzero(~(np.abs(scaled - possible) <= 1e-9))
        if len(strays):
            allowed = f"{low:g} or {high:g}" if two_valued else f"from {low:g} to {high:g}"
            raise InputError(
                f"Audited item {strays[0]} has a loss of {given[strays[0]]}, but the loss is said "
                f"to be {allowed}. State all the values that it can take."
            )
        return cls(possible, low, high, two_valued)

    @property
    def counts_errors(self) -> bool:
        return self.two_valued and (self.low, self.high) == (0, 1)

    def to_cost(self, share: float) -> float:
        return min(self.low + float(share) * (self.high - self.low), self.high)

    def to_share(self, cost: float) -> float:
        if self.high == self.low:
            return 1.0 if cost >= self.high else -1.0
        return (cost - self.low) / (self.high - self.low)

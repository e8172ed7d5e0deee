"""The worst-case methods as users name them. Nothing heavy is imported here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal

from adjudge.errors import InputError
from adjudge.votes.wording import listing, quoted

Stated = Mapping[Any, tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class WorstCase:
    """What the worst-case methods share."""

    name: ClassVar[str]
    intervals: Stated | None = None

    def __post_init__(self) -> None:
        if self.intervals is not None and not isinstance(self.intervals, Mapping):
            raise InputError("`intervals` maps sources to limits, such as {'a': (0.05, 0.2)}.")
        for source, limits in (self.intervals or {}).items():
            if not _is_interval(limits):
                raise InputError(
                    f"The interval for {quoted(source)} is {quoted(limits)}. Give its lowest and "
                    "highest error rate as fractions, such as (0.05, 0.2)."
                )


@dataclass(frozen=True, kw_only=True)
class PGMV(WorstCase):
    """The majority of the few sources whose majority has the best worst-case error.

    For two classes and hard votes without abstentions (Mazzetto et al., AISTATS 2021).

    Args:
        intervals: Error rates that you know, as for `Minimax`.
    """

    name = "pgmv"


@dataclass(frozen=True, kw_only=True)
class Minimax(WorstCase):
    """The rule on the votes that has the best worst-case loss, for any classes, votes and costs.

    Args:
        intervals: For any sources, by name, the lowest and highest share of their votes that is
            wrong on the items without gold. These take the place of what the gold would show.

    Examples:
        >>> Minimax(intervals={"judge": (0.05, 0.2)})
        Minimax(intervals={'judge': (0.05, 0.2)})
    """

    name = "minimax"


@dataclass(frozen=True, kw_only=True)
class AMCL(WorstCase):
    """The model whose probabilities score best in the worst case (Mazzetto et al., ICML 2021).

    Args:
        intervals: Error rates that you know, as for `Minimax`.
        model: A "mixture" of the sources' votes, or a "softmax" on the features. By default, the
            softmax where there are features.
        score: By default "brier" (half of it) for the mixture, "cross-entropy" for the softmax.
        penalty: The softmax is charged this times half the squared length of its coefficients.
        radius: The greatest length that a row of features can have. With it, features are used
            as given, longer rows are shortened, and the score on new items gets a bound too.
            Without it, features are standardised.
    """

    name = "amcl"
    model: Literal["mixture", "softmax"] | None = None
    score: Literal["brier", "cross-entropy"] | None = None
    penalty: float = 0.01
    radius: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for field, choices in (
            ("model", ("mixture", "softmax")),
            ("score", ("brier", "cross-entropy")),
        ):
            if (value := getattr(self, field)) is not None and value not in choices:
                raise InputError(
                    f"`{field}` is {quoted(value)}. Use {listing(choices, last='or')}."
                )
        radius = 1 if self.radius is None else self.radius
        for field, value in (("penalty", self.penalty), ("radius", radius)):
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                raise InputError(f"`{field}` is {quoted(value)}. Give a number above 0.")


NAMED = {method.name: method for method in (PGMV, Minimax, AMCL)}


def as_worst_case(method: Any) -> WorstCase | None:
    """The worst-case method that a `method` argument means, or None if it means another."""
    if isinstance(method, str):
        return NAMED[method]() if method in NAMED else None
    return method if isinstance(method, WorstCase) else None


def _is_interval(limits: Any) -> bool:
    try:
        low, high = limits
        return bool(0 <= low <= high <= 1)
    except (TypeError, ValueError):
        return False

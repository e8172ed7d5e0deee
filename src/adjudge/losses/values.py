"""Losses on answers that come from no list: numbers, and open answers. The belief is one answer."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.losses.base import Batch, Floats, Loss

NO_SCALE = (
    "A bound on the distance between numbers needs the ends of their scale, since an unchecked "
    "answer may lie anywhere. Give the lowest and the highest possible answer as `scale`."
)


class _OnValues(Loss):
    def embed(self, truth: Batch) -> Batch:
        return np.asarray(truth)

    def decode(self, belief: Batch) -> Batch:
        return np.asarray(belief)


@dataclass(frozen=True)
class Distance(_OnValues):
    """|decision − truth| to some power, with the lowest and the highest truth if they are known."""

    power: int = 1
    scale: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.scale is None:
            return
        try:
            low, high = map(float, () if isinstance(self.scale, str) else self.scale)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise InputError(
                f"`scale` is {self.scale!r}. Give the lowest and the highest possible answer, such "
                "as (0, 100)."
            )
        object.__setattr__(self, "scale", (low, high))

    def expected(self, decisions: Batch, belief: Batch) -> Floats:
        return np.abs(decisions - belief) ** self.power

    @property
    def span(self) -> tuple[float, float]:
        if self.scale is None:
            raise InputError(NO_SCALE)
        return 0.0, (self.scale[1] - self.scale[0]) ** self.power


@dataclass(frozen=True)
class Mismatch(_OnValues):
    """1 for an answer that is not equivalent to the truth. It compares the answers' normal forms.

    Attributes:
        rule: "plain", "exact", or "own" for the user's `function`, which no file can hold.
    """

    rule: str = "plain"
    function: Callable[[Any], Hashable] | None = None

    def expected(self, decisions: Batch, belief: Batch) -> Floats:
        return (decisions != belief).astype(float)

    @property
    def span(self) -> tuple[float, float]:
        return 0.0, 1.0

"""The options of the main job, checked before any work is done."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from adjudge.aggregate.methods import find_method
from adjudge.aggregate.worst_case.options import as_worst_case
from adjudge.audit.acceptance import ALL_ITEMS_SHARE
from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError
from adjudge.losses import Loss
from adjudge.tasks.balance import ClassBalance


@dataclass(frozen=True)
class Settings:
    """The options of `adjudge.label`, and two that other jobs set.

    Attributes:
        audit_all: Learn only from gold that is marked for it.
        steering: The model will choose items to learn from, so it must see no possible audit.
    """

    method: Any = "auto"
    certify: bool = True
    confidence: float = 0.95
    max_error: float | None = None
    anytime: bool = False
    seed: int = 0
    audit_all: bool = False
    steering: bool = False
    shuffled: bool = False
    class_balance: ClassBalance | None = None

    def __post_init__(self) -> None:
        alpha_of(self.confidence)
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"`seed` is {self.seed!r}. Give a whole number, 0 or more.")
        if (worst_case := as_worst_case(self.method)) is None:
            find_method(self.method)
        elif self.anytime or self.max_error is not None:
            raise InputError(
                f"`max_error` and `anytime` rest on an audit of the labels, which "
                f"{worst_case.name!r} does not make. Use the default `method`."
            )
        if self.class_balance is not None and self.method not in ("auto", "dawid-skene"):
            raise InputError(
                "Only the methods 'auto' and 'dawid-skene' use `class_balance`. Leave it out, or "
                "use the default `method`."
            )
        if self.max_error is None:
            return
        if not isinstance(self.max_error, Real) or not math.isfinite(self.max_error):
            raise InputError(f"`max_error` is {self.max_error!r}. Give a number, such as 0.05.")
        if not self.certify:
            raise InputError("`max_error` needs a certificate. Do not turn that off.")

    @property
    def bound_confidence(self) -> float:
        """The level of the bound on all the labels, which a growing acceptance has a part in."""
        if self.anytime and self.max_error is not None:
            return 1 - ALL_ITEMS_SHARE * alpha_of(self.confidence)
        return self.confidence

    def check_against(self, loss: Loss) -> None:
        """Refuse a percentage as `max_error` where the loss runs from 0 to 1."""
        if self.max_error is not None and not 0 <= self.max_error <= 1 and loss.span == (0, 1):
            raise InputError(
                f"`max_error` is {self.max_error:g}. Give a fraction, such as 0.05 for 5%."
            )

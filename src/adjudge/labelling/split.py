"""Which gold teaches the model, and which audits it.

Gold is taken in the order of a seeded hash of the item ids. Where learning stops depends only on
the answers already learned, so the rest is still a uniform sample of the other items.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from adjudge.aggregate.protocol import FitResult
from adjudge.losses import ClassLoss
from adjudge.votes import Gold, Purpose, hash_ids

# The shares of the unmarked gold at which learning may stop, and how much a fall in the estimated
# loss counts beside a rise in the bound. Scarce gold gives a loose bound anyway, so more learns.
_SCARCE, _AMPLE = (0.3, 0.5, 6.0), (0.25, 0.4, 3.0)
_MOST_SCARCE = 200
_FIRST_ANSWERS = 20  # teach the most, so they learn too, up to half of the gold
_CLEAR_GAIN = 0.05, 0.01  # as shares of the loss, and of the loss's whole range
_STEERING_HASH = np.uint64(2**64 // 3)


class HasGold(Protocol):
    """Items and their known answers, of whatever kind."""

    @property
    def items(self) -> NDArray[Any]: ...

    @property
    def gold(self) -> Gold: ...


@dataclass(frozen=True, eq=False)
class Pools:
    """The gold by what it may be used for, each part in hash order."""

    learning: Gold
    unmarked: Gold
    audit: Gold

    @classmethod
    def of(
        cls, votes: HasGold, seed: int, *, steered: bool = False, frozen: bool = False
    ) -> "Pools":
        """Sort the gold into its pools.

        Answers that helped to choose the items to learn from can no longer audit. So once such
        items exist, or are being chosen (`steered`), a fixed part of the unmarked gold learns:
        a part that keeps its members as gold is added. Where the model must stay `frozen` while
        the audit grows, all the unmarked gold learns.
        """
        hashes = hash_ids(votes.items[votes.gold.rows], seed)
        order = np.argsort(hashes, kind="stable")
        gold = votes.gold.take(order)
        learns, audits = gold.purposes == Purpose.LEARN, gold.purposes == Purpose.AUDIT
        if frozen:
            learns = ~audits
        elif steered or learns.any():
            # Not by the first hash, whose lowest values are the ones that an audit draws.
            sample_keys = hash_ids(votes.items[gold.rows], seed + 2**32)
            learns |= ~audits & (sample_keys < _STEERING_HASH)
            audits = ~learns
        return cls(gold.take(learns), gold.take(~learns & ~audits), gold.take(audits))

    def cut(self, n: int) -> tuple[Gold, Gold]:
        """The gold to learn from and to audit with, when the first `n` unmarked answers learn."""
        first, rest = self.unmarked.take(slice(n)), self.unmarked.take(slice(n, None))
        return joined(self.learning, first), joined(self.audit, rest)


def joined(first: Gold, second: Gold) -> Gold:
    fields = ("rows", "answers", "purposes")
    both: dict[str, Any] = {f: np.append(getattr(first, f), getattr(second, f)) for f in fields}
    return Gold(**both)


def learn_while_it_pays(
    pools: Pools, learn: Callable[[Gold], FitResult], loss: ClassLoss, confidence: float
) -> tuple[FitResult, Gold, Gold]:
    """The fit, the gold that taught it and the gold that is left for the audit."""
    n = len(pools.unmarked)
    least, most, worth = _SCARCE if n <= _MOST_SCARCE else _AMPLE
    last = int(most * n)
    first = min(max(round(least * n), _FIRST_ANSWERS), last)
    learning, audit = pools.cut(first)
    fit_result = learn(learning)
    if first < last and fit_result.estimate_risk is not None:
        risk, avoidable = fit_result.estimate_risk(loss)
        now, then = (_margin(risk, loss, len(audit) - m, confidence) for m in (0, last - first))
        if worth * _gain(avoidable, len(learning), last - first) > then - now:
            learning, audit = pools.cut(last)
            fit_result = learn(learning)
    return fit_result, learning, audit


def price_of_audit(
    fit_result: FitResult, loss: ClassLoss, n_learning: int, n_audit: int
) -> list[str]:
    """A note where the audit's answers would clearly improve the labels, or none."""
    if fit_result.estimate_risk is None:
        return []
    (risk, avoidable), (low, high) = fit_result.estimate_risk(loss), loss.span
    gain = _gain(avoidable, n_learning, n_audit)
    if gain < max(_CLEAR_GAIN[0] * (risk - low), _CLEAR_GAIN[1] * (high - low)):
        return []
    return [
        f"The model learned from {n_learning:,} of the {n_learning + n_audit:,} answers, and is "
        "still improving. With `certify=False` it learns from all of them, which should give "
        "clearly better labels but no certificate."
    ]


def _gain(avoidable: float, n_learning: int, more: int) -> float:
    """The avoidable loss falls in inverse proportion to the gold."""
    return avoidable * more / max(n_learning + more, 1)


def _margin(risk: float, loss: ClassLoss, n_audit: int, confidence: float) -> float:
    """About how far a bound from so many answers lies above the mean loss."""
    (low, high), n = loss.span, max(n_audit, 1)
    z = float(ndtri(max(confidence, 0.5)))
    return z * math.sqrt(max((risk - low) * (high - risk), 0) / n) + z * (high - low) / n

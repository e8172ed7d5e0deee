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

_STAGES = (0.2, 0.3, 0.5)  # shares of the unmarked gold at which learning may stop
_AMPLE_AUDIT = 200  # the last stage is only for gold that leaves this many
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
    """The lesson, the gold that taught it and the gold that is left for the audit."""
    n_unmarked = len(pools.unmarked)
    ample = len(pools.audit) + n_unmarked * (1 - _STAGES[-1]) >= _AMPLE_AUDIT
    sizes = sorted({math.floor(share * n_unmarked + 0.49) for share in _STAGES[: 2 + ample]})
    for size, larger in zip(sizes, [*sizes[1:], None], strict=True):
        learning, audit = pools.cut(size)
        fit_result = learn(learning)
        if larger is None or not _pays(
            fit_result, loss, confidence, learning, audit, larger - size
        ):
            break
    return fit_result, learning, audit


def _pays(
    fit_result: FitResult,
    loss: ClassLoss,
    confidence: float,
    learning: Gold,
    audit: Gold,
    more: int,
) -> bool:
    """Whether `more` answers would improve the labels and the bound by more than they widen it."""
    if fit_result.estimate_risk is None:
        return False
    (risk, avoidable), (low, high) = fit_result.estimate_risk(loss), loss.span
    z = float(ndtri(max(confidence, 0.5)))

    def margin(n_audit: int) -> float:
        n = max(n_audit, 1)
        return z * math.sqrt(max((risk - low) * (high - risk), 0) / n) + z * (high - low) / n

    # The avoidable loss falls in inverse proportion to the gold, and counts once in each.
    gain = 2 * avoidable * more / (len(learning) + more)
    return gain > margin(len(audit) - more) - margin(len(audit))

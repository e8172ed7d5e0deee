"""Which kind of output a loss is about."""

from enum import Enum
from typing import Any

from adjudge.errors import InputError
from adjudge.losses import (
    F1,
    Chain,
    ChainPairs,
    ClassLoss,
    Hamming,
    Kendall,
    Loss,
    Matching,
    PrecisionAtK,
    Spearman,
)


class Kind(Enum):
    SET = "set"
    RANKING = "ranking"
    SEQUENCE = "sequence"
    OTHER = "output"


_NAMED = {"f1": F1, "hamming": Hamming, "kendall": Kendall, "spearman": Spearman, "chain": Chain}
# A subclass may charge anything, so it goes by its own methods, as any other loss does.
_KINDS: dict[type, Kind] = {
    **dict.fromkeys([F1, Hamming, PrecisionAtK], Kind.SET),
    **dict.fromkeys([Kendall, Spearman, Matching], Kind.RANKING),
    **dict.fromkeys([Chain, ChainPairs], Kind.SEQUENCE),
}


def structured_loss(loss: Any) -> Loss | None:
    """The loss that a user means, if its outputs are not plain classes."""
    if isinstance(loss, type) and issubclass(loss, Loss):
        raise InputError(f"`loss` is the class {loss.__name__}. Call it: {loss.__name__}(...).")
    if isinstance(loss, str) and (named := _NAMED.get(loss.strip().lower())):
        return named()
    return loss if isinstance(loss, Loss) and not isinstance(loss, ClassLoss) else None


def kind_of(loss: Loss) -> Kind:
    return _KINDS.get(type(loss), Kind.OTHER)

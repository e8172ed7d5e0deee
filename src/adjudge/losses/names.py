"""The losses that users can name."""

from collections.abc import Callable
from typing import Any

from adjudge.errors import InputError
from adjudge.losses.base import Loss
from adjudge.losses.chains import Chain
from adjudge.losses.classes import ClassLoss, as_loss
from adjudge.losses.rankings import Kendall, Spearman
from adjudge.losses.sets import F1, Hamming, SpanF1

_NAMED: dict[str, Callable[[], Loss]] = {
    "f1": F1,
    "hamming": Hamming,
    "kendall": Kendall,
    "spearman": Spearman,
    "chain": Chain,
    "span-f1": SpanF1,
}


def structured_loss(loss: Any) -> Loss | None:
    """The loss that a user means, if its outputs are not plain classes."""
    if isinstance(loss, type) and issubclass(loss, Loss):
        raise InputError(f"`loss` is the class {loss.__name__}. Call it: {loss.__name__}().")
    if isinstance(loss, str) and (named := _NAMED.get(loss.strip().lower())):
        return named()
    return loss if isinstance(loss, Loss) and not isinstance(loss, ClassLoss) else None


def any_loss(loss: Any) -> Loss:
    """The loss that a user means, whatever its outputs."""
    return structured_loss(loss) or as_loss(loss)

"""What users give as `loss`, as a loss on classes."""

import math
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io import ReadOptions, read_costs
from adjudge.losses import Absolute, ClassLoss, Costs, ZeroOne, as_loss
from adjudge.votes import Codebook
from adjudge.votes.spelling import as_number
from adjudge.votes.wording import listing, quoted


def class_loss(
    loss: Any, classes: NDArray[Any], options: ReadOptions, *, every_class: bool = True
) -> ClassLoss:
    """The loss, with any classes that it names spelt as in `classes`.

    With `every_class`, a file of costs must have a row for each of them.
    """
    if is_by_class(loss):
        return _misses(dict(loss), classes.tolist())
    if isinstance(loss, os.PathLike) or (isinstance(loss, str) and "." in loss):
        return read_costs(loss, classes if every_class else None, encoding=options.get("encoding"))
    return as_loss(loss)


def is_by_class(loss: Any) -> bool:
    """Whether it is a mapping, or a Series, of the costs of missing some classes."""
    return isinstance(loss, Mapping) or (hasattr(loss, "keys") and np.ndim(loss) == 1)


def _misses(costs: Mapping[Any, Any], classes: list[Any]) -> Costs:
    """Any mistake on an item of a named class costs that much, and any other 1."""
    by_class, codes = np.ones(len(classes)), Codebook(classes).lookup(list(costs)).tolist()
    for (name, cost), code in zip(costs.items(), codes, strict=True):
        if code < 0:
            raise InputError(
                f"There is a cost for missing {quoted(name)}, but the classes are "
                f"{listing(classes, 10)}. Name one of those, or list it in `classes`."
            )
        if codes.count(code) > 1:
            raise InputError(f"The class {quoted(classes[code])} has two costs. Give it one.")
        if not isinstance(cost, Real) or not 0 <= float(cost) < math.inf:
            raise InputError(
                f"The cost of missing {quoted(name)} is {quoted(cost)}. Give a number, such as 10."
            )
        by_class[code] = cost
    return Costs(by_class[:, None] * (1 - np.eye(len(classes))), classes=classes)


def require_order(loss: ClassLoss) -> None:
    """Where nobody listed the classes, they are sorted, which is no scale for words."""
    if not isinstance(loss, Absolute) or len(loss.classes) <= 2:
        return
    words = [name for name in loss.classes if isinstance(name, str) and as_number(name) is None]
    if words and words == sorted(words, key=str.casefold):
        raise InputError(
            f"The absolute loss needs to know the order of {listing(loss.classes, 10)}. List them "
            "from lowest to highest in `classes`."
        )


def is_two_valued(loss: ClassLoss) -> bool:
    """Whether every decision costs either the least or the most that any can."""
    if isinstance(loss, ZeroOne):
        return True
    return bool(np.isin(loss.risks(np.eye(len(loss.classes))), loss.span).all())


def cost_notes(loss: ClassLoss) -> list[str]:
    """The costliest mistake in words, which shows up a matrix given the wrong way round.

    >>> cost_notes(Costs([[0, 1], [10, 0]], classes=["fine", "harmful"]))
    ["The costliest mistake, at 10, is to say 'fine' where the answer is 'harmful'."]
    """
    if not isinstance(loss, Costs):
        return []
    true, said = map(np.unique, np.nonzero(loss.matrix == loss.span[1]))
    if len(true) > 1 and len(said) > 1:
        return []
    decided = quoted(loss.decisions[said[0]]) if len(said) == 1 else "something else"
    answer = quoted(loss.classes[true[0]]) if len(true) == 1 else "something else"
    return [
        f"The costliest mistake, at {loss.span[1]:g}, is to say {decided} where the answer is "
        f"{answer}."
    ]

"""What users give as `loss`, as a loss on classes."""

import math
import os
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io import ReadOptions, read_costs
from adjudge.losses import Absolute, ClassLoss, Costs, as_loss
from adjudge.losses.classes import MissCosts
from adjudge.votes import Codebook, Votes, align
from adjudge.votes.column import objects
from adjudge.votes.frames import is_pandas_series
from adjudge.votes.spelling import as_number
from adjudge.votes.wording import listing, quoted


def class_loss(
    loss: Any, classes: NDArray[Any], options: ReadOptions, *, every_class: bool = True
) -> ClassLoss:
    """The loss, with any classes that it names spelt as in `classes`.

    With `every_class`, a file of costs must have a row for each of them.
    """
    if isinstance(loss, Mapping) or is_pandas_series(loss):
        return _misses(dict(loss), classes.tolist())
    if isinstance(loss, os.PathLike) or (isinstance(loss, str) and "." in loss):
        return read_costs(loss, classes if every_class else None, encoding=options.get("encoding"))
    return as_loss(loss)


def listed_classes(loss: Any, classes: Iterable[Any] | None) -> Iterable[Any] | None:
    """The classes that the user listed, by themselves or as the levels of an absolute loss."""
    if isinstance(loss, str) and "." not in loss:
        as_loss(loss)  # a misspelt name explains more than the votes' faults would
    has_levels = classes is None and isinstance(loss, Absolute) and loss.classes
    return loss.classes if has_levels else classes


def with_loss(votes: Votes, loss: Any, options: ReadOptions) -> tuple[Votes, ClassLoss]:
    """The loss over the votes' classes, which grow by any that only named costs know of."""
    loss, known = class_loss(loss, votes.classes, options), votes.classes.tolist()
    if isinstance(loss, Costs) and set(loss.classes) > set(known):
        others = set(loss.classes) - set(known)
        votes = align(votes, votes.sources, known + [c for c in loss.classes if c in others])
    if len(votes.classes) < 2:
        found = f"only the class {listing(known)}" if known else "no class at all"
        raise InputError(
            f"The votes and gold show {found}, and labelling needs at least two classes. "
            "Add gold of another class, or list them in `classes`."
        )
    return votes, loss.over(votes.classes)


def loss_for_labels(
    seen: NDArray[Any], loss: Any, classes: Iterable[Any] | None, options: ReadOptions
) -> ClassLoss:
    """The loss for finished labels, among whose values `seen` there may be extra actions."""
    listed = None if classes is None else objects(list(classes))
    plain = class_loss(loss, seen if listed is None else listed, options, every_class=False)
    if listed is not None or plain.classes:
        return plain.over(plain.classes if listed is None else listed)
    is_action = Codebook(list(plain.actions)).lookup(seen.tolist()) >= 0
    return plain.over(seen[~is_action])


def _misses(costs: Mapping[Any, Any], classes: list[Any]) -> MissCosts:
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
    return MissCosts(tuple(classes), tuple(by_class.tolist()))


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


def cost_notes(loss: ClassLoss) -> list[str]:
    """The costliest mistake in words, which shows up a matrix given the wrong way round.

    >>> cost_notes(Costs([[0, 1], [10, 0]], classes=["fine", "harmful"]))
    ["The costliest mistake, at 10, is to say 'fine' where the answer is 'harmful'."]
    """
    if isinstance(loss, MissCosts):
        true = np.flatnonzero(np.equal(loss.costs, loss.span[1]))
        said = np.delete(np.arange(len(loss.classes)), true if len(true) == 1 else [])
    elif isinstance(loss, Costs):
        true, said = map(np.unique, np.nonzero(loss.matrix == loss.span[1]))
    else:
        return []
    if len(true) > 1 and len(said) > 1:
        return []
    decided = quoted(loss.decisions[said[0]]) if len(said) == 1 else "something else"
    answer = quoted(loss.classes[true[0]]) if len(true) == 1 else "something else"
    return [
        f"The costliest mistake, at {loss.span[1]:g}, is to say {decided} where the answer is "
        f"{answer}."
    ]

"""The arguments that the public functions share, turned into votes, a loss and features."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from adjudge.aggregate.arrays import Floats
from adjudge.errors import InputError
from adjudge.io import ReadOptions, load_parts, load_votes, open_parts, paths_in, read_costs
from adjudge.io.features import Text, load_features
from adjudge.labelling.outputs.kinds import structured_loss
from adjudge.losses import Absolute, ClassLoss, Costs, as_loss
from adjudge.votes import Votes, align
from adjudge.votes.parted import PartedVotes
from adjudge.votes.spelling import as_number
from adjudge.votes.wording import listing


@dataclass(frozen=True, eq=False)
class Inputs:
    votes: Votes
    loss: ClassLoss
    features: Floats | None
    text: Text | None
    classes_given: bool
    parted: PartedVotes | None = None  # if so, `votes` is only its outline


def gather(
    votes: Any,
    gold: Any,
    loss: Any,
    classes: Iterable[Any] | None,
    features: Any,
    options: ReadOptions,
    *,
    in_parts: bool = False,
) -> Inputs:
    """Read everything, and check that there is something to decide.

    With `in_parts`, a table too large for memory is left in parts, unless it has features.
    """
    large = open_parts(votes) if in_parts and features is None else None
    parted = load_parts(large, gold, classes, options) if large else None
    table = parted.outline if parted else load_votes(votes, gold, classes=classes, **options)
    if not (parted or table).n_items:
        raise InputError("The votes have no items. Give a row for each item to label.")
    table, over_classes = with_loss(table, loss, options)
    if classes is None:
        require_order(over_classes)
    table = replace(table, paths=(*table.paths, *paths_in(gold, loss, features)))
    matrix = None if features is None else load_features(features, table)
    text = features if isinstance(features, Text) else None
    classes_given = classes is not None or isinstance(over_classes, Costs)
    return Inputs(table, over_classes, matrix, text, classes_given, parted and parted.like(table))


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


def is_cost_file(loss: Any) -> bool:
    return isinstance(loss, os.PathLike) or (isinstance(loss, str) and "." in loss)


def with_loss(votes: Votes, loss: Any, options: ReadOptions) -> tuple[Votes, ClassLoss]:
    """The loss over the votes' classes, which grow by any that only named costs know of."""
    if structured := structured_loss(loss):
        raise InputError(
            f"The loss {type(structured).__name__} serves label, certify and next. This job is for "
            "plain classes, so give another `loss`, or none."
        )
    if is_cost_file(loss):
        loss = read_costs(loss, votes.classes, encoding=options.get("encoding"))
    loss, known = as_loss(loss), votes.classes.tolist()
    if isinstance(loss, Costs) and set(loss.classes) > set(known):
        others = [name for name in loss.classes if name not in known]
        votes = align(votes, votes.sources, known + others)
    if len(votes.classes) < 2:
        found = f"only the class {listing(known)}" if known else "no class at all"
        raise InputError(
            f"The votes and gold show {found}, and labelling needs at least two classes. "
            "Add gold of another class, or list them in `classes`."
        )
    return votes, loss.over(votes.classes)

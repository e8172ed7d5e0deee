"""The arguments that the public functions share, turned into votes, a loss and features."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.worst_case.options import as_worst_case
from adjudge.errors import InputError
from adjudge.io import ReadOptions, load_parts, load_votes, open_parts, paths_in
from adjudge.io.features import FeatureSpec, open_features
from adjudge.labelling.costs import class_loss, is_by_class, require_order
from adjudge.losses import ClassLoss, Costs, as_loss
from adjudge.losses.names import structured_loss
from adjudge.votes import Votes, align
from adjudge.votes.partitioned import PartitionedVotes
from adjudge.votes.wording import listing


@dataclass(frozen=True, eq=False)
class Inputs:
    votes: Votes
    loss: ClassLoss
    features: Floats | None
    feature_spec: FeatureSpec | None
    classes_given: bool
    parted: PartitionedVotes | None = None  # if so, `votes` is only its outline


def gather(
    votes: Any,
    gold: Any,
    loss: Any,
    classes: Iterable[Any] | None,
    features: Any,
    options: ReadOptions,
    *,
    method: Any = None,
) -> Inputs:
    """Read everything, and check that there is something to decide.

    Given a `method` that can work so, a table too large for memory is left in parts, unless it has
    features.
    """
    if "costs" in options:
        raise InputError("No option is named 'costs'. Give them as `loss`.")
    if isinstance(loss, str) and "." not in loss and not structured_loss(loss):
        as_loss(loss)  # a misspelt name explains more than the votes' faults would
    in_parts = method is not None and not as_worst_case(method)
    large = open_parts(votes) if in_parts and features is None else None
    parted = load_parts(large, gold, classes, options) if large else None
    table = parted.outline if parted else load_votes(votes, gold, classes=classes, **options)
    if not (parted or table).n_items:
        raise InputError("The votes have no items. Give a row for each item to label.")
    table, over_classes = with_loss(table, loss, options)
    if classes is None:
        require_order(over_classes)
    table = replace(table, paths=(*table.paths, *paths_in(gold, loss, features)))
    matrix, spec = None, None
    if features is not None:
        source = open_features(features, table)
        matrix, spec = source.of(table), source.spec
        table = replace(table, notes=(*table.notes, *source.notes))
    has_rows = isinstance(over_classes, Costs) and not is_by_class(loss)
    classes_given = classes is not None or has_rows
    return Inputs(table, over_classes, matrix, spec, classes_given, parted and parted.like(table))


def with_loss(votes: Votes, loss: Any, options: ReadOptions) -> tuple[Votes, ClassLoss]:
    """The loss over the votes' classes, which grow by any that only named costs know of."""
    if structured := structured_loss(loss):
        raise InputError(
            f"The loss {type(structured).__name__} is for whole outputs. This job is for "
            "plain classes, so give another `loss`, or none."
        )
    loss, known = class_loss(loss, votes.classes, options), votes.classes.tolist()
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

"""What decisions cost on test outputs, which may be partial or name what training lacked."""

from typing import Any

from adjudge.errors import InputError
from adjudge.losses import ClassLoss, Hamming, Loss, SetLoss
from adjudge.losses.base import Batch, Floats
from adjudge.losses.checks import codes_of
from adjudge.structured.inputs import class_codes, over_classes
from adjudge.structured.partial import possible_classes, read_partial


def costs_paid(given: Loss, fitted: Loss, decisions: Batch, y: Any) -> Floats:
    """`given` is the user's loss, and `fitted` the same over the training classes or labels."""
    loss = fitted
    if isinstance(fitted, ClassLoss) and isinstance(given, ClassLoss):
        seen = [*fitted.classes, *possible_classes(y)[0]]
        loss = wider = fitted if set(seen) == set(fitted.classes) else over_classes(given, seen)
        decisions = codes_of(fitted.decisions, wider.decisions, "classes")[decisions]
    if partial := read_partial(loss, y):
        return partial.costs(decisions)
    if isinstance(loss, Hamming) and isinstance(given, SetLoss) and loss.labels:
        loss = loss.over(dict.fromkeys(loss.labels + given.for_truth(y).labels))
    truth = class_codes(loss, possible_classes(y)[0]) if isinstance(loss, ClassLoss) else y
    if len(truth) != len(decisions):
        raise InputError(f"X has {len(decisions)} items and y {len(truth)}. Give one for each.")
    return loss(decisions, truth)

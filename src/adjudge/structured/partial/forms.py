"""How users write partial labels, and what a learner needs of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Set
from itertools import chain
from typing import Any

import numpy as np

from adjudge.losses import Loss
from adjudge.losses.base import Batch, Floats, Ints
from adjudge.losses.checks import require
from adjudge.structured.inputs import column


class AnyOf:
    """In y, an item whose truth is one of these outputs.

    Args:
        outputs: The possible outputs, each as the loss takes it.
    """

    def __init__(self, outputs: Iterable[Any]) -> None:
        self.outputs = list(outputs)

    def __repr__(self) -> str:
        return f"AnyOf({self.outputs})"


class Before:
    """In y, a ranking of which only some pairs (earlier label, later label) are known.

    Args:
        pairs: Label numbers, from 0.
        n_labels: How many labels are ranked.
    """

    def __init__(self, pairs: Iterable[tuple[int, int]], n_labels: int) -> None:
        self.pairs, self.n_labels = list(pairs), n_labels

    def __repr__(self) -> str:
        return f"Before({self.pairs}, n_labels={self.n_labels})"


class PartialLabels(ABC):
    """Sets of possible outputs, turned into a regression and a way to decide from its result."""

    loss: Loss
    tuning_targets: Floats | None = None  # what to tune on, if not the targets

    @abstractmethod
    def targets(self) -> Batch: ...

    def decide(self, predicted: Batch) -> Batch:
        return self.loss.decode(predicted)

    @abstractmethod
    def costs(self, decisions: Batch) -> Floats:
        """The infimum loss of a decision for each item."""


def possible_classes(y: Any) -> tuple[list[Any], Ints]:
    """Each item's possible classes, end to end, and how many it has."""
    return options_of(column(y), (Set, range))


def options_of(entries: list[Any], also: tuple[type, ...] = ()) -> tuple[list[Any], Ints]:
    """All the possible outputs, end to end, and how many each entry has."""
    if not any(issubclass(kind, (AnyOf, *also)) for kind in set(map(type, entries))):
        return entries, np.ones(len(entries), dtype=np.intp)
    lists: list[Any] = [
        entry.outputs if isinstance(entry, AnyOf) else entry if isinstance(entry, also) else [entry]
        for entry in entries
    ]
    counts = np.fromiter(map(len, lists), dtype=np.intp)
    require(counts > 0, "allows no output at all", "at least one possibility")
    return list(chain.from_iterable(lists)), counts


def filled(marks: Floats, decisions: Batch) -> Floats:
    return np.where(np.isnan(marks), decisions, marks)

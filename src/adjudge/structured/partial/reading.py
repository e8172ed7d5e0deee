"""Finding the partial labels in y, and the kinds for which the best decision is exact."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.losses import F1, Chain, ClassLoss, Custom, Factored, Hamming, Kendall, Loss, SetLoss
from adjudge.losses.base import Batch, Floats, Ints
from adjudge.losses.batches import owners, split, starts_of, totals
from adjudge.losses.chains import flatten
from adjudge.losses.checks import codes_of, is_missing
from adjudge.structured.inputs import class_codes, over_classes
from adjudge.structured.partial.forms import (
    AnyOf,
    Before,
    PartialLabels,
    filled,
    options_of,
    possible_classes,
)
from adjudge.structured.partial.search import gapped_sets, listed, orders


def read_partial(loss: Loss, y: Any) -> PartialLabels | None:
    """The sets in y, or None if every output is fully known."""
    if isinstance(loss, ClassLoss):
        options, counts = possible_classes(y)
        if (counts == 1).all():
            return None
        loss = over_classes(loss, options)
        codes = class_codes(loss, options)
        return _Finite(loss, loss.cost_matrix()[codes], counts, loss.embed(codes))
    if isinstance(loss, Chain):
        tags, lengths = flatten(y)
        several = any(issubclass(kind, AnyOf | Set) for kind in set(map(type, tags)))
        vague = several or any(map(is_missing, set(tags)))
        return _Tags(loss, tags, lengths) if vague else None
    kinds = set(map(type, y)) if getattr(y, "ndim", 1) == 1 else set()
    if AnyOf in kinds:
        options, counts = options_of(list(y))
        if isinstance(loss, Custom):
            return _Finite(loss, loss.embed(options), counts)
        if not isinstance(loss, Factored):
            raise InputError(f"{loss!r} cannot learn from AnyOf. Give it whole outputs.")
        return listed(loss.for_truth(options), options, counts)
    if isinstance(loss, Kendall) and (Before in kinds or _with_gaps(y) is not None):
        return orders(loss, y if kinds else np.asarray(y, dtype=float))
    if isinstance(loss, SetLoss) and (marks := _with_gaps(y)) is not None:
        loss.indicators(np.nan_to_num(marks))
        return gapped_sets(loss, marks) if isinstance(loss, F1) else _Labels(loss, marks)
    return None


class _Finite(PartialLabels):
    """Few decisions: regress the infimum loss of each."""

    def __init__(
        self, loss: Loss, costs: Floats, counts: Ints, embedded: Floats | None = None
    ) -> None:
        self.loss, self._least = loss, np.minimum.reduceat(costs, starts_of(counts))
        self.tuning_targets = (
            None if embedded is None else totals(embedded, counts) / counts[:, None]
        )

    def targets(self) -> Floats:
        return self._least

    def decide(self, predicted: Floats) -> Batch:
        return self.loss.decode(predicted) if isinstance(self.loss, Custom) else predicted.argmin(1)

    def costs(self, decisions: Batch) -> Floats:
        if isinstance(self.loss, Custom):
            return self.loss.expected(decisions, self._least)
        return self._least[np.arange(len(decisions)), decisions]


@dataclass
class _Labels(PartialLabels):
    """A loss that adds up over labels, some of which are unknown."""

    loss: SetLoss
    marks: Floats

    def targets(self) -> Floats:
        # Unknown labels cost nothing: Hamming is indifferent at ½, and precision counts a hit.
        return np.nan_to_num(self.marks, nan=0.5 if isinstance(self.loss, Hamming) else 1)

    def costs(self, decisions: Batch) -> Floats:
        return self.loss(decisions, filled(self.marks, self.loss.indicators(decisions)))


class _Tags(PartialLabels):
    """Sequences in which a position may allow several tags, or any."""

    def __init__(self, loss: Chain, tags: list[Any], lengths: Ints) -> None:
        unknown = np.array([is_missing(tag) for tag in tags])
        options, counts = options_of([tag for tag in tags if not is_missing(tag)], (Set,))
        self.loss = loss = loss if loss.tags else loss.over(loss.for_truth([options]).tags)
        allowed = np.repeat(unknown[:, None], len(loss.tags), axis=1).astype(float)
        allowed[np.flatnonzero(~unknown)[owners(counts)], codes_of(options, loss.tags, "tags")] = 1
        self._allowed = split(allowed, lengths)

    def targets(self) -> Batch:
        return self._allowed

    def costs(self, decisions: Batch) -> Floats:
        return self.loss.expected(decisions, self._allowed)


def _with_gaps(y: Any) -> Floats | None:
    """y as a matrix, if it is one and has NaN or None in it."""
    try:
        matrix = np.asarray(y, dtype=float)
    except (TypeError, ValueError):
        return None
    return matrix if matrix.ndim == 2 and np.isnan(matrix).any() else None

"""Learning from sets of possible answers, through the infimum loss.

A decision is charged its least loss over the set (Cabannes, Rudi and Bach, 2020). That recovers
the truth wherever it is the only output common to all the sets that occur there.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.losses import F1, Chain, ClassLoss, Custom, Factored, Hamming, Kendall, Loss, SetLoss
from adjudge.losses.base import Batch, Floats, Ints
from adjudge.losses.batches import groups, owners, split, starts_of, totals
from adjudge.losses.chains import flatten
from adjudge.losses.checks import codes_of, is_missing, require
from adjudge.structured.inputs import class_codes, column, over_classes

_MOST_WEIGHTS = 50_000_000  # items × distinct sets, in a local search


class AnyOf:
    """In y, an item whose truth is one of these outputs."""

    def __init__(self, outputs: Iterable[Any]) -> None:
        self.outputs = list(outputs)

    def __repr__(self) -> str:
        return f"AnyOf({self.outputs})"


class Before:
    """In y, a ranking of which only some pairs (earlier label, later label) are known."""

    def __init__(self, pairs: Iterable[tuple[int, int]], n_labels: int) -> None:
        self.pairs, self.n_labels = list(pairs), n_labels

    def __repr__(self) -> str:
        return f"Before({self.pairs}, n_labels={self.n_labels})"


class PartialLabels(ABC):
    """Sets of possible outputs, turned into a regression and a way to decide from its result."""

    loss: Loss
    guide: Floats | None = None  # what to tune on, if not the targets

    @abstractmethod
    def targets(self) -> Batch: ...

    def decide(self, predicted: Batch) -> Batch:
        return self.loss.decode(predicted)

    @abstractmethod
    def costs(self, decisions: Batch) -> Floats:
        """The infimum loss of a decision for each item."""


def read_partial(loss: Loss, y: Any) -> PartialLabels | None:
    """The sets in y, or None if every output is fully known."""
    if isinstance(loss, ClassLoss):
        options, counts = possible_classes(y)
        if (counts == 1).all():
            return None
        loss = over_classes(loss, options)
        codes = class_codes(loss, options)
        return _Finite(
            loss, loss.risks(np.eye(len(loss.classes)))[codes], counts, loss.embed(codes)
        )
    if isinstance(loss, Chain):
        tags, lengths = flatten(y)
        several = any(issubclass(kind, AnyOf | Set) for kind in set(map(type, tags)))
        vague = several or any(map(is_missing, set(tags)))
        return _Tags(loss, tags, lengths) if vague else None
    kinds = set(map(type, y)) if getattr(y, "ndim", 1) == 1 else set()
    if AnyOf in kinds:
        options, counts = _options(list(y))
        if isinstance(loss, Custom):
            return _Finite(loss, loss.embed(options), counts)
        if not isinstance(loss, Factored):
            raise InputError(f"{loss!r} cannot learn from AnyOf. Give it whole outputs.")
        return _listed(loss.for_truth(options), options, counts)
    if isinstance(loss, Kendall) and (Before in kinds or _with_gaps(y) is not None):
        return _orders(loss, y if kinds else np.asarray(y, dtype=float))
    if isinstance(loss, SetLoss) and (marks := _with_gaps(y)) is not None:
        loss.indicators(np.nan_to_num(marks))
        return _gapped_sets(loss, marks) if isinstance(loss, F1) else _Labels(loss, marks)
    return None


def possible_classes(y: Any) -> tuple[list[Any], Ints]:
    """Each item's possible classes, end to end, and how many it has."""
    return _options(column(y), (Set, range))


class _Finite(PartialLabels):
    """Few decisions: regress the infimum loss of each."""

    def __init__(
        self, loss: Loss, costs: Floats, counts: Ints, embedded: Floats | None = None
    ) -> None:
        self.loss, self._least = loss, np.minimum.reduceat(costs, starts_of(counts))
        self.guide = None if embedded is None else totals(embedded, counts) / counts[:, None]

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
        return self.loss(decisions, _filled(self.marks, self.loss.indicators(decisions)))


class _Tags(PartialLabels):
    """Sequences in which a position may allow several tags, or any."""

    def __init__(self, loss: Chain, tags: list[Any], lengths: Ints) -> None:
        unknown = np.array([is_missing(tag) for tag in tags])
        options, counts = _options([tag for tag in tags if not is_missing(tag)], (Set,))
        self.loss = loss = loss if loss.tags else loss.over(loss.for_truth([options]).tags)
        allowed = np.repeat(unknown[:, None], len(loss.tags), axis=1).astype(float)
        allowed[np.flatnonzero(~unknown)[owners(counts)], codes_of(options, loss.tags, "tags")] = 1
        self._allowed = split(allowed, lengths)

    def targets(self) -> Batch:
        return self._allowed

    def costs(self, decisions: Batch) -> Floats:
        return self.loss.expected(decisions, self._allowed)


@dataclass
class _Search(PartialLabels):
    """Many decisions: learn a weight for each distinct set, then search for the best decision.

    The search alternates between each set's output closest to the decision, and the best decision
    for those. It keeps a change only if the weighted infimum loss falls, since weights can be
    negative, and ends at a local optimum.
    """

    loss: Factored
    closest: Callable[[Batch, Ints], Floats]  # the embedding nearest each decision in given sets
    centres: Floats  # a summary of each distinct set
    set_of: Ints  # for each item

    def __post_init__(self) -> None:
        self.guide = self.centres[self.set_of]

    def targets(self) -> Floats:
        if len(self.set_of) * len(self.centres) > _MOST_WEIGHTS:
            raise InputError(
                f"{len(self.set_of)} items with {len(self.centres)} distinct partial labels are "
                f"too many for {self.loss!r}; their product may be {_MOST_WEIGHTS:,}. Use a "
                "sample, or Hamming(), which has no such limit."
            )
        return (self.set_of[:, None] == np.arange(len(self.centres))).astype(float)

    def decide(self, predicted: Floats) -> Batch:
        loss = _unnamed(self.loss)
        start = Hamming() if isinstance(self.closest, _FillGaps) else loss
        trial = np.asarray(start.decode(predicted @ self.centres))
        best, least, items = trial.copy(), np.full(len(trial), np.inf), np.arange(len(trial))
        every_set = np.arange(len(self.centres))
        while len(items):
            alike = list(groups(trial))
            beliefs = [
                predicted[items[rows]]
                @ self.closest(trial[rows[:1]].repeat(len(every_set), axis=0), every_set)
                for rows in alike
            ]
            belief = np.concatenate(beliefs)[np.concatenate(alike).argsort()]
            risks = loss.expected(trial, belief)
            better = risks < least[items] - 1e-12
            items = items[better]
            best[items], least[items] = trial[better], risks[better]
            trial = np.asarray(loss.decode(belief[better]))
        return self.loss.present(best) if isinstance(self.loss, SetLoss) else best

    def costs(self, decisions: Batch) -> Floats:
        decided = self.loss.indicators(decisions) if isinstance(self.loss, SetLoss) else decisions
        return _unnamed(self.loss).expected(decided, self.closest(decided, self.set_of))


@dataclass
class _FillGaps:
    loss: F1
    marks: Floats

    def __call__(self, decisions: Batch, sets: Ints) -> Floats:
        return self.loss.embed(_filled(self.marks[sets], decisions))


@dataclass
class _ObeyOrders:
    known: Floats

    def __call__(self, decisions: Batch, sets: Ints) -> Floats:
        loss, known = Kendall(), self.known[sets]
        # One known pair outweighs all the others together.
        return loss.embed(loss.decode(loss.embed(decisions) + 2 * known.shape[1] * known))


@dataclass
class _PickListed:
    loss: Factored
    embedded: Floats  # sets × options × embedding; short sets repeat their last option

    def __call__(self, decisions: Batch, sets: Ints) -> Floats:
        options = self.embedded[sets]
        costs = np.einsum("id,iod->io", self.loss.factor(decisions)[1], options)
        return options[np.arange(len(sets)), costs.argmin(axis=1)]


def _gapped_sets(loss: F1, marks: Floats) -> _Search:
    loss = replace(loss, sizes=())
    centres, set_of = _distinct(np.nan_to_num(marks, nan=0.5))
    fill = _FillGaps(loss, np.where(centres == 0.5, np.nan, centres))
    return _Search(loss, fill, centres, set_of)


def _orders(loss: Kendall, y: Any) -> _Search:
    signs = [_known_order(entry) for entry in y]
    require(np.array([len(s) == len(signs[0]) for s in signs]), "has other labels", "all the same")
    known, set_of = _distinct(np.array(signs))
    closest = _ObeyOrders(known)
    obeyed = closest(loss.decode(known), np.arange(len(known))) * known >= 0
    require(obeyed[set_of], "has orders that contradict each other", "pairs without a cycle")
    return _Search(loss, closest, known, set_of)


def _known_order(entry: Any) -> Floats:
    """For each pair i < j: 1 if i is known to come first, -1 if j is, else 0."""
    if not isinstance(entry, Before):
        ranks = np.asarray(entry, dtype=float)
        return np.nan_to_num(np.sign(ranks - ranks[:, None]))[np.triu_indices(len(ranks), 1)]
    pairs = np.array(entry.pairs, dtype=np.intp).reshape(-1, 2)
    if ((pairs < 0) | (pairs >= entry.n_labels)).any():
        raise InputError(f"{entry!r} names an unknown label. Number them from 0.")
    earlier = np.zeros((entry.n_labels, entry.n_labels))
    earlier[*pairs.T] = 1
    if (earlier * earlier.T).any():
        raise InputError(f"{entry!r} has orders that contradict each other. Remove one.")
    return (earlier - earlier.T)[np.triu_indices(entry.n_labels, 1)]


def _listed(loss: Factored, options: list[Any], counts: Ints) -> _Search:
    embedded = loss.embed(options)
    places = starts_of(counts)[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
    _, firsts, set_of = np.unique(embedded[places], axis=0, return_index=True, return_inverse=True)
    centres = (totals(embedded, counts) / counts[:, None])[firsts]
    closest = _PickListed(_unnamed(loss), embedded[places[firsts]])
    return _Search(loss, closest, centres, set_of.ravel())


def _options(entries: list[Any], also: tuple[type, ...] = ()) -> tuple[list[Any], Ints]:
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


def _with_gaps(y: Any) -> Floats | None:
    """y as a matrix, if it is one and has NaN or None in it."""
    try:
        matrix = np.asarray(y, dtype=float)
    except (TypeError, ValueError):
        return None
    return matrix if matrix.ndim == 2 and np.isnan(matrix).any() else None


def _filled(marks: Floats, decisions: Batch) -> Floats:
    return np.where(np.isnan(marks), decisions, marks)


def _distinct(rows: Floats) -> tuple[Floats, Ints]:
    unique, inverse = np.unique(rows, axis=0, return_inverse=True)
    return unique, inverse.ravel()


def _unnamed(loss: Factored) -> Factored:
    return loss.over(()) if isinstance(loss, SetLoss) else loss

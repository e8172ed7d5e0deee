"""Partial sets and rankings, whose decisions are too many to list and come from a search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.losses import F1, Factored, Hamming, Kendall, SetLoss
from adjudge.losses.base import Batch, Floats, Ints
from adjudge.losses.batches import groups, starts_of, totals
from adjudge.losses.checks import require
from adjudge.structured.partial.forms import Before, PartialLabels, filled

_MOST_WEIGHTS = 50_000_000  # items × distinct sets, in a local search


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
        self.tuning_targets = self.centres[self.set_of]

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
        return self.loss.embed(filled(self.marks[sets], decisions))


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


def gapped_sets(loss: F1, marks: Floats) -> _Search:
    loss = replace(loss, sizes=())
    centres, set_of = _distinct(np.nan_to_num(marks, nan=0.5))
    fill = _FillGaps(loss, np.where(centres == 0.5, np.nan, centres))
    return _Search(loss, fill, centres, set_of)


def orders(loss: Kendall, y: Any) -> _Search:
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


def listed(loss: Factored, options: list[Any], counts: Ints) -> _Search:
    embedded = loss.embed(options)
    places = starts_of(counts)[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
    _, firsts, set_of = np.unique(embedded[places], axis=0, return_index=True, return_inverse=True)
    centres = (totals(embedded, counts) / counts[:, None])[firsts]
    closest = _PickListed(_unnamed(loss), embedded[places[firsts]])
    return _Search(loss, closest, centres, set_of.ravel())


def _distinct(rows: Floats) -> tuple[Floats, Ints]:
    unique, inverse = np.unique(rows, axis=0, return_inverse=True)
    return unique, inverse.ravel()


def _unnamed(loss: Factored) -> Factored:
    return loss.over(()) if isinstance(loss, SetLoss) else loss

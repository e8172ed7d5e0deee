"""How many labels a set tends to hold, which no label's own votes can show.

Where every item has a label, a weak vote for one is worth more than it seems, and where most have
just one, two strong candidates are rivals. So each set's chance, with its labels independent, is
multiplied by a weight for its size.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.losses.base import Ints
from adjudge.tasks.outputs.counts import count_chances, other_count_chances
from adjudge.tasks.outputs.panel import Outputs

_MOST_ITEMS = 5_000
_STEPS = 5
_VOTED_PRIOR, _GOLD_PRIOR = 10, 1  # how many items a weight's earlier value is worth
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Sizes:
    """The weights.

    Attributes:
        weights: For each number of the labels that sources named, from 0. The last goes on.
        missed: For a set that is not empty, though no source named any of its labels.
    """

    weights: Floats
    missed: float = 0.0

    @classmethod
    def even(cls, can_be_empty: bool) -> "Sizes":
        return cls(np.array([float(can_be_empty), 1.0]))

    def joint(self, chances: Floats) -> tuple[Floats, Floats]:
        """The chance of the empty set, and items × labels × sizes from 1: the belief of F1."""
        sizes, none = np.arange(1, chances.shape[1] + 1), (1 - chances).prod(axis=1)
        by_size = other_count_chances(chances) * self._up_to(len(sizes))[1:]
        by_size *= chances[:, :, None]
        total = none * (self.weights[0] + self.missed) + by_size.sum(axis=1) @ (1 / sizes) + _TINY
        by_size /= total[:, None, None]
        return none * self.weights[0] / total, by_size

    def fitted_to_votes(self, named: Outputs) -> "Sizes":
        """By EM: how much commoner each size seems than it would be with independent labels."""
        named = named.take(np.arange(0, len(named), len(named) // _MOST_ITEMS + 1))
        if not len(named.codes):
            return self
        counts = _counts(named, 1)
        rates = np.bincount(named.codes, named.values) / len(named)
        expected = len(named) * count_chances(rates[rates > 0], counts.shape[1] - 1)
        weights = before = self._up_to(counts.shape[1] - 1)
        for _ in range(_STEPS):
            seen = weights * (1 / (counts @ weights + _TINY) @ counts)
            weights = (seen + _VOTED_PRIOR * before) / (expected + _VOTED_PRIOR)
        return Sizes(weights)

    def fitted_to_gold(self, named: Outputs, n_right: Ints, is_empty: NDArray[np.bool_]) -> "Sizes":
        """The weights under which the gold's sizes are likeliest, given their votes."""
        counts = _counts(named, len(self.weights) - 1)
        before = np.append(self._up_to(counts.shape[1] - 1), self.missed)
        counts = np.hstack([counts, counts[:, :1]])
        sizes = np.where((n_right == 0) & ~is_empty, len(before) - 1, n_right)
        seen = np.bincount(sizes, minlength=len(before))
        # Each weight has a gamma prior about its earlier value.
        weights = scale = np.where(before > 0, before, before.mean())
        for _ in range(20):
            exposure = 1 / (counts @ weights + _TINY) @ counts
            weights = (seen + _GOLD_PRIOR * (before > 0)) / (exposure + _GOLD_PRIOR / scale)
        return Sizes(weights[:-1], float(weights[-1]))

    def _up_to(self, size: int) -> Floats:
        return self.weights.take(np.arange(size + 1), mode="clip")


def _counts(named: Outputs, at_least: int) -> Floats:
    """Items × sizes from 0: the chance of each, with independent labels."""
    counts = np.zeros((len(named), named.lengths.max(initial=at_least) + 1))
    for items, entries in named.by_length():
        counts[items, : entries.shape[1] + 1] = count_chances(named.values[entries])
    return counts

"""The rows that a model is fitted on, with identical rows merged."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, row_of_entry
from adjudge.votes import Table

_DENSE_CELLS = 60_000  # below this, BLAS beats the overhead of a sparse product
_SINGLE_VOTES = 100_000
_RULE_VOTES = 10  # fewer votes than this may all be for one class by chance


def rows_needed(n_items: int, n_votes: int, n_sources: int, n_classes: int) -> int:
    """How many items a model needs to see: about a hundred votes per source and class."""
    votes = np.clip(100 * n_sources * n_classes, 150_000, 4_000_000)
    if n_sources * np.log2(n_classes + 1) <= 14:
        votes *= 8  # few distinct rows are possible, so more cost little and show rarer classes
    return min(n_items, max(int(votes * n_items / max(n_votes, 1)), 5_000))


class Sample:
    """Distinct rows of votes, and how many items cast each."""

    def __init__(self, table: Table) -> None:
        self.table, row_of_item = table.distinct()
        self.n_items, self.n_sources, self.n_classes = len(table), table.n_sources, table.n_classes
        self.counts = np.bincount(row_of_item, minlength=len(self.table)).astype(float)
        self.hot: csr_array = self.table.hot
        small = self.hot.shape[0] * self.hot.shape[1] <= _DENSE_CELLS
        # Single precision halves the time of a large fit, and its error is far below the sample's.
        self._type = np.float32 if self.hot.nnz > _SINGLE_VOTES else np.float64
        typed = self.hot.astype(self._type, copy=False)
        self._forward = typed.toarray(order="F") if small else typed
        self._backward = self._forward.T

        self.used: Floats = (self._backward @ self.counts).reshape(-1, self.n_classes)
        self.cast: Floats = self.used.sum(axis=1)
        self.votes_per_item = max(float(self.cast.sum()) / self.n_items, 1.0)
        # A rule names one class or stays silent, so it speaks through when it fires.
        one_sided = ((self.used > 0).sum(axis=1) == 1) & (self.cast < self.n_items)
        busy = self.cast >= _RULE_VOTES
        among_rules = self.cast[one_sided & busy].sum() > self.cast.sum() / 2
        self.is_rule: NDArray[np.bool_] = one_sided & (busy | among_rules)
        # How much rests on rules that nothing checks: three other votes on each item would.
        checks = self.cast[~self.is_rule].sum() / self.n_items
        unchecked = np.clip((3 - checks) / 2, 0, 1)
        self.rule_share = float(unchecked * self.cast[self.is_rule].sum() / max(self.cast.sum(), 1))

    def score(self, tables: Floats) -> Floats:
        """Classes × rows: the sum of what each vote adds, by sources × votes × classes tables."""
        flat = tables.reshape(-1, tables.shape[-1]).astype(self._type, copy=False)
        return np.ascontiguousarray((self._forward @ flat).T)

    def count(self, belief: Floats) -> Floats:
        """Sources × votes × classes: how often each vote was cast on items of each class."""
        totals = self._backward @ np.multiply(belief, self.counts, dtype=self._type).T
        return totals.astype(float, copy=False).reshape(self.n_sources, self.n_classes, -1)

    @cached_property
    def row_of_vote(self) -> NDArray[np.intp]:
        return row_of_entry(self.hot)

    @cached_property
    def class_scale(self) -> Floats:
        """Even places for the classes on a line, where those confused with each other lie close.

        Read from the votes, this orders "low", "medium" and "high" as well as numbers.
        """
        k = self.n_classes
        tallies = self.score(np.broadcast_to(np.eye(k), (self.n_sources, k, k)))
        together = (tallies * self.counts) @ tallies.T + 1e-6
        size = np.sqrt(together.sum(axis=0))
        places = np.linalg.eigh(together / np.outer(size, size))[1][:, -2] / size
        gaps = np.round(places[:, None] - places, 9)
        ranks = np.sign(gaps).sum(axis=1)
        return ranks / max(float(ranks.std()), 1)

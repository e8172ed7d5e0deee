"""The rows that a model is fitted on, with identical rows merged."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, diagonal_tables, normalised, row_of_entry
from adjudge.votes import Table

_DENSE_CELLS = 60_000  # below this, BLAS beats the overhead of a sparse product
_SINGLE_VOTES = 100_000
_RULE_VOTES = 10  # fewer votes than this may all be for one class by chance


def rows_needed(n_items: int, n_votes: int, n_sources: int, n_classes: int) -> int:
    """How many items a model needs to see: about a hundred votes per source and class."""
    least = 150_000 * min(1, 4 / n_classes)  # the work on an item grows with the classes
    votes = np.clip(100 * n_sources * n_classes, least, 4_000_000)
    if n_sources * np.log2(n_classes + 1) <= 14:
        votes *= 8  # few distinct rows are possible, so more cost little and show rarer classes
    return min(n_items, max(int(votes * n_items / max(n_votes, 1)), 5_000))


class Sample:
    """Distinct rows of votes, and how many items cast each."""

    def __init__(self, table: Table, counts: Floats | None = None) -> None:
        """With `counts`, the rows are distinct already."""
        if counts is None:
            table, row_of_item = table.distinct()
            counts = np.bincount(row_of_item, minlength=len(table)).astype(float)
        self.table, self.counts, self.n_items = table, counts, float(counts.sum())
        self.n_sources, self.n_classes = table.n_sources, table.n_classes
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
        # A rule always casts the same vote or stays silent, so it speaks through when it fires.
        self.squares = self.used
        if (self.hot.data < 1).any():
            self.squares = (self.counts @ self.hot.astype(float).power(2)).reshape(self.used.shape)
        is_constant = (self.used**2).sum(axis=1) >= (1 - 1e-6) * self.cast * self.squares.sum(
            axis=1
        )
        one_sided = is_constant & (self.cast > 0) & (self.cast < self.n_items - 0.5)
        # A source with few votes is a rule only where far more are one-sided than by chance.
        shares = normalised(self.used.sum(axis=0) + 1)
        by_chance = self.cast @ np.minimum((shares ** self.cast[:, None]).sum(axis=1), 1)
        is_busy = self.cast >= _RULE_VOTES
        among_rules = (
            self.cast @ one_sided > (self.cast.sum() + by_chance) / 2
            or self.cast @ (one_sided & is_busy) > self.cast.sum() / 2
        )
        self.is_rule: NDArray[np.bool_] = one_sided & (is_busy | among_rules)

    def score(self, tables: Floats, offset: Floats | None = None) -> Floats:
        """Classes × rows: the sum of what each vote adds, by sources × votes × classes tables."""
        flat = tables.reshape(-1, tables.shape[-1]).astype(self._type, copy=False)
        scores = np.ascontiguousarray((self._forward @ flat).T)
        if offset is not None:
            scores += offset.astype(self._type)[:, None]
        return scores

    def count(self, belief: Floats) -> Floats:
        """Sources × votes × classes: how often each vote was cast on items of each class."""
        totals = self._backward @ np.multiply(belief, self.counts, dtype=self._type).T
        return totals.astype(float, copy=False).reshape(self.n_sources, self.n_classes, -1)

    def first_belief(self, weights: Floats) -> Floats:
        """Classes × rows shares of the weighted vote, from which EM starts.

        Where rules name only some classes, silence stands for the others.
        """
        unnamed = self.used.sum(axis=0) == 0
        base = 0.02 * normalised(weights @ self.used + 1) + 0.1 * unnamed / max(unnamed.sum(), 1)
        return normalised(self.score(diagonal_tables(weights, self.n_classes), base))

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

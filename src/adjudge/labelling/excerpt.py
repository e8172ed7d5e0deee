"""The few items that fitting and auditing look at: a seeded sample, and the gold.

Both are picked item by item, so a table in parts gives the same excerpt as the whole.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.geometry import MAX_REFERENCES
from adjudge.aggregate.protocol import Evidence
from adjudge.aggregate.sample import rows_needed
from adjudge.votes import Table, Votes, hash_ids


@dataclass(frozen=True, eq=False)
class FitSample:
    """Some items of a table, among them all its gold.

    Attributes:
        votes: The items, with their gold.
        evidence: Their votes and features.
        sampled: Which rows belong to the sample.
        sample_keys: The lot of each of those rows. The lowest lots are a smaller random sample.
        n_items: How many items the whole table has.
        n_votes: How many votes it has.
        voted_for: Tells which classes get a vote anywhere in the whole table.
    """

    votes: Votes
    evidence: Evidence
    sampled: NDArray[np.intp]
    sample_keys: NDArray[np.uint64]
    n_items: int
    n_votes: int
    voted_for: Callable[[], NDArray[np.bool_]]

    def sample_rows(self, at_most: int, *, with_gold: bool = True) -> NDArray[np.intp]:
        """A random sample of the rows, in a random order."""
        rows, sample_keys = self.sampled, self.sample_keys
        if not with_gold:
            unknown = np.ones(len(self.evidence), dtype=bool)
            unknown[self.votes.gold.rows] = False
            rows, sample_keys = rows[unknown[rows]], sample_keys[unknown[rows]]
        first = (
            np.argpartition(sample_keys, at_most)[:at_most]
            if len(sample_keys) > at_most
            else slice(None)
        )
        return rows[first][np.argsort(sample_keys[first])]

    def sample(self, at_most: int | None = None) -> Evidence:
        """The whole sample in input order, or a part of it in a random order."""
        if at_most is not None:
            return self.evidence.take(self.sample_rows(at_most))
        is_all = len(self.sampled) == len(self.evidence)
        return self.evidence if is_all else self.evidence.take(self.sampled)


def draw_sample_keys(items: NDArray[Any], seed: int) -> NDArray[np.uint64]:
    """A random number for each item, independent of the order in which gold is learned from."""
    return hash_ids(items, ~seed)


def last_lot(n_items: int, n_votes: int, n_sources: int, n_classes: int, features: bool) -> int:
    """The highest lot that is still in the sample."""
    wanted = rows_needed(n_items, n_votes, n_sources, n_classes)
    wanted = max(wanted, MAX_REFERENCES * features)
    return min(2**64 * wanted // max(n_items, 1), 2**64 - 1)


def compact(table: Table, n_items: int, n_votes: int) -> Table:
    """Some rows of a table of this size, in the sparse layout if hardly any cell holds a vote.

    Every step would otherwise scan the abstentions again.
    """
    return table.sparse() if 50 * n_votes < n_items * table.n_sources else table


def whole(votes: Votes, features: Floats | None, seed: int) -> FitSample:
    """The excerpt of a table in memory, which need not copy anything out of it."""
    head = votes.table.take(slice(200))  # which spares a scan of all the cells
    table = compact(votes.table, len(head), head.n_votes)
    shape = votes.n_items, table.n_votes, votes.n_sources, len(votes.classes)
    sample_keys = draw_sample_keys(votes.items, seed)
    sampled = np.flatnonzero(sample_keys <= np.uint64(last_lot(*shape, features is not None)))
    evidence = Evidence(table, features)
    return FitSample(votes, evidence, sampled, sample_keys[sampled], *shape[:2], table.voted_for)

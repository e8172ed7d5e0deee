"""The items that fitting and auditing look at: a seeded sample, and the gold.

Both are picked item by item, so a table in parts gives the same sample as the whole.
"""

from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from adjudge.losses.base import Ints
from adjudge.votes import Gold, hash_ids


class ItemRows(Protocol):
    """Anything with an entry for each item, such as a one-dimensional array."""

    def __len__(self) -> int: ...

    def take(self, rows: Any, /) -> Self: ...


EvidenceT = TypeVar("EvidenceT", bound=ItemRows)


@dataclass(frozen=True, eq=False)
class FitSample(Generic[EvidenceT]):
    """Some rows of a table, among them all its gold. In memory, they are all its rows.

    Attributes:
        evidence: The votes on those rows, and any features.
        gold: The known answers, by those rows.
        sampled: The rows that belong to the random sample.
        keys: The sample key of each of them. The lowest keys make a smaller random sample.
        n_items: How many items the whole table has.
        n_votes: How many votes it has.
        places: Where each row stands in the whole table; None if this is the whole table.
    """

    evidence: EvidenceT
    gold: Gold
    sampled: Ints
    keys: NDArray[np.uint64]
    n_items: int
    n_votes: int
    places: Ints | None = None

    def random_rows(self, at_most: int, *, without: Ints | None = None) -> Ints:
        """A random sample of the rows, in a random order."""
        rows, keys = self.sampled, self.keys
        if without is not None:
            is_allowed = np.ones(len(self.evidence), dtype=bool)
            is_allowed[without] = False
            rows, keys = rows[is_allowed[rows]], keys[is_allowed[rows]]
        lowest = np.argpartition(keys, at_most)[:at_most] if len(keys) > at_most else slice(None)
        return rows[lowest][np.argsort(keys[lowest])]

    def random_evidence(self, at_most: int | None = None) -> EvidenceT:
        """The whole sample in input order, or a part of it in a random order."""
        if at_most is not None:
            return self.evidence.take(self.random_rows(at_most))
        is_all = len(self.sampled) == len(self.evidence)
        return self.evidence if is_all else self.evidence.take(self.sampled)

    def in_table(self, rows: Ints) -> Ints:
        """Where these rows stand in the whole table."""
        return rows if self.places is None else self.places[rows]


def sample_keys(items: NDArray[Any], seed: int) -> NDArray[np.uint64]:
    """A random number for each item, independent of the order in which an audit is drawn."""
    return hash_ids(items, ~seed)


def gold_among(gold: Gold, rows: Ints) -> Gold:
    """The known answers for some rows, numbered by their places in `rows`."""
    places = np.flatnonzero(np.isin(rows, gold.rows))
    order = np.argsort(gold.rows)
    found = gold.take(order[np.searchsorted(gold.rows, rows[places], sorter=order)])
    return replace(found, rows=places)

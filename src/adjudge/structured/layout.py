"""Embeddings of a batch as one table, so that every learner sees a plain regression problem.

The table has a row for each row of features: an item, or one of its positions, cells or edges.
Either way, reading it row by row gives the items' embeddings end to end.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from adjudge.losses.base import Batch, Floats, Ints
from adjudge.losses.batches import rows_of, totals, unjoin


@dataclass(frozen=True, eq=False)
class Layout:
    """How the rows of a table divide among the items."""

    lengths: Ints  # rows of each item
    shapes: Ints  # shape of each item's embedding

    @classmethod
    def by_item(cls, n_items: int, shape: tuple[int, ...]) -> Self:
        """One row for each item."""
        return cls(np.ones(n_items, dtype=np.intp), np.tile(shape, (n_items, 1)))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def sizes(self) -> Ints:
        return self.shapes.prod(axis=1)

    def take(self, items: Ints) -> tuple[Self, Ints]:
        """The layout of some of the items, and their rows."""
        return type(self)(self.lengths[items], self.shapes[items]), rows_of(self.lengths, items)

    def dots(self, left: Floats, right: Floats) -> Floats:
        """The inner product of two tables within each item."""
        return totals(np.einsum("rd,rd->r", left, right), self.lengths)

    def spread(self, values: Floats) -> Floats:
        """A value for each item, as a column with a value for each row."""
        return np.repeat(values, self.lengths)[:, None]

    def batch(self, table: Floats, *, ragged: bool) -> Batch:
        """The table as losses take it: a list of arrays, or one array with an entry per item."""
        if ragged or not len(self):
            return unjoin(table.ravel(), self.shapes, like=[]) if ragged else table
        return table.reshape(len(self), *self.shapes[0])


@dataclass(frozen=True, eq=False)
class Point:
    """A table, and for chains a flattened tags × tags matrix that goes with it.

    For scores, that matrix is the links, shared by all items. For an embedding or a belief, it
    counts transitions, with a row for each item or one for their sum. Otherwise it is empty.
    """

    table: Any
    pairs: Floats

    @classmethod
    def of(cls, table: Floats) -> Self:
        return cls(table, np.zeros((1, 0)))


@dataclass(frozen=True, eq=False)
class Truth(Point):
    """The embedded outputs that a surrogate is measured against."""

    layout: Layout
    weights: Floats | None = None  # of the items, if they differ

    @cached_property
    def item_weights(self) -> Floats:
        return np.ones(len(self.layout)) if self.weights is None else self.weights

    @cached_property
    def row_weights(self) -> Floats:
        return np.repeat(self.item_weights, self.layout.lengths)

    def total(self, values: Floats) -> Any:
        """The weighted sum of a value for each item. Without weights, any partial sums will do."""
        if self.weights is None or not values.size:
            return values.sum(axis=0, dtype=float)
        return self.weights @ values

    def take(self, items: Ints) -> tuple[Self, Ints]:
        """The truth of some of the items, and their rows."""
        layout, rows = self.layout.take(items)
        weights = None if self.weights is None else self.weights[items]
        return type(self)(self.table[rows], self.pairs[items], layout, weights), rows

    def score(self, scores: Point, point: Point | None = None) -> Floats:
        """⟨scores, φ⟩ for each item's truth, or for another point laid out like it."""
        point = point or self
        return self.layout.dots(scores.table, point.table) + point.pairs @ scores.pairs[0]

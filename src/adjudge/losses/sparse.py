"""Probabilities over many classes, of which each item singles out only a few."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from adjudge.losses.base import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class SparseProba:
    """The items × classes matrix `excess + outer(rest, base)`, where no term is negative.

    Its methods take time in proportion to the entries of `excess`, whatever the number of classes.
    """

    excess: "csr_array"
    rest: Floats
    base: Floats

    def __len__(self) -> int:
        return len(self.rest)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, excess=self.excess[rows], rest=self.rest[rows])

    @cached_property
    def rows(self) -> Ints:
        """The item of each entry of `excess`."""
        return np.repeat(np.arange(len(self)), np.diff(self.excess.indptr))

    def toarray(self) -> Floats:
        proba = np.outer(self.rest, self.base)
        proba[self.rows, self.excess.indices] += self.excess.data
        return proba

    def mean_of(self, at_entries: Floats, under_base: Floats | float) -> Floats:
        """Each item's mean of a function of the class.

        Give the function's value at each entry of `excess`, and its sum weighted by `base`.
        """
        listed = np.bincount(self.rows, self.excess.data * at_entries, len(self))
        return listed + self.rest * under_base

    def at(self, codes: Ints) -> Floats:
        """Each item's probability of one class."""
        return self.mean_of(self.excess.indices == codes[self.rows], self.base[codes])

    def scaled(self, by_class: Floats) -> Self:
        excess = self.excess.copy()
        excess.data *= by_class[excess.indices]
        return replace(self, excess=excess, base=self.base * by_class)

    def argmax(self, tolerance: float = 1e-12) -> tuple[Ints, Floats]:
        """The first class within the tolerance of each item's largest value, and that value."""
        rows, classes, usual = self.rows, self.excess.indices, self.base.argmax()
        values = self.excess.data + self.rest[rows] * self.base[classes]
        unlisted = self.rest * self.base[usual]
        np.maximum.at(largest := unlisted.copy(), rows, values)
        codes = np.where(unlisted >= largest - tolerance, usual, len(self.base))
        leads = np.flatnonzero(values >= largest[rows] - tolerance)
        np.minimum.at(codes, rows[leads], classes[leads].astype(np.intp))
        return codes, largest

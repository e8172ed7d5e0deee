"""Probabilities as votes.

The models read a soft vote as shares of a hard one, so a source whose probabilities all lie near
even would hardly be heard, however well it ranks the classes. Each source is therefore sharpened
until it is decisive. What that loses, how sure it was, comes back as one more source: the product
of all their probabilities, which is the right belief if they are calibrated and independent.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from adjudge.aggregate.arrays import Floats, normalised, row_of_entry, softmax
from adjudge.aggregate.protocol import Believer, Evidence, Learner, Lesson
from adjudge.votes import SparseTable, Table

_DECISIVE = 0.95  # the mean probability of a source's likeliest class
_POWERS = 1.6 ** np.arange(12)
_MAX_WEIGHTS = 100_000  # that are looked at to choose the powers


@dataclass(frozen=True, eq=False)
class Sharpener:
    """Each source's power and mean vote (sources × classes), and the power of their product."""

    powers: Floats
    usual: Floats
    product_power: float = 1.0

    @classmethod
    def for_table(cls, table: Table) -> "Sharpener | None":
        """None where most votes are hard, or name a set of classes."""
        if not isinstance(table, SparseTable) or 2 * (table.hot.data < 1).sum() <= table.hot.nnz:
            return None
        table = table.take(slice(None, None, table.hot.nnz // _MAX_WEIGHTS + 1))
        ratios, firsts, source = _against_top(table)
        if (ratios == 1).all():
            return None
        m, voter = table.n_sources, source[firsts]
        tops = np.array(
            [np.bincount(voter, 1 / np.add.reduceat(ratios**p, firsts), m) for p in _POWERS]
        )
        # Ties stay ties under any power, so the aim is a share of what can be reached.
        powers = _POWERS[(tops >= _DECISIVE * tops[-1]).argmax(axis=0)]
        plain = cls(powers, normalised(table.hot.sum(axis=0).reshape(m, -1) + 1e-9, axis=1))
        logits = plain._product(table)
        scales = _POWERS / _POWERS[4]
        sure = np.array([softmax(scale * logits).max(axis=0).sum() for scale in scales])
        return replace(plain, product_power=float(scales[(sure >= _DECISIVE * sure[-1]).argmax()]))

    def __call__(self, table: Table) -> Table:
        """The sharpened votes, with the product as a last source."""
        hot = table.hot
        ratios, firsts, source = _against_top(table)
        weights = ratios ** self.powers[source]
        weights /= _each_weight(np.add, weights, firsts)
        product = softmax(self.product_power * self._product(table)).T
        product *= (product > 1e-4) & (np.diff(hot.indptr) > 0)[:, None]
        parts = csr_array((weights, hot.indices, hot.indptr), hot.shape), csr_array(product)
        return SparseTable(hstack(parts, format="csr"), table.n_classes)

    def _product(self, table: Table) -> Floats:
        """Classes × items log-odds, in which the class balance counts only once."""
        hot, (m, k) = table.hot, self.usual.shape
        logs = csr_array((np.log1p(1e3 * hot.data), hot.indices % k, hot.indptr), (len(table), k))
        voters = csr_array((hot.data, hot.indices // k, hot.indptr), (len(table), m))
        balances = voters @ np.log(self.usual + 0.02) - np.log(self.usual.mean(axis=0))
        return (logs.toarray() - balances).T


@dataclass(frozen=True, eq=False)
class SoftModel:
    sharpener: Sharpener
    model: Believer

    def believe(self, table: Table, features: Floats | None = None) -> Floats:
        return self.model.believe(self.sharpener(table), features)


@dataclass(eq=False)
class SoftLearner:
    sharpener: Sharpener
    learner: Learner
    uses_gold: bool = True

    def learn(self, known: Evidence, answers: NDArray[Any]) -> Lesson:
        lesson = self.learner.learn(replace(known, table=self.sharpener(known.table)), answers)
        return replace(lesson, believer=SoftModel(self.sharpener, lesson.believer))


def _against_top(table: Table) -> tuple[Floats, NDArray[np.intp], NDArray[np.intp]]:
    """Each weight over the largest in its vote, where each vote starts, and each one's source."""
    hot = table.hot
    source = hot.indices // table.n_classes
    row = row_of_entry(hot)
    firsts = np.flatnonzero(np.diff(row * table.n_sources + source, prepend=-1))
    return hot.data / _each_weight(np.maximum, hot.data, firsts), firsts, source


def _each_weight(combine: np.ufunc, weights: Floats, firsts: NDArray[np.intp]) -> Floats:
    """For each weight, those of its vote combined."""
    return np.repeat(combine.reduceat(weights, firsts), np.diff(firsts, append=len(weights)))

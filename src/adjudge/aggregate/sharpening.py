"""Probabilities, made into votes that the model can hear.

The model reads a soft vote as shares of a hard one, so a source whose probabilities all lie near
even would hardly be heard, however well it ranks the classes. Each source is therefore sharpened
until it is decisive. The product of all their probabilities joins as one more source: it is the
right belief if they are calibrated and independent.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from adjudge.aggregate.arrays import Floats, normalised, softmax
from adjudge.votes import SparseTable, Table

_DECISIVE = 0.95  # the mean probability of a source's likeliest class
_POWERS = 1.6 ** np.arange(12)
_MAX_WEIGHTS = 100_000  # that are looked at to choose the powers
_HARD_CERTAINTY = 0.4  # a hard vote then has odds of 16 to 1 over each other class
_LEAST = 1e-3  # a probability that is as good as none


@dataclass(frozen=True, eq=False)
class Sharpener:
    """Each source's power and mean vote (sources × classes), and the power of their product.

    In that product each source has the exponent `certainty`, which is 1 unless it votes hard.
    """

    powers: Floats
    usual: Floats
    product_power: float = 1.0
    certainty: Floats | float = 1.0

    @classmethod
    def for_table(cls, table: Table) -> "Sharpener | None":
        """None where most votes are hard, or name a set of classes."""
        if not isinstance(table, SparseTable) or 2 * (table.hot.data < 1).sum() <= table.hot.nnz:
            return None
        table = thinned(table)
        ratios, firsts, source = _against_top(table)
        if (ratios == 1).all():
            return None
        m, voter, logs = table.n_sources, source[firsts], np.log(ratios)
        totals = (np.add.reduceat(np.exp(np.maximum(p * logs, -50)), firsts) for p in _POWERS)
        tops = np.array([np.bincount(voter, 1 / total, m) for total in totals])
        # Ties stay ties under any power, so the aim is a share of what can be reached.
        powers = _POWERS[(tops >= _DECISIVE * tops[-1]).argmax(axis=0)]
        usual = normalised(table.hot.sum(axis=0).reshape(m, -1) + 1e-9, axis=1)
        is_soft = np.bincount(source, ratios < 1, m) > 0
        plain = cls(powers, usual, certainty=np.where(is_soft, 1, _HARD_CERTAINTY))
        logits = plain._product(table)
        scales = _POWERS / _POWERS[4]
        sure = np.array([softmax(scale * logits).max(axis=0).sum() for scale in scales])
        return replace(plain, product_power=float(scales[(sure >= _DECISIVE * sure[-1]).argmax()]))

    def __call__(self, table: Table) -> Table:
        """The sharpened votes, with the product as a last source."""
        hot = table.hot
        ratios, firsts, source = _against_top(table)
        weights = np.log(ratios) * self.powers.astype(ratios.dtype).take(source)
        weights = np.exp(np.maximum(weights, -50)) * (weights > np.log(_LEAST))
        weights /= _each_weight(np.add, weights, firsts)
        sharp = csr_array((weights, hot.indices, hot.indptr), hot.shape, copy=True)
        sharp.eliminate_zeros()
        product = softmax(self.product_power * self._product(table)).T
        product *= (product > _LEAST) & (np.diff(hot.indptr) > 0)[:, None]
        parts = sharp, csr_array(product.astype(weights.dtype))
        return SparseTable(hstack(parts, format="csr"), table.n_classes)

    def _product(self, table: Table) -> Floats:
        """Classes × items log-odds, in which the class balance counts only once."""
        hot, k = table.hot, table.n_classes
        balances = hot @ np.repeat(np.log(self.usual + 0.02), k, axis=0)
        logits = (
            weighted_logs(log_votes(table), self.certainty * np.ones(table.n_sources)) - balances.T
        )
        return logits + np.log(self.usual.mean(axis=0))[:, None]


def thinned(table: Table) -> Table:
    """Enough of the rows to see how each source spreads its probabilities."""
    return table.take(slice(None, None, table.hot.nnz // _MAX_WEIGHTS + 1))


def log_votes(table: Table) -> csr_array:
    """Like `hot`, with the log-odds of each probability against none."""
    hot = table.hot
    return csr_array((np.log1p(hot.data / _LEAST), hot.indices, hot.indptr), hot.shape)


def weighted_logs(logs: csr_array, weights: Floats) -> Floats:
    """Classes × items: the sources' `log_votes`, summed with a weight for each source."""
    k = logs.shape[1] // len(weights)
    parts = np.repeat(weights, k), np.tile(np.arange(k), len(weights)), np.arange(logs.shape[1] + 1)
    return (logs @ csr_array(parts, shape=(logs.shape[1], k))).toarray().T


def _against_top(table: Table) -> tuple[Floats, NDArray[np.intp], NDArray[np.intp]]:
    """Each weight over the largest in its vote, where each vote starts, and each one's source."""
    hot = table.hot
    source = hot.indices // table.n_classes
    starts = np.ones(hot.nnz + 1, dtype=bool)
    starts[1:-1] = source[1:] != source[:-1]
    starts[hot.indptr] = True
    firsts = np.flatnonzero(starts[:-1])
    return hot.data / _each_weight(np.maximum, hot.data, firsts), firsts, source


def _each_weight(combine: np.ufunc, weights: Floats, firsts: NDArray[np.intp]) -> Floats:
    """For each weight, those of its vote combined."""
    return np.repeat(combine.reduceat(weights, firsts), np.diff(firsts, append=len(weights)))

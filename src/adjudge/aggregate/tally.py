"""Models in which a vote speaks only for the class that it names.

Their cost follows the votes cast and not the number of classes, so they serve as majority vote,
and as the default model where there are too many classes to learn which is confused with which.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate import laplace
from adjudge.aggregate.arrays import Floats, largest, normalised, row_of_entry
from adjudge.aggregate.dependence import Agreement
from adjudge.aggregate.protocol import Evidence, FitResult
from adjudge.aggregate.sample import Sample
from adjudge.losses.sparse import SparseProba
from adjudge.votes import Table

_STEPS = 10
_PRIOR_VOTES = 5  # how many votes' worth of the usual skill each source starts with
_STATED_ITEMS = 25
_CONFUSED = 0.05  # the chance, beyond luck, that two departures from a class go to the same one
_OWN_SPREADS = 0.02, 0.06, 0.3  # priors on how far the gold may rescale one source
_REWEIGHED = 40  # the gold adjusts the weights of this many of the busiest sources
_OUTLIER = 3.0  # the most log-odds that a gold item counts with, as a multiple of the median
_MAX_CELLS = 200_000  # of gold items × candidate classes
_LEAST = 1e-6  # keeps every named class among an item's candidates


@dataclass(frozen=True, eq=False)
class Tally:
    """A class's mass is its `base`, plus the weights of its votes or times their exponential."""

    weights: Floats  # sources × classes, all positive
    base: Floats
    log_odds: bool

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        return self.sparse_proba(table).toarray()

    def sparse_proba(self, table: Table) -> SparseProba:
        """The same without a column for every class."""
        excess, rest = table.hot @ self._spread, np.ones(len(table))
        rows = row_of_entry(excess)
        if self.log_odds:
            peak = _row_maxima(excess)
            rest = np.exp(-peak)
            excess.data = self.base[excess.indices] * (
                np.exp(excess.data - peak[rows]) - rest[rows]
            )
        total = rest * self.base.sum() + np.bincount(rows, excess.data, len(table))
        excess.data /= total[rows]
        return SparseProba(excess, rest / total, self.base)

    @cached_property
    def _spread(self) -> csr_array:
        size, k = self.weights.size, len(self.base)
        parts = (
            self.weights.ravel(),
            np.arange(size, dtype=np.int32) % k,
            np.arange(size + 1, dtype=np.int32),
        )
        return csr_array(parts, shape=(size, k))


def majority(n_sources: int, n_classes: int) -> Tally:
    """Beliefs are shares of the vote, and even where there is none."""
    return Tally(np.ones((n_sources, n_classes)), np.full(n_classes, 1e-9), log_odds=False)


class TallyLearner:
    """Each source knows the answer with its own probability, and else guesses by its own habit.

    This is the model of Hovy et al. (2013). A vote for a source's favourite guess counts for less.
    """

    uses_gold = True

    def __init__(self, sample: Sample, class_balance: Floats | None = None) -> None:
        self.sample = sample
        # A stated balance is rough, so it counts for a few items of each class.
        stated = (
            0.0 if class_balance is None else _STATED_ITEMS * len(class_balance) * class_balance
        )
        self._prior_sizes = 1 + stated
        hot, k = sample.hot, sample.n_classes
        cells = sample.row_of_vote * k + hot.indices % k
        candidates, self._candidate_of_vote = np.unique(cells, return_inverse=True)
        self._row, self._class = np.divmod(candidates, k)
        self._cast = hot.data * sample.counts[sample.row_of_vote]

        agreement = Agreement(sample)
        cautious = self._fit(agreement.weights_before_belief())
        self.prior = self._fit(agreement.weights_given_accuracy(self._accuracy(cautious)))

    def _fit(self, independence: Floats) -> Tally:
        """Steps on the cells that hold a vote, which are few among sources × classes."""
        sample, (m, k) = self.sample, self.sample.used.shape
        cells, cell_of_vote = np.unique(sample.hot.indices, return_inverse=True)
        (source, vote), used = np.divmod(cells, k), sample.used.ravel()[cells]
        balance = normalised(independence @ sample.used + 1)
        weights = independence[source]
        for step in range(_STEPS):
            base = balance if step else balance * 0.01
            right, sizes = self._hits(weights[cell_of_vote], base, log_odds=step > 0)
            hits, balance = np.bincount(cell_of_vote, right), normalised(sizes + self._prior_sizes)
            usual = (hits.sum() + 1) / (sample.cast.sum() + 2)
            n_right = np.bincount(source, hits, m)
            accuracy = (n_right + _PRIOR_VOTES * usual) / (sample.cast + _PRIOR_VOTES)
            # A rule has one class to name, which is no habit of guessing.
            misses, usual_habit = (used - hits) * ~sample.is_rule[source], 2 * k * balance
            total = np.bincount(source, misses, m) + 2 * k
            luck = (np.bincount(source, misses * balance[vote], m) + usual_habit @ balance) / total
            knows = np.clip((accuracy - luck) / (1 - luck), 0.01, 0.99)
            odds = knows / (1 - knows) * total
            weights = independence[source] * np.log1p(odds[source] / (misses + usual_habit[vote]))
        table = independence[:, None] * np.log1p(odds[:, None] / usual_habit)
        table[source, vote] = weights
        return Tally(table, balance, log_odds=True)

    def _hits(self, weights: Floats, base: Floats, *, log_odds: bool) -> tuple[Floats, Floats]:
        """Given each vote's weight: how many of its like are right, and the items by class."""
        sample, n = self.sample, len(self.sample.counts)
        scores, own = (
            np.bincount(self._candidate_of_vote, sample.hot.data * weights),
            base[self._class],
        )
        mass = own * np.exp(np.minimum(scores, 500)) if log_odds else own + scores
        proba = mass / (base.sum() + np.bincount(self._row, mass - own, n))[self._row]
        sizes = np.bincount(self._class, proba * sample.counts[self._row], sample.n_classes)
        return self._cast * proba[self._candidate_of_vote], sizes

    def _accuracy(self, tally: Tally) -> Floats:
        cells, (m, k) = self.sample.hot.indices, tally.weights.shape
        right = self._hits(tally.weights.ravel()[cells], tally.base, log_odds=True)[0]
        return np.bincount(cells // k, right, m) / np.maximum(self.sample.cast, 1)

    def misses_confusions(self) -> bool:
        """Whether a source that departs from a class tends to go to the same other one."""
        sample, k = self.sample, self.sample.n_classes
        source, vote = np.divmod(sample.hot.indices.astype(np.int64), k)
        best = self.prior.sparse_proba(sample.table).argmax()[0][sample.row_of_vote]
        departs = self._cast * (vote != best)
        origins = source * k + best
        cells = np.unique(origins * k + vote, return_inverse=True)[1]
        alike, pairs = (np.bincount(groups, departs) for groups in (cells, origins))
        repeats, chances = alike @ alike - departs @ departs, pairs @ pairs - departs @ departs
        by_luck = self.prior.base @ self.prior.base * k / (k - 1)
        return bool(repeats > (min(by_luck, 2 / k) + _CONFUSED) * chances + 10)

    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> FitResult:
        """Rescale all the weights, and those of the busiest sources, to fit the gold."""
        tally, k = self.prior, self.sample.n_classes
        if not len(answers):
            return FitResult(tally)
        width = int(np.diff(known.table.hot.indptr).max()) + 1
        answers = answers[: _MAX_CELLS // width]
        votes = known.table.take(slice(len(answers))).hot.tocoo()
        n, source = len(answers), votes.col // k
        busy = largest(np.bincount(source, votes.data, len(tally.weights)), _REWEIGHED)

        # Each named class takes a slot of its item, and the last slot stands for all the others.
        cells, cell_of_vote = np.unique(
            votes.row.astype(np.intp) * k + votes.col % k, return_inverse=True
        )
        row, named = np.divmod(cells, k)
        slot = np.arange(len(cells)) - np.searchsorted(row, row)
        mass, truth = np.full((slot.max(initial=0) + 2, n), 1e-200), np.full(n, -1)
        mass[slot, row] = tally.base[named]
        mass[-1] = np.maximum(1 - mass.sum(axis=0), 1e-12)
        truth[row[named == answers[row]]] = slot[named == answers[row]]
        counts = np.zeros_like(mass)
        counts[truth, np.arange(n)] = 1

        column = np.full(len(tally.weights), len(busy))
        column[busy] = np.arange(len(busy))
        design = np.zeros((*mass.shape, len(busy) + 1))
        strength = votes.data * tally.weights.ravel()[votes.col]
        np.add.at(design, (slot[cell_of_vote], votes.row, column[source]), strength)
        design[:, :, -1] = design.sum(axis=2)
        # One wrong item with a heap of dependent votes would otherwise bring every weight to zero.
        tops = design[:, :, -1].max(axis=0)
        if tops.any():
            design /= np.maximum(tops / (_OUTLIER * np.median(tops[tops > 0])), 1)[:, None]
        spreads = [np.append(np.full(len(busy), own), 0.3) for own in _OWN_SPREADS]
        change = laplace.average(design, np.log(mass) + design[:, :, -1], counts, spreads)[0]

        factors = np.full(len(tally.weights), 1 + change[-1])
        factors[busy] += change[:-1]
        weights = np.maximum(tally.weights * factors[:, None], _LEAST)
        return FitResult(Tally(weights, tally.base, log_odds=True))


def _row_maxima(matrix: csr_array) -> Floats:
    maxima = np.zeros(matrix.shape[0])
    filled = np.flatnonzero(np.diff(matrix.indptr))
    maxima[filled] = np.maximum.reduceat(matrix.data, matrix.indptr[filled])
    return maxima

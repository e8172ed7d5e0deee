"""Which sources err together, and how far each should count in consequence."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, largest, normalised
from adjudge.aggregate.sample import Sample

_MAX_SOURCES = 256  # pairs are counted among the busiest; the rest overlap too little to tell
_TELLING_VOTES = 50  # good workers who share a short batch of items may be identical by chance


class Pairs(NamedTuple):
    """How often each pair of sources vote on the same item, and how often alike.

    The arrays may have leading axes, for a batch of tables.
    """

    both: Floats  # sources × sources
    same: Floats  # sources × sources
    is_rule: NDArray[np.bool_]  # sources

    def correlation(self, counts: Floats, sizes: Floats) -> Floats:
        """Sources × sources: the correlation of the votes among items of one class.

        `counts` is sources × votes × classes, and `sizes` counts the items of each class.
        """
        *batch, n_votes, k = counts.shape
        shares, rules = normalised(sizes, axis=-1)[..., None, None, :], self.is_rule
        habits = (normalised(counts + 1e-3, axis=-2) * np.sqrt(shares)).reshape(*batch, n_votes * k)
        excess = self.same - self.both * (habits @ habits.mT)
        if rules.any():
            # Rules always agree or always differ; what they can share is when they fire.
            fires = (counts / np.sqrt(sizes + 1e-9)[..., None, None, :]).reshape(habits.shape)
            rows, columns = rules[..., :, None], rules[..., None, :]
            among_rules = (self.same - fires @ fires.mT) * (rows & columns)
            excess = np.where(rows | columns, among_rules, excess)
        return _standardised(excess)


class IndependenceTest(NamedTuple):
    """What the pairs of sources that meet often enough say of a model without dependence."""

    misfit: float  # their root mean square correlation, or 1 where the pairs are too few
    chi_square: float  # the same squared, as a multiple of what chance would give
    pairs_per_source: float


class Agreement:
    """The pairs among a sample's busiest `sources`, and the weights that discount copies."""

    def __init__(self, sample: Sample) -> None:
        self.sample, k, hot = sample, sample.n_classes, sample.hot
        self.sources = np.arange(sample.n_sources)
        source, vote = np.divmod(hot.indices, k)
        row, weight = sample.row_of_vote, hot.data
        if sample.n_sources > _MAX_SOURCES:
            self.sources = largest(sample.cast, _MAX_SOURCES)
            place = np.full(sample.n_sources, -1)
            place[self.sources] = np.arange(len(self.sources))
            kept = np.flatnonzero(place[source] >= 0)
            row, source, vote, weight = row[kept], place[source[kept]], vote[kept], weight[kept]
        weight = weight * np.sqrt(sample.counts)[row]
        self.pairs = Pairs(
            _gram(weight, row, source, len(self.sources)),
            _gram(weight, row * k + vote, source, len(self.sources)),
            sample.is_rule[self.sources],
        )

    def raw_correlation(self) -> Floats:
        """Of the votes over all items, which is near 1 for copies and for excellent sources."""
        everything = np.array([float(self.sample.n_items)])
        return self.pairs.correlation(self.sample.used[self.sources, :, None], everything)

    def weights_before_belief(self) -> Floats:
        """A weight for every source, such that those who nearly always agree count as one."""
        return self._weights(self.raw_correlation(), power=4)

    def weights_given_counts(self, counts: Floats, sizes: Floats) -> Floats:
        """The same for sources that make the same mistakes, which good sources do not."""
        return self._weights(self.pairs.correlation(counts[self.sources], sizes), power=2)

    def weights_given_accuracy(self, accuracy: Floats) -> Floats:
        """The same where classes are so many that independent mistakes hardly ever coincide."""
        right = accuracy[self.sources]
        excess = self.pairs.same - self.pairs.both * np.outer(right, right)
        return self._weights(_standardised(excess), power=2)

    def shared_mistakes(self, belief: Floats) -> Floats:
        """The correlation of each pair's votes within a class, by a classes × rows belief."""
        counts = self.sample.count(belief)[self.sources]
        return self.pairs.correlation(counts, belief @ self.sample.counts)

    def test_independence(self, correlation: Floats) -> IndependenceTest:
        both, rules, n_items = self.pairs.both, self.pairs.is_rule, self.sample.n_items
        cast, among_rules = both.diagonal() + 1, np.outer(rules, rules)
        products = np.outer(cast, cast)
        meetings = np.where(among_rules, products / n_items, both)
        tells = np.triu((meetings > 3) & (rules[:, None] == rules), 1)
        # A pair of rules is compared on all items, and any other pair where both voted.
        compared = np.where(among_rules, n_items, both)[tells]
        squares = (correlation**2 * np.where(among_rules, n_items, products / (both + 1e-9)))[tells]
        density = len(squares) / max(int((self.sample.cast[self.sources] > 0).sum()), 1)
        # With no more pairs than sources, as among three, independence fits any table.
        misfit = np.sqrt(squares.sum() / compared.sum()) if density > 1 else 1.0
        return IndependenceTest(float(misfit), (squares.sum() + 1) / (len(squares) + 1), density)

    def _weights(self, correlation: Floats, power: float) -> Floats:
        likeness = np.clip(correlation - 2 / np.sqrt(self.pairs.both + 1), 0, 1) ** power
        likeness[correlation > 0.95] = 1  # an identical record is no accident, however short
        np.fill_diagonal(likeness, 1)
        weights = np.ones(self.sample.n_sources)
        weights[self.sources] = 1 / likeness.sum(axis=1)
        if len(self.sources) == len(weights):
            return weights
        return np.minimum(weights, 1 / self._n_identical)

    @cached_property
    def _n_identical(self) -> NDArray[np.intp]:
        """For each source, how many have exactly its votes, which takes no pairs to find."""
        sample, rng = self.sample, np.random.default_rng(0)
        by_vote = sample.hot.T @ rng.random(sample.hot.shape[0])
        marks = (by_vote.reshape(sample.used.shape) * rng.random(sample.n_classes)).sum(axis=1)
        _, group, sizes = np.unique(marks, return_inverse=True, return_counts=True)
        return np.where(sample.is_rule | (sample.cast >= _TELLING_VOTES), sizes[group], 1)


def _standardised(covariance: Floats) -> Floats:
    spread = np.sqrt(np.maximum(covariance.diagonal(axis1=-2, axis2=-1), 0) + 1)
    return covariance / (spread[..., :, None] * spread[..., None, :])


def _gram(values: Floats, rows: np.ndarray, columns: np.ndarray, n_columns: int) -> Floats:
    n_rows = int(rows.max(initial=0)) + 1
    if n_rows * n_columns <= 12 * len(values) + 10_000:
        cells = np.bincount(rows * n_columns + columns, values, n_rows * n_columns)
        dense = cells.reshape(n_rows, n_columns)
        return dense.T @ dense
    if n_rows > len(values):  # most rows are empty, and each would take room
        rows, n_rows = np.unique(rows, return_inverse=True)[1], len(values)
    matrix = csr_array((values, (rows, columns)), shape=(n_rows, n_columns))
    return (matrix.T @ matrix).toarray()

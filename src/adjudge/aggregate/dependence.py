"""Which sources err together, and how far each should count in consequence."""

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, largest, normalised
from adjudge.aggregate.sample import Sample

_MAX_SOURCES = 256  # pairs are counted among the busiest; the rest overlap too little to tell


class Agreement:
    """How often each pair of sources vote on the same item, and how often alike."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.sources = largest(sample.cast, _MAX_SOURCES)
        k, hot = sample.n_classes, sample.hot
        place = np.full(sample.n_sources, -1)
        place[self.sources] = np.arange(len(self.sources))
        source, vote = np.divmod(hot.indices, k)
        kept = np.flatnonzero(place[source] >= 0)
        row, column = sample.row_of_vote[kept], place[source[kept]]
        weight = hot.data[kept] * np.sqrt(sample.counts[row])
        self.both = _gram(weight, row, column, len(self.sources))
        self.same = _gram(weight, row * k + vote[kept], column, len(self.sources))

    def weights_before_belief(self) -> Floats:
        """A weight for every source, such that those who nearly always agree count as one."""
        sample = self.sample
        everything = np.array([float(sample.n_items)])
        return self._weights(self._correlation(sample.used[:, :, None], everything), power=4)

    def weights_given_belief(self, belief: Floats) -> Floats:
        """The same for sources that make the same mistakes, which good sources do not."""
        return self._weights(self.shared_mistakes(belief), power=2)

    def weights_given_accuracy(self, accuracy: Floats) -> Floats:
        """The same where classes are so many that independent mistakes hardly ever coincide."""
        right = accuracy[self.sources]
        excess = self.same - self.both * np.outer(right, right)
        return self._weights(_standardised(excess), power=2)

    def shared_mistakes(self, belief: Floats) -> Floats:
        """The correlation of each pair's votes among items of one class."""
        return self._correlation(self.sample.count(belief), belief @ self.sample.counts)

    def misfit(self, belief: Floats) -> float:
        """The typical size of the correlations left, or infinity where the votes cannot tell."""
        pairs = np.triu(self.both, 1)
        # With three sources or fewer, independence fits any table.
        if np.count_nonzero(pairs) <= len(self.sources):
            return np.inf
        cast = self.sample.cast[self.sources]
        squares = self.shared_mistakes(belief) ** 2 * np.outer(cast, cast) / np.maximum(pairs, 1)
        return float(np.sqrt(squares[pairs > 0].sum() / pairs.sum()))

    def _weights(self, correlation: Floats, power: float) -> Floats:
        likeness = np.clip(correlation - 2 / np.sqrt(self.both + 1), 0, 1) ** power
        likeness[correlation > 0.95] = 1  # an identical record is no accident, however short
        np.fill_diagonal(likeness, 1)
        weights = np.ones(self.sample.n_sources)
        weights[self.sources] = 1 / likeness.sum(axis=1)
        return weights

    def _correlation(self, counts: Floats, sizes: Floats) -> Floats:
        counts, rules = counts[self.sources], self.sample.is_rule[self.sources]
        habits = normalised(counts + 1e-3, axis=1) * np.sqrt(sizes / sizes.sum())
        habits = habits.reshape(len(counts), counts.shape[1] * counts.shape[2])
        excess = self.same - self.both * (habits @ habits.T)
        if rules.any():
            # Rules always agree or always differ; what they can share is when they fire.
            fires = (counts[rules] / np.sqrt(sizes + 1e-9)).reshape(rules.sum(), -1)
            excess[rules] = excess[:, rules] = 0
            among = np.ix_(rules, rules)
            excess[among] = self.same[among] - fires @ fires.T
        return _standardised(excess)


def _standardised(covariance: Floats) -> Floats:
    spread = np.sqrt(np.maximum(np.diag(covariance), 0) + 1)
    return covariance / np.outer(spread, spread)


def _gram(values: Floats, rows: np.ndarray, columns: np.ndarray, n_columns: int) -> Floats:
    n_rows = int(rows.max(initial=0)) + 1
    if n_rows * n_columns <= 12 * len(values) + 10_000:
        cells = np.bincount(rows * n_columns + columns, values, n_rows * n_columns)
        dense = cells.reshape(n_rows, n_columns)
        return dense.T @ dense
    matrix = csr_array((values, (rows, columns)), shape=(n_rows, n_columns))
    return (matrix.T @ matrix).toarray()

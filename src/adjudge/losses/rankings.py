"""Losses whose decisions are rankings. A ranking holds the rank of each label, 0 for the first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from adjudge.errors import InputError
from adjudge.losses.base import Batch, Factored, Floats, Ints, Share
from adjudge.losses.batches import ranks_of
from adjudge.losses.checks import check_cutoff, finite, numbers, require, side_of_pairs
from adjudge.losses.ordering import best_assignments, best_orders

_FORM = "each label's rank, using each of 0, 1, … once (subtract 1 if your ranks start at 1)"


def as_rankings(rankings: Batch) -> Ints:
    """Check that every row is a permutation."""
    ranks = numbers(rankings, _FORM)
    require(np.sort(ranks, axis=1) == np.arange(ranks.shape[1]), "is not a ranking", _FORM)
    return ranks.astype(np.intp)


@dataclass(frozen=True)
class Kendall(Share, Factored):
    """The share of pairs in the wrong order, (1 - τ)/2.

    The belief has, for each pair i < j, the chance that i comes first minus the chance that j
    does. Decoding is exact up to 16 labels; beyond, it warns where it had to approximate.

    Examples:
        >>> belief = np.array([[0.6, 0.4]]) @ Kendall().embed([[0, 1, 2], [2, 0, 1]])
        >>> Kendall().decode(belief)
        array([[0, 1, 2]])
    """

    def embed(self, truth: Batch) -> Floats:
        ranks = as_rankings(truth)
        first, second = np.triu_indices(ranks.shape[1], 1)
        return np.where(ranks[:, first] < ranks[:, second], 1.0, -1.0)

    def factor(self, decisions: Batch) -> tuple[float, Floats]:
        return self.factor_of(self.embed(decisions))

    @staticmethod
    def factor_of(signs: Floats) -> tuple[float, Floats]:
        """`factor`, from the decisions' own embedding."""
        n_pairs = signs.shape[1]
        return (0.5, -signs / (2 * n_pairs)) if n_pairs else (0.0, signs)

    def decode(self, belief: Floats) -> Ints:
        return best_orders(self.preferences(finite(belief)))

    @staticmethod
    def preferences(belief: Floats) -> Floats:
        """The belief as items × labels × labels: how much the row is preferred to the column."""
        n_labels = side_of_pairs(belief.shape[1])
        upper = np.zeros((len(belief), n_labels, n_labels))
        upper[:, *np.triu_indices(n_labels, 1)] = belief
        return upper - upper.transpose(0, 2, 1)

    def __call__(self, decisions: Batch, truth: Batch) -> Floats:
        return super().__call__(decisions, truth).round(14)  # equal rankings cost exactly 0


@dataclass(frozen=True)
class Spearman(Share, Factored):
    """Squared differences of rank, scaled to (1 - ρ)/2. The belief is each label's mean rank.

    Examples:
        >>> Spearman().decode([[0.8, 0.6, 1.6]])
        array([[1, 0, 2]])
    """

    def embed(self, truth: Batch) -> Floats:
        return as_rankings(truth).astype(float)

    def factor(self, decisions: Batch) -> tuple[float, Floats]:
        return self.factor_of(self.embed(decisions))

    @staticmethod
    def factor_of(ranks: Floats) -> tuple[float, Floats]:
        """`factor`, from the decisions' own embedding."""
        m = ranks.shape[1]
        return ((2 * m - 1) / (m + 1), -6 * ranks / (m**3 - m)) if m > 1 else (0.0, ranks)

    def decode(self, belief: Floats) -> Ints:
        return ranks_of(finite(belief))

    def __call__(self, decisions: Batch, truth: Batch) -> Floats:
        return super().__call__(decisions, truth).round(14)


@dataclass(frozen=True)
class NDCG(Share, Factored):
    """One minus the normalised discounted gain of the first k labels (of all, by default).

    The truth is each label's relevance r, worth 2^r - 1; the decision is a ranking. An item with
    nothing relevant costs 1. The belief is the mean of gain over the best achievable total.

    Args:
        k: How many of the first labels count.

    Examples:
        >>> NDCG()([[0, 1, 2]], [[2, 0, 1]]).round(4)
        array([0.0361])
    """

    k: int | None = None

    def __post_init__(self) -> None:
        if self.k is not None:
            check_cutoff(self.k)

    def embed(self, truth: Batch) -> Floats:
        form = "each label's relevance, 0 or more"
        relevance = numbers(truth, form)
        require(np.isfinite(relevance) & (relevance >= 0), "has an impossible relevance", form)
        top = relevance.max(axis=1, keepdims=True, initial=0)
        gains = np.exp2(relevance - top) - np.exp2(-top)  # over 2^top, so as not to overflow
        ideal = (gains * self._discounts(ranks_of(-gains))).sum(axis=1, keepdims=True)
        return gains / np.where(ideal > 0, ideal, 1)

    def factor(self, decisions: Batch) -> tuple[float, Floats]:
        return 1.0, -self._discounts(as_rankings(decisions))

    def decode(self, belief: Floats) -> Ints:
        ranks = ranks_of(-finite(belief))
        self._cutoff(ranks)
        return ranks

    def _cutoff(self, ranks: Ints) -> int:
        if self.k and len(ranks):
            check_cutoff(self.k, ranks.shape[1])
        return self.k or ranks.shape[1]

    def _discounts(self, ranks: Ints) -> Floats:
        return (ranks < self._cutoff(ranks)) / np.log2(ranks + 2)


@dataclass(init=False, repr=False, eq=False)
class Matching(Factored):
    """The sum over labels of `distances[true position, decided position]`.

    The belief is the flattened labels × positions matrix of probabilities.

    Args:
        distances: A square matrix, with a row and a column for each position.

    Examples:
        >>> Matching.footrule(3)([[0, 1, 2]], [[2, 1, 0]])
        array([4.])
    """

    distances: Floats

    def __init__(self, distances: ArrayLike) -> None:
        form = "a square matrix of finite costs, with a row and a column for each position"
        self.distances = numbers(distances, form)
        n_rows, n_columns = self.distances.shape
        if not 0 < n_rows == n_columns or not np.isfinite(self.distances).all():
            raise InputError(f"The distances ({n_rows} × {n_columns}) are unusable. Give {form}.")

    @classmethod
    def positions(cls, n_labels: int) -> Self:
        """The number of labels in the wrong position."""
        return cls(1 - np.eye(n_labels))

    @classmethod
    def footrule(cls, n_labels: int) -> Self:
        """The total distance of the labels from their true positions."""
        return cls(np.abs(np.arange(n_labels)[:, None] - np.arange(n_labels)))

    def embed(self, truth: Batch) -> Floats:
        return self._rows(np.eye(len(self.distances)), truth)

    def factor(self, decisions: Batch) -> tuple[float, Floats]:
        return 0.0, self._rows(self.distances.T, decisions)

    def decode(self, belief: Floats) -> Ints:
        belief, m = finite(belief), len(self.distances)
        if len(belief) and belief.shape[1] != m * m:
            raise InputError(
                f"The belief has {belief.shape[1]} columns. Give one for each of the {m} × {m} "
                "pairs of a label and a position."
            )
        return best_assignments(belief.reshape(-1, m, m) @ self.distances)

    @cached_property
    def _extremes(self) -> Floats:
        best = best_assignments(np.stack([self.distances, -self.distances]))
        return self.distances[np.arange(len(self.distances)), best].sum(axis=1)

    @property
    def span(self) -> tuple[float, float]:
        return float(self._extremes[0]), float(self._extremes[1])

    def __call__(self, decisions: Batch, truth: Batch) -> Floats:
        return super().__call__(decisions, truth).clip(*self.span)

    def _rows(self, matrix: Floats, rankings: Batch) -> Floats:
        ranks = as_rankings(rankings)
        if len(ranks) and ranks.shape[1] != len(matrix):
            raise InputError(
                f"The rankings have {ranks.shape[1]} labels, but the distances are for "
                f"{len(matrix)}. Give the distances a row and a column for each position."
            )
        return matrix[ranks].reshape(len(ranks), matrix.size)

    def __repr__(self) -> str:
        return f"Matching({self.distances.tolist()})"

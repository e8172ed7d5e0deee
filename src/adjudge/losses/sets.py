"""Losses whose outputs are sets of labels: Hamming, F-measure and precision at k."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from math import isqrt
from typing import Any, Self

import numpy as np

from adjudge.errors import InputError
from adjudge.losses.base import Batch, Factored, Floats, Ints, Share
from adjudge.losses.batches import in_chunks, owners, ranks_of
from adjudge.losses.checks import (
    by_name,
    check_cutoff,
    codes_of,
    columns_of,
    distinct,
    finite,
    numbers,
    plain,
    require,
    same_count,
)

_FORM = "a 0/1 matrix with a column per label, or a Python set of labels for each item"


@dataclass(frozen=True)
class SetLoss(Share, Factored):
    """A loss on sets, given as rows of 0 and 1 or as collections of label names.

    With `labels`, which names the columns, decisions are Python sets; without, rows of 0 and 1.
    """

    labels: tuple[Any, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", plain(self.labels))

    def over(self, labels: Iterable[Any]) -> Self:
        """This loss for the given labels, in their order."""
        return replace(self, labels=tuple(labels))

    def for_truth(self, truth: Batch) -> Self:
        if self.labels or not _holds_names(truth):
            return self
        return self.over(distinct(chain.from_iterable(truth), "labels"))

    def indicators(self, sets: Batch) -> Floats:
        """The sets as an items × labels matrix of 0 and 1."""
        if not _holds_names(sets):
            matrix = numbers(by_name(sets, self.labels), _FORM)
            require((matrix == 0) | (matrix == 1), "has an entry that is neither 0 nor 1", _FORM)
            self._check_width(matrix)
            return matrix
        labels = self.labels or distinct(chain.from_iterable(sets), "labels")
        matrix = np.zeros((len(sets), len(labels)))
        items = owners(np.fromiter(map(len, sets), dtype=np.intp))
        matrix[items, codes_of(chain.from_iterable(sets), labels, "labels")] = 1
        return matrix

    def present(self, indicators: Batch) -> Batch:
        """Rows of 0 and 1 in the form that decisions take."""
        if not self.labels:
            return indicators.astype(np.intp)
        self._check_width(indicators)
        return [set(compress(self.labels, row)) for row in indicators.tolist()]

    def embed(self, truth: Batch) -> Floats:
        return self.indicators(truth)

    def __call__(self, decisions: Batch, truth: Batch) -> Floats:
        loss, truth = self, by_name(truth, columns_of(decisions))
        if _holds_names(decisions) and _holds_names(truth):
            loss = self._covering(distinct(chain.from_iterable([*decisions, *truth]), "labels"))
        elif not self.labels and (_holds_names(decisions) or _holds_names(truth)):
            raise InputError(
                "One of the decisions and the truth is a matrix, and the other holds label names. "
                "Name the matrix's columns with `labels=`."
            )
        decided, true = loss.indicators(decisions), loss.indicators(truth)
        same_count(decided, true)
        if not len(true):
            return np.zeros(0)
        if decided.shape != true.shape:
            raise InputError(
                f"The decisions have {decided.shape[1]} labels and the truth {true.shape[1]}. "
                "Give both the same columns."
            )
        return loss._costs(decided, true).clip(0, 1)

    def _covering(self, seen: Iterable[Any]) -> Self:
        # A true label that no decision can name is a miss like any other.
        return self.over(dict.fromkeys([*self.labels, *seen]))

    def _costs(self, decided: Floats, true: Floats) -> Floats:
        return self.expected(decided, true)

    def _check_width(self, matrix: Floats) -> None:
        if self.labels and len(matrix) and matrix.shape[1] != len(self.labels):
            raise InputError(
                f"There are {matrix.shape[1]} columns for the {len(self.labels)} labels "
                f"{list(self.labels)}. Give a column for each."
            )


@dataclass(frozen=True)
class Hamming(SetLoss):
    """The share of labels that are wrongly in or out. The belief is each label's probability.

    Args:
        labels: The name of each column. With it, decisions are Python sets. Sets of names can only
            be scored with it, since the loss is a share of all the labels.

    Examples:
        >>> Hamming()([[1, 0, 0, 1]], [[1, 1, 0, 1]])
        array([0.25])
    """

    def factor(self, decisions: Batch) -> tuple[Floats, Floats]:
        return self.factor_of(self.indicators(decisions))

    @staticmethod
    def factor_of(embedded: Floats) -> tuple[Floats, Floats]:
        """`factor`, from the decisions' own embedding."""
        n_labels = max(embedded.shape[1], 1)
        return embedded.sum(axis=1) / n_labels, (1 - 2 * embedded) / n_labels

    def decode(self, belief: Floats) -> Batch:
        return self.present(finite(belief) > 0.5)

    def _covering(self, seen: Iterable[Any]) -> Self:
        if not self.labels:
            # Counting only the labels seen would make an item's cost depend on its batch.
            raise InputError(
                "Hamming loss is a share of all the labels, which sets of names do not show. "
                "List them: Hamming(labels=[...])."
            )
        return self

    def _costs(self, decided: Floats, true: Floats) -> Floats:
        return (decided != true).sum(axis=1) / max(true.shape[1], 1)


@dataclass(frozen=True)
class PrecisionAtK(SetLoss):
    """The share of k chosen labels that are not true. The belief is each label's probability.

    Args:
        k: How many labels each decision holds.
        labels: The name of each column. With it, decisions are Python sets.

    Examples:
        >>> PrecisionAtK(2).decode([[0.3, 0.1, 0.2]])
        array([[1, 0, 1]])
    """

    k: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check_cutoff(self.k)

    def factor(self, decisions: Batch) -> tuple[float, Floats]:
        decided = self.indicators(decisions)
        require(decided.sum(axis=1) == self.k, f"does not choose {self.k} labels", "exactly k")
        return 1.0, -decided / self.k

    def decode(self, belief: Floats) -> Batch:
        belief = finite(belief)
        if len(belief):
            check_cutoff(self.k, belief.shape[1])
        return self.present(ranks_of(-belief) < self.k)


@dataclass(frozen=True)
class F1(SetLoss):
    """One minus the F-measure of each item's set. Two empty sets agree perfectly.

    The belief holds the chance of the empty set and then, for each label and each size, the
    chance that the true set has that size and that label. No independence is assumed. The
    decoder is the general F-measure maximiser of Dembczyński and others (2011).

    Args:
        beta: How many times more recall matters than precision.
        labels: The name of each column. With it, decisions are Python sets.
        sizes: The sizes that a non-empty true set can have; all by default. Fewer sizes make a
            shorter belief, and do not limit the decisions.

    Examples:
        >>> belief = np.array([[0.45, 0.35, 0.2]]) @ F1().embed(np.eye(3))
        >>> F1().decode(belief)
        array([[1, 1, 0]])
        >>> F1()([{"cat", "dog"}, set()], [{"cat"}, set()]).round(2)
        array([0.33, 0.  ])
    """

    beta: float = 1.0
    sizes: tuple[int, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.beta < np.inf:
            raise InputError(f"beta is {self.beta}. Give a positive number, such as 1 or 2.")
        object.__setattr__(self, "sizes", tuple(sorted(set(plain(self.sizes)))))
        if self.sizes and self.sizes[0] < 1:
            raise InputError(f"The sizes are {self.sizes}. List only sizes of 1 or more.")

    def for_truth(self, truth: Batch) -> Self:
        loss = super().for_truth(truth)
        seen = np.unique(loss.indicators(truth).sum(axis=1).clip(min=1)).astype(int)
        return replace(loss, sizes=(*self.sizes, *seen))

    def true_sizes(self, n_labels: int) -> Ints:
        """The sizes that the belief has columns for."""
        return np.array(self.sizes or range(1, n_labels + 1), dtype=np.intp)

    def by_label_and_size(self, belief: Floats) -> Floats:
        """The belief without its first column, as items × labels × sizes."""
        width = max(belief.shape[1] - 1, 0)
        n_labels = width // len(self.sizes) if self.sizes else isqrt(width)
        n_sizes = len(self.sizes) or n_labels
        if len(belief) and belief.shape[1] != 1 + n_labels * n_sizes:
            raise InputError(
                f"An F1 belief has 1 + labels × sizes columns, not {belief.shape[1]}. Label "
                "probabilities alone do not settle F1; average `embed` over the possible sets."
            )
        return belief[:, 1:].reshape(len(belief), n_labels, n_sizes)

    def embed(self, truth: Batch) -> Floats:
        true = self.indicators(truth)
        size = true.sum(axis=1, keepdims=True)
        has_size = size == self.true_sizes(true.shape[1])
        require(has_size.any(axis=1) | (size[:, 0] == 0), "has an unlisted size", "it in `sizes`")
        return _with_empty(true, has_size)

    def factor(self, decisions: Batch) -> tuple[float, Floats]:
        decided = self.indicators(decisions)
        size = decided.sum(axis=1, keepdims=True)
        return 1.0, -_with_empty(decided, self.worth(size, self.true_sizes(decided.shape[1])))

    def expected(self, decisions: Batch, belief: Floats) -> Floats:
        decided, belief = self.indicators(decisions), np.asarray(belief, dtype=float)
        if belief.ndim != 2 or (joint := self.by_label_and_size(belief)).shape[:2] != decided.shape:
            return super().expected(decisions, belief)  # which says what is wrong
        size = decided.sum(axis=1, keepdims=True)
        hits = (decided[:, None] @ joint)[:, 0] * self.worth(size, self.true_sizes(joint.shape[1]))
        return 1 - hits.sum(axis=1) - (belief[:, :1] * (size == 0)).sum(axis=1)

    def decode(self, belief: Floats) -> Batch:
        belief = finite(belief)
        n_labels = self.by_label_and_size(belief).shape[1]
        return self.present(in_chunks(self._best_sets, belief, n_labels**2))

    def _best_sets(self, belief: Floats) -> Batch:
        joint = self.by_label_and_size(belief)
        n_labels = joint.shape[1]
        sizes = np.arange(1, n_labels + 1)
        worth = self.worth(sizes[:, None], self.true_sizes(n_labels))
        return best_set(belief[:, :1], worth @ joint.transpose(0, 2, 1), sizes)

    def worth(self, decided_size: Batch, true_size: Batch) -> Floats:
        """What each label in both sets adds to the F-measure."""
        total = self.beta**2 * true_size + decided_size
        return (1 + self.beta**2) / np.where(total > 0, total, 1)

    def _costs(self, decided: Floats, true: Floats) -> Floats:
        n_decided, n_true = decided.sum(axis=1), true.sum(axis=1)
        measure = (decided * true).sum(axis=1) * self.worth(n_decided, n_true)
        return np.where((decided == true).all(axis=1), 0, 1 - measure)


def best_set(empty: Floats, gains: Floats, sizes: Ints) -> Batch:
    """The set worth most, if `gains[item, s, label]` is a label's worth in a set of `sizes[s]`."""
    if not gains.size:
        return np.zeros((len(gains), gains.shape[2]), dtype=bool)
    running = np.sort(gains, axis=2)[:, :, ::-1].cumsum(axis=2)
    best = np.hstack([empty, running[:, np.arange(len(sizes)), sizes - 1]]).argmax(axis=1)
    ranks = ranks_of(-gains[np.arange(len(gains)), best - 1])
    return ranks < np.append(0, sizes)[best, None]


def _with_empty(sets: Floats, by_size: Batch) -> Floats:
    joint = sets[:, :, None] * by_size[:, None, :]
    flat = joint.reshape(len(sets), joint.shape[1] * joint.shape[2])
    return np.hstack([~sets.any(axis=1, keepdims=True), flat])


def _holds_names(sets: Batch) -> bool:
    """Whether the items list their labels, rather than mark them in columns."""
    if getattr(sets, "ndim", 1) != 1 or not isinstance(sets, Iterable):
        return False
    if not all(isinstance(item, Iterable) and not isinstance(item, str) for item in sets):
        return False
    if any(isinstance(item, Set) or not len(item) for item in sets):
        return True
    return any(isinstance(next(iter(item)), str) for item in sets)


class SpanF1(F1):
    """1 − F1 over an item's entities, each a (start, end, type) that must match exactly.

    Examples:
        >>> SpanF1()([{(0, 3, "PER"), (9, 13, "LOC")}], [{(0, 3, "PER")}]).round(2)
        array([0.33])
    """

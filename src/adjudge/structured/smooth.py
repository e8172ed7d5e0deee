"""Fenchel–Young surrogates: S(v, y) = Ω*(v) + Ω(φ(y)) - ⟨v, φ(y)⟩ for a strongly convex Ω.

The gradient of Ω* is a belief, so the loss's own decoder makes them consistent (Blondel, Martins
and Niculae, 2020). A conditional random field is the case where Ω* is a log partition function.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from adjudge.errors import InputError
from adjudge.learners.simplex import onto_simplex, sigmoid, softmax
from adjudge.losses import (
    F1,
    NDCG,
    Absolute,
    Alignment,
    Chain,
    ChainPairs,
    ClassLoss,
    Kendall,
    Loss,
    Matching,
    SetLoss,
    SpanningTree,
    Spearman,
)
from adjudge.losses.base import Floats
from adjudge.losses.batches import totals
from adjudge.structured.layout import Layout, Point, Truth
from adjudge.structured.projections import onto_decreasing, onto_mean_ranks, sinkhorn
from adjudge.structured.spaces import Chains, Graphical, Paths, Trees

RowMap = Callable[[Floats], Floats]
Conjugate = Callable[[Floats], tuple[Floats, Floats]]


class Surrogate(ABC):
    """A convex function of the scores, with the gradient (some point) - φ(y)."""

    n_links = 0

    @abstractmethod
    def __call__(self, scores: Point, truth: Truth, by_item: bool = True) -> tuple[Floats, Point]:
        """Each item's surrogate loss, and that point. Its pairs may be summed unless `by_item`."""

    @abstractmethod
    def belief(self, scores: Point, layout: Layout) -> Floats:
        """What the loss decodes. For a margin it is only the embedding of the best output."""

    def truth(self, table: Floats, layout: Layout) -> Truth:
        return Truth(table, np.zeros((len(layout), 0)), layout)


@dataclass(frozen=True)
class Projected(Surrogate):
    """Ω is half the squared norm on a convex set; the belief is the nearest point of the set."""

    project: RowMap

    def belief(self, scores: Point, layout: Layout) -> Floats:
        return self.project(scores.table)

    def __call__(self, scores: Point, truth: Truth, by_item: bool = True) -> tuple[Floats, Point]:
        belief = self.project(scores.table)
        # ½‖v - φ‖² - ½‖v - g‖², in a form that does not cancel when v is large.
        values = truth.layout.dots(belief - truth.table, scores.table - (belief + truth.table) / 2)
        return values, Point.of(belief)


@dataclass(frozen=True)
class Entropic(Surrogate):
    """Ω is a negative entropy; `conjugate` gives each row's Ω* and its gradient."""

    conjugate: Conjugate
    at_truth: RowMap | None = None  # Ω of each row, if true outputs are not corners, where it is 0

    def belief(self, scores: Point, layout: Layout) -> Floats:
        return self.conjugate(scores.table)[1]

    def __call__(self, scores: Point, truth: Truth, by_item: bool = True) -> tuple[Floats, Point]:
        values, belief = self.conjugate(scores.table)
        if self.at_truth:
            values = values + self.at_truth(truth.table)
        return totals(values, truth.layout.lengths) - truth.score(scores), Point.of(belief)


class RandomField(Surrogate):
    """The negative log likelihood of whole outputs, each with a chance ∝ exp(its score)."""

    def __init__(self, space: Graphical) -> None:
        self.space, self.n_links = space, space.n_links

    def truth(self, table: Floats, layout: Layout) -> Truth:
        return Truth(table, self.space.pairs(table, layout), layout)

    def belief(self, scores: Point, layout: Layout) -> Floats:
        return self.space.for_prediction().marginals(scores, layout, by_item=False)[1].table

    def __call__(self, scores: Point, truth: Truth, by_item: bool = True) -> tuple[Floats, Point]:
        log_partition, marginals = self.space.marginals(scores, truth.layout, by_item)
        return log_partition - truth.score(scores), marginals


class PartialField(RandomField):
    """The same for all the sequences that a truth allows, with a 1 for each possible tag."""

    def __call__(self, scores: Point, truth: Truth, by_item: bool = True) -> tuple[Floats, Point]:
        allowed = Point(np.where(truth.table > 0, scores.table, -np.inf), scores.pairs)
        log_partition, free = self.space.marginals(scores, truth.layout, by_item)
        log_allowed, held = self.space.marginals(allowed, truth.layout, by_item)
        pairs = truth.pairs if by_item else truth.pairs.sum(axis=0)
        # Learners subtract the truth from the point, where this gradient subtracts `held`.
        point = Point(free.table - held.table + truth.table, free.pairs - held.pairs + pairs)
        return log_partition - log_allowed, point


def projection_for(loss: Loss) -> RowMap:
    """The projection onto the loss's possible beliefs or, where that is hard, a box round them."""
    match loss:
        case Absolute():
            return lambda scores: onto_decreasing(scores).clip(0, 1)
        case ClassLoss():
            return onto_simplex
        case Chain():
            return _in_blocks(onto_simplex, len(loss.tags))
        case ChainPairs():
            return _in_blocks(onto_simplex, len(loss.tags) ** 2)
        case Matching():
            return _in_blocks(onto_simplex, len(loss.distances))
        case Spearman():
            return onto_mean_ranks
        case Kendall():
            return lambda scores: scores.clip(-1, 1)
        case SetLoss() | NDCG() | Alignment() | SpanningTree():
            return lambda scores: scores.clip(0, 1)
    raise _unknown_beliefs(loss)


def logistic_for(loss: Loss) -> Surrogate:
    """Softmax for what takes one of several values, and sigmoids for what lies in an interval."""
    match loss:
        case ClassLoss() if not isinstance(loss, Absolute):
            return Entropic(softmax)
        case Chain() | ChainPairs():
            width = len(loss.tags) ** (2 if isinstance(loss, ChainPairs) else 1)
            return Entropic(lambda scores: _blockwise(softmax, scores, (width,)))
        case Matching():
            return Entropic(lambda scores: _blockwise(sinkhorn, scores, loss.distances.shape))
        case F1():
            return Entropic(lambda scores: _label_and_size(loss, scores))
        case Kendall():
            return Entropic(lambda scores: _sigmoids(scores, -1, 1))
        case Spearman():
            return Entropic(
                lambda scores: _sigmoids(scores, 0, scores.shape[1] - 1),
                lambda ranks: _negative_entropy(ranks / max(ranks.shape[1] - 1, 1)),
            )
        case NDCG():
            return Entropic(_sigmoids, lambda gains: _negative_entropy(gains.clip(0, 1)))
        case Absolute() | SetLoss() | Alignment() | SpanningTree():
            return Entropic(_sigmoids)
    raise _unknown_beliefs(loss)


def field_for(loss: Loss) -> Surrogate:
    """A random field where its marginals are tractable, and otherwise the logistic surrogate."""
    match loss:
        case Chain():
            return RandomField(Chains(loss))
        case Alignment():
            return RandomField(Paths())
        case SpanningTree():
            return RandomField(Trees())
    return logistic_for(loss)


def _sigmoids(scores: Floats, low: float = 0, high: float = 1) -> tuple[Floats, Floats]:
    values, chances = sigmoid((high - low) * scores)
    return (values + low * scores).sum(axis=1), low + (high - low) * chances


def _negative_entropy(chances: Floats) -> Floats:
    return (xlogy(chances, chances) + xlogy(1 - chances, 1 - chances)).sum(axis=1)


def _label_and_size(loss: F1, scores: Floats) -> tuple[Floats, Floats]:
    """Each label is absent, with a score of 0, or present in a set of one size."""
    joint = np.pad(loss.by_label_and_size(scores), ((0, 0), (0, 0), (1, 0)))
    values, chances = _blockwise(softmax, joint, joint.shape[2:])
    empty_values, empty = _sigmoids(scores[:, :1])
    present = chances[:, :, 1:].reshape(len(scores), scores.shape[1] - 1)
    return values + empty_values, np.hstack([empty, present])


def _blockwise(
    conjugate: Conjugate, scores: Floats, shape: tuple[int, ...]
) -> tuple[Floats, Floats]:
    values, belief = conjugate(scores.reshape(-1, *shape))
    return values.reshape(len(scores), -1).sum(axis=1), belief.reshape(scores.shape)


def _in_blocks(project: RowMap, width: int) -> RowMap:
    return lambda scores: project(scores.reshape(-1, width)).reshape(scores.shape)


def _unknown_beliefs(loss: Loss) -> InputError:
    return InputError(
        f"This surrogate needs to know which beliefs are possible, and {loss!r} does not say. "
        'Use surrogate="quadratic".'
    )

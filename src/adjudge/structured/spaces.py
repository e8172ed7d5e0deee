"""Inference over a loss's outputs: the one with the highest score, and marginals under scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from adjudge.errors import InputError
from adjudge.losses import (
    F1,
    Alignment,
    Chain,
    ClassLoss,
    Hamming,
    Kendall,
    Loss,
    Matching,
    SpanningTree,
    Spearman,
)
from adjudge.losses.alignments import best_paths, path_marginals
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import totals
from adjudge.losses.chains import SequenceLoss
from adjudge.losses.lattice import Lattice, Marginals
from adjudge.losses.ordering import best_assignments
from adjudge.losses.sets import best_set
from adjudge.losses.trees import best_trees, tree_marginals
from adjudge.structured.layout import Layout, Point


class OutputSpace(ABC):
    """Outputs that are both truths and decisions, under a loss that is affine in each."""

    n_links = 0

    @abstractmethod
    def best(self, scores: Point, layout: Layout) -> Point:
        """The embedding of each item's highest-scoring output."""

    @abstractmethod
    def cost(self, belief: Floats, layout: Layout) -> tuple[Floats | float, Floats]:
        """The offset and slope with which deciding z is expected to cost offset + ⟨slope, φ(z)⟩."""

    def pairs(self, table: Floats, layout: Layout) -> Floats:
        """The transitions of each embedded output."""
        return np.zeros((len(layout), 0))

    def for_prediction(self) -> Self:
        return self

    def point(self, table: Floats, layout: Layout) -> Point:
        return Point(table, self.pairs(table, layout))


class Graphical(OutputSpace):
    """A space on which the distribution proportional to exp(score) is tractable."""

    @abstractmethod
    def marginals(self, scores: Point, layout: Layout, by_item: bool) -> tuple[Floats, Point]:
        """Each item's log partition function, and its gradient."""


@dataclass(frozen=True)
class Chains(Graphical):
    """Sequences of tags. Only predictions obey `forbidden`, since training tags may break it."""

    loss: SequenceLoss
    constrained: bool = False

    @property
    def n_links(self) -> int:  # type: ignore[override]
        return len(self.loss.tags) ** 2

    def for_prediction(self) -> Self:
        return replace(self, constrained=True)

    def best(self, scores: Point, layout: Layout) -> Point:
        codes = _lattice(layout).viterbi(*self._scores(scores, layout))
        hot = np.eye(len(self.loss.tags))[codes]
        return Point(hot.reshape(scores.table.shape), self._transitions(codes, layout))

    def posterior(self, scores: Point, layout: Layout, by_position: bool) -> Marginals:
        return _lattice(layout).marginals(*self._scores(scores, layout), by_position=by_position)

    def marginals(self, scores: Point, layout: Layout, by_item: bool) -> tuple[Floats, Point]:
        found = self.posterior(scores, layout, by_item)
        pairs = totals(found.pairs, layout.shapes[:, 0]) if by_item else found.pairs
        table = found.tags.reshape(scores.table.shape)
        return found.log_partition, Point(table, pairs.reshape(-1, self.n_links))

    def cost(self, belief: Floats, layout: Layout) -> tuple[Floats, Floats]:
        lengths = layout.shapes[:, 0]
        return lengths.clip(max=1), -belief / layout.spread(lengths.clip(min=1))

    def pairs(self, table: Floats, layout: Layout) -> Floats:
        return self._transitions(table.reshape(-1, len(self.loss.tags)).argmax(axis=1), layout)

    def _transitions(self, codes: Ints, layout: Layout) -> Floats:
        return _lattice(layout).transitions(codes, len(self.loss.tags)).reshape(-1, self.n_links)

    def _scores(self, scores: Point, layout: Layout) -> tuple[Floats, Floats]:
        n_tags = len(self.loss.tags)
        rows, links = scores.table.reshape(-1, n_tags), scores.pairs.reshape(n_tags, n_tags)
        if not self.constrained:
            return rows, links
        first, barriers = self.loss.barriers(n_tags)
        rows = rows.copy()
        rows[_lattice(layout).firsts] += first
        return rows, links + barriers


@lru_cache(maxsize=8)
def _lattice(layout: Layout) -> Lattice:
    return Lattice(layout.shapes[:, 0])


class Paths(Graphical):
    def best(self, scores: Point, layout: Layout) -> Point:
        cells = best_paths(scores.table.ravel(), layout.shapes)
        return self.point(cells.reshape(scores.table.shape), layout)

    def marginals(self, scores: Point, layout: Layout, by_item: bool) -> tuple[Floats, Point]:
        log_partition, cells = path_marginals(scores.table.ravel().astype(float), layout.shapes)
        return log_partition, self.point(cells.reshape(scores.table.shape), layout)

    def cost(self, belief: Floats, layout: Layout) -> tuple[Floats, Floats]:
        return totals(belief.ravel(), layout.sizes), 1 - 2 * belief


class Trees(Graphical):
    def best(self, scores: Point, layout: Layout) -> Point:
        edges = best_trees(scores.table.ravel(), layout.sizes)
        return self.point(edges.reshape(scores.table.shape), layout)

    def marginals(self, scores: Point, layout: Layout, by_item: bool) -> tuple[Floats, Point]:
        log_partition, edges = tree_marginals(scores.table.ravel().astype(float), layout.sizes)
        return log_partition, self.point(edges.reshape(scores.table.shape), layout)

    def cost(self, belief: Floats, layout: Layout) -> tuple[Floats, Floats]:
        n_edges = (np.sqrt(1 + 8 * layout.sizes) - 1) / 2
        return n_edges.clip(max=1), -belief / layout.spread(n_edges.clip(min=1))


class Classes(OutputSpace):
    def __init__(self, loss: ClassLoss) -> None:
        codes = np.arange(len(loss.classes))
        self.vertices, self.costs = loss.embed(codes), loss.cost_matrix()
        if loss.actions:
            raise _no_margin(loss)
        _require_least_on_diagonal(self.costs, loss)
        # The vertices are affinely independent, so affine maps can be read off their values.
        inverse = np.linalg.pinv(np.column_stack([np.ones(len(codes)), self.vertices]))
        self._form = inverse @ self.costs @ inverse.T

    def best(self, scores: Point, layout: Layout) -> Point:
        return self.point(self.vertices[(scores.table @ self.vertices.T).argmax(axis=1)], layout)

    def cost(self, belief: Floats, layout: Layout) -> tuple[Floats, Floats]:
        affine = self._form[0] + belief @ self._form[1:]
        return affine[:, 0], affine[:, 1:]


class LabelSets(OutputSpace):
    def best(self, scores: Point, layout: Layout) -> Point:
        return self.point((scores.table > 0).astype(float), layout)

    def cost(self, belief: Floats, layout: Layout) -> tuple[Floats, Floats]:
        return Hamming.factor_of(belief)


@dataclass(frozen=True)
class SizedSets(OutputSpace):
    loss: F1

    def best(self, scores: Point, layout: Layout) -> Point:
        joint = self.loss.by_label_and_size(scores.table)
        sizes = self.loss.true_sizes(joint.shape[1])
        sets = best_set(scores.table[:, :1], joint.transpose(0, 2, 1), sizes)
        return self.point(self.loss.embed(sets), layout)

    def cost(self, belief: Floats, layout: Layout) -> tuple[float, Floats]:
        joint = self.loss.by_label_and_size(belief)
        sizes = self.loss.true_sizes(joint.shape[1])
        gains = joint @ self.loss.worth(sizes, sizes[:, None])
        return 1.0, -np.hstack([belief[:, :1], gains.reshape(len(belief), -1)])


@dataclass(frozen=True)
class Orders(OutputSpace):
    """Rankings under a loss that falls with the inner product of their embeddings."""

    loss: Kendall | Spearman

    def best(self, scores: Point, layout: Layout) -> Point:
        return self.point(self.loss.embed(self.loss.decode(scores.table)), layout)

    def cost(self, belief: Floats, layout: Layout) -> tuple[float, Floats]:
        return self.loss.factor_of(belief)


class Assignments(OutputSpace):
    def __init__(self, loss: Matching) -> None:
        _require_least_on_diagonal(loss.distances, loss)
        self.loss, self._side = loss, len(loss.distances)

    def best(self, scores: Point, layout: Layout) -> Point:
        ranks = best_assignments(-scores.table.reshape(-1, self._side, self._side))
        return self.point(self.loss.embed(ranks), layout)

    def cost(self, belief: Floats, layout: Layout) -> tuple[float, Floats]:
        return 0.0, (belief.reshape(-1, self._side) @ self.loss.distances).reshape(belief.shape)


def space_of(loss: Loss) -> OutputSpace:
    match loss:
        case ClassLoss():
            return Classes(loss)
        case Hamming():
            return LabelSets()
        case F1():
            return SizedSets(loss)
        case Kendall() | Spearman():
            return Orders(loss)
        case Matching():
            return Assignments(loss)
        case Chain():
            return Chains(loss)
        case Alignment():
            return Paths()
        case SpanningTree():
            return Trees()
    raise _no_margin(loss)


def _require_least_on_diagonal(costs: Floats, loss: Loss) -> None:
    if ((costs <= costs.diagonal()[:, None]).sum(axis=1) > 1).any():
        raise _no_margin(loss)


def _no_margin(loss: Loss) -> InputError:
    return InputError(
        "A margin needs a built-in loss whose decisions are the possible truths, each the one best "
        f'answer to itself, and {loss!r} is not such. Use surrogate="auto".'
    )

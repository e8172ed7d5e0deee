"""Margin surrogates: S(v, y) is the greatest reward(u) + ⟨v, u - φ(y)⟩ over beliefs u.

The structured SVM's reward is the loss of u as an answer to y. Max-min's is the Bayes risk at u,
which makes it consistent where the SVM is not (Nowak-Vila, Bach and Rudi, 2020).
"""

from collections.abc import Callable
from itertools import permutations, product
from math import factorial

import numpy as np
from scipy.special import softmax

from adjudge.errors import InputError
from adjudge.losses import F1, Absolute, Kendall, Loss, Matching
from adjudge.losses.base import Floats
from adjudge.losses.checks import side_of_pairs
from adjudge.losses.games import play
from adjudge.structured.layout import Layout, Point, Truth
from adjudge.structured.smooth import Surrogate
from adjudge.structured.spaces import Classes, Graphical, LabelSets, space_of

MOST_OUTPUTS = 1024  # that max-min lists, for a loss with no better way


class Margin(Surrogate):
    def __init__(self, loss: Loss) -> None:
        self.loss, self.space = loss, space_of(loss)
        self.n_links = self.space.n_links

    def belief(self, scores: Point, layout: Layout) -> Floats:
        return self.space.for_prediction().best(scores, layout).table

    def truth(self, table: Floats, layout: Layout) -> Truth:
        return Truth(table, self.space.pairs(table, layout), layout)


class StructuredSVM(Margin):
    def __call__(self, scores: Point, truth: Truth, by_item: bool = True) -> tuple[Floats, Point]:
        offset, slope = self.space.cost(truth.table, truth.layout)
        shifted = Point(scores.table + slope, scores.pairs)
        rival = self.space.best(shifted, truth.layout)
        return offset + truth.score(shifted, rival) - truth.score(scores), rival


class MaxMin(Margin):
    """Exact for classes and Hamming loss; otherwise a lower bound from mirror prox."""

    def __init__(self, loss: Loss, n_steps: int = 20) -> None:
        super().__init__(loss)
        self.n_steps = n_steps
        self._listed: tuple[Floats, Floats] | None = None

    def __call__(self, scores: Point, truth: Truth, by_item: bool = True) -> tuple[Floats, Point]:
        belief = self._adversary(scores, truth.layout)
        values = self._risk(belief.table, truth.layout) + truth.score(scores, belief)
        return values - truth.score(scores), belief

    def _risk(self, belief: Floats, layout: Layout) -> Floats:
        offset, slope = self.space.cost(belief, layout)
        decision = self.space.best(Point(-slope, np.zeros((1, self.n_links))), layout)
        return offset + layout.dots(slope, decision.table)

    def _adversary(self, scores: Point, layout: Layout) -> Point:
        space, table = self.space, scores.table
        if isinstance(space, Graphical):
            return self._on_graph(space, scores, layout)
        if isinstance(space, LabelSets):
            threshold = 1 / table.shape[1]
            return space.point((1.0 + (table > threshold) - (table < -threshold)) / 2, layout)
        if not isinstance(space, Classes):
            vertices, costs = self._list_outputs(table.shape[1])
            return space.point(self._on_list(table @ vertices.T, costs) @ vertices, layout)
        score = table @ space.vertices.T
        if isinstance(self.loss, Absolute):
            chances = _two_extremes(score, self.loss.levels)
        else:
            # The solver's tolerances are absolute. A class whose score trails the best by more
            # than the range of the costs gets no mass, so clipping its score changes no solution.
            unit = np.ptp(space.costs) or 1
            behind = ((score - score.max(axis=1, keepdims=True)) / unit).clip(min=-2)
            chances = play(behind, (space.costs - space.costs.min()) / unit)[1]
        return space.point(chances @ space.vertices, layout)

    def _on_graph(self, space: Graphical, scores: Point, layout: Layout) -> Point:
        def slope(belief: Floats) -> Floats:
            return space.cost(belief, layout)[1]  # these losses are symmetric

        def marginals(logits: Floats, elapsed: float, by_item: bool) -> Point:
            return space.marginals(Point(logits, elapsed * scores.pairs), layout, by_item)[1]

        # One step size for the batch lets its items share the links.
        zeros = np.zeros_like(scores.table)
        steepness = np.abs(slope(zeros + 1) - slope(zeros)).max(initial=0)
        return _mirror_prox(marginals, slope, slope, scores.table, steepness, self.n_steps)

    def _on_list(self, score: Floats, costs: Floats) -> Floats:
        return _mirror_prox(
            lambda logits, elapsed, by_item: Point.of(softmax(logits, axis=1)),
            lambda chances: chances @ costs,
            lambda decisions: decisions @ costs.T,
            score,
            float(np.ptp(costs)) / 2,
            self.n_steps,
        ).table

    def _list_outputs(self, width: int) -> tuple[Floats, Floats]:
        """Every output's embedding, and the loss for each as the truth and each as the decision."""
        if self._listed is None:
            vertices = self.loss.embed(_every_output(self.loss, width))
            offset, slope = self.space.cost(vertices, Layout.by_item(len(vertices), (width,)))
            self._listed = vertices, np.reshape(offset, (-1, 1)) + slope @ vertices.T
        return self._listed


def _two_extremes(score: Floats, levels: Floats) -> Floats:
    """Half on a low level and half on a high one, where the risk is half their distance."""
    hot = np.eye(len(levels))
    return (hot[(score - levels).argmax(axis=1)] + hot[(score + levels).argmax(axis=1)]) / 2


def _mirror_prox(
    marginals: Callable[[Floats, float, bool], Point],
    decision_costs: Callable[[Floats], Floats],
    truth_costs: Callable[[Floats], Floats],
    score: Floats,
    steepness: float,
    n_steps: int,
) -> Point:
    """The adversary's side of a saddle point, with an error that falls as 1 / `n_steps`.

    Each player holds the logits of a distribution over outputs, so an entropic step is an
    addition (Nemirovski, 2004). The adversary's links are the scores' links times the time elapsed.
    """
    step = 1 / (steepness or 1)
    adversary, player = np.zeros_like(score), np.zeros_like(score)
    table, pairs = np.zeros_like(score), np.zeros(())
    for number in range(n_steps):
        belief = marginals(adversary, number * step, False)
        decision = marginals(player, 0, False)
        ahead = adversary + step * (score + truth_costs(decision.table))
        decision = marginals(player - step * decision_costs(belief.table), 0, False)
        belief = marginals(ahead, (number + 1) * step, True)
        adversary += step * (score + truth_costs(decision.table))
        player -= step * decision_costs(belief.table)
        # Early steps still remember the uniform start, so the average leaves them out.
        if number >= n_steps // 2:
            table, pairs = table + belief.table, pairs + belief.pairs
    n_averaged = n_steps - n_steps // 2
    return Point(table / n_averaged, pairs / n_averaged)


def _every_output(loss: Loss, width: int) -> Floats:
    if isinstance(loss, F1):
        n_labels = loss.by_label_and_size(np.zeros((1, width))).shape[1]
        count = 2**n_labels
    else:
        n_labels = side_of_pairs(width) if isinstance(loss, Kendall) else width
        n_labels = len(loss.distances) if isinstance(loss, Matching) else n_labels
        count = factorial(n_labels)
    if count > MOST_OUTPUTS:
        raise InputError(
            f"Max-min has to list the outputs of {loss!r}, and {n_labels} labels make more than "
            f'{MOST_OUTPUTS}. Use surrogate="auto", which is also consistent.'
        )
    if not isinstance(loss, F1):
        return np.array(list(permutations(range(n_labels))))
    sets = np.array(list(product([0, 1], repeat=n_labels)))
    return sets[np.isin(sets.sum(axis=1), [0, *loss.true_sizes(n_labels)])]

"""The fitted rules. Each is plain arrays and numbers, and decides every item by itself."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import normalised, softmax
from adjudge.errors import InputError
from adjudge.losses.base import Floats, Ints
from adjudge.losses.games import is_zero_one, pure_values
from adjudge.votes import Table

_TIE = 1e-6  # of the span of the costs: the solver's weights are no more exact than this
_MARGIN = 1e-6  # of the way from a tie to an anchor


def weighted_votes(table: Table, weights: Floats) -> Floats:
    """Items × classes: the summed weight of the sources that vote for each class."""
    size, k = table.n_sources * table.n_classes, table.n_classes
    parts = (np.repeat(weights, k), np.arange(size) % k, np.arange(size + 1))
    spread = csr_array(parts, shape=(size, k))
    return table.hot @ spread.toarray() if k <= 16 else (table.hot @ spread).toarray()


@dataclass(frozen=True, eq=False)
class WeightedVote:
    """The rule of PGMV and minimax. Under 0-1 loss, the class with the most weight wins.

    A worst-case rule has decisions but no probabilities. Its belief is therefore the
    maximum-entropy labelling that fits the intervals, moved just far enough for its decision to be
    the best one.

    Attributes:
        weights: What each source's vote counts towards the decision.
        entropy_weights: What it adds to the log-odds of that labelling.
        costs: Classes × the decisions that the rule can take.
        anchors: For each of those decisions, a belief under which it is clearly the best.
    """

    weights: Floats
    entropy_weights: Floats
    costs: Floats
    anchors: Floats

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        max_entropy = softmax(weighted_votes(table, self.entropy_weights), axis=1)
        risks = max_entropy @ self.costs
        chosen = self._choose(table, risks)
        behind = np.take_along_axis(risks, chosen[:, None], axis=1) - risks
        at_anchor = self.anchors @ self.costs
        lead = (at_anchor - at_anchor.diagonal()[:, None])[chosen]
        behind += _MARGIN * lead
        way = np.divide(behind, behind + lead, out=np.zeros_like(lead), where=behind > 0)
        return max_entropy + way.max(axis=1, keepdims=True) * (self.anchors[chosen] - max_entropy)

    def _choose(self, table: Table, risks: Floats) -> Ints:
        """The safest decision; among equals the least risky, then that of the raw majority."""
        tie = _TIE * np.ptp(self.costs)
        values = pure_values(weighted_votes(table, self.weights), self.costs)
        for next_values in (risks, weighted_votes(table, np.ones(table.n_sources)) @ self.costs):
            values = np.where(
                values <= values.min(axis=1, keepdims=True) + tie, next_values, np.inf
            )
        return (values <= values.min(axis=1, keepdims=True) + tie).argmax(axis=1)


def admissible_decisions(costs: Floats) -> tuple[Floats, Floats]:
    """The columns of the costs that are strictly best under some belief, and those beliefs."""
    if is_zero_one(costs):
        return costs, np.eye(len(costs))
    from scipy.optimize import linprog

    costs = costs[:, np.sort(np.unique(costs, axis=1, return_index=True)[1])]
    unit = costs / (np.ptp(costs) or 1)
    (n_classes, n_decisions), anchors = costs.shape, {}
    for decision in range(n_decisions):
        rivals = np.delete(unit, decision, axis=1).T
        widest = linprog(
            np.append(np.zeros(n_classes), -1),
            A_ub=np.column_stack([unit[:, decision] - rivals, np.ones(len(rivals))]),
            b_ub=np.zeros(len(rivals)),
            A_eq=[[1] * n_classes + [0]],
            b_eq=[1],
            bounds=(0, 1),
        )
        # HiGHS may break a constraint by 1e-7, so the lead is worked out again from its answer.
        belief = normalised(widest.x[:-1].clip(min=0)) if widest.success else np.zeros(n_classes)
        if (rivals @ belief - unit[:, decision] @ belief).min(initial=1) > 1e-9:
            anchors[decision] = belief
    return costs[:, list(anchors)], np.array(list(anchors.values()))


@dataclass(frozen=True, eq=False)
class Mixture:
    """A weighted mean of the votes. Abstentions, and any weight left over, are spread evenly."""

    weights: Floats

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        return with_even_rest(weighted_votes(table, self.weights))


def with_even_rest(votes: Floats) -> Floats:
    return votes + (1 - votes.sum(axis=1, keepdims=True)).clip(min=0) / votes.shape[1]


@dataclass(frozen=True, eq=False)
class Softmax:
    """A linear model on the features, once they are centred, scaled and cut to `radius`.

    The last row of `coefficients` is the intercept.
    """

    coefficients: Floats
    centre: Floats
    scale: Floats
    radius: float

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        if features is None or features.shape[1] != len(self.centre):
            raise InputError(
                f"This model labels from {len(self.centre)} features. Give them as `features`."
            )
        return softmax(self.design(features) @ self.coefficients, axis=1)

    def design(self, features: Floats) -> Floats:
        rows = np.ones((len(features), len(self.centre) + 1))
        rows[:, :-1] = (features - self.centre) / self.scale
        rows[:, :-1] /= np.maximum(np.linalg.norm(rows[:, :-1], axis=1) / self.radius, 1)[:, None]
        return rows


Rule = WeightedVote | Mixture | Softmax

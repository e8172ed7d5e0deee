"""The steps of the learned EM over one sample or, in training, over a batch of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType

import numpy as np

from adjudge.aggregate import network, statistics
from adjudge.aggregate.arrays import Floats, softmax
from adjudge.aggregate.statistics import Inputs, Rows, Summary

STEPS_WITHOUT_GOLD = 3
STEPS_WITH_GOLD = 2


@dataclass(frozen=True, eq=False)
class Problem:
    """The votes, the stated class balance or zeros, and the network in its array library."""

    rows: Rows
    summary: Summary
    class_balance: Floats
    weights: network.Weights
    xp: ModuleType = np
    to_numpy: Callable[[Floats], Floats] = np.asarray

    @cached_property
    def pooling(self) -> network.Pooling:
        return network.Pooling(*map(self.xp.asarray, network.pooling(self.summary.margins)))

    @cached_property
    def summary_state(self) -> Floats:
        """What the summary adds to the state at every step, so that none is forgotten."""
        features = self.xp.asarray(self.summary.features)
        state = features.reshape(-1, features.shape[-1]) @ self.weights["summary"]
        return state.reshape(*features.shape[:-1], -1)

    def start(self) -> "Iterate":
        guess = network.first_guess(self.summary.dawid_skene.weights, self.summary.balance)
        model = network.Parameters(*map(self.xp.asarray, guess))
        return Iterate(self, 0 * self.summary_state, model)


@dataclass(frozen=True, eq=False)
class Iterate:
    """The network's state and the model after some steps."""

    problem: Problem
    state: Floats
    model: network.Parameters

    @cached_property
    def log_belief(self) -> Floats:
        """Classes × rows: the E-step."""
        return self._opinions(self.problem.rows, self.problem.summary.dawid_skene.belief)[0]

    @cached_property
    def belief(self) -> Floats:
        return np.exp(self.problem.to_numpy(self.log_belief))

    def without_gold(self) -> Iterator["Iterate"]:
        at, problem = self, self.problem
        for _ in range(STEPS_WITHOUT_GOLD):
            known = problem.summary, problem.rows, at.belief, problem.class_balance
            at = at._step("votes", statistics.describe(*known))
            yield at

    def with_gold(self, gold: Rows, answers: Floats) -> Iterator["Iterate"]:
        """`answers` is classes × gold rows, the share of each row's answers."""
        at, problem, fit = self, self.problem, self.problem.summary.dawid_skene
        by_dawid_skene = softmax(gold.score(fit.tables) + fit.offset[..., None], axis=-2)
        for _ in range(STEPS_WITH_GOLD):
            opinions = [problem.to_numpy(one) for one in at._opinions(gold, by_dawid_skene)]
            known = problem.summary, problem.rows, at.belief, problem.class_balance
            inputs = statistics.describe_with_gold(*known, gold, answers, np.stack(opinions, -3))
            at = at._step("gold", inputs)
            yield at

    def _step(self, stage: str, inputs: Inputs) -> "Iterate":
        problem, xp = self.problem, self.problem.xp
        inputs = Inputs(*map(xp.asarray, inputs))
        state = self.state + problem.summary_state
        state, model = network.step(
            xp, problem.weights, stage, state, problem.pooling, inputs, self.model
        )
        return replace(self, state=state, model=model)

    def _opinions(self, rows: Rows, by_dawid_skene: Floats) -> list[Floats]:
        xp, (*batch, m, k, n_parts, _) = self.problem.xp, self.model.tables.shape
        scores = rows.score(self.model.tables.reshape(*batch, m, k, n_parts * k))
        scores = scores.reshape(*batch, n_parts, k, scores.shape[-1])
        fixed = xp.asarray(by_dawid_skene.astype(np.float32, copy=False))
        return network.opinions(xp, self.model, scores, fixed)

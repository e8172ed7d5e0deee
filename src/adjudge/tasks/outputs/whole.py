"""Outputs of any other kind, under any loss. The classes are the outputs proposed for an item.

The belief is the mean embedding of the proposals, each weighed by its chance of being the truth.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import Learner, Predictor
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.tally import TallyLearner
from adjudge.errors import InputError
from adjudge.losses.base import Ints
from adjudge.losses.batches import split, starts_of
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.space import Decider, Decomposition, part_votes, predict_parts
from adjudge.votes import Table
from adjudge.votes.column import objects

_FEW = 64  # so few different outputs are classes that mean the same on every item


class WholeOutputs(Decomposition):
    @staticmethod
    def work(panel: Panel) -> NDArray[Any]:
        return 10 * panel.sizes + 1

    def costs(self, decisions: Outputs, truth: Outputs) -> Floats:
        costs, made = np.full(len(truth), self._worst), decisions.lengths > 0
        if made.any():
            true = truth.take(np.flatnonzero(made))
            costs[made] = self.loss(decisions.values.tolist(), true.values.tolist())
        return costs

    @cached_property
    def studied(self) -> Table:
        return self._table(self.sample)[0]

    def start(self, table: Table) -> Learner:
        """Where each item has its own proposals, no class is confused with any other."""
        if self.is_default and not self._n_shared and table.hot.nnz:
            return TallyLearner(Sample(table))
        return super().start(table)

    def examples(self, known: Panel, truth: Outputs) -> tuple[Table, Ints]:
        table, classes = self._table(known)
        answers = np.where(truth.codes < self._n_shared, truth.codes, -1)
        right = known.votes.codes == truth.codes[known.item]
        answers[known.item[right]] = classes[right]
        rows = np.flatnonzero(answers >= 0)
        return table.take(rows), answers[rows]

    def decider(self, predictor: Predictor, known: Panel, truth: Outputs) -> Decider:
        return WholeDecider(self, predictor)

    def decide(self, predictor: Predictor, panel: Panel) -> tuple[Outputs, Floats]:
        table, classes = self._table(panel)
        chances, risk = predict_parts(predictor, table), np.full(len(panel), self._worst)
        if self._n_shared and isinstance(each := self.loss.embed(self.names), np.ndarray):
            made = np.ones(len(panel), bool)
            belief: Any = np.tensordot(chances[:, : len(each)], each, 1)
        else:
            made, belief = panel.sizes > 0, self._mean_proposal(panel, classes, chances)
        decisions = self.loss.decode(belief) if made.any() else []
        if made.any():
            risk[made] = self.loss.expected(decisions, belief)
        if isinstance(decisions, np.ndarray) and decisions.ndim == 1:
            decisions = decisions.tolist()
        values = objects(decisions)
        return Outputs(np.full(len(values), -1), values, made.astype(np.intp)), risk

    def _mean_proposal(self, panel: Panel, classes: Ints, chances: Floats) -> Any:
        if not len(classes):
            return []
        cells = panel.item * chances.shape[1] + classes
        weights = chances.ravel()[cells] / np.bincount(cells)[cells] + 1e-300
        weights /= np.bincount(panel.item, weights)[panel.item]
        each, sizes = self.loss.embed(panel.votes.values.tolist()), panel.sizes[panel.sizes > 0]
        if isinstance(each, np.ndarray):
            mean = csr_array((weights, np.arange(len(weights)), np.append(0, sizes.cumsum())))
            return (mean @ each.reshape(len(each), -1)).reshape(-1, *each.shape[1:])
        by_item = zip(split(weights, sizes), split(objects(each), sizes), strict=True)
        try:
            return [np.tensordot(own, np.stack(list(embedded)), 1) for own, embedded in by_item]
        except ValueError as error:
            raise InputError("The votes on one item differ in size. Give them one size.") from error

    @property
    def _worst(self) -> float:
        try:
            return float(self.loss.span[1])
        except InputError:
            return np.nan

    @property
    def _n_shared(self) -> int:
        return len(self.names) if len(self.names) <= _FEW else 0

    def _table(self, panel: Panel) -> tuple[Table, Ints]:
        """The votes, and the class of each."""
        classes, k = panel.votes.codes, self._n_shared
        if not k:
            k, width = min(int(self.sample.sizes.max()), _FEW), len(self.names)
            found, proposal = np.unique(panel.item * width + classes, return_inverse=True)
            firsts = starts_of(np.bincount(found // width, minlength=len(panel)))
            # Proposals start at a different class on each item, so that no class means anything.
            turn = found[firsts[panel.item]] % width
            classes = (proposal - firsts[panel.item] + turn) % k
        shape = len(panel), panel.n_sources, max(k, 2)
        return part_votes(panel.item, panel.voters, classes, None, shape), classes


@dataclass(frozen=True, eq=False)
class WholeDecider:
    """Its classes are the outputs seen in fitting, so it serves those same votes only."""

    space: WholeOutputs
    predictor: Predictor

    @property
    def loss(self) -> Any:
        return self.space.loss

    def decide(self, panel: Panel) -> tuple[Outputs, Floats]:
        return self.space.decide(self.predictor, panel)

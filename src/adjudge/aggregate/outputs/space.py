"""What every kind of output offers: its parts as class votes, and decisions from their beliefs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.methods import find_method
from adjudge.aggregate.outputs.panel import Outputs, Panel
from adjudge.aggregate.protocol import Believer, Evidence, Learner, Lesson
from adjudge.losses.base import Ints
from adjudge.votes import SparseTable, Table

Decider = Callable[[Panel], tuple[Outputs, Floats]]  # the decisions, and their expected losses


@dataclass(eq=False)
class Space(ABC):
    """A kind of output under a loss, with the votes that a model of it is fitted on.

    Attributes:
        names: The labels or tags that decisions may hold. Later codes occur in the gold alone.
        sample: A random sample of the items.
        method: What turns the votes on a part into a belief.
    """

    loss: Any
    names: Sequence[Any]
    sample: Panel
    method: Any = "auto"

    @abstractmethod
    def costs(self, decisions: Outputs, truth: Outputs) -> Floats:
        """What each decision costs."""

    @staticmethod
    @abstractmethod
    def work(panel: Panel) -> NDArray[Any]:
        """About how many votes on parts each item has."""

    @property
    @abstractmethod
    def studied(self) -> Table:
        """The votes on the parts of the sample."""

    @abstractmethod
    def examples(self, known: Panel, truth: Outputs) -> tuple[Table, Ints]:
        """The votes on the parts of some items, and the true class of each."""

    @abstractmethod
    def decider(self, believer: Believer, known: Panel, truth: Outputs) -> Decider:
        """The model of whole outputs, given that of their parts and the gold that taught it."""

    def vote_costs(self, votes: Outputs, truth: Outputs) -> Floats:
        """What each vote costs, though it may be soft or partial."""
        return self.costs(votes, truth)

    @property
    def is_default(self) -> bool:
        """The classic methods are for comparison, so they get the parts and nothing more."""
        return isinstance(self.method, str) and self.method == "auto"

    @cached_property
    def learner(self) -> Learner:
        return self.start(self.studied)

    def start(self, table: Table) -> Learner:
        # Where there is nothing to study, such as rankings of one label, any belief will do.
        return find_method(self.method if table.hot.nnz else "majority")(Evidence(table))

    def learn(self, known: Panel, truth: Outputs) -> Lesson:
        table, answers = self.examples(known, truth)
        return self.learner.learn(Evidence(table), answers)


def part_votes(
    parts: Ints, voters: Ints, votes: Ints, weights: Floats, shape: tuple[int, int, int]
) -> SparseTable:
    """A table of parts × sources × classes, in which a vote may count for less than one."""
    n_parts, n_sources, k = shape
    cast = weights > 0
    cells = parts[cast].astype(np.int32), (voters[cast] * k + votes[cast]).astype(np.int32)
    hot = csr_array((weights[cast].astype(np.float32), cells), shape=(n_parts, n_sources * k))
    return SparseTable(hot, k)


def believe(believer: Believer, table: Table) -> Floats:
    """Parts × classes probabilities. Most parts repeat the votes of another."""
    if not len(table):
        return np.empty((0, table.n_classes))
    rows, row_of_part = table.distinct()
    return believer.believe(rows).take(row_of_part, axis=0)

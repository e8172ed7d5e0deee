"""What every kind of output offers: its parts as class votes, and decisions from their beliefs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, softmax
from adjudge.aggregate.dependence import Agreement
from adjudge.aggregate.methods import find_method
from adjudge.aggregate.protocol import Evidence, FitResult, Learner, Predictor
from adjudge.aggregate.sample import Sample
from adjudge.losses.base import Ints
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.votes import SparseTable, Table

_FLOOR = 0.002
_UNTAUGHT_ITEMS = 15  # how many gold items the model without gold is worth
# Confusion tables can tell a source that misses labels from one that adds them; vote shares cannot.
_CONFUSION_SHARE, _CONFUSION_ITEMS = 0.7, 30


class Decider(Protocol):
    """A fitted model of whole outputs, which decides every item by itself."""

    @property
    def loss(self) -> Any: ...

    def decide(self, panel: Panel) -> tuple[Outputs, Floats]:
        """The decisions, and their expected losses."""


@dataclass(eq=False)
class Decomposition(ABC):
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
    has_binary_parts: ClassVar[bool] = False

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

    @property
    def n_classes(self) -> int:
        """How many classes a part has."""
        return self.studied.n_classes

    @abstractmethod
    def examples(self, known: Panel, truth: Outputs) -> tuple[Table, Ints]:
        """The votes on the parts of some items, and the true class of each."""

    @abstractmethod
    def decider(self, predictor: Predictor, known: Panel, truth: Outputs) -> Decider:
        """The model of whole outputs, given that of their parts and the gold that taught it."""

    @property
    def is_default(self) -> bool:
        """The classic methods are for comparison, so they get the parts and nothing more."""
        return isinstance(self.method, str) and self.method == "auto"

    @cached_property
    def learner(self) -> Learner:
        return self.start(self.studied)

    def start(self, table: Table) -> Learner:
        # Where there is nothing to fit, such as rankings of one label, any belief will do.
        has_choices = table.hot.nnz and table.n_classes > 1
        return find_method(self.method if has_choices else "majority")(Evidence(table))

    def learn(self, known: Panel, truth: Outputs) -> FitResult:
        return self.taught(self.learner, self.studied, *self.examples(known, truth), len(known))

    def taught(
        self, learner: Learner, studied: Table, table: Table, answers: Ints, n_items: int
    ) -> FitResult:
        """The parts of an item are dependent, so gold counts by its items and not by its parts."""
        fit_result = learner.learn(Evidence(table), answers)
        if not self.is_default:
            return fit_result
        predictor = fit_result.predictor
        if len(answers):
            untaught = learner.learn(Evidence(table.take(slice(0))), answers[:0]).predictor
            predictor = PooledPredictor(untaught, predictor, gold_share(n_items))
        if self.has_binary_parts and studied.hot.nnz:
            fading = _CONFUSION_ITEMS / (_CONFUSION_ITEMS + n_items)
            share = _CONFUSION_SHARE * self.independence[1] * fading
            tables = find_method("dawid-skene")(Evidence(studied)).learn(Evidence(table), answers)
            predictor = PooledPredictor(predictor, tables.predictor, share)
        return replace(fit_result, predictor=predictor)

    @cached_property
    def independence(self) -> tuple[Floats, float]:
        """A weight for each source, and how far to trust a model that presumes independence."""
        sample = Sample(self.studied)
        weights = Agreement(sample).weights_before_belief()
        return weights, float(weights @ sample.cast / sample.cast.sum()) ** 3


def gold_share(n_items: int) -> float:
    return n_items / (n_items + _UNTAUGHT_ITEMS)


@dataclass(frozen=True, eq=False)
class PooledPredictor:
    """Two models' log-odds averaged, with the given share for the second."""

    first: Predictor
    second: Predictor
    share: float

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        return pooled(self.first.predict_proba(table), self.second.predict_proba(table), self.share)


def pooled(first: Floats, second: Floats, share: float) -> Floats:
    """The same for rows of probabilities. A floor keeps either from vetoing a class."""
    one, other = (
        np.log(np.add(belief.T, _FLOOR, order="C", dtype=first.dtype)) for belief in (first, second)
    )
    return softmax(one + share * (other - one)).T


def part_votes(
    parts: Ints,
    voters: Ints,
    votes: NDArray[Any],
    weights: Floats | None,
    shape: tuple[int, int, int],
) -> SparseTable:
    """A table of parts × sources × classes. With `weights`, a vote may count for less than one."""
    n_parts, n_sources, k = shape
    cast = slice(None) if weights is None else np.flatnonzero(weights > 0)
    cells = parts[cast].astype(np.int32), (voters * k + votes)[cast].astype(np.int32)
    data = np.ones(len(parts), np.float32) if weights is None else weights[cast].astype(np.float32)
    hot = csr_array((data, cells), shape=(n_parts, n_sources * k))
    return SparseTable(hot, k)


def predict_parts(predictor: Predictor, table: Table) -> Floats:
    """Parts × classes probabilities. Most parts repeat the votes of another."""
    if not len(table):
        return np.empty((0, table.n_classes))
    rows, row_of_part = table.distinct()
    return predictor.predict_proba(rows).take(row_of_part, axis=0)

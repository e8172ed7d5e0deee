"""What every way of turning votes into beliefs offers to the main job."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.losses import ClassLoss
from adjudge.votes import Table


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known about some items besides their answers: their votes, and any features.

    Where the user has stated how common each class is, `class_balance` holds those shares.
    """

    table: Table
    features: Floats | None = None
    class_balance: Floats | None = None

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: NDArray[np.intp] | slice) -> "Evidence":
        features = None if self.features is None else self.features[rows]
        return Evidence(self.table.take(rows), features, self.class_balance)


class Predictor(Protocol):
    """A fitted model. An item's belief never depends on which other items come with it."""

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted model, with what its learner can tell of it.

    Attributes:
        predictor: The model.
        estimate_risk: Under a loss, estimates of the mean loss and of the part of it that unlimited
            gold would remove. None where more gold would change little.
        lift: Where the gold seems chosen by class, how much commoner each class is in it.
        is_chosen: Whether the gold seems chosen by its votes.
    """

    predictor: Predictor
    estimate_risk: Callable[[ClassLoss], tuple[float, float]] | None = None
    lift: Floats | None = None
    is_chosen: bool = False


class Learner(Protocol):
    """A method that has seen a sample of the items, and can now be given gold, more than once."""

    uses_gold: bool

    def learn(self, known: Evidence, answers: NDArray[Any]) -> FitResult: ...

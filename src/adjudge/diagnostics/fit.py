"""What the pipeline hands to the diagnostics: a model, and what its audit found."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.protocol import Evidence
from adjudge.audit import Certificate
from adjudge.losses.base import Floats, Ints
from adjudge.tasks.base import Decisions, Model, Task, Trainer
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.classes import ClassTask
from adjudge.tasks.sample import EvidenceT, FitSample
from adjudge.tasks.settings import Settings
from adjudge.votes import Gold

TaskT = TypeVar("TaskT", bound=Task)
ModelT = TypeVar("ModelT", bound=Model)


@dataclass(frozen=True, eq=False)
class Audit:
    """Gold that the model never saw, in the order of its draw, with the decisions on it.

    Attributes:
        unanswerable: The ids of the items that were drawn too, and count at the worst loss.
        order: The order of the draw, of the `gold` followed by those items.
        later: The rows of other gold, which may have been taken out of the items after the draw.
    """

    gold: Gold
    decisions: Decisions
    losses: Floats
    unanswerable: NDArray[Any]
    order: Ints
    later: Ints


@dataclass(frozen=True, eq=False)
class AuditedFit(Generic[TaskT, ModelT, EvidenceT]):
    """A model, the gold that it learned from, and what the other gold says of it.

    Attributes:
        task: The task on the rows of the `sample`.
        random_gold: All the gold that the certificate takes for a random sample, whether the model
            learned from it or not.
        trainer: What fitted the model. It can be given other gold.
        decisions: Those on all the items, if the certificate needed them.
    """

    task: TaskT
    sample: FitSample[EvidenceT]
    settings: Settings
    model: ModelT
    learning: Gold
    audit: Audit | None = None
    certificate: Certificate | None = None
    notes: tuple[str, ...] = ()
    random_gold: Gold = field(default_factory=Gold)
    trainer: Trainer | None = None
    decisions: Decisions | None = None

    @property
    def n_unchecked(self) -> int:
        return self.sample.n_items - len(self.sample.gold)

    @property
    def losses(self) -> Floats:
        """What each audited decision cost. Without an audit it is empty."""
        return np.empty(0) if self.audit is None else self.audit.losses

    @property
    def drawn_losses(self) -> Floats:
        """The same with the unanswerable items at their worst, as a bound takes them."""
        if (audit := self.audit) is None:
            return np.empty(0)
        worst = np.full(len(audit.unanswerable), self.task.loss.span[1])
        return np.append(audit.losses, worst)[audit.order]


ClassFit = AuditedFit[ClassTask, ClassModel, Evidence]

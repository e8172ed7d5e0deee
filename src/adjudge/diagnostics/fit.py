"""What the pipeline hands to the diagnostics: a model, and what its audit found."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from adjudge.aggregate.protocol import Evidence
from adjudge.audit import Certificate
from adjudge.losses.base import Floats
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
    """Gold that the model never saw, in the order of its draw, with the decisions on it."""

    gold: Gold
    decisions: Decisions
    losses: Floats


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


ClassFit = AuditedFit[ClassTask, ClassModel, Evidence]

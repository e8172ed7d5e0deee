"""How common each class is, with intervals that correct for the sources' bias."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from adjudge import audit
from adjudge.aggregate.arrays import Floats
from adjudge.errors import InputError, prints_remedies
from adjudge.io import ReadOptions, to_frame
from adjudge.labelling import pipeline
from adjudge.labelling.auditing import chosen_later
from adjudge.labelling.batches import each_batch
from adjudge.report.shares import percent
from adjudge.tasks.base import Request, Task
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.settings import Settings
from adjudge.votes import Gold

_CHUNK_CELLS = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class ClassShares:
    """Each class's share of all the items, in the order of `classes`.

    Each interval covers its share with chance `confidence`, if the audit is a random sample.

    Attributes:
        classes: The classes.
        estimate: The estimated share of each.
        low: The lower end of each interval.
        high: The upper end.
        confidence: The chance with which each interval holds on its own.
        n_audit: How many known answers they rest on.
        gold_only: The exact intervals that the same gold gives without the votes.
        notes: Plain sentences on what was read.
    """

    classes: NDArray[Any]
    estimate: Floats
    low: Floats
    high: Floats
    confidence: float
    n_audit: int
    gold_only: audit.Prevalence
    library: str = "pandas"
    notes: tuple[str, ...] = ()

    def columns(self) -> dict[str, NDArray[Any]]:
        return {
            "class": self.classes,
            "estimate": self.estimate,
            "low": self.low,
            "high": self.high,
            "gold_only_low": self.gold_only.low,
            "gold_only_high": self.gold_only.high,
        }

    def to_frame(self) -> Any:
        """A row for each class, in the frame library of the votes or else in pandas."""
        return to_frame(self.columns(), self.library)

    def __repr__(self) -> str:
        rows = zip(self.classes.tolist(), self.estimate, self.low, self.high, strict=True)
        lines = [
            f"{name!r}: {share:.1%} ({interval_text(*limits)})" for name, share, *limits in rows
        ]
        return "\n".join([f"Class shares, with {100 * self.confidence:g}% intervals:", *lines])


def interval_text(low: float, high: float) -> str:
    """An interval in percent, rounded outwards."""
    return f"{percent(low, 1, 'down')} to {percent(high, 1, 'up')}"


@prints_remedies
def prevalence(
    votes: Any,
    gold: Any = None,
    *,
    classes: Iterable[Any] | None = None,
    features: Any = None,
    confidence: float = 0.95,
    shuffled: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> ClassShares:
    """Estimate each class's share of the items, with finite-sample intervals.

    Counting labels repeats the sources' bias, and counting gold ignores the votes. Here the gold
    measures the bias of the model's count.

    Args:
        votes: The votes, in any form that `label` takes.
        gold: Known answers for a random sample of the items. Those marked "learn" only teach.
        classes: The classes, in order. By default, sorted.
        features: Numbers that describe each item, as for `label`.
        confidence: The chance with which each interval must hold.
        shuffled: State that the rows are in random order, so that gold may be the first of them.
        seed: Fixes the order of the audit, and which items the model is fitted on.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        Each class's share with its interval. Gold that is no random sample raises `InputError`.
    """
    settings = Settings(confidence=confidence, seed=seed, audit_all=True, shuffled=shuffled)
    task = pipeline.read(Request(votes, gold, None, classes, features, options), settings)
    fit = pipeline.fit_and_audit(task, settings)
    if fit.audit is None:
        raise InputError(f"Class shares need a random audit. {fit.notes[0]}")
    model, evidence, checks = fit.model, fit.sample.evidence, fit.audit.gold
    k, proba = len(model.classes), model.predict_proba(evidence.take(checks.rows))
    totals = sum(each_batch(task, "Counting", _expected_counts, model)) - proba.sum(axis=0)

    def given(known: Gold) -> audit.Prevalence:
        """The intervals, if the audit is a sample of all the items but these."""
        n = fit.sample.n_items - len(checks) - len(known)
        rest = np.clip(totals - model.predict_proba(evidence.take(known.rows)).sum(axis=0), 0, n)
        counts = np.bincount(known.answers, minlength=k)
        return audit.prevalence(checks.answers, proba, rest, n, confidence, known=counts)

    learning, found = fit.learning, given(fit.learning)
    low, high = found.low, found.high
    if len(chosen := chosen_later(fit.sample.gold, checks)):
        earlier = given(learning.take(~np.isin(learning.rows, chosen)))
        low, high = np.minimum(low, earlier.low), np.maximum(high, earlier.high)
    plain = audit.gold_prevalence(checks.answers, fit.n_unchecked, k, confidence)
    return ClassShares(
        model.classes,
        found.estimate,
        low,
        high,
        confidence,
        len(checks),
        plain,
        task.votes.library,
        task.votes.notes,
    )


def _expected_counts(task: Task, number: int, model: ClassModel) -> Floats:
    """The sum of each class's probability over a batch."""
    evidence, step = task.evidence, _CHUNK_CELLS // len(model.classes)
    chunks = (evidence.take(slice(start, start + step)) for start in range(0, len(evidence), step))
    return sum((model.predict_proba(c).sum(axis=0) for c in chunks), np.zeros(len(model.classes)))

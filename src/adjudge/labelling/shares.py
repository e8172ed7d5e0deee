"""How common each class is, with intervals that correct for the sources' bias."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from adjudge import audit
from adjudge.aggregate.arrays import Floats
from adjudge.errors import InputError
from adjudge.io import ReadOptions
from adjudge.labelling.excerpt import whole
from adjudge.labelling.inputs import gather
from adjudge.labelling.settings import Settings
from adjudge.labelling.verdict import judge

_CHUNK_CELLS = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class ClassShares:
    """Each class's share of all the items, in the order of `classes`.

    Each interval covers its share with chance `confidence`, if the audit is a random sample.

    Attributes:
        gold_only: The exact intervals that the same gold gives without the votes.
    """

    classes: NDArray[Any]
    estimate: Floats
    low: Floats
    high: Floats
    confidence: float
    n_audit: int
    gold_only: audit.Prevalence

    def __repr__(self) -> str:
        rows = zip(self.classes.tolist(), self.estimate, self.low, self.high, strict=True)
        lines = [
            f"{name!r}: {share:.1%} ({interval_text(*limits)})" for name, share, *limits in rows
        ]
        return "\n".join([f"Class shares, with {100 * self.confidence:g}% intervals:", *lines])


def interval_text(low: float, high: float) -> str:
    """An interval in percent, rounded outwards."""
    return f"{np.floor(1000 * low + 1e-9) / 10:.1f}% to {np.ceil(1000 * high - 1e-9) / 10:.1f}%"


def prevalence(
    votes: Any,
    gold: Any = None,
    *,
    confidence: float = 0.95,
    classes: Iterable[Any] | None = None,
    features: Any = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> ClassShares:
    """Estimate each class's share of the items, with finite-sample intervals.

    Counting labels repeats the sources' bias, and counting gold ignores the votes. Here the gold
    measures the bias of the model's count. The arguments are those of `label`.
    """
    inputs = gather(votes, gold, None, classes, features, options)
    excerpt = whole(inputs.votes, inputs.features, seed)
    verdict = judge(excerpt, inputs, Settings(confidence=confidence, seed=seed, audit_all=True))
    if verdict.audit is None:
        raise InputError(f"Class shares need a random audit. {verdict.notes[0]}")
    model, evidence, checks = verdict.model, excerpt.evidence, verdict.audit.gold
    k, n_unaudited = len(model.classes), excerpt.n_items - inputs.votes.n_gold
    step = _CHUNK_CELLS // k
    parts = (evidence.take(slice(start, start + step)) for start in range(0, len(evidence), step))
    totals = sum(model.believe(part).sum(axis=0) for part in parts)
    totals = totals - model.believe(evidence.take(inputs.votes.gold.rows)).sum(axis=0)
    known = np.bincount(verdict.learning.answers, minlength=k)
    proba = model.believe(evidence.take(checks.rows))
    totals = np.clip(totals, 0, n_unaudited)
    found = audit.prevalence(checks.answers, proba, totals, n_unaudited, confidence, known=known)
    plain = audit.gold_prevalence(checks.answers, n_unaudited, k, confidence)
    return ClassShares(
        model.classes, found.estimate, found.low, found.high, confidence, len(checks), plain
    )

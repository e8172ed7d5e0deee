"""What is worth saying of a worst-case rule and of its bound."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjudge.aggregate.worst_case.amcl import ScoreBound
from adjudge.aggregate.worst_case.rules import Rule
from adjudge.audit import Certificate
from adjudge.audit.certificate import limit_text
from adjudge.losses.base import Floats
from adjudge.votes.wording import counted, listing


def rule_notes(rule: Rule, names: Sequence[Any]) -> list[str]:
    if (weights := getattr(rule, "weights", None)) is None:
        return []
    size = np.abs(weights)
    used = [i for i in np.argsort(-size.round(6), kind="stable") if size[i] > 1e-4 * size.max()]
    if size.max() < 1e-6:
        return []
    notes = [
        f"The rule rests on {counted(len(used), 'source')}: {listing(names[i] for i in used)}."
    ]
    if reverse := [names[i] for i in used if weights[i] < 0]:
        notes.append(f"A vote by {listing(reverse, last='or')} counts against the class it names.")
    return notes


def bound_notes(
    certificate: Certificate, costs: Floats, randomised: float | None, score: ScoreBound | None
) -> list[str]:
    notes, span = [], np.ptp(costs)
    if certificate.bound >= costs.mean(axis=0).min() - 1e-6 * span:
        notes.append(
            "The intervals are too wide, or the votes too few, to promise more than a guess. "
            "Method 'auto' audits the labels themselves, which usually needs less gold."
        )
    elif randomised is not None and randomised < certificate.bound - 1e-3 * span:
        limit = limit_text(randomised, certificate.counts_errors)
        notes.append(f"A rule that picked some labels at random could expect at most {limit}.")
    if score is not None:
        name = "halved Brier score" if score.score == "brier" else score.score
        notes.append(f"The probabilities' mean {name} is at most {limit_text(score.bound, False)}.")
    return notes

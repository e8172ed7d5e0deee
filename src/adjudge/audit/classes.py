"""What an audit says about each class: its precision and recall."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from adjudge.audit.exact import hypergeom_lower_bound, hypergeom_upper_bound
from adjudge.audit.inputs import alpha_of, class_codes, unaudited_count
from adjudge.errors import InputError
from adjudge.losses.base import Floats


@dataclass(frozen=True, eq=False)
class ClassBounds:
    """Estimates and lower limits for the unaudited items, with an entry for each class.

    Each limit holds on its own with chance `confidence`. An estimate is NaN where the audit has
    no item to base it on, and the limit is then 0.
    """

    precision: Floats
    precision_low: Floats
    recall: Floats
    recall_low: Floats
    confidence: float


def class_bounds(
    decisions: ArrayLike,
    answers: ArrayLike,
    n_unaudited: ArrayLike,
    confidence: float = 0.95,
    n_later: int = 0,
) -> ClassBounds:
    """Bound each class's precision and recall on the unaudited items from below.

    Holds when the audit is a uniform sample, drawn after the decisions were fixed.

    Args:
        decisions: The code that was decided for each audited item.
        answers: Its true class code.
        n_unaudited: For each code, how many unaudited items were given it.
        confidence: The chance with which each limit must hold.
        n_later: How many further items were taken out after the draw. Each limit counts them among
            the items that it samples, and attributes all the mistakes to the others.
    """
    alpha, unseen = alpha_of(confidence), [unaudited_count(n) for n in np.ravel(n_unaudited)]
    k, all_unseen = len(unseen), sum(unseen)
    said, truth = class_codes(decisions, k, "decisions"), class_codes(answers, k, "answers")
    if len(said) != len(truth):
        raise InputError(f"There are {len(said):,} decisions; give one answer for each.")
    given, actual, right = (np.bincount(c, minlength=k) for c in (said, truth, said[said == truth]))
    # The items with and without a label are sampled independently, given how many of each.
    each_risk = 1 - math.sqrt(1 - alpha)
    precision_low, recall_low = np.zeros(k), np.zeros(k)
    for c in np.flatnonzero(right):
        hits, drawn, misses = int(right[c]), int(given[c]), int(actual[c] - right[c])
        labelled, others = unseen[c] + n_later, all_unseen - unseen[c] + n_later
        fewest_right, found = (
            max(hypergeom_lower_bound(hits, drawn, labelled, risk) - n_later, 0)
            for risk in (alpha, each_risk)
        )
        precision_low[c] = fewest_right / max(unseen[c], 1)
        missed = hypergeom_upper_bound(misses, len(said) - drawn, others, each_risk)
        recall_low[c] = found / max(found + missed, 1)
    precision, recall = (right / np.where(n > 0, n, np.nan) for n in (given, actual))
    return ClassBounds(precision, precision_low, recall, recall_low, float(confidence))


def clustered_lower_limit(hits: Floats, trials: Floats, confidence: float) -> tuple[float, float]:
    """A share of hits, and an estimated lower limit, where each sampled item has several trials.

    It is Clopper and Pearson's limit at the effective sample size (Korn and Graubard, 1998).
    """
    if not (n := trials.sum()):
        return math.nan, 0.0
    share, scatter = hits.sum() / n, np.sum((hits - trials * hits.sum() / n) ** 2)
    # Without a miss, nothing shows that an item's trials are more than one.
    size = (
        min(n, n**2 * share * (1 - share) / scatter) if scatter > 1e-9 else n**2 / (trials @ trials)
    )
    low = betaincinv(size * share, size * (1 - share) + 1, alpha_of(confidence)) if share else 0
    return float(share), float(low)

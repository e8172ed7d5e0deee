"""What an audit says about each class: its precision and recall, and how common it is."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adjudge.audit.betting import Estimates, before_each, betting_upper_bound
from adjudge.audit.exact import hypergeom_lower_bound, hypergeom_upper_bound
from adjudge.audit.inputs import alpha_of, class_codes, unaudited_count
from adjudge.errors import InputError
from adjudge.losses.base import Floats

PRIOR_ITEMS = 2.0  # audited items' worth of trust that predictions are calibrated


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


@dataclass(frozen=True, eq=False)
class Prevalence:
    """Each class's share of all the items. Each interval covers with chance `confidence`."""

    estimate: Floats
    low: Floats
    high: Floats
    confidence: float
    n_audit: int
    method: str


def class_bounds(
    decisions: ArrayLike, answers: ArrayLike, n_unaudited: ArrayLike, confidence: float = 0.95
) -> ClassBounds:
    """Bound each class's precision and recall on the unaudited items from below.

    Holds when the audit is a uniform sample, drawn after the decisions were fixed.

    Args:
        decisions: The code that was decided for each audited item.
        answers: Its true class code.
        n_unaudited: For each code, how many unaudited items were given it.
        confidence: The chance with which each limit must hold.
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
        precision_low[c] = hypergeom_lower_bound(hits, drawn, unseen[c], alpha) / max(unseen[c], 1)
        found = hypergeom_lower_bound(hits, drawn, unseen[c], each_risk)
        missed = hypergeom_upper_bound(misses, len(said) - drawn, all_unseen - unseen[c], each_risk)
        recall_low[c] = found / max(found + missed, 1)
    precision, recall = (right / np.where(n > 0, n, np.nan) for n in (given, actual))
    return ClassBounds(precision, precision_low, recall, recall_low, float(confidence))


def gold_prevalence(
    answers: ArrayLike, n_unaudited: int, n_classes: int, confidence: float = 0.95
) -> Prevalence:
    """The exact intervals from a uniform sample of answers alone."""
    alpha, unseen = alpha_of(confidence) / 2, unaudited_count(n_unaudited)
    found = np.bincount(_some_answers(answers, n_classes), minlength=n_classes)
    n = int(found.sum())

    @cache
    def limits(count: int) -> tuple[int, int]:
        return hypergeom_lower_bound(count, n, unseen, alpha), hypergeom_upper_bound(
            count, n, unseen, alpha
        )

    low, high = (found + np.array([limits(int(count)) for count in found]).T) / (n + unseen)
    return _around(found / n, low, high, confidence, n, "hypergeometric")


def prevalence(
    answers: ArrayLike,
    proba: ArrayLike,
    unaudited_totals: ArrayLike,
    n_unaudited: int,
    confidence: float = 0.95,
    *,
    known: ArrayLike = 0,
) -> Prevalence:
    """Intervals for each class's share of all the items, narrowed by a model's predictions.

    Holds when the audit is a uniform sample and the predictions were made without its answers,
    however poor they are. A model fitted to the votes alone leaves all the gold for the audit.

    Args:
        answers: The class code of each audited item, in the random order of the draw.
        proba: The predicted probabilities of those items, as items × classes.
        unaudited_totals: For each class, the sum of its probability over the unaudited items.
        n_unaudited: How many those are.
        confidence: The chance with which each interval must cover.
        known: For each class, how many further items are known to have it, such as learning gold.
    """
    alpha, unseen = alpha_of(confidence) / 2, unaudited_count(n_unaudited)
    predicted, rest = np.asarray(proba, float), np.ravel(unaudited_totals).astype(float)
    truth = _some_answers(answers, len(rest))
    n, k, extra = len(truth), len(rest), np.broadcast_to(known, len(rest))
    means = np.append(predicted, rest / max(unseen, 1))
    if predicted.shape != (n, k) or not (np.abs(means - 0.5) <= 0.5 + 1e-6).all():
        raise InputError(
            f"The predictions must be {n:,} × {k:,} probabilities, with their {k:,} sums over "
            "the unaudited items."
        )
    asked = range(1 if k == 2 else k)  # of two classes, each has what the other leaves
    hidden = np.array([_hidden(truth == c, predicted[:, c], rest[c], unseen, alpha) for c in asked])
    if k == 2:
        hidden = np.vstack([hidden, unseen - hidden[:, [0, 2, 1]]])
    counts = np.bincount(truth, minlength=k) + extra
    guess = hidden[:, 0] * unseen / (hidden[:, 0].sum() or 1)
    estimate, low, high = (counts + np.vstack([guess, hidden.T[1:]])) / (counts.sum() + unseen)
    return _around(estimate, low, high, confidence, n, "betting")


def _hidden(
    member: ArrayLike, predicted: Floats, rest: float, unseen: int, alpha: float
) -> tuple[float, int, int]:
    """An estimate of how many unseen items are in one class, and the least and most there can be.

    Each draw is corrected by how far its prediction lies from the mean of those still undrawn,
    times a slope learned from the earlier draws, so that useless predictions are soon ignored.
    """
    y = np.asarray(member, float)
    n = len(y)
    expected = (np.cumsum(predicted[::-1])[::-1] + rest) / (n + unseen - np.arange(n))
    surprise = predicted - expected
    prior = PRIOR_ITEMS * expected[0] * (1 - expected[0]) + 1e-12
    # A draw of zeros at the end brings out the slope that the whole audit gives.
    x, z, count = np.append(surprise, 0), np.append(y, 0), np.maximum(np.arange(n + 1), 1)
    sum_x, sum_z = before_each(x), before_each(z)
    covariance = before_each(x * z) - sum_x * sum_z / count
    variance = before_each(x * x) - sum_x**2 / count
    slopes = np.clip((covariance + prior) / (variance + prior), 0, 1)
    slope, offsets = slopes[:-1], slopes[:-1] * surprise
    choices = np.array([[0], [0.5], [1]])
    most, most_others = (
        betting_upper_bound(
            z, unseen, alpha, Estimates(z - choices * shift, 1 + choices * depth, n)
        )
        for z, shift, depth in (
            (y, offsets, slope * expected),
            (1 - y, -offsets, slope * (1 - expected)),
        )
    )
    guess = unseen * y.mean() + slopes[-1] * (rest - unseen * predicted.mean())
    return min(max(guess, 0), unseen), unseen - int(most_others + 1e-6), int(most + 1e-6)


def _some_answers(answers: ArrayLike, n_classes: int) -> NDArray[np.intp]:
    truth = class_codes(answers, n_classes, "answers")
    if not len(truth):
        raise InputError("Prevalence needs known answers; check a random sample of the items.")
    return truth


def _around(
    estimate: Floats, low: Floats, high: Floats, confidence: float, n_audit: int, method: str
) -> Prevalence:
    """Intervals widened, where need be, to hold their estimates."""
    low, high = np.minimum(low, estimate), np.maximum(high, estimate)
    return Prevalence(estimate, low, high, float(confidence), n_audit, method)

"""From the losses on an audit to a certificate for the rest."""

from bisect import bisect_left
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from adjudge.audit.betting import anytime_upper_bound, betting_upper_bound
from adjudge.audit.certificate import Certificate
from adjudge.audit.exact import hypergeom_upper_bound
from adjudge.audit.inputs import ScaledLosses, Span, alpha_of, unaudited_count
from adjudge.losses.base import Floats

LARGEST_PLAN = 100_000  # further labels; nobody is helped by a larger figure


def certify_losses(
    losses: ArrayLike,
    n_unaudited: int,
    span: Span = (0.0, 1.0),
    confidence: float = 0.95,
    *,
    two_valued: bool = False,
    anytime: bool = False,
) -> Certificate:
    """Bound the mean loss of the unaudited items.

    Holds when the audit is a uniform sample, drawn after the decisions were fixed. An empty audit
    gives the worst possible loss, and no unaudited items the least.

    Args:
        losses: What each audited decision cost, in the random order of the draw.
        n_unaudited: How many other items there are.
        span: The least and the most that any of the decisions could cost, whatever the answers.
        confidence: The chance with which the bound must hold.
        two_valued: Whether the loss can take only the ends of `span`, which allows the exact
            bound. It must be known beforehand, not read off the audit. Booleans imply it.
        anytime: Hold at every size of a growing audit at once, for a wider bound. The losses of
            an earlier look must be the first ones of a later look.

    >>> print(certify_losses(np.arange(100) < 3, n_unaudited=900))
    With 95% confidence, at most 7.8% of the 900 unchecked labels are wrong.
    """
    alpha, sample = alpha_of(confidence), ScaledLosses.of(losses, span, two_valued)
    share = bound_share(sample, unaudited_count(n_unaudited), alpha, anytime)
    fixed_size = "hypergeometric" if sample.two_valued else "betting"
    return Certificate(
        bound=sample.to_cost(share),
        estimate=sample.to_cost(sample.losses.mean()) if len(sample.losses) else None,
        confidence=float(confidence),
        n_audit=len(sample.losses),
        method="confidence sequence" if anytime else fixed_size,
        n_covered=int(n_unaudited),
        counts_errors=sample.counts_errors,
    )


def labels_needed(
    losses: ArrayLike,
    n_unaudited: int,
    wanted: float,
    span: Span = (0.0, 1.0),
    confidence: float = 0.95,
    *,
    two_valued: bool = False,
    anytime: bool = False,
    most: int = LARGEST_PLAN,
) -> int | None:
    """Estimate how many more audited labels would bring the bound down to `wanted`.

    It supposes that they turn out like those so far (without any, that all are right), so it is a
    plan and no promise. None means that more auditing will not do: the losses so far are too
    high, or it would take nearly every item, or more than `most`.

    >>> labels_needed(np.arange(100) < 3, n_unaudited=10_000, wanted=0.05)
    240
    """
    alpha, sample = alpha_of(confidence), ScaledLosses.of(losses, span, two_valued)
    seen, target = sample.losses, sample.to_share(wanted)

    def enough(more: int) -> bool:
        grown = replace(sample, losses=np.concatenate([seen, _more_alike(seen, more)]))
        return bound_share(grown, n_unaudited - more, alpha, anytime) <= target

    if bound_share(sample, unaudited_count(n_unaudited), alpha, anytime) <= target:
        return 0
    most = min(n_unaudited - 1, most)
    if most < 1 or not target > (seen.mean() if len(seen) else 0):
        return None
    # Two significant digits are all that such an estimate has. Small sizes are tried first.
    # The bound widens again as the unaudited items run out, so half of them are tried first.
    for limit, unit in product((min(most, n_unaudited // 2), most), (1, 10, 100, 1000)):
        sizes = range(10 * unit if unit > 1 else 1, min(100 * unit, limit) + 1, unit)
        if sizes and enough(sizes[-1]):
            return sizes[bisect_left(sizes, True, hi=len(sizes) - 1, key=enough)]
    return None


def bound_share(sample: ScaledLosses, unseen: int, alpha: float, anytime: bool = False) -> float:
    """The bound on the scale of `sample`, from 0 to 1."""
    losses = sample.losses
    if not unseen or sample.low == sample.high:
        return 0.0
    if not len(losses):
        return 1.0
    if anytime:
        return anytime_upper_bound(losses, unseen, alpha, whole=sample.two_valued) / unseen
    if sample.two_valued:
        return hypergeom_upper_bound(int(losses.sum()), len(losses), unseen, alpha) / unseen
    return betting_upper_bound(losses, unseen, alpha) / unseen


def _more_alike(losses: Floats, n: int) -> Floats:
    """`n` losses in the proportions of `losses`, each value evenly spread along the run."""
    if not len(losses):
        return np.zeros(n)
    quantiles = np.sort(losses)[((np.arange(n) + 0.5) * len(losses) / max(n, 1)).astype(int)]
    golden_turns = np.arange(1, n + 1) * (5**0.5 - 1) / 2 % 1
    return quantiles[golden_turns.argsort().argsort()]

"""Accept as many labels as can be certified at a wanted mean loss.

Items are ranked by the model's expected loss. A few checkpoints along the ranking each carry a
claim, "the losses up to here sum to at most this", and the claims are tested in a fixed sequence.
Checkpoints, claims and the start depend on the scores and the audit's size alone. Were they to
depend on where the audit fell, the first false claim would be a random one, and the argument for
fixed-sequence testing would fail. The approach is that of Learn then Test (Angelopoulos and others,
2021), here for a finite population.

For a growing audit, the first false claim would change with the audit's size. There each checkpoint
has a confidence sequence of its own, and Bonferroni's inequality joins them.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, gammainc

from adjudge.audit.betting import anytime_upper_bound, refuted
from adjudge.audit.bounds import bound_share, labels_needed
from adjudge.audit.certificate import Certificate, limit_text
from adjudge.audit.exact import Counts, hypergeom_upper_bound
from adjudge.audit.inputs import ScaledLosses, Span, alpha_of
from adjudge.errors import InputError
from adjudge.losses.base import Floats

MOST_CHECKPOINTS = 48
# Equally likely factors by which true losses may differ from expected ones, for planning.
MISCALIBRATION = np.array([0.5, 0.8, 1, 1.25, 2])
# For a growing audit: the checkpoints short of all the items, as shares of them. They divide
# evenly the part of alpha that the claim about all the items leaves.
ANYTIME_CHECKPOINTS = np.array([0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.87, 0.93])
ALL_ITEMS_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Acceptance:
    """Which unaudited labels can be used without review.

    Attributes:
        accepted: For each item, whether it is accepted. Audited items are False: they have answers.
        certificate: The bound for the accepted labels, or None if there are none.
        reason: Why nothing was accepted, as a sentence; otherwise "".
    """

    accepted: NDArray[np.bool_]
    certificate: Certificate | None
    reason: str = ""


@dataclass(frozen=True, eq=False)
class _Plan:
    """Checkpoints in rising order. The last takes in every item."""

    sizes: Counts  # how many items each takes in
    totals: Floats  # the claimed limit on their summed loss
    tolerated: Counts  # how many audited errors the exact test of that claim lets pass


def accept(
    scores: ArrayLike,
    audited: ArrayLike,
    losses: ArrayLike,
    max_error: float,
    span: Span = (0.0, 1.0),
    confidence: float = 0.95,
    *,
    two_valued: bool = False,
    tiebreak: NDArray[np.integer] | None = None,
    anytime: bool = False,
    excluded: Counts | None = None,
) -> Acceptance:
    """Choose unaudited items whose mean loss is at most `max_error`, with the given confidence.

    Holds when the audit is a uniform sample, drawn after the decisions, scores and tie-break were
    fixed. Badly calibrated scores cost accepted items, never validity.

    Args:
        scores: The expected loss of each decision, audited or not.
        audited: Where the audited items stand among `scores`, in the random order of the draw.
        losses: What each of those decisions cost.
        max_error: The most that the accepted, unaudited decisions may cost on average.
        span, confidence, two_valued: As for `certify_losses`.
        tiebreak: A hash of each item that orders equal scores. It must have had no part in
            choosing the audit. By default the order is a fixed random one.
        anytime: Hold at every size of a growing audit, and for every `max_error`, at once.
        excluded: With `anytime`, further items to leave out of those accepted, however chosen.
    """
    alpha, sample = alpha_of(confidence), ScaledLosses.of(losses, span, two_valued)
    if not math.isfinite(max_error):
        raise InputError(f"`max_error` is {max_error}; give a number, such as 0.05.")
    keys = _keys(scores, sample, tiebreak)
    rows = _audit_rows(audited, len(sample.losses), len(keys))
    unaudited = np.ones(len(keys), bool)
    unaudited[rows] = False
    if excluded is not None:
        unaudited[excluded] = False
    target = sample.to_share(max_error)

    if not unaudited.any():
        last_key, reason = None, "No label is left unchecked."
    elif target >= 1:
        last_key, reason = keys.max(), ""
    elif target <= 0:
        last_key = None
        reason = "No audit can show that labels are flawless; allow a larger `max_error`."
    elif anytime:
        last_key, reason = _last_accepted_anytime(keys, rows, unaudited, sample, target, alpha)
    else:
        last_key, reason = _last_accepted(keys, rows, sample, target, alpha)
    if last_key is None:
        return Acceptance(np.zeros(len(keys), bool), None, reason)
    accepted = unaudited & (keys <= last_key)
    inside = sample.losses[keys[rows] <= last_key]
    certificate = Certificate(
        bound=float(max_error),
        estimate=sample.to_cost(inside.mean()) if len(inside) else None,
        confidence=float(confidence),
        n_audit=len(rows),
        method="confidence sequences" if anytime else "fixed sequence",
        n_covered=int(accepted.sum()),
        counts_errors=sample.counts_errors,
        subject="accepted",
    )
    return Acceptance(accepted, certificate)


def _last_accepted(
    keys: NDArray[np.uint64], rows: Counts, sample: ScaledLosses, target: float, alpha: float
) -> tuple[np.uint64 | None, str]:
    """Test the checkpoints in order. Gives the highest accepted key, or why there is none."""
    n, population, unseen = len(rows), len(keys), len(keys) - len(rows)
    if not n or hypergeom_upper_bound(0, n, unseen, alpha) > target * unseen:
        more = labels_needed(np.zeros(n, bool), unseen, target, confidence=1 - alpha)
        remedy = f"at least {more:,} more random items" if more else "the labels one by one"
        return None, (
            f"An audit of {n:,} is too small to certify this `max_error` even if it finds no "
            f"mistake. Check {remedy}, or allow a larger `max_error`."
        )
    ranked = np.sort(keys)
    ranks = ranked.searchsorted(keys[rows])
    plan = _plan(n, population, target, alpha)
    # Equal keys go in or out together, so that the order of the rows plays no part.
    sizes = ranked.searchsorted(ranked[plan.sizes - 1], "right")
    passes = partial(_exact_passes if sample.two_valued else _bet_passes, plan, n, alpha)
    start = _best_start(ranked, sizes, passes)

    reach = 0
    for size, total, tolerated in zip(
        sizes[start:-1], plan.totals[start:-1], plan.tolerated[start:-1], strict=True
    ):
        inside = ranks < size
        losses = sample.losses * inside
        if sample.two_valued:
            passed = losses.sum() <= tolerated
        else:
            passed = refuted(losses, population, np.array([total]), alpha)[0]
        if not passed:
            break
        room = target * (size - inside.sum()) - (total - losses.sum())
        if room >= 0:
            # What is left of the allowance pays for further items, even if all of them are wrong.
            reach = max(reach, size + int(room / (1 - target)))
    else:
        if bound_share(sample, unseen, alpha) <= target:
            reach = population

    if reach >= population:
        return ranked[-1], ""
    reach = int(ranked.searchsorted(ranked[reach]))
    if reach > (ranks < reach).sum():
        return ranked[reach - 1], ""
    if bound_share(sample, unseen, alpha) <= target:
        # To accept them all now would be a second chance, which the confidence does not allow for.
        return None, (
            "The surest labels failed their test. The certificate for all the labels is within "
            "`max_error`, though, so you can rely on that alone and keep them all."
        )
    return None, _shortfall(sample, ranks < sizes[start], sizes[start] / population, target)


def _last_accepted_anytime(
    keys: NDArray[np.uint64],
    rows: Counts,
    is_candidate: NDArray[np.bool_],
    sample: ScaledLosses,
    target: float,
    alpha: float,
) -> tuple[np.uint64 | None, str]:
    """The same for a growing audit, whose draws below a checkpoint are a uniform sample there."""
    ranked, candidates = np.sort(keys), np.sort(keys[is_candidate])
    ends = ranked[(np.append(ANYTIME_CHECKPOINTS, 1) * (len(keys) - 1)).astype(int)]
    each = (1 - ALL_ITEMS_SHARE) / len(ANYTIME_CHECKPOINTS)
    reach = 0
    for end, share in zip(ends, [*[each] * len(ANYTIME_CHECKPOINTS), ALL_ITEMS_SHARE], strict=True):
        losses, size = sample.losses[keys[rows] <= end], int(candidates.searchsorted(end, "right"))
        unseen = int(ranked.searchsorted(end, "right")) - len(losses)
        hidden = anytime_upper_bound(losses, unseen, share * alpha, whole=sample.two_valued)
        if (room := target * size - hidden) >= 0:
            reach = max(reach, size + int(room / (1 - target)))
    if reach < len(candidates):  # equal keys go in or out together
        reach = int(candidates.searchsorted(candidates[reach]))
    if reach:
        return candidates[:reach][-1], ""
    end = ranked[len(keys) // 2]
    return None, _shortfall(sample, keys[rows] <= end, 0.5, target)


def _plan(n: int, population: int, target: float, alpha: float) -> _Plan:
    """For each count of audited errors, the fewest items on which that count would still pass."""
    unseen, rate = population - n, n / population

    def too_many(found: int) -> bool:
        return hypergeom_upper_bound(found, n, unseen, alpha) > target * unseen

    most = bisect_left(range(n + 1), True, key=too_many) - 1
    # A count's noise grows as its square root, so the checkpoints are spaced as squares.
    tolerated = np.unique(np.rint(np.linspace(0, 1, MOST_CHECKPOINTS) ** 2 * most).astype(int))
    totals = np.array(
        [c + hypergeom_upper_bound(int(c), n, unseen, alpha) for c in tolerated], float
    )
    # The allowance comes from unaudited items only, so allow for many being audited here.
    needed = np.maximum(totals / target, 1) / (1 - rate)
    spread = np.sqrt(rate * needed * np.maximum(1 - needed / population, 0) / (1 - rate))
    sizes = np.ceil(needed + 2.5 * spread).astype(np.int64)
    short = sizes < population
    return _Plan(
        np.append(sizes[short], population),
        np.append(totals[short], target * population),
        np.append(tolerated[short], most),
    )


def _exact_passes(plan: _Plan, n: int, alpha: float, rates: Floats) -> Floats:
    """The chance of passing each checkpoint, if the losses up to it have these means per item."""
    return bdtr(plan.tolerated, n, rates)


def _bet_passes(plan: _Plan, n: int, alpha: float, rates: Floats) -> Floats:
    """The same, roughly, for the betting test on losses that come in halves of the span."""
    claimed, price = plan.totals * n / plan.sizes[-1], -math.log(alpha)
    room = claimed - np.maximum(np.sqrt(price * claimed), price)
    return np.where(room > 0, gammainc(2 * n * rates + 1e-9, 2 * np.abs(room)), 0)


def _best_start(
    ranked: NDArray[np.uint64], sizes: Counts, passes: Callable[[Floats], Floats]
) -> int:
    """The checkpoint from which, if the expected losses are right, most items would be accepted.

    An early one has few audited items and can fail by bad luck, and a late one takes in too many
    errors. Either failure ends the sequence.
    """
    scores = (ranked >> np.uint64(32)).astype(np.uint32).view(np.float32)
    expected = np.cumsum([part.sum(dtype=float) for part in np.split(scores, sizes[:-1])])
    rates = np.minimum(MISCALIBRATION[:, None] * expected, sizes) / len(ranked)
    chances = passes(rates)
    gains = np.diff(sizes, prepend=0)

    def worth(start: int) -> float:
        alive = np.minimum.accumulate(chances[:, start:], axis=1).mean(0)
        return float(alive[0] * sizes[start] + alive[1:] @ gains[start + 1 :])

    return max(reversed(range(len(sizes))), key=worth)


def _shortfall(sample: ScaledLosses, inside: NDArray[np.bool_], share: float, target: float) -> str:
    where = "all the labels" if share == 1 else f"the surest {share:.0%} of the labels"
    losses = sample.losses[inside]
    if sample.counts_errors or not len(losses):
        found = f"{losses.sum():.0f} wrong in {len(losses):,}"
    else:
        found = (
            f"a mean cost of {limit_text(sample.to_cost(losses.mean()), False)} on {len(losses):,}"
        )
    promising = losses.sum() <= target * len(losses)
    remedy = "Check more random items" if promising else "Improve the labels"
    return (
        f"Among {where}, the audit found {found}, which does not certify this `max_error`. "
        f"{remedy}, or allow a larger `max_error`."
    )


def _keys(
    scores: ArrayLike, sample: ScaledLosses, tiebreak: NDArray[np.integer] | None
) -> NDArray[np.uint64]:
    """Score and tie-break in one integer, which sorts many times faster than the pair."""
    given = np.asarray(scores, float)
    if given.ndim != 1 or not np.isfinite(given).all():
        raise InputError("The scores must be one finite expected loss for each item.")
    if tiebreak is None:
        tiebreak = np.random.default_rng(0x71E).integers(2**32, size=len(given))
    if np.shape(tiebreak) != given.shape:
        raise InputError(f"There are {len(given):,} scores; give one tie-break for each.")
    shares = np.clip((given - sample.low) / (sample.high - sample.low or 1), 0, 1)
    # The bits of non-negative floats are ordered as the floats are; abs clears a negative zero.
    bits = np.abs(shares, dtype=np.float32).view(np.uint32).astype(np.uint64)
    hashes, half = np.asarray(tiebreak).astype(np.uint64), np.uint64(32)
    return bits << half | (hashes ^ hashes >> half).astype(np.uint32)


def _audit_rows(audited: ArrayLike, n_losses: int, n_items: int) -> Counts:
    rows = np.asarray(audited)
    fits = rows.shape == (n_losses,) and (rows.dtype.kind in "iu" or not n_losses)
    if not fits or len(np.unique(rows[(rows >= 0) & (rows < n_items)])) != n_losses:
        raise InputError(
            f"There are {n_losses:,} losses; give as many different positions below {n_items:,}."
        )
    return rows.astype(np.intp)

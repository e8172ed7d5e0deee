"""Lower and upper bounds on the worst-case error, by column generation over sets of classes.

Any sharing of mass among sets proves a lower limit. Any scores prove an upper one, once their
highest total c is known: predicting each class with probability score₊ / c is right with a chance
of at least the true class's mean score / c.
"""

import time
from dataclasses import dataclass, replace

import numpy as np

from adjudge.losses.base import Floats
from adjudge.threads import one_thread
from adjudge.zeroshot.interior_point import ClassScores, Sets, solve_restricted
from adjudge.zeroshot.pairs import similar_groups
from adjudge.zeroshot.search import distinct, highest_total, nearby, violated_sets

EXACT = 1e-7

_FEW = 12  # classes, which need no warm start
_MOST_TOGETHER, _GROUP_SIZE = 64, 12
_SOLVING = 0.75  # of the time; the rest is kept for the proof of the upper limit
_OFFSETS = (0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002, 0.0)


@dataclass(frozen=True, eq=False)
class ErrorBracket:
    """`masses` on `sets` force the error `low`. `scores` total 1 at most, and promise `high`."""

    low: float
    high: float
    scores: ClassScores
    sets: Sets
    masses: Floats


@one_thread()
def solve(table: Floats, priors: Floats, seconds: float, start: Sets | None = None) -> ErrorBracket:
    """Bracket the error for positive priors. `start` holds sets that served a similar table."""
    (k, d), now = table.shape, time.monotonic()
    alone = np.eye(k, dtype=bool)
    guess = ClassScores(alone[priors.argmax()].astype(float), np.zeros((k, d)))
    if not d or k == 1 or not np.ptp(table, axis=0).any():
        error, ranked = float(1 - priors.max()), np.sort(priors)
        return ErrorBracket(
            error, error, guess, priors >= ranked[:, None], np.diff(ranked, prepend=0)
        )
    best = ErrorBracket(0.0, float(1 - priors.max()), guess, alone, priors)
    if k > _MOST_TOGETHER:
        return _by_groups(table, priors, best, now + seconds)
    last_solve, deadline = now + _SOLVING * seconds, now + seconds
    best_scores, seen, n_kept, tolerance = guess, np.ones((1, k), bool), 12.0 * k, 1e-4
    if start is not None:
        seen = start
    elif k <= _FEW:
        tolerance = 0.1
    else:
        from adjudge.zeroshot.warm_start import warm_start  # SciPy's optimisers load slowly

        best_scores, seen = warm_start(table, priors, now + seconds / 2)
    sets = distinct(np.vstack([alone, seen[: round(n_kept) if start is None else None]]))
    seen = distinct(np.vstack([sets, seen]))
    while True:
        restricted = solve_restricted(table, priors, sets, tolerance, last_solve)
        if restricted.error > best.low:
            best = replace(best, low=restricted.error, sets=sets, masses=restricted.masses)
        # The new scores may violate sets outside the programme, so a blend is often better.
        scores = restricted.scores
        blends = [_between(best_scores, scores, part) for part in (0, 0.1, 0.3, 0.6, 1)]
        seen = distinct(np.vstack([seen, nearby(scores, sets), nearby(blends[2], sets)]))
        estimates = [_estimate_upper_limits(table, priors, blend, seen).min() for blend in blends]
        estimate, best_scores = min(estimates), blends[np.argmin(estimates)]
        late = time.monotonic() > last_solve
        if estimate - best.low < 0.9 * EXACT or late:
            best, missed = _with_upper_limit(table, priors, best, best_scores, seen, deadline)
            seen = distinct(np.vstack([seen, missed]))
        totals = scores.totals(seen)
        stuck = tolerance <= EXACT / 10 and totals.max() < 1 + EXACT / 10
        if stuck and not late and best.high - best.low > EXACT:
            best = _with_upper_limit(table, priors, best, scores, seen, deadline)[0]
        if best.high - best.low <= EXACT or late or stuck:
            return replace(best, low=min(best.low, best.high))
        new = violated_sets(scores, seen, 1 + EXACT / 10)[: 4 * k]
        use = restricted.masses / np.maximum(1 - scores.totals(sets), 1e-12)
        sets = distinct(np.vstack([alone, sets[np.argsort(-use)[: round(n_kept)]], new]))
        seen = distinct(np.vstack([sets, seen[np.argsort(-totals)[: 400 * k]]]))
        n_kept = min(n_kept + 0.7 * k, 40 * k)
        wanted = 0.03 * (estimate - best.low) if len(new) else tolerance / 100
        tolerance = max(min(tolerance, wanted), EXACT / 10)


def _between(one: ClassScores, other: ClassScores, part: float) -> ClassScores:
    return ClassScores(
        one.base + part * (other.base - one.base), one.slopes + part * (other.slopes - one.slopes)
    )


def _estimate_upper_limits(
    table: Floats, priors: Floats, scores: ClassScores, seen: Sets
) -> Floats:
    """The upper limit under each offset, if no set totals more than those seen."""
    offsets = np.array(_OFFSETS)
    tops = (scores.totals(seen) - offsets[:, None] * seen.sum(axis=1)).max(axis=1)
    return 1 - (scores.mean(table, priors) - offsets) / np.maximum(tops, 1e-3)


def _with_upper_limit(
    table: Floats,
    priors: Floats,
    best: ErrorBracket,
    scores: ClassScores,
    seen: Sets,
    deadline: float,
) -> tuple[ErrorBracket, Sets]:
    """The solution with as low an upper limit as time allows, and any sets that had been missed.

    An offset taken off every score costs that much accuracy but leaves far fewer sets to search,
    so ever smaller ones are tried. It also helps where large sets still total more than 1.
    """
    estimates, missed = _estimate_upper_limits(table, priors, scores, seen), seen[:0]
    for offset, estimate in zip(_OFFSETS[: estimates.argmin() + 1], estimates, strict=False):
        # An offset is tried only if it could halve the gap that remains.
        if estimate > (best.high + estimates.min()) / 2:
            continue
        lowered = replace(scores, base=scores.base - offset)
        known = max(float(lowered.totals(np.vstack([seen, missed])).max()), 1e-3)
        if (found := highest_total(lowered, known, deadline)) is None:
            break
        top, missed = found[0], np.vstack([missed, found[1]])
        best = _with_scores(
            table, priors, best, ClassScores(lowered.base / top, lowered.slopes / top)
        )
    return best, missed


def _with_scores(
    table: Floats, priors: Floats, best: ErrorBracket, scores: ClassScores
) -> ErrorBracket:
    high = max(1 - scores.mean(table, priors), 0.0)
    return replace(best, high=high, scores=scores) if high < best.high else best


def _by_groups(table: Floats, priors: Floats, best: ErrorBracket, deadline: float) -> ErrorBracket:
    """For many classes: confusion within groups of alike ones, and a guess at the group."""
    groups = similar_groups(table, priors, _GROUP_SIZE)
    scores, low, sets, masses = (
        ClassScores(np.zeros_like(priors), np.zeros_like(table)),
        0.0,
        [],
        [],
    )
    for done, group in enumerate(groups):
        weight, seconds = priors[group].sum(), (deadline - time.monotonic()) / (len(groups) - done)
        part = solve(table[group], priors[group] / weight, seconds)
        low += weight * part.low
        scores.base[group] = part.scores.base / len(groups)
        scores.slopes[group] = part.scores.slopes / len(groups)
        sets.append(np.zeros((len(part.sets), len(priors)), bool))
        sets[-1][:, group] = part.sets
        masses.append(weight * part.masses)
    best = replace(best, low=float(low), sets=np.vstack(sets), masses=np.concatenate(masses))
    return _with_scores(table, priors, best, scores)

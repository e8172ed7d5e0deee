"""How an audit is drawn, and the bounds that follow from it on any weighted sum of answers.

Every design draws one unit after another without replacement, with chances that are known given
the earlier draws. Each draw therefore gives an unbiased estimate of the total that is left (Des
Raj, 1956), on which `betting` bets. Nothing is assumed of the answers but that they lie in [0, 1].
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from adjudge.audit.betting import Estimates, anytime_upper_bound, before_each, betting_upper_bound
from adjudge.audit.exact import hypergeom_lower_bound, hypergeom_upper_bound
from adjudge.losses.base import Floats

Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]

CONTROL_SLOPES = np.array([0, 0.4, 0.7, 1])
PRIOR_ROWS = 4.0  # answers' worth of trust in the first guess
REFIT_GROWTH = 1.4
RUN_OUT_RISK = 0.15  # the chance that a stratum runs out before the planned number of draws
CONTROL_SHARES = (0.1, 0.05, 0.02)  # of alpha; losing the first widens an interval by 2 to 3%
LEAST_FOR_CONTROL = 120


@dataclass(frozen=True, eq=False)
class AuditDesign:
    """A way to draw rows at random. A unit is a row, or a set of rows that are drawn together.

    Attributes:
        lots: For each unit, a number that is uniform on (0, 1) and owes nothing to the answers.
        units: The unit of each row, unless each is its own.
        strata: The stratum of each unit, if so many are drawn from each.
        weights: For each unit, if its chance of coming next is in proportion to this.
        seed: Fixes the order in which a bound takes the strata.
    """

    lots: Floats
    units: Codes | None = None
    strata: Codes | None = None
    weights: Floats | None = None
    seed: int = 0

    def keys(self, units: Codes) -> Floats:
        """Units of a stratum are drawn in rising order of these (Efraimidis and Spirakis, 2006)."""
        lots = self.lots[units]
        return lots if self.weights is None else -np.log1p(-lots) / self.weights[units]

    def upcoming(self, n: int, answered: Mask, among: Mask | None = None) -> Codes:
        """The next `n` rows to answer, or a few more to complete a unit.

        Strata take turns, beginning with those that have the fewest answers.
        """
        rows = np.flatnonzero(~answered if among is None else among & ~answered)
        units = rows if self.units is None else self.units[rows]
        order = np.argsort(self.keys(units), kind="stable")
        rows, units = rows[order], units[order]
        if self.strata is not None:
            strata = self.strata[units]
            done = np.bincount(self.strata[answered], minlength=self.strata.max() + 1)
            return rows[np.argsort(done[strata] + _places_within(strata), kind="stable")[:n]]
        return rows[np.isin(units, units[:n])]


@dataclass(frozen=True, eq=False)
class Control:
    """Predictions of some rows' answers, which narrow a bound if they are good.

    Before each draw, the guess is corrected by a ridge regression on the earlier draws.

    Attributes:
        guess: For each row, a prediction in [0, 1] that was made without the audit's answers.
        covariates: Rows × covariates, each of about the size of 1.
    """

    guess: Floats
    covariates: Floats

    def predict(self, seen: Codes, answers: Floats) -> Floats:
        x = self.covariates[seen]
        gram = x.T @ x + PRIOR_ROWS * np.eye(x.shape[1])
        slopes = np.linalg.solve(gram, x.T @ (answers - self.guess[seen]))
        return np.clip(self.guess + self.covariates @ slopes, 0, 1)


@dataclass(frozen=True, eq=False)
class AuditSample:
    """The answers that are known, and how they were drawn.

    Attributes:
        design: How the audit was drawn, from the rows that were not `chosen`.
        answers: Each row's answer in [0, 1], or NaN.
        chosen: The rows whose answers are known but are no part of the audit.
        maybe_later: Those rows may have been chosen after the audit was drawn, from what it left.
        two_valued: Whether every answer is taken to be 0 or 1. If only the known ones are, a bound
            is still wrong with a chance of at most `alpha`: it is the same as if all the others
            were rounded against it.
        anytime: Whether bounds must hold at every size of a growing audit at once.
        copies: How many rows each one stands for, where a histogram takes the place of the rows
            without answers. Such a design has no units.
        unanswerable: The rows that were drawn, and that nobody could answer. Each bound takes the
            answer that is worst for it.
    """

    design: AuditDesign
    answers: Floats
    chosen: Mask
    maybe_later: bool = False
    two_valued: bool = False
    anytime: bool = False
    copies: Codes | None = None
    unanswerable: Codes = field(default_factory=lambda: np.empty(0, np.intp))

    @property
    def is_drawn(self) -> Mask:
        """Which rows a person has seen, with an answer or without."""
        is_drawn = ~np.isnan(self.answers)
        is_drawn[self.unanswerable] = True
        return is_drawn

    @property
    def is_audited(self) -> Mask:
        """Which rows have an answer that is part of the audit."""
        return ~np.isnan(self.answers) & ~self.chosen

    def estimate(self, weights: Floats, control: Control | None = None) -> float:
        """The regression estimate of `weights @ answers`, for a uniform audit of all the rows."""
        missing = np.isnan(self.answers)
        seen = np.flatnonzero(self.is_audited)
        guess = np.zeros(len(missing))
        if control is not None:
            guess = control.predict(seen, self.answers[seen])
        values = np.where(missing, guess + np.mean((self.answers - guess)[seen]), self.answers)
        return float(weights @ (values * self._copies(np.arange(len(missing)))))

    def interval(
        self, rows: Codes, weights: Floats, alpha: float, control: Control | None = None
    ) -> tuple[float, float]:
        """Both bounds, for a chance of `alpha` in all."""
        bounds = self.lower_bound, self.upper_bound
        low, high = (bound(rows, weights, alpha / 2, control) for bound in bounds)
        return min(low, high), max(low, high)

    def guarded_interval(
        self, rows: Codes, weights: Floats, alpha: float, control: Control
    ) -> tuple[float, float]:
        """An interval at most 5% wider than the exact one from a uniform sample's answers alone.

        The answers alone keep most of `alpha`, whatever the predictions are worth. The control
        gets the rest, where the sample is large enough for that to pay.
        """
        design = self.design
        has_strata = design.strata is not None and np.ptp(design.strata[rows]) > 0
        if self.anytime or has_strata or design.weights is not None:
            return self.interval(rows, weights, alpha, control)
        n_audit = np.sum(self.is_audited[rows])
        if not LEAST_FOR_CONTROL <= n_audit <= self._copies(rows).sum() / 5:
            return self.interval(rows, weights, alpha)
        unseen = int(self._copies(rows)[np.isnan(self.answers[rows])].sum())
        share = (
            _share_to_spare(int(n_audit), unseen, alpha) if self.two_valued else CONTROL_SHARES[0]
        )
        if not share:
            return self.interval(rows, weights, alpha)
        plain = self.interval(rows, weights, (1 - share) * alpha)
        helped = self.interval(rows, weights, share * alpha, control)
        low, high = max(plain[0], helped[0]), min(plain[1], helped[1])
        return (low, high) if low <= high else plain

    def lower_bound(
        self, rows: Codes, weights: Floats, alpha: float, control: Control | None = None
    ) -> float:
        """The least that `weights @ answers[rows]` can be, but for a chance of `alpha`."""
        return -self.upper_bound(rows, -weights, alpha, control)

    def upper_bound(
        self, rows: Codes, weights: Floats, alpha: float, control: Control | None = None
    ) -> float:
        """The most that `weights @ answers[rows]` can be, but for a chance of `alpha`."""
        answers, chosen = self.answers[rows], self.chosen[rows]
        if len(self.unanswerable):
            is_open = np.isin(rows, self.unanswerable) & np.isnan(answers)
            answers = np.where(is_open, weights > 0, answers)
        least, most = (
            float((weights * self._copies(rows)) @ np.where(np.isnan(answers), end, answers))
            for end in (weights < 0, weights > 0)
        )
        if least == most or (np.isnan(answers) | chosen).all():
            return most
        bounds = [self._bound(rows, weights, answers, chosen, alpha, control)]
        if self.maybe_later and chosen.any():
            hidden = np.where(chosen, np.nan, answers)
            bounds.append(self._bound(rows, weights, hidden, np.zeros_like(chosen), alpha, control))
        return min(max(*bounds, least), most)

    def _bound(
        self,
        rows: Codes,
        weights: Floats,
        answers: Floats,
        known: Mask,
        alpha: float,
        control: Control | None,
    ) -> float:
        # A negative weight on an answer is a positive one on 1 minus it.
        flipped, sizes = weights < 0, np.abs(weights)
        terms = sizes * np.where(flipped, 1 - answers, answers)
        fixed = (weights * self._copies(rows))[flipped].sum() + terms[known].sum()
        places = np.flatnonzero(~known)
        units, unit_of = rows[places], np.arange(len(places))
        if self.design.units is not None:
            units, unit_of = np.unique(self.design.units[units], return_inverse=True)
        ranges = np.bincount(unit_of, sizes[places])
        largest = ranges.max()
        losses, ranges = np.bincount(unit_of, terms[places]) / largest, ranges / largest
        copies = self._copies(units)
        draws = _Draws.of(self.design, units, copies, ~np.isnan(losses), self.anytime)
        drawn, unseen = losses[draws.order], int(draws.in_reach.sum()) - len(draws.order)
        if not len(drawn):
            return float(fixed + largest * ranges @ copies)
        fixed += largest * (drawn.sum() + ranges @ (copies - draws.in_reach))

        def predict(n_seen: int) -> Floats:
            """Each unit's loss, as the first so many draws predict it."""
            if control is None:
                return (
                    ranges * (drawn[:n_seen].sum() + 0.5) / (ranges[draws.order[:n_seen]].sum() + 1)
                )
            is_seen = np.zeros(len(units), dtype=bool)
            is_seen[draws.order[:n_seen]] = True
            seen = places[is_seen[unit_of]]
            predicted = control.predict(seen, answers[seen])
            parts = sizes * np.where(flipped, 1 - predicted, predicted)
            return np.bincount(unit_of, parts[places]) / largest

        whole = self.two_valued and len(units) == len(places) and bool((ranges == 1).all())
        estimates = None
        if control is not None or not draws.is_uniform:
            estimates = draws.estimates(drawn, ranges, predict, control is not None)
        if self.anytime:
            hidden = anytime_upper_bound(drawn, unseen, alpha, whole=whole, estimates=estimates)
        elif whole and estimates is None:
            hidden = hypergeom_upper_bound(round(drawn.sum()), len(drawn), unseen, alpha)
        else:
            hidden = betting_upper_bound(drawn, unseen, alpha, estimates)
        return float(fixed + largest * (math.floor(hidden + 1e-6) if whole else hidden))

    def _copies(self, rows: Codes) -> Codes:
        return np.ones_like(rows) if self.copies is None else self.copies[rows]

    def gap(self) -> int | None:
        """The first row that the design draws but has no answer, if it drew answered ones later."""
        design, rows = self.design, np.flatnonzero(~self.chosen)
        units = rows if design.units is None else design.units[rows]
        keys, missing = design.keys(units), ~self.is_drawn[rows]
        strata = np.zeros_like(units) if design.strata is None else design.strata[units]
        last = np.full(strata.max(initial=0) + 1, -np.inf)
        np.maximum.at(last, strata[~missing], keys[~missing])
        skipped = np.flatnonzero(missing & (keys < last[strata]))
        return int(rows[skipped[keys[skipped].argmin()]]) if len(skipped) else None

    def imbalance(self, traits: Sequence[Floats]) -> Floats:
        """For each trait of the rows, the two-sided p-value that the audit is typical in it.

        It compares the audited units' total with what their strata lead one to expect, by the
        normal approximation, so the traits should be bounded or be ranks.
        """
        design, rows = self.design, np.flatnonzero(~self.chosen)
        units = rows if design.units is None else design.units[rows]
        n_rows = np.bincount(units, minlength=len(design.lots))
        present = np.flatnonzero(n_rows)
        audited = np.bincount(units, ~self.is_drawn[rows])[present] == 0
        strata = np.zeros_like(present) if design.strata is None else design.strata[present]
        sizes = np.maximum(np.bincount(strata), 1)
        share = np.bincount(strata, audited) / sizes
        p_values = np.ones(len(traits))
        for place, trait in enumerate(traits):
            means = np.bincount(units, trait[rows])[present] / n_rows[present]
            centred = means - (np.bincount(strata, means) / sizes)[strata]
            squares = np.bincount(strata, centred**2) * sizes / np.maximum(sizes - 1, 1)
            spread = math.sqrt(squares @ (share * (1 - share)))
            # One unit of slack keeps a rare trait from failing on a single row.
            excess = max(abs(centred[audited].sum()) - np.ptp(means), 0)
            p_values[place] = 2 * ndtr(-excess / max(spread, 1e-9))
        return p_values

    def as_if_drawn_first(self) -> "AuditSample":
        """The audit alone, as a sample of all the rows."""
        answers = np.where(self.chosen, np.nan, self.answers)
        return replace(self, answers=answers, chosen=np.zeros_like(self.chosen))

    def without_audit(self) -> "AuditSample":
        """The same answers, where none can be taken for a random draw."""
        return replace(self, chosen=~np.isnan(self.answers), unanswerable=self.unanswerable[:0])


@dataclass(frozen=True, eq=False)
class _Draws:
    """The answered units of one sum, as a sequence of draws with known chances.

    A stratified sample becomes such a sequence by taking its strata in a random order, until one
    of them has no answer left.

    Attributes:
        order: The units in the order of the draws.
        strata: Each unit's stratum, from 0.
        weights: Each unit's weight within its stratum.
        in_reach: How many copies of each unit could have been drawn. Others count at their worst.
        turns: Draws × strata: the chance that each stratum had of giving the draw.
        horizon: How many draws the stakes should count on.
    """

    order: Codes
    strata: Codes
    weights: Floats
    in_reach: Codes
    turns: Floats
    horizon: int

    @classmethod
    def of(
        cls, design: AuditDesign, units: Codes, copies: Codes, answered: Mask, anytime: bool
    ) -> "_Draws":
        strata = np.zeros_like(units)
        if design.strata is not None:
            strata = _renumbered(design.strata[units])
        if anytime or design.weights is not None:
            # These hold only for the design's own order, so a stratum ends at its first gap.
            keys, gaps = design.keys(units), np.full(strata.max() + 1, np.inf)
            np.minimum.at(gaps, strata[~answered], keys[~answered])
            answered = answered & (keys < gaps[strata])
        order = np.flatnonzero(answered)
        order = order[np.lexsort((design.keys(units[order]), strata[order]))]
        sizes = np.bincount(strata, copies).astype(np.intp)
        counts = np.bincount(strata[order], minlength=len(sizes))
        rng = np.random.default_rng([design.seed % 2**32, 1])
        if anytime:
            # The turns must not depend on how many answers there are so far.
            reachable = np.ones(len(sizes), dtype=bool)
            picks, horizon = _even_turns(sizes, len(order), rng), len(order)
        else:
            reachable, horizon = _strata_worth_taking(sizes, counts)
            counts, order = counts * reachable, order[reachable[strata[order]]]
            picks = rng.permutation(strata[order])
        taken = before_each(np.arange(len(sizes))[:, None] == picks[:horizon]).T
        odds = 1.0 * (taken < sizes) if anytime else counts - taken
        is_short = (taken >= counts) & (taken < sizes) & reachable
        if anytime:
            is_short &= np.arange(len(sizes)) == picks[:, None]
        n = int(np.append(is_short.any(axis=1), True).argmax())
        picks, odds = picks[:n], odds[:n]
        order = order[(np.cumsum(counts) - counts)[picks] + _places_within(picks)]
        weights = np.ones(len(units)) if design.weights is None else design.weights[units]
        turns = odds / odds.sum(axis=1, keepdims=True)
        return cls(order, strata, weights, copies * reachable[strata], turns, horizon)

    @property
    def is_uniform(self) -> bool:
        return not np.ptp(self.strata[self.in_reach > 0]) and not np.ptp(self.weights)

    def estimates(
        self, losses: Floats, ranges: Floats, predict: Callable[[int], Floats], controlled: bool
    ) -> Estimates:
        """Each estimate is what is predicted of all that was left, plus the error ÷ its chance."""
        order, strata, weights, n = self.order, self.strata, self.weights, len(self.order)
        copies = self.in_reach.astype(float)
        own = np.arange(self.turns.shape[1])[:, None] == strata[order]
        weight_left = np.bincount(strata, weights * copies) - before_each(own * weights[order]).T
        # Draws × strata: a unit's weight divided by its chance.
        inverse = np.divide(
            weight_left, self.turns, np.zeros_like(self.turns), where=self.turns > 0
        )
        chances = weights[order] / inverse[np.arange(n), strata[order]]
        # The first row is for a constant prediction, which helps where the chances are unequal.
        values, worst = np.zeros((2, 2, n))
        start = 0
        while start < n:
            # The refits must not depend on the length of the sample, which may grow.
            stop = math.ceil(REFIT_GROWTH * start + 6)
            draws, predicted = np.s_[start:stop], predict(start)
            level = ranges * ((predicted @ copies) / (ranges @ copies))
            for row, guess in enumerate((level, predicted)):
                rest, room = guess @ copies - before_each(guess[order])[draws], np.zeros(len(own))
                values[row, draws] = rest + (losses[draws] - guess[order[draws]]) / chances[draws]
                np.maximum.at(room, strata, (ranges - guess) / weights)
                worst[row, draws] = rest + (room * inverse[draws]).max(axis=1)
            start = stop
        slopes = CONTROL_SLOPES if controlled else np.zeros(1)
        mix, left = np.c_[1 - slopes, slopes], copies.sum() - np.arange(n)
        return Estimates(mix @ values / left, mix @ worst / left, self.horizon)


@lru_cache(maxsize=1024)
def _share_to_spare(n: int, unseen: int, alpha: float) -> float:
    """The share of `alpha` that widens no exact interval by over 5%, whatever the audit finds.

    Limits are whole numbers, so one more item can be too much for the narrow ones of low counts.
    """

    def width(found: int, risk: float) -> int:
        counts = found, n, unseen, risk / 2
        return hypergeom_upper_bound(*counts) - hypergeom_lower_bound(*counts)

    for share in CONTROL_SHARES:
        if all(
            width(found, (1 - share) * alpha) <= 1.05 * width(found, alpha) for found in range(30)
        ):
            return share
    return 0.0


def _strata_worth_taking(sizes: Codes, counts: Codes) -> tuple[Mask, int]:
    """The strata to draw from, and how many draws are likely to come before one runs out.

    A stratum with few answers ends the sequence early, which may cost more than counting all of
    it at its worst. The choice looks at no answer.
    """
    options = [(math.inf, counts > 0, 1)]
    for least in np.unique(counts[counts > 0])[:8]:
        kept = counts >= least
        n = horizon = int(counts[kept].sum())
        if kept.sum() > 1:
            risk = ((np.arange(1, n + 1)[:, None] / n) ** counts[kept]).sum(axis=1)
            horizon = int(np.sum(risk < RUN_OUT_RISK)) + 1
        margin = sizes[~kept].sum() / 2 + sizes[kept].sum() / math.sqrt(horizon)
        options.append((margin, kept, horizon))
    return min(options, key=lambda option: option[0])[1:]


def _even_turns(sizes: Codes, n: int, rng: np.random.Generator) -> Codes:
    """The strata of the first `n` draws, when all that are not yet empty are equally likely."""
    picks = np.zeros(0, dtype=np.intp)
    while len(picks) < n:
        # Blocks of one size keep the sequence the same, whatever `n` is.
        picks = np.append(picks, rng.integers(len(sizes), size=1024))
        picks = picks[_places_within(picks) < sizes[picks]]
    return picks[:n]


def _places_within(codes: Codes) -> Codes:
    """For each entry, how many earlier ones have its code.

    >>> _places_within(np.array([4, 0, 4, 4, 0])).tolist()
    [0, 0, 1, 2, 1]
    """
    counts, places = np.bincount(codes), np.empty_like(codes)
    ranks = np.arange(len(codes)) - np.repeat(np.cumsum(counts) - counts, counts)
    places[np.argsort(codes, kind="stable")] = ranks
    return places


def _renumbered(codes: Codes) -> Codes:
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]

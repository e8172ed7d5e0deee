"""Whether one group is better than others, and how many more answers it would take to show it."""

import math
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from adjudge.audit.inputs import alpha_of
from adjudge.evaluation.engine import Engine, likely
from adjudge.evaluation.scores import Codes, Groups
from adjudge.evaluation.table import Scale
from adjudge.losses.base import Floats
from adjudge.report.shares import percent
from adjudge.votes.wording import counted, joined

# The chance that the planned answers certify a true claim. An audit that may stop at any time is
# planned for its median length instead.
PLANNED_CHANCE = 0.85
_PLANNED_DRAWS = 150
ANYTIME_PRICE = 1.5  # about how much wider a bound is if it must hold at every look


@dataclass(frozen=True)
class Difference:
    """How much higher one group's mean is than another's.

    Attributes:
        first, second: The groups.
        estimate, likely_low, likely_high: The model's estimate, with its likely interval.
        low, high: The certified interval, which holds on its own.
        chance_higher: The model's probability that the difference is above 0.
        judges: The difference between the judges' uncorrected figures.
        statement: All this in a sentence.
    """

    first: Any
    second: Any
    estimate: float
    likely_low: float
    likely_high: float
    low: float
    high: float
    chance_higher: float
    judges: float
    statement: str

    def __str__(self) -> str:
        return self.statement


@dataclass(frozen=True)
class Verdict:
    """The answer to a question about the groups, which prints as one sentence.

    Attributes:
        statement: That sentence.
        leader: The group that the claim favours, or None if there is no claim.
        settled: Whether the claim is certified.
        more_answers: If it is not, an estimate of how many more human answers would settle it, or
            None where they are unlikely to.
        contenders: The groups that those answers are needed for.
    """

    statement: str
    leader: Any = None
    settled: bool = False
    more_answers: int | None = None
    contenders: tuple[Any, ...] = ()

    def __str__(self) -> str:
        return self.statement


@dataclass(frozen=True, eq=False)
class Comparison:
    """The groups against each other. Methods take groups by their places.

    Attributes:
        draws: Draws × groups, from the posterior of their means as shares of the scale.
        is_certified: Whether the audit and the scale allow certified bounds.
    """

    engine: Engine
    groups: Groups
    draws: Floats
    scale: Scale
    confidence: float
    lower_is_better: bool
    is_certified: bool

    def difference(self, a: int, b: int, judged: Floats) -> Difference:
        """One group's mean minus another's, given the judges' figure for each group."""
        groups, span = self.groups, self.scale.span
        gaps, alpha = span * (self.draws[:, a] - self.draws[:, b]), alpha_of(self.confidence)
        low, high = self.least_lead(a, b, alpha / 2), -self.least_lead(b, a, alpha / 2)
        chance = float(np.mean(np.sign(gaps) + 1) / 2)
        (estimate, *ends), certified = map(float, likely(gaps, alpha)), sorted((low, high))
        likely_text, certified_text = (
            self.scale.interval(*both, is_gap=True) for both in (ends, certified)
        )
        statement = (
            f"{groups.name(a)} minus {groups.name(b)} is about {self.scale.gap(estimate)} "
            f"(likely {likely_text}; certified {certified_text})."
        )
        if math.isnan(estimate):
            statement = "Without human answers, the difference cannot be estimated."
        figures = estimate, ends[0], ends[1], certified[0], certified[1], chance
        uncorrected = float(judged[a] - judged[b])
        return Difference(groups.keys[a], groups.keys[b], *figures, uncorrected, statement)

    def least_lead(self, first: int, second: int, alpha: float) -> float:
        if not self.is_certified:
            return math.nan
        lead = self.engine.least_lead(self.groups, first, second, alpha)
        return round(lead, 12) * self.scale.span

    def test(self, leader: int, rivals: Codes, margin: float, alpha: float, claim: str) -> Verdict:
        """Whether a group leads each rival by more than minus `margin`, each at level `alpha`."""
        keys, name = self.groups.keys, self.groups.name(leader)
        gaps = self.draws[:, [leader]] - self.draws[:, rivals]
        leads = (-gaps if self.lower_is_better else gaps) + margin / self.scale.span
        duels = [(rival, leader) if self.lower_is_better else (leader, rival) for rival in rivals]
        passed = takewhile(lambda duel: self.least_lead(duel[0], duel[1], alpha) > -margin, duels)
        if (first_open := len(list(passed))) == len(rivals):
            sure = f"With {100 * self.confidence:g}% confidence"
            where = " on these prompts" if self.engine.new_prompts else ""
            return Verdict(f"{sure}, {name} is {claim}{where}.", keys[leader], settled=True)
        contenders, more = self._shortfall(
            np.append(leader, rivals[first_open:]), leads[:, first_open:], alpha
        )
        chance = percent(float((leads > 0).all(axis=1).mean()), way="").replace("100%", ">99%")
        start = f"It is not certified that {name} is {claim} (estimated chance {chance})"
        if not self.scale.is_known:
            more, end = None, "that needs the `scale`"
        elif more is None:
            end = "more answers are unlikely to show it"
        else:
            named = [self.groups.name(group) for group in contenders]
            whose = joined(named) if len(named) < 4 else f"it and {len(named) - 1} others"
            end = f"about {counted(more, 'more answer')} for {whose} may settle it"
        open_keys = tuple(keys[group] for group in contenders)
        return Verdict(f"{start}; {end}.", keys[leader], False, more, open_keys)

    def _shortfall(self, groups: Codes, leads: Floats, alpha: float) -> tuple[Codes, int | None]:
        """The groups that need more answers to certify the first one's leads, and how many.

        `leads` are draws × rivals, and the first rival is known to need some. The plan has a set
        chance of success over the draws in which the claim is true. A betting bound's margin is
        taken to be the normal one, plus a term for the answers' range.
        """
        everyone, sample = self.groups, self.engine.sample
        members, sizes = abs(everyone.members[groups]), everyone.sizes[groups]
        have = members @ sample.is_audited
        left = members @ np.isnan(sample.answers)
        holds = (leads > 0).all(axis=1)
        if (leads.mean(axis=0) <= 0).any() or not left.any() or not holds.any():
            return groups, None
        leads = leads[holds][:: max(holds.sum() // _PLANNED_DRAWS, 1), None]
        n = np.unique(np.rint(np.geomspace(1, sizes.max(), 80)))[:, None]
        unseen = np.maximum(1 - n / sizes, 0)
        per_answer = (unseen[:, :1] + unseen[:, 1:]) / 2 / n + 1e-12
        error = np.sqrt(2 * self.engine.noise * per_answer)
        margin = -ndtri(alpha) * error - math.log(alpha) * per_answer
        price, wanted = (ANYTIME_PRICE, 0.5) if sample.anytime else (1, PLANNED_CHANCE)
        passes = ndtr((leads - price * margin) / error)  # draws × sizes × rivals
        most = n[(passes.prod(axis=2).mean(axis=0) >= wanted).argmax(), 0]
        # A rival that is all but sure to be beaten sooner needs no more than that.
        is_beaten = passes.mean(axis=0) >= 1 - (1 - wanted) / 4
        needed = np.minimum(np.where(is_beaten, n, np.inf).min(axis=0), most)
        needed[0] = max(needed[0], 1.2 * have[:2].min() + 1)
        is_open = np.append(True, needed > np.minimum(have[0], have[1:]))
        more = np.clip(np.append(needed.max(), needed) - have, 0, left)[is_open].sum()
        unanswered = np.sum((members[is_open].sum(axis=0) > 0) & np.isnan(sample.answers))
        return groups[is_open], int(min(max(float(f"{more:.2g}"), 1), unanswered))

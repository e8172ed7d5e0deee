"""How well the judges agree with the humans, and the humans with each other."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from adjudge.evaluation.scores import Codes
from adjudge.losses.base import Floats

LEAST_SHARED = 30  # items that a human must share with others to be tested
ALLOWANCE = 0.1  # what a judge may lose to a human, in return for being cheaper


@dataclass(frozen=True, eq=False)
class Humans:
    """Every human answer: its row, its value in [0, 1], and who gave it (-1 if unknown)."""

    rows: Codes
    values: Floats
    who: Codes

    def row_means(self, n_rows: int) -> Floats:
        """Each row's mean answer, or NaN."""
        counts = np.bincount(self.rows, minlength=n_rows)
        return np.bincount(self.rows, self.values, n_rows) / np.where(counts, counts, np.nan)

    @cached_property
    def others(self) -> Floats:
        """For each answer, the mean of the other answers on its row, or NaN."""
        n_others = np.bincount(self.rows)[self.rows] - 1
        total = np.bincount(self.rows, self.values)[self.rows] - self.values
        return total / np.where(n_others, n_others, np.nan)

    @property
    def two_valued(self) -> bool:
        """Whether each row has one answer, which is an end of the scale."""
        return not self.n_shared and bool(np.isin(self.values, (0, 1)).all())

    @property
    def n_shared(self) -> int:
        """How many rows have several answers."""
        return int(np.sum(np.bincount(self.rows) > 1))

    @property
    def ceiling(self) -> float:
        """The correlation of one human's answer with the others' mean."""
        return correlation(self.values, self.others)

    def against_others(self, votes: Floats) -> float:
        """The same correlation, with a judge's vote on each row in that human's place."""
        return correlation(votes[self.rows], self.others)

    def stand_in(self, votes: Floats) -> float:
        """The share of the humans whom a judge can replace, or NaN without enough shared rows.

        This is the alternative annotator test of Calderon, Reichart and Dror (2025). Each human in
        turn is left out, and competes with the judge in coming close to the others. The judge
        replaces that human if it loses by less than `ALLOWANCE`, at a false discovery rate of 5%.
        """
        judged = votes[self.rows]
        usable = ~np.isnan(self.others + judged)
        by_human, by_judge = (abs(v - self.others)[usable] for v in (self.values, judged))
        lead = np.sign(np.round(by_judge - by_human, 9))  # 1 where the human is closer
        who, rows, p_values = self.who[usable], self.rows[usable], []
        for human in np.flatnonzero(np.bincount(who + 1) >= LEAST_SHARED) - 1:
            # Answers without a name may share a row, and count as one.
            _, row = np.unique(rows[who == human], return_inverse=True)
            leads = np.bincount(row, lead[who == human]) / np.bincount(row)
            if len(leads) >= LEAST_SHARED:
                error = max(leads.std(ddof=1), 1e-9) / math.sqrt(len(leads))
                p_values.append(stdtr(len(leads) - 1, (leads.mean() - ALLOWANCE) / error))
        if not p_values:
            return math.nan
        return float(np.mean(false_discovery_control(p_values, method="by") <= 0.05))


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's correlation where both are known, or NaN if either is constant there."""
    both = ~np.isnan(first + second)
    if both.sum() < 3 or not np.ptp(first[both]) or not np.ptp(second[both]):
        return math.nan
    return float(np.corrcoef(first[both], second[both])[0, 1])

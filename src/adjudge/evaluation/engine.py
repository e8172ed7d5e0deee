"""Means of groups and their differences: likely ones from the model, certified ones from the audit.

Everything here is on a scale from 0 to 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from adjudge.audit.design import AuditSample, Control
from adjudge.evaluation import model
from adjudge.evaluation.scores import Codes, Groups
from adjudge.losses.base import Floats


@dataclass(frozen=True, eq=False)
class Engine:
    """What the judges and the humans said, and the means that follow.

    Attributes:
        predictors: What the model knows of each row.
        judged: For each row, the judges' own figure, or NaN.
        sample: The human answers, and how they were drawn.
        new_prompts: Whether likely figures are for other prompts like these.
        prompts: The code of each row's prompt, if rows share prompts.
    """

    predictors: model.Predictors
    judged: Floats
    sample: AuditSample
    new_prompts: bool = False
    prompts: Codes | None = None
    seed: int = 0

    @cached_property
    def answered(self) -> Codes:
        return np.flatnonzero(~np.isnan(self.sample.answers))

    @cached_property
    def fits(self) -> list[model.RegressionDraws]:
        rows = self.answered
        return model.fit(self.predictors, rows, self.sample.answers[rows], self._rng(0))

    @cached_property
    def from_judges(self) -> Floats:
        """What the judges alone predict that humans say of each row."""
        return model.from_judges(self.predictors, self.answered, self.sample.answers[self.answered])

    @cached_property
    def errors(self) -> Floats:
        """For each answered row, its answer less what the votes alone predict."""
        return (self.sample.answers - self.from_judges)[self.answered]

    @property
    def noise(self) -> float:
        """The mean square of those errors, with room for a large one that has not been seen."""
        return float(self.errors @ self.errors + 0.5) / (len(self.answered) + 1)

    def draws(self, groups: Groups) -> Floats:
        """Draws × groups, from the posterior of their means. NaN without any answer."""
        if not len(self.answered):
            return np.full((2, len(groups)), np.nan)
        answers, rng = self.sample.answers, self._rng(1)
        known = groups.weights @ np.nan_to_num(answers) + groups.base
        unknown = model.weighted(groups.weights, np.isnan(answers))
        draws = known + np.vstack([fit.totals(unknown, rng) for fit in self.fits])
        if self.new_prompts:
            covariance = self._between_prompts(groups, draws.mean(axis=0), unknown)
            return np.clip(draws + model.gaussian(covariance, len(draws), rng), 0, 1)
        middle, reach = known + unknown.sum(axis=1) / 2, abs(unknown).sum(axis=1) / 2
        return np.clip(draws, middle - reach, middle + reach)

    def _between_prompts(self, groups: Groups, means: Floats, unknown: sparse.csr_array) -> Floats:
        """The cluster-robust covariance of the groups' means, expected over the unknown values."""
        answers, fit = self.sample.answers, self.fits[0]
        values = np.where(np.isnan(answers), fit.predict(), answers)
        influence = groups.weights * (values - 0.5) - abs(groups.weights) * (means - 0.5)[:, None]
        if self.prompts is not None:
            influence = influence @ model.one_hot(self.prompts)
        n = max(influence.shape[1], 2)
        return (influence @ influence.T).toarray() * n / (n - 1) + model.gram(unknown, fit.noise)

    def interval(
        self, groups: Groups, group: int, alpha: float, *, gold_only: bool = False
    ) -> tuple[float, float]:
        """The certified interval of one group's mean."""
        rows, weights, base = _combination(groups, group)
        if gold_only:
            low, high = self.sample.interval(rows, weights, alpha)
        else:
            control = self._control(rows, weights)
            low, high = self.sample.guarded_interval(rows, weights, alpha, control)
        return low + base, high + base

    def least_lead(self, groups: Groups, first: int, second: int, alpha: float) -> float:
        """A certified lower bound on one group's mean minus another's."""
        rows, weights, base = _combination(groups, first, second)
        # That no answer so far lies between 0 and 1 does not show that none can.
        sample = replace(self.sample, two_valued=False)
        return base + sample.lower_bound(rows, weights, alpha, self._control(rows, weights))

    def _control(self, rows: Codes, weights: Floats) -> Control:
        guess, index = np.nan_to_num(self.judged[rows], nan=0.5), self.predictors.index[rows]
        apart = (self.predictors.judges[rows] - index[:, None]) / 3
        covariates = np.c_[np.ones(len(rows)), np.sign(weights), index / 2, 2 * guess - 1, apart]
        return Control(guess, covariates)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed % 2**32, 2, stream])


def likely(draws: Floats, alpha: float) -> tuple[Floats, Floats, Floats]:
    """The estimate and the ends of the likely interval, from posterior draws on the first axis."""
    low, high = np.quantile(draws, [alpha / 2, 1 - alpha / 2], axis=0)
    return np.clip(draws.mean(axis=0), low, high), low, high


def _combination(
    groups: Groups, first: int, second: int | None = None
) -> tuple[Codes, Floats, float]:
    """A group's mean, less any second group's, as `weights @ values[rows] + base`."""
    weights, base = groups.weights[[first]], groups.base[first]
    if second is not None:
        weights, base = weights - groups.weights[[second]], base - groups.base[second]
    return weights.indices.astype(np.intp), weights.data, float(base)

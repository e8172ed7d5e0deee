"""The default model where items have features.

To the votes' log-odds it adds their own beliefs, smoothed over the features. Gold adds a
third term, which spreads the errors found on it to similar items.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats, softmax
from adjudge.aggregate.blend import Blend, settle
from adjudge.aggregate.default import MAX_CELLS, PROBE_ROWS, BlendLearner
from adjudge.aggregate.geometry import MAX_REFERENCES, Space, kernel
from adjudge.aggregate.protocol import Evidence, FitResult
from adjudge.aggregate.regression import Covariate
from adjudge.aggregate.smoothing import FeatureSmoother, SmootherFitter, is_predictive
from adjudge.aggregate.tally import Tally, TallyLearner
from adjudge.votes import Table

_NOISE = 0.2  # in the errors on gold, relative to the part that similar items share
_MAX_GOLD = 3_000
_MAX_REFERENCE_CELLS = 1_000_000
_VOTES_SHARE = 0.85  # the factor on the votes, since the smoother repeats part of what they say
_LONE_SOURCE = 2.0  # the most for one source, whose error rate only the features can show
_ALL_ERRORS = 1.4  # for each random one: the others follow the features, and cannot be seen


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors found on gold, spread to items that are near and have similar beliefs."""

    points: Floats
    roots: Floats  # square roots of the votes' beliefs, classes × gold
    coefficients: Floats

    def similarity(self, points: Floats, belief: Floats) -> Floats:
        return kernel(self.points, points) * (0.6 + 0.4 * self.roots.T @ np.sqrt(belief))

    def at(self, points: Floats, belief: Floats) -> Floats:
        return self.coefficients @ self.similarity(points, belief)


@dataclass(frozen=True, eq=False)
class FeatureModel:
    """Log-odds are those of the votes, plus those of the smoother and of the errors on gold."""

    votes: Blend | Tally
    space: Space
    smoother: FeatureSmoother | None
    smoother_weights: Floats
    errors: Errors | None = None

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        assert features is not None
        points = self.space.place(features)
        if self.errors is None:
            logits = _logits(self.votes, table)
        else:
            assert isinstance(self.votes, Blend)
            beliefs, correction = self.votes.beliefs(table)
            spread = self.errors.at(points, np.mean(beliefs, axis=0))
            logits = self.votes.pool(beliefs, correction) + spread
        if self.smoother is not None:
            logits = self.smoother.added_to(logits, points, self.smoother_weights)
        return settle(logits)


class FeatureLearner:
    uses_gold = True

    def __init__(self, by_votes: BlendLearner | TallyLearner, seen: Evidence) -> None:
        most = min(MAX_REFERENCES, max(_MAX_REFERENCE_CELLS // seen.table.n_classes, 2_000))
        self.by_votes, self.seen = by_votes, seen.take(slice(most))
        assert self.seen.features is not None
        self.space = Space.of(self.seen.features)
        logits = _logits(by_votes.prior, self.seen.table)
        self.fitter = SmootherFitter(self.space.place(self.seen.features), logits)

    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> FitResult:
        fit_result = self.by_votes.learn(known, answers)
        votes = fit_result.predictor
        assert isinstance(votes, Blend | Tally)
        logits = _logits(votes, self.seen.table)
        # Where the gold could not correct the votes, it cannot correct the features either.
        is_checked = len(answers) >= 2 and fit_result.estimate_risk is not None
        if not is_checked and isinstance(votes, Blend) and self.fitter.can_predict(logits):
            caution = self._caution(logits)
            votes, logits = votes.scaled(caution), caution * logits
        smoother = self.fitter.fit(logits)
        fit_result = replace(
            fit_result, predictor=FeatureModel(votes, self.space, smoother, self.fitter.weights)
        )
        return self._correct(fit_result, known, answers) if is_checked else fit_result

    def _caution(self, logits: Floats) -> float:
        """The factor on the votes' log-odds at which they admit the errors that features show."""
        has_votes = np.diff(self.seen.table.hot.indptr) > 0
        errors = _ALL_ERRORS * self.fitter.random_errors(softmax(3.0 * logits), has_votes)

        def admits(factor: float) -> bool:
            return bool(1 - softmax(factor * logits[:, has_votes]).max(axis=0).mean() >= errors)

        at_most = _LONE_SOURCE if self.seen.table.n_sources == 1 else _VOTES_SHARE
        factors = at_most * 0.97 ** np.arange(70)
        return float(factors[bisect_left(factors, True, hi=len(factors) - 1, key=admits)])

    def _correct(
        self, fit_result: FitResult, known: Evidence, answers: NDArray[np.intp]
    ) -> FitResult:
        """Refit the votes' correction to the gold, together with the features' terms."""
        model, by_votes = fit_result.predictor, self.by_votes
        assert isinstance(model, FeatureModel) and isinstance(by_votes, BlendLearner)
        most = min(_MAX_GOLD, MAX_CELLS // known.table.n_classes)
        prior = by_votes.with_surplus(known.table, answers, most)
        if model.smoother is not None:
            prior = prior.scaled(_VOTES_SHARE)
        known, answers = known.take(slice(most)), answers[:most]
        assert known.features is not None
        n, k = len(answers), known.table.n_classes
        truth, probe = np.eye(k)[answers].T, self.seen.take(slice(PROBE_ROWS))
        regression = by_votes.regression(prior, known.table, truth, probe.table)
        points = np.vstack([self.space.place(known.features), self.fitter.references[:PROBE_ROWS]])

        covariates, logits = {}, regression.offset[:, :n]
        if model.smoother is not None:
            pairs = zip(model.smoother.at(points), model.smoother_weights, strict=True)
            covariates = {
                f"smoother {i}": Covariate(*pair, spread=0.3) for i, pair in enumerate(pairs)
            }
            logits = logits + sum(one.weight * one.logits[:, :n] for one in covariates.values())
        lift = 1 if fit_result.lift is None else fit_result.lift[:, None]
        misses = truth - softmax(logits + np.log(lift))
        belief = _tendency(prior, known.table)
        errors = Errors(points[:n], np.sqrt(belief), misses)
        inverse = np.linalg.inv(errors.similarity(points[:n], belief) + _NOISE * np.eye(n))
        errors = replace(errors, coefficients=misses @ inverse)
        from_others = misses - errors.coefficients / inverse.diagonal()
        on_probe = errors.at(points[n:], _tendency(prior, probe.table))
        if model.smoother is None and not is_predictive(from_others, misses, belief):
            return fit_result
        covariates["errors"] = Covariate(np.hstack([from_others, on_probe]), weight=1.5, spread=2.0)

        fit = regression.fit(fit_result.lift, covariates, is_chosen=fit_result.is_chosen)
        *weights, amplitude = fit.covariate_weights.values()
        errors = replace(errors, coefficients=max(amplitude, 0) * errors.coefficients)
        model = FeatureModel(fit.blend, self.space, model.smoother, np.array(weights), errors)
        return replace(fit_result, predictor=model, estimate_risk=fit.estimate_risk)


def _logits(votes: Blend | Tally, table: Table) -> Floats:
    return (
        votes.logits(table)
        if isinstance(votes, Blend)
        else np.log(votes.predict_proba(table).T + 1e-9)
    )


def _tendency(votes: Blend, table: Table) -> Floats:
    """The mean of the experts' beliefs, which the gold does not change."""
    return np.mean(votes.beliefs(table)[0], axis=0)

"""The default model where votes are probabilities.

It runs on the sharpened votes, and adds back what sharpening loses, how sure each source was, as a
weighted sum of their log-probabilities. Gold refits those weights with the rest of the model.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import vstack

from adjudge.aggregate.arrays import Floats, largest
from adjudge.aggregate.blend import settle
from adjudge.aggregate.default import MAX_CELLS, PROBE_ROWS, BlendLearner
from adjudge.aggregate.protocol import Evidence, FitResult, Learner, Predictor
from adjudge.aggregate.regression import Covariate
from adjudge.aggregate.sharpening import Sharpener, log_votes, thinned, weighted_logs
from adjudge.votes import Table

_SHARE = 0.3  # of the say that goes to the log-probabilities before any gold is seen
_SHARE_OF_TWO = 0.85
_OWN_SPREAD = 0.8  # of one source's weight, for a single vote on each item
_REWEIGHED = 40  # the gold adjusts the weights of this many of the busiest sources


@dataclass(frozen=True, eq=False)
class SoftModel:
    """A model of the sharpened votes, and the weight of each source's log-probabilities."""

    sharpener: Sharpener
    model: Predictor
    weights: Floats

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        proba = self.model.predict_proba(self.sharpener(table), features)
        if not self.weights.any():
            return proba
        return settle(np.log(proba.T + 1e-300) + weighted_logs(log_votes(table), self.weights))


class SoftLearner:
    uses_gold = True

    def __init__(self, sharpener: Sharpener, learner: Learner, seen: Table) -> None:
        """`learner` has seen the sharpened votes, and `seen` holds them as they were cast."""
        self.sharpener, self.learner, self.seen = sharpener, learner, thinned(seen)

    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> FitResult:
        sharp = self.sharpener(known.table)
        fit_result = self.learner.learn(replace(known, table=sharp), answers)
        weights = np.zeros(self.seen.n_sources)
        if isinstance(self.learner, BlendLearner):
            fit_result, weights = self._with_logs(
                self.learner, fit_result, known.table, sharp, answers
            )
        return replace(
            fit_result, predictor=SoftModel(self.sharpener, fit_result.predictor, weights)
        )

    def _with_logs(
        self,
        learner: BlendLearner,
        fit_result: FitResult,
        gold: Table,
        sharp: Table,
        answers: NDArray[np.intp],
    ) -> tuple[FitResult, Floats]:
        sample, (m, k) = learner.sample, self.sharpener.usual.shape
        units, independence = _log_units(self.seen), learner.independence[:m]
        n_votes = max(independence @ sample.cast[:m] / sample.n_items, 1)
        share, common = _SHARE, independence * units / np.sqrt(n_votes)
        if m <= 2:  # two sources cannot show which of them is better, so their own word counts
            share, common = _SHARE_OF_TWO, 1.5 * self.sharpener.certainty * units
        if fit_result.estimate_risk is None:
            return replace(fit_result, predictor=learner.prior.scaled(1 - share)), share * common

        most = MAX_CELLS // k
        prior = learner.with_surplus(sharp, answers, most).scaled(1 - share)
        probe = self.seen.take(slice(None, None, len(self.seen) // PROBE_ROWS + 1))
        sharp, truth = sharp.take(slice(most)), np.eye(k)[answers[:most]]
        regression = learner.regression(prior, sharp, truth.T, self.sharpener(probe))
        logs = vstack([log_votes(gold.take(slice(most))), log_votes(probe)], format="csr")

        def covariate(weights: Floats, start: float, spread: float) -> Covariate:
            logits = weighted_logs(logs, weights)
            return Covariate(logits - logits.mean(axis=0), start, spread)

        own = units * (np.arange(m) == largest(sample.cast[:m], _REWEIGHED)[:, None])
        covariates = {"all": covariate(common, share, _SHARE)} | {
            f"source {j}": covariate(one, 0, _OWN_SPREAD / np.sqrt(n_votes))
            for j, one in enumerate(own)
        }
        fit = regression.fit(fit_result.lift, covariates, is_chosen=fit_result.is_chosen)
        weights = np.array([*fit.covariate_weights.values()]) @ np.vstack([common, own])
        return replace(fit_result, predictor=fit.blend, estimate_risk=fit.estimate_risk), weights


def _log_units(table: Table) -> Floats:
    """For each source, the factor that gives its log-probabilities a standard deviation of 1."""
    logs, (m, k) = log_votes(table).tocoo(), (table.n_sources, table.n_classes)
    votes, vote = np.unique(logs.row.astype(np.intp) * m + logs.col // k, return_inverse=True)
    mean, square = (np.bincount(vote, logs.data.astype(float) ** p) / k for p in (1, 2))
    n_cast, variance = (
        np.bincount(votes % m, minlength=m),
        np.bincount(votes % m, square - mean**2, m),
    )
    return np.sqrt(n_cast / (variance + 1e-4 * n_cast + 1e-2))

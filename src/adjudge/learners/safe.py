"""Semi-supervised learners that cannot fit the rows worse than their supervised versions.

Both are contrastive pessimistic estimates (Loog, 2016): they improve on the supervised fit as much
as possible under the least favourable labelling of the unlabelled rows. The promise concerns the
penalised surrogate loss on the labelled and unlabelled rows together, under their true classes.
It says nothing about accuracy, or about new rows.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import LinAlgError, cho_factor, cho_solve, pinvh

from adjudge.errors import InputError
from adjudge.learners.base import LinearEstimator, ScoredWhereLabelled, with_intercept
from adjudge.learners.simplex import onto_simplex, softmax
from adjudge.learners.targets import codes_in, require_count, require_non_negative, split_unlabelled
from adjudge.losses.base import Floats

# From soft labels to the gain that a fit makes under them, its slope in them, and that fit.
BestResponse = Callable[[Floats], tuple[float, Floats, Floats]]


class _ContrastivePessimistic(ScoredWhereLabelled, LinearEstimator):
    def __init__(self, *, alpha: float = 1.0, max_iter: int = 1000) -> None:
        self.alpha = alpha
        self.max_iter = max_iter

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Rows whose class is -1, None or NaN are unlabelled."""
        require_non_negative("alpha", self.alpha)
        require_count("max_iter", self.max_iter)
        X, codes, pool, self.classes_ = split_unlabelled(self, X, y, dtype=np.float64)
        centre = np.vstack([X, pool]).mean(axis=0)
        best, respond = self._best_response(
            X - centre, np.eye(len(self.classes_))[codes], pool - centre
        )
        self.improvement_, self.n_iter_ = 0.0, 0
        start = np.full((len(pool), len(self.classes_)), 1 / len(self.classes_))
        # Only a fit whose worst case has been checked is kept, so stopping early is safe too.
        for labels, gain, slope, weights in islice(
            _projected_gradient(respond, start), self.max_iter
        ):
            self.n_iter_ += 1
            worst_case_gain = gain - (labels * slope).sum() + slope.min(axis=1).sum()
            if worst_case_gain > self.improvement_:
                self.improvement_, best = worst_case_gain, weights
            if gain - self.improvement_ <= 1e-4 * gain + 1e-10:
                break
        self._keep(np.vstack([best[:-1], best[-1] - centre @ best[:-1]]))
        return self

    def _best_response(self, X: Floats, truth: Floats, pool: Floats) -> tuple[Floats, BestResponse]:
        """The supervised weights, and the best response to each labelling of the pool."""
        raise NotImplementedError


class SafeLeastSquares(_ContrastivePessimistic):
    """Least squares on one-hot targets, moved only as far as every labelling agrees.

    Args:
        alpha: The ridge penalty on the coefficients.
        max_iter: The most gradient steps.

    Attributes:
        improvement_: Whatever the unlabelled rows' classes, the summed squared loss plus the
            penalty is lower than that of the supervised fit by at least this.
    """

    def surrogate_loss(self, X: Any, y: ArrayLike) -> Floats:
        """Each row's squared distance from its one-hot target."""
        scores = self._scores(X)
        if scores.shape[1] == 2:
            scores = (1 + scores[:, 1:] * [-1, 1]) / 2
        return ((scores - np.eye(scores.shape[1])[codes_in(y, self.classes_)]) ** 2).sum(axis=1)

    def _best_response(self, X: Floats, truth: Floats, pool: Floats) -> tuple[Floats, BestResponse]:
        X, pool = with_intercept(X), with_intercept(pool)
        gram = X.T @ X + np.diag([self.alpha] * (X.shape[1] - 1) + [0.0])
        supervised = _inverse(gram) @ (X.T @ truth)
        guesses, influence = pool @ supervised, _inverse(gram + pool.T @ pool) @ pool.T

        def respond(labels: Floats) -> tuple[float, Floats, Floats]:
            step = influence @ (labels - guesses)
            moved = pool @ step
            return (moved * (labels - guesses)).sum(), 2 * moved, supervised + step

        return supervised, respond


class SafeLDA(_ContrastivePessimistic):
    """Linear discriminant analysis, moved only as far as every labelling agrees.

    Args:
        alpha: Each feature's variance is added to the scatter as if from this many rows.
        max_iter: The most gradient steps.

    Attributes:
        improvement_: Whatever the unlabelled rows' classes, the penalised log-likelihood of
            features and classes is higher than that of the supervised fit by at least this.
    """

    def predict_proba(self, X: Any) -> Floats:
        """Rows × classes probabilities, in the order of `classes_`."""
        return softmax(self._scores(X))[1]

    def _best_response(self, X: Floats, truth: Floats, pool: Floats) -> tuple[Floats, BestResponse]:
        rows = np.vstack([X, pool])
        variances = rows.var(axis=0)
        prior = self.alpha * np.diag(np.where(np.ptp(rows, axis=0) > 0, variances, 1))
        moments = rows.T @ rows + prior

        def estimate(rows: Floats, labels: Floats, moments: Floats) -> tuple[Floats, Any]:
            counts = labels.sum(axis=0)
            means = rows.T @ labels / counts
            factor = cho_factor((moments - means * counts @ means.T) / len(rows))
            coef = cho_solve(factor, means)
            intercept = np.log(counts / len(rows)) - (means * coef).sum(axis=0) / 2
            return np.vstack([coef, intercept]), factor

        def shared(factor: Any) -> float:
            """The part of the log-likelihood that is the same under every labelling."""
            half_log_det = np.log(np.diag(factor[0])).sum()
            return -len(rows) * half_log_det - np.trace(cho_solve(factor, moments)) / 2

        try:
            supervised, factor = estimate(X, truth, X.T @ X + prior)
        except LinAlgError as error:
            raise InputError("The labelled rows' covariance is singular. Raise alpha.") from error
        baseline, design = shared(factor), with_intercept(rows)

        def respond(labels: Floats) -> tuple[float, Floats, Floats]:
            labels = np.vstack([truth, labels])
            weights, factor = estimate(rows, labels, moments)
            gains = design @ (weights - supervised)
            return (labels * gains).sum() + shared(factor) - baseline, gains[len(X) :], weights

        return supervised, respond


def _inverse(gram: Floats) -> Floats:
    """A generalised inverse that does not mistake a feature in small units for noise."""
    lengths = np.sqrt(np.diag(gram))
    scales = np.outer(*[np.where(lengths > 0, lengths, 1)] * 2)
    return pinvh(gram / scales, rtol=1e-12) / scales


def _projected_gradient(
    respond: BestResponse, labels: Floats
) -> Iterator[tuple[Floats, float, Floats, Floats]]:
    """Accelerated projected gradient that never leaves the simplex (Tseng, 2008), with restarts."""
    auxiliary, n_since_restart, curvature, lowest = labels, 0, 1.0, np.inf
    while True:
        share = 2 / (n_since_restart + 2)
        probe = labels + share * (auxiliary - labels)
        gain, slope, weights = respond(probe)
        yield probe, gain, slope, weights
        for _ in range(60):
            ahead = onto_simplex(auxiliary - slope / (share * curvature))
            step = share * (ahead - auxiliary)
            reached = respond(probe + step)[0]
            if reached <= gain + (step * (slope + curvature * step / 2)).sum() + 1e-12 * abs(gain):
                break
            curvature *= 2
        labels, curvature = probe + step, 0.9 * curvature
        auxiliary, n_since_restart = (
            (ahead, n_since_restart + 1) if reached <= lowest else (labels, 0)
        )
        lowest = reached

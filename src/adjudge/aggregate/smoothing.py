"""Beliefs smoothed over the items' features: similar items tend to share their class.

They are smoothed and fed back, a few times. No item's own belief returns to it directly, and each
smoother is scaled by how well it predicts, so that useless features get no weight. This
is label propagation (Zhu and Ghahramani, 2002) with the item itself left out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate import laplace
from adjudge.aggregate.arrays import Floats, softmax
from adjudge.aggregate.geometry import N_NEIGHBOURS, Ridge, kernel, neighbours

# Of the ridge and the neighbours. They sum to less than 1, or the feedback would drown the votes.
_WEIGHTS, _RIDGE_ALONE = np.array([0.55, 0.4]), np.array([0.8, 0.0])
_ROUNDS = 6
_SIGNIFICANT = 2.5  # standard errors
_BEYOND_DOUBT = 0.99
_TRIAL_ROWS = 1_500  # references on which the neighbours are tried before all are searched
_WELL_EXPLAINED, _SMALL_GAIN = 1 / 3, 1.05  # a share of the variance, and a factor on that share
_CHUNK = 512  # points whose kernel stays in the processor's cache
_SCALE_CELLS = 20_000  # references × classes that are enough to fit a scale or two


@dataclass(frozen=True, eq=False)
class FeatureSmoother:
    """What the references believe, smoothed two ways, as log-odds anywhere in the space."""

    references: Floats
    landmarks: Floats
    usual: Floats  # the mean similarity to each landmark
    coefficients: Floats
    belief: Floats
    neighbour_scale: float
    from_others: Floats  # the log-odds at each reference, which leave out its own belief
    n_neighbours: int = N_NEIGHBOURS  # 0 where the ridge works alone

    def at(self, points: Floats) -> Floats:
        """Smoothers × classes × points."""
        if not self.n_neighbours:
            return np.array([1, 0])[:, None, None] * self._by_ridge(points)
        averages, twins = neighbours(points, self.references, self.n_neighbours)
        by_neighbours = _against_balance((averages @ self.belief.T).T, self.belief)
        logits = np.array([self._by_ridge(points), self.neighbour_scale * by_neighbours])
        return np.where(twins >= 0, self.from_others[:, :, twins], logits)

    def added_to(self, logits: Floats, points: Floats, weights: Floats) -> Floats:
        """The classes × points log-odds, plus the weighted smoothers.

        Finding neighbours takes most of the time, so the ridge replaces them where that leaves
        next to no doubt.
        """
        total = logits + weights.sum() * self._by_ridge(points)
        if not self.n_neighbours:
            return total
        unsure = np.flatnonzero(softmax(total).max(axis=0) < _BEYOND_DOUBT)
        total[:, unsure] = logits[:, unsure] + np.tensordot(weights, self.at(points[unsure]), 1)
        return total

    def _by_ridge(self, points: Floats) -> Floats:
        logits = np.empty((len(self.coefficients), len(points)), np.float32)
        coefficients = self.coefficients.astype(np.float32)
        for start in range(0, len(points), _CHUNK):
            similarity = kernel(points[start : start + _CHUNK], self.landmarks)
            similarity -= self.usual
            logits[:, start : start + _CHUNK] = coefficients @ similarity.T
        return logits


class SmootherFitter:
    """Fits smoothers over one set of reference points, which come in a random order."""

    def __init__(self, references: Floats, logits: Floats) -> None:
        """`logits` is classes × references: the log-odds from the votes alone."""
        self.references, self._ridge = references, Ridge(references)
        is_costly = len(references) > 2 * _TRIAL_ROWS
        is_spared = is_costly and self._ridge_suffices(softmax(logits.astype(float)))
        self._averages = None if is_spared else self._neighbours_of(references)
        self.weights = _RIDGE_ALONE if is_spared else _WEIGHTS

    def _neighbours_of(self, first: Floats) -> csr_array:
        return neighbours(first, self.references, N_NEIGHBOURS, are_references=True)[0]

    def _ridge_suffices(self, belief: Floats) -> bool:
        """Whether, on a trial, the ridge predicts the beliefs well and neighbours add little.

        Where it predicts them poorly the votes are sparse or noisy. Neighbours then gain over the
        rounds of feedback, which a trial cannot show.
        """
        rows, centred = slice(_TRIAL_ROWS), belief - belief.mean(axis=1, keepdims=True)
        by_neighbours = (self._neighbours_of(self.references[rows]) @ centred.T).T
        guesses = np.c_[self._ridge.fit(belief)[1][:, rows].ravel(), by_neighbours.ravel()]
        target = centred[:, rows].ravel()
        alone, both = (
            target @ x @ np.linalg.lstsq(x, target)[0] for x in (guesses[:, :1], guesses)
        )
        return bool(alone > _WELL_EXPLAINED * (target @ target) and both < _SMALL_GAIN * alone)

    def can_predict(self, logits: Floats) -> bool:
        """Whether the features say anything of what the votes believe."""
        belief = softmax(logits.astype(float))
        return any(is_predictive(guess, belief) for guess in self._from_others(belief)[1])

    def fit(self, logits: Floats) -> FeatureSmoother | None:
        """From the votes' classes × references log-odds; None if the features say nothing."""
        if not self.can_predict(logits):
            return None
        belief, scales = softmax(logits.astype(float)), [0.0, 0.0]
        for _ in range(_ROUNDS):
            coefficients, guesses = self._from_others(belief)
            scales = [_scale(*pair, belief) for pair in zip(scales, guesses, strict=True)]
            smoothed = np.array(scales)[:, None, None] * guesses
            before, belief = belief, softmax(logits + np.tensordot(self.weights, smoothed, 1))
        ridge, coefficients = self._ridge, scales[0] * coefficients
        kept = slice(0 if self._averages is None else None)  # only neighbours need the references
        return FeatureSmoother(
            self.references[kept],
            ridge.landmarks,
            ridge.usual,
            coefficients,
            before[:, kept],
            scales[1],
            smoothed[:, :, kept],
            0 if self._averages is None else N_NEIGHBOURS,
        )

    def random_errors(self, belief: Floats, has_votes: Floats) -> float:
        """An estimate of the share of these labels that are wrong whatever the features.

        Classes that overlap mix only near their border. Random errors go on into the heart of a
        class, where they show as a ceiling on how often the smoothers are right.
        """
        from scipy.optimize import minimize

        rows = np.flatnonzero(has_votes)[: _SCALE_CELLS // len(belief)]
        guesses, balance = self._from_others(belief)[1][:, :, rows], _balance(belief)
        guesses /= guesses.std(axis=(1, 2), keepdims=True) + 1e-9
        labels = belief[:, rows] / len(rows)

        def surprise(x: Floats) -> float:
            proba = softmax(np.log(balance) + np.tensordot(x[:2], guesses, 1))
            return -float(np.vdot(labels, np.log(proba + x[2] * (balance - proba))))

        found = minimize(surprise, [0.5, 0.5, 0.1], bounds=[(0, 50), (0, 50), (1e-4, 0.6)])
        # A line search that stalls (status 2) still returns its best point, which is good enough.
        chance = found.x[2] if found.status != 1 and np.isfinite(found.fun) else 0.0
        return float(chance * (1 - np.vdot(balance, balance)))

    def _from_others(self, belief: Floats) -> tuple[Floats, Floats]:
        coefficients, by_ridge = self._ridge.fit(belief)
        if self._averages is None:
            return coefficients, np.array([by_ridge, 0 * by_ridge])
        by_neighbours = _against_balance((self._averages @ belief.T).T, belief)
        return coefficients, np.array([by_ridge, by_neighbours])


def is_predictive(guess: Floats, target: Floats, given: Floats | None = None) -> bool:
    """Whether leave-one-out guesses go with their targets by more than chance would have it.

    What a linear function of `given` explains of either does not count.
    """
    known = np.ones((guess.shape[1], 1)) if given is None else given.T
    both = np.vstack([guess, target]).T
    guess, target = np.split(both - known @ np.linalg.lstsq(known, both)[0], 2, axis=1)
    products = (guess * target).sum(axis=1)
    # Each pair of items enters twice, once from either side.
    return bool(products.sum() > _SIGNIFICANT * np.sqrt(2 * products @ products) + 1e-6)


def _balance(belief: Floats) -> Floats:
    return belief.mean(axis=1, keepdims=True) + 1e-6


def _against_balance(local: Floats, belief: Floats) -> Floats:
    """The log-odds of a local average of the beliefs against their overall one."""
    logits = np.log(local / _balance(belief) + 0.05 * len(belief))
    return logits - logits.mean(axis=0)


def _scale(start: float, logits: Floats, belief: Floats) -> float:
    """The factor on the log-odds that best predicts the beliefs."""
    rows = slice(max(_SCALE_CELLS // len(belief), 1_000))
    answers, base = belief[:, rows], np.log(_balance(belief))
    offset = np.broadcast_to(base, answers.shape)
    fit = laplace.regress(logits[:, rows, None], offset, answers, np.array([30.0]), np.r_[start])
    return max(float(fit.mode[0]), 0.0)

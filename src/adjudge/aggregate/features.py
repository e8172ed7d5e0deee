"""The default model where items have features: similar items tend to share their class.

Beliefs are smoothed over the features and fed back, a few times. No item hears its own belief
back directly, and each smoother is scaled by how well it predicts the others, so that features
which say nothing get no say. Gold adds a third term, which spreads the errors found on it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats, softmax
from adjudge.aggregate.blend import Blend, settle
from adjudge.aggregate.default import MAX_CELLS, PROBE_ROWS, BlendLearner
from adjudge.aggregate.geometry import MAX_REFERENCES, Ridge, Space, kernel, neighbours
from adjudge.aggregate.protocol import Evidence, Lesson
from adjudge.aggregate.regression import Advice, Regression
from adjudge.aggregate.tally import Tally, TallyLearner
from adjudge.votes import Table

# The smoothers' weights sum to less than 1, or the feedback would drown the votes.
_RIDGE_WEIGHT, _NEIGHBOUR_WEIGHT = 0.55, 0.4
_ROUNDS = 6
_NOISE = 0.2  # in the errors on gold, relative to the part that similar items share
_MAX_GOLD = 3_000
_MAX_REFERENCE_CELLS = 1_000_000
_SIGNIFICANT = 2.5  # standard errors


@dataclass(frozen=True, eq=False)
class Field:
    """What the references believe, smoothed two ways, as log-odds anywhere in the space."""

    references: Floats
    landmarks: Floats
    usual: Floats  # the mean similarity to each landmark
    coefficients: Floats
    belief: Floats
    neighbour_scale: float
    from_others: Floats  # the log-odds at each reference, which leave out its own belief

    def at(self, points: Floats) -> Floats:
        """Smoothers × classes × points."""
        averages, twins = neighbours(points, self.references)
        by_ridge = self.coefficients @ (kernel(points, self.landmarks) - self.usual).T
        by_neighbours = _against_balance((averages @ self.belief.T).T, self.belief)
        logits = np.array([by_ridge, self.neighbour_scale * by_neighbours])
        return np.where(twins >= 0, self.from_others[:, :, twins], logits)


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
    """Log-odds are those of the votes, plus those of the field and of the errors on gold."""

    votes: Blend | Tally
    space: Space
    field: Field | None
    field_weights: Floats
    errors: Errors | None = None

    def believe(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        assert features is not None
        logits, points = _logits(self.votes, table), self.space.place(features)
        if self.errors is not None:
            logits = logits + self.errors.at(points, _tendency(self.votes, table))
        if self.field is not None:
            logits = logits + np.tensordot(self.field_weights, self.field.at(points), 1)
        return settle(logits)


class FeatureLearner:
    uses_gold = True

    def __init__(self, by_votes: BlendLearner | TallyLearner, seen: Evidence) -> None:
        most = min(MAX_REFERENCES, max(_MAX_REFERENCE_CELLS // seen.table.n_classes, 2_000))
        self.by_votes, self.seen = by_votes, seen.take(slice(most))
        assert self.seen.features is not None
        self.space = Space.of(self.seen.features)
        self.points = self.space.place(self.seen.features)
        self.ridge = Ridge(self.points)
        self.averages = neighbours(self.points, self.points, are_references=True)[0]

    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> Lesson:
        lesson = self.by_votes.learn(known, answers)
        assert isinstance(lesson.believer, Blend | Tally)
        field = self._smooth(_logits(lesson.believer, self.seen.table))
        weights = np.array([_RIDGE_WEIGHT, _NEIGHBOUR_WEIGHT])
        model = FeatureModel(lesson.believer, self.space, field, weights)
        # Where the gold could not correct the votes, it cannot correct the features either.
        if len(answers) < 2 or lesson.outlook is None:
            return replace(lesson, believer=model)
        most = min(_MAX_GOLD, MAX_CELLS // known.table.n_classes)
        return self._correct(
            replace(lesson, believer=model), known.take(slice(most)), answers[:most]
        )

    def _correct(self, lesson: Lesson, known: Evidence, answers: NDArray[np.intp]) -> Lesson:
        """Refit the votes' correction to the gold, together with the features' terms."""
        model, by_votes = lesson.believer, self.by_votes
        assert isinstance(model, FeatureModel) and isinstance(model.votes, Blend)
        assert isinstance(by_votes, BlendLearner) and known.features is not None
        n, k = len(answers), known.table.n_classes
        truth, probe = np.eye(k)[answers].T, self.seen.take(slice(PROBE_ROWS))
        prior = by_votes.prior
        regression = Regression(by_votes.sample, prior, known.table, truth, probe.table)
        points = np.vstack([self.space.place(known.features), self.points[:PROBE_ROWS]])

        advice, logits = {}, regression.offset[:, :n]
        if model.field is not None:
            pairs = zip(model.field.at(points), model.field_weights, strict=True)
            advice = {f"field {i}": Advice(*pair, spread=0.3) for i, pair in enumerate(pairs)}
            logits = logits + sum(one.weight * one.logits[:, :n] for one in advice.values())
        lift = 1 if lesson.lift is None else lesson.lift[:, None]
        misses = truth - softmax(logits + np.log(lift))
        belief = _tendency(prior, known.table)
        errors = Errors(points[:n], np.sqrt(belief), misses)
        inverse = np.linalg.inv(errors.similarity(points[:n], belief) + _NOISE * np.eye(n))
        errors = replace(errors, coefficients=misses @ inverse)
        from_others = misses - errors.coefficients / inverse.diagonal()
        on_probe = errors.at(points[n:], _tendency(prior, probe.table))
        if model.field is None and not _foretells(from_others, misses, belief):
            return lesson
        advice["errors"] = Advice(np.hstack([from_others, on_probe]), weight=1.5, spread=2.0)

        fit = regression.fit(lesson.lift, advice, is_chosen=lesson.is_chosen)
        *weights, amplitude = fit.advice_weights.values()
        errors = replace(errors, coefficients=max(amplitude, 0) * errors.coefficients)
        model = FeatureModel(fit.blend, self.space, model.field, np.array(weights), errors)
        return replace(lesson, believer=model, outlook=fit.outlook)

    def _smooth(self, logits: Floats) -> Field | None:
        """None where the features say nothing of what the votes believe."""
        belief = softmax(logits.astype(float))
        for turn in range(_ROUNDS):
            coefficients, by_ridge = self.ridge.fit(belief)
            by_neighbours = _against_balance((self.averages @ belief.T).T, belief)
            if turn == 0 and not any(_foretells(x, belief) for x in (by_ridge, by_neighbours)):
                return None
            scales = _scale(by_ridge, belief), _scale(by_neighbours, belief)
            smoothed = np.array([scales[0] * by_ridge, scales[1] * by_neighbours])
            before = belief
            belief = softmax(logits + _RIDGE_WEIGHT * smoothed[0] + _NEIGHBOUR_WEIGHT * smoothed[1])
        landmarks, usual = self.ridge.landmarks, self.ridge.usual
        coefficients = scales[0] * coefficients
        return Field(self.points, landmarks, usual, coefficients, before, scales[1], smoothed)


def _logits(votes: Blend | Tally, table: Table) -> Floats:
    return (
        votes.logits(table) if isinstance(votes, Blend) else np.log(votes.believe(table).T + 1e-9)
    )


def _tendency(votes: Blend | Tally, table: Table) -> Floats:
    """The mean of the experts' beliefs, which the gold does not change."""
    assert isinstance(votes, Blend)
    return np.mean(votes.beliefs(table)[0], axis=0)


def _against_balance(local: Floats, belief: Floats) -> Floats:
    """The log-odds of a local average of the beliefs against their overall one."""
    logits = np.log(local / (belief.mean(axis=1, keepdims=True) + 1e-6) + 0.05 * len(belief))
    return logits - logits.mean(axis=0)


def _scale(logits: Floats, belief: Floats) -> float:
    """The factor on the log-odds that best predicts the beliefs, by Newton's method."""
    scale, base = 0.0, np.log(belief.mean(axis=1, keepdims=True) + 1e-6)
    for _ in range(4):
        proba = softmax(base + scale * logits)
        centred = logits - (proba * logits).sum(axis=0)
        scale += float(np.vdot(belief - proba, logits) / (np.vdot(proba, centred**2) + 1e-3))
    return max(scale, 0.0)


def _foretells(guess: Floats, target: Floats, given: Floats | None = None) -> bool:
    """Whether leave-one-out guesses go with their targets by more than chance would have it.

    What a linear function of `given` explains of either does not count.
    """
    known = np.ones((guess.shape[1], 1)) if given is None else given.T
    both = np.vstack([guess, target]).T
    guess, target = np.split(both - known @ np.linalg.lstsq(known, both)[0], 2, axis=1)
    products = (guess * target).sum(axis=1)
    # Each pair of items enters twice, once from either side.
    return bool(products.sum() > _SIGNIFICANT * np.sqrt(2 * products @ products) + 1e-6)

"""Majority vote and Dawid–Skene as people know them, for comparison, and users' own stackers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats, normalised
from adjudge.aggregate.blend import Expert
from adjudge.aggregate.protocol import Evidence, FitResult
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.tally import majority
from adjudge.errors import InputError
from adjudge.votes import Table

_MAX_PARAMETERS = 30_000_000
_SMOOTHING = 0.01


class MajorityLearner:
    uses_gold = False

    def __init__(self, seen: Evidence) -> None:
        self.tally = majority(seen.table.n_sources, seen.table.n_classes)

    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> FitResult:
        return FitResult(self.tally)


class DawidSkeneLearner:
    """A confusion table for each source, by EM from the vote shares (Dawid and Skene, 1979).

    Abstentions say nothing, unless some class gets no vote. Only the silence of rules can then
    speak for that class, so a rule's table is of whether it fires.
    """

    uses_gold = True

    def __init__(self, seen: Evidence) -> None:
        m, k = seen.table.n_sources, seen.table.n_classes
        if m * k * k > _MAX_PARAMETERS:
            raise InputError(
                f"Dawid-Skene would need {m * k * k:,} parameters for {m:,} sources and {k:,} "
                f"classes, and the limit is {_MAX_PARAMETERS:,}. Use the default `method`."
            )
        self.sample, self.class_balance = Sample(seen.table), seen.class_balance

    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> FitResult:
        sample, k = self.sample, self.sample.n_classes
        truth = np.eye(k)[answers]
        taught = (known.table.hot.T @ truth).reshape(-1, k, k) + _SMOOTHING
        belief = sample.first_belief(np.ones(sample.n_sources))
        rules = sample.is_rule & (sample.used.sum(axis=0) == 0).any()
        for _ in range(100):
            counts, sizes = (
                sample.count(belief) + taught,
                belief @ sample.counts + truth.sum(axis=0),
            )
            balance = normalised(sizes) if self.class_balance is None else self.class_balance
            tables, fired = np.log(normalised(counts, axis=1)), counts[rules].sum(axis=1)
            silent = np.maximum(sizes - fired, 0) + k * _SMOOTHING
            tables[rules] = np.log(fired / silent)[:, None, :]
            offset = np.log(balance + 1e-9) + np.log(silent / (silent + fired)).sum(axis=0)
            expert = Expert(tables, offset, log_odds=True)
            before, belief = belief, expert.link(sample.score(expert.tables))
            if (np.abs(belief - before) @ sample.counts).sum() < 1e-5 * sample.n_items:
                break
        return FitResult(expert)


@dataclass(frozen=True, eq=False)
class Stacker:
    """A scikit-learn classifier fitted to the gold, on one column for each source and class."""

    classifier: Any

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        proba = np.zeros((len(table), table.n_classes))
        proba[:, self.classifier.classes_] = self.classifier.predict_proba(_inputs(table, features))
        return proba


class StackerLearner:
    uses_gold = True

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> FitResult:
        from sklearn.base import clone

        if len(np.unique(answers)) < 2:
            raise InputError(
                f"A {type(self.classifier).__name__} learns from gold alone, and the answers "
                "to learn from do not show two classes. Give more gold."
            )
        fitted = clone(self.classifier).fit(_inputs(known.table, known.features), answers)
        return FitResult(Stacker(fitted))


def _inputs(table: Table, features: Floats | None) -> Floats:
    votes = table.hot.toarray()
    return votes if features is None else np.hstack([votes, features])

"""The default model once it is fitted: a weighted blend of experts, and a linear term."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, normalised, softmax
from adjudge.votes import Table

_GRID = 2.0**14


@dataclass(frozen=True, eq=False)
class Expert:
    """Every vote adds a row of its source's table to the offset.

    The totals are log-odds, or else weights to be normalised.
    """

    tables: Floats  # sources × votes × classes
    offset: Floats  # classes
    log_odds: bool

    def link(self, scores: Floats) -> Floats:
        """Classes × items probabilities, from the sums of the rows."""
        totals = scores + self.offset[:, None].astype(scores.dtype)
        return softmax(totals) if self.log_odds else normalised(totals)

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        return self.link((table.hot @ self.tables.reshape(-1, table.n_classes)).T).T


@dataclass(frozen=True, eq=False)
class Blend:
    """Log-odds are the experts' weighted opinions, plus what `correction` adds for each vote.

    An opinion is log(belief + doubt × balance), so that no one expert can veto a class.
    """

    experts: tuple[Expert, ...]
    weights: Floats  # experts
    correction: Expert
    balance: Floats  # classes
    doubt: Floats | float  # experts × classes, or one for all

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        return settle(self.logits(table))

    def logits(self, table: Table) -> Floats:
        """Classes × items log-odds."""
        return self.pool(*self.beliefs(table))

    def pool(self, beliefs: list[Floats], logits: Floats) -> Floats:
        """Add the experts' weighted opinions to the correction's `logits`, in place."""
        for weight, opinion in zip(self.weights, self.opinions(beliefs), strict=True):
            opinion *= np.float32(weight)
            logits += opinion
        return logits

    def opinions(self, beliefs: list[Floats]) -> list[Floats]:
        floors = (self.doubt * self.balance + np.zeros((len(beliefs), 1))).astype(np.float32)
        return [np.log(one + floor[:, None]) for one, floor in zip(beliefs, floors, strict=True)]

    def beliefs(self, table: Table) -> tuple[list[Floats], Floats]:
        """Each expert's belief, and the correction's log-odds, all classes × items.

        They are in single precision, whose exp and log are several times faster.
        """
        hot, shape = table.hot, (len(self.experts) + 1, table.n_classes, len(table))
        if hot.dtype != np.float32:
            hot = csr_array((hot.data.astype(np.float32), hot.indices, hot.indptr), shape=hot.shape)
        *scores, change = np.ascontiguousarray((hot @ self._tables).T).reshape(shape)
        change += self.correction.offset[:, None].astype(np.float32)
        return list(map(Expert.link, self.experts, scores)), change

    def scaled(self, factor: float) -> "Blend":
        """The blend that makes the same choices with `factor` times the log-odds."""
        correction = Expert(factor * self.correction.tables, factor * self.correction.offset, True)
        return replace(self, weights=factor * self.weights, correction=correction)

    def corrected(self, tables: Floats | float, offset: Floats) -> "Blend":
        """The blend with more in its linear term."""
        linear = self.correction
        return replace(
            self, correction=Expert(linear.tables + tables, linear.offset + offset, True)
        )

    def towards(self, other: "Blend", share: float) -> "Blend":
        """The weighted mean of the parameters of two blends with the same kinds of experts."""

        def mean(ours: Floats | float, theirs: Floats | float) -> Floats:
            return np.asarray((1 - share) * ours + share * theirs)

        def between(ours: Expert, theirs: Expert) -> Expert:
            tables, offset = mean(ours.tables, theirs.tables), mean(ours.offset, theirs.offset)
            return Expert(tables, offset, ours.log_odds)

        return Blend(
            tuple(map(between, self.experts, other.experts)),
            mean(self.weights, other.weights),
            between(self.correction, other.correction),
            self.balance,
            mean(self.doubt, other.doubt),
        )

    def assuming(self, votes: Floats) -> "Blend":
        """The blend for items that all have these further sources × classes shares of a vote."""

        def shifted(part: Expert) -> Expert:
            return replace(part, offset=part.offset + np.tensordot(votes, part.tables, 2))

        experts = tuple(map(shifted, self.experts))
        return replace(self, experts=experts, correction=shifted(self.correction))

    @cached_property
    def _tables(self) -> Floats:
        """Every table side by side, so that one sparse product serves them all."""
        tables = [part.tables for part in (*self.experts, self.correction)]
        joined = np.concatenate(tables, axis=2, dtype=np.float32)
        return joined.reshape(-1, joined.shape[2])


def settle(logits: Floats) -> Floats:
    """Items × classes probabilities, in which classes that differ by rounding alone are tied."""
    steps = np.round((logits - logits.max(axis=0)) * np.float32(_GRID))
    return softmax(steps.astype(float) / _GRID).T

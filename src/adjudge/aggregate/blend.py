"""The default model once it is fitted: a weighted blend of experts, and a correction."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, softmax
from adjudge.aggregate.experts import Expert
from adjudge.votes import Table

_GRID = 2.0**14


@dataclass(frozen=True, eq=False)
class Blend:
    """Log-odds are the experts' weighted opinions, plus what `correction` adds for each vote."""

    experts: tuple[Expert, ...]
    weights: Floats
    correction: Expert
    balance: Floats
    doubt: float = 0.03  # the share of each expert's belief that is spread like the class balance

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        return settle(self.logits(table))

    def logits(self, table: Table) -> Floats:
        """Classes × items log-odds."""
        return self.pool(*self.beliefs(table))

    def pool(self, beliefs: list[Floats], logits: Floats) -> Floats:
        """Add the experts' weighted opinions to the correction's `logits`, in place."""
        for weight, belief in zip(self.weights, beliefs, strict=True):
            logits += np.float32(weight) * self.opinion(belief)
        return logits

    def opinion(self, belief: Floats) -> Floats:
        """Log-probabilities with a floor, so that no one expert can veto a class."""
        return np.log(belief + (self.doubt * self.balance[:, None]).astype(belief.dtype))

    def beliefs(self, table: Table) -> tuple[list[Floats], Floats]:
        """Each expert's belief, and the correction's log-odds.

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

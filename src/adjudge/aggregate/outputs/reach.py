"""Vote shares for spans, in which O counts only as far as its source could have said otherwise.

O is also what a source says of all that it cannot see: a list of cities says O of every person.
So a source's O weighs as much as the share of such marked tokens that it marks itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, normalised
from adjudge.aggregate.outputs.context import Tokens
from adjudge.losses.base import Ints


@dataclass(frozen=True, eq=False)
class Reach:
    """How often each source marks a token that any source marks.

    Attributes:
        outside: The code of O.
        kinds: The type of each tag, and last that of O.
        weights: Each source's independence of the others.
        by_type: That share, as sources × types.
    """

    outside: int
    kinds: Ints
    weights: Floats
    by_type: Floats

    @classmethod
    def of(cls, tokens: Tokens, outside: int, kinds: Ints, weights: Floats) -> "Reach":
        marks, cells = _marks(tokens, outside, kinds), (tokens.voters, tokens.token)
        own, possible = (
            csr_array((counted, cells), shape=(tokens.n_sources, len(marks))) @ marks
            for counted in ((tokens.tags != outside) * 1.0, np.ones(len(tokens.tags)))
        )
        usual = (own.sum() + 1) / (possible.sum() + 1)
        overall = (own.sum(axis=1) + usual) / (possible.sum(axis=1) + 1)
        return cls(outside, kinds, weights, (own + overall[:, None]) / (possible + 1))

    def believe(self, tokens: Tokens) -> Floats:
        """Tokens × tags shares."""
        marks, k = _marks(tokens, self.outside, self.kinds), len(self.kinds) - 1
        is_marked, weights = marks.sum(axis=1) > 0, self.weights[tokens.voters]
        against = np.flatnonzero((tokens.tags == self.outside) & is_marked[tokens.token])
        reach = marks[tokens.token[against]], self.by_type[tokens.voters[against]]
        weights[against] *= np.einsum("vt,vt->v", *reach)
        totals: Floats = np.bincount(tokens.token * k + tokens.tags, weights, len(marks) * k)
        totals = totals.reshape(-1, k) + 1e-3
        totals[~is_marked, self.outside] += 0.1  # a token without any vote is outside too
        return normalised(totals, axis=1)


def _marks(tokens: Tokens, outside: int, kinds: Ints) -> Floats:
    """Tokens × types: each type's share of the votes that are not O."""
    n, width, marks = int(tokens.lengths.sum()), int(kinds.max()) + 1, tokens.tags != outside
    token = tokens.token[marks]
    shares = 1 / np.bincount(token)[token]
    return np.bincount(token * width + kinds[tokens.tags[marks]], shares, n * width).reshape(
        n, width
    )

"""Vote shares for spans, in which O counts only as far as its source could have said otherwise.

O is also what a source says of all that it cannot see: a list of cities says O of every person.
So a source's O weighs as much as the share of such marked tokens that it marks itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, normalised
from adjudge.losses.base import Ints
from adjudge.tasks.outputs.context import Tokens

_ANY_TAG = 1e-3  # of a vote, which every tag gets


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
        seen = _Marked.of(tokens, outside, kinds)
        cells, shape = (seen.voters, seen.row), (tokens.n_sources, len(seen.token))
        own, possible = (
            csr_array((counted, cells), shape=shape) @ seen.marks
            for counted in ((seen.tags != outside) * 1.0, np.ones(len(seen.tags)))
        )
        usual = (own.sum() + 1) / (possible.sum() + 1)
        overall = (own.sum(axis=1) + usual) / (possible.sum(axis=1) + 1)
        return cls(outside, kinds, weights, (own + overall[:, None]) / (possible + 1))

    def predict_proba(self, tokens: Tokens) -> Floats:
        """Tokens × tags shares."""
        seen, k = _Marked.of(tokens, self.outside, self.kinds), len(self.kinds) - 1
        weights, against = self.weights[seen.voters], np.flatnonzero(seen.tags == self.outside)
        reach = seen.marks[seen.row[against]], self.by_type[seen.voters[against]]
        weights[against] *= np.einsum("vt,vt->v", *reach)
        totals = np.bincount(seen.row * k + seen.tags, weights, len(seen.token) * k)
        # On any other token, all that counts is how much says O. Without a vote it is outside too.
        outside = 0.1 + np.bincount(tokens.token, self.weights[tokens.voters], tokens.lengths.sum())
        shares = np.tile((_ANY_TAG / (outside + k * _ANY_TAG)).astype(np.float32), (k, 1)).T
        shares[:, self.outside] *= 1 + outside / _ANY_TAG
        shares[seen.token] = normalised(totals.reshape(-1, k) + _ANY_TAG, axis=1)
        return shares


@dataclass(frozen=True, eq=False)
class _Marked:
    """The few tokens that any source marks, and the votes on them.

    Attributes:
        marks: Those tokens × types: each type's share of the votes that are not O.
        row: Which of those tokens each vote is on.
    """

    token: Ints
    marks: Floats
    row: Ints
    voters: Ints
    tags: Ints

    @classmethod
    def of(cls, tokens: Tokens, outside: int, kinds: Ints) -> "_Marked":
        is_marked = np.zeros(tokens.lengths.sum(), bool)
        is_marked[tokens.token[tokens.tags != outside]] = True
        token, kept = np.flatnonzero(is_marked), np.flatnonzero(is_marked[tokens.token])
        row, tags = (is_marked.cumsum() - 1)[tokens.token[kept]], tokens.tags[kept]
        width = int(kinds.max()) + 1
        marks = np.bincount(row * width + kinds[tags], tags != outside, len(token) * width)
        marks = normalised(marks.reshape(-1, width), axis=1)
        return cls(token, marks, row, tokens.voters[kept], tags)

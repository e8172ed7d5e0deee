"""A hidden Markov model of true tags, in which a vote also depends on the source's last vote.

A source that misses the start of a name misses the rest too, which is one mistake and not several
(after Simpson and Gurevych, 2019).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, normalised
from adjudge.losses.base import Ints
from adjudge.losses.batches import starts_of
from adjudge.losses.lattice import Lattice
from adjudge.tasks.outputs.panel import Panel
from adjudge.tasks.outputs.space import part_votes
from adjudge.votes import Table

_STEPS = 3
_PRIOR_VOTES = 8  # how many votes' worth of the usual behaviour each source starts with
_GOLD_SHARE = 0.1  # the gold counts for at least this much of the sample
_LEAST = -20  # a tag's score against the best; lower would leave single precision
_MAX_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Tokens:
    """The votes on single tokens, which are numbered through all the sequences.

    Attributes:
        before: The same source's vote on the token before, or -1.
        lengths: How many tokens each item has.
    """

    token: Ints
    voters: Ints
    tags: Ints
    before: Ints
    lengths: Ints
    n_sources: int

    @classmethod
    def of(cls, panel: Panel) -> "Tokens":
        votes, lengths = panel.votes, np.zeros(len(panel), np.intp)
        lengths[panel.item] = votes.lengths
        starts, before = starts_of(votes.lengths), np.roll(votes.codes, 1)
        before[starts[votes.lengths > 0]] = -1
        token = np.repeat(starts_of(lengths)[panel.item] - starts, votes.lengths)
        token += np.arange(len(token))
        cast = slice(None) if votes.codes.min(initial=0) >= 0 else votes.codes >= 0
        voters = np.repeat(panel.voters, votes.lengths)
        return cls(
            token[cast], voters[cast], votes.codes[cast], before[cast], lengths, panel.n_sources
        )

    def table(self, n_tags: int) -> Table:
        """The votes, with a row for each token."""
        shape = int(self.lengths.sum()), self.n_sources, n_tags
        return part_votes(self.token, self.voters, self.tags, None, shape)

    def hot(self, kinds: Ints) -> csr_array:
        """A column for each source, kind of previous vote, and vote."""
        k, n_kinds = len(kinds) - 1, int(kinds.max()) + 1
        seats = self.voters * n_kinds + kinds[self.before]
        shape = int(self.lengths.sum()), self.n_sources * n_kinds, k
        return part_votes(self.token, seats, self.tags, None, shape).hot


@dataclass(frozen=True, eq=False)
class TagHMM:
    """The fitted model."""

    kinds: Ints  # of each tag as a previous vote, and last of none
    evidence: Floats
    first: Floats
    links: Floats

    def predict_proba(self, tokens: Tokens) -> Floats:
        """Tokens × tags probabilities."""
        return self.marginals(tokens.hot(self.kinds), Lattice(tokens.lengths)).tags

    def marginals(self, hot: csr_array, lattice: Lattice) -> Any:
        scores = hot @ self.evidence
        scores[lattice.firsts] += self.first
        scores -= reduce(np.maximum, scores.T)[:, None]  # NumPy reduces short rows slowly
        np.maximum(scores, _LEAST, out=scores)
        scores[lattice.firsts] += np.where(np.isneginf(self.first), -np.inf, 0)
        return lattice.marginals(scores, self.links)


def fit_tag_hmm(
    sample: Tokens, belief: Floats, weights: Floats, known: Tokens, answers: Ints, loss: Any
) -> TagHMM | None:
    """A few steps of EM from a belief in the sample's tags; None if its tables are too large."""
    m, k, kinds = sample.n_sources, len(loss.tags), kinds_of(loss.tags)
    if m * (kinds.max() + 1) * k * k > _MAX_CELLS:
        return None

    hot, lattice, (may_open, may_follow) = (
        sample.hot(kinds),
        Lattice(sample.lengths),
        loss.barriers(k),
    )
    taught = known.hot(kinds).T @ np.eye(k + 1, k)[np.minimum(answers, k)]
    taught *= max(1, _GOLD_SHARE * len(belief) / max(len(answers), 1))
    pairs = belief[:-1].T @ belief[1:]
    pairs -= belief[lattice.firsts[1:] - 1].T @ belief[lattice.firsts[1:]]
    for step in range(_STEPS):
        counts = (hot.T @ belief + taught).reshape(m, -1, k, k)
        common = normalised(counts.sum(axis=0) + 0.1 + np.eye(k) / 2, axis=1)
        evidence = np.log(normalised(counts + _PRIOR_VOTES * common, axis=2))
        model = TagHMM(
            kinds,
            (evidence * weights[:, None, None, None]).reshape(-1, k).astype(np.float32),
            np.log(normalised(belief[lattice.firsts].sum(axis=0) + 0.5)) + may_open,
            np.log(normalised(pairs.clip(min=0) * np.isfinite(may_follow) + 0.5, axis=1))
            + may_follow,
        )
        if step < _STEPS - 1:
            found = model.marginals(hot, lattice)
            belief, pairs = found.tags, found.pairs
    return model


def kinds_of(tags: Sequence[Any]) -> Ints:
    """B-X and I-X are the same context, and so are O and the start."""
    words = [str(tag).upper() for tag in (*tags, "O")]
    kinds = [word[1:] if word[:2] in ("B-", "I-", "B_", "I_", "B", "I") else word for word in words]
    return np.unique(kinds, return_inverse=True)[1]

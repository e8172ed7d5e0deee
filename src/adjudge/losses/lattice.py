"""Viterbi and forward–backward for many sequences at once.

Scores have a row per position, the sequences end to end, and a column per tag. `links[j, k]`
scores tag k straight after tag j. A score of -inf forbids. Inside, all the first positions come
first, then all the second, longest sequences leading, so each step is one matrix product.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import owners, positions, ranks_of, starts_of, totals

_IMPOSSIBLE = "No sequence of tags of this length is allowed. Forbid fewer transitions."


@dataclass(frozen=True)
class Marginals:
    """A distribution over sequences in which each has a chance proportional to exp(its score)."""

    log_partition: Floats  # for each sequence
    tags: Floats  # positions × tags
    pairs: Floats  # expected transitions, tags × tags; or for each position, into it


class Lattice:
    """The positions of a batch of sequences with the given lengths.

    >>> scores, links = np.array([[1.0, 0], [0, 2], [0, 3]]), np.array([[0, -5.0], [0, 0]])
    >>> Lattice(np.array([2, 1])).viterbi(scores, links)
    array([1, 1, 1])
    """

    def __init__(self, lengths: Ints) -> None:
        self.lengths = lengths
        self.firsts = starts_of(lengths)[lengths > 0]
        item, position = owners(lengths), positions(lengths)
        bounds = [0, *np.bincount(position, minlength=1).cumsum().tolist()]
        self._back = np.take(bounds, position) + ranks_of(-lengths)[item]
        self._order = np.empty_like(self._back)
        self._order[self._back] = np.arange(len(item))
        self._first = slice(0, bounds[1])
        # Each step pairs the rows of one position with those that precede them.
        self._steps = [
            (slice(before, before + stop - start), slice(start, stop))
            for before, (start, stop) in zip(bounds, pairwise(bounds[1:]), strict=False)
        ]
        self.later = np.flatnonzero(position > 0)

    def viterbi(self, scores: Floats, links: Floats) -> Ints:
        """The tags of the best sequences. `links` may also have a matrix for each position."""
        best = scores[self._order].astype(float, copy=False)
        into = links.swapaxes(-1, -2)

        def links_into(rows: slice) -> Floats:
            return into[None] if links.ndim == 2 else into[self._order[rows]]

        for before, now in self._steps:
            step_links, arrived = links_into(now), np.full_like(best[now], -np.inf)
            for tag in range(scores.shape[1]):  # few tags, many rows: no array of tags² per row
                np.maximum(arrived, best[before, tag, None] + step_links[:, :, tag], out=arrived)
            best[now] += arrived
        if not best.size:
            return np.zeros(0, dtype=np.intp)
        tags = best.argmax(axis=1)
        if np.isneginf(best[np.arange(len(best)), tags]).any():
            raise InputError(_IMPOSSIBLE)
        for before, now in reversed(self._steps):
            chosen = np.take_along_axis(links_into(now), tags[now, None, None], axis=1)[:, 0]
            tags[before] = (best[before] + chosen).argmax(axis=1)
        return tags[self._back]

    def marginals(self, scores: Floats, links: Floats, *, by_position: bool = False) -> Marginals:
        """Forward–backward, in the precision of the scores if their size allows."""
        packed = scores.take(self._order, axis=0)
        size = _largest(packed) + _largest(links)
        precisions: list[Any] = [packed.dtype, np.dtype(float)]
        for dtype in dict.fromkeys(precisions):
            if size < 0.45 * np.log(np.finfo(dtype).max):
                found = self._rescaled(np.exp(packed, dtype=dtype), links, by_position)
                if found:
                    return found
        return self._in_logs(packed.astype(float), links, by_position)

    def _rescaled(self, weights: Floats, links: Floats, by_position: bool) -> Marginals | None:
        """Products rescaled at each step; None if forbidden steps took them out of range."""
        moves = np.exp(links).astype(weights.dtype)
        ones = np.ones(len(moves), dtype=weights.dtype)
        forward, backward = np.empty_like(weights), np.ones_like(weights)
        scale = np.empty(len(weights), dtype=weights.dtype)
        pairs = np.zeros((len(weights), *moves.shape) if by_position else moves.shape)
        with np.errstate(all="ignore"):
            scale[self._first] = weights[self._first] @ ones
            forward[self._first] = weights[self._first] / scale[self._first, None]
            for before, now in self._steps:
                np.matmul(forward[before], moves, out=forward[now])
                forward[now] *= weights[now]
                scale[now] = forward[now] @ ones
                forward[now] /= scale[now, None]
            for before, now in reversed(self._steps):
                ahead = weights[now]
                ahead *= backward[now]
                ahead /= scale[now, None]
                np.matmul(ahead, moves.T, out=backward[before])
                if by_position:
                    pairs[self._order[now]] = forward[before, :, None] * ahead[:, None]
                else:
                    pairs += forward[before].T @ ahead
        limits = np.finfo(weights.dtype)
        if not (backward.max(initial=0) < limits.max**0.5 and scale.min(initial=1) > limits.tiny):
            return None
        forward *= backward
        pairs *= moves
        log_partition = totals(np.log(scale)[self._back], self.lengths)
        return Marginals(log_partition, forward.take(self._back, axis=0), pairs)

    def _in_logs(self, scores: Floats, links: Floats, by_position: bool) -> Marginals:
        from scipy.special import logsumexp

        forward, backward = scores.copy(), np.zeros_like(scores)
        for before, now in self._steps:
            forward[now] += logsumexp(forward[before, :, None] + links, axis=1)
        ends = logsumexp(forward, axis=1)[self._back]
        log_partition = np.zeros(len(self.lengths))
        log_partition[self.lengths > 0] = ends[self.lengths.cumsum()[self.lengths > 0] - 1]
        if np.isneginf(log_partition).any():
            raise InputError(_IMPOSSIBLE)
        forward -= np.repeat(log_partition, self.lengths)[self._order, None]
        pairs = np.zeros((len(scores), *links.shape) if by_position else links.shape)
        for before, now in reversed(self._steps):
            onward = links + (scores[now] + backward[now])[:, None]
            backward[before] = logsumexp(onward, axis=2)
            joint = np.exp(forward[before, :, None] + onward)
            if by_position:
                pairs[self._order[now]] = joint
            else:
                pairs += joint.sum(axis=0)
        return Marginals(log_partition, np.exp(forward + backward)[self._back], pairs)

    def transitions(self, tags: Ints, n_tags: int) -> Floats:
        """How often each sequence has each pair of adjacent tags: sequences × tags × tags."""
        shape = (len(self.lengths), n_tags, n_tags)
        where = (owners(self.lengths)[self.later], tags[self.later - 1], tags[self.later])
        counts = np.bincount(np.ravel_multi_index(where, shape), minlength=np.prod(shape))
        return counts.reshape(shape).astype(float)


def _largest(scores: Any) -> float:
    """The greatest size of a score that does not forbid."""
    lowest = scores.min(initial=0)
    if np.isneginf(lowest):
        lowest = scores.min(initial=0, where=scores > -np.inf)
    return float(max(scores.max(initial=0), -lowest))

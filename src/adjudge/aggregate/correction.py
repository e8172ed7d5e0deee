"""What the gold can change about the votes' meaning, as terms of a regression.

Every term is linear in the votes, so that once fitted they all add up to one table per source.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, largest, row_of_entry
from adjudge.aggregate.sample import Sample

_MAX_SOURCES = 200  # beyond the busiest, a source meets too little gold to be corrected
_MAX_CLASSES = 40  # beyond, the same goes for a pair of classes


@dataclass(frozen=True, eq=False)
class Term:
    """Coefficients that share a prior, and the sources × votes × classes tables that they make."""

    name: str
    design: Floats  # classes × rows × coefficients
    tables: Callable[[Floats], Floats]


@cache
def contrasts(n_classes: int) -> Floats:
    """An orthonormal basis of the changes to log-odds that change a belief."""
    return np.linalg.eigh(np.eye(n_classes) - 1 / n_classes)[1][:, 1:]


def for_each_class(inputs: Floats, n_classes: int) -> Floats:
    """The design in which each column of rows × inputs has its own effect on every class."""
    design = inputs[None, :, :, None] * contrasts(n_classes)[:, None, None, :]
    return design.reshape(n_classes, len(inputs), inputs.shape[1] * (n_classes - 1))


def vote_terms(sample: Sample, hot: csr_array, counts: Floats) -> list[Term]:
    """The terms for the rows of `hot`, of which the first are gold, `counts` times each."""
    k, m, n, n_gold = sample.n_classes, sample.n_sources, hot.shape[0], len(counts)
    rank = int(np.clip(counts.sum() / 6, 20, 120))
    unit = sample.votes_per_item**-0.4  # the more votes an item has, the less each should move it
    row = row_of_entry(hot)
    source, vote = np.divmod(hot.indices, k)
    busy = largest(np.bincount(source, np.pad(counts, (0, n - n_gold))[row], m), _MAX_SOURCES)
    place = np.full(m, -1)
    place[busy] = np.arange(len(busy))
    votes = np.zeros((n, len(busy) + 1, k))
    votes[row, place[source], vote] = hot.data * unit
    votes, weight = votes[:, :-1], np.sqrt(counts)[:, None]

    def for_busy(tables: Floats) -> Floats:
        full = np.zeros((m, k, k))
        full[busy] = tables * unit
        return full

    def per_source(name: str, pattern: Floats, rank: int) -> Term:
        """Each source's table gains its own multiple of a votes × classes pattern."""
        centred = pattern - pattern.mean(axis=1, keepdims=True)
        design = (centred.T @ votes.reshape(-1, k).T).reshape(k, n, len(busy))
        basis = main_directions((design[:, :n_gold] * weight).reshape(k * n_gold, -1), rank)
        return Term(name, design @ basis, lambda x: for_busy((basis @ x)[:, None, None] * pattern))

    def confusions(x: Floats) -> Floats:
        return for_busy((basis @ x.reshape(-1, k - 1) @ contrasts(k).T).reshape(-1, k, k))

    terms = [per_source("sources", np.eye(k), rank)]
    if k <= _MAX_CLASSES:
        flat = votes.reshape(n, -1)
        basis = main_directions(flat[:n_gold] * weight, max(rank // (k - 1), 2))
        terms.append(Term("confusions", for_each_class(flat @ basis, k), confusions))
    if k > 2:
        scale = sample.class_scale
        gap = np.abs(scale[:, None] - scale)
        patterns = np.stack([np.outer(scale, scale), -gap]) / sample.votes_per_item
        tallies = np.bincount(row * k + vote, hot.data, n * k).reshape(n, k)
        terms += [
            Term("order", (tallies @ patterns).T, lambda x: np.tensordot(x, patterns, 1)[None]),
            per_source("nearness", -(gap**2) / 2, rank // 2),
        ]
    return terms


def main_directions(rows: Floats, at_most: int) -> Floats:
    """Columns × directions in which the rows vary most, the main ones a little stretched.

    The gold says next to nothing about the other directions.
    """
    wide = rows.shape[1] > rows.shape[0]
    sizes, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = largest(sizes, at_most)
    sizes, vectors = sizes[kept], vectors[:, kept]
    if not len(kept):
        return np.zeros((rows.shape[1], 0))
    stretch = sizes**0.2
    stretch *= np.sqrt(sizes.sum() / (sizes @ stretch**2))
    return (rows.T @ vectors / np.sqrt(sizes) if wide else vectors) * stretch

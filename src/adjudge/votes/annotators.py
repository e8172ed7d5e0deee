"""One known answer for each item, where several people answered it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adjudge.votes.codebook import Codebook
from adjudge.votes.column import CodedColumn, Column, as_values, objects
from adjudge.votes.gold import RawGold
from adjudge.votes.wording import counted


def by_majority(parts: Sequence[RawGold], codebook: Codebook) -> tuple[list[RawGold], list[str]]:
    """Gold in which each named annotator's answer is replaced by the commonest for its item.

    A tie goes to the answer that is listed first. Dropping such items would take the hard ones out
    of an audit. Unknown classes, and an annotator with two answers to one item, are left to be
    refused when the gold is encoded.
    """
    named = [(p, p.rows, p.annotators) for p in parts if p.annotators and p.rows is not None]
    if not named:
        return list(parts), []
    codes = [p.labels.recoded(codebook.lookup(as_values(p.labels.distinct))) for p, _, _ in named]
    answers, rows = np.concatenate(codes), np.concatenate([rows for _, rows, _ in named])
    who = Column(objects(name for _, _, names in named for name in as_values(names.cells))).codes
    is_filled = np.concatenate([p.labels.codes >= 0 for p, _, _ in named])
    triples = np.c_[rows, who, answers][is_filled].astype(np.int64)
    triples = triples[np.sort(np.unique(triples, axis=0, return_index=True)[1])]
    items, sizes = np.unique(triples[:, 0], return_counts=True)
    is_sound = (triples[:, 2] >= 0).all() and len(np.unique(triples[:, :2], axis=0)) == len(triples)
    if not is_sound or (sizes < 2).all():
        return list(parts), []

    pairs, first, votes = np.unique(triples[:, ::2], axis=0, return_index=True, return_counts=True)
    order = np.lexsort((first, -votes, pairs[:, 0]))
    top = order[np.diff(pairs[order, 0], prepend=-1) > 0]
    item = items.searchsorted(pairs[:, 0])
    n_tied = int(np.sum(np.bincount(item, votes == votes[top][item]) > 1))
    alike = np.bincount(item, votes * (votes - 1))[sizes > 1] / (sizes * (sizes - 1))[sizes > 1]
    ties = f", and the first listed in {counted(n_tied, 'tie')}" if n_tied else ""
    note = (
        f"Several people answered {counted(len(alike), 'item')}. The commonest answer is the "
        f"gold{ties}. Two people agree on {alike.mean():.0%} of these, so a source that agrees "
        "with one person as often is as good as a second person."
    )

    def merged(part: RawGold) -> RawGold:
        if not part.annotators or part.rows is None:
            return part
        winners = pairs[top, 1][np.minimum(items.searchsorted(part.rows), len(items) - 1)]
        winners = np.where(part.labels.codes < 0, -1, winners)
        return replace(part, labels=CodedColumn(winners, codebook.classes))

    return list(map(merged, parts)), [note]

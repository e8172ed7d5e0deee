"""A certificate for labels that were made anywhere."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from adjudge.audit import Certificate
from adjudge.errors import InputError, prints_remedies
from adjudge.io import ReadOptions, to_frame
from adjudge.labelling.auditing import (
    Draw,
    certify_audit,
    certify_weighted,
    chosen_later,
    drawn_rows,
    unanswerable_notes,
)
from adjudge.labelling.labels import Labels
from adjudge.labelling.pipeline import DESIGNED
from adjudge.losses.batches import starts_of
from adjudge.losses.values import Mismatch
from adjudge.tasks.base import Equivalence, Request, Task
from adjudge.tasks.registry import read_labels
from adjudge.tasks.sample import FitSample, sample_keys
from adjudge.tasks.settings import Settings
from adjudge.votes import Gold, Purpose, find_ids, hash_ids
from adjudge.votes.column import Column
from adjudge.votes.names import name_key
from adjudge.votes.wording import listing

# A refusal here is an error and no note, so a random sample must all but never cause one.
_LEVEL = 1e-6


@prints_remedies
def certify(
    labels: Any,
    gold: Any = None,
    *,
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    scale: tuple[float, float] | None = None,
    equivalent: Equivalence = None,
    confidence: float = 0.95,
    anytime: bool = False,
    shuffled: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Certificate:
    """Bound the error, or the mean cost, of labels that were made by any tool.

    The bound covers the labels of the items without gold. It is valid if the gold is a random
    sample of the items and was not used to make the labels. Items without a label, rows whose
    `origin` is "gold" and gold whose `purpose` is "learn" are left out.

    Args:
        labels: One label for each item: an array, a mapping or Series by item, a frame or a path.
        gold: The known answers, in any form that `label` takes.
        loss: What mistakes cost, as for `label`. With a loss on sets, rankings or sequences, the
            labels are those.
        classes: The classes, in the order of a cost matrix or a scale, or "open".
        scale: For numbers, the lowest and the highest possible answer.
        equivalent: For open answers, which of them are the same, as for `label`.
        confidence: The confidence level of the certificate.
        anytime: Use a wider bound that stays valid if you add answers and look again.
        shuffled: State that the rows are in random order, so the first rows may be the gold.
        seed: The seed with which `next_items` drew the audit.
        options: How to read the labels; see `ReadOptions`.

    Returns:
        The certificate, with `notes` on what was read. If the gold is concentrated in one part of
        the table, such as its first rows, the bound is the highest possible loss, and `assumption`
        says why.

    Raises:
        InputError: If the labels on the gold items show that they are not a random sample.

    Examples:
        >>> labels, gold = np.zeros(1000, dtype=int), np.full(1000, -1)
        >>> gold[::10] = np.arange(100) < 3
        >>> print(certify(labels, gold))
        With 95% confidence, at most 7.8% of the 900 unchecked labels are wrong.
    """
    if isinstance(labels, Labels):
        if isinstance(labels.task.loss, Mismatch) and loss is None and classes is None:
            loss = labels.task.loss
        labels = to_frame(labels.columns(standard_only=True))
    task = read_labels(Request(labels, gold, loss, classes, None, options, scale, equivalent))
    if task.why_unbounded:
        raise InputError(task.why_unbounded)
    items, known, is_copied = task.votes.items, task.votes.gold, _is_copied_gold(task)
    anytime = anytime or known.is_growing
    settings = Settings(confidence=confidence, anytime=anytime, seed=seed, shuffled=shuffled)
    audit = _audit(task, is_copied, seed)
    is_unchecked = task.covered & ~is_copied
    is_unchecked[known.rows] = False
    stuck = find_ids(known.unanswerable, items) if len(known.unanswerable) else known.rows[:0]
    stuck = stuck[is_unchecked[stuck]]
    audit, n_unchecked = replace(audit, unanswerable=items[stuck]), int(is_unchecked.sum())
    is_unchecked[stuck] = False
    chosen = chosen_later(known, audit)
    chosen = chosen[task.covered[chosen]]

    def find_next() -> NDArray[Any]:
        unchecked = items[is_unchecked]
        return unchecked[np.argsort(hash_ids(unchecked, seed))[:1]]

    n_items, left_out = len(items), np.flatnonzero(~is_unchecked)
    keys = sample_keys(items, seed)
    sample = FitSample(task.evidence, known, np.arange(n_items), keys, n_items, task.n_votes)
    draw = Draw(task, sample, settings, find_next)
    audit, on_gap = draw.without_gaps(audit) if anytime else (audit, [])
    if on_gap:
        raise InputError(f"{on_gap[0]} Answer it, and give the `seed` of the draw.")
    failed = draw.test(audit, [left_out, np.setdiff1d(left_out, chosen)], _LEVEL)
    refusal = (
        ""
        if failed is None
        else (
            f"The gold is not a random sample of the labelled items: {failed.difference}. "
            f"Check a random sample of them instead.{failed.hint}"
        )
    )
    if failed is not None and not failed.is_by_place:
        raise InputError("\n".join([refusal, *task.votes.notes]))  # which may show the cause
    audited = task.each_vote(task.evidence.take(audit.rows)).vote
    losses, order = task.losses(audited, task.answers(audit)), draw.order(audit)
    is_weighted = task.weights(audited, losses) is not None
    worst = np.full(len(audit.unanswerable), task.loss.span[1])
    losses = np.append(losses, worst)[order]
    if not is_weighted:
        found = certify_audit(task, losses, n_unchecked, len(chosen), len(worst), settings)
    else:
        labels, is_sure = task.each_vote(task.evidence), np.zeros(n_items, bool)
        is_sure[labels.row] = task.weights(labels.vote, np.zeros(len(labels)))
        drawn = drawn_rows(task, audit)
        unchecked = np.union1d(np.flatnonzero(is_unchecked), drawn[len(audit) :])
        found = certify_weighted(task, is_sure, drawn[order], losses, unchecked, chosen, settings)
    if failed is not None:  # the order of the rows may be harmless, so the estimate still stands
        found = replace(found, bound=float(task.loss.span[1]), assumption=refusal)
    return replace(found, notes=(*task.votes.notes, *unanswerable_notes(audit)))


def _audit(task: Task, is_copied: NDArray[np.bool_], seed: int) -> Gold:
    """The gold that can audit, in the order of its draw."""
    items, gold = task.votes.items, task.votes.gold
    audit = gold.take(gold.purposes != Purpose.LEARN)
    if is_copied[audit.rows].any():
        raise InputError(
            f"The labels of {listing(items[audit.rows[is_copied[audit.rows]]], 3)} have the "
            "origin 'gold', and would pass an audit for free. "
            "Check a fresh random sample of the rows whose origin is 'model'."
        )
    audit = audit.take(task.covered[audit.rows])
    if not len(audit):
        raise InputError(
            "There is no gold to audit these labels with. Check a random sample of about 100 of "
            "the labelled items, and give their answers as `gold`."
            + (f" {DESIGNED}" if gold.is_designed else "")
        )
    return audit.take(np.argsort(hash_ids(items[audit.rows], seed)))


def _is_copied_gold(task: Task) -> NDArray[np.bool_]:
    """Which items have the origin "gold", as `label` marks them."""
    for name, cells in task.votes.details.items():
        if name_key(name) == "origin":
            lengths = task.rows_per_item
            column = Column(cells if lengths is None else cells[starts_of(lengths)])
            return column.where(name_key(value) == "gold" for value in column.distinct)
    return np.zeros(len(task.votes.items), dtype=bool)

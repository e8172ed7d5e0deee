"""A certificate for labels that were made anywhere."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from adjudge.audit import Certificate, certify_losses, randomness
from adjudge.errors import InputError
from adjudge.io import ReadOptions, load_labels, read_costs
from adjudge.labelling.inputs import is_cost_file
from adjudge.labelling.verdict import is_two_valued
from adjudge.losses import ClassLoss, as_loss
from adjudge.votes import Codebook, Purpose, Votes, hash_ids
from adjudge.votes.column import Column
from adjudge.votes.names import name_key
from adjudge.votes.wording import listing

# A refusal here is an error and no note, so a random sample must all but never cause one.
_PLAINLY_NOT_RANDOM = 1e-6


def certify(
    labels: Any,
    gold: Any = None,
    *,
    loss: Any = None,
    confidence: float = 0.95,
    classes: Iterable[Any] | None = None,
    anytime: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Certificate:
    """Bound the error, or the mean cost, of the labels that the gold does not cover.

    Holds when the gold is a random sample of the items and the labels were made without it.
    Items without a label, rows whose `origin` is "gold" and gold whose `purpose` is "learn" are
    left out. The other arguments are those of `label`.

    >>> labels, gold = np.zeros(1000, dtype=int), np.full(1000, -1)
    >>> gold[::10] = np.arange(100) < 3
    >>> print(certify(labels, gold))
    With 95% confidence, at most 7.8% of the 900 unchecked labels are wrong.
    """
    votes = load_labels(labels, gold, **options)
    over_classes = _loss_over(votes, loss, classes, options)
    codes = Codebook(list(over_classes.decisions)).lookup(votes.classes.tolist())
    if (codes < 0).any() or (codes[votes.gold.answers] >= len(over_classes.classes)).any():
        strangers = votes.classes[codes < 0].tolist() or over_classes.actions
        raise InputError(
            f"The labels or gold hold {listing(strangers)}, but the classes are "
            f"{listing(over_classes.classes, 10)}. Give each class its row of costs, or list it."
        )
    hot = votes.table.hot
    said = np.full(votes.n_items, -1)
    said[np.diff(hot.indptr) > 0] = codes[hot.indices]

    audit = votes.gold.take(votes.gold.purposes != Purpose.LEARN)
    copied = _copied_from_gold(votes)
    if copied[audit.rows].any():
        raise InputError(
            f"The labels of {listing(votes.items[audit.rows[copied[audit.rows]]], 3)} have the "
            "origin 'gold', and would pass an audit for free. "
            "Check a fresh random sample of the rows whose origin is 'model'."
        )
    audit = audit.take(said[audit.rows] >= 0)
    if not len(audit):
        raise InputError(
            "There is no gold to audit these labels with. Check a random sample of about 100 of "
            "the labelled items, and give their answers as `gold`."
        )
    audit = audit.take(np.argsort(hash_ids(votes.items[audit.rows], seed)))
    covered = (said >= 0) & ~copied
    covered[votes.gold.rows] = False
    rest = votes.table.take(np.flatnonzero(covered))
    test = randomness(
        votes.table.take(audit.rows), rest, sources=["'label'"], classes=votes.classes
    )
    if test.p_value < _PLAINLY_NOT_RANDOM:
        raise InputError(
            f"The gold is no random sample of the labelled items: {test.difference}. "
            "Check a random sample of them instead."
        )
    return certify_losses(
        over_classes(said[audit.rows], codes[audit.answers]),
        len(rest),
        over_classes.span,
        confidence,
        two_valued=is_two_valued(over_classes),
        anytime=anytime,
    )


def _loss_over(
    votes: Votes, loss: Any, classes: Iterable[Any] | None, options: ReadOptions
) -> ClassLoss:
    """The loss over the classes, which here need not be all the values that occur."""
    plain = (
        read_costs(loss, encoding=options.get("encoding")) if is_cost_file(loss) else as_loss(loss)
    )
    if classes is not None or plain.classes:
        return plain.over(plain.classes if classes is None else classes)
    is_action = Codebook(list(plain.actions)).lookup(votes.classes.tolist()) >= 0
    return plain.over(votes.classes[~is_action])


def _copied_from_gold(votes: Votes) -> NDArray[np.bool_]:
    for name, cells in votes.details.items():
        if name_key(name) == "origin":
            column = Column(cells)
            return column.where(name_key(value) == "gold" for value in column.distinct)
    return np.zeros(votes.n_items, dtype=bool)

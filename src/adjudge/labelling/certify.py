"""A certificate for labels that were made anywhere."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Unpack

import numpy as np

from adjudge.audit import Certificate, randomness
from adjudge.errors import InputError, prints_remedies
from adjudge.io import ReadOptions, load_labels, to_frame
from adjudge.labelling.auditing import (
    audit_of,
    certify_audit,
    chosen_later,
    refuse_if_chosen,
    within_scale,
)
from adjudge.labelling.costs import class_loss, is_two_valued, require_order
from adjudge.labelling.result import Labels
from adjudge.labelling.settings import Settings
from adjudge.losses import ClassLoss
from adjudge.losses.names import structured_loss
from adjudge.votes import Codebook, Votes
from adjudge.votes.column import objects
from adjudge.votes.wording import listing


@prints_remedies
def certify(
    labels: Any,
    gold: Any = None,
    *,
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    confidence: float = 0.95,
    anytime: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Certificate:
    """Bound the error, or the mean cost, of the labels that the gold does not cover.

    Holds when the gold is a random sample of the items and the labels were made without it.
    Items without a label, rows whose `origin` is "gold" and gold whose `purpose` is "learn" are
    left out.

    Args:
        labels: One label for each item: an array, a mapping or Series by item, a frame or a path.
        gold: The known answers, in any form that `label` takes.
        loss: What mistakes cost, as for `label`. With a loss on sets, rankings or sequences, the
            labels are those.
        classes: The classes, in the order of a cost matrix or a scale.
        confidence: The chance with which the certificate must hold.
        anytime: Keep the certificate valid however often the audit is enlarged and looked at.
        seed: The seed with which `next_items` drew the audit.
        options: How to read the labels; see `ReadOptions`.

    Returns:
        The certificate. Gold that is plainly no random sample raises `InputError` instead.

    Examples:
        >>> labels, gold = np.zeros(1000, dtype=int), np.full(1000, -1)
        >>> gold[::10] = np.arange(100) < 3
        >>> print(certify(labels, gold))
        With 95% confidence, at most 7.8% of the 900 unchecked labels are wrong.
    """
    settings = Settings(confidence=confidence, anytime=anytime, seed=seed)
    if structured := structured_loss(loss):
        from adjudge.labelling.outputs.certify import certify_outputs

        return certify_outputs(labels, gold, structured, classes, settings, options)
    votes = load_labels(
        to_frame(labels.columns()) if isinstance(labels, Labels) else labels, gold, **options
    )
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

    audit, covered = audit_of(votes.items, votes.gold, said >= 0, votes.details, seed, anytime)
    chosen, take = chosen_later(votes.gold, audit), votes.table.take
    chosen = chosen[said[chosen] >= 0]
    test = partial(randomness, take(audit.rows), sources=["'label'"], classes=votes.classes)
    refuse_if_chosen(lambda rows: test(take(rows)), covered, chosen)
    found = certify_audit(
        over_classes(said[audit.rows], codes[audit.answers]),
        len(covered),
        len(chosen),
        over_classes.span,
        settings,
        two_valued=is_two_valued(over_classes),
    )
    if classes is not None:
        return found
    require_order(over_classes)
    return within_scale(found, over_classes)


def _loss_over(
    votes: Votes, loss: Any, classes: Iterable[Any] | None, options: ReadOptions
) -> ClassLoss:
    """The loss over the classes, which here need not be all the values that occur."""
    listed = None if classes is None else objects(list(classes))
    plain = class_loss(
        loss, votes.classes if listed is None else listed, options, every_class=False
    )
    if listed is not None or plain.classes:
        return plain.over(plain.classes if listed is None else listed)
    is_action = Codebook(list(plain.actions)).lookup(votes.classes.tolist()) >= 0
    return plain.over(votes.classes[~is_action])

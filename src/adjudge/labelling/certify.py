"""A certificate for labels that were made anywhere."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np

from adjudge.audit import Certificate, certify_losses, randomness
from adjudge.errors import InputError
from adjudge.io import ReadOptions, load_labels, read_costs, to_frame
from adjudge.labelling.auditing import audit_of, refuse_if_chosen
from adjudge.labelling.inputs import is_cost_file, require_order
from adjudge.labelling.outputs.kinds import structured_loss
from adjudge.labelling.result import Labels
from adjudge.labelling.verdict import is_two_valued, within_scale
from adjudge.losses import ClassLoss, as_loss
from adjudge.votes import Codebook, Votes
from adjudge.votes.wording import listing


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
    left out. The other arguments are those of `label`. `loss` may be any `Loss` with a `span`,
    and the labels are then its outputs, such as sets or sequences.

    >>> labels, gold = np.zeros(1000, dtype=int), np.full(1000, -1)
    >>> gold[::10] = np.arange(100) < 3
    >>> print(certify(labels, gold))
    With 95% confidence, at most 7.8% of the 900 unchecked labels are wrong.
    """
    if structured := structured_loss(loss):
        from adjudge.labelling.outputs.certify import certify_outputs

        return certify_outputs(
            labels, gold, structured, classes, confidence, anytime, seed, options
        )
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
    checked, rest = votes.table.take(audit.rows), votes.table.take(covered)
    refuse_if_chosen(randomness(checked, rest, sources=["'label'"], classes=votes.classes))
    found = certify_losses(
        over_classes(said[audit.rows], codes[audit.answers]),
        len(rest),
        over_classes.span,
        confidence,
        two_valued=is_two_valued(over_classes),
        anytime=anytime,
    )
    if classes is None:
        require_order(over_classes)
    return within_scale(found, over_classes) if classes is None else found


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

"""A certificate for outputs that were made anywhere."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from adjudge.audit import Certificate
from adjudge.errors import InputError
from adjudge.labelling.auditing import audit_of, certify_audit, chosen_later, refuse_if_chosen
from adjudge.labelling.excerpt import draw_sample_keys
from adjudge.labelling.outputs.job import space_of
from adjudge.labelling.outputs.labels import OutputLabels
from adjudge.labelling.outputs.traits import randomness_of
from adjudge.labelling.settings import Settings
from adjudge.losses import Hamming, Loss, PrecisionAtK
from adjudge.losses.batches import starts_of
from adjudge.tasks.parsing.checks import check_complete
from adjudge.tasks.parsing.inputs import load_outputs
from adjudge.votes.options import ReadOptions
from adjudge.votes.wording import quoted


def certify_outputs(
    labels: Any,
    gold: Any,
    loss: Loss,
    classes: Iterable[Any] | None,
    settings: Settings,
    options: ReadOptions,
) -> Certificate:
    """As `certify`, with each output one item."""
    if isinstance(labels, OutputLabels):
        labels = labels.to_frame()
    span, votes = loss.span, load_outputs(labels, gold, loss, classes, options, single=True)
    panel, labelled = votes.panel, votes.panel.sizes > 0
    check_complete(panel.votes, votes.items[labelled], "the labels", votes.form)
    if isinstance(loss, PrecisionAtK) and (odd := panel.votes.lengths != loss.k).any():
        item = quoted(votes.items[panel.item[odd.argmax()]])
        raise InputError(f"The item {item} does not have {loss.k} labels. Give each exactly k.")
    if isinstance(loss, Hamming) and not votes.n_voted:
        raise InputError("Hamming loss is a share of all the labels. List them in `classes`.")
    details = votes.details
    if votes.lengths is not None:
        details = {name: cells[starts_of(votes.lengths)] for name, cells in details.items()}
    audit, rest = audit_of(
        votes.items, votes.gold, labelled, details, settings.seed, settings.anytime
    )
    chosen, sample_keys = (
        chosen_later(votes.gold, audit),
        draw_sample_keys(votes.items, settings.seed),
    )
    chosen = chosen[labelled[chosen]]
    test = partial(randomness_of, votes, audit.rows)
    refuse_if_chosen(lambda rows: test(rows[sample_keys[rows].argsort()]), rest, chosen)
    audited = panel.take(audit.rows)
    losses = space_of(votes, loss, audited).costs(audited.votes, votes.truth.take(audit.answers))
    return certify_audit(losses, len(rest), len(chosen), span, settings)

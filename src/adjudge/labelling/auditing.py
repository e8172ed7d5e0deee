"""Which gold can audit labels, and the certificate that it gives them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.audit import Certificate, Randomness, certify_losses
from adjudge.errors import InputError
from adjudge.labelling.settings import Settings
from adjudge.labelling.split import drawn_without_gaps
from adjudge.losses import Absolute, ClassLoss
from adjudge.votes import Gold, Purpose, hash_ids
from adjudge.votes.column import Column
from adjudge.votes.names import name_key
from adjudge.votes.wording import listing, quoted

# A refusal here is an error and no note, so a random sample must all but never cause one.
_PLAINLY_NOT_RANDOM = 1e-6


def chosen_later(gold: Gold, audit: Gold) -> NDArray[np.intp]:
    """The rows of the gold to learn from that may have been picked after the audit was drawn.

    An audit that is marked as one was drawn last. Unmarked gold may be a sample of all the items,
    these among them, so every guarantee has to allow for them.
    """
    is_unmarked = (audit.purposes == Purpose.EITHER).any()
    return gold.rows[(gold.purposes == Purpose.LEARN) & is_unmarked]


def certify_audit(
    losses: Floats,
    n_unchecked: int,
    n_chosen: int,
    span: tuple[float, float],
    settings: Settings,
    *,
    two_valued: bool = False,
) -> Certificate:
    """Bound the mean loss of the unchecked items, allowing for `n_chosen` items chosen later.

    The total loss of those and the unchecked together limits that of the unchecked.
    """
    n_chosen, (low, high) = n_chosen if n_unchecked else 0, span
    found = certify_losses(
        losses,
        n_unchecked + n_chosen,
        span,
        settings.confidence,
        two_valued=two_valued,
        anytime=settings.anytime,
    )
    if not n_chosen:
        return found
    bound = min(low + (found.bound - low) * (1 + n_chosen / n_unchecked), high)
    return replace(found, bound=bound, n_covered=n_unchecked)


def within_scale(certificate: Certificate, loss: ClassLoss) -> Certificate:
    """Where the ends of a scale were read from the data, the bound must assume them."""
    if not isinstance(loss, Absolute):
        return certificate
    low, high = (quoted(loss.classes[end]) for end in (loss.levels.argmin(), loss.levels.argmax()))
    limits = (
        f"It also needs every answer to lie between {low} and {high}; if the scale is wider, list "
        "it in `classes`."
    )
    return replace(certificate, assumption=f"{certificate.assumption} {limits}")


def audit_of(
    items: NDArray[Any],
    gold: Gold,
    labelled: NDArray[np.bool_],
    details: Mapping[str, NDArray[Any]],
    seed: int,
    anytime: bool,
) -> tuple[Gold, NDArray[np.intp]]:
    """For labels made anywhere: the audit in the order of its draw, and the rows it covers."""
    audit, copied = gold.take(gold.purposes != Purpose.LEARN), _from_gold(details, len(items))
    if copied[audit.rows].any():
        raise InputError(
            f"The labels of {listing(items[audit.rows[copied[audit.rows]]], 3)} have the "
            "origin 'gold', and would pass an audit for free. "
            "Check a fresh random sample of the rows whose origin is 'model'."
        )
    audit = audit.take(labelled[audit.rows])
    if not len(audit):
        raise InputError(
            "There is no gold to audit these labels with. Check a random sample of about 100 of "
            "the labelled items, and give their answers as `gold`."
        )
    covered = labelled & ~copied
    covered[gold.rows] = False
    audit = audit.take(np.argsort(hash_ids(items[audit.rows], seed)))
    rest = np.flatnonzero(covered)
    if anytime and (gap := drawn_without_gaps(items, audit, rest, seed)[1]):
        raise InputError(f"{gap[0]} Answer it, or do without `anytime`.")
    return audit, rest


def refuse_if_chosen(
    against: Callable[[NDArray[np.intp]], Randomness],
    covered: NDArray[np.intp],
    chosen: NDArray[np.intp],
) -> None:
    """The audit must pass for a sample of the covered rows, with or without those chosen later."""
    populations = [covered, np.append(covered, chosen)] if len(chosen) else [covered]
    test = max(map(against, populations), key=lambda test: test.p_value)
    if test.p_value < _PLAINLY_NOT_RANDOM:
        raise InputError(
            f"The gold is no random sample of the labelled items: {test.difference}. "
            "Check a random sample of them instead."
        )


def _from_gold(details: Mapping[str, NDArray[Any]], n_items: int) -> NDArray[np.bool_]:
    for name, cells in details.items():
        if name_key(name) == "origin":
            column = Column(cells)
            return column.where(name_key(value) == "gold" for value in column.distinct)
    return np.zeros(n_items, dtype=bool)

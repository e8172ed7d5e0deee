"""Which gold can audit labels that were made anywhere."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.audit import Randomness
from adjudge.errors import InputError
from adjudge.labelling.split import drawn_without_gaps
from adjudge.votes import Gold, Purpose, hash_ids
from adjudge.votes.column import Column
from adjudge.votes.names import name_key
from adjudge.votes.wording import listing

# A refusal here is an error and no note, so a random sample must all but never cause one.
_PLAINLY_NOT_RANDOM = 1e-6


def audit_of(
    items: NDArray[Any],
    gold: Gold,
    labelled: NDArray[np.bool_],
    details: Mapping[str, NDArray[Any]],
    seed: int,
    anytime: bool,
) -> tuple[Gold, NDArray[np.intp]]:
    """The audit in the order of its draw, and the rows that it vouches for."""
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


def refuse_if_chosen(test: Randomness) -> None:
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

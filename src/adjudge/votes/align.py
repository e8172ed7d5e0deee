"""New votes in the terms of a fitted model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.codebook import Codebook
from adjudge.votes.column import as_values, typed
from adjudge.votes.ids import find_ids
from adjudge.votes.model import Votes
from adjudge.votes.names import name_key
from adjudge.votes.options import as_list
from adjudge.votes.recast import with_classes, with_sources
from adjudge.votes.table import DenseTable
from adjudge.votes.wording import counted, listing


def align(votes: Votes, sources: Iterable[Any], classes: Iterable[Any]) -> Votes:
    """Recode votes to the given sources, matched by name, and the given classes.

    A source that is missing has no votes, and a source that is not among those given is left out.
    """
    names, wanted = typed(as_list(sources)), as_list(classes)
    places, notes = match_sources(votes.sources, names)
    table, gold = with_sources(votes.table, places, len(names)), votes.gold
    lookup = Codebook(wanted).lookup(as_values(votes.classes))
    if (lookup < 0).any():
        used = table.voted_for() | (np.bincount(gold.answers, minlength=len(lookup)) > 0)
        if len(unknown := votes.classes[used & (lookup < 0)]):
            raise InputError(
                f"The model has no class {listing(unknown, last='or')}; it has "
                f"{listing(wanted, 10)}. Fit it again, or give such values as `abstain`."
            )
    meant = [code[code >= 0] for code in lookup[:, None]]
    # In a table with a row per vote, a source that is absent may just have had nothing to say.
    is_wide = isinstance(votes.table, DenseTable)
    unasked = tuple(np.setdiff1d(np.arange(len(names)), places).tolist()) if is_wide else ()
    return replace(
        votes,
        sources=names,
        classes=typed(wanted),
        table=with_classes(table, meant, len(wanted)),
        gold=replace(gold, answers=lookup[gold.answers]),
        notes=(*votes.notes, *notes),
        unasked=unasked or votes.unasked,
    )


def require_all_sources(n_unnamed: int, n_sources: int) -> None:
    """Columns without names can only be matched to a model's sources by their places."""
    if n_unnamed != n_sources:
        raise InputError(
            f"The votes have {counted(n_unnamed, 'unnamed column')}, but the model has "
            f"{counted(n_sources, 'source')}. Give a column for each, or name them."
        )


def match_sources(sources: NDArray[Any], names: NDArray[Any]) -> tuple[NDArray[np.intp], list[str]]:
    """The place of each source among a model's `names`, or -1, with notes on the differences."""
    places = _match(sources, names)
    if (places < 0).all():
        raise InputError(
            f"None of the sources {listing(sources)} is known to the model, which has "
            f"{listing(names)}. Give them the names that they had when it was fitted."
        )
    notes = []
    if len(unseen := sources[places < 0]):
        notes.append(
            f"Left out {counted(len(unseen), 'source')} new to the model: {listing(unseen)}."
        )
    if len(missing := np.delete(names, places[places >= 0])):
        notes.append(
            f"No votes came from {counted(len(missing), 'known source')}: {listing(missing)}."
        )
    return places, notes


def _match(sources: NDArray[Any], names: NDArray[Any]) -> NDArray[np.intp]:
    """Exact names first; then names that differ in case or spacing, where only one does."""
    places = find_ids(sources, names)
    spare = np.delete(np.arange(len(names)), places[places >= 0])
    alike: dict[str, list[int]] = {}
    for place in spare.tolist() if (places < 0).any() else ():
        if isinstance(names[place], str):
            alike.setdefault(name_key(names[place]), []).append(place)
    for source in np.flatnonzero(places < 0):
        key = name_key(sources[source])
        if any(map(str.isalpha, key)) and len(found := alike.pop(key, [])) == 1:
            places[source] = found[0]
    return places

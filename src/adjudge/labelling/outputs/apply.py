"""A fitted model of sets, rankings or sequences on new items."""

from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.audit import Randomness
from adjudge.audit.sampling import MOST_ROWS
from adjudge.errors import InputError
from adjudge.labelling.outputs.fitted import SPACES, OutputFitted
from adjudge.labelling.outputs.job import check_sizes
from adjudge.labelling.outputs.traits import compare
from adjudge.tasks.outputs.panel import Panel
from adjudge.tasks.parsing.inputs import OutputVotes, load_outputs
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes.align import match_sources, require_all_sources
from adjudge.votes.options import ReadOptions


def against_witness(fitted: OutputFitted, votes: OutputVotes) -> Randomness:
    """Compare new votes with those that the model was fitted on."""
    rows = np.random.default_rng(0).permutation(votes.n_items)[:MOST_ROWS]
    return compare(votes.panel.take(rows), fitted.drift_reference, votes)


def score(fitted: OutputFitted, votes: Any, gold: Any, weights: Any) -> float:
    """1 minus the mean loss on the items that have gold."""
    table = admit(fitted, votes, gold, {})
    if not len(table.gold):
        raise InputError("y holds no known answer, so there is nothing to score. Give some.")
    known, truth = table.panel.take(table.gold.rows), table.truth.take(table.gold.answers)
    space = SPACES[fitted.kind](fitted.loss, table.names, known)
    weights = None if weights is None else np.asarray(weights)[table.gold.rows]
    return 1 - float(np.average(space.costs(fitted.decide(known).outputs, truth), weights=weights))


def admit(fitted: OutputFitted, votes: Any, gold: Any, options: ReadOptions) -> OutputVotes:
    """New votes in the model's terms, with sources matched by name."""
    if fitted.kind is Kind.OTHER:
        raise InputError(f"A model under {type(fitted.loss).__name__} cannot label new items.")
    # A ranking's labels may be its item's own, and the model learns nothing of any one label.
    is_ranking = fitted.kind is Kind.RANKING
    table = load_outputs(
        votes,
        gold,
        fitted.loss,
        fitted.classes,
        options,
        own_gold=gold is not None,
        new_labels=is_ranking,
    )
    check_sizes(table, fitted.loss)
    panel, n_sources = table.panel, len(fitted.sources)
    if table.sources.tolist() == list(range(panel.n_sources)) and isinstance(
        votes, list | tuple | np.ndarray
    ):
        require_all_sources(panel.n_sources, n_sources)
        return replace(table, sources=fitted.sources)
    places, notes = match_sources(table.sources, fitted.sources)
    voters = places[panel.voters]
    kept = np.flatnonzero(voters >= 0)
    kept = kept[np.argsort(panel.item[kept] * n_sources + voters[kept])]
    sizes = np.bincount(panel.item[kept], minlength=len(panel))
    panel = Panel(panel.votes.take(kept), voters[kept], sizes, n_sources)
    return replace(table, sources=fitted.sources, panel=panel, notes=(*table.notes, *notes))

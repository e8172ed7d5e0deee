"""The main job, where an item's label is a whole output."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.aggregate.outputs.bio import with_tags
from adjudge.aggregate.outputs.panel import Outputs, Panel
from adjudge.aggregate.outputs.rankings import Rankings, candidates
from adjudge.aggregate.outputs.sequences import Sequences
from adjudge.aggregate.outputs.sets import Sets
from adjudge.aggregate.outputs.space import Space
from adjudge.aggregate.outputs.whole import Wholes
from adjudge.aggregate.protocol import Lesson
from adjudge.aggregate.worst_case.options import as_worst_case
from adjudge.audit import certify_losses
from adjudge.errors import InputError
from adjudge.labelling.acceptance import accept_unchecked, none_accepted
from adjudge.labelling.excerpt import draw_lots
from adjudge.labelling.outputs.door import OutputVotes, load_outputs
from adjudge.labelling.outputs.kinds import Kind
from adjudge.labelling.outputs.result import OutputResult
from adjudge.labelling.outputs.traits import randomness_of
from adjudge.labelling.settings import Settings
from adjudge.labelling.verdict import teach
from adjudge.losses import Loss, Matching, ZeroOne
from adjudge.losses.base import Ints
from adjudge.votes import Gold
from adjudge.votes.options import ReadOptions
from adjudge.votes.wording import quoted

_SPACES: dict[Kind, type[Space]] = {
    Kind.SET: Sets,
    Kind.RANKING: Rankings,
    Kind.SEQUENCE: Sequences,
    Kind.OTHER: Wholes,
}
_SAMPLE_VOTES, _VOTES_PER_SOURCE = 700_000, 5_000  # on parts, for a model to be fitted on
_CHUNK_VOTES = 1_000_000


def label_outputs(
    votes: Any,
    gold: Any,
    loss: Loss,
    classes: Iterable[Any] | None,
    features: Any,
    settings: Settings,
    options: ReadOptions,
) -> OutputResult:
    """As `label`. Gold is split, audited and counted by whole items."""
    _check(loss, features, settings)
    table = load_outputs(votes, gold, loss, classes, options)
    panel, lots = table.panel, draw_lots(table.items, settings.seed)
    work, drawn = _SPACES[table.form.kind].work(panel), lots.argsort()
    budget = max(_SAMPLE_VOTES, _VOTES_PER_SOURCE * min(panel.n_sources, 1_000))
    n_sampled = work[drawn].cumsum().searchsorted(budget) + 1
    space = space_of(table, loss, panel.take(drawn[:n_sampled]), settings.method)

    def examples(gold: Gold) -> tuple[Panel, Outputs]:
        gold = gold.take(slice(work[gold.rows].cumsum().searchsorted(budget) + 1))
        return panel.take(gold.rows), table.truth.take(gold.answers)

    def learn(gold: Gold) -> Lesson:
        # Parts of one item are no random sample of parts, so nothing is said of their balance.
        return replace(space.learn(*examples(gold)), lift=None)

    rest: Ints = drawn[~np.isin(drawn, table.gold.rows)]
    lesson, learning, checks, notes = teach(
        table,
        learn,
        lambda gold, with_gold: randomness_of(
            table, gold.rows, drawn[~np.isin(drawn, gold.rows)] if with_gold else rest
        ),
        ZeroOne().over(range(space.studied.n_classes)),
        settings,
        uses_gold=settings.method != "majority",
    )
    decide = space.decider(lesson.believer, *examples(learning)).decide
    made = [decide(chunk) for chunk in panel.chunks(work, _CHUNK_VOTES)]
    decisions, risk = Outputs.joined([m[0] for m in made]), np.concatenate([m[1] for m in made])

    certificate, losses = None, np.empty(0)
    if len(checks):
        losses = space.costs(decisions.take(checks.rows), table.truth.take(checks.answers))
        certificate = certify_losses(
            losses, len(rest), loss.span, settings.confidence, anytime=settings.anytime
        )
    acceptance = None
    if settings.max_error is not None and len(checks):
        acceptance = accept_unchecked(
            learning.rows, checks.rows, losses, risk, lots, loss.span, settings
        )
    elif settings.max_error is not None:
        acceptance = none_accepted(len(risk))
    return OutputResult(
        table, space, settings, decisions, risk, losses, certificate, acceptance, tuple(notes)
    )


def space_of(votes: OutputVotes, loss: Loss, sample: Panel, method: Any = "auto") -> Space:
    """The space of these votes under the loss."""
    kind, names = votes.form.kind, votes.names
    if kind is Kind.RANKING and isinstance(loss, Matching):
        sizes = candidates(votes.panel).lengths
        if (odd := (sizes > 0) & (sizes != len(loss.distances))).any():
            raise InputError(
                f"The item {quoted(votes.items[odd.argmax()])} has {sizes[odd][0]} labels, but the "
                f"distances are for {len(loss.distances)}. Use Kendall() where sizes vary."
            )
    if kind is Kind.SEQUENCE:
        loss = with_tags(loss, names, sample.votes)
    return _SPACES[kind](loss, names, sample, method)


def _check(loss: Loss, features: Any, settings: Settings) -> None:
    name = type(loss).__name__
    if features is not None:
        raise InputError(
            f"`features` cannot go with the loss {name}. Leave them out, and fit a "
            "StructuredPredictor to the labels afterwards."
        )
    if worst_case := as_worst_case(settings.method):
        raise InputError(
            f"The method {worst_case.name!r} is for plain classes, not for the loss {name}. Use "
            "the default `method`, 'majority' or 'dawid-skene'."
        )
    if settings.max_error is not None and loss.span == (0, 1) and not 0 <= settings.max_error <= 1:
        raise InputError(f"`max_error` is {settings.max_error:g}. Give a mean loss from 0 to 1.")

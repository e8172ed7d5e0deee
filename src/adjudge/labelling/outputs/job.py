"""The main job, where an item's label is a whole output."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.aggregate.protocol import FitResult
from adjudge.aggregate.worst_case.options import as_worst_case
from adjudge.audit import Randomness
from adjudge.errors import InputError
from adjudge.labelling.acceptance import accept_unchecked, none_accepted
from adjudge.labelling.auditing import certify_audit, chosen_later
from adjudge.labelling.excerpt import draw_sample_keys
from adjudge.labelling.outputs.findings import OutputFindings
from adjudge.labelling.outputs.fitted import SPACES, OutputFitted
from adjudge.labelling.outputs.labels import OutputLabels
from adjudge.labelling.outputs.result import OutputResult
from adjudge.labelling.outputs.traits import randomness_of
from adjudge.labelling.settings import Settings
from adjudge.labelling.verdict import teach
from adjudge.losses import Loss, Matching, ZeroOne
from adjudge.tasks.outputs.bio import with_tags
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.rankings import candidates
from adjudge.tasks.outputs.space import Space
from adjudge.tasks.parsing.inputs import OutputVotes, load_outputs
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes import Gold
from adjudge.votes.column import typed
from adjudge.votes.options import ReadOptions
from adjudge.votes.wording import quoted

_SAMPLE_VOTES, _VOTES_PER_SOURCE = 700_000, 5_000  # on parts, for a model to be fitted on
_WITNESS_ITEMS, _WITNESS_VOTES = 1_000, 100_000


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
    panel, sample_keys = table.panel, draw_sample_keys(table.items, settings.seed)
    work, drawn = SPACES[table.form.kind].work(panel), sample_keys.argsort()
    budget = max(_SAMPLE_VOTES, _VOTES_PER_SOURCE * min(panel.n_sources, 1_000))
    n_sampled, n_witnesses = work[drawn].cumsum().searchsorted([budget, _WITNESS_VOTES]) + 1
    space = space_of(table, loss, panel.take(drawn[:n_sampled]), settings.method)

    def examples(gold: Gold) -> tuple[Panel, Outputs]:
        gold = gold.take(slice(work[gold.rows].cumsum().searchsorted(budget) + 1))
        return panel.take(gold.rows), table.truth.take(gold.answers)

    def learn(gold: Gold) -> FitResult:
        # Parts of one item are no random sample of parts, so nothing is said of their balance.
        return replace(space.learn(*examples(gold)), lift=None)

    def test(checks: Gold, with_gold: bool) -> Randomness:
        left_out = checks if with_gold else table.gold
        return randomness_of(table, checks.rows, drawn[~np.isin(drawn, left_out.rows)])

    # The loss on parts only tells whether more gold would pay.
    on_parts = ZeroOne().over(range(space.n_classes))
    fit_result, learning, checks, notes = teach(
        table, learn, test, on_parts, settings, uses_gold=settings.method != "majority"
    )
    fitted = OutputFitted(
        table.sources,
        typed(table.names),
        space.decider(fit_result.predictor, *examples(learning)),
        drift_reference=panel.take(drawn[: min(n_witnesses, _WITNESS_ITEMS)]),
        method=settings.method
        if isinstance(settings.method, str)
        else type(settings.method).__name__,
    )
    made: Any = fitted.decide(panel)
    chosen, certificate, losses = chosen_later(table.gold, checks), None, np.empty(0)
    acceptance = None if settings.max_error is None else none_accepted(len(panel))
    if len(checks):
        losses = space.costs(made.outputs.take(checks.rows), table.truth.take(checks.answers))
        n_unchecked = len(panel) - len(table.gold)
        certificate = certify_audit(losses, n_unchecked, len(chosen), loss.span, settings)
    if len(checks) and acceptance:
        acceptance = accept_unchecked(
            learning.rows,
            checks.rows,
            losses,
            made.risk,
            sample_keys,
            loss.span,
            settings,
            chosen=chosen,
        )
    labels = OutputLabels(table, panel, fitted, decided=made)
    findings = OutputFindings(
        labels, space, settings, drawn, checks, losses, certificate, tuple(notes)
    )
    return OutputResult(table, panel, fitted, findings, acceptance, decided=made)


def space_of(votes: OutputVotes, loss: Loss, sample: Panel, method: Any = "auto") -> Space:
    """The space of these votes under the loss."""
    check_sizes(votes, loss)
    if votes.form.kind is Kind.SEQUENCE:
        loss = with_tags(loss, votes.names, sample.votes)
    return SPACES[votes.form.kind](loss, votes.names, sample, method)


def check_sizes(votes: OutputVotes, loss: Loss) -> None:
    if votes.form.kind is Kind.RANKING and isinstance(loss, Matching):
        sizes = candidates(votes.panel).lengths
        if (odd := (sizes > 0) & (sizes != len(loss.distances))).any():
            raise InputError(
                f"The item {quoted(votes.items[odd.argmax()])} has {sizes[odd][0]} labels, but the "
                f"distances are for {len(loss.distances)}. Use Kendall() where sizes vary."
            )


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
    settings.check_against(loss)

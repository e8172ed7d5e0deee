"""From an excerpt to a fitted model and its certificate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.methods import find_method
from adjudge.aggregate.protocol import FitResult, Learner, Predictor
from adjudge.aggregate.worst_case.options import WorstCase, as_worst_case
from adjudge.audit import Certificate, Randomness, randomness
from adjudge.labelling.auditing import certify_audit, chosen_later, within_scale
from adjudge.labelling.costs import is_two_valued
from adjudge.labelling.excerpt import FitSample
from adjudge.labelling.fitted import Decisions, Fitted
from adjudge.labelling.inputs import Inputs
from adjudge.labelling.settings import Settings
from adjudge.labelling.split import HasGold, Pools, drawn_without_gaps, joined, learn_while_it_pays
from adjudge.losses import ClassLoss
from adjudge.votes import Gold, Purpose

_WITNESS_ROWS = 1_000
_REMEDY = "check a random sample of about 100 items (`adjudge next --purpose audit` draws one)"
_BY_CLASS = (
    "The gold seems to have been chosen by class, so its class balance was not taken for that of "
    "all the items."
)


@dataclass(frozen=True, eq=False)
class Audit:
    """Gold that the model never saw, in the order of its draw, with the decisions on it."""

    gold: Gold
    decisions: Decisions
    losses: Floats


@dataclass(frozen=True, eq=False)
class AuditedFit:
    """The model, the gold that taught it, and what the other gold says of it.

    Attributes:
        learner: The default method on the votes alone, if that made the model. It has seen the
            sample, and can be taught other gold.
    """

    model: Fitted
    learning: Gold
    audit: Audit | None = None
    certificate: Certificate | None = None
    notes: tuple[str, ...] = ()
    learner: Learner | None = None


def fit_and_audit(excerpt: FitSample, inputs: Inputs, settings: Settings) -> AuditedFit:
    """Fit the model on the sample and some of the gold, and audit it on the rest."""
    if worst_case := as_worst_case(settings.method):
        return _judge_worst_case(worst_case, excerpt, inputs, settings)
    votes, evidence, loss = excerpt.votes, excerpt.evidence, inputs.loss
    # Features are studied on the first rows of the sample, so those must come in a random order.
    seen = excerpt.sample(None if evidence.features is None else len(evidence))
    learner = find_method(settings.method)(seen)

    def learn(gold: Gold) -> FitResult:
        return learner.learn(evidence.take(gold.rows), gold.answers)

    def test(checks: Gold, with_gold: bool) -> Randomness:
        # The smaller group limits what the test can see, so a large audit needs few more.
        n_rest = min(max(1_000, 15 * len(checks)), 20_000 + len(checks))
        rest = excerpt.sample_rows(n_rest, with_gold=with_gold)
        table, rest = evidence.table, rest[~np.isin(rest, checks.rows)]
        return randomness(
            table.take(checks.rows), table.take(rest), sources=votes.sources, classes=votes.classes
        )

    fit_result, learning, checks, notes = teach(
        votes, learn, test, loss, settings, uses_gold=learner.uses_gold
    )
    model = _fitted(fit_result.predictor, settings.method, excerpt, inputs, learning)
    kept = learner if model.method == "auto" and not model.n_features else None
    if not len(checks):
        return AuditedFit(model, learning, notes=tuple(notes), learner=kept)
    decisions = model.decide(evidence.take(checks.rows))
    audit = Audit(checks, decisions, loss(decisions.codes, checks.answers))
    certificate = certify_audit(
        audit.losses,
        excerpt.n_items - votes.n_gold,
        len(chosen_later(votes.gold, checks)),
        loss.span,
        settings,
        two_valued=is_two_valued(loss),
    )
    certificate = certificate if inputs.classes_given else within_scale(certificate, loss)
    return AuditedFit(model, learning, audit, certificate, tuple(notes), kept)


def teach(
    votes: HasGold,
    learn: Callable[[Gold], FitResult],
    test: Callable[[Gold, bool], Randomness],
    loss: ClassLoss,
    settings: Settings,
    *,
    uses_gold: bool,
) -> tuple[FitResult, Gold, Gold, list[str]]:
    """The lesson, the gold that taught it, the gold that can audit it, and notes.

    `test` compares some gold with the items that have none or, given True, with all the others.
    """
    pools = Pools.of(votes, settings.seed, steered=settings.steering, frozen=settings.anytime)
    learning, checks = pools.cut(0)
    notes = _why_not_audit(votes.gold, checks, test, settings.anytime) if settings.certify else []
    if notes or not settings.certify:
        learning, checks = joined(learning, checks), Gold()
        fit_result = learn(learning)
    elif settings.audit_all or not uses_gold:
        fit_result = learn(learning)
    else:
        fit_result, learning, checks = learn_while_it_pays(pools, learn, loss, settings.confidence)
    notes += [] if fit_result.lift is None else [_BY_CLASS]
    if settings.anytime and len(checks):
        unknown = np.delete(np.arange(len(votes.items)), votes.gold.rows)
        checks, cut = drawn_without_gaps(votes.items, checks, unknown, settings.seed)
        notes += cut
    return fit_result, learning, checks, notes


def _judge_worst_case(
    method: WorstCase, excerpt: FitSample, inputs: Inputs, settings: Settings
) -> AuditedFit:
    from adjudge.aggregate.worst_case.fit import fit_worst_case  # its solvers load slowly

    votes, evidence = excerpt.votes, excerpt.evidence
    fit = fit_worst_case(
        method,
        votes.table,
        votes.gold,
        inputs.loss,
        sources=votes.sources.tolist(),
        features=evidence.features,
        confidence=settings.confidence,
    )
    model = _fitted(fit.rule, method, excerpt, inputs, votes.gold)
    certificate = fit.certificate if settings.certify else None
    return AuditedFit(model, votes.gold, None, certificate, fit.notes)


def _fitted(
    predictor: Predictor, method: Any, excerpt: FitSample, inputs: Inputs, learning: Gold
) -> Fitted:
    votes, features = excerpt.votes, excerpt.evidence.features
    known = np.full(len(votes.classes), inputs.classes_given or len(learning) == votes.n_gold)
    known[learning.answers] = True
    if not known.all():
        known |= excerpt.voted_for()
    name = method if isinstance(method, str) else getattr(method, "name", type(method).__name__)
    return Fitted(
        votes.sources,
        votes.classes,
        inputs.loss,
        predictor,
        drift_reference=excerpt.sample(_WITNESS_ROWS).table,
        excluded_classes=np.flatnonzero(~known & known.any()),
        method=name,
        n_features=0 if features is None else features.shape[1],
        feature_spec=inputs.feature_spec,
    )


def _why_not_audit(
    gold: Gold, checks: Gold, test: Callable[[Gold, bool], Randomness], anytime: bool
) -> list[str]:
    """A note on why there can be no certificate, or none."""
    if not len(gold):
        return [f"Without gold, all figures are estimates. For a certificate, {_REMEDY}."]
    if not len(checks):
        why = (
            "With `anytime`, only gold whose purpose is 'audit' can audit"
            if anytime
            else "All the gold is for learning"
        )
        return [f"{why}, so there is no certificate. For one, {_REMEDY}."]
    found = test(checks, False)
    # The audit may have been drawn before the items to learn from were taken out.
    if found.passed or ((gold.purposes == Purpose.LEARN).any() and test(checks, True).passed):
        return []
    return [
        f"There is no certificate, because the gold is no random sample: {found.difference}. The "
        f"model learned from all of it. For a certificate, give this gold the purpose 'learn' and "
        f"{_REMEDY}."
    ]

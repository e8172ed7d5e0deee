"""From an excerpt to a fitted model and its certificate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.methods import find_method
from adjudge.aggregate.protocol import Lesson
from adjudge.audit import Certificate, certify_losses, randomness
from adjudge.audit.inputs import risk_of
from adjudge.errors import InputError
from adjudge.labelling.excerpt import Excerpt
from adjudge.labelling.fitted import Decisions, Fitted
from adjudge.labelling.inputs import Inputs
from adjudge.labelling.split import Pools, learn_while_it_pays
from adjudge.losses import ClassLoss, ZeroOne
from adjudge.votes import Gold

_WITNESS_ROWS = 1_000


@dataclass(frozen=True)
class Settings:
    """The options of `adjudge.label`."""

    method: Any = "auto"
    certify: bool = True
    confidence: float = 0.95
    max_error: float | None = None
    anytime: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        risk_of(self.confidence)
        find_method(self.method)
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"`seed` is {self.seed!r}. Give a whole number, 0 or more.")
        if self.max_error is not None and not self.certify:
            raise InputError("`max_error` needs an audit. Leave it out, or leave `certify` on.")
        if self.max_error is not None and self.anytime:
            raise InputError(
                "`max_error` is certified for one look only, so it cannot go with `anytime`. "
                "Leave one of them out."
            )


@dataclass(frozen=True, eq=False)
class Audit:
    """Gold that the model never saw, in the order of its draw, with the decisions on it."""

    gold: Gold
    decisions: Decisions
    losses: Floats


@dataclass(frozen=True, eq=False)
class Verdict:
    """The model, the gold that taught it, and what the other gold says of it."""

    model: Fitted
    learning: Gold
    audit: Audit | None
    certificate: Certificate | None
    notes: tuple[str, ...]


def judge(excerpt: Excerpt, inputs: Inputs, settings: Settings) -> Verdict:
    """Fit the model on the sample and some of the gold, and audit it on the rest."""
    votes, evidence, loss = excerpt.votes, excerpt.evidence, inputs.loss
    # Features are studied on the first rows of the sample, so those must come in a random order.
    seen = excerpt.sample(None if evidence.features is None else len(evidence))
    learner = find_method(settings.method)(seen)

    def learn(gold: Gold) -> Lesson:
        return learner.learn(evidence.take(gold.rows), gold.answers)

    pools = Pools.of(votes, settings.seed)
    learning, checks = pools.cut(len(pools.unmarked) if settings.anytime else 0)
    notes = why_not_audit(excerpt, checks, settings)
    if notes or not settings.certify:
        learning, checks = Pools(*pools.cut(0), Gold()).cut(votes.n_gold)
        lesson = learn(learning)
    elif settings.anytime or not learner.uses_gold:
        lesson = learn(learning)
    else:
        lesson, learning, checks = learn_while_it_pays(pools, learn, loss, settings.confidence)
    if lesson.lift is not None:
        notes.append(
            "The gold seems to have been chosen by class, so its class balance was not taken for "
            "that of all the items."
        )

    model = Fitted(
        votes.sources,
        votes.classes,
        loss,
        lesson.believer,
        witness=excerpt.sample(_WITNESS_ROWS).table,
        barred=_known_to_the_audit_alone(excerpt, learning, inputs),
        method=settings.method
        if isinstance(settings.method, str)
        else type(settings.method).__name__,
        n_features=0 if evidence.features is None else evidence.features.shape[1],
        text=inputs.text,
    )
    if not len(checks):
        return Verdict(model, learning, None, None, tuple(notes))
    decisions = model.decide(evidence.take(checks.rows))
    audit = Audit(checks, decisions, loss(decisions.codes, checks.answers))
    certificate = certify_losses(
        audit.losses,
        excerpt.n_items - votes.n_gold,
        loss.span,
        settings.confidence,
        two_valued=is_two_valued(loss),
        anytime=settings.anytime,
    )
    return Verdict(model, learning, audit, certificate, tuple(notes))


def why_not_audit(excerpt: Excerpt, checks: Gold, settings: Settings) -> list[str]:
    """A note on why there can be no certificate, if one is wanted and there cannot."""
    votes = excerpt.votes
    if not settings.certify:
        return []
    remedy = "check a random sample of about 100 items (`adjudge next --purpose audit` draws one)"
    if not votes.n_gold:
        return [
            f"Without gold there is no certificate, and every figure is a guess. For one, {remedy}."
        ]
    if not len(checks):
        return [f"All the gold is for learning, so there is no certificate. For one, {remedy}."]
    rest = excerpt.sample(max(1_000, 5 * len(checks)), with_gold=False).table
    test = randomness(
        excerpt.evidence.table.take(checks.rows), rest, sources=votes.sources, classes=votes.classes
    )
    if test.passed:
        return []
    return [
        f"There is no certificate, because the gold is no random sample: {test.difference}. "
        f"The model learned from all of it. For a certificate, give this gold the purpose 'learn' and {remedy}."
    ]


def is_two_valued(loss: ClassLoss) -> bool:
    """Whether every decision costs either the least or the most that any can."""
    if isinstance(loss, ZeroOne):
        return True
    return bool(np.isin(loss.risks(np.eye(len(loss.classes))), loss.span).all())


def _known_to_the_audit_alone(excerpt: Excerpt, learning: Gold, inputs: Inputs) -> NDArray[np.intp]:
    known = np.zeros(len(excerpt.votes.classes), dtype=bool)
    known[learning.answers] = True
    if inputs.classes_given or len(learning) == excerpt.votes.n_gold or known.all():
        return np.empty(0, np.intp)
    return np.flatnonzero(~known & ~excerpt.voted_for())

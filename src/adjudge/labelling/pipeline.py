"""The one pipeline: sample the items, split the gold, fit on one part and audit on the other."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.worst_case.options import as_worst_case
from adjudge.audit import Randomness
from adjudge.audit.sampling import LEVEL
from adjudge.diagnostics.fit import AuditedFit
from adjudge.errors import InputError
from adjudge.labelling.auditing import Draw, audited, require_answers
from adjudge.labelling.batches import draw_sample, next_in_draw
from adjudge.labelling.split import Pools, joined, learn_while_it_pays, price_of_audit
from adjudge.tasks.base import Request, Task, Trainer
from adjudge.tasks.classes import ClassTask
from adjudge.tasks.registry import read_task
from adjudge.tasks.sample import FitSample
from adjudge.tasks.settings import Settings
from adjudge.votes import Gold, Purpose

if TYPE_CHECKING:
    from adjudge.aggregate.worst_case.fit import WorstCaseFit

_REMEDY = "check a random sample of about 100 items (`adjudge next --purpose audit` draws one)"
DESIGNED = (
    "The gold with an 'audit_design' is not a uniform sample, so it counts as gold to learn from. "
    "Draw the audit for these labels after it."
)
_BY_CLASS = (
    "The gold seems to have been chosen by class, so its class balance was not taken for that of "
    "all the items."
)


def read(request: Request, settings: Settings) -> Task:
    """The task, checked against the settings."""
    is_worst_case = as_worst_case(settings.method) is not None  # those need the whole table
    task = read_task(replace(request, in_parts=request.in_parts and not is_worst_case))
    if is_worst_case:
        task.require("worst case")
    if settings.class_balance is not None:
        task.require("class balance")
    settings.check_against(task.loss)
    return task


def fit_and_audit(whole: Task, settings: Settings) -> AuditedFit:
    """Fit a model on a sample and some of the gold, and audit it on the rest of the gold."""
    task, sample = draw_sample(whole, settings.seed)
    if sample.gold.is_growing and settings.certify and not as_worst_case(settings.method):
        settings = replace(settings, anytime=True)
    pools = Pools.of(task.votes, settings.seed, steered=settings.steering, frozen=settings.anytime)
    learning, random_gold = pools.cut(0)
    if as_worst_case(settings.method):
        return _fit_worst_case(task, sample, settings, random_gold)

    trainer, audit = task.trainer(sample, settings), random_gold
    draw = Draw(task, sample, settings, partial(_next_id, whole, settings.seed))
    notes = _why_no_audit(draw, audit, trainer) if settings.certify else []
    if notes or not settings.certify:
        learning, audit = joined(learning, audit), Gold()
        fit_result = trainer.learn(learning)
    elif settings.audit_all or not trainer.uses_gold:
        fit_result = trainer.learn(learning)
    else:
        fit_result, learning, audit = learn_while_it_pays(
            pools, trainer.learn, trainer.planning_loss, settings.confidence
        )
        if len(pools.unmarked):
            notes += price_of_audit(fit_result, trainer.planning_loss, len(learning), len(audit))
    if sample.gold.is_designed and settings.certify:
        notes.append(DESIGNED)
    if fit_result.lift is not None:
        notes.append(_BY_CLASS)
    model = trainer.calibrated(trainer.model(fit_result, learning), audit)
    if task.why_unbounded and len(audit):
        notes, audit = [*notes, f"There is no certificate. {task.why_unbounded}"], Gold()
    fit = AuditedFit(task, sample, settings, model, learning, notes=tuple(notes), trainer=trainer)
    if len(audit):
        fit = audited(fit, replace(audit, unanswerable=sample.gold.unanswerable), draw)
    return fit if fit.audit is None else replace(fit, random_gold=random_gold)


def solve_worst_case(task: ClassTask, sample: FitSample, settings: Settings) -> "WorstCaseFit":
    """These methods bound the loss with the gold that they learn from, so it is not split."""
    from adjudge.aggregate.worst_case.fit import fit_worst_case  # its solvers load slowly

    require_answers(sample.gold, "A worst-case `method`")
    if sample.gold.is_growing:
        raise InputError(
            "A worst-case `method` needs an audit whose size was fixed beforehand, and the gold's "
            "column 'anytime' says that it was not. Use the default `method`."
        )
    draw = Draw(task, sample, settings, partial(_next_id, task, settings.seed))
    audit = sample.gold.take(sample.gold.purposes != Purpose.LEARN)
    return fit_worst_case(
        settings.method,
        task.votes.table,
        sample.gold,
        task.loss,
        sources=task.votes.sources.tolist(),
        features=sample.evidence.features,
        confidence=settings.confidence,
        failed_test=_failed_test(draw, audit) if len(audit) else None,
        why_unbounded=task.why_unbounded,
    )


def _fit_worst_case(task: Task, sample: FitSample, settings: Settings, random: Gold) -> AuditedFit:
    assert isinstance(task, ClassTask)
    found = solve_worst_case(task, sample, settings)
    model = task.model(found.rule, settings.method, sample, sample.gold)
    certificate = found.certificate if settings.certify else None
    random = random if certificate and certificate.n_audit else Gold()
    return AuditedFit(
        task, sample, settings, model, sample.gold, None, certificate, found.notes, random
    )


def _next_id(task: Task, seed: int) -> NDArray[Any]:
    holder, rows = next_in_draw(task, 1, seed)
    return holder.votes.items[rows]


def _why_no_audit(draw: Draw, audit: Gold, trainer: Trainer) -> list[str]:
    """A note on why there can be no certificate, or none."""
    if not len(draw.sample.gold):
        return [f"Without gold, all figures are estimates. For a certificate, {_REMEDY}."]
    if not len(audit):
        why = (
            "With `anytime`, only gold whose purpose is 'audit' can audit"
            if draw.settings.anytime
            else "All the gold is for learning"
        )
        return [f"{why}, so there is no certificate. For one, {_REMEDY}."]
    # While items are being chosen, the scale may yet be given. Intervals need none.
    is_of_use = draw.settings.steering or len(audit) >= 2 * trainer.fewest_to_calibrate
    if draw.task.why_unbounded and not is_of_use:
        return [f"There is no certificate. {draw.task.why_unbounded}"]
    # With `anytime`, only the start of the seeded order counts, and that is a random sample.
    if draw.settings.anytime or (failed := _failed_test(draw, audit)) is None:
        return []
    return [
        f"There is no certificate, because the gold is not a random sample: {failed.difference}. "
        "The model learned from all of it. For a certificate, give this gold the purpose 'learn' "
        f"and {_REMEDY}.{failed.hint}"
    ]


def _failed_test(draw: Draw, audit: Gold) -> Randomness | None:
    gold = draw.sample.gold
    left_out = [gold.rows]
    if (gold.purposes == Purpose.LEARN).any():
        # The audit may have been drawn before the items to learn from were taken out.
        left_out.append(np.empty(0, np.intp))
    return draw.test(audit, left_out, LEVEL)

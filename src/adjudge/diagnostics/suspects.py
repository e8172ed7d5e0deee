"""Learning gold that looks wrong."""

from dataclasses import replace

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.methods import find_method
from adjudge.diagnostics.fit import AuditedFit, ClassFit
from adjudge.diagnostics.reference import belief_in, default_learner, refitted, rows_within
from adjudge.losses import ZeroOne
from adjudge.losses.base import Ints
from adjudge.tasks.base import Columns
from adjudge.votes import Gold, Purpose, hash_ids

RECHECK = (
    "Look at these again, and change an answer only if it is wrong; delete none. Audit gold is "
    "never listed, since correcting only where the model disagrees would bias the certificate."
)
_FOLDS = 5
_ODDS = 9  # how many times likelier than the known answer another class must be
_MAX_VOTES, _MAX_WITH_FEATURES = 100_000, 3_000


def learning_gold(fit: AuditedFit) -> Gold:
    """The gold that the model learned from, and on which no certificate rests or is meant to."""
    gold = fit.learning.take(fit.learning.purposes != Purpose.AUDIT)
    if fit.audit is None:  # a worst-case method certifies with the gold that it learns from
        gold = gold.take(~np.isin(gold.rows, fit.random_gold.rows))
    return gold


def suspect_gold(fit: ClassFit) -> Columns:
    """The answers that models fitted without them find unlikely, least likely first.

    The model itself has seen each of them, and leans towards it even where it is wrong.
    """
    gold = learning_gold(fit)
    classes, items = fit.task.votes.classes, fit.task.votes.items[gold.rows]
    instead, belief, chance = _out_of_fold(fit, gold)
    kept = np.flatnonzero((belief > _ODDS * chance) & (belief > 0.5))
    kept = kept[np.argsort(chance[kept] / belief[kept], kind="stable")]
    return {
        "item": items[kept],
        "gold": classes[gold.answers[kept]],
        "likely": classes[instead[kept]],
        "confidence": belief[kept],
        "gold_chance": chance[kept],
    }


def _out_of_fold(fit: ClassFit, gold: Gold) -> tuple[Ints, Floats, Floats]:
    """Out of fold, each item's likeliest class, its probability and that of the known answer."""
    sample, n = fit.sample, len(gold)
    instead, belief, chance = gold.answers.copy(), np.ones(n), np.ones(n)
    if not n:
        return instead, belief, chance
    model = fit.model
    if model.n_features:
        n_seen = min(rows_within(sample, _MAX_VOTES), _MAX_WITH_FEATURES)
        learner = find_method("auto")(sample.random_evidence(n_seen))
    else:
        learner = default_learner(fit, _MAX_VOTES)
    model = replace(model, loss=ZeroOne().over(model.classes))
    known, folds = sample.evidence.take(gold.rows), np.empty(n, np.intp)
    folds[np.argsort(hash_ids(fit.task.votes.items[gold.rows]))] = np.arange(n) % _FOLDS
    for fold in range(min(n, _FOLDS)):
        held, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        held_out_model = refitted(learner, model, known.take(others), gold.answers[others], "auto")
        made = held_out_model.decide(unseen := known.take(held))
        instead[held], belief[held] = made.codes, made.confidence
        chance[held] = belief_in(held_out_model, unseen, np.arange(len(held)), gold.answers[held])
    return instead, belief, chance

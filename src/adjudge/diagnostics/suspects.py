"""Learning gold that looks wrong."""

from dataclasses import replace

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.methods import find_method
from adjudge.diagnostics.accuracy import Columns, random_gold
from adjudge.diagnostics.reference import belief_in, default_learner, rows_within, taught
from adjudge.diagnostics.triples import Places
from adjudge.labelling.findings import Findings
from adjudge.losses import ZeroOne
from adjudge.votes import Gold, Purpose, hash_ids

RECHECK = (
    "Look at these again, and change an answer only if it is wrong; delete none. Audit gold is "
    "never listed, since correcting only where the model disagrees would bias the certificate."
)
_FOLDS = 5
_ODDS = 9  # how many times likelier than the known answer another class must be
_MAX_VOTES, _MAX_WITH_FEATURES = 100_000, 3_000


def learning_gold(findings: Findings) -> Gold:
    """The gold that taught the model, and on which no certificate rests or is meant to."""
    verdict = findings.verdict
    gold = verdict.learning.take(verdict.learning.purposes != Purpose.AUDIT)
    if verdict.audit is None:  # a worst-case method certifies with the gold that it learns from
        certifying = random_gold(findings.excerpt, findings.settings, verdict)
        gold = gold.take(~np.isin(gold.rows, certifying.rows))
    return gold


def suspect_gold(findings: Findings) -> Columns:
    """The answers that models fitted without them find unlikely, least likely first.

    The model itself has seen each of them, and leans towards it even where it is wrong.
    """
    excerpt, gold = findings.excerpt, learning_gold(findings)
    classes, items = excerpt.votes.classes, excerpt.votes.items[gold.rows]
    instead, belief, chance = _from_the_others(findings, gold)
    kept = np.flatnonzero((belief > _ODDS * chance) & (belief > 0.5))
    kept = kept[np.argsort(chance[kept] / belief[kept], kind="stable")]
    return {
        "item": items[kept],
        "gold": classes[gold.answers[kept]],
        "likely": classes[instead[kept]],
        "confidence": belief[kept],
        "gold_chance": chance[kept],
    }


def _from_the_others(findings: Findings, gold: Gold) -> tuple[Places, Floats, Floats]:
    """Out of fold, each item's likeliest class, its probability and that of the known answer."""
    excerpt, n = findings.excerpt, len(gold)
    instead, belief, chance = gold.answers.copy(), np.ones(n), np.ones(n)
    if not n:
        return instead, belief, chance
    model = findings.verdict.model
    if model.n_features:
        n_seen = min(rows_within(excerpt, _MAX_VOTES), _MAX_WITH_FEATURES)
        learner = find_method("auto")(excerpt.sample(n_seen))
    else:
        learner = default_learner(excerpt, findings.verdict, _MAX_VOTES)
    model = replace(model, loss=ZeroOne().over(model.classes))
    known, folds = excerpt.evidence.take(gold.rows), np.empty(n, np.intp)
    folds[np.argsort(hash_ids(excerpt.votes.items[gold.rows]))] = np.arange(n) % _FOLDS
    for fold in range(min(n, _FOLDS)):
        held, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        blind = taught(learner, model, known.take(others), gold.answers[others], "auto")
        made = blind.decide(unseen := known.take(held))
        instead[held], belief[held] = made.codes, made.confidence
        chance[held] = belief_in(blind, unseen, np.arange(len(held)), gold.answers[held])
    return instead, belief, chance

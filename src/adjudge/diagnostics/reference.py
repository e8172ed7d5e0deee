"""The reference model, against which sources and gold are scored.

It is always the default model. Vote shares, or a worst-case rule's probabilities, would say more
about the method than about the sources.
"""

from dataclasses import replace

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.methods import find_method
from adjudge.aggregate.protocol import Evidence, Learner
from adjudge.diagnostics.fit import ClassFit
from adjudge.losses.base import Ints
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.classes import ClassTrainer
from adjudge.tasks.sample import FitSample, gold_among
from adjudge.votes import Gold

_CHUNK_CELLS = 1 << 20  # of items × classes


def rows_within(sample: FitSample[Evidence], n_votes: int, n_cells: int = 1 << 30) -> int:
    """How many items hold about `n_votes`, and have at most `n_cells` of items × classes."""
    by_votes = n_votes * sample.n_items // max(sample.n_votes, 1)
    return max(min(by_votes, n_votes, n_cells // sample.evidence.table.n_classes), 200)


def refitted(
    learner: Learner, like: ClassModel, known: Evidence, answers: Ints, method: str
) -> ClassModel:
    """The model that this gold gives, which may predict every class."""
    predictor = learner.learn(known, answers).predictor
    return replace(like, predictor=predictor, method=method, excluded_classes=np.empty(0, np.intp))


def default_learner(fit: ClassFit, n_votes: int) -> Learner:
    """The default method on the votes alone: as the job started it, or else on about `n_votes`."""
    if (
        isinstance(fit.trainer, ClassTrainer)
        and fit.model.method == "auto"
        and not fit.model.n_features
    ):
        return fit.trainer.learner
    sample = fit.sample
    return find_method("auto")(Evidence(sample.random_evidence(rows_within(sample, n_votes)).table))


def reference_model(fit: ClassFit, *, n_votes: int, refit: bool) -> ClassModel:
    """The default model: the one that made the labels, or one fitted to about `n_votes`.

    With `refit` it learns from the audit too, unless that would mean studying features again.
    """
    model, sample, gold = fit.model, fit.sample, fit.sample.gold
    if model.method == "auto" and (not refit or fit.audit is None or model.n_features):
        return model
    known = Evidence(sample.evidence.table.take(gold.rows))
    return refitted(default_learner(fit, n_votes), model, known, gold.answers, "auto")


def belief_in(model: ClassModel, evidence: Evidence, rows: Ints, classes: Ints) -> Floats:
    """The probability of one class for each of the rows, which must be in rising order."""
    step, chances = _CHUNK_CELLS // len(model.classes) + 1, np.empty(len(rows))
    for start in range(0, len(evidence), step):
        part = slice(*np.searchsorted(rows, [start, start + step]))
        chunk = evidence if len(evidence) <= step else evidence.take(slice(start, start + step))
        chances[part] = model.predict_proba(chunk)[rows[part] - start, classes[part]]
    return chances


def answers_at(gold: Gold, rows: Ints) -> Ints:
    """The known class for each of the rows, or -1."""
    answers, known = np.full(len(rows), -1), gold_among(gold, rows)
    answers[known.rows] = known.answers
    return answers

"""The belief against which sources and gold are judged.

It is always the default model's. Vote shares, or a worst-case rule's vague beliefs, would say more
about the method than about the sources.
"""

from dataclasses import replace

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.methods import find_method
from adjudge.aggregate.protocol import Evidence, Learner
from adjudge.diagnostics.triples import Places
from adjudge.labelling.excerpt import FitSample
from adjudge.labelling.fitted import Fitted
from adjudge.labelling.verdict import AuditedFit
from adjudge.votes import Gold

_CHUNK_CELLS = 1 << 20  # of items × classes


def rows_within(excerpt: FitSample, n_votes: int, n_cells: int = 1 << 30) -> int:
    """How many items hold about `n_votes`, and have at most `n_cells` of items × classes."""
    by_votes = n_votes * excerpt.n_items // max(excerpt.n_votes, 1)
    return max(min(by_votes, n_votes, n_cells // len(excerpt.votes.classes)), 200)


def taught(learner: Learner, like: Fitted, known: Evidence, answers: Places, method: str) -> Fitted:
    """The model that this gold gives, which may predict every class."""
    predictor = learner.learn(known, answers).predictor
    return replace(like, predictor=predictor, method=method, excluded_classes=np.empty(0, np.intp))


def default_learner(excerpt: FitSample, verdict: AuditedFit, n_votes: int) -> Learner:
    """The default method on the votes alone: as the job started it, or else on about `n_votes`."""
    if verdict.learner is not None:
        return verdict.learner
    return find_method("auto")(Evidence(excerpt.sample(rows_within(excerpt, n_votes)).table))


def reference_model(
    excerpt: FitSample, verdict: AuditedFit, *, n_votes: int, refit: bool
) -> Fitted:
    """The default model: the one that made the labels, or one fitted to about `n_votes`.

    With `refit` it learns from the audit too, unless that would mean studying features again.
    """
    model, gold = verdict.model, excerpt.votes.gold
    if model.method == "auto" and (not refit or verdict.audit is None or model.n_features):
        return model
    known = Evidence(excerpt.evidence.table.take(gold.rows))
    return taught(default_learner(excerpt, verdict, n_votes), model, known, gold.answers, "auto")


def belief_in(model: Fitted, evidence: Evidence, rows: Places, classes: Places) -> Floats:
    """The probability of one class for each of the rows, which must be in rising order."""
    step, chances = _CHUNK_CELLS // len(model.classes) + 1, np.empty(len(rows))
    for start in range(0, len(evidence), step):
        part = slice(*np.searchsorted(rows, [start, start + step]))
        chunk = evidence if len(evidence) <= step else evidence.take(slice(start, start + step))
        chances[part] = model.predict_proba(chunk)[rows[part] - start, classes[part]]
    return chances


def answers_at(gold: Gold, rows: Places) -> Places:
    """The known answer for each of the rows, or -1."""
    if not len(gold):
        return np.full(len(rows), -1)
    order = np.argsort(gold.rows)
    found = order[np.searchsorted(gold.rows, rows, sorter=order) % len(gold)]
    return np.where(gold.rows[found] == rows, gold.answers[found], -1)

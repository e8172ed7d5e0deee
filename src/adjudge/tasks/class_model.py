"""The model of plain classes: from votes to probabilities, and from those to decisions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats, normalised
from adjudge.aggregate.blend import Blend
from adjudge.aggregate.features import FeatureModel
from adjudge.aggregate.protocol import Evidence, Predictor
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.tally import Tally
from adjudge.io.features import FeatureSpec
from adjudge.losses import ClassLoss
from adjudge.losses.base import Ints
from adjudge.losses.sparse import SparseProba
from adjudge.tasks.base import Decisions, Model
from adjudge.votes import Table

_CHUNK_CELLS = 1 << 16  # items × classes at a time, which stays in the processor's cache


@dataclass(frozen=True, eq=False)
class ClassModel(Model[Evidence, Ints]):
    """A predictor of classes, with its loss.

    Attributes:
        predictor: Gives the probabilities.
        drift_reference: The votes on a sample of the items that it was fitted on.
        excluded_classes: The classes that only the audit holds, which are never predicted.
        n_features: How many features each item must come with.
        feature_spec: Their names, or the text and the embedder that they came from.
    """

    sources: NDArray[Any]
    classes: NDArray[Any]
    loss: ClassLoss
    predictor: Predictor
    drift_reference: Table
    excluded_classes: NDArray[np.intp]
    method: str
    n_features: int = 0
    feature_spec: FeatureSpec | None = None

    @property
    def seen(self) -> Evidence:
        return Evidence(self.drift_reference)

    def without(self, unasked: tuple[int, ...]) -> "ClassModel":
        """The model for votes in which some sources were not asked.

        A rule speaks by its silence too, so one that is absent is taken to fire as often as usual.
        """
        model = self.predictor
        blend = model.votes if isinstance(model, FeatureModel) else model
        if not unasked or not isinstance(blend, Blend):
            return self
        seen = Sample(self.drift_reference)
        absent = np.isin(np.arange(seen.n_sources), unasked) & seen.is_rule
        blend = blend.assuming(seen.used / seen.n_items * absent[:, None])
        predictor = replace(model, votes=blend) if isinstance(model, FeatureModel) else blend
        return replace(self, predictor=predictor)

    def predict_proba(self, evidence: Evidence) -> Floats:
        """Items × classes probabilities."""
        rows, row_of_item = _merged(evidence)
        proba = np.empty((len(rows), len(self.classes)))
        for where, chunk in _chunks(rows, len(self.classes)):
            proba[where] = self._predict_proba(chunk)
        return proba if row_of_item is None else proba.take(row_of_item, axis=0)

    def proba_in_chunks(self, evidence: Evidence) -> Iterator[Floats]:
        """The probabilities of a few items at a time, in order."""
        return (self._predict_proba(chunk) for _, chunk in _chunks(evidence, len(self.classes)))

    def decide(self, evidence: Evidence) -> Decisions[Ints]:
        """The decision with the least expected loss for each item.

        The confidence in an extra action is the probability of the likeliest class.
        """
        rows, row_of_item = _merged(evidence)
        made = Decisions(np.empty(len(rows), np.intp), np.empty(len(rows)), np.empty(len(rows)))
        predictor, k = self.predictor, len(self.classes)
        if isinstance(predictor, Tally):
            for where, chunk in _chunks(rows, min(k, 8)):
                sparse = self._without_excluded(predictor.sparse_proba(chunk.table))
                codes, made.risk[where] = self.loss.least_risk_sparse(sparse)
                made.codes[where] = codes
                if self.loss.actions:
                    codes = np.where(codes < k, codes, sparse.argmax()[0])
                made.confidence[where] = sparse.at(codes)
        else:
            for where, chunk in _chunks(rows, k):
                proba, each = self._predict_proba(chunk), np.arange(len(chunk))
                codes, made.risk[where] = self.loss.least_risk(proba)
                made.codes[where] = codes
                if self.loss.actions:
                    codes = np.where(codes < k, codes, proba.argmax(axis=1))
                made.confidence[where] = proba[each, codes]
        return made if row_of_item is None else made.take(row_of_item)

    def validate(self) -> None:
        self.decide(Evidence(self.drift_reference.take(slice(1)), np.zeros((1, self.n_features))))

    def _predict_proba(self, chunk: Evidence) -> Floats:
        proba = self.predictor.predict_proba(chunk.table, chunk.features)
        if len(self.excluded_classes):
            proba = proba + 1e-300
            proba[:, self.excluded_classes] = 0
            proba = normalised(proba, axis=1)
        return proba

    def _without_excluded(self, proba: SparseProba) -> SparseProba:
        if not len(self.excluded_classes):
            return proba
        allowed = np.ones(len(self.classes))
        allowed[self.excluded_classes] = 0
        kept = replace(proba, rest=proba.rest + 1e-300).scaled(allowed)
        total = kept.excess.sum(axis=1) + kept.rest * kept.base.sum()
        kept.excess.data /= total[kept.rows]
        return replace(kept, rest=kept.rest / total)


def _merged(evidence: Evidence) -> tuple[Evidence, NDArray[np.intp] | None]:
    if evidence.features is not None or not evidence.table.repeats:
        return evidence, None
    rows, row_of_item = evidence.table.distinct()
    return Evidence(rows), row_of_item


def _chunks(evidence: Evidence, width: int) -> Iterator[tuple[slice, Evidence]]:
    step = max(_CHUNK_CELLS // width, 256)
    for start in range(0, len(evidence), step):
        where = slice(start, start + step)
        yield where, evidence if len(evidence) <= step else evidence.take(where)

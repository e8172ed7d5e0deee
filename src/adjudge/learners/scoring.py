"""The score that scikit-learn's searches maximise: one minus the mean loss, as accuracy is."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from adjudge.errors import InputError
from adjudge.learners.targets import codes_in, find_unlabelled, loss_over, require_rows


class ScoredByLoss(ClassifierMixin):
    """A classifier that is judged by its `loss`, if it has one."""

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """One minus the mean loss; by default, the accuracy."""
        return self._score(self.predict(X), y, sample_weight)

    def _score(self, decisions: Any, y: Any, weights: Any) -> float:
        if (given := getattr(self, "loss", None)) is None:
            return accuracy_score(y, decisions, sample_weight=weights)
        require_rows(len(decisions), len(y))
        # A fold may hold a class that training lacked.
        loss, seen = self.loss_, {*self.classes_.tolist(), *np.ravel(y).tolist()}
        if len(seen) > len(self.classes_):
            loss = loss_over(given, sorted(seen))
        truth = codes_in(y, np.array(loss.classes, dtype=object))
        paid = loss(codes_in(decisions, np.array(loss.decisions, dtype=object)), truth)
        return 1 - float(np.average(paid, weights=weights))


class ScoredWhereLabelled(ScoredByLoss):
    """A classifier whose y may leave rows unlabelled."""

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """One minus the mean loss on the labelled rows; by default, their accuracy."""
        decisions, (known, unknown) = self.predict(X), find_unlabelled(y)
        require_rows(len(decisions), len(unknown))
        if unknown.all():
            raise InputError("No row to score has a class. Give each fold some labelled rows.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[~unknown]
        return self._score(decisions[~unknown], known, weights)

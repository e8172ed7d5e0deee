"""The label model as a scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from adjudge.aggregate.arrays import Floats
from adjudge.errors import InputError
from adjudge.io import ReadOptions, load_parts, load_votes, open_parts
from adjudge.io.atomic import PathLike
from adjudge.labelling import storage
from adjudge.labelling.apply import drift, label_new
from adjudge.labelling.fitted import Fitted
from adjudge.labelling.job import fit
from adjudge.labelling.outputs.apply import score
from adjudge.labelling.outputs.fitted import OutputFitted
from adjudge.labelling.result import Labels


class LabelModel(ClassifierMixin, BaseEstimator):
    """Learns what votes mean, and labels new items from theirs.

    X is votes, and y gold, in any form that `adjudge.label` takes. The model learns from all the
    gold and gives no certificate. Its methods take `features` and the options for reading as
    `adjudge.label` does.

    Args:
        method: As for `adjudge.label`.
        loss: What mistakes cost, which `predict` minimises.
        classes: The classes, in the order of `predict_proba`. By default, sorted.
        seed: Fixes which items the model is fitted on.

    Attributes:
        classes_: The classes.
        sources_: The names of the sources.

    Examples:
        >>> votes = [[0, 0, 1], [1, 1, -1], [-1, 0, 0], [1, 1, 1]]
        >>> LabelModel().fit(votes).predict([[1, 1, 0], [0, -1, -1]])
        array([1, 0])
    """

    def __init__(
        self,
        *,
        method: Any = "auto",
        loss: Any = None,
        classes: Iterable[Any] | None = None,
        seed: int = 0,
    ) -> None:
        self.method = method
        self.loss = loss
        self.classes = classes
        self.seed = seed

    @classmethod
    def holding(cls, fitted: Fitted | OutputFitted) -> Self:
        model = cls(method=fitted.method, loss=fitted.loss, classes=fitted.classes.tolist())
        return model._hold(fitted)

    def _hold(self, fitted: Fitted | OutputFitted) -> Self:
        self.fitted_, self.classes_, self.sources_ = fitted, fitted.classes, fitted.sources
        self.n_features_in_ = len(fitted.sources)
        return self

    def fit(
        self, X: Any, y: Any = None, *, features: Any = None, **options: Unpack[ReadOptions]
    ) -> Self:
        """Fit to the votes X and any gold y."""
        parameters = self.get_params(deep=False)
        return self._hold(fit(X, y, features=features, options=options, **parameters))

    def apply(self, X: Any, *, features: Any = None, **options: Unpack[ReadOptions]) -> Labels:
        """Label new items. Sources are matched by name, and any gold among the votes is ignored.

        Returns:
            The labels with their ids and confidences, and notes on new and missing sources.
        """
        check_is_fitted(self)
        return label_new(self.fitted_, X, features, options)

    def predict(
        self, X: Any, *, features: Any = None, **options: Unpack[ReadOptions]
    ) -> NDArray[Any]:
        """The decision with the least expected loss for each item, in input order."""
        return self.apply(X, features=features, **options).labels

    def predict_proba(
        self, X: Any, *, features: Any = None, **options: Unpack[ReadOptions]
    ) -> Floats:
        """Items × classes probabilities, in the order of `classes_`."""
        return self.apply(X, features=features, **options).proba

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, features: Any = None) -> float:
        """The accuracy on the items whose answer y gives; for sets and the like, 1 − the loss."""
        if isinstance(self.fitted_, OutputFitted):
            return score(self.fitted_, X, y, sample_weight)
        if large := open_parts(X):
            gold = load_parts(large, y, self.classes_, {}).gold
        else:
            gold = load_votes(X, y, classes=self.classes_).gold
        if not len(gold):
            raise InputError("y holds no known answer, so there is nothing to score. Give some.")
        right = self.predict(X, features=features)[gold.rows] == self.classes_[gold.answers]
        weights = None if sample_weight is None else np.asarray(sample_weight)[gold.rows]
        return float(np.average(right, weights=weights))

    def drift(self, X: Any, *, features: Any = None, **options: Unpack[ReadOptions]) -> str | None:
        """A sentence on how these votes differ from those it was fitted on; None if they do not."""
        return drift(self.apply(X, features=features, **options))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model to a file of arrays and JSON, which `adjudge.load` opens."""
        check_is_fitted(self)
        storage.save(self.fitted_, path, overwrite=overwrite)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def load(path: PathLike) -> LabelModel:
    """Open a model that `Result.save` or `LabelModel.save` wrote.

    Args:
        path: The file. Nothing in it is run as code.

    Returns:
        The fitted model.
    """
    return LabelModel.holding(storage.load(path))

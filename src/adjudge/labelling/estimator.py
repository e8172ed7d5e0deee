"""The label model as a scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any, Self, Unpack

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from adjudge.errors import InputError, prints_remedies
from adjudge.io import ReadOptions
from adjudge.io.atomic import PathLike
from adjudge.labelling import batches, pipeline, storage
from adjudge.labelling.labels import Labels
from adjudge.labelling.router import Router, policy_of
from adjudge.losses.base import Floats
from adjudge.losses.values import Distance
from adjudge.tasks.balance import ClassBalance
from adjudge.tasks.base import Equivalence, Model, Request
from adjudge.tasks.registry import read_for
from adjudge.tasks.settings import Settings
from adjudge.votes.frames import is_frame
from adjudge.votes.wording import listing


class LabelModel(ClassifierMixin, TransformerMixin, BaseEstimator):
    """The label model as a scikit-learn estimator, for labelling new items from their votes.

    X holds the votes and y the gold, in any form that `adjudge.label` takes. The model learns from
    all the gold and gives no certificate. Its methods take `features` and the options for reading
    as `adjudge.label` does.

    Args:
        method: As for `adjudge.label`.
        loss: What mistakes cost, which `predict` minimises.
        class_balance: About how common each class is, as for `adjudge.label`.
        classes: The classes, in the order of `predict_proba`, or "open". By default, sorted.
        scale: For numbers, the lowest and the highest possible answer.
        equivalent: For open answers, which of them are the same, as for `label`.
        features: The features to use when a call gives none, as in cross-validation. Give a list
            of the columns of X that hold them (by position for an array), or `Text`, or a table
            with the items' ids.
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
        class_balance: ClassBalance | None = None,
        scale: tuple[float, float] | None = None,
        equivalent: Equivalence = None,
        features: Any = None,
        seed: int = 0,
    ) -> None:
        self.method = method
        self.loss = loss
        self.classes = classes
        self.class_balance = class_balance
        self.scale = scale
        self.equivalent = equivalent
        self.features = features
        self.seed = seed

    @classmethod
    def holding(cls, fitted: Model, inputs: tuple[str, ...] = ()) -> Self:
        model = cls(method=fitted.method, loss=fitted.loss, classes=fitted.classes.tolist() or None)
        return model._hold(fitted, inputs)

    def _hold(self, fitted: Model, inputs: tuple[str, ...]) -> Self:
        self.fitted_, self.classes_, self.sources_ = fitted, fitted.classes, fitted.sources
        self.n_features_in_, self._inputs = len(fitted.sources), inputs
        return self

    @prints_remedies
    def fit(
        self, X: Any, y: Any = None, *, features: Any = None, **options: Unpack[ReadOptions]
    ) -> Self:
        """Fit to the votes X and any gold y."""
        settings = Settings(
            self.method, certify=False, seed=self.seed, class_balance=self.class_balance
        )
        declared = self.scale, self.equivalent
        X, features = self._split(X, features)
        request = Request(X, y, self.loss, self.classes, features, options, *declared)
        task = pipeline.read(request, settings)
        return self._hold(pipeline.fit_and_audit(task, settings).model, task.votes.paths)

    @prints_remedies
    def apply(self, X: Any, *, features: Any = None, **options: Unpack[ReadOptions]) -> Labels:
        """Label new items. Sources are matched by name, and any gold among the votes is ignored.

        Returns:
            The labels with their ids and confidences, and notes on new and missing sources.
        """
        check_is_fitted(self)
        X, features = self._split(X, features)
        request = Request(X, features=features, options=options, equivalent=self.equivalent)
        return Labels(*read_for(self.fitted_, request))

    @prints_remedies
    def predict(
        self, X: Any, *, features: Any = None, **options: Unpack[ReadOptions]
    ) -> NDArray[Any]:
        """The decision with the least expected loss for each item, in input order."""
        return self.apply(X, features=features, **options).labels

    @prints_remedies
    def predict_proba(
        self, X: Any, *, features: Any = None, **options: Unpack[ReadOptions]
    ) -> Floats:
        """Items × classes probabilities, in the order of `classes_`."""
        return self.apply(X, features=features, **options).proba

    @prints_remedies
    def transform(self, X: Any, *, features: Any = None, **options: Unpack[ReadOptions]) -> Floats:
        """What `predict_proba` gives, for the next step of a pipeline; for numbers, one column."""
        found = self.apply(X, features=features, **options)
        return found.labels[:, None] if isinstance(self.fitted_.loss, Distance) else found.proba

    def fit_transform(
        self, X: Any, y: Any = None, *, features: Any = None, **options: Unpack[ReadOptions]
    ) -> Floats:
        """`fit`, then `transform`. The gold is not copied into the result."""
        fitted = self.fit(X, y, features=features, **options)
        return fitted.transform(X, features=features, **options)

    def fit_predict(
        self, X: Any, y: Any = None, *, features: Any = None, **options: Unpack[ReadOptions]
    ) -> NDArray[Any]:
        """`fit`, then `predict`. Unlike `adjudge.label`, it also decides the items with gold."""
        return self.fit(X, y, features=features, **options).predict(X, features=features, **options)

    @prints_remedies
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, features: Any = None) -> float:
        """The accuracy on the items whose answer y gives.

        For sets and the like it is 1 − the mean loss, and for numbers, minus the mean loss.
        """
        check_is_fitted(self)
        X, features = self._split(X, features)
        request = Request(X, y, features=features, equivalent=self.equivalent)
        whole, model = read_for(self.fitted_, request)
        task, sample = batches.draw_sample(whole, self.seed)
        if not len(gold := sample.gold):
            raise InputError("y holds no known answer, so there is nothing to score. Give some.")
        scores = task.scores(
            model.decide(sample.evidence.take(gold.rows)).codes, task.answers(gold)
        )
        rows = sample.in_table(gold.rows)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(scores, weights=weights))

    @prints_remedies
    def drift(self, X: Any, *, features: Any = None, **options: Unpack[ReadOptions]) -> str | None:
        """A sentence on how these votes differ from those it was fitted on; None if they do not."""
        return self.apply(X, features=features, **options).drift()

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model to a file that `adjudge.load` opens, but never over an input.

        Args:
            path: The file, which holds only arrays and JSON.
            overwrite: Replace a file that is not an earlier model.
        """
        check_is_fitted(self)
        storage.save(self.fitted_, path, inputs=self._inputs, overwrite=overwrite)

    def _split(self, X: Any, features: Any) -> tuple[Any, Any]:
        """The votes and the features of one call."""
        if features is not None or not isinstance(self.features, list | tuple | range):
            return X, self.features if features is None else features
        if is_frame(X):
            frame = nw.from_native(X)
            columns = list(frame.columns)
        else:
            X = np.asarray(X)
            columns = list(range(X.shape[1] if X.ndim == 2 else 0))
        wanted = list(self.features)
        if missing := [name for name in wanted if name not in columns]:
            raise InputError(
                f"`features` lists the columns {listing(missing)}, which X lacks. Give a frame or "
                "an array with those columns, or give the call its own `features`."
            )
        if not is_frame(X):
            return np.delete(X, wanted, axis=1), X[:, wanted]
        # Without its index, the frame of features is matched with the votes row by row.
        return frame.drop(wanted).to_native(), nw.maybe_reset_index(
            frame.select(wanted)
        ).to_native()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def load(path: PathLike) -> LabelModel | Router:
    """Open a model that `Result.save`, `LabelModel.save` or `Router.save` wrote.

    Args:
        path: The file. Nothing in it is run as code.

    Returns:
        The fitted model, or the router.
    """
    model = storage.load(path)
    if policy_of(model) is not None:
        return Router(model)
    return LabelModel.holding(model)

"""A multiclass estimator from any binary one."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from adjudge.errors import InputError
from adjudge.learners.scoring import ScoredByLoss
from adjudge.learners.targets import decision_values, encode, require_choice
from adjudge.losses import ClassLoss, as_loss
from adjudge.losses.base import Floats, Ints
from adjudge.multiclass import binary
from adjudge.multiclass.codes import make_code
from adjudge.multiclass.coupling import bradley_terry, wmap_weights
from adjudge.multiclass.discrepancy import hard_decode, loss_based
from adjudge.multiclass.learned import LearnedDecoder, learn_decoder, park_choi_weights

_TRAINED = ("learned", "park-choi", "wmap")
DECODERS = (*_TRAINED, "loss-based", "bradley-terry", "hard")


class CodeClassifier(ScoredByLoss, BaseEstimator):
    """Fit a binary classifier to each column of a code, and decode their outputs.

    Args:
        estimator: Any binary classifier or pipeline; logistic regression by default.
        code: "all-pairs", "one-vs-all", "complete", "dense", "sparse", or a matrix of +1, -1
            and 0 with a row for each class in sorted order.
        decoder: "learned", "park-choi" or "wmap", which are fitted on out-of-fold outputs;
            or "loss-based", "bradley-terry" or "hard".
        loss: What `predict` minimises: costs indexed [true, predicted], a name or a loss.
        penalty: The L1 penalty on the weights. More of it drops more classifiers.
        shrinkage: How closely the "learned" decoder keeps to the code; see `learn_decoder`.
        cv: A number of stratified, unshuffled folds, a splitter, or a list of splits.
        n_jobs: How many columns to fit at once.
        random_state: The seed of the random codes.

    Attributes:
        code_: The classes × classifiers matrix.
        weights_: A weight for each column.
        estimators_: The classifiers of the columns whose weight is not zero.
    """

    def __init__(
        self,
        estimator: Any = None,
        code: str | ArrayLike = "all-pairs",
        decoder: str = "learned",
        *,
        loss: ClassLoss | str | ArrayLike | None = None,
        penalty: float = 1e-3,
        shrinkage: float = 30.0,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.code = code
        self.decoder = decoder
        self.loss = loss
        self.penalty = penalty
        self.shrinkage = shrinkage
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the decoder on out-of-fold outputs, then the classifiers on all rows.

        Rows that share a value of `groups` stay in one fold.
        """
        require_choice("decoder", self.decoder, DECODERS)
        if self.decoder == "hard" and self.loss is not None:
            raise InputError("The hard decoder has no probabilities to weigh a loss. Use another.")
        X, y = indexable(*validate_data(self, _rows(X), y, skip_check_array=True))
        self.classes_, codes = encode(y)
        if get_tags(self._base()).input_tags.pairwise:
            raise InputError("A precomputed kernel cannot be split by class. Give the features.")
        self.loss_ = as_loss(self.loss).over(self.classes_)
        self.code_ = make_code(self.code, len(self.classes_), random_state=self.random_state)
        self.weights_ = np.ones(self.code_.shape[1])
        self.decoder_: LearnedDecoder | None = None
        self.sigmoids_: Floats | None = None

        base = self._base()
        has_margins = not hasattr(base, "predict_proba")
        if has_margins or self.decoder in _TRAINED:
            splits = self._splits(X, codes, groups)
            outputs, truth = binary.out_of_fold(base, X, codes, self.code_, splits, self.n_jobs)
            if has_margins:
                self.sigmoids_ = binary.fit_sigmoids(outputs, self.code_[truth])
                outputs = expit(outputs * self.sigmoids_[0] + self.sigmoids_[1])
            if len(truth):  # with one row for each class, equal weights are all that is known
                self._fit_decoder(outputs, truth)
        used = self.code_[:, self._used()]
        self.estimators_ = binary.fit_columns(base, X, codes, used, self.n_jobs)
        return self

    def binary_outputs(self, X: Any) -> Floats:
        """Each column's probability of its +1 side; a half where the classifier was dropped."""
        check_is_fitted(self)
        X = _rows(X)
        if hasattr(X, "shape") and (len(X.shape) > 1 or not hasattr(self, "n_features_in_")):
            validate_data(self, X, reset=False, skip_check_array=True)
        responses, used = binary.respond(self.estimators_, X), self._used()
        if self.sigmoids_ is not None:
            responses = expit(responses * self.sigmoids_[0, used] + self.sigmoids_[1, used])
        if used.all():
            return responses
        outputs = np.full((len(responses), len(used)), 0.5)
        outputs[:, used] = responses
        return outputs

    @available_if(lambda self: self.decoder != "hard")
    def predict_proba(self, X: Any) -> Floats:
        outputs = self.binary_outputs(X)
        if self.decoder_ is not None:
            return self.decoder_.predict_proba(outputs)
        decode = bradley_terry if self.decoder in ("bradley-terry", "wmap") else loss_based
        return decode(outputs, self.code_, self.weights_)

    def predict(self, X: Any) -> NDArray[Any]:
        """The decision with the least expected loss."""
        check_is_fitted(self)
        if self.decoder == "hard":
            return self.classes_[hard_decode(self.binary_outputs(X), self.code_)]
        return decision_values(self.loss_, self.classes_)[self.loss_.decide(self.predict_proba(X))]

    def _base(self) -> Any:
        return LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator

    def _used(self) -> NDArray[np.bool_]:
        """The columns to fit. One always stays, since only a classifier can check new rows."""
        used = self.weights_ > 0
        used[0] |= not used.any()
        return used

    def _splits(self, X: Any, codes: Ints, groups: ArrayLike | None) -> binary.Splits:
        cv = self.cv
        if isinstance(cv, Integral):
            if int(cv) < 2:
                raise InputError(f"cv is {cv}. Give at least 2 folds.")
            if groups is None:
                return binary.block_splits(codes, int(cv))
            cv = StratifiedGroupKFold(min(int(cv), len(np.unique(groups))))
        return list(check_cv(cv).split(X, codes, groups))

    def _fit_decoder(self, outputs: Floats, truth: Ints) -> None:
        if self.decoder == "learned":
            self.decoder_ = learn_decoder(
                outputs, truth, self.code_, penalty=self.penalty, shrinkage=self.shrinkage
            )
            self.weights_ = self.decoder_.weights
        elif self.decoder == "park-choi":
            self.weights_ = park_choi_weights(outputs, truth, self.code_, penalty=self.penalty)
        elif self.decoder == "wmap":
            self.weights_ = wmap_weights(outputs, truth, self.code_)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._base()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags


def _rows(X: Any) -> Any:
    """X in a form whose rows can be picked. Frames and texts reach the estimator unchanged."""
    return X if hasattr(X, "shape") or isinstance(X, list | tuple) else np.asarray(X)

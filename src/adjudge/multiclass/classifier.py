"""A multiclass estimator from any binary one."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing, check_array, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from adjudge.errors import InputError
from adjudge.learners.base import ScoredByLoss
from adjudge.learners.targets import (
    count_rows,
    decision_values,
    encode,
    loss_over,
    require_choice,
    require_count,
    require_estimator,
    require_rows,
    sample_weights,
)
from adjudge.losses import ClassLoss
from adjudge.losses.base import Floats, Ints
from adjudge.multiclass import binary
from adjudge.multiclass.batched import can_batch, fit_batched, fit_sigmoids
from adjudge.multiclass.codes import make_code
from adjudge.multiclass.coupling import bradley_terry, wmap_weights
from adjudge.multiclass.discrepancy import hard_decode, loss_based
from adjudge.multiclass.learned import LearnedDecoder, learn_decoder, park_choi_weights

_TRAINED = ("learned", "park-choi", "wmap")
DECODERS = (*_TRAINED, "loss-based", "bradley-terry", "hard")
_MOST_OUTPUTS = 20_000_000  # held-out rows × columns
_FEWEST_PER_CLASS = 30  # held-out rows, on average, however many the columns
_ROWS_FOR_THREE_FOLDS = 300  # in each class; with this many, three do as well as five


class CodeClassifier(ScoredByLoss, BaseEstimator):
    """Fit a binary classifier to each column of a code, and decode their outputs.

    Args:
        estimator: Any binary classifier or pipeline; logistic regression by default. Plain
            `LogisticRegression` and `LinearSVC` are fitted for all columns and folds at once.
        code: "all-pairs", "one-vs-all", "complete", "dense", "sparse", or a matrix of +1, -1
            and 0 with a row for each class in sorted order.
        decoder: "learned", "park-choi" or "wmap", which are fitted on out-of-fold outputs;
            or "loss-based", "bradley-terry" or "hard".
        loss: What `predict` minimises: costs indexed [true, predicted], a name or a loss.
        penalty: The L1 penalty on the weights. More of it drops more classifiers.
        shrinkage: How closely the "learned" decoder keeps to the code; see `learn_decoder`.
        cv: A number of stratified, unshuffled folds, a splitter, or a list of splits. By
            default five folds, or three where those save time and every class has 300 rows.
        n_jobs: How many columns of any other estimator to fit at once.
        random_state: The seed of the random codes.

    Attributes:
        classes_: The classes, sorted.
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
        cv: Any = None,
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

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the decoder on out-of-fold outputs, then the classifiers on all rows.

        Rows that share a value of `groups` stay in one fold. The classifiers and the decoder all
        follow `sample_weight`, and rows of weight zero are left out.
        """
        require_choice("decoder", self.decoder, DECODERS)
        if self.decoder == "hard" and self.loss is not None:
            raise InputError("The hard decoder has no probabilities to weigh a loss. Use another.")
        require_estimator("estimator", self._base())
        X, y = validate_data(self, _rows(X), y, skip_check_array=True)
        self.classes_, codes = encode(y)
        require_rows(count_rows(X), len(codes))
        (X,) = indexable(X)
        if get_tags(self._base()).input_tags.pairwise:
            raise InputError("A precomputed kernel cannot be split by class. Give the features.")
        weights = sample_weights(sample_weight, len(codes))
        if not weights.all():
            if groups is not None and np.shape(groups) == codes.shape:
                groups = np.asarray(groups)[weights > 0]
            kept = np.flatnonzero(weights)
            self.classes_, codes = encode(self.classes_[codes[kept]], "Give another class weight.")
            X = _safe_indexing(X, kept)
        self.loss_ = loss_over(self.loss, self.classes_)
        self.code_ = make_code(self.code, len(self.classes_), seed=self.random_state)
        self.weights_ = np.ones(self.code_.shape[1])
        self.decoder_: LearnedDecoder | None = None
        self.sigmoids_: Floats | None = None

        base = self._base()
        has_margins = not hasattr(base, "predict_proba")
        splits: binary.Splits = []
        if has_margins or self.decoder in _TRAINED:
            splits = self._splits(X, codes, groups, weights > 0)
            splits = _subsampled(binary.usable(splits, codes), self.code_)
        models, weights = None, weights[weights > 0]
        given = None if sample_weight is None else weights
        fitter = binary.ColumnFitter(base, X, codes, given, self.n_jobs)
        if can_batch(base):
            X = check_array(X, accept_sparse="csr", dtype=float, input_name="X", estimator=self)
            models, outputs = fit_batched(base, X, codes, weights, self.code_, splits)
        elif splits:
            outputs = fitter.out_of_fold(self.code_, splits)
        if splits:  # there are none if each class has one row, and the weights then stay equal
            held = np.concatenate([test for _, test in splits])
            # A weight counts as copies of its row. Weights that average less than 1 are shares,
            # and are scaled up so that the decoder's priors do not outweigh the data.
            truth, counts = codes[held], weights[held] / min(weights.mean(), 1)
            if has_margins:
                self.sigmoids_ = fit_sigmoids(outputs, self.code_[truth], counts)
                outputs = expit(outputs * self.sigmoids_[0] + self.sigmoids_[1])
            self._fit_decoder(outputs, truth, counts)
        elif has_margins:
            self.sigmoids_ = np.tile([[1.0], [0.0]], len(self.weights_))
        used = self._used()
        if models is None:
            self.estimators_ = fitter.fit(self.code_[:, used])
        else:
            self.estimators_ = list(compress(models, used))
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
        """Rows × classes probabilities, in the order of `classes_`."""
        return self._decoded(X, self._probabilities)

    def predict(self, X: Any) -> NDArray[Any]:
        """The decision with the least expected loss."""
        check_is_fitted(self)
        if self.decoder == "hard":
            return self.classes_[self._decoded(X, partial(hard_decode, code=self.code_))]
        return decision_values(self.loss_, self.classes_)[self.loss_.decide(self.predict_proba(X))]

    def _probabilities(self, outputs: Floats) -> Floats:
        if self.decoder_ is not None:
            return self.decoder_.predict_proba(outputs)
        decode = bradley_terry if self.decoder in ("bradley-terry", "wmap") else loss_based
        return decode(outputs, self.code_, self.weights_)

    def _decoded(self, X: Any, decode: Callable[[Floats], Any]) -> NDArray[Any]:
        """Some rows at a time, since there can be thousands of outputs for each."""
        check_is_fitted(self)
        X, step = _rows(X), _MOST_OUTPUTS // len(self.weights_)
        if count_rows(X) <= step:
            return decode(self.binary_outputs(X))
        X, rows = indexable(X)[0], np.arange(count_rows(X))
        parts = (_safe_indexing(X, rows[at : at + step]) for at in rows[::step])
        return np.concatenate([decode(self.binary_outputs(part)) for part in parts])

    def _base(self) -> Any:
        return LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator

    def _used(self) -> NDArray[np.bool_]:
        """The columns to fit. One always stays, since only a classifier can check new rows."""
        used = self.weights_ > 0
        used[0] |= not used.any()
        return used

    def _splits(
        self, X: Any, codes: Ints, groups: ArrayLike | None, kept: NDArray[np.bool_]
    ) -> binary.Splits:
        """Splits of the rows that are `kept`. A list of splits counts all the rows."""
        cv = 5 if self.cv is None else self.cv
        is_large = np.bincount(codes).min() >= _ROWS_FOR_THREE_FOLDS
        is_cheap = isinstance(self._base(), LogisticRegression) and can_batch(self._base())
        if self.cv is None and groups is None and is_large and not is_cheap:
            # Two blocks in each fold, since one contiguous third can be unlike the other rows.
            return binary.block_splits(codes, 3, blocks_each=2)
        if isinstance(cv, Integral):
            require_count("cv", int(cv), 2)
            if groups is None:
                return binary.block_splits(codes, int(cv))
            if np.shape(groups) != codes.shape or (n_groups := len(np.unique(groups))) < 2:
                raise InputError("Give every row a group, and have at least two groups.")
            cv = StratifiedGroupKFold(min(int(cv), n_groups))
        splits = list(check_cv(cv).split(X, codes, groups))
        if hasattr(cv, "split"):
            return splits
        place = kept.cumsum() - 1
        return [(place[train][kept[train]], place[test][kept[test]]) for train, test in splits]

    def _fit_decoder(self, outputs: Floats, truth: Ints, counts: Floats) -> None:
        if self.decoder == "learned":
            self.decoder_ = learn_decoder(
                outputs,
                truth,
                self.code_,
                penalty=self.penalty,
                shrinkage=self.shrinkage,
                sample_weight=counts,
            )
            self.weights_ = self.decoder_.weights
        elif self.decoder == "park-choi":
            self.weights_ = park_choi_weights(
                outputs, truth, self.code_, penalty=self.penalty, sample_weight=counts
            )
        elif self.decoder == "wmap":
            self.weights_ = wmap_weights(outputs, truth, self.code_, sample_weight=counts)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._base()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags


def _subsampled(splits: binary.Splits, code: Floats) -> binary.Splits:
    """The splits, with a sample of their test rows if those are more than a decoder needs."""
    wanted = max(_MOST_OUTPUTS // code.shape[1], _FEWEST_PER_CLASS * len(code))
    if (total := sum(len(test) for _, test in splits)) <= wanted:
        return splits
    rng = np.random.default_rng(0)
    return [
        (train, rng.permutation(test)[: 1 + len(test) * wanted // total]) for train, test in splits
    ]


def _rows(X: Any) -> Any:
    """X in a form whose rows can be picked. Frames and texts reach the estimator unchanged."""
    return X if hasattr(X, "shape") or isinstance(X, list | tuple) else np.asarray(X)

"""The estimator: features to a belief, and the belief to the best decision under a loss."""

from contextlib import suppress
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from adjudge.errors import InputError
from adjudge.learners.targets import require_choice, require_count, sample_weights
from adjudge.losses import (
    Absolute,
    Chain,
    ChainPairs,
    ClassLoss,
    Custom,
    Hamming,
    Loss,
    SetLoss,
    transfer,
)
from adjudge.losses.base import Batch, Floats
from adjudge.losses.batches import split, starts_of
from adjudge.losses.chains import SequenceLoss
from adjudge.losses.checks import by_name, codes_of, columns_of
from adjudge.losses.names import any_loss
from adjudge.structured import inputs, scorers
from adjudge.structured.inputs import class_codes, over_classes
from adjudge.structured.kernels import FAMILIES, Kernel
from adjudge.structured.layout import Layout, Point
from adjudge.structured.partial import possible_classes, read_partial
from adjudge.structured.smooth import projection_for
from adjudge.structured.spaces import Chains
from adjudge.structured.surrogates import SURROGATES, surrogate_for

_MARGINS = ("svm", "max-min")


def _has_belief(model: "StructuredPredictor") -> bool:
    if model.surrogate in _MARGINS:
        raise AttributeError('Margin scores are not beliefs. Use surrogate="auto".')
    return True


class StructuredPredictor(BaseEstimator):
    """Predict classes, levels, sets, rankings, sequences, alignments or trees under a loss.

    X has a row for each item. For sequences, alignments and trees it can instead be a list with an
    array for each item: positions × features (dense or sparse), rows × columns × features, or
    edges × features. y holds outputs as the loss takes them, or partial ones.

    Args:
        loss: A loss from `adjudge.losses`, the name of one, or a matrix of costs.
        surrogate: What training minimises: "quadratic", "projection", "logistic", "crf", "svm" or
            "max-min". "auto" is quadratic for a row per item, and otherwise a random field.
        kernel: "linear", "rbf", "exponential", "laplacian" or a `Kernel`. "auto" blends several
            for the surrogates "auto" and "quadratic", and is linear for the rest.
        alpha: The penalty on half the squared weights, against the surrogate summed over items.
            By default it is set from the training data.
        regressor: A scikit-learn regressor to use in place of kernel ridge.
        n_landmarks: The most training rows that a kernel compares with.
        random_state: The seed that picks landmarks and held-out items.

    Attributes:
        loss_: The loss, over the classes, labels or tags of the training outputs.
        surrogate_: The surrogate that was used.
        classes_: For a loss on classes or levels: those, sorted. `predict_proba` follows them.

    Examples:
        >>> from adjudge.losses import F1
        >>> X, y = [[0], [1], [5], [6]], [{"cat"}, {"cat"}, {"dog"}, {"dog"}]
        >>> StructuredPredictor(F1()).fit(X, y).predict([[0.5], [5.5]])
        [{'cat'}, {'dog'}]
    """

    def __init__(
        self,
        loss: Any = None,
        surrogate: str = "auto",
        *,
        kernel: str | Kernel = "auto",
        alpha: float | None = None,
        regressor: Any = None,
        n_landmarks: int = 2000,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.surrogate = surrogate
        self.kernel = kernel
        self.alpha = alpha
        self.regressor = regressor
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from features and outputs, which may be partial, and a weight for each item."""
        settings, loss = self._settings(), any_loss(self.loss)
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None. Give one.")
        features, grids = inputs.read_features(self, X, loss, reset=True)
        self.in_parts_ = grids is not None
        self.surrogate_ = self.surrogate
        if self.surrogate == "auto":
            self.surrogate_ = "crf" if self.in_parts_ and self.regressor is None else "quadratic"

        named = loss.labels if isinstance(loss, SetLoss) else ()
        self.columns_ = columns_of(by_name(y, named))
        y = inputs.read_outputs(y, self.columns_)
        self.partial_ = read_partial(loss, y)
        self.loss_ = self.partial_.loss if self.partial_ else _bound(loss, y)
        if isinstance(self.loss_, ClassLoss):
            self.classes_ = np.sort(self.loss_.classes)
        embedding = self._embedding()
        targets = self.partial_.targets() if self.partial_ else _embed(embedding, y)
        table, layout = inputs.tabulate(embedding, targets, features.shape[0], grids)
        self.shape_ = tuple(layout.shapes[0])
        weights = None if sample_weight is None else sample_weights(sample_weight, len(layout))
        self.scorer_ = scorers.fit_scorer(
            features, table, layout, embedding, self.surrogate_, settings, self.partial_, weights
        )
        return self

    def predict(self, X: Any, loss: Any = None) -> Batch:
        """The best decision for each item; under another loss, if one is given."""
        target, decisions = self._decide(X, loss)
        if not isinstance(target, ClassLoss):
            return decisions
        return np.array(target.decisions, dtype=object if target.actions else None)[decisions]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Minus the mean loss, so that greater is better. Partial labels cost their infimum."""
        loss, decisions = self._decide(X, None)
        y = inputs.read_outputs(y.toarray() if sparse.issparse(y) else y, self.columns_)
        paid = _costs_paid(any_loss(self.loss), loss, decisions, y)
        return 0.0 - float(np.average(paid, weights=sample_weights(sample_weight, len(paid))))

    @available_if(_has_belief)
    def predict_belief(self, X: Any) -> Batch:
        """The estimated mean embedding of each item's truth, as `loss_` decodes it."""
        return self._belief(X, None)[1]

    @available_if(_has_belief)
    def expected_loss(self, X: Any, loss: Any = None) -> Floats:
        """An estimate of what each decision of `predict` will cost. It is no guarantee."""
        target, belief = self._belief(X, loss)
        risks = target.expected(target.decode(belief), belief)
        with suppress(InputError):  # a loss need not have a span
            return risks.clip(*target.span)
        return risks.clip(min=-np.inf if isinstance(target, Custom) else 0)

    @available_if(_has_belief)
    def lead(self, X: Any, loss: Any = None) -> Floats:
        """How much more the second-best decision is expected to cost than the best."""
        target, belief = self._belief(X, loss)
        if isinstance(target, Hamming):
            return np.abs(2 * belief - 1).min(axis=1) / belief.shape[1]
        if not isinstance(target, ClassLoss | Custom):
            raise InputError(f"{target!r} has too many decisions to compare. Use `expected_loss`.")
        risks = belief if isinstance(target, Custom) else target.risks(_masses(target, belief))
        ordered = np.sort(np.column_stack([risks, np.full(len(risks), np.inf)]), axis=1)
        return ordered[:, 1] - ordered[:, 0]

    @available_if(_has_belief)
    def predict_proba(self, X: Any) -> Batch:
        """The probability of each class, label or tag: the valid ones nearest to the belief."""
        check_is_fitted(self)
        loss = self.loss_
        if isinstance(loss, SetLoss):
            return self._belief(X, Hamming())[1].clip(0, 1)
        if isinstance(loss, SequenceLoss):
            chain, beliefs = self._belief(X, Chain())
            rows = np.concatenate([np.zeros((0, len(loss.tags))), *beliefs])
            return split(projection_for(chain)(rows), np.fromiter(map(len, beliefs), np.intp))
        if not isinstance(loss, ClassLoss):
            raise InputError(f"{loss!r} has no classes, labels or tags. Use `predict_belief`.")
        proba = _masses(loss, projection_for(loss)(self.predict_belief(X)))
        return proba[:, np.argsort(loss.classes)]

    def decision_function(self, X: Any) -> Batch:
        """The scores, shaped like the embedding, before they become a belief or a decision."""
        scores, layout = self._scores(X)
        return layout.batch(scores.table, ragged=self.in_parts_)

    def surrogate_loss(self, X: Any, y: Any) -> Floats:
        """What training minimises, for each item. `regret_bound` takes its excess."""
        scores = self._scores(X)[0]
        if self.partial_:
            raise InputError("The model learned from partial labels. Use `score` to measure it.")
        embedding, y = self._embedding(), inputs.read_outputs(y, self.columns_)
        grids = inputs.read_features(self, X, self.loss_, reset=False)[1]
        table, layout = inputs.tabulate(embedding, _embed(embedding, y), len(scores.table), grids)
        if table.shape != scores.table.shape:
            raise InputError("y differs in size from the training outputs. Give the same labels.")
        surrogate = surrogate_for(embedding, self.surrogate_)
        return surrogate(scores, surrogate.truth(table, layout))[0]

    def _settings(self) -> scorers.ScorerSettings:
        require_choice("surrogate", self.surrogate, ["auto", *SURROGATES])
        if not isinstance(self.kernel, Kernel):
            require_choice("kernel", self.kernel, ["auto", "linear", *FAMILIES])
        if self.alpha is not None and not (
            isinstance(self.alpha, Real) and 0 < float(self.alpha) < np.inf
        ):
            raise InputError(f"alpha is {self.alpha!r}. Give a positive number, or None.")
        require_count("n_landmarks", self.n_landmarks)
        if self.regressor is not None and self.surrogate not in ("auto", "quadratic"):
            raise InputError('A regressor fits squared error. Use surrogate="quadratic" with it.')
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        is_auto = self.surrogate == "auto"
        return scorers.ScorerSettings(
            self.kernel, self.alpha, self.n_landmarks, seed, self.regressor, is_auto
        )

    def _embedding(self) -> Loss:
        """The loss whose embedding the scores follow. A CRF has its own scores for the pairs."""
        if isinstance(self.loss_, ChainPairs) and self.surrogate_ == "crf":
            return Chain(**vars(self.loss_))
        return self.loss_

    def _scores(self, X: Any) -> tuple[Point, Layout]:
        check_is_fitted(self)
        features, grids = inputs.read_features(self, X, self.loss_, reset=False)
        if (grids is not None) != self.in_parts_:
            fitted = "position, cell or edge" if self.in_parts_ else "item"
            raise InputError(f"The model learned from features for each {fitted}. Give the same.")
        if grids is None:
            layout = Layout.by_item(features.shape[0], self.shape_)
        else:
            layout = inputs.layout_of(self._embedding(), grids)[0]
        return self.scorer_(features, layout), layout

    def _belief(self, X: Any, loss: Any) -> tuple[Loss, Batch]:
        """The loss to decide under, and the belief in its embedding."""
        scores, layout = self._scores(X)
        if self.partial_ and self.surrogate_ == "quadratic":
            raise InputError(
                "Partial labels show the best decision under the training loss, but not the "
                "probabilities. Call `predict` with no other loss, or train on whole outputs."
            )
        target, source = self.loss_ if loss is None else any_loss(loss), self._embedding()
        if isinstance(target, ChainPairs) and isinstance(source, Chain) and scores.pairs.size:
            return transfer(
                _pair_beliefs(source, scores, layout), ChainPairs(**vars(source)), target
            )
        surrogate = surrogate_for(source, self.surrogate_)
        table = surrogate.belief(scores, layout) if len(scores.table) else scores.table
        return transfer(layout.batch(table, ragged=self.in_parts_), source, target)

    def _decide(self, X: Any, loss: Any) -> tuple[Loss, Batch]:
        check_is_fitted(self)
        if self.partial_ and self.surrogate_ == "quadratic" and loss is None:
            return self.loss_, self.partial_.decide(self.decision_function(X))
        if loss is not None and self.surrogate_ in _MARGINS:
            raise InputError('Margin scores serve only their own loss. Use surrogate="auto".')
        target, belief = self._belief(X, loss)
        return target, target.decode(belief)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def _bound(loss: Loss, y: Any) -> Loss:
    if isinstance(loss, ClassLoss):
        return inputs.over_classes(loss, possible_classes(y)[0], y)
    return loss.for_truth(y)


def _embed(loss: Loss, y: Any) -> Batch:
    return loss.embed(
        inputs.class_codes(loss, possible_classes(y)[0]) if isinstance(loss, ClassLoss) else y
    )


def _masses(loss: ClassLoss, belief: Floats) -> Floats:
    return loss.masses(belief) if isinstance(loss, Absolute) else belief


def _pair_beliefs(loss: Chain, scores: Point, layout: Layout) -> list[Floats]:
    found = Chains(loss, constrained=True).posterior(scores, layout, by_position=True)
    lengths = layout.shapes[:, 0]
    firsts = starts_of(lengths)[lengths > 0]
    found.pairs[firsts] = found.tags[firsts, :, None] * np.eye(len(loss.tags))
    return split(found.pairs, lengths)


def _costs_paid(given: Loss, fitted: Loss, decisions: Batch, y: Any) -> Floats:
    """What decisions cost on test outputs, which may be partial or name what training lacked.

    `given` is the user's loss, and `fitted` the same over the training classes or labels.
    """
    loss = fitted
    if isinstance(fitted, ClassLoss) and isinstance(given, ClassLoss):
        seen = [*fitted.classes, *possible_classes(y)[0]]
        loss = wider = fitted if set(seen) == set(fitted.classes) else over_classes(given, seen)
        decisions = codes_of(fitted.decisions, wider.decisions, "classes")[decisions]
    if partial := read_partial(loss, y):
        return partial.costs(decisions)
    if isinstance(loss, Hamming) and isinstance(given, SetLoss) and loss.labels:
        loss = loss.over(dict.fromkeys(loss.labels + given.for_truth(y).labels))
    truth = class_codes(loss, possible_classes(y)[0]) if isinstance(loss, ClassLoss) else y
    if len(truth) != len(decisions):
        raise InputError(f"X has {len(decisions)} items and y {len(truth)}. Give one for each.")
    return loss(decisions, truth)

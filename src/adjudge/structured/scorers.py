"""Which learner suits a surrogate and a set of features, and the function that it fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from adjudge.errors import InputError
from adjudge.learners.targets import weight_parameter
from adjudge.losses import Absolute, Chain, Loss
from adjudge.losses.base import Floats
from adjudge.losses.batches import owners
from adjudge.structured.frank_wolfe import fit_margin
from adjudge.structured.kernels import Kernel
from adjudge.structured.layout import Layout, Point, Truth
from adjudge.structured.levels import blend_levels
from adjudge.structured.linear import fit_smooth
from adjudge.structured.margin import Margin
from adjudge.structured.partial import PartialLabels
from adjudge.structured.ridge import KernelBlend, KernelFeatures, fit_ridge
from adjudge.structured.smooth import PartialField, Surrogate
from adjudge.structured.spaces import Chains
from adjudge.structured.surrogates import surrogate_for

_WINDOW = 2  # positions on each side: the usual window of a tagger
_MIN_ROWS_TO_BLEND = 20  # fewer could not show which model of levels is best


@dataclass(frozen=True)
class ScorerSettings:
    kernel: str | Kernel
    alpha: float | None
    n_landmarks: int
    seed: int
    regressor: Any
    is_auto: bool  # the surrogate is "auto", which allows blending and stacking

    @property
    def ridge_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("kernel", "alpha", "n_landmarks", "seed")}


@dataclass(frozen=True)
class Scorer:
    """Scores from features, after an optional first stage."""

    last: Callable[[Any], Point]
    first: KernelFeatures | KernelBlend | None = None

    def __call__(self, features: Any, layout: Layout) -> Point:
        if isinstance(self.first, KernelBlend):
            return self.last(_with_neighbours(self.first(features).table, layout))
        return self.last(self.first(features) if self.first else features)


def fit_scorer(
    features: Any,
    table: Floats,
    layout: Layout,
    loss: Loss,
    name: str,
    settings: ScorerSettings,
    partial: PartialLabels | None,
    weights: Floats | None,
) -> Scorer:
    """Fit the named surrogate to a table of embedded outputs, with a weight for each item."""
    surrogate = surrogate_for(loss, name)
    if partial and name == "crf" and isinstance(loss, Chain):
        surrogate = PartialField(Chains(loss))
    elif partial and name != "quadratic":
        raise InputError(
            f'Partial labels cannot train "{name}". Use surrogate="auto", or fill in the missing '
            "values of y."
        )
    truth, kernel = replace(surrogate.truth(table, layout), weights=weights), settings.kernel
    tuning_targets = partial.tuning_targets if partial else None
    if weights is not None and not weights.all():
        truth, rows = truth.take(np.flatnonzero(weights))
        features = features[rows]
        tuning_targets = None if tuning_targets is None else tuning_targets[rows]
    if truth.weights is not None and settings.alpha is None:
        # The search for a penalty is scaled for items that weigh 1 on average.
        truth = replace(truth, weights=truth.weights / truth.weights.mean())
    if settings.regressor is not None:
        return fit_regressor(features, truth, settings.regressor)
    if name == "quadratic":
        has_levels = isinstance(loss, Absolute) and len(loss.classes) > 1 and not partial
        return fit_quadratic(features, truth, surrogate, settings, tuning_targets, has_levels)
    linear = kernel == "linear" or (kernel == "auto" and sparse.issparse(features))
    if settings.is_auto and isinstance(loss, Chain) and not linear:
        return fit_stacked(features, truth, surrogate, settings)
    return fit_by_descent(features, truth, surrogate, settings)


def fit_quadratic(
    features: Any,
    truth: Truth,
    surrogate: Surrogate,
    settings: ScorerSettings,
    tuning_targets: Floats | None,
    has_levels: bool,
) -> Scorer:
    if settings.kernel == "linear" or (
        # Nyström approximates sparse data poorly, and sparse features seldom need a kernel.
        settings.kernel == "auto"
        and sparse.issparse(features)
        and len(truth.table) > settings.n_landmarks
    ):
        return Scorer(fit_smooth(features, truth, surrogate, settings.alpha, settings.seed))
    ridge = fit_ridge(
        features,
        truth.table,
        truth.row_weights,
        **settings.ridge_options,
        tuning_targets=tuning_targets,
    )
    if (
        has_levels
        and settings.is_auto
        and settings.kernel == "auto"
        and len(ridge.measured) >= _MIN_ROWS_TO_BLEND
    ):
        return Scorer(blend_levels(features, truth, ridge, settings.seed))
    return Scorer(ridge.blend)


def fit_by_descent(
    features: Any, truth: Truth, surrogate: Surrogate, settings: ScorerSettings
) -> Scorer:
    lift = None
    if settings.kernel not in ("auto", "linear"):
        lift = KernelFeatures.fit(
            features, truth, settings.kernel, settings.n_landmarks, settings.seed
        )
        features = lift(features)
    fit: Any = fit_margin if isinstance(surrogate, Margin) else fit_smooth
    return Scorer(fit(features, truth, surrogate, settings.alpha, settings.seed), lift)


def fit_stacked(
    features: Any, truth: Truth, surrogate: Surrogate, settings: ScorerSettings
) -> Scorer:
    """Kernel ridge reads each position alone; a random field then weighs it with its neighbours.

    The field learns from leave-one-out beliefs, which are as noisy as those on new data will be.
    """
    shares = truth.table / truth.table.sum(axis=1, keepdims=True)  # partial labels allow several
    ridge = fit_ridge(
        features, shares, truth.row_weights, **settings.ridge_options, measure_all=True
    )
    beliefs = _with_neighbours(ridge.left_out, truth.layout)
    return Scorer(fit_smooth(beliefs, truth, surrogate, None, settings.seed), ridge.blend)


def _with_neighbours(rows: Floats, layout: Layout) -> Floats:
    """Each row beside those around it, with zeros beyond the ends of its sequence."""
    places = np.arange(len(rows)) + _WINDOW * (owners(layout.lengths) + 1)
    spaced = np.zeros((len(rows) + _WINDOW * (len(layout) + 1), rows.shape[1]))
    spaced[places] = rows
    return np.hstack([spaced[places + shift] for shift in range(-_WINDOW, _WINDOW + 1)])


@dataclass(frozen=True)
class RegressorScores:
    regressor: Any
    width: int

    def __call__(self, features: Any) -> Point:
        n_rows = features.shape[0]
        predicted = self.regressor.predict(features) if n_rows and self.width else []
        return Point.of(np.reshape(predicted, (n_rows, self.width)).astype(float))


def fit_regressor(features: Any, truth: Truth, regressor: Any) -> Scorer:
    if not hasattr(regressor, "__sklearn_tags__") or not is_regressor(regressor):
        raise InputError(f"{regressor!r} is not a regressor. Give one, such as a forest's.")
    for name, value in regressor.get_params().items():
        if isinstance(value, str) and value in ("absolute_error", "quantile"):
            raise InputError(
                f"With {name}={value!r} the regressor estimates a quantile, but a belief is a "
                "mean. Fit it by squared error."
            )
    targets, width, model = truth.table, truth.table.shape[1], clone(regressor)
    options = {} if truth.weights is None else {weight_parameter(model): truth.row_weights}
    if width > 1 and not get_tags(model).target_tags.multi_output:
        model = MultiOutputRegressor(model)
    if width:
        model.fit(features, targets if width > 1 else targets[:, 0], **options)
    return Scorer(RegressorScores(model, width))

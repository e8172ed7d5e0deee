"""Learning curves: the loss that matters, and the surrogate loss that was optimised."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.pipeline import Pipeline

from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError
from adjudge.losses import ClassLoss
from adjudge.losses.base import Floats
from adjudge.losses.values import Distance
from adjudge.study.curves import Curves
from adjudge.study.trials import Experiment, Trial

Measured = tuple[Floats, str, Floats]  # losses, the surrogate's name or "", surrogate losses


def learning_curves(
    estimators: Any,
    X: Any,
    y: ArrayLike,
    *,
    sizes: Iterable[int] | None = None,
    repeats: int = 20,
    loss: ClassLoss | str | ArrayLike | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Curves:
    """Train on growing, nested samples, and test on a fifth of the rows. Rows must be independent.

    Args:
        estimators: A classifier or a regressor, a list of them, or a mapping from names to them.
        X: Anything that the estimators accept, with a row for each item.
        y: The classes, or for regressors the numbers.
        sizes: Numbers of training rows. By default they halve from four fifths of the data.
        repeats: How many random splits to average over. All models share them.
        loss: Costs, a name or a loss. Models with probabilities then decide under it.
            Regressors take "squared", which is their default, or "absolute".
        confidence: For the intervals, and for flagging peaking and dipping.
        seed: Fixes the splits, and the seeds that the estimators leave open.
        n_jobs: How many repeats to run at once.
        progress: Whether to show a bar in a terminal or a notebook.

    Returns:
        The curves, which print as a table with the main comparisons.
    """
    alpha_of(confidence)
    if not isinstance(estimators, Mapping):
        estimators = _by_name(estimators if isinstance(estimators, list | tuple) else [estimators])
    if not estimators:
        raise InputError("There are no estimators. Give at least one.")
    experiment = Experiment(X, y, _distance(estimators, loss) or loss, repeats, seed)
    chosen = _sizes(sizes, max(len(experiment.classes), 1), experiment.n_pool)
    runs = experiment.run(partial(_run, experiment, estimators, chosen), n_jobs, progress)

    def gather(name: str, part: int) -> Floats:
        return np.array([[run[name, size][part] for run in runs] for size in chosen])

    kinds = {name: runs[0][name, chosen[0]][1] for name in estimators}
    return Curves(
        chosen,
        {name: gather(name, 0) for name in estimators},
        experiment.noise(),
        experiment.quantity,
        confidence,
        {name: (kind, gather(name, 2)) for name, kind in kinds.items() if kind},
    )


def _distance(estimators: Mapping[str, Any], loss: Any) -> Distance | None:
    """The loss on numbers, if these are regressors or the squared error was asked for."""
    tagged = {n: e for n, e in estimators.items() if isinstance(e, BaseEstimator)}
    name = loss.strip().lower() if isinstance(loss, str) else loss
    is_squared = isinstance(name, str) and name == "squared"
    if not is_squared and not any(map(is_regressor, tagged.values())):
        return None
    if classifiers := [n for n, estimator in tagged.items() if is_classifier(estimator)]:
        raise InputError(
            f"{classifiers[0]} is a classifier, but the curves are for numbers. Give only "
            "regressors, or only classifiers and a loss on classes."
        )
    if name is not None and not (isinstance(name, str) and name in ("squared", "absolute")):
        raise InputError("Regressors predict numbers. Give 'squared' or 'absolute' as `loss`.")
    return Distance(1 if name == "absolute" else 2)


def _by_name(estimators: Sequence[Any]) -> dict[str, Any]:
    named = {type(_last_step(estimator)).__name__: estimator for estimator in estimators}
    if len(named) < len(estimators):
        raise InputError("Two estimators are of one kind. Name them: {name: estimator, ...}.")
    return named


def _sizes(sizes: Iterable[int] | None, n_classes: int, n_pool: int) -> tuple[int, ...]:
    if sizes is None:
        halvings = (n_pool >> step for step in range(10))
        sizes = [n_pool, n_pool // 2, *(n for n in halvings if n >= max(10, 3 * n_classes))]
    chosen = sorted(set(sizes))
    if len(chosen) < 2 or not all(n == int(n) and n_classes <= n <= n_pool for n in chosen):
        raise InputError(
            f"The sizes are {chosen}. Give at least two whole numbers of rows, from {n_classes} "
            f"to {n_pool}. Any classes need a row each, and the other rows are for testing."
        )
    return tuple(map(int, chosen))


def _run(
    experiment: Experiment, estimators: Mapping[str, Any], sizes: tuple[int, ...], trial: Trial
) -> dict[tuple[str, int], Measured]:
    measured = {}
    for name, estimator in estimators.items():
        for size in sizes:
            try:
                model = experiment.fit(estimator, trial.pool[:size], trial.seed)
                losses = experiment.losses(model, trial.test)
            except ValueError as error:
                raise InputError(f"{name} failed with {size} training rows. {error}") from error
            measured[name, size] = losses, *_surrogate(experiment, model, trial)
    return measured


def _surrogate(experiment: Experiment, model: Any, trial: Trial) -> tuple[str, Floats]:
    """Log loss where there are probabilities; otherwise the model's own, squared or hinge loss."""
    if isinstance(experiment.loss, Distance):
        return "", np.empty(0)
    codes, last = experiment.codes[trial.test], _last_step(model)
    if hasattr(model, "predict_proba"):
        right = experiment.proba(model, trial.test)[np.arange(len(codes)), codes]
        return "log loss", -np.log(np.maximum(right, 1e-15))
    X = experiment.rows(trial.test)
    if hasattr(last, "surrogate_loss"):
        X = model[:-1].transform(X) if last is not model and len(model) > 1 else X
        return "surrogate loss", last.surrogate_loss(X, experiment.classes[codes])
    if not hasattr(model, "decision_function"):
        return "", np.empty(0)
    scores = model.decision_function(X).reshape(len(codes), -1)
    signs = 2 * np.eye(len(experiment.classes))[codes] - 1
    shortfall = 1 - scores * signs[:, -scores.shape[1] :]
    if isinstance(last, RidgeClassifier | RidgeClassifierCV):
        return "squared loss", (shortfall**2).sum(axis=1)
    return "hinge loss", np.maximum(shortfall, 0).sum(axis=1)


def _last_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model

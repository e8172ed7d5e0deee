"""Learning curves: the loss that matters, and the surrogate loss that was optimised."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.pipeline import Pipeline

from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError
from adjudge.losses import ClassLoss
from adjudge.losses.base import Floats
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
        estimators: A classifier, a list of them, or a mapping from names to classifiers.
        X: Anything that the classifiers accept, with a row for each item.
        y: The classes.
        sizes: Numbers of training rows. By default they halve from four fifths of the data.
        repeats: How many random splits to average over. All models share them.
        loss: Costs, a name or a loss. Models with probabilities then decide under it.
        confidence: For the intervals, and for flagging peaking and dipping.
        seed: Fixes the splits, and the seeds that the classifiers leave open.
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
    experiment = Experiment(X, y, loss, repeats, seed)
    chosen = _sizes(sizes, len(experiment.classes), experiment.n_pool)
    runs = experiment.run(partial(_run, experiment, estimators, chosen), n_jobs, progress)

    def gather(name: str, part: int) -> Floats:
        return np.array([[run[name, size][part] for run in runs] for size in chosen])

    kinds = {name: runs[0][name, chosen[0]][1] for name in estimators}
    return Curves(
        chosen,
        {name: gather(name, 0) for name in estimators},
        experiment.noise(),
        "error" if loss is None else "mean cost",
        confidence,
        {name: (kind, gather(name, 2)) for name, kind in kinds.items() if kind},
    )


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
            f"(one for each class) to {n_pool} (the rest are for testing)."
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

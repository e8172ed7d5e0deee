"""Between the user's classes and integer codes, for estimators that learn from features."""

from collections.abc import Collection, Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d, has_fit_parameter, validate_data

from adjudge.errors import InputError
from adjudge.losses import Absolute, ClassLoss, Costs, as_loss
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import ranks_of, starts_of
from adjudge.losses.checks import codes_of, plain


def encode(y: Any, remedy: str = "Add rows of another class.") -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each row's position among them."""
    y = column_or_1d(y, warn=True)
    if (missing := pd.isna(y)).any():
        raise InputError(f"Row {missing.argmax()} has no class. Give it one, or leave it out.")
    if y.dtype == object and len(kinds := {isinstance(value, str) for value in set(y)}) > 1:
        raise InputError("The classes mix text and numbers. Give them all as one or the other.")
    if y.dtype == object and kinds == {False}:
        y = np.array(y.tolist())
    if (kind := type_of_target(y, input_name="y")) not in ("binary", "multiclass"):
        raise InputError(f"Unknown label type: {kind}. Give y a class for each row.")
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"The rows have at most one class: {classes.tolist()}. {remedy}")
    return classes, codes


def as_numbers(values: Any, what: str) -> Floats:
    """A finite number for each row."""
    cells = column_or_1d(values)
    numbers = np.asarray(pd.to_numeric(cells, errors="coerce"), dtype=float)
    if not (finite := np.isfinite(numbers)).all():
        raise InputError(
            f"Row {finite.argmin()} of {what} is {cells.tolist()[finite.argmin()]!r}, but this "
            "loss is on numbers. Give a finite number, or leave the row out."
        )
    return numbers


def split_unlabelled(
    estimator: Any, X: Any, y: Any, **checks: Any
) -> tuple[Any, Ints, Any, NDArray[Any]]:
    """Labelled rows, their codes, the rows whose class is -1, None or NaN, and the classes."""
    known, unknown = find_unlabelled(y)
    X = validate_data(estimator, X, **checks)
    require_rows(X.shape[0], len(unknown))
    classes, codes = encode(known, "Label rows of a second class; -1 means unlabelled.")
    return X[~unknown], codes, X[unknown], classes


def find_unlabelled(y: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The classes that are given, and which rows have -1, None or NaN instead."""
    if isinstance(y, list):  # NumPy would turn a -1 or NaN among words into a word
        y = np.array(y, dtype=object)
    y = column_or_1d(y, warn=True)
    unknown = pd.isna(y) | pd.Series(y).isin([-1, "-1"]).to_numpy()
    return np.array(y[~unknown].tolist()) if y.dtype == object else y[~unknown], unknown


def as_probabilities(proba: ArrayLike, what: str) -> Floats:
    """A matrix whose rows are distributions."""
    proba = np.asarray(proba, dtype=float)
    if proba.ndim != 2:
        raise InputError(f"{what} have the shape {proba.shape}. Give rows × classes.")
    valid = (proba >= 0).all(axis=1) & np.isclose(proba.sum(axis=1), 1, atol=0.02)
    if not valid.all():
        raise InputError(
            f"{what} in row {valid.argmin()} are {proba[valid.argmin()].tolist()}. "
            "Give each row non-negative numbers that sum to 1."
        )
    return proba / proba.sum(axis=1, keepdims=True)


def loss_over(given: Any, classes: Any) -> ClassLoss:
    """The loss for sorted classes. Levels that are words keep their declared order."""
    loss = as_loss(given)
    if not isinstance(loss, Absolute) or all(isinstance(name, Real) for name in classes):
        return loss.over(classes)
    if not loss.classes:
        require_levels(classes)
    loss = loss if loss.classes else loss.over(classes)
    levels = loss.levels[codes_of(classes, loss.classes, "classes")]
    return Costs(np.abs(levels[:, None] - levels), classes=classes)


def decision_values(loss: ClassLoss, classes: NDArray[Any]) -> NDArray[Any]:
    """What `predict` returns for each decision code; in the classes' own dtype if possible."""
    return np.array(loss.decisions, dtype=object) if loss.actions else classes


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise InputError(f"No {name} is named {value!r}. Use one of {list(choices)}.")


def rank_within_class(codes: Ints) -> Ints:
    """How many earlier rows have the same class as each row."""
    return ranks_of(codes) - starts_of(np.bincount(codes))[codes]


def codes_in(y: Any, classes: NDArray[Any]) -> Ints:
    """Each row's position among the given classes."""
    y = column_or_1d(y)
    codes = pd.Index(classes).get_indexer(y)
    if (codes < 0).any():
        raise InputError(
            f"Row {codes.argmin()} has the class {y.tolist()[codes.argmin()]!r}, which is not "
            f"among {classes.tolist()}. Correct it, or list it as a class."
        )
    return codes


def require_levels(classes: Any) -> None:
    """Sorted classes are a scale if they are numbers, or only two."""
    if len(classes) > 2 and not all(isinstance(name, Real) for name in classes):
        raise InputError(
            f"The order of the levels {list(plain(classes))} is not known. List them from lowest "
            "to highest: Absolute(classes=[...])."
        )


def count_rows(X: Any) -> int:
    """Sparse matrices have no length, and lists no shape."""
    return (
        X.shape[0] if getattr(X, "shape", ()) else len(X if isinstance(X, Sized) else np.asarray(X))
    )


def sample_weights(given: ArrayLike | None, n_rows: int) -> Floats:
    """A weight for each row, from None, one number or an array."""
    weights = np.asarray(1.0 if given is None else given, dtype=float)
    if weights.shape not in ((), (n_rows,)):
        raise InputError(f"sample_weight has the shape {weights.shape}. Give {n_rows:,} numbers.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(
            "sample_weight is negative, not finite or all zero. Give weights of 0 or more, with "
            "at least one non-zero number."
        )
    return np.full(n_rows, weights)


def weight_parameter(estimator: Any) -> str:
    """The argument by which an estimator's `fit` takes weights, for a pipeline's last step."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_parameter(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight. Use an estimator that does, or "
            "leave the weights out."
        )
    return "sample_weight"


def require_rows(n_rows: int, n_targets: int) -> None:
    if n_rows != n_targets:
        raise InputError(f"X has {n_rows} rows and y has {n_targets}. Give y a value for each.")


def require_count(name: str, value: int, least: int = 1) -> None:
    if not (isinstance(value, Integral) and value >= least):
        raise InputError(f"{name} is {value!r}. Give a whole number, at least {least}.")


def require_estimator(name: str, value: Any) -> None:
    if isinstance(value, type) or not hasattr(value, "fit"):
        raise InputError(f"{name} is {value!r}. Give an estimator, such as LogisticRegression().")


def require_non_negative(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 <= value < np.inf):
        raise InputError(f"{name} is {value!r}. Give a finite number, zero or more.")

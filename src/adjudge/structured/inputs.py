"""Users' features and outputs, checked and laid out as tables."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from adjudge.errors import InputError
from adjudge.learners.targets import require_levels
from adjudge.losses import Absolute, Alignment, ChainPairs, ClassLoss, Costs, Loss, SpanningTree
from adjudge.losses.base import Batch, Floats, Ints
from adjudge.losses.batches import join
from adjudge.losses.chains import SequenceLoss
from adjudge.losses.checks import by_name, codes_of, distinct, require
from adjudge.structured.layout import Layout

IN_PARTS = (SequenceLoss, Alignment, SpanningTree)  # can have features for each part of an item
_MOST_FRACTIONS = 101  # classes; a scale in hundredths has that many


def read_features(estimator: Any, X: Any, loss: Loss, *, reset: bool) -> tuple[Any, Ints | None]:
    """A matrix of features and, if its rows are parts of items, each item's grid of parts."""
    grids = None
    try:
        if isinstance(loss, IN_PARTS) and _has_parts(X):
            X, grids = _stack(list(X), 2 if isinstance(loss, Alignment) else 1)
        checks = {"accept_sparse": "csr", "dtype": float, "ensure_min_samples": int(reset)}
        if grids is not None and not len(grids):
            return check_array(
                np.zeros((0, getattr(estimator, "n_features_in_", 1))), **checks
            ), grids
        return validate_data(estimator, X, reset=reset, **checks), grids
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"The features cannot be used. {error}") from error
    except TypeError as error:
        raise InputError(
            f"The features are not numbers ({error}). Turn dictionaries into sparse rows with "
            "scikit-learn's DictVectorizer."
        ) from error


def read_outputs(y: Any, columns: tuple[Any, ...]) -> Any:
    """The outputs; in a frame, with its columns matched by name and pandas' NA as None."""
    y = by_name(y, columns)
    if isinstance(y, pd.DataFrame) and y.isna().any(axis=None):
        return y.to_numpy(dtype=object, na_value=None)
    return y


def layout_of(loss: Loss, grids: Ints) -> tuple[Layout, int]:
    """The layout of items with a row for each part, and the width of a row's embedding."""
    per_part: tuple[int, ...] = ()
    if isinstance(loss, SequenceLoss):
        per_part = (len(loss.tags),) * (2 if isinstance(loss, ChainPairs) else 1)
    shapes = np.column_stack([grids, np.full((len(grids), len(per_part)), per_part, dtype=np.intp)])
    return Layout(grids.prod(axis=1), shapes), int(np.prod(per_part))


def tabulate(loss: Loss, embedded: Batch, n_rows: int, grids: Ints | None) -> tuple[Floats, Layout]:
    """The embedded outputs as a table with a row for each row of features."""
    n_items = n_rows if grids is None else len(grids)
    if len(embedded) != n_items:
        raise InputError(f"X has {n_items} items and y has {len(embedded)}. Give y one for each.")
    values, shapes = join(embedded, np.ndim(embedded[0]), "outputs of one kind")
    if grids is None:
        form = "outputs of one size, or an array of features for each position, cell or edge"
        require(shapes == shapes[0], "differs in size from the first", form)
        return values.reshape(n_items, -1), Layout.by_item(n_items, tuple(shapes[0]))
    layout, width = layout_of(loss, grids)
    form = "a row of features for each position, cell or edge"
    require(shapes == layout.shapes, "has features that do not match its output in size", form)
    return values.reshape(-1, width), layout


def column(y: Any) -> list[Any]:
    """One entry for each item."""
    if getattr(y, "ndim", 1) == 2:
        if y.shape[1] != 1:
            raise InputError(
                f"y has {y.shape[1]} columns, but this loss takes one class for each item. For "
                "sets use F1() or Hamming(), and for rankings Kendall()."
            )
        y = np.asarray(y)[:, 0]
    return y.tolist() if hasattr(y, "tolist") else list(y)


def over_classes(loss: ClassLoss, seen: Iterable[Any], y: Any = None) -> ClassLoss:
    """The loss over its own classes, or else over those in use."""
    if loss.classes:
        return loss
    categorical = getattr(y, "dtype", None)
    if getattr(categorical, "ordered", False):
        return loss.over(y.dtype.categories)
    classes = distinct(seen, "classes")
    if isinstance(loss, Absolute):
        require_levels(classes)
    if len(classes) > _MOST_FRACTIONS and any(isinstance(c, float) and c % 1 for c in classes):
        raise InputError(
            f"The {len(classes)} classes look continuous. Round them to a few levels, or use a "
            "regressor."
        )
    if isinstance(loss, Costs):
        rows = range(len(loss.matrix))  # so that a fold may lack a rare class
        if all(isinstance(name, Integral) and name in rows for name in classes):
            return loss.over(classes if len(classes) == len(rows) else rows)
    return loss.over(classes)


def class_codes(loss: ClassLoss, values: Iterable[Any]) -> Ints:
    return codes_of(values, loss.classes, "classes")


def _has_parts(X: Any) -> bool:
    if sparse.issparse(X) or getattr(X, "ndim", 1) == 2:
        return False
    first = next(iter(X), None)
    return first is None or np.ndim(first) >= 2 or not np.size(first)


def _stack(items: list[Any], n_axes: int) -> tuple[Any, Ints]:
    items = [item if sparse.issparse(item) else np.asarray(item) for item in items]
    form = f"an array of {'rows × columns' if n_axes == 2 else 'parts'} × features for each item"
    width = max((item.shape[-1] for item in items if item.ndim), default=0)
    items = [np.zeros((0, width)) if item.shape == (0,) else item for item in items]
    require(np.array([item.ndim == n_axes + 1 for item in items], bool), "is misshapen", form)
    shapes = np.array([item.shape for item in items], dtype=np.intp).reshape(-1, n_axes + 1)
    require(shapes[:, -1] == width, f"has fewer than {width} features", "all the same features")
    if any(map(sparse.issparse, items)):
        return sparse.vstack(items, format="csr"), shapes[:, :-1]
    rows = [item.reshape(-1, width) for item in items]
    return np.concatenate(rows) if rows else None, shapes[:, :-1]

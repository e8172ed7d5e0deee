"""Checks on users' outputs and beliefs that several output spaces share."""

from collections.abc import Iterable, Sized
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Batch, Floats, Ints


def plain(values: Iterable[Any]) -> tuple[Any, ...]:
    """The values, with NumPy's scalars turned into Python's."""
    return tuple(value.item() if isinstance(value, np.generic) else value for value in values)


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN or pandas' NA."""
    same = value == value
    return value is None or not (same is True or same is np.True_)


def distinct(values: Iterable[Any], what: str) -> tuple[Any, ...]:
    """The sorted distinct names among the values."""
    try:
        names = plain(set(values))
        if not any(map(is_missing, names)):
            return tuple(sorted(names))
    except TypeError as error:
        raise InputError(
            f"The {what} are of mixed or nested kinds. Give them all as text or all as numbers."
        ) from error
    raise InputError(f"Some {what} are missing (None or NaN). Fill them in, or drop those items.")


def codes_of(values: Iterable[Any], names: Iterable[Any], what: str) -> Ints:
    """The position of each value among the names."""
    position = {name: code for code, name in enumerate(names)}
    try:
        return np.fromiter(map(position.__getitem__, values), dtype=np.intp)
    except KeyError as error:
        raise InputError(
            f"{plain(error.args)[0]!r} is not among the {what} {list(position)}. "
            f"Correct it, or add it to the loss's `{what}`."
        ) from None
    except TypeError as error:
        raise InputError(f"The {what} are nested. Give each as one name or number.") from error


def numbers(batch: Batch, form: str) -> Floats:
    """A matrix with a row per item. `form` tells the user what each row should be."""
    try:
        matrix = np.asarray(batch.toarray() if hasattr(batch, "toarray") else batch, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected rows of numbers, equally long. Give {form}.") from error
    if matrix.shape == (0,):
        return matrix.reshape(0, 0)
    if matrix.ndim != 2:
        raise InputError(f"Expected a row per item, but the shape is {matrix.shape}. Give {form}.")
    return matrix


def columns_of(batch: Batch) -> tuple[Any, ...]:
    """A frame's column names; none for anything else."""
    return plain(batch.columns) if hasattr(batch, "to_numpy") and hasattr(batch, "columns") else ()


def by_name(batch: Batch, names: tuple[Any, ...]) -> Batch:
    """A frame whose columns are these names, in their order. Anything else stays as it is."""
    columns = columns_of(batch)
    return batch[list(names)] if columns != names and set(columns) == set(names) else batch


def require(fine: NDArray[np.bool_], fault: str, form: str) -> None:
    """Name the first item that is not fine."""
    if not fine.all():
        raise InputError(f"Item {np.argwhere(~fine)[0, 0]} {fault}. Give {form}.")


def finite(belief: Batch) -> Floats:
    """The belief as a matrix that a decoder can use."""
    matrix = numbers(belief, "a belief for each item")
    if not np.isfinite(matrix).all():
        row = np.flatnonzero(~np.isfinite(matrix).all(axis=1))[0]
        raise InputError(f"The belief in row {row} is not finite. Replace its NaN or infinity.")
    return matrix


def same_count(decisions: Sized, truth: Sized) -> None:
    if len(decisions) != len(truth):
        raise InputError(
            f"There are {len(decisions)} decisions for {len(truth)} items. Give one for each."
        )


def same_sizes(decided: Ints, true: Ints) -> None:
    """Check that two batches agree in the length, or shape, of every item."""
    same_count(decided, true)
    require(decided == true, "differs in size from its decision", "both the same size")


def check_cutoff(k: int, n_labels: float = np.inf) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k is {k!r}. Give a whole number, 1 or more.")
    if k > n_labels:
        raise InputError(f"k is {k}, but there are only {n_labels} labels. Lower k.")


def side_of_pairs(n_pairs: int) -> int:
    """The m with m(m-1)/2 pairs."""
    side = round((1 + (1 + 8 * n_pairs) ** 0.5) / 2)
    if side * (side - 1) != 2 * n_pairs:
        raise InputError(
            f"{n_pairs} numbers are not one for each pair of any number of things. "
            "Give the pairs i < j in the order of numpy.triu_indices."
        )
    return side

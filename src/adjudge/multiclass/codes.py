"""Codes: classes × classifiers matrices saying which side, +1, -1 or none, each class is on.

See Dietterich and Bakiri (1995), and for codes with zeros Allwein, Schapire and Singer (2000).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from adjudge.errors import InputError
from adjudge.learners.targets import require_choice, require_count
from adjudge.losses.base import Floats, Ints

CODES = ("all-pairs", "one-vs-all", "complete", "dense", "sparse")
_MOST_CLASSES_COMPLETE, _MOST_CLASSES_PAIRED = 12, 200
_DRAWS = 200
FLOOR = 1e-12


def make_code(code: str | ArrayLike, n_classes: int, *, seed: Any = 0) -> Floats:
    """The named code, or the user's own after checking it.

    Args:
        code: "all-pairs", "one-vs-all", "complete", "dense", "sparse", or a matrix.
        n_classes: The number of rows.
        seed: Fixes the random codes, "dense" and "sparse".

    Returns:
        Classes × classifiers: +1 or -1 for the side that a class is on, and 0 if it is left out.

    Examples:
        >>> make_code("all-pairs", 3).astype(int).tolist()
        [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
    """
    if not isinstance(code, str):
        matrix = check_code(code)
        if len(matrix) != n_classes:
            raise InputError(
                f"The code has {len(matrix)} rows, but there are {n_classes} classes. "
                "Give it a row for each class, in sorted order."
            )
        return matrix
    require_choice("code", code, CODES)
    require_count("n_classes", n_classes, 2)
    if code == "all-pairs" and n_classes > _MOST_CLASSES_PAIRED:
        raise InputError(
            f"All pairs of {n_classes:,} classes are too many; the limit is {_MOST_CLASSES_PAIRED} "
            'classes. Use the code "sparse" or "one-vs-all".'
        )
    identity = np.eye(n_classes)
    if code == "all-pairs" or n_classes == 2:
        first, second = np.triu_indices(n_classes, 1)
        return identity[:, first] - identity[:, second]
    if code == "one-vs-all":
        return 2 * identity - 1
    if code == "complete":
        return _complete(n_classes)
    rng = check_random_state(seed)
    draws = (_random(n_classes, code == "sparse", rng) for _ in range(_DRAWS))
    best = max(draws, key=lambda drawn: (not _unopposed(drawn).size, least_distance(drawn)))
    # Among hundreds of classes, every draw leaves some pairs that no column sets apart.
    first, second = _unopposed(best).T
    return np.hstack([best, identity[:, first] - identity[:, second]])


def least_distance(code: ArrayLike) -> float:
    """The distance between the two closest rows of `code`; a zero on either side counts a half."""
    code = np.asarray(code, dtype=float)
    agreement = (code @ code.T)[np.triu_indices(len(code), 1)]
    return float(code.shape[1] - agreement.max()) / 2


def check_code(code: ArrayLike) -> Floats:
    matrix = np.asarray(code)
    if matrix.ndim != 2 or not matrix.size or not np.isin(matrix, (-1, 0, 1)).all():
        raise InputError(
            "The code must be a classes × classifiers matrix of +1, -1 and 0. "
            "`make_code` builds the named ones."
        )
    matrix = matrix.astype(float)
    if not (two_sided := _two_sided(matrix)).all():
        raise InputError(
            f"Column {two_sided.argmin()} of the code has only one side. Give it a +1 and a -1; "
            "a 0 leaves a class out."
        )
    if (pairs := _unopposed(matrix)).size:
        raise InputError(
            f"No column of the code sets row {pairs[0, 0]} against row {pairs[0, 1]}. "
            "Add one where their signs are opposite."
        )
    return matrix


def _two_sided(code: Floats) -> Any:
    return (code > 0).any(axis=0) & (code < 0).any(axis=0)


def _unopposed(code: Floats) -> Any:
    opposed = np.maximum(code, 0) @ np.minimum(code, 0).T
    return np.argwhere(np.triu(opposed + opposed.T == 0, 1))


def _complete(n_classes: int) -> Floats:
    if n_classes > _MOST_CLASSES_COMPLETE:
        raise InputError(
            f"The complete code doubles with each class, and stops at {_MOST_CLASSES_COMPLETE} "
            f'classes; there are {n_classes}. Use "dense", a random part of it.'
        )
    splits = np.arange(1, 2 ** (n_classes - 1))
    return 1.0 - 2 * (splits >> np.arange(n_classes)[::-1, None] & 1)


def _random(n_classes: int, sparse: bool, rng: np.random.RandomState) -> Floats:
    """Random two-sided columns, no two of them equal or opposite."""
    possible = (3**n_classes + 1) // 2 - 2**n_classes if sparse else 2 ** (n_classes - 1) - 1
    wanted = min(math.ceil((15 if sparse else 10) * math.log2(n_classes)), possible)
    columns: dict[tuple[int, ...], None] = {}
    while len(columns) < wanted:
        drawn = rng.choice([-1, 0, 0, 1] if sparse else [-1, 1], (n_classes, 2 * wanted))
        drawn = drawn[:, _two_sided(drawn)]
        drawn *= drawn[(drawn != 0).argmax(axis=0), np.arange(drawn.shape[1])]
        columns |= dict.fromkeys(map(tuple, drawn.T.tolist()))
    return np.array(list(columns)[:wanted], dtype=float).T


def check_outputs(outputs: ArrayLike, n_columns: int) -> Floats:
    outputs = np.asarray(outputs, dtype=float)
    if outputs.ndim != 2 or outputs.shape[1] != n_columns:
        raise InputError(
            f"The outputs have the shape {outputs.shape}. Give a row for each item and a column "
            f"for each of the code's {n_columns} classifiers."
        )
    if not (valid := (outputs >= 0) & (outputs <= 1)).all():
        row, column = np.argwhere(~valid)[0]
        raise InputError(
            f"The output at [{row}, {column}] is {outputs[row, column]}. Give each classifier's "
            "probability of its +1 side; pass margins through a sigmoid first."
        )
    return outputs


def check_weights(weights: ArrayLike | None, n_columns: int) -> Floats:
    weights = np.ones(n_columns) if weights is None else np.asarray(weights, dtype=float)
    if weights.shape != (n_columns,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"Give {n_columns} non-negative weights, one for each classifier.")
    return weights


def check_truth(y: ArrayLike, n_rows: int, n_classes: int) -> Ints:
    y = np.asarray(y)
    if not n_rows or y.shape != (n_rows,) or not np.isin(y, np.arange(n_classes)).all():
        raise InputError(
            f"y must give each of the {n_rows} rows of outputs its class as a row of the code: "
            f"a number from 0 to {n_classes - 1}."
        )
    return y.astype(np.intp)

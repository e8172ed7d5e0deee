"""Checks on what the decoders are given."""

import numpy as np
from numpy.typing import ArrayLike

from adjudge.errors import InputError
from adjudge.losses.base import Floats, Ints

FLOOR = 1e-12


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

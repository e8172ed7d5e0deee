"""Cells as the few types that every format knows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.votes.column import as_values
from adjudge.votes.ids import id_text

Batch = Mapping[str, Any]  # arrays, lists or columns that are coded


def python_values(cells: NDArray[Any]) -> list[Any]:
    """Values as Python's, where a single-precision 0.1 stays 0.1."""
    narrow = cells.dtype.kind == "f" and cells.itemsize < 8
    return as_values(cells.astype(str).astype(float) if narrow else cells)


def plain_value(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if value is None or isinstance(value, str | int | float) else id_text(value)

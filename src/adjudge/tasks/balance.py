"""What users give as `class_balance`, as a share for each class."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Floats
from adjudge.votes import Codebook
from adjudge.votes.frames import is_pandas_series
from adjudge.votes.wording import listing, quoted

ClassBalance = Mapping[Any, float] | Iterable[float]

_EXAMPLE = "such as {'spam': 0.02, 'ham': 0.98}"


def class_shares(balance: ClassBalance | None, classes: NDArray[Any]) -> Floats | None:
    """Shares that sum to 1. Counts will do, and a mapping of fractions may leave one class out.

    >>> class_shares({"spam": 0.25}, np.array(["ham", "spam"]))
    array([0.75, 0.25])
    """
    if balance is None:
        return None
    names, stated = classes.tolist(), _by_class(balance, classes.tolist())
    shares = np.full(len(names), np.nan)
    for (name, share), code in zip(stated.items(), Codebook(names).lookup([*stated]), strict=True):
        if code < 0:
            raise InputError(
                f"`class_balance` names {quoted(name)}, but the classes are {listing(names, 10)}. "
                "Name one of those, or list it in `classes`."
            )
        if not isinstance(share, Real) or not 0 <= float(share) < math.inf:
            raise InputError(
                f"`class_balance` gives {quoted(name)} the share {share!r}. Give 0 or more."
            )
        if not np.isnan(shares[code]):
            raise InputError(f"`class_balance` names {quoted(names[code])} twice. Give it once.")
        shares[code] = share
    is_missing, total = np.isnan(shares), np.nansum(shares)
    if is_missing.sum() > (total < 1):
        raise InputError(
            f"`class_balance` has no share for {listing(classes[is_missing].tolist(), 10)}. "
            "Give each class its share, or give fractions for all the classes but one."
        )
    shares[is_missing] = 1 - total
    if np.count_nonzero(shares) < 2:
        raise InputError(f"`class_balance` needs two classes with a share above 0, {_EXAMPLE}.")
    return shares / shares.sum()


def _by_class(balance: Any, classes: list[Any]) -> dict[Any, Any]:
    if isinstance(balance, Mapping) or is_pandas_series(balance):
        return dict(balance)
    if isinstance(balance, list | tuple | np.ndarray) and np.shape(balance) == (len(classes),):
        return dict(zip(classes, balance, strict=True))
    raise InputError(
        f"`class_balance` must map each class to its share, {_EXAMPLE}, or list "
        f"{len(classes)} shares in the order {listing(classes, 10)}."
    )

"""The classes in order, and the code of each value that votes and gold may hold."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import as_values, objects, typed
from adjudge.votes.limits import MAX_CLASSES
from adjudge.votes.options import as_list
from adjudge.votes.several import choices
from adjudge.votes.spelling import SPECIAL, class_key, class_keys
from adjudge.votes.wording import NO_CLASSES, listing, quoted

ABSTAINS, UNLISTED = -1, -2


class Codebook:
    """The classes in order, and the code of any spelling of one.

    >>> Codebook(["ham", "spam"], abstain="?").lookup(["SPAM", "?", "n/a", "eggs"]).tolist()
    [1, -1, -1, -2]
    """

    def __init__(self, classes: Iterable[Any], abstain: Any = None) -> None:
        values = as_list(classes)
        if isinstance(classes, str):
            raise InputError(f"`classes` is the one text {quoted(classes)}. Give a list of them.")
        check_class_count(len(values))
        keys = [class_key(value) for value in values]
        if not all(isinstance(key, Hashable) and key != "" for key in keys):
            raise InputError("`classes` holds a blank or a list. Give each a name or a number.")
        if twice := [value for value, count in Counter(values).items() if count > 1]:
            raise InputError(f"`classes` lists {listing(twice)} twice. List each class once.")
        self.abstain = as_list(abstain)
        self._abstain = class_keys(self.abstain)
        if both := [value for value, key in zip(values, keys, strict=True) if key in self._abstain]:
            raise InputError(f"{listing(both)} is in both `classes` and `abstain`. Choose one.")
        self.classes = typed(values)
        # Listing both "a" and "A" keeps them apart: then only the exact spelling matches.
        shared = Counter(keys)
        self._exact = {value: code for code, value in enumerate(values)}
        self._loose = {key: code for code, key in enumerate(keys) if shared[key] == 1}

    def lookup(self, values: Iterable[Any]) -> NDArray[np.intp]:
        """For each value its class code, or ABSTAINS, or UNLISTED."""
        return np.array([self._code(value) for value in values], np.intp)

    def members(self, value: Any) -> NDArray[np.intp]:
        """The classes that a vote for several stands for; none where the value is no such vote."""
        names, negated = choices(value) or ([], False)
        codes = np.unique(self.lookup(names))
        if not len(codes) or codes[0] < 0:
            return codes[:0]
        return np.delete(np.arange(len(self.classes)), codes) if negated else codes

    def widened(self, values: Sequence[Any]) -> "Codebook":
        """The same, with further codes for exactly these values."""
        wider = copy(self)
        wider.classes = objects([*as_values(self.classes), *values])
        wider._exact = self._exact | {v: len(self.classes) + at for at, v in enumerate(values)}
        return wider

    def _code(self, value: Any) -> int:
        if value in self._exact:
            return self._exact[value]
        key = class_key(value)
        return self._loose.get(
            key, ABSTAINS if key in SPECIAL or key in self._abstain else UNLISTED
        )


class Numbered(Codebook):
    """Answers that are their own codes."""

    def __init__(self, classes: NDArray[Any]) -> None:
        self.classes, self.abstain = classes, []

    def lookup(self, values: Iterable[Any]) -> NDArray[np.intp]:
        return np.fromiter(values, np.intp)


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"There are {count:,} different labels, and the limit is {MAX_CLASSES:,} classes. If "
            "they are text or ids, name the columns of votes with `sources` or `label`.",
            NO_CLASSES,
        )


def listed_classes(classes: Iterable[Any] | None) -> list[Any] | None:
    """The user's `classes`, checked."""
    if classes is None:
        return None
    if not isinstance(classes, Iterable) or not (listed := as_values(Codebook(classes).classes)):
        raise InputError(f"`classes` is {quoted(classes)}. List them, such as [0, 1] or range(5).")
    return listed

"""Noticing that the classes of a plain job are really sets or rankings."""

import re
from collections.abc import Iterable
from typing import Any

from adjudge.votes.wording import quoted


def forgotten_loss(classes: Iterable[Any]) -> list[str]:
    """A note where some classes are made of others, or of the same pieces in other orders.

    >>> forgotten_loss(["cat", "dog", "cat; dog", "dog; owl"])
    ["Votes such as 'cat; dog' were taken for one class each. If they are sets, give `loss` 'f1'."]
    >>> forgotten_loss(["yes, fully", "yes, partly", "no"])
    []
    """
    names = [name for name in classes if isinstance(name, str)]
    pieces = {name: [piece.strip() for piece in re.split("[;|,>]", name)] for name in names}
    several = [name for name in names if len(pieces[name]) > 1]
    joined = [name for name in several if sum(piece in pieces for piece in pieces[name]) > 1]
    orders = {frozenset(pieces[name]) for name in several if name.count(">") > 1}
    if orders and 2 * len(orders) <= sum(">" in name for name in several):
        example, kind, loss = next(name for name in several if ">" in name), "rankings", "kendall"
    elif joined:
        example, kind, loss = min(joined, key=len), "sets", "f1"
    else:
        return []
    return [
        f"Votes such as {quoted(example)} were taken for one class each. If they are {kind}, give "
        f"`loss` '{loss}'."
    ]

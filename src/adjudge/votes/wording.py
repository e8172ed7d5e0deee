"""Users' values inside our sentences: quoted, short and free of control characters."""

from collections.abc import Iterable
from typing import Any

import numpy as np

# The remedies where the votes come from no list of classes.
NO_CLASSES = {
    "If each item has its own answers": {"classes": "open"},
    "If they are amounts or scores": {"loss": "absolute"},
}
SETS_HINT = "For sets of labels, give 'f1' as the `loss`."


def quoted(value: Any) -> str:
    """A value as a message shows it."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"


def listing(values: Iterable[Any], most: int = 6, last: str = "and") -> str:
    """Some values, and how many more there are.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    values = list(values)
    return joined([quoted(value) for value in values[:most]], len(values), last)


def joined(phrases: list[str], total: int = 0, last: str = "and") -> str:
    """Phrases as a list in a sentence, where they are the first of `total`."""
    if total > len(phrases):
        phrases = [*phrases, f"{total - len(phrases):,} more"]
    return f"{', '.join(phrases[:-1])} {last} {phrases[-1]}" if phrases[1:] else "".join(phrases)


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 vote" or "2,000 votes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

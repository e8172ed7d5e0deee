"""What a user can say about a table when the table cannot say it itself.

Messages put an option's name in backticks, and the user's own words in quotes, so that the
command line can show `item` as --item.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from adjudge.errors import InputError
from adjudge.votes.wording import listing


class ReadOptions(TypedDict, total=False):
    """Options of everything that reads votes. None means the same as leaving one out.

    Attributes:
        item: The column of item ids, or several columns that identify an item together.
        source: In a table with a row per vote, the column that says who voted.
        label: In a table with a row per vote, the column of votes.
        sources: In a table with a column per source, those columns.
        question: Which question to read, where there are several.
        abstain: A value, or several, that means "no vote".
        unlisted: "abstain" leaves out a vote that is not among the given classes, which is
            otherwise refused.
        repeats: "average" makes one soft vote of differing votes from one source on one item,
            which are otherwise refused.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is neither Unicode nor Windows-1252.
    """

    item: Any
    source: Any
    label: Any
    sources: Sequence[Any] | None
    question: str | None
    abstain: Any
    unlisted: Literal["refuse", "abstain"] | None
    repeats: Literal["refuse", "average"] | None
    sheet: str | None
    encoding: str | None


_CHOICES = {"unlisted": ("refuse", "abstain"), "repeats": ("refuse", "average")}


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse a misspelt option, which would otherwise do nothing."""
    known = ReadOptions.__annotations__
    for name, value in options.items():
        if name not in known:
            raise InputError(
                f"No option is named {name!r}. The options for reading are {listing(known, 20)}."
            )
        if name in _CHOICES and value not in (None, *_CHOICES[name]):
            raise InputError(f"`{name}` is {value!r}. Use {listing(_CHOICES[name], last='or')}.")


def as_list(value: Any) -> list[Any]:
    """An option that takes one value or several, as a list of plain Python values."""
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return [
        one.item() if isinstance(one, np.generic) else one
        for one in (value if several else [value])
    ]

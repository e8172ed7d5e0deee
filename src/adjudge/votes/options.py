"""What a user can say about a table when the table cannot say it itself.

Messages put an option's name in backticks, and the user's own words in quotes, so that the
command line can show `item` as --item.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from adjudge.errors import InputError
from adjudge.votes.wording import listing


class ReadOptions(TypedDict, total=False):
    """Options of everything that reads votes. None means the same as leaving one out.

    Wherever an option names a column, it may also give a path into nested records or into cells
    that hold JSON, such as "judgments[].decision".

    Attributes:
        item: The column of item ids, or several columns that identify an item together.
        source: In a table with a row per vote, the column that says who voted. Among several
            files, "file" is the name of each file.
        label: In a table with a row per vote, the column of votes.
        sources: In a table with a column per source, those columns.
        gold_label: In a table of gold, the column of answers.
        question: Which question to read, where there are several.
        parse: A regular expression or a function that takes the verdict from a reply. A reply
            that it cannot parse counts as a failure of its source.
        abstain: A value, or several, that means "no vote".
        unlisted: "abstain" leaves out a vote that is not among the given classes, which is
            otherwise refused.
        repeats: "average" makes one soft vote of differing votes from one source on one item,
            which are otherwise refused.
        items: A second file or frame with the items' text and metadata, which is joined by id.
        show: The columns that sheets, reports and explanations may show beside an item's id.
        header: For a file without a header, the names of its columns, or False to number them.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is neither Unicode nor Windows-1252.
    """

    item: Any
    source: Any
    label: Any
    sources: Sequence[Any] | None
    gold_label: Any
    question: str | None
    parse: str | re.Pattern[str] | Callable[[Any], Any] | None
    abstain: Any
    unlisted: Literal["refuse", "abstain"] | None
    repeats: Literal["refuse", "average"] | None
    items: Any
    show: str | Sequence[str] | None
    header: Sequence[str] | Literal[False] | None
    sheet: str | None
    encoding: str | None


class OpenOptions(ReadOptions, total=False):
    """With what the kind of answer adds for the opening of files.

    Attributes:
        tags: A CoNLL file is a table of tokens.
        spans: An export's answers are its spans.
        by_people: Its predictions are left out, since it is given as gold.
    """

    tags: bool
    spans: bool
    by_people: bool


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
    header = options.get("header")
    if header is not None and header is not False and not isinstance(header, list | tuple):
        raise InputError(f"`header` is {header!r}. List the names of the columns, or give False.")


def as_list(value: Any) -> list[Any]:
    """An option that takes one value or several, as a list of plain Python values."""
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return [
        one.item() if isinstance(one, np.generic) else one
        for one in (value if several else [value])
    ]

"""Label Studio's marks in a text, which need its other fields to be understood."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from adjudge.errors import InputError
from adjudge.io.exports.common import Record
from adjudge.votes.wording import listing, quoted


def is_span(value: Any) -> bool:
    """Marks in audio, HTML and dialogues have other units, and say so with further keys."""
    return (
        isinstance(value, dict)
        and "labels" in value
        and all(type(value.get(end)) is int for end in ("start", "end"))
        and {"channel", "startOffset"}.isdisjoint(value)
    )


def text_field(marks: Iterable[tuple[Mapping[str, Any], Record]], usual: str) -> str:
    """The field that most marks quote, given each with its task's data. An export does not say."""
    quoting = Counter(
        name
        for data, mark in marks
        for name, text in data.items()
        if mark.get("text") and isinstance(text, str)
        if text[mark["start"] : mark["end"]] == mark["text"]
    )
    return max([usual, *quoting], key=quoting.__getitem__)


def spans_in(text: Any, marks: Iterable[Record], moved: Counter[str]) -> tuple[Any, ...]:
    """The marks as (start, end, type). One that misses the words it quotes moves to the nearest.

    Some versions count an emoji as two characters, or a Windows line break as one.
    """
    spans = []
    for mark in marks:
        start, end, words = mark["start"], mark["end"], mark.get("text")
        if isinstance(text, str) and words and words.strip() and text[start:end] != words:
            pattern = r"(?:\s|\\n)+".join(map(re.escape, words.replace("\\n", " ").split()))
            places = [match.span() for match in re.finditer(pattern, text)]
            if not places:
                raise InputError(
                    f"A span of the type {listing(mark['labels'])} quotes {quoted(words)}, which "
                    f"is not in the text {quoted(text)}. Export the tasks again, unedited."
                )
            start, end = min(places, key=lambda place: abs(place[0] - mark["start"]))
            moved["span"] += not mark["start"] <= start < end <= mark["end"]
        spans += [(start, end, name) for name in mark["labels"]]
    return tuple(spans)

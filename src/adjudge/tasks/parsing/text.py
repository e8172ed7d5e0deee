"""Outputs as text in a cell: "cat; dog", "cat > dog = owl", "B-PER O", or a list in brackets."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from adjudge.errors import InputError
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes.nested import decoded
from adjudge.votes.wording import quoted

JOINERS = {Kind.SET: "; ", Kind.RANKING: " > ", Kind.SEQUENCE: " "}
_SEPARATORS = (";", "|", "\n", ",")  # the first that a cell holds is its separator
_BRACKETS = {"[": "]", "{": "}", "(": ")"}
_EMPTY = {"none", "set()", "∅"}
_BULLET = re.compile(r"^[ \t]*(\d+[.)]|[-*•])[ \t]+", re.MULTILINE)


class Scores(tuple[tuple[Any, Any], ...]):
    """Labels, each with a number: its place in a ranking, or how surely it is in a set."""


def read_text(text: str, kind: Kind, whole: Collection[str] = ()) -> Any:
    """A collection of labels. Text among `whole` is one label, whatever it holds."""
    text = text.strip()
    if text in whole:
        return (text,)
    if kind is Kind.SET and text.lower() in _EMPTY:
        return ()
    if text[-1:] == _BRACKETS.get(text[:1]):
        if not isinstance(literal := decoded(text), str):
            return literal
        if all(re.fullmatch(r"-?[\d.]+|nan", word) for word in text[1:-1].split()):
            return text[1:-1].split()  # numbers, as NumPy prints them
        if not re.search(r"[][{}()]", text[1:-1]):
            text = text[1:-1]
    if kind is not Kind.SEQUENCE and "\n" in text:
        text = _BULLET.sub("", text)
    if kind is Kind.RANKING and ">" in text:
        # Where the signs have spaces around them, one without is part of a name, as in a URL.
        tiers, tie = enumerate(text.split(">")), " = " if " > " in text else "="
        return Scores((name, place) for place, tier in tiers for name in _pieces(tier.split(tie)))
    if kind is Kind.RANKING and "<" in text:
        raise InputError(f"{quoted(text)} could be read either way. Write it best first: a > b.")
    if kind is Kind.SEQUENCE and len(words := text.split()) > 1:
        return tuple(word.rstrip(",;") or word for word in words if word != "|")
    separator = next((mark for mark in _SEPARATORS if mark in text), ";")
    return _pieces(text.split(separator)) or ((text,) if kind is Kind.SEQUENCE else ())


def only_separator(cells: Sequence[Any], kind: Kind) -> str | None:
    """The separator, where the cells are all text that `read_text` would just split at it."""
    if kind not in (Kind.SET, Kind.RANKING) or set(map(type, cells)) != {str}:
        return None
    text = "\0".join(["", *cells])
    signs = "<=>" if kind is Kind.RANKING else ""
    marks = [mark for mark in (*_SEPARATORS, *signs) if mark in text]
    is_plain = len(marks) == 1 and marks[0] not in "\n<=" and text.count("\0") == len(cells)
    return marks[0] if is_plain and not re.search(r"\0\s*[\[{(]", text) else None


def as_text(labels: Sequence[Any], kind: Kind) -> str:
    """The plainest text that reads back as these labels, in this order."""
    words = tuple(map(str, labels))
    text = JOINERS[kind].join(words)
    plain = "<" not in text and (back := read_text(text, kind)) and all(words)
    if plain and words == (tuple(dict(back)) if isinstance(back, Scores) else back):
        return text
    if kind is Kind.RANKING and words:
        return json.dumps(dict(zip(words, range(len(words)), strict=True)), ensure_ascii=False)
    return json.dumps(words, ensure_ascii=False)


def _pieces(pieces: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, pieces)))

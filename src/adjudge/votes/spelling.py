"""When two labels are the same label, and which labels may mean "no vote"."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable
from numbers import Number
from typing import Any

# A decimal comma is taken only in whole and half steps, since "1,2" may list two labels.
_NUMBER = re.compile(
    r"[+-]?(?:(?:0|[1-9][0-9]{0,17})(?:\.[0-9]*|,[05]0?)?|\.[0-9]+)(?:e[+-][0-9]{1,2})?"
)
# How judges mark up a verdict. The last group that a pattern fills is what is left.
_MARKUP = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(\*\*?|[`'\"])(\w.*)\1",
        r"(.*[\w*`'\"\])])[.。]",
        r"\[\[(\w[^][,;]*)\]\]",
        r"<(\w+)> ?(.+?) ?</\1>",
        r"\**(?:final )?(?:verdict|answer|rating|score|label|grade|decision)(?:\*\*:|:\*\*|:) (.+)",
    )
]
# These may be markup too, or may be what tells two classes apart.
_VARIANTS = [
    re.compile(pattern)
    for pattern in (
        r"(.*[\w*\])])!",
        r"\[(\w[^][,;]*)\]",
        r"\((\w[^(),;]*)\)",
        r"([0-5](?:\.5)?) ?/ ?5|((?:[0-9](?:\.5)?|10)) ?/ ?10",
    )
]
_LAST_SIGNS = frozenset("*`'\".。]>!)")  # each of those patterns ends in one, or holds ":" or "/"
_DECIMAL_COMMA, _THOUSANDS = re.compile(r"[+-]?\d+,\d+"), re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SCALE = re.compile(r"/ ?(5|10)\b")
_EXCUSE = re.compile(
    r"(?:i['’]m sorry|i am sorry|sorry,|i apologi[sz]e|i can(?:not|['’]t)|i['’]m unable|i am unable"
    r"|as an ai|[\w. ]*(?:error|exception)(?: code)?:).*|(?:request )?timed? ?out|rate.?limit.*"
    r"|(?:parse|parsing|api|json)[ _]?(?:error|fail(?:ed|ure)?)"
)
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff")) | {ord("−"): "-"}
_TRUTHS = {"true": 1, "false": 0}

FAILED = "$ERROR$"
# What judges' harnesses and spreadsheets write when they fail.
FAILURES = frozenset(
    {FAILED.lower(), "__invalid__", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
    | {"#null!", "#error!"}
)
NULLS = frozenset({"nan", "null", "<na>"})  # how programs print a missing value
# A class in some tables and an abstention in others.
DOUBTFUL = NULLS | {-1, "na", "n/a", "none", "error", "abstain", "-", "?"}
DOUBTFUL |= {"inf", "-inf", "infinity", "-infinity"}
SPECIAL = FAILURES | DOUBTFUL | {""}


def class_key(value: Any) -> Hashable:
    """What all spellings of a class have in common.

    >>> class_key(" Spam.") == class_key("spam"), class_key("1.0") == class_key(1)
    (True, True)
    >>> class_key("Verdict: [[A]]"), class_key("4/5")
    ('a', 4)
    """
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        text = _normalised(value).casefold()
        text = text if text in FAILURES else _unwrapped(text, _MARKUP + _VARIANTS)
        number = _parse(text)
        return _TRUTHS.get(text, text) if number is None else number
    if isinstance(value, Number) and not isinstance(value, int | complex):
        number = float(value)  # type: ignore[arg-type]
        return _simplest(number) if math.isfinite(number) else str(number)
    return "" if value is None else value


def spelling_of(value: Any) -> Any:
    """A value without spacing and markup, which never tell two classes apart.

    >>> spelling_of(" **Co**. ")
    'Co'
    """
    return _unwrapped(_normalised(value), _MARKUP) if isinstance(value, str) else value


def class_keys(values: Iterable[Any]) -> set[Hashable]:
    return {class_key(value) for value in values}


def as_number(value: Any) -> int | float | None:
    """The number that a value is or spells. "007" is a code, and spells none."""
    if isinstance(value, str):
        return _parse(spelling_of(value).lower())
    key = class_key(value)
    return key if isinstance(key, int | float) else None


def as_float(cell: Any) -> float:
    """The finite number in a cell that should hold one, or NaN. A comma is a decimal point.

    >>> as_float("−2,5"), as_float("007"), as_float("inf"), as_float(None)
    (-2.5, 7.0, nan, nan)
    """
    try:
        number = float(cell.replace(",", ".").replace("−", "-") if isinstance(cell, str) else cell)
    except (TypeError, ValueError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def has_decimal_comma(cell: Any) -> bool:
    return type(cell) is str and "," in cell and bool(_DECIMAL_COMMA.fullmatch(cell))


def with_decimal_points(cells: list[Any]) -> list[Any]:
    """The cells with points for decimal commas. "1,250" needs another cell to show that it has one.

    >>> with_decimal_points(["1,250", "7,5"]), with_decimal_points(["1,250", "7"])
    (['1.250', '7.5'], ['1,250', '7'])
    """
    commas = set(filter(has_decimal_comma, cells))
    if all(map(_THOUSANDS.fullmatch, commas)):
        return cells
    return [cell.replace(",", ".") if cell in commas else cell for cell in cells]


def as_share(cell: Any, percent: bool = False) -> float:
    """As `as_float`, where "5%" is 0.05. With `percent`, so is 5."""
    if isinstance(cell, str) and cell.rstrip().endswith("%"):
        cell, percent = cell.rstrip().removesuffix("%"), True
    return as_float(cell) / (100 if percent else 1)


def in_order(values: Iterable[Any]) -> list[Any]:
    """Classes sorted: numbers by value, and then words."""

    def order(value: Any) -> tuple[bool, float, str]:
        number = as_number(value)
        if isinstance(value, str) and value.isdecimal():
            number = float(value)
        return number is None, number or 0, str(value)

    return sorted(values, key=order)


def is_prose(value: Any) -> bool:
    """Whether a value reads like a sentence."""
    return isinstance(value, str) and (len(value) > 80 or len(value.split()) > 5)


def is_excuse(key: Hashable) -> bool:
    """Whether a key reads like a judge's refusal, or like the error of the call to it."""
    return isinstance(key, str) and bool(_EXCUSE.fullmatch(key))


def scales(spellings: Iterable[Any]) -> set[str]:
    """What ratings such as "4/5" are out of."""
    return {top for value in spellings if isinstance(value, str) for top in _SCALE.findall(value)}


def _unwrapped(text: str, wrappers: list[re.Pattern[str]]) -> str:
    if len(text) > 80:
        return text.removesuffix(".")
    for _ in range(5 if text[-1:] in _LAST_SIGNS or ":" in text or "/" in text else 0):
        if not (found := next(filter(None, (one.fullmatch(text) for one in wrappers)), None)):
            break
        text = found[found.lastindex or 0]
    return text


def _normalised(text: str) -> str:
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def _parse(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text):
        return None
    return int(text) if text.lstrip("+-").isdigit() else _simplest(float(text.replace(",", ".")))


def _simplest(number: float) -> int | float:
    return int(number) if number.is_integer() else number

"""Bytes to text, and the guard that keeps text from becoming a formula in a spreadsheet."""

import re

from adjudge.errors import InputError

_NUMBER = r"[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\Z"
_FORMULA = re.compile(rf"'*(?!{_NUMBER})(?:\s*[=+@-]|[\t\r])")
_FENCE = re.compile(r"\s*```\w*[ \t]*(?=[\r\n])")


def decode(data: bytes, origin: str, encoding: str | None) -> str:
    """The text of a file, without the code fence that comes with a copy from a chat."""
    encoding = encoding or _encoding(data, origin)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except LookupError as error:
        raise InputError(f"No `encoding` is named {encoding!r}. Try one like 'cp1251'.") from error
    except UnicodeError as error:
        raise InputError(f"{origin} is not in {encoding}: {error}. Name its `encoding`.") from error
    if fence := _FENCE.match(text):
        text = text[fence.end() :].rstrip().removesuffix("```")
    if not text or text.isspace():
        raise InputError(f"{origin} is empty. Export it again.")
    return text


def _encoding(data: bytes, origin: str) -> str:
    # Given the choice, the detector takes short UTF-8 with a rare sign in it for Windows-1252.
    if data.isascii() or data.decode(errors="ignore").encode() == data:
        return "utf_8"
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_16", "cp1252"]).best()
    if match is None:
        raise InputError(
            f"{origin} is not text in UTF-8, UTF-16 or Windows-1252, nor a table of a known "
            "kind. Save it as CSV in UTF-8, or name its `encoding`."
        )
    return match.encoding


def guarded(text: str) -> str:
    """Text that a spreadsheet will not run.

    >>> guarded("=1+1"), guarded("-1"), unguarded(guarded("'@home"))
    ("'=1+1", '-1', "'@home")
    """
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text

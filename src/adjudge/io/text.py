"""Bytes to text, and the guard that keeps text from becoming a formula in a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Sequence

from adjudge.errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# Text that looks like one of these code pages is refused, since Windows-1252 would garble it.
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "gb18030", "cp932", "cp949", "big5hkscs")
_ESCAPE = b"\x1b"  # a terminal's colour codes would make the text look binary
_NUMBER = r"[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\Z"
_FORMULA = re.compile(rf"'*(?!{_NUMBER})(?:\s*[=+@-]|[\t\r])")
_FENCE = re.compile(r"\s*```\w*[ \t]*(?=[\r\n])")


def decode(data: bytes, origin: str, encoding: str | None) -> str:
    """The text of a file, without the code fence that comes with a copy from a chat.

    `encoding` takes the place of Windows-1252, so gold in UTF-8 can go with votes that are not.
    """
    import chardet

    legacy = encoding or "cp1252"
    try:
        found = chardet.detect(
            data.replace(_ESCAPE, b" "),
            max_bytes=len(data) + 1,
            include_encodings=[*_UNICODE, legacy, *(() if encoding else _OTHER_SCRIPTS)],
            no_match_encoding=legacy,
        )
        text = data.decode(found["encoding"]).lstrip("\ufeff")  # type: ignore[arg-type]
    except (TypeError, UnicodeError) as error:  # what is no text has None for its encoding
        raise InputError(
            f"{origin} is not text in UTF-8, UTF-16 or {legacy}, nor a table of a known kind. "
            "Save it as CSV in UTF-8, or name its `encoding`."
        ) from error
    except ValueError as error:
        raise InputError(f"No `encoding` is named {encoding!r}. Try one like 'cp1251'.") from error
    if encoding is None and (page := codecs.lookup(str(found["encoding"])).name) in _OTHER_SCRIPTS:
        raise InputError(
            f"{origin} is not Unicode, and looks more like {page} than like Windows-1252. Save it "
            "as CSV in UTF-8, or name its `encoding`.",
            {f"If it is {name}": {"encoding": name} for name in (page, legacy)},
        )
    if fence := _FENCE.match(text):
        text = text[fence.end() :].rstrip().removesuffix("```")
    if not text or text.isspace():
        raise InputError(f"{origin} is empty. Export it again.")
    return text


def guarded(text: str) -> str:
    """Text that a spreadsheet will not run.

    >>> guarded("=1+1"), guarded("-1"), unguarded(guarded("'@home"))
    ("'=1+1", '-1', "'@home")
    """
    return f"'{text}" if _FORMULA.match(text) else text


def needs_quotes(texts: str) -> bool:
    """A spreadsheet may split on another separator than ours, and find a formula behind it."""
    return any(sign in texts for sign in (",", ";", "|", "\t", "\r", "\0 "))


def csv_line(cells: Sequence[str], separator: str = ",") -> str:
    line, is_risky = io.StringIO(), needs_quotes("\0".join(cells))
    csv.writer(
        line,
        delimiter=separator,
        lineterminator="\n",
        quoting=csv.QUOTE_ALL if is_risky else csv.QUOTE_MINIMAL,
    ).writerow(cells)
    return line.getvalue()


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text

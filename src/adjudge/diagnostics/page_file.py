"""Where a report may be written, and the writing."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from adjudge.errors import InputError
from adjudge.io import atomic_write, check_destination
from adjudge.io.atomic import PathLike
from adjudge.report.contents import Contents
from adjudge.report.page import render


def check_report_destination(path: PathLike, inputs: Iterable[Any] = ()) -> None:
    """A report replaces nothing but a web page, so it is safe where the inputs are not known."""
    target = check_destination(path, inputs)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end the name {str(path)!r} in '.html'.")
    try:
        with target.open("rb") as file:
            start = file.read(256).lstrip().lower()
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(
            f"{str(path)!r} exists and cannot be read. Choose another name."
        ) from error
    if start and not start.startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{str(path)!r} exists and is no web page. Choose another name.")


def write_page(path: PathLike, contents: Contents) -> None:
    page = render(contents)
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")

"""Where a report may be written, and the writing."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from adjudge.errors import InputError
from adjudge.io import atomic_write, check_destination
from adjudge.io.atomic import PathLike
from adjudge.report.contents import Contents
from adjudge.report.page import render


def check_report_destination(
    path: PathLike, inputs: Iterable[Any] = (), *, overwrite: bool = False
) -> None:
    check_destination(path, inputs, kind="report", overwrite=overwrite)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end the name {str(path)!r} in '.html'.")


def write_page(path: PathLike, contents: Contents, *, overwrite: bool = False) -> None:
    page = render(contents)
    with atomic_write(path, kind="report", overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")

"""A progress bar, shown only where standard error is a terminal."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def tracked(values: Iterable[T], total: int, doing: str) -> Iterator[T]:
    if sys.stderr is None or not sys.stderr.isatty():
        yield from values
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(values, total, description=doing)

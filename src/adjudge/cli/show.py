"""Text on the terminal. Users' words are shown as they are, never as markup or control codes."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from adjudge.cli.options import as_flags
from adjudge.report import shares
from adjudge.report.shares import records as records

_MAX_WIDTH = 100


def sections(parts: Iterable[tuple[str, Any]]) -> None:
    """Headings in a column on the left, each with a sentence, some sentences or a `table`."""
    from rich.console import Console
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold cyan", no_wrap=True)
    grid.add_column(overflow="fold")
    for heading, body in parts:
        lines = body if isinstance(body, list | tuple) else [body]
        for place, line in enumerate(lines):
            grid.add_row("" if place else heading, plain(line) if isinstance(line, str) else line)
    console = Console(highlight=False)
    with console.capture() as drawn:
        console.print(grid, width=min(console.width, _MAX_WIDTH))
    print("\n".join(line.rstrip(" ") for line in drawn.get().splitlines()))


def plain(sentence: Any, style: str = "") -> Any:
    """One of the library's sentences, with its options spelt as flags."""
    return _literal(as_flags(str(sentence)), style)


def _literal(text: Any, style: str = "") -> Any:
    from rich.text import Text

    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text)), style=style)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], *, n_left: int = 1) -> Any:
    """A light table whose first `n_left` columns are text, and the others figures."""
    from rich.table import Table

    made = Table(box=None, pad_edge=False, header_style="dim")
    for place, name in enumerate(header):
        made.add_column(_literal(name), justify="left" if place < n_left else "right", max_width=40)
    for row in rows:
        made.add_row(*map(_literal, row))
    return made


def percent(share: float, digits: int = 1) -> str:
    return shares.percent(share, digits)


def as_json(data: Any) -> None:
    print(json.dumps(_finite(data), indent=2, default=str))


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(one) for one in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

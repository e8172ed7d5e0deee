"""Text on the terminal. Users' words are shown as they are, never as markup or control codes."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from adjudge.cli.options import as_flags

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
    console.print(grid, width=min(console.width, _MAX_WIDTH))


def plain(text: Any, style: str = "") -> Any:
    from rich.text import Text

    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in as_flags(str(text)))
    return Text(shown, style=style)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], *, n_left: int = 1) -> Any:
    """A light table whose first `n_left` columns are text, and the others figures."""
    from rich.table import Table

    made = Table(box=None, pad_edge=False, header_style="dim")
    for place, name in enumerate(header):
        made.add_column(plain(name), justify="left" if place < n_left else "right", max_width=40)
    for row in rows:
        made.add_row(*map(plain, row))
    return made


def percent(share: float, digits: int = 1) -> str:
    return "–" if math.isnan(share) else f"{share:.{digits}%}"


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Columns of arrays as a dictionary for each row."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def as_json(data: Any) -> None:
    print(json.dumps(_finite(data), indent=2, default=str))


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(one) for one in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

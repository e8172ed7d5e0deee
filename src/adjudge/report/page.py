"""The report as one HTML page, with no script and nothing to fetch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template, pass_context
from jinja2.runtime import Context

from adjudge.report.contents import Contents
from adjudge.report.shares import percent, records
from adjudge.votes.wording import counted

_JOINERS = "\u200c\u200d"  # unseen, but part of how some scripts and emoji are spelt


@dataclass(frozen=True)
class Axis:
    """Round ticks that take in some values, and the place of a value among them in percent.

    >>> axis = Axis.around([0, 0.13])
    >>> axis.ticks, axis(0.075)
    ((0.0, 0.05, 0.1, 0.15), 50.0)
    """

    ticks: tuple[float, ...]

    @classmethod
    def around(cls, values: list[float]) -> "Axis":
        low, high = min(values), max(values)
        rough = (high - low or 1) / 5
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough * (1 - 1e-9))
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        return cls(tuple(float(f"{step * place:.10g}") for place in range(first, last + 1)))

    def __call__(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


def render(contents: Contents) -> str:
    """The page on some labels."""
    return template("report.html").render(vars(contents))


@cache
def template(name: str) -> Template:
    """One of the pages. Every value is escaped, so users' text stays text."""
    pages = Environment(
        loader=PackageLoader("adjudge.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": percent, "text": text, "counted": counted, "loss": _loss}
    pages.filters["place"] = lambda share: f"{100 * share:.2f}%"
    pages.globals["axis"] = Axis.around
    pages.filters |= {"records": records, "extent": _extent}
    pages.tests["finite"] = math.isfinite
    return pages.get_template(name)


def _extent(columns: Mapping[str, Any], *names: str) -> list[float]:
    """The values of some columns that an axis has to take in."""
    return [value for name in names for value in columns[name] if math.isfinite(value)] or [0]


@pass_context
def _loss(page: Context, mean: float) -> str:
    return percent(mean, 1) if page["counts_errors"] else f"{mean:,.3g}"


def text(value: Any, most: int = 60) -> str:
    """A user's value, cut short, with control characters spelt out."""
    words = " ".join(str(value).split())
    words = words if len(words) <= most else f"{words[: most - 1]}…"
    return "".join(c if c.isprintable() or c in _JOINERS else repr(c)[1:-1] for c in words)

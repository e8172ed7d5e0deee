"""Figures as people read them, on the page and on the terminal."""

import math
from collections.abc import Mapping
from typing import Any


def percent(share: float, digits: int = 0, way: str = "") -> str:
    """A share for people. A limit is rounded "down" or "up", so that it claims no more.

    >>> percent(0.8996, way="down"), percent(0.8996), percent(0.001), percent(0.999)
    ('89%', '90%', '<1%', '>99%')
    """
    if math.isnan(share):
        return "–"
    steps, whole = round(share * 10 ** (digits + 2), 6), 10 ** (digits + 2)
    rounded = {"down": math.floor, "up": math.ceil}.get(way, round)(steps)
    sign = ""
    if not way and rounded != steps and rounded in (0, whole):
        sign, rounded = ("<", 1) if rounded == 0 else (">", whole - 1)
    return f"{sign}{rounded / 10**digits:.{digits}f}%"


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Columns of arrays as a dictionary for each row."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]

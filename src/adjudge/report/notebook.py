"""How results display in a notebook: what they would print, and the start of their table."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Preview:
    """Some text, and a table of which `most_rows` are shown."""

    text: str
    columns: Mapping[str, NDArray[Any]]
    most_rows: int = 40


class Displayed(ABC):
    """A result that Jupyter and other notebooks show as a table."""

    @abstractmethod
    def _preview(self) -> Preview: ...

    def _repr_html_(self) -> str:
        from adjudge.report.page import template  # Jinja loads slowly

        preview = self._preview()
        cells = [map(_cell, column[: preview.most_rows]) for column in preview.columns.values()]
        return template("notebook.html").render(
            paragraph=preview.text,
            names=list(preview.columns),
            rows=list(zip(*cells, strict=True)),
            n_rows=len(next(iter(preview.columns.values()), ())),
        )


def _cell(value: Any) -> Any:
    """Numbers keep six digits, as in the files that are written."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.{6 if abs(float(value)) < 1e6 else 17}g}"
    return "" if value is None else value

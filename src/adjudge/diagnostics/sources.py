"""Tables of the sources, gathered once for the terminal and the report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from adjudge.diagnostics import dropping, mistakes
from adjudge.diagnostics.summary import Diagnostics
from adjudge.diagnostics.suspects import suspect_gold
from adjudge.losses.base import Ints
from adjudge.report.shares import percent
from adjudge.tasks.base import Columns

_CONFUSIONS = 3  # for each source
_LOSS_HEADINGS = {"loss": "est. cost", "gold_loss": "on the gold"}


@dataclass(frozen=True, eq=False)
class SourceAnalysis:
    """For plain classes. `sources` has a row for each, with its first rows in the other tables."""

    TABLES: ClassVar = ("sources", "confusions", "look_alikes", "suspect_gold")

    sources: Columns
    confusions: Columns
    look_alikes: Columns
    suspect_gold: Columns
    fewest: dropping.FewestSources

    @classmethod
    def of(cls, diagnostics: Diagnostics, tolerance: float | None = None) -> "SourceAnalysis":
        ablation, names = diagnostics.ablation, diagnostics.fit.model.sources.tolist()
        fewest = dropping.fewest(ablation, tolerance)
        confusions = mistakes.confusions(ablation, _CONFUSIONS)
        alike = mistakes.look_alikes(ablation)
        pairs, chosen = np.column_stack([alike["source"], alike["other"]]), set(fewest.sources)
        confused = confusions["source"]
        firsts = {
            "confuses": _first_for(names, confused, confusions["true"]),
            "with": _first_for(names, confused, confusions["vote"]),
            "confusion_share": _first_for(names, confused, confusions["share"]).astype(float),
            "looks_like": _first_for(names, pairs.ravel(), pairs[:, ::-1].ravel()),
            "among_fewest": np.array([name in chosen for name in names]),
        }
        sources = diagnostics.sources | dropping.effects(ablation) | firsts
        return cls(sources, confusions, alike, suspect_gold(diagnostics.fit), fewest)


def ranked(columns: Columns, at_each_end: int) -> tuple[Ints, Ints, int]:
    """The best sources and the worst, both in falling order, and how many others voted.

    Where all of them fit, they are all among the best.
    """
    loss = columns["loss"] if "loss" in columns else -columns["accuracy"]
    coverage = columns["coverage"]
    order = np.flatnonzero(coverage > 0)
    order, n_voting = order[np.argsort(loss[order], kind="stable")], len(order)
    if n_voting <= 2 * at_each_end + 2:
        return order, order[:0], 0
    if n_voting > max(20, 4 * at_each_end):  # the extremes would be those that hardly voted
        order = order[coverage[order] >= min(np.median(coverage[order]), coverage.max() / 2)]
    return order[:at_each_end], order[-at_each_end:], n_voting - 2 * at_each_end


def ranked_rows(columns: Columns, at_each_end: int, row: Callable[[int], Any]) -> list[Any]:
    """Rows for the best sources and the worst, and between them one that counts the others."""
    best, worst, n_between = ranked(columns, at_each_end)
    gap = [[f"… {n_between:,} more"]] if n_between else []
    return [*map(row, best), *gap, *map(row, worst)]


def loss_table(columns: Columns, at_each_end: int) -> tuple[list[str], list[list[Any]]]:
    """Sources that are rated by their mean loss, as a table for people: its header and its rows."""
    further = [
        name for name in columns if name not in ("source", "coverage", "votes", "gold_votes")
    ]
    names = [name for name in (*further, "coverage") if not np.isnan(columns[name]).all()]

    def figure(name: str, value: float) -> str:
        if name in _LOSS_HEADINGS and not np.isnan(value):
            return f"{value:.3f}"
        return percent(value, 2 if name == "coverage" and value < 0.01 else 0)

    def row(j: int) -> list[Any]:
        return [columns["source"][j], *(figure(name, columns[name][j]) for name in names)]

    header = ["best to worst", *(_LOSS_HEADINGS.get(name, name) for name in names)]
    return header, ranked_rows(columns, at_each_end, row)


def _first_for(names: list[Any], keys: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """For each name, the value beside its first place among the keys, or None."""
    first = dict(zip(keys[::-1].tolist(), values[::-1].tolist(), strict=True))
    return np.fromiter(map(first.get, names), object, len(names))

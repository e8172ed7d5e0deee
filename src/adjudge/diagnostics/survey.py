"""All that can be said of the sources and the gold, gathered once for the terminal or the page."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from adjudge.diagnostics import dropping, mistakes
from adjudge.diagnostics.ablation import SourceAblation
from adjudge.diagnostics.accuracy import Columns
from adjudge.diagnostics.suspects import suspect_gold

_CONFUSIONS = 3  # for each source


@dataclass(frozen=True, eq=False)
class SourceSummary:
    """`sources` has a row for each source, with the first findings of the other tables."""

    TABLES: ClassVar = ("sources", "confusions", "look_alikes", "suspect_gold")

    sources: Columns
    confusions: Columns
    look_alikes: Columns
    suspect_gold: Columns
    fewest: dropping.FewestSources

    @classmethod
    def of(cls, ablation: SourceAblation, tolerance: float | None = None) -> "SourceSummary":
        findings, model = ablation.findings, ablation.findings.verdict.model
        fewest, names = dropping.fewest(ablation, tolerance), model.sources.tolist()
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
        sources = findings.sources | dropping.effects(ablation) | firsts
        return cls(sources, confusions, alike, suspect_gold(findings), fewest)


def _first_for(names: list[Any], keys: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """For each name, the value beside its first place among the keys, or None."""
    first = dict(zip(keys[::-1].tolist(), values[::-1].tolist(), strict=True))
    return np.fromiter(map(first.get, names), object, len(names))

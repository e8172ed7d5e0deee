"""A row for each source: how much it votes, and how often it is right."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.labelling.excerpt import Excerpt
from adjudge.labelling.fitted import Fitted

_MAX_CELLS = 4_000_000  # of items × classes


def source_columns(excerpt: Excerpt, model: Fitted) -> dict[str, NDArray[Any]]:
    """Each source's coverage, its accuracy as the model sees it, and its record on the gold."""
    m, k, gold = len(model.sources), len(model.classes), excerpt.votes.gold
    seen = excerpt.sample(_MAX_CELLS // k)
    votes = seen.table.hot.tocoo()
    cast = np.bincount(votes.col // k, votes.data, m)
    right = np.bincount(
        votes.col // k, votes.data * model.believe(seen)[votes.row, votes.col % k], m
    )
    votes = excerpt.evidence.table.take(gold.rows).hot.tocoo()
    checked = np.bincount(votes.col // k, votes.data, m)
    passed = np.bincount(votes.col // k, votes.data * (votes.col % k == gold.answers[votes.row]), m)
    with np.errstate(invalid="ignore"):
        return {
            "source": model.sources,
            "coverage": cast / len(seen),
            "accuracy": right / cast,
            "gold_votes": np.rint(checked).astype(int),
            "gold_accuracy": passed / checked,
        }

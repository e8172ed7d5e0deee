"""How good each source of outputs is."""

from typing import Any

import numpy as np

from adjudge.diagnostics.accuracy import Columns, ranked_rows
from adjudge.losses.base import Ints
from adjudge.report.shares import percent
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.outputs.sets import n_common
from adjudge.tasks.outputs.space import Space
from adjudge.tasks.parsing.inputs import OutputVotes
from adjudge.tasks.parsing.kinds import Kind

_ITEMS = 20_000
_HEADINGS = {
    "loss": "est. cost",
    "gold_loss": "on the gold",
    "precision": "precision",
    "recall": "recall",
    "coverage": "coverage",
}


def source_columns(votes: OutputVotes, space: Space, labels: Outputs, drawn: Ints) -> Columns:
    """Each source's share of the items, and its mean loss against the labels and the gold.

    For sets, also the share of what it names that is in the labels, and of those that it names.
    """
    n_sources = votes.panel.n_sources
    seen, known = (votes.panel.take(rows) for rows in (drawn[:_ITEMS], votes.gold.rows))
    given, answers = (
        labels.take(drawn[:_ITEMS][seen.item]),
        labels.take(votes.gold.rows[known.item]),
    )

    def ratio(voters: Ints, above: Any, below: Any = None) -> Any:
        total = np.bincount(voters, below, n_sources)
        return np.bincount(voters, above, n_sources) / np.where(total > 0, total, np.nan)

    columns = {
        "source": votes.sources,
        "coverage": np.bincount(votes.panel.voters, minlength=n_sources) / votes.n_items,
        "loss": ratio(seen.voters, space.vote_costs(seen.votes, given)),
        "gold_votes": np.bincount(known.voters, minlength=n_sources),
        "gold_loss": ratio(known.voters, space.vote_costs(known.votes, answers)),
    }
    if votes.form.kind is Kind.SET:
        said = seen.votes.keeping(seen.votes.values > 0.5)
        hits = n_common(said, given)
        columns["precision"] = ratio(seen.voters, hits, said.lengths)
        columns["recall"] = ratio(seen.voters, hits, given.lengths)
    return columns


def source_rows(columns: Columns, at_each_end: int) -> tuple[list[str], list[list[Any]]]:
    """The best sources and the worst as a table for people: its header, and its rows."""
    names = [name for name in _HEADINGS if not np.isnan(columns.get(name, np.nan)).all()]

    def figure(name: str, value: float) -> str:
        is_cost = "loss" in name and not np.isnan(value)
        return (
            f"{value:.3f}" if is_cost else percent(value, 2 * (value < 0.01 and name == "coverage"))
        )

    def row(j: int) -> list[Any]:
        return [columns["source"][j], *(figure(name, columns[name][j]) for name in names)]

    rows = ranked_rows(columns | {"accuracy": -columns["loss"]}, at_each_end, row)
    return ["best to worst", *map(_HEADINGS.__getitem__, names)], rows

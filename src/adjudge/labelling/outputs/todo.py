"""Which whole items to check next."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adjudge.io import ReadOptions, write_table
from adjudge.io.atomic import PathLike
from adjudge.labelling.outputs.job import label_outputs
from adjudge.labelling.review_queue import ReviewQueue, check_sheet_destination
from adjudge.labelling.settings import Settings
from adjudge.losses import Loss
from adjudge.losses.batches import rows_of
from adjudge.tasks.parsing.inputs import load_outputs
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes import hash_ids
from adjudge.votes.wording import listing


@dataclass(frozen=True, eq=False)
class OutputTodo(ReviewQueue):
    votes: Any

    @property
    def how(self) -> str:
        """What to write in the sheet."""
        names, kind = listing(self.votes.classes, 10), self.votes.form.kind
        if kind is Kind.SET:
            return f"all that apply of {names}, as 'a; b', or else 'none'"
        if kind is Kind.RANKING:
            return "all the item's labels from the best to the worst, as 'a > b > c'"
        return f"a tag for each token, out of {names}" if kind is Kind.SEQUENCE else "the answers"

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Where the votes have a row per token, so has the sheet."""
        if (lengths := self.votes.lengths) is None:
            return super().write(path, overwrite=overwrite)
        check_sheet_destination(path, self.votes.paths, overwrite=overwrite)
        tokens, details = rows_of(lengths, self.rows), self.votes.details
        shown = {name: cells[tokens] for name, cells in details.items() if name != "origin"}
        blank, purpose = (np.full(len(tokens), v, dtype=object) for v in (None, self.purpose))
        items = np.repeat(self.items, lengths[self.rows])
        return write_table(
            path, {"item": items, **shown, "label": blank, "purpose": purpose}, overwrite=overwrite
        )


def plan_outputs(
    votes: Any,
    gold: Any,
    loss: Loss,
    classes: Iterable[Any] | None,
    n: int,
    purpose: str,
    settings: Settings,
    options: ReadOptions,
) -> ReviewQueue:
    """An audit continues the order of `label`'s own. The least sure items teach most."""
    if purpose == "audit":
        table = load_outputs(votes, gold, loss, classes, options)
        order = np.argsort(hash_ids(table.items, settings.seed))
    else:
        result = label_outputs(votes, gold, loss, classes, None, settings, options)
        table, panel = result.votes, result.votes.panel
        order = np.argsort(-result.decisions.risk * (panel.sizes > 0), kind="stable")
    return OutputTodo(table, order[~np.isin(order, table.gold.rows)][:n], purpose)

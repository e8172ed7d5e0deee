"""Which items a person should check next, and the sheet on which to do it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.active_learning import most_instructive
from adjudge.errors import InputError, prints_remedies
from adjudge.io import ReadOptions, check_table_destination, write_table
from adjudge.io.atomic import PathLike
from adjudge.labelling.excerpt import whole
from adjudge.labelling.inputs import Inputs, gather
from adjudge.labelling.settings import Settings
from adjudge.labelling.verdict import fit_and_audit
from adjudge.losses.names import structured_loss
from adjudge.votes import Codebook, Votes, hash_ids
from adjudge.votes.column import as_values
from adjudge.votes.names import GOLD, LABEL, LABEL_OR_TEXT, name_key
from adjudge.votes.wording import listing

_USUAL_N = {"learn": 25, "audit": 100}
# Columns that could give an answer away, or be mistaken for the sheet's own.
_HIDDEN = {*GOLD, *LABEL, "item", "purpose", "origin", "confidence", "accepted"}
_REASONS = re.compile("reason|rationale|explanation|justification|critique|verdict|predict|judg")


@dataclass(frozen=True, eq=False)
class ReviewQueue:
    """Items to check, in the order in which to check them."""

    votes: Votes
    rows: NDArray[np.intp]
    purpose: str

    @property
    def items(self) -> NDArray[Any]:
        return self.votes.items[self.rows]

    @property
    def how(self) -> str:
        """What to write in the sheet."""
        return listing(self.votes.classes, 10, last="or")

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """A sheet with each item's text and a blank for its label, but no vote and no guess."""
        check_sheet_destination(path, self.votes.paths, overwrite=overwrite)
        if not len(self.rows):
            raise InputError("Every item has a known answer already, so there is none to check.")
        details = {
            f"shown {name}" if name_key(name) in LABEL_OR_TEXT else name: cells[self.rows]
            for name, cells in self.votes.details.items()
            if not self._gives_away(name)
        }
        blank, purpose = (np.full(len(self.rows), v, dtype=object) for v in (None, self.purpose))
        # Excel shows a CSV in the local code page unless it starts with a byte order mark.
        shown = f"{[*details, *(cells.tolist() for cells in (self.items, *details.values()))]}"
        mark = "\ufeff" * (Path(path).suffix.lower() == ".csv" and not shown.isascii())
        columns = {f"{mark}item": self.items, **details, "label": blank, "purpose": purpose}
        write_table(path, columns, overwrite=overwrite)

    def _gives_away(self, name: str) -> bool:
        """Whether a column holds an answer, a vote that was not read, or a judge's reasons."""
        key, votes = name_key(name), self.votes
        if key in _HIDDEN or _REASONS.search(key):
            return True
        sources = (name_key(source) for source in votes.sources.tolist())
        if any(len(source) > 2 and key.startswith(source) for source in sources):
            return True
        cells = [cell for cell in as_values(votes.details[name][:500]) if cell not in (None, "")]
        return 2 * sum(Codebook(list(votes.classes)).lookup(cells) >= 0) > len(cells)


def check_sheet_destination(
    path: PathLike, inputs: Iterable[Any] = (), *, overwrite: bool = False
) -> None:
    """A sheet may be out with someone who fills it in, so none is replaced unless the user asks."""
    check_table_destination(path, inputs, overwrite=overwrite)


@prints_remedies
def next_items(
    votes: Any,
    gold: Any = None,
    *,
    n: int | None = None,
    purpose: str = "learn",
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    features: Any = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[ReadOptions],
) -> NDArray[Any]:
    """Pick the items without gold that are most worth checking.

    Args:
        votes: The votes, in any form that `label` takes.
        gold: The answers that are known so far.
        n: The most items to pick. By default 25 to learn from, or 100 to audit.
        purpose: "learn" picks a diverse batch whose answers would improve the labels most.
            "audit" draws a random sample, for the certificate; draw it last.
        loss: What mistakes cost, as for `label`.
        classes: The classes, in order.
        features: Numbers that describe each item, as for `label`.
        seed: Fixes the draw. Give `label` the same one.
        out: Where to write a to-do sheet, which is read back as gold and carries the purpose.
        overwrite: Replace a file at `out`.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        Their ids, in the order in which to check them. Give their answers that `purpose` in the
        gold: answers without one are taken for a random sample.

    Examples:
        >>> votes = [[0, 0, 0]] * 50 + [[1, 1, 1]] * 50 + [[0, 1, -1]]
        >>> next_items(votes, n=1).tolist()
        [100]
    """
    todo = plan(
        votes,
        gold,
        n=n,
        purpose=purpose,
        loss=loss,
        classes=classes,
        features=features,
        seed=seed,
        **options,
    )
    if out is not None:
        todo.write(out, overwrite=overwrite)
    return todo.items


def plan(
    votes: Any,
    gold: Any = None,
    *,
    n: int | None,
    purpose: str,
    seed: int = 0,
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    features: Any = None,
    **options: Unpack[ReadOptions],
) -> ReviewQueue:
    if purpose not in ("learn", "audit"):
        raise InputError(f"`purpose` is {purpose!r}. Use 'learn' or 'audit'.")
    n = _USUAL_N[purpose] if n is None else n
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"`n` is {n!r}. Give the number of items to check, 1 or more.")
    settings = Settings(seed=seed, steering=True)
    if structured := structured_loss(loss):
        from adjudge.labelling.outputs.todo import plan_outputs

        return plan_outputs(votes, gold, structured, classes, n, purpose, settings, options)
    inputs = gather(votes, gold, loss, classes, features if purpose == "learn" else None, options)
    table = inputs.votes
    unknown = np.delete(np.arange(table.n_items), table.gold.rows)
    if purpose == "learn":
        return ReviewQueue(table, _to_learn_from(inputs, unknown, n, settings), purpose)
    # The order of `label`'s own audit, so that each new batch continues the last.
    return ReviewQueue(
        table, unknown[np.argsort(hash_ids(table.items[unknown], seed))[:n]], purpose
    )


def _to_learn_from(
    inputs: Inputs, unknown: NDArray[np.intp], n: int, settings: Settings
) -> NDArray[np.intp]:
    excerpt = whole(inputs.votes, inputs.features, settings.seed)
    verdict = fit_and_audit(excerpt, inputs, settings)
    pool = excerpt.sample_rows(max(20_000, 2 * n), with_gold=False)
    if len(pool) < min(n, len(unknown)):
        pool = unknown
    rows = np.concatenate([verdict.learning.rows, pool])
    evidence = excerpt.evidence.take(rows)
    proba, n_gold = verdict.model.predict_proba(evidence), len(verdict.learning)
    return rows[most_instructive(evidence, proba, inputs.loss, n_gold, n, len(unknown))]

"""Which items a person should check next, and the sheet on which to do it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError, prints_remedies
from adjudge.io import ReadOptions, check_table_destination, write_table
from adjudge.io.atomic import PathLike
from adjudge.labelling import batches, pipeline
from adjudge.losses.base import Ints
from adjudge.tasks.base import Request, Task
from adjudge.tasks.settings import Settings
from adjudge.votes.ids import id_texts
from adjudge.votes.names import GOLD, LABEL, LABEL_OR_TEXT, name_key
from adjudge.votes.wording import quoted

_USUAL_N = {"learn": 25, "audit": 100}
_POOL = 20_000  # items to choose from
# A filled sheet is read back as gold, so no column in it may pass for one of these.
_RESERVED = {*GOLD, *LABEL, *LABEL_OR_TEXT, "item", "purpose"}
_NUMBER = re.compile(r"[+-]?(\d[\d,]*\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}([-/]\d{1,4}){1,2}")


@dataclass(frozen=True, eq=False)
class ReviewQueue:
    """Items to check, in the order in which to check them.

    Attributes:
        whole: The task of all the items.
        task: A task in memory that holds these items, in its `rows`.
    """

    whole: Task
    task: Task
    rows: Ints
    purpose: str

    @property
    def items(self) -> NDArray[Any]:
        return self.task.votes.items[self.rows]

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """A sheet with each item's id, the columns that may be shown, and a blank for its label."""
        check_table_destination(path, self.task.votes.paths, overwrite=overwrite)
        if not len(self.rows):
            raise InputError("Every item has a known answer already, so there is none to check.")
        suffix, lengths = Path(path).suffix.lower(), self.task.rows_per_item
        if suffix in (".csv", ".tsv"):
            self._refuse_fragile_ids()
        items = self.items if lengths is None else np.repeat(self.items, lengths[self.rows])
        shown = {
            f"shown {name}" if name_key(name) in _RESERVED else name: cells
            for name, cells in self.task.shown_cells(self.rows).items()
        }
        # Excel shows a CSV in the local code page unless it starts with a byte order mark.
        text = str([*shown, *(cells.tolist() for cells in (items, *shown.values()))])
        first = "\ufeffitem" if suffix == ".csv" and not text.isascii() else "item"
        blank, purpose = (np.full(len(items), cell, dtype=object) for cell in (None, self.purpose))
        columns = {first: items, **shown, "label": blank, "purpose": purpose}
        write_table(path, columns, overwrite=overwrite)

    def _refuse_fragile_ids(self) -> None:
        """A text file cannot stop a spreadsheet from rewriting an id into that of another item."""
        changed = {new: old for old in id_texts(self.items) if (new := _in_spreadsheet(old)) != old}
        if not changed:
            return
        for clash in list(batches.each_batch(self.whole, "Checking ids", _first_clash, changed)):
            if clash is not None:
                raise InputError(
                    f"A spreadsheet would not keep the ids {quoted(clash[0])} and "
                    f"{quoted(clash[1])} apart, and an answer could land on the wrong item. End "
                    "the name of `out` in .xlsx, which keeps ids as they are."
                )


def _in_spreadsheet(text: str) -> str:
    """One spelling for all the texts that a spreadsheet takes for the same value.

    >>> [_in_spreadsheet(text) for text in ("1.10", "007", "1e3", "2024/01/05", "True", "a07")]
    ['1.1', '7', '1000', '2024-1-5', 'TRUE', 'a07']
    """
    if _NUMBER.fullmatch(text):
        rounded = float(f"{float(text.replace(',', '')):.15g}")
        return np.format_float_positional(rounded, trim="-")
    if _DATE.fullmatch(text):
        return "-".join(str(int(part)) for part in re.split("[-/]", text))
    return text.upper() if text.upper() in ("TRUE", "FALSE") else text


def _first_clash(task: Task, number: int, changed: dict[str, str]) -> tuple[str, str] | None:
    for text in id_texts(task.votes.items):
        if (other := changed.get(_in_spreadsheet(text), text)) != text:
            return other, text
    return None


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
        overwrite: Replace a sheet that exists, with any answers in it.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        Their ids, in the order in which to check them. Give their answers that `purpose` in the
        gold: answers without one are taken for a random sample.

    Examples:
        >>> votes = [[0, 0, 0]] * 50 + [[1, 1, 1]] * 50 + [[0, 1, -1]]
        >>> next_items(votes, n=1).tolist()
        [100]
    """
    queue = plan(Request(votes, gold, loss, classes, features, options), n, purpose, seed)
    if out is not None:
        queue.write(out, overwrite=overwrite)
    return queue.items


def plan(request: Request, n: int | None, purpose: str, seed: int) -> ReviewQueue:
    if purpose not in _USUAL_N:
        raise InputError(f"`purpose` is {purpose!r}. Use 'learn' or 'audit'.")
    n = _USUAL_N[purpose] if n is None else n
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"`n` is {n!r}. Give the number of items to check, 1 or more.")
    # The user may yet say that the rows are shuffled, so their places rule out no gold as an audit.
    settings = Settings(seed=seed, steering=True, shuffled=True)
    if purpose == "audit":
        whole = pipeline.read(replace(request, features=None), settings)
        # This is the order of `label`'s own audit, so each new batch continues the last.
        return ReviewQueue(whole, *batches.next_in_draw(whole, n, seed), purpose)
    whole = pipeline.read(request, settings)
    fit = pipeline.fit_and_audit(whole, settings)
    task, sample = fit.task, fit.sample
    pool = sample.random_rows(max(_POOL, 2 * n), without=sample.gold.rows)
    if len(pool) < min(n, fit.n_unchecked):
        pool = np.delete(np.arange(len(sample.evidence)), sample.gold.rows)
    rows = task.most_instructive(fit.model, sample, fit.learning, pool, n) if len(pool) else pool
    return ReviewQueue(whole, task, rows, purpose)

"""Which items a person should check next, and the sheet on which to do it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from adjudge.diagnostics.fit import AuditedFit
from adjudge.errors import InputError, prints_remedies
from adjudge.evaluation.drawing import Plan, draw
from adjudge.io import ReadOptions, check_table_destination, paths_in, write_table
from adjudge.io.atomic import PathLike
from adjudge.labelling import batches, pipeline
from adjudge.losses.base import Ints
from adjudge.tasks.base import Equivalence, Request, Task
from adjudge.tasks.settings import Settings
from adjudge.votes import RawVotes
from adjudge.votes.gold import CANNOT_TELL
from adjudge.votes.ids import id_texts
from adjudge.votes.names import DESIGN, GOLD, LABEL, LABEL_OR_TEXT, name_key
from adjudge.votes.wording import quoted

_USUAL_N = {"learn": 25, "audit": 100}
_POOL = 20_000  # items to choose from
# A filled sheet is read back as gold, so no column in it may pass for one of these.
_RESERVED = {*GOLD, *LABEL, *LABEL_OR_TEXT, *DESIGN, "item", "source", "purpose"}
_NUMBER = re.compile(r"[+-]?(\d[\d,]*\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}([-/]\d{1,4}){1,2}")


@dataclass(frozen=True, eq=False)
class ReviewQueue:
    """Items to check, in the order in which to check them.

    Attributes:
        whole: All the items, as a task, or as they were read where the draw needs no model.
        items: The ids of those to check.
        shown: The columns that the sheet may show.
        fixed: What the sheet says of every item: its purpose, and any design.
        instructions: What to write in the sheet.
        lengths: How many rows of the sheet each item takes, if not one.
        sources: In a sheet of votes, who is to be asked about each item.
        choices: The answers that a workbook offers in a list.
    """

    whole: Task | RawVotes
    items: NDArray[Any]
    shown: Mapping[str, NDArray[Any]]
    fixed: Mapping[str, str]
    instructions: str = "your answer"
    lengths: Ints | None = None
    paths: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    sources: NDArray[Any] | None = None
    choices: tuple[str, ...] = ()

    @classmethod
    def of(cls, whole: Task, task: Task, rows: Ints, purpose: str) -> "ReviewQueue":
        """Some rows of a task in memory, which holds part of the `whole`."""
        lengths = None if task.rows_per_item is None else task.rows_per_item[rows]
        sheet = task.votes.items[rows], task.shown_cells(rows), {"purpose": purpose}
        names = () if task.choices.several else task.choices.names
        choices = (*names, CANNOT_TELL) if names and purpose == "audit" else names
        read = task.votes.paths, whole.votes.notes
        return cls(whole, *sheet, task.instructions, lengths, *read, choices=choices)

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """A sheet with each item's id, the columns that may be shown, and a blank for its label."""
        check_table_destination(path, self.paths, overwrite=overwrite)
        if not len(self.items):
            raise InputError("Every item has a known answer already, so there is none to check.")
        suffix = Path(path).suffix.lower()
        if suffix in (".csv", ".tsv"):
            self._refuse_fragile_ids()
        items = self.items if self.lengths is None else np.repeat(self.items, self.lengths)
        shown = {
            f"shown {name}" if name_key(name) in _RESERVED else name: cells
            for name, cells in self.shown.items()
        }
        # Excel shows a CSV in the local code page unless it starts with a byte order mark.
        text = str([*shown, *(cells.tolist() for cells in (items, *shown.values()))])
        first = "\ufeffitem" if suffix == ".csv" and not text.isascii() else "item"
        same = {"label": None, **self.fixed}
        filled = {name: np.full(len(items), cell, dtype=object) for name, cell in same.items()}
        asked = {} if self.sources is None else {"source": self.sources}
        columns = {first: items, **asked, **shown, **filled}
        write_table(path, columns, overwrite=overwrite, choices=self.choices)

    def _refuse_fragile_ids(self) -> None:
        """A text file cannot stop a spreadsheet from rewriting an id into that of another item."""
        changed = {new: old for old in id_texts(self.items) if (new := _in_spreadsheet(old)) != old}
        if not changed:
            return
        if isinstance(self.whole, RawVotes):
            clashes = [_first_clash(self.whole.items, changed)]
        else:
            clashes = list(batches.each_batch(self.whole, "Checking ids", _clash_in, changed))
        for one, other in filter(None, clashes):
            raise InputError(
                f"A spreadsheet would not keep the ids {quoted(one)} and {quoted(other)} apart, "
                "and an answer could land on the wrong item. End the name of `out` in .xlsx, "
                "which keeps ids as they are."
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


def _clash_in(task: Task, number: int, changed: dict[str, str]) -> tuple[str, str] | None:
    return _first_clash(task.votes.items, changed)


def _first_clash(items: NDArray[Any], changed: dict[str, str]) -> tuple[str, str] | None:
    for text in id_texts(items):
        if (other := changed.get(_in_spreadsheet(text), text)) != text:
            return other, text
    return None


@prints_remedies
def next_items(
    votes: Any,
    gold: Any = None,
    *,
    n: int | None = None,
    purpose: str | None = None,
    by: Any = None,
    paired_on: Any = None,
    chances: Any = None,
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    scale: tuple[float, float] | None = None,
    equivalent: Equivalence = None,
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
            "audit" draws a random sample, for the certificate; draw it last. The default is
            "learn", unless one of the next three options gives an audit's design.
        by: For `evaluate` or `prevalence`, draw equally from each value of this column.
        paired_on: For `evaluate`, draw whole prompts, which this column names.
        chances: For `evaluate` or `prevalence`, draw in proportion to this column, or "unsure"
            for more of the items on which the sources are unsure.
        loss: What mistakes cost, as for `label`.
        classes: The classes in order, or "open".
        scale: For numbers, the lowest and the highest possible answer.
        equivalent: For open answers, which of them are the same, as for `label`.
        features: Numbers that describe each item, as for `label`.
        seed: Fixes the draw. Give `label` the same one.
        out: A file to write the items to, as a sheet to fill in. It records the purpose and the
            design, and is read back as gold.
        overwrite: Replace an existing sheet, which loses any answers in it.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        The ids, in the order in which to check them. Mark their answers with the same `purpose` in
        the gold, because unmarked answers are treated as a random sample.

    Examples:
        >>> votes = [[0, 0, 0]] * 50 + [[1, 1, 1]] * 50 + [[0, 1, -1]]
        >>> next_items(votes, n=1).tolist()
        [100]
    """
    request = Request(votes, gold, loss, classes, features, options, scale, equivalent)
    queue = plan(request, n, purpose, Plan.of(by, paired_on, chances, seed), by)
    if out is not None:
        queue.write(out, overwrite=overwrite)
    return queue.items


def plan(
    request: Request, n: int | None, purpose: str | None, design: Plan, by: Any = None
) -> ReviewQueue:
    purpose, seed = purpose or ("learn" if design.is_uniform else "audit"), design.seed
    if purpose not in _USUAL_N:
        raise InputError(
            f"`purpose` is {purpose!r}. Use 'learn' or 'audit'; for votes, call next_votes."
        )
    n = _USUAL_N[purpose] if n is None else n
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"`n` is {n!r}. Give the number of items to check, 1 or more.")
    if not design.is_uniform:
        if purpose != "audit" or request.loss is not None:
            raise InputError(
                "`by`, `paired_on` and `chances` draw an audit for `adjudge evaluate` or `adjudge "
                "prevalence`. Leave out `purpose` and `loss`."
            )
        return _without_model(request, n, design, by)
    # The user may yet say that the rows are shuffled, so their places rule out no gold as an audit.
    settings = Settings(seed=seed, steering=True, shuffled=True)
    if purpose == "audit":
        try:
            whole = pipeline.read(replace(request, features=None), settings)
        except InputError:
            # An audit needs no classes: the votes may be scores, or may not have been cast yet.
            if request.loss is None and request.classes is None and not _has_classes(request):
                return _without_model(request, n, design)
            raise
        # This is the order of `label`'s own audit, so each new batch continues the last.
        return ReviewQueue.of(whole, *batches.next_in_draw(whole, n, seed), purpose)
    whole = pipeline.read(request, settings)
    fit = pipeline.fit_and_audit(whole, settings)
    return ReviewQueue.of(whole, fit.task, instructive_rows(fit, n), purpose)


def instructive_rows(fit: AuditedFit, n: int) -> Ints:
    """The `n` rows without gold whose answers would teach the model most, the best first."""
    task, sample = fit.task, fit.sample
    pool = sample.random_rows(max(_POOL, 2 * n), without=sample.gold.rows)
    if len(pool) < min(n, fit.n_unchecked):
        pool = np.delete(np.arange(len(sample.evidence)), sample.gold.rows)
    return task.most_instructive(fit.model, sample, fit.learning, pool, n) if len(pool) else pool


def _has_classes(request: Request) -> bool:
    try:
        pipeline.read(replace(request, gold=None, features=None), Settings())
    except InputError:
        return False
    return True


def _without_model(request: Request, n: int, design: Plan, by: Any = None) -> ReviewQueue:
    raw, rows = draw(request.votes, request.gold, design, n, request.options, by)
    shown = {name: raw.details[name][rows] for name in raw.shown}
    fixed = {"purpose": "audit"} | ({} if design.is_uniform else {"audit_design": design.text})
    paths = paths_in(request.votes, request.gold, request.options.get("items"))
    return ReviewQueue(raw, raw.items[rows], shown, fixed, paths=paths, notes=raw.notes)

"""Given labels, ranked by their chance of being wrong."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from adjudge.aggregate.arrays import normalised
from adjudge.diagnostics.fit import ClassFit
from adjudge.diagnostics.reference import answers_at, reference_model
from adjudge.errors import InputError
from adjudge.io import to_frame, write_table
from adjudge.io.atomic import PathLike
from adjudge.labelling import batches
from adjudge.labelling.labels import without_clashes
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import chunks, numbered
from adjudge.report.notebook import Displayed, Preview
from adjudge.tasks.base import Columns, Task
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.classes import ClassTask
from adjudge.tasks.triples import VoteTriples, class_votes, without
from adjudge.votes import find_ids
from adjudge.votes.column import objects
from adjudge.votes.stack import stack_arrays
from adjudge.votes.wording import counted, listing, quoted

_FITTED_VOTES = 400_000
_RAREST = 0.05  # of an even share: the least that a class is taken to have
_TELLING_GOLD = 100  # known answers that halve the doubt about how good a lone source is


@dataclass(frozen=True, eq=False, repr=False)
class LabelIssues(Displayed):
    """Given labels, the likeliest to be wrong first. All the figures are estimates.

    Attributes:
        n_labels: How many labels were examined.
        n_wrong: About how many of them are wrong: the sum of their chances.
        n_issues: How many are flagged as issues. The cutoff maximises the expected F1.
    """

    n_labels: int
    n_wrong: float
    n_issues: int
    _unranked: Columns
    _task: Task

    @cached_property
    def columns(self) -> Columns:
        order = np.argsort(-self._unranked["chance_wrong"], kind="stable")
        columns = {name: cells[order] for name, cells in self._unranked.items()}
        return columns | {"is_issue": np.arange(self.n_labels) < self.n_issues}

    def to_frame(self) -> Any:
        """A row for every label: `item`, `source`, `given`, `suggested`, `chance_wrong`, the
        columns that may be shown, and `is_issue`.
        """
        return to_frame(self.columns, self._task.votes.library)

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the table of `to_frame` to a file. It never replaces an input.

        Args:
            path: A name that ends in .csv, .tsv, .parquet, .jsonl or .xlsx.
            overwrite: Replace a file that is not an earlier, unchanged list of issues.
        """
        inputs = self._task.votes.paths
        write_table(path, self.columns, inputs=inputs, kind="issues", overwrite=overwrite)

    def _preview(self) -> Preview:
        return Preview(repr(self), self.columns, most_rows=10)

    def __repr__(self) -> str:
        return (
            f"About {self.n_wrong:,.0f} of the {counted(self.n_labels, 'label')} "
            f"({self.n_wrong / max(self.n_labels, 1):.1%}) are estimated to be wrong. "
            f"The first {self.n_issues:,} are worth checking."
        )


def find_issues(task: Task, fit: ClassFit, source: Any = None) -> LabelIssues:
    """Examine the votes of one source, or all the votes."""
    names, place = fit.model.sources, None
    if source is not None and (place := int(find_ids(objects([source]), names)[0])) < 0:
        raise InputError(f"There is no source {quoted(source)}. Name {listing(names, 10, 'or')}.")
    if len(names) == 1 and not fit.model.n_features:
        raise InputError(
            "One source's labels cannot be checked against nothing. Give `features`, such as "
            "embeddings or a classifier's out-of-sample probabilities, or a second source."
        )
    model = reference_model(fit, n_votes=_FITTED_VOTES, refit=False)
    # It takes three sources to tell from their agreement how good each is.
    doubt = 0.5 * _TELLING_GOLD / (_TELLING_GOLD + len(fit.learning)) if len(names) < 3 else 0
    said = class_votes(fit.sample.random_evidence(_FITTED_VOTES // len(names)).table).vote
    counts = np.bincount(said, minlength=len(model.classes)) + 1.0
    shares = np.maximum(counts / counts.sum(), _RAREST / len(counts))
    tables = list(batches.each_batch(task, "Examining", _examined, model, place, doubt, shares))
    columns = {name: stack_arrays([table[name] for table in tables]) for name in tables[0]}
    chances = columns["chance_wrong"]
    return LabelIssues(len(chances), float(chances.sum()), best_cut(chances), columns, task)


def best_cut(chances: Floats) -> int:
    """How many of the likeliest to list, for the greatest expected F1 (Lipton et al., 2014).

    None are listed unless at least half a mistake is expected in all.

    >>> best_cut(np.array([0.1, 0.9, 0.45, 0.0, 0.8]))
    3
    """
    found = np.sort(chances)[::-1].cumsum()
    if not len(found) or found[-1] < 0.5:
        return 0
    return int(np.argmax(found / (np.arange(1, len(found) + 1) + found[-1]))) + 1


def _examined(
    task: ClassTask,
    number: int,
    model: ClassModel,
    source: int | None,
    doubt: float,
    shares: Floats,
) -> Columns:
    votes, classes = class_votes(task.evidence.table), task.votes.classes
    votes = votes if source is None else votes.where(votes.source == source)
    chances, suggested = np.empty(len(votes)), np.empty(len(votes), np.intp)
    for part in chunks(len(votes), len(classes) + task.n_features):
        some = VoteTriples(votes.row[part], votes.source[part], votes.vote[part], votes.n_sources)
        rows, row = numbered(some.row)
        belief = model.predict_proba(task.evidence.take(rows))[row]
        log_odds = _against(belief, some.vote)
        if doubt:
            # The other extreme trusts neither the label nor the class shares that the labels imply.
            blind = normalised(model.predict_proba(without(task.evidence, some)) / shares, axis=1)
            log_odds += doubt * (_against(blind, some.vote) - log_odds)
        belief[np.arange(len(some)), some.vote] = -1
        chances[part], suggested[part] = expit(log_odds), belief.argmax(axis=1)
    answers = answers_at(task.votes.gold, np.arange(len(task.evidence)))[votes.row]
    is_wrong = (answers >= 0) & (answers != votes.vote)
    columns = {
        "item": task.votes.items[votes.row],
        "source": task.votes.sources[votes.source],
        "given": classes[votes.vote],
        "suggested": classes[np.where(is_wrong, answers, suggested)],
        "chance_wrong": np.where(answers < 0, chances, is_wrong),
    }
    return columns | without_clashes(task.shown_cells(votes.row), [*columns, "is_issue"])


def _against(belief: Floats, codes: Ints) -> Floats:
    """The log-odds that each item is not of its given class."""
    return -logit(belief[np.arange(len(codes)), codes].clip(1e-12, 1 - 1e-12))

"""What `label` returns, for every task and every size of table."""

from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from adjudge.audit import Acceptance, Certificate
from adjudge.audit.agreement import Level
from adjudge.diagnostics import dropping, mistakes
from adjudge.diagnostics.agreement import RaterAgreement
from adjudge.diagnostics.explanation import Explanation, explain
from adjudge.diagnostics.fit import AuditedFit
from adjudge.diagnostics.summary import Diagnostics, MajorityComparison
from adjudge.diagnostics.suspects import suspect_gold
from adjudge.errors import InputError
from adjudge.io import to_frame
from adjudge.io.atomic import PathLike
from adjudge.labelling import batches
from adjudge.labelling.auditing import accept_unchecked
from adjudge.labelling.issues import LabelIssues, find_issues
from adjudge.labelling.labels import Batch, Labels
from adjudge.losses.base import Ints
from adjudge.tasks.base import Columns, Task
from adjudge.tasks.sample import sample_keys
from adjudge.votes.column import objects
from adjudge.votes.wording import counted, quoted

if TYPE_CHECKING:
    from adjudge.labelling.estimator import LabelModel


class Result(Labels):
    """The labels, their certificate and the estimated quality of each source.

    Attributes:
        acceptance: With `max_error`, the accepted labels and their own certificate; otherwise None.
    """

    def __init__(self, task: Task, fit: AuditedFit) -> None:
        super().__init__(task, fit.model, fit.decisions)
        self.fit, self.diagnostics = fit, Diagnostics(fit)
        # A table in memory is decided at once, so that the user's own method cannot fail later.
        self._decisions = None if self._batch is None else self._batch.decisions
        self.acceptance: Acceptance | None = None
        if fit.settings.max_error is not None:
            keys = batches.each_batch(task, "Ranking", _sample_keys, fit.settings.seed)
            self.acceptance = accept_unchecked(
                fit, self.collect("decisions.risk"), np.concatenate(list(keys))
            )

    @property
    def n_sources(self) -> int:
        """How many sources there are."""
        return len(self.fitted.sources)

    @property
    def n_gold(self) -> int:
        """How many items have a known answer."""
        return len(self.fit.sample.gold)

    @property
    def certificate(self) -> Certificate | None:
        """The bound on the mean loss of the unchecked labels. If it is None, `notes` says why."""
        return self.fit.certificate

    @cached_property
    def accepted(self) -> NDArray[np.bool_]:
        """Which labels can be used without review under `max_error`. Gold is always accepted."""
        if self.acceptance is None:
            return np.ones(self.n_items, dtype=bool)
        return self.acceptance.accepted | self.is_gold

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say what was read, and warn of any problem with these labels."""
        return (*self.task.votes.notes, *self.diagnostics.notes(self.acceptance))

    @property
    def comparison(self) -> MajorityComparison | None:
        """How majority vote would have done, on the same audit."""
        return self.diagnostics.comparison

    @cached_property
    def sources(self) -> Any:
        """A frame with each source's coverage, and its estimated accuracy or mean loss."""
        return self._frame(self.diagnostics.sources)

    @cached_property
    def model(self) -> "LabelModel":
        """The fitted model, which can label new items."""
        from adjudge.labelling.estimator import LabelModel  # scikit-learn loads slowly

        self.task.require("model")
        return LabelModel.holding(self.fitted, self.task.votes.paths)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model to a file that `adjudge.load` opens, but never over an input.

        Args:
            path: The file.
            overwrite: Replace a file that is not an earlier model.
        """
        from adjudge.labelling import storage

        self.task.require("model")
        storage.save(self.fitted, path, inputs=self.task.votes.paths, overwrite=overwrite)

    def report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a report as one self-contained HTML page. It never replaces an input.

        Args:
            path: A name that ends in .html.
            overwrite: Replace a file that is not an earlier report.
        """
        from adjudge.diagnostics import reporting  # Jinja loads slowly

        reporting.check_report_destination(path, self.task.votes.paths, overwrite=overwrite)
        contents = reporting.report_contents(
            self.diagnostics, self.acceptance, self._decisions, self._label_counts
        )
        reporting.write_report(path, contents, overwrite=overwrite)

    def explain(self, item: Any) -> Explanation:
        """Why an item got its label: each vote, and what would happen without it.

        Args:
            item: The item's id.
        """
        task, rows = batches.find_item(self.fit.task, objects([item]))
        if not len(rows) and self.task.partitions:
            task, rows = batches.find_item(self.task, objects([item]))
        if not len(rows):
            raise InputError(
                f"There is no item {quoted(item)}. Give one item's id, such as "
                f"{quoted(self.fit.task.votes.items[0])}."
            )
        return explain(self.diagnostics, task, rows)

    def class_bounds(self) -> Any:
        """A frame of each class's precision and recall, with lower limits from the audit.

        For spans they count entities, and the limits are estimates.
        """
        return self._frame(self.class_columns)

    @cached_property
    def class_columns(self) -> Columns:
        self.task.require("class bounds")
        assert self._label_counts is not None
        bounds = self.diagnostics.class_bounds(self._label_counts, np.arange(len(self.classes)))
        return {"class": self.classes} | bounds

    def labels_needed(self, bound: float) -> int | None:
        """About how many more audited items would bring the certificate down to `bound`.

        It is None if no larger audit would reach that bound, at the error seen so far.
        """
        return self.diagnostics.labels_needed(bound)

    def confusions(self, per_source: int = 3) -> Any:
        """A frame of each source's commonest mistakes, as estimated.

        Each row is one mistake: `source` says `vote` when the answer is `true`. `share` is its
        frequency among all that source's votes, and `rate` among its votes on the true class.

        Args:
            per_source: The most rows for any one source.
        """
        if not isinstance(per_source, int | np.integer) or per_source < 1:
            raise InputError(f"`per_source` is {per_source!r}. Give a whole number, 1 or more.")
        return self._frame(mistakes.confusions(self.diagnostics.ablation, per_source))

    def look_alikes(self) -> Any:
        """A frame of the pairs of sources that err together, the most alike first.

        `correlation` is that of their votes among items of one class: 0 for independent sources
        and 1 for copies. `agreement` is how often they vote alike.
        """
        return self._frame(mistakes.look_alikes(self.diagnostics.ablation))

    def drop_each(self) -> Any:
        """A frame that estimates what would change if each source alone were dropped.

        It uses all the gold, so you need a new audit if you drop sources because of it.
        """
        return self._frame(dropping.effects(self.diagnostics.ablation))

    def fewest_sources(self, tolerance: float | None = None) -> dropping.FewestSources:
        """Search for the smallest set of sources that is estimated to do about as well as all.

        It uses all the gold, so you need a new audit to certify the labels from those sources.

        Args:
            tolerance: How far the share of wrong labels, or the mean cost, may rise. By default a
                hundredth of the span of the costs, or a tenth of what the votes gain if less.
        """
        return dropping.fewest(self.diagnostics.ablation, tolerance)

    def agreement(self, level: Level | None = None) -> RaterAgreement:
        """How far the sources agree beyond chance: overall, by class, by pair and by item.

        Args:
            level: "nominal", "ordinal" or "interval". By default nominal, unless the loss takes
                the votes for a scale.
        """
        return RaterAgreement(self.fit, level)

    def label_issues(self, source: Any = None) -> LabelIssues:
        """The given labels, ranked by their chance of being wrong, each with a suggestion.

        Args:
            source: The source whose votes are the given labels. By default every vote is one.
        """
        self.task.require("source analysis")
        return find_issues(self.task, self.fit, source)

    def suspect_gold(self) -> Any:
        """A frame of the learning gold that looks wrong to models that have not seen it.

        Audit gold is never listed or used here, because correcting it only where the model
        disagrees would bias the certificate.
        """
        self.task.require("source analysis")
        return self._frame(suspect_gold(self.fit))

    @cached_property
    def _label_counts(self) -> Ints | None:
        """How many of the items without gold got each label, if the task counts them."""
        counts = list(self.each_batch("Labelling", _count_unchecked))
        return None if counts[0] is None else np.sum(np.array(counts), axis=0)

    def _accepted_bits(self) -> list[NDArray[np.uint8]] | None:
        if self.acceptance is None:
            return None
        by_batch = np.split(self.acceptance.accepted, batches.batch_starts(self.task)[1:-1])
        return list(map(np.packbits, by_batch))

    def _frame(self, columns: Columns) -> Any:
        return to_frame(columns, self.task.votes.library)

    def __repr__(self) -> str:
        lines = [
            f"Labelled {counted(self.n_items, 'item')} from {counted(self.n_sources, 'source')} "
            f"and {counted(self.n_gold, 'known answer')}."
        ]
        if self.certificate is not None:
            lines += [str(self.certificate), self.certificate.assumption]
        if self.acceptance is not None and self.acceptance.certificate is not None:
            lines.append(str(self.acceptance.certificate))
        return "\n".join(fill(line, 88) for line in (*lines, *self.notes))


def _sample_keys(task: Task, number: int, seed: int) -> NDArray[np.uint64]:
    return sample_keys(task.votes.items, seed)


def _count_unchecked(batch: Batch, number: int) -> Ints | None:
    return batch.task.count_labels(batch.decisions.codes.take(np.flatnonzero(~batch.is_gold)))

"""The labels that a model gives the items of a task, worked out a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from adjudge.audit.sampling import MOST_ROWS
from adjudge.io import check_table_destination, to_frame, write_batches
from adjudge.io.atomic import PathLike, atomic_write
from adjudge.labelling import batches
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import owners
from adjudge.report.notebook import Displayed, Preview
from adjudge.tasks.base import Columns, Decisions, Model, Task, VoteSet
from adjudge.votes.column import CodedColumn, Column, objects
from adjudge.votes.stack import stack_arrays
from adjudge.votes.wording import counted

T = TypeVar("T")
_ORIGINS = objects(["model", "gold"])
_STANDARD_COLUMNS = ("item", "label", "confidence", "origin", "accepted", "covered")


@dataclass(frozen=True, eq=False)
class Batch:
    """The labels of items that fit in memory. An item with gold keeps its gold."""

    task: Task
    model: Model
    decided: Decisions | None = None

    @cached_property
    def decisions(self) -> Decisions:
        return self.decided or self.model.decide(self.task.evidence)

    @cached_property
    def is_gold(self) -> NDArray[np.bool_]:
        is_gold = np.zeros(len(self.task.evidence), dtype=bool)
        is_gold[self.task.votes.gold.rows] = True
        return is_gold

    @property
    def codes(self) -> Any:
        return self.task.with_gold(self.decisions.codes, self.task.votes.gold)

    @property
    def labels(self) -> NDArray[Any]:
        return self.task.labels(self.codes)

    @property
    def confidence(self) -> Floats:
        return np.where(self.is_gold, 1, self.decisions.confidence)

    @property
    def expected_loss(self) -> Floats:
        return np.where(self.is_gold, 0, self.decisions.risk)

    @cached_property
    def proba(self) -> Any:
        return self.task.proba(self.model, self.codes)


@dataclass(frozen=True, eq=False)
class _Layout:
    """Which columns the table of labels has.

    Attributes:
        accepted: Under `max_error`, a packed bit for each item of each batch.
        marks_uncovered: Whether some item, in any batch, has no vote.
        for_file: Round probabilities, and leave words coded, which the writers prefer.
    """

    accepted: list[NDArray[np.uint8]] | None
    marks_uncovered: bool
    proba: bool
    for_file: bool

    def __call__(self, batch: Batch, number: int) -> dict[str, Any]:
        task, n_items = batch.task, len(batch.is_gold)
        rows = slice(None) if task.rows_per_item is None else owners(task.rows_per_item)
        table: dict[str, Any] = {
            "item": task.votes.items[rows],
            **task.label_columns(batch.codes, for_file=self.for_file),
            "confidence": self._rounded(batch.confidence)[rows],
            "origin": CodedColumn(batch.is_gold.view(np.int8)[rows], _ORIGINS),
        }
        if self.accepted is not None:
            accepted = np.unpackbits(self.accepted[number], count=n_items).view(bool)
            table["accepted"] = (accepted | batch.is_gold)[rows]
        if self.marks_uncovered:
            table["covered"] = task.covered[rows]
        if self.proba:
            table |= {name: self._rounded(p) for name, p in task.proba_columns(batch.proba).items()}
        details = {name: c for name, c in task.votes.details.items() if table.get(name) is not c}
        table |= without_clashes(details, [*table, *_STANDARD_COLUMNS])
        if self.for_file:
            return table
        return {name: c.cells if isinstance(c, Column) else c for name, c in table.items()}

    def _rounded(self, proba: Floats) -> Floats:
        return proba.round(6) if self.for_file else proba


def without_clashes(columns: Mapping[str, NDArray[Any]], taken: list[str]) -> Columns:
    """The columns, with "input_" before any name that is taken. Some formats ignore case.

    >>> list(without_clashes({"Label": [], "text": []}, ["item", "label"]))
    ['input_Label', 'text']
    """
    own = {str(name).casefold() for name in columns}
    used, renamed = {name.casefold() for name in taken}, {}
    for given, cells in columns.items():
        name = str(given)
        while name.casefold() in used or (name != str(given) and name.casefold() in own):
            name = f"input_{name}"
        used.add(name.casefold())
        renamed[name] = cells
    return renamed


class Labels(Displayed):
    """A label for each item, in input order. An item with gold keeps its gold label.

    For a table that is larger than memory, each array is computed on first use, and `write` holds
    only a few parts of the table at a time.
    """

    def __init__(self, task: Task, fitted: Model, decided: Decisions | None = None) -> None:
        self.task, self.fitted = task, fitted
        self._batch = None if task.partitions else Batch(task, fitted, decided)

    @cached_property
    def votes(self) -> VoteSet:
        """The votes and gold as they were read."""
        return batches.in_memory(self.task).votes

    @property
    def n_items(self) -> int:
        """How many items there are."""
        return batches.count_items(self.task)

    @property
    def n_votes(self) -> int:
        """How many votes were cast."""
        return batches.count_votes(self.task)

    @cached_property
    def items(self) -> NDArray[Any]:
        """The ids, as they were spelt; for an array of votes, the positions."""
        return _stacked(list(self.each_batch("Collecting", _attribute, "task.votes.items")))

    @property
    def classes(self) -> NDArray[Any]:
        """The classes, labels or tags, in the order of the columns of `proba`."""
        return self.task.votes.classes

    @cached_property
    def labels(self) -> NDArray[Any]:
        """Each item's label: a class, an extra action, a number, a set or another structure."""
        return self.collect("labels")

    @cached_property
    def confidence(self) -> Floats:
        """The estimated probability that each label is right.

        For an extra action, it is the probability of the likeliest class. For sets and other
        structures, it is the expected loss rescaled so that 1 is the best and 0 is the worst.
        """
        return self.collect("confidence")

    @cached_property
    def expected_loss(self) -> Floats:
        """An estimate of what each label costs."""
        return self.collect("expected_loss")

    @cached_property
    def is_gold(self) -> NDArray[np.bool_]:
        """Which labels are known answers."""
        is_gold = np.zeros(self.n_items, dtype=bool)
        is_gold[batches.all_gold(self.task).rows] = True
        return is_gold

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        """Which items have at least one vote."""
        return self.collect("task.covered")

    @cached_property
    def proba(self) -> Floats:
        """Items × classes probabilities; for sequences, tokens × tags for each item."""
        self.task.require("proba")
        return self.collect("proba")

    @property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on what was read."""
        return self.task.votes.notes

    def to_frame(self, *, proba: bool = False) -> Any:
        """The table of labels, in the frame library of the votes or else in pandas.

        Its columns are `item`, `label`, `confidence` and `origin` ("model" or "gold"), then
        `accepted` under `max_error`, and `covered` if some item has no vote. The input's other
        columns come last, with "input_" before a name that is taken. For a Dask frame of votes it
        is a Dask frame, which is computed when it is used.

        Args:
            proba: Add each class's probability, in columns such as `p_spam`.
        """
        if self._is_lazy:
            return self._lazy_frame(self._layout(proba, for_file=False))
        return to_frame(self.columns(proba), self.task.votes.library)

    def write(
        self,
        path: PathLike,
        *,
        proba: bool = False,
        overwrite: bool = False,
        format: str | None = None,
    ) -> None:
        """Write the table of `to_frame` to a file, atomically. It never replaces an input.

        Args:
            path: A name that ends in .csv, .tsv, .parquet, .jsonl or .xlsx.
            proba: Add each class's probability.
            overwrite: Replace a file that is not an earlier, unchanged table of labels.
            format: For spans, "label-studio" (.json), "prodigy" or "doccano" (.jsonl), or "conll".
                By default the name and the form of the votes decide.
        """
        inputs = self.task.votes.paths
        if (lines := self.task.writer(path, format)) is not None and self._batch is not None:
            with (
                atomic_write(path, inputs=inputs, kind="labels", overwrite=overwrite) as draft,
                draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file,
            ):
                file.writelines(lines(self._batch.codes, self.columns(proba)))
            return
        check_table_destination(path, inputs, self.n_items, kind="labels", overwrite=overwrite)
        tables = self.each_batch("Labelling and writing", self._layout(proba, for_file=True))
        filled = (table for table in tables if len(table["item"]) or not self.n_items)
        write_batches(path, filled, inputs=inputs, kind="labels", overwrite=overwrite)

    def drift(self) -> str | None:
        """A sentence on how these votes differ from those that the model was fitted on, or None."""
        task, sample = batches.draw_sample(self.task, seed=1)
        test = task.compare(sample.random_evidence(MOST_ROWS), self.fitted.seen)
        if test.passed:
            return None
        difference = test.between("the new items", "the old")
        return (
            f"The votes have drifted since the model was fitted: {difference}. Consider a new fit."
        )

    def columns(self, proba: bool = False, *, standard_only: bool = False) -> Columns:
        tables = list(self.each_batch("Labelling", self._layout(proba, for_file=False)))
        names = list(tables[0])
        names = names[: names.index("origin") + 1] if standard_only else names
        return {name: _stacked([table[name] for table in tables]) for name in names}

    def each_batch(self, doing: str, step: Callable[..., T], *arguments: Any) -> Iterator[T]:
        if self._batch is not None:
            return iter([step(self._batch, 0, *arguments)])
        return batches.each_batch(self.task, doing, _on_batch, self.fitted, step, *arguments)

    def collect(self, attribute: str) -> Any:
        # Filling one array needs half the memory that joining the parts would.
        found = self.each_batch("Labelling", _attribute, attribute)
        first, starts = next(found), batches.batch_starts(self.task)
        if len(starts) == 2:
            return first
        whole = np.empty((self.n_items, *first.shape[1:]), first.dtype)
        whole[: starts[1]] = first
        for number, some in enumerate(found, start=1):
            whole[starts[number] : starts[number + 1]] = some
        return whole

    def _accepted_bits(self) -> list[NDArray[np.uint8]] | None:
        return None

    def _layout(self, proba: bool, *, for_file: bool) -> _Layout:
        if proba:
            self.task.require("proba")
        return _Layout(self._accepted_bits(), self._has_uncovered, proba, for_file)

    @cached_property
    def _has_uncovered(self) -> bool:
        return not all(list(batches.each_batch(self.task, "Counting", _is_all_covered)))

    @property
    def _is_lazy(self) -> bool:
        return self.task.partitions is not None and self.task.partitions.is_lazy

    def _lazy_frame(self, layout: _Layout) -> Any:
        from adjudge.io.cluster import lazy_frame

        # Dask wants the columns' types in advance, and a row from each part shows them.
        firsts = batches.select(self.task, "Reading", _first_row)[0]
        example = layout(Batch(firsts, self.fitted), 0)
        example["label"] = np.resize(self.task.label_names, len(example["item"]))
        meta, starts = to_frame(example).iloc[:0], batches.batch_starts(self.task)
        parts = batches.lazy_batches(self.task)
        return lazy_frame(parts.then(_on_batch, self.fitted, _frame, layout, starts, meta), meta)

    def _preview(self) -> Preview:
        """A table in parts is left alone, since showing a result must not start a pass over it."""
        if self._batch is None:
            return Preview(repr(self), {})
        # Other columns of the input may be private.
        columns = self.columns(standard_only=True)
        return Preview(repr(self), columns, most_rows=10)

    def __repr__(self) -> str:
        return "\n".join([f"Labelled {counted(self.n_items, 'item')}.", *self.notes])


def _stacked(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else stack_arrays(arrays)


def _on_batch(task: Task, number: int, model: Model, step: Callable[..., T], *arguments: Any) -> T:
    return step(Batch(task, model), number, *arguments)


def _attribute(batch: Batch, number: int, name: str) -> Any:
    return attrgetter(name)(batch)


def _is_all_covered(task: Task, number: int) -> bool:
    return bool(task.covered.all())


def _first_row(task: Task) -> Ints:
    return np.arange(min(len(task.votes.items), 1))


def _frame(batch: Batch, number: int, layout: _Layout, starts: Ints, meta: Any) -> Any:
    frame = to_frame(layout(batch, number)).astype(meta.dtypes)
    return frame.set_axis(range(starts[number], starts[number + 1]))

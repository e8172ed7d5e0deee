"""Labels for a table in parts. The model comes from an excerpt, and decides each part alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import Evidence
from adjudge.audit import Acceptance
from adjudge.diagnostics.explanation import holding
from adjudge.io import check_table_destination, to_frame, write_batches
from adjudge.io.atomic import PathLike
from adjudge.labelling.excerpt import FitSample, compact, draw_sample_keys, last_lot
from adjudge.labelling.findings import Findings
from adjudge.labelling.fitted import Fitted
from adjudge.labelling.result import Labels, Result
from adjudge.votes import Votes, hash_ids
from adjudge.votes.partitioned import PartitionedVotes, Parts
from adjudge.votes.stack import stack_arrays, stack_tables


def excerpt_of(
    votes: PartitionedVotes, seed: int, *, anytime: bool = False
) -> tuple[FitSample, NDArray[np.intp]]:
    """The same sample and gold as in memory, and the row of the whole for each of its own.

    With `anytime`, it also holds the next item that an audit would draw.
    """
    outline = votes.outline
    last = last_lot(votes.n_items, votes.n_votes, outline.n_sources, len(outline.classes), False)
    drawn = votes.parts.then(_drawn, votes.starts, seed, np.uint64(last), anytime).each("Sampling")
    rows, items, sample_keys, tables = zip(*(part for part in drawn if len(part[0])), strict=True)
    places, all_lots, table = (
        np.concatenate(rows),
        np.concatenate(sample_keys),
        stack_tables(tables),
    )
    gold = replace(votes.gold, rows=places.searchsorted(votes.gold.rows))
    few = replace(outline, items=stack_arrays(items), table=table, gold=gold)
    sampled = np.flatnonzero(all_lots <= np.uint64(last))
    evidence = Evidence(compact(table, votes.n_items, votes.n_votes))
    totals = votes.n_items, votes.n_votes, votes.voted_for.copy
    return FitSample(few, evidence, sampled, all_lots[sampled], *totals), places


def _drawn(
    votes: Votes, number: int, starts: NDArray[np.intp], seed: int, last: Any, anytime: bool
) -> Any:
    sample_keys = draw_sample_keys(votes.items, seed)
    wanted = sample_keys <= last
    wanted[votes.gold.rows] = True
    if anytime and len(unknown := np.delete(np.arange(votes.n_items), votes.gold.rows)):
        wanted[unknown[hash_ids(votes.items[unknown], seed).argmin()]] = True
    rows = np.flatnonzero(wanted)
    return rows + starts[number], votes.items[rows], sample_keys[rows], votes.table.take(rows)


@dataclass(frozen=True, eq=False)
class _Sifted(Labels):
    """The labels of a part under `max_error`."""

    accepted: NDArray[np.bool_]

    def _table(self) -> dict[str, Any]:
        return super()._table() | {"accepted": self.accepted | self.is_gold}


@dataclass(frozen=True, eq=False)
class _Job:
    """What a part needs to be labelled. `accepted` has a bit for each item of each part."""

    fitted: Fitted
    accepted: list[NDArray[np.uint8]] | None = None

    def __call__(self, votes: Votes, number: int) -> Labels:
        if self.accepted is None:
            return Labels(votes, Evidence(votes.table), self.fitted)
        accepted = np.unpackbits(self.accepted[number], count=votes.n_items).view(bool)
        return _Sifted(votes, Evidence(votes.table), self.fitted, accepted)


class PartedLabels(Labels):
    """Labels that are worked out part by part whenever they are asked for.

    `write` holds one part at a time. `items`, `labels`, `confidence` and `proba` are whole arrays.
    It has no `votes`, `evidence` or `decisions`.
    """

    parted: PartitionedVotes
    _job: _Job

    def __init__(self, parted: PartitionedVotes, fitted: Fitted) -> None:
        vars(self).update(parted=parted, fitted=fitted, _job=_Job(fitted))

    def __repr__(self) -> str:
        return f"Labels({self.n_items:,} items in {len(self.parted.parts):,} parts)"

    @property
    def n_items(self) -> int:
        return self.parted.n_items

    @property
    def n_votes(self) -> int:
        return self.parted.n_votes

    @cached_property
    def items(self) -> NDArray[Any]:
        return stack_arrays(list(self.parted.parts.then(_get, "items").each("Collecting")))

    @property
    def codes(self) -> NDArray[np.intp]:
        return self.collect("codes")

    @cached_property
    def confidence(self) -> Floats:
        return self.collect("confidence")

    @cached_property
    def proba(self) -> Floats:
        return self.collect("proba")

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        return self.collect("covered")

    @property
    def _outline(self) -> Votes:
        return self.parted.outline

    @cached_property
    def is_gold(self) -> NDArray[np.bool_]:
        is_gold = np.zeros(self.n_items, dtype=bool)
        is_gold[self.parted.gold.rows] = True
        return is_gold

    def collect(self, attribute: str) -> NDArray[Any]:
        """An array with a row for each item, filled from an attribute of each part's labels."""
        whole, starts = None, self.parted.starts
        for number, some in enumerate(self._labelled().then(_get, attribute).each("Labelling")):
            if whole is None:
                whole = np.empty((self.n_items, *some.shape[1:]), some.dtype)
            whole[starts[number] : starts[number + 1]] = some
        assert whole is not None
        return whole

    def write(self, path: PathLike, *, proba: bool = False, overwrite: bool = False) -> None:
        inputs = self.parted.outline.paths
        check_table_destination(path, inputs, self.n_items, kind="labels", overwrite=overwrite)
        write_batches(path, self._batches(proba), inputs=inputs, kind="labels", overwrite=overwrite)

    def decision_counts(self) -> NDArray[np.intp]:
        return np.sum(list(self._labelled().then(_counts).each("Labelling")), axis=0)

    def _batches(self, proba: bool) -> Iterator[Any]:
        batches = self._labelled().then(_batch, proba).each("Labelling and writing")
        return (batch for batch in batches if len(batch["item"]))

    def _labelled(self) -> Parts:
        return self.parted.parts.then(self._job)


class PartedResult(PartedLabels, Result):
    """The result for a table in parts."""

    __repr__ = Result.__repr__

    def __init__(
        self, parted: PartitionedVotes, findings: Findings, acceptance: Acceptance | None = None
    ) -> None:
        super().__init__(parted, findings.verdict.model)
        vars(self).update(findings=findings, acceptance=acceptance)
        if acceptance is not None:
            bits = list(map(np.packbits, np.split(acceptance.accepted, parted.starts[1:-1])))
            vars(self).update(_job=_Job(self.fitted, bits))

    def _search(self, item: Any) -> Votes | None:
        found = self.parted.parts.then(holding, item).each("Searching")
        return next((part for part in found if part is not None), None)

    def to_frame(self, *, proba: bool = False) -> Any:
        """For a Dask frame of votes, a Dask frame, which is computed when it is used."""
        if not self.parted.is_lazy:
            return super().to_frame(proba=proba)
        from adjudge.io.cluster import lazy_frame

        few = self.findings.excerpt.votes
        example = Labels(few, self.findings.excerpt.evidence, self.fitted).columns()
        example |= {} if self.acceptance is None else {"accepted": np.ones(few.n_items, bool)}
        example |= {f"p_{name}": np.ones(few.n_items) for name in self.classes.tolist() if proba}
        example["label"] = np.resize(self.fitted.names, few.n_items)
        meta = to_frame(example).iloc[:0]
        return lazy_frame(self._labelled().then(_frame, self.parted.starts, meta, proba), meta)


def risks_and_lots(labels: PartedLabels, seed: int) -> tuple[Floats, NDArray[np.uint64]]:
    """What `max_error` ranks the items by."""
    sample_keys = labels.parted.parts.then(_lots, seed).each("Ranking")
    return labels.collect("decisions.risk"), np.concatenate(list(sample_keys))


def _get(part: Any, number: int, attribute: str) -> NDArray[Any]:
    return attrgetter(attribute)(part)


def _lots(votes: Votes, number: int, seed: int) -> NDArray[np.uint64]:
    return draw_sample_keys(votes.items, seed)


def _counts(labels: Labels, number: int) -> NDArray[np.intp]:
    return labels.decision_counts()


def _batch(labels: Labels, number: int, proba: bool) -> Any:
    return labels.batch(proba)


def _frame(labels: Labels, number: int, starts: NDArray[np.intp], meta: Any, proba: bool) -> Any:
    frame = to_frame(labels.columns(proba)).astype(meta.dtypes)
    return frame.set_axis(range(starts[number], starts[number + 1]))

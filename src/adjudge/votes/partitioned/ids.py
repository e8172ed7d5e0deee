"""Finding gold among the items of a table in parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.votes.column import objects
from adjudge.votes.gold import RawGold
from adjudge.votes.ids import find_ids, id_texts, loosely
from adjudge.votes.matching import locate
from adjudge.votes.partitioned.parts import Parts
from adjudge.votes.raw import RawVotes
from adjudge.votes.stack import stack_arrays

RowsAndIds = tuple[NDArray[np.intp], NDArray[Any]]
_EXAMPLES = 3  # items that a message shows when none of the gold matches


@dataclass(frozen=True, eq=False)
class PartitionedIds:
    """The ids of all the items, which stay in their parts."""

    parts: Parts
    starts: NDArray[np.intp]

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, row: int) -> Any:
        return self.take(np.array([row]))[0]

    def take(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        """The ids in some rows, which are in rising order."""
        return self._call(_at, rows)[1]

    def locate(self, answers: RawGold) -> tuple[RawGold, list[str]]:
        """As `locate` on all the ids, of which only those that bear on the answers are fetched."""
        if answers.ids is None:
            return locate(answers, np.broadcast_to(0, len(self)))
        ids = answers.ids.take((answers.labels.codes >= 0) | answers.is_unanswerable).distinct
        heading = objects([answers.heading] if answers.heading is not None else [])
        rows, items = self._call(_among, stack_arrays([ids, heading]), objects([]))
        if len(lost := ids[find_ids(ids, items) < 0]):
            rows, items = self._call(_among, stack_arrays([ids, heading]), loosely(lost))
        found, notes = locate(answers, items)
        assert found.rows is not None
        return replace(found, rows=rows[found.rows], unanswerable=rows[found.unanswerable]), notes

    def _call(self, choose: Callable[..., NDArray[np.intp]], *wanted: Any) -> RowsAndIds:
        found = self.parts.then(_chosen, self.starts, choose, wanted).each("Finding the gold")
        rows, items = zip(*found, strict=True)
        return np.concatenate(rows), stack_arrays(items)


def _chosen(
    raw: RawVotes | None,
    number: int,
    starts: NDArray[np.intp],
    choose: Callable[..., NDArray[np.intp]],
    wanted: tuple[Any, ...],
) -> RowsAndIds:
    items = objects([]) if raw is None else raw.items
    rows = choose(items, int(starts[number]), *wanted)
    return rows + starts[number], items[rows]


def _at(items: NDArray[Any], start: int, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.flatnonzero(np.isin(np.arange(len(items)), rows - start))


def _among(
    items: NDArray[Any], start: int, ids: NDArray[Any], alike: NDArray[Any]
) -> NDArray[np.intp]:
    rows = [find_ids(ids, items), np.arange(min(len(items), _EXAMPLES - start))]
    if len(alike) and items.dtype.kind in "iu":  # `loosely` keeps integers, but makes "" of 0
        rows.append(find_ids(objects(text or "0" for text in id_texts(alike)), items))
    elif len(alike):
        rows.append(find_ids(alike, loosely(items)))
    found = np.unique(np.concatenate(rows))
    return found[found >= 0]

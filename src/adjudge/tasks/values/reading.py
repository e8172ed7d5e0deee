"""From the reader's raw votes and gold to a value for each, as a task's parser makes it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io import load_raw, paths_in
from adjudge.losses.base import Ints
from adjudge.tasks.base import Request
from adjudge.tasks.values.panel import ValuePanel
from adjudge.votes import Gold, RawVotes
from adjudge.votes.align import match_sources, require_all_sources
from adjudge.votes.codebook import Numbered
from adjudge.votes.column import CodedColumn, Column, as_values, first_rows, objects
from adjudge.votes.encode import LeftOut
from adjudge.votes.gold import RawGold
from adjudge.votes.matching import column_notes, encode_gold, locate
from adjudge.votes.schema import AnswerFormat
from adjudge.votes.spelling import as_number, class_key
from adjudge.votes.wording import counted, listing, quoted


@dataclass(frozen=True, eq=False)
class ValueVotes:
    """Votes for single values, with their gold, whose answers point into `truth`.

    Attributes:
        cells: The different cells of the votes, and then those of the gold, as they were read.
        parser: What parsed them.
    """

    items: NDArray[Any]
    sources: NDArray[Any]
    panel: ValuePanel
    gold: Gold
    truth: NDArray[Any]
    cells: NDArray[Any]
    parser: "ValueParser"
    details: Mapping[str, NDArray[Any]]
    shown: tuple[str, ...]
    notes: tuple[str, ...]
    library: str
    paths: tuple[str, ...]
    classes: NDArray[Any] = field(default_factory=lambda: objects([]))

    @property
    def n_votes(self) -> int:
        return len(self.panel.voters)

    def with_answers(self, more: RawGold) -> "ValueVotes":
        """These votes with gold for further items."""
        part = locate(more.without_cannot_tell(), self.items)[0]
        cells = part.labels.distinct
        parsed = self.parser(cells, np.zeros(len(cells), np.intp), len(self.cells))
        gold, places = _gold([part], parsed, cells, self.items)
        return replace(
            self,
            gold=self.gold.plus(replace(gold, answers=gold.answers + len(self.truth))),
            truth=np.append(self.truth, parsed.values.take(places)),
            cells=_joined([self.cells, cells]),
        )


@dataclass(frozen=True, eq=False)
class ParsedValues:
    """For each of some cells: its value, a key that equal values share, and whether it is none.

    Attributes:
        is_silent: The cell is blank, or was declared to mean no vote.
        is_failure: It holds a failed answer.
    """

    values: NDArray[Any]
    keys: NDArray[Any]
    is_silent: NDArray[np.bool_]
    is_failure: NDArray[np.bool_]
    notes: tuple[str, ...] = ()


class ValueParser(ABC):
    """What cells mean under one task.

    Attributes:
        form: How the reader finds the columns.
        admits_minus_one: The user has declared that -1 is a value.
    """

    form: AnswerFormat
    admits_minus_one = False

    @abstractmethod
    def __call__(self, cells: NDArray[Any], counts: Ints, first: int = 0) -> ParsedValues:
        """Parse the different cells, given how many votes each is. The gold's count as none.

        Later calls parse more gold, whose cells follow the `first` that there are by then.
        """

    def merged(self, panel: ValuePanel, opens: NDArray[np.bool_]) -> ValuePanel:
        """The votes under repeats="average". `opens` marks each source's first on an item."""
        return panel


def load_cells(
    request: Request, parser: ValueParser, *, sources: Sequence[Any] = (), is_labels: bool = False
) -> RawVotes:
    """The votes in the long shape and the gold, both unparsed. `sources` are those of a model."""
    is_array = isinstance(request.votes, np.ndarray | list | tuple)
    return load_raw(
        request.votes,
        request.gold,
        request.options,
        form=parser.form,
        classes=[-1] if is_array and parser.admits_minus_one else None,
        model_sources=sources,
        is_labels=is_labels,
    ).long()


def in_terms_of(raw: RawVotes, sources: NDArray[Any], request: Request) -> RawVotes:
    """New votes for a model with these sources, and only such gold as the request gives."""
    assert raw.rows is not None and raw.voters is not None
    raw = replace(raw, answers=() if request.gold is None else raw.answers)
    is_numbered = raw.sources.tolist() == list(range(len(raw.sources)))
    if is_numbered and not hasattr(request.votes, "columns"):
        require_all_sources(len(raw.sources), len(sources))
        return replace(raw, sources=sources)
    places, notes = match_sources(raw.sources, sources)
    voters, column = places[raw.voters], raw.columns[0]
    columns = (
        CodedColumn(np.where(voters < 0, -1, column.codes), column.distinct).take(slice(None)),
    )
    return replace(raw, sources=sources, columns=columns, voters=voters, notes=(*raw.notes, *notes))


def parse_votes(raw: RawVotes, parser: ValueParser, request: Request) -> ValueVotes:
    assert raw.rows is not None and raw.voters is not None
    column, parts, notes = raw.columns[0], list(raw.answers), list(raw.notes)
    if isinstance(request.gold, np.ndarray | list | tuple) and not parser.admits_minus_one:
        parts = [_without_minus_one(part, raw, notes) for part in parts]
    blocks = [column.distinct, *(part.labels.distinct for part in parts)]
    cells = _joined(blocks)
    parsed = parser(cells, np.pad(column.counts, (0, len(cells) - len(blocks[0]))))

    cast = np.flatnonzero(column.codes >= 0)
    codes, left_out = column.codes[cast], LeftOut()
    left_out.failures.update(raw.voters[cast[parsed.is_failure[codes]]].tolist())
    for code in np.flatnonzero(parsed.is_silent[: len(blocks[0])]):
        left_out.values[as_values(cells[[code]])[0]] += int(column.counts[code])
    cast = cast[~(parsed.is_silent | parsed.is_failure)[codes]]
    shape = len(raw.items), len(raw.sources)
    panel = ValuePanel.of(column.codes[cast], raw.rows[cast], raw.voters[cast], shape)

    opens = np.diff(panel.item * shape[1] + panel.voters, prepend=-1) > 0
    left_out.n_repeats = int(np.count_nonzero(~opens))
    left_out.averaged = request.options.get("repeats") == "average"
    if left_out.n_repeats and not left_out.averaged:
        _refuse_conflicts(raw, panel, opens, parsed.keys[panel.values])
        panel = panel.where(opens)
    panel = replace(panel, values=parsed.values.take(panel.values))
    if left_out.n_repeats and left_out.averaged:
        panel = parser.merged(panel, opens)

    gold, places = _gold(parts, parsed, cells, raw.items)
    notes += [*left_out.notes(raw.sources), *parsed.notes]
    if raw.minus_one_abstains and isinstance(request.votes, np.ndarray) and -1 in request.votes:
        notes.append("Read -1 as no vote, as in any array of whole numbers from 0 up.")
    notes += column_notes(parts)
    return ValueVotes(
        raw.items,
        raw.sources,
        panel,
        gold,
        parsed.values.take(places),
        cells,
        parser,
        raw.details,
        raw.shown,
        tuple(notes),
        raw.library,
        paths_in(request.votes, request.gold, request.options.get("items")),
    )


def _joined(blocks: list[NDArray[Any]]) -> NDArray[Any]:
    """Cells keep their types: NumPy alone would turn numbers beside text into text."""
    blocks = [block for block in blocks if len(block)] or blocks[:1]
    is_mixed = len({block.dtype for block in blocks}) > 1
    return np.concatenate(blocks, dtype=object if is_mixed else None)


def _without_minus_one(part: RawGold, raw: RawVotes, notes: list[str]) -> RawGold:
    """In an array with an answer for every item, -1 is unknown unless other values are negative."""
    if len(part.labels) < len(raw.items) or -1 not in part.answer_keys():
        return part
    for cells in part.labels.distinct, raw.columns[0].distinct:
        signed = cells[cells < 0] if cells.dtype.kind in "biuf" else cells
        numbers = (as_number(cell) for cell in as_values(signed) if str(cell).startswith("-"))
        if any(number not in (None, 0, -1) for number in numbers):
            return part
    known = np.flatnonzero(part.labels.where(class_key(v) != -1 for v in part.labels.distinct))
    unknown = counted(len(part.labels) - len(known), "cell")
    notes.append(f"Read as unknown: -1, in {unknown} of {part.origin}.")
    return part.take(known)


def _refuse_conflicts(
    raw: RawVotes, panel: ValuePanel, opens: NDArray[np.bool_], keys: NDArray[Any]
) -> None:
    if len(differing := np.flatnonzero(~opens[1:] & (keys[1:] != keys[:-1]))):
        at = differing[0]
        raise InputError(
            f"The source {quoted(raw.sources[panel.voters[at]])} says both "
            f"{listing(raw.columns[0].distinct[panel.values[at : at + 2]])} of the item "
            f"{quoted(raw.items[panel.item[at]])}. Remove one, or set `repeats` to 'average'. If "
            "they are about different things, name each column that identifies an item in `item`.",
            {"If they are samples of one source": {"repeats": "average"}},
        )


def _gold(
    parts: Sequence[RawGold], parsed: ParsedValues, cells: NDArray[Any], items: NDArray[Any]
) -> tuple[Gold, Ints]:
    """The gold of all the parts, and for each of its answers a place among the cells."""
    sizes = [len(part.labels.distinct) for part in parts]
    start, numbered, places = len(cells) - sum(sizes), [], []
    for part, size in zip(parts, sizes, strict=True):
        own = start + part.labels.codes.astype(np.intp)
        if len(odd := own[(parsed.is_failure | parsed.is_silent)[own]]):
            shown = list(Counter(as_values(cells[odd])))
            raise InputError(
                f"There is {listing(shown, 3)} in {part.origin}, which is no answer. Correct it, "
                "or give it as `abstain` if it means that the answer is unknown.",
                {"If it means unknown": {"abstain": shown[:10]}},
            )
        places.append(own)
        start += size
    # Each answer keeps its own spelling, so equal answers are merged only within an item.
    rows = np.concatenate([np.empty(0, np.intp), *(np.asarray(part.rows) for part in parts)])
    place = np.concatenate([np.empty(0, np.intp), *places])
    alike = Column(rows * (len(place) + 1) + np.unique(parsed.keys[place], return_inverse=True)[1])
    ends = np.cumsum([len(own) for own in places], dtype=np.intp)[:-1]
    for part, codes in zip(parts, np.split(alike.codes, ends), strict=False):
        numbered.append(replace(part, labels=Column(codes)))
    place = place[first_rows(alike.codes, len(alike.distinct))]
    return encode_gold(numbered, Numbered(cells[place]), items), place

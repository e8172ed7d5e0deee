"""Cells that list spans: by their offsets, as tools do, or by their words, as people do."""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import index, itemgetter
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.outputs.spans import MAX_OFFSET, packed
from adjudge.tasks.parsing.cells import CellParser, ParsedCells
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.text import read_text
from adjudge.votes.column import CodedColumn, Column, as_values, objects
from adjudge.votes.names import is_metadata
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable
from adjudge.votes.wording import quoted

_LISTS = (list, tuple, Set, np.ndarray)
_PHRASE = re.compile(r"(?:\A|[;\n])\s*([^\s:;]+): +")
_FORMS = "Give a list of [start, end, type], or text such as 'PER: Ada; LOC: York', or 'none'."


@dataclass(frozen=True)
class SpanParser(CellParser):
    """Parses spans.

    Attributes:
        phrases: Numbers the words that stand for spans. Until they are found in their item's text,
            such a span's value is −1 − that number.
    """

    phrases: dict[str, int] = field(default_factory=dict)

    def freeze(self, cell: Any) -> Any:
        if not isinstance(cell, _LISTS):
            return cell
        try:
            return tuple(map(_triple, cell))
        except (TypeError, ValueError, LookupError) as error:
            raise InputError(f"{quoted(cell)} is no list of spans. {_FORMS}") from error

    def frozen(self, column: Column) -> Column:
        """Cells seldom repeat, so nothing is gained by finding those that do."""
        if isinstance(column, CodedColumn) or not column.is_nested:
            return column
        cells = column.cells
        is_list = np.fromiter((isinstance(cell, _LISTS) for cell in cells), bool, len(cells))
        others, codes = Column(cells[~is_list]), is_list.cumsum() - 1
        codes[~is_list] = others.recoded(np.arange(len(others.distinct)) + is_list.sum())
        return CodedColumn(codes, objects([*map(self.freeze, cells[is_list]), *others.distinct]))

    def parsed(self, cells: list[Any]) -> list[Any]:
        """To the search for columns of votes, all lists of spans have the same labels."""
        return [("start", "end") if self._spans(cell) is not None else () for cell in cells]

    def column(self, column: Column, *, textual: bool = False) -> ParsedCells:
        cells = list(map(self._spans, as_values(column.distinct)))
        is_cast = np.array([cell is not None for cell in cells], bool)
        lengths = np.array([len(cell) for cell in cells if cell is not None], np.intp)
        spans = list(chain.from_iterable(filter(None, cells)))
        starts, ends = (np.fromiter(map(itemgetter(at), spans), np.int64) for at in (0, 1))
        types = Column(objects(map(itemgetter(2), spans)))
        values = np.where(starts < 0, starts, packed(starts, ends))
        which = column.recoded(np.where(is_cast, is_cast.cumsum() - 1, -1)).astype(np.intp)
        if (types.codes < 0).any():
            raise InputError(f"The span {quoted(spans[types.codes.argmin()])} has no type. Add it.")
        outputs = Outputs(types.codes.astype(np.intp), values, lengths)
        return ParsedCells(outputs, as_values(types.distinct), which)

    def _spans(self, cell: Any) -> tuple[Any, ...] | None:
        """A frozen cell's spans, or None if it is no answer."""
        if isinstance(cell, tuple):
            return None if not cell and "[]" in self.silent else cell
        if self.is_silent(cell):
            return None
        text = str(cell).strip()
        if text.lower() == "none":
            return ()
        if text.startswith("["):
            return self.freeze(list(read_text(text, Kind.SET)))
        before, *pairs = _PHRASE.split(text)
        words = [phrase.strip(" ;") for phrase in pairs[1::2]]
        if before or not all(words):
            raise InputError(f"{quoted(cell)} is no list of spans. {_FORMS}")
        numbers = (self.phrases.setdefault(phrase, len(self.phrases)) for phrase in words)
        return tuple((-1 - n, 0, name) for n, name in zip(numbers, pairs[::2], strict=True))


def holds_spans(votes: Any, options: ReadOptions) -> bool:
    """Whether a table or nested lists hold spans. If not, they hold tags."""
    cells: Iterable[Any] = ()
    if isinstance(votes, RawTable):
        named = map(votes.find, as_list(options.get("label")) + as_list(options.get("sources")))
        columns = list(filter(None, named)) or votes.named(["label", "tag", "nertags", "votelabel"])
        columns = columns or [name for name in votes.columns if not is_metadata(name)]
        cells = chain.from_iterable(votes[name].sample().cells for name in columns)
    elif isinstance(votes, list | tuple | np.ndarray) and getattr(votes, "ndim", 1) in (1, 2):
        cells = chain.from_iterable(row for row in votes if isinstance(row, _LISTS))
    return any(map(_lists_spans, islice(cells, 200_000)))


def _lists_spans(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(re.match(r"\s*\[\s*[\[({\]]", cell) or _PHRASE.match(cell))
    if not isinstance(cell, _LISTS):
        return False
    return all(isinstance(entry, (*_LISTS, Mapping)) for entry in cell)


def _triple(span: Any) -> tuple[int, int, Any]:
    """From a triple, or an object as Prodigy, doccano, spaCy or Label Studio write it."""
    if isinstance(span, dict):
        start, end = (span[key if key in span else f"{key}_offset"] for key in ("start", "end"))
        (name,) = span["labels"] if "labels" in span else [span["label"]]
    else:
        start, end, name = span
    if not 0 <= index(start) < index(end) < MAX_OFFSET - 1 or not isinstance(name, str | int):
        raise ValueError("no span")
    return start, end, name

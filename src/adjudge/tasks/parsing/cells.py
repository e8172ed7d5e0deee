"""Cells that each hold a whole output, taken apart into the user's labels."""

from collections.abc import Collection, Hashable, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Ints
from adjudge.losses.batches import positions
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.text import Scores, only_separator, read_text
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.spelling import as_number, class_key

_COLLECTIONS = (list, tuple, Set, Mapping, np.ndarray, range)


@dataclass(frozen=True, eq=False)
class ParsedCells:
    """What some cells say, before their labels are matched with those of any others.

    Attributes:
        outputs: The different outputs. Their codes point into `words`.
        which: The output of each cell, or -1 where it has none.
        by_column: The cells were rows of numbers, so `words` only numbers their columns.
    """

    outputs: Outputs
    words: list[Any]
    which: Ints
    by_column: bool = False


@dataclass(frozen=True)
class Thing:
    """An output of any kind, which can be told from others by its contents."""

    key: Hashable
    value: Any = field(compare=False)


@dataclass(frozen=True)
class CellParser:
    """Parses cells of one kind.

    Attributes:
        silent: The keys of the values that mean no answer.
        listed: The labels that the user has listed.
        by_column: Whether lists of numbers may have a place for each label.
        minus_one_abstains: Whether the number -1, though not the text, means no answer.
    """

    kind: Kind
    silent: Collection[Hashable]
    listed: list[Any] | None = None
    by_column: bool = True
    minus_one_abstains: bool = False

    def freeze(self, cell: Any) -> Any:
        return _thing(cell) if self.kind is Kind.OTHER else _freeze(cell)

    def frozen(self, column: Column) -> Column:
        """The column with cells that can be hashed, where an empty list is not yet a blank."""
        if not column.is_nested:
            return column
        values = column.cells.tolist()
        frozen = Column(objects(map(self.freeze, values)))
        try:
            hash(tuple(frozen.cells.tolist()))
        except TypeError as error:
            raise InputError(
                f"A {self.kind.value} holds lists of its own. Give each item one flat list of "
                "labels from each source."
            ) from error
        return frozen

    def column(self, column: Column, *, textual: bool = False) -> ParsedCells:
        """`column` has been `frozen`."""
        cells = as_values(column.distinct)
        mark = only_separator(cells, self.kind)
        if mark and any(mark in str(word) for word in (*self.silent, *(self.listed or ()))):
            mark = None
        kept = np.array([(mark and mark in c) or not self.is_silent(c) for c in cells], bool)
        which = column.recoded(np.where(kept, kept.cumsum() - 1, -1)).astype(np.intp)
        cells = [cell for cell, keep in zip(cells, kept, strict=True) if keep]
        if self.kind is Kind.OTHER:
            return _things(cells, which, textual)
        if mark and (found := self._split(cells, mark, which)):
            return found
        parsed = self.parsed(cells)
        if (matrix := self._as_matrix(cells, parsed)) is not None:
            found = self.matrix(matrix)
            return replace(found, which=np.append(found.which, -1)[which])
        lengths = np.fromiter(map(len, parsed), np.intp, len(parsed))
        if self.kind is not Kind.SET and any(isinstance(cell, frozenset) for cell in parsed):
            raise InputError(f"A set has no order, so it is no {self.kind.value}. Give a list.")
        values = self._plain_values(lengths)
        scored = np.array([isinstance(cell, Scores) for cell in parsed], bool)
        if scored.any():
            pairs = chain.from_iterable(cell for cell in parsed if isinstance(cell, Scores))
            values[np.repeat(scored, lengths)] = self.numbers([value for _, value in pairs])
            parsed = [[p[0] for p in cell] if isinstance(cell, Scores) else cell for cell in parsed]
        words = Column(objects(chain.from_iterable(parsed)))
        outputs = Outputs(words.codes.astype(np.intp), values, lengths)
        return ParsedCells(outputs, as_values(words.distinct), which)

    def is_matrix(self, cells: NDArray[Any]) -> bool:
        """Whether the last axis of this array runs through one output."""
        is_numbers = cells.dtype.kind in "biuf"
        return self.kind is Kind.SEQUENCE or (self.kind is not Kind.OTHER and is_numbers)

    def matrix(self, rows: NDArray[Any]) -> ParsedCells:
        """A row of numbers for each cell. NaN and -1 say nothing, of one label or of all."""
        if self.kind is Kind.SEQUENCE:
            words = Column(rows.ravel())
            outputs = Outputs.plain(words.codes.astype(np.intp), np.full(len(rows), rows.shape[1]))
            return ParsedCells(outputs, as_values(words.distinct), np.arange(len(rows)))
        values = self.numbers(rows)
        cast = ~np.isnan(values).all(axis=1)
        values = values if cast.all() else values[cast]
        # A set lists only what it holds, so that cost follows the labels named.
        row, codes = np.nonzero(
            values != 0 if self.kind is Kind.SET else np.ones_like(values, bool)
        )
        outputs = Outputs(codes, values[row, codes], np.bincount(row, minlength=len(values)))
        which = np.where(cast, cast.cumsum() - 1, -1)
        return ParsedCells(outputs, list(range(rows.shape[1])), which, by_column=True)

    def numbers(self, given: Any) -> NDArray[Any]:
        """Places in a ranking, or degrees of belonging to a set."""
        wanted = "0, 1 or a probability" if self.kind is Kind.SET else "its rank"
        try:
            values = np.array(given, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"Expected numbers ({error}). Give each label {wanted}.") from error
        values[values == -1] = np.nan
        if (bad := (values < 0) | (values > (1 if self.kind is Kind.SET else 1e30))).any():
            raise InputError(
                f"A {self.kind.value} holds the number {values[bad][0]:g}. Give each label "
                f"{wanted}, or NaN for no vote."
            )
        return values

    def is_silent(self, cell: Any) -> bool:
        if isinstance(cell, tuple | frozenset | Thing):
            return False
        return class_key(cell) in self.silent or (self.minus_one_abstains and cell == -1)

    def parsed(self, cells: list[Any]) -> list[Any]:
        """Each cell as a collection. "Lee, J." is one label if "Lee, J.; Wu" shows it to be."""
        whole = {label for label in self.listed or () if isinstance(label, str)}

        def parse(cell: Any) -> Any:
            if isinstance(cell, str):
                return _freeze(read_text(cell, self.kind, whole))
            return cell if isinstance(cell, tuple | frozenset) else (cell,)

        parsed = list(map(parse, cells))
        if self.kind is not Kind.SET or not any(isinstance(cell, str) for cell in cells):
            return parsed
        whole |= {w for cell in parsed for w in cell if isinstance(w, str) and "," in w}
        return [
            parse(cell) if isinstance(cell, str) and cell.strip() in whole else done
            for cell, done in zip(cells, parsed, strict=True)
        ]

    def _plain_values(self, lengths: Ints) -> NDArray[Any]:
        return positions(lengths) * 1.0 if self.kind is Kind.RANKING else np.ones(lengths.sum())

    def _split(self, cells: list[str], mark: str, which: Ints) -> ParsedCells | None:
        """All the cells in one split, many times faster than each alone. None for numbers."""
        cells = [cell if mark in cell or read_text(cell, self.kind) else "" for cell in cells]
        pieces = Column(objects(mark.join(cells).split(mark)))
        words = pieces.mapped(piece.strip() or None for piece in as_values(pieces.distinct))
        if all(as_number(word) is not None or word == "nan" for word in words.distinct):
            return None
        lengths = np.array([cell.count(mark) + 1 for cell in cells], np.intp)
        outputs = Outputs(words.codes.astype(np.intp), self._plain_values(lengths), lengths)
        return ParsedCells(outputs.keeping(outputs.codes >= 0), as_values(words.distinct), which)

    def _as_matrix(self, cells: list[Any], parsed: list[Any]) -> NDArray[Any] | None:
        """Equally long lists of numbers that can only be marks, or ranks."""
        if not self.by_column or self.kind is Kind.SEQUENCE or set(map(type, parsed)) != {tuple}:
            return None
        if len(set(map(len, parsed))) > 1 or (width := len(parsed[0])) < 2:
            return None
        try:
            matrix = np.array(parsed, dtype=float)
        except (TypeError, ValueError):
            return None
        given = matrix[~np.isnan(matrix) & (matrix != -1)]
        if ((given < 0) | (given > (1 if self.kind is Kind.SET else width))).any():
            return None
        listed = width == 2 and isinstance(parsed[0][0], str) and (matrix.sum(axis=1) == 1).all()
        return None if self.kind is Kind.SET and listed else matrix


def _freeze(cell: Any) -> Any:
    if isinstance(cell, list | range):
        return tuple(cell)
    if isinstance(cell, np.ndarray):
        return _freeze(cell.tolist())
    if isinstance(cell, Set):
        return frozenset(cell)
    return Scores(cell.items()) if isinstance(cell, Mapping) else cell


def _thing(cell: Any) -> Any:
    if isinstance(cell, np.ndarray) and cell.dtype != object:
        blank = cell.dtype.kind == "f" and np.isnan(cell).all()
        return None if blank else Thing((cell.shape, cell.dtype.str, cell.tobytes()), cell)
    return Thing(_key(cell), cell) if isinstance(cell, _COLLECTIONS) else cell


def _key(value: Any) -> Hashable:
    frozen = _freeze(value)
    return tuple(map(_key, frozen)) if isinstance(frozen, tuple) else frozen


def _things(cells: list[Any], which: Ints, textual: bool) -> ParsedCells:
    numbers = [as_number(cell) if textual and isinstance(cell, str) else None for cell in cells]
    words = cells if None in numbers else numbers
    values = objects(word.value if isinstance(word, Thing) else word for word in words)
    return ParsedCells(
        Outputs(np.arange(len(words)), values, np.ones(len(words), np.intp)), words, which
    )

"""Item features in any form, as a matrix with a row for each item.

Rows are matched by id and columns by name, wherever there are ids and names.
"""

import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from adjudge.errors import InputError
from adjudge.io.embedding import Embedder, Text
from adjudge.io.files import open_table
from adjudge.votes import RawTable, Votes, find_ids, from_frame
from adjudge.votes.column import Column, as_values, is_unique
from adjudge.votes.gold import item_columns
from adjudge.votes.ids import id_texts, joint_ids
from adjudge.votes.items import refuse_repeated_ids
from adjudge.votes.names import ITEM, UNNAMED, is_id_name, name_key
from adjudge.votes.spelling import as_float
from adjudge.votes.wording import counted, listing, quoted

Matrix = NDArray[np.floating[Any]]  # items × features
Rows = slice | NDArray[np.intp]
MAX_FEATURES = 20_000
_MAX_SPARSE_CELLS = 500_000_000
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True, eq=False)
class FeatureSpec:
    """What a model keeps of its features, so that it can ask for the same ones again.

    Attributes:
        names: The columns, in order, if the features came as a table.
        text: The column and the embedder, if they came from text.
        fingerprint: That embedder's vector for a fixed sentence.
        from_folder: The embedder was a folder, and no name on the hub.
    """

    names: tuple[str, ...] | None = None
    text: Text | None = None
    fingerprint: NDArray[np.float32] | None = None
    from_folder: bool = False


class Features(ABC):
    """The features of all the items, which can be had for any of them."""

    spec: FeatureSpec

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]:
        """What was left out of the features that have been read so far."""

    @abstractmethod
    def _select(self, votes: Votes, rows: Rows) -> Matrix: ...

    def of(self, votes: Votes, rows: Rows | None = None) -> Matrix:
        """The features of some items. `rows` are their places among all, by default all of them."""
        matrix = self._select(votes, slice(None) if rows is None else rows)
        if not np.isfinite(matrix.sum(dtype=float)):
            row, column = np.unravel_index(np.argmin(np.isfinite(matrix)), matrix.shape)
            names = self.spec.names or ()
            name = quoted(names[column]) if len(names) == matrix.shape[1] else column + 1
            raise InputError(
                f"Feature {name} of item {quoted(votes.items[row])} is missing or infinite. "
                "Fill it in, with the column's mean for instance."
            )
        return matrix


def open_features(
    features: Any, votes: Votes, *, n_items: int | None = None, expected: FeatureSpec | None = None
) -> Features:
    """Open an array, a frame, a file or `Text`.

    Args:
        features: As the user gave them. With None, the text that `expected` names is embedded.
        votes: The items, or a sample of them, by which the column of ids is recognised.
        n_items: How many items there are in all, if `votes` is a sample.
        expected: The features that a model was fitted with.
    """
    if features is None or isinstance(features, Text):
        return _open_text(features, votes, expected or FeatureSpec())
    if isinstance(features, str | os.PathLike):
        features = open_table(Path(features), {}, "features")
    elif hasattr(features, "columns"):
        features = from_frame(features)
    if isinstance(features, RawTable):
        opened = _open_table(features, votes, None if expected is None else expected.names)
    else:
        opened = _Numbers(_from_array(features))
    n_items = votes.n_items if n_items is None else n_items
    if opened.ids is None and len(opened.matrix) != n_items:
        raise InputError(
            f"`features` has {counted(len(opened.matrix), 'row')}, but there are "
            f"{counted(n_items, 'item')}. Give a row for each, or a column of item ids."
        )
    return opened


@dataclass(eq=False)
class _Numbers(Features):
    """A matrix whose rows belong to `ids`, or else to the items in their order."""

    matrix: Matrix
    ids: NDArray[Any] | None = None
    spec: FeatureSpec = field(default_factory=FeatureSpec)
    origin: str = ""
    left_out: tuple[Any, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        return (f"Left out of the features: {listing(self.left_out)}.",) if self.left_out else ()

    def _select(self, votes: Votes, rows: Rows) -> Matrix:
        if self.ids is None:
            return self.matrix[rows]
        found = find_ids(votes.items, self.ids)
        if (found < 0).any():
            raise InputError(
                f"The features in {self.origin} have no row for the items "
                f"{listing(votes.items[found < 0])}; their ids begin {listing(self.ids[:3])}. "
                "Give a row for each item, with its id spelt as in the votes."
            )
        return self.matrix[found]


@dataclass(eq=False)
class _Embedded(Features):
    embedder: Embedder
    spec: FeatureSpec
    n_texts: int = 0
    n_truncated: int = 0

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            f"The embedding model read only the start of {self.n_truncated:,} of "
            f"{counted(self.n_texts, 'text')}. Choose a `text_model` that reads more, or put what "
            "matters first."
        )
        return (note,) if self.n_truncated else ()

    def _select(self, votes: Votes, rows: Rows) -> Matrix:
        texts = _texts(self.embedder.text.column, votes)
        self.n_texts += len(texts)
        self.n_truncated += self.embedder.count_truncated(texts)
        return self.embedder.encode(texts)


def _texts(column: str, votes: Votes) -> list[str]:
    found = [name for name in votes.details if name == column]
    found = found or [name for name in votes.details if name_key(name) == name_key(column)]
    if len(found) != 1:
        raise InputError(
            f"`text` names the column {quoted(column)}, but beside its votes the table has "
            f"{listing(votes.details, 20) or 'no other column'}. Name a column of text."
        )
    return ["" if cell is None else str(cell) for cell in as_values(votes.details[found[0]])]


def _open_text(text: Text | None, votes: Votes, expected: FeatureSpec) -> Features:
    saved = expected.text
    if text is None:
        if saved is None:
            raise InputError("The model was fitted with `features`. Give the same ones.")
        # A name that meant a folder must not send us to the hub, nor the other way round.
        if expected.fingerprint is not None and Embedder(saved).is_folder != expected.from_folder:
            cause = "no longer there" if expected.from_folder else "now the name of a folder too"
            raise InputError(
                f"The model's embedder, {quoted(saved.model)}, is {cause}. Say where it is with "
                "`text` and `text_model`."
            )
        text = saved
    elif saved is not None and (text.model, text.revision) == (saved.model, None):
        text = replace(text, revision=saved.revision)
    _texts(text.column, votes)  # a misspelt column is reported before a long download
    embedder = Embedder(text)
    if expected.fingerprint is not None:
        embedder.check_fingerprint(expected.fingerprint)
    spec = FeatureSpec(None, embedder.pinned(), embedder.fingerprint(), embedder.is_folder)
    return _Embedded(embedder, spec)


def _from_array(features: Any) -> Matrix:
    if issparse(features):
        if np.prod(features.shape) > _MAX_SPARSE_CELLS:
            raise InputError(_too_wide(features.shape[1]))
        features = features.astype(np.float32).toarray()
    try:
        matrix = np.asarray(features)
        matrix = matrix if matrix.dtype in (np.float32, float) else matrix.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            "`features` is no matrix of numbers. Give a row of equal length for each item; "
            "text can be embedded with `text`."
        ) from error
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"`features` has the shape {matrix.shape}. Give it as items × features.")
    if matrix.shape[1] > MAX_FEATURES:
        raise InputError(_too_wide(matrix.shape[1]))
    return matrix


def _too_wide(width: int) -> str:
    return (
        f"{width:,} `features` for each of these items are too many. Reduce them to a few "
        "hundred first, with scikit-learn's TruncatedSVD for instance."
    )


def _open_table(table: RawTable, votes: Votes, expected: tuple[str, ...] | None) -> _Numbers:
    if not len(table):
        raise InputError(f"There are no rows in {table.origin}. Give one for each item.")
    id_columns, ids = _find_ids(table, votes, expected or ())
    others = [name for name in table.columns if name not in id_columns]
    names = [name for name in others if not _names_ids(table, name)]
    if expected is not None:
        by_text = {str(name): name for name in others}
        if missing := [name for name in expected if name not in by_text]:
            raise InputError(
                f"The model was fitted with the features {listing(missing)}, which {table.origin} "
                f"does not have. Its columns are {listing(others, 10)}. Give the same `features`."
            )
        names = [by_text[name] for name in expected]
    if not names:
        raise InputError(f"{table.origin} has ids but no features. Add columns of numbers.")
    if table.textual:
        _refuse_thousands(table, names)
    columns = [_numbers(table, name) for name in names]
    matrix = _from_array(np.column_stack(columns) if columns[1:] else columns[0])
    if ids is not None:
        refuse_repeated_ids(Column(ids), table.origin)
    left_out = set(others).difference(names)
    unused = tuple(n for n in others if n in left_out and name_key(n) not in UNNAMED)
    return _Numbers(matrix, ids, FeatureSpec(tuple(map(str, names))), table.origin, unused)


def _names_ids(table: RawTable, name: Any) -> bool:
    is_named = isinstance(name, str) and (name_key(name) in ITEM or is_id_name(name))
    return is_named or name_key(name) in UNNAMED or name in table.levels


def _find_ids(
    table: RawTable, votes: Votes, features: tuple[str, ...]
) -> tuple[tuple[Any, ...], NDArray[Any] | None]:
    """The columns of item ids, if there are any, and the ids, or None if rows go by position.

    They are those of the votes' joint id; or else a column that is named like an id, or the first
    one, and that holds every item. The row numbers that pandas writes without a name count only
    where no other column does.
    """
    if len(votes.id_columns) > 1 and len(joint := item_columns(table, votes.id_columns)) > 1:
        return joint, joint_ids([table[name] for name in joint]).cells

    def holds_items(name: Any) -> bool:
        cells = table[name].cells
        return isinstance(cells[0], str | int | np.integer) and all(
            (find_ids(items, cells) >= 0).all() for items in (votes.items[:10], votes.items)
        )

    with_name = [name for name in table.columns if name_key(name) not in UNNAMED]
    as_in_votes = list(map(table.find, votes.id_columns))
    named = [name for name in with_name if _names_ids(table, name) or [name] == as_in_votes]
    first = [name for name in with_name[:1] if str(name) not in features]
    found = list(filter(holds_items, named)) or list(filter(holds_items, first))
    if len(found) > 1 and len({tuple(id_texts(table[name].cells)) for name in found}) > 1:
        raise InputError(
            f"In {table.origin}, {listing(found)} could each hold the items' ids, and they "
            "differ. Remove all but one."
        )
    if found or named:
        name = (found or named)[0]
        return (name,), table[name].cells
    unnamed = table.named(UNNAMED)
    index = table[unnamed[0]].cells if unnamed else table.index
    positions = np.arange(len(table))
    if index is None or np.array_equal(find_ids(index, positions), positions):
        # A default index only counts the rows, but in a file the items may go by those numbers.
        index = index if any(map(holds_items, unnamed)) else None
    for name in with_name if index is None else ():
        may_be_ids = str(name) not in features and is_unique(table[name].take(slice(100)))
        if (
            may_be_ids
            and holds_items(name)
            and id_texts(table[name].cells) != id_texts(votes.items)
        ):
            raise InputError(
                f"The column {quoted(name)} of {table.origin} holds every item's id, in another "
                "order than the votes. If it identifies the items, name it 'item'. If it is a "
                "feature, add a column 'item' with the ids."
            )
    return (), index


def _refuse_thousands(table: RawTable, names: list[Any]) -> None:
    """In a file with commas in its numbers, 1,200 or 1.200 may be a whole number."""
    texts = {name: table[name].cells for name in names if table[name].cells.dtype == object}
    if not any("," in "".join(map(str, cells)) for cells in texts.values()):
        return
    for name, cells in texts.items():
        marked = [text.strip() for text in map(str, cells) if "," in text or "." in text]
        doubtful = list(filter(_THOUSANDS.fullmatch, marked))
        has_both = "," in (joined := "".join(marked)) and "." in joined
        if doubtful and (has_both or len(doubtful) == len(marked)):
            raise InputError(
                f"The feature {quoted(name)} in {table.origin} holds {quoted(doubtful[0])}, which "
                "could be thousands or a fraction. Write it like 2500 or 2.5."
            )


def _numbers(table: RawTable, name: Any) -> Matrix:
    """A column of numbers, or of lists of them as Parquet files hold embeddings."""
    cells = table[name].cells
    try:
        if cells.dtype != object:
            return cells if cells.dtype.kind == "f" else cells * 1.0
        values = cells.tolist()
        is_single = len(values) and getattr(values[0], "dtype", None) == np.float32
        return np.array(values, np.float32 if is_single else float)
    except (TypeError, ValueError):
        numbers = np.array([as_float(str(cell)) for cell in cells])
    if np.isnan(numbers).any():
        row = int(np.isnan(numbers).argmax())
        raise InputError(
            f"The feature {quoted(name)} is {quoted(cells[row])} in {table.place(row)}. "
            "Give only numbers, beside a column of ids named 'item' or 'id'."
        )
    return numbers

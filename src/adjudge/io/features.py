"""Item features in any form, as a matrix with a row for each item."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from adjudge.errors import InputError
from adjudge.io.files import open_table
from adjudge.io.grid import HEAD
from adjudge.votes import RawTable, Votes, find_ids, from_frame
from adjudge.votes.column import Column, as_values
from adjudge.votes.ids import id_texts, tidy_ids
from adjudge.votes.names import ITEM, ROW_NUMBERS, UNNAMED, is_id_name, name_key
from adjudge.votes.spelling import as_number
from adjudge.votes.wording import counted, listing, quoted

Matrix = NDArray[np.floating[Any]]
MAX_FEATURES = 20_000
_MAX_SPARSE_CELLS = 500_000_000
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True)
class Text:
    """Features made by embedding a column of the votes' table with sentence-transformers.

    Attributes:
        column: The column of text.
        model: The name of a model on the Hugging Face hub, or a folder that holds one.
    """

    column: str
    model: str = "sentence-transformers/all-MiniLM-L6-v2"


def load_features(features: Any, votes: Votes) -> Matrix:
    """Rows are matched by id where the features have ids, and else by position."""
    if isinstance(features, Text):
        return _embed(features, votes)
    if isinstance(features, str | os.PathLike):
        features = open_table(Path(features), {}, "features")
    elif hasattr(features, "columns"):
        features = from_frame(features)
    matrix = (
        _from_sheet(features, votes) if isinstance(features, RawTable) else _from_array(features)
    )
    if len(matrix) != votes.n_items:
        raise InputError(
            f"`features` has {counted(len(matrix), 'row')}, but there are "
            f"{counted(votes.n_items, 'item')}. Give a row for each, or a column of item ids."
        )
    if not np.isfinite(matrix.sum(dtype=float)):
        row, column = np.unravel_index(np.argmin(np.isfinite(matrix)), matrix.shape)
        raise InputError(
            f"Feature {column + 1} of item {quoted(votes.items[row])} is missing or infinite. "
            "Fill it in, with the column's mean for instance."
        )
    return matrix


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


def _from_sheet(sheet: RawTable, votes: Votes) -> Matrix:
    if not len(sheet):
        raise InputError(f"There are no rows in {sheet.origin}. Give one for each item.")
    id_columns = _id_columns(sheet, votes)
    names = [name for name in sheet.columns if name not in id_columns]
    if sheet.textual:
        _refuse_thousands(sheet, names)
    columns = [_numbers(sheet, name) for name in names]
    if not columns:
        raise InputError(f"{sheet.origin} has ids but no features. Add columns of numbers.")
    matrix = _from_array(np.column_stack(columns) if columns[1:] else columns[0])
    ids = sheet[id_columns[0]].cells if id_columns else sheet.index
    if ids is None or (not id_columns and np.array_equal(ids, np.arange(len(sheet)))):
        return matrix
    rows = find_ids(votes.items, ids)
    is_counter = id_columns and name_key(id_columns[0]) in ROW_NUMBERS
    if is_counter and (rows < 0).all() and id_texts(ids) == id_texts(np.arange(len(ids))):
        return matrix  # the default index of a frame that was saved
    if (rows < 0).any():
        raise InputError(
            f"The features in {sheet.origin} have no row for the items "
            f"{listing(votes.items[rows < 0])}; their ids begin {listing(ids[:3])}. "
            "Give a row for each item, with its id spelt as in the votes."
        )
    if len((each := tidy_ids(Column(ids), trim=True)).distinct) < np.count_nonzero(each.codes >= 0):
        twice = each.distinct[each.counts.argmax()]
        raise InputError(f"{sheet.origin} has two rows for item {quoted(twice)}. Remove one.")
    return matrix[rows]


def _id_columns(sheet: RawTable, votes: Votes) -> list[Any]:
    """The columns that are no features. The first of them, if any, holds the items' ids."""
    named = [*sheet.named(ITEM), *filter(is_id_name, sheet.columns), *sheet.levels]
    named = [name for name in dict.fromkeys(named) if isinstance(name, str)]
    # The row numbers that pandas writes first may be the items' ids only by chance.
    first = [name for name in sheet.columns if name_key(name) not in UNNAMED][:1]
    for name in sorted((*named, *first), key=lambda name: name_key(name) in UNNAMED):
        cells = sheet[name].cells
        if isinstance(cells[0], str | int | np.integer) and all(
            (find_ids(items, cells) >= 0).all() for items in (votes.items[:10], votes.items)
        ):
            return list(dict.fromkeys([name, *named]))
    return [name for name in named if name_key(name) in ITEM or is_id_name(name)]


def _refuse_thousands(sheet: RawTable, names: list[Any]) -> None:
    """In a file with commas in its numbers, 1,200 or 1.200 may be a whole number."""
    heads = {name: list(map(str, sheet[name].take(slice(HEAD)).cells)) for name in names}
    if not any("," in text for texts in heads.values() for text in texts):
        return
    for name, texts in heads.items():
        marked = [text.strip() for text in texts if "," in text or "." in text]
        if marked and all(map(_THOUSANDS.fullmatch, marked)):
            raise InputError(
                f"The feature {quoted(name)} in {sheet.origin} holds {quoted(marked[0])}, which "
                "could be thousands or a fraction. Write it like 2500 or 2.5."
            )


def _numbers(sheet: RawTable, name: Any) -> Matrix:
    """A column of numbers, or of lists of them as Parquet files hold embeddings."""
    cells = sheet[name].cells
    try:
        if cells.dtype != object:
            return cells if cells.dtype.kind == "f" else cells * 1.0
        values = cells.tolist()
        is_single = len(values) and getattr(values[0], "dtype", None) == np.float32
        return np.array(values, np.float32 if is_single else float)
    except (TypeError, ValueError):
        numbers = [as_number(str(cell).replace(",", ".")) for cell in cells]
    if None in numbers:
        row = numbers.index(None)
        raise InputError(
            f"The feature {quoted(name)} is {quoted(cells[row])} in {sheet.place(row)}. "
            "Give only numbers, beside a column of ids named 'item' or 'id'."
        )
    return np.array(numbers, dtype=float)


def _embed(text: Text, votes: Votes) -> Matrix:
    found = [name for name in votes.details if name_key(name) == name_key(text.column)]
    if not found:
        raise InputError(
            f"`text` names the column {quoted(text.column)}, but beside its votes the table has "
            f"{listing(votes.details, 20) or 'no other column'}. Name a column of text."
        )
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError(
            "Embedding text needs sentence-transformers. Install adjudge with its extra 'text'."
        ) from error
    try:
        model = SentenceTransformer(text.model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The embedding model {quoted(text.model)} could not be loaded "
            f"({str(error).splitlines()[0]}). Check its name and the connection, or give a folder."
        ) from error
    texts = ["" if cell is None else str(cell) for cell in as_values(votes.details[found[0]])]
    return np.asarray(model.encode(texts, normalize_embeddings=True), dtype=np.float32)

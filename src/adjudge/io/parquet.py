"""The columns of Parquet files, through DuckDB."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.votes.column import GLIMPSE, CodedColumn, Column, as_array, code_type, objects, without

_PLAIN = ("tinyint", "smallint", "integer", "bigint", "float", "double", "boolean", "varchar")
_NESTED = ("list", "struct", "map", "array")
_FEW_WORDS = 256
UNNAMED_INDEX = "__index_level_0__"


def fetch_columns(table: Any) -> list[Column]:
    """The columns of a DuckDB relation, with their types kept and nulls blank."""
    picks = [_pick(table, f"#{at + 1}", kind) for at, kind in enumerate(table.types)]
    words = _repeating(table, [at for at, kind in enumerate(table.types) if kind.id == "varchar"])
    # Text that repeats comes as hashes, and never becomes a million Python strings.
    picks = [f"hash({pick})" if at in words else pick for at, pick in enumerate(picks)]
    arrays = _fetch(table, {at: pick for at, pick in enumerate(picks) if pick})

    def column(at: int) -> Column:
        if not picks[at]:
            return _nested(table.project(f"#{at + 1} AS cell"))
        return _unhashed(arrays.pop(at), *words[at]) if at in words else _column(arrays.pop(at))

    return list(map(column, range(len(picks))))


def _fetch(table: Any, picks: Mapping[int, str]) -> dict[int, Any]:
    query = ", ".join(f"{pick} AS c{at}" for at, pick in picks.items())
    return (
        dict(zip(picks, table.project(query).fetchnumpy().values(), strict=True)) if picks else {}
    )


def _pick(table: Any, column: str, kind: Any) -> str | None:
    """The column in a type that NumPy holds without loss; None where it must be Python's."""
    if kind.id.removeprefix("u") in _PLAIN:
        return column
    if kind.id in _NESTED:
        return None
    if kind.id != "decimal":
        return f"{column}::VARCHAR"
    if dict(kind.children)["scale"]:
        return f"{column}::DOUBLE"
    # Warehouses keep ids as decimals, and floats would merge the long ones.
    largest = table.project(f"abs({column}) AS size").max("size").fetchall()[0][0] or 0
    return f"{column}::BIGINT" if largest < 2**63 else f"{column}::VARCHAR"


def _repeating(table: Any, texts: list[int]) -> dict[int, tuple[NDArray[Any], NDArray[Any]]]:
    """For each column of text whose first cells repeat, its values and their sorted hashes."""
    heads = _fetch(table.limit(GLIMPSE), {at: f"hash(#{at + 1})" for at in texts})
    chosen = [at for at, head in heads.items() if len(np.unique(head)) < len(head) == GLIMPSE]
    if not chosen:
        return {}
    # Each query reads the metadata of all the columns, so one query serves them all.
    lists = table.aggregate(", ".join(f"list(DISTINCT #{at + 1}) AS c{at}" for at in chosen))
    pairs = ", ".join(f"c{at}, [hash(word) FOR word IN c{at}] AS h{at}" for at in chosen)
    row, found = lists.project(pairs).fetchall()[0], {}
    for at, words, hashed in zip(chosen, row[::2], row[1::2], strict=True):
        hashes, order = np.unique(np.array(hashed, np.uint64), return_index=True)
        if len(hashes) == len(words):
            found[at] = objects(words)[order], hashes
    return found


def _unhashed(cells: NDArray[Any], words: NDArray[Any], hashes: NDArray[Any]) -> Column:
    few = len(words) <= _FEW_WORDS
    codes = hashes.searchsorted(cells) if few else np.unique(cells, return_inverse=True)[1]
    return CodedColumn(*without(codes.astype(code_type(len(words))), words, ~words.astype(bool)))


def _nested(cells: Any) -> Column:
    """Lists and objects as Python's, but embeddings as rows of one array."""
    if re.fullmatch(r"(FLOAT|DOUBLE)\[\d*\]", str(cells.types[0])):
        widths = cells.project("len(cell) AS width").distinct().fetchall()
        if len(widths) == 1 and (width := widths[0][0]):
            numbers = cells.project("unnest(cell) AS number").fetchnumpy()["number"]
            return Column(objects(as_array(numbers).reshape(-1, width)))
    return Column(objects(row[0] for row in cells.fetchall()))


def _column(cells: Any) -> Column:
    if not hasattr(cells, "mask") or cells.dtype.kind not in "biu":
        return Column(as_array(cells))
    filled = Column(cells.compressed())
    codes = np.full(len(cells), -1, code_type(len(filled.distinct)))
    codes[~np.ma.getmaskarray(cells)] = filled.codes
    return CodedColumn(codes, filled.distinct)


def pandas_index(metadata: bytes | None, n_rows: int) -> dict[str, range | None]:
    """The levels of the frame's index. One in even steps is in no column, and comes as a range."""
    try:
        levels = json.loads(metadata or "")["index_columns"]
        if not levels or not isinstance(level := levels[0], dict):
            return dict.fromkeys(map(str, levels))
        ids = range(level["start"], level["stop"], level["step"])
        name = UNNAMED_INDEX if level["name"] is None else str(level["name"])
    except (ValueError, KeyError, TypeError):
        return {}
    return {name: ids} if len(ids) == n_rows else {}  # a filtered file keeps the old metadata

"""The columns of Parquet files, through DuckDB."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io.database import literal_path, sql_quoted
from adjudge.votes.column import (
    GLIMPSE,
    CodedColumn,
    Codes,
    Column,
    as_array,
    code_type,
    factorize,
    first_rows,
    objects,
    without,
)
from adjudge.votes.limits import MAX_NESTING
from adjudge.votes.wording import quoted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_SPACES = r"[\s\pZ\x0b\x1c-\x1f\x85]+"  # what Python strips
_INTEGERS = ("tinyint", "smallint", "integer", "bigint")
_PLAIN = (*_INTEGERS, "float", "double", "boolean", "varchar")
_NESTED = ("list", "struct", "map", "array")
_FEW_WORDS, _MOST_SEARCHED, _MANY_ROWS = 10_000, 32, 50_000
UNNAMED_INDEX = "__index_level_0__"


@dataclass(frozen=True)
class ParquetField:
    """A column of a file, or a member of a struct: its SQL, and DuckDB's name for its type."""

    sql: str
    type: str

    @property
    def is_integer(self) -> bool:
        return self.type.removeprefix("u") in _INTEGERS

    @property
    def id_text(self) -> str:
        """SQL for the text by which the value is matched as an id, as in `votes.ids.id_text`."""
        if self.type in ("float", "double", "decimal"):
            whole = (
                f"CASE WHEN {self.sql} = trunc({self.sql}) THEN try_cast({self.sql} AS HUGEINT) END"
            )
            return f"coalesce(({whole})::VARCHAR, nullif({self.sql}::VARCHAR, 'nan'), '')"
        trimmed = rf"regexp_replace({self.sql}::VARCHAR, '^{_SPACES}|{_SPACES}$', '', 'g')"
        return f"coalesce({trimmed}, '')"


def read_fields(database: "DuckDBPyConnection", path: Path, origin: str) -> dict[str, ParquetField]:
    """A file's columns by name. The members of a struct are columns named "outer.inner"."""
    table = database.read_parquet(literal_path(path), hive_partitioning=False)
    # DuckDB renames columns that differ only in case, so the names come from the file's own tree.
    query = "SELECT name, coalesce(num_children, 0) FROM parquet_schema($1)"
    nodes = iter(database.execute(query, [literal_path(path)]).fetchall()[1:])

    def skip(n_nodes: int) -> None:
        while n_nodes:
            n_nodes += next(nodes)[1] - 1

    def walk(
        members: Iterable[tuple[str, Any]], outer: str, depth: int
    ) -> Iterator[tuple[str, ParquetField]]:
        for own, kind in members:
            name, n_children = next(nodes)
            sql = outer + sql_quoted(own, '"')
            if kind.id == "struct" and n_children == len(kind.children) and depth < MAX_NESTING:
                inner = walk(kind.children, f"({sql}).", depth + 1)
                yield from ((f"{name}.{key}", field) for key, field in inner)
                continue
            skip(n_children)
            yield (
                name,
                ParquetField(_decoded(sql), "varchar")
                if kind.id == "blob"
                else ParquetField(sql, kind.id),
            )

    fields: dict[str, ParquetField] = {}
    for name, field in walk(zip(table.columns, table.types, strict=True), "", 0):
        if fields.setdefault(name, field) is not field:
            raise InputError(f"Two columns of {origin} are named {quoted(name)}. Rename one.")
    return fields


def nested_field(path: str, fields: Mapping[str, ParquetField]) -> ParquetField:
    """The value at a path into a column of lists, maps or JSON text."""
    start = max(
        (name for name in fields if re.match(rf"{re.escape(name)}[.[]", path)),
        key=len,
        default=None,
    )
    if start is None:
        return ParquetField("NULL", "varchar")
    outer = (
        fields[start].sql if fields[start].type == "varchar" else f"to_json({fields[start].sql})"
    )
    steps = re.sub(
        r"\.([^.[\]]+)",
        lambda key: f".{json.dumps(key[1], ensure_ascii=False)}",
        path[len(start) :],
    )
    return ParquetField(f"json_extract_string({outer}, {sql_quoted('$' + steps)})", "varchar")


def _decoded(sql: str) -> str:
    """Bytes as the text that they spell in UTF-8, or else, as for a binary id, in hexadecimal."""
    text = f"try(decode({sql}))"
    is_text = rf"NOT regexp_matches({text}, '[\x00-\x08\x0e-\x1f]')"
    return f"(CASE WHEN {is_text} THEN {text} ELSE '0x' || lower(hex({sql})) END)"


def fetch_columns(table: "DuckDBPyRelation", n_rows: int) -> list[Column]:
    """The columns of a relation of about so many rows, with their types kept and nulls blank."""
    picks = [_pick(table, f"#{at + 1}", kind) for at, kind in enumerate(table.types)]
    texts = [at for at, kind in enumerate(table.types) if kind.id == "varchar"]
    # Such a column comes as codes, and never becomes a million Python strings.
    words = _few_words(table, texts) if n_rows >= _MANY_ROWS else {}
    for at, some in words.items():
        picks[at] = f"coalesce({_code(f'#{at + 1}', some)}::SMALLINT, -1::SMALLINT)"
    hashed = [at for at in texts if at not in words] if n_rows >= _MANY_ROWS else []
    hashes = {len(picks) + at: f"hash(#{at + 1})" for at in hashed}
    arrays = _fetch(table, {at: pick for at, pick in enumerate(picks) if pick} | hashes)

    def column(at: int) -> Column:
        if not picks[at]:
            return _nested(table.project(f"#{at + 1} AS cell"))
        if at in hashed:
            return _HashedTexts(as_array(arrays.pop(at)), arrays.pop(len(picks) + at))
        if at not in words:
            return _column(arrays.pop(at))
        distinct = objects(words[at])
        codes = arrays.pop(at).astype(code_type(len(distinct)))
        return CodedColumn(*without(codes, distinct, distinct == ""))

    return list(map(column, range(len(picks))))


class _HashedTexts(Column):
    """Texts, such as ids, with DuckDB's hash of each. Numbers are coded much faster than texts."""

    is_nested = False

    def __init__(self, cells: NDArray[np.object_], hashes: NDArray[np.uint64]) -> None:
        super().__init__(cells)
        self._hashes = hashes

    @cached_property
    def _coded(self) -> tuple[Codes, NDArray[Any]]:
        groups, distinct = factorize(self._hashes)
        first = first_rows(groups, len(distinct))[groups]
        is_first = first == np.arange(len(first))
        if (self.cells[~is_first] != self.cells[first[~is_first]]).any():  # two share a hash
            return factorize(self.cells)
        texts = self.cells[is_first]
        return without((is_first.cumsum() - 1)[first], texts, ~texts.astype(bool))


def _fetch(table: "DuckDBPyRelation", picks: Mapping[int, str]) -> dict[int, Any]:
    query = ", ".join(f"{pick} AS c{at}" for at, pick in picks.items())
    return (
        dict(zip(picks, table.project(query).fetchnumpy().values(), strict=True)) if picks else {}
    )


def _pick(table: "DuckDBPyRelation", column: str, kind: Any) -> str | None:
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


def _few_words(table: "DuckDBPyRelation", texts: list[int]) -> dict[int, list[str]]:
    """The values of each column of text that has few, which shows in new ones soon getting rare."""
    heads = _fetch(table.limit(GLIMPSE), {at: f"hash(#{at + 1})" for at in texts})
    chosen = [
        at
        for at, head in heads.items()
        if len(head) == GLIMPSE
        and len(np.unique(head)) < 1.5 * len(np.unique(head[: GLIMPSE // 2]))
    ]
    if not chosen:
        return {}
    # Each query reads the metadata of all the columns, so one query serves them all.
    lists = (f"list(DISTINCT #{at + 1})[: {_FEW_WORDS + 1}] AS c{at}" for at in chosen)
    found = zip(chosen, table.aggregate(", ".join(lists)).fetchall()[0], strict=True)
    words = {at: sorted(set(some) - {None}) for at, some in found if len(some) <= _FEW_WORDS}
    return {at: some for at, some in words.items() if some and "\0" not in "".join(some)}


def _code(column: str, words: list[str]) -> str:
    """SQL for the place of each cell among the words. A short list is faster to search."""
    listed = ", ".join(map(sql_quoted, words))
    if len(words) <= _MOST_SEARCHED:
        return f"(list_position([{listed}], {column}) - 1)"
    return f"enum_code({column}::ENUM({listed}))"


def _nested(cells: "DuckDBPyRelation") -> Column:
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

"""A split of a WRENCH data set, with its class names from label.json."""

from pathlib import Path
from typing import Any

from adjudge.errors import InputError
from adjudge.io.exports.common import GOLD, Export, Record
from adjudge.io.records import Document
from adjudge.io.text import decode
from adjudge.votes.column import Column, objects
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw_table import RawTable, from_records
from adjudge.votes.schema import Schema


def read_split(document: Document, path: Path | None) -> Export | None:
    split = document.lone or {}
    first = next(iter(split.values()), None)
    if not isinstance(first, dict) or "weak_labels" not in first:
        return None
    names = _class_names(path.with_name("label.json")) if path else {}
    return _export(list(split), list(split.values()), names, document.origin)


def read_records(document: Document, options: ReadOptions) -> Export:
    """A split as the rows of a frame, whose index holds the ids."""
    ids = [record.get("id", record.get("index", at)) for at, record in enumerate(document)]
    return _export(ids, list(document), {}, document.origin)


def _export(ids: list[Any], records: list[Record], names: dict[int, str], origin: str) -> Export:
    if any(isinstance(vote, list) for vote in records[0]["weak_labels"]):
        raise InputError(
            f"{origin} is a WRENCH split of token tags, and only those of classes are "
            "read. Give a table with a row per token and a column per rule, and 'chain' as the "
            "`loss`."
        )
    rules = zip(*(record["weak_labels"] for record in records), strict=True)
    votes = {rule: _named(codes, names) for rule, codes in enumerate(rules)}
    gold = _named([record.get("label") for record in records], names)
    data: list[Any] = [r["data"] if isinstance(r.get("data"), dict) else {} for r in records]
    fields = {name: cells for name, cells in from_records(data).columns.items() if name != "item"}
    columns = {**fields, "item": Column(objects(ids)), **votes, GOLD: gold}
    return RawTable(columns, origin), Schema(
        ("item",),
        tuple(votes),
        gold=GOLD,
        details=tuple(fields),
        classes=tuple(names[code] for code in sorted(names)),
        notes=("Read a WRENCH split. Its ids hold within this split only.",),
    )


def _class_names(path: Path) -> dict[int, str]:
    if not path.is_file():
        return {}
    names = Document.parse(decode(path.read_bytes(), path.name, None), path.name).first[0]
    return {int(code): name for code, name in names.items() if int(code) >= 0}


def _named(codes: Any, names: dict[int, str]) -> Column:
    """The classes by name if they have names, and blanks for -1."""
    column = Column(objects(codes))
    for code in column.distinct:
        if names and code not in names and code != -1:
            raise InputError(f"label.json has no name for the class {code!r}. Add one.")
    return column.mapped(None if code == -1 else names.get(code, code) for code in column.distinct)

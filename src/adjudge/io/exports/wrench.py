"""A split of a WRENCH data set, with its class names from label.json."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from adjudge.errors import InputError
from adjudge.io.records import Document
from adjudge.io.text import decode
from adjudge.votes.arrays import from_array, snorkel_column
from adjudge.votes.column import Column, objects
from adjudge.votes.gold import RawGold
from adjudge.votes.options import ReadOptions
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import from_records


def read(document: Document, options: ReadOptions, path: Path | None) -> RawVotes | None:
    split = document.lone or {}
    first = next(iter(split.values()), None)
    if not isinstance(first, dict) or "weak_labels" not in first:
        return None
    records = list(split.values())
    if any(isinstance(vote, list) for vote in first["weak_labels"]):
        raise InputError(
            f"{document.origin} is a WRENCH split of token tags, and only those of classes are "
            "read. Give a table with a row per token and a column per rule, and 'chain' as the "
            "`loss`."
        )
    ballots = from_array([record["weak_labels"] for record in records], None)
    if not isinstance(ballots, RawVotes):
        raise TypeError("its weak labels are no list of classes")
    votes = ballots.columns[0]
    gold = snorkel_column(objects(record.get("label") for record in records), None)[0]
    names = _class_names(path.with_name("label.json")) if path else {}
    if names:
        votes, gold = _named(votes, names), _named(gold, names)
    data: list[Any] = [r["data"] if isinstance(r.get("data"), dict) else {} for r in records]
    return replace(
        ballots,
        items=objects(split),
        columns=(votes,),
        answers=(RawGold(gold, document.origin),),
        known=tuple(names[code] for code in sorted(names)),
        details={name: column.cells for name, column in from_records(data).columns.items()},
        notes=("Read a WRENCH split. Its ids hold within this split only.",),
    )


def _class_names(path: Path) -> dict[int, str]:
    if not path.is_file():
        return {}
    names = Document.parse(decode(path.read_bytes(), path.name, None), path.name).first[0]
    return {int(code): name for code, name in names.items() if int(code) >= 0}


def _named(column: Column, names: dict[int, str]) -> Column:
    for code in column.distinct.tolist():
        if code not in names:
            raise InputError(f"label.json has no name for the class {code!r}. Add one.")
    return column.mapped(names[code] for code in column.distinct.tolist())

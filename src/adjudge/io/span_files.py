"""Spans out, in the forms that Label Studio, Prodigy and doccano import, or as CoNLL."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from adjudge.errors import InputError
from adjudge.io import conll
from adjudge.io.atomic import PathLike
from adjudge.votes.schema import Tool
from adjudge.votes.wording import listing

_SUFFIXES = {
    "label-studio": (".json",),
    "prodigy": (".jsonl",),
    "doccano": (".jsonl",),
    "conll": (*conll.SUFFIXES, ".txt"),
}
SPAN_SUFFIXES = (".json", *_SUFFIXES["conll"])  # no plain table is written to these
Spans = Sequence[tuple[int, int, Any]]


def span_format(path: PathLike, wanted: str | None, tool: Tool, *, are_tags: bool) -> str | None:
    """The format that is wanted, or else that the name and the input imply; None for a table."""
    suffix = Path(path).suffix.lower()
    if wanted is None:
        fitting = [name for name, suffixes in _SUFFIXES.items() if suffix in suffixes]
        if not fitting or (are_tags and suffix == ".jsonl"):
            return None
        wanted = tool.name if tool.name in fitting else fitting[-1]
    if wanted not in _SUFFIXES:
        raise InputError(f"`format` is {wanted!r}. Use {listing(_SUFFIXES, last='or')}.")
    if suffix not in _SUFFIXES[wanted]:
        raise InputError(f"For {wanted!r}, end the name of the file in {_SUFFIXES[wanted][0]!r}.")
    return wanted


def tool_lines(
    form: str, tool: Tool, records: Iterable[tuple[Mapping[str, Any], Spans]]
) -> Iterator[str]:
    """The file for some items, each given as its fields, `text` among them, and its spans."""
    record = {"label-studio": _task, "prodigy": _example, "doccano": _document}[form]
    lines = (json.dumps(record(dict(f), spans, tool), default=str) for f, spans in records)
    if form != "label-studio":
        yield from (f"{line}\n" for line in lines)
        return
    yield "["
    yield from (f"{',' if number else ''}\n{line}" for number, line in enumerate(lines))
    yield "\n]\n"


def _task(fields: dict[str, Any], spans: Spans, tool: Tool) -> dict[str, Any]:
    """The labels are a prediction, which Label Studio offers to annotators for correction."""
    text, item = fields.pop("text"), fields.pop("item")
    names = {"from_name": tool.question, "to_name": tool.target, "type": "labels"}
    result = [
        {**names, "value": {"start": start, "end": end, "text": text[start:end], "labels": [name]}}
        for start, end, name in spans
    ]
    prediction = {"model_version": "adjudge", "score": fields["confidence"], "result": result}
    data = {**fields, "item": item, tool.field: text}
    return {"id": item, "data": data, "predictions": [prediction]}


def _example(fields: dict[str, Any], spans: Spans, tool: Tool) -> dict[str, Any]:
    marked = [{"start": start, "end": end, "label": name} for start, end, name in spans]
    own = {"_input_hash": fields["item"]} if tool.name == "prodigy" else {}
    return {**fields, **own, "spans": marked}


def _document(fields: dict[str, Any], spans: Spans, tool: Tool) -> dict[str, Any]:
    return {**fields, "label": spans}

"""Reading and writing. pandas only parses or writes the file, and checks nothing."""

import json
from functools import partial
from pathlib import Path

import pandas as pd
from case import case
from inputs import panel

import adjudge

FORMATS = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    ),
    "xlsx": (
        partial(pd.DataFrame.to_excel, index=False, engine="xlsxwriter"),
        partial(pd.read_excel, engine="calamine"),
    ),
}


def reads(read, layout, suffix, n):
    made = panel(n) if layout == "wide" else panel(n, sources=300, per_item=5)
    FORMATS[suffix][0](getattr(made, layout), path := f"votes.{suffix}")
    return partial(read, path)


for layout, suffix, size in [
    ("wide", "csv", 2_000),
    ("long", "csv", 1_000),
    ("wide", "parquet", 2_000),
    ("long", "parquet", 1_000),
    ("long", "jsonl", 300),
    ("wide", "xlsx", 100),
]:
    peers = {"pandas": partial(reads, FORMATS[suffix][1], layout, suffix)}
    job = partial(reads, adjudge.read, layout, suffix)
    case(f"`read`, {layout} {suffix}", ["read", "Votes"], size, peers=peers)(job)


@case("`read`, a Label Studio export", "read", 200)
def reads_export(n):
    def annotation(worker, label):
        choice = {"from_name": "topic", "type": "choices", "value": {"choices": [label]}}
        return {"completed_by": worker, "result": [choice]}

    made = panel(n, sources=30, per_item=3)
    votes = zip(made.voters.tolist(), made.names[made.said].tolist(), strict=True)
    tasks = [
        {"id": item, "data": {"text": f"Text {item}"}, "annotations": [*map(annotation, *cast)]}
        for item, cast in enumerate(votes)
    ]
    Path("export.json").write_text(json.dumps(tasks))
    return partial(adjudge.read, "export.json")


def labelled(n):
    return adjudge.label(panel(n, sources=3).wide, method="majority")


def writes(suffix, n):
    return partial(labelled(n).write, f"labels.{suffix}")


def pandas_writes(suffix, n):
    return partial(FORMATS[suffix][0], labelled(n).to_frame(), f"labels.{suffix}")


for suffix, size in ("csv", 2_000), ("parquet", 2_000), ("jsonl", 2_000), ("xlsx", 100):
    peers = {"pandas": partial(pandas_writes, suffix)}
    case(f"`write`, {suffix}", "Result", size, peers=peers)(partial(writes, suffix))

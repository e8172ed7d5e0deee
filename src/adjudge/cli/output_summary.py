"""What `adjudge label` says of sets, rankings and sequences."""

from pathlib import Path
from typing import Any

import numpy as np

from adjudge.cli import show, summary
from adjudge.labelling.outputs.result import OutputResult
from adjudge.votes.wording import counted, joined, listing

_SOURCES_AT_EACH_END = 4


def as_data(result: OutputResult, written: list[Path]) -> dict[str, Any]:
    accepted = result.acceptance and result.acceptance.certificate
    return {
        "n_items": result.n_items,
        "n_sources": len(result.votes.sources),
        "n_votes": result.n_votes,
        "n_gold": result.votes.n_gold,
        "classes": result.classes.tolist(),
        "certificate": result.certificate and result.certificate.to_dict(),
        "accepted": accepted and accepted.to_dict(),
        "sources": show.records(result.source_columns),
        "notes": result.notes,
        "written": written,
    }


def as_sections(result: OutputResult, written: list[Path]) -> list[tuple[str, Any]]:
    votes = result.votes
    read = (
        f"{counted(result.n_items, 'item')}, {counted(result.n_votes, votes.form.kind.value)} from "
        f"{counted(len(votes.sources), 'source')}, {counted(votes.n_gold, 'known answer')}. "
        f"Labels: {listing(result.classes, 10)}."
    )
    return [
        ("Read", [read, *votes.notes]),
        ("Certificate", summary.promise(result.certificate)),
        ("Accepted", summary.accepted(result.acceptance, result.n_items - votes.n_gold)),
        ("Sources", [_sources(result.source_columns)]),
        ("Notes", [note for note in result.notes if note not in votes.notes]),
        ("Wrote", [joined([str(path) for path in written])] if written else []),
        ("Next", [] if written else ["Write the labels with --out labels.csv."]),
    ]


def _sources(columns: dict[str, Any]) -> Any:
    def figure(loss: float) -> str:
        return "–" if np.isnan(loss) else f"{loss:.3f}"

    rows = [
        [
            row["source"],
            figure(row["loss"]),
            figure(row["gold_loss"]),
            show.percent(row["coverage"], 0),
        ]
        for row in sorted(
            show.records(columns), key=lambda row: np.nan_to_num(row["loss"], nan=np.inf)
        )
    ]
    if (n_between := len(rows) - 2 * _SOURCES_AT_EACH_END) > 1:
        rows[_SOURCES_AT_EACH_END:-_SOURCES_AT_EACH_END] = [[f"… {n_between:,} more"]]
    return show.table(["best to worst", "loss on the labels", "on the gold", "coverage"], rows)

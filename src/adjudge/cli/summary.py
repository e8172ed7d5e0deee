"""What `adjudge label` says of a result, for people and as JSON."""

import math
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from adjudge.aggregate.worst_case.options import NAMED as WORST_CASE
from adjudge.audit import Acceptance, Certificate
from adjudge.cli import show
from adjudge.diagnostics.chance import ignoring_notes
from adjudge.diagnostics.sources import loss_table, ranked_rows
from adjudge.labelling.result import Result
from adjudge.report.shares import percent
from adjudge.tasks.base import Columns
from adjudge.votes.wording import counted, joined, listing, quoted

_SOURCES_AT_EACH_END, _LABELS, _TYPES = 3, 5, 20


def as_data(result: Result, written: list[Path]) -> dict[str, Any]:
    accepted = result.acceptance and result.acceptance.certificate
    return {
        "n_items": result.n_items,
        "n_sources": result.n_sources,
        "n_votes": result.n_votes,
        "n_gold": result.n_gold,
        "classes": result.classes.tolist(),
        "certificate": result.certificate and result.certificate.to_dict(),
        "accepted": accepted and accepted.to_dict(),
        "majority": result.comparison and asdict(result.comparison),
        **({"entities": show.records(result.class_columns)} if _has_entities(result) else {}),
        "sources": show.records(result.diagnostics.sources),
        "notes": result.notes,
        "written": written,
    }


def as_sections(result: Result, written: list[Path]) -> list[tuple[str, Any]]:
    read = (
        f"{counted(result.n_items, 'item')}, {counted(result.n_votes, 'vote')} from "
        f"{counted(result.n_sources, 'source')}, {counted(result.n_gold, 'known answer')}."
    )
    if len(result.classes):
        read += f" Classes: {listing(result.classes, 10)}."
    return [
        ("Read", [read, *result.task.votes.notes]),
        ("Labels", _shares(result.diagnostics.label_shares)),
        ("Certificate", promise(result.certificate)),
        ("Entities", _entities(result)),
        ("Accepted", accepted(result.acceptance, result.n_items - result.n_gold)),
        ("Majority", _majority(result)),
        ("Sources", source_table(result.diagnostics.sources, _SOURCES_AT_EACH_END, {})),
        ("Notes", result.diagnostics.notes(result.acceptance)),
        ("Wrote", [joined([str(path) for path in written])] if written else []),
        ("Next", _next(result, written)),
    ]


def _shares(shares: dict[Any, float]) -> list[str]:
    parts = [
        f"{quoted(name)} ({percent(share)})" for name, share in islice(shares.items(), _LABELS)
    ]
    # Where an item may have several labels, the shares of the others do not add up.
    if len(shares) > _LABELS and math.isclose(sum(shares.values()), 1):
        parts.append(f"others ({percent(sum(islice(shares.values(), _LABELS, None)))})")
    return [f"{joined(parts)}."] if parts else []


def _has_entities(result: Result) -> bool:
    return result.task.kind == "spans" and result.fit.audit is not None


def _entities(result: Result) -> list[Any]:
    if not _has_entities(result):
        return []
    rows = [
        [name, *map(percent, shares)]
        for name, *shares in islice(zip(*result.class_columns.values(), strict=True), _TYPES)
    ]
    return [show.table(["type", "precision", "likely over", "recall", "likely over"], rows)]


def promise(certificate: Certificate | None) -> list[Any]:
    if certificate is None:
        return [show.plain("None. The notes say why.", "bold yellow")]
    return [show.plain(certificate, "bold green"), show.plain(certificate.assumption, "dim")]


def accepted(acceptance: Acceptance | None, n_unchecked: int) -> list[Any]:
    if acceptance is None:
        return []
    if (certificate := acceptance.certificate) is None:
        return [show.plain("Only the gold.", "bold yellow")]
    to_review = n_unchecked - certificate.n_covered
    return [show.plain(certificate, "bold green"), f"That leaves {to_review:,} to review."]


def _majority(result: Result) -> str | list[str]:
    if (found := result.comparison) is None:
        return []
    baseline = result.task.baseline.capitalize()
    changed = f"{baseline} would label {found.share_changed:.1%} of the items differently."
    if found.model_loss is None or found.majority_loss is None or result.certificate is None:
        return changed
    audited = f"On the {counted(found.n_audit, 'audited item')}"
    if result.certificate.counts_errors:
        ours, theirs = f"{found.model_loss:.1%}", f"{found.majority_loss:.1%}"
        return f"{changed} {audited} it gets {theirs} wrong, and these labels {ours}."
    ours, theirs = f"{found.model_loss:.3g}", f"{found.majority_loss:.3g}"
    measure = result.certificate.measure
    return f"{changed} {audited} its {measure} is {theirs}, and that of these labels {ours}."


def source_table(columns: Columns, at_each_end: int, further: dict[str, list[str]]) -> list[Any]:
    """The best sources and the worst, with any further columns. A ~ marks an estimated interval."""
    if "loss" in columns:
        return [show.table(*loss_table(columns, at_each_end))]

    def row(j: int) -> list[Any]:
        mark = {"exact": "", "estimate": "~", "stated": "stated "}[columns["interval"][j]]
        low, high = percent(columns["low"][j], 0, "down"), percent(columns["high"][j], 0, "up")
        accuracy, share = percent(columns["accuracy"][j]), columns["coverage"][j]
        coverage = percent(share, 0 if share >= 0.01 else 2)
        interval = f"{mark}{low[:-1]}–{high}"
        return [
            columns["source"][j],
            accuracy,
            interval,
            coverage,
            *(c[j] for c in further.values()),
        ]

    rows = ranked_rows(columns, at_each_end, row)
    header = ["best to worst", "est. accuracy", "interval", "coverage", *further]
    ignoring = ignoring_notes(columns["source"][columns["ignores_item"]])
    return [show.table(header, rows), *ignoring] if rows else []


def _next(result: Result, written: list[Path]) -> list[str]:
    steps = [] if written else ["Write the labels with --out labels.csv."]
    certificate = result.certificate
    if certificate is None or certificate.estimate is None or not certificate.n_covered:
        return steps
    halfway = float(f"{(certificate.bound + certificate.estimate) / 2:.2g}")
    if certificate.method not in WORST_CASE and (more := result.labels_needed(halfway)):
        goal = f"{100 * halfway:.3g}%" if certificate.counts_errors else f"{halfway:g}"
        steps.append(
            f"Auditing about {more:,} more items would bring the bound near {goal}: run adjudge "
            f"next on the same files with --purpose audit -n {more}. To look again and again, use "
            "--anytime."
        )
    return [*steps, "For better labels, check the items that adjudge next picks."]

"""What `adjudge label` says of a result, for people and as JSON."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from adjudge.audit import Acceptance, Certificate
from adjudge.cli import show
from adjudge.labelling.result import Result
from adjudge.labelling.sources import Columns, ranked
from adjudge.votes.wording import counted, joined, listing

_SOURCES_AT_EACH_END = 3


def as_data(result: Result, written: list[Path]) -> dict[str, Any]:
    findings, votes = result.findings, result.findings.excerpt.votes
    accepted = result.acceptance and result.acceptance.certificate
    return {
        "n_items": findings.excerpt.n_items,
        "n_sources": votes.n_sources,
        "n_votes": findings.excerpt.n_votes,
        "n_gold": votes.n_gold,
        "classes": votes.classes.tolist(),
        "certificate": result.certificate and result.certificate.to_dict(),
        "accepted": accepted and accepted.to_dict(),
        "majority": asdict(findings.comparison),
        "sources": show.records(findings.sources),
        "notes": result.notes,
        "written": written,
    }


def as_sections(result: Result, written: list[Path]) -> list[tuple[str, Any]]:
    excerpt, votes = result.findings.excerpt, result.findings.excerpt.votes
    read = (
        f"{counted(excerpt.n_items, 'item')}, {counted(excerpt.n_votes, 'vote')} from "
        f"{counted(votes.n_sources, 'source')}, {counted(votes.n_gold, 'known answer')}. "
        f"Classes: {listing(votes.classes, 10)}."
    )
    return [
        ("Read", [read, *votes.notes]),
        ("Certificate", promise(result.certificate)),
        ("Accepted", accepted(result.acceptance, excerpt.n_items - votes.n_gold)),
        ("Majority", _majority(result)),
        ("Sources", _sources(result)),
        ("Notes", [note for note in result.notes if note not in votes.notes]),
        ("Wrote", [joined([str(path) for path in written])] if written else []),
        ("Next", _next(result, written)),
    ]


def promise(certificate: Certificate | None) -> list[Any]:
    if certificate is None:
        return [show.plain("None.", "bold yellow")]
    return [show.plain(certificate, "bold green"), show.plain(certificate.assumption, "dim")]


def accepted(acceptance: Acceptance | None, n_unchecked: int) -> list[Any]:
    if acceptance is None:
        return []
    if (certificate := acceptance.certificate) is None:
        return [show.plain("Only the gold.", "bold yellow")]
    to_review = n_unchecked - certificate.n_covered
    return [show.plain(certificate, "bold green"), f"That leaves {to_review:,} to review."]


def _majority(result: Result) -> str:
    found = result.findings.comparison
    changed = f"Majority vote would label {found.share_changed:.1%} of the items differently."
    if found.model_loss is None or found.majority_loss is None or result.certificate is None:
        return changed
    audited = f"On the {counted(found.n_audit, 'audited item')}"
    if result.certificate.counts_errors:
        ours, theirs = f"{found.model_loss:.1%}", f"{found.majority_loss:.1%}"
        return f"{changed} {audited} it gets {theirs} wrong, and these labels {ours}."
    ours, theirs = f"{found.model_loss:.3g}", f"{found.majority_loss:.3g}"
    return f"{changed} {audited} its mean cost is {theirs}, and that of these labels {ours}."


def _sources(result: Result) -> list[Any]:
    return source_table(result.findings.sources, _SOURCES_AT_EACH_END, {})


def source_table(columns: Columns, at_each_end: int, further: dict[str, list[str]]) -> list[Any]:
    """The best sources and the worst, with any further columns. A ~ marks an estimated interval."""

    def row(j: int) -> list[Any]:
        rough = "" if columns["interval"][j] == "exact" else "~"
        low, high = np.floor(100 * columns["low"][j]), np.ceil(100 * columns["high"][j])
        accuracy, share = show.percent(columns["accuracy"][j], 0), columns["coverage"][j]
        coverage = show.percent(share, 0 if share >= 0.01 else 2)
        interval = f"{rough}{low:.0f}–{high:.0f}%"
        return [
            columns["source"][j],
            accuracy,
            interval,
            coverage,
            *(c[j] for c in further.values()),
        ]

    best, worst, n_between = ranked(columns, at_each_end)
    gap = [[f"… {n_between:,} more"]] if n_between else []
    header = ["best to worst", "est. accuracy", "interval", "coverage", *further]
    return [show.table(header, [*map(row, best), *gap, *map(row, worst)])] if len(best) else []


def _next(result: Result, written: list[Path]) -> list[str]:
    steps = [] if written else ["Write the labels with --out labels.csv."]
    certificate = result.certificate
    if certificate is None or certificate.estimate is None or not certificate.n_covered:
        return steps
    halfway = float(f"{(certificate.bound + certificate.estimate) / 2:.2g}")
    if result.findings.verdict.audit and (more := result.findings.labels_needed(halfway)):
        goal = f"{100 * halfway:.3g}%" if certificate.counts_errors else f"{halfway:g}"
        steps.append(
            f"Auditing about {more:,} more items would bring the bound near {goal}: "
            f"adjudge next --purpose audit -n {more}. To look again and again, use --anytime."
        )
    return [*steps, "For better labels, first check the items that teach most: adjudge next"]

"""What `adjudge label` says of a result, for people and as JSON."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from adjudge.cli import show
from adjudge.labelling.result import Result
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
        ("Certificate", _certificate(result)),
        ("Accepted", _accepted(result)),
        ("Majority", _majority(result)),
        ("Sources", _sources(result)),
        ("Notes", [note for note in result.notes if note not in votes.notes]),
        ("Wrote", [joined([str(path) for path in written])] if written else []),
        ("Next", _next(result, written)),
    ]


def _certificate(result: Result) -> list[Any]:
    if (certificate := result.certificate) is None:
        return [show.plain("None.", "bold yellow")]
    return [show.plain(certificate, "bold green"), show.plain(certificate.assumption, "dim")]


def _accepted(result: Result) -> list[Any]:
    if result.acceptance is None:
        return []
    if (certificate := result.acceptance.certificate) is None:
        return [show.plain("Only the gold.", "bold yellow")]
    excerpt = result.findings.excerpt
    to_review = excerpt.n_items - excerpt.votes.n_gold - certificate.n_covered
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
    columns = result.findings.sources
    accuracy, coverage = columns["accuracy"], columns["coverage"]
    if not coverage.any():
        return []
    # Among many sources, the extremes would otherwise be those that hardly voted.
    ranked = np.flatnonzero(coverage > 0)
    if len(ranked) > 20:
        ranked = ranked[coverage[ranked] >= np.median(coverage[ranked])]
    ranked = ranked[np.argsort(-accuracy[ranked], kind="stable")]
    n_voting, n = np.count_nonzero(coverage), _SOURCES_AT_EACH_END
    shown = ranked if n_voting <= 2 * n + 2 else [*ranked[:n], *ranked[-n:]]
    rows = [
        [columns["source"][j], show.percent(accuracy[j], 0), show.percent(coverage[j], 0)]
        for j in shown
    ]
    if len(shown) < n_voting:
        rows.insert(n, [f"… {n_voting - len(shown):,} more", "", ""])
    return [show.table(["best to worst", "estimated accuracy", "coverage"], rows)]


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
            f"adjudge next --purpose audit -n {more}"
        )
    return [*steps, "For better labels, check the items that teach most: adjudge next"]

"""From the diagnostics of a fit to its report."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from adjudge.aggregate.worst_case.options import NAMED as WORST_CASE
from adjudge.audit import Acceptance, Certificate
from adjudge.diagnostics.accuracy import clopper_pearson
from adjudge.diagnostics.agreement import RaterAgreement
from adjudge.diagnostics.chance import ignoring_notes
from adjudge.diagnostics.explanation import shown_details
from adjudge.diagnostics.fit import AuditedFit, ClassFit
from adjudge.diagnostics.reference import rows_within
from adjudge.diagnostics.sources import SourceAnalysis, loss_table, ranked
from adjudge.diagnostics.summary import Diagnostics
from adjudge.diagnostics.suspects import RECHECK
from adjudge.errors import InputError
from adjudge.io import atomic_write, check_destination
from adjudge.io.atomic import PathLike
from adjudge.losses import ZeroOne
from adjudge.losses.base import Floats, Ints
from adjudge.report import contents as parts
from adjudge.report.page import render
from adjudge.tasks.base import Decisions, Task
from adjudge.votes import find_ids

_AT_EACH_END, _PAIRS, _CLASSES, _DOUBTS, _SUSPECTS = 8, 6, 12, 10, 5
_AGREEING = 5_000_000  # votes; beyond that, agreement would take most of the time
_TALLIED = 4  # different votes, for each item
_STEPS = 40  # along the curve of loss against share accepted
_FEWEST_AUDITED, _FEWEST_IN_BIN = 20, 10  # for a point on that curve, and on that of calibration
_BIN_EDGES = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.96)


def check_report_destination(
    path: PathLike, inputs: Iterable[Any] = (), *, overwrite: bool = False
) -> None:
    check_destination(path, inputs, kind="report", overwrite=overwrite)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end the name {str(path)!r} in '.html'.")


def write_report(path: PathLike, contents: parts.Contents, *, overwrite: bool) -> None:
    page = render(contents)
    with atomic_write(path, kind="report", overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def report_contents(
    diagnostics: Diagnostics,
    acceptance: Acceptance | None,
    decisions: Decisions | None,
    counts: Ints | None,
) -> parts.Contents:
    """What the page shows.

    Args:
        diagnostics: Those of the fit.
        acceptance: What `max_error` accepted.
        decisions: Those on every item, where the table is in memory. Otherwise a sample is used.
        counts: How many of the items without gold got each label, if the task counts them.
    """
    fit, certificate = diagnostics.fit, diagnostics.fit.certificate
    sample, model = fit.sample, fit.model
    if decisions is None:
        rows = sample.random_rows(
            rows_within(sample, 1_000_000, 20_000_000), without=sample.gold.rows
        )
        unchecked = model.decide(sample.evidence.take(rows))
    else:
        rows = np.delete(np.arange(sample.n_items), sample.gold.rows)
        unchecked = decisions.take(rows)
    classes = _classes(diagnostics, counts) if counts is not None and fit.n_unchecked else []
    contents = parts.Contents(
        n_items=sample.n_items,
        n_votes=sample.n_votes,
        n_sources=len(model.sources),
        n_gold=len(sample.gold),
        n_audit=len(fit.drawn_losses),
        method=model.method,
        confidence=fit.settings.confidence,
        counts_errors=certificate.counts_errors if certificate else isinstance(model.loss, ZeroOne),
        promise=_promise(certificate, fit.n_unchecked),
        max_error=fit.settings.max_error,
        accepted=_promise(acceptance.certificate if acceptance else None, fit.n_unchecked),
        notes=diagnostics.notes(acceptance),
        read=fit.task.votes.notes,
        majority=_majority(diagnostics),
        tradeoff=_tradeoff(fit, unchecked.risk) if fit.task.measure == Task.measure else None,
        classes=classes,
        has_exact_limits=fit.task.has_exact_class_bounds,
        measure=fit.task.measure,
        n_more_classes=len(counts) - len(classes) if counts is not None and classes else 0,
        doubts=_doubts(diagnostics, rows, unchecked),
        doubts_among=len(rows) if len(rows) < fit.n_unchecked else None,
    )
    if not diagnostics.has_classes:
        return replace(contents, source_costs=loss_table(diagnostics.sources, _AT_EACH_END))
    analysis = SourceAnalysis.of(diagnostics)
    alike = analysis.look_alikes
    pairs = [*map(parts.SourcePair, *(column[:_PAIRS].tolist() for column in alike.values()))]
    return replace(
        contents,
        sources=_sources(analysis),
        on_sources=[
            *ignoring_notes(model.sources[analysis.sources["ignores_item"]]),
            *(
                [repr(RaterAgreement(fit))]
                if len(model.sources) > 1 and fit.task.n_votes < _AGREEING
                else []
            ),
        ],
        pairs=pairs,
        n_more_pairs=len(alike["source"]) - len(pairs),
        calibration=_calibration(fit),
        suspects=_suspects(fit, analysis),
        recheck=RECHECK,
    )


def _majority(diagnostics: Diagnostics) -> parts.Majority | None:
    found = diagnostics.comparison
    if found is None or (diagnostics.fit.model.method == "majority" and found.model_loss is None):
        return None
    name = diagnostics.fit.task.baseline
    return parts.Majority(found.share_changed, found.model_loss, found.majority_loss, name)


def _promise(made: Certificate | None, n_unchecked: int) -> parts.ShownCertificate | None:
    if made is None:
        return None
    share = made.n_covered / max(n_unchecked, 1)
    words = made.bound_text, str(made), made.assumption
    return parts.ShownCertificate(made.bound, *words, share, made.n_covered)


def _tradeoff(fit: AuditedFit, risks: Floats) -> parts.Tradeoff | None:
    """From the expected loss of each unchecked label. The worst-case methods estimate none."""
    risks = np.sort(risks[np.isfinite(risks)])
    if not len(risks) or fit.model.method in WORST_CASE:
        return None
    cuts = np.unique(risks[np.arange(1, _STEPS + 1) * (len(risks) - 1) // _STEPS])
    sizes = np.searchsorted(risks, cuts, "right")
    shares = np.append(0, sizes / len(risks)).tolist()
    # Equally sure labels are accepted in random order, so the first of them make a level line.
    cuts, sizes = np.append(cuts[0], cuts), np.append(sizes[0], sizes)
    expected = list(zip(shares, (risks.cumsum()[sizes - 1] / sizes).tolist(), strict=True))
    cuts[-1] = np.inf
    audit_risks = fit.audit.decisions.risk if fit.audit else np.empty(0)
    audited = [
        (share, float(losses.mean()))
        for share, cut in zip(shares, cuts, strict=True)
        if len(losses := fit.losses[audit_risks <= cut]) >= _FEWEST_AUDITED
    ]
    return parts.Tradeoff(expected, audited)


def _classes(diagnostics: Diagnostics, counts: Ints) -> list[parts.ClassRow]:
    """The commonest labels. Extra actions have no precision or recall."""
    fit, shown = diagnostics.fit, np.arange(len(counts))
    if len(shown) > _CLASSES or not diagnostics.has_classes:
        shown = np.argsort(-counts, kind="stable")[:_CLASSES]
    is_complete = fit.audit is not None and not len(fit.audit.unanswerable)
    bounds = diagnostics.class_bounds(counts, shown) if is_complete else {}

    def row(place: int, code: int) -> parts.ClassRow:
        precision, recall = (
            parts.Measured(bounds[name][place], bounds[f"{name}_low"][place], 1)
            if bounds and code < len(fit.task.votes.classes)
            else None
            for name in ("precision", "recall")
        )
        share = counts[code] / fit.n_unchecked
        return parts.ClassRow(fit.task.label_names[code], share, precision, recall)

    return [row(place, code) for place, code in enumerate(shown.tolist())]


def _doubts(diagnostics: Diagnostics, rows: Ints, made: Decisions) -> list[parts.ReviewItem]:
    """The unchecked items with the highest expected loss."""
    task, worst = diagnostics.fit.task, np.arange(len(rows))
    if len(rows) > _DOUBTS:
        worst = np.argpartition(-made.risk, _DOUBTS)[:_DOUBTS]

    def doubt(place: int) -> parts.ReviewItem:
        codes = made.codes.take(np.array([place]))
        # Only the confidence in a class is a chance of being right.
        is_class = diagnostics.has_classes and codes[0] < len(task.votes.classes)
        (label,) = task.brief(codes, rows[place])
        return _doubt(task, rows[place], label, made.confidence[place] if is_class else None)

    return [*map(doubt, worst[np.lexsort((worst, -made.risk[worst]))])]


def _doubt(
    task: Task, row: int, label: Any, confidence: float | None, gold: Any = None
) -> parts.ReviewItem:
    votes = task.each_vote(task.evidence.take(np.array([row])))
    tally = Counter(task.brief(votes.vote, row)).most_common(_TALLIED)
    n_others = len(votes) - sum(count for _, count in tally)
    details = list(shown_details(task, row).items())
    return parts.ReviewItem(
        task.votes.items[row], label, confidence, tally, n_others, details, gold
    )


def _calibration(fit: ClassFit) -> list[parts.CalibrationBin]:
    if (audit := fit.audit) is None:
        return []
    is_class = audit.decisions.codes < len(fit.model.classes)
    confidence = audit.decisions.confidence[is_class]
    right = (audit.decisions.codes == audit.gold.answers)[is_class]
    if len(confidence) < _FEWEST_IN_BIN:
        return []
    edges, n_below = [], 0
    for edge in _BIN_EDGES:
        n_up_to = int(np.count_nonzero(confidence <= edge))
        if min(n_up_to - n_below, len(confidence) - n_up_to) >= _FEWEST_IN_BIN:
            edges.append(edge)
            n_below = n_up_to
    bins = np.searchsorted(edges, confidence)
    n, hits = np.bincount(bins), np.bincount(bins, right)
    measured = map(parts.Measured, hits / n, *clopper_pearson(hits, n, fit.settings.confidence))
    return [*map(parts.CalibrationBin, np.bincount(bins, confidence) / n, measured, n.tolist())]


def _sources(analysis: SourceAnalysis) -> parts.SourceTable:
    columns, fewest = analysis.sources, analysis.fewest

    def row(j: int) -> parts.SourceRow:
        cells = {name: column[j] for name, column in columns.items()}
        return parts.SourceRow(
            cells["source"],
            cells["coverage"],
            parts.Measured(cells["accuracy"], cells["low"], cells["high"]),
            interval=cells["interval"],
            confusion=None if cells["with"] is None else (cells["with"], cells["confuses"]),
            labels_changed=cells["labels_changed"],
            is_chosen=cells["among_fewest"] and len(fewest.sources) < fewest.n_all,
        )

    best, worst, n_between = ranked(columns, _AT_EACH_END)
    rows = [*map(row, best)], [*map(row, worst)]
    return parts.SourceTable(*rows, n_between, fewest.statement, fewest.caution)


def _suspects(fit: ClassFit, analysis: SourceAnalysis) -> list[parts.ReviewItem]:
    found = {name: cells[:_SUSPECTS] for name, cells in analysis.suspect_gold.items()}
    known = fit.sample.gold.rows
    rows = known[find_ids(found["item"], fit.task.votes.items[known])]
    columns = zip(rows, found["likely"], found["confidence"], found["gold"], strict=True)
    return [_doubt(fit.task, *cells) for cells in columns]

"""The contents of the report, where the labels are sets, rankings or sequences."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.diagnostics import reporting as shared
from adjudge.diagnostics.explanation import details_of
from adjudge.diagnostics.page_file import check_report_destination, write_page
from adjudge.io.atomic import PathLike
from adjudge.labelling.outputs.result import OutputResult
from adjudge.labelling.outputs.sources import source_rows
from adjudge.losses.batches import rows_of
from adjudge.report import contents as parts
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.shown import Form
from adjudge.tasks.parsing.text import JOINERS

_AT_EACH_END, _LABELS, _DOUBTS, _COLUMNS, _TALLIED = 8, 12, 10, 3, 4


def write_report(path: PathLike, result: OutputResult, overwrite: bool) -> None:
    check_report_destination(path, result.votes.paths, overwrite=overwrite)
    findings, risk = result.findings, result.decisions.risk
    unchecked = np.flatnonzero(~result.is_gold)
    doubted = unchecked[np.argsort(-risk[unchecked], kind="stable")[:_DOUBTS]]
    labels, n_more_labels = _labels(result, len(unchecked))
    contents = parts.Contents(
        **shared.opening(findings, result.acceptance),
        n_votes=result.n_votes,
        counts_errors=False,
        tradeoff=shared.tradeoff(risk[unchecked], risk[findings.audit.rows], findings.losses),
        classes=labels,
        n_more_classes=n_more_labels,
        source_costs=source_rows(result.source_columns, _AT_EACH_END),
        doubts=[_doubt(result, row) for row in doubted],
    )
    write_page(path, contents, overwrite=overwrite)


def _labels(result: OutputResult, n_unchecked: int) -> tuple[list[parts.ClassRow], int]:
    """For sets, the commonest labels, and how many others there are."""
    if result.votes.form.kind is not Kind.SET or not n_unchecked:
        return [], 0
    counts = result.findings.label_counts
    shown = np.argsort(-counts, kind="stable")[:_LABELS]
    bounds = result.findings.class_bounds(shown) if len(result.findings.audit) else {}

    def row(place: int, code: int) -> parts.ClassRow:
        precision, recall = (
            parts.Measured(bounds[name][place], bounds[f"{name}_low"][place], 1) if bounds else None
            for name in ("precision", "recall")
        )
        return parts.ClassRow(result.classes[code], counts[code] / n_unchecked, precision, recall)

    return [row(place, code) for place, code in enumerate(shown)], len(counts) - len(shown)


def _doubt(result: OutputResult, row: int) -> parts.Doubt:
    votes, rows = result.votes, np.array([row])
    words = None
    if votes.lengths is None:
        # The longest cells are the likeliest to be the item's text.
        details = sorted(details_of(votes, row).items(), key=lambda pair: -len(str(pair[1])))
    else:
        if "token" in votes.details:
            words = votes.details["token"][rows_of(votes.lengths, rows)].tolist()
        details = [("tokens", " ".join(map(str, words)))] if words else []
    tally = Counter(_briefly(votes.panel.take(rows).votes, votes.form, words))
    (label,), shown = (
        _briefly(result.outputs.take(rows), votes.form, words),
        tally.most_common(_TALLIED),
    )
    n_others = tally.total() - sum(count for _, count in shown)
    return parts.Doubt(votes.items[row], label, None, shown, n_others, details[:_COLUMNS])


def _briefly(outputs: Outputs, form: Form, words: list[Any] | None) -> list[str]:
    """Each output in few words: of spans, only the tokens that are in one."""
    said = outputs.values > (0.5 if form.kind is Kind.SET else -1)
    lists = replace(form, names=[*form.names, "?"]).lists(outputs.keeping(said))
    if form.kind is Kind.SEQUENCE and "O" in form.names:
        lists = [
            [f"{words[at] if words else at}:{tag}" for at, tag in enumerate(tags) if tag != "O"]
            for tags in lists
        ]
    return [JOINERS[form.kind].join(map(str, one)) or "none" for one in lists]

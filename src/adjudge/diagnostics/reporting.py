"""From what is known of a labelling to the contents of its report."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.worst_case.options import NAMED as WORST_CASE
from adjudge.audit import Acceptance, Certificate, class_bounds
from adjudge.diagnostics.ablation import SourceAblation
from adjudge.diagnostics.accuracy import ranked, share_limits
from adjudge.diagnostics.explanation import details_of
from adjudge.diagnostics.page_file import check_report_destination, write_page
from adjudge.diagnostics.reference import rows_within
from adjudge.diagnostics.survey import SourceSummary
from adjudge.diagnostics.suspects import RECHECK
from adjudge.diagnostics.triples import Places, VoteTriples
from adjudge.io.atomic import PathLike
from adjudge.labelling.findings import BaseFindings, Findings
from adjudge.labelling.fitted import Decisions
from adjudge.losses import ZeroOne
from adjudge.report import contents as parts
from adjudge.votes import find_ids

_AT_EACH_END, _PAIRS, _CLASSES, _DOUBTS, _SUSPECTS = 8, 6, 12, 10, 5
_COLUMNS, _TALLIED = 3, 4  # for each item
_STEPS = 40  # along the curve of loss against share accepted
_FEWEST_AUDITED, _FEWEST_IN_BAND = 20, 10  # for a point on that curve, and on that of calibration
_BAND_EDGES = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.96)


def write_report(
    path: PathLike,
    ablation: SourceAblation,
    acceptance: Acceptance | None,
    decisions: Decisions | None,
    overwrite: bool,
) -> None:
    """`decisions` are those on every item, where the whole table is in memory."""
    check_report_destination(path, ablation.findings.excerpt.votes.paths, overwrite=overwrite)
    write_page(path, _Reporter(ablation, acceptance, decisions).contents(), overwrite=overwrite)


def opening(findings: BaseFindings, acceptance: Acceptance | None) -> dict[str, Any]:
    """The fields of the contents that labels of every kind fill alike."""
    votes, settings, n_unchecked = findings.votes, findings.settings, findings.n_unchecked
    return {
        "n_items": findings.n_items,
        "n_sources": len(votes.sources),
        "n_gold": len(votes.gold),
        "n_audit": len(findings.losses),
        "method": findings.model.method,
        "confidence": settings.confidence,
        "promise": _promise(findings.certificate, n_unchecked),
        "max_error": settings.max_error,
        "accepted": _promise(acceptance.certificate if acceptance else None, n_unchecked),
        "notes": [note for note in findings.notes(acceptance) if note not in votes.notes],
        "read": votes.notes,
        "majority": _majority(findings),
    }


def _majority(findings: BaseFindings) -> parts.Majority | None:
    found = findings.comparison
    if found is None or (findings.model.method == "majority" and found.model_loss is None):
        return None
    return parts.Majority(found.share_changed, found.model_loss, found.majority_loss)


def _promise(made: Certificate | None, n_unchecked: int) -> parts.Promise | None:
    if made is None:
        return None
    share = made.n_covered / max(n_unchecked, 1)
    words = made.bound_text, str(made), made.assumption
    return parts.Promise(made.bound, *words, share, made.n_covered)


def tradeoff(risks: Floats, audit_risks: Floats, audit_losses: Floats) -> parts.Tradeoff | None:
    """From the expected loss of each unchecked label, and of each audited one."""
    if not len(risks):
        return None
    risks = np.sort(risks)
    cuts = np.unique(risks[np.arange(1, _STEPS + 1) * (len(risks) - 1) // _STEPS])
    sizes = np.searchsorted(risks, cuts, "right")
    # Equally sure labels are accepted in random order, so the first of them make a level line.
    cuts, sizes, shares = (
        np.append(cuts[0], cuts),
        np.append(sizes[0], sizes),
        sizes / len(risks),
    )
    shares = np.append(0, shares)
    expected = list(zip(shares.tolist(), (risks.cumsum()[sizes - 1] / sizes).tolist(), strict=True))
    cuts[-1] = np.inf
    audited = [
        (share, float(losses.mean()))
        for share, cut in zip(shares.tolist(), cuts, strict=True)
        if len(losses := audit_losses[audit_risks <= cut]) >= _FEWEST_AUDITED
    ]
    return parts.Tradeoff(expected, audited)


@dataclass(frozen=True, eq=False)
class _Reporter:
    ablation: SourceAblation
    acceptance: Acceptance | None
    decisions: Decisions | None

    @property
    def findings(self) -> Findings:
        return self.ablation.findings

    @cached_property
    def _survey(self) -> SourceSummary:
        return SourceSummary.of(self.ablation)

    def contents(self) -> parts.Contents:
        alike = self._survey.look_alikes
        pairs = [*map(parts.Pair, *(column[:_PAIRS].tolist() for column in alike.values()))]
        classes, n_more_classes = self._classes()
        n_seen = len(self._unchecked[0])
        return parts.Contents(
            **opening(self.findings, self.acceptance),
            n_votes=self.findings.excerpt.n_votes,
            counts_errors=self._counts_errors,
            tradeoff=self._tradeoff(),
            classes=classes,
            n_more_classes=n_more_classes,
            sources=self._sources(),
            pairs=pairs,
            n_more_pairs=len(alike["source"]) - len(pairs),
            calibration=self._calibration(),
            doubts=self._doubts(),
            doubts_among=n_seen if n_seen < self.findings.n_unchecked else None,
            suspects=self._suspects(),
            recheck=RECHECK,
        )

    @property
    def _counts_errors(self) -> bool:
        verdict = self.findings.verdict
        if verdict.certificate is None:
            return isinstance(verdict.model.loss, ZeroOne)
        return verdict.certificate.counts_errors

    @cached_property
    def _unchecked(self) -> tuple[Places, Decisions]:
        """The rows without gold, or a sample of them, and the decisions on those."""
        excerpt = self.findings.excerpt
        if self.decisions is not None:
            rows = np.delete(np.arange(excerpt.n_items), excerpt.votes.gold.rows)
            return rows, self.decisions.take(rows)
        rows = excerpt.sample_rows(rows_within(excerpt, 1_000_000, 20_000_000), with_gold=False)
        return rows, self.findings.verdict.model.decide(excerpt.evidence.take(rows))

    def _tradeoff(self) -> parts.Tradeoff | None:
        verdict, risks = self.findings.verdict, self._unchecked[1].risk
        if verdict.model.method in WORST_CASE:  # which has no probabilities
            return None
        if (audit := verdict.audit) is None:
            return tradeoff(risks, risks[:0], risks[:0])
        return tradeoff(risks, audit.decisions.risk, audit.losses)

    def _calibration(self) -> list[parts.Band]:
        verdict = self.findings.verdict
        if (audit := verdict.audit) is None:
            return []
        named = audit.decisions.codes < len(verdict.model.classes)
        sure = audit.decisions.confidence[named]
        right = (audit.decisions.codes == audit.gold.answers)[named]
        if len(sure) < _FEWEST_IN_BAND:
            return []
        edges, n_below = [], 0
        for edge in _BAND_EDGES:
            n_up_to = int(np.count_nonzero(sure <= edge))
            if min(n_up_to - n_below, len(sure) - n_up_to) >= _FEWEST_IN_BAND:
                edges.append(edge)
                n_below = n_up_to
        band = np.searchsorted(edges, sure)
        n, hits = np.bincount(band), np.bincount(band, right)
        limits = share_limits(hits, n, self.findings.settings.confidence)
        measured = map(parts.Measured, hits / n, *limits)
        return [*map(parts.Band, np.bincount(band, sure) / n, measured, n.tolist())]

    def _classes(self) -> tuple[list[parts.ClassRow], int]:
        model, codes = self.findings.verdict.model, self._unchecked[1].codes
        if not len(codes):
            return [], 0
        counts, k = np.bincount(codes, minlength=len(model.names)), len(model.classes)
        shown = np.arange(len(counts))
        if len(shown) > _CLASSES:
            shown = np.argsort(-counts, kind="stable")[:_CLASSES]
        bounds, rows = self._class_bounds(counts, shown), []
        for place, c in enumerate(shown):
            precision, recall = (
                parts.Measured(bounds[name][place], bounds[f"{name}_low"][place], 1)
                if bounds and c < k
                else None
                for name in ("precision", "recall")
            )
            rows.append(parts.ClassRow(model.names[c], counts[c] / len(codes), precision, recall))
        return rows, len(counts) - len(shown)

    def _class_bounds(self, counts: Places, shown: Places) -> dict[str, Any]:
        """For the classes that are shown. All the others count as one, which changes nothing."""
        confidence, audit = self.findings.settings.confidence, self.findings.verdict.audit
        if audit is None:
            return {}
        place, size = np.full(len(counts), len(shown)), len(shown) + 1
        place[shown] = np.arange(len(shown))
        said, truth = place[audit.decisions.codes], place[audit.gold.answers]
        if counts.sum() == self.findings.n_unchecked:
            merged = np.bincount(place, counts, size).astype(int)
            return vars(class_bounds(said, truth, merged, confidence))
        # The labels were not all counted, so these are the limits for a table of any size.
        hits, found = np.bincount(said[said == truth], minlength=size), {}
        for name, codes in ("precision", said), ("recall", truth):
            n = np.bincount(codes, minlength=size)
            found[name] = hits / np.where(n > 0, n, np.nan)
            found[f"{name}_low"] = share_limits(hits, n, 2 * confidence - 1)[0]
        return found

    def _sources(self) -> parts.Sources:
        columns, fewest = self._survey.sources, self._survey.fewest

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
        return parts.Sources(*rows, n_between, fewest.statement, fewest.caution)

    def _doubts(self) -> list[parts.Doubt]:
        rows, made = self._unchecked
        worst = np.arange(len(rows))
        if len(rows) > _DOUBTS:
            worst = np.argpartition(-made.risk, _DOUBTS)[:_DOUBTS]
        worst, model = worst[np.lexsort((worst, -made.risk[worst]))], self.findings.verdict.model
        names, k = model.names, len(model.classes)
        return [
            self._doubt(rows[i], names[code], made.confidence[i] if code < k else None)
            for i, code in zip(worst, made.codes[worst], strict=True)
        ]

    def _suspects(self) -> list[parts.Doubt]:
        votes = self.findings.excerpt.votes
        found = {name: cells[:_SUSPECTS] for name, cells in self._survey.suspect_gold.items()}
        rows = votes.gold.rows[find_ids(found["item"], votes.items[votes.gold.rows])]
        return [*map(self._doubt, rows, found["likely"], found["confidence"], found["gold"])]

    def _doubt(
        self, row: int, label: Any, confidence: float | None, gold: Any = None
    ) -> parts.Doubt:
        votes = self.findings.excerpt.votes
        tally = np.bincount(VoteTriples.of(votes.table.take(slice(row, row + 1))).vote)
        named = np.argsort(-tally, kind="stable")[: min(np.count_nonzero(tally), _TALLIED)]
        # The longest cells are the likeliest to be the item's text.
        details = sorted(details_of(votes, row).items(), key=lambda pair: -len(str(pair[1])))
        counts = [(votes.classes[c], int(tally[c])) for c in named]
        n_others = int(tally.sum() - tally[named].sum())
        return parts.Doubt(
            votes.items[row], label, confidence, counts, n_others, details[:_COLUMNS], gold
        )

"""adjudge sources"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

from adjudge.cli import options as flags
from adjudge.cli import show
from adjudge.cli.label import labelled

if TYPE_CHECKING:
    from adjudge.diagnostics.sources import SourceAnalysis
    from adjudge.labelling.result import Result

_AT_EACH_END, _LISTED = 8, 6


@flags.shares(*flags.LABELLING, "reading")
def command(
    votes: flags.VotesPath,
    *,
    out: flags.Out = None,
    tolerance: Annotated[
        float | None, Option(help="How far the error, or mean cost, may rise with fewer sources.")
    ] = None,
    level: Annotated[
        str | None, Option(metavar="NAME", help="For agreement: nominal, ordinal or interval.")
    ] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Show how good each source is, and which you could drop.

    \b
    Example:
      adjudge sources votes.csv --gold gold.csv
    """
    from adjudge.diagnostics.sources import SourceAnalysis
    from adjudge.diagnostics.suspects import RECHECK
    from adjudge.io import check_table_destination, write_table

    inputs = flags.files_read(votes, shared)
    if out:
        check_table_destination(out, inputs, kind="sources", overwrite=overwrite)
    result = labelled(votes, shared)
    if not result.diagnostics.has_classes:
        return _costs(result, out, as_json, overwrite)
    agreement = result.agreement(cast(Any, level))
    analysis = SourceAnalysis.of(result.diagnostics, tolerance)
    if out:
        write_table(out, analysis.sources, inputs=inputs, kind="sources", overwrite=overwrite)
    if as_json:
        tables: dict[str, Any] = {
            name: show.records(getattr(analysis, name)) for name in analysis.TABLES
        }
        tables["agreement"] = {
            "level": agreement.level,
            **{name: asdict(getattr(agreement, name)) for name in ("alpha", "kappa")},
            "by_class": show.records(agreement.class_columns),
            "by_pair": show.records(agreement.pair_columns),
        }
        found = asdict(analysis.fewest) | {"statement": analysis.fewest.statement}
        show.as_json(
            tables | {"fewest": found, "notes": result.notes, "written": [out] if out else []}
        )
        return
    suspects = _first(analysis.suspect_gold, ["item", "gold", "likely", "confidence"], 3)
    pairs = _first(analysis.look_alikes, ["source", "other", "correlation", "agreement"], 2)
    fewest = analysis.fewest
    is_fewer = len(fewest.sources) < fewest.n_all
    named = ["--out and --json mark them as among_fewest."] if is_fewer else []
    show.sections(
        [
            ("Read", result.task.votes.notes),
            ("Sources", _sources(analysis, result.fit.settings.confidence)),
            ("Agreement", repr(agreement)),
            ("Confusions", _confusions(analysis)),
            ("Alike", pairs or "No pair of sources errs together by more than chance."),
            ("Fewest", [show.plain(fewest.statement, "bold"), *named, fewest.caution]),
            ("Odd gold", [*suspects, RECHECK] if suspects else []),
            ("Notes", result.diagnostics.notes(None)),
            ("Wrote", [str(out)] if out else []),
        ]
    )


def _costs(result: "Result", out: Path | None, as_json: bool, overwrite: bool) -> None:
    from adjudge.cli.summary import source_table
    from adjudge.io import write_table

    columns = result.diagnostics.sources
    if out:
        write_table(out, columns, kind="sources", overwrite=overwrite)
    if as_json:
        return show.as_json(
            {
                "sources": show.records(columns),
                "notes": result.notes,
                "written": [out] if out else [],
            }
        )
    table = source_table(columns, _AT_EACH_END, {})
    show.sections(
        [
            ("Read", result.task.votes.notes),
            ("Sources", table),
            ("Notes", result.diagnostics.notes(None)),
            ("Wrote", [str(out)] if out else []),
        ]
    )


def _sources(analysis: "SourceAnalysis", confidence: float) -> list[Any]:
    from adjudge.cli.summary import source_table

    columns = analysis.sources
    changed = [show.percent(share) for share in columns["labels_changed"]]
    further = {"votes": [f"{count:,}" for count in columns["votes"]], "sways": changed}
    if not (table := source_table(columns, _AT_EACH_END, further)):
        return ["No source has voted."]
    exact = (
        f"Intervals are exact at {100 * confidence:.12g}% if the gold is a random sample, and "
        "those marked ~ are estimates. "
        if "exact" in columns["interval"]
        else "Intervals marked ~ are estimates. "
    )
    return [*table, show.plain(f"{exact}A source sways the labels that change without it.", "dim")]


def _confusions(analysis: "SourceAnalysis") -> list[Any]:
    from adjudge.diagnostics.sources import ranked

    columns = analysis.sources
    rows = [
        [*(columns[name][j] for name in ("source", "confuses", "with")), show.percent(share)]
        for j in [j for end in ranked(columns, _AT_EACH_END)[:2] for j in end]
        if (share := columns["confusion_share"][j]) > 0
    ]
    header = ["source", "where it is", "says", "of its votes"]
    return [show.table(header, rows, n_left=3)] if rows else []


def _first(columns: dict[str, Any], names: list[str], n_texts: int) -> list[Any]:
    """A table of the first rows, whose later columns are shares, and how many rows are left."""
    rows = [
        [*row[:n_texts], *(f"{share:.2f}" for share in row[n_texts:])]
        for row in zip(*(columns[name][:_LISTED] for name in names), strict=True)
    ]
    n_more = len(columns[names[0]]) - len(rows)
    more = [f"… {n_more:,} more, which --json lists"] if n_more else []
    return [show.table(names, rows, n_left=n_texts), *more] if rows else []

"""adjudge evaluate"""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from adjudge.cli import gates, show
from adjudge.cli import options as flags
from adjudge.errors import InputError

if TYPE_CHECKING:
    from adjudge.evaluation.leaderboard import Leaderboard

Two = tuple[str, str] | None


@flags.shares(
    "gold",
    "by",
    "paired",
    "evaluation",
    "drawn",
    "confidence",
    "anytime",
    "shuffled",
    "seed",
    "reading",
)
def command(
    votes: flags.VotesPath,
    *,
    compare: Annotated[Two, Option(metavar="A B", help="Also show A's mean minus B's.")] = None,
    no_worse: Annotated[
        Two,
        Option(metavar="A B", help="Exit with code 3 unless A is certified to be no worse than B."),
    ] = None,
    margin: Annotated[
        float, Option(help="For --no-worse: how much worse A may be, on the humans' scale.")
    ] = 0.0,
    out: flags.Out = None,
    report: flags.Report = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Rank systems from judges' votes and a few human grades.

    VOTES has a row for each output, and --by names its column of systems. The gold holds human
    grades for a random sample of the outputs, which correct the judges' bias. In the summary,
    'estimate' is the mean grade that humans would give, 'likely' is the model's interval for it,
    and 'certified' is an interval that holds however biased the judges are.

    \b
    Example:
      adjudge evaluate votes.csv --gold gold.csv --by system --scale 1 5
    """
    from adjudge.diagnostics.reporting import check_report_destination
    from adjudge.evaluation.api import evaluate
    from adjudge.io import check_table_destination, write_table

    if margin and not no_worse:
        raise InputError("`margin` belongs to `no_worse`. Name the two systems there.")
    written, inputs = flags.distinct_outputs(out, report), flags.files_read(votes, shared)
    if out:
        check_table_destination(out, inputs, kind="leaderboard", overwrite=overwrite)
    if report:
        check_report_destination(report, inputs, overwrite=overwrite)
    board = evaluate(votes, **shared)
    difference = board.difference(*compare) if compare else None
    claim = board.no_worse(*no_worse, margin) if no_worse else None
    gate = gates.Gate(claim.settled, claim.statement) if claim else None
    if out:
        write_table(out, board.columns, kind="leaderboard", overwrite=overwrite)
    if report:
        board.report(report, overwrite=overwrite)
    if as_json:
        show.as_json(
            {
                "verdict": asdict(board.verdict),
                "groups": show.records(board.columns),
                "slices": show.records(board.slice_columns) if board.graded.cells else [],
                "judges": show.records(board.judge_columns),
                "human_agreement": board.human_agreement,
                "difference": difference and asdict(difference),
                "confidence": board.confidence,
                "assumption": board.assumption,
                "notes": board.notes,
                "written": written,
                **gates.fields(gate),
            }
        )
    else:
        parts = [
            ("Verdict", show.plain(board.verdict, "bold")),
            ("Means", [means_table(board), show.plain(board.assumption, "dim")]),
            ("Compared", [difference.statement] if difference else []),
            ("Judges", _judges(board)),
            ("Notes", board.notes),
            ("Wrote", list(map(str, written))),
        ]
        show.sections(parts)
    gates.close(gate, as_json)


def means_table(board: "Leaderboard") -> Any:
    scale, names = board.scale, list(board.graded.groups.names)
    lines = [
        [
            *(row[name] for name in names),
            scale.text(row["estimate"]),
            scale.interval(row["likely_low"], row["likely_high"]),
            scale.interval(row["low"], row["high"]),
            scale.text(row["judges"]),
            "–".join(map(str, sorted({row["best_rank"], row["worst_rank"]}))),
            f"{row['n_gold']:,}",
        ]
        for row in show.records(board.columns)
    ]
    header = [*names, "estimate", "likely", "certified", "judges", "rank", "gold"]
    return show.table(header, lines, n_left=len(names))


def _judges(board: "Leaderboard") -> list[Any]:
    columns = {
        name: column
        for name, column in board.judge_columns.items()
        if name == "judge" or (name != "n_votes" and not all(map(math.isnan, column)))
    }
    lines = [
        [name, *("–" if math.isnan(figure) else f"{figure:.2f}" for figure in figures)]
        for name, *figures in (row.values() for row in show.records(columns))
    ]
    table = show.table([name.replace("_", " ") for name in columns], lines)
    return [table, *filter(None, [board.ceiling])] if lines else []

"""adjudge demo"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from adjudge.cli import options as flags
from adjudge.cli import show
from adjudge.cli.evaluate import means_table

if TYPE_CHECKING:
    from adjudge.labelling.demo import Panel

Sections = list[tuple[str, Any]]

_DIGITS = (
    "Seven classifiers vote on handwritten digits. Each was trained for a related task: only some "
    "of the digits, or only half of each image."
)
_JUDGES = (
    "All this data is simulated. Three systems answer 500 prompts, and three judges that favour "
    "long outputs pass or fail each output. A random 200 outputs also have a simulated human grade."
)


def command(
    which: Annotated[
        Literal["digits", "judges"],
        Argument(metavar="NAME", help="Which example to run."),
    ] = "digits",
    files: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write votes.csv, gold.csv and truth.csv to this folder."),
    ] = None,
    report: flags.Report = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Run an example offline, and compare it with the truth.

    'judges' ranks three systems from simulated LLM judges and simulated human grades. 'digits',
    the default, labels real handwritten digits from the votes of seven weak classifiers.
    """
    from adjudge.diagnostics.reporting import check_report_destination
    from adjudge.labelling.demo import digits_panel, judges_panel

    # The report may be meant for the folder that is about to be made.
    if report and report.parent != files:
        check_report_destination(report, overwrite=overwrite)
    make_panel, run, job = {
        "digits": (digits_panel, _label, "label {} --gold {} --out labels.csv"),
        "judges": (judges_panel, _evaluate, "evaluate {} --gold {} --by system --paired-on prompt"),
    }[which]
    panel = make_panel()
    if files:
        panel.write(files, overwrite=overwrite)
        step = "adjudge " + job.format(files / "votes.csv", files / "gold.csv")
    else:
        again = "--files demo" if which == "digits" else "judges --files judges"
        step = f"Get this data as files to try the commands on: adjudge demo {again}"
    show.sections([*run(panel, report, overwrite), ("Next", step)])


def _label(panel: "Panel", report: Path | None, overwrite: bool) -> Sections:
    from adjudge.cli import summary
    from adjudge.labelling.job import label

    result = label(panel.votes, panel.gold)
    if report:
        result.report(report, overwrite=overwrite)
    ours, theirs = map(panel.error, (result, label(panel.votes, method="majority")))
    truth = (
        f"The demo knows every answer: {ours:.1%} of these labels are wrong, against "
        f"{theirs:.1%} for majority vote."
    )
    body = summary.as_sections(result, [report] if report else [])
    return [("Demo", _DIGITS), *(part for part in body if part[0] != "Next"), ("Truth", truth)]


def _evaluate(panel: "Panel", report: Path | None, overwrite: bool) -> Sections:
    from adjudge.evaluation.api import evaluate

    board = evaluate(panel.votes, panel.gold, by="system", paired_on="prompt")
    if report:
        board.report(report, overwrite=overwrite)
    figures = board.to_frame().set_index("system").rename(columns={"estimate": "adjudge"})
    for name, grades in ("truth", panel.truth), ("gold", panel.gold):
        figures[name] = (grades == "pass").groupby(panel.votes["system"]).mean()
    shown = figures[["truth", "adjudge", "judges", "gold"]].map(show.percent)
    header = ["pass rate", "truth", "adjudge", "judges alone", "200 grades alone"]
    return [
        ("Demo", _JUDGES),
        ("Verdict", show.plain(board.verdict, "bold")),
        ("Means", [means_table(board), show.plain(board.assumption, "dim")]),
        ("Notes", board.partings),
        ("Truth", [show.table(header, shown.itertuples())]),
        ("Wrote", [str(report)] if report else []),
    ]

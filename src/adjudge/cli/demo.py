"""adjudge demo"""

from pathlib import Path
from typing import Annotated

from typer import Option

from adjudge.cli import options as flags
from adjudge.cli import show


def command(
    files: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write votes.csv, gold.csv and truth.csv to this folder."),
    ] = None,
    report: flags.Report = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Run the whole job, offline, on handwritten digits."""
    from adjudge.cli import summary
    from adjudge.diagnostics.reporting import check_report_destination
    from adjudge.labelling.demo import DESCRIPTION, digits_panel
    from adjudge.labelling.job import label

    # The report may be meant for the folder that is about to be made.
    if report and report.parent != files:
        check_report_destination(report, overwrite=overwrite)
    panel = digits_panel()
    if files:
        panel.write(files, overwrite=overwrite)
    result = label(panel.votes, panel.gold)
    if report:
        result.report(report, overwrite=overwrite)
    ours, theirs = map(panel.error, (result, label(panel.votes, method="majority")))
    truth = (
        f"The demo knows every answer: {ours:.1%} of these labels are wrong, against "
        f"{theirs:.1%} for majority vote."
    )
    step = (
        f"adjudge label {files / 'votes.csv'} --gold {files / 'gold.csv'} --out labels.csv"
        if files
        else "Get this data as files to try the commands on: adjudge demo --files demo"
    )
    body = [
        part
        for part in summary.as_sections(result, [report] if report else [])
        if part[0] != "Next"
    ]
    show.sections([("Demo", DESCRIPTION), *body, ("Truth", truth), ("Next", step)])

"""adjudge label"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

from adjudge.cli import gates, show
from adjudge.cli import options as flags

if TYPE_CHECKING:
    from adjudge.labelling.result import Result
    from adjudge.tasks.base import Request


@flags.shares(*flags.LABELLING, "reading")
def command(
    votes: flags.VotesPath,
    *,
    out: flags.Out = None,
    format: flags.Format = None,
    proba: flags.Proba = False,
    report: flags.Report = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Save the model, for adjudge apply.")
    ] = None,
    max_error: Annotated[
        float | None,
        Option(help="Accept as many labels as can be certified at this error, such as 0.05."),
    ] = None,
    fail_above: flags.FailAbove = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Label the items, and bound how many labels are wrong.

    The model learns from a part of the gold, and the rest measures its error. Without gold, you
    get labels but no certificate. No file is written unless you give --out, --report or --save.

    \b
    Example:
      adjudge label votes.csv --gold gold.csv --out labels.csv
    """
    from adjudge.cli import summary
    from adjudge.io import check_destination, check_table_destination

    flags.check_proba(proba, out)
    gates.check_limit(fail_above)
    inputs = flags.files_read(votes, shared)
    written = flags.distinct_outputs(out, save, report)
    if out:
        check_table_destination(out, inputs, kind="labels", overwrite=overwrite)
    if save:
        check_destination(save, inputs, kind="model", overwrite=overwrite)
    if report:
        from adjudge.diagnostics.reporting import check_report_destination

        check_report_destination(report, inputs, overwrite=overwrite)
    result = labelled(votes, shared | {"max_error": max_error})
    gate = gates.on_bound(result.certificate, fail_above)
    if out:
        result.write(out, proba=proba, overwrite=overwrite, format=format)
    if save:
        result.save(save, overwrite=overwrite)
    if report:
        result.report(report, overwrite=overwrite)
    if as_json:
        show.as_json(summary.as_data(result, written) | gates.fields(gate))
    else:
        show.sections(summary.as_sections(result, written))
    gates.close(gate, as_json)


def as_request(votes: Path | list[Path], shared: dict[str, Any]) -> "Request":
    """The request for flags that all say what to read."""
    from adjudge.io import ReadOptions
    from adjudge.tasks.base import Request

    options = dict(shared)
    names = "gold", "loss", "classes", "features", "scale", "equivalent"
    given = {name: options.pop(name, None) for name in names}
    return Request(votes, **given, options=cast(ReadOptions, options))


def labelled(votes: Path | list[Path], shared: dict[str, Any]) -> "Result":
    """The result for the flags in `options.LABELLING`."""
    from adjudge.aggregate.worst_case.stated import with_intervals
    from adjudge.labelling.job import label

    keywords = dict(shared)
    if intervals := keywords.pop("intervals", None):
        method, encoding = shared.get("method", "auto"), shared.get("encoding")
        keywords["method"] = with_intervals(method, Path(intervals), encoding)
    return label(votes, **keywords)

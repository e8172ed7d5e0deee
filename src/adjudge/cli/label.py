"""adjudge label"""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from adjudge.cli import options as flags
from adjudge.cli import show
from adjudge.errors import InputError


@flags.shares("loss", "features", "classes", "reading")
def command(
    votes: flags.VotesPath,
    *,
    gold: flags.GoldPaths = None,
    out: flags.Out = None,
    report: flags.Report = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Save the model, for adjudge apply.")
    ] = None,
    max_error: Annotated[
        float | None, Option(help="Accept the labels that can be certified at this error.")
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="auto, majority, dawid-skene, pgmv, minimax or amcl.")
    ] = "auto",
    intervals: Annotated[
        Path | None,
        Option(metavar="FILE", help="Known error rates (source, low, high), for minimax."),
    ] = None,
    certify: Annotated[bool, Option(help="Keep some gold back for a certificate.")] = True,
    confidence: flags.Confidence = 0.95,
    anytime: flags.Anytime = False,
    seed: flags.Seed = 0,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Label the items, and bound how many labels are wrong."""
    from adjudge.aggregate.worst_case.stated import with_intervals
    from adjudge.io import check_destination, check_table_destination
    from adjudge.labelling import storage
    from adjudge.labelling.job import label
    from adjudge.labelling.outputs.kinds import structured_loss

    structured = structured_loss(shared.get("loss"))
    if structured and (save or report):
        raise InputError("--save and --report are for plain classes. Use --out with this `loss`.")
    summary = import_module(f"adjudge.cli.{'output_summary' if structured else 'summary'}")
    inputs = [*flags.files_read(votes, gold, shared), intervals]
    written = flags.distinct_outputs(out, save, report)
    for path in written:
        (check_table_destination if path == out else check_destination)(path, inputs)
    if report:
        from adjudge.labelling.insight.reporting import check_report_destination

        check_report_destination(report)
    result = label(
        votes,
        flags.one_or_all(gold),
        method=with_intervals(method, intervals, shared.get("encoding")) if intervals else method,
        certify=certify,
        confidence=confidence,
        max_error=max_error,
        anytime=anytime,
        seed=seed,
        **shared,
    )
    if out:
        result.write(out, inputs=inputs)
    if save:
        storage.save(result.fitted, save, inputs=inputs)
    if report:
        result.report(report, inputs=inputs)
    if as_json:
        show.as_json(summary.as_data(result, written))
    else:
        show.sections(summary.as_sections(result, written))

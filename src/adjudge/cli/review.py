"""adjudge review"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from adjudge.cli import options as flags
from adjudge.cli import show
from adjudge.cli.label import as_request
from adjudge.errors import InputError

if TYPE_CHECKING:
    from adjudge.review.gold_file import GoldFile
    from adjudge.review.job import Destinations, Job

_FOR_LABELS = ("loss", "features", "equivalent", "max_error", "learn")
_FOR_SYSTEMS = (
    "paired_on",
    "slices",
    "positive",
    "points",
    "swapped",
    "lower_is_better",
    "new_prompts",
)


@flags.shares(
    "gold",
    "loss",
    "classes",
    "features",
    "by",
    "paired",
    "values",
    "evaluation",
    "confidence",
    "seed",
    "reading",
)
def command(
    votes: flags.VotesPath,
    *,
    max_error: Annotated[
        float | None, Option(help="Continue until the labels are certified at this error.")
    ] = None,
    learn: Annotated[
        int | None, Option(min=0, help="How many answers to learn from first; by default 30.")
    ] = None,
    audit: Annotated[
        int | None, Option(min=1, help="The largest number of answers to audit with.")
    ] = None,
    images: Annotated[
        Path | None,
        Option(exists=True, file_okay=False, metavar="FOLDER", help="The folder of pictures."),
    ] = None,
    name: Annotated[str, Option(help="Who is answering. Each tab can change it.")] = "",
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="The table to write: by default labels.csv or leaderboard.csv."
        ),
    ] = None,
    report: Annotated[Path, Option(metavar="FILE", help="The report to write.")] = Path(
        "report.html"
    ),
    port: Annotated[
        int, Option(min=0, max=65535, help="The local port; 0 takes any free one.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page in the browser.")] = True,
    overwrite: flags.Overwrite = False,
    shared: dict[str, Any],
) -> None:
    """Check items on a local page until the result is certified.

    Each answer is added to the last --gold, a CSV file that need not exist yet. Run the same
    command again to resume. With --by or --versus, it continues until the best system is certified.

    \b
    Example:
      adjudge review votes.csv --gold gold.csv --max-error 0.05
    """
    import sys
    import threading
    import webbrowser
    from contextlib import closing, suppress

    from adjudge.diagnostics.reporting import check_report_destination
    from adjudge.io import check_table_destination
    from adjudge.review.gold_file import GoldFile
    from adjudge.review.job import Destinations
    from adjudge.review.server import Page
    from adjudge.review.session import Session
    from adjudge.votes.options import as_list

    if "gold" not in shared:
        raise InputError(
            "Name the file for the answers as `gold`.", {"Such as": {"gold": "gold.csv"}}
        )
    *others, gold = as_list(shared.pop("gold"))
    kind = "leaderboard" if {"by", "versus"} & shared.keys() else "labels"
    outputs = Destinations(out or Path(f"{kind}.csv"), report, overwrite)
    flags.distinct_outputs(outputs.table, report, Path(gold))
    inputs = flags.files_read(votes, {**shared, "gold": others})
    check_table_destination(outputs.table, inputs, kind=kind, overwrite=overwrite)
    check_report_destination(report, inputs, overwrite=overwrite)
    own = {"max_error": max_error, "learn": learn}
    shared |= {option: value for option, value in own.items() if value is not None}

    def on_written(sentences: list[str]) -> None:
        result = [show.plain(sentences[0], "bold"), *sentences[1:]]
        show.sections([("Result", result), ("Wrote", f"{outputs.table} and {report}")])
        sys.stdout.flush()

    with closing(GoldFile(Path(gold), inputs, shared.get("gold_label", "label"))) as file:
        given = [*others, *([gold] if file.earlier else [])]
        shared["gold"] = given[0] if len(given) == 1 else given
        job = job_for(votes, shared, outputs, audit, file)
        page = Page(session := Session(job, file, on_written), images, name)
        # A refit must not keep the interpreter from a request for long.
        sys.setswitchinterval(0.0005)
        with page.served(port) as address, suppress(KeyboardInterrupt):
            show.sections([("Read", job.notes)])
            print(f"Open {address}\nEach answer is saved in {gold}. Ctrl-C stops.", flush=True)
            if browser:  # a browser that runs in the terminal would block
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            while not page.closed.wait(0.5):  # on Windows, Ctrl-C cannot end an endless wait
                pass
    if not session.outcome:
        print(f"\nStopped. The answers are in {gold}; run the same command to go on.")
        raise Exit(130)


def job_for(
    votes: Path | list[Path],
    shared: dict[str, Any],
    outputs: "Destinations",
    n_audit: int | None,
    file: "GoldFile",
) -> "Job":
    from adjudge.review.comparison import ComparisonJob
    from adjudge.review.labels import LabelJob
    from adjudge.tasks.settings import Settings

    compares = bool({"by", "versus"} & shared.keys())
    if stray := [name for name in (_FOR_LABELS if compares else _FOR_SYSTEMS) if name in shared]:
        use = "labels, and not for `by` or `versus`" if compares else "use with `by` or `versus`"
        raise InputError(f"`{stray[0]}` is for {use}. Leave it out.")
    if compares:
        return ComparisonJob(votes, shared, outputs, n_audit)
    named = {
        name: shared.pop(name) for name in ("confidence", "max_error", "seed") if name in shared
    }
    n_learn, settings = shared.pop("learn", None), Settings(anytime=True, **named)
    request = as_request(votes, shared)
    return LabelJob(
        request, settings, outputs, n_learn, n_audit, file.passed_over, file.fingerprints
    )

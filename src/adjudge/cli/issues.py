"""adjudge issues"""

from typing import Annotated, Any

from typer import Option

from adjudge.cli import options as flags
from adjudge.cli import show
from adjudge.cli.label import labelled

_LISTED = 10
_CAUTION = (
    "These are not a random sample: if you add their answers to the gold, give them the purpose "
    "'learn'."
)


@flags.shares("gold", "classes", "features", "seed", "reading")
def command(
    votes: flags.VotesPath,
    *,
    of: Annotated[
        str | None,
        Option(metavar="SOURCE", help="The source whose labels to check; by default all."),
    ] = None,
    out: flags.Out = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Find the labels in a data set that are likely to be wrong.

    Each label is checked against the items' features or text, and against any other sources.

    \b
    Example:
      adjudge issues labels.csv --features embeddings.npy --out issues.csv
    """
    from adjudge.io import check_table_destination

    if out:
        inputs = flags.files_read(votes, shared)
        check_table_destination(out, inputs, kind="issues", overwrite=overwrite)
    result = labelled(votes, shared | {"certify": False})
    found, read = result.label_issues(of), result.task.votes.notes
    if out:
        found.write(out, overwrite=overwrite)
    n_shown = found.n_issues if as_json else min(found.n_issues, _LISTED)
    issues = show.records({name: cells[:n_shown] for name, cells in found.columns.items()})
    if as_json:
        counts = {name: getattr(found, name) for name in ("n_labels", "n_wrong", "n_issues")}
        show.as_json(counts | {"issues": issues, "notes": read, "written": [out] if out else []})
        return
    sole = ["source"] if of is not None or result.n_sources == 1 else []
    names = [name for name in found.columns if name not in (*sole, "chance_wrong", "is_issue")]
    rows = [
        [*(str(one[name])[:80] for name in names), show.percent(one["chance_wrong"], 0)]
        for one in issues
    ]
    table = [show.table([*names, "wrong"], rows, n_left=len(names)), _CAUTION] if rows else []
    last = ("Wrote", str(out)) if out else ("Next", "Write the whole list with --out issues.csv.")
    show.sections([("Read", read), ("Issues", [show.plain(found, "bold"), *table]), last])

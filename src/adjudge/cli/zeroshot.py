"""adjudge zeroshot"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from adjudge.cli import figures, show
from adjudge.cli import options as flags

_TABLE = "A row per class and a column per attribute: the share of the class that has it."
_ADVISE = "Also find which attributes matter, and which pair a new one should separate."
_ASSUMPTION = (
    "This is the worst case over all the ways in which the attributes could be correlated, if the "
    "table is exact and detection is faultless. Real errors can be lower."
)


def command(
    attributes: Annotated[Path, Argument(metavar="ATTRIBUTES", help=_TABLE)],
    *,
    percent: Annotated[bool, Option("--percent", help="The numbers run from 0 to 100.")] = False,
    advise: Annotated[bool, Option("--advise", help=_ADVISE)] = False,
    top: Annotated[int, Option(min=1, help="How many rows of each table to show.")] = 5,
    time_limit: Annotated[
        float, Option(help="Seconds for each search, after which it gives a range.")
    ] = 30,
    plot: figures.Plot = None,
    out: flags.Out = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The file's encoding.")] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
) -> None:
    """Find the lowest error that class attributes can guarantee.

    It also lists the pairs of classes that the attributes separate worst.
    """
    from adjudge.io import write_table
    from adjudge.votes.column import typed
    from adjudge.zeroshot import attribute_table, lower_bound

    inputs = [attributes]
    written = figures.check_outputs(out, plot, inputs, "pairs", overwrite)
    table = attribute_table(attributes, percent=percent, sheet=sheet, encoding=encoding)
    limit = lower_bound(table, time_limit=time_limit)
    worth = limit.attribute_worth(time_limit=time_limit) if advise else []
    gains = limit.pairs_to_separate(2 * top, time_limit=time_limit) if advise else []
    if out:
        names = ("first", "second", "error", "attribute")
        columns = {name: typed([getattr(p, name) for p in limit.confusable]) for name in names}
        write_table(out, columns, inputs=inputs, kind="pairs", overwrite=overwrite)
    if plot:
        limit.plot(plot, overwrite=overwrite)

    if as_json:
        show.as_json(
            {
                "low": limit.low,
                "high": limit.high,
                "exact": limit.exact,
                "matching": limit.matching,
                "classes": table.classes,
                "attributes": table.attributes,
                "confusable": [asdict(pair) for pair in limit.confusable[:top]],
                "attribute_worth": [asdict(row) for row in worth],
                "pairs_to_separate": [asdict(row) for row in gains],
                "notes": table.notes,
                "written": written,
            }
        )
        return
    pairs = [
        [
            p.first,
            p.second,
            "nothing" if p.attribute is None else p.attribute,
            show.percent(p.error),
        ]
        for p in limit.confusable[:top]
    ]
    needed = [[row.attribute, _points(row)] for row in worth[:top] if row.high > 0]
    wanted = [[row.first, row.second, _points(row)] for row in gains[:top] if row.high > 0]
    unfinished = [] if limit.exact else ["Time ran out. A higher --time-limit may narrow this."]
    show.sections(
        [
            ("Read", f"Classes: {len(table.classes):,}. Attributes: {len(table.attributes):,}."),
            ("Limit", [str(limit), *unfinished, show.plain(_ASSUMPTION, "dim")]),
            ("Confusable", _table(["class", "and", "best told by", "worst-case error"], pairs)),
            ("Needed", _table(["attribute", "rise without it, in points"], needed)),
            ("Wanted", _table(["a new attribute to tell", "from", "fall, in points"], wanted)),
            ("Notes", table.notes),
            ("Wrote", [str(path) for path in written]),
        ]
    )


def _table(header: list[str], rows: list[list[Any]]) -> list[Any]:
    return [show.table(header, rows, n_left=len(header) - 1)] if rows else []


def _points(row: Any) -> str:
    low, high = (f"{100 * value:.2f}" for value in (row.low, row.high))
    return low if low == high else f"{low} to {high}"

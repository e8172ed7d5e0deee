"""adjudge prevalence"""

from typing import Any

from adjudge.cli import options as flags
from adjudge.cli import show


@flags.shares(
    "gold", "by", "drawn", "classes", "features", "confidence", "shuffled", "seed", "reading"
)
def command(
    votes: flags.VotesPath,
    *,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Estimate how common each class is.

    The gold must be a random sample of the items. It corrects the count for the sources' bias.

    \b
    Example:
      adjudge prevalence votes.csv --gold gold.csv
    """
    from adjudge.labelling.shares import interval_text, prevalence

    found = prevalence(votes, **shared)
    rows, confidence = show.records(found.columns()), found.confidence
    if as_json:
        show.as_json(
            {
                "confidence": confidence,
                "n_audit": found.n_audit,
                "classes": rows,
                "notes": found.notes,
            }
        )
        return
    lines = [
        [*names, show.percent(share), interval_text(low, high), interval_text(least, most)]
        for *names, share, low, high, least, most in (row.values() for row in rows)
    ]
    header = [
        *found.groups,
        "class",
        "share",
        f"{100 * confidence:g}% interval",
        "from the gold alone",
    ]
    assumption = (
        f"Each interval holds if the {found.n_audit:,} audited items are {found.drawn}, and "
        "their answers are right."
    )
    show.sections(
        [
            ("Read", found.notes),
            (
                "Shares",
                [show.table(header, lines, n_left=len(header) - 3), show.plain(assumption, "dim")],
            ),
        ]
    )

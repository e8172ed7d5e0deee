"""adjudge explain"""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument

from adjudge.cli import options as flags
from adjudge.cli import show
from adjudge.cli.label import labelled

_LONGEST_TEXT = 1_000


@flags.shares(*flags.LABELLING, "reading")
def command(
    votes: flags.VotesPath,
    item_id: Annotated[str, Argument(metavar="ITEM", help="The id of the item.")],
    *,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Show why an item got its label.

    Give it the same votes, gold and options that you gave to adjudge label.

    \b
    Example:
      adjudge explain votes.csv item-17 --gold gold.csv
    """
    from adjudge.diagnostics.explanation import VOTES_SHOWN

    result = labelled(votes, shared)
    found, read = result.explain(item_id), result.task.votes.notes
    if as_json:
        show.as_json(asdict(found) | {"notes": [*read, *found.notes]})
        return
    rows = [
        [
            one.source,
            one.vote,
            "" if one.without == found.decision else one.without,
            show.percent(one.accuracy, 0),
            f"{100 * one.pull:+z.1f}",
        ]
        for one in found.votes[:VOTES_SHOWN]
    ]
    if n_more := len(found.votes) - len(rows):
        rows.append([f"… {n_more:,} more", "", "", "", ""])
    table = show.table(["source", "vote", "without it", "accuracy", "pull"], rows, n_left=3)
    pulled = f"the probability of {found.chances[0][0]}" if found.chances else "the confidence"
    key = f"Pull is the points that a vote adds to {pulled}."
    show.sections(
        [
            ("Read", read),
            ("Label", [show.plain(found.statement, "bold")]),
            ("Item", [f"{name}: {cell}"[:_LONGEST_TEXT] for name, cell in found.details.items()]),
            ("Votes", [table, show.plain(key, "dim")] if rows else []),
            ("Notes", found.notes),
        ]
    )

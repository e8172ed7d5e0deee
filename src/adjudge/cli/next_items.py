"""adjudge next"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from adjudge.cli import options as flags
from adjudge.cli import show
from adjudge.cli.label import as_request


@flags.shares("gold", "by", "paired", "loss", "classes", "features", "seed", "reading")
def command(
    votes: flags.VotesPath,
    *,
    n: Annotated[
        int | None,
        Option("-n", "--n", help="How many items: by default 25 to learn from, or 100 to audit."),
    ] = None,
    purpose: Annotated[
        str | None,
        Option(metavar="WHY", help="'learn' (the default) for better labels, 'audit' for bounds."),
    ] = None,
    chances: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Audit in proportion to a column, or 'unsure' by the votes."),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The new sheet: .csv or .xlsx.")] = Path(
        "todo.csv"
    ),
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Write a sheet of the items to check next.

    Fill it in, and give it to any command as one more --gold. With --by, an audit is drawn
    equally from each group, and with --paired-on it is made of whole prompts.
    """
    from adjudge.evaluation.drawing import Plan
    from adjudge.io import check_table_destination
    from adjudge.labelling.batches import all_gold
    from adjudge.labelling.review_queue import plan
    from adjudge.tasks.base import Task
    from adjudge.votes import Purpose
    from adjudge.votes.wording import counted

    check_table_destination(out, flags.files_read(votes, shared), overwrite=overwrite)
    by, paired_on, seed = (
        shared.pop("by", None),
        shared.pop("paired_on", None),
        shared.pop("seed", 0),
    )
    todo = plan(as_request(votes, shared), n, purpose, Plan.of(by, paired_on, chances, seed))
    read, purpose = todo.notes, todo.fixed["purpose"]
    todo.write(out, overwrite=overwrite)
    if as_json:
        show.as_json(
            {"items": todo.items.tolist(), "purpose": purpose, "notes": read, "written": [out]}
        )
        return
    job = "label" if isinstance(todo.whole, Task) else "evaluate"
    steps = [
        f"Fill in its column 'label' with {todo.instructions}, and give "
        f"it to adjudge {job} as one more --gold {out}."
    ]
    if purpose == "audit":
        steps.append("Work from the top and skip nothing: leaving out hard items voids the bound.")
    elif isinstance(todo.whole, Task) and (all_gold(todo.whole).purposes == Purpose.AUDIT).any():
        steps.append(
            "An audit must come after all the items to learn from. Change the purpose of the "
            "audited items to 'learn', and draw a new audit when you have checked these."
        )
    aim = "learn from" if purpose == "learn" else "audit"
    wrote = f"{out}, with {counted(len(todo.items), 'item')} to {aim}."
    show.sections([("Wrote", wrote), ("Read", read), ("Next", steps)])

"""adjudge next"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from adjudge.cli import options as flags
from adjudge.cli import show


@flags.shares("loss", "features", "classes", "reading")
def command(
    votes: flags.VotesPath,
    *,
    gold: flags.GoldPaths = None,
    n: Annotated[int, Option("-n", "--n", help="How many items to check.")] = 25,
    purpose: Annotated[
        str, Option(metavar="WHY", help="'learn' for better labels, 'audit' for a certificate.")
    ] = "learn",
    out: Annotated[Path, Option(metavar="FILE", help="The new sheet: .csv or .xlsx.")] = Path(
        "todo.csv"
    ),
    seed: flags.Seed = 0,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Write a sheet of the items to check next, which is read back as gold."""
    from adjudge.labelling.todo import check_sheet_destination, plan
    from adjudge.votes.wording import counted, listing

    check_sheet_destination(out, flags.files_read(votes, gold, shared))
    todo = plan(votes, flags.one_or_all(gold), n=n, purpose=purpose, seed=seed, **shared)
    todo.write(out)
    if as_json:
        show.as_json({"items": todo.items.tolist(), "purpose": purpose, "written": [out]})
        return
    steps = [
        f"Fill in its column 'label' with {listing(todo.votes.classes, 10, last='or')}, and give "
        f"it to adjudge label as one more --gold {out}."
    ]
    if purpose == "audit":
        steps.append("Work from the top and skip nothing: leaving out hard items voids the bound.")
    aim = "learn from" if purpose == "learn" else "audit"
    wrote = f"{out}, with {counted(len(todo.items), 'item')} to {aim}."
    show.sections([("Wrote", wrote), ("Next", steps)])

"""adjudge next"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from adjudge.cli import options as flags
from adjudge.cli import show
from adjudge.cli.label import as_request
from adjudge.errors import InputError


@flags.shares(
    "gold", "by", "paired", "prices", "loss", "classes", "values", "features", "seed", "reading"
)
def command(
    votes: flags.VotesPath,
    *,
    n: Annotated[
        int | None,
        Option("-n", "--n", help="How many items: by default 25 to learn from, or 100 to audit."),
    ] = None,
    purpose: Annotated[
        str | None,
        Option(
            metavar="WHY",
            help="'learn' (the default) picks the items that improve the model most, 'audit' draws "
            "a random sample for a certificate, and 'vote' plans further votes.",
        ),
    ] = None,
    chances: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Draw the audit with probabilities in proportion to this column. 'unsure' "
            "favours the items on which the votes are least clear.",
        ),
    ] = None,
    budget: Annotated[
        float | None,
        Option(
            help="For --purpose vote: the total price, or without --prices the number of votes."
        ),
    ] = None,
    per_source: Annotated[
        int | None, Option(help="For --purpose vote: the most votes to ask of one source.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The new sheet: .csv or .xlsx.")] = Path(
        "todo.csv"
    ),
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Write a sheet of items to check, or of votes to ask for.

    Fill in the sheet's column 'label', and then give the sheet to any command as one more --gold.
    With --by, an audit is drawn equally from each group. With --paired-on, it consists of whole
    prompts.

    \b
    Example:
      adjudge next votes.csv --purpose audit -n 100 --out audit.csv
    """
    from adjudge.evaluation.drawing import Plan
    from adjudge.io import check_table_destination
    from adjudge.labelling.batches import all_gold
    from adjudge.labelling.review_queue import plan
    from adjudge.tasks.base import Task
    from adjudge.votes import Purpose
    from adjudge.votes.wording import counted

    check_table_destination(out, flags.files_read(votes, shared), overwrite=overwrite)
    if purpose == "vote":
        if chances or shared.keys() & {"by", "paired_on"}:
            raise InputError("--by, --paired-on and --chances are for audits. Leave them out.")
        _write_votes(
            votes, shared, n if budget is None else budget, per_source, out, overwrite, as_json
        )
        return
    if budget is not None or per_source is not None or "prices" in shared:
        raise InputError("`budget`, `prices` and `per_source` are for votes. Add --purpose vote.")
    by, paired_on, seed = (
        shared.pop("by", None),
        shared.pop("paired_on", None),
        shared.pop("seed", 0),
    )
    todo = plan(as_request(votes, shared), n, purpose, Plan.of(by, paired_on, chances, seed), by)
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
        steps.append(
            "Work from the top and skip nothing: leaving out hard items voids the bound. Where you "
            "cannot tell, write <cannot tell>, which the bound counts at its worst."
        )
    elif isinstance(todo.whole, Task) and (all_gold(todo.whole).purposes == Purpose.AUDIT).any():
        steps.append(
            "An audit must come after all the items to learn from. Change the purpose of the "
            "audited items to 'learn', and draw a new audit when you have checked these."
        )
    aim = "learn from" if purpose == "learn" else "audit"
    wrote = f"{out}, with {counted(len(todo.items), 'item')} to {aim}."
    show.sections([("Wrote", wrote), ("Read", read), ("Next", steps)])


def _write_votes(
    votes: Path | list[Path],
    shared: dict[str, Any],
    budget: float | None,
    per_source: int | None,
    out: Path,
    overwrite: bool,
    as_json: bool,
) -> None:
    from adjudge.labelling.router import plan_batch
    from adjudge.votes.wording import counted

    if budget is None:
        raise InputError("Say how many votes to ask for, such as with --budget 500.")
    seed, prices = shared.pop("seed", 0), shared.pop("prices", None)
    todo = plan_batch(as_request(votes, shared), budget, prices, per_source, seed)
    todo.write(out, overwrite=overwrite)
    assert todo.sources is not None
    items, read = todo.items.tolist(), todo.notes
    if as_json:
        asked = {"items": items, "sources": todo.sources.tolist()}
        show.as_json(asked | {"purpose": "vote", "notes": read, "written": [out]})
        return
    wrote = f"{out}, with {counted(len(items), 'vote')} on {counted(len(set(items)), 'item')}."
    step = "Ask each source about its items, and add the rows with their labels to the votes."
    show.sections([("Read", read), ("Wrote", wrote), ("Next", step)])

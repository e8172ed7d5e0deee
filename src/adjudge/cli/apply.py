"""adjudge apply"""

from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument

from adjudge.cli import options as flags
from adjudge.cli import show


@flags.shares("features", "reading")
def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from adjudge label --save.")],
    votes: flags.VotesPath,
    *,
    out: flags.Out = None,
    proba: flags.Proba = False,
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Label new items with a saved model."""
    from adjudge.io import ReadOptions, check_table_destination
    from adjudge.labelling import storage
    from adjudge.labelling.apply import all_notes, label_new
    from adjudge.votes.wording import counted

    flags.check_proba(proba, out)
    inputs = [model, *flags.files_read(votes, shared)]
    if out:
        check_table_destination(out, inputs, kind="labels", overwrite=overwrite)
    features, options = shared.pop("features", None), cast(ReadOptions, shared)
    labels = label_new(storage.load(model), votes, features, options)
    notes = all_notes(labels)
    if out:
        labels.write(out, proba=proba, overwrite=overwrite)
    n_items, n_votes = labels.n_items, labels.n_votes
    if as_json:
        data = {"n_items": n_items, "n_votes": n_votes, "certificate": None, "notes": notes}
        show.as_json(data | {"written": [out] if out else []})
        return
    last = ("Wrote", str(out)) if out else ("Next", "Write the labels with --out labels.csv.")
    read = f"{counted(n_items, 'item')} with {counted(n_votes, 'vote')}."
    show.sections([("Labelled", read), ("Notes", notes), last])

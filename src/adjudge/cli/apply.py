"""adjudge apply"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from adjudge.cli import gates, show
from adjudge.cli import options as flags
from adjudge.cli.label import as_request

_NO_TRANSFER = (
    "No certificate covers these labels: one made for other items does not carry over. "
    "For a new one, check a random sample of these items and run `adjudge certify`."
)


@flags.shares("features", "reading")
def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from adjudge label --save.")],
    votes: flags.VotesPath,
    *,
    out: flags.Out = None,
    format: flags.Format = None,
    proba: flags.Proba = False,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help="Exit with code 3 if the votes have drifted.")
    ] = False,
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Label new items with a saved model.

    Sources are matched by name. The summary says if the new votes differ from those that the model
    was fitted on (drift). The model's earlier certificate does not cover the new items.

    \b
    Example:
      adjudge apply saved.adjudge new.csv --out labels.csv
    """
    from adjudge.io import check_table_destination
    from adjudge.labelling import storage
    from adjudge.labelling.labels import Labels
    from adjudge.tasks.registry import read_for
    from adjudge.votes.wording import counted

    flags.check_proba(proba, out)
    inputs = [model, *flags.files_read(votes, shared)]
    if out:
        check_table_destination(out, inputs, kind="labels", overwrite=overwrite)
    labels = Labels(*read_for(storage.load(model), as_request(votes, shared)))
    drift = labels.drift()
    notes = [*labels.notes, *filter(None, [drift]), _NO_TRANSFER]
    finding = "The votes have drifted." if drift else "No drift was found."
    gate = gates.Gate(not drift, finding) if fail_on_drift else None
    if out:
        labels.write(out, proba=proba, overwrite=overwrite, format=format)
    n_items, n_votes = labels.n_items, labels.n_votes
    if as_json:
        data = {"n_items": n_items, "n_votes": n_votes, "certificate": None, "notes": notes}
        show.as_json(data | {"drift": drift, "written": [out] if out else []} | gates.fields(gate))
        return gates.close(gate, as_json)
    last = ("Wrote", str(out)) if out else ("Next", "Write the labels with --out labels.csv.")
    read = f"{counted(n_items, 'item')} with {counted(n_votes, 'vote')}."
    show.sections([("Labelled", read), ("Notes", notes), last])
    gates.close(gate, as_json)

"""adjudge certify"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from adjudge.cli import gates, show
from adjudge.cli import options as flags


@flags.shares(
    "gold", "loss", "classes", "values", "confidence", "anytime", "shuffled", "seed", "reading"
)
def command(
    labels: Annotated[Path, Argument(metavar="LABELS", help="A table of items and their labels.")],
    *,
    fail_above: flags.FailAbove = None,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Bound the error of labels made by any tool.

    The gold must be a random sample of the items, and must not have been used to make the labels.

    \b
    Example:
      adjudge certify labels.csv --gold gold.csv --fail-above 0.1
    """
    from adjudge.cli.summary import promise
    from adjudge.labelling.certify import certify

    gates.check_limit(fail_above)
    found = certify(labels, **shared)
    gate = gates.on_bound(found, fail_above)
    if as_json:
        show.as_json({"certificate": found.to_dict(), "notes": found.notes} | gates.fields(gate))
        return gates.close(gate, as_json)
    estimate = (
        f"{found.estimate:.1%} wrong" if found.counts_errors else f"mean cost {found.estimate:.3g}"
    )
    audit = f"{found.n_audit:,} checked, {estimate}."
    show.sections([("Read", found.notes), ("Audit", audit), ("Certificate", promise(found))])
    gates.close(gate, as_json)

"""adjudge certify"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from adjudge.cli import options as flags
from adjudge.cli import show


@flags.shares("loss", "classes", "reading")
def command(
    labels: Annotated[Path, Argument(metavar="LABELS", help="A table of items and their labels.")],
    *,
    gold: flags.GoldPaths = None,
    confidence: flags.Confidence = 0.95,
    anytime: flags.Anytime = False,
    seed: flags.Seed = 0,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Bound the error of labels made anywhere, from gold that they were made without."""
    from adjudge.labelling.certify import certify

    found = certify(
        labels, flags.one_or_all(gold), confidence=confidence, anytime=anytime, seed=seed, **shared
    )
    if as_json:
        show.as_json({"certificate": found.to_dict()})
        return
    estimate = (
        f"{found.estimate:.1%} wrong" if found.counts_errors else f"mean cost {found.estimate:.3g}"
    )
    promise = [show.plain(found, "bold green"), show.plain(found.assumption, "dim")]
    show.sections([("Audit", f"{found.n_audit:,} checked, {estimate}."), ("Certificate", promise)])

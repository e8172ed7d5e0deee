"""adjudge route"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from adjudge.cli import options as flags
from adjudge.cli import show

_MOST_SOURCES, _MOST_POINTS = 12, 6


@flags.shares("gold", "prices", "class_loss", "classes", "equivalent", "seed", "reading")
def command(
    votes: flags.VotesPath,
    *,
    budget: Annotated[float | None, Option(help="The mean price to spend on an item.")] = None,
    tolerance: Annotated[
        float | None,
        Option(help="Without --budget: the share by which the loss may rise; by default 0.02."),
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Save the router, for adjudge.load.")
    ] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Learn which source to ask next, and when to stop asking.

    Give it the votes of all the sources on a few hundred random items.

    \b
    Example:
      adjudge route votes.csv --prices small=1,large=10 --save router.adjudge
    """
    from adjudge.io import check_destination
    from adjudge.labelling.router import route

    if save:
        check_destination(save, flags.files_read(votes, shared), kind="model", overwrite=overwrite)
    router = route(votes, budget=budget, tolerance=tolerance, **shared)
    if save:
        router.save(save, overwrite=overwrite)
    sources, curve = router.sources.sort_values("asked", ascending=False), router.curve
    written = [str(save)] if save else []
    if as_json:
        figures = {"price": router.price, "extra_loss": router.extra_loss}
        full = {"full_price": router.policy.full_price, "full_loss": router.policy.full_risk}
        tables = {"sources": show.records(dict(sources)), "curve": show.records(dict(curve))}
        show.as_json(figures | full | tables | {"notes": router.notes, "written": written})
        return
    asked = [
        (name, f"{price:g}", show.percent(share, 0))
        for name, price, share in sources.head(_MOST_SOURCES).itertuples(index=False)
    ]
    places = sorted({step * (len(curve) - 1) // (_MOST_POINTS - 1) for step in range(_MOST_POINTS)})
    points = [(f"{price:.3g}", f"{extra:.4f}") for price, extra in curve.to_numpy()[places]]
    use = f"In Python, call adjudge.load({str(save)!r}).label(items, sources)."
    show.sections(
        [
            ("Read", router.notes),
            ("Router", str(router)),
            ("Sources", show.table(["source", "price", "asked"], asked)),
            ("Budgets", show.table(["price of an item", "extra loss"], points, n_left=0)),
            ("Wrote", written),
            ("Next", use if save else "Save the router with --save router.adjudge."),
        ]
    )

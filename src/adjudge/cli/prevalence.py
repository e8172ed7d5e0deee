"""adjudge prevalence"""

from typing import Any

from adjudge.cli import options as flags
from adjudge.cli import show


@flags.shares("features", "classes", "reading")
def command(
    votes: flags.VotesPath,
    *,
    gold: flags.GoldPaths = None,
    confidence: flags.Confidence = 0.95,
    seed: flags.Seed = 0,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Estimate how common each class is, corrected for the sources' bias."""
    from adjudge.labelling.shares import interval_text, prevalence

    found = prevalence(votes, flags.one_or_all(gold), confidence=confidence, seed=seed, **shared)
    rows = show.records(
        {
            "class": found.classes,
            "estimate": found.estimate,
            "low": found.low,
            "high": found.high,
            "gold_only_low": found.gold_only.low,
            "gold_only_high": found.gold_only.high,
        }
    )
    if as_json:
        show.as_json({"confidence": confidence, "n_audit": found.n_audit, "classes": rows})
        return
    lines = [
        [name, show.percent(share), interval_text(*limits[:2]), interval_text(*limits[2:])]
        for name, share, *limits in (row.values() for row in rows)
    ]
    header = ["class", "share", f"{100 * confidence:g}% interval", "from the gold alone"]
    assumption = (
        f"Each interval holds if the {found.n_audit:,} audited items are a random sample of all "
        "the items, and their answers are right."
    )
    show.sections([("Shares", [show.table(header, lines), show.plain(assumption, "dim")])])

"""`evaluate`: which system is better, by the humans' standard."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from adjudge.audit.inputs import alpha_of
from adjudge.errors import prints_remedies
from adjudge.evaluation.drawing import as_drawn, checked, columns_of, without_placeholders
from adjudge.evaluation.leaderboard import Leaderboard
from adjudge.evaluation.table import Graded
from adjudge.io import ReadOptions, load_raw
from adjudge.votes.options import as_list
from adjudge.votes.schema import ITEMS, SCORES
from adjudge.votes.spelling import as_number


@prints_remedies
def evaluate(
    votes: Any,
    gold: Any = None,
    *,
    by: Any = None,
    versus: tuple[Any, Any] | None = None,
    paired_on: Any = None,
    slices: Any = None,
    scale: tuple[float, float] | None = None,
    positive: Any = None,
    points: Mapping[Any, float] | None = None,
    lower_is_better: bool = False,
    swapped: Any = None,
    new_prompts: bool = False,
    strata: Any = None,
    chances: Any = None,
    shuffled: bool = False,
    confidence: float = 0.95,
    anytime: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Leaderboard:
    """Estimate the mean score that humans would give each system, and certify it.

    The judges vote on every output, and a few human answers correct their bias.

    Args:
        votes: The judges' votes, in any form that `label` takes: classes, ratings, or scores on
            any scale. With `sources=[]` there are no judges, and only the gold counts.
        gold: Human answers for a random sample of the items. Several for one item are averaged.
            In an array of whole numbers, -1 is no answer, unless the `scale` reaches below 0.
        by: The column that names each output's system, or several columns. Without it or
            `versus`, all the items are one group.
        versus: For pairs, the two columns that name the systems. Answers are "a", "b" or "tie".
        paired_on: The column that names each output's prompt.
        slices: A column that splits each system's outputs, such as their topic.
        scale: The lowest and the highest answer that a human can give. Certified intervals need
            it, unless the answers are classes, or 0 and 1.
        positive: The class, or classes, that count as 1. All others count as 0.
        points: What each class is worth, such as {"good": 1, "fair": 0.5, "bad": 0}.
        lower_is_better: Rank the lowest mean first, as for a rate of errors.
        swapped: The sources that saw each pair in the other order, whose verdicts are flipped
            back. A mapping also names the source of the same judge's usual order.
        new_prompts: Make the likely figures about other prompts like these, and not about the
            rows of this table.
        strata: If so many items were checked for each value of a column, that column. A sheet
            from `next_items` records its design, and needs neither this nor `chances`.
        chances: If each item was checked with a probability of its own, the column of those.
        shuffled: The rows are in random order, so the first ones are a random sample.
        confidence: The chance with which each certified interval must hold.
        anytime: Keep certified figures valid however often the audit grows and is looked at.
        seed: Fixes the audit's order and the model's draws.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        The leaderboard, with its verdict.

    Examples:
        >>> passed = [1] * 180 + [0] * 20 + [1] * 100 + [0] * 100
        >>> votes = {"system": ["new"] * 200 + ["old"] * 200, "judge": passed}
        >>> gold = {item: passed[item] for item in range(0, 400, 4)}
        >>> print(evaluate(votes, gold, by="system", sources=["judge"]).verdict)
        With 95% confidence, 'new' is better than 'old'.
    """
    alpha_of(confidence)
    roles = [name for role in (by, versus, paired_on, slices) for name in as_list(role)]
    of_item = [*roles, *columns_of(strata, chances)]
    if -1 not in (*as_list(points), *as_list(positive)) and not _reaches_below_zero(scale):
        gold = without_placeholders(gold)
    sources = options.get("sources")
    form = ITEMS if sources is not None and not len(sources) else SCORES
    raw = load_raw(votes, gold, options, form=form, of_item=of_item)
    graded = Graded.of(
        raw,
        by=by,
        versus=versus,
        paired_on=paired_on,
        slices=slices,
        points=points,
        positive=positive,
        swapped=swapped,
        abstain=options.get("abstain"),
    )
    humans, found_scale = graded.humans(scale)
    drawn = as_drawn(
        raw,
        humans.row_means(len(raw.items)),
        groups=as_list(by),
        paired_on=paired_on,
        strata=strata,
        chances=chances,
        seed=seed,
        anytime=anytime,
    )
    two_valued = humans.two_valued and found_scale.is_share
    drawn = replace(drawn, sample=replace(drawn.sample, two_valued=two_valued))
    drawn = checked(drawn, raw, graded.traits, shuffled)
    return Leaderboard(graded, humans, drawn, found_scale, confidence, lower_is_better, new_prompts)


def _reaches_below_zero(scale: Any) -> bool:
    return any((as_number(end) or 0) < 0 for end in as_list(scale))

"""A worst-case method with its workings, which `label` leaves out."""

from collections.abc import Iterable
from typing import Any, Unpack

from adjudge.aggregate.worst_case.fit import WorstCaseFit
from adjudge.aggregate.worst_case.options import NAMED, WorstCase, as_worst_case
from adjudge.errors import InputError, prints_remedies
from adjudge.io import ReadOptions
from adjudge.labelling import pipeline
from adjudge.labelling.batches import draw_sample
from adjudge.tasks.base import Request
from adjudge.tasks.classes import ClassTask
from adjudge.tasks.settings import Settings
from adjudge.votes.wording import listing, quoted


@prints_remedies
def worst_case(
    votes: Any,
    gold: Any = None,
    *,
    method: str | WorstCase = "minimax",
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    features: Any = None,
    confidence: float = 0.95,
    shuffled: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> WorstCaseFit:
    """Fit a worst-case method, and keep its rule and its adversary.

    Args:
        votes: As for `label`.
        gold: As for `label`. It sets the interval of each source's error.
        method: "minimax", "pgmv" or "amcl", or `Minimax`, `PGMV` or `AMCL` with their options.
        loss: What mistakes cost, as for `label`, on plain classes.
        classes: The classes, in order.
        features: Numbers that describe each item, for AMCL's softmax.
        confidence: The joint confidence level of all the intervals, and so of the bounds.
        shuffled: State that the rows are in random order, so the first rows may be the gold.
        seed: The seed with which `next_items` drew the gold.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        The rule, its decisions and certificate, and the adversary.

    Examples:
        >>> from adjudge import Minimax
        >>> votes = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]
        >>> fit = worst_case(votes, method=Minimax(intervals=dict.fromkeys(range(3), (0, 0.3))))
        >>> round(fit.certificate.bound, 6)
        0.3
    """
    if as_worst_case(method) is None:
        raise InputError(f"`method` is {quoted(method)}. Use {listing(NAMED, last='or')}.")
    settings = Settings(method, confidence=confidence, seed=seed, shuffled=shuffled)
    task = pipeline.read(Request(votes, gold, loss, classes, features, options), settings)
    assert isinstance(task, ClassTask)
    return pipeline.solve_worst_case(task, draw_sample(task, seed)[1], settings)

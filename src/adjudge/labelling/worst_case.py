"""A worst-case method with its workings, which `label` leaves out."""

from collections.abc import Iterable
from typing import Any, Unpack

from adjudge.aggregate.worst_case.fit import WorstCaseFit, fit_worst_case
from adjudge.aggregate.worst_case.options import WorstCase
from adjudge.errors import prints_remedies
from adjudge.io import ReadOptions
from adjudge.labelling.inputs import gather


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
        confidence: The chance with which all the intervals, and so the bounds, must hold.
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
    inputs = gather(votes, gold, loss, classes, features, options)
    return fit_worst_case(
        method,
        inputs.votes.table,
        inputs.votes.gold,
        inputs.loss,
        sources=inputs.votes.sources.tolist(),
        features=inputs.features,
        confidence=confidence,
    )

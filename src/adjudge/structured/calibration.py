"""Calibration inequalities: a small excess risk of the surrogate implies a small regret.

With L(z, y) = c(z) + ⟨ψ(z), φ(y)⟩, deciding from a belief g in place of the true μ has a regret of
at most D‖g − μ‖, where D is the greatest distance between two ψ(z) (Ciliberto, Rosasco and Rudi,
2016). A strongly convex surrogate has ‖g − μ‖² ≤ 2·excess/β (Blondel, Martins and Niculae, 2020).
Every bound is concave in the excess, so it also holds for the means over items.
"""

from math import sqrt
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from adjudge import losses
from adjudge.errors import InputError
from adjudge.learners.targets import require_choice, require_count, require_non_negative
from adjudge.losses import ClassLoss, Loss
from adjudge.losses.chains import SequenceLoss
from adjudge.losses.names import any_loss
from adjudge.structured.surrogates import SURROGATES, surrogate_for

_MOST_EXACT_KENDALL = 16  # labels
_FIELDS = (losses.Chain, losses.Alignment, losses.SpanningTree)


def regret_bound(
    excess: float, loss: Any = None, surrogate: str = "quadratic", *, size: int | None = None
) -> float:
    """The most by which a model's mean loss can exceed that of the best possible decisions.

    It holds for any distribution of the outputs and any scores.

    Args:
        excess: The model's expected surrogate loss, in the units of
            `StructuredPredictor.surrogate_loss`, minus the least that any scores could reach.
        loss: A loss from `adjudge.losses`, the name of one, or a matrix of costs.
        surrogate: "quadratic", "projection", "logistic", "crf", "svm" or "max-min".
        size: The number of classes or labels, where the loss does not list them; or the fewest
            positions of any chain, or the fewest vertices of any tree.

    Raises:
        InputError: No bound is known for this surrogate and this loss.

    Examples:
        >>> round(regret_bound(0.005, "zero-one", "logistic", size=10), 4)
        0.1
    """
    require_non_negative("excess", excess)
    require_choice("surrogate", surrogate, SURROGATES)
    loss, size = _sized(any_loss(loss), size)
    if surrogate in ("svm", "max-min"):
        return _margin_factor(loss, surrogate, size) * excess
    surrogate_for(loss, surrogate)  # refuses a pair that cannot be trained
    if surrogate in ("quadratic", "projection"):
        return _diameter(loss, size) * sqrt(2 * excess)
    if surrogate == "crf" and isinstance(loss, losses.ChainPairs):
        raise InputError(
            'No bound holds for "crf" under ChainPairs, since one matrix of transition scores '
            'cannot fit the pairs at every position. Use surrogate="logistic" or "quadratic".'
        )
    if surrogate == "crf" and isinstance(loss, _FIELDS):
        return float(np.ptp(loss.span)) * sqrt(2 * excess)  # Pinsker's inequality on whole outputs
    if isinstance(loss, ClassLoss) and not isinstance(loss, losses.Absolute):
        if isinstance(loss, losses.ZeroOne):
            return sqrt(2 * excess)
        costs = loss.cost_matrix()
        spread = max(np.ptp(costs - column[:, None], axis=0).max() for column in costs.T)
        return float(spread) / 2 * sqrt(2 * excess)
    return _diameter(loss, size) * sqrt(2 * excess / _entropy_convexity(loss, size))


def _sized(loss: Loss, size: int | None) -> tuple[Loss, int]:
    """The loss over its classes, and the size of its outputs."""
    match loss:
        case losses.Costs():
            return loss, len(loss.matrix)
        case ClassLoss() if loss.classes:
            return loss, len(loss.classes)
        case losses.SetLoss() if loss.labels:
            return loss, len(loss.labels)
        case losses.Matching():
            return loss, len(loss.distances)
        case losses.Custom() | losses.Alignment():
            return loss, 0  # their bounds need none
    if size is None:
        raise InputError(
            f"The bound for {loss!r} depends on the size of the outputs. Give `size`: the number "
            "of classes, labels, positions or vertices."
        )
    require_count("size", size, 1 if isinstance(loss, losses.SetLoss | SequenceLoss) else 2)
    return loss.over(range(size)) if isinstance(loss, ClassLoss) else loss, size


def _diameter(loss: Loss, size: int) -> float:
    """The greatest ‖ψ(z) − ψ(z′)‖, or a limit on it where that is hard to find."""
    match loss:
        case losses.ZeroOne() | losses.Custom():
            return sqrt(2)
        case losses.Absolute():
            return 2 * float(np.linalg.norm(np.diff(np.sort(loss.levels))))
        case ClassLoss():
            return float(pdist(loss.cost_matrix().T).max(initial=0))
        case losses.Hamming():
            return 2 / sqrt(size)
        case losses.PrecisionAtK() if loss.k <= size:
            return sqrt(2 * min(loss.k, size - loss.k)) / loss.k
        case losses.F1():
            decided = np.arange(1, size + 1)[:, None]
            norms = (decided * loss.worth(decided, loss.true_sizes(size)) ** 2).sum(axis=1)
            return sqrt(2 * max(norms.max(), 1))  # every ψ has one sign, so no angle is obtuse
        case losses.Kendall() if size <= _MOST_EXACT_KENDALL:
            return sqrt(2 / (size * (size - 1)))
        case losses.Spearman() | losses.NDCG():
            order = np.arange(size)
            return float(pdist(loss.factor([order, order[::-1]])[1])[0])
        case losses.Matching():
            return sqrt(size) * float(pdist(loss.distances.T).max(initial=0))
        case SequenceLoss():
            return sqrt(2 / size)
        case losses.Alignment():
            return 2 * sqrt(loss.span[1])
        case losses.SpanningTree():
            return sqrt(2 / (size - 1))
    raise InputError(
        f"No bound is known for {loss!r} at the size {size}. It needs a loss from "
        "`adjudge.losses` whose decoder is exact at that size."
    )


def _entropy_convexity(loss: Loss, size: int) -> float:
    """β by Pinsker's inequality: 2 for a softmax, and 4 / width² for a sigmoid of some width."""
    match loss:
        case losses.F1() | losses.Matching() | SequenceLoss():
            return 2
        case losses.Kendall():
            return 1
        case losses.Spearman():
            return 4 / (size - 1) ** 2
    return 4


def _margin_factor(loss: Loss, surrogate: str, size: int) -> int:
    """Zhang (2004) for the hinge, and Nowak-Vila, Bach and Rudi (2020) for max-min."""
    n_classes = 2 if isinstance(loss, losses.Hamming) else size  # each label is a problem alone
    if isinstance(loss, losses.ZeroOne | losses.Hamming):
        if surrogate == "max-min":
            return n_classes
        if n_classes == 2:
            return 1
    raise InputError(
        f'No bound is known for "{surrogate}" under {loss!r}; the SVM is not even consistent in '
        'general. Use surrogate="quadratic" or "logistic".'
    )

"""How unsure a belief is about each item: the higher the score, the more an answer is worth.

Each function takes items × classes probabilities and needs NumPy alone.
"""

import numpy as np

from adjudge.losses import ClassLoss
from adjudge.losses.base import Floats


def expected_loss(proba: Floats, loss: ClassLoss | None = None) -> Floats:
    """What the best decision is expected to cost beyond the best one for a known class.

    This is what learning the answer would save: 1 - max p under the 0-1 loss. `loss` must be
    over the classes of `proba`.

    >>> expected_loss(np.array([[0.5, 0.3, 0.2]]))
    array([0.5])
    """
    if loss is None:
        return 1 - proba.max(axis=1)
    return loss.risks(proba).min(axis=1) - proba @ loss.least_costs()


def closeness(proba: Floats, loss: ClassLoss | None = None) -> Floats:
    """Minus the margin between the two best decisions, so that a tie scores highest.

    >>> closeness(np.array([[0.5, 0.3, 0.2]]))
    array([-0.2])
    """
    risks = -proba if loss is None else loss.risks(proba)
    best, runner_up = np.partition(risks, 1, axis=1)[:, :2].T
    return best - runner_up


def entropy(proba: Floats) -> Floats:
    """Shannon entropy, in nats.

    >>> entropy(np.array([[0.5, 0.3, 0.2]])).round(4)
    array([1.0297])
    """
    return -(proba * np.log(np.where(proba > 0, proba, 1.0))).sum(axis=-1)


def disagreement(committee: Floats) -> Floats:
    """The mean divergence of members × items × classes probabilities from their consensus.

    Noise that every member sees scores zero, since an answer would settle nothing there.

    >>> disagreement(np.array([[[1, 0], [0.5, 0.5]], [[0, 1], [0.5, 0.5]]])).round(4)
    array([0.6931, 0.    ])
    """
    return entropy(committee.mean(axis=0)) - entropy(committee).mean(axis=0)

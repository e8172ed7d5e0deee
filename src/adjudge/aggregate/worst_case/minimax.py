"""From the best randomised rule to labels that can be written down.

The linear programme's rule is randomised. Fixed labels can do no better, and the best of them is a
weighted vote, though finding its weights is no longer a convex problem. So the search starts from a
few good weights, and alternates: it solves the adversary's programme for the labels, and takes its
Lagrange multipliers as the next weights, which never raises the bound.
"""

from collections.abc import Callable, Iterator

import numpy as np

from adjudge.aggregate.worst_case import pgmv
from adjudge.aggregate.worst_case.adversary import Adversary, Reply
from adjudge.aggregate.worst_case.refine import MANY_ITEMS
from adjudge.losses.base import Floats

_STEPS = 4


def safest_weights(
    adversary: Adversary,
    game: Reply,
    span: float,
    reply_to: Callable[[Floats, float], Reply | None],
) -> Floats:
    """The best weights found, where `reply_to` gives the adversary's reply to a weighted vote."""
    many = adversary.shape[0] > MANY_ITEMS
    close = (1e-4 if many else 1e-6) * span
    least, best = np.inf, game.weights
    for weights in _starts(adversary, game, span):
        last = np.inf
        for _ in range(1 if many else _STEPS):
            # With only one step, skip weights that a known labelling shows to be worse.
            if (reply := reply_to(weights, least if many else np.inf)) is None:
                break
            if reply.bound < least - 1e-7 * span:
                least, best = reply.bound, weights
            if least <= game.bound - game.slack + close:
                return best
            if reply.bound > last - close:
                break
            last, weights = reply.bound, reply.weights
    return best


def _starts(adversary: Adversary, game: Reply, span: float) -> Iterator[Floats]:
    """The randomised rule's weights, then the simpler rules that the result must not lose to."""
    yield game.weights
    if not pgmv.obstacle(adversary.table):
        yield span * pgmv.choose(adversary)[0]
    yield span * (np.arange(len(adversary.floor)) == adversary.floor.argmax())

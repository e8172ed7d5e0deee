"""Noisy votes for sets, rankings and sequences, with their truth."""

import numpy as np

from adjudge import losses
from adjudge.losses import F1, Chain, ChainPairs, Hamming, Kendall

TAGS = np.array(["O", "B-A", "I-A", "B-B", "I-B"])
NOISE = np.array([0.06, 0.15, 0.25, 0.35, 0.4])


def sets(n, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random((n, 5)) < 0.3
    return (truth[:, None] ^ (rng.random((n, 5, 5)) < NOISE[:, None])) * 1, truth * 1


def rankings(n, seed=0):
    rng = np.random.default_rng(seed)
    worth = rng.normal(size=(n, 1, 4))
    seen = worth + 6 * NOISE[:, None] * rng.normal(size=(n, 5, 4))
    return seen.argsort().argsort(), worth[:, 0].argsort().argsort()


def sequences(n, seed=0):
    rng, truth = np.random.default_rng(seed), np.zeros((n, 8), int)
    for t in range(8):
        goes_on = (truth[:, t - 1] > 0) & (rng.random(n) < 0.5)
        fresh = rng.choice([0, 1, 3], n, p=[0.7, 0.15, 0.15])
        truth[:, t] = np.where(goes_on, (truth[:, t - 1] + 1) // 2 * 2, fresh)
    slips = rng.random((n, 5, 8)) < 0.2 + NOISE[:, None]
    return TAGS[np.where(slips, rng.integers(5, size=(n, 5, 8)), truth[:, None])], TAGS[truth]


MAIN = [(sets, F1()), (rankings, Kendall()), (sequences, Chain())]
ALL = [
    *MAIN,
    *((sets, loss) for loss in (F1(2), Hamming(), losses.PrecisionAtK(2))),
    *((rankings, loss) for loss in (losses.Spearman(), losses.Matching.footrule(4))),
    (sequences, ChainPairs()),
]

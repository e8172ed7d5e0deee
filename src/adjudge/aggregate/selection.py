"""Gold that is no random sample: was it chosen by its votes, or by its class?

Items chosen by their votes (the hard ones, say) still show what those votes mean, so the model
needs no change. Items chosen by their class (fifty of each) make rare classes look common, and
that must be undone. Each story predicts which votes the gold items have; the likelier one wins.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats, normalised
from adjudge.aggregate.sample import Sample

_BANDS = 3
_UNLIKELY = 3.0  # prior log-odds against a choice by class that leaves the classes uneven


@dataclass(frozen=True, eq=False)
class Profile:
    """Distinct rows of votes: the belief in each (classes × rows), its votes and its items."""

    belief: Floats
    n_votes: Floats
    counts: Floats


def gain_if_chosen_by_votes(everyone: Profile, gold: Profile) -> float:
    """The log-evidence, over a random sample, for gold drawn by how the votes look.

    That is by predicted class and confidence, or by the number of votes, whichever fits better.
    """
    both, k = (everyone, gold), len(gold.belief)
    sure = _bands([rows.belief.max(axis=0) for rows in both], everyone.counts)
    looks = [rows.belief.argmax(axis=0) * _BANDS + b for rows, b in zip(both, sure, strict=True)]
    gains = []
    for groups in looks, _bands([rows.n_votes for rows in both], everyone.counts):
        sizes = np.bincount(groups[0], everyone.counts, k * _BANDS)
        chosen = np.bincount(groups[1], gold.counts, k * _BANDS)
        seen = chosen > 0
        ratios = normalised(chosen)[seen] / normalised(np.maximum(sizes, chosen))[seen]
        gains.append(
            chosen[seen] @ np.log(ratios) - _penalty(int(np.count_nonzero(sizes)), chosen.sum())
        )
    return float(max(gains))


def _bands(values: list[Floats], counts: Floats) -> list[NDArray[np.intp]]:
    """Low, middle or high, for each array of values, by the quantiles of the first."""
    low, high = np.quantile(values[0], [1 / 3, 2 / 3], weights=counts, method="inverted_cdf")
    return [(part >= low - 1e-4).astype(np.intp) + (part > high + 1e-4) for part in values]


def gain_if_chosen_by_class(belief: Floats, answers: Floats, lift: Floats) -> float:
    """The same for gold in which each class is `lift` times as common as among all items.

    People take so many of each class, or seek out a rare one. Nobody seeks out the commonest.
    """
    sizes, n_gold = answers.sum(axis=1), answers.sum(axis=0)
    is_even = sizes.max() <= 1.5 * sizes[sizes > 0].min()
    if not is_even and lift[((sizes + 0.5) / lift).argmax()] > 1:
        return -np.inf
    fit = float(-n_gold @ np.log(belief.T @ (1 / lift)))
    return fit if is_even else fit - _penalty(len(lift), n_gold.sum()) - _UNLIKELY


def class_lift(belief: Floats, sample: Sample, answers: Floats) -> Floats:
    """How much commoner each class is in the gold than among all items (Saerens et al., 2002).

    `belief` is what a model fitted to the gold's `answers` (classes × rows) makes of the sample.
    """
    balance = normalised(answers.sum(axis=1) + 0.5)
    lift = np.ones(len(balance))
    for _ in range(100):
        shares = normalised(normalised(belief / lift[:, None]) @ sample.counts + 0.5)
        before, lift = lift, balance / shares
        if np.allclose(before, lift, rtol=1e-3):
            break
    return lift


def _penalty(n_groups: int, n_gold: float) -> float:
    return (n_groups - 1) / 2 * float(np.log(n_gold + 1))

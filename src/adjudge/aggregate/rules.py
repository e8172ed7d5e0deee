"""What rules mean before anything has checked them.

A rule names one class or stays silent. Rules overlap too little to check each other, so they are
all taken to be about as precise as their breadth allows.
"""

import numpy as np

from adjudge.aggregate.arrays import Floats, normalised
from adjudge.aggregate.sample import Sample

_RULE_ODDS = 12.0  # that a narrow rule is right when it fires
_SOURCE_ODDS = 7.0  # between the right class and a wrong one, for any other source
_PRIOR_VOTES = 8
_MOST_LIFT = 1.5


def class_balance(sample: Sample, shares: Floats) -> Floats:
    """How common each class is, from the classes × rows shares of the vote."""
    has_votes = np.diff(sample.hot.indptr) > 0
    balance, unnamed = shares @ (sample.counts * has_votes) + 1, sample.used.sum(axis=0) == 0
    if unnamed.any():  # where rules name only some classes, silence stands for the others
        return normalised(balance + normalised(unnamed) * (sample.counts @ ~has_votes))
    if sample.rule_share < 0.75:
        return normalised(balance)
    # These shares partly show which rules someone wrote, but a rare class stays rare.
    return normalised(np.minimum(normalised(np.sqrt(balance)), _MOST_LIFT * normalised(balance)))


def firing_rates(sample: Sample, balance: Floats) -> Floats:
    """Rules × classes: how often each rule fires on each class.

    A rule that fires more often than its class occurs cannot be precise, so broad rules come out
    weak. At a fixed odds ratio, the share of items on which it is right solves a quadratic.
    """
    named = sample.used[sample.is_rule] > 0
    size, fires = named @ balance, sample.cast[sample.is_rule] / sample.n_items
    odds = np.maximum(_RULE_ODDS * (1 - size) / size, 1.5)
    middle = 1 + (odds - 1) * (size + fires)
    right = (middle - np.sqrt(middle**2 - 4 * (odds - 1) * odds * size * fires)) / (2 * odds - 2)
    return np.where(named, (right / size)[:, None], ((fires - right) / (1 - size))[:, None])


def matched_tables(sample: Sample, balance: Floats) -> Floats:
    """Confusion tables of the usual skill, biased until they give each source's own vote shares."""
    wanted = normalised(sample.used + _PRIOR_VOTES * balance, axis=1)
    tables = (_SOURCE_ODDS ** np.eye(sample.n_classes))[None]
    for _ in range(8):
        tables = normalised(tables * (wanted / (tables @ balance))[:, :, None], axis=1)
    return tables

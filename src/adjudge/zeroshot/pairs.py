"""What can be said of classes two at a time, where there is a closed form."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.losses.base import Floats

_PARTNERS = 64  # of each class, the most alike; a matching among fewer is still a lower bound


def overlaps(table: Floats, priors: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Classes × classes: the mass on which two can look the same, and the attribute that limits it.

    In the worst case the attributes repeat each other, so only the most telling one counts.

    >>> overlaps(np.array([[0.8, 0.5], [0.3, 0.4]]), np.array([0.5, 0.5]))[0].round(2)
    array([[0.  , 0.25],
           [0.25, 0.  ]])
    """
    have, lack = priors[:, None] * table, priors[:, None] * (1 - table)
    shared, telling = np.empty((len(priors),) * 2), np.empty((len(priors),) * 2, np.intp)
    for j in range(len(priors)):
        each = np.minimum(have[j], have) + np.minimum(lack[j], lack)
        shared[j], telling[j] = each.min(axis=1), each.argmin(axis=1)
    np.fill_diagonal(shared, 0)
    return shared, telling


def pair_errors(shared: Floats, priors: Floats) -> Floats:
    """The worst-case error of telling each two classes apart, if there were no others."""
    both = priors[:, None] + priors
    return np.divide(shared, both, out=np.zeros_like(shared), where=both > 0)


def matching_bound(shared: Floats, seconds: float = 10.0) -> float:
    """The most overlap among pairs that have no class in common."""
    from scipy.optimize import milp

    close = (-shared).argsort(axis=1).argsort(axis=1) < _PARTNERS
    one, other = np.nonzero(np.triu((close | close.T) & (shared > 0)))
    if not len(one):
        return 0.0
    ends = (np.concatenate([one, other]), np.tile(np.arange(len(one)), 2))
    found = milp(
        -shared[one, other] / shared.max(),
        constraints=(csr_array((np.ones(2 * len(one)), ends)), 0, 1),
        integrality=1,
        bounds=(0, 1),
        options={"mip_rel_gap": 0, "time_limit": seconds},
    )
    # Any matching is a lower bound, so one found at the time limit will do, or else one pair.
    return float(shared.max() if found.x is None else shared[one, other] @ found.x.round())


def similar_groups(table: Floats, priors: Floats, size: int) -> list[NDArray[np.intp]]:
    """The classes in runs of at most `size`, with the alike ones next to each other."""
    order = likeness_order(pair_errors(overlaps(table, priors)[0], priors))
    return np.array_split(order, -(-len(order) // size))


def likeness_order(errors: Floats) -> NDArray[np.intp]:
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(errors) < 3:
        return np.arange(len(errors))
    return leaves_list(linkage(1 - errors[np.triu_indices(len(errors), 1)], "average"))

"""How many of several independent events happen."""

import numpy as np

from adjudge.aggregate.arrays import Floats


def count_chances(chances: Floats, most: int | None = None) -> Floats:
    """The chance of each count, 0 to n, of the n events along the last axis.

    With `most`, counts stop there, and any far beyond it must be all but impossible.

    >>> count_chances(np.array([0.5, 0.2])).round(2).tolist()
    [0.4, 0.5, 0.1]
    """
    n = chances.shape[-1]
    most, reach = (n, n) if most is None else (most, max(most, min(n, 2 * most + 20)))
    return _from_transform(_factors(chances, reach).prod(axis=-2), most + 1)


def other_count_chances(chances: Floats) -> Floats:
    """For each of the n events, the chance of each count, 0 to n - 1, of the others."""
    factors = _factors(chances, chances.shape[-1])
    return _from_transform(factors.prod(axis=-2, keepdims=True) / factors, chances.shape[-1])


def _factors(chances: Floats, most: int) -> Floats:
    """Each event's generating function at an odd number of roots of unity, where none is zero."""
    size = (most + 1) | 1
    roots = np.exp(-2j * np.pi * np.arange(size // 2 + 1) / size)
    return 1 + chances[..., None] * (roots - 1)


def _from_transform(transform: Floats, n_counts: int) -> Floats:
    return np.fft.irfft(transform, 2 * transform.shape[-1] - 1)[..., :n_counts].clip(0)

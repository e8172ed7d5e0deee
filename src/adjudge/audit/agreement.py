"""How far raters agree beyond chance: Krippendorff's alpha, and Fleiss's and Cohen's kappa.

Each is 1 − observed / expected, where `observed` is the mean distance between two ratings of one
item and `expected` that between ratings of any items. The distance is 0 or 1 at the nominal level,
and otherwise the squared difference of the values or of their ranks. Alpha weighs an item by its
ratings, and kappa weighs the items equally. Items with one rating play no part.

The intervals are estimates, for other items like these rated by the same raters. They take the
variance from each item's influence on the ratio (Gwet, 2008), and the shape from a gamma
distribution (Fay and Feuer, 1997), so that a few items without a disagreement prove little.
"""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, triu
from scipy.special import gammaincinv

from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import numbered

Level = Literal["nominal", "ordinal", "interval"]


@dataclass(frozen=True)
class Coefficient:
    """1 is perfect agreement and 0 is chance. It is NaN where the ratings do not vary."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        if np.isnan(self.estimate):
            return "undefined"
        return f"{self.estimate:z.3f} ({self.low:z.3f} to {self.high:z.3f})"


@dataclass(frozen=True, eq=False)
class Ratings:
    """The item and the code of each rating.

    Attributes:
        values: For each code, its number. At the ordinal level they must rise with the code.

    Examples:
        >>> ratings = Ratings(np.repeat(np.arange(4), 2), np.array([0, 0, 1, 1, 1, 1, 0, 1]))
        >>> round(ratings.alpha().estimate, 3), round(ratings.kappa().estimate, 3)
        (0.533, 0.467)
    """

    items: Ints
    codes: Ints
    level: Level = "nominal"
    values: Floats | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        if self.level not in get_args(Level):
            raise InputError(f"`level` is {self.level!r}. Use 'nominal', 'ordinal' or 'interval'.")

    def alpha(self) -> Coefficient:
        """Krippendorff's alpha (Content Analysis, 2004, chapter 11)."""
        return self._overall(is_alpha=True)

    def kappa(self) -> Coefficient:
        """Fleiss's kappa (1971), with quadratic weights unless the level is nominal."""
        return self._overall(is_alpha=False)

    def alike(self, n_items: int) -> Floats:
        """For each item, the share of its pairs of ratings that are equal, or NaN."""
        item, _, count = self._cells(least=1)
        size = _sums(item, count, n_items)
        return _sums(item, count * (count - 1), n_items) / _positive(size * (size - 1))

    def by_code(self, n_codes: int) -> dict[str, Floats]:
        """Both coefficients for each code against all the others together."""
        item, code, count = self._cells()
        sizes = _sums(item, count)
        share, size = count / sizes[item], sizes[item]
        columns: dict[str, Floats] = {}
        # One more entry for each code stands for all the items that nobody gave it.
        group, share = np.append(code, np.arange(n_codes)), np.append(share, np.zeros(n_codes))
        observed = 2 * share * (1 - share) * np.append(size / (size - 1), np.ones(n_codes))
        for name, by_item in ("alpha", sizes), ("kappa", np.sign(sizes)):
            weight, square = (
                np.append(w[item], w.sum() - _sums(code, w[item], n_codes))
                for w in (by_item, by_item**2)
            )
            overall = (_sums(group, weight * share) / _positive(by_item.sum()))[group]
            expected = share + overall - 2 * share * overall
            n_ratings = np.full(n_codes, sizes.sum())
            terms = _Terms(group, weight, square, observed, expected, expected)
            columns |= _named(name, terms.coefficient(n_ratings, name == "alpha", self.confidence))
        return columns

    def by_pair(self, raters: Ints) -> dict[str, NDArray[Any]]:
        """For each two raters with an item in common: Cohen's kappa (1960, 1968), and alpha."""
        n_codes, n_raters = (int(each.max(initial=0)) + 1 for each in (self.codes, raters))
        choices, choice = numbered(raters * n_codes + self.codes)
        shape = int(self.items.max(initial=0)) + 1, max(len(choices), 1)
        hot = csr_array((np.ones(len(choice)), (self.items, choice)), shape)
        joint = triu(hot.T @ hot, 1, format="coo")
        (one, first), (other, second) = (np.divmod(choices[at], n_codes) for at in joint.coords)
        (pairs, pair), count = numbered(one * n_raters + other), joint.data
        n_shared = _sums(pair, count)
        columns: dict[str, NDArray[Any]] = {
            "first": pairs // n_raters,
            "second": pairs % n_raters,
            "shared": n_shared,
        }
        columns["alike"] = _sums(pair, count * (first == second)) / n_shared

        group, code, weight = np.tile(pair, 2), np.append(first, second), np.tile(count, 2)
        side = np.repeat([0, 1], len(pair))
        for name in "kappa", "alpha":
            values = self._values(group, code, weight, is_alpha=name == "alpha")
            # Cohen compares a rating with the other rater's, and Krippendorff with those of both.
            own, against = (2 * group + s for s in (side, 1 - side))
            own, against = (group, group) if name == "alpha" else (own, against)
            expected, differing = (
                _distances(own, against, code, weight, v).reshape(2, -1).mean(axis=0)
                for v in (values, None)
            )
            observed = first != second if values is None else np.subtract(*np.split(values, 2)) ** 2
            terms = _Terms(pair, count, count, observed * 1.0, expected, differing)
            found = terms.coefficient(2 * n_shared, name == "alpha", self.confidence)
            columns |= _named(name, found)
        return columns | {"shared": n_shared.astype(np.intp)}

    def _overall(self, *, is_alpha: bool) -> Coefficient:
        item, code, count = self._cells()
        if not len(item):
            return Coefficient(np.nan, np.nan, np.nan)
        item, whole = numbered(item)[1], np.zeros_like(item)
        size = _sums(item, count)
        weight, share = size if is_alpha else np.ones(len(size)), count / size[item]
        values = self._values(whole, code, count, is_alpha=is_alpha)
        observed, expected, differing = (
            _sums(item, share * _distances(group, group, code, share * weight[item], v))
            for group, v in ((item, values), (whole, values), (whole, None))
        )
        observed *= size / (size - 1)
        terms = _Terms(whole[: len(size)], weight, weight**2, observed, expected, differing)
        found = terms.coefficient(size.sum(keepdims=True), is_alpha, self.confidence)
        return Coefficient(*found[:, 0].tolist())

    def _cells(self, least: int = 2) -> tuple[Ints, Ints, Floats]:
        """Each item and code that occur together, and how often, for items with `least` ratings."""
        kept = np.bincount(self.items)[self.items] >= least
        n_codes = int(self.codes.max(initial=0)) + 1
        cells, cell = numbered(self.items[kept] * n_codes + self.codes[kept])
        return *np.divmod(cells, n_codes), np.bincount(cell).astype(float)

    def _values(self, group: Ints, code: Ints, count: Floats, *, is_alpha: bool) -> Floats | None:
        """The number for each entry. Ordinal alpha takes its mid-rank, and kappa its place."""
        if self.level == "nominal":
            return None
        if self.level == "interval" and self.values is not None:
            return self.values[code]
        if self.level == "interval" or not is_alpha:
            return code.astype(float)
        cell = numbered(group * (int(code.max(initial=0)) + 1) + code)[1]
        tied = _sums(cell, count)
        return (tied.cumsum() - tied / 2)[cell]


@dataclass(frozen=True, eq=False)
class _Terms:
    """What the items add to several coefficients. An entry may stand for many equal items.

    Attributes:
        group: The coefficient that each entry belongs to.
        weight, square: The sum of its items' weights, and of their squares.
        observed: The mean distance between the ratings of such an item.
        expected: That between its ratings and those of any item.
        differing: The same under the nominal distance.
    """

    group: Ints
    weight: Floats
    square: Floats
    observed: Floats
    expected: Floats
    differing: Floats

    def coefficient(self, n_ratings: Floats, is_alpha: bool, confidence: float) -> Floats:
        """The estimates, the low ends and the high ends, as 3 × groups."""
        group, total = self.group, _positive(_sums(self.group, self.weight))
        observed, expected, differing = (
            _sums(group, self.weight * each) / total
            for each in (self.observed, self.expected, self.differing)
        )
        differing = _positive(differing.round(12))
        expected = np.where(np.isnan(differing), np.nan, expected)
        ratio = observed / _positive(expected)
        surprise = self.observed - observed[group]
        influence = surprise - 2 * ratio[group] * (self.expected - expected[group])
        variance = _sums(group, self.square * influence**2) / (total * expected) ** 2
        if is_alpha:  # a rating is never paired with itself
            ratio = ratio * (1 - 1 / _positive(n_ratings))
        dissent = 2 / (n_ratings * differing)  # what one more dissenting rating would add
        tail, variance = alpha_of(confidence) / 2, variance + dissent**2
        most, least = _gamma(ratio + dissent, variance, 1 - tail), _gamma(ratio, variance, tail)
        return np.array([1 - ratio, np.minimum(np.maximum(1 - most, -1), 1 - ratio), 1 - least])


def _distances(
    own: Ints, against: Ints, code: Ints, weight: Floats, values: Floats | None
) -> Floats:
    """The mean distance from each entry to the entries whose `own` group is its `against`."""
    total = _sums(own, weight)
    if values is None:
        n_codes = int(code.max(initial=0)) + 1
        cells, cell = numbered(np.append(own * n_codes + code, against * n_codes + code))
        same = _sums(cell[: len(own)], weight, len(cells))[cell[len(own) :]]
        return 1 - same / total[against]
    mean = _sums(own, weight * values) / total
    variance = _sums(own, weight * (values - mean[own]) ** 2) / total
    return (values - mean[against]) ** 2 + variance[against]


def _gamma(mean: Floats, variance: Floats, chance: float) -> Floats:
    """A quantile of the gamma distribution with this mean and variance."""
    mean = np.maximum(mean, 1e-12)
    return gammaincinv(mean**2 / variance, chance) * variance / mean


def _sums(group: Ints, values: Floats, at_least: int = 0) -> Floats:
    return np.bincount(group, values, at_least).astype(float, copy=False)


def _positive(divisor: Floats) -> Floats:
    return np.where(divisor > 0, divisor, np.nan)


def _named(name: str, found: Floats) -> dict[str, Floats]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), found, strict=True))

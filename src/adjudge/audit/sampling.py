"""Whether the gold items look like a random sample, judged by their votes and their places.

Every trait that is compared is a yes or no for each item, defined without knowing which of the
compared items are gold. Under random sampling its count on the gold is hypergeometric, so each
comparison is exact, and Bonferroni's inequality joins them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.audit.exact import Counts, log_tails
from adjudge.losses.base import Floats
from adjudge.votes import Table

LEVEL = 0.01
MOST_ROWS = 5_000  # on either side; more would add time and hardly any power
CUTS = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97])
PLACE_CUTS = np.r_[1, 2, 3, 5:100:5, 97, 98, 99]  # percent of the rows

Names = Sequence[Any] | NDArray[Any]


@dataclass(frozen=True)
class Randomness:
    """The outcome of the test.

    Attributes:
        p_value: Under random sampling, it is this small with at most this chance.
        trait: Where the test is failed, a clause on what sets the gold items apart.
        shares: How many of the gold items have that trait, and how many of the rest.
        is_by_place: Whether that trait is their place in the table.
    """

    p_value: float
    trait: str = ""
    shares: tuple[float, float] = (0, 0)
    is_by_place: bool = False

    @property
    def hint(self) -> str:
        """Where only the places failed, a further remedy, to follow another sentence."""
        remedy = " If the rows of the table are in random order, say so with `shuffled`."
        return remedy if self.is_by_place else ""

    @property
    def difference(self) -> str:
        """A phrase on how the gold items stand out, or "" where the test is passed."""
        return self.between("the gold items", "the rest")

    def between(self, first: str, second: str) -> str:
        """That phrase, with other names for the two groups."""
        one, other = self.shares
        return self.trait and f"{self.trait} on {one:.0%} of {first} and on {other:.0%} of {second}"

    @property
    def passed(self) -> bool:
        return self.p_value > LEVEL


@dataclass(frozen=True)
class _Traits:
    """A family of traits: how many gold items have each, and how many of all the items."""

    in_gold: Counts
    in_all: Counts
    n_gold: int
    n_all: int
    share: float  # of the level
    describe: Callable[[int], str]


@dataclass(frozen=True)
class _Pool:
    """The stored votes of both tables, the gold items' first."""

    row: Counts
    column: Counts
    weight: Floats
    n_gold: int
    n_all: int
    n_classes: int

    def count(self, rows: Counts, traits: Counts) -> tuple[Counts, Counts, int, int]:
        """Tally the traits that the given rows, in rising order, have."""
        in_all = np.bincount(traits)
        in_gold = np.bincount(traits[: rows.searchsorted(self.n_gold)], minlength=len(in_all))
        return in_gold, in_all, self.n_gold, self.n_all


def randomness(
    gold: Table, rest: Table, *, sources: Names | None = None, classes: Names | None = None
) -> Randomness:
    """Test at the 1% level whether the votes on the gold items differ from those on the rest.

    `rest` holds the other items, or a random sample of them. `sources` and `classes` give the
    names to use in the phrase. Passing does not prove that the gold is random.
    """
    if not len(gold) or not len(rest):
        return Randomness(1.0)
    rng = np.random.default_rng(0)
    pool = _pool(_at_most(gold, rng), _at_most(rest, rng))
    if not len(pool.row):
        return Randomness(1.0)
    sources = range(gold.n_sources) if sources is None else sources
    classes = range(gold.n_classes) if classes is None else classes
    return _weigh(_plain_traits(pool, sources, classes), _learned_traits(pool, rng))


def random_places(places: Counts, n_items: int) -> Randomness:
    """Test whether the gold's places among `n_items` rows, counted from 0, crowd together.

    >>> random_places(np.arange(100), 1000).difference
    'the row is in the first 10% of the table on 100% of the gold items and on 0% of the rest'
    """
    n_before = PLACE_CUTS * n_items // 100
    traits = _Traits(
        np.sort(places).searchsorted(n_before),
        n_before,
        len(places),
        n_items,
        share=1,
        describe=lambda i: f"the row is in the first {PLACE_CUTS[i]}% of the table",
    )
    found = _weigh([traits], [])
    return replace(found, is_by_place=not found.passed)


def random_traits(traits: Mapping[str, NDArray[np.bool_]], n_gold: int) -> Randomness:
    """Test any traits, each a phrase and a flag for every item. The gold items come first."""
    flags, phrases = np.array(list(traits.values())), list(traits)
    counts = flags[:, :n_gold].sum(axis=1), flags.sum(axis=1), n_gold, flags.shape[1]
    return _weigh([_Traits(*counts, share=1, describe=phrases.__getitem__)], [])


def joint_test(tests: Sequence[tuple[Randomness, float]]) -> Randomness:
    """Join tests by Bonferroni's inequality, given each one's share of the level.

    The first that fails gives the reason.
    """
    scaled = [replace(test, p_value=min(test.p_value / share, 1)) for test, share in tests]
    p_value = min(test.p_value for test in scaled)
    return next((replace(t, p_value=p_value) for t in scaled if not t.passed), Randomness(p_value))


def _at_most(table: Table, rng: np.random.Generator) -> Table:
    if len(table) <= MOST_ROWS:
        return table
    return table.take(rng.choice(len(table), MOST_ROWS, replace=False))


def _pool(gold: Table, rest: Table) -> _Pool:
    top, bottom, n_all = gold.hot, rest.hot, len(gold) + len(rest)
    lengths = np.concatenate([np.diff(top.indptr), np.diff(bottom.indptr)])
    row = np.repeat(np.arange(n_all), lengths)
    column = np.concatenate([top.indices, bottom.indices], dtype=np.intp)
    weight = np.concatenate([top.data, bottom.data])
    return _Pool(row, column, weight, len(gold), n_all, gold.n_classes)


def _plain_traits(pool: _Pool, sources: Names, classes: Names) -> list[_Traits]:
    """What people select by: agreement, the leading class, and who voted or said what."""
    k, row = pool.n_classes, pool.row
    source = pool.column // k
    tally = csr_array((pool.weight, (row, pool.column - source * k)), (pool.n_all, k)).tocoo()
    np.maximum.at(lead := np.zeros(pool.n_all), tally.row, tally.data)
    n_votes = np.rint(np.bincount(row, pool.weight, pool.n_all))
    leads = (tally.data == lead[tally.row]) & (tally.data > 0)
    leading_rows, leading = tally.row[leads], tally.col[leads]
    agreement = np.round(lead / np.maximum(n_votes, 1), 6)
    cast = np.diff(row * len(sources) + source, prepend=-1) > 0  # a soft vote has many entries
    firm = pool.weight > 0.5
    is_gold = np.arange(pool.n_all) < pool.n_gold

    def agree(cut: float) -> str:
        if cut == 1:
            return "the votes are unanimous"
        return f"at least {int(100 * cut)}% of the votes agree"

    def says(column: int) -> str:
        return f"source {sources[column // k]} says {classes[column % k]}"

    return [
        _cut(agreement, is_gold, 0.25, agree),
        _Traits(*pool.count(leading_rows, leading), 0.25, lambda c: f"class {classes[c]} leads"),
        _cut(n_votes, is_gold, 0.05, lambda cut: f"{cut:g} or more sources vote"),
        _Traits(*pool.count(row[cast], source[cast]), 0.1, lambda j: f"source {sources[j]} votes"),
        _Traits(*pool.count(row[firm], pool.column[firm]), 0.15, says),
    ]


def _learned_traits(pool: _Pool, rng: np.random.Generator) -> list[_Traits]:
    """Catch a difference that is spread thinly over many sources.

    Each half of the items shows which votes go with being gold, and the other half is tested for
    them. Given the first half, the gold in the second is still a uniform sample of it.
    """
    is_gold = np.arange(pool.n_all) < pool.n_gold
    half = np.concatenate([rng.permutation(n) % 2 for n in (pool.n_gold, pool.n_all - pool.n_gold)])
    column = pool.column * 2 + half[pool.row]
    width = (pool.column.max() // pool.n_classes + 1) * pool.n_classes * 2
    end = pool.row.searchsorted(pool.n_gold)
    shape, rate = (-1, pool.n_classes, 2), pool.n_gold / pool.n_all
    in_all = np.bincount(column, pool.weight, width).reshape(shape)
    excess = np.bincount(column[:end], pool.weight[:end], width).reshape(shape) - rate * in_all
    # Sparse sources repeat as voters far more often than they repeat a vote.
    by_source = excess.sum(1, keepdims=True) / (in_all.sum(1, keepdims=True) + 1 / rate)
    weights = (excess / (in_all + 1 / rate) + by_source).ravel()
    score = np.bincount(pool.row, weights[column ^ 1] * pool.weight, pool.n_all)
    phrase = "a certain mix of sources and votes occurs"
    sides = (half == 0, half == 1)
    return [_cut(score[side], is_gold[side], 0.1, lambda _: phrase) for side in sides if side.any()]


def _cut(
    values: Floats, is_gold: NDArray[np.bool_], share: float, describe: Callable[[float], str]
) -> _Traits:
    """The traits "at least this much", at the values on either side of each of a few quantiles."""
    ordered, gold = np.sort(values), np.sort(values[is_gold])
    quantiles = ordered[(CUTS * len(ordered)).astype(int)]
    above = np.minimum(ordered.searchsorted(quantiles, "right"), len(ordered) - 1)
    # The value just above a large tie is a natural cut, which every quantile may miss.
    large = above - ordered.searchsorted(quantiles) > CUTS[0] * len(ordered)
    cuts = np.unique(np.concatenate([quantiles, ordered[above[large]]]))
    in_gold, in_all = len(gold) - gold.searchsorted(cuts), len(ordered) - ordered.searchsorted(cuts)
    return _Traits(in_gold, in_all, len(gold), len(ordered), share, lambda i: describe(cuts[i]))


def _weigh(plain: list[_Traits], learned: list[_Traits]) -> Randomness:
    """Share the level among the traits, by how evenly each splits the items, and take the worst."""
    families = plain + learned
    family = np.repeat(np.arange(len(families)), [len(f.in_all) for f in families])
    in_gold = np.concatenate([f.in_gold for f in families])
    in_all = np.concatenate([f.in_all for f in families])
    n_gold, n_all = np.array([(f.n_gold, f.n_all) for f in families])[family].T
    minority = np.minimum(in_all, n_all - in_all)
    live = np.flatnonzero(minority)
    if not len(live):
        return Randomness(1.0)
    totals = np.bincount(family, minority, len(families))
    shares = np.array([f.share for f in families]) * (totals > 0)
    weights = (shares / shares.sum())[family[live]] * minority[live] / totals[family[live]]
    tails = log_tails(in_gold[live], n_gold[live], in_all[live], n_all[live])
    adjusted = tails - np.log(weights / 2)  # a count can stray either way
    outcome = Randomness(float(np.exp(min(adjusted.min(), 0))))
    if outcome.passed:
        return outcome
    # The learned traits explain least, so a plain one is reported if any fails.
    clear = (family[live] < len(plain)) & (adjusted <= np.log(LEVEL))
    i = live[np.where(clear, adjusted, np.inf).argmin() if clear.any() else adjusted.argmin()]
    trait = families[family[i]].describe(i - family.searchsorted(family[i]))
    on_gold, on_rest = in_gold[i] / n_gold[i], (in_all[i] - in_gold[i]) / (n_all[i] - n_gold[i])
    return Randomness(outcome.p_value, trait, (float(on_gold), float(on_rest)))

"""What the network is told about a table: classical statistics of each source and class.

None depends on the order of items, sources or classes. Every array may have leading axes, so that
training can treat a batch of tables at once. Below, m counts the sources and k the classes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adjudge.aggregate.arrays import Floats, diagonal_tables, normalised
from adjudge.aggregate.confusions import DawidSkene, estimate_confusions, fit_dawid_skene
from adjudge.aggregate.dependence import Agreement, Pairs
from adjudge.aggregate.sample import Sample

_LIMIT = 6.0  # on every feature, so that no table lies far outside those of training
_MANY_CLASSES = 30  # the most in training
_RIDGE = 0.5  # added to the correlations before they are inverted


class Rows(Protocol):
    """Distinct rows of votes, as `Sample` holds them."""

    counts: Floats

    def count(self, belief: Floats) -> Floats: ...

    def score(self, tables: Floats) -> Floats: ...


class Margins(NamedTuple):
    """What the votes show before any belief about the items."""

    used: Floats  # m × k: how often each vote was cast
    purity: Floats  # m × k: 1 for hard votes, and 1 / s for votes that name s classes
    n_items: Floats  # 1 × 1
    is_rule: NDArray[np.bool_]  # m
    busy: NDArray[np.intp]  # the sources that `pairs` covers, with no leading axes
    pairs: Pairs
    places: Floats  # k: the classes on a line, where those confused with each other lie close


class Summary(NamedTuple):
    """All about a sample that stays the same from step to step."""

    margins: Margins
    features: Floats  # m × k × features
    dawid_skene: DawidSkene
    balance: Floats  # k: a first guess at the share of each class
    misfit: Floats  # 1: the typical correlation that Dawid–Skene leaves unexplained


class Inputs(NamedTuple):
    """What one step of the network reads, and the directions in which it can move the model."""

    features: Floats  # m × k × features
    tables: Floats  # m × votes × directions × k
    silences: Floats  # m × directions × k: what a source adds where it does not vote
    offsets: Floats  # directions × k
    posterior: Floats  # m × votes × k: the belief in the items that got each vote


def summarise(sample: Sample) -> Summary:
    agreement, k = Agreement(sample), sample.n_classes
    used, n = sample.used, sample.n_items
    margins = Margins(
        used,
        (sample.squares + 1e-6) / (used + 1e-6),
        np.full((1, 1), float(n)),
        sample.is_rule,
        agreement.sources,
        agreement.pairs,
        sample.class_scale,
    )
    discount = agreement.weights_before_belief()
    tallies = sample.score(diagonal_tables(discount, k))
    shares = normalised(discount @ used + 1)
    start = sample.first_belief(discount)
    fit = fit_dawid_skene(sample, agreement, discount, start)

    # How many votes of other sources go with a vote and against it, beside what chance would give.
    together = sample.count(tallies)
    own = discount[:, None] * sample.squares
    support = np.einsum("jcc->jc", together) - own
    dissent = together.sum(axis=2) - support - discount[:, None] * used
    others = (discount @ used - discount[:, None] * used) / n
    expected = used * others, used * (others.sum(axis=1, keepdims=True) - others)
    support, dissent = np.maximum(support, 0), np.maximum(dissent, 0)

    cast, n_silent = sample.cast[:, None], sample.counts @ (np.diff(sample.hot.indptr) == 0)
    confused = np.einsum("jvc->vc", together) * (1 - np.eye(k))
    confused /= np.sqrt(np.outer(shares, shares))
    gaps = (margins.places[:, None] - margins.places) ** 2
    sizes = [belief @ sample.counts for belief in (start, fit.belief)]
    counts = sample.count(fit.belief)
    left = _correlation(margins, counts, sizes[1])
    test = agreement.test_independence(left)
    features: list[ArrayLike] = [
        sample.is_rule[:, None],
        np.log(margins.purity),
        np.log(min(k, _MANY_CLASSES) / 2),
        k == 2,
        np.log(sample.votes_per_item),
        np.log(fit.weights @ sample.cast / n + 0.1),
        n / (n + 500),
        n_silent / n,
        n_silent > 0,
        used.sum(axis=0) == 0,
        cast / n,
        np.log(cast / n + 1e-3) / 3,
        np.log((cast + 1) / (sample.cast @ sample.cast / (cast.sum() + 1) + 1)) / 2,
        cast / (cast + 10),
        cast / (cast + 200),
        used / (used + 3),
        used / (used + 50),
        np.log((used + 2 * shares) / (cast + 2) / shares + 0.01),
        np.log(used / n / shares + 0.01) / 2,
        np.log(k * shares),
        np.log(discount)[:, None],
        np.log(fit.weights)[:, None],
        np.log((support + 1) / (expected[0] + 1)),
        np.log((dissent + 1) / (expected[1] + 1)),
        np.log((support + 1) / (dissent + 1)) / 2,
        np.log((support + dissent + 0.5) / (used + 1)) / 2,
        np.vdot(confused, gaps) / (confused.sum() + 1e-9) / 2,
        margins.places**2 / 2,
        np.abs(fit.belief - start).sum(axis=0) @ sample.counts / n,
        np.log((1 - fit.belief.max(axis=0)) @ sample.counts / n + 0.003) / 2,
        np.log((1 - start.max(axis=0)) @ sample.counts / n + 0.01) / 2,
        *_skill(margins, sample.count(start), sizes[0]),
        *_skill(margins, counts, sizes[1]),
        *_dependence(margins, agreement.raw_correlation()),
        *_dependence(margins, left),
        np.log(test.chi_square) / 2,
        np.log1p(test.pairs_per_source),
    ]
    return Summary(
        margins,
        _side_by_side(features, used.shape),
        fit,
        normalised(sizes[0] + 1),
        np.array([test.misfit]),
    )


def describe(summary: Summary, rows: Rows, belief: Floats, given: Floats) -> Inputs:
    """The inputs without gold, from a k × rows belief and the `given` balance, or zeros."""
    return _Step(summary, rows, belief, given).inputs()


def describe_with_gold(
    summary: Summary,
    rows: Rows,
    belief: Floats,
    given: Floats,
    gold: Rows,
    answers: Floats,
    on_gold: Floats,
) -> Inputs:
    """The same with gold.

    `answers` is k × gold rows, the share of each row's answers. `on_gold` is opinions × k × gold
    rows: the log-probabilities of the model, and then of each of its parts.
    """
    margins, weight = summary.margins, gold.counts[..., None, :]
    k, proba = answers.shape[-2], np.exp(on_gold[..., 0, :, :])
    residual, doubt = answers - proba, proba * (1 - proba)
    totals = gold.count(np.concatenate([residual, doubt, answers], axis=-2))
    slope, bend, seen = totals[..., :k], totals[..., k : 2 * k], totals[..., 2 * k :]
    class_slope, class_bend, sizes = (
        (x * weight).sum(axis=-1)[..., None, :] for x in (residual, doubt, answers)
    )
    step = _Step(summary, rows, belief, given, slope, class_slope[..., 0, :])

    n_gold, n_seen = sizes.sum(axis=-1, keepdims=True), np.einsum("...c->...", seen)
    n_cast, hits = n_seen.sum(axis=-1, keepdims=True), _diagonal(seen) / margins.purity
    n_hits = np.minimum(hits.sum(axis=-1, keepdims=True), n_cast)
    usual = (n_hits.sum(axis=-2, keepdims=True) + 1) / (n_cast.sum(axis=-2, keepdims=True) + 2)
    own_slope, own_bend = _diagonal(slope), _diagonal(bend)
    source_slope, source_bend = (x.sum(axis=-1, keepdims=True) for x in (own_slope, own_bend))
    score = source_slope / np.sqrt(source_bend + 1)
    column_slope, column_bend = (np.einsum("...vc->...c", x) for x in (slope, bend))

    # Along the line of the classes: do the answers lie to one side, and whose votes lead there?
    places = margins.places[..., None, :]
    shift = slope @ places[..., None] / (bend @ places[..., None] ** 2 + 3)
    centre = places @ proba
    spread = ((places**2 @ proba - centre**2) * weight).sum(axis=-1, keepdims=True)
    class_shift = class_slope @ places.mT / (spread + 2)
    near = np.einsum("...vc,...vc->...", slope, step.nearness)[..., None]
    near_score = near / np.sqrt(spread * n_cast / (n_gold + 1) + 1)

    # The score test for giving each part of the model more weight.
    centred = on_gold - (on_gold * proba[..., None, :, :]).sum(axis=-2, keepdims=True)
    gains = (centred * (residual * weight)[..., None, :, :]).sum(axis=(-2, -1))
    information = (centred**2 * (proba * weight)[..., None, :, :]).sum(axis=(-2, -1))
    tests = np.concatenate([gains / np.sqrt(information + 2) / 2, gains / (information + 4)], -1)

    pooled_slope, pooled_bend = (x.sum(axis=-3, keepdims=True) for x in (slope, bend))
    per_item = (n_cast.sum(axis=-2, keepdims=True) / (n_gold + 1))[..., None] + 0.5
    by_gold = (seen + 3 * step.posterior) / (n_seen[..., None] + 3)
    features = [
        n_gold / (n_gold + 15),
        n_gold / (n_gold + 150),
        n_cast / (n_cast + 10),
        n_seen / (n_seen + 5),
        np.log((sizes + 3 * step.balance) / (n_gold + 3) / step.balance),
        np.log(k * (sizes + 1) / (n_gold + k)),
        np.log((class_bend.sum(axis=-1, keepdims=True) + 0.5) / (n_gold + 2)),
        class_slope / (class_bend + 2),
        class_slope / np.sqrt(class_bend + 1) / 2,
        _logit(usual),
        2 * (_logit((n_hits + 6 * usual) / (n_cast + 6)) - _logit(usual)),
        _logit(_diagonal(by_gold)) / 2,
        np.log((_diagonal(by_gold) + 0.02) / (_diagonal(step.posterior) + 0.02)),
        source_slope / (source_bend + 2),
        score / 2,
        _decorrelated(margins, step.correlation, score),
        own_slope / (own_bend + 2),
        own_slope / np.sqrt(own_bend + 1) / 2,
        column_slope / (column_bend + 2),
        near_score / 2,
        class_shift**2,
        *np.moveaxis(tests, -1, 0)[..., None, None],
    ]
    discount = summary.dawid_skene.weights[..., None, None]
    tables = [
        discount * slope / (bend + 2),
        pooled_slope / (pooled_bend + 2 * per_item) / per_item,
        discount * np.log((by_gold + 0.02 / k) / (step.posterior + 0.02 / k)),
        shift * places[..., None, :] / per_item,
    ]
    offsets = [class_slope / (class_bend + 2), class_shift * places, features[4]]
    return step.inputs(features, tables, offsets)


class _Step:
    """The statistics of one belief. Gold moves the counts by its residuals."""

    def __init__(
        self,
        summary: Summary,
        rows: Rows,
        belief: Floats,
        given: Floats,
        slope: Floats | float = 0.0,
        class_slope: Floats | float = 0.0,
    ) -> None:
        self.summary, self.given, k = summary, given[..., None, :], belief.shape[-2]
        margins, doubt, weight = summary.margins, belief * (1 - belief), rows.counts[..., None]
        totals = rows.count(np.concatenate([belief, doubt], axis=-2))
        sizes, self.doubt = (belief @ weight)[..., 0], _diagonal(totals[..., k:])
        self.class_doubt = (doubt @ weight).mT / margins.n_items
        self.correlation = _correlation(margins, totals[..., :k], sizes)
        self.counts = np.maximum(totals[..., :k] + slope, 0)
        self.sizes = np.maximum(sizes + class_slope, 0)
        self.balance = normalised(self.sizes + 1, axis=-1)[..., None, :]
        self.posterior = normalised(self.counts + 2 * self.balance[..., None, :], axis=-1)
        places = margins.places[..., None, :]
        self.nearness = -((places.mT - places)[..., None, :, :] ** 2) / 2

    def inputs(
        self,
        features: list[Floats] | None = None,
        tables: list[Floats] | None = None,
        offsets: list[Floats] | None = None,
    ) -> Inputs:
        margins, fit, balance = self.summary.margins, self.summary.dawid_skene, self.balance
        used, k = margins.used, balance.shape[-1]
        found = estimate_confusions(self.counts, self.sizes, margins.is_rule)
        is_given = self.given.sum(axis=-1, keepdims=True) > 0
        wanted = np.where(is_given, self.given + 1e-4, balance)
        misfit = np.log(wanted / balance)
        newton = np.clip((wanted - balance) / (self.class_doubt + 0.05 * balance), -3, 3)
        by_rating, rating_features = _ratings(margins, self.counts, found.common)
        all_features = [
            *rating_features,
            *_skill(margins, self.counts, self.sizes),
            *_dependence(margins, self.correlation),
            4 * self.doubt / (used + 1),
            self.class_doubt / balance,
            np.log(self.class_doubt.sum(axis=-1, keepdims=True) + 0.01) / 2,
            found.firing / 2,
            found.silence,
            is_given,
            misfit,
            newton,
            *(features or []),
        ]
        discount = fit.weights[..., None, None]
        all_tables = [
            discount * np.eye(k) / margins.purity[..., None],
            discount * found.own,
            discount * found.common,
            discount * np.log(self.posterior / balance[..., None, :] + 0.1),
            discount * self.nearness,
            discount * by_rating,
            fit.tables,
            *(tables or []),
        ]
        all_offsets = [np.log(balance), misfit, newton, fit.offset[..., None, :], *(offsets or [])]
        silences = [discount[..., 0] * part for part in (found.firing, found.silence)]
        return Inputs(
            _side_by_side(all_features, used.shape),
            _directions(all_tables, self.counts.shape),
            _directions(silences, used.shape),
            _directions(all_offsets, balance.shape)[..., 0, :, :],
            self.posterior.astype(np.float32),
        )


def _skill(margins: Margins, counts: Floats, sizes: Floats) -> list[Floats]:
    """Accuracy, precision, recall and their like, were the belief behind `counts` right."""
    used, balance = margins.used, normalised(sizes + 1, axis=-1)[..., None, :]
    cast, seen = used.sum(axis=-1, keepdims=True), np.einsum("...vc->...c", counts)
    exact = _diagonal(counts)
    hits = np.minimum(exact / margins.purity, used)
    n_hits = hits.sum(axis=-1, keepdims=True)
    usual = (n_hits.sum(axis=-2, keepdims=True) + 1) / (cast.sum(axis=-2, keepdims=True) + 2)
    accuracy = (n_hits + 4 * usual) / (cast + 4)
    precision, recall = (hits + 2 * accuracy) / (used + 2), (exact + 2 * accuracy) / (seen + 2)
    alarms = (np.maximum(used - exact, 0) + 0.3) / (np.maximum(cast - seen, 0) + 2)
    return [
        _logit(usual) / 2,
        2 * (_logit(accuracy) - _logit(usual)),
        _logit(precision) / 2,
        (_logit(precision) - _logit(balance)) / 2,
        _logit(recall) / 2,
        np.log(recall / alarms + 0.01) / 2,
        np.log((used + 1) / (seen + 1)),
        np.log(balance * balance.shape[-1]),
    ]


def _correlation(margins: Margins, counts: Floats, sizes: Floats) -> Floats:
    return margins.pairs.correlation(counts[..., margins.busy, :, :], sizes)


def _dependence(margins: Margins, correlation: Floats) -> list[Floats]:
    """How much of each source the others repeat, by the correlations among the busy sources."""
    others = 1 - np.eye(len(margins.busy), dtype=np.float32)
    apart, overlap = correlation * others, margins.pairs.both * others
    alike, n_met = np.maximum(apart, 0), overlap.sum(axis=-1) + 5
    squares = apart * apart
    columns = [
        np.log1p(alike.sum(axis=-1)),
        np.log1p((alike * alike).sum(axis=-1)),
        2 * alike.max(axis=-1, initial=0),
        4 * (apart * overlap).sum(axis=-1) / n_met,
        np.log((squares * overlap).sum(axis=-1) / n_met + 1e-4) / 3 + 2,
    ]
    ones = np.ones((*margins.used.shape[:-1], 1))
    spread = np.zeros((len(columns), *ones.shape))
    spread[..., margins.busy, 0] = columns
    return [*spread, 2 * _decorrelated(margins, correlation, ones)]


def _decorrelated(margins: Margins, correlation: Floats, values: Floats) -> Floats:
    """The m × 1 values, less what correlated sources repeat: generalised least squares."""
    eye, solved = np.eye(len(margins.busy)), values / (1 + _RIDGE)
    # Correlations measured on different items need not fit together, so the system is squared.
    system = np.clip(correlation, -1, 1) * (1 - eye) + (1 + _RIDGE) * eye
    right = system @ values[..., margins.busy, :]
    solved[..., margins.busy, :] = np.linalg.solve(system @ system + 0.1 * eye, right)
    return solved


def _ratings(margins: Margins, counts: Floats, common: Floats) -> tuple[Floats, list[Floats]]:
    """Log-likelihoods if a vote is the class's place plus the source's bias and Gaussian noise.

    The features say how noisy and biased each source is, and how well this story fits.
    """
    places = margins.places[..., None, None, :]
    gaps, cast = places.mT - places, margins.used.sum(axis=-1, keepdims=True)
    first, second = (np.einsum("...vc,...vc->...", counts, gaps**p)[..., None] for p in (1, 2))
    total, bias = cast.sum(axis=-2, keepdims=True) + 1, first / (cast + 8)
    scatter = np.maximum(second - bias * first, 0)
    usual = scatter.sum(axis=-2, keepdims=True) / total + 0.02
    variance = (scatter + 6 * usual) / (cast + 6)
    tables = -((gaps - bias[..., None]) ** 2) / (2 * variance[..., None] + 0.1)
    chances = np.exp(tables) + 0.01
    fitted = np.log(chances / np.einsum("...vc->...c", chances)[..., None, :])
    gain = np.einsum("...jvc,...jvc->...", counts, fitted - common)[..., None, None] / total
    features = [np.log(usual) / 2, np.log(variance / usual), 2 * np.abs(bias), 4 * gain]
    return np.log(np.exp(tables) + 1e-3), features


def _diagonal(tables: Floats) -> Floats:
    return tables.diagonal(axis1=-2, axis2=-1)


def _logit(chance: Floats) -> Floats:
    return np.log((chance + 0.003) / (np.maximum(1 - chance, 0) + 0.003))


def _side_by_side(parts: Sequence[ArrayLike], shape: tuple[int, ...]) -> Floats:
    """The parts, each broadcast to the shape, along a new last axis."""
    joined = np.empty((len(parts), *shape), np.float32)
    for place, part in enumerate(parts):
        joined[place] = part
    return np.ascontiguousarray(np.moveaxis(joined.clip(-_LIMIT, _LIMIT, out=joined), 0, -1))


def _directions(parts: list[Floats], shape: tuple[int, ...]) -> Floats:
    """The same along the axis before the classes, each with a mean of zero over the classes."""
    joined, k = np.empty((*shape[:-1], len(parts), shape[-1]), np.float32), shape[-1]
    for place, part in enumerate(parts):
        joined[..., place, :] = part
    centring = (np.eye(k) - 1 / k).astype(np.float32)
    return (joined.reshape(-1, k) @ centring).reshape(joined.shape)

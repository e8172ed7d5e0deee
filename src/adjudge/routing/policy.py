"""Ask the source whose vote is worth most for its price, until none is worth enough."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from adjudge.aggregate.arrays import Floats, normalised
from adjudge.aggregate.protocol import Predictor
from adjudge.errors import InputError
from adjudge.losses import ClassLoss
from adjudge.losses.base import Ints
from adjudge.routing.mixture import VoteMixture, fit_mixture
from adjudge.routing.value import Mask, VoteValue, has_voted
from adjudge.votes import DenseTable, Table

Ask = Callable[[Ints, Ints], Ints]  # from rows and sources to class codes, with -1 for no vote
_REPLAYED_VOTES = 12_000
_LEAST_SHARE = 0.05
_LEAST_VALUE = 1e-4  # of the first vote's: the replay goes no further


@dataclass(frozen=True, eq=False)
class Policy:
    """Which votes to buy, and what they mean.

    Attributes:
        model: The label model, which has `model_share` of the say beside the mixture. It reads a
            few votes well only as far as it was fitted on items that lack the others.
        threshold: The least value for its price at which a vote is bought.
        curve: Points × 3, estimated on the table that it was fitted on: a threshold, the mean price
            of an item, and the mean loss beyond that with all the votes.
        full_price: The mean price of an item in that table.
        full_risk: The estimated mean loss there.
    """

    mixture: VoteMixture
    model: Predictor | None
    model_share: float
    prices: Floats
    threshold: float
    curve: Floats
    full_price: float
    full_risk: float

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        return self.posterior(table)[1]

    def posterior(self, table: Table, excluded: Mask | None = None) -> tuple[Floats, Floats]:
        """The weights of the components, and the probabilities of the classes."""
        weights = self.mixture.posterior(table, excluded)
        proba = normalised(weights.astype(float) @ self.mixture.proba, axis=1)
        if self.model is None:
            return weights, proba
        proba += self.model_share * (self.model.predict_proba(table) - proba)
        return self.mixture.reweighted(weights, proba), proba

    def collect(self, loss: ClassLoss, askable: Mask, ask: Ask) -> DenseTable:
        """The votes that it buys for some items, of which `askable` says who may be asked."""
        codes = np.full(askable.shape, -1)
        for _ in self.rounds(loss, codes, askable, ask):
            pass
        return DenseTable(codes, self.mixture.proba.shape[1])

    def rounds(
        self, loss: ClassLoss, codes: Ints, askable: Mask, ask: Ask, excluded: Mask | None = None
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Add votes to `codes`, and give each round's rows, sources and values for the price."""
        value, k = VoteValue(self.mixture, loss, self.prices), self.mixture.proba.shape[1]
        rows, askable = np.arange(len(codes)), askable.copy()
        # Items with the same history share their next step, unless each has its own exclusions.
        states = DenseTable(askable - np.int8(1), 1).distinct()[1] if excluded is None else rows
        while len(rows):
            first, states = np.unique(states, return_index=True, return_inverse=True)[1:]
            some = rows[first]
            table = DenseTable(codes[some], k)
            weights = self.posterior(table, None if excluded is None else excluded[some])[0]
            ratios = value.per_price(weights, askable[some])
            best = ratios.max(axis=1)
            best[(best >= 0) & (codes[some].max(axis=1) < 0)] = np.inf  # no label without a vote
            goes_on = (best >= self.threshold)[states]
            rows, states = rows[goes_on], states[goes_on]
            if len(rows):
                sources = ratios.argmax(axis=1)[states]
                codes[rows, sources], askable[rows, sources] = ask(rows, sources), False
                yield rows, sources, best[states]
                states = states * (k + 1) + codes[rows, sources] + 1


def fit_policy(
    table: Table,
    model: Predictor,
    loss: ClassLoss,
    prices: Floats,
    budget: float | None,
    tolerance: float,
    seed: int,
) -> tuple[Policy, DenseTable]:
    """The policy for items like these, which are in random order, and its votes on some of them."""
    proba, usable = model.predict_proba(table), np.isfinite(prices)
    mixture, origins = fit_mixture(table, proba, seed)
    share = 1 - table.n_votes / (len(table) * table.n_sources)
    rows = np.arange(min(len(table), max(_REPLAYED_VOTES * len(table) // table.n_votes, 300)))
    some = table.take(rows)
    cast = has_voted(some)
    soft = some.hot.toarray().reshape(*cast.shape, -1)
    votes, risks = soft.argmax(axis=2), loss.risks(proba[rows])
    first = VoteValue(mixture, loss, prices).per_price(mixture.weights[None], usable[None])[0]
    policy = Policy(
        mixture,
        model if share > _LEAST_SHARE else None,
        share,
        prices,
        threshold=_LEAST_VALUE * float(first[prices == prices[usable].max()].max(initial=0)),
        curve=np.empty((0, 3)),
        full_price=float(cast[:, usable].mean(axis=0) @ prices[usable]),
        full_risk=float(risks.min(axis=1).mean()),
    )

    def ask(rows: Ints, sources: Ints) -> Ints:
        return votes[rows, sources]

    regrets = risks - risks.min(axis=1, keepdims=True)
    curve = _curve(policy, loss, cast, ask, regrets, excluded=rows[:, None] == origins)
    thresholds, spent, extra = curve.T
    if budget is None:
        point = np.argmax(extra <= extra.min() + tolerance * abs(policy.full_risk))
    elif (point := np.count_nonzero(spent <= budget * (1 + 1e-9)) - 1) < 0:
        raise InputError(
            f"`budget` is {budget:g}, but the first vote on an item costs {spent[0]:.6g}. It is "
            "the mean price of one item: raise it."
        )
    policy = replace(policy, threshold=float(thresholds[point]), curve=curve)
    return policy, policy.collect(loss, cast, ask)


def _curve(
    policy: Policy, loss: ClassLoss, askable: Mask, ask: Ask, regrets: Floats, excluded: Mask
) -> Floats:
    """Replay items, each without its own components, and total what every threshold would do."""
    n, k = len(askable), policy.mixture.proba.shape[1]
    codes, lowest, regret = np.full(askable.shape, -1), np.full(n, np.inf), np.zeros(n)
    steps = [np.array([[np.inf, 0, 0]])]
    for rows, sources, ratios in policy.rounds(loss, codes, askable, ask, excluded):
        # An item stops at its first vote below the threshold, whatever later ones would be worth.
        lowest[rows] = np.minimum(lowest[rows], ratios)
        proba = policy.posterior(DenseTable(codes[rows], k), excluded[rows])[1]
        now = regrets[rows, loss.decide(proba)]
        steps.append(np.column_stack([lowest[rows], policy.prices[sources], now - regret[rows]]))
        regret[rows] = now
    ratios, prices, changes = np.concatenate(steps).T
    # Levels on a log scale keep together the items whose values differ only by their exclusions.
    levels, level = np.unique(
        -np.exp2(np.floor(8 * np.log2(ratios + 1e-300)) / 8), return_inverse=True
    )
    totals = (np.bincount(level, column).cumsum() / n for column in (prices, changes))
    return np.column_stack([-levels, *totals])

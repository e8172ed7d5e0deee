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
_REPLAYED_VOTES, _FOLDS = 12_000, 4
_LEAST_VALUE = 1e-4  # of the first vote's: the replay goes no further


@dataclass(frozen=True, eq=False)
class Policy:
    """Which votes to buy, and what they mean.

    Attributes:
        model: The label model, whose probabilities are averaged with the mixture's.
        model_share: Its weight: a half, and more as far as the items that it was fitted on lacked
            votes, as routed items do.
        threshold: The least value for its price at which a vote is bought.
        curve: Points × 3, estimated on the table that it was fitted on: a threshold, the mean price
            of an item, and the mean loss beyond that with all the votes.
        full_price: The mean price of an item in that table.
        full_risk: The estimated mean loss there.
    """

    mixture: VoteMixture
    model: Predictor
    model_share: float
    prices: Floats
    threshold: float
    curve: Floats
    full_price: float
    full_risk: float

    @property
    def n_classes(self) -> int:
        return self.mixture.proba.shape[1]

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        return self.posterior(table)[1]

    def posterior(self, table: Table) -> tuple[Floats, Floats]:
        """The weights of the components, and the probabilities of the classes."""
        weights = self.mixture.posterior(table)
        proba = normalised(weights.astype(float) @ self.mixture.proba, axis=1)
        proba += self.model_share * (self.model.predict_proba(table) - proba)
        return self.mixture.reweighted(weights, proba), proba

    def collect(self, loss: ClassLoss, askable: Mask, ask: Ask) -> DenseTable:
        """The votes that it buys for some items, of which `askable` says who may be asked."""
        codes = np.full(askable.shape, -1)
        for _ in self.rounds(loss, codes, askable, ask):
            pass
        return DenseTable(codes, self.n_classes)

    def rounds(
        self, loss: ClassLoss, codes: Ints, askable: Mask, ask: Ask
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Add votes to `codes`, and give each round's rows, sources and values for the price."""
        value, k = VoteValue(self.mixture, loss, self.prices), self.n_classes
        rows, askable = np.arange(len(codes)), askable.copy()
        # Items with the same history share their next step.
        states = DenseTable(askable - np.int8(1), 1).distinct()[1]
        while len(rows):
            first, states = np.unique(states, return_index=True, return_inverse=True)[1:]
            some = rows[first]
            weights = self.posterior(DenseTable(codes[some], k))[0]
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
    mixture = fit_mixture(table, proba, seed)
    rows = np.arange(min(len(table), max(_REPLAYED_VOTES * len(table) // table.n_votes, 300)))
    cast, risks = has_voted(table.take(rows)), loss.risks(proba[rows])
    votes = table.take(rows).hot.toarray().reshape(*cast.shape, -1).argmax(axis=2)
    first = VoteValue(mixture, loss, prices).per_price(mixture.weights[None], usable[None])[0]
    policy = Policy(
        mixture,
        model,
        model_share=1 - table.n_votes / (len(table) * table.n_sources) / 2,
        prices=prices,
        threshold=_LEAST_VALUE * float(first[prices == prices[usable].max()].max(initial=0)),
        curve=np.empty((0, 3)),
        full_price=float(cast[:, usable].mean(axis=0) @ prices[usable]),
        full_risk=float(risks.min(axis=1).mean()),
    )
    steps: list[Floats] = []
    for fold in np.array_split(rows, _FOLDS):
        others = np.delete(np.arange(len(table)), fold)
        unseen = replace(policy, mixture=fit_mixture(table.take(others), proba[others], seed))
        steps += _replay(unseen, loss, cast[fold], votes[fold], risks[fold])
    curve = price_curve(np.concatenate(steps), len(rows))
    point = chosen_point(curve, budget, tolerance * abs(policy.full_risk))
    policy = replace(policy, threshold=float(curve[point, 0]), curve=curve)
    return policy, policy.collect(loss, cast, lambda rows, sources: votes[rows, sources])


def _replay(
    policy: Policy, loss: ClassLoss, cast: Mask, votes: Ints, risks: Floats
) -> Iterator[Floats]:
    """Votes × 3: the highest threshold that buys each, its price, and the change in the loss."""
    codes, lowest, risk = np.full(cast.shape, -1), np.full(len(cast), np.inf), risks.min(axis=1)
    rounds = policy.rounds(loss, codes, cast, lambda rows, sources: votes[rows, sources])
    yield np.array([[np.inf, 0, 0]])
    for rows, sources, ratios in rounds:
        # An item stops at its first vote below the threshold, whatever later ones would be worth.
        lowest[rows] = np.minimum(lowest[rows], ratios)
        now = risks[
            rows, loss.decide(policy.predict_proba(DenseTable(codes[rows], policy.n_classes)))
        ]
        yield np.column_stack([lowest[rows], policy.prices[sources], now - risk[rows]])
        risk[rows] = now


def chosen_point(curve: Floats, budget: float | None, allowance: float) -> int:
    """The last point within the budget, or else the first within `allowance` of the least loss."""
    _, spent, extra = curve.T
    if budget is None:
        return int(np.argmax(extra <= extra.min() + allowance))
    if (point := np.count_nonzero(spent <= budget * (1 + 1e-9)) - 1) < 0:
        raise InputError(
            f"`budget` is {budget:g}, but the first vote on an item costs {spent[0]:.6g}. It is "
            "the mean price of one item: raise it."
        )
    return int(point)


def price_curve(steps: Floats, n_items: int) -> Floats:
    """What the steps of a replay add up to at falling thresholds, eight to each halving."""
    ratios, prices, changes = steps.T
    levels, level = np.unique(-np.floor(8 * np.log2(ratios + 1e-300)), return_inverse=True)
    totals = (np.bincount(level, column).cumsum() / n_items for column in (prices, changes))
    return np.column_stack([np.exp2(-levels / 8), *totals])

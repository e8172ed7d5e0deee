"""Routing for open answers: ask the sources in a fixed order until one answer has a safe lead.

Open answers have no common list of classes, so the mixture that values class votes does not apply.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from adjudge.losses.base import Floats, Ints
from adjudge.routing.policy import Ask, chosen_point, price_curve
from adjudge.routing.value import Mask
from adjudge.tasks.values.open_answers import OpenModel
from adjudge.tasks.values.panel import ValuePanel
from adjudge.tasks.values.weighing import ANSWER, Candidates, Weighing

_REPLAYED_VOTES, _REPLAYED_CELLS = 40_000, 2_000_000
_PRICE_POWERS = (1.0, 0.5, 0.0)  # the orders that are tried are by weight / price^power
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Cascade(OpenModel):
    """A model of open answers that also says which votes to buy.

    An item's doubt is the root of the summed squares of the weights that are still to be asked,
    divided by the lead of its best answer over the second best.

    Attributes:
        order: The sources, in the order in which they are asked.
        threshold: The least doubt at which another vote is bought.
        prices, curve, full_price, full_risk: As in `Policy`.
    """

    order: Ints
    prices: Floats
    threshold: float
    curve: Floats
    full_price: float
    full_risk: float

    def collect(self, askable: Mask, ask: Ask) -> Ints:
        """Items × sources: the key of each answer that it buys, or -1."""
        keys = np.full(askable.shape, -1)
        for _ in self.rounds(keys, askable, ask):
            pass
        return keys

    def rounds(self, keys: Ints, askable: Mask, ask: Ask) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Add answers to `keys`, and give each round's rows, sources and doubts."""
        is_open = (askable & np.isfinite(self.prices))[:, self.order]
        squares, rows = _added_weights(self.weighing, self.order) ** 2, np.arange(len(keys))
        while len(rows := rows[is_open[rows].any(axis=1)]):
            leads = self.weighing.leads(Candidates(_panel(keys[rows])))
            doubts = np.sqrt(is_open[rows] @ squares) / (leads + _TINY)
            doubts[keys[rows].max(axis=1) < 0] = np.inf  # no label without a vote
            rows, doubts = rows[doubts >= self.threshold], doubts[doubts >= self.threshold]
            if len(rows):
                places = is_open[rows].argmax(axis=1)
                sources, is_open[rows, places] = self.order[places], False
                keys[rows, sources] = ask(rows, sources)
                yield rows, sources, doubts

    def validate(self) -> None:
        super().validate()
        if sorted(self.order) != list(range(len(self.sources))) or len(self.prices) != len(
            self.order
        ):
            raise ValueError("The order and the prices do not match the sources.")


def fit_cascade(
    model: OpenModel, panel: ValuePanel, prices: Floats, budget: float | None, tolerance: float
) -> Cascade:
    """The cascade for items like these, which are in random order and all have a vote."""
    n_items = min(_REPLAYED_VOTES * len(panel) // len(panel.voters), _REPLAYED_CELLS // len(prices))
    panel = panel.take(np.arange(min(len(panel), max(n_items, 100))))
    keys = np.full((len(panel), len(prices)), -1)
    keys[panel.item, panel.voters] = panel.values["key"]
    candidates, cast, usable = Candidates(panel), keys >= 0, np.isfinite(prices)
    chances = np.zeros(keys.shape)
    chances[panel.item, panel.voters] = model.weighing.chances(candidates)[candidates.of_vote]
    # A source that gave no answer here was still asked, unless most cells are blank, as in a crowd.
    askable = np.ones_like(cast) if cast.mean() > 0.5 else cast

    fitted = model.sources, model.loss, model.weighing, model.drift_reference, model.method

    def ask(rows: Ints, sources: Ints) -> Ints:
        return keys[rows, sources]

    def risks(bought: Ints, rows: Ints) -> Floats:
        """How likely the labels from these votes are to be wrong, judging by all the votes."""
        labels = model.decide(_panel(bought[rows])).codes["key"]
        return 1 - (chances[rows] * (keys[rows] == labels[:, None])).max(axis=1)

    def replayed(order: Ints) -> Cascade:
        full_price, risk = askable[:, usable].mean(axis=0) @ prices[usable], 1 - chances.max(axis=1)
        figures = 0.0, np.empty((0, 3)), float(full_price), float(risk.mean())
        cascade = Cascade(*fitted, order, prices, *figures)
        bought, lowest = np.full(keys.shape, -1), np.full(len(keys), np.inf)
        steps = [np.array([[np.inf, 0, 0]])]
        for rows, sources, doubts in cascade.rounds(bought, askable, ask):
            lowest[rows], now = np.minimum(lowest[rows], doubts), risks(bought, rows)
            steps.append(np.column_stack([lowest[rows], prices[sources], now - risk[rows]]))
            risk[rows] = now
        return replace(cascade, curve=price_curve(np.concatenate(steps), len(keys)))

    # The order that is cheapest at first is always tried, and reports a budget that is too low.
    orders = {tuple(_order(model.weighing, prices, power)): None for power in _PRICE_POWERS}
    orders[tuple(np.lexsort((-model.weighing.weights, prices)))] = None
    tried = sorted((replayed(np.array(order)) for order in orders), key=lambda c: c.curve[0, 1])
    tried = [c for c in tried if c is tried[0] or budget is None or c.curve[0, 1] <= budget]
    points = [c.curve[chosen_point(c.curve, budget, tolerance * c.full_risk)] for c in tried]
    best = int(np.argmin(np.array(points)[:, 1 if budget is None else 2]))
    cascade = replace(tried[best], threshold=float(points[best][0]))
    bought = cascade.collect(askable, ask)
    right = 1 - risks(bought, np.arange(len(keys)))
    seen = _panel(bought)
    # The file of a model holds no answer, only which votes on an item were equal.
    return replace(cascade, weighing=_calibrated(cascade, seen, right), drift_reference=seen)


def _panel(keys: Ints) -> ValuePanel:
    items, voters = np.nonzero(keys >= 0)
    values = np.zeros(len(items), ANSWER)
    values["key"] = keys[items, voters]
    return ValuePanel(values, voters, np.bincount(items, minlength=len(keys)), keys.shape[1])


def _added_weights(weighing: Weighing, order: Ints) -> Floats:
    """What each source in this order adds to the weight of its family, if they all agree."""
    families = weighing.families[order]
    by_family = np.argsort(families, kind="stable")
    earlier = by_family.argsort() - families[by_family].searchsorted(families)
    power = np.clip(1 - weighing.discount, 0.1, 1)
    return weighing.weights[order] * ((earlier + 1) ** power - earlier**power)


def _order(weighing: Weighing, prices: Floats, power: float) -> Ints:
    divisors = np.where(np.isfinite(prices), (prices + _TINY) ** power, np.inf)
    first = np.argsort(-weighing.weights / divisors, kind="stable")
    return first[np.argsort(-_added_weights(weighing, first) / divisors[first], kind="stable")]


def _calibrated(model: OpenModel, panel: ValuePanel, right: Floats) -> Weighing:
    """The weighing whose confidence on these few votes best predicts `right`. No label changes."""
    from scipy.optimize import minimize  # it loads slowly

    def shaped(logs: Floats) -> Weighing:
        return replace(
            model.weighing, sharpness=float(np.exp(logs[0])), even=float(np.exp(logs[1]))
        )

    def cross_entropy(logs: Floats) -> float:
        said = replace(model, weighing=shaped(logs)).decide(panel).confidence.clip(_TINY, 1 - _TINY)
        return -float(np.mean(xlogy(right, said) + xlogy(1 - right, 1 - said)))

    start, bounds = np.log([3.0, 0.5]), [(-1, 3), (-5, 1)]
    return shaped(minimize(cross_entropy, start, method="Nelder-Mead", bounds=bounds).x)

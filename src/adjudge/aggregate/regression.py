"""The Bayesian regression by which gold reweighs and corrects a blend.

It starts at no change, and is averaged, by their evidence, over priors for the ways in which a
blend turns out wrong.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import vstack

from adjudge.aggregate import correction, laplace
from adjudge.aggregate.arrays import Floats, softmax
from adjudge.aggregate.blend import Blend
from adjudge.aggregate.experts import Expert
from adjudge.aggregate.sample import Sample
from adjudge.losses import ClassLoss
from adjudge.votes import SparseTable, Table

# The prior standard deviation of each term, in log-odds.
_SPREADS = {
    "confidence": 0.45,
    "experts": 0.2,
    "balance": 0.6,
    "sources": 1.5,
    "confusions": 0.6,
    "order": 0.4,
    "nearness": 1.0,
}
# Each prior multiplies some of those.
_PRIORS: tuple[dict[str, float], ...] = (
    {},
    dict.fromkeys(["balance", "sources", "confusions", "order", "nearness"], 0.2),  # about right
    {"balance": 3, "sources": 0.5, "confusions": 0.5, "nearness": 0.5},  # all sources lean one way
    {"sources": 3, "confusions": 2, "nearness": 6},  # the wrong sources were trusted
)
_DISCOUNT = 0.3  # the blend's weights start lower than without gold, which can raise them again
_ANCHOR = 6.0  # answers
_DRAWS = 16


@dataclass(frozen=True, eq=False)
class Advice:
    """Further log-odds, classes × rows, with the prior mean and spread of their weight."""

    logits: Floats
    weight: float
    spread: float


@dataclass(frozen=True, eq=False)
class Fit:
    """The corrected blend, the weight of each piece of advice, and what is still uncertain."""

    blend: Blend
    advice_weights: dict[str, float]
    _probe_logits: Floats
    _probe_design: Floats
    _posterior: laplace.Posterior

    def estimate_risk(self, loss: ClassLoss) -> tuple[float, float]:
        """The mean loss, and how much less it would be for one who knew the true coefficients."""
        wobble = self._probe_design @ self._posterior.deviations(_DRAWS)
        beliefs = softmax(self._probe_logits[:, :, None] + wobble)
        risks = loss.risks(beliefs.reshape(len(beliefs), -1).T).T
        risks = risks.reshape(len(risks), *beliefs.shape[1:])
        ours = float(risks.mean(axis=2).min(axis=0).mean())
        return ours, ours - float(risks.min(axis=0).mean())


class Regression:
    """A design with a block of columns for each term.

    Its rows are the gold's, whose answers `counts` holds as classes × rows, and then those of a
    probe: a few typical items, on which to see what more gold could change.
    """

    def __init__(
        self, sample: Sample, prior: Blend, rows: Table, counts: Floats, probe: Table
    ) -> None:
        self.prior, self.counts, k = prior, counts, rows.n_classes
        table = SparseTable(vstack([rows.hot, probe.hot], format="csr"), k)
        opinions = np.array(
            [prior.opinion(belief) for belief in prior.beliefs(table)[0]], dtype=float
        )
        opinions -= opinions.mean(axis=1, keepdims=True)
        self.start = prior.weights * (1 - _DISCOUNT * counts.sum() / (counts.sum() + 5))
        self.lean = prior.correction.offset - prior.correction.offset.mean()
        self.offset = np.tensordot(self.start, opinions, 1) + self.lean[:, None]
        self.terms = correction.vote_terms(sample, table.hot, counts.sum(axis=0))
        self.blocks = {
            "confidence": self.offset[:, :, None],
            "experts": np.moveaxis(opinions - opinions.mean(axis=0), 0, 2),
            "balance": correction.for_each_class(np.ones((len(table), 1)), k),
        } | {term.name: term.design for term in self.terms}

    def fit(
        self,
        lift: Floats | None = None,
        advice: Mapping[str, Advice] | None = None,
        *,
        is_chosen: bool = False,
    ) -> Fit:
        """`lift` is how much commoner each class is in the gold than among all items.

        Gold that `is_chosen` may hold none of the usual items. What fits it could then turn all
        their labels, so the blend's beliefs on the probe count as a few answers too.
        """
        advice, (k, n) = advice or {}, self.counts.shape
        blocks = self.blocks | {name: one.logits[:, :, None] for name, one in advice.items()}
        usual = _SPREADS | {name: one.spread for name, one in advice.items()}
        sizes = [block.shape[2] for block in blocks.values()]
        spreads = [
            np.repeat([usual[b] * prior.get(b, 1) for b in blocks], sizes) for prior in _PRIORS
        ]
        design = np.concatenate(list(blocks.values()), axis=2)
        offset = sum((one.weight * one.logits for one in advice.values()), self.offset)
        answers = self.counts
        if is_chosen:
            usual_items = softmax(2 * self.offset[:, n:])
            answers = np.hstack([answers, _ANCHOR * usual_items / usual_items.sum()])
        fitted = slice(answers.shape[1])
        shifted = offset[:, fitted].copy()
        shifted[:, :n] += 0 if lift is None else np.log(lift)[:, None]
        mean, posterior = laplace.average(design[:, fitted].copy(), shifted, answers, spreads)
        found = dict(zip(blocks, np.split(mean, np.cumsum(sizes)[:-1]), strict=True))

        weights = self.start * (1 + found["confidence"])
        weights += found["experts"] - found["experts"].mean()
        tables = sum((t.tables(found[t.name]) for t in self.terms), self.prior.correction.tables)
        balance = correction.contrasts(k) @ found["balance"] + self.lean * (1 + found["confidence"])
        return Fit(
            replace(self.prior, weights=weights, correction=Expert(tables, balance, log_odds=True)),
            {name: one.weight + float(found[name][0]) for name, one in advice.items()},
            offset[:, n:] + design[:, n:] @ mean,
            design[:, n:],
            posterior,
        )

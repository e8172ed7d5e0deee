"""The Bayesian regression by which gold reweighs and corrects a blend.

It starts at no change, and is averaged, by their evidence, over priors for the ways in which a
blend turns out wrong. Every term on the votes is linear in them, so that once fitted they all add
up to one table for each source. Soft votes and features come in as covariates.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array, vstack

from adjudge.aggregate import laplace
from adjudge.aggregate.arrays import Floats, largest, row_of_entry, softmax
from adjudge.aggregate.blend import Blend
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
_STATED_BALANCE = 0.5  # the factor on the balance's spread where the user stated it
_MAX_SOURCES = 200  # beyond the busiest, a source meets too little gold to be corrected
_MAX_CLASSES = 40  # beyond, the same goes for a pair of classes


@dataclass(frozen=True, eq=False)
class Covariate:
    """Further log-odds, classes × rows, with the prior mean and spread of their weight."""

    logits: Floats
    weight: float
    spread: float


@dataclass(frozen=True, eq=False)
class Fit:
    """The corrected blend, the weight of each covariate, and what is still uncertain."""

    blend: Blend
    covariate_weights: dict[str, float]
    _probe_logits: Floats
    _probe_design: Floats
    _posterior: laplace.Posterior
    _gold_logits: Floats  # before the fit
    _answers: Floats

    def estimate_risk(self, loss: ClassLoss) -> tuple[float, float]:
        """The mean loss, and how much less it would be for one who knew the true coefficients."""
        wobble = self._probe_design @ self._posterior.deviations(_DRAWS)
        beliefs = softmax(self._probe_logits[:, :, None] + wobble)
        risks = loss.risks(beliefs.reshape(len(beliefs), -1).T).T
        risks = risks.reshape(len(risks), *beliefs.shape[1:])
        ours = float(risks.mean(axis=2).min(axis=0).mean())
        # The Gaussian has mass on decisions that all the gold speaks against. So the estimate is
        # at most half of what the model lost on the gold before it saw any, less one mistake.
        sizes = self._answers.sum(axis=0)
        decided = loss.decide(softmax(self._gold_logits).T)
        lost = loss.risks((self._answers / sizes).T)[np.arange(len(sizes)), decided]
        low, high = loss.span
        seen = max(float((lost - low) @ sizes) - (high - low), 0) / sizes.sum() / 2
        return ours, min(ours - float(risks.min(axis=0).mean()), seen)


class Regression:
    """A design with a block of columns for each term.

    Its rows are the gold's, whose answers `counts` holds as classes × rows, and then those of a
    probe: a few typical items, on which to see what more gold could change.
    """

    def __init__(
        self,
        sample: Sample,
        prior: Blend,
        rows: Table,
        counts: Floats,
        probe: Table,
        knows_balance: bool = False,
    ) -> None:
        self._spreads = dict(_SPREADS)
        self._spreads["balance"] *= _STATED_BALANCE if knows_balance else 1
        self.counts, k = counts, rows.n_classes
        self.prior = prior = prior.scaled(1 - _DISCOUNT * counts.sum() / (counts.sum() + 5))
        table = SparseTable(vstack([rows.hot, probe.hot], format="csr"), k)
        beliefs, linear = prior.beliefs(table)
        opinions = np.array(prior.opinions(beliefs), dtype=float)
        opinions -= opinions.mean(axis=1, keepdims=True)
        self.offset = np.tensordot(prior.weights, opinions, 1) + linear - linear.mean(axis=0)
        self.terms = vote_terms(sample, table.hot, counts.sum(axis=0))
        self.blocks = {
            "confidence": self.offset[:, :, None],
            "experts": np.moveaxis(opinions - opinions.mean(axis=0), 0, 2),
            "balance": for_each_class(np.ones((len(table), 1)), k),
        } | {term.name: term.design for term in self.terms}

    def fit(
        self,
        lift: Floats | None = None,
        covariates: Mapping[str, Covariate] | None = None,
        *,
        is_chosen: bool = False,
    ) -> Fit:
        """`lift` is how much commoner each class is in the gold than among all items.

        Gold that `is_chosen` may hold none of the usual items. What fits it could then turn all
        their labels, so the blend's beliefs on the probe count as a few answers too.
        """
        covariates, (k, n) = covariates or {}, self.counts.shape
        blocks = self.blocks | {name: one.logits[:, :, None] for name, one in covariates.items()}
        usual = self._spreads | {name: one.spread for name, one in covariates.items()}
        sizes = [block.shape[2] for block in blocks.values()]
        spreads = [
            np.repeat([usual[b] * prior.get(b, 1) for b in blocks], sizes) for prior in _PRIORS
        ]
        design = np.concatenate(list(blocks.values()), axis=2)
        offset = sum((one.weight * one.logits for one in covariates.values()), self.offset)
        answers = self.counts
        if is_chosen:
            usual_items = softmax(2 * self.offset[:, n:])
            answers = np.hstack([answers, _ANCHOR * usual_items / usual_items.sum()])
        fitted = slice(answers.shape[1])
        shifted = offset[:, fitted].copy()
        shifted[:, :n] += 0 if lift is None else np.log(lift)[:, None]
        mean, posterior = laplace.average(design[:, fitted].copy(), shifted, answers, spreads)
        found = dict(zip(blocks, np.split(mean, np.cumsum(sizes)[:-1]), strict=True))

        blend = self.prior.scaled(1 + found["confidence"][0])
        blend = replace(blend, weights=blend.weights + found["experts"] - found["experts"].mean())
        tables = sum(term.tables(found[term.name]) for term in self.terms)
        return Fit(
            blend.corrected(tables, contrasts(k) @ found["balance"]),
            {name: one.weight + float(found[name][0]) for name, one in covariates.items()},
            offset[:, n:] + design[:, n:] @ mean,
            design[:, n:],
            posterior,
            offset[:, :n],
            self.counts,
        )


@dataclass(frozen=True, eq=False)
class Term:
    """Coefficients that share a prior, and the sources × votes × classes tables that they make."""

    name: str
    design: Floats  # classes × rows × coefficients
    tables: Callable[[Floats], Floats]


@cache
def contrasts(n_classes: int) -> Floats:
    """An orthonormal basis of the changes to log-odds that change a belief."""
    return np.linalg.eigh(np.eye(n_classes) - 1 / n_classes)[1][:, 1:]


def for_each_class(inputs: Floats, n_classes: int) -> Floats:
    """The design in which each column of rows × inputs has its own effect on every class."""
    design = inputs[None, :, :, None] * contrasts(n_classes)[:, None, None, :]
    return design.reshape(n_classes, len(inputs), inputs.shape[1] * (n_classes - 1))


def vote_terms(sample: Sample, hot: csr_array, counts: Floats) -> list[Term]:
    """The terms for the rows of `hot`, of which the first are gold, `counts` times each."""
    k, m, n, n_gold = sample.n_classes, sample.n_sources, hot.shape[0], len(counts)
    rank = int(np.clip(counts.sum() / 6, 20, 120))
    unit = sample.votes_per_item**-0.4  # the more votes an item has, the less each should move it
    row = row_of_entry(hot)
    source, vote = np.divmod(hot.indices, k)
    busy = largest(np.bincount(source, np.pad(counts, (0, n - n_gold))[row], m), _MAX_SOURCES)
    place = np.full(m, -1)
    place[busy] = np.arange(len(busy))
    votes = np.zeros((n, len(busy) + 1, k))
    votes[row, place[source], vote] = hot.data * unit
    votes, weight = votes[:, :-1], np.sqrt(counts)[:, None]

    def for_busy(tables: Floats) -> Floats:
        full = np.zeros((m, k, k))
        full[busy] = tables * unit
        return full

    def per_source(name: str, pattern: Floats, rank: int) -> Term:
        """Each source's table gains its own multiple of a votes × classes pattern."""
        centred = pattern - pattern.mean(axis=1, keepdims=True)
        design = (centred.T @ votes.reshape(-1, k).T).reshape(k, n, len(busy))
        basis = main_directions((design[:, :n_gold] * weight).reshape(k * n_gold, -1), rank)
        return Term(name, design @ basis, lambda x: for_busy((basis @ x)[:, None, None] * pattern))

    def confusions(x: Floats) -> Floats:
        return for_busy((basis @ x.reshape(-1, k - 1) @ contrasts(k).T).reshape(-1, k, k))

    terms = [per_source("sources", np.eye(k), rank)]
    if k <= _MAX_CLASSES:
        flat = votes.reshape(n, -1)
        basis = main_directions(flat[:n_gold] * weight, max(rank // (k - 1), 2))
        terms.append(Term("confusions", for_each_class(flat @ basis, k), confusions))
    if k > 2:
        scale = sample.class_scale
        gap = np.abs(scale[:, None] - scale)
        patterns = np.stack([np.outer(scale, scale), -gap]) / sample.votes_per_item
        tallies = np.bincount(row * k + vote, hot.data, n * k).reshape(n, k)
        terms += [
            Term("order", (tallies @ patterns).T, lambda x: np.tensordot(x, patterns, 1)[None]),
            per_source("nearness", -(gap**2) / 2, rank // 2),
        ]
    return terms


def main_directions(rows: Floats, at_most: int) -> Floats:
    """Columns × directions in which the rows vary most, the main ones a little stretched.

    The gold says next to nothing about the other directions.
    """
    wide = rows.shape[1] > rows.shape[0]
    sizes, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = largest(sizes, at_most)
    sizes, vectors = sizes[kept], vectors[:, kept]
    if not len(kept):
        return np.zeros((rows.shape[1], 0))
    stretch = sizes**0.2
    stretch *= np.sqrt(sizes.sum() / (sizes @ stretch**2))
    return (rows.T @ vectors / np.sqrt(sizes) if wide else vectors) * stretch

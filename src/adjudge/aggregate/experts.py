"""Beliefs from the votes alone, each under its own assumption about the sources."""

from dataclasses import dataclass

import numpy as np

from adjudge.aggregate import rules
from adjudge.aggregate.arrays import Floats, diagonal_tables, normalised, softmax
from adjudge.aggregate.sample import Sample
from adjudge.votes import Table

_PRIOR_VOTES = 8  # how many votes' worth of the usual behaviour each source starts with
_MOST_PRIOR_VOTES = 100


@dataclass(frozen=True, eq=False)
class Expert:
    """Every vote adds a row of its source's table to the offset.

    The totals are log-odds, or else weights to be normalised.
    """

    tables: Floats  # sources × votes × classes
    offset: Floats
    log_odds: bool

    def link(self, scores: Floats) -> Floats:
        totals = scores + self.offset[:, None].astype(scores.dtype)
        return softmax(totals) if self.log_odds else normalised(totals)

    def on(self, sample: Sample) -> Floats:
        """Classes × rows probabilities."""
        return self.link(sample.score(self.tables))

    def predict_proba(self, table: Table, features: Floats | None = None) -> Floats:
        """Items × classes probabilities."""
        return self.link((table.hot @ self.tables.reshape(-1, table.n_classes)).T).T


class ExpertFitter:
    """Fits experts to a sample in which each source counts for the given weight.

    Attributes:
        shares: The expert that takes each class's share of the vote.
        rules: The expert that goes by the breadth of each rule, if there are any.
        start: What the two believe, and where every fit starts.
    """

    def __init__(self, sample: Sample, weights: Floats) -> None:
        self.sample, self.weights = sample, weights
        k = sample.n_classes
        self.shares = Expert(diagonal_tables(weights, k), np.full(k, 0.02 / k), log_odds=False)
        self.start = self.shares.on(sample)
        self.rules: Expert | None = None
        if sample.is_rule.any():
            self._balance = rules.class_balance(sample, self.start)
            self._fires = rules.firing_rates(sample, self._balance)
            tables = rules.matched_tables(sample, self._balance)
            self.rules = self._expert(tables, self._balance, self._fires)
            self.start += sample.rule_share * (self.rules.on(sample) - self.start)

    def by_precision(self, steps: int) -> tuple[Expert, Floats]:
        """Weigh each source by the inverse of its squared distance from the weighted average.

        After the Bayesian weighted average of Li, Rubinstein and Cohn (2019). A clear best source
        takes most of the weight, which is right when the others share their mistakes.
        """
        sample, belief, k = self.sample, self.start, self.sample.n_classes
        for step in range(steps):
            counts = sample.count(np.vstack([belief, (belief**2).sum(axis=0)]))
            hits = np.einsum("jcc->j", counts[:, :, :k])
            distance = np.maximum(sample.cast - 2 * hits + counts[:, :, k].sum(axis=1), 0)
            if step == 0:
                usual = 4 * (1 - 1 / k) * (distance.sum() + 1e-3) / (sample.cast.sum() + 1)
            precision = k * (_PRIOR_VOTES + sample.cast) / (_PRIOR_VOTES * usual + distance)
            balance = normalised(belief @ sample.counts + 1)
            expert = Expert(diagonal_tables(self.weights * precision, k), balance, log_odds=False)
            belief = expert.on(sample)
            if self.rules is not None:
                belief += sample.rule_share * (self.start - belief)
        return expert, belief

    def by_confusion(
        self, belief: Floats, steps: int, *, anchor: float = 0.0, own_tables: bool = True
    ) -> tuple[Expert, Floats]:
        """Dawid and Skene's EM, pulled back towards the start by `anchor` at every step.

        Without `own_tables`, all sources confuse the same classes and differ in skill alone.
        """
        for _ in range(steps):
            pulled = belief + anchor * (self.start - belief) if anchor else belief
            expert = self._confusions(pulled, own_tables)
            belief = expert.on(self.sample)
        return expert, belief

    def to_convergence(self, belief: Floats) -> tuple[Expert, Floats]:
        """The same EM, left free until every class has settled, however rare."""
        counts = self.sample.counts
        for _ in range(100):
            before = belief
            expert = self._confusions(belief, own_tables=True, is_free=True)
            belief = expert.on(self.sample)
            if (np.abs(belief - before) @ counts < 0.002 * (belief @ counts + 1)).all():
                break
        return expert, belief

    def _confusions(self, belief: Floats, own_tables: bool, is_free: bool = False) -> Expert:
        """A table for each source, shrunk to the common table at the source's own skill."""
        sample, eye = self.sample, np.eye(self.sample.n_classes)
        counts, sizes = sample.count(belief), belief @ sample.counts
        hits = np.einsum("jcc->j", counts)
        usual = (hits.sum() + 1) / (sample.cast.sum() + 2)
        accuracy = (hits + _PRIOR_VOTES * usual) / (sample.cast + _PRIOR_VOTES)
        skill = accuracy / (1 - accuracy) * (1 - usual) / usual
        common = normalised(np.einsum("j,jvc->vc", 1.0 - sample.is_rule, counts) + 0.5 + eye)
        tables = _conditional(common + (skill - 1)[:, None, None] * (common * eye))
        if own_tables:
            # With no anchor to hold them, thin tables would drift after their own noise.
            worth = _worth_in_votes(tables, counts) if is_free else _PRIOR_VOTES
            tables = _conditional(counts + worth * tables)
        balance = normalised(sizes + 1)
        if self.rules is None:
            return self._expert(tables, balance)
        # Only as far as there are other sources can the votes overrule what is presumed of rules.
        fires = (counts[sample.is_rule].sum(axis=1) + self._fires) / (sizes + 1)
        fires += sample.rule_share * (self._fires - fires)
        return self._expert(tables, balance + sample.rule_share * (self._balance - balance), fires)

    def _expert(self, tables: Floats, balance: Floats, fires: Floats | None = None) -> Expert:
        evidence, offset = np.log(tables), np.log(balance)
        if fires is not None:
            is_rule, silence = self.sample.is_rule, np.log1p(-fires)
            evidence[is_rule] = (np.log(fires) - silence)[:, None, :]
            offset = offset + self.weights[is_rule] @ silence
        return Expert(evidence * self.weights[:, None, None], offset, log_odds=True)


def _worth_in_votes(tables: Floats, counts: Floats) -> float:
    """The more, the less that the counts stray from the tables beyond chance.

    It is the concentration of a Dirichlet prior, by the method of moments.
    """
    sizes, variances = np.einsum("jvc->jc", counts)[:, None, :], tables * (1 - tables)
    excess = ((counts - sizes * tables) ** 2 - sizes * variances).sum()
    most = (sizes * np.maximum(sizes - 1, 0) * variances).sum()
    return float(np.clip(most / max(excess, 1e-9), _PRIOR_VOTES, _MOST_PRIOR_VOTES))


def _conditional(counts: Floats) -> Floats:
    """The chance of each vote given each class."""
    return counts / np.einsum("jvc->jc", counts)[:, None, :]

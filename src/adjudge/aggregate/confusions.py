"""Confusion tables from expected counts, and the EM of Dawid and Skene (1979) over them.

Counts are sources × votes × classes, and may have leading axes for a batch of tables.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats, softmax
from adjudge.aggregate.dependence import Agreement
from adjudge.aggregate.sample import Sample

_PRIOR_VOTES = 8  # how many votes' worth of the usual behaviour each source starts with
_FEW_STEPS, _MANY_STEPS = 16, 48  # the second where rules make EM slow, or steps cost little
_FEW_CELLS = 1_000  # rows × classes
_REWEIGH_AFTER = (2, 5, 9, 16, 28)  # the steps after which dependence is measured again
_TOLERANCE = 0.004  # the share of a class's items that may still move in a step


class Confusions(NamedTuple):
    """Log-likelihoods under three estimates of how the sources behave."""

    common: Floats  # sources × votes × classes: all confuse the same classes, with their own skill
    own: Floats  # sources × votes × classes: each has its own table, shrunk to the common one
    firing: Floats  # sources × classes: of voting at all, against the source's usual rate
    silence: Floats  # sources × classes: the same of not voting

    def evidence(self, is_rule: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """What each vote adds, and what each source adds to every item. Rules speak by firing."""
        by_firing = (self.firing - self.silence)[:, None, :]
        return np.where(is_rule[:, None, None], by_firing, self.own), self.silence * is_rule[
            :, None
        ]


def estimate_confusions(counts: Floats, sizes: Floats, is_rule: NDArray[np.bool_]) -> Confusions:
    """The M-step, given the counts and the number of items in each class."""
    eye, voters = np.eye(counts.shape[-1], dtype=counts.dtype), ~is_rule[..., None, None]
    seen, hits = np.einsum("...vc->...c", counts), np.einsum("...cc->...", counts)
    cast, sizes = np.einsum("...c->...", seen), sizes[..., None, :]
    usual = (hits.sum(axis=-1, keepdims=True) + 1) / (cast.sum(axis=-1, keepdims=True) + 2)
    right = hits + _PRIOR_VOTES * usual
    skill = right / (cast + _PRIOR_VOTES - right + 1e-3) * (1 - usual) / usual
    pooled = (counts * voters).sum(axis=-3, keepdims=True) + 0.5 + eye
    common = _conditional(pooled + (skill - 1)[..., None, None] * (pooled * eye))
    own = _conditional(counts + _PRIOR_VOTES * common)
    coverage = np.clip(cast[..., None] / sizes.sum(axis=-1, keepdims=True), 1e-6, 1)
    rate = np.minimum((seen + 2 * coverage) / (sizes + 2), 1)
    return Confusions(
        np.log(common + 1e-7) * voters,
        np.log(own + 1e-7) * voters,
        np.log(rate / coverage + 0.003),
        np.log((1.01 - rate) / (1.01 - coverage)),
    )


class DawidSkene(NamedTuple):
    """Log-odds are `offset` plus a row of `tables` for each vote."""

    tables: Floats  # sources × votes × classes
    offset: Floats  # classes
    weights: Floats  # sources: the discount for dependence, which `tables` include
    belief: Floats  # classes × rows


def fit_dawid_skene(
    sample: Sample, agreement: Agreement, weights: Floats, belief: Floats
) -> DawidSkene:
    """EM with Nesterov's momentum, in which sources that err together share one vote.

    Sources that look alike start as copies, by `weights`, and win their weight back as far as the
    others bear them out. Only a rule's silence counts as evidence.
    """
    rules, last = sample.is_rule, None
    mostly_rules = 2 * rules.sum() > np.count_nonzero(sample.cast)
    for step in range(_MANY_STEPS if mostly_rules or belief.size <= _FEW_CELLS else _FEW_STEPS):
        counts, sizes = sample.count(belief), belief @ sample.counts
        if step in _REWEIGH_AFTER:
            weights = agreement.weights_given_counts(counts, sizes)
        fitted = *estimate_confusions(counts, sizes, rules).evidence(rules), np.log(sizes + 1)
        momentum = step / (step + 3)
        tables, silence, balance = (
            new + momentum * (new - old) for new, old in zip(fitted, last or fitted, strict=True)
        )
        tables, offset, last = tables * weights[:, None, None], balance + weights @ silence, fitted
        before, belief = belief, softmax(sample.score(tables, offset))
        moved = np.abs(belief - before) @ sample.counts
        if step >= _REWEIGH_AFTER[1] and (moved < _TOLERANCE * (sizes + 1)).all():
            break
    return DawidSkene(tables, offset, weights, belief)


def _conditional(counts: Floats) -> Floats:
    """The chance of each vote given each class."""
    return counts / np.einsum("...vc->...c", counts)[..., None, :]

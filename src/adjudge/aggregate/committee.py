"""Which experts the default model consults, and how far it trusts each before any gold is seen.

No one assumption about the sources holds on every table, and the votes cannot check any in full.
"""

from dataclasses import dataclass

import numpy as np

from adjudge.aggregate.arrays import Floats, diagonal_tables, normalised, softmax
from adjudge.aggregate.blend import Blend
from adjudge.aggregate.dependence import Agreement
from adjudge.aggregate.experts import Expert, ExpertFitter
from adjudge.aggregate.sample import Sample

HUMILITY = 0.7  # the weights' sum: sources share more mistakes than their votes can show
_MAX_ROUNDS = 5
_CLOSE_FIT = 0.03  # a correlation between mistakes that is too small to matter
_USUAL_DISSENT = 0.08  # the share of items on which an expert would choose another class
_UNSEEN_DISSENT = 0.1  # what one vote an item leaves room for, though the experts all agree
_TIE_BREAK = 2.0**-11


@dataclass(frozen=True, eq=False)
class Committee:
    """The blend, its classes × rows belief in the sample, and each source's independence."""

    blend: Blend
    belief: Floats
    independence: Floats


def convene(sample: Sample) -> Committee:
    agreement = Agreement(sample)
    fitter = _discount_copies(sample, agreement)
    anchored, belief = fitter.by_confusion(fitter.start, 5, anchor=0.3)
    precise, sharp = fitter.by_precision(5)
    alike = fitter.by_confusion(sharp, 6, own_tables=False)[0]
    # Confusion tables presume independence, and a table for each source needs many votes to fill.
    n_votes, n_cells = sample.cast.sum() + 1, np.count_nonzero(sample.cast) * sample.n_classes**2
    independence = ((fitter.weights @ sample.cast + 1) / n_votes) ** 3
    thinness = n_cells / (n_cells + n_votes / 5)
    others = 1 - sample.rule_share
    trusted = [
        (fitter.shares, 3 * others),
        (precise, 5 * others),
        (anchored, 2 * independence),
        (alike, (0.4 + 4 * thinness) * independence),
    ]
    if fitter.rules is not None:
        trusted.append((fitter.rules, 8 * sample.rule_share))
    experts = [expert for expert, _ in trusted]
    weights = HUMILITY * normalised(np.array([weight for _, weight in trusted], dtype=float))

    balance = normalised(belief @ sample.counts + 1)

    # Where independent mistakes explain the votes, that one model is right, and is run to its end.
    trust = 0.0
    if others > 0.01 and agreement.misfit(belief) < 5 * _CLOSE_FIT:
        free, belief = fitter.to_convergence(belief)
        trust = others * np.exp(-((agreement.misfit(belief) / _CLOSE_FIT) ** 2))
        if trust > 0.01:
            experts, weights = [*experts, free], np.append((1 - trust) * weights, trust)
            balance += trust * (normalised(belief @ sample.counts + 1) - balance)

    # What the experts' weights leave unsaid goes to the class balance.
    lean = (1 - weights.sum()) * np.log(balance)
    nudge = np.full(sample.n_sources, _TIE_BREAK / np.sqrt(sample.votes_per_item))
    raw_majority = Expert(diagonal_tables(nudge, sample.n_classes), lean, log_odds=True)
    blend = Blend(tuple(experts), weights, raw_majority, balance)
    beliefs, correction = blend.beliefs(sample.table)
    logits = blend.pool(beliefs, correction)
    n_votes = max(fitter.weights @ sample.cast / sample.n_items, 1)
    dissent = _dissent(beliefs, logits, sample) @ normalised(weights) + _UNSEEN_DISSENT / n_votes
    # Experts that assume different things and still choose alike have earned more confidence.
    boldness = float(_USUAL_DISSENT / dissent) ** ((1 - trust) / 2)
    return Committee(blend.scaled(boldness), softmax(boldness * logits), fitter.weights)


def _dissent(beliefs: list[Floats], logits: Floats, sample: Sample) -> Floats:
    """For each expert, the share of items on which it prefers a class to the blend's choice."""
    chosen = logits >= logits.max(axis=0) - 1e-4
    differs = [(one * chosen).max(axis=0) < one.max(axis=0) - 1e-5 for one in beliefs]
    return np.array(differs) @ sample.counts / sample.n_items


def _discount_copies(sample: Sample, agreement: Agreement) -> ExpertFitter:
    """Sources that look alike may be copies or may all be good; only a belief can say which.

    So they start as copies, and win their weight back as far as the other sources bear them out.
    """
    fitter = ExpertFitter(sample, agreement.weights_before_belief())
    belief, n_votes = fitter.start, sample.cast.sum() + 1
    for _ in range(_MAX_ROUNDS):
        before, belief = fitter.weights, fitter.by_confusion(belief, 3)[1]
        fitter = ExpertFitter(sample, agreement.weights_given_belief(belief))
        doubted = fitter.weights < 0.75
        if not (doubted & (sample.cast > 0.02 * n_votes / sample.votes_per_item)).any():
            break
        if np.abs(fitter.weights - before)[doubted].max() < 0.002:
            break
    return fitter

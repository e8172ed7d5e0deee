"""A row for each source: how much it votes, and how often it is right."""

import numpy as np
from scipy.special import betaincinv, ndtri

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import Evidence
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.worst_case.options import WorstCase
from adjudge.diagnostics.chance import Skill
from adjudge.diagnostics.fit import ClassFit
from adjudge.diagnostics.reference import answers_at, belief_in, reference_model, rows_within
from adjudge.losses.base import Ints
from adjudge.tasks.base import Columns
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.sample import FitSample
from adjudge.tasks.triples import VoteTriples, class_votes
from adjudge.votes import Gold
from adjudge.votes.column import objects

EXACT_VOTES = 30  # on fewer random answers, the exact interval spans most of the scale
# The error in the model's accuracies, relative to its doubt: in a large crowd, and in a full panel.
_BIAS_SCALES, _LEAST_DOUBT = (0.1, 0.4), 0.02
_PLENTY = 200  # with so many random answers, it hardly matters that the model learned from them
_POOLED_VOTES = 10  # votes' worth of the usual noise that each source starts with
_FITTED_VOTES, _FITTED_CLASSES = 100_000, 16  # up to these, one more fit is quick
_MAX_VOTES, _MAX_CELLS, _BALANCE_CELLS = 400_000, 20_000_000, 200_000


def accuracy_columns(fit: ClassFit) -> Columns:
    """Each source's coverage, its accuracy with an interval, and its record on the gold."""
    sample = fit.sample
    gold, n_classes = sample.gold, sample.evidence.table.n_classes
    is_small = sample.n_votes <= _FITTED_VOTES and n_classes <= _FITTED_CLASSES
    model = reference_model(fit, n_votes=_FITTED_VOTES, refit=is_small)
    rows = sample.random_rows(rows_within(sample, _MAX_VOTES, _MAX_CELLS))
    seen = sample.evidence.take(rows)
    votes, is_rule = class_votes(seen.table), Sample(seen.table).is_rule
    belief, cast = belief_in(model, seen, votes.row, votes.vote), votes.by_source()
    are_rules = bool(2 * cast[is_rule].sum() > len(votes))
    prior = _prior_variances(votes, belief, len(rows), are_rules)
    answers = answers_at(gold, rows)[votes.row]
    belief, n = np.where(answers < 0, belief, votes.vote == answers), np.where(cast, cast, np.nan)
    accuracy, unknown = votes.by_source(belief) / n, votes.by_source(answers < 0) / n

    random = fit.random_gold
    bias, bias_variance = _bias(sample, model, random if len(random) else gold, prior)
    # A model that has learned from a little gold is corrected as far as that gold can correct it.
    if len(random) >= _PLENTY or (fit.audit is not None and model is fit.model):
        accuracy += np.clip(unknown * bias, -0.8 * accuracy, 0.8 * (1 - accuracy))
    # Wilson's interval for so many votes, widened by the model's error.
    z = ndtri(0.5 + fit.settings.confidence / 2)
    middle = (n * accuracy + z**2 / 2) / (n + z**2)
    variance = (n * accuracy * (1 - accuracy) + z**2 / 4) / (n + z**2) ** 2
    margin = z * np.sqrt(variance + unknown**2 * bias_variance)
    low, high = np.clip([middle - margin, middle + margin], 0, 1)
    balance = model.predict_proba(seen.take(slice(_BALANCE_CELLS // n_classes + 1))).mean(axis=0)
    n_votes = fit.task.by_source

    right, drawn = _gold_counts(sample, random)
    exact = drawn >= EXACT_VOTES
    low[exact], high[exact] = clopper_pearson(right[exact], drawn[exact], fit.settings.confidence)
    kinds = exact.astype(np.int8)
    for source, (fewest_wrong, most_wrong) in _stated(fit).items():
        low[source], high[source], kinds[source] = 1 - most_wrong, 1 - fewest_wrong, 2
    passed, checked = _gold_counts(sample, gold)
    on_gold = passed / np.where(checked > 0, checked, np.nan)
    return {
        "source": model.sources,
        "coverage": cast / len(rows),
        "accuracy": np.clip(np.where(exact & (cast == 0), on_gold, accuracy), low, high),
        "low": low,
        "high": high,
        "interval": objects(["estimate", "exact", "stated"]).take(kinds),
        "gold_votes": checked,
        "gold_accuracy": on_gold,
        "votes": sample.evidence.table.votes_by_source() if n_votes is None else n_votes,
        # A rule that the others overrule may be the one that is right.
        "ignores_item": Skill.of(votes, belief, balance).ignores_item & ~(is_rule & are_rules),
    }


def _stated(fit: ClassFit) -> dict[int, tuple[float, float]]:
    """The error intervals that the user gave for some sources, if the certificate rests on them."""
    if not isinstance(fit.settings.method, WorstCase) or not fit.settings.method.intervals:
        return {}
    from adjudge.aggregate.worst_case.intervals import find_source

    if fit.settings.certify and fit.certificate is None:  # the gold may have refuted them
        return {}
    names = fit.model.sources.tolist()
    return {find_source(name, names): ends for name, ends in fit.settings.method.intervals.items()}


def clopper_pearson(hits: Floats, drawn: Floats, confidence: float) -> tuple[Floats, Floats]:
    """The intervals of Clopper and Pearson, which drawing without replacement only makes safer.

    >>> np.round(clopper_pearson(np.array([9]), np.array([10]), 0.95), 3).ravel().tolist()
    [0.555, 0.997]
    """
    tail, misses = (1 - confidence) / 2, drawn - hits
    low = np.where(hits > 0, betaincinv(np.maximum(hits, 1), misses + 1, tail), 0)
    return low, np.where(misses > 0, betaincinv(hits + 1, np.maximum(misses, 1), 1 - tail), 1)


def _prior_variances(
    votes: VoteTriples[Ints], belief: Floats, n_items: int, are_rules: bool
) -> Floats:
    """How far the model's accuracy of each source may be off, however many votes it has.

    That grows with the model's own doubt. It also grows with the chance that two sources both see
    an item, since a few sources that all see every item can share a mistake.
    """
    cast, doubt = votes.by_source(), belief * (1 - belief)
    overlap = 1 if are_rules else cast @ cast / max(n_items * len(votes), 1)
    own, usual = votes.by_source(doubt) / cast.clip(min=1), doubt.sum() / max(len(votes), 1)
    return np.interp(overlap**2, [0, 1], _BIAS_SCALES) ** 2 * ((own + usual) / 2 + _LEAST_DOUBT)


def _bias(
    sample: FitSample[Evidence], model: ClassModel, gold: Gold, prior: Floats
) -> tuple[Floats, Floats]:
    """How much more often each source is right than the model believes, and the variance of that.

    Both the part that all sources share and each one's own are shrunk towards zero. Each has half
    of the `prior` variance.
    """
    gold = gold.take(slice(rows_within(sample, _MAX_VOTES, _MAX_CELLS)))
    known = sample.evidence.take(gold.rows)
    votes = class_votes(known.table)
    residual = (votes.vote == gold.answers[votes.row]) - belief_in(
        model, known, votes.row, votes.vote
    )
    common, common_variance = 0.0, float(prior.mean()) / 2
    if len(votes):
        # The votes on an item are dependent, so the items are the independent draws.
        n_items, mean = len(np.unique(votes.row)), float(residual.mean())
        scatter = np.bincount(votes.row, residual - mean)
        noise = float(scatter @ scatter / len(votes) ** 2 + 0.5 / n_items**2)
        common_variance = 1 / (1 / noise + 1 / common_variance)
        common = mean * common_variance / noise
    own, n = residual - common, votes.by_source()
    usual = (own @ own + 1) / (len(votes) + 5)
    noises = (votes.by_source(own**2) + _POOLED_VOTES * usual) / (n + _POOLED_VOTES)
    bias_variance = 1 / (n / noises + 2 / prior)
    return common + votes.by_source(own) * bias_variance / noises, common_variance + bias_variance


def _gold_counts(sample: FitSample[Evidence], gold: Gold) -> tuple[Floats, Floats]:
    """How many of each source's votes on this gold are right, and how many there are."""
    votes = class_votes(sample.evidence.table.take(gold.rows))
    return votes.by_source(votes.vote == gold.answers[votes.row]), votes.by_source()

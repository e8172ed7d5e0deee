"""A row for each source: how much it votes, and how often it is right."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, ndtri

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import Evidence
from adjudge.aggregate.worst_case.options import WorstCase
from adjudge.diagnostics.fit import ClassFit
from adjudge.diagnostics.reference import answers_at, belief_in, reference_model, rows_within
from adjudge.losses.base import Ints
from adjudge.tasks.base import Columns
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.sample import FitSample
from adjudge.tasks.triples import class_votes
from adjudge.votes import Gold
from adjudge.votes.column import objects
from adjudge.votes.wording import listing

EXACT_VOTES = 30  # on fewer random answers, the exact interval spans most of the scale
# Prior standard deviations of the error in the model's accuracies: common to all sources, and own.
_COMMON_BIAS, _OWN_BIAS = 0.1, 0.08
_PLENTY = 200  # with so many random answers, it hardly matters that the model learned from them
_POOLED_VOTES = 10  # votes' worth of the usual noise that each source starts with
_FITTED_VOTES, _FITTED_CLASSES = 100_000, 16  # up to these, one more fit is quick
_BELOW_CHANCE, _STANDARD_ERRORS = 0.8, 4  # how far below chance an inverted source must be
_MAX_VOTES, _MAX_CELLS = 400_000, 20_000_000


def accuracy_columns(fit: ClassFit) -> Columns:
    """Each source's coverage, its accuracy with an interval, and its record on the gold."""
    sample = fit.sample
    gold, n_classes = sample.gold, sample.evidence.table.n_classes
    is_small = sample.n_votes <= _FITTED_VOTES and n_classes <= _FITTED_CLASSES
    model = reference_model(fit, n_votes=_FITTED_VOTES, refit=is_small)
    rows = sample.random_rows(rows_within(sample, _MAX_VOTES, _MAX_CELLS))
    cast, accuracy, variance, unknown = _model_accuracy(sample, model, rows)

    random = fit.random_gold
    checks = random if len(random) else gold
    bias, bias_variance = _bias(sample, model, checks)
    # A model that has learned from a little gold is corrected as far as that gold can correct it.
    if len(random) >= _PLENTY or (fit.audit is not None and model is fit.model):
        accuracy += np.clip(unknown * bias, -0.8 * accuracy, 0.8 * (1 - accuracy))
    margin = ndtri(0.5 + fit.settings.confidence / 2) * np.sqrt(
        variance + unknown**2 * bias_variance
    )
    low, high = np.clip([accuracy - margin, accuracy + margin], 0, 1)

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
    }


def inverted_notes(fit: ClassFit, rows: Ints, labels: Ints) -> list[str]:
    """A note on sources that agree with the `labels` of some rows clearly less than by chance.

    Chance is what the source's own mix of votes would score if it ignored the items, as in Cohen's
    kappa. So a rule, or a source that always says the same, is never named.
    """
    votes = class_votes(fit.sample.evidence.table.take(rows))
    truth, k = labels[votes.row], len(fit.task.label_names)
    n_votes, hits = np.maximum(votes.by_source(), 1), votes.by_source(votes.vote == truth)
    shape, ones = (votes.n_sources, k), np.ones(len(votes))
    said, true = (csr_array((ones, (votes.source, codes)), shape) for codes in (votes.vote, truth))
    by_chance = said.multiply(true).sum(axis=1) / n_votes
    error = np.sqrt(by_chance * (1 - by_chance / n_votes))
    is_inverted = (hits < _BELOW_CHANCE * by_chance) & (hits < by_chance - _STANDARD_ERRORS * error)
    if not is_inverted.any():
        return []
    return [
        f"The votes of {listing(fit.model.sources[is_inverted])} agree with the labels less often "
        "than chance would. Check whether classes are swapped there."
    ]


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


def _model_accuracy(
    sample: FitSample[Evidence], model: ClassModel, rows: Ints
) -> tuple[Floats, ...]:
    """For each source: its votes, their mean belief, its variance, and the share without gold."""
    seen = sample.evidence.take(rows)
    votes = class_votes(seen.table)
    answers = answers_at(sample.gold, rows)[votes.row]
    belief = belief_in(model, seen, votes.row, votes.vote)
    belief = np.where(answers < 0, belief, votes.vote == answers)
    cast = votes.by_source()
    n = np.where(cast > 0, cast, np.nan)
    accuracy, unseen = votes.by_source(belief) / n, 1 - len(rows) / sample.n_items
    smoothed = (accuracy * n + 1) / (n + 2)
    chance = votes.by_source(belief * (1 - belief)) / n
    variance = ((1 - unseen) * chance + unseen * smoothed * (1 - smoothed)) / n
    return cast, accuracy, variance, (1 - unseen) * votes.by_source(answers < 0) / n + unseen


def _bias(sample: FitSample[Evidence], model: ClassModel, gold: Gold) -> tuple[Floats, Floats]:
    """How much more often each source is right than the model believes, and the variance of that.

    Both the part that all sources share and each one's own are shrunk towards zero.
    """
    gold = gold.take(slice(rows_within(sample, _MAX_VOTES, _MAX_CELLS)))
    known = sample.evidence.take(gold.rows)
    votes = class_votes(known.table)
    residual = (votes.vote == gold.answers[votes.row]) - belief_in(
        model, known, votes.row, votes.vote
    )
    common, common_variance = 0.0, _COMMON_BIAS**2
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
    bias_variance = 1 / (n / noises + _OWN_BIAS**-2)
    return common + votes.by_source(own) * bias_variance / noises, common_variance + bias_variance


def _gold_counts(sample: FitSample[Evidence], gold: Gold) -> tuple[Floats, Floats]:
    """How many of each source's votes on this gold are right, and how many there are."""
    votes = class_votes(sample.evidence.table.take(gold.rows))
    return votes.by_source(votes.vote == gold.answers[votes.row]), votes.by_source()

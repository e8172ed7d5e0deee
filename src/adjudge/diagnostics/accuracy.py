"""A row for each source: how much it votes, and how often it is right."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.worst_case.options import WorstCase
from adjudge.diagnostics.reference import answers_at, belief_in, reference_model, rows_within
from adjudge.diagnostics.triples import Places, VoteTriples
from adjudge.labelling.excerpt import FitSample
from adjudge.labelling.fitted import Fitted
from adjudge.labelling.settings import Settings
from adjudge.labelling.split import Pools
from adjudge.labelling.verdict import AuditedFit
from adjudge.votes import Gold
from adjudge.votes.column import objects

EXACT_VOTES = 30  # on fewer random answers, the exact interval spans most of the scale
# How far a model's view of accuracy is off before gold corrects it: for all sources, and for each.
_COMMON_BIAS, _OWN_BIAS = 0.1, 0.08
_PLENTY = 200  # random answers that outweigh what a model made of those same answers
_POOLED_VOTES = 10  # votes' worth of the usual noise that each source starts with
_FITTED_VOTES, _FITTED_CLASSES = 100_000, 16  # up to these, one more fit takes no time to speak of
_MAX_VOTES, _MAX_CELLS = 400_000, 20_000_000

Columns = dict[str, NDArray[Any]]


def source_columns(excerpt: FitSample, settings: Settings, verdict: AuditedFit) -> Columns:
    """Each source's coverage, its accuracy with an interval, and its record on the gold."""
    gold, n_classes = excerpt.votes.gold, len(excerpt.votes.classes)
    is_small = excerpt.n_votes <= _FITTED_VOTES and n_classes <= _FITTED_CLASSES
    model = reference_model(excerpt, verdict, n_votes=_FITTED_VOTES, refit=is_small)
    rows = excerpt.sample_rows(rows_within(excerpt, _MAX_VOTES, _MAX_CELLS))
    cast, accuracy, variance, unknown = _believed(excerpt, model, rows)

    random = random_gold(excerpt, settings, verdict)
    checks = random if len(random) else gold
    bias, doubt = _bias(excerpt, model, checks)
    # A model that has learned from a little gold is corrected as far as that gold can correct it.
    if len(random) >= _PLENTY or (verdict.audit is not None and model is verdict.model):
        accuracy += np.clip(unknown * bias, -0.8 * accuracy, 0.8 * (1 - accuracy))
    margin = ndtri(0.5 + settings.confidence / 2) * np.sqrt(variance + unknown**2 * doubt)
    low, high = np.clip([accuracy - margin, accuracy + margin], 0, 1)

    right, drawn = _record(excerpt, random)
    exact = drawn >= EXACT_VOTES
    low[exact], high[exact] = share_limits(right[exact], drawn[exact], settings.confidence)
    kinds = exact.astype(np.int8)
    for source, (fewest_wrong, most_wrong) in _stated(settings, verdict).items():
        low[source], high[source], kinds[source] = 1 - most_wrong, 1 - fewest_wrong, 2
    passed, checked = _record(excerpt, gold)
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


def _stated(settings: Settings, verdict: AuditedFit) -> dict[int, tuple[float, float]]:
    """The error intervals that the user gave for some sources, if the certificate rests on them."""
    if not isinstance(settings.method, WorstCase) or not settings.method.intervals:
        return {}
    from adjudge.aggregate.worst_case.intervals import find_source

    if settings.certify and verdict.certificate is None:  # the gold may have refuted them
        return {}
    names = verdict.model.sources.tolist()
    return {find_source(name, names): ends for name, ends in settings.method.intervals.items()}


def ranked_rows(columns: Columns, at_each_end: int, row: Callable[[int], Any]) -> list[Any]:
    """Rows for the best sources and the worst, and between them one that counts the others."""
    best, worst, n_between = ranked(columns, at_each_end)
    gap = [[f"… {n_between:,} more"]] if n_between else []
    return [*map(row, best), *gap, *map(row, worst)]


def ranked(columns: Columns, at_each_end: int) -> tuple[Places, Places, int]:
    """The best sources and the worst, both in falling order, and how many others voted.

    Where all of them fit, they are all among the best.
    """
    accuracy, coverage = columns["accuracy"], columns["coverage"]
    order = np.flatnonzero(coverage > 0)
    order, n_voting = order[np.argsort(-accuracy[order], kind="stable")], len(order)
    if n_voting <= 2 * at_each_end + 2:
        return order, order[:0], 0
    if n_voting > max(20, 4 * at_each_end):  # the extremes would be those that hardly voted
        order = order[coverage[order] >= np.median(coverage[order])]
    return order[:at_each_end], order[-at_each_end:], n_voting - 2 * at_each_end


def random_gold(excerpt: FitSample, settings: Settings, verdict: AuditedFit) -> Gold:
    """The gold that a certificate vouches for as a random sample. Votes never learn from it."""
    if verdict.certificate is None or not verdict.certificate.n_audit:
        return Gold()
    return Pools.of(excerpt.votes, settings.seed, frozen=settings.anytime).cut(0)[1]


def share_limits(hits: Floats, drawn: Floats, confidence: float) -> tuple[Floats, Floats]:
    """The intervals of Clopper and Pearson, which drawing without replacement only makes safer.

    >>> np.round(share_limits(np.array([9]), np.array([10]), 0.95), 3).ravel().tolist()
    [0.555, 0.997]
    """
    tail, misses = (1 - confidence) / 2, drawn - hits
    low = np.where(hits > 0, betaincinv(np.maximum(hits, 1), misses + 1, tail), 0)
    return low, np.where(misses > 0, betaincinv(hits + 1, np.maximum(misses, 1), 1 - tail), 1)


def _believed(excerpt: FitSample, model: Fitted, rows: Places) -> tuple[Floats, ...]:
    """For each source: its votes, their mean belief, its variance, and the share without gold."""
    seen = excerpt.evidence.take(rows)
    votes = VoteTriples.of(seen.table)
    answers = answers_at(excerpt.votes.gold, rows)[votes.row]
    belief = belief_in(model, seen, votes.row, votes.vote)
    belief = np.where(answers < 0, belief, votes.vote == answers)
    cast = votes.by_source()
    n = np.where(cast > 0, cast, np.nan)
    accuracy, unseen = votes.by_source(belief) / n, 1 - len(rows) / excerpt.n_items
    smoothed = (accuracy * n + 1) / (n + 2)
    chance = votes.by_source(belief * (1 - belief)) / n
    variance = ((1 - unseen) * chance + unseen * smoothed * (1 - smoothed)) / n
    return cast, accuracy, variance, (1 - unseen) * votes.by_source(answers < 0) / n + unseen


def _bias(excerpt: FitSample, model: Fitted, gold: Gold) -> tuple[Floats, Floats]:
    """How much more often each source is right than the model believes, and the variance of that.

    Both the part that all sources share and each one's own are shrunk towards zero.
    """
    gold = gold.take(slice(rows_within(excerpt, _MAX_VOTES, _MAX_CELLS)))
    known = excerpt.evidence.take(gold.rows)
    votes = VoteTriples.of(known.table)
    surprise = (votes.vote == gold.answers[votes.row]) - belief_in(
        model, known, votes.row, votes.vote
    )
    common, common_doubt = 0.0, _COMMON_BIAS**2
    if len(votes):
        # The votes on an item stand or fall together, so the items are the independent draws.
        n_items, mean = len(np.unique(votes.row)), float(surprise.mean())
        scatter = np.bincount(votes.row, surprise - mean)
        noise = float(scatter @ scatter / len(votes) ** 2 + 0.5 / n_items**2)
        common_doubt = 1 / (1 / noise + 1 / common_doubt)
        common = mean * common_doubt / noise
    own, n = surprise - common, votes.by_source()
    usual = (own @ own + 1) / (len(votes) + 5)
    noises = (votes.by_source(own**2) + _POOLED_VOTES * usual) / (n + _POOLED_VOTES)
    doubt = 1 / (n / noises + _OWN_BIAS**-2)
    return common + votes.by_source(own) * doubt / noises, common_doubt + doubt


def _record(excerpt: FitSample, gold: Gold) -> tuple[Floats, Floats]:
    """How many of each source's votes on this gold are right, and how many there are."""
    votes = VoteTriples.of(excerpt.evidence.table.take(gold.rows))
    return votes.by_source(votes.vote == gold.answers[votes.row]), votes.by_source()

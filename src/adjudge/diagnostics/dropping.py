"""What would change without one source, and how few sources would do. All are estimates."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from textwrap import fill
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats
from adjudge.diagnostics.ablation import ScoredItems, SourceAblation, SubsetModel
from adjudge.diagnostics.chance import Skill
from adjudge.errors import InputError
from adjudge.losses import ZeroOne
from adjudge.losses.base import Ints
from adjudge.tasks.base import Columns
from adjudge.tasks.triples import class_votes, without
from adjudge.votes.wording import counted, listing

_NO_GOLD = "Without gold, this rests on the sources' agreement alone."
_OTHER_METHOD = "Smaller sets were tried with the default method, on their votes alone."
_NEW_AUDIT = (
    "These figures use all the gold. If you drop sources because of them, the certificate needs a "
    "new audit: give this gold the purpose 'learn', and check a new random sample."
)
# Up to this many sources and classes, the model is refitted without each source in turn.
_FEW_SOURCES, _FEW_CLASSES = 12, 20
_MAX_WORK = 4_000_000  # votes and classes, over all the items that are tried without a vote
_GROWTH = 0.4  # a large set grows by this share of itself between refits
_SILENCED_SHARE = 0.75  # of the tolerance, for a search that silences sources
_NEGLIGIBLE = 0.01
_NAMED = 12  # sources in a sentence
# By default the loss may rise by a hundredth of its span, and a tenth of what the votes gain.
_OF_SPAN, _OF_GAIN = 0.01, 0.1


@dataclass(frozen=True)
class FewestSources:
    """A small set of sources that is estimated to label about as well as all of them.

    Attributes:
        sources: Their names.
        n_all: How many sources there are in all.
        share_of_votes: The share of all the votes that they cast.
        labels_changed: The share of the labels that would change.
        loss_change: The estimated rise in the share of wrong labels, or in the mean cost.
        tolerance: The most by which that was allowed to rise.
        counts_errors: Whether the loss is the share of wrong labels.
        caution: What choosing sources this way means for the certificate, or for the estimate.
    """

    sources: tuple[Any, ...]
    n_all: int
    share_of_votes: float
    labels_changed: float
    loss_change: float
    tolerance: float
    counts_errors: bool
    caution: str

    @property
    def statement(self) -> str:
        if len(self.sources) == self.n_all:
            return "No smaller set of sources was found that does about as well."
        change = (
            f"error would change by about {100 * self.loss_change:+.1f} points"
            if self.counts_errors
            else f"mean cost would change by about {self.loss_change:+.2g}"
        )
        names = f": {listing(self.sources, _NAMED)}" if len(self.sources) <= _NAMED else ""
        return (
            f"{len(self.sources):,} of the {counted(self.n_all, 'source')}, with "
            f"{self.share_of_votes:.0%} of the votes, should do about as well{names}. The {change}."
        )

    def __repr__(self) -> str:
        return "\n".join(fill(line, 88) for line in (self.statement, self.caution))


def _caution(ablation: SourceAblation) -> str:
    """What to know before choosing sources by these figures."""
    on_gold = _NEW_AUDIT if ablation.fit.task.votes.n_gold else _NO_GOLD
    return on_gold if ablation.refits_same_method else f"{_OTHER_METHOD} {on_gold}"


def effects(ablation: SourceAblation) -> Columns:
    """For each source, the share of labels that would change without it, and the rise in loss."""
    votes = ablation.fit.task.votes
    is_small = 1 < votes.n_sources <= _FEW_SOURCES and len(votes.classes) <= _FEW_CLASSES
    changed, rise = (_by_refitting if is_small and ablation.refits_same_method else _by_silencing)(
        ablation
    )
    return {"source": votes.sources, "labels_changed": changed, "loss_change": rise}


def _by_refitting(ablation: SourceAblation) -> tuple[Floats, Floats]:
    everyone = np.arange(ablation.fit.task.votes.n_sources)
    made = [
        ablation.refit(np.delete(everyone, source)).decide(ablation.held_out) for source in everyone
    ]
    risks = np.array([ablation.risk(decisions) for decisions in made])
    return (np.array(made) != ablation.full_decisions).mean(axis=1), risks - ablation.risk(
        ablation.full_decisions
    )


def _by_silencing(ablation: SourceAblation) -> tuple[Floats, Floats]:
    """Take votes away from the model as it is: each, or a sample that favours close calls."""
    model, items = ablation.fit.model, ablation.all_items
    votes, before = class_votes(items.table), model.decide(items.evidence)
    work = np.bincount(votes.row)[votes.row] + len(model.classes) + model.n_features
    chance = np.ones(len(votes))
    if work.sum() > _MAX_WORK:
        chance = 1.01 - before.confidence[votes.row]
        chance = np.minimum(chance * _MAX_WORK / (chance @ work), 1)
    drawn = np.random.default_rng(ablation.fit.settings.seed).random(len(votes)) < chance
    votes, chance = votes.where(drawn), chance[drawn]

    after = model.decide(without(items.evidence, votes)).codes
    moved = after != before.codes[votes.row]
    votes, weight = votes.where(moved), 1 / (chance[moved] * len(items.belief))
    risks = model.loss.risks(items.belief)
    rise = risks[votes.row, after[moved]] - risks[votes.row, before.codes[votes.row]]
    return votes.by_source(weight).astype(float), votes.by_source(weight * rise).astype(float)


def fewest(ablation: SourceAblation, tolerance: float | None = None) -> FewestSources:
    """Add the sources that explain most of what is missing until they do, then shed any spare."""
    votes, loss = ablation.fit.task.votes, ablation.fit.model.loss
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= tolerance < math.inf):
        raise InputError(f"`tolerance` is {tolerance!r}. Give a number, such as 0.01 for a point.")
    base = ablation.risk(ablation.full_decisions)
    if tolerance is None:
        gain = max(ablation.risk_without_votes - base, 0)
        tolerance = min(_OF_SPAN * (loss.span[1] - loss.span[0]), _OF_GAIN * gain)
    allowed, with_allowed = _candidates(ablation, base + tolerance)
    limit = max(base + tolerance, ablation.risk(with_allowed)) + 1e-12
    start = np.empty(0, np.intp)
    if len(votes.classes) > _FEW_CLASSES:
        # Refits are slow here, so they only confirm a quicker search that silences sources.
        # Silencing makes a small set look better than it is, so that search gets less tolerance.
        few = ablation.smaller()
        narrower = few.risk(few.full_decisions) + _SILENCED_SHARE * tolerance
        start = _search(few, few.silence, narrower, start, allowed)[0]
    chosen, decisions = _search(ablation, ablation.refit, limit, start, allowed)
    decisions = with_allowed if decisions is None else decisions
    cast = class_votes(ablation.all_items.table).by_source()
    return FewestSources(
        tuple(votes.sources[chosen].tolist()),
        votes.n_sources,
        share_of_votes=float(cast[chosen].sum() / max(cast.sum(), 1)),
        labels_changed=float(np.mean(decisions != ablation.full_decisions)),
        loss_change=ablation.risk(decisions) - base,
        tolerance=float(tolerance),
        counts_errors=isinstance(loss, ZeroOne),
        caution=_caution(ablation),
    )


def _candidates(ablation: SourceAblation, limit: float) -> tuple[Ints, Ints]:
    """The sources worth trying, and the decisions from all of them.

    A source that ignores the item can still shift a refit by accident, and so seem to be needed.
    One that always says the same is left out. So are those that are right only as often as chance
    would have it, if the risk then stays within the `limit`.
    """
    items = ablation.all_items
    votes, n_items = class_votes(items.table), len(items.belief)
    skill = Skill.of(votes, items.belief[votes.row, votes.vote], items.belief.mean(axis=0))
    totals = items.table.hot.sum(axis=0).reshape(votes.n_sources, -1)
    is_constant = totals.max(axis=1) == n_items
    for is_left_out in is_constant | skill.is_at_chance, is_constant:
        if is_left_out.any() and not is_left_out.all():
            allowed = np.flatnonzero(~is_left_out)
            decisions = ablation.refit(allowed).decide(ablation.held_out)
            if ablation.risk(decisions) <= limit or np.array_equal(is_left_out, is_constant):
                return allowed, decisions
    return np.arange(votes.n_sources), ablation.full_decisions


def _search(
    ablation: SourceAblation,
    fit: Callable[[Ints], SubsetModel],
    limit: float,
    start: Ints,
    allowed: Ints,
) -> tuple[Ints, Ints | None]:
    """Greedy forward selection among the `allowed` sources, from those at the `start`.

    Returns:
        Sources, in rising order, whose decisions have a risk within the `limit`, and those
        decisions. They are None where it takes all the allowed sources.
    """
    items = ablation.fitting
    cast = class_votes(ablation.fit.sample.random_evidence().table).by_source()

    def grown(order: Ints, belief: Floats) -> Ints:
        explained, others = _explained(items, items.belief - belief), np.setdiff1d(allowed, order)
        step = max(int(_GROWTH * len(order)), 1) if len(order) >= _FEW_SOURCES // 2 else 1
        return np.append(order, others[np.lexsort((-cast[others], -explained[others]))[:step]])

    order = start if len(start) else grown(start, items.belief.mean(axis=0))
    n_failed, decisions = len(order) - 1, None
    while len(order) < len(allowed):
        subset = fit(np.sort(order))
        if ablation.risk(made := subset.decide(ablation.held_out)) <= limit:
            decisions = made
            break
        n_failed, order = len(order), grown(order, subset.predict_proba(items))

    def attempt(fewer: Ints) -> bool:
        nonlocal order, decisions
        if passed := ablation.risk(made := fit(np.sort(fewer)).decide(ablation.held_out)) <= limit:
            order, decisions = fewer, made
        return passed

    # The last step may have overshot; halve it until what is left of it hardly matters.
    while len(order) - n_failed > max(len(order) // 16, 1):
        if not attempt(order[: (middle := (n_failed + len(order)) // 2)]):
            n_failed = middle
    for source in order[::-1] if len(order) <= _FEW_SOURCES and not len(start) else ():
        if len(order) > 1:
            attempt(order[order != source])
    return np.sort(order), decisions


def _explained(items: ScoredItems, missing: Floats) -> Floats:
    """For each source, the sum of squares of `missing` that its votes account for."""
    hot = items.table.hot
    cells, cell_of_vote = np.unique(hot.indices, return_inverse=True)
    used = csr_array((hot.data, cell_of_vote, hot.indptr), shape=(hot.shape[0], len(cells)))
    sums = used.T @ csr_array(np.where(np.abs(missing) > _NEGLIGIBLE, missing, 0))
    squares = sums.power(2).sum(axis=1) / (used.sum(axis=0) + 1)
    return np.bincount(cells // items.table.n_classes, squares, items.table.n_sources).astype(float)

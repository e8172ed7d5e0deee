"""How common each class is, with intervals that correct for the sources' bias.

A class's share is the mean of a 0 or 1 for each item, so it is bounded as `evaluate` bounds any
mean, with the label model's probability as the prediction.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adjudge.audit.design import AuditDesign, AuditSample, Control
from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError, prints_remedies
from adjudge.evaluation.drawing import as_drawn, checked, columns_of, lots_of, without_placeholders
from adjudge.evaluation.engine import Engine
from adjudge.evaluation.model import Predictors
from adjudge.evaluation.scores import Groups, check_group_count, detail, group_text
from adjudge.io import ReadOptions, load_raw, to_frame
from adjudge.labelling import pipeline
from adjudge.labelling.auditing import chosen_later
from adjudge.labelling.batches import all_gold, each_batch
from adjudge.losses.base import Floats, Ints
from adjudge.report.notebook import Displayed, Preview
from adjudge.report.shares import percent
from adjudge.tasks.base import Request, Task
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.settings import Settings
from adjudge.votes.codebook import listed_classes
from adjudge.votes.matching import UnequalChances
from adjudge.votes.options import as_list
from adjudge.votes.settle import finish

_CHUNK_CELLS = 1 << 22
_STEPS = 200  # probabilities are rounded to so many steps, so that a histogram can hold them


@dataclass(frozen=True, eq=False)
class ShareIntervals:
    """An estimate and its limits for each class."""

    estimate: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False, repr=False)
class ClassShares(Displayed):
    """Each class's share of all the items, in the order of `classes`.

    Each interval covers its share with chance `confidence`, if the audit is a random sample. With
    `by`, the figures are arrays of groups × classes.

    Attributes:
        classes: The classes.
        estimate: The estimated share of each.
        low: The lower end of each interval.
        high: The upper end.
        gold_only: The intervals that the same gold gives without the votes, which are exact for a
            uniform sample.
        confidence: The confidence level of each interval on its own.
        n_audit: How many known answers they rest on.
        notes: Plain sentences on what was read.
        groups: For each column of `by`, the groups' values in it.
        drawn: How the audit must have been drawn, in words.
    """

    classes: NDArray[Any]
    estimate: Floats
    low: Floats
    high: Floats
    gold_only: ShareIntervals
    confidence: float
    n_audit: int
    library: str = "pandas"
    notes: tuple[str, ...] = ()
    groups: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    drawn: str = "a random sample of all the items"

    def columns(self) -> dict[str, NDArray[Any]]:
        k = len(self.classes)
        return {
            **{name: np.repeat(values, k) for name, values in self.groups.items()},
            "class": np.tile(self.classes, self.estimate.size // k),
            "estimate": self.estimate.ravel(),
            "low": self.low.ravel(),
            "high": self.high.ravel(),
            "gold_only_low": self.gold_only.low.ravel(),
            "gold_only_high": self.gold_only.high.ravel(),
        }

    def to_frame(self) -> Any:
        """A row for each class of each group, in the votes' frame library or else in pandas."""
        return to_frame(self.columns(), self.library)

    def _preview(self) -> Preview:
        return Preview(f"Class shares, with {100 * self.confidence:g}% intervals.", self.columns())

    def __repr__(self) -> str:
        rows = zip(*(column.tolist() for column in self.columns().values()), strict=True)
        lines = [
            f"{group_text((*group, repr(name)))}: {share:.1%} ({interval_text(low, high)})"
            for *group, name, share, low, high, _, _ in rows
        ]
        return "\n".join([f"Class shares, with {100 * self.confidence:g}% intervals:", *lines])


def interval_text(low: float, high: float) -> str:
    """An interval in percent, rounded outwards."""
    return f"{percent(low, 1, 'down')} to {percent(high, 1, 'up')}"


@prints_remedies
def prevalence(
    votes: Any,
    gold: Any = None,
    *,
    by: Any = None,
    strata: Any = None,
    chances: Any = None,
    classes: Iterable[Any] | None = None,
    features: Any = None,
    confidence: float = 0.95,
    shuffled: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> ClassShares:
    """Estimate each class's share of the items, with finite-sample intervals.

    A count of the labels inherits the sources' bias, and a count of the gold ignores the votes.
    This function counts the model's probabilities, and uses the gold to correct their bias.

    Args:
        votes: The votes, in any form that `label` takes.
        gold: Known answers for a random sample of the items. Answers with the purpose "learn" fit
            the model, and are not part of the audit.
        by: A column, or several, to give the shares for each of its values. This, and gold that
            was not drawn uniformly, need the votes to fit in memory.
        strata: The column by which the gold was stratified, if it was.
        chances: The column with each item's probability of being checked, if those differed.
        classes: The classes, in order. By default, sorted.
        features: Numbers that describe each item, as for `label`.
        confidence: The confidence level of each interval.
        shuffled: State that the rows are in random order, so the first rows may be the gold.
        seed: Fixes the order of the audit, and which items the model is fitted on.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        Each class's share with its interval.

    Raises:
        InputError: If there is no audit, or it fails the test of being a random sample.
    """
    settings = Settings(confidence=confidence, seed=seed, audit_all=True, shuffled=shuffled)
    request = Request(votes, gold, None, listed_classes(classes), features, options)
    if by is None and strata is None and chances is None:
        with suppress(UnequalChances):
            known = all_gold(task := pipeline.read(request, settings))
            if not (known.is_growing or known.is_designed or len(known.unanswerable)):
                return _from_histograms(task, settings)
    return _from_rows(request, settings, as_list(by), strata, chances)


def _from_histograms(task: Task, settings: Settings) -> ClassShares:
    """For a uniform audit, of a table of any size."""
    fit = pipeline.fit_and_audit(task, settings)
    if fit.audit is None:
        raise InputError(f"Class shares need a random audit. {fit.notes[0]}")
    model, gold, checks = fit.model, fit.sample.gold, fit.audit.gold
    steps = _as_steps(model.predict_proba(fit.sample.evidence.take(gold.rows)))
    counts = reduce(np.add, each_batch(task, "Counting", _histograms, model))
    unchecked = _without(counts, _counts(steps))
    lots = lots_of(fit.task.votes.items[gold.rows], settings.seed)
    alpha, n, figures = alpha_of(settings.confidence), len(gold), []
    for code in _asked(len(model.classes)):
        # The gold comes first, and then a row for each step that some other item is on.
        present = np.flatnonzero(unchecked[code])
        rows, guess = np.arange(n + len(present)), np.append(steps[:, code], present) / _STEPS
        sample = AuditSample(
            AuditDesign(np.append(lots, np.ones(len(present)))),
            np.append(gold.answers == code, np.full(len(present), np.nan)),
            np.append(~np.isin(gold.rows, checks.rows), np.zeros(len(present), dtype=bool)),
            maybe_later=len(chosen_later(gold, checks)) > 0,
            two_valued=True,
            copies=np.append(np.ones(n, np.intp), unchecked[code, present]),
        )
        weights = np.full(len(rows), 1 / fit.sample.n_items)
        control = Control(guess, np.c_[guess, 1 - guess])
        helped, plain = (
            (sample.estimate(weights, one), *sample.interval(rows, weights, alpha, one))
            for one in (control, None)
        )
        figures.append([helped, plain])
    found, votes = _completed(np.array(figures), len(model.classes)), task.votes
    return ClassShares(
        model.classes, *found, settings.confidence, len(checks), votes.library, votes.notes
    )


def _from_rows(
    request: Request, settings: Settings, by: list[Any], strata: Any, chances: Any
) -> ClassShares:
    """For groups, and for an audit of any design."""
    options, classes = request.options, listed_classes(request.classes)
    of_item = [*by, *columns_of(strata, chances)]
    gold = request.gold if -1 in (classes or ()) else without_placeholders(request.gold)
    raw = load_raw(request.votes, gold, options, classes=classes, of_item=of_item)
    plain_gold = tuple(replace(part, design={}) for part in raw.answers)
    votes = finish(replace(raw, answers=plain_gold), [], classes, options)
    codes, seed = np.full(votes.n_items, np.nan), settings.seed
    codes[votes.gold.rows] = votes.gold.answers
    drawn = as_drawn(raw, codes, groups=by, strata=strata, chances=chances, seed=seed)
    groups = Groups.by({str(n): detail(raw.details, raw.items, n, "by") for n in by}, len(codes))
    check_group_count(len(groups), "by")

    teaching = replace(votes, gold=votes.gold.take(drawn.sample.chosen[votes.gold.rows]))
    task = pipeline.read(Request(teaching, None, None, None, request.features, {}), settings)
    model = pipeline.fit_and_audit(task, replace(settings, certify=False)).model
    proba, names = model.predict_proba(task.evidence), votes.classes.tolist()
    traits = {f"how likely {name!r} is": proba[:, code] for code, name in enumerate(names)}
    drawn = checked(drawn, raw, traits | {"certainty": proba.max(axis=1)}, settings.shuffled)
    if not (n_audit := int(np.sum(~np.isnan(codes) & ~drawn.sample.chosen))):
        why = drawn.notes[0] if drawn.notes else "Draw one with `adjudge next --purpose audit`."
        raise InputError(f"Class shares need a random audit. {why}")

    alpha, levels = alpha_of(settings.confidence), [sparse.csr_array(groups.members.T)]
    figures = np.zeros((len(_asked(len(names))), 2, 3, len(groups)))
    for code in _asked(len(names)):
        answers, guess = np.where(np.isnan(codes), np.nan, codes == code), proba[:, code]
        sample = replace(drawn.sample, answers=answers, two_valued=True)
        index = (guess - guess.mean()) / (guess.std() or 1)
        engine = Engine(Predictors(index, proba[:, :0], levels), guess, sample, seed=seed)
        figures[code, :, 0] = engine.draws(groups).mean(axis=0), groups.means(answers)
        for group in range(len(groups)):
            figures[code, 0, 1:, group] = engine.interval(groups, group, alpha)
            figures[code, 1, 1:, group] = engine.interval(groups, group, alpha, gold_only=True)
    found = _completed(figures if by else figures[..., 0], len(names))
    described = votes.library, (*votes.notes, *drawn.notes), groups.names, drawn.plan.phrase
    return ClassShares(votes.classes, *found, settings.confidence, n_audit, *described)


def _asked(n_classes: int) -> range:
    """Of two classes, each has what the other leaves."""
    return range(1 if n_classes == 2 else n_classes)


def _completed(figures: Floats, n_classes: int) -> tuple[Floats, Floats, Floats, ShareIntervals]:
    """From classes asked × (with votes, without) × (estimate, low, high) × any groups."""
    if n_classes == 2:
        figures = np.concatenate([figures, 1 - figures[:, :, [0, 2, 1]]])
    (estimate, low, high), plain = np.moveaxis(np.clip(figures, 0, 1).round(12), 0, -1)
    estimate = estimate / np.maximum(estimate.sum(axis=-1, keepdims=True), 1e-12)
    return np.clip(estimate, low, high), low, high, ShareIntervals(*plain)


def _as_steps(proba: Floats) -> Ints:
    return np.rint(proba * _STEPS).astype(np.intp)


def _counts(steps: Ints) -> Ints:
    """Classes × steps: how many items are on each."""
    return np.array([np.bincount(column, minlength=_STEPS + 1) for column in steps.T])


def _without(counts: Ints, taken: Ints) -> Ints:
    """The difference, kept from going negative where rounding moved an item by a step."""
    left = np.maximum.accumulate(np.maximum(np.cumsum(counts - taken, axis=1), 0), axis=1)
    return np.diff(np.minimum(left, (counts - taken).sum(axis=1, keepdims=True)), prepend=0)


def _histograms(task: Task, number: int, model: ClassModel) -> Ints:
    evidence, k = task.evidence, len(model.classes)
    counts, size = np.zeros((k, _STEPS + 1), np.intp), _CHUNK_CELLS // k
    for start in range(0, len(evidence), size):
        counts += _counts(_as_steps(model.predict_proba(evidence.take(slice(start, start + size)))))
    return counts

"""The default model: a blend of experts, which the gold then reweighs and corrects."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate import selection
from adjudge.aggregate.arrays import Floats, normalised, softmax
from adjudge.aggregate.blend import Blend
from adjudge.aggregate.committee import convene
from adjudge.aggregate.experts import ExpertFitter
from adjudge.aggregate.protocol import Evidence, FitResult
from adjudge.aggregate.regression import Regression
from adjudge.aggregate.sample import Sample
from adjudge.votes import Table

MAX_CELLS = 16_000  # distinct gold rows × classes in the regression; more gold teaches an expert
PROBE_ROWS = 128
_CLEAR_EVIDENCE = 2.0  # log-odds that the gold is no random sample


class BlendLearner:
    uses_gold = True

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.committee = convene(sample)
        self.prior = self.committee.blend

    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> FitResult:
        if not len(answers):
            return FitResult(self.prior)
        prior, k = self.prior, self.sample.n_classes
        rows, counts = _merged(known.table, answers)
        if counts.size > MAX_CELLS:
            n_kept = min(MAX_CELLS // k, len(answers) // 2)
            prior = self.taught(known.table, answers, n_kept)
            rows, counts = _merged(known.table.take(slice(n_kept)), answers[:n_kept])
        by_votes = self._gain_if_chosen_by_votes(rows, counts)
        sizes = counts.sum(axis=1)
        if sizes.max() == sizes.sum() and (by_votes or sizes.argmax() != prior.balance.argmax()):
            # Known members of one class cannot show where it ends.
            return FitResult(self.prior, lift=normalised(sizes + 0.5) / prior.balance)
        regression = Regression(self.sample, prior, rows, counts, self._probe)
        fit = regression.fit()
        lift = self._lift(fit.blend, rows, counts, by_votes) if by_votes else None
        if lift is not None:
            # The first fit resisted the gold's odd balance, so the lift is measured once more.
            belief = regression.fit(lift).blend.predict_proba(self.sample.table).T
            lift = selection.class_lift(normalised(belief * lift[:, None]), self.sample, counts)
            fit = regression.fit(lift)
        elif by_votes:
            fit = regression.fit(is_chosen=True)
        return FitResult(
            fit.blend, fit.estimate_risk, lift, is_chosen=lift is None and by_votes > 0
        )

    def taught(self, table: Table, answers: NDArray[np.intp], n_kept: int) -> Blend:
        """The prior, with one more expert where most of the gold is not kept for the regression.

        Its confusion tables are counted from the surplus alone: an expert that had seen the
        regression's own gold would be trusted too much.
        """
        if len(answers) < 2 * n_kept:
            return self.prior
        table, answers = table.take(slice(n_kept, None)), answers[n_kept:]
        truth = normalised(_merged(table, answers)[1])
        fitter = ExpertFitter(Sample(table), self.committee.independence)
        expert = fitter.by_confusion(truth, 1)[0]
        weights = np.append(0.7 * self.prior.weights, 0.3 * self.prior.weights.sum())
        return replace(self.prior, experts=(*self.prior.experts, expert), weights=weights)

    def _gain_if_chosen_by_votes(self, rows: Table, counts: Floats) -> float:
        """Zero unless it is clear that the gold is no random sample."""
        belief = softmax(self.prior.logits(rows))
        gold = selection.Profile(belief, rows.hot.sum(axis=1), counts.sum(axis=0))
        gain = selection.gain_if_chosen_by_votes(self._everyone, gold)
        return gain if gain > _CLEAR_EVIDENCE else 0.0

    def _lift(self, fitted: Blend, rows: Table, counts: Floats, to_beat: float) -> Floats | None:
        """How much commoner each class is in the gold, if it was chosen by class.

        The model that was fitted to the gold can tell, unless the gold lacks whole classes; then
        the one from the votes alone can.
        """
        measured = selection.class_lift(
            fitted.predict_proba(self.sample.table).T, self.sample, counts
        )
        presumed = normalised(counts.sum(axis=1) + 0.5) / self.prior.balance
        stories = [
            (fitted.predict_proba(rows).T, measured),
            (normalised(self.prior.predict_proba(rows).T * presumed[:, None]), presumed),
        ]
        gains = [
            selection.gain_if_chosen_by_class(belief, counts, lift) for belief, lift in stories
        ]
        return stories[np.argmax(gains)][1] if max(gains) > to_beat else None

    @cached_property
    def _everyone(self) -> selection.Profile:
        sample = self.sample
        return selection.Profile(self.committee.belief, sample.hot.sum(axis=1), sample.counts)

    @cached_property
    def _probe(self) -> Table:
        ends = np.cumsum(self.sample.counts)
        steps = (np.arange(PROBE_ROWS) + 0.5) / PROBE_ROWS * ends[-1]
        return self.sample.table.take(np.searchsorted(ends, steps))


def _merged(table: Table, answers: NDArray[np.intp]) -> tuple[Table, Floats]:
    """The distinct rows, and classes × rows counts of their answers."""
    rows, row_of_item = table.distinct()
    counts = np.bincount(answers * len(rows) + row_of_item, minlength=table.n_classes * len(rows))
    return rows, counts.reshape(table.n_classes, -1).astype(float)

"""The default model: a blend of experts, which the gold then reweighs and corrects.

The correction is a Bayesian regression that starts at no change. It is averaged, by their
evidence, over priors for the ways in which a blend turns out wrong.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import vstack

from adjudge.aggregate import correction, laplace, selection
from adjudge.aggregate.arrays import Floats, diagonal_tables, normalised, softmax
from adjudge.aggregate.blend import Blend, opinion
from adjudge.aggregate.committee import convene
from adjudge.aggregate.experts import Expert, ExpertFitter
from adjudge.aggregate.protocol import Believer, Evidence, Lesson
from adjudge.aggregate.sample import Sample
from adjudge.losses import ClassLoss
from adjudge.votes import SparseTable, Table

# The prior standard deviation of each term, in log-odds.
_SPREADS = {
    "confidence": 0.4,
    "experts": 0.3,
    "balance": 0.6,
    "sources": 1.3,
    "confusions": 0.6,
    "order": 0.3,
    "nearness": 0.5,
}
# Each prior multiplies some of those.
_PRIORS: tuple[dict[str, float], ...] = (
    {},
    dict.fromkeys(["balance", "sources", "confusions", "order", "nearness"], 0.25),  # about right
    {"balance": 3, "sources": 0.5, "confusions": 0.5, "nearness": 0.5},  # all sources lean one way
    {"sources": 3, "confusions": 2},  # the wrong sources were trusted
)
_MAX_CELLS = 16_000  # distinct gold rows × classes in the regression; more gold teaches an expert
_PROBE_ROWS, _PROBE_DRAWS = 128, 16
_TIE_BREAK = 2.0**-11


class BlendLearner:
    uses_gold = True

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        experts, weights, self._independence = convene(sample)
        m, k = sample.n_sources, sample.n_classes
        raw_majority = diagonal_tables(np.full(m, _TIE_BREAK / np.sqrt(sample.votes_per_item)), k)
        self.prior = Blend(tuple(experts), weights, Expert(raw_majority, np.zeros(k), True))

    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> Lesson:
        if not len(answers):
            return Lesson(self.prior)
        prior, k = self.prior, self.sample.n_classes
        rows, counts = _merged(known.table, answers)
        if counts.size > _MAX_CELLS:
            # An expert that had seen the regression's own gold would be trusted too much.
            n_kept = min(_MAX_CELLS // k, len(answers) // 2)
            prior = self._taught(known.table.take(slice(n_kept, None)), answers[n_kept:])
            rows, counts = _merged(known.table.take(slice(n_kept)), answers[:n_kept])
        regression = _Regression(self, prior, rows, counts)
        lesson = regression.fit(np.zeros(k))
        lift = self._lift(lesson.believer, rows, counts)
        if lift is None:
            return lesson
        # The first fit resisted the gold's odd balance, so the lift is measured once more.
        blend = regression.fit(np.log(lift)).believer
        shifted = normalised(blend.believe(self.sample.table).T * lift[:, None])
        lift = selection.class_lift(shifted, self.sample.counts, normalised(counts.sum(1) + 0.5))
        return replace(regression.fit(np.log(lift)), by_class=True)

    def _taught(self, table: Table, answers: NDArray[np.intp]) -> Blend:
        """The prior, with one more expert whose confusion tables are counted from gold."""
        sample = Sample(table)
        truth = normalised(_merged(table, answers)[1])
        expert = ExpertFitter(sample, self._independence).by_confusion(truth, 1)[0]
        weights = np.append(0.7 * self.prior.weights, 0.3 * self.prior.weights.sum())
        return replace(self.prior, experts=(*self.prior.experts, expert), weights=weights)

    def _lift(self, fitted: Believer, rows: Table, counts: Floats) -> Floats | None:
        """How much commoner each class is in the gold, if the gold was chosen by class."""
        sample, n_gold = self.sample, counts.sum(axis=0)
        by_votes = selection.gain_if_chosen_by_votes(self._everyone, self._profile(rows, n_gold))
        if by_votes <= 0:
            return None
        balance = normalised(counts.sum(axis=1) + 0.5)
        lift = selection.class_lift(fitted.believe(sample.table).T, sample.counts, balance)
        by_class = selection.gain_if_chosen_by_class(fitted.believe(rows).T, n_gold, lift)
        return lift if by_class > by_votes else None

    @cached_property
    def _everyone(self) -> selection.Profile:
        return self._profile(self.sample.table, self.sample.counts)

    def _profile(self, rows: Table, counts: Floats) -> selection.Profile:
        return selection.Profile(self.prior.believe(rows).T, rows.hot.sum(axis=1), counts)

    @cached_property
    def scale(self) -> Floats | None:
        return correction.class_scale(self.sample) if self.sample.n_classes > 2 else None

    @cached_property
    def probe(self) -> Table:
        """A few typical rows, on which to see what more gold could change."""
        ends = np.cumsum(self.sample.counts)
        steps = (np.arange(_PROBE_ROWS) + 0.5) / _PROBE_ROWS * ends[-1]
        return self.sample.table.take(np.searchsorted(ends, steps))


class _Regression:
    """The gold's rows and then the probe's, as a design with a block of columns for each term."""

    def __init__(self, learner: BlendLearner, prior: Blend, rows: Table, counts: Floats) -> None:
        self.prior, self.counts, k = prior, counts, rows.n_classes
        table = SparseTable(vstack([rows.hot, learner.probe.hot], format="csr"), k)
        opinions = np.array([opinion(expert.believe(table).T) for expert in prior.experts])
        opinions -= opinions.mean(axis=1, keepdims=True)
        self.offset = np.tensordot(prior.weights, opinions, 1)
        self.terms = correction.vote_terms(learner.sample, table.hot, counts.sum(0), learner.scale)
        blocks = {
            "confidence": self.offset[:, :, None],
            "experts": np.moveaxis(opinions - opinions.mean(axis=0), 0, 2),
            "balance": correction.for_each_class(np.ones((len(table), 1)), k),
        } | {term.name: term.design for term in self.terms}
        self.sizes = {name: block.shape[2] for name, block in blocks.items()}
        self.design = np.concatenate(list(blocks.values()), axis=2)

    def fit(self, log_lift: Floats) -> Lesson:
        n, sizes = self.counts.shape[1], list(self.sizes.values())
        spreads = [
            np.repeat([_SPREADS[name] * prior.get(name, 1) for name in self.sizes], sizes)
            for prior in _PRIORS
        ]
        design, offset = np.ascontiguousarray(self.design[:, :n]), self.offset[:, :n]
        mean, posterior = laplace.average(design, offset + log_lift[:, None], self.counts, spreads)
        found = dict(zip(self.sizes, np.split(mean, np.cumsum(sizes)[:-1]), strict=True))

        weights = self.prior.weights * (1 + found["confidence"])
        weights += found["experts"] - found["experts"].mean()
        tables = sum((t.tables(found[t.name]) for t in self.terms), self.prior.correction.tables)
        balance = correction.contrasts(len(offset)) @ found["balance"]
        blend = Blend(self.prior.experts, weights, Expert(tables, balance, log_odds=True))
        return Lesson(blend, partial(self._outlook, mean, posterior))

    def _outlook(
        self, mean: Floats, posterior: laplace.Posterior, loss: ClassLoss
    ) -> tuple[float, float]:
        """The mean loss, and how much less it would be for one who knew the true coefficients."""
        probe = slice(self.counts.shape[1], None)
        draws = mean[:, None] + posterior.deviations(_PROBE_DRAWS)
        beliefs = softmax(self.offset[:, probe, None] + self.design[:, probe] @ draws)
        risks = loss.risks(beliefs.reshape(len(beliefs), -1).T).T
        risks = risks.reshape(len(risks), *beliefs.shape[1:])
        ours = float(risks.mean(axis=2).min(axis=0).mean())
        return ours, ours - float(risks.min(axis=0).mean())


def _merged(table: Table, answers: NDArray[np.intp]) -> tuple[Table, Floats]:
    """The distinct rows, and classes × rows counts of their answers."""
    rows, row_of_item = table.distinct()
    counts = np.bincount(answers * len(rows) + row_of_item, minlength=table.n_classes * len(rows))
    return rows, counts.reshape(table.n_classes, -1).astype(float)

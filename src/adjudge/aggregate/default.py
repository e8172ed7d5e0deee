"""The default model: a learned EM fits it to the votes, and the gold corrects it in two ways.

Further steps of the network make the most of a few answers, since they also draw on the items
without gold. A Bayesian regression assumes less about the sources, and takes over as gold grows.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate import network, selection, statistics
from adjudge.aggregate.arrays import Floats, normalised, softmax
from adjudge.aggregate.blend import Blend, Expert
from adjudge.aggregate.confusions import estimate_confusions
from adjudge.aggregate.protocol import Evidence, FitResult
from adjudge.aggregate.regression import Regression
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.unrolled import Iterate, Problem
from adjudge.threads import one_thread
from adjudge.votes import Table

MAX_CELLS = 16_000  # distinct gold rows × classes in the regression; more gold fits an expert
PROBE_ROWS = 128
MOST_NETWORK_GOLD = 400  # answers; the network was not trained on more
_EVEN_GOLD = 30  # answers at which the network and the regression have equal shares
_TEMPERING = 0.85  # of its log-odds with gold, since real tables are harder than simulated ones
_STEP = 0.5  # of the way from majority vote to the network's model
_CLOSE_FIT = 0.03  # a correlation between mistakes that is too small to matter
_SMALL_REGRET = 0.02  # the same for a rise in the error rate
_ROUGHNESS, _SHIFT_STEPS = 1.35, 6  # the factor by which a stated share may be off
_SURPLUS_SHARE = 0.3  # of the log-odds, for the expert that the surplus gold fits
_CLEAR_EVIDENCE = 2.0  # log-odds that the gold is no random sample


class BlendLearner:
    """Fits the default model to a sample, and then to any gold.

    Attributes:
        fitted: The network's last step without gold.
        prior: The model that it gives.
        independence: Each source's discount for the mistakes that it shares with others.
    """

    uses_gold = True

    @one_thread()
    def __init__(self, sample: Sample, class_balance: Floats | None = None) -> None:
        self.sample, summary = sample, statistics.summarise(sample)
        self._knows_balance = class_balance is not None
        stated = np.zeros(sample.n_classes) if class_balance is None else class_balance
        problem = Problem(sample, summary, stated, network.trained_weights())
        self.fitted = _fit_to_votes(problem)
        fit = summary.dawid_skene
        self.independence, self._dawid_skene = fit.weights, Expert(fit.tables, fit.offset, True)
        self._balance = normalised(self.fitted.belief @ sample.counts + 1)
        self.prior = self._blend(self.fitted)

    @one_thread()
    def learn(self, known: Evidence, answers: NDArray[np.intp]) -> FitResult:
        if not len(answers):
            return FitResult(self.prior)
        prior, k = self.prior, self.sample.n_classes
        rows, counts = _merged(known.table, answers)
        if counts.size > MAX_CELLS:
            n_kept = min(MAX_CELLS // k, len(answers) // 2)
            prior = self.with_surplus(known.table, answers, n_kept)
            rows, counts = _merged(known.table.take(slice(n_kept)), answers[:n_kept])
        by_votes = self._gain_if_chosen_by_votes(rows, counts)
        sizes = counts.sum(axis=1)
        if sizes.max() == sizes.sum() and (by_votes or sizes.argmax() != prior.balance.argmax()):
            # Known members of one class cannot show where it ends.
            return FitResult(self.prior, lift=normalised(sizes + 0.5) / prior.balance)
        regression = self.regression(prior, rows, counts, self._probe)
        fit = regression.fit()
        lift = self._lift(fit.blend, rows, counts, by_votes) if by_votes else None
        if lift is not None:
            # The first fit resisted the gold's odd balance, so the lift is measured once more.
            belief = regression.fit(lift).blend.predict_proba(self.sample.table).T
            lift = selection.class_lift(normalised(belief * lift[:, None]), self.sample, counts)
            fit = regression.fit(lift)
            return FitResult(fit.blend, fit.estimate_risk, lift)
        if by_votes:
            fit = regression.fit(is_chosen=True)
        blend = fit.blend
        if len(answers) <= MOST_NETWORK_GOLD and prior is self.prior:
            share = 1 / (1 + np.sqrt(len(answers) / _EVEN_GOLD))
            blend = blend.towards(self._by_network(rows, counts), share)
        return FitResult(blend, fit.estimate_risk, is_chosen=by_votes > 0)

    def _by_network(self, rows: Table, counts: Floats) -> Blend:
        """The model after the network's steps with gold, given classes × rows counts of answers."""
        gold = Sample(rows, counts.sum(axis=0))
        *_, fitted = self.fitted.with_gold(gold, normalised(counts))
        return self._blend(fitted).scaled(_TEMPERING)

    def regression(self, prior: Blend, rows: Table, counts: Floats, probe: Table) -> Regression:
        return Regression(self.sample, prior, rows, counts, probe, self._knows_balance)

    def with_surplus(self, table: Table, answers: NDArray[np.intp], n_kept: int) -> Blend:
        """The prior, with one more expert where most of the gold is not kept for the regression.

        Its confusion tables are counted from the surplus alone: an expert that had seen the
        regression's own gold would be trusted too much.
        """
        if len(answers) < 2 * n_kept:
            return self.prior
        rows, counts = _merged(table.take(slice(n_kept, None)), answers[n_kept:])
        sizes, is_rule = counts.sum(axis=1), self.sample.is_rule
        seen = Sample(rows, counts.sum(axis=0)).count(normalised(counts))
        tables, silence = estimate_confusions(seen, sizes, is_rule).evidence(is_rule)
        offset = np.log(sizes + 1) + self.independence @ silence
        expert = Expert(tables * self.independence[:, None, None], offset, log_odds=True)
        rest = self.prior.scaled(1 - _SURPLUS_SHARE)
        return replace(
            rest,
            experts=(*rest.experts, expert),
            weights=np.append(rest.weights, _SURPLUS_SHARE),
            doubt=np.vstack([rest.doubt, np.full_like(sizes, network.FIRST_FLOOR)]),
        )

    def _blend(self, fitted: Iterate) -> Blend:
        tables, offsets, weights, floors = fitted.model
        shares, odds, linear = (
            Expert(tables[:, :, part].copy(), offsets[part], log_odds=part > 0) for part in range(3)
        )
        experts = shares, odds, self._dawid_skene
        return Blend(experts, weights, linear, self._balance, floors / self._balance)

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
        on_sample = fitted.predict_proba(self.sample.table).T
        measured = selection.class_lift(on_sample, self.sample, counts)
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
        return selection.Profile(self.fitted.belief, sample.hot.sum(axis=1), sample.counts)

    @cached_property
    def _probe(self) -> Table:
        ends = np.cumsum(self.sample.counts)
        steps = (np.arange(PROBE_ROWS) + 0.5) / PROBE_ROWS * ends[-1]
        return self.sample.table.take(np.searchsorted(ends, steps))


def _fit_to_votes(problem: Problem) -> Iterate:
    """Run the network, and hedge its model between majority vote and Dawid–Skene.

    The network is made for simulated tables, and on real ones it overshoots, so the model goes only
    part of the way from the first guess.
    """
    start = problem.start()
    *_, end = start.without_gold()
    tables, offsets, weights, floors = (
        first + _STEP * (last - first) for first, last in zip(start.model, end.model, strict=True)
    )
    trust = _trust_in_dawid_skene(end, network.Parameters(tables, offsets, weights, floors))
    for part in tables[:, :, 2], offsets[2], weights:
        part *= 1 - trust
    weights[2] += trust
    floors[2] = floors[2] ** (1 - trust) * (0.01 * problem.summary.balance) ** trust
    model = network.Parameters(tables, offsets, weights, floors)
    if problem.class_balance.any():
        belief = replace(end, model=model).belief
        offsets[2] += _shift_to_balance(belief, problem.rows.counts, problem.class_balance)
    return replace(end, model=model)


def _trust_in_dawid_skene(end: Iterate, hedged: network.Parameters) -> float:
    """Its share of the log-odds, which is large where independent mistakes explain the votes.

    A close fit is not enough, since one of its hidden classes may stand for the hard items of
    another. So the network must also expect its labels to be about as good as the hedged model's.
    """
    summary, counts = end.problem.summary, end.problem.rows.counts
    if (trust := np.exp(-((summary.misfit[0] / _CLOSE_FIT) ** 2))) < 1e-3:
        return 0.0
    beliefs = replace(end, model=hedged).belief, summary.dawid_skene.belief
    ours, theirs = (np.take_along_axis(end.belief, x.argmax(axis=0)[None], 0)[0] for x in beliefs)
    regret = max((ours - theirs) @ counts / counts.sum(), 0)
    return float(trust * np.exp(-((regret / _SMALL_REGRET) ** 2)))


def _shift_to_balance(belief: Floats, counts: Floats, stated: Floats) -> Floats:
    """Log-odds that bring the classes × rows belief's shares near the stated ones.

    These are a few steps of iterative proportional fitting. They move doubtful items at once, and
    are too few to overturn clear votes.
    """
    low, high = (stated + 1e-4) / _ROUGHNESS, (stated + 1e-4) * _ROUGHNESS
    factors = np.ones(len(stated))
    for _ in range(_SHIFT_STEPS):
        shares = normalised(normalised(belief * factors[:, None]) @ counts + 1e-3)
        factors *= np.clip(shares, low, high) / shares
    return np.log(factors)


def _merged(table: Table, answers: NDArray[np.intp]) -> tuple[Table, Floats]:
    """The distinct rows, and classes × rows counts of their answers."""
    rows, row_of_item = table.distinct()
    counts = np.bincount(answers * len(rows) + row_of_item, minlength=table.n_classes * len(rows))
    return rows, counts.reshape(table.n_classes, -1).astype(float)

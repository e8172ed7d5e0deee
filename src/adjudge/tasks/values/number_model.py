"""The model of numbers: a consensus, what the gold adds to it, and the size of the errors left."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Floats
from adjudge.losses.values import NO_SCALE, Distance
from adjudge.tasks.base import Decisions, Model
from adjudge.tasks.sample import FitSample
from adjudge.tasks.settings import Settings
from adjudge.tasks.values.base import Codes, ValueTask, ValueTrainer, check_stored
from adjudge.tasks.values.consensus import Consensus, Pooled, fit_consensus
from adjudge.tasks.values.correction import NumberCorrection, fit_correction
from adjudge.tasks.values.panel import ValuePanel
from adjudge.votes import Gold
from adjudge.votes.column import objects

INTERVAL = np.dtype([("value", float), ("low", float), ("high", float)])
_FEWEST_TO_JUDGE = 8  # known answers, from which their form is taken for that of all the answers
_USUAL_SCORE = 0.8  # the mean size of a normal error, in standard deviations


@dataclass(frozen=True, eq=False)
class ErrorSizes:
    """How far a label is off: a score times the item's size, `factor × (error + floor)^exponent`.

    The error there is the consensus's own estimate.

    Attributes:
        mean_cost: The mean of score^power.
        margin: The score that an interval reaches to.
        n_audit: How many audited answers set that score. Without any, it is an estimate.
    """

    factor: float
    floor: float
    exponent: float
    mean_cost: float = 1.0
    margin: float = 1.0
    n_audit: int = 0

    def sizes(self, pooled_errors: Floats) -> Floats:
        return self.factor * (pooled_errors + self.floor) ** self.exponent


@dataclass(frozen=True, eq=False)
class NumberModel(Model[ValuePanel, Codes]):
    """Under the method "majority", a label is the median vote.

    Attributes:
        limits: Ends that the votes and gold suggest. Only an item's own votes take it beyond them.
        is_whole: Whether labels are rounded to whole numbers.
        silent: The label of an item without votes, and its size.
        width: That of the scale, or else the range of the labels that it was fitted on.
    """

    sources: NDArray[Any]
    loss: Distance
    consensus: Consensus
    correction: NumberCorrection | None
    errors: ErrorSizes
    limits: Floats
    is_whole: bool
    drift_reference: ValuePanel
    method: str
    silent: tuple[float, float] = (0.0, 0.0)
    width: float = 1.0
    classes = objects([])

    @property
    def seen(self) -> ValuePanel:
        return self.drift_reference

    def decide(self, evidence: ValuePanel) -> Decisions[Codes]:
        values, sizes = self.estimate(evidence)
        low, high = self.loss.scale or (-np.inf, np.inf)
        codes, margins = np.empty(len(values), INTERVAL), self.errors.margin * sizes
        codes["value"] = values
        codes["low"] = np.maximum(_rounded(values - margins, sizes, np.floor), low)
        codes["high"] = np.minimum(_rounded(values + margins, sizes, np.ceil), high)
        risk, most = self.errors.mean_cost * sizes**self.loss.power, self.width**self.loss.power
        risk = risk if self.loss.scale is None else np.minimum(risk, most)
        return Decisions(codes, np.maximum(1 - risk / most, 0), risk)

    def estimate(self, panel: ValuePanel) -> tuple[Floats, Floats]:
        """Each item's label, and its size of error."""
        values, sizes = (np.full(len(panel), one) for one in self.silent)
        voted = replace(panel, sizes=panel.sizes[panel.sizes > 0])
        pooled = self.consensus(voted)
        found = pooled.centres if self.correction is None else self.correction(voted, pooled)
        sizes[panel.sizes > 0] = own = self.errors.sizes(pooled.errors)
        found = np.where(found == pooled.medians, found, _rounded(found, own, np.rint))
        values[panel.sizes > 0] = self.finished(found, pooled)
        if self.method == "majority":
            values[panel.sizes > 0] = voted.medians(voted.values)
        return values.clip(*self.loss.scale or (-np.inf, np.inf)), sizes

    def finished(self, values: Floats, pooled: Pooled) -> Floats:
        low, high = self.limits
        values = values.clip(np.minimum(low, pooled.medians), np.maximum(high, pooled.medians))
        return values.round() + 0.0 if self.is_whole else values

    def on_one_scale(self, evidence: ValuePanel) -> ValuePanel:
        return replace(evidence, values=self.consensus.equating(evidence))

    def validate(self) -> None:
        lines = self.consensus.equating, self.consensus.unbiasing
        pulls = self.sources if self.correction is None else self.correction.pulls
        arrays = (array for line in lines for array in (line.offsets, line.gains))
        check_stored(self.seen, self.sources, self.consensus.variances, pulls, *arrays)
        super().validate()


def _rounded(values: Floats, sizes: Floats, way: np.ufunc) -> Floats:
    """Without the decimals that are below a hundredth of each value's size of error."""
    units = 10 ** np.clip(2 - np.floor(np.log10(sizes)), 0, 100)
    rounded = way(values * units) / units
    return np.where(np.abs(values * units) < 1e12, rounded + 0.0, values)


class NumberTrainer(ValueTrainer):
    def __init__(
        self, task: ValueTask, loss: Distance, sample: FitSample[ValuePanel], settings: Settings
    ) -> None:
        if settings.max_error is not None and loss.scale is None:
            raise InputError(f"`max_error` needs a certificate. {NO_SCALE}")
        super().__init__(task, sample, settings)
        self.loss, self.consensus = loss, fit_consensus(self.seen, loss.scale)
        self.fewest_to_calibrate = math.ceil(round(1 / (1 - settings.confidence), 6)) - 1

    def fit(self, known: ValuePanel, answers: Codes) -> NumberModel:
        truth, power, correction = answers["value"], self.loss.power, None
        pooled, usual = self.consensus(known), self.consensus(self.few).errors
        held_out = pooled.centres
        if len(known):
            correction, held_out = fit_correction(self.consensus, known, truth, self.few, power)
        # The median of whole numbers is a whole number.
        is_whole = power == 1 and len(truth) >= _FEWEST_TO_JUDGE and not (truth % 1).any()
        model = NumberModel(
            self.task.votes.sources,
            self.loss,
            self.consensus,
            correction,
            ErrorSizes(1, 0, 1),
            self._limits(truth),
            is_whole,
            self.drift_reference,
            self.method,
        )
        misses = np.abs(model.finished(held_out, pooled) - truth)
        model = replace(model, errors=self._errors(misses, pooled.errors, float(usual.mean())))
        labels, sizes = model.estimate(self.few)
        middle = float(np.quantile(labels, 0.5, method="lower") if power == 1 else labels.mean())
        spread = (np.mean(np.abs(labels - middle) ** power) / model.errors.mean_cost) ** (1 / power)
        low, high = self.loss.scale or (labels.min() - sizes.mean(), labels.max() + sizes.mean())
        silent = middle, float(np.hypot(spread, sizes.mean()))
        return replace(model, silent=silent, width=float(high - low))

    def calibrated(self, model: Model, audit: Gold) -> Model:
        """Split conformal intervals (Lei and others, 2018), with scores in each item's size."""
        assert isinstance(model, NumberModel)
        if len(audit) < self.fewest_to_calibrate:
            return model
        values, sizes = model.estimate(self.task.evidence.take(audit.rows))
        margin = self._margin(np.abs(values - self.task.answers(audit)["value"]) / sizes)
        return replace(model, errors=replace(model.errors, margin=margin, n_audit=len(audit)))

    def _errors(self, misses: Floats, pooled_errors: Floats, usual: float) -> ErrorSizes:
        """Of a few ways in which errors could grow, the likeliest under Laplace's distribution."""
        floor = float(np.median(pooled_errors)) / 10 if len(misses) else 0.0

        def cost(errors: ErrorSizes) -> float:
            sizes = errors.sizes(pooled_errors)
            return float(np.log(np.mean(misses / sizes) + 1e-12) + np.log(sizes).mean())

        ways = [ErrorSizes(usual ** (1 - exponent), floor, exponent) for exponent in (1, 0.5, 0.1)]
        errors = min(ways, key=cost) if len(misses) >= _FEWEST_TO_JUDGE else ways[0]
        scores = np.append(misses / errors.sizes(pooled_errors), _USUAL_SCORE)
        if len(misses) >= self.fewest_to_calibrate:
            margin = self._margin(scores[:-1])
        else:  # too few for a quantile of their own, so that of Laplace's distribution is taken
            margin = -math.log(1 - self.settings.confidence) * float(scores.mean())
        return replace(errors, mean_cost=float(np.mean(scores**self.loss.power)), margin=margin)

    def _margin(self, scores: Floats) -> float:
        rank = math.ceil(round((len(scores) + 1) * self.settings.confidence, 6))
        # Rounding must not put an answer with that very score outside its interval.
        return float(np.sort(scores)[rank - 1]) * (1 + 1e-9)

    def _limits(self, truth: Floats) -> Floats:
        """An extreme value that many items get is an end of the scale, and so is 0 from below."""
        values = np.append(self.consensus.equating(self.seen), truth)
        ends = np.array([values.min(), values.max()])
        is_common = np.isin(ends, self.consensus.common_values)
        return np.where(is_common, ends, [0 if ends[0] >= 0 else -np.inf, np.inf])

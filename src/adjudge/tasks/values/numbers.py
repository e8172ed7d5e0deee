"""Numbers, under the absolute or the squared loss."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses import Absolute
from adjudge.losses.base import Floats, Ints
from adjudge.losses.values import NO_SCALE, Distance
from adjudge.tasks.base import Model, Request, Task
from adjudge.tasks.classes import ClassTask
from adjudge.tasks.sample import FitSample
from adjudge.tasks.settings import Settings
from adjudge.tasks.triples import class_votes
from adjudge.tasks.values import reading
from adjudge.tasks.values.base import Codes, ValueTask
from adjudge.tasks.values.number_model import INTERVAL, NumberModel, NumberTrainer
from adjudge.tasks.values.panel import ValuePanel
from adjudge.tasks.values.scales import equate
from adjudge.votes import Votes
from adjudge.votes.column import Column, as_values
from adjudge.votes.names import is_metadata
from adjudge.votes.options import as_list
from adjudge.votes.schema import ScoreFormat
from adjudge.votes.spelling import FAILURES, as_number, class_key, class_keys, with_decimal_points
from adjudge.votes.wording import counted, listing, quoted

_POWERS = {"absolute": 1, "squared": 2}
_MOST_STEPS = 10  # of a short scale, such as 0 to 10
_OTHER_TOP = 1.8  # a highest rating this many times another belongs to another scale
_LARGEST = 1e75  # so that the fourth power of a number is still finite
_SIDES = ["'less than the median'", "'the median'", "'more than the median'"]


class _NumberFormat(ScoreFormat):
    label_names = ("score", "value", "estimate", "answer")

    def vote_alike(self, first: NDArray[Any], second: NDArray[Any]) -> bool:
        numbers = _as_floats(first)
        return bool((np.diff(numbers) < 0).any()) and _follow(numbers, _as_floats(second), 5)


class _NumberParser(reading.ValueParser):
    form = _NumberFormat()

    def __init__(self, loss: Distance, request: Request) -> None:
        self.loss, self.abstain = loss, as_list(request.options.get("abstain"))
        self.drops_words = request.options.get("unlisted") == "abstain"
        self.admits_minus_one = loss.scale is not None and loss.scale[0] <= -1 <= loss.scale[1]

    def __call__(self, cells: NDArray[Any], counts: Ints, first: int = 0) -> reading.ParsedValues:
        numbers, silent = _as_floats(cells), class_keys(["", *self.abstain])
        is_silent = np.isin(numbers, [key for key in silent if isinstance(key, int | float)])
        is_failure, words = np.zeros(len(cells), bool), np.flatnonzero(np.isnan(numbers))
        keys = list(map(class_key, as_values(cells[words])))
        is_silent[words] = [key in silent for key in keys]
        is_failure[words] = [key in FAILURES or self.drops_words for key in keys]
        is_failure &= ~is_silent
        if len(odd := as_values(cells[np.isnan(numbers) & ~is_silent & ~is_failure])):
            raise InputError(
                f"The votes or gold hold {listing(dict.fromkeys(odd), 3)}, and this loss needs "
                "numbers. Correct that, or give it as `abstain`. To leave out every vote that is "
                "no number, set `unlisted` to 'abstain'.",
                {"If it means no answer": {"abstain": [*self.abstain, *dict.fromkeys(odd)]}}
                if len(odd) <= 10
                else {"To leave out all such votes": {"unlisted": "abstain"}},
            )
        self._check(numbers[~is_silent & ~is_failure], numbers[~is_silent & (counts == 0)])
        return reading.ParsedValues(numbers, numbers, is_silent, is_failure)

    def _check(self, numbers: Floats, gold: Floats) -> None:
        self.admits_minus_one |= bool(np.any((numbers < 0) & (numbers != -1)))
        if -1 in numbers and not self.admits_minus_one:
            raise InputError(
                "-1 is the only negative number, so it could be a value or could mean no answer. "
                "Give it as `abstain`, or give a `scale` that includes it.",
                {
                    "If it means no answer": {"abstain": [*self.abstain, -1]},
                    "If it is the lowest value": {"scale": (-1, float(max(numbers.max(), 0)))},
                },
            )
        _require_within(gold, self.loss, "gold")

    def merged(self, panel: ValuePanel, opens: NDArray[np.bool_]) -> ValuePanel:
        vote = opens.cumsum() - 1
        return replace(
            panel.where(opens), values=np.bincount(vote, panel.values) / np.bincount(vote)
        )


def _as_floats(cells: NDArray[Any]) -> Floats:
    """The number that each cell is or spells, or NaN."""
    try:
        numbers = cells.astype(float) if cells.dtype.kind not in "mM" else None
    except (TypeError, ValueError, OverflowError):
        numbers = None
    if numbers is None:
        values = with_decimal_points(as_values(cells))
        numbers = np.fromiter(map(_as_float, values), float, len(values))
    return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)


def _as_float(cell: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return float(cell)
    key = class_key(cell)
    return key if isinstance(key, int | float) and abs(key) < _LARGEST else np.nan


def _require_within(numbers: Floats, loss: Distance, what: str) -> None:
    if loss.scale and len(odd := numbers[(numbers < loss.scale[0]) | (numbers > loss.scale[1])]):
        raise InputError(
            f"There is {odd[0]:g} in the {what}, but the `scale` runs from {loss.scale[0]:g} to "
            f"{loss.scale[1]:g}. Correct one of them."
        )


@dataclass(frozen=True, eq=False)
class NumberTask(ValueTask):
    """Its codes are records of the type `INTERVAL`. Votes and gold are intervals of no width."""

    loss: Distance
    model_type = NumberModel
    baseline = "the median vote"

    @classmethod
    def read(cls, request: Request, *, is_labels: bool = False) -> Task | None:
        """Under the absolute loss, words and short scales are read as classes."""
        if (loss := _distance(request)) is None:
            return None
        refusal = short = None
        if loss == Distance() and not isinstance(request.loss, Distance):
            try:
                ratings = (ClassTask.read_labels if is_labels else ClassTask.read)(request)
            except InputError as error:
                refusal = error
            else:
                if isinstance(request.votes, Votes) or getattr(request.votes, "ndim", 0) > 2:
                    return ratings
                short = ratings if _is_short_scale(ratings) else None
                if short and not _has_scores_beside(short.votes):
                    return short
        parser = _NumberParser(loss, request)
        raw = reading.load_cells(request, parser, is_labels=is_labels)
        if refusal and (request.features is not None or not _are_numbers(raw.columns[0])):
            raise refusal
        if short and len(raw.sources) <= short.votes.n_sources:
            return short
        return cls(reading.parse_votes(raw, parser, request), loss)

    @classmethod
    def read_labels(cls, request: Request) -> Task | None:
        task = cls.read(request, is_labels=True)
        if isinstance(task, NumberTask):
            _require_within(task.evidence.values, task.loss, "labels")
        return task

    @classmethod
    def read_for(cls, model: NumberModel, request: Request) -> tuple[Self, Model]:
        parser = _NumberParser(model.loss, request)
        parser.admits_minus_one |= bool(model.limits[0] < 0)
        raw = reading.load_cells(request, parser, sources=model.sources.tolist())
        raw = reading.in_terms_of(raw, model.sources, request)
        return cls(reading.parse_votes(raw, parser, request), model.loss), model

    @property
    def kind(self) -> str:
        return "numbers"

    def as_codes(self, values: Floats) -> Codes:
        return np.repeat(values, 3).view(INTERVAL)

    def traits(self, panel: ValuePanel) -> tuple[list[str], Ints, dict[str, NDArray[np.bool_]]]:
        medians = panel.medians(panel.values)
        traits: dict[str, NDArray[np.bool_]] = {}
        offsets = panel.values - medians[panel.item]
        spreads = panel.by_item(np.abs(offsets)) / np.maximum(panel.sizes, 1)
        for what, sizes in (
            ("median vote", np.nan_to_num(medians)),
            ("spread of the votes", spreads),
        ):
            cuts = np.quantile(sizes, [0.05, 0.2, 0.5, 0.8, 0.95], method="lower")
            traits |= {f"the {what} is above {cut:.6g}": sizes > cut for cut in cuts}
        return _SIDES, np.sign(offsets).astype(np.intp) + 1, traits

    def trainer(self, sample: FitSample[ValuePanel], settings: Settings) -> NumberTrainer:
        return NumberTrainer(self, self.loss, sample, settings)

    def losses(self, codes: Codes, answers: Codes) -> Floats:
        return self.loss(codes["value"], answers["value"])

    def scores(self, codes: Codes, answers: Codes) -> Floats:
        return -self.losses(codes, answers)

    @property
    def why_unbounded(self) -> str | None:
        return NO_SCALE if self.loss.scale is None else None

    def texts(self, codes: Codes) -> Floats:
        return codes["value"].copy()

    def brief(self, codes: Codes, row: int) -> list[Any]:
        return [f"{value:.6g}" for value in codes["value"]]

    def label_columns(self, codes: Codes, *, for_file: bool) -> dict[str, NDArray[Any] | Column]:
        return {"label": self.texts(codes), **{end: codes[end].copy() for end in ("low", "high")}}

    @property
    def instructions(self) -> str:
        scale = self.loss.scale
        return "a number" if scale is None else f"a number from {scale[0]:g} to {scale[1]:g}"

    def notes(
        self, model: NumberModel, sample: FitSample[ValuePanel], is_certified: bool
    ) -> list[str]:
        notes, equating = super().notes(model, sample, is_certified), model.consensus.equating
        if len(moved := np.flatnonzero(equating.moved)) and model.method != "majority":
            first, others = moved[0], model.sources[moved[1:]]
            notes.append(
                f"{quoted(model.sources[first])} is on another scale, so its votes count as "
                f"{equating.gains[first]:.3g} × vote {equating.offsets[first]:+.3g}."
                + (f" Other lines were fitted for {listing(others)}." if len(others) else "")
            )
        if n_audit := model.errors.n_audit:
            audited = counted(n_audit, "audited answer")
            return [*notes, f"The intervals from `low` to `high` are conformal, from {audited}."]
        return [*notes, "The intervals from `low` to `high` are estimates."]


def _distance(request: Request) -> Distance | None:
    """The loss, unless the request is plainly not for numbers."""
    loss, scale, power = request.loss, request.scale, None
    if isinstance(loss, Distance):
        return loss if scale is None else Distance(loss.power, scale)
    if isinstance(loss, str):
        power = _POWERS.get(loss.strip().lower())
    elif isinstance(loss, Absolute) and not loss.classes:
        power = 1
    if power is None and scale is not None:
        raise InputError(
            "`scale` is for numbers. Leave it out, or give 'absolute' or 'squared' as the `loss`.",
            {"If the votes are numbers": {"loss": "absolute"}},
        )
    if request.classes is None:
        return None if power is None else Distance(power, scale)
    if power == 2 or scale is not None:
        raise InputError("Numbers have no `classes`. Leave those out, and give their `scale`.")
    return None


def _are_numbers(cells: Column) -> bool:
    """Whether at least half of them are."""
    column = cells.sample()
    return 2 * column.counts[np.isnan(_as_floats(column.distinct))].sum() < column.counts.sum()


def _is_short_scale(ratings: ClassTask) -> bool:
    """Whether the classes are words, or the few even steps of a scale that all the sources use."""
    votes = ratings.votes
    numbers = list(map(as_number, as_values(votes.classes)))
    if None in numbers:
        return not _are_numbers(Column(votes.classes))
    levels = np.array(numbers, float)
    voted = np.unique(
        levels[votes.table.voted_for() if ratings.voted_for is None else ratings.voted_for]
    )
    # The votes set the step, so gold between their levels, such as a mean rating, means numbers.
    step = np.diff(voted).min(initial=np.ptp(levels) or 1)
    if np.ptp(levels) <= _MOST_STEPS and not (voted % 0.5).any():
        step = 0.5 if (voted % 1).any() else 1
    elif np.ptp(levels) > (_MOST_STEPS + 1e-6) * step:
        return False
    if not np.allclose(steps := (levels - levels.min()) / step, steps.round()):
        return False
    panel = _first_ratings(votes)
    is_moved = equate(panel).moved[panel.voters]
    if 10 * np.count_nonzero(is_moved) <= len(is_moved):
        return True
    low, high = sorted(np.abs(panel.values[side]).max() for side in (is_moved, ~is_moved))
    return bool(high < _OTHER_TOP * low)


def _has_scores_beside(votes: Votes) -> bool:
    """Whether a column that was taken for metadata holds numbers that follow the ratings."""
    if not votes.details or not votes.n_items:
        return False
    panel = _first_ratings(votes)
    medians = panel.medians(panel.values)
    return any(
        _follow(medians, _as_floats(cells[: len(panel)]), 20)
        for name, cells in votes.details.items()
        if not is_metadata(name) and _are_numbers(Column(cells[:100]))
    )


def _follow(first: Floats, second: Floats, fewest: int) -> bool:
    """Whether two columns clearly rise together, on at least the `fewest` rows."""
    pairs = np.array([first, second])[:, ~np.isnan(first + second)]
    is_varied = pairs.shape[1] >= fewest and pairs.std(axis=1).all()
    return bool(is_varied and np.corrcoef(pairs)[0, 1] > 0.5)


def _first_ratings(votes: Votes) -> ValuePanel:
    table, levels = votes.table.take(slice(5_000)), _as_floats(votes.classes)
    cast = class_votes(table)
    return ValuePanel.of(levels[cast.vote], cast.row, cast.source, (len(table), table.n_sources))

"""A table of graded outputs, read into what an evaluation needs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adjudge.errors import InputError
from adjudge.evaluation.agreement import Humans
from adjudge.evaluation.model import Predictors, one_hot
from adjudge.evaluation.scores import (
    Codes,
    Groups,
    JudgeVotes,
    Scoring,
    check_group_count,
    detail,
)
from adjudge.losses.base import Floats
from adjudge.report.shares import percent
from adjudge.votes import RawVotes
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.options import as_list
from adjudge.votes.spelling import class_key
from adjudge.votes.wording import listing, quoted

_FIGURES = {"estimate", "low", "high", "judges", "humans", "n_items", "n_gold"}


@dataclass(frozen=True)
class Scale:
    """The humans' scale.

    Attributes:
        low, high: Its ends.
        is_known: Whether no answer can lie beyond them, as a certified interval needs.
    """

    low: float
    high: float
    is_known: bool = True

    @classmethod
    def of(
        cls, declared: Any, scoring: Scoring, answers: Floats, is_mapped: bool, panel: JudgeVotes
    ) -> "Scale":
        if declared is not None:
            try:
                low, high = map(float, declared)
            except (TypeError, ValueError):
                low = high = math.nan
            if not (low < high and math.isfinite(high - low)):
                raise InputError(
                    f"`scale` is {quoted(declared)}. Give the lowest and the highest answer that "
                    "a human can give, such as 1 and 5."
                )
            if scoring.sides and (low, high) != (0, 1):
                raise InputError("With `versus`, a loss is 0 and a win is 1. Leave out `scale`.")
            return cls(low, high)
        is_pass_rate = not is_mapped and bool(np.isin(answers, (0, 1)).all())
        if is_pass_rate and scoring.otherwise is None and len(panel.values):
            # Counts of errors, say, may be 0 or 1 throughout an audit and larger elsewhere.
            highest = panel.ranges[1]
            go_beyond = (highest[np.isfinite(highest)] > 1).all()
            is_pass_rate = not (go_beyond and np.isin(panel.values, (0, 1)).mean() > 0.5)
        if scoring.sides or is_pass_rate:
            return cls(0, 1)
        ends = list(scoring.given) if is_mapped else answers
        low, high = float(min(ends)), float(max(ends))
        return cls(low, high if high > low else low + 1, is_mapped)

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def is_share(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def value(self, share: Any) -> Any:
        # Rounding removes the dust that could put a bound just past the value that it equals.
        return self.low + np.round(share, 12) * self.span

    def text(self, value: float, way: str = "", *, is_gap: bool = False) -> str:
        """A value for people. A limit is rounded "down" or "up", so that it claims no more."""
        if math.isnan(value):
            return "–"
        if self.is_share and not is_gap:
            return percent(value, 1, way or "nearest")
        value, span = (100 * value, 100) if self.is_share else (value, self.span)
        digits = max(math.ceil(2.5 - math.log10(span)), 0)
        rounded = {"down": math.floor, "up": math.ceil}.get(way, round)(
            round(value * 10**digits, 6)
        )
        return f"{rounded / 10**digits:,.{digits}f}"

    def interval(self, low: float, high: float, *, is_gap: bool = False) -> str:
        if math.isnan(low):
            return "–"
        return f"{self.text(low, 'down', is_gap=is_gap)} to {self.text(high, 'up', is_gap=is_gap)}"

    def gap(self, value: float, way: str = "") -> str:
        """A difference, which between shares is in percentage points."""
        unit = " points" if self.is_share else ""
        return self.text(value, way, is_gap=True) + unit


@dataclass(frozen=True, eq=False)
class Graded:
    """The outputs, their groups and the judges' votes: all that stays as answers come in.

    Attributes:
        groups: What is compared.
        cells: Those split by slice, and for each part the group that it is from.
        prompts: The code of each row's prompt, if rows share prompts.
        swapped: For a source that saw the pairs in the other order, the same judge's other source.
        roles: The columns that name the groups and the slices.
    """

    raw: RawVotes
    scoring: Scoring
    panel: JudgeVotes
    groups: Groups
    cells: tuple[Groups, Codes] | None
    prompts: Codes | None
    predictors: Predictors
    swapped: Mapping[int, int | None]
    roles: tuple[str, ...]

    @classmethod
    def of(
        cls,
        raw: RawVotes,
        *,
        by: Any,
        versus: Any,
        paired_on: Any,
        slices: Any,
        points: Mapping[Any, float] | None,
        positive: Any,
        swapped: Any,
        abstain: Any,
    ) -> "Graded":
        def column(name: Any, option: str) -> Column:
            return detail(raw.details, raw.items, name, option)

        n, sides, factors = len(raw.items), None, []
        if versus is None:
            columns = {str(name): column(name, "by") for name in as_list(by)}
            groups = Groups.by(columns, n)
            factors = list(columns.values()) if len(columns) > 1 else []
            if swapped:
                raise InputError("`swapped` is for pairs. Name their two columns in `versus`.")
        else:
            if by is not None or len(as_list(versus)) != 2:
                raise InputError(
                    "`versus` names the two columns of a pair's systems, and takes the place of "
                    "`by`. To split the pairs further, use `slices`."
                )
            first, second = (column(name, "versus") for name in as_list(versus))
            sides, groups = (first, second), Groups.versus(first, second)
            if not len(groups):
                raise InputError("The two columns of `versus` name the same system in every row.")
        check_group_count(len(groups), "by" if versus is None else "versus")
        levels, cells = [groups.members.T], None
        if slices is not None:
            if str(slices) in groups.names:
                raise InputError(f"`slices` is {quoted(slices)}, which names the groups already.")
            factors.append(column(slices, "slices"))
            cells = groups.within(str(slices), factors[-1])
            check_group_count(len(cells[0]), "slices")
            levels.append(cells[0].members.T)
        levels += [one_hot(factor.codes.astype(np.intp)) for factor in factors]

        scoring = Scoring.of(points, positive, sides)
        _check_positive(raw, positive)
        flipped, twins = _swapped(raw.sources.tolist(), swapped)
        panel = JudgeVotes.of(raw, scoring, abstain, flipped)
        prompts = (
            None if paired_on is None else column(paired_on, "paired_on").codes.astype(np.intp)
        )
        # A hard prompt is hard for both sides of a pair, so it has no effect on who wins.
        predictors = Predictors(
            *panel.standardised(), list(map(sparse.csr_array, levels)), None if sides else prompts
        )
        roles = tuple(str(name) for role in (by, versus, slices) for name in as_list(role))
        if taken := _FIGURES.intersection(roles):
            raise InputError(f"The leaderboard has a column {listing(taken)} too. Rename yours.")
        return cls(raw, scoring, panel, groups, cells, prompts, predictors, twins, roles)

    @property
    def traits(self) -> dict[str, Floats]:
        """What people pick items by, when they do not pick at random."""
        index, judges = self.predictors.index, self.predictors.judges
        traits = {"the judges' votes": index, "how extreme the votes are": abs(index)}
        if judges.size:
            traits["how far the judges agree"] = np.round(judges.std(axis=1), 9)
        return traits

    @property
    def not_positive(self) -> list[Any]:
        """With `positive`, the humans' other classes, among which a misspelling would hide."""
        if self.scoring.otherwise is None:
            return []
        said = (value for part in self.raw.answers for value in as_values(part.labels.distinct))
        classes = {class_key(value): value for value in said}
        return [value for key, value in classes.items() if key not in self.scoring.points]

    def humans(self, declared: Any) -> tuple[Humans, Scale]:
        """Every human answer, as a share of the scale."""
        rows, values = [np.zeros(0, np.intp)], [np.zeros(0)]
        names: list[Any] = []
        for part in self.raw.answers:
            part = part.take(part.labels.codes >= 0)
            assert part.rows is not None
            rows.append(part.rows.astype(np.intp))
            values.append(self.scoring.answers(part.labels, rows[-1], part.origin))
            named = part.annotators
            names += [None] * len(part.rows) if named is None else as_values(named.cells)
        at, worth = np.concatenate(rows), np.concatenate(values)
        is_mapped = bool(self.scoring.given) and np.isin(worth, self.scoring.given).all()
        # Before the first answer, the judges' range is the best guess at the humans'.
        seen = worth if len(worth) or self.scoring.sides else self.panel.values
        scale = Scale.of(declared, self.scoring, seen, bool(is_mapped), self.panel)
        shares = (worth - scale.low) / scale.span
        if (outside := abs(shares - 0.5) > 0.5 + 1e-9).any():
            raise InputError(
                f"Item {quoted(self.raw.items[at[outside.argmax()]])} has the human answer "
                f"{worth[outside.argmax()]:g}, outside {scale.low:g} to {scale.high:g}. Correct "
                "the answer or `scale`, or list it in `abstain` if it means no answer."
            )
        who = Column(objects(names)).codes.astype(np.intp)
        return Humans(at, np.clip(shares, 0, 1), who), scale

    def on_scale(self, scale: Scale) -> NDArray[np.bool_]:
        """Which judges vote within the humans' scale."""
        low, high = self.panel.ranges
        return (scale.low <= low) & (low <= high) & (high <= scale.high)

    def judged(self, scale: Scale) -> tuple[Floats, list[str]]:
        """The judges' own figure for each row, as a share of the scale, and any note on it."""
        panel, usable = self.panel, self.on_scale(scale)
        if not scale.is_known:
            # The judges' mean means something only if their ranges are about the same.
            low, high = (ends[np.isfinite(ends)] for ends in panel.ranges)
            is_shared = not len(low) or 2 * np.median(high - low) >= high.max() - low.min()
            usable = np.full_like(usable, is_shared)
        if not usable.any():
            note = (
                "The judges use other scales than the humans, so their figure is the mean of "
                "votes that were each rescaled. Only its order has a meaning."
            )
            return panel.row_means(panel.rescaled()), [note] if len(panel.values) else []
        others = panel.names[~usable & np.isfinite(panel.ranges[0])].tolist()
        note = (
            f"The judges' figure leaves out {listing(others)}, whose votes are on another scale. "
            "The estimates use them."
        )
        shares = (panel.values - scale.low) / scale.span
        return panel.row_means(shares, usable[panel.judges].astype(float)), [note] if others else []


def _check_positive(raw: RawVotes, positive: Any) -> None:
    """A misspelt class would make every answer 0."""
    columns = (*(part.labels for part in raw.answers), *raw.columns) if as_list(positive) else ()
    seen = {class_key(value) for column in columns for value in as_values(column.distinct)}
    if unseen := [name for name in as_list(positive) if class_key(name) not in seen]:
        raise InputError(
            f"`positive` names a class, but no answer is {listing(unseen, last='or')}. Choose from "
            f"{listing(sorted(seen, key=str), 10)}, or give each class its `points`."
        )


def _swapped(sources: list[Any], swapped: Any) -> tuple[list[int], dict[int, int | None]]:
    """The sources whose verdicts must be flipped back, and each swapped source's twin.

    FastChat's reader gives a second source for the other order, which is flipped back already.
    """
    given = swapped if isinstance(swapped, Mapping) else dict.fromkeys(as_list(swapped))
    for name in (*given, *given.values()):
        if name is not None and name not in sources:
            raise InputError(
                f"`swapped` has {quoted(name)}, which is no source. "
                f"Choose from {listing(sources, 12)}."
            )
    places = {name: place for place, name in enumerate(sources)}
    exported = {f"{name} | swapped": name for name in sources if f"{name} | swapped" in places}
    twins = {places[name]: places.get(twin) for name, twin in {**given, **exported}.items()}
    return [places[name] for name in given if name not in exported], twins

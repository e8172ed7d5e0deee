"""Judges' votes and humans' answers as numbers, with the groups that they belong to."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adjudge.errors import InputError
from adjudge.evaluation.model import one_hot
from adjudge.losses.base import Floats
from adjudge.votes import RawVotes
from adjudge.votes.column import Column, as_values, first_rows, objects
from adjudge.votes.names import name_key
from adjudge.votes.options import as_list
from adjudge.votes.spelling import SPECIAL, class_key, with_decimal_points
from adjudge.votes.wording import counted, listing, quoted

Codes = NDArray[np.intp]
Columns = dict[str, NDArray[Any]]

MAX_GROUPS = 1_000
MAX_JUDGES_APART = 32  # more sources than this are a crowd, of which only the consensus is used
PASS_WORDS: dict[Hashable, float] = {
    **dict.fromkeys(("yes", "pass", "correct"), 1.0),
    **dict.fromkeys(("no", "fail", "incorrect"), 0.0),
}
PAIR_WORDS: dict[Hashable, float] = {
    **dict.fromkeys(("a", "model_a", "model_1", "first", "left"), 1.0),
    **dict.fromkeys(("b", "model_b", "model_2", "second", "right"), 0.0),
    **dict.fromkeys(("tie", "tie (bothbad)", "tie (inconsistent)", "draw"), 0.5),
}


@dataclass(frozen=True, eq=False)
class Groups:
    """Sets of rows whose mean is wanted.

    Attributes:
        names: For each naming column, the groups' values in it.
        members: Groups × rows: 1 for a member, or -1 where the group is the second of a pair.
    """

    names: Mapping[str, NDArray[Any]]
    members: sparse.csr_array

    @classmethod
    def by(cls, columns: Mapping[str, Column], n_rows: int) -> "Groups":
        """A group for each combination of values that occurs; without columns, a single one."""
        codes = joint_codes(list(columns.values()), n_rows)
        first = first_rows(codes, codes.max() + 1)
        names = {name: column.distinct[column.codes[first]] for name, column in columns.items()}
        return cls(names, sparse.csr_array(one_hot(codes).T))

    @classmethod
    def versus(cls, first: Column, second: Column) -> "Groups":
        """A group for each system, which holds the pairs that it is in with another system."""
        systems = Column(objects([*as_values(first.distinct), *as_values(second.distinct)]))
        a, b = systems.codes[first.codes], systems.codes[len(first.distinct) :][second.codes]
        sides = (one_hot(codes.astype(np.intp), len(systems.distinct)) for codes in (a, b))
        members = sparse.csr_array((next(sides) - next(sides)).T)
        return cls({"system": systems.distinct}, members).take(np.diff(members.indptr) > 0)

    def __len__(self) -> int:
        return int(self.members.shape[0])

    @cached_property
    def sizes(self) -> Codes:
        return np.diff(self.members.indptr)

    @cached_property
    def weights(self) -> sparse.csr_array:
        """A group's mean is `weights @ values + base`."""
        return sparse.csr_array(self.members / self.sizes[:, None])

    @cached_property
    def base(self) -> Floats:
        return (1 - self.members.sum(axis=1) / self.sizes) / 2

    @property
    def keys(self) -> list[Any]:
        """What a user calls each group: a value, or a tuple where several columns name it."""
        rows = list(zip(*map(as_values, self.names.values()), strict=True))
        return [row[0] if len(row) == 1 else row for row in rows] or ["all"]

    def name(self, group: int) -> str:
        """A group as a sentence names it."""
        key = self.keys[group]
        return quoted(group_text(key) if isinstance(key, tuple) else key)

    def means(self, values: Floats) -> Floats:
        """Each group's mean of the `values` in [0, 1] that are not NaN."""
        known = ~np.isnan(values)
        counts = abs(self.members) @ known
        centred = self.members @ np.where(known, values - 0.5, 0)
        return 0.5 + centred / np.where(counts, counts, np.nan)

    def take(self, which: NDArray[Any]) -> "Groups":
        return Groups({name: v[which] for name, v in self.names.items()}, self.members[which])

    def within(self, name: str, column: Column) -> tuple["Groups", Codes]:
        """Each group split by the values of a column, and the group that each part is from."""
        cells, width = self.members.tocoo(), len(column.distinct)
        pairs = cells.row.astype(np.intp) * width + column.codes[cells.col]
        present, codes = np.unique(pairs, return_inverse=True)
        shape = len(present), self.members.shape[1]
        names = {key: values[present // width] for key, values in self.names.items()}
        members = sparse.csr_array((cells.data, (codes, cells.col)), shape=shape)
        return Groups({**names, name: column.distinct[present % width]}, members), present // width

    def find(self, wanted: Any) -> int:
        """The place of a group, whose name may have come through the command line as text."""
        keys = self.keys
        for spelt in (lambda key: key, group_text):
            if spelt(wanted) in (spellings := list(map(spelt, keys))):
                return spellings.index(spelt(wanted))
        raise InputError(f"There is no group {quoted(wanted)}. Use {listing(keys, 12, 'or')}.")


def group_text(key: Any) -> str:
    return "/".join(map(str, key)) if isinstance(key, tuple) else str(key)


def joint_codes(columns: Sequence[Column], n_rows: int) -> Codes:
    """A code from 0 for each combination of the columns' values."""
    codes = np.zeros(n_rows, np.intp)
    for place, column in enumerate(columns):
        codes = codes * len(column.distinct) + column.codes
        codes = Column(codes).codes.astype(np.intp) if place else codes
    return codes


def check_group_count(count: int, option: str) -> None:
    if count > MAX_GROUPS:
        raise InputError(
            f"`{option}` makes {count:,} groups, and the limit is {MAX_GROUPS:,}. "
            "Name a column with fewer values."
        )


def _keys(column: Column) -> list[Hashable]:
    return list(map(class_key, with_decimal_points(as_values(column.distinct))))


def find_detail(details: Mapping[str, NDArray[Any]], name: Any) -> NDArray[Any] | None:
    """The column that a user means by a name, whatever its case and spacing."""
    alike = [cells for other, cells in details.items() if name_key(other) == name_key(name)]
    return details.get(str(name), alike[0] if len(alike) == 1 else None)


def detail(
    details: Mapping[str, NDArray[Any]], items: NDArray[Any], name: Any, option: str
) -> Column:
    """The column that an option names, which must have a value for every item."""
    if (cells := find_detail(details, name)) is None:
        others = f"Choose {listing(details, 12, 'or')}." if details else "Add it to the table."
        raise InputError(
            f"`{option}` is {quoted(name)}, but the votes have no such column with one value for "
            f"each item. {others}"
        )
    column = Column(cells)
    blank = (column.codes < 0) | column.where(v == "" for v in as_values(column.distinct))
    if blank.any():
        raise InputError(
            f"The column {quoted(name)} is blank for item {quoted(items[blank.argmax()])}. "
            "Fill it in, or remove the row."
        )
    return column


@dataclass(frozen=True, eq=False)
class Scoring:
    """What each answer is worth.

    Attributes:
        points: The worth of some answers, by their `class_key`.
        otherwise: The worth of any other answer. If None, a number is worth itself.
        sides: For pairs, the systems of each row, whose names may stand for the winner.
        given: The points that the user gave.
    """

    points: Mapping[Hashable, float]
    otherwise: float | None = None
    sides: tuple[Column, Column] | None = None
    given: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, points: Mapping[Any, float] | None, positive: Any, sides: tuple[Column, Column] | None
    ) -> "Scoring":
        if positive is not None:
            if points is not None or sides is not None:
                raise InputError("`positive` cannot go with `points` or `versus`. Leave it out.")
            return cls(dict.fromkeys(map(class_key, as_list(positive)), 1.0), 0.0)
        try:
            given = {class_key(key): float(worth) for key, worth in dict(points or {}).items()}
        except (TypeError, ValueError):
            given = {"": math.nan}
        if not all(map(math.isfinite, given.values())):
            raise InputError(f"`points` is {quoted(points)}. Give a number for each answer.")
        return cls(
            {**(PAIR_WORDS if sides else PASS_WORDS), **given}, None, sides, tuple(given.values())
        )

    def votes(self, column: Column, rows: Codes, who: str, blanks: set[Hashable]) -> Floats:
        """The worth of each cell, which is NaN where it is blank or says that a judge failed."""
        if column.is_coded or column.cells.dtype.kind not in "fiub" or self._maps_numbers(blanks):
            keys = _keys(column)
            # Scores, such as the chance of the positive class, are no other classes.
            are_scores = not self._maps_numbers(set()) or any(isinstance(k, float) for k in keys)
            worth = [math.nan if key in blanks else self._worth(key, are_scores) for key in keys]
            return self._spread(column, worth, rows, who)
        values = column.cells.astype(float)
        return np.where(np.isfinite(values), values, np.nan)

    def answers(self, column: Column, rows: Codes, who: str) -> Floats:
        """The worth of each human answer. None is dropped, and a pair's is never a bare number."""
        keys = _keys(column)
        worth = [
            self.points.get(key, math.inf) if self.sides else self._worth(key, False)
            for key in keys
        ]
        return self._spread(column, worth, rows, who)

    def _maps_numbers(self, blanks: set[Hashable]) -> bool:
        keys = (*self.points, *blanks)
        return any(isinstance(key, int | float) for key in keys)

    def _worth(self, key: Hashable, are_scores: bool) -> float:
        """Infinite for an answer that has no worth."""
        if isinstance(key, int | float) and are_scores and self.otherwise is not None:
            return key
        if key in self.points or (self.otherwise is not None and key not in SPECIAL):
            return self.points.get(key, 0.0)
        return key if isinstance(key, int | float) and self.otherwise is None else math.inf

    def _spread(self, column: Column, worth: list[float], rows: Codes, who: str) -> Floats:
        values = np.array([*worth, math.nan])[column.codes]
        for side, wins in zip(self.sides or (), (1.0, 0.0), strict=False):
            places = {name: code for code, name in enumerate(as_values(side.distinct))}
            named = column.recoded([places.get(name, -1) for name in as_values(column.distinct)])
            # Systems called A and B leave it open whether "A" is a name or a position.
            is_unclear = (named == side.codes[rows]) & np.isfinite(values) & (values != wins)
            if is_unclear.any():
                raise InputError(
                    f"In {who}, {quoted(column.cells[is_unclear.argmax()])} may name a system or "
                    "a position. Write 'first' and 'second' for the positions."
                )
            values[np.isinf(values) & (named == side.codes[rows])] = wins
        if (unknown := np.isinf(values)).any():
            strays = as_values(column.distinct[np.unique(column.codes[unknown])])
            remedy = (
                "Write a, b or tie, or give in `points` what each is worth to the first system"
                if self.sides
                else "Name the class that counts as 1 in `positive`, or give each its `points`"
            )
            raise InputError(
                f"It is unclear how to score {listing(strays, 4)} in {who}. {remedy}. "
                "List any that mean no answer in `abstain`."
            )
        return values


@dataclass(frozen=True, eq=False)
class JudgeVotes:
    """The judges' votes as numbers: a row, a judge and a value for each."""

    names: NDArray[Any]
    n_rows: int
    rows: Codes
    judges: Codes
    values: Floats
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, raw: RawVotes, scoring: Scoring, abstain: Any, flipped: Sequence[int] = ()
    ) -> "JudgeVotes":
        blanks = (set(SPECIAL) - {-1} - set(scoring.points)) | set(map(class_key, as_list(abstain)))
        is_class_code = raw.minus_one_abstains or scoring.otherwise is not None
        blanks |= {-1} - set(scoring.points) if is_class_code else set()
        n, parts, n_dropped = len(raw.items), [(np.zeros(0, np.intp),) * 2 + (np.zeros(0),)], 0
        flips = np.zeros(len(raw.sources), dtype=bool)
        flips[list(flipped)] = True
        is_wide = raw.rows is None and len(raw.columns) == len(raw.sources) != 1
        raw = raw if is_wide or not raw.columns else raw.long()
        for place, column in enumerate(raw.columns):
            rows = np.arange(n) if raw.rows is None else raw.rows.astype(np.intp)
            judges = np.full(n, place) if raw.voters is None else raw.voters.astype(np.intp)
            who = f"the votes of {quoted(raw.sources[place])}" if is_wide else "the votes"
            values = scoring.votes(column, rows, who, blanks)
            cast = ~np.isnan(values)
            if column.is_coded:
                filled = column.where(value != "" for value in as_values(column.distinct))
                n_dropped += int((filled & ~cast).sum())
            values = np.where(flips[judges], 1 - values, values) if flips.any() else values
            parts.append((rows[cast], judges[cast], values[cast]))
        note = f"Left out {counted(n_dropped, 'vote')} where a judge abstained or failed."
        rows, judges, values = map(np.concatenate, zip(*parts, strict=True))
        return cls(raw.sources, n, rows, judges, values, (note,) if n_dropped else ())

    def row_means(self, values: Floats, weights: Floats | None = None) -> Floats:
        """For each row, the mean of a value for each of its votes, or NaN without any."""
        totals = np.bincount(
            self.rows, values if weights is None else values * weights, self.n_rows
        )
        counts = np.bincount(self.rows, None if weights is None else abs(weights), self.n_rows)
        return totals / np.where(counts, counts, np.nan)

    def of_judge(self, judge: int) -> Floats:
        """A judge's vote on each row, or NaN."""
        own = np.flatnonzero(self.judges == judge)
        counts = np.bincount(self.rows[own], minlength=self.n_rows)
        totals = np.bincount(self.rows[own], self.values[own], self.n_rows)
        return totals / np.where(counts, counts, np.nan)

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """Each judge's lowest and highest vote."""
        low, high = np.full(len(self.names), np.inf), np.full(len(self.names), -np.inf)
        np.minimum.at(low, self.judges, self.values)
        np.maximum.at(high, self.judges, self.values)
        return low, high

    def rescaled(self) -> Floats:
        """Each vote's place in the range of its judge's votes, from 0 to 1."""
        low, high = self.ranges
        return (self.values - low[self.judges]) / np.where(high > low, high - low, 1)[self.judges]

    def standardised(self) -> tuple[Floats, Floats]:
        """The judges' consensus on each row, and rows × judges, both in standard deviations.

        The consensus is the first principal component, so a judge that is noise counts for little,
        and one whose scale runs the other way is turned round.
        """
        k, judges = len(self.names), self.judges
        counts = np.maximum(np.bincount(judges, minlength=k), 1)
        z = self.rescaled()
        z -= (np.bincount(judges, z, k) / counts)[judges]
        spread = np.sqrt(np.bincount(judges, z**2, k) / counts)
        z /= np.where(self.ranges[1] > self.ranges[0], spread, np.inf)[judges]
        apart, loadings = np.zeros((self.n_rows, 0)), np.ones(k)
        if 1 < k <= MAX_JUDGES_APART:
            apart = np.zeros((self.n_rows, k))
            apart[self.rows, judges] = z
            loadings = np.linalg.eigh(apart.T @ apart / np.sqrt(np.outer(counts, counts)))[1][:, -1]
            loadings *= np.sign(loadings.sum()) or 1
        index = np.nan_to_num(self.row_means(z, loadings[judges]))
        index /= index.std() or 1
        if apart.size:
            apart[:] = index[:, None]
            apart[self.rows, judges] = z * np.where(loadings < 0, -1, 1)[judges]
        return index, apart

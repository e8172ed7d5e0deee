"""Losses whose truth is one class among a few: 0-1, cost matrices and ordinal distance."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Floats, Ints, Loss
from adjudge.losses.checks import finite, plain
from adjudge.losses.sparse import SparseProba

_TIE = 1e-10  # expected losses this close, relative to the span, differ only by rounding
_FEW_LEVELS = 300  # up to here, a matrix product is quicker than running sums
_CHUNK_CELLS = 1 << 17  # items × decisions at a time, which stay in the processor's cache


class ClassLoss(Loss):
    """A loss over classes. Its decisions are the class codes, then any extra actions."""

    classes: tuple[Any, ...]
    actions: tuple[Any, ...] = ()

    @abstractmethod
    def over(self, classes: Iterable[Any]) -> Self:
        """This loss for the given classes, in their order."""

    @abstractmethod
    def risks(self, proba: Floats) -> Floats:
        """The expected loss of every decision, from items × classes probabilities."""

    @property
    def decisions(self) -> tuple[Any, ...]:
        """The user's value for each decision code."""
        return (*self.classes, *self.actions)

    def decide(self, proba: Floats) -> Ints:
        """The code of the least risky decision; among equals, the first."""
        return self.least_risk(proba)[0]

    def least_risk(self, proba: Floats) -> tuple[Ints, Floats]:
        """Those codes, and their expected losses."""
        return self._least(self.risks(proba))

    def least_risk_sparse(self, proba: SparseProba) -> tuple[Ints, Floats]:
        """As `least_risk`, without ever holding every item's probability of every class."""
        step = max(_CHUNK_CELLS // len(self.decisions), 1)
        codes, risk = np.empty(len(proba), np.intp), np.empty(len(proba))
        risks = self._sparse_risks(proba.base)
        for start in range(0, len(proba), step):
            rows = slice(start, start + step)
            codes[rows], risk[rows] = self._least(risks(proba[rows]))
        return codes, risk

    def _sparse_risks(self, base: Floats) -> Callable[[SparseProba], Floats]:
        return lambda proba: self.risks(proba.toarray())

    def _least(self, risks: Floats) -> tuple[Ints, Floats]:
        low, high = self.span
        codes = (risks <= risks.min(axis=1, keepdims=True) + _TIE * (high - low)).argmax(axis=1)
        return codes, risks[np.arange(len(codes)), codes]

    def cost_matrix(self) -> Floats:
        """Classes × decisions: what each decision costs where the answer is each class."""
        return self.risks(np.eye(len(self.classes)))

    def least_costs(self) -> Floats:
        """What the best decision costs where the answer is known to be each class."""
        codes = np.arange(len(self.classes))
        if_right = self(codes, codes)
        return if_right if (if_right == self.span[0]).all() else self.cost_matrix().min(axis=1)

    @property
    def is_two_valued(self) -> bool:
        """Whether every decision costs either the least or the most that any can."""
        return bool(np.isin(self.cost_matrix(), self.span).all())

    def embed(self, truth: Ints) -> Floats:
        return (truth[:, None] == np.arange(len(self.classes))).astype(float)

    def decode(self, belief: Floats) -> Ints:
        return self.decide(finite(belief))

    def expected(self, decisions: Ints, belief: Floats) -> Floats:
        return self.risks(belief)[np.arange(len(decisions)), decisions]


@dataclass(frozen=True)
class ZeroOne(ClassLoss):
    """Every mistake costs 1.

    Args:
        classes: The classes, in the order of their codes. `label` fills them in.

    Examples:
        >>> ZeroOne().over("abc").decode(np.array([[0.2, 0.5, 0.3]]))
        array([1])
    """

    classes: tuple[Any, ...] = ()

    def over(self, classes: Iterable[Any]) -> Self:
        return replace(self, classes=plain(classes))

    def risks(self, proba: Floats) -> Floats:
        return 1 - proba

    def least_risk_sparse(self, proba: SparseProba) -> tuple[Ints, Floats]:
        codes, largest = proba.argmax(_TIE)
        return codes, 1 - largest

    @property
    def span(self) -> tuple[float, float]:
        return 0.0, 1.0

    @property
    def is_two_valued(self) -> bool:
        return True

    def __call__(self, decisions: Ints, truth: Ints) -> Floats:
        return (np.asarray(decisions) != np.asarray(truth)).astype(float)


class Costs(ClassLoss):
    """A cost for each true class (row) and decision (column).

    Args:
        matrix: The costs. Columns beyond the classes are extra actions. A pandas frame is
            matched by its index and column names.
        classes: The class of each row, and of the first columns. Without it, rows and columns
            follow the order of the classes being labelled.
        actions: A name for each extra column.

    Examples:
        >>> costs = Costs([[0, 1, 0.3], [10, 0, 0.3]], actions=["ask a person"]).over(["ok", "bad"])
        >>> [costs.decisions[z] for z in costs.decode(np.array([[0.99, 0.01], [0.8, 0.2]]))]
        ['ok', 'ask a person']
    """

    def __init__(
        self,
        matrix: ArrayLike,
        *,
        classes: Iterable[Any] | None = None,
        actions: Iterable[Any] | None = None,
    ) -> None:
        if classes is None and actions is None and _is_named_frame(matrix):
            matrix, classes, actions = _classes_first(matrix)
        self.matrix = _cost_matrix(matrix)
        n_classes, n_decisions = self.matrix.shape
        n_extra = n_decisions - n_classes
        self.classes = () if classes is None else plain(classes)
        unnamed = (f"action {number + 1}" for number in range(n_extra))
        self.actions = plain(unnamed if actions is None else actions)
        if len(self.classes) not in (0, n_classes) or len(self.actions) != n_extra:
            raise InputError(
                f"The cost matrix has {n_classes} rows and {n_extra} extra columns, but "
                f"{len(self.classes)} classes and {len(self.actions)} actions are named. "
                "Name a class for each row and an action for each extra column."
            )
        if len(set(self.decisions)) < len(self.decisions):
            raise InputError(f"The costs name a decision twice: {self.decisions}. Rename one.")

    def over(self, classes: Iterable[Any]) -> Self:
        wanted, n_rows = plain(classes), len(self.matrix)
        if self.classes and set(wanted) != set(self.classes):
            raise InputError(
                f"The costs are for the classes {list(self.classes)}, but the classes here are "
                f"{list(wanted)}. Give the costs a row for each class, and no others."
            )
        if len(wanted) != n_rows:
            raise InputError(
                f"The cost matrix has {n_rows} rows, but there are {len(wanted)} classes: "
                f"{list(wanted)}. Give it a row for each, or list the classes with `classes`."
            )
        row_of = {name: row for row, name in enumerate(self.classes or wanted)}
        rows = [row_of[name] for name in wanted]
        columns = [*rows, *range(n_rows, self.matrix.shape[1])]
        return type(self)(self.matrix[np.ix_(rows, columns)], classes=wanted, actions=self.actions)

    def embed(self, truth: Ints) -> Floats:
        return np.eye(len(self.matrix))[truth]

    def risks(self, proba: Floats) -> Floats:
        return proba @ self.matrix

    def _sparse_risks(self, base: Floats) -> Callable[[SparseProba], Floats]:
        usual = base @ self.matrix
        return lambda proba: proba.excess @ self.matrix + np.outer(proba.rest, usual)

    def cost_matrix(self) -> Floats:
        return self.matrix

    @cached_property
    def span(self) -> tuple[float, float]:
        return float(self.matrix.min()), float(self.matrix.max())

    def __call__(self, decisions: Ints, truth: Ints) -> Floats:
        return self.matrix[truth, decisions]

    def __repr__(self) -> str:
        return f"Costs({self.matrix.tolist()}, classes={self.classes}, actions={self.actions})"


@dataclass(frozen=True)
class MissCosts(ClassLoss):
    """Any mistake costs what it costs to miss the true class, so no matrix is needed.

    >>> MissCosts(("ok", "bad"), (1.0, 10.0)).decide(np.array([[0.95, 0.05], [0.8, 0.2]]))
    array([0, 1])
    """

    classes: tuple[Any, ...]
    costs: tuple[float, ...]

    def over(self, classes: Iterable[Any]) -> Self:
        """A class that is new costs 1."""
        wanted, cost_of = plain(classes), dict(zip(self.classes, self.costs, strict=True))
        return replace(self, classes=wanted, costs=tuple(cost_of.get(c, 1.0) for c in wanted))

    def risks(self, proba: Floats) -> Floats:
        at_stake = proba * self._costs
        return at_stake.sum(axis=1, keepdims=True) - at_stake

    def least_risk(self, proba: Floats) -> tuple[Ints, Floats]:
        at_stake = proba * self._costs
        most = at_stake.max(axis=1)
        codes = (at_stake >= most[:, None] - _TIE * self.span[1]).argmax(axis=1)
        return codes, np.maximum(proba @ self._costs - most, 0)

    def least_risk_sparse(self, proba: SparseProba) -> tuple[Ints, Floats]:
        codes, most = proba.scaled(self._costs).argmax(_TIE * self.span[1])
        at_stake = proba.mean_of(self._costs[proba.excess.indices], proba.base @ self._costs)
        return codes, np.maximum(at_stake - most, 0)

    @property
    def span(self) -> tuple[float, float]:
        return 0.0, float(self._costs.max())

    @property
    def is_two_valued(self) -> bool:
        return bool(np.isin(self._costs, self.span).all())

    def __call__(self, decisions: Ints, truth: Ints) -> Floats:
        return self._costs[truth] * (np.asarray(decisions) != truth)

    @cached_property
    def _costs(self) -> Floats:
        return np.array(self.costs, dtype=float)


@dataclass(frozen=True)
class Absolute(ClassLoss):
    """A mistake costs its distance: between the values of numbers, or in steps of class order.

    The belief is the chance of exceeding each level but the highest, and the best decision is a
    median.

    Args:
        classes: The levels; words from the lowest to the highest. `label` fills them in.

    Examples:
        >>> Absolute().over(range(4)).decode(np.array([[0.4, 0.9, 0.2]]))
        array([2])
    """

    classes: tuple[Any, ...] = ()

    def over(self, classes: Iterable[Any]) -> Self:
        return replace(self, classes=plain(classes))

    @cached_property
    def levels(self) -> Floats:
        """Where each class stands on the scale."""
        numbers = all(isinstance(value, Real) for value in self.classes)
        return np.array(self.classes if numbers else range(len(self.classes)), dtype=float)

    def risks(self, proba: Floats) -> Floats:
        if len(self.classes) <= _FEW_LEVELS:
            return proba @ self.cost_matrix()
        # From one level to the next, the risk changes by the gap times (mass below − mass above).
        order = self.levels.argsort()
        levels, risks = self.levels[order], np.empty(proba.shape)
        risks[:, 0] = proba @ (self.levels - levels[0])
        mass = proba.take(order, axis=1).cumsum(axis=1)
        np.subtract(mass[:, :-1], mass[:, -1:] / 2, out=risks[:, 1:])
        risks[:, 1:] *= 2 * np.diff(levels)
        return risks.cumsum(axis=1, out=risks).take(order.argsort(), axis=1)

    def least_risk_sparse(self, proba: SparseProba) -> tuple[Ints, Floats]:
        """The risk falls as far as the median, so bisection finds the first of the best levels."""
        if len(self.classes) <= _FEW_LEVELS or (np.diff(self.levels) < 0).any():
            return super().least_risk_sparse(proba)
        rows, classes = proba.rows, proba.excess.indices
        base_below, base_risks = proba.base.cumsum(), self.risks(proba.base[None])[0]

        def reaches_half(codes: Ints) -> NDArray[np.bool_]:
            return proba.mean_of(classes <= codes[rows], base_below[codes]) >= 0.5

        def risk(codes: Ints) -> Floats:
            return proba.mean_of(self(codes[rows], classes), base_risks[codes])

        median = _first(reaches_half, np.full(len(proba), len(self.classes) - 1))
        good_enough = risk(median) + _TIE * self.span[1]
        codes = _first(lambda codes: risk(codes) <= good_enough, median)
        return codes, risk(codes)

    def cost_matrix(self) -> Floats:
        return np.abs(self.levels[:, None] - self.levels)

    @property
    def is_two_valued(self) -> bool:
        return len(self.classes) <= 2

    def embed(self, truth: Ints) -> Floats:
        return (self.levels[truth, None] > np.sort(self.levels)[:-1]).astype(float)

    def decode(self, belief: Floats) -> Ints:
        return self.decide(self.masses(finite(belief)))

    def expected(self, decisions: Ints, belief: Floats) -> Floats:
        return super().expected(decisions, self.masses(belief))

    def masses(self, belief: Floats) -> Floats:
        """The weights on the classes, negative if need be, whose mean embedding is the belief."""
        by_rank = -np.diff(belief, axis=1, prepend=1.0, append=0.0)
        return by_rank[:, self.levels.argsort().argsort()]

    @property
    def span(self) -> tuple[float, float]:
        return 0.0, float(np.ptp(self.levels))

    def __call__(self, decisions: Ints, truth: Ints) -> Floats:
        return np.abs(self.levels[decisions] - self.levels[truth])


_NAMED: dict[str, type[ZeroOne | Absolute]] = {"zero-one": ZeroOne, "absolute": Absolute}


def as_loss(loss: ClassLoss | str | ArrayLike | None) -> ClassLoss:
    """The loss that a user means by None, a name, a matrix of costs or a loss.

    Args:
        loss: None or "zero-one", "absolute", costs indexed [true, decided], or a `ClassLoss`.

    Returns:
        The loss, which `over` then ties to some classes.
    """
    if loss is None:
        return ZeroOne()
    if isinstance(loss, ClassLoss):
        return loss
    if isinstance(loss, Loss):
        raise InputError(f"{loss!r} is no loss on plain classes. Give costs, or 'absolute'.")
    if not isinstance(loss, str):
        return Costs(loss)
    if (name := loss.strip().lower()) not in _NAMED:
        raise InputError(
            f"No loss is named {loss!r}. Use one of {list(_NAMED)}, or give costs. For sets, "
            "rankings and tags, use 'f1', 'hamming', 'kendall', 'spearman' or 'chain'."
        )
    return _NAMED[name]()


def _first(holds: Callable[[Ints], NDArray[np.bool_]], high: Ints) -> Ints:
    """For each item, the lowest code from which a condition holds all the way up to `high`."""
    low = np.zeros_like(high)
    while (low < high).any():
        middle = (low + high) // 2
        found = holds(middle)
        low, high = np.where(found, low, middle + 1), np.where(found, middle, high)
    return high


def _cost_matrix(matrix: ArrayLike) -> Floats:
    shape_wanted = "Give a row for each true class and a column for each class, then each action."
    try:
        costs = np.array(matrix, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"The costs are no matrix of numbers. {shape_wanted}") from error
    if costs.ndim != 2 or not 0 < costs.shape[0] <= costs.shape[1]:
        raise InputError(f"The costs have the shape {costs.shape}. {shape_wanted}")
    if not np.isfinite(costs).all():
        row, column = np.argwhere(~np.isfinite(costs))[0]
        raise InputError(
            f"The cost at [{row}, {column}] is {costs[row, column]}. Give every cost as a finite "
            "number; to forbid a decision, make it large."
        )
    return costs


def _is_named_frame(matrix: Any) -> bool:
    return hasattr(matrix, "loc") and list(matrix.columns) != list(range(len(matrix.columns)))


def _classes_first(frame: Any) -> tuple[Any, Sequence[Any], Sequence[Any]]:
    classes = list(frame.index)
    if missing := [name for name in classes if name not in frame.columns]:
        raise InputError(
            f"The costs have rows for {missing} but no such columns. Index the frame by true "
            "class, and give it a column for each class."
        )
    actions = [name for name in frame.columns if name not in classes]
    return frame[classes + actions].to_numpy(), classes, actions

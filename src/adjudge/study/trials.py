"""Repeated random splits of one data set: drawing them, running them, and their noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rich.console import Console
from rich.progress import track
from sklearn.base import clone
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.parallel import Parallel, delayed

from adjudge.errors import InputError
from adjudge.learners.targets import (
    as_numbers,
    codes_in,
    count_rows,
    encode,
    loss_over,
    rank_within_class,
    require_count,
    require_estimator,
    require_rows,
)
from adjudge.losses import ClassLoss
from adjudge.losses.base import Floats, Ints
from adjudge.losses.values import Distance

T = TypeVar("T")
_MOST_TEST_ROWS = 5000  # per repeat; the repeats together still visit many more


@dataclass(frozen=True)
class Trial:
    """One split. Every prefix of `pool` has nearly the data's class shares."""

    pool: Ints
    test: Ints
    seed: int


class Experiment:
    """A data set and a loss, and the splits that every model shares.

    Under a `Distance` the targets are numbers. They have no classes, and form a single stratum.
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        loss: ClassLoss | Distance | str | ArrayLike | None,
        repeats: int,
        seed: int,
    ) -> None:
        require_count("repeats", repeats, 5)  # fewer would not show the noise
        self.loss: ClassLoss | Distance
        if isinstance(loss, Distance):
            self.y: NDArray[Any] = as_numbers(y, "y")
            self.classes, self.codes = np.empty(0), np.zeros(len(self.y), np.intp)
            self.loss, self.quantity = (
                loss,
                "squared error" if loss.power == 2 else "absolute error",
            )
        else:
            self.classes, self.codes = encode(y)
            self.y, self.loss = self.classes[self.codes], loss_over(loss, self.classes)
            self.quantity = "error" if loss is None else "mean cost"
        self.has_costs = loss is not None
        require_rows(count_rows(X), len(self.codes))
        (self.X,) = indexable(X)
        n_test = min(len(self.codes) // 5, _MOST_TEST_ROWS)
        self.n_pool = len(self.codes) - n_test
        if n_test < 4 or self.n_pool < 2 * len(self.classes):
            raise InputError(
                f"There are {len(self.codes)} rows and {len(self.classes)} classes. A curve takes "
                "at least 20 rows, and several for each class. Is this the right column of classes?"
                if len(self.classes)
                else f"There are {len(self.codes)} rows. Give a curve at least 20."
            )
        rng = np.random.default_rng(seed)
        self.trials = [self._draw(rng) for _ in range(repeats)]

    def rows(self, rows: Ints) -> Any:
        return _safe_indexing(self.X, rows)

    def fit(self, estimator: Any, rows: Ints, seed: int) -> Any:
        """A fitted copy, seeded wherever the user has left the seed open."""
        require_estimator("A model", estimator)
        model = clone(estimator)
        settings = model.get_params().items()
        unseeded = [k for k, value in settings if k.endswith("random_state") and value is None]
        model.set_params(**dict.fromkeys(unseeded, seed))
        return model.fit(self.rows(rows), self.y[rows])

    def proba(self, model: Any, rows: Ints) -> Floats:
        """A model's probabilities, whatever order it keeps its classes in."""
        return model.predict_proba(self.rows(rows))[:, codes_in(self.classes, model.classes_)]

    def losses(self, model: Any, rows: Ints) -> Floats:
        """What each row costs. Under costs, a model with probabilities decides by those costs."""
        if isinstance(self.loss, Distance):
            return self.loss(
                as_numbers(model.predict(self.rows(rows)), "predictions"), self.y[rows]
            )
        if self.has_costs and hasattr(model, "predict_proba"):
            decisions = self.loss.decide(self.proba(model, rows))
        else:
            names = np.array(self.loss.decisions, dtype=object)
            decisions = codes_in(model.predict(self.rows(rows)), names)
        return self.loss(decisions, self.codes[rows])

    def run(self, task: Callable[[Trial], T], n_jobs: int | None, progress: bool) -> list[T]:
        jobs = (delayed(task)(trial) for trial in self.trials)
        results: Iterator[T] = Parallel(n_jobs, return_as="generator")(jobs)
        console = Console(stderr=True)
        hidden = not (progress and (console.is_terminal or console.is_jupyter))
        total = len(self.trials)
        return list(
            track(results, "Fitting", total, console=console, transient=True, disable=hidden)
        )

    def noise(self) -> "Noise":
        tests = np.array([trial.test for trial in self.trials])
        return Noise(np.unique(tests, return_inverse=True)[1].reshape(tests.shape), len(self.codes))

    def _draw(self, rng: np.random.Generator) -> Trial:
        order = rng.permutation(len(self.codes))
        codes = self.codes[order]
        rank = rank_within_class(codes)
        place = (rank + rng.random(codes.max() + 1)[codes]) / np.bincount(codes)[codes]
        # One row of each class comes first, so that every training set has every class.
        order = order[np.argsort(np.where(rank == 0, -1, place), kind="stable")]
        return Trial(order[: self.n_pool], order[self.n_pool :], int(rng.integers(2**31)))


@dataclass(frozen=True)
class Noise:
    """How far a mean over repeated splits may be from its value on fresh data."""

    tests: NDArray[np.intp]
    n_rows: int

    def standard_error(self, losses: Floats, size: int) -> float:
        """From repeats × test rows losses, or differences of them, after training on `size` rows.

        More repeats shrink only the variance from the choice of splits. The rest comes from having
        one data set, whose rows both test and train. Their part in training is at most size / n of
        a fresh training set's variance (Hoeffding's bound for U-statistics), of which splits of
        one data set show only 1 - size / n. This is an estimate, checked by simulation.
        """
        (n_repeats, n_test), tests = losses.shape, self.tests.ravel()
        between = losses.mean(axis=1).var(ddof=1)
        by_row = np.bincount(tests, losses.ravel()) / np.bincount(tests)
        residuals, repeated = losses - by_row[self.tests], 1 - len(by_row) / len(tests)
        if repeated > 0.25:
            # Taking out each row's own difficulty shows the training sets' effect more sharply.
            # Only what exceeds chance by two deviations counts, since it is multiplied below.
            chance = (residuals**2).mean() / n_test * (1 + np.sqrt(8 / (n_repeats - 1)))
            training = (residuals.mean(axis=1).var(ddof=1) - chance) / repeated**2
        else:
            training = between - losses.var(axis=1, ddof=1).mean() / n_test
        # Two rows can each depend on the other being trained on, which correlates their losses.
        unstable = (residuals**2).mean() / repeated if repeated else 0
        training = max(training, 0) + unstable / self.n_rows
        variance = between / n_repeats + by_row.var(ddof=1) / len(by_row)
        return float(np.sqrt(variance + training * size / (self.n_rows - size)))

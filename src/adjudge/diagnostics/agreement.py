"""How far the sources agree with each other. Neither the model nor the gold plays a part."""

from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.audit.agreement import Coefficient, Level, Ratings
from adjudge.diagnostics.fit import AuditedFit
from adjudge.errors import InputError
from adjudge.io import to_frame
from adjudge.losses import Absolute
from adjudge.report.notebook import Displayed, Preview
from adjudge.tasks.base import Columns, Task
from adjudge.tasks.classes import ClassTask
from adjudge.votes.wording import counted, listing

_PAIRED_SOURCES = 1_000


class RaterAgreement(Displayed):
    """Krippendorff's alpha and kappa, with estimated intervals.

    Attributes:
        level: "nominal", "ordinal" or "interval".
        n_units: How many items, or tokens or characters of them, have two votes or more.
        n_votes: How many votes those have.
        is_sample: Whether the figures come from a sample of a table that is larger than memory.
    """

    def __init__(self, fit: AuditedFit, level: Level | None = None) -> None:
        self._task, self.is_sample = fit.task, fit.sample.places is not None
        units, self._sources, codes, values = fit.task.ratings()
        are_numbers = all(isinstance(value, Real) for value in values.tolist())
        is_classes = isinstance(fit.task, ClassTask)
        is_scale = isinstance(fit.task.loss, Absolute) if is_classes else values.dtype.kind == "f"
        self.level = level or (
            "nominal" if not is_scale else "interval" if are_numbers else "ordinal"
        )
        is_listed = isinstance(fit.task, ClassTask) and fit.task.classes_given
        if not are_numbers and (level == "interval" or (level == "ordinal" and not is_listed)):
            raise InputError(
                f"The votes {listing(values)} are no numbers. List the `classes` from the lowest "
                "to the highest, and give 'ordinal' as `level`."
            )
        if are_numbers and not is_listed:
            order = values.argsort()
            codes, values = order.argsort()[codes], values[order]
        numbers = values.astype(float) if are_numbers else None
        self._values, sizes = values, np.bincount(units)
        self._ratings = Ratings(units, codes, self.level, numbers, fit.settings.confidence)
        self.n_units, self.n_votes = int(np.sum(sizes > 1)), int(sizes[sizes > 1].sum())

    @cached_property
    def alpha(self) -> Coefficient:
        """Krippendorff's alpha: its `estimate`, `low` and `high`."""
        return self._ratings.alpha()

    @cached_property
    def kappa(self) -> Coefficient:
        """Fleiss's kappa, with quadratic weights unless the level is nominal."""
        return self._ratings.kappa()

    @property
    def by_class(self) -> Any:
        """A frame of each class's `votes`, and of alpha and kappa for it against all the others."""
        return to_frame(self.class_columns, self._task.votes.library)

    @property
    def by_pair(self) -> Any:
        """A frame of each two sources' `shared` items, how often they vote `alike`, Cohen's kappa
        and alpha. It covers the 1,000 busiest sources.
        """
        return to_frame(self.pair_columns, self._task.votes.library)

    @property
    def by_item(self) -> Any:
        """A frame of each item's `votes`, and of the share of their pairs that are `alike`."""
        task, n_items = self._task, len(self._task.evidence)
        rows, _, codes, _ = Task.ratings(task)  # of whole items, even where they have tokens
        counts, alike = np.bincount(rows, minlength=n_items), Ratings(rows, codes).alike(n_items)
        columns = {"item": task.votes.items, "votes": counts, "alike": alike}
        return to_frame(columns, task.votes.library)

    @cached_property
    def class_columns(self) -> Columns:
        counts = np.bincount(self._ratings.codes, minlength=len(self._values))
        return {"class": self._values, "votes": counts, **self._ratings.by_code(len(counts))}

    @cached_property
    def pair_columns(self) -> Columns:
        ratings, names = self._ratings, self._task.votes.sources
        busiest = np.argsort(-np.bincount(self._sources), kind="stable")[:_PAIRED_SOURCES]
        kept = np.isin(self._sources, busiest)
        ratings = replace(ratings, items=ratings.items[kept], codes=ratings.codes[kept])
        found: dict[str, NDArray[Any]] = ratings.by_pair(self._sources[kept])
        return {"source": names[found.pop("first")], "other": names[found.pop("second")], **found}

    def _preview(self) -> Preview:
        has_classes = self.n_units and self.level != "interval"
        return Preview(repr(self), self.class_columns if has_classes else {})

    def __repr__(self) -> str:
        if not self.n_units:
            return "No item has two votes, so there is no agreement to measure."
        return (
            f"Krippendorff's alpha ({self.level}) is {self.alpha}, and Fleiss's kappa "
            f"{self.kappa}, from {counted(self.n_votes, 'vote')}"
            f"{' in a sample of the table' if self.is_sample else ''}."
        )

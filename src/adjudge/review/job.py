"""What a review needs of the work that its answers serve."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.tasks.base import Choices, Columns
from adjudge.votes.column import Column, objects
from adjudge.votes.gold import RawGold
from adjudge.votes.model import Purpose

LEARN, AUDIT = "learn", "audit"
QUEUE = 100  # items that are kept ready


@dataclass(frozen=True)
class Answer:
    """What a person said of the item in a row, as the cell of a gold file."""

    row: int
    text: str
    purpose: str
    annotator: str = ""
    tab: str = ""


@dataclass(frozen=True)
class Progress:
    """Where the work stands.

    Attributes:
        n_left: An estimate of the answers that are still needed. At 0 the work is done.
        sentences: What is known so far.
        figure: The bound, as people read it.
        bound, goal: That bound and the one that is wanted, as numbers.
        table: A header, and rows of figures.
    """

    n_left: int
    sentences: tuple[str, ...]
    figure: str = ""
    bound: float | None = None
    goal: float | None = None
    table: Sequence[Sequence[str]] = ()


@dataclass(frozen=True)
class Destinations:
    """Where the table and the report go at the end."""

    table: Path
    report: Path
    overwrite: bool = False


class Job(ABC):
    """Each method is given all the answers since the start, and the job keeps none.

    `progress` and `write` may be slow, and run in one thread. The others must be quick, and may run
    meanwhile.

    Attributes:
        items: The id in each row.
        choices: What a person picks from.
        instructions: What to type, where there are no choices.
        design: What the gold file records of how the audit is drawn, unless it is uniform.
        teaches: Whether some answers teach a model before the audit.
        notes: Sentences on what was read.
    """

    items: NDArray[Any]
    choices: Choices
    instructions: str
    design: str = ""
    teaches: bool = False
    notes: tuple[str, ...]
    outputs: Destinations

    @abstractmethod
    def shown_cells(self, row: int) -> Columns:
        """All that a person may see of an item, beside its id."""

    @abstractmethod
    def upcoming(self, answers: Sequence[Answer], held: Sequence[int]) -> tuple[str, list[int]]:
        """The purpose of the next answers, and rows to ask about, in order.

        `held` are the rows that people have been asked to teach with, and have not answered yet.
        """

    def fingerprint(self, answers: Sequence[Answer]) -> str:
        """What the gold file records of the labels under audit, if there are any so far."""
        return ""

    @abstractmethod
    def check(self, answer: Answer) -> None:
        """Raise an InputError for an answer that could not be read back from the file."""

    @abstractmethod
    def progress(self, answers: Sequence[Answer]) -> Progress:
        """Refit or recompute."""

    @abstractmethod
    def write(self, answers: Sequence[Answer]) -> list[str]:
        """Write the outputs, and say what they show. The first sentence is the result."""


def as_gold(answers: Sequence[Answer]) -> RawGold:
    return RawGold(
        Column(objects(answer.text for answer in answers)),
        "the review",
        rows=np.array([answer.row for answer in answers], np.intp),
        purposes=np.array([Purpose[answer.purpose.upper()] for answer in answers], np.int8),
    )

"""What the pipeline needs of each kind of answer. `docs/architecture.md` says how to add one.

A task chooses two types of its own, each with `len` and `take(rows)`. Its *evidence* holds the
votes on some items. Its *codes* hold an answer for each of some items: a decision, a known answer
or a vote. For plain classes they are an `Evidence` and an array of class codes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.protocol import FitResult
from adjudge.aggregate.worst_case.options import WorstCase
from adjudge.audit import ClassBounds, Randomness
from adjudge.errors import InputError
from adjudge.io import ReadOptions
from adjudge.io.atomic import PathLike
from adjudge.losses import ClassLoss, Loss, ZeroOne
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import rows_of
from adjudge.tasks.sample import EvidenceT, FitSample, ItemRows
from adjudge.tasks.settings import Settings
from adjudge.tasks.triples import VoteTriples
from adjudge.votes import Gold, Votes
from adjudge.votes.column import Column
from adjudge.votes.gold import RawGold
from adjudge.votes.partitioned import PartitionedVotes
from adjudge.votes.wording import counted

CodesT = TypeVar("CodesT", bound=ItemRows)
Columns = dict[str, NDArray[Any]]
Equivalence = str | Callable[[str], Hashable] | None

# What only some tasks offer, with the words for each in a refusal.
EXTRAS = {
    "features": "`features`",
    "class balance": "`class_balance`",
    "worst case": "worst-case `method`",
    "model": "model for new items",
    "proba": "`proba`",
    "router": "router",
    "routing": "plan for a batch of votes",
    "class bounds": "bounds by class",
    "review": "page for `adjudge review`",
    "source analysis": "analysis of confusions, fewer sources or suspect gold",
}


class NotOffered(InputError, AttributeError):
    """A task lacks one of the `EXTRAS`. As an AttributeError, it lets `hasattr` answer no."""


class VoteSet(Protocol):
    """What was read, in the user's own names. The members mean what those of `Votes` do."""

    @property
    def items(self) -> NDArray[Any]: ...
    @property
    def sources(self) -> NDArray[Any]: ...
    @property
    def classes(self) -> NDArray[Any]: ...
    @property
    def gold(self) -> Gold: ...
    @property
    def n_votes(self) -> int: ...
    @property
    def details(self) -> Mapping[str, NDArray[Any]]: ...
    @property
    def shown(self) -> tuple[str, ...]: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def library(self) -> str: ...
    @property
    def paths(self) -> tuple[str, ...]: ...


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments that the public functions share, as the user gave them.

    Attributes:
        scale, equivalent: For numbers, and for open answers.
        in_parts: Whether a table too large for memory may be left in parts.
    """

    votes: Any
    gold: Any = None
    loss: Any = None
    classes: Iterable[Any] | None = None
    features: Any = None
    options: ReadOptions = field(default_factory=ReadOptions)
    scale: tuple[float, float] | None = None
    equivalent: Equivalence = None
    in_parts: bool = True


@dataclass(frozen=True, eq=False)
class Decisions(Generic[CodesT]):
    """For each item: the answer decided, the confidence in it (0 to 1) and its expected loss."""

    codes: CodesT
    confidence: Floats
    risk: Floats

    def take(self, rows: Ints) -> "Decisions[CodesT]":
        return Decisions(self.codes.take(rows), self.confidence.take(rows), self.risk.take(rows))


@dataclass(frozen=True)
class Choices:
    """The answers to pick one of, or `several`. With none, the answer is typed."""

    names: tuple[str, ...] = ()
    several: bool = False


class Model(ABC, Generic[EvidenceT, CodesT]):
    """All that is needed to label new items. `labelling/storage.py` lists those that can be saved.

    Attributes:
        sources: The name of each source.
        classes: The values that decisions are made of, where there is such a list.
        loss: What mistakes cost.
        method: The name of the method that fitted it.
    """

    sources: NDArray[Any]
    classes: NDArray[Any]
    loss: Loss
    method: str
    n_features: int = 0

    @abstractmethod
    def decide(self, evidence: EvidenceT) -> Decisions[CodesT]:
        """The answers with the least expected loss. None depends on the other items given."""

    @property
    @abstractmethod
    def seen(self) -> EvidenceT:
        """The votes on a sample of the items that it was fitted on, for the test of drift."""

    def on_one_scale(self, evidence: EvidenceT) -> EvidenceT:
        """The votes in the terms of the labels, where sources may use scales of their own."""
        return evidence

    def validate(self) -> None:
        """Raise now, and not on the user's votes, if the parts of a loaded model do not fit."""
        self.decide(self.seen.take(np.arange(min(len(self.seen), 20))))


class Trainer(ABC):
    """A method that has seen the sample, and can now be given gold, more than once.

    Attributes:
        uses_gold: Whether gold improves it. If not, all the gold can audit.
        planning_loss: What `FitResult.estimate_risk` is asked about, to see if more gold would pay.
        fewest_to_calibrate: The smallest audit that `calibrated` has a use for, if it has any.
    """

    uses_gold: bool = True
    planning_loss: ClassLoss = ZeroOne()
    fewest_to_calibrate: float = np.inf

    @abstractmethod
    def learn(self, gold: Gold) -> FitResult:
        """Fit to this gold. To look at any other answer would void the certificate."""

    @abstractmethod
    def model(self, fit_result: FitResult, gold: Gold) -> Model:
        """The finished model, from the fit that was chosen and the gold that it learned from."""

    def calibrated(self, model: Model, audit: Gold) -> Model:
        """The model with intervals that the audit sets. No label or expected loss may change."""
        return model


@dataclass(frozen=True, eq=False)
class Task(ABC, Generic[EvidenceT, CodesT]):
    """Some items to label, with their votes and gold, under a loss.

    Attributes:
        votes: What was read. With `partitions`, it has the names and notes, but no item.
        loss: What mistakes cost. The pipeline uses only its `span`.
        partitions: The votes, where they are too large for memory.
    """

    votes: VoteSet
    loss: Loss
    partitions: PartitionedVotes | None = field(default=None, kw_only=True)
    model_type: ClassVar[type[Model]]
    baseline: ClassVar[str] = "majority vote"  # what the method "majority" gives
    measure: ClassVar[str] = "mean cost"  # what a certificate calls the mean loss
    has_exact_class_bounds: ClassVar[bool] = True

    # Reading

    @classmethod
    def takes(cls, loss: Loss) -> bool:
        """Among tasks with one `model_type`, whether this is the one for the loss."""
        return True

    @classmethod
    @abstractmethod
    def read(cls, request: Request) -> "Task | None":
        """The task, or None if the request is for another kind of answer."""

    @classmethod
    @abstractmethod
    def read_labels(cls, request: Request) -> "Task | None":
        """The same for finished labels, which become the votes of a single source."""

    @classmethod
    @abstractmethod
    def read_for(cls, model: Any, request: Request) -> tuple[Self, Model]:
        """New votes in the terms of a `model_type`, and that model as it applies to them."""

    def on(self, votes: Votes, places: Ints) -> Self:
        """The task for some of the items of `partitions`, which stand at these places."""
        return replace(self, votes=votes, partitions=None)

    def with_answers(self, more: RawGold) -> Self:
        """For the extra "review": the task with gold for further rows, as cells of a file."""
        raise NotImplementedError

    @property
    @abstractmethod
    def kind(self) -> str:
        """The answers in a word, such as "rankings"."""

    @property
    def extras(self) -> frozenset[str]:
        """Which of the `EXTRAS` it offers."""
        return frozenset({"model"})

    def require(self, extra: str) -> None:
        """The one place that refuses what a task does not offer."""
        if extra not in self.extras:
            raise NotOffered(
                f"The labels are {self.kind}, which have no {EXTRAS[extra]}. "
                "Leave that out, or label plain classes."
            )

    # Votes

    @property
    @abstractmethod
    def evidence(self) -> EvidenceT:
        """The votes on all the items, and any features."""

    @abstractmethod
    def each_vote(self, evidence: EvidenceT) -> VoteTriples[CodesT]:
        """The votes one by one."""

    @abstractmethod
    def without_each_vote(self, evidence: EvidenceT) -> EvidenceT:
        """Given one item, a copy of it for each of its votes, with that vote left out."""

    @abstractmethod
    def compare(self, first: EvidenceT, second: EvidenceT) -> Randomness:
        """Test whether the votes on two groups of items differ. `second` is in random order."""

    def ratings(self) -> tuple[Ints, Ints, Ints, NDArray[Any]]:
        """For `agreement`: each rating's unit, source and code, and the value of each code."""
        votes = self.each_vote(self.evidence)
        said = Column(self.texts(votes.vote))
        kept = said.codes >= 0
        return votes.row[kept], votes.source[kept], said.codes[kept].astype(np.intp), said.distinct

    @property
    def n_votes(self) -> int:
        return self.votes.n_votes

    @property
    def covered(self) -> NDArray[np.bool_]:
        """Which items have a vote."""
        return np.bincount(self.each_vote(self.evidence).row, minlength=len(self.evidence)) > 0

    # Fitting

    @abstractmethod
    def trainer(self, sample: FitSample[EvidenceT], settings: Settings) -> Trainer:
        """Start `settings.method` on the sample. Every task knows "auto" and "majority"."""

    def sample_size(self, n_items: int, n_votes: int) -> int:
        """About how many items of such a table the sample needs."""
        return n_items

    def majority(self, sample: FitSample[EvidenceT]) -> Model | None:
        """The baseline that the labels are compared with."""
        trainer = self.trainer(sample, Settings("majority"))
        return trainer.model(trainer.learn(Gold()), Gold())

    def most_instructive(
        self, model: Any, sample: FitSample[EvidenceT], learning: Gold, pool: Ints, n: int
    ) -> Ints:
        """The `n` rows of the pool to learn from next: by default, the least sure with a vote."""
        pool = np.sort(pool)
        risk = model.decide(sample.evidence.take(pool)).risk * self.covered[pool]
        return pool[np.argsort(-risk, kind="stable")[:n]]

    # Scoring

    @abstractmethod
    def answers(self, gold: Gold) -> CodesT:
        """The known answers. `gold.answers` are numbers that only the task can interpret."""

    @abstractmethod
    def losses(self, codes: CodesT, answers: CodesT) -> Floats:
        """What each decision or vote costs."""

    def weights(self, codes: CodesT, losses: Floats) -> Floats | None:
        """Where some items do not count in the mean loss, how far each does, given its loss.

        An item counts whatever its loss, or else only at a loss of 1, which is then its only other
        value than 0. The loss runs from 0 to 1.
        """
        return None

    def mean_loss(self, codes: CodesT, losses: Floats) -> float:
        weights = self.weights(codes, losses)
        return float(losses.mean() if weights is None else losses.sum() / (weights.sum() or 1))

    def scores(self, codes: CodesT, answers: CodesT) -> Floats:
        """What `LabelModel.score` averages."""
        return 1 - self.losses(codes, answers)

    def source_ratios(self, votes: CodesT, labels: CodesT) -> dict[str, tuple[Ints, Ints]]:
        """Further columns for the table of sources: each vote's numerator and denominator."""
        return {}

    @property
    def is_two_valued(self) -> bool:
        """Whether every decision costs one end of the loss's span, which allows an exact bound."""
        return False

    @property
    def why_unbounded(self) -> str | None:
        """Where nobody declared how much a mistake can cost, a sentence with the remedy."""
        return None

    def count_labels(self, codes: CodesT) -> Ints | None:
        """How many of the items get each of `label_names`; None where that means nothing."""
        return None

    def class_bounds(
        self,
        codes: CodesT,
        answers: CodesT,
        counts: Ints,
        n: int,
        which: Ints,
        confidence: float,
        n_later: int,
    ) -> ClassBounds:
        """For the extra "class bounds": those of some labels, from the audit's codes and answers.

        `counts` is `count_labels` of the `n` items without gold. Another `n_later` items may have
        been taken out to learn from after the audit was drawn.
        """
        raise NotImplementedError

    # Giving back

    @abstractmethod
    def texts(self, codes: CodesT) -> NDArray[Any]:
        """Each answer as a cell of a file, in a form that is read back as gold."""

    @property
    @abstractmethod
    def instructions(self) -> str:
        """What a person writes in a sheet, to follow "Fill in its column 'label' with"."""

    @property
    def choices(self) -> Choices:
        """What a person may pick from, instead of writing."""
        return Choices()

    def labels(self, codes: CodesT) -> NDArray[Any]:
        """Each answer as a Python user gets it."""
        return self.texts(codes)

    def brief(self, codes: CodesT, row: int) -> list[Any]:
        """Answers for the item in this row, in few words for the report."""
        return self.texts(codes).tolist()

    def with_gold(self, codes: CodesT, gold: Gold) -> CodesT:
        """The codes with the known answers in their rows. Override it unless they are an array."""
        merged: Any = np.array(codes)
        merged[gold.rows] = self.answers(gold)
        return merged

    def label_columns(self, codes: CodesT, *, for_file: bool) -> dict[str, NDArray[Any] | Column]:
        """The columns that stand between `item` and `confidence` in the table of labels."""
        return {"label": self.texts(codes)}

    def writer(
        self, path: PathLike, wanted: str | None
    ) -> Callable[[CodesT, Columns], Iterator[str]] | None:
        """For a format that is no table, what makes its lines from the labels and their table."""
        if wanted is not None:
            raise InputError("`format` is for spans. Leave it out; the file's name says enough.")
        return None

    def proba(self, model: Any, codes: CodesT) -> Any:
        """For the extra "proba": the probabilities of the items, whose labels are the `codes`."""
        raise NotImplementedError

    def proba_columns(self, proba: Any) -> Columns:
        return {f"p_{name}": proba[:, c] for c, name in enumerate(self.votes.classes.tolist())}

    def notes(self, model: Any, sample: FitSample[EvidenceT], is_certified: bool) -> list[str]:
        """What else the user should know of these labels."""
        n_silent = np.count_nonzero(np.delete(~self.covered, sample.gold.rows))
        silent = f"There is no vote on {counted(int(n_silent), 'item')}, and so no real label."
        return [silent] if n_silent else []

    @property
    def label_names(self) -> NDArray[Any]:
        """What `count_labels` counts."""
        return self.votes.classes

    @property
    def rows_per_item(self) -> Ints | None:
        """Where tables have several rows for an item, such as one per token, how many each has."""
        return None

    @property
    def shown(self) -> tuple[str, ...]:
        """The only details that a sheet, a report or an explanation may show."""
        return self.votes.shown

    def shown_cells(self, rows: Ints) -> Columns:
        """Those details, for the rows of the table that these items have."""
        rows = rows if self.rows_per_item is None else rows_of(self.rows_per_item, rows)
        return {name: self.votes.details[name][rows] for name in self.shown}


def scaled_confidence(risk: Floats, loss: Loss) -> Floats:
    """Expected losses on a scale from 1, for the least possible, to 0; NaN without known limits."""
    try:
        low, high = loss.span
    except InputError:
        low = high = np.nan
    return ((high - risk) / (high - low or 1)).clip(0, 1)


def method_name(method: Any) -> str:
    """The name of what the user gave as `method`."""
    if isinstance(method, str):
        return method
    return method.name if isinstance(method, WorstCase) else type(method).__name__

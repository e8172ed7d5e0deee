"""What the report shows, as plain numbers and text. Shares run from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class ShownCertificate:
    """A certificate, in the words and digits that it is to be shown in."""

    bound: float
    bound_text: str
    statement: str
    assumption: str
    share: float  # of the items without gold that it covers
    n_covered: int


@dataclass(frozen=True)
class Majority:
    """The labels beside majority vote. The mean losses come from the audit, if there is one."""

    share_changed: float
    our_loss: float | None
    their_loss: float | None
    name: str = "majority vote"


@dataclass(frozen=True)
class Tradeoff:
    """The mean loss against the share of labels kept, the surest first."""

    expected: Points
    audited: Points


@dataclass(frozen=True)
class Measured:
    """A share with its interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class ClassRow:
    name: Any
    share: float
    precision: Measured | None
    recall: Measured | None


@dataclass(frozen=True)
class SourceRow:
    name: Any
    coverage: float
    accuracy: Measured
    interval: str  # "exact", "estimate" or "stated"
    confusion: tuple[Any, Any] | None  # its vote, and the true class
    labels_changed: float
    is_chosen: bool


@dataclass(frozen=True)
class SourceTable:
    """The best sources and the worst, how many lie between, and the fewest that would do."""

    best: Sequence[SourceRow]
    worst: Sequence[SourceRow]
    n_between: int
    fewest: str
    caution: str


@dataclass(frozen=True)
class SourcePair:
    source: Any
    other: Any
    correlation: float
    agreement: float


@dataclass(frozen=True)
class CalibrationBin:
    """Audited labels of about one confidence, and how many of them were right."""

    confidence: float
    right: Measured
    n: int


@dataclass(frozen=True)
class ReviewItem:
    """An item to look at."""

    item: Any
    label: Any
    confidence: float | None  # None for an extra action, which is neither right nor wrong
    tally: Sequence[tuple[Any, int]]
    n_other_votes: int
    details: Sequence[tuple[str, Any]]
    gold: Any = None


@dataclass(frozen=True)
class Contents:
    """The whole page. A part that is None or empty is left out, or said to be missing."""

    n_items: int
    n_votes: int
    n_sources: int
    n_gold: int
    n_audit: int
    method: str
    confidence: float
    counts_errors: bool
    promise: ShownCertificate | None
    max_error: float | None
    accepted: ShownCertificate | None
    notes: Sequence[str]
    read: Sequence[str]  # notes on what was read and what was left out
    majority: Majority | None
    tradeoff: Tradeoff | None
    classes: Sequence[ClassRow]
    n_more_classes: int
    doubts: Sequence[ReviewItem]
    doubts_among: int | None = None  # how many items they were picked from, where that is not all
    sources: SourceTable | None = None
    source_costs: tuple[Sequence[str], Sequence[Sequence[Any]]] | None = None  # header and rows
    pairs: Sequence[SourcePair] = ()
    n_more_pairs: int = 0
    calibration: Sequence[CalibrationBin] = ()
    suspects: Sequence[ReviewItem] = ()
    recheck: str = ""
    on_sources: Sequence[str] = ()  # which ignore the item, and how far they all agree
    has_exact_limits: bool = True
    measure: str = "mean cost"

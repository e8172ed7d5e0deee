"""The promise that every method ends in."""

from dataclasses import asdict, dataclass, field
from decimal import ROUND_CEILING, Decimal
from typing import Any

from adjudge.votes.wording import counted

RANDOM_AUDIT = (
    "This holds if the audited items are a random sample of all the items, their answers are "
    "right, and the labels were made without those answers."
)


@dataclass(frozen=True)
class Certificate:
    """An upper confidence bound on the mean loss of the labels that nobody checked.

    Attributes:
        bound: The bound, as a share of wrong labels, or a mean cost.
        estimate: The mean loss on the audit, or None where there is none.
        confidence: The confidence level, which is a probability over the draw of the audit.
        n_audit: The number of audited items.
        method: The kind of bound, such as "hypergeometric" or "betting".
        n_covered: The number of labels that the bound covers.
        counts_errors: Whether the loss is 1 for a wrong label and 0 for a right one.
        assumption: What has to be true for it to hold, as a sentence.
        subject: The word for those labels in the sentence: "unchecked" or "accepted".
        measure: The name of the mean loss in the sentence, if it is not an error rate.
        notes: From `certify`, plain sentences on what was read and what was left out.

    Examples:
        >>> print(Certificate(0.08012, 0.04, 0.95, 150, "hypergeometric", n_covered=1850))
        With 95% confidence, at most 8.1% of the 1,850 unchecked labels are wrong.
    """

    bound: float
    estimate: float | None
    confidence: float
    n_audit: int
    method: str
    n_covered: int
    counts_errors: bool = True
    assumption: str = RANDOM_AUDIT
    subject: str = "unchecked"
    measure: str = "mean cost"
    notes: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def bound_text(self) -> str:
        """The bound as text, rounded up."""
        return limit_text(self.bound, self.counts_errors)

    def __str__(self) -> str:
        if not self.n_covered:
            return "No label is left unchecked."
        odds = f"With {100 * self.confidence:.12g}% confidence"
        labels = f"the {counted(self.n_covered, f'{self.subject} label')}"
        if self.counts_errors:
            verb = "is" if self.n_covered == 1 else "are"
            return f"{odds}, at most {self.bound_text} of {labels} {verb} wrong."
        return f"{odds}, the {self.measure} of {labels} is at most {self.bound_text}."

    def to_dict(self) -> dict[str, Any]:
        """The sentence and every field except `notes`, as values that JSON can hold."""
        fields = {name: value for name, value in asdict(self).items() if name != "notes"}
        return fields | {"statement": str(self)}


def limit_text(limit: float, counts_errors: bool) -> str:
    """An upper limit in a few digits, rounded up: rounding down would promise too much.

    >>> limit_text(0.07, True), limit_text(0.000301, True), limit_text(1234.5, False)
    ('7%', '0.031%', '1,240')
    """
    exact = Decimal(f"{100 * limit if counts_errors else limit:.12g}")
    last_place = min(exact.adjusted() - 1, -1) if counts_errors else exact.adjusted() - 2
    rounded = exact.quantize(Decimal(1).scaleb(last_place), ROUND_CEILING).normalize()
    return f"{rounded:,f}%" if counts_errors else f"{rounded:,f}"

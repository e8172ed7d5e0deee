"""Which labels can go out unchecked under `max_error`."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.audit import Acceptance, accept
from adjudge.labelling.settings import Settings


def none_accepted(n_items: int) -> Acceptance:
    return Acceptance(np.zeros(n_items, bool), None, "That takes an audit, and there is none.")


def accept_unchecked(
    learned: NDArray[np.intp],
    audited: NDArray[np.intp],
    losses: Floats,
    risk: Floats,
    lots: NDArray[np.uint64],
    span: tuple[float, float],
    settings: Settings,
    *,
    two_valued: bool = False,
) -> Acceptance:
    """`risk` and `lots` cover all the items, among which `learned` and `audited` are rows."""
    assert settings.max_error is not None
    accepted, rows = np.zeros(len(risk), dtype=bool), np.ones(len(risk), dtype=bool)
    rows[learned] = False
    acceptance = accept(
        risk[rows],
        audited - np.sort(learned).searchsorted(audited),
        losses,
        settings.max_error,
        span,
        settings.confidence,
        two_valued=two_valued,
        tiebreak=lots[rows],
    )
    accepted[rows] = acceptance.accepted
    return replace(acceptance, accepted=accepted)


def acceptance_notes(acceptance: Acceptance | None, confidence: float) -> list[str]:
    if acceptance is None:
        return []
    if acceptance.certificate is None:
        return [f"No label without gold is accepted. {acceptance.reason}"]
    each = 100 * confidence
    return [
        f"The bound on the accepted labels and that on all labels each hold with {each:.12g}% "
        f"confidence, and together with at least {max(2 * each - 100, 0):.12g}%."
    ]

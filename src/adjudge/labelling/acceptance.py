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
    sample_keys: NDArray[np.uint64],
    span: tuple[float, float],
    settings: Settings,
    *,
    chosen: NDArray[np.intp] | None = None,
    two_valued: bool = False,
) -> Acceptance:
    """`risk` and `sample_keys` cover all the items, among which the others are rows.

    The learned items that were `chosen` later stay in the population that the audit samples. They
    rank last, and the target is lowered so that it holds whatever they cost.
    """
    wanted, (low, high) = settings.max_error, span
    assert wanted is not None
    accepted, rows = np.zeros(len(risk), dtype=bool), np.ones(len(risk), dtype=bool)
    rows[learned], target = False, wanted
    n_unchecked = len(risk) - len(learned) - len(audited)
    if chosen is not None and len(chosen) and n_unchecked and wanted < high:
        risk, target = risk.copy(), low + (wanted - low) / (1 + len(chosen) / n_unchecked)
        risk[chosen], rows[chosen] = high, True
    found = accept(
        risk[rows],
        audited - np.flatnonzero(~rows).searchsorted(audited),
        losses,
        target,
        span,
        settings.confidence,
        two_valued=two_valued,
        tiebreak=sample_keys[rows],
    )
    accepted[rows], accepted[learned] = found.accepted, False
    certificate = found.certificate and replace(
        found.certificate, bound=float(wanted), n_covered=int(accepted.sum())
    )
    return replace(found, accepted=accepted, certificate=certificate)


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

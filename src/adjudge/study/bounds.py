"""How many test rows are enough, and what wrong test labels do to a measured error."""

import math

from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError


def hoeffding_gap(
    n: int, *, hypotheses: int = 1, confidence: float = 0.95, width: float = 1.0
) -> float:
    """How far any hypothesis's measured mean loss can be from its true one.

    Holds for n independent rows, losses in a range of the given width, and hypotheses that were
    fixed before the rows were seen.

    Args:
        n: The number of test rows.
        hypotheses: How many models are measured on them.
        confidence: The chance that all of them are within the gap.
        width: The greatest loss minus the least.

    Examples:
        >>> round(hoeffding_gap(1000), 4), round(hoeffding_gap(1000, hypotheses=100), 4)
        (0.0429, 0.0644)
    """
    if not (n >= 1 and hypotheses >= 1 and width > 0):
        raise InputError("n and hypotheses must be at least 1, and width must be positive.")
    return width * math.sqrt(math.log(2 * hypotheses / alpha_of(confidence)) / (2 * n))


def hoeffding_size(
    gap: float, *, hypotheses: int = 1, confidence: float = 0.95, width: float = 1.0
) -> int:
    """The fewest rows for which `hoeffding_gap` is at most `gap`.

    Args:
        gap: How far a measured mean loss may be from the true one.
        hypotheses: How many models are measured.
        confidence: The chance that all of them are within the gap.
        width: The greatest loss minus the least.

    Examples:
        >>> hoeffding_size(0.01)
        18445
    """
    if not gap > 0:
        raise InputError(f"gap is {gap}. Give a positive number, such as 0.01.")
    one_row = hoeffding_gap(1, hypotheses=hypotheses, confidence=confidence, width=width)
    return math.ceil((one_row / gap) ** 2)


def noisy_error(error: float, flip_rate: float) -> float:
    """The error that is measured when binary labels are flipped independently.

    Args:
        error: The true error.
        flip_rate: The chance that a test label is wrong, below a half.

    Examples:
        >>> round(noisy_error(0.2, flip_rate=0.1), 4)
        0.26
    """
    _check_rates(error, flip_rate)
    return flip_rate + (1 - 2 * flip_rate) * error


def clean_error(measured: float, flip_rate: float) -> float:
    """An estimate of the true error: the inverse of `noisy_error`, kept within [0, 1].

    Args:
        measured: The error against the noisy labels.
        flip_rate: The chance that such a label is wrong, below a half.

    Examples:
        >>> round(clean_error(0.26, flip_rate=0.1), 4)
        0.2
    """
    _check_rates(measured, flip_rate)
    return min(max((measured - flip_rate) / (1 - 2 * flip_rate), 0.0), 1.0)


def _check_rates(error: float, flip_rate: float) -> None:
    if not (0 <= error <= 1 and 0 <= flip_rate < 0.5):
        raise InputError(
            f"The error is {error} and flip_rate is {flip_rate}. Give both as fractions, with "
            "flip_rate below a half."
        )
